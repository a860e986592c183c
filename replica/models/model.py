"""A `Perceptron` as the equations see it: a prior, a loss and labels, and what follows from the three together."""

import math
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from replica.models.kernels.activation import activation_of
from replica.models.kernels.kernel import HiddenLayer, Kernel
from replica.models.labels import Labels, PatternClass, Teacher
from replica.models.losses import Loss, named_loss
from replica.models.perceptron import Perceptron
from replica.models.planted import teachers_loss
from replica.models.potentials.either import Either
from replica.models.potentials.patterns import (
    COUNTED,
    HIGH,
    LEAST,
    LOW,
    PERIOD,
    STEEPEST,
    PatternPotential,
    pattern_potential,
)
from replica.models.priors import Discrete, Prior, Spherical
from replica.numerics import Array
from replica.numerics.quadrature.recursion import Averages, average
from replica.numerics.solve.outcomes import State
from replica.numerics.solve.system import POSITIVE, Scale, below, real

_FREE = Loss(np.zeros_like)


def _prior(weights: Any, prior: Any = None) -> Prior:
    return (
        weights if isinstance(weights, Prior) else Spherical() if weights == "spherical" else Discrete(weights, prior)
    )


def _parts(model: Perceptron) -> tuple[Prior, Loss, Labels]:
    named = isinstance(model.constraint, str)
    loss = named_loss(model.constraint, model.margin, model.loss, model.sharpness) if named else model.constraint
    labels = model.teacher if isinstance(model.teacher, Labels) else Teacher() if model.teacher else Labels()
    return _prior(model.weights, model.prior), loss, labels


