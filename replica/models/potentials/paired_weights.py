"""The entropic term of the Franz–Parisi action, for discrete weights.

G_S = E ln Σ_r p(r) exp(hr r − Ar r²/2) E_z exp( y f_S(h + ΔS^ r + sqrt(D^) z; r) )
"""

import math
from typing import NamedTuple

import numpy as np

from replica.models.potentials.moments import MAX_SCANS, MOMENTS, NODE_WORK, Outer, failure
from replica.models.potentials.weights import WeightPotential
from replica.numerics import Array
from replica.numerics.jit import inner, jit
from replica.numerics.quadrature.layout import Outline, least_reach
from replica.numerics.quadrature.level import ODDS, OWN, A, F, W, X, mean_under, posterior, shared_table, survey
from replica.numerics.quadrature.potential import POLE
from replica.numerics.quadrature.rules import ROUGH_RULE, cutoff
from replica.numerics.quadrature.simd import LANES, larger, load, log, store, total_of
from replica.numerics.quadrature.special import fast_exp
from replica.numerics.quadrature.transitions import Indices
from replica.numerics.quadrature.trapezoid import even_trapezoid, gaussian_trapezoid, precision_of

# The rows of a list of references: r, what the distance is measured from, the shift of the solutions' field, the
# exponent's own term, and the logarithm of its weight. `reference_log_prior` is the mean of the last row.
_VALUE, _ANCHOR, _SHIFT, _EXPONENT, _PRIOR = range(5)
# The columns of what is given at one outer field and one reference: ln E_z, and averages under that integrand.
_LOG_MEAN, _SURPRISE, _CURVATURE, _MEAN, _VARIANCE, _POTENTIAL, _CURVATURE_SQUARED, _LOG_PRIOR = range(8)


class _Solutions(NamedTuple):
    """The solutions around each reference, at the outer field centre + deviation · z."""

    potential: WeightPotential
    shifts: Array
    rows: Array
    level: Outline
    centre: float
    deviation: float
    dq: float  # one that rounding could not resolve is widened, at the same tilt, and the results are scaled back
    narrowing: float  # the true dq over this one
    y: float


@jit
def weight_moments(
    potential: WeightPotential,
    references: Array,
    teachers: Array,
    outer: Outer,
    dq: float,
    y: float,
    width: float,
    rule: int,
) -> Array:
    """The `Moments`, and then the work done. Of the `references`, those that compete are up to `width` apart.

    `teachers` has rows of T, of the shifts of the two outer fields, and of its probability.
    """
    total, deviation, shifts = np.zeros(MOMENTS + 1), math.sqrt(outer.variance), references[_SHIFT]
    radius, low, high = math.sqrt(2 * cutoff(rule)) * deviation, math.inf, -math.inf
    for shift in shifts:
        low, high = min(low, shift - radius), max(high, shift + radius)
    wide = max(dq, 1e-14 * max(low * low, high * high, 1e-200))
    noise, odds = math.sqrt(outer.stray), np.empty((len(shifts), LANES + 1))
    # The z share one even rule across, if that is short. Any whose ties are sharper than it allows have their own.
    least = POLE / width if width * noise < 6 * math.sqrt(len(shifts)) else 5 * noise
    even = _padded(even_trapezoid(least / noise, rule), noise)
    for t in range(teachers.shape[1]):
        centre, own = teachers[1, t], teachers[2, t]
        rows, level = survey(potential, centre + low, centre + high, y * dq / wide, wide, rule)
        if not len(rows):
            return failure(total)
        solutions = _Solutions(potential, shifts, rows, level, centre, deviation, wide, dq / wide, y)
        along = _along(solutions, references, own, outer, rule)
        given = _given(solutions, along[0], rule)
        if not len(given):
            return failure(total)
        for k in range(along.shape[1]):
            field = own + outer.tracking * deviation * along[0, k]
            ties, across = _ties(references, given[k], field, width), even
            for i in range(ties.shape[1]):
                if math.hypot(max(abs(ties[0, i]) - 6 * noise, 0.0), ties[1, i]) < 0.99 * least:
                    across = _padded(gaussian_trapezoid(ties, 0.0, noise, 0.5 * along[0, k] ** 2, rule), noise)
                    break
            sums = _over_references(references, given[k], field, across, teachers[0, t], odds)
            for i in range(MOMENTS):
                total[i] += along[1, k] * teachers[3, t] * sums[i]
            total[-1] += len(shifts) * (5 * NODE_WORK + 2 * across.shape[1])
    return total


@inner
def _given(solutions: _Solutions, z: Array, rule: int) -> Array:
    """A row for each ascending z and each reference; none on failure."""
    size, nothing = len(z) * len(solutions.shifts), np.empty((0, 0, 0))
    if not 0 < size < 50_000 * (1 + rule):
        return nothing
    fields, order = np.empty((2, size)), np.zeros(size + len(solutions.shifts), np.int64)
    if not _merge(solutions, z, cutoff(rule), fields, order):
        return nothing
    rows, level, precision = solutions.rows, solutions.level, precision_of(rule, 0.0)
    table, span = shared_table(rows, level, fields[0], fields[1], solutions.dq, precision, OWN + 2)
    if table.shape[1] == LANES or span[-1, 2] > 5e6 * (1 + rule):
        return nothing
    given = np.empty((len(z), len(solutions.shifts), 8))
    _integrate(solutions, fields, order, table, span, given)
    return given


