"""A model as the equations see it: the leaves of its two sides, and the scales of its quantities."""

import math
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from replica.models.constraints import BUILT_IN, Loss
from replica.models.patterns import HIGH, LEAST, LOW, STEEPEST, PatternLeaf, pattern_leaf
from replica.models.perceptron import Perceptron, disagreement
from replica.numerics.quadrature import Array
from replica.numerics.recursion import average
from replica.numerics.system import POSITIVE, Scale, State, below, real


class Label(NamedTuple):
    """The patterns of one label: their share (with a teacher, before its gate), the label, and the teacher's bias."""

    share: float
    sign: float
    teacher_bias: float


class Sides:
    """`soft` says that a violated pattern costs β, rather than being forbidden."""

    def __init__(self, model: Perceptron, soft: bool = False) -> None:
        self.model, self.soft, self.teacher = model, soft, model.teacher
        self.constraint: Loss = BUILT_IN[model.constraint] if isinstance(model.constraint, str) else model.constraint
        self.norm = 1.0 if model.spherical else None  # Q, where a multiplier holds it
        self.even = model.constraint == "symmetric"
        self.discrete = not model.spherical
        values = np.array([-1.0, 1.0] if model.spherical else model.alphabet)
        self.levels = np.array([values, 0 * values])
        self.mean, self.variance, self.power = float(values.mean()), float(values.var()), float((values**2).mean())
        self.range, self.step = float(np.ptp(values)), float(np.diff(values).max())
        self.least_step = float(np.diff(values).min())
        self.farthest = self.range**2 / 4  # the largest distance
        # The mean distance from the less central end of the alphabet to a random weight, or half the range if less.
        self.widest_typical = min(self.farthest / 2, float(max(((values - r) ** 2).mean() for r in values)) / 4)
        self.reports_bias = model.input_level is not None and model.output_level != 0.5
        self.biased = self.reports_bias and not self.even  # a symmetric window is best left centred
        self.labels = self._labels()

    def _labels(self) -> list[Label]:
        level = self.model.output_level
        if not self.biased:
            return [Label(2.0 if self.teacher else 1.0, 0.0, 0.0)]
        if not self.teacher:
            return [Label(level, 1.0, 0.0), Label(1 - level, -1.0, 0.0)]
        bias = math.sqrt(self.power) * NormalDist().inv_cdf(level)
        return [Label(1.0, 1.0, bias), Label(1.0, -1.0, -bias)]

    @cached_property
    def pieces(self) -> Array:
        return self.constraint.pieces(100 * float(np.abs(self.levels[0]).max()), self.soft)

    @cached_property
    def finest(self) -> float:
        """The least step of the alphabet, or the least width between two steps of the constraint."""
        unit, _ = self.constraint.place(self.model.margin)
        return float(min([self.least_step, *unit * np.diff(self.constraint.steps)]))

    @cached_property
    def teacher_loss(self) -> float:
        """The mean loss of a pattern under the teacher's own weights; infinite if they are not among those counted."""
        if not (self.teacher and self.discrete and self.model.mean_weight is None):
            return math.inf
        (unit, origin), deviation = self.constraint.place(self.model.margin), math.sqrt(self.power)
        nodes, weights = np.polynomial.legendre.leggauss(64)
        bias, mass, loss = abs(self.labels[0].teacher_bias), 0.0, 0.0
        for piece in self.pieces:  # the teacher's stability is the modulus of its field
            low, high = np.clip(piece[[LOW, HIGH]] * unit + origin, 0, bias + 9 * deviation)
            u = low + (high - low) * (nodes + 1) / 2
            density = sum(np.exp(-((u - mean) ** 2) / (2 * self.power)) for mean in (bias, -bias))
            shares = (high - low) / 2 * weights * density / math.sqrt(2 * math.pi * self.power)
            losses = self.constraint.loss((u - origin) / unit) if piece[STEEPEST] else piece[LEAST]
            mass, loss = mass + shares.sum(), loss + (shares * losses).sum()
        return float(loss) if mass > 1 - 1e-12 else math.inf

    @property
    def jumps_to_teacher(self) -> bool:
        """Whether a student's only other state is the teacher itself, as for even steps and the teacher's own rule."""
        return self.model.constraint == "half-space" and self.model.margin == 0 and not self.uneven

    @cached_property
    def trivial(self) -> bool:
        """Whether weights that are all 0 satisfy every pattern with room to spare, or at least pay a finite price."""
        allowed = self.model.mean_weight in (None, 0) and self.discrete and 0 in self.levels[0]
        unit, origin = self.constraint.place(self.model.margin)
        inside = (self.pieces[:, LOW] < -origin / unit) & (-origin / unit < self.pieces[:, HIGH])
        return bool(allowed and (inside.any() or not self.hard))

    @cached_property
    def favours_small(self) -> bool:
        """Whether the norm can vary, and a small one may ease the constraint."""
        convex = self.model.constraint == "half-space" and self.model.margin >= 0
        return self.discrete and not convex and not self.teacher and len(set(abs(self.levels[0]))) > 1

    @cached_property
    def uneven(self) -> bool:
        return self.step > 1.01 * self.least_step

    @cached_property
    def rugged(self) -> bool:
        """Whether the model has a second scale, at which clusters can have a second kind of minimum."""
        return self.uneven or self.favours_small or len(self.constraint.steps) > 1

    @cached_property
    def mirrored(self) -> bool:
        """Whether W and −W are alike, so that typical solutions have q_0 = 0."""
        lopsided = np.abs(self.levels[0] + self.levels[0, ::-1]).max() > 1e-14 * self.range
        return self.even and self.model.mean_weight is None and not lopsided

    @cached_property
    def swings(self) -> bool:
        """Whether q_0 is mostly the square of a mean weight, which may pass through 0."""
        return bool(self.even and not self.mirrored and self.levels[0, 0] < 0 < self.levels[0, -1])

    @cached_property
    def hard(self) -> bool:
        """Whether every stability is either free or forbidden."""
        return not self.pieces[:, [LEAST, STEEPEST]].any()

    @cached_property
    def scales(self) -> dict[str, Scale]:
        """Of the parameters, and of the unknowns that every ensemble has."""
        spread = math.sqrt(self.variance)
        return {
            "alpha": real(self.typical_load),
            "beta": real(1.0),
            "margin": POSITIVE if self.even else real(spread),
            "distance": below(self.farthest),
            "q0": real(self.variance),
            "untaught": real(0.05 * self.variance),
            "R": real(self.variance),
            "V": POSITIVE,
            "cap": POSITIVE,
            "bias": real(spread),
            "field": real(1 / spread),
        }

    @cached_property
    def typical_load(self) -> float:
        """The order of magnitude of the capacity: the load at which random weights run out."""
        leaf = self.pattern_leaf({"margin": self.model.margin, "beta": 1.0}, 0.0, self.variance, 1.0, 0)
        return 0.5 / max(-average(leaf, [self.mean**2], [0.0], 0.0, 0).value, 1e-12)

    def pattern_leaf(self, state: State, shift: float, variance: float, sharpness: float, rule: int) -> PatternLeaf:
        unit, origin = self.constraint.place(state["margin"])
        return pattern_leaf(self.pieces, unit, shift - origin, state["beta"], variance, sharpness, rule)

    def choices(self, stiffness: float, extent: float, rule: int) -> tuple[Array, Array]:
        """Rows of the values of a weight and of their log priors; and the weights that distances are measured from.

        A continuum has to be discretised, for this stiffness and for fields up to `extent`.
        """
        return self.levels, self.levels[0]

    def runs_away(self, values: State, deviations: float = 3) -> bool:
        """Whether errors have a finite price, and the bias gives nearly every pattern the commoner label."""
        return self.biased and not self.hard and abs(values["bias"]) > deviations * math.sqrt(values["Q"])

    def condensed(self, values: State, share: float = 1e-3) -> bool:
        """Whether all but about this share of the weights take the value nearest to 0, if one is."""
        first, second = np.sort(self.levels[0] ** 2)[:2]
        return bool(
            self.discrete and second - first > 1e-9 * self.variance and values["Q"] - first < share * self.variance
        )

    def overlap(self, state: State) -> float:
        """q_0 with a teacher, from its part along the teacher and the rest."""
        return state["R"] ** 2 / self.power + self.untaught(state)

    def untaught(self, state: State) -> float:
        """That rest. No solution lies near its floor, where the teacher's field would follow from the student's."""
        taught = state["R"] ** 2 / self.power
        return max(state["untaught"], taught * max(1e-10 if self.discrete else 1e-15, 1 - 1e4 * taught / self.variance))

    def gate(self, R: float, q0: float, teacher_bias: float, untaught: float = 0.0) -> tuple[float, float, float]:
        """The teacher's field, given the outermost field h: its slope in h, its offset, and its deviation.

        `untaught` is q_0 − R²/ρ, if that is known to more digits than the difference has.
        """
        if not (untaught := untaught or q0 - R * R / self.power) > 0:
            return 0.0, teacher_bias, math.sqrt(self.power)
        return R / q0, teacher_bias, math.sqrt(self.power * untaught / q0)

    def generalization_error(self, overlap: float, norm: float, bias: float) -> float:
        """How often weights with this overlap with the teacher, and this norm, mislabel a new pattern."""
        if not norm > 0:
            return math.nan
        angle = math.acos(min(max(overlap / math.sqrt(norm * self.power), -1.0), 1.0))
        return disagreement(angle, self.labels[0].teacher_bias / math.sqrt(self.power), bias / math.sqrt(norm))