class Model:
    """`soft` says that a violated pattern costs β, rather than being forbidden.

    Unless `symmetric`, no use is made of a symmetry that the loss has only at this margin.
    """

    probe = math.inf  # a stability, if the potentials report the density there in place of the mean loss
    window: tuple[float, float] | None = None  # of the fields, if in a ground state they report its probability

    def __init__(self, perceptron: Perceptron, soft: bool = False, symmetric: bool = True) -> None:
        self.perceptron, self.soft, self.symmetric = perceptron, soft, symmetric
        self.margin, self.mean_weight = perceptron.margin, perceptron.mean_weight
        self.prior, self.loss, labels = _parts(perceptron)
        self.norm = self.prior.norm
        self.has_threshold = perceptron.input_level is not None
        # Whether u and −u are alike; and whether u = 0 is then best, as in a window.
        self.even, self.centred = self.loss.symmetry(self.margin, symmetric)
        unbalanced = self.has_threshold and perceptron.output_level != 0.5
        self.biased = unbalanced and not self.centred  # whether the bias is an unknown
        teacher = self.prior if perceptron.teacher_weights is None else _prior(perceptron.teacher_weights)
        level = perceptron.output_level if unbalanced else 0.5
        self.labels = labels.given(level, perceptron.label_noise, self.prior, teacher)
        self.kernel = Kernel()
        if perceptron.activation is not None:  # whose output no centre can steer to the middle of a window
            self.kernel = HiddenLayer(activation_of(perceptron.activation), self.prior, self.labels.teacher)
            self.centred = False
        unheeded = Labels().given(self.labels.positive if self.biased else 0.5, 0.0, self.prior, teacher)
        self.classes = (unheeded if self.even else self.labels).classes()  # an even loss is blind to a teacher
        self.reported = [*self.labels.reported, *["bias"] * unbalanced]

    def at_margin(self, margin: float) -> Model:
        return Model(replace(self.perceptron, margin=margin), self.soft, self.symmetric)

    def at_norm(self, norm: float) -> Self:
        """The same model, with a multiplier that holds Q."""
        held = copy(self)
        held.norm = norm
        return held

    @cached_property
    def pieces(self) -> Array:
        return self.loss.pieces(self._extent, self.soft)

    @property
    def _extent(self) -> float:
        """100 times the largest weight or more, as an argument of the loss."""
        unit, _ = self.loss.place(self.margin)
        largest = float(np.abs(self.prior.values).max())
        return 100 * (largest if self.kernel.linear else max(largest, 1.0) ** 2) * 2.0 ** math.ceil(-math.log2(unit))

    def probed(self, stability: float, patterns: PatternClass, window: tuple[float, float] | None = None) -> Self:
        """The model of one class of patterns, whose mean loss is instead their density at this stability."""
        found = copy(self)
        found.probe, found.classes, found.pieces, found.window = stability, [patterns], self.pieces, window
        return found

    def counting(self) -> Self:
        """The same model, whose mean loss is instead the share of errors."""
        found = copy(self)
        found.pieces = self.loss.pieces(self._extent, self.soft, counting=True)
        return found

    @cached_property
    def unconstrained(self) -> Self:
        """The model of weights that see the same patterns, and pay nothing for any stability."""
        found = copy(self)
        found.loss, found.pieces = _FREE, _FREE.pieces(1.0, False)
        return found

    @cached_property
    def violations(self) -> Array:
        """Rows of the intervals of the stability that count as errors."""
        table, (unit, origin) = self.loss.pieces(self._extent, True, counting=True), self.loss.place(self.margin)
        ends = np.array([-math.inf, *table[1:, LOW], math.inf]) * unit + origin
        return ends[np.flatnonzero(np.diff(table[:, COUNTED], prepend=0, append=0))].reshape(-1, 2)

    def potential(self, state: State, shift: float, variance: float, exponent: float, rule: int) -> PatternPotential:
        """f_E, at the margin and the β of a state, for levels whose exponents go up to `exponent`."""
        unit, origin = self.loss.place(state["margin"])
        beta, probe = state["beta"], self.probe - origin
        return pattern_potential(self.pieces, unit, shift - origin, beta, variance, exponent, rule, probe)

    def annealed(self, state: State, variance: float, q0: float = 0.0, rule: int = 0) -> Averages:
        """The RS averages of f_E with no bias and no teacher. At q_0 = 0 their value is ln E K."""
        if not self.kernel.linear:
            norm = q0 + variance
            q0 = self.kernel.covariance(q0, norm, norm)
            variance = self.output_variance(norm) - q0
        return average(Either.of_pattern(self.potential(state, 0.0, variance, 1.0, rule)), [q0], [0.0], 0.0, rule)

    def output_variance(self, norm: float) -> float:
        return self.kernel.covariance(norm, norm, norm)

    def errors(self, R: float, norm: float, bias: float, whose: str = "", own: float | None = None) -> dict[str, float]:
        """The generalization error of weights, or of the mean output of many that overlap by `own`."""
        if self.labels.teacher and norm > 0:
            R, norm = (
                self.kernel.taught(R, norm),
                max(self.kernel.covariance(norm if own is None else own, norm, norm), 1e-100),
            )
        return self.labels.errors(R, norm, bias, whose)

    def bound(self, distance: Array, real: bool = False) -> tuple[Array, Array]:
        return self.prior.bound(distance, self.mean_weight, real)

    @cached_property
    def typical_load(self) -> float:
        """The order of magnitude of the capacity: the load at which random weights run out."""
        random = self.annealed(self._plain, self.prior.variance, self.prior.mean**2)
        return 0.5 / max(-random.value, 1e-12)

    @cached_property
    def scales(self) -> dict[str, Scale]:
        """Of the parameters, and of the unknowns that every action has."""
        variance, spread = self.prior.variance, math.sqrt(self.prior.variance)
        return {
            "alpha": real(self.typical_load),
            "beta": real(1.0),
            "margin": POSITIVE if self.loss.margins[0] > 0 else real(spread),
            "distance": below(self.prior.farthest),
            "q0": real(variance),
            "q0_perp": real(0.05 * variance),
            "R": real(math.sqrt(variance * (self.labels.teacher or self.prior).variance)),
            "V": POSITIVE,
            "cap": POSITIVE,
            "norm": POSITIVE,
            "bias": real(spread),
            "field": real(1 / spread),
        }

    @cached_property
    def hard(self) -> bool:
        """Whether every stability is either free or forbidden."""
        return not self.pieces[:, [LEAST, STEEPEST]].any()

    @cached_property
    def finest(self) -> float:
        """The least step of the alphabet, or the least width between two steps of the constraint."""
        unit, _ = self.loss.place(self.margin)
        return float(min([self.prior.least_step, *unit * np.diff(self.loss.steps)]))

    @cached_property
    def planted(self) -> list[tuple[float, float]]:
        """For each copy of the teacher that the weights can be: the mean of ln p, and the mean loss of a pattern."""
        copies = self.prior.copies(teacher) if (teacher := self.labels.teacher) else []
        scalable = self.kernel.degree is not None
        return [(log_prior, self._teachers_loss(factor)) for factor, log_prior in copies if scalable or factor == 1]

    def _teachers_loss(self, factor: float) -> float:
        assert self.labels.teacher
        deviation = math.sqrt(self.output_variance(factor**2 * self.labels.teacher.power))
        return teachers_loss(self.loss, self.pieces, self.margin, self.classes, self.labels.noise, factor, deviation)

    @property
    def planted_loss(self) -> float:
        """The least of those losses; infinite if there are none."""
        return min((loss for _, loss in self.planted), default=math.inf)

    @property
    def teacher_counts(self) -> bool:
        """Whether those copies are among the configurations that are counted."""
        return self.prior.countable and self.mean_weight is None

    @property
    def teacher_fits(self) -> bool:
        return self.teacher_counts and self.planted_loss == 0

    def bayes_optimal(self, beta: float) -> bool:
        """Whether the student's prior and its factor K are the teacher's. The error is stationary in β there."""
        labels, odds = self.labels, math.exp(-beta) if self.soft else 0.0
        alike = type(labels) is Teacher and labels.teacher == self.prior and self.mean_weight is None
        alike &= math.isclose(self.norm or self.prior.power, self.prior.power)
        return (
            alike
            and self.loss.is_step
            and not self.margin
            and math.isclose(odds / (1 + odds), labels.noise, rel_tol=1e-4)
        )

    @property
    def learns(self) -> bool:
        """Whether there is something to learn. A state is then followed as α grows, though another may dominate."""
        return self.labels.teacher is not None and not self.even

    @property
    def scale_free(self) -> bool:
        """Whether real weights could shrink to 0, or grow without end, and only gain by it."""
        if self.prior.countable or self.norm is not None or self.mean_weight is not None:
            return False
        (low, high), grows = self.prior.support, self.loss.stricter * self.margin > 0 and not self.centred
        return math.isinf(high - low) if grows else low <= 0 <= high

    @property
    def least_width(self) -> float:
        """The V that counts as 0. Under a hard constraint the conjugates diverge there, unless a teacher fits."""
        if self.planted_loss == 0:
            return (1e-10 if self.prior.countable else 1e-14) * self.prior.variance
        return (3e-6 if self.hard and not self.kernel.steep else 1e-10) * self.prior.variance

    @property
    def may_have_rivals(self) -> bool:
        """Whether there can be several RS states. A student that matches its teacher has only the teacher besides."""
        matched = self.loss.is_step and self.margin == 0 and bool(self.planted) and not self.prior.uneven
        return self.favours_small or (self.prior.countable and self.learns and not matched)

    @cached_property
    def zeros_fit(self) -> bool:
        """Whether weights that are all 0 satisfy every pattern with room to spare, or at least pay a finite price."""
        allowed = self.mean_weight in (None, 0) and self.prior.countable and 0 in self.prior.values
        unit, origin = self.loss.place(self.margin)
        inside = (self.pieces[:, LOW] < -origin / unit) & (-origin / unit < self.pieces[:, HIGH])
        return bool(allowed and (inside.any() or not self.hard))

    @cached_property
    def favours_small(self) -> bool:
        """Whether the norm can vary, and a small one may ease the constraint."""
        convex = (self.loss.is_step and self.margin >= 0) or self.kernel.degree == 0
        return self.prior.countable and not convex and not self.learns and len(set(abs(self.prior.values))) > 1

    @property
    def zeros_compete(self) -> bool:
        """Whether the solutions around weights that are all 0 can be a state of their own."""
        return self.favours_small and self.zeros_fit

    @property
    def escapes(self) -> bool:
        """Whether stabilities far from 0 are free on both sides, so that an infinite bias satisfies every pattern."""
        if not self.has_threshold or self.pieces[0, PERIOD]:
            return False
        with np.errstate(all="ignore"):
            return bool((self.loss.loss(np.array([-0.99, 0.99]) * self._extent) < 1e-9).all())

    @property
    def condenses(self) -> bool:
        """Whether many replicas, which count with a high power of the prior, sit on one value that fits no load."""
        prior = self.prior
        likeliest = prior.values[prior.log_weights > prior.log_weights.max() - 1e-12]
        free = likeliest[0] == 0 and self.zeros_fit and self.annealed(self._plain, 1e-12 * prior.variance).value > -1e-9
        return len(likeliest) == 1 and self.mean_weight is None and not free

    @property
    def _plain(self) -> State:
        return {"margin": self.margin, "beta": 1.0}

    @property
    def rugged(self) -> bool:
        """Whether the model has a second scale, at which clusters can have a second kind of minimum."""
        return self.prior.uneven or self.favours_small or len(self.loss.steps) > 1

    @property
    def mirrored(self) -> bool:
        """Whether W and −W are alike, so that typical solutions have q_0 = 0."""
        return self.even and self.prior.even and self.mean_weight is None

    @property
    def polarises(self) -> bool:
        """Whether each hidden unit is blind to the sign of its weights. Then q_0 = 0 is a solution, with a rival."""
        return self.kernel.even and self.prior.even and not self.even

    @property
    def mean_changes_sign(self) -> bool:
        """Whether q_0 is mostly the square of a mean weight, which may pass through 0."""
        return bool(self.even and not self.mirrored and self.prior.values[0] < 0 < self.prior.values[-1])

    def bias_room(self, bias: float, Q: float, deviations: float = 3) -> float:
        """Positive unless errors have a finite price, and the bias gives nearly every pattern the commoner label."""
        return deviations * math.sqrt(abs(Q)) - abs(bias) if self.biased and not self.hard else math.inf

    def runs_away(self, values: State, deviations: float = 3) -> bool:
        return self.bias_room(values["bias"], values["Q"], deviations) < 0

    def above_least_norm(self, values: State) -> float:
        """About the share of the weights that are not the value nearest to 0, if one value is."""
        (least, second), variance = self._least_squares, self.prior.variance
        return (values["Q"] - least) / variance if second - least > 1e-9 * variance else math.inf

    @cached_property
    def _least_squares(self) -> list[float]:
        return sorted((self.prior.values**2).tolist())[:2]
