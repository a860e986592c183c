"""Belief propagation for patterns, in its O(N)-memory form (approximate message passing).

With x the centred, normalised and gauged inputs, weights of mean m and total variance V, and a bias B:

    ω = x m + σB − V g        g = ∂ ln Z/∂ω,  Γ = −∂g/∂ω,   Z = P(ω + sqrt(V) z is allowed)
    h = xᵀg + A m + μ         A = Σ Γ
    P(W) ∝ p(W) exp(hW − AW²/2) × the external field's factor

B = 0 with ±1 inputs. With 0/1 inputs and a free threshold it solves Σ σg = 0. A fixed threshold ties it to the
weights, B = k (Σ m − N × mean weight) with k² = f/(1 − f), and μ = k Σ σg is the multiplier of that tie.
"""

import math
from typing import NamedTuple

import numpy as np

from replica.numerics.jit import inner, jit
from replica.simulate.perceptron import allowed
from replica.simulate.perceptron.bits import count_below, dot, multiply, pack, padded, total
from replica.simulate.perceptron.instance import Instance
from replica.simulate.perceptron.prior import chances, log_prior
from replica.simulate.problem import Array
from replica.simulate.special import HALF, ONE, ZERO, Window, decay, f32, inlined, window

V, B, MU = range(3)  # the places in `State.scalars`
TAIL = 6  # standard deviations, beyond which single precision sees nothing of a Gaussian


class Geometry(NamedTuple):
    """x = scale × (X − shift × σ), and the intervals for x·W + σB. `slope` is k: 0 without a threshold, inf if free."""

    rows: Array
    columns: Array
    labels: Array
    packed_labels: Array
    alphabet: Array
    log_prior: Array
    scale: np.float32
    shift: np.float32
    low: np.float32  # the start of the first interval,
    high: np.float32  # and the end of the last
    intervals: Array
    origin: np.float32  # the sums nearest to interval k are those from origin + k/frequency to the next such point
    frequency: np.float32
    slope: float
    target: float  # Σ W at which a fixed threshold leaves no bias
    least_variance: float  # the floor of V: half a step of the alphabet, squared


class State(NamedTuple):
    fields: Array  # the rows h and A
    means: Array
    g: Array
    omega: Array
    scalars: Array
    scratch: Array
    moments: Array  # the rows of means and of variances, padded, as `_moments` leaves them


def geometry(patterns: Instance) -> Geometry:
    model, level = patterns.model, patterns.model.input_level
    shift = 0.0 if level is None else 2 * level - 1
    slope = 0.0 if level is None else math.inf if model.mean_weight is None else math.sqrt(level / (1 - level))
    alphabet = np.array(model.alphabet, f32)
    (low, high), ends = patterns.smooth_bounds, patterns.smooth_intervals
    origin, frequency = -1.0, 1.0  # two intervals part at 0
    if model.constraint == "square-wave":
        period = allowed.period(model, patterns.n) / patterns.spread
        origin, frequency = allowed.intervals(model, patterns.n)[0, 0] / patterns.spread - period / 4, 1 / period
    return Geometry(
        patterns.rows,
        patterns.columns,
        labels=padded(patterns.m, patterns.labels),
        packed_labels=pack(patterns.labels[None] > 0),
        alphabet=alphabet,
        log_prior=log_prior(model).astype(f32),
        scale=f32(1 / math.sqrt(1 - shift**2)),
        shift=f32(shift),
        low=f32(low),
        high=f32(high),
        intervals=ends.astype(f32),
        origin=f32(origin),
        frequency=f32(frequency),
        slope=slope,
        target=patterns.n * (model.mean_weight or 0.0),
        least_variance=float(np.diff(alphabet).min() / 2) ** 2,
    )


@jit
def project(x: Geometry, weights: Array, bias: float, out: Array) -> None:
    """out = x·weights + σ bias."""
    multiply(x.rows, weights, out)
    offset = f32(bias) - x.scale * x.shift * total(weights)
    for mu in range(len(x.rows)):
        out[mu] = x.scale * out[mu] + offset * x.labels[mu]


@inlined
def nearest(x: Geometry, field: np.float32) -> np.uint32:
    """The number of the interval that `field` is nearest to."""
    return np.uint32(min(max((field - x.origin) * x.frequency, ZERO), f32(len(x.intervals) - 1)))


