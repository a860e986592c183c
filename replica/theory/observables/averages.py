"""Averages over the patterns and over the weights at a saddle point, for its solutions and for their centre.

Each potential reports the mean of something: the loss, or ln p. A `probed` part reports a density instead, and a
`counting` one the errors. So an observable is one more evaluation of G_E or G_S, by the code that the solver uses.
"""

import math
from collections.abc import Callable
from copy import copy
from functools import cached_property, partial
from typing import NamedTuple

from replica.models.labels import PatternClass
from replica.models.model import Model
from replica.models.potentials.moments import Moments, Outer, Overlaps
from replica.models.potentials.proximal import peaks, proximal_pattern
from replica.models.priors import Coupling
from replica.numerics.solve.outcomes import Solution, State
from replica.theory.actions.franz_parisi import FranzParisiAction, energetic
from replica.theory.actions.parisi import ParisiAction
from replica.theory.ensembles.spherical_reference import AroundCentre

Change = Callable[[Model], Model]


class Population(NamedTuple):
    """The solutions, or their centres."""

    prefix: str  # of its columns
    model: Model
    margin: float
    Q: float
    R: float
    mean: float
    bias: float


class Saddle:
    """A solution of an action, evaluated by one `rule`.

    A centre is known if it has constraints of its own; or if it is free, for a finite y with no breaking.
    """

    def __init__(self, solution: Solution, rule: int) -> None:
        self.state, self.values, _, self.action = solution
        self.model: Model = self.action.model
        self.rule, self.paired = rule, isinstance(self.action, FranzParisiAction)
        self.around = self.paired or self.action.referenced or isinstance(self.action, AroundCentre)
        self.centred = self.paired or (self.around and self.action.depth == 1 and not self.action.infinite)

    @cached_property
    def populations(self) -> list[Population]:
        values, names = self.values, ("margin", "Q", "R", "mean", "bias")
        found = [Population("", self.model, *(values[name] for name in names))]
        if self.centred:  # a free one has the solutions' bias
            model = self.action.reference if self.paired else self.model.unconstrained
            found.append(Population("centre_", model, *(values.get(f"reference_{x}", values[x]) for x in names)))
        return found

    def over_patterns(self, change: Change, centre: bool = False) -> float:
        """The mean loss of the solutions, or of the centre, under their model once it has been changed."""
        if not (self.paired or centre):
            action: ParisiAction = copy(self.action)
            action.model = change(self.model)
            return action.energetic(self.state, action.overlaps(self.state), self.rule)[0].cost
        state, overlaps = self._pair
        model, reference = (each.model for each in self.populations)
        if centre:
            model, reference = copy(model), change(reference)
            model.classes = reference.classes
        moments, _ = energetic(model if centre else change(model), reference, state, overlaps, self.rule)
        return moments.reference_cost if centre else moments.cost

    def peaks(self, patterns: PatternClass) -> list[tuple[float, float]]:
        """In a ground state, each stability at which a share of these patterns sits, and that share."""
        if self.paired or not self.action.jammed:
            return []
        model, (_, origin), V = self.model, self.model.loss.place(self.model.margin), self.state["V"]
        chi = V * model.kernel.top_slope(self.values["Q"])
        potential = proximal_pattern(model.potential(self.state, 0.0, chi, 1.0, self.rule), model.prior.power)
        probed = partial(Model.probed, stability=math.inf, patterns=patterns)
        return [
            (u + origin, self.over_patterns(partial(probed, window=(low, high)))) for u, low, high in peaks(potential)
        ]

    @cached_property
    def _pair(self) -> tuple[State, Overlaps]:
        """As the Franz–Parisi action has them. A free reference is one whose own patterns' potential is 0."""
        if self.paired:
            state = self.state | {"bias": self.values["bias"], "stray": max(self.state["stray"], 0.0)}
            return state, self.action.chart.overlaps(state, self.model.labels.outermost(state).q0)
        values, y = self.values, self.state["m1"]
        state = self.state | {"y": y} | {f"reference_{name}": values[name] for name in ("margin", "beta", "bias")}
        if isinstance(self.action, AroundCentre):  # a multiple of the replicas' mean, and noise
            c, q0, D, V = values["alignment"], max(values["q0"], 0.0), values["dq1"], values["V"]
            slope = c * (1 + V / (y * D))
            residual = 1 - c * c * q0 - slope * slope * D
            return state, Overlaps(Outer(q0, c, 0.0), D, slope, residual, V, values["R"])
        hats = Moments._make([0.0] * len(Moments._fields))
        hats = hats._replace(ww=values["q_hat"], variance_w=values["dq_hat1"], teacher_w=values["R_hat"])
        coupling, prior = Coupling(y, values["gamma"], values["A"], 0.0, values["mu"], 0.0), self.model.prior
        return state, Overlaps.of_weights(
            prior.around(prior, hats, coupling, self.model.labels.teacher, self.rule, 0.0)
        )

    def at_weight(self, value: float) -> list[float]:
        """For each population, the probability that a weight has this value, or its density."""
        if self.model.prior.gaussian:
            return [self._gaussian_density(each, value) for each in self.populations]
        action, probed = copy(self.action), self.model.prior.probed(value)
        for name in ("model", "reference")[: 1 + self.paired]:
            setattr(action, name, model := copy(getattr(action, name)))
            model.prior = action.prior = probed
        found = action(self.state, self.rule)
        return [found[name] for name in ("log_prior", "reference_log_prior")[: len(self.populations)]]

    def _gaussian_density(self, weights: Population, value: float) -> float:
        """On the sphere a weight is Gaussian, about a linear function of the teacher's."""
        teacher = self.model.labels.teacher or self.model.prior
        slope = (weights.R - weights.mean * teacher.mean) / teacher.variance
        variance = weights.Q - weights.mean**2 - slope * slope * teacher.variance
        T, p = teacher.as_teacher(slope, variance, self.rule)
        offsets = value - weights.mean - slope * (T - teacher.mean)
        return float(p @ math.e ** (-(offsets**2) / (2 * variance))) / math.sqrt(2 * math.pi * variance)
