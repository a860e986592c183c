"""A kernel stands between the overlaps and the energetic term G_E, which sees only the covariances of the outputs.

In a tree committee of infinitely many units, two networks of the norms a and b that overlap by x have the covariance

    C(x; a, b) = Cov[ g(λ), g(λ') ] / Var g(z),      for Gaussian fields with the covariance [[a, x], [x, b]]

Each method takes overlaps, passes their covariances to G_E, and returns its averages as derivatives by the overlaps.
So the actions hold for every kernel as they are written for the perceptron. By the chain rule, with F_j = ⟨f_j'²⟩,

    q^_j = α C'(q_j) F_j,    δ^ = α [ C' ⟨g_E'' − f_E''⟩ + C'' δ F_k ]
    replicon = 1 − α ⟨f_S''²⟩ [ C'² ⟨f_E''²⟩ + C'' F_k ]

A gap can be 1e-37, so every difference of C is formed without cancellation.
"""

import math
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple

from replica.errors import InputError
from replica.models.kernels.activation import Activation
from replica.models.kernels.shapes import Shape
from replica.models.potentials.moments import Moments, Outer, Overlaps
from replica.models.priors import Outermost, Prior
from replica.numerics.quadrature.recursion import Averages
from replica.numerics.solve.outcomes import positive

_GAUSS = [((1 + x * math.sqrt(0.6)) / 2, weight / 18) for x, weight in ((-1, 5), (0, 8), (1, 5))]
_NARROW = 0.01  # a step that is this share of its distance from r = ±1 is integrated, and not subtracted


class Levels(NamedTuple):
    """The overlaps of the Parisi action."""

    outer: Outermost
    dq: Sequence[float]
    m: Sequence[float]
    V: float
    delta: float


type Parisi = Callable[[Levels], tuple[Averages, float]]
type Paired = Callable[[Overlaps], tuple[Moments, list[float]]]


class Kernel:
    """The perceptron's, C = x."""

    linear, even, steep = True, False, False  # the last says that C' is infinite at the top
    degree: float | None = 1.0  # of C in the norm, if it is a power

    def covariance(self, x: float, a: float, b: float) -> float:
        return x

    def top_slope(self, norm: float) -> float:
        """C' where the overlap is the norm."""
        return 1.0

    def taught(self, R: float, norm: float) -> float:
        """The covariance with a teacher, whose output is scaled to have the variance of its weights."""
        return R

    def parisi(self, energetic: Parisi, levels: Levels, jammed: bool) -> tuple[Averages, float]:
        return energetic(levels)

    def paired(self, energetic: Paired, overlaps: Overlaps, y: float) -> tuple[Moments, list[float]]:
        """The `surprise` gains the terms of the external entropy that depend on the overlaps."""
        E, forces = energetic(overlaps)
        return E._replace(surprise=E.surprise + E.aa * overlaps.residual / 2), forces


class _Step(NamedTuple):
    """Between two overlaps."""

    rise: float  # of C
    steepening: float  # of C'
    remainder: float  # the rise, less what the lower slope accounts for


class _Covariance(NamedTuple):
    """C at two norms, whose geometric mean is `top`. An overlap is given by its distance w below that."""

    shape: Shape
    factor: float
    top: float

    def at(self, w: float) -> tuple[float, float, float]:
        """C(top) − C, C' and C''."""
        drop, slope, bend = self.shape(w / self.top)
        return self.factor * drop, self.factor * slope / self.top, self.factor * bend / self.top**2

    def step(self, w: float, dx: float) -> _Step:
        """Up to w, from an overlap that is smaller by dx."""
        if abs(dx) > _NARROW * min(w, 2 * self.top - w):
            (high, slope, _), (low, before, _) = self.at(w), self.at(w + dx)
            return _Step(low - high, slope - before, low - high - before * dx)
        rise = steepening = remainder = 0.0
        for share, weight in _GAUSS if dx else ():
            _, slope, bend = self.at(w + share * dx)
            rise, steepening, remainder = (
                rise + weight * slope,
                steepening + weight * bend,
                remainder + weight * share * bend,
            )
        return _Step(rise * dx, steepening * dx, remainder * dx * dx)

    def value(self, x: float) -> float:
        return self.step(self.top - x, x).rise


