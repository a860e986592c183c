"""What a weight can be. A prior gives the entropic term G_S of each action, its symmetry, and its bound."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from replica.errors import InputError, number
from replica.models import counting
from replica.models.perceptron import Part, alphabet
from replica.models.potentials.either import Either
from replica.models.potentials.moments import Moments, outer_of, unpacked
from replica.models.potentials.paired_weights import weight_moments
from replica.models.potentials.sphere import gaussian_averages, gaussian_moments
from replica.models.potentials.weights import WeightPotential, best_references
from replica.numerics import Array
from replica.numerics.quadrature.recursion import CENTRED, Averages, average
from replica.numerics.solve.outcomes import positive
from replica.numerics.solve.system import POSITIVE, real

_NO_TEACHER = np.array([[0.0], [0.0], [0.0], [1.0]])


class Conjugates(NamedTuple):
    """What the patterns make a weight feel in the Parisi action."""

    dq: list[float]  # q^_0, and then each q^_j − q^_{j−1}
    m: list[float]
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


class Prior(Part, ABC):
    """The law of a weight. Its `values` set the scales, and its `log_weights` average to 1 once exponentiated."""

    countable = True  # whether configurations can be counted, so that an entropy cannot be negative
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
        self.even = bool(abs(values + values[::-1]).max() <= 1e-14 * self.range and (p == p[::-1]).all())

    def choices(self, A: float, extent: float, rule: int) -> tuple[Array, Array]:
        """The `table` to sum over, and the weights that distances are measured from.

        A continuum has to be discretised, for this A and for fields up to `extent`.
        """
        return self.table, self.values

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
        ordered = np.array(alphabet(values))
        given = np.ones(len(ordered)) if weights is None else np.ravel(weights)
        if len(given) != len(ordered):
            raise InputError("weights", f"the prior has {len(given)} weights for {len(ordered)} values")
        p = np.array([number("weights", each, 0, ends="(]") for each in given])[np.argsort(np.array(values, float))]
        super().__init__(ordered, np.log(p / p.mean()) if np.ptp(p) else 0 * p)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.values.tolist()}, {self.probabilities.round(12).tolist()})"

    def entropic(
        self, hats: Conjugates, outer: Outermost, teacher: Prior | None, rule: int, field: float
    ) -> tuple[Averages, float]:
        table, _ = self.choices(hats.A, 8 * abs(hats.dq[0]) ** 0.5 + abs(hats.R), rule)
        potential, centres = WeightPotential(table, hats.A, field, hats.gamma, hats.y), CENTRED
        kinks = best_references(potential) if hats.y == math.inf else potential.kinks
        if teacher:
            order = slice(None, None, 1 if hats.R >= 0 else -1)
            centres = np.array([hats.R * teacher.values[order], teacher.values[order], teacher.probabilities[order]])
        found = average(Either.of_weight(potential, kinks), hats.dq, hats.m, hats.delta, rule, centres)
        value = found.value + hats.A_outer * outer.q0 / 2 - outer.R * hats.R
        taught = found.overlap * found.overlap / teacher.power if teacher else 0.0
        return Averages._make((value, *found[1:])), found.dq[0] - taught

    def around(
        self, reference: Prior, hats: Moments, x: Coupling, teacher: Prior | None, rule: int, own_field: float
    ) -> Moments:
        (r, log_prior), anchors = reference.choices(x.Ar, 8 * math.sqrt(abs(hats.aa)) + abs(hats.teacher_a), rule)
        exponents = (own_field - x.Ar * r / 2) * r - x.y * x.gamma * anchors**2 / 2
        references, teachers = (
            np.array([r, anchors, hats.covariance * r + x.gamma * anchors, exponents, log_prior]),
            _NO_TEACHER,
        )
        if teacher:
            teachers = np.vstack(
                [np.outer((1.0, hats.teacher_w, hats.teacher_a), teacher.values), teacher.probabilities]
            )
        mirrored = teacher and teacher.even and self.even and not (x.field or own_field)
        if mirrored:  # T and −T give the same, but for the sign of the means
            odd, teachers = teachers.shape[1] % 2, np.ascontiguousarray(teachers[:, teachers.shape[1] // 2 :])
            teachers[3, odd:] *= 2
        width = max(reference.step, min(2.5 * x.spread, self.range))
        potential = WeightPotential(self.table, x.gamma + x.A_outer, x.field)
        found = weight_moments(potential, references, teachers, outer_of(hats), hats.variance_w, x.y, width, rule)
        found[:2] *= not mirrored
        return Moments._make(unpacked(found).tolist())

    def bound(self, distance: Array, mean: float | None, real: bool = False) -> tuple[Array, Array]:
        return counting.bound(self.table, distance, mean, real)

    def trial_bound(self, distance: float, gamma: float, field: float, mean: float | None, real: bool = False) -> float:
        return float(counting.trial_bound(self.table, distance, gamma, field, mean, real))


class Spherical(Prior):
    """Real weights with Σ W² = N, under Lebesgue's measure. They have the scales of ±1 weights."""

    countable, norm, stiffness_scale = False, 1.0, POSITIVE

    def __init__(self) -> None:
        super().__init__(np.array([-1.0, 1.0]), np.zeros(2))

    def entropic(
        self, hats: Conjugates, outer: Outermost, teacher: Prior | None, rule: int, field: float
    ) -> tuple[Averages, float]:
        found, A = gaussian_averages(hats.A_outer, field, hats.dq, hats.m, hats.delta), positive(hats.A_outer)
        R = hats.R / A  # the part along the teacher is a mode of its own, whose terms make a square
        value = found.value + A * (outer.q0_perp + (R - outer.R) * (R - outer.R)) / 2
        return found._replace(value=value, overlap=R, dq=[found.dq[0] + R * R, *found.dq[1:]]), found.dq[0]

    def around(
        self, reference: Prior, hats: Moments, x: Coupling, teacher: Prior | None, rule: int, own_field: float
    ) -> Moments:
        return gaussian_moments(x.A_outer, x.Ar, x.gamma, x.y, hats, [own_field, x.field])

    def bound(self, distance: Array, mean: float | None, real: bool = False) -> tuple[Array, Array]:
        cosine = np.sqrt(np.maximum(1 - 4 * distance, 0)) if real else 1 - 2 * distance
        with np.errstate(divide="ignore"):
            return 0.5 * np.log(2 * math.pi * math.e * (1 - cosine**2)), cosine / (1 - cosine**2)