@inner(_nrt=False)
def _merge(solutions: _Solutions, z: Array, depth: float, fields: Array, order: Indices) -> bool:
    """Rows of all the references' fields, ascending, and of their depths; and the `order` in which they are given."""
    count, heads = len(solutions.shifts), order[fields.shape[1] :]
    for i in range(fields.shape[1]):
        least, first = math.inf, 0
        for r in range(count):
            field = solutions.deviation * z[heads[r]] + solutions.shifts[r] if heads[r] < len(z) else math.inf
            if field < least:
                least, first = field, r
        if not least < math.inf:
            return False
        fields[0, i], fields[1, i] = solutions.centre + least, max(depth - 0.4 * z[heads[first]] ** 2, 8.0)
        order[i] = heads[first] * count + first
        heads[first] += 1
    return True


@inner(_nrt=False)
def _integrate(solutions: _Solutions, fields: Array, order: Indices, table: Array, span: Indices, given: Array) -> None:
    dq, narrowing, y, tilt = solutions.dq, solutions.narrowing, solutions.y, solutions.level.tilt
    for i in range(table.shape[1] - LANES):
        point = solutions.potential.point_at(table[X, i])
        table[F, i], table[A, i], table[W, i] = point.value, point.curvature, point.slope
        table[OWN, i], table[OWN + 1, i] = point.within_squared, point.log_prior
    for i in range(fields.shape[1]):
        start, stop, (k, r) = span[i, 0], span[i, 1], divmod(order[i], given.shape[1])
        law = posterior(table, start, stop, fields[0, i], y * narrowing, dq, 0.0)
        log_mean, divergence, curvature, mean, _, _, variance = law
        value, squared = mean_under(table, ODDS, F, start, stop), mean_under(table, ODDS, OWN, start, stop)
        log_mean += y * (1 - narrowing) * (value - (tilt * mean * mean + dq * curvature) / 2)
        variance *= narrowing
        surprise = y * tilt * variance / 2 - divergence
        log_prior = mean_under(table, ODDS, OWN + 1, start, stop)
        for column, entry in enumerate((log_mean, surprise, curvature, mean, variance, value, squared, log_prior)):
            given[k, r, column] = entry


@inner
def _along(solutions: _Solutions, references: Array, own: float, outer: Outer, rule: int) -> Array:
    """The rule for z, from a scan that slows down before each place where the likeliest reference changes."""
    found, end, deviation = np.empty((2, MAX_SCANS)), math.sqrt(2 * cutoff(rule)), solutions.deviation
    given, z, step, count, last = np.zeros((1, references.shape[1], 8)), -0.85 * end, 0.0, 0, -1
    for _ in range(MAX_SCANS):
        found[0, count] = z
        if solutions.y:
            given = _given(solutions, found[0, count : count + 1], ROUGH_RULE)
            if not len(given):
                break
        field, smooth = own + outer.tracking * deviation * z, _reach(solutions, z)
        top, ahead, behind, passed = _switches(solutions, references, given[0], field, outer, smooth, last)
        if passed and step > 1e-12:
            z, step = z - step / 2, step / 2
            continue
        found[1, count], count, last = min(ahead, behind), count + 1, top
        step = min(0.7 * ahead, end)
        if not z + 0.7 * step < end:
            return gaussian_trapezoid(found[:, :count], 0.0, 1.0, 0.0, rule)
        z += step
    return np.empty((2, 0))


@inner(_nrt=False)
def _reach(solutions: _Solutions, z: float) -> float:
    """The scale in z on which the solutions around any one reference vary."""
    least = math.inf
    for shift in solutions.shifts:
        field = solutions.centre + shift + solutions.deviation * z
        least = min(least, least_reach(solutions.level, field, field))
    return least / solutions.deviation