class HiddenLayer(Kernel):
    """Where the norm is fixed, C is continued to other norms in proportion to them, which changes no saddle point."""

    linear = False

    def __init__(self, activation: Activation, prior: Prior, teacher: Prior | None) -> None:
        self.activation, self.even, self.power = activation, activation.even, teacher.power if teacher else 0.0
        sizes = set(abs(prior.values).tolist())
        self.norm = prior.norm or (sizes.pop() ** 2 if prior.countable and len(sizes) == 1 else None)
        self.degree = activation.degree
        self._degree = 1.0 if self.degree is None and self.norm else self.degree
        own = self.norm or prior.power
        if self._degree is None and any(activation.coefficients(x) is None for x in (own, self.power or own)):
            raise InputError("activation", "where the norm of the weights can vary, it must be smooth or homogeneous")
        self.steep = self.top_slope(own) > 1e20
        rho = self.power if self.degree is None else 1.0  # at which the teacher's shape is taken
        variance = teacher and activation.shape(rho, rho)(1.0)[0] * self.power ** (self.degree or 0.0)
        self._teacher_scale = math.sqrt(self.power * activation.variance / variance) if variance else 0.0

    def _between(self, a: float, b: float, taught: bool = False, scaling: bool = False) -> _Covariance:
        """If `taught`, b is the teacher's norm. If `scaling`, this is ∂C/∂ln a at a fixed correlation."""
        activation, top = self.activation, math.sqrt(positive(a) * positive(b))
        if self.degree is not None:
            shape, factor = activation.shape(1.0, 1.0), top**self.degree
        elif self.norm:
            other = b if taught else self.norm
            shape, factor = activation.shape(self.norm, other), top / math.sqrt(self.norm * other)
        else:
            shape, factor = activation.series(a, b, scaling), 1.0
        factor *= (self._teacher_scale if taught else 1.0) / activation.variance
        return _Covariance(shape, factor * (self._degree / 2 if scaling and self._degree is not None else 1.0), top)

    def covariance(self, x: float, a: float, b: float) -> float:
        return self._between(a, b).value(x)

    def top_slope(self, norm: float) -> float:
        return self._between(norm, norm).at(0.0)[1]

    def taught(self, R: float, norm: float) -> float:
        return self._between(norm, self.power, taught=True).value(R)

    def _with_teacher(self, R: float, norm: float) -> tuple[float, float, float]:
        """That covariance, and its derivatives by R and by the norm."""
        if not self.power:
            return 0.0, 0.0, 0.0
        C = self._between(norm, self.power, taught=True)
        value, slope = C.value(R), C.at(C.top - R)[1]
        degree = self._degree
        scaling = self._between(norm, self.power, True, True).value(R) if degree is None else degree / 2 * value
        return value, slope, (scaling - slope * R / 2) / norm

    def parisi(self, energetic: Parisi, levels: Levels, jammed: bool) -> tuple[Averages, float]:
        outer, dq, m, V, delta = levels
        below = list(accumulate(dq[:0:-1], initial=0.0 if jammed else V))[::-1]  # Q − q_j
        C = self._between(Q := below[0] + dq[0], Q)
        points, steps = [C.at(w) for w in below], [C.step(w, dx) for w, dx in zip(below, dq, strict=True)]
        (width, slope, bend), rises = points[-1], [max(step.rise, 0.0) for step in steps]
        R, by_R, by_norm = self._with_teacher(outer.R, Q)
        seen = Outermost(rises[0], max(rises[0] - R * R / self.power, 1e-14 * rises[0]) if R else rises[0], R)
        E, force = energetic(Levels(seen, rises, m, positive(slope * V if jammed else width), slope * delta))

        F = list(accumulate(E.dq))
        hats = [
            point[1] * own + step.steepening * before
            for point, own, step, before in zip(points, E.dq, steps, [0.0, *F], strict=False)
        ]
        squares = [
            own[1] ** 2 * square + own[2] * f for own, square, f in zip(points, E.curvature_squares, F, strict=True)
        ]
        convex = [exponent**2 * f * step.remainder / 2 for exponent, f, step in zip(m, [0.0, *F], steps, strict=False)]
        excess = slope * E.excess + (bend * delta * F[-1] if delta else 0.0)
        bending = slope * delta * (E.within + E.excess) + E.log_stretch + delta * (excess - slope * E.excess) / 2

        # Twice the derivative of G_E by a shift of all the overlaps and the norm, from those by each covariance.
        curvatures = accumulate(
            (-exponent * own for exponent, own in zip(m[1:], E.dq[1:], strict=True)), initial=E.curvature
        )
        pulls = [
            E.curvature,
            *(curvature + exponent * f for curvature, exponent, f in zip(curvatures, m[1:], F, strict=False)),
        ]
        pulls += [E.within + F[-1], F[-1]]
        if self._degree is None:
            H = self._between(Q, Q, scaling=True)
            top = H.at(V)
            scalings = [
                2 * x for x in (*(H.step(*each).rise for each in zip(below, dq, strict=True)), top[0], top[1] * delta)
            ]
        else:
            scalings = [self._degree * x for x in (*rises, width, slope * delta)]
        moves = [points[0][1] * below[0]]
        moves += [
            step.steepening * w - outside[1] * dx
            for step, w, outside, dx in zip(steps[1:], below[1:], points, dq[1:], strict=False)
        ]
        moves += [-slope * V, delta * (bend * V - slope) if delta else 0.0]
        shift = (
            sum(pull * (a + b) for pull, a, b in zip(pulls, scalings, moves, strict=True)) / Q + 2 * E.overlap * by_norm
        )
        within = math.inf if jammed and bend > 1e5 else slope * slope * E.within_squared + bend * F[-1]
        return E._replace(
            dq=hats,
            excess=excess,
            within=-excess,
            log_stretch=bending,
            curvature=shift,
            overlap=by_R * E.overlap,
            within_squared=within,
            curvature_squares=[*squares[:-1], within if jammed else squares[-1]],
            divergences=[a + b for a, b in zip(E.divergences, convex, strict=True)],
        ), force

    def paired(self, energetic: Paired, overlaps: Overlaps, y: float) -> tuple[Moments, list[float]]:
        (q0, tracking, stray), D, c, residual, V, R, stray_R = overlaps
        qr, S0, Vr, dS = tracking * tracking * q0 + stray, tracking * q0, c * c * D + residual, c * D
        Q, Qr = q0 + D + V, qr + Vr
        apart = V + (1 - c) ** 2 * D + residual + (1 - tracking) ** 2 * q0 + stray  # Q + Qr − 2S
        w = max(apart - (math.sqrt(Q) - math.sqrt(Qr)) ** 2, 0.0) / 2
        # For the solutions, the reference and the two together: the norms, and the inner and the outer step.
        blocks = (Q, Q, V, D, q0), (Qr, Qr, 0.0, Vr, qr), (Q, Qr, w, dS, S0)
        own, other, cross = (_Block.of(self._between(a, b), *rest) for a, b, *rest in blocks)
        (Rc, by_R, R_by_norm), (Rrc, by_Rr, Rr_by_norm) = (
            self._with_teacher(R, Q),
            self._with_teacher(tracking * R + stray_R, Qr),
        )
        follows, slope = cross.outer / own.outer if own.outer > 0 else 0.0, cross.inner.rise / positive(own.inner.rise)
        left = max(other.inner.rise - slope * cross.inner.rise, 1e-10 * other.inner.rise)
        outer = Outer(max(own.outer, 0.0), follows, max(other.outer - follows * cross.outer, 0.0))
        E, forces = energetic(Overlaps(outer, own.inner.rise, slope, left, own.top[0], Rc, Rrc - follows * Rc))

        F, aw = E.ww + E.variance_w, E.aw + E.covariance
        found = E._replace(
            aa=other.slope * E.aa,
            aw=cross.slope * E.aw,
            ww=own.slope * E.ww,
            variance_a=0.0,
            covariance=cross.top[1] * E.covariance + cross.inner.steepening * E.aw,
            variance_w=own.top[1] * E.variance_w + own.inner.steepening * E.ww,
            teacher_a=by_Rr * E.teacher_a,
            teacher_w=by_R * E.teacher_w,
            curvature_squared=own.top[1] ** 2 * E.curvature_squared + own.top[2] * F,
            surprise=E.surprise
            + (
                E.aa * (left - other.inner.remainder)
                - y * (2 * E.aw * cross.inner.remainder + y * E.ww * own.inner.remainder)
            )
            / 2,
            curvature=0.0,
            reference_curvature=0.0,
        )
        if self.norm:  # then A and Ar are constants, or multipliers
            return found, forces

        # The derivatives by the norms: first at fixed correlations, and then for the overlaps that this moves.
        pairs = *blocks, (Qr, Q, w, dS, S0)
        h, hr, hs, hsr = (_Block.of(self._between(a, b, scaling=True), *rest) for a, b, *rest in pairs)
        moved = found.covariance * (S0 + dS) + found.aw * dS
        curvature = 2 * (
            (E.curvature + F) * h.top[0]
            + E.curvature * (h.outer + h.inner.rise)
            + y * (E.variance_w * (h.outer + h.inner.rise) + E.ww * h.inner.rise)
        )
        curvature += 2 * (aw * hs.inner.rise + E.covariance * hs.outer) - moved
        curvature += -(found.ww + found.variance_w) * V - y * (found.variance_w * (q0 + D) + found.ww * D)
        reference = (
            2 * ((E.reference_curvature + E.variance_a) * (hr.outer + hr.inner.rise) + E.aa * hr.inner.rise)
            - found.aa * Vr
        )
        reference += y * (2 * (aw * hsr.inner.rise + E.covariance * hsr.outer) - moved)
        return found._replace(
            curvature=curvature / Q + 2 * E.teacher_w * R_by_norm,
            reference_curvature=reference / Qr + 2 * E.teacher_a * Rr_by_norm,
        ), forces


class _Block(NamedTuple):
    """A covariance at an inner overlap and at an outer one."""

    top: tuple[float, float, float]  # `at` the inner one
    inner: _Step
    outer: float  # C at the outer one,
    slope: float  # and C'

    @classmethod
    def of(cls, C: _Covariance, w: float, dx: float, outer: float) -> _Block:
        return cls(C.at(w), C.step(w, dx), C.step(w + dx, outer).rise, C.at(w + dx)[1])
