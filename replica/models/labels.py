"""Where the labels come from. They split the patterns into classes, over which the energetic term G_E is averaged.

A teacher T, with ρ = ⟨T²⟩, gives a pattern whose outermost field is h its label with the probability

    ε + (1 − 2ε) H( −(R h/q_0 + b_T) / sqrt(ρ − R²/q_0) )

if each of its labels is flipped with the probability ε.
"""

import math
from copy import copy
from statistics import NormalDist
from typing import NamedTuple, Self

from replica.models.perceptron import Part, disagreement
from replica.models.priors import Outermost, Prior
from replica.numerics.quadrature.recursion import NO_TEACHER, Chance
from replica.numerics.solve.outcomes import State
from replica.numerics.solve.system import Scale, real


class PatternClass(NamedTuple):
    """Patterns that have this `share`, and the label `sign`, which is 0 where it has been gauged away.

    If they `follow` the teacher, the share is also multiplied by the chance that it gives them that label.
    """

    share: float
    sign: float
    teacher_bias: float = 0.0  # the mean of the teacher's own stability
    follow: bool = False


class Labels(Part):
    """Random labels. A share `level` of them is +1, before each is flipped with the probability `noise`."""

    level, noise = 0.5, 0.0
    teacher: Prior | None = None
    unknowns: tuple[str, ...] = ("q0",)  # of the outermost level. The first is the one that sets q_0
    reported: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"

    def given(self, level: float, noise: float, student: Prior, teacher: Prior) -> Self:
        """These labels for a model."""
        found = copy(self)
        found.level, found.noise = level, noise
        return found

    @property
    def positive(self) -> float:
        """The share of the labels that are +1 in the end."""
        return self.noise + (1 - 2 * self.noise) * self.level

    def classes(self) -> list[PatternClass]:
        if self.level == 0.5:
            return [PatternClass(1.0, 0.0)]
        return [PatternClass(self.level, 1.0), PatternClass(1 - self.level, -1.0)]

    @property
    def scales(self) -> dict[str, Scale]:
        return {}

    def outermost(self, state: State) -> Outermost:
        q0 = max(state["q0"], 0.0)
        return Outermost(q0, q0, 0.0)

    def unloaded(self, mean: float) -> State:
        """The outermost overlaps of independent weights with this mean."""
        return {"q0": mean**2, "q0_perp": mean**2, "R": 0.0}

    def along(self, R: float) -> float:
        """R²/ρ: the part of an overlap that is along the teacher."""
        return 0.0

    def likelihood(self, patterns: PatternClass, outer: Outermost) -> Chance:
        """The teacher's field, given the outermost field h: its slope in h, its offset, its deviation; and ε."""
        return NO_TEACHER

    def errors(self, R: float, norm: float, bias: float, whose: str = "") -> dict[str, float]:
        """The column for how often weights with this overlap, norm and bias mislabel a new pattern, if there is one."""
        return {}


class Teacher(Labels):
    """Labels from weights that are drawn from a prior, by default the student's."""

    student: Prior
    teacher: Prior
    unknowns = ("q0_perp", "R")  # q_0 can come too close to R²/ρ for the two to be told apart
    reported = ("R",)

    def given(self, level: float, noise: float, student: Prior, teacher: Prior) -> Self:
        found = super().given(level, noise, student, teacher)
        found.student, found.teacher = student, teacher
        return found

    @property
    def bias(self) -> float:
        return math.sqrt(self.teacher.power) * NormalDist().inv_cdf(self.level)

    def classes(self) -> list[PatternClass]:
        if self.level == 0.5:
            return [PatternClass(2.0, 0.0, 0.0, follow=True)]
        return [PatternClass(1.0, sign, sign * self.bias, follow=True) for sign in (1.0, -1.0)]

    @property
    def scales(self) -> dict[str, Scale]:
        """A student of a continuum has a q0_perp that grows as α, and then falls as 1/α²."""
        return {} if self.student.countable else dict.fromkeys(["alpha", "q0_perp"], real(1e-14))

    def outermost(self, state: State) -> Outermost:
        """No solution lies near the floor of q0_perp, where the teacher's field would follow from the student's."""
        along, least = self.along(state["R"]), 1e-10 if self.student.countable else 1e-15
        q0_perp = max(state["q0_perp"], along * max(least, 1 - 1e4 * along / self.student.variance))
        return Outermost(along + q0_perp, q0_perp, state["R"])

    def unloaded(self, mean: float) -> State:
        R = mean * self.teacher.mean
        return {"q0": mean**2, "q0_perp": mean**2 - self.along(R), "R": R}

    def along(self, R: float) -> float:
        return R * R / self.teacher.power

    def likelihood(self, patterns: PatternClass, outer: Outermost) -> Chance:
        if not patterns.follow:
            return NO_TEACHER
        if not outer.q0_perp > 0:
            return 0.0, patterns.teacher_bias, math.sqrt(self.teacher.power), self.noise
        deviation = math.sqrt(self.teacher.power * outer.q0_perp / outer.q0)
        return outer.R / outer.q0, patterns.teacher_bias, deviation, self.noise

    def errors(self, R: float, norm: float, bias: float, whose: str = "") -> dict[str, float]:
        error, power = math.nan, self.teacher.power
        if norm > 0:
            angle = math.acos(min(max(R / math.sqrt(norm * power), -1.0), 1.0))
            error = disagreement(angle, self.bias / math.sqrt(power), bias / math.sqrt(norm))
        return {f"{whose}generalization_error": error}
