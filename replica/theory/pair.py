"""The action and the map for a reference with constraints of its own, and y solutions at distance d from it.

The reference has the norm Qr and overlaps other references by qr. It overlaps its own solutions by S, and those of
other references by S0. With ΔS = S − S0, D = q_1 − q_0, c = ΔS/D and Vr = Qr − qr − c ΔS,

    Φ = Ar Qr/2 − (Qr − qr) qr^/2 − Rr Rr^
        + y [ 2γd + A Q/2 − V q^_1/2 − y (q_1 q^_1 − q_0 q^_0)/2 − S S^ + S0 S0^ − R R^ ] + G_S + α G_E
    G_S = E ln Σ_r exp(hr r − Ar r²/2) E_z exp( y f_S(h + ΔS^ r + sqrt(D^) z; r) )
    G_E = E ln E_z exp( f_r(hr + c sqrt(D) z) + y f_E(h + sqrt(D) z) ),    f_r at the variance Vr

Then local_entropy = ∂Φ/∂y and external_entropy = Φ − y ∂Φ/∂y. The outer fields (hr, h) have the covariance
[[qr, S0], [S0, q_0]], hatted in G_S.
"""

import math
from collections.abc import Callable
from functools import cached_property, lru_cache, partial

import numpy as np

from replica.models.patterns import PatternLeaf
from replica.models.weights import DiscreteLeaf
from replica.numerics.quadrature import ROUGH_RULE, Array
from replica.numerics.roots import rising_root
from replica.numerics.system import POSITIVE, Scale, State, System, real
from replica.theory.pair_moments import Moments
from replica.theory.pair_overlaps import SCALES, Chart, Overlaps, outer_of
from replica.theory.pair_patterns import Gate, pattern_moments
from replica.theory.pair_sphere import sphere_moments
from replica.theory.pair_weights import weight_moments
from replica.theory.sides import Sides

_NO_TEACHER = np.zeros((3, 1))
# What the patterns' side depends on, besides the overlaps.
_FELT = ("y", *(whose + name for whose in ("", "reference_") for name in ("bias", "margin", "beta")))


def over_labels(
    sides: Sides, leaves: list[tuple[PatternLeaf, PatternLeaf]], overlaps: Overlaps, y: float, rule: int
) -> Array:
    """The patterns' `Moments` over the labels, each with its two leaves; and then the derivatives by the two biases."""
    outer, total = overlaps.outer, np.zeros(len(Moments._fields) + 2)
    outer = outer._replace(stray=max(outer.stray, (1e-12 * outer.variance + 1e-300) * sides.teacher))
    for (share, sign, teacher_bias), (reference, solution) in zip(sides.labels, leaves, strict=True):
        gate = Gate(0.0, 0.0, math.inf, 1.0)
        if sides.teacher:
            along, _, deviation = sides.gate(overlaps.R, outer.variance, teacher_bias)
            slant = overlaps.stray_R / math.sqrt(outer.stray)
            gate = Gate(along, slant if outer.variance else 0.0, teacher_bias, deviation)
        part = share * pattern_moments(reference, solution, outer, overlaps.slope, overlaps.gap, y, gate, rule)
        total[:-2] += part
        total[-2:] += sign * part[:2]
    return total


