"""The action of a reference that has constraints of its own, and of y solutions at distance d from it.

    Φ = −Qr Qr^/2 + qr qr^/2 − Rr Rr^ + G_S + α G_E
        + y [ 2γd − Q Q^/2 + q_1 q^_1/2 − y (q_1 q^_1 − q_0 q^_0)/2 − S S^ + S0 S0^ − R R^ ]

    G_S = E ln Σ_r p(r) exp(hr r − Ar r²/2) E_z exp( y f_S(h + (S^ − S0^) r + sqrt(q^_1 − q^_0) z; r) )
    G_E = E ln E_z exp( f_r(hr + c sqrt(D) z) + y f_E(h + sqrt(D) z) )

The reference has the norm Qr, and overlaps other references by qr, its own solutions by S, and theirs by S0. The outer
fields (hr, h) have the covariance [[qr, S0], [S0, q_0]], hatted in G_S. D = q_1 − q_0, c = (S − S0)/D, Ar = qr^ − Qr^,
and f_r is the reference's energetic potential, at the variance Vr = Qr − qr − c (S − S0). Then

    local_entropy = ∂Φ/∂y,    external_entropy = Φ − y ∂Φ/∂y

and y = 0 is the Franz–Parisi entropy. Let [·] average inside the logarithm, with (a, w) = (r, f_S') in G_S and
(f_r', f_E') in G_E. Each term gives the other's parameters, the hatted ones with a factor α:

    qr = E [a]²,    S0 = E [a][w],    q_0 = E [w]²,    q_1 = E [w²],    S = E [a w]

Against rounding, the unknowns are those of a `Chart`. `verify.franz_parisi` has the equations in their plain form.
"""

import math
from collections.abc import Callable
from functools import cached_property, lru_cache, partial

import numpy as np

from replica.models.model import Model
from replica.models.potentials.moments import MOMENTS, Moments, Overlaps, unpacked
from replica.models.potentials.paired_patterns import Likelihood, pattern_moments
from replica.models.priors import Coupling, Outermost
from replica.numerics.solve.outcomes import State, finite, positive
from replica.numerics.solve.roots import rising_root
from replica.numerics.solve.system import Scale, System, real
from replica.theory.actions.chart import SCALES, Chart

# What G_E depends on, besides the overlaps.
_ENERGETIC = ("y", *(whose + name for whose in ("", "reference_") for name in ("bias", "margin", "beta")))


def energetic(
    model: Model, reference: Model, state: State, overlaps: Overlaps, rule: int
) -> tuple[Moments, list[float]]:
    """The `Moments` of G_E, over the classes of patterns; and its derivatives by the two biases."""
    own, y = {"margin": state["reference_margin"], "beta": state["reference_beta"]}, max(state["y"], 0.0)

    def of_outputs(x: Overlaps) -> tuple[Moments, list[float]]:
        outer = x.outer._replace(stray=max(x.outer.stray, (1e-12 * x.outer.variance + 1e-300) * model.learns))
        seen = Outermost(outer.variance, outer.variance - model.labels.along(x.R), x.R)
        slant, total = (
            x.stray_R / math.sqrt(outer.stray) if outer.stray and outer.variance else 0.0,
            np.zeros(MOMENTS + 2),
        )
        for patterns in model.classes:
            f_r = reference.potential(own, patterns.sign * state["reference_bias"], x.residual, 1.0, rule)
            f_E = model.potential(state, patterns.sign * state["bias"], x.V, max(y, 1.0), rule)
            along, *rest = model.labels.likelihood(patterns, seen)
            part = unpacked(pattern_moments(f_r, f_E, outer, x.slope, x.dq, y, Likelihood(along, slant, *rest), rule))
            total += patterns.share * np.append(part, patterns.sign * part[:2])
        found = total.tolist()
        return Moments._make(found[:-2]), found[-2:]

    return model.kernel.paired(of_outputs, overlaps, y)


