"""Enumeration in the order of a Gray code, where each configuration differs from the last by one step of one weight.

It counts the solutions, and returns one drawn with the prior; if there is none, weights with the fewest errors.
With a free threshold, a solution is a set of weights for which some threshold works.

A pattern that may lie in any of K intervals is entered K times, once with each. It fails K − 1 of them, or all.
A committee machine has a sum for each unit and pattern, which is kept as its place in a table of the unit's outputs.
"""

import math
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.typed import Dict

from replica.errors import InputError
from replica.models.perceptron import Perceptron
from replica.numerics.jit import inner, jit
from replica.simulate.committee.patterns import Committee
from replica.simulate.perceptron import allowed
from replica.simulate.perceptron.patterns import Patterns
from replica.simulate.perceptron.prior import chances, log_prior
from replica.simulate.problem import Array
from replica.simulate.search import Search

MAX_WORK = 2**37  # comparisons at effort 1: about a minute
LANES = 8
LOOK_UP = 4  # comparisons that a hidden unit's output costs
COUNT, FEWEST = range(2)  # the places in `Walk.tally`
MASS, LOG_MOMENT, NEXT_KEPT = range(3)  # and in `Walk.masses`: Σ P and Σ P ln P over the solutions, with P = Π p


class Walk(NamedTuple):
    alphabet: Array
    log_prior: Array  # ln p, less the middle of its range so that no product overflows; empty if p is uniform
    inputs: Array  # N × M, with M padded by patterns that never fail
    low: Array
    high: Array
    offset: float  # θN, or NaN if it is free
    spare: int  # (K − 1) M, the failures that are not errors
    sums: Array
    outputs: Array  # of a hidden unit, and then their negatives; empty for a perceptron
    levels: Array
    directions: Array
    kept: Array
    tally: Array
    masses: Array


def fits(model: Perceptron, n: int, m: int, effort: float) -> bool:
    """Whether `effort` allows this N."""
    free = model.input_level is not None and model.mean_weight is None
    entries = m * (LOOK_UP * model.hidden if model.hidden else len(allowed.intervals(model, n)))
    cost = (entries + 4 * LANES) * (entries if free else 1)
    return n <= math.log2(MAX_WORK * effort / cost) / math.log2(len(model.alphabet))


def check_size(model: Perceptron, n: int, m: int, effort: float) -> None:
    if not fits(model, n, m, effort):
        most = next(size for size in count() if not fits(model, size + 1, m, effort))
        raise InputError(None, f"exact cannot list {len(model.alphabet)}^{n} configurations; here N is at most {most}")


@inner(_nrt=False, forceinline=True)
def _errors_at(walk: Walk, offset: float) -> int:
    errors = -walk.spare
    for mu in range(len(walk.sums)):
        errors += (walk.sums[mu] - walk.low[mu] < offset) | (walk.sums[mu] - walk.high[mu] > offset)
    return errors


@inner(_nrt=False, forceinline=True)
def _committee_errors(walk: Walk) -> int:
    errors, m = 0, len(walk.low)
    for mu in range(m):
        stability, place = 0.0, mu
        while place < len(walk.sums):
            stability += walk.outputs[np.uint32(walk.sums[place])]
            place += m
        errors += stability < walk.low[mu]
    return errors


@inner(_nrt=False, forceinline=True)
def _errors(walk: Walk) -> int:
    if len(walk.outputs):
        return _committee_errors(walk)
    if not math.isnan(walk.offset):
        return _errors_at(walk, walk.offset)
    errors = _errors_at(walk, -1e200)
    for mu in range(len(walk.sums)):  # any other best threshold can be moved down to where some pattern begins to hold
        if walk.high[mu] < 1e200:
            errors = min(errors, _errors_at(walk, walk.sums[mu] - walk.high[mu]))
    return errors


