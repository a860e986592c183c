"""The action and the map for a reference with constraints of its own, and y solutions at distance d from it.

The reference has the norm Qr and overlaps other references by qr. It overlaps its own solutions by S, and those of
other references by S0. With ΔS = S − S0, D = q_1 − q_0, c = ΔS/D and Vr = Qr − qr − c ΔS,

    Φ = Ar Qr/2 − (Qr − qr) qr^/2 − Rr Rr^
        + y [ 2γd + A Q/2 − V q^_1/2 − y (q_1 q^_1 − q_0 q^_0)/2 − S S^ + S0 S0^ − R R^ ] + G_S + α G_E
    G_S = E ln Σ_r exp(hr r − Ar r²/2) E_z exp( y f_S(h + ΔS^ r + sqrt(D^) z; r) )
    G_E = E ln E_z exp( f_r(hr + c sqrt(D) z) + y f_E(h + sqrt(D) z) ),    f_r at the variance Vr

Then local_entropy = ∂Φ/∂y and external_entropy = Φ − y ∂Φ/∂y. The outer fields (hr, h) have the covariance
[[qr, S0], [S0, q_0]], hatted in G_S. It is nearly singular, and Vr can be 1e-11, so the unknowns are q_0, slope = c,
tracking = S0/q_0, stray = (qr − S0²/q_0)/V and residual = Vr/V. The map is smooth where the last two vanish.
"""

import math
from collections.abc import Callable
from functools import cached_property, lru_cache, partial

import numpy as np

from replica.models.patterns import PatternLeaf
from replica.models.weights import DiscreteLeaf
from replica.numerics.quadrature import ROUGH_RULE
from replica.numerics.roots import rising_root
from replica.numerics.system import POSITIVE, Scale, State, System, real
from replica.theory.pair_moments import Moments, Outer
from replica.theory.pair_patterns import Gate, pattern_moments
from replica.theory.pair_weights import weight_moments
from replica.theory.sides import Sides

_TIE = 1e-6
_NO_TEACHER = np.zeros((3, 1))
_FELT = (  # what the patterns' side depends on
    *("q0", "gap1", "V", "slope", "residual", "tracking", "stray", "y"),
    *(whose + name for whose in ("", "reference_") for name in ("R", "bias", "margin", "beta")),
)


def residual_unit(state: State) -> float:
    """The smaller of V and of the variance that the reference's field has in common with the solutions'."""
    return 1 / (1 / state["V"] + 1 / ((1 + state["slope"] ** 2) * state["gap1"]))


def _residual(state: State) -> float:
    """Vr, kept above the rounding of the difference that it comes from."""
    return max(state["residual"], 1e-8) * residual_unit(state)


def outer_of(moments: Moments, factor: float = 1.0) -> Outer:
    tracking = moments.aw / moments.ww if moments.ww > 0 else 0.0
    return Outer(factor * moments.ww, tracking, factor * max(moments.aa - tracking * moments.aw, 0.0))


def over_labels(
    sides: Sides, leaves: list[tuple[PatternLeaf, PatternLeaf]], state: State, y: float, rule: int
) -> tuple[Moments, float, float]:
    """The patterns' side over the labels, each with its two leaves; and the derivatives by the two biases."""
    q0 = max(state["q0"], 0.0)
    outer = Outer(q0, state["tracking"], max(state["stray"] * state["V"], (1e-12 * q0 + 1e-300) * sides.teacher))
    total, reference_force, force = np.zeros(len(Moments._fields)), 0.0, 0.0
    for (share, sign, teacher_bias), (reference, solution) in zip(sides.labels, leaves, strict=True):
        gate = Gate(0.0, 0.0, math.inf, 1.0)
        if sides.teacher:
            along, _, deviation = sides.gate(state["R"], q0, teacher_bias)
            slant = (state["reference_R"] - outer.tracking * state["R"]) / math.sqrt(outer.stray)
            gate = Gate(along, slant if q0 else 0.0, teacher_bias, deviation)
        part = share * pattern_moments(reference, solution, outer, state["slope"], state["gap1"], y, gate, rule)
        total += part
        reference_force, force = reference_force + sign * part[0], force + sign * part[1]
    return Moments._make(total.tolist()), float(reference_force), float(force)


def _hold_mean(
    side: Callable[[float], Moments], field: float, mean: float, unit: float, noise: float
) -> tuple[float, Moments]:
    """The field that gives the reference its mean. Among many solutions, that is too steep to be left to the solver."""

    def excess(field: float) -> tuple[float, float, Moments]:
        weights = side(field)
        return (weights.a - mean) / unit, weights.variance_a / unit, weights

    return rising_root(excess, field, 1 / unit + math.sqrt(noise))


