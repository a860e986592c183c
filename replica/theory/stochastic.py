"""Stochastic binary synapses: each ±1 weight has a mean m in [−1, 1], and Σ m² = q* N.

    φ = (1/N) ln ∫ Π dm  δ(Σ m² − q* N)  Π_patterns P(the pattern is satisfied | m)^β

The action is that of `hierarchy` with no breaking. The synapses' own noise, of variance 1 − q*, is the variance of the
patterns' leaf, so the power β is one more level of the recursion.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from replica.models.constraints import Loss
from replica.models.patterns import PatternLeaf, pattern_leaf, values_of
from replica.models.perceptron import Perceptron
from replica.models.weights import DiscreteLeaf
from replica.numerics.continuation import Branch
from replica.numerics.quadrature import Array, interval_rule
from replica.numerics.recursion import Averages
from replica.numerics.solver import Method, Solution
from replica.numerics.system import POSITIVE, State, below
from replica.numerics.trapezoid import even_trapezoid
from replica.theory.equilibrium import Equilibrium
from replica.theory.hierarchy import Hierarchy
from replica.theory.pair import over_labels
from replica.theory.pair_moments import Moments, Outer
from replica.theory.pair_overlaps import Overlaps
from replica.theory.rows import Row, judged
from replica.theory.sides import Sides


class Means(Sides):
    """The model of the means: a continuum of weights, and a pattern's loss −ln P(it is satisfied)."""

    def __init__(self, model: Perceptron, norm: float) -> None:
        super().__init__(model)
        self.norm, self.discrete, self.synapses = norm, False, Sides(model)

    def choices(self, stiffness: float, extent: float, rule: int) -> tuple[Array, Array]:
        half, weights = interval_rule(20 / (extent + abs(stiffness) + 1), 6 / math.sqrt(abs(stiffness) + 1), rule)
        means = np.concatenate([-half[::-1], half])
        return np.array([means, np.log(np.concatenate([weights[::-1], weights]))]), np.sign(means)

    @cached_property
    def pieces(self) -> Array:
        assert self.norm is not None
        leaf = self.synapses.pattern_leaf({"margin": self.model.margin, "beta": 1.0}, 0.0, 1 - self.norm, 1.0, 2)
        return Loss(lambda u: -values_of(leaf, u)).pieces(30.0, False)

    def pattern_leaf(self, state: State, shift: float, variance: float, sharpness: float, rule: int) -> PatternLeaf:
        return pattern_leaf(self.pieces, 1.0, shift, state["beta"], variance, sharpness, rule)

    @cached_property
    def typical_load(self) -> float:
        return 0.1 * self.synapses.typical_load


class _Map(Hierarchy):
    sides: Means

    def __init__(self, sides: Means) -> None:
        super().__init__(sides)
        self.main = "phi"
        self.scales |= {"norm": below(1.0), "beta": POSITIVE}

    def patterns(
        self, state: State, gaps: list[float], m: list[float], V: float, delta: float, rule: int
    ) -> tuple[Averages, float]:
        beta, hard = state["beta"], self._hard
        found, force = hard.patterns(state | {"beta": 1.0}, [*gaps, V], [0.0, beta], 1 - state["norm"], 0.0, rule)
        stiffness = beta**2 * found.stiffnesses[0]
        scaled = {name: beta * getattr(found, name) for name in ("value", "curvature", "overlap")}
        found = found._replace(
            **scaled, gaps=[beta**2 * found.gaps[0]], within_squared=stiffness, stiffnesses=[stiffness]
        )
        return found, beta * force

    @cached_property
    def _hard(self) -> Hierarchy:
        return Hierarchy(self.sides.synapses)

    def weight_leaf(self, state: State, A: float, field: float, extent: float, rule: int) -> DiscreteLeaf:
        return DiscreteLeaf(self.sides.choices(A, extent, rule)[0], A, field)