class FranzParisiAction:
    """`reference` is the model of the reference. If `auto`, y is an unknown, set by zero external entropy.

    A finite "cap" in the state holds it down, by leaving (y/cap)² of that entropy unspent. The state holds the
    reference's parameters under names that begin with "reference_". If `zero_q0`, symmetry leaves no outer overlap.
    """

    main = "local_entropy"
    costly = True
    multipliers: tuple[str, ...] = ("gamma", "stiffness", "reference_stiffness")

    def __init__(
        self, model: Model, reference: Model, chart: Chart, zero_q0: bool, gamma: Scale, auto: bool, tolerance: float
    ) -> None:
        self.model, self.reference, self.chart, self.zero_q0 = model, reference, chart, zero_q0
        self.auto, self.tolerance = auto, tolerance
        self._cached = lru_cache(32)(self._energetic)  # a step in a multiplier leaves it as it was
        shared = model.scales | {"q0": real(chart.variance), "bias": real(math.sqrt(chart.variance))}
        self.scales = shared | SCALES | {f"reference_{name}": shared[name] for name in ("bias", "field", "margin")}
        self.scales |= {"gamma": gamma, "y": real(1.0), "stiffness": real(1.0), "bias_excess": shared["bias"]}
        self.scales |= {"reference_q": shared["q0"], "reference_stiffness": reference.prior.stiffness_scale}

    @cached_property
    def pairs(self) -> dict[str, str]:
        """Each unknown, and its equation."""
        model, (outermost, *others) = self.model, self.model.labels.unknowns
        # So that both mean weights are 0:
        balanced = model.prior.even and (model.labels.teacher or model.prior).even and model.mean_weight is None
        names = ["dq1", "V", "slope_excess", "residual"]
        names += ["reference_q" if self.chart.flipped else outermost, "tracking_excess", "stray"] * (not self.zero_q0)
        names += [each for name in others for each in (name, f"stray_{name}")]
        names += ["bias_excess", "reference_bias"] * model.biased + ["field"] * (model.has_threshold and not balanced)
        names += ["reference_field"] * (model.mean_weight is not None)
        pairs = {name: name for name in names} | {"gamma": "distance"}
        for whose, each in (("", model), ("reference_", self.reference)):
            if each.norm is not None:
                pairs[f"{whose}stiffness"] = f"{whose}norm_defect"
        return pairs | ({"y": "spare_references"} if self.auto else {})

    def system(self, state: State, *parameters: str) -> System:
        return System(self, state, self.pairs, *parameters)

    def __call__(self, state: State, rule: int) -> State:
        model, y, gamma, mean = self.model, max(state["y"], 0.0), state["gamma"], self.model.mean_weight

        # From the overlaps to their conjugates.
        state = state | {"bias": self.chart.bias(state)}
        given, (E, forces) = self._overlaps(state, rule)
        hats = Moments._make([state["alpha"] * moment for moment in E])
        finite(hats.value)
        A_outer = -hats.curvature if model.norm is None else state["stiffness"]
        A = A_outer if model.norm is None else A_outer + y * hats.variance_w
        Ar = (
            -hats.reference_curvature - hats.variance_a if self.reference.norm is None else state["reference_stiffness"]
        )

        # From the conjugates back to the overlaps.
        field, spread = state["field"] / (1 + y), math.sqrt(given.slope**2 * given.dq + given.residual)
        coupling = Coupling(y, gamma, A_outer, Ar, field, spread)
        entropic = partial(model.prior.around, self.reference.prior, hats, coupling, model.labels.teacher, rule)
        if mean is None:
            S = entropic(own_field := -y * field)
        else:
            own_field, S = _hold_mean(entropic, state["reference_field"] - y * field, mean, model.prior.range, hats.aa)
        V, D, q0 = S.curvature, positive(S.variance_w), S.ww
        found = self.chart.unknowns(Overlaps.of_weights(S), S.cost / 4)
        found["reference_R"], found["q0_perp"] = S.teacher_a, q0 - model.labels.along(S.teacher_w)
        found |= {"Q": q0 + D + V, "reference_Q": S.aa + S.variance_a, "reference_q": S.aa}
        found |= {"S0": S.aw, "covariance": S.covariance, "mu": field, "reference_mu": own_field, "bias": state["bias"]}
        if model.biased:
            found |= self._biases(state, E, *forces)
        # With a threshold, the mean weight is the reference's, or both are the given one.
        target, followed = (S.a, 1.0) if mean is None else (mean, S.covariance / positive(S.variance_a))
        apart = max(D - 2 * followed * S.covariance + followed * followed * S.variance_a, 0.0)
        found["field"] = state["field"] + (target - S.w - followed * (target - S.a)) * (1 + y) / (V + y * apart)
        found["reference_field"] = own_field + y * field + (0.0 if mean is None else (mean - S.a) / S.variance_a)
        for whose, each in (("", model), ("reference_", self.reference)):
            if each.norm is not None:
                found[f"{whose}norm_defect"] = math.log(positive(found[f"{whose}Q"]) / each.norm)

        # ∂Φ/∂y. In the external entropy, the inner fields' mean shifts cancel against the overlaps, and are left out.
        q1_hat = hats.ww + hats.variance_w
        inner = D * q1_hat + hats.variance_w * q0  # q_1 q^_1 − q_0 q^_0
        shared = S.covariance * (hats.aw + hats.covariance) + hats.covariance * S.aw  # S S^ − S0 S0^
        local = 2 * gamma * state["distance"] + (A * found["Q"] - V * q1_hat) / 2 - y * inner - shared
        local += S.value - gamma * S.reference_cost / 2 + hats.value - S.teacher_w * hats.teacher_w - field * target
        reference_loss = state["reference_beta"] * hats.reference_cost
        external = S.surprise + hats.surprise + reference_loss
        found["spare_references"] = spare = external - self._unspent(y, S.variance_a) - (y / state["cap"]) ** 2
        found["local_entropy"] = local + spare / positive(y) if self.auto else local  # which is then stationary
        found["external_entropy"], found["energy"], found["log_prior"] = external, hats.cost, S.log_prior
        found["phi"] = local + ((external - reference_loss + S.reference_log_prior) / y if y else 0.0)  # Φ/y
        found["replicon"] = 1 - hats.curvature_squared * S.curvature_squared
        found |= {"mean": S.w, "reference_mean": S.a, "reference_log_prior": S.reference_log_prior}
        found |= {"q0_hat": hats.ww, "q1_hat": q1_hat, "Q_hat": q1_hat - A, "R_hat": hats.teacher_w}
        found |= {"reference_q_hat": hats.aa, "reference_Q_hat": hats.aa - Ar, "reference_R_hat": hats.teacher_a}
        return found | {"S0_hat": hats.aw, "S_hat": hats.aw + hats.covariance}

    def conjugates(self, values: State) -> State:
        """The hatted order parameters."""
        names = ["q0_hat", "q1_hat", "Q_hat", "reference_q_hat", "reference_Q_hat", "S0_hat", "S_hat"]
        names += ["R_hat", "reference_R_hat"] * ("R" in self.pairs) + ["mu", "reference_mu"] * ("field" in self.pairs)
        return {name: values[name] for name in names}

    def _unspent(self, y: float, variance: float) -> float:
        """The external entropy at which the search for y ends, given the variance of a reference weight.

        It is nil unless the reference has all but frozen. Then the zero may lie at an immense y, or nowhere, and this
        entropy over y bounds what a larger y could still change. It also has to stay clear of rounding.
        """
        return (y * self.tolerance / 5 + 3e-8) / (1 + min(1e5 * variance / self.chart.variance, 1e10) ** 4)

    def _overlaps(self, state: State, rule: int) -> tuple[Overlaps, tuple[Moments, list[float]]]:
        """The overlaps of a state, and what `energetic` makes of them."""
        if state["stray"] < 0:  # iterates go there, where the true value touches 0, so the map goes on smoothly
            (given, edge), (_, mirror) = (self._overlaps(state | {"stray": x}, rule) for x in (0.0, -state["stray"]))
            E, forces = ((2 * np.array(a) - b).tolist() for a, b in zip(edge, mirror, strict=True))
            return given, (Moments._make(E), forces)
        given = self.chart.overlaps(state, self.model.labels.outermost(state).q0)
        return given, self._cached(given, tuple([state[name] for name in _ENERGETIC]), rule)

    def _energetic(self, overlaps: Overlaps, numbers: tuple[float, ...], rule: int) -> tuple[Moments, list[float]]:
        return energetic(self.model, self.reference, dict(zip(_ENERGETIC, numbers, strict=True)), overlaps, rule)

    def _biases(self, state: State, E: Moments, reference_force: float, force: float) -> State:
        """A step of each bias towards the zero of its force.

        The reference among many solutions, or the solutions around a reference of a wider margin, may never come near
        their constraint. A faint tie to the other bias then takes over.
        """

        def step(force: float, response: float, way: float, faint: float) -> float:
            tie = faint / self.chart.variance / (1 + min(abs(response) * self.chart.variance / faint, 1e100) ** 2)
            return (force + tie * way) / (abs(response) + tie)

        excess, pace = state["bias"] - state["reference_bias"], math.sqrt(self.chart.apart(state["distance"]))
        own = step(reference_force, E.reference_curvature + E.variance_a, excess, 1e-6)
        found = {"bias_excess": state["bias_excess"] + step(force, E.curvature, -excess, 1e-16) / pace}
        return found | {"reference_bias": state["reference_bias"] + own}


def _hold_mean(
    entropic: Callable[[float], Moments], field: float, mean: float, unit: float, noise: float
) -> tuple[float, Moments]:
    """The field that gives the reference its mean. Among many solutions, that is too steep to be left to the solver."""

    def excess(field: float) -> tuple[float, float, Moments]:
        S = entropic(field)
        return (S.a - mean) / unit, S.variance_a / unit, S

    return rising_root(excess, field, 1 / unit + math.sqrt(abs(noise)))