@inlined
def cut(low: np.float32, high: np.float32, omega: np.float32, inverse: np.float32) -> Window:
    """`window` for a Gaussian of mean ω and deviation 1/`inverse`, cut to [low, high]."""
    far = f32(1e4)
    return window(max(min((low - omega) * inverse, far), -far), max(min((high - omega) * inverse, far + far), -far))


@inner(_nrt=False)
def _cut_to_all(x: Geometry, omega: np.float32, inverse: np.float32) -> Window:
    """`cut` to all the intervals together. That can widen a Gaussian, so its narrowing may be negative."""
    centre, span = int(nearest(x, omega)), int(TAIL * x.frequency / inverse) + 1
    mean, narrowing, mass, exponent = ZERO, ZERO, ZERO, f32(1e30)
    for k in range(max(centre - span, 0), min(centre + span + 1, len(x.intervals))):
        if x.intervals[k, 0] < x.intervals[k, 1]:
            own_mean, own_narrowing, own_mass, own_exponent = cut(x.intervals[k, 0], x.intervals[k, 1], omega, inverse)
            least = min(exponent, own_exponent)
            own_mass *= decay(own_exponent - least)
            mass, exponent = mass * decay(exponent - least) + own_mass, least
            share, apart = own_mass / mass, own_mean - mean
            narrowing = (ONE - share) * (narrowing - share * apart * apart) + share * own_narrowing
            mean = (ONE - share) * mean + share * own_mean
    return mean, narrowing, mass, exponent


@inner
def _update_patterns(x: Geometry, s: State) -> float:
    """New g and B. Returns A."""
    variance, g, omega = f32(s.scalars[V]), s.g, s.omega
    inverse, negative = ONE / np.sqrt(variance), ZERO
    project(x, s.means, s.scalars[B], omega)
    if len(x.intervals) == 1:  # a loop of its own, so that it is vectorised
        for mu in range(len(x.rows)):
            mean, narrowing, _, _ = cut(x.low, x.high, omega[mu] - variance * g[mu], inverse)
            g[mu], omega[mu] = mean * inverse, narrowing  # ω has been used, and its place now holds V Γ
    else:
        for mu in range(len(x.rows)):
            mean, narrowing, _, _ = _cut_to_all(x, omega[mu] - variance * g[mu], inverse)
            # Newton's step where VΓ < 0: below −1, plain iteration of g would oscillate and grow.
            g[mu] += (mean * inverse - g[mu]) / (ONE - min(narrowing, ZERO))
            omega[mu] = narrowing
            negative -= min(narrowing, ZERO)
    stiffness, pull = total(omega) + f32(1e-12), dot(x.packed_labels, 0, g)
    if x.slope > 0:  # one step of Newton's method for B, at most a standard deviation long
        curvature = stiffness + (negative + negative)  # Σ |VΓ|, as Γ of both signs would make the steps overshoot
        step = f32(max(min((pull - s.scalars[MU] / x.slope) / (curvature * inverse), 1.0), -1.0))
        s.scalars[B] += step / inverse
        for mu in range(len(x.rows)):
            g[mu] -= step * inverse * x.labels[mu] * omega[mu]
    return float(stiffness / variance)


@jit
def _mode(alphabet: Array, log_p: Array, h: Array, a: Array, best: Array, top: Array, best_log_p: Array) -> None:
    """The value `best` that maximises hW − aW²/2 + ln p, that maximum, and its ln p."""
    top[:] = -1e30
    for k in range(len(alphabet)):
        value, own = alphabet[k], log_p[k]
        for i in range(len(h)):
            exponent = value * (h[i] - HALF * value * a[i]) + own
            best[i] = value if exponent > top[i] else best[i]
            best_log_p[i] = own if exponent > top[i] else best_log_p[i]
            top[i] = max(exponent, top[i])