class Pair:
    """`reference` is the model of the reference. If `auto`, y is an unknown, set by zero external entropy.

    The state holds the reference's parameters under names that begin with "reference_". Where the outer overlaps
    vanish by symmetry, `centred` leaves them out.
    """

    main = "local_entropy"
    derivative_rule = ROUGH_RULE
    multipliers: tuple[str, ...] = ("gamma", "stiffness", "reference_stiffness")

    def __init__(self, sides: Sides, reference: Sides, gamma: Scale, auto: bool, centred: bool) -> None:
        self.sides, self.reference, self.auto, self.centred = sides, reference, auto, centred
        self._patterns = lru_cache(32)(self._side_of_patterns)  # a step in a multiplier leaves it as it was
        shared = sides.scales
        self.scales = shared | {f"reference_{name}": shared[name] for name in ("R", "bias", "field")}
        self.scales |= {
            "gap1": POSITIVE,
            "residual": real(0.01),
            "slope_excess": real(1.0),
            "tracking_excess": real(1.0),
        }
        self.scales |= {"stray": real(0.1), "gamma": gamma, "y": real(1.0), "stiffness": real(1.0)}
        self.scales["bias_excess"] = shared["field"]
        self.scales["reference_stiffness"] = POSITIVE if sides.model.spherical else real(1.0)

    @cached_property
    def pairs(self) -> dict[str, str]:
        """Each unknown, and its equation."""
        sides = self.sides
        names = ["gap1", "V", "slope_excess", "residual"] + [
            "untaught" if sides.teacher else "q0",
            "tracking_excess",
            "stray",
        ] * (not self.centred)
        names += ["R", "reference_R"] * sides.teacher + ["bias_excess", "reference_bias"] * sides.biased
        names += ["field"] * (sides.model.input_level is not None)
        names += ["reference_field"] * (sides.model.mean_weight is not None)
        pairs = {name: name for name in names} | {"gamma": "distance"}
        if sides.norm is not None:
            pairs["stiffness"] = "norm_defect"
        if self.reference.norm is not None:
            pairs["reference_stiffness"] = "reference_norm_defect"
        return pairs | ({"y": "external_entropy"} if self.auto else {})

    def system(self, state: State, parameter: str | None = None) -> System:
        return System(self, state, self.pairs, parameter)

    def __call__(self, state: State, rule: int) -> State:
        sides, alpha, y, gamma = self.sides, state["alpha"], max(state["y"], 0.0), state["gamma"]
        state = state | {name: 1 + state["V"] * state[f"{name}_excess"] for name in ("slope", "tracking")}
        state["bias"] = state["reference_bias"] + state["V"] * state["bias_excess"]
        if sides.teacher:
            state["q0"] = sides.overlap(state)
        patterns, reference_force, force = self._patterns(tuple([state[name] for name in _FELT]), rule)
        hats = Moments._make([alpha * moment for moment in patterns])
        A, Ar = -hats.curvature, -hats.reference_curvature - hats.variance_a
        field, mean = state["field"] / (1 + y), sides.model.mean_weight
        reference_field = -y * field if mean is None else state["reference_field"] - y * field
        if sides.model.spherical:
            weights, A = self._spherical(state, hats, y, field, reference_field)
        else:
            side = partial(self._discrete, state, hats, y, A, Ar, field, rule)
            if mean is None:
                weights = side(reference_field)
            else:
                reference_field, weights = _hold_mean(side, reference_field, mean, sides.range, hats.aa)

        outer, slope = outer_of(weights), weights.covariance / weights.variance_w
        V, D, q0 = weights.curvature, weights.variance_w, weights.ww
        found = {"q0": q0, "tracking": outer.tracking, "stray": (weights.aa - outer.tracking * weights.aw) / V}
        found |= {"gap1": D, "V": V, "slope": slope}
        found["residual"] = (weights.variance_a - slope * weights.covariance) / residual_unit(found)
        found |= {"slope_excess": (slope - 1) / V, "tracking_excess": (outer.tracking - 1) / V}
        found |= {"distance": weights.cost / 4, "R": weights.teacher_w, "reference_R": weights.teacher_a}
        found["untaught"] = q0 - weights.teacher_w**2 / sides.power
        found |= {"Q": q0 + D + V, "reference_Q": weights.aa + weights.variance_a, "reference_q": weights.aa}
        found |= {"S0": weights.aw, "S": weights.aw + weights.covariance, "field_now": field}
        if sides.biased:
            found["bias"] = state["bias"]
            found["bias_excess"] = state["bias_excess"] + force / (
                abs(patterns.curvature) * math.sqrt(V * sides.variance) + 1e-300
            )
            # Among many solutions the reference may never come near its constraint. A faint tie then sets its bias.
            response = abs(patterns.reference_curvature + patterns.variance_a)
            tie = _TIE / sides.variance / (1 + (response * sides.variance / _TIE) ** 2)
            reference_force += tie * (state["bias"] - state["reference_bias"])
            found["reference_bias"] = state["reference_bias"] + reference_force / (response + tie)
        target = weights.a if mean is None else mean
        moved = max(
            D - (slope * D) ** 2 / weights.variance_a if mean is not None else D * (1 - 2 * slope) + weights.variance_a,
            0.0,
        )
        found["field"] = state["field"] + (target - weights.w) * (1 + y) / (V + y * moved)
        found["reference_field"] = reference_field + y * field + (target - weights.a) / weights.variance_a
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
        external = weights.surprise + hats.surprise + hats.aa * _residual(state) / 2 + found["reference_loss"]
        found["local_entropy"] = local + external / y if self.auto else local
        found["external_entropy"], found["energy"] = external, hats.cost
        found["replicon"] = 1 - hats.curvature_squared * weights.curvature_squared
        return found

    def _side_of_patterns(self, felt: tuple[float, ...], rule: int) -> tuple[Moments, float, float]:
        state, sides = dict(zip(_FELT, felt, strict=True)), self.sides
        own, y = {"margin": state["reference_margin"], "beta": state["reference_beta"]}, max(state["y"], 0.0)
        leaves = [
            (
                self.reference.pattern_leaf(own, sign * state["reference_bias"], _residual(state), 1.0, rule),
                sides.pattern_leaf(state, sign * state["bias"], state["V"], max(y, 1.0), rule),
            )
            for _, sign, _ in sides.labels
        ]
        return over_labels(sides, leaves, state, y, rule)

    def _discrete(
        self, state: State, hats: Moments, y: float, A: float, Ar: float, field: float, rule: int, own_field: float
    ) -> Moments:
        sides, gamma, outer = self.sides, state["gamma"], outer_of(hats)
        if self.reference.norm is not None:
            Ar = state["reference_stiffness"]
        (r, prior), anchors = self.reference.choices(Ar, 8 * math.sqrt(hats.aa) + abs(hats.teacher_a), rule)
        shifts = hats.covariance * r + gamma * anchors
        references = np.array([r, anchors, shifts, (own_field - Ar * r / 2) * r - y * gamma * anchors**2 / 2, prior])
        teachers = np.outer((1.0, hats.teacher_w, hats.teacher_a), sides.levels[0]) if sides.teacher else _NO_TEACHER

        spread = math.sqrt(state["slope"] ** 2 * state["gap1"] + _residual(state))
        width = max(self.reference.step, min(2.5 * spread, sides.range))
        leaf = DiscreteLeaf(sides.levels, A + gamma, field)
        return Moments._make(
            weight_moments(leaf, references, teachers, outer, hats.variance_w, y, width, rule).tolist()
        )

    def _spherical(
        self, state: State, hats: Moments, y: float, field: float, own_field: float
    ) -> tuple[Moments, float]:
        """The weights' side in closed form, and A. The unknowns are the stiffnesses that the outer fields meet."""
        B, Br, pull = (
            state["stiffness"] + state["gamma"],
            state["reference_stiffness"],
            hats.covariance + state["gamma"],
        )
        stiffness = B + y * hats.variance_w
        # The means [r] and [w] are linear in the outer fields (hr, h), and through those in the teacher.
        to_a = np.array([1, y * pull / B]) / Br
        to_w = (np.array([0, 1]) + pull * to_a) / B
        both, taught, offset = np.array([to_a, to_w]), [hats.teacher_a, hats.teacher_w], [own_field, field]
        fields = (
            np.array([[hats.aa, hats.aw], [hats.aw, hats.ww]]) + np.outer(taught, taught) + np.outer(offset, offset)
        )
        (aa, aw), (_, ww) = (both @ fields @ both.T).tolist()
        covariance, steered = pull / (B * Br), pull**2 / (B * B * Br)
        variance_w, stretch = steered + hats.variance_w / (stiffness * B), stiffness / B
        divergence = (stretch - 1 - math.log(stretch) - (stretch - 1) ** 2 / stretch) / 2
        value = (stiffness * (ww + variance_w) - math.log(stiffness / (2 * math.pi))) / 2
        cost = 1 / stiffness + ww + variance_w + aa + 1 / Br - 2 * (aw + covariance)
        (a, w), (teacher_a, teacher_w) = (both @ offset).tolist(), (both @ taught).tolist()
        surprise = math.log(2 * math.pi * math.e / Br) / 2 - divergence
        shared = (a, w, aa, aw, ww, 1 / Br, covariance, variance_w, teacher_a, teacher_w, surprise)
        moments = Moments(*shared, value, 1 / stiffness, stiffness**-2, cost, 0.0, aa + 1 / Br)
        return moments, stiffness - state["gamma"]
