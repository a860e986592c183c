"""What a weight can be. A prior gives the entropic term G_S of each action, its symmetry, and its bound."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from replica.models import counting
from replica.models.perceptron import Part, weighted
from replica.models.potentials.either import Either
from replica.models.potentials.moments import Moments, outer_of, unpacked
from replica.models.potentials.paired_weights import weight_moments
from replica.models.potentials.sphere import gaussian_averages, gaussian_moments
from replica.models.potentials.weights import WeightPotential, best_references
from replica.numerics import Array
from replica.numerics.quadrature.recursion import CENTRED, Averages, average
from replica.numerics.quadrature.trapezoid import even_trapezoid
from replica.numerics.solve.outcomes import positive
from replica.numerics.solve.system import POSITIVE, real

_SLIVER = 2e-3  # of a deviation. Three Hermite nodes are then good to its fourth power
_NO_TEACHER = np.array([[0.0], [0.0], [0.0], [1.0]])


class Conjugates(NamedTuple):
    """What the patterns make a weight feel in the Parisi action."""

    dq: list[float]  # q^_0, and then each q^_j − q^_{j−1}
    m: Sequence[float]
    delta: float
    A: float
    A_outer: float  # A − δ^ − Σ m_j Δ^_j, which is far smaller than its terms
    R: float
    gamma: float  # the coupling to a free reference,
    y: float  # and its exponent, or 0 if there is none


class Outermost(NamedTuple):
    """The overlap q_0, its part q_0 − R²/ρ that is not along the teacher, and the overlap with the teacher."""

    q0: float
    q0_perp: float
    R: float


class Coupling(NamedTuple):
    """What a weight and its reference feel in the Franz–Parisi action, besides the conjugate `Moments`."""

    y: float
    gamma: float
    A_outer: float  # A − y D^ where a multiplier holds the norm, and otherwise A
    Ar: float
    field: float
    spread: float  # the deviation of the reference, given its outer field


class Fields(NamedTuple):
    """The factors exp(tW − A W²/2) that a rule for a continuum of weights has to serve."""

    A: float
    A_outer: float  # what is left of A once the fields have followed the weight
    extent: float  # of |t|


class Prior(Part, ABC):
    """The law of a weight. Its `values` set the scales, and its `log_weights` average to 1 once exponentiated."""

    countable = True  # whether configurations can be counted, so that an entropy cannot be negative
    gaussian = False
    resolution = 0.0  # the least V that its rule can serve
    support = (-math.inf, math.inf)  # of a continuum
    norm: float | None = None  # Q, if a multiplier holds it
    stiffness_scale = real(1.0)  # the coordinate of that multiplier

    def __init__(self, values: Array, log_weights: Array) -> None:
        self.values, self.log_weights, self.table = values, log_weights, np.array([values, log_weights])
        self.probabilities = p = np.exp(log_weights) / len(values)
        self.mean, self.power = float(p @ values), float(p @ values**2)
        self.variance, self.mean_log = float(p @ (values - self.mean) ** 2), float(p @ log_weights)
        self.range, self.uniform = float(np.ptp(values)), not log_weights.any()
        self.least_step, self.step = float(np.diff(values).min()), float(np.diff(values).max())
        self.farthest = self.range**2 / 4  # the largest distance
        # Whether the values differ in their steps or their weights, so that some are better references than others.
        self.uneven = self.step > 1.01 * self.least_step or not self.uniform
        # The distance at which a whole curve has been shown: that from an end of the alphabet to random weights.
        self.shown = min(self.farthest / 2, max(float(p @ (values - end) ** 2) for end in values[[0, -1]]) / 4)
        self.size = len(values)  # what a sum over the weight costs
        self.even = bool(abs(values + values[::-1]).max() <= 1e-14 * self.range and (p == p[::-1]).all())

    def choices(self, fields: Fields, rule: int) -> tuple[Array, Array]:
        """The `table` to sum over, and the weights that distances are measured from."""
        return self.table, self.values

    def as_teacher(self, pull: float, variance: float, rule: int) -> tuple[Array, Array]:
        """Values T, ascending, and their probabilities, for an average over the field pull · T + sqrt(variance) z."""
        return self.values, self.probabilities

    def centres(self, pull: float, variance: float, rule: int) -> tuple[Array, float]:
        """That field as the recursion takes it: rows of its centres, their T and their probabilities; and its noise."""
        order, (T, p) = slice(None, None, 1 if pull >= 0 else -1), self.as_teacher(pull, variance, rule)
        return np.array([pull * T[order], T[order], p[order]]), variance

    @property
    def jammed(self) -> Prior:
        """The same in the limit V → 0, in which only the range of a continuum matters."""
        return self

    def probed(self, value: float) -> Self:
        """The same prior, whose `log_prior` averages are instead the probability of this value, or its density."""
        found = copy(self)
        found.table, found.even = np.vstack([self.table, self.values == value]), False
        return found

    def copies(self, teacher: Prior) -> list[tuple[float, float]]:
        """The factors that turn a teacher into weights of this kind, each with the mean of ln p at those weights."""
        return []

    @abstractmethod
    def entropic(
        self, hats: Conjugates, outer: Outermost, teacher: Prior | None, rule: int, field: float
    ) -> tuple[Averages, float]:
        """The averages of the Parisi action, and the new q0_perp. Their `value` is G_S + A_outer q_0/2 − R R^."""

    @abstractmethod
    def around(
        self, reference: Prior, hats: Moments, x: Coupling, teacher: Prior | None, rule: int, own_field: float
    ) -> Moments:
        """The moments of the Franz–Parisi action."""

    @abstractmethod
    def bound(self, distance: Array, mean: float | None, real: bool = False) -> tuple[Array, Array]:
        """The entropy of all configurations at each distance from the best reference, and half its slope.

        They may have to have a `mean`. If `real`, the reference may be any real vector.
        """

    def trial_bound(self, distance: float, gamma: float, field: float, mean: float | None, real: bool = False) -> float:
        """At least the bound, and equal to it at the right γ and μ. It is cheaper."""
        return float(self.bound(np.array([distance]), mean, real)[0][0])


class Discrete(Prior):
    """Weights from a list of `values`, each of which counts with its weight. By default they count equally."""

    def __init__(self, values: Sequence[float], weights: ArrayLike | None = None) -> None:
        given = np.ones(len(values)) if weights is None else np.ravel(weights)
        ordered, p = np.array(weighted(values, given, "weights"))
        super().__init__(ordered, np.log(p / p.mean()) if np.ptp(p) else 0 * p)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.values.tolist()}, {self.probabilities.round(12).tolist()})"

    def entropic(
        self, hats: Conjugates, outer: Outermost, teacher: Prior | None, rule: int, field: float
    ) -> tuple[Averages, float]:
        centres, variance = teacher.centres(hats.R, hats.dq[0], rule) if teacher else (CENTRED, hats.dq[0])
        hats = hats if variance == hats.dq[0] else hats._replace(dq=[variance, *hats.dq[1:]])
        potential = self.potential(hats, field, centres[0], rule)
        found = average(potential, hats.dq, hats.m, hats.delta, rule, centres)
        value = found.value + hats.A_outer * outer.q0 / 2 - outer.R * hats.R
        taught = found.overlap * found.overlap / teacher.power if teacher else 0.0
        return Averages._make((value, *found[1:])), found.dq[0] - taught

    def potential(self, hats: Conjugates, field: float, centres: Array, rule: int) -> Any:
        """f_S, for outermost fields about these centres."""
        table = self.table
        if not self.countable:
            extent = 8 * math.sqrt(abs(sum(hats.dq))) + float(abs(centres + field).max())
            table, _ = self.choices(Fields(hats.A, hats.A_outer, extent), rule)
        potential = WeightPotential(table, hats.A, field, hats.gamma, hats.y)
        return Either.of_weight(potential, best_references(potential) if hats.y == math.inf else potential.kinks)

    def around(
        self, reference: Prior, hats: Moments, x: Coupling, teacher: Prior | None, rule: int, own_field: float
    ) -> Moments:
        if teacher and teacher.gaussian:
            return self._around_gaussian(reference, hats, x, rule, own_field)
        teachers, A = _NO_TEACHER, x.gamma + x.A_outer + (0.0 if self.norm is None else x.y * hats.variance_w)
        if teacher:
            T, p = teacher.as_teacher(math.hypot(hats.teacher_a, hats.teacher_w), min(hats.aa, hats.ww), rule)
            teachers = np.vstack([np.outer((1.0, hats.teacher_w, hats.teacher_a), T), p])
        extent = 8 * math.sqrt(abs(hats.aa)) + float(abs(teachers[2] + own_field).max())
        own, anchors = reference.choices(Fields(abs(x.Ar) + abs(x.y * x.gamma), x.Ar, extent), rule)
        exponents = (own_field - x.Ar * own[0] / 2) * own[0] - x.y * x.gamma * anchors**2 / 2
        references = np.array([own[0], anchors, hats.covariance * own[0] + x.gamma * anchors, exponents, *own[1:]])
        extent = 8 * math.sqrt(abs(hats.ww + hats.variance_w)) + float(abs(teachers[1] + x.field).max())
        table, _ = self.choices(Fields(A, A, extent + float(abs(references[2]).max())), rule)
        mirrored = teacher and teacher.even and self.even and reference.even and not (x.field or own_field)
        if mirrored:  # T and −T give the same, but for the sign of the means
            odd, teachers = teachers.shape[1] % 2, np.ascontiguousarray(teachers[:, teachers.shape[1] // 2 :])
            teachers[3, odd:] *= 2
        width = max(reference.step, min(2.5 * x.spread, self.range))
        potential = WeightPotential(table, A, x.field)
        found = weight_moments(potential, references, teachers, outer_of(hats), hats.variance_w, x.y, width, rule)
        found[:2] *= not mirrored
        return Moments._make(unpacked(found).tolist())

    def _around_gaussian(self, reference: Prior, hats: Moments, x: Coupling, rule: int, own_field: float) -> Moments:
        """A Gaussian teacher only adds to the covariance of the outer fields. Stein's lemma gives its overlaps."""
        a, w = hats.teacher_a, hats.teacher_w
        wider = hats._replace(aa=hats.aa + a * a, aw=hats.aw + a * w, ww=hats.ww + w * w)
        S = self.around(reference, wider, x, None, rule, own_field)
        return S._replace(
            teacher_a=a * S.variance_a + w * x.y * S.covariance,
            teacher_w=a * S.covariance + w * (S.curvature + x.y * S.variance_w),
        )

    def copies(self, teacher: Prior) -> list[tuple[float, float]]:
        if teacher is self:
            return [(1.0, self.mean_log)]
        found, largest = [], max(teacher.values, key=abs)
        for factor in self.values / largest if self.countable and teacher.countable else ():
            equal = abs(np.subtract.outer(factor * teacher.values, self.values)) < 1e-12 * self.range
            if factor > 0 and equal.any(axis=1).all():
                found.append((float(factor), float(teacher.probabilities @ equal @ self.log_weights)))
        return found

    def bound(self, distance: Array, mean: float | None, real: bool = False) -> tuple[Array, Array]:
        return counting.bound(self.table, distance, mean, real)

    def trial_bound(self, distance: float, gamma: float, field: float, mean: float | None, real: bool = False) -> float:
        return float(counting.trial_bound(self.table, distance, gamma, field, mean, real))