@inner
def _moments(x: Geometry, h: Array, a: Array, s: State) -> float:
    """Returns the total variance. Each weight's entropy + ⟨ln p⟩ is left as scratch[1] + ln scratch[2] + scratch[5]."""
    best, top, norm, best_log_p = s.scratch[0], s.scratch[1], s.scratch[2], s.scratch[5]
    first, second = s.moments[0], s.moments[1]
    alphabet, log_p = x.alphabet, x.log_prior
    _mode(alphabet, log_p, h, a, best, top, best_log_p)
    for i in range(len(h)):
        norm[i] = first[i] = second[i] = ZERO
    for k in range(len(alphabet)):
        value, own = alphabet[k], log_p[k]
        for i in range(len(h)):
            step = value - best[i]  # moments about the mode lose nothing to cancellation
            p = decay(step * (HALF * a[i] * (value + best[i]) - h[i]) + (best_log_p[i] - own))
            norm[i] += p
            first[i] += p * step
            second[i] += p * step * step
    for i in range(len(h)):
        shift, square = first[i] / norm[i], second[i] / norm[i]
        top[i] = HALF * a[i] * (square + (best[i] + best[i]) * shift) - h[i] * shift
        first[i], second[i] = best[i] + shift, square - shift * shift
    return float(total(second))


@inner
def _update_weights(x: Geometry, s: State, prior: Array, stiffness: float) -> float:
    """New m, V and μ from the fields. Returns the largest change of m, in half steps of the alphabet."""
    h, a, means = s.scratch[3], s.scratch[4], s.moments[0]
    n = len(h)
    for i in range(n):
        h[i] = s.fields[0, i] + prior[0, i]
        a[i] = s.fields[1, i] + prior[-1, i] if len(prior) > 1 else ZERO
    variance = _moments(x, h, a, s)
    for _ in range(8 if 0 < x.slope < math.inf else 0):
        excess = total(means) - x.target - s.scalars[B] / x.slope
        if excess**2 < 0.01 * x.least_variance:
            break
        longest = 0.5 / (x.alphabet[-1] - x.alphabet[0])
        step = max(min(-excess / (variance + 1 / (x.slope**2 * stiffness)), longest), -longest)
        s.scalars[MU] += step
        s.scalars[B] -= step / (x.slope * stiffness)
        for i in range(n):
            h[i] += step
            s.fields[0, i] += step
        variance = _moments(x, h, a, s)
    s.scalars[V] = max(variance, x.least_variance)
    change = np.int32(0)  # positive floats order as their bits do, and a maximum of integers is vectorised
    for i in range(n):
        change = max(change, f32(abs(means[i] - s.means[i])).view(np.int32))
        s.means[i] = means[i]
    return float(np.int32(change).view(np.float32)) / math.sqrt(x.least_variance)


@jit
def _sweep(x: Geometry, s: State, prior: Array, damping: float) -> float:
    stiffness = _update_patterns(x, s)
    sums, a, kept = s.scratch[0], f32(stiffness), f32(damping)
    multiply(x.columns, s.g, sums)
    offset = f32(s.scalars[MU]) - x.scale * x.shift * dot(x.packed_labels, 0, s.g)
    for i in range(len(sums)):
        s.fields[0, i] = kept * s.fields[0, i] + (ONE - kept) * (x.scale * sums[i] + a * s.means[i] + offset)
        s.fields[1, i] = kept * s.fields[1, i] + (ONE - kept) * a
    return _update_weights(x, s, prior, stiffness)


@jit
def _entropy(x: Geometry, s: State) -> float:
    """Σ_i (S[P_i] + ⟨ln p⟩_i) + Σ_μ (ln Z_μ + V g_μ²/2), which is stationary in every message.

    It is −inf if a pattern contradicts the messages. The floor that keeps V from 0 during the sweeps does not apply
    here, so that a lone solution has entropy 0.
    """
    variance = max(total(s.moments[1]), 1e-6 * x.least_variance)
    project(x, s.means, s.scalars[B], s.omega)
    entropy = 0.0
    for mu in range(len(x.rows)):
        _, _, mass, exponent = _cut_to_all(x, f32(s.omega[mu] - variance * s.g[mu]), f32(variance**-0.5))
        if exponent > 1e3 or mass < 1e-9:
            return -math.inf
        entropy += math.log(mass) - exponent + variance * s.g[mu] ** 2 / 2
    for i in range(len(x.columns)):
        entropy += s.scratch[1, i] + math.log(s.scratch[2, i]) + s.scratch[5, i]
    return entropy