class Stochastic(Equilibrium):
    sides: Means

    def __init__(self, model: Perceptron, method: Method, beta: float, norm: float) -> None:
        super().__init__(Means(model, norm), method, beta=beta, norm=norm)
        self.hierarchy, self.clipped = _Map(self.sides), Sides(model, soft=True)

    def unloaded(self) -> State:
        q = self.parameters["norm"]
        return super().unloaded() | {"V": q, "stiffness": (1 - 3 * q) / (q * (1 - q))}

    def point(self, alpha: float) -> Row:
        return self.row(solution) if isinstance(solution := self.solve(alpha), Solution) else solution

    def row(self, solution: Solution) -> Row:
        sides, values = self.sides, solution.values
        rule = (self.method.tolerance < 1e-8) + (self.method.tolerance < 1e-10)
        overlaps = self._signs(values, rule)
        biases = [sign * values["bias"] for _, sign, _ in sides.labels]
        counting = {"margin": values["margin"], "beta": 0.0}  # a leaf with β = 0 counts violations, and weighs nothing
        leaves = [
            (
                self.clipped.pattern_leaf(counting, bias, overlaps.residual, 1.0, rule),
                sides.synapses.pattern_leaf(
                    values | {"beta": 1.0}, bias, 1 - values["norm"], max(values["beta"], 1.0), rule
                ),
            )
            for bias in biases
        ]
        clipped = Moments._make(over_labels(sides, leaves, overlaps, values["beta"], rule)[:-2].tolist()).reference_cost
        found = {"free_entropy": values["phi"], "clipped_error": clipped}
        if sides.teacher:
            taught = overlaps.outer.tracking * overlaps.R + overlaps.stray_R
            found["generalization_error"] = sides.generalization_error(values["R"], values["norm"], values["bias"])
            found["clipped_generalization_error"] = sides.generalization_error(taught, 1.0, values["bias"])
        found |= {name: values[name] for name in ("replicon", "q0", *self.hierarchy.reported)}
        return judged(found, solution.error, self.method.tolerance, {})

    def _signs(self, values: State, rule: int) -> Overlaps:
        """The overlaps of the clipped weights sign(m), as a reference, and of the means."""
        A, deviation, R_hat = values["A"], math.sqrt(values["q_hat"]), values["R_hat"]
        (means, prior), signs = self.sides.choices(A, 8 * deviation + abs(R_hat), rule)
        z, weights = even_trapezoid(max(1.25, 1.5 * math.sqrt(max(A, 0.0))) / (deviation + 1e-9), rule)
        teachers = np.array([1.0, -1.0] if self.sides.teacher else [0.0])
        fields = (R_hat * teachers[:, None] + deviation * z + values["field_now"]).ravel()
        exponents = np.outer(fields, means) + (prior - A * means**2 / 2)
        odds = np.exp(exponents - exponents.max(axis=1, keepdims=True))
        mass, mean, sign, size = (odds @ np.array([np.ones_like(means), means, signs, abs(means)]).T).T
        mean, sign, shares = mean / mass, sign / mass, np.tile(weights, len(teachers)) / len(teachers)
        shared, own = float(shares @ (mean * sign)), float(shares @ sign**2)
        covariance, V, q0 = float(shares @ (size / mass)) - shared, values["V"], values["q0"]
        tracking = shared / q0 if q0 > 1e-12 else 0.0
        outer = Outer(max(q0, 0.0), tracking, own - tracking * shared)
        taught = float(shares @ (np.repeat(teachers, len(z)) * sign))
        residual, R = 1 - own - covariance**2 / V, values["R"]
        return Overlaps(outer, V, covariance / V, residual, V, R, taught - tracking * R)


def swept(model: Perceptron, method: Method, point: State, name: str, values: Sequence[float]) -> Iterator[Row]:
    """The rows along "beta" or "norm", at the one α of `point`, by continuation from a middling value.

    Where that is in doubt, as with a teacher, whose equations have several solutions, a row comes from α = 0 instead.
    """

    def at(value: float) -> Stochastic:
        given = point | {name: value}
        return Stochastic(model, method, given["beta"], given["norm"])

    middle, branches = {"beta": 4.0, "norm": 0.5}[name], {}
    if not model.teacher and isinstance(start := (anchor := at(middle)).solve(point["alpha"]), Solution):
        system = anchor.hierarchy.system(start.state, name)
        branches = {way: Branch(system, start.state, way, miss=0.02) for way in (-1, 1)}
    for value in values:
        found = branches[1 if value >= middle else -1].solve(value, method) if branches else None
        yield anchor.row(found) if found and found.values["replicon"] > 0 else at(value).point(point["alpha"])