@inner(_nrt=False)
def _switches(
    solutions: _Solutions, references: Array, given: Array, field: float, outer: Outer, smooth: float, last: int
) -> tuple[int, float, float, bool]:
    """The likeliest reference; how far ahead and behind in z a rival ties with it; and whether `last` is far outdone.

    The solutions' pull can cancel that of the reference's own field, so the second and third derivatives count too.
    """
    (top, peak), deviation, y = _likeliest(references, given, field), solutions.deviation, solutions.y
    ahead, behind, passed = smooth, smooth, False
    for r in range(references.shape[1]):
        step, lag = references[_VALUE, r] - references[_VALUE, top], peak - _log_odds(references, given, field, r)
        blur = POLE + 1.2 * abs(step) * math.sqrt(outer.stray)
        if abs(r - top) > 1 and peak - _log_odds(references, given, field, (r + top) // 2) < lag / 2:
            blur *= 1.5  # the references between them take over first
        way, pull = math.sqrt(lag * lag + blur * blur), deviation * y * (given[r, _MEAN] - given[top, _MEAN])
        rate = deviation * outer.tracking * step + pull
        bend = given[r, _CURVATURE] - given[top, _CURVATURE] + y * (given[r, _VARIANCE] - given[top, _VARIANCE])
        curved = math.sqrt(2 * way / abs(y * bend)) / deviation
        if way < abs(pull) * smooth:
            curved = min(curved, np.cbrt(way * smooth * smooth / abs(pull)))
        ahead = min(ahead, curved, way / rate if rate > 0 else math.inf)
        behind = min(behind, way / -rate if rate < 0 else math.inf)
        passed |= r == last and lag > blur
    return top, ahead, behind, passed


@inner
def _ties(references: Array, given: Array, field: float, width: float) -> Array:
    """Rows of the shifts of the reference's field at which the likeliest one changes, and of the reach there."""
    found, top, count = np.empty((2, references.shape[1])), 0, 0
    while top + 1 < references.shape[1]:
        found[0, count], old = math.inf, top
        for r in range(old + 1, references.shape[1]):
            step = references[_VALUE, r] - references[_VALUE, old]
            tie = (_log_odds(references, given, field, old) - _log_odds(references, given, field, r)) / step
            if not tie > found[0, count]:
                found[0, count], found[1, count], top = tie, POLE / max(step, width), r
        count += 1
    return found[:, :count]


@inner
def _padded(nodes: Array, deviation: float) -> Array:
    """A rule for this deviation, with room for whole lanes."""
    padded = np.zeros((2, nodes.shape[1] + LANES - 1))
    for i in range(nodes.shape[1]):
        padded[0, i], padded[1, i] = deviation * nodes[0, i], nodes[1, i]
    return padded if nodes.shape[1] else np.full((2, LANES), math.nan)


@inner(_nrt=False, forceinline=True)
def _log_odds(references: Array, given: Array, field: float, r: int) -> float:
    return field * references[_VALUE, r] + references[_EXPONENT, r] + references[_PRIOR, r] + given[r, _LOG_MEAN]


@inner(_nrt=False)
def _likeliest(references: Array, given: Array, field: float) -> tuple[int, float]:
    top, peak = 0, -math.inf
    for r in range(references.shape[1]):
        odds = _log_odds(references, given, field, r)
        if odds > peak:
            top, peak = r, odds
    return top, peak


@inner(_nrt=False)
def _over_references(references: Array, given: Array, field: float, across: Array, T: float, odds: Array) -> tuple:
    """The `Moments` at one z: the sum over r, averaged over the noise `across` on its field. `odds` is room to work."""
    _, peak = _likeliest(references, given, field)
    for r in range(len(odds)):
        odds[r, LANES] = _log_odds(references, given, field, r) - peak
    a1 = w1 = a2 = aw2 = w2 = aa = aw = ww = surprise = value = curvature = squared = cost = norm = 0.0
    log_prior = own_log_prior = 0.0
    for i in range(0, across.shape[1] - LANES + 1, LANES):
        noise, share, best = load(across, 0, i), load(across, 1, i), -math.inf
        for r in range(len(odds)):
            best = larger(odds[r, LANES] + noise * references[_VALUE, r], best)
        mass = lags = a = w = 0.0
        for r in range(len(odds)):
            lag = best - (odds[r, LANES] + noise * references[_VALUE, r])
            p = fast_exp(0.0 - lag)
            store(odds, r, 0, p)
            mass += p
            lags += p * (lag + given[r, _SURPRISE])
            a += p * references[_VALUE, r]
            w += p * given[r, _MEAN]
        inverse = 1.0 / mass
        a, w = a * inverse, w * inverse
        for r in range(len(odds)):
            p, da, dw = share * inverse * load(odds, r, 0), references[_VALUE, r] - a, given[r, _MEAN] - w
            aa, aw, ww = aa + p * da * da, aw + p * da * dw, ww + p * (dw * dw + given[r, _VARIANCE])
            value += p * given[r, _POTENTIAL]
            curvature += p * given[r, _CURVATURE]
            squared += p * given[r, _CURVATURE_SQUARED]
            offset = given[r, _MEAN] - references[_ANCHOR, r]
            cost += p * (given[r, _CURVATURE] + given[r, _VARIANCE] + offset * offset)
            norm += p * references[_ANCHOR, r] ** 2
            log_prior, own_log_prior = log_prior + p * given[r, _LOG_PRIOR], own_log_prior + p * references[-1, r]
        a1, w1, surprise = a1 + share * a, w1 + share * w, surprise + share * (log(mass) + lags * inverse)
        a2, aw2, w2 = a2 + share * a * a, aw2 + share * a * w, w2 + share * w * w
    return (
        total_of(a1), total_of(w1), total_of(a2), total_of(aw2), total_of(w2), total_of(aa), total_of(aw), total_of(ww),
        T * total_of(a1), T * total_of(w1), total_of(surprise), total_of(value), total_of(curvature),
        total_of(squared), total_of(cost), 0.0, total_of(norm), total_of(log_prior), total_of(own_log_prior),
    )  # fmt: skip