class Amp:
    """The messages. A field is h alone for ±1 weights with no prior, and otherwise the two rows h and A."""

    def __init__(self, patterns: Instance, rng: np.random.Generator) -> None:
        self.patterns, self.x = patterns, geometry(patterns)
        n, m, alphabet, p = patterns.n, patterns.m, self.x.alphabet, chances(patterns.model)
        self.binary = patterns.model.alphabet == (-1, 1) and p is None
        self.plain = patterns.spins and patterns.model.constraint == "half-space"
        mean = alphabet.mean() if p is None else p @ alphabet
        variance = alphabet.var() if p is None else p @ (alphabet - mean) ** 2
        # The noise makes each attempt a new one, and breaks the symmetry W → −W of an even constraint.
        centre = patterns.model.mean_weight if patterns.model.mean_weight is not None else mean
        means = padded(n, centre + 0.2 * np.sqrt(variance) * (rng.random(n, f32) - 0.5))
        scalars, fields = np.array([n * float(variance), 0.0, 0.0]), np.zeros((2, n), f32)
        scratch, moments = np.zeros((6, n), f32), np.stack([padded(n)] * 2)
        self.state = State(fields, means, padded(m), padded(m), scalars, scratch, moments)
        self.cavity = fields[0] if self.binary else fields
        self._trial, self._modes = padded(n), np.zeros((3, n), f32)

    @property
    def means(self) -> Array:
        return self.state.means[: self.patterns.n].astype(float)

    @property
    def variances(self) -> Array:
        return self.state.moments[1, : self.patterns.n].astype(float)

    @property
    def bias(self) -> float:
        return float(self.state.scalars[B])

    @property
    def mean_square(self) -> float:
        return float(np.mean(self.means**2 + self.variances))

    def cavity_fields(self) -> tuple[Array, float]:
        """The mean ω of each pattern's field x·W + σB, were that pattern left out, and the deviation of them all."""
        s, m = self.state, self.patterns.m
        project(self.x, s.means, self.bias, s.omega)
        return s.omega[:m] - s.scalars[V] * s.g[:m], math.sqrt(s.scalars[V])

    def sweep(self, prior: Array, damping: float) -> float:
        return _sweep(self.x, self.state, prior.reshape(-1, self.patterns.n), damping)

    def entropy(self) -> float:
        """Bethe's entropy per weight plus ⟨ln p⟩, of the solutions as the last sweep's external fields weigh them."""
        return _entropy(self.x, self.state) / self.patterns.n

    def mean_log_prior(self) -> float:
        """⟨ln p⟩ per weight."""
        if not self.x.log_prior.any():
            return 0.0
        (h, a), values = self.state.scratch[3:5].astype(float), self.x.alphabet[:, None]
        exponents = values * (h - values * a / 2) + self.x.log_prior[:, None]
        marginals = np.exp(exponents - np.logaddexp.reduce(exponents))
        return float(self.x.log_prior @ marginals.mean(axis=1))

    def free_entropy(self, prior: Array) -> float:
        if self.binary:
            return self.entropy() + float(np.mean(prior * self.means))
        means, squares = self.means, self.means**2 + self.variances
        return self.entropy() + float(np.mean(prior[0] * means - prior[1] * squares / 2))

    def decide(self, field: Array) -> Array:
        if self.binary:
            return np.copysign(ONE, field)
        _mode(self.x.alphabet, self.x.log_prior, field[0], field[1], *self._modes)
        return np.array(self.patterns.model.alphabet)[np.searchsorted(self.x.alphabet, self._modes[0])]

    def errors(self, weights: Array) -> int:
        if self.plain:
            return count_below(self.x.rows, weights, float(self.x.low))
        if self.x.slope:  # finding the best threshold is a job for the exact check
            return self.patterns.errors(weights)
        self._trial[: len(weights)] = weights
        project(self.x, self._trial, 0.0, self.state.omega)
        sums = self.state.omega[: self.patterns.m]
        if len(self.x.intervals) > 1:
            return int(np.count_nonzero(allowed.violated(self.x.intervals, sums)))
        return int(np.count_nonzero((sums < self.x.low) | (sums > self.x.high)))