@jit
def _advance(walk: Walk, steps: int, reference: Array, profile: Any, rng: np.random.Generator) -> bool:
    """Visit up to `steps` configurations. Returns whether any are left."""
    alphabet, levels, directions, tally, n = walk.alphabet, walk.levels, walk.directions, walk.tally, len(walk.levels)
    masses = walk.masses
    for _ in range(steps):
        errors = _errors(walk)
        if errors == 0:
            log_mass, mass = 0.0, 1.0
            if len(walk.log_prior):
                for i in range(n):
                    log_mass += walk.log_prior[levels[i]]
                mass = math.exp(log_mass)
                masses[LOG_MOMENT] += mass * log_mass
            tally[COUNT] += 1
            masses[MASS] += mass
            if profile is not None:
                square = 0.0
                for i in range(n):
                    square += (alphabet[levels[i]] - reference[i]) ** 2
                profile[square] = profile.get(square, 0j) + complex(1, mass)
        if errors < tally[FEWEST] or (errors == 0 and masses[MASS] > masses[NEXT_KEPT]):
            # A solution replaces the one kept with the probability that is its share of the mass so far.
            tally[FEWEST], masses[NEXT_KEPT] = errors, masses[MASS] / (1 - rng.random())
            for i in range(n):
                walk.kept[i] = alphabet[levels[i]]
        i = 0
        while not 0 <= levels[i] + directions[i] < len(alphabet):
            directions[i] = -directions[i]
            i += 1
            if i == n:
                return False
        step = alphabet[levels[i] + directions[i]] - alphabet[levels[i]]
        levels[i] += directions[i]
        for mu in range(len(walk.sums)):
            walk.sums[mu] += step * walk.inputs[i, mu]
    return True


def _perceptron(patterns: Patterns) -> dict[str, Any]:
    """The fields of a `Walk` that describe the patterns, with every weight at its lowest."""
    low, high = patterns.offset_bounds()
    room = (0, -low.size % LANES)
    inputs = np.ascontiguousarray(np.pad(np.tile(patterns.inputs.T, len(low)), ((0, 0), room)), float)
    return {
        "inputs": inputs,
        "low": np.pad(low.ravel(), room, constant_values=-np.inf),
        "high": np.pad(high.ravel(), room, constant_values=np.inf),
        "offset": math.nan if patterns.fixed_offset is None else patterns.fixed_offset,
        "spare": low.size - patterns.m,
        "sums": patterns.model.alphabet[0] * inputs.sum(axis=0),
        "outputs": np.empty(0),
    }


def _committee(patterns: Committee) -> dict[str, Any]:
    layer, m = patterns.layer, patterns.m
    own = np.broadcast_to(patterns.inputs.T.reshape(-1, layer.size, m), (*patterns.shape, m))
    inputs = np.einsum("kl,kim->kilm", np.eye(layer.units), own / 2).reshape(patterns.n, -1)
    negated = np.outer(layer.signs, patterns.labels).ravel() < 0
    return {
        "inputs": np.ascontiguousarray(inputs),
        "low": np.full(m, layer.low),
        "high": np.empty(0),
        "offset": 0.0,
        "spare": 0,
        "sums": layer.size / 2 - inputs.sum(axis=0) + negated * len(layer.outputs),
        "outputs": np.concatenate([layer.outputs, -layer.outputs]),
    }


def enumerate_solutions(
    patterns: Patterns | Committee, reference: Array, rng: np.random.Generator
) -> tuple[Walk, dict[float, tuple[int, float]]]:
    """The finished walk and, unless `reference` is empty, the solutions at each Σ (W − reference)².

    Those are given as their number, and ln Σ Π p.
    """
    n, alphabet, log_p = patterns.n, np.array(patterns.model.alphabet), log_prior(patterns.model)
    middle = (log_p.min() + log_p.max()) / 2
    walk = Walk(
        alphabet,
        np.empty(0) if chances(patterns.model) is None else log_p - middle,
        **(_committee(patterns) if isinstance(patterns, Committee) else _perceptron(patterns)),
        levels=np.zeros(n, np.int64),
        directions=np.ones(n, np.int64),
        kept=np.empty(n),
        tally=np.array([0, patterns.m + 1]),
        masses=np.zeros(3),
    )
    # The count and the mass are the two parts of one complex number, which takes one look-up.
    profile = Dict.empty(types.float64, types.complex128) if len(reference) else None
    while _advance(walk, 1 << 20, reference, profile, rng):  # in parts, so that Ctrl-C is heard
        pass
    return walk, {key: (int(both.real), math.log(both.imag) + n * middle) for key, both in (profile or {}).items()}


def run(problem: Patterns | Committee, search: Search) -> None:
    check_size(problem.model, problem.n, problem.m, search.effort)
    walk, _ = enumerate_solutions(problem, np.empty(0), search.rng)
    solutions, (mass, log_moment, _) = int(walk.tally[COUNT]), walk.masses.tolist()
    search.iterations = len(walk.alphabet) ** problem.n
    search.offer(walk.kept, int(walk.tally[FEWEST]))
    entropy = (math.log(mass) - log_moment / mass) / problem.n if solutions else math.nan  # Shannon's
    search.measures |= {"solutions": solutions, "entropy": entropy}
