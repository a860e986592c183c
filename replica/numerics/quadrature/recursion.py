"""The level recursion, to any depth.

    f_k(h)     = max over t of [ potential(t) − (t − h)² / 2δ ]          (the potential itself if δ = 0)
    f_{j−1}(h) = (1/m_j) ln E_z exp( m_j f_j(h + sqrt(Δ_j) z) )     for j = k, …, 1
    G          = E_z f_0(centre + sqrt(Δ_0) z)

Each f_j is computed once, at its knots, and known from there on the nodes that the knots of the level outside integrate
over. So the cost is a sum over levels. One pass outwards gives the functions and the transition probabilities, and one
pass inwards gives every average.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from replica.numerics import Array
from replica.numerics.jit import inner, jit
from replica.numerics.quadrature.envelope import MAX_ROWS, envelope, sample
from replica.numerics.quadrature.knots import gather, interpolate, thin
from replica.numerics.quadrature.layout import Outline, lay_out, lay_out_outermost, outline, with_step
from replica.numerics.quadrature.narrow import own_rules, surround
from replica.numerics.quadrature.potential import Point
from replica.numerics.quadrature.rules import cutoff
from replica.numerics.quadrature.special import LOG_ROOT_TWO_PI, tail
from replica.numerics.quadrature.tables import (
    DIVERGENCE,
    EXCESS,
    F1,
    F2,
    NORM,
    POINT_SIZE,
    SPREAD,
    STRETCH,
    WEIGHT,
    F,
    Tables,
    X,
    climb,
    evaluate,
    maximise,
    mean_squares,
    new_tables,
)
from replica.numerics.quadrature.transitions import Indices, descend, dot, pad, spans
from replica.numerics.solve.budget import LAYING, SAMPLING, spend

_NEGLIGIBLE = 1e-14  # a level whose variance is this share of the total changes nothing
_MAX_MOVES = 1_000_000  # pairs of nodes at one level of rule 0; only a wild guess asks for more
_ANCHOR = F + Point._fields.index("anchor")


class Averages(NamedTuple):
    """Averages under the weights that the recursion puts on each level."""

    value: float  # G
    slope: float  # ⟨f'⟩
    curvature: float  # ⟨f_0''⟩
    overlap: float  # ⟨label · f'⟩, or with a likelihood ∂G/∂(its covariance with the field)
    anchor_overlap: float  # ⟨label · r⟩
    excess: float  # ⟨f_k'' − potential''⟩
    log_stretch: float  # ⟨ln(1 − δ potential'')⟩
    within: float  # from here to `anchor_log_prior`, the averages of the potential's `Point`
    within_squared: float
    spread: float
    entropy: float
    cost: float
    anchor: float
    anchor_squared: float
    log_prior: float
    anchor_log_prior: float
    dq: list[float]  # ⟨f_0'²⟩, then ⟨f_j'² − f_{j−1}'²⟩
    divergences: list[float]  # of level j's fields from a Gaussian of variance Δ_j with their mean
    curvature_squares: list[float]  # ⟨f_j''²⟩


_SCALARS = len(Averages._fields) - 3
Chance = tuple[float, float, float, float]
NO_TEACHER = (0.0, math.inf, 1.0, 0.0)
CENTRED = np.array([[0.0], [0.0], [1.0]])


def average(
    potential: Any,
    variances: Sequence[float],
    exponents: Sequence[float],
    delta: float,
    rule: int,
    centres: Array = CENTRED,
    likelihood: Chance = NO_TEACHER,
) -> Averages:
    """Run the recursion with Δ_j = variances[j] and m_j = exponents[j], of which the first is 0. NaN where it fails.

    `centres` has rows of the centres, ascending, of their labels and of their probabilities. A `likelihood`
    (a, b, s, ε) weights the outermost field h by ε + (1 − 2ε) P(a h + b + s z > 0).
    """
    results = np.empty(_SCALARS + 3 * len(variances))
    points, terms = _recursion(potential, np.array((variances, exponents)), delta, centres, likelihood, rule, results)
    spend(points * potential.work + terms)
    found: list[Any] = results.tolist()
    found[_SCALARS:] = found[_SCALARS::3], found[_SCALARS + 1 :: 3], found[_SCALARS + 2 :: 3]
    return Averages._make(found)


def mix(parts: list[tuple[float, Averages]]) -> Averages:
    """The sum of averages, each times its share."""
    share, total = parts[0]
    if len(parts) == 1 and share == 1:
        return total
    shares = [share for share, _ in parts]
    flat = np.dot(
        shares, [[*part[:_SCALARS], *part.dq, *part.divergences, *part.curvature_squares] for _, part in parts]
    )
    return Averages._make((*flat[:_SCALARS].tolist(), *flat[_SCALARS:].reshape(3, -1).tolist()))


@inner
def _with_kinks(nodes: Array, level: Outline) -> Array:
    """The nodes, and in order among them one node of weight 0 at the start of each hole."""
    if not len(level.holes):
        return nodes
    merged, hole = np.zeros((2, nodes.shape[1] + len(level.holes))), 0
    for i in range(merged.shape[1]):
        if hole < len(level.holes) and (i - hole == nodes.shape[1] or level.holes[hole, 0] < nodes[0, i - hole]):
            merged[0, i] = level.holes[hole, 0]
            hole += 1
        else:
            merged[0, i], merged[1, i] = nodes[0, i - hole], nodes[1, i - hole]
    return merged


@inner
def label_chance(h: float, likelihood: Chance) -> tuple[float, float]:
    """The probability that the likelihood is open at h, and its derivative by the likelihood's offset."""
    log_chance, ratio, _ = tail(-(likelihood[0] * h + likelihood[1]) / likelihood[2])
    kept = (1 - 2 * likelihood[3]) * math.exp(log_chance)
    return likelihood[3] + kept, kept * ratio / likelihood[2]


