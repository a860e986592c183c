"""Stochastic binary synapses: each ±1 weight has a mean m in [−1, 1], and Σ m² = q* N.

    φ = (1/N) ln ∫ Π dm  δ(Σ m² − q* N)  Π_patterns P(the pattern is satisfied | m)^β

The action is Parisi's, with no breaking. The synapses' own noise, of variance 1 − q*, is the variance of the
patterns' potential, so the power β is one more level of the recursion.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property, partial

import numpy as np

from replica.models.kernels.kernel import Levels
from replica.models.losses import Loss
from replica.models.model import Model
from replica.models.perceptron import Perceptron
from replica.models.potentials.moments import Outer, Overlaps
from replica.models.potentials.patterns import PatternPotential, pattern_potential, values_of
from replica.models.priors import Discrete, Fields
from replica.numerics import Array
from replica.numerics.quadrature.recursion import Averages
from replica.numerics.quadrature.rules import interval_rule
from replica.numerics.quadrature.trapezoid import even_trapezoid
from replica.numerics.solve.continuation import Branch
from replica.numerics.solve.outcomes import Solution, State
from replica.numerics.solve.solver import Method
from replica.numerics.solve.system import POSITIVE, below
from replica.theory.actions.franz_parisi import energetic
from replica.theory.actions.parisi import ParisiAction
from replica.theory.ensembles.ensemble import answer, once
from replica.theory.ensembles.equilibrium import Equilibrium
from replica.theory.status import Outcome, Result, Row

_MIDDLING = {"beta": 4.0, "norm": 0.5}  # where a curve along either starts


class Means(Discrete):
    """The prior dm on [−1, 1], as the nodes of a rule. Distances are measured from the signs."""

    countable = False

    def __init__(self) -> None:
        super().__init__([-1.0, 1.0])

    def choices(self, fields: Fields, rule: int) -> tuple[Array, Array]:
        A, _, extent = fields
        half, weights = interval_rule(20 / (extent + abs(A) + 1), 6 / math.sqrt(abs(A) + 1), rule)
        means = np.concatenate([-half[::-1], half])
        return np.array([means, np.log(np.concatenate([weights[::-1], weights]))]), np.sign(means)


class MeansModel(Model):
    """The model of the means: a continuum of weights, and a pattern's loss −ln P(it is satisfied)."""

    prior: Means
    norm: float

    def __init__(self, perceptron: Perceptron, norm: float) -> None:
        super().__init__(perceptron)
        self.prior, self.norm, self.synapses = Means(), norm, Model(perceptron)

    @cached_property
    def pieces(self) -> Array:
        potential = self.synapses.potential({"margin": self.margin, "beta": 1.0}, 0.0, 1 - self.norm, 1.0, 2)
        return Loss(lambda u: -values_of(potential, u)).pieces(30.0, False)

    def potential(self, state: State, shift: float, variance: float, exponent: float, rule: int) -> PatternPotential:
        return pattern_potential(self.pieces, 1.0, shift, state["beta"], variance, exponent, rule)

    @cached_property
    def typical_load(self) -> float:
        return 0.1 * self.synapses.typical_load

    # The RS branch needs no table of the loss, which is smooth and finite.
    hard = False

    @property
    def planted(self) -> list[tuple[float, float]]:
        return []


class StochasticAction(ParisiAction):
    model: MeansModel

    def __init__(self, model: MeansModel) -> None:
        super().__init__(model)
        self.main, self._synapses = "phi", ParisiAction(model.synapses)
        self.scales |= {"norm": below(1.0), "beta": POSITIVE}

    def energetic(self, state: State, levels: Levels, rule: int) -> tuple[Averages, float]:
        beta = state["beta"]
        noisy = Levels(levels.outer, [*levels.dq, levels.V], [0.0, beta], 1 - state["norm"], 0.0)
        E, force = self._synapses.energetic(state | {"beta": 1.0}, noisy, rule)
        square = beta**2 * E.curvature_squares[0]
        scaled = {name: beta * getattr(E, name) for name in ("value", "curvature", "overlap")}
        return E._replace(
            **scaled, dq=[beta**2 * E.dq[0]], within_squared=square, curvature_squares=[square]
        ), beta * force


