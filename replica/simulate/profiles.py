"""The local entropy around given weights r: (1/N) ln of the number of solutions at d = Σ (W − r)²/4N.

With a prior p, scaled to average 1, each solution counts Π p(W).
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from replica.errors import InputError, number
from replica.models.perceptron import Perceptron
from replica.simulate.algorithms import exact
from replica.simulate.committee.amp import CommitteeAmp
from replica.simulate.committee.patterns import Committee
from replica.simulate.limits import of_kind, several
from replica.simulate.perceptron.amp import Amp
from replica.simulate.perceptron.patterns import Patterns
from replica.simulate.problem import Array, Row, converge

DAMPING, TOLERANCE, SWEEPS = 0.5, 3e-4, 400
FEWEST_STEPS = 2  # nearer than this many steps of one weight, a pattern's field is far from Gaussian


def unit(alphabet: tuple[float, ...]) -> float:
    """N times the distance that the smallest step of one weight makes: 1 for ±1 weights."""
    return float(np.diff(alphabet).min()) ** 2 / 4


def _reference(patterns: Patterns | Committee, weights: ArrayLike) -> Array:
    if not isinstance(patterns, Committee):
        of_kind("patterns", patterns, Patterns)
    patterns.errors(weights)  # refuses weights that do not fit
    return np.asarray(weights, float).ravel()


def check_countable(model: Perceptron) -> None:
    if model.architecture == "full":
        raise InputError("architecture", "BP counts solutions only on a tree, whose units share no inputs")


def _tilt(messages: Amp | CommitteeAmp, reference: Array, gamma: float) -> float:
    """Converge under the weight exp(−γ Σ (W − r)²/2), and return the mean distance; NaN if BP does not settle."""
    prior = np.zeros_like(messages.cavity)
    if messages.binary:
        prior[:] = gamma * reference
    else:
        prior[0], prior[1] = gamma * reference, gamma
    if not converge(messages, prior, DAMPING, TOLERANCE, SWEEPS)[1]:
        return math.nan
    return float(np.mean((messages.means - reference) ** 2 + messages.variances)) / 4


def _seek(messages: Amp | CommitteeAmp, reference: Array, target: float, gamma: float) -> tuple[float, float]:
    """The γ that gives the distance `target`, from a guess, by the secant method; and the entropy there."""
    scale = unit(messages.patterns.model.alphabet)
    slope, last = -2 * scale, None  # of ln d in γ
    for _ in range(20):
        if not (distance := _tilt(messages, reference, gamma)) > 0:
            break
        miss = math.log(distance / target)
        if abs(miss) < 3e-3:
            if math.isinf(entropy := messages.entropy()):
                break
            return gamma, entropy + 2 * gamma * (target - distance)  # the slope of the profile is 2γ
        if last is not None:
            slope = min((miss - last[1]) / (gamma - last[0]), -0.1 * scale)
        last = gamma, miss
        gamma -= max(min(miss / slope, 0.4 / scale), -0.4 / scale)
    return math.nan, math.nan


def bp_profile(patterns: Patterns | Committee, weights: ArrayLike, distance: ArrayLike) -> list[Row]:
    """BP's local entropy around `weights` at each `distance`, with the γ that holds the solutions there.

    Both are NaN where BP does not converge, where the profile is convex so that no γ gives that distance, and
    at distances of less than two steps of one weight, in each hidden unit if there are any.
    """
    reference, rng = _reference(patterns, weights), np.random.default_rng(0)
    check_countable(patterns.model)
    targets = [number("distance", value, 0, ends="(]") for value in several("distance", distance)]
    messages, guess, found = patterns.messages(rng), 0.0, {}
    for target in sorted(set(targets), reverse=True):
        found[target] = math.nan, math.nan
        if target * patterns.n / (patterns.model.hidden or 1) >= FEWEST_STEPS * unit(patterns.model.alphabet):
            found[target] = _seek(messages, reference, target, guess)
        if math.isnan(found[target][0]):
            messages = patterns.messages(rng)
        else:
            guess = found[target][0]
    return [{"distance": d, "local_entropy": found[d][1], "gamma": found[d][0]} for d in targets]


def exact_profile(patterns: Patterns | Committee, weights: ArrayLike) -> list[Row]:
    """The number of solutions at each distance from `weights` that has any, by enumeration."""
    reference = _reference(patterns, weights)
    exact.check_size(patterns.model, patterns.n, patterns.m, effort=1)
    found: dict[float, tuple[int, float]] = {}
    _, by_square = exact.enumerate_solutions(patterns, reference, np.random.default_rng(0))
    for square, (count, log_mass) in by_square.items():
        key = float(f"{square:.12g}")  # equal sums may differ by rounding
        counted, log_counted = found.get(key, (0, -math.inf))
        found[key] = counted + count, float(np.logaddexp(log_counted, log_mass))
    return [
        {"distance": square / (4 * patterns.n), "solutions": count, "local_entropy": log_mass / patterns.n}
        for square, (count, log_mass) in sorted(found.items())
    ]
