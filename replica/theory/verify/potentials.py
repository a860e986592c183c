"""The two potentials in mpmath, and the maximum that an infinite exponent makes of one."""

from bisect import bisect
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

from replica.theory.verify.levels import Function, Node, Real, mp

_FAR = mp.mpf(10) ** 15  # no field is larger


class Point(NamedTuple):
    value: Real
    slope: Real
    curvature: Real
    cost: Real = 0  # the chance that the pattern is violated, or the mean of (W − r)²; with no r, that of ln p(W)

    def moments(self, excess: Real = 0) -> list[Real]:
        return [self.slope, self.curvature, self.curvature**2, self.cost, excess, self.value, self.slope**2]


Formula = Callable[[Real], Point]


class Potential(NamedTuple):
    formulas: list[Formula]  # one for each reference, in the order of the alphabet
    reach: Callable[[Real, Real], Real]
    steps: Sequence[Real] = ()  # ascending fields at which to end a panel
    probes: Sequence[Real] = ()  # fields that show every bend of the formulas
    weights: Sequence[Real] = ()  # of the references, if there are several


def _downhill(value: Real, tilt: Real) -> Real:
    """The reach of a function that is never positive."""
    return mp.sqrt(2 * tilt * abs(value))


def pattern(low: Real, high: Real, V: Real, beta: Real) -> Potential:
    """f_E(h) = ln E_z K(h + sqrt(V) z), where K is 1 between `low` and `high`, and exp(−β) elsewhere."""
    width, floor, root_pi = mp.sqrt(2 * V), mp.exp(-beta), mp.sqrt(mp.pi)
    ends = [(end, sign) for end, sign in ((low, 1), (high, -1)) if mp.isfinite(end)]

    def formula(h: Real) -> Point:
        side = -1 if 2 * h > low + high else 1  # the tails that are small
        inside = slope = bend = mp.zero
        for end, sign in ends:
            z = (end - h) / width
            density = sign * mp.exp(-z * z) / (root_pi * width)
            inside += side * sign * mp.erfc(side * z) / 2
            slope, bend = slope + density, bend + 2 * z * density / width
        mass = floor + (1 - floor) * inside
        slope, bend = (1 - floor) * slope / mass, (1 - floor) * bend / mass
        return Point(mp.log(mass), slope, bend - slope * slope, floor * (1 - inside) / mass)

    extent = width * (5 + mp.sqrt(beta)) if floor else 0  # with no floor, f_E is concave
    probes = [end + extent * i / 200 for end, _ in ends for i in range(-200, 201)]
    return Potential([formula], _downhill, [end for end, _ in ends], probes)


def jammed_pattern(low: Real, high: Real, V: Real = 1) -> Potential:
    """The leading term of f_E as V → 0."""

    def formula(h: Real) -> Point:
        way = min(max(h, low), high) - h
        return Point(-way * way / (2 * V), way / V, -mp.one / V if way else mp.zero)

    return Potential([formula], _downhill, [end for end in (low, high) if mp.isfinite(end)])


def spherical_weight(A: Real, field: Real) -> Potential:
    """f_S(h) = ln ∫ dW exp((h + μ) W − A W²/2)."""
    constant = mp.log(2 * mp.pi / A) / 2
    return Potential([lambda h: Point((h + field) ** 2 / (2 * A) + constant, (h + field) / A, 1 / A)], lambda *_: 0)


def weight(alphabet: list[Real], p: list[Real], A: Real, field: Real, gamma: Real | None) -> Potential:
    """f_S(h; r) = ln Σ_W p(W) exp((h + μ) W − A W²/2 − γ (W − r)²/2), with no r if there is no γ."""
    pull, references = (0, [0]) if gamma is None else (gamma, alphabet)
    squares, logs = [w * w for w in alphabet], [mp.log(each) for each in p]

    def around(r: Real) -> Formula:
        priors = [
            log + field * w - A * w * w / 2 - pull * (w - r) ** 2 / 2 for w, log in zip(alphabet, logs, strict=True)
        ]

        def formula(h: Real) -> Point:
            terms = [mp.exp(h * w + prior) for w, prior in zip(alphabet, priors, strict=True)]
            total = mp.fsum(terms)
            mean, square = mp.fdot(terms, alphabet) / total, mp.fdot(terms, squares) / total
            cost = mp.fdot(terms, logs) / total if gamma is None else square - r * (2 * mean - r)
            return Point(mp.log(total), mean, square - mean * mean, cost)

        return formula

    probes = [
        (A + pull) * (a + b) / 2 - pull * r - field + i / (2 * (b - a))
        for r in references
        for a, b in {*pairwise(alphabet), (alphabet[0], alphabet[-1])}
        for i in range(-8, 9)
    ]
    steepest = max(map(abs, alphabet))
    return Potential([around(r) for r in references], lambda _, tilt: 2 * tilt * steepest, (), probes, p)