@inner
def _outermost_weights(table: Array, variance: float, centres: Array, likelihood: Chance) -> Array:
    """A row of probabilities for the outermost nodes, and a row that also carries the label."""
    shares = np.zeros((2, table.shape[1]))
    for i in range(table.shape[1]):
        for c in range(centres.shape[1]):
            share = 1.0 if i == c else 0.0
            if variance:
                share = math.exp(-((table[X, i] - centres[0, c]) ** 2) / (2 * variance) - LOG_ROOT_TWO_PI)
                share *= table[WEIGHT, i] / math.sqrt(variance)
            shares[0, i] += share * centres[2, c]
            shares[1, i] += share * centres[1, c] * centres[2, c]
        if likelihood[1] < math.inf:
            chance, density = label_chance(table[X, i], likelihood)
            shares[0, i], shares[1, i] = shares[0, i] * chance, shares[0, i] * density
    return shares


@inner
def _drop_negligible(variances: Array, keep_last: bool) -> None:
    """Set to 0 the variances that change nothing. A potential with kinks or a δ needs some, however little."""
    total = 0.0
    for variance in variances:
        total += variance
    for j in range(len(variances)):
        if not variances[j] > _NEGLIGIBLE * total:
            variances[j] = _NEGLIGIBLE * total if keep_last and j == len(variances) - 1 else 0.0


@inner
def _depths(fields: Array, centres: Array, variance: float, depth: float) -> Array:
    """How far down to follow the integrand of each field. One that is unlikely, at this variance, needs less."""
    depths = np.full(len(fields), depth)
    for i in range(len(fields) if variance else 0):
        away = max(centres[0] - fields[i], fields[i] - centres[-1], 0.0)
        depths[i] = max(depth - 0.4 * away * away / variance, 8.0)
    return depths


@inner
def _nodes(
    level: Outline,
    above: Array,
    tilt: float,
    fields: Array,
    variances: Array,
    j: int,
    centres: Array,
    likelihood: Chance,
    rule: int,
) -> tuple[Array, Indices]:
    """Rows of the nodes and weights of level j, and the span of each field outside. There are no nodes on failure."""
    variance, depth = variances[j], len(variances) - 1
    peaks, low, high = centres, 0, len(fields)
    if not variance:
        nodes, windows = np.full((2, len(fields)), 1.0), np.empty((0, 2))
        for i in range(len(fields)):
            nodes[0, i] = fields[i]
    elif j == 0:
        stepped = with_step(level, -likelihood[1] / likelihood[0], likelihood[2] / abs(likelihood[0]))
        nodes, windows = lay_out_outermost(stepped, fields, cutoff(rule), variance, rule)
    else:
        if depth > 1:
            peaks, low, high = own_rules(level, above, tilt, fields, variances[j:], rule)
        depths = _depths(fields[low:high], centres[0], variances[0] * (j == 1), cutoff(rule) + 3.0 * (j < depth))
        nodes, windows = lay_out(level, above, tilt, fields[low:high], depths, variance, rule)
    if j == depth and variance and nodes.shape[1]:
        nodes = _with_kinks(nodes, level)
    span = spans(nodes[0], windows)
    if not nodes.shape[1] or span[-1, 2] > _MAX_MOVES * (1 + rule) ** 2:
        return np.empty((2, 0)), span
    pad(span, nodes.shape[1])
    return surround(nodes, span, peaks, low, rule) if high - low < len(fields) else (nodes, span)