class Stochastic(Equilibrium):
    model: MeansModel

    def __init__(self, perceptron: Perceptron, method: Method, beta: float, norm: float) -> None:
        super().__init__(MeansModel(perceptron, norm), method, beta=beta, norm=norm)
        self.action, self.clipped = StochasticAction(self.model), Model(perceptron, soft=True)

    def unloaded(self) -> State:
        q = self.parameters["norm"]
        return super().unloaded() | {"V": q, "stiffness": (1 - 3 * q) / (q * (1 - q))}

    def result(self, solution: Solution) -> Outcome:
        model, values = self.model, solution.values
        rule = (self.method.tolerance < 1e-8) + (self.method.tolerance < 1e-10)
        overlaps = self._signs(values, rule)
        # At β = 0 the potential of the clipped weights counts violations, and weighs nothing.
        state = values | {f"reference_{name}": values[name] for name in ("margin", "bias")}
        state |= {"reference_beta": 0.0, "beta": 1.0, "y": values["beta"]}
        noisy = overlaps._replace(V=1 - values["norm"])
        clipped = energetic(model.synapses, self.clipped, state, noisy, rule)[0]
        found = {"free_entropy": values["phi"], "clipped_error": clipped.reference_cost}
        found |= model.labels.errors(values["R"], values["norm"], values["bias"])
        found |= model.labels.errors(
            overlaps.outer.tracking * overlaps.R + overlaps.stray_R, 1.0, values["bias"], "clipped_"
        )
        found |= {name: values[name] for name in ("replicon", "q0", *model.reported)}
        return Result(found, solution.error, proof=solution)

    @once
    def along(self, name: str, alpha: float, direction: int) -> Branch | None:
        """The branch in "beta" or "norm", at this α."""
        if not isinstance(start := self.solve(alpha), Solution):
            return None
        return Branch(self.action.system(start.state, name), start.state, direction, miss=0.02)

    def _signs(self, values: State, rule: int) -> Overlaps:
        """The overlaps of the clipped weights sign(m), as a reference, and of the means."""
        A, deviation, R_hat = values["A"], math.sqrt(values["q_hat"]), values["R_hat"]
        teacher = self.model.labels.teacher
        teachers, chances = teacher.as_teacher(R_hat, deviation**2, rule) if teacher else (np.zeros(1), np.ones(1))
        extent = 8 * deviation + float(abs(R_hat * teachers).max())
        (means, prior), signs = self.model.prior.choices(Fields(A, A, extent), rule)
        z, weights = even_trapezoid(max(1.25, 1.5 * math.sqrt(max(A, 0.0))) / (deviation + 1e-9), rule)
        fields = (R_hat * teachers[:, None] + deviation * z + values["mu"]).ravel()
        exponents = np.outer(fields, means) + (prior - A * means**2 / 2)
        odds = np.exp(exponents - exponents.max(axis=1, keepdims=True))
        mass, mean, sign, size = (odds @ np.array([np.ones_like(means), means, signs, abs(means)]).T).T
        mean, sign, shares = mean / mass, sign / mass, np.outer(chances, weights).ravel()
        shared, own = float(shares @ (mean * sign)), float(shares @ sign**2)
        covariance, V, q0 = float(shares @ (size / mass)) - shared, values["V"], values["q0"]
        tracking = shared / q0 if q0 > 1e-12 else 0.0
        outer = Outer(max(q0, 0.0), tracking, own - tracking * shared)
        taught = float(shares @ (np.repeat(teachers, len(z)) * sign))
        residual, R = 1 - own - covariance**2 / V, values["R"]
        return Overlaps(outer, V, covariance / V, residual, V, R, taught - tracking * R)


def swept(perceptron: Perceptron, method: Method, point: State, name: str, values: Sequence[float]) -> Iterator[Row]:
    """The rows along "beta" or "norm", at the one α of `point`, by continuation from a middling value.

    Where that is in doubt, as for a student, whose equations have several solutions, a row comes from α = 0 instead.
    """

    def at(value: float) -> Stochastic:
        given = point | {name: value}
        return Stochastic(perceptron, method, given["beta"], given["norm"])

    def search(value: float) -> Outcome:
        branch = not middle.model.learns and middle.along(name, point["alpha"], 1 if value >= _MIDDLING[name] else -1)
        found = branch and branch.solve(value, method)
        return middle.result(found) if found and found.values["replicon"] > 0 else at(value).point(point["alpha"])

    middle = at(_MIDDLING[name])
    return (answer(partial(search, value), middle.model, method) for value in values)