class Spherical(Prior):
    """Real weights with Σ W² = N, under Lebesgue's measure. They have the scales of ±1 weights."""

    countable, gaussian, norm, stiffness_scale = False, True, 1.0, POSITIVE

    def __init__(self) -> None:
        super().__init__(np.array([-1.0, 1.0]), np.zeros(2))

    def as_teacher(self, pull: float, variance: float, rule: int) -> tuple[Array, Array]:
        nodes = even_trapezoid(min(max(3 * math.sqrt(abs(variance)) / (abs(pull) + 1e-300), 0.01), 100.0), rule)
        return nodes[0], nodes[1]

    def centres(self, pull: float, variance: float, rule: int) -> tuple[Array, float]:
        """The field is one Gaussian. By Stein's lemma, a sliver of it can carry the correlation with T."""
        if not (total := variance + pull * pull) > 0:
            return CENTRED, variance
        x, width = np.array([-1, 0, 1]) * math.sqrt(3), _SLIVER * math.sqrt(total)
        return np.array([width * x, pull / width * x, [1 / 6, 2 / 3, 1 / 6]]), total - width * width

    def copies(self, teacher: Prior) -> list[tuple[float, float]]:
        return [(teacher.power**-0.5, 0.0)]

    def entropic(
        self, hats: Conjugates, outer: Outermost, teacher: Prior | None, rule: int, field: float
    ) -> tuple[Averages, float]:
        # The part along the teacher is a mode of its own, whose terms make a square. It takes a share of the field.
        (power, mean), A = (teacher.power, teacher.mean) if teacher else (1.0, 0.0), positive(hats.A_outer)
        across = field * math.sqrt(1 - mean * mean / power)
        found, R = gaussian_averages(A, across, hats.dq, hats.m, hats.delta), (power * hats.R + mean * field) / A
        value = found.value + A * outer.q0_perp / 2 + (A * (R - outer.R) ** 2 / 2 + outer.R * mean * field) / power
        dq = [found.dq[0] + R * R / power, *found.dq[1:]]
        return found._replace(value=value, slope=(field + mean * hats.R) / A, overlap=R, dq=dq), found.dq[0]

    def around(
        self, reference: Prior, hats: Moments, x: Coupling, teacher: Prior | None, rule: int, own_field: float
    ) -> Moments:
        power, mean = (teacher.power, teacher.mean) if teacher else (1.0, 0.0)
        return gaussian_moments(x.A_outer, x.Ar, x.gamma, x.y, hats, [own_field, x.field], power, mean)

    def bound(self, distance: Array, mean: float | None, real: bool = False) -> tuple[Array, Array]:
        cosine = np.sqrt(np.maximum(1 - 4 * distance, 0)) if real else 1 - 2 * distance
        with np.errstate(divide="ignore"):
            return 0.5 * np.log(2 * math.pi * math.e * (1 - cosine**2)), cosine / (1 - cosine**2)