@jit
def _recursion(
    potential: Any, levels: Array, delta: float, centres: Array, likelihood: Chance, rule: int, found: Array
) -> tuple[float, float]:
    """Put the `Averages` into `found`. Returns the work: the points of the potential, and the terms of the sums."""
    variances, exponents, depth = levels[0], levels[1], levels.shape[1] - 1
    for i in range(len(found)):
        found[i] = math.nan
    _drop_negligible(variances, delta != 0 or len(potential.corners()) > 0)
    tilts, radius = np.full(depth + 1, delta), 1e-100  # tilts[j] turns the potential into f_j
    for j in range(depth, -1, -1):
        radius += math.sqrt(2 * (cutoff(rule) + 8) * variances[j])
        if j:
            tilts[j - 1] = tilts[j] + exponents[j] * variances[j]
    rows = sample(potential, centres[0, 0] - radius, centres[0, -1] + radius, tilts[0], rule)
    points, terms = float(SAMPLING * (len(rows) or MAX_ROWS)), 0.0
    if not len(rows):
        return points, terms

    # From the outside in: the nodes of each level, and the knots that are the fields of the next.
    stack, fields, above = [], centres[0], rows
    for j in range(depth + 1):
        level = outline(envelope(potential, rows, tilts[j]), tilts[j], variances[j + 1 :], exponents[j + 1 :])
        nodes, span = _nodes(level, above, tilts[j - 1], fields, variances, j, centres, likelihood, rule)
        terms += span[-1, 2] + LAYING * (nodes.shape[1] + len(rows)) if nodes.shape[1] else _MAX_MOVES / 10
        if not nodes.shape[1]:
            return points, terms
        fields, runs = thin(nodes, level, depth > 1 and j > 0 and variances[j] > 0, rule)
        stack.append(new_tables(nodes, fields, runs, span))
        above = level.rows
    evaluate(potential, stack[depth].knots)
    _outwards(stack, levels, above, delta)
    _inwards(stack, variances, delta, centres, likelihood, found)
    return points + len(fields), terms


@inner
def _outwards(stack: list[Tables], levels: Array, rows: Array, delta: float) -> None:
    """From the potential at the innermost knots, and the `rows` of its envelope, the function of every level."""
    for j in range(len(stack) - 1, -1, -1):
        level, outer = stack[j], stack[j - 1].knots
        interpolate(level.runs, level.places, level.knots, level.nodes)
        if j == len(stack) - 1:
            maximise(level.nodes, rows, delta)
        if j and levels[0, j]:
            climb(level, levels[1, j], levels[0, j], outer)
        elif j:
            for row in range(F, F2 + 1):
                for i in range(outer.shape[1]):
                    outer[row, i] = level.nodes[row, i]


@inner
def _inwards(
    stack: list[Tables], variances: Array, delta: float, centres: Array, likelihood: Chance, found: Array
) -> None:
    """Carry the weights of the outermost nodes in to the potential, and put the `Averages` into `found`."""
    level = stack[0]
    both = _outermost_weights(level.nodes, variances[0], centres, likelihood)
    on_nodes, on_knots, labelled = both[0], both[0], both[1]
    found[0], found[1] = dot(on_nodes, level.nodes[F]), dot(on_nodes, level.nodes[F1])
    found[2], found[3] = dot(on_nodes, level.nodes[F2]), dot(labelled, level.nodes[F1])
    found[_SCALARS], found[_SCALARS + 2] = mean_squares(level.nodes, on_nodes)
    found[_SCALARS + 1] = 0.0
    for j in range(1, len(stack)):
        outer, level, at = level.knots, stack[j], _SCALARS + 3 * j
        found[at], found[at + 1] = dot(on_knots, outer[SPREAD]), dot(on_knots, outer[DIVERGENCE])
        if variances[j]:
            on_nodes, on_knots = _carry(on_knots, outer, level)
            labelled = _carry(labelled, outer, level)[1] if centres.shape[1] > 1 else on_knots
        else:
            on_nodes = on_knots
        found[at + 2] = mean_squares(level.nodes, on_nodes)[1]
    found[4], found[5], found[6] = dot(labelled, level.knots[_ANCHOR]), dot(on_nodes, level.nodes[EXCESS]), 0.0
    for i in range(len(on_nodes) if delta else 0):
        found[6] += on_nodes[i] * math.log(abs(level.nodes[STRETCH, i]))
    for k in range(3, POINT_SIZE):  # `Averages` goes on as `Point` does after the curvature
        found[4 + k] = dot(on_knots, level.knots[F + k])


@inner
def _carry(shares: Array, outer: Array, level: Tables) -> tuple[Array, Array]:
    """From weights on the knots outside, those on the level's nodes, and on its knots."""
    on_nodes = descend(shares, outer[NORM], level.span, level.moves, len(level.places))
    return on_nodes, gather(level.runs, level.places, level.knots[X], on_nodes)