def summed(potential: Potential, y: Real) -> Function:
    """(1/y) ln Σ_r p(r) exp(y f(h; r)), with the moments averaged over r."""

    def at(h: Real) -> Node:
        points = [formula(h) for formula in potential.formulas]
        if len(points) == 1:
            return Node(points[0].value, points[0].moments())
        terms = [p * mp.exp(y * point.value) for p, point in zip(potential.weights, points, strict=True)]
        total, columns = mp.fsum(terms), zip(*(point.moments() for point in points), strict=True)
        return Node(mp.log(total) / y, [mp.fdot(terms, column) / total for column in columns])

    return Function(at, potential.reach, [(step, 0) for step in potential.steps])


class _Sheet(NamedTuple):
    """One formula, on fields where f(t) − (t − h)²/2δ is concave."""

    formula: Formula
    low: Real
    high: Real

    def maximum(self, h: Real, delta: Real) -> tuple[Real, Point]:
        """Its largest value, and f there, by Newton's method inside a bracket."""
        low, high = self.low, self.high
        t = min(max(h, low), high)
        for attempt in range(400):
            point = self.formula(t)
            rise = h + delta * point.slope - t
            low, high = (t, high) if rise > 0 else (low, t)
            step = rise / (1 - delta * point.curvature)
            if min(abs(step), high - low) < 1e-20:
                break
            t = t + step if low < t + step < high and attempt < 30 else (low + high) / 2
        return point.value - (t - h) ** 2 / (2 * delta), point


def _sheets(potential: Potential, delta: Real) -> list[_Sheet]:
    """The stretches of the field on which one reference is the best and stable, in ascending order."""
    runs: list[tuple[int, Real, Real]] = []
    previous, before = None, -_FAR
    probes = sorted({*potential.probes})
    margin = 1000 * (1 + max(map(abs, probes), default=0))
    for t in [-margin, *probes, margin]:
        points = [formula(t) for formula in potential.formulas]
        best = max(range(len(points)), key=lambda r: points[r].value)
        if delta * points[best].curvature >= 1:
            previous = None
            continue
        if previous is None:
            runs.append((best, t, t))
        else:  # every reference from the last best one to this may have its turn between the two probes
            way = 1 if best > previous else -1
            runs[-1] = (previous, runs[-1][1], t)
            runs += [(r, before, t) for r in range(previous + way, best + way, way)]
        previous, before = best, t
    sheets = [_Sheet(potential.formulas[r], low, high) for r, low, high in runs]
    sheets[0] = sheets[0]._replace(low=-_FAR)
    return [*sheets[:-1], sheets[-1]._replace(high=_FAR)]


def _tie(left: _Sheet, right: _Sheet, delta: Real) -> Real:
    """The field above which the right sheet has the larger maximum, by bisection on a logarithmic scale."""
    low, high = -mp.mpf(25), mp.mpf(25)
    for _ in range(75):
        middle = (low + high) / 2
        h = mp.sinh(middle)
        low, high = (low, middle) if right.maximum(h, delta)[0] > left.maximum(h, delta)[0] else (middle, high)
    return mp.sinh(low)


def maximised(potential: Potential, delta: Real) -> Function:
    """g(h) = max over r and z of [ −z²/2 + f(h + sqrt(δ) z; r) ], with the moments of f at the maximiser."""
    delta = max(delta, mp.mpf(10) ** -30)
    winners: list[_Sheet] = []
    starts: list[Real] = []
    for sheet in _sheets(potential, delta):
        while winners and (tie := _tie(winners[-1], sheet, delta)) <= starts[-1]:
            del winners[-1], starts[-1]
        starts.append(tie if winners else -mp.inf)
        winners.append(sheet)

    def at(h: Real) -> Node:
        value, point = winners[bisect(starts, h) - 1].maximum(h, delta)
        excess = point.curvature / (1 - delta * point.curvature) - point.curvature
        return Node(value, point._replace(value=value).moments(excess))

    kinks = [
        (h, right.maximum(h, delta)[1].slope - left.maximum(h, delta)[1].slope)
        for h, (left, right) in zip(starts[1:], pairwise(winners), strict=True)
    ]
    return Function(at, potential.reach, sorted(kinks + [(step, 0) for step in potential.steps]))