class Pair:
    """`reference` is the model of the reference. If `auto`, y is an unknown, set by zero external entropy.
    A finite "cap" in the state holds it down, by leaving (y/cap)² of that entropy unspent.

    The state holds the reference's parameters under names that begin with "reference_". Where the outer overlaps
    of `typical` solutions vanish by symmetry, they are left out. `flipped` chooses the `Chart` of the others.
    """

    main = "local_entropy"
    derivative_rule = ROUGH_RULE
    multipliers: tuple[str, ...] = ("gamma", "stiffness", "reference_stiffness")

    def __init__(
        self,
        sides: Sides,
        reference: Sides,
        typical: State,
        gamma: Scale,
        auto: bool,
        tolerance: float,
        flipped: bool = False,
    ) -> None:
        self.sides, self.reference, self.auto, self.tolerance = sides, reference, auto, tolerance
        self.variance = min(sides.variance, typical["Q"])  # typical solutions may keep to the small values
        self.centred = abs(typical["q0"]) < 1e-11 * sides.variance
        self.chart = Chart(self.variance, flipped and not self.centred)
        self._patterns = lru_cache(32)(self._side_of_patterns)  # a step in a multiplier leaves it as it was
        shared = sides.scales | {"q0": real(self.variance), "bias": real(math.sqrt(self.variance))}
        self.scales = shared | SCALES | {f"reference_{name}": shared[name] for name in ("bias", "field")}
        self.scales["reference_q"] = shared["q0"]
        self.scales |= {"gamma": gamma, "y": real(1.0), "stiffness": real(1.0), "bias_excess": shared["bias"]}
        self.scales["reference_stiffness"] = POSITIVE if sides.model.spherical else real(1.0)

    @cached_property
    def pairs(self) -> dict[str, str]:
        """Each unknown, and its equation."""
        sides, names = self.sides, ["gap1", "V", "slope_excess", "residual"]
        size = "untaught" if sides.teacher else "reference_q" if self.chart.flipped else "q0"
        names += [size, "tracking_excess", "stray"] * (not self.centred)
        names += ["R", "stray_R"] * sides.teacher + ["bias_excess", "reference_bias"] * sides.biased
        names += ["field"] * (sides.model.input_level is not None)
        names += ["reference_field"] * (sides.model.mean_weight is not None)
        pairs = {name: name for name in names} | {"gamma": "distance"}
        if sides.norm is not None:
            pairs["stiffness"] = "norm_defect"
        if self.reference.norm is not None:
            pairs["reference_stiffness"] = "reference_norm_defect"
        return pairs | ({"y": "spare_references"} if self.auto else {})

    def system(self, state: State, *parameters: str) -> System:
        return System(self, state, self.pairs, *parameters)

    def __call__(self, state: State, rule: int) -> State:
        sides, y, gamma, mean = self.sides, max(state["y"], 0.0), state["gamma"], self.sides.model.mean_weight
        state = state | {"bias": self.chart.bias(state)}
        given, patterns = self._felt(state, rule)
        *averages, reference_force, force = patterns.tolist()
        hats = Moments._make([state["alpha"] * moment for moment in averages])

        A, field = -hats.curvature, state["field"] / (1 + y)
        own_field = -y * field if mean is None else state["reference_field"] - y * field
        if sides.model.spherical:
            weights, A = sphere_moments(state, hats, y, field, own_field)
        elif mean is None:
            weights = self._discrete(state, given, hats, y, field, rule, own_field)
        else:
            side = partial(self._discrete, state, given, hats, y, field, rule)
            own_field, weights = _hold_mean(side, own_field, mean, sides.range, hats.aa)

        V, D, q0 = weights.curvature, weights.variance_w, weights.ww
        found = self.chart.unknowns(Overlaps.of_weights(weights), weights.cost / 4)
        found["reference_R"], found["untaught"] = weights.teacher_a, q0 - weights.teacher_w**2 / sides.power
        found |= {"Q": q0 + D + V, "reference_Q": weights.aa + weights.variance_a, "reference_q": weights.aa}
        found |= {"S0": weights.aw, "covariance": weights.covariance, "field_now": field, "bias": state["bias"]}
        if sides.biased:
            found |= self._biases(state, Moments._make(averages), reference_force, force)
        # With a threshold, the mean weight is the reference's, or both are the given one.
        target, followed = (weights.a, 1.0) if mean is None else (mean, weights.covariance / weights.variance_a)
        spread = max(D - 2 * followed * weights.covariance + followed**2 * weights.variance_a, 0.0)
        miss = target - weights.w - followed * (target - weights.a)
        found["field"] = state["field"] + miss * (1 + y) / (V + y * spread)
        found["reference_field"] = own_field + y * field + (target - weights.a) / weights.variance_a
        if sides.norm is not None:
            found["norm_defect"] = math.log(found["Q"] / sides.norm)
        if self.reference.norm is not None:
            found["reference_norm_defect"] = math.log(found["reference_Q"] / self.reference.norm)

        spent = D * (hats.ww + hats.variance_w) + hats.variance_w * q0  # q_1 q^_1 − q_0 q^_0
        shared = weights.covariance * (hats.aw + hats.covariance) + hats.covariance * weights.aw  # S S^ − S0 S0^
        local = (
            2 * gamma * state["distance"] + (A * found["Q"] - V * (hats.ww + hats.variance_w)) / 2 - y * spent - shared
        )
        local += weights.value - gamma * weights.reference_cost / 2 + hats.value
        local -= weights.teacher_w * hats.teacher_w + field * target
        # The mean shifts of the inner fields, which grow with y, cancel against the overlaps, and are left out.
        found["reference_loss"] = state["reference_beta"] * hats.reference_cost
        external = weights.surprise + hats.surprise + hats.aa * given.residual / 2 + found["reference_loss"]
        found["spare_references"] = spare = external - self._unspent(y, weights.variance_a) - (y / state["cap"]) ** 2
        found["local_entropy"] = local + spare / y if self.auto else local  # which is then stationary
        found["external_entropy"], found["energy"] = external, hats.cost
        found["replicon"] = 1 - hats.curvature_squared * weights.curvature_squared
        return found

    def _unspent(self, y: float, variance: float) -> float:
        """The external entropy at which the search for y ends, given the variance of a reference weight.

        It is nil unless the reference has all but frozen. Then the zero may lie at an immense y, or nowhere, and this
        entropy over y bounds what a larger y could still change. It also has to stay clear of rounding.
        """
        return (y * self.tolerance / 5 + 3e-8) / (1 + (1e5 * variance / self.variance) ** 4)

    def _felt(self, state: State, rule: int) -> tuple[Overlaps, Array]:
        """The overlaps of a state, and the patterns' side there."""
        if state["stray"] < 0:  # iterates stray there, where the true value touches 0, so the map goes on smoothly
            (given, edge), (_, mirror) = (self._felt(state | {"stray": each}, rule) for each in (0.0, -state["stray"]))
            return given, 2 * edge - mirror
        given = self.chart.overlaps(state, self.sides.overlap(state) if self.sides.teacher else state["q0"])
        return given, self._patterns(given, tuple([state[name] for name in _FELT]), rule)

    def _side_of_patterns(self, overlaps: Overlaps, felt: tuple[float, ...], rule: int) -> Array:
        state, sides = dict(zip(_FELT, felt, strict=True)), self.sides
        own = {"margin": state["reference_margin"], "beta": state["reference_beta"]}
        leaves = [
            (
                self.reference.pattern_leaf(own, sign * state["reference_bias"], overlaps.residual, 1.0, rule),
                sides.pattern_leaf(state, sign * state["bias"], overlaps.V, max(state["y"], 1.0), rule),
            )
            for _, sign, _ in sides.labels
        ]
        return over_labels(sides, leaves, overlaps, max(state["y"], 0.0), rule)

    def _biases(self, state: State, patterns: Moments, reference_force: float, force: float) -> State:
        """A step of each bias towards the zero of its force.

        The reference among many solutions, or the solutions around a reference of a wider margin, may never come near
        their constraint. A faint tie to the other bias then takes over.
        """

        def step(force: float, response: float, way: float, faint: float) -> float:
            tie = faint / self.variance / (1 + (response * self.variance / faint) ** 2)
            return (force + tie * way) / (abs(response) + tie)

        excess, pace = state["bias"] - state["reference_bias"], math.sqrt(self.chart.apart(state["distance"]))
        own = step(reference_force, patterns.reference_curvature + patterns.variance_a, excess, 1e-6)
        found = {"bias_excess": state["bias_excess"] + step(force, patterns.curvature, -excess, 1e-16) / pace}
        return found | {"reference_bias": state["reference_bias"] + own}

    def _discrete(
        self, state: State, given: Overlaps, hats: Moments, y: float, field: float, rule: int, own_field: float
    ) -> Moments:
        sides, gamma = self.sides, state["gamma"]
        Ar = (
            -hats.reference_curvature - hats.variance_a if self.reference.norm is None else state["reference_stiffness"]
        )
        (r, prior), anchors = self.reference.choices(Ar, 8 * math.sqrt(abs(hats.aa)) + abs(hats.teacher_a), rule)
        shifts = hats.covariance * r + gamma * anchors
        references = np.array([r, anchors, shifts, (own_field - Ar * r / 2) * r - y * gamma * anchors**2 / 2, prior])
        teachers = np.outer((1.0, hats.teacher_w, hats.teacher_a), sides.levels[0]) if sides.teacher else _NO_TEACHER
        spread = math.sqrt(given.slope**2 * given.gap + given.residual)
        width = max(self.reference.step, min(2.5 * spread, sides.range))
        leaf = DiscreteLeaf(sides.levels, gamma - hats.curvature, field)
        found = weight_moments(leaf, references, teachers, outer_of(hats), hats.variance_w, y, width, rule)
        return Moments._make(found.tolist())


def _hold_mean(
    side: Callable[[float], Moments], field: float, mean: float, unit: float, noise: float
) -> tuple[float, Moments]:
    """The field that gives the reference its mean. Among many solutions, that is too steep to be left to the solver."""

    def excess(field: float) -> tuple[float, float, Moments]:
        weights = side(field)
        return (weights.a - mean) / unit, weights.variance_a / unit, weights

    return rising_root(excess, field, 1 / unit + math.sqrt(abs(noise)))
