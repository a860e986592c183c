"""The action of every ensemble whose overlaps form one hierarchy q_0 ≤ … ≤ q_k ≤ Q, with exponents m_1, …, m_k.

    φ = −Q Q^/2 + (1/2) Σ_j (m_{j+1} − m_j) q_j q^_j − (δ q^_k + δ^ q_k)/2 − R R^ + 2γd + G_S + α G_E

    f_{j−1}(h) = (1/m_j) ln E_z exp( m_j f_j(h + sqrt(q_j − q_{j−1}) z) ),    G = E_z f_0(sqrt(q_0) z)

Here m_0 = 0 and m_{k+1} = 1. G_E climbs from the patterns' potential f_E, at the variance V = Q − q_k. G_S climbs with
the hatted overlaps from the weights' potential f_S, which has A = q^_k − Q^. δ is what remains of one more level whose
exponent is infinite, R is the overlap with a teacher, and γ holds the distance d from a free reference.

The map takes the overlaps to their conjugates, and those back to overlaps:

    q^_j = α ⟨f_j'²⟩_E,    A = −α ⟨f_E''⟩,    then    q_j = ⟨f_j'²⟩_S,    V = ⟨f_S''⟩

An exponent is solved for by a zero complexity, Σ_j = −m_j² ∂φ/∂m_j.

Against rounding, the code has the differences dq_j = q_j − q_{j−1} in place of the overlaps, and leaves out the terms
that cancel at a fixed point. With a hidden layer, G_E sees the overlaps through the model's kernel.
`verify.parisi` has the same equations in their plain form.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache, partial
from itertools import accumulate
from typing import Any, Literal

from replica.models.kernels.kernel import Levels
from replica.models.model import Model
from replica.models.potentials.either import Either
from replica.models.potentials.patterns import PatternPotential
from replica.models.potentials.proximal import LEAP, observing, probing, proximal_pattern
from replica.models.priors import Conjugates, Outermost
from replica.numerics.quadrature.recursion import Averages, average, mix
from replica.numerics.solve.outcomes import State, finite, positive
from replica.numerics.solve.roots import rising_root
from replica.numerics.solve.system import NEGATIVE, POSITIVE, System, real

Coupling = Literal["none", "pull", "attract", "repel"]
_UNRELATED = Outermost(1.0, 1.0, 0.0)  # an outermost field that tells nothing about the teacher's


class ParisiAction:
    """The map for `depth` finite levels and, if `infinite`, one more with an infinite exponent.

    The innermost level may carry a coupling: a "pull" that holds its replicas at the distance V/2, or a reference that
    "attract"s or "repel"s them. The exponents of the levels in `solved` are unknowns, set by zero complexity.
    A "cap" in the state holds them down, by leaving (m/cap)² of that complexity unspent.
    """

    jammed = False
    costly = False
    multipliers: tuple[str, ...] = ("gamma", "held_dq_hat", "stiffness")

    def __init__(
        self,
        model: Model,
        depth: int = 0,
        coupling: Coupling = "none",
        infinite: bool = False,
        solved: tuple[int, ...] = (),
        thermal: bool = True,
    ) -> None:
        self.model, self.depth, self.coupling, self.infinite, self.solved = model, depth, coupling, infinite, solved
        self.prior = model.prior.jammed if self.jammed else model.prior
        self.thermal = thermal and coupling == "none"  # whether the exponents must stay below 1
        self.referenced = coupling in ("attract", "repel")
        self.main = "entropy" if coupling == "none" else "local_entropy"
        self.dq = ["q0", *(f"dq{j}" for j in range(1, depth + 1))]
        self.exponents = [f"m{j}" for j in range(1, depth + 1)]
        self.scales = model.scales | model.labels.scales
        self.scales |= dict.fromkeys([*self.dq[1:], *self.exponents, "held_dq_hat"], POSITIVE)
        self.scales["gamma"] = NEGATIVE if coupling == "repel" else POSITIVE
        self.scales |= {"stiffness": model.prior.stiffness_scale, "delta_over_V": real(0.1)}
        # The few weights that leave a reference of zeros make up q_0. But if that is a squared mean, it may touch 0.
        if infinite and not depth and self.referenced and not model.mean_changes_sign:
            self.scales["q0"] = real(1e-12 * model.prior.variance)
        # Whether the last exponent is y, the number of replicas, with nothing inside it.
        self.coupled_level = not infinite and depth > 0 and (self.referenced or depth not in solved)
        self.zero_q0 = model.mirrored and (depth > 0 or coupling == "pull")
        self.reported = ["delta"] * infinite + model.reported
        # The last dq around one reference can be 1e-37, so the unknown is y dq/V, which tends to δ/V.
        self.scaled_last = self.referenced and not infinite and depth > 1
        self._cached = lru_cache(16)(self._energetic)  # a step in α, in the distance or in a multiplier leaves it

    @cached_property
    def pairs(self) -> dict[str, str]:
        """Each unknown, and its equation."""
        model, (outermost, *others) = self.model, self.model.labels.unknowns
        names = [outermost] * (not self.zero_q0) + self.dq[1 : -1 if self.scaled_last else None]
        names += ["delta_over_V"] * (self.scaled_last or self.infinite) + others + ["bias"] * model.biased
        names += ["field"] * (model.mean_weight is not None) + ["V"] * (self.coupling != "pull")
        pairs = {name: name for name in names}
        if self.coupling != "none":
            pairs["gamma" if self.referenced else "held_dq_hat"] = "distance"
        if model.norm is not None:
            pairs["stiffness"] = "norm_defect"
        return pairs | {f"m{j}": f"complexity_defect{j}" for j in self.solved}

    def system(self, state: State, *parameters: str) -> System:
        return System(self, state, self.pairs, *parameters)

    def with_level(self, index: int) -> ParisiAction:
        """The same with one more level, at this index, whose exponent is solved for."""
        solved = tuple(sorted({index, *(j + (j >= index) for j in self.solved)}))
        return type(self)(self.model, self.depth + 1, self.coupling, self.infinite, solved, self.thermal)

    def overlaps(self, state: State) -> Levels:
        outer = Outermost(0.0, 0.0, 0.0) if self.zero_q0 else self.model.labels.outermost(state)
        m = [0.0, *(state[name] for name in self.exponents)]
        V = self.held_width(state) if self.coupling == "pull" else state["V"]
        dq = [outer.q0, *(state[name] for name in self.dq[1 : -1 if self.scaled_last else None])]
        if self.scaled_last:
            dq.append(V * max(state["delta_over_V"], 0.0) / m[-1])
        return Levels(outer, tuple(dq), tuple(m), positive(V), V * state["delta_over_V"] if self.infinite else 0.0)

    def __call__(self, state: State, rule: int) -> State:
        model, alpha, k = self.model, state["alpha"], self.depth
        outer, dq, m, V, delta = levels = self.overlaps(state)

        # From the overlaps to their conjugates. The field and the stiffness are unknowns in units of 1/(1 + m_1).
        numbers = (state["margin"], state["beta"], state["bias"], state.get("norm"))
        E, bias_force = self._cached(numbers, levels, rule)
        finite(E.value)
        dq_hat, delta_hat, found = [alpha * each for each in E.dq], alpha * E.excess, {}
        dq_hat[0] *= not self.zero_q0
        if self.coupling == "pull":
            found["pull"] = state["held_dq_hat"] - (delta_hat if self.infinite else dq_hat[k])
            dq_hat, delta_hat = (dq_hat, state["held_dq_hat"]) if self.infinite else (self.held(state, dq_hat), 0.0)
        unit = 1 + (m[1] if k else max(delta, 0.0) / model.prior.variance)
        A_outer = -alpha * E.curvature if model.norm is None else state["stiffness"] / unit
        A = A_outer + delta_hat + sum(map(float.__mul__, m, dq_hat, strict=True))
        gamma, y = (state["gamma"], math.inf if self.infinite else m[k]) if self.referenced else (0.0, 0.0)
        hats = Conjugates(dq_hat, m, delta_hat, A, A_outer, alpha * E.overlap, gamma, y)

        # From the conjugates back to the overlaps.
        entropic = partial(self.prior.entropic, hats, outer, model.labels.teacher, rule)
        field, mean = state.get("field", 0.0) / unit, model.mean_weight
        if mean is None or self.coupling == "none":
            S, found["q0_perp"] = entropic(field)
        else:
            field, (S, found["q0_perp"]) = _hold_mean(entropic, field, mean, math.sqrt(abs(sum(dq_hat))))
        S.dq[k] += S.spread
        found.update(zip(self.dq, S.dq, strict=True))
        found["V"], found["Q"], found["R"] = S.within, S.within + sum(S.dq), S.overlap
        found["delta_over_V"] = (S.excess if self.infinite else m[k] * S.dq[k]) / V
        found["distance"] = S.cost / 4 if self.referenced else S.within / 2
        if model.biased:  # where every pattern is satisfied with room to spare, only a faint tie to 0 sets the bias
            tie = max(1e-14 - abs(E.value), 0.0) / V
            found["bias"] = state["bias"] + (bias_force - tie * state["bias"]) / (abs(E.curvature) + tie + 1e-300)

        # The action. The terms in q_0 and R are in S.value, so q stands for q_j − q_0.
        phi, q, q_hat = S.value + alpha * E.value + 2 * gamma * state.get("distance", 0.0), 0.0, dq_hat[0]
        for j in range(1, k + 1):
            q_hat += dq_hat[j]
            phi, q = phi - m[j] * (dq[j] * q_hat + dq_hat[j] * q) / 2, q + dq[j]
        phi += (A * (q + V) - (V + delta) * q_hat - delta_hat * q) / 2
        if model.norm is not None:
            norm, found["lagrange"] = state.get("norm", model.norm), A_outer + alpha * E.curvature
            phi += found["lagrange"] * (norm - outer.q0 - q - V) / 2
            found["norm_defect"] = math.log(positive(found["Q"]) / norm)
        if mean is not None:
            phi -= field * mean
            found["field"] = unit * (field + (mean - S.slope) / (S.curvature + 1e-300))
        found["phi"], found["mu"], found["A"], found["q_hat"], found["R_hat"] = phi, field, A, dq_hat[0], hats.R
        return self._observed(state, found, E, S, hats, dq, delta)

    def _observed(
        self, state: State, found: State, E: Averages, S: Averages, hats: Conjugates, dq: Sequence[float], delta: float
    ) -> State:
        """Add the entropies, the complexities and the replicons."""
        alpha, k, m, phi = state["alpha"], self.depth, hats.m, found["phi"]
        found["energy"], found["phi_slope"], found["log_prior"] = alpha * E.cost, E.value, S.log_prior
        found["entropy"] = phi + state["beta"] * found["energy"] - S.log_prior
        found["reference_R"], found["reference_Q"] = S.anchor_overlap, S.anchor_squared
        found["mean"], found["reference_log_prior"] = S.slope, S.anchor_log_prior
        found["replicon"] = 1 - alpha * E.within_squared * S.within_squared
        found["outer_replicon"] = 1 - alpha * E.curvature_squares[k] * S.curvature_squares[k]
        complexity = unspent = 0.0
        for j in range(1, k + 1):
            gain = m[j] ** 2 * dq[j] * hats.dq[j] / 2 + (S.entropy if j == k else 0.0)
            loss, unspent = S.divergences[j] + alpha * E.divergences[j], (m[j] / self.cap(state)) ** 2
            found[f"complexity{j}"], found[f"dq_hat{j}"] = (complexity := gain - loss), hats.dq[j]
            ratio = gain / (loss + unspent) if gain > 0 and loss + unspent > 0 else 0.0
            found[f"complexity_defect{j}"] = math.log(ratio) if ratio > 0 else math.nan
            found[f"replicon{j - 1}"] = 1 - alpha * E.curvature_squares[j - 1] * S.curvature_squares[j - 1]
        if k:  # the entropy of one member of a cluster, which a cap leaves unspent likewise
            found["member_defect"] = found["entropy"] + complexity * (1 - 1 / m[k]) - unspent
        if self.infinite:
            found["local_entropy"], found["delta"], found["delta_hat"] = phi, max(S.excess, 0.0), hats.delta
            # δ^ (δ − excess) vanishes at a fixed point, and is left out: δ can be 1e9.
            bending = delta * (E.within + E.excess) + E.log_stretch
            found["external_entropy"] = -(hats.delta * S.within + S.log_stretch + alpha * bending) / 2
        elif self.coupling != "none":
            found["local_entropy"] = phi - (complexity + S.anchor_log_prior) / m[k]
            found["external_entropy"], found["free_entropy"] = complexity, m[k] * phi
        return found

    def cap(self, state: State) -> float:
        return state.get("cap", math.inf)

    def held_width(self, state: State) -> float:
        """The V at which a pull holds the replicas."""
        return 2 * state["distance"]

    def held(self, state: State, dq_hat: list[float]) -> list[float]:
        """The dq^, with those that hold a distance taken from the state and not from the patterns."""
        return [*dq_hat[:-1], state["held_dq_hat"]]

    def conjugates(self, values: State, empty: int = 0) -> State:
        """The hatted order parameters, with so many more outer levels that coincide with the outermost."""
        steps = [values["q_hat"], *[0.0] * empty, *(values[f"dq_hat{j}"] for j in range(1, self.depth + 1))]
        found = {f"q{j}_hat": hat for j, hat in enumerate(accumulate(steps))} | {"Q_hat": sum(steps) - values["A"]}
        names = ["delta_hat"] * self.infinite + ["R_hat"] * ("R" in self.reported) + ["mu"] * ("field" in self.pairs)
        return found | {name: values[name] for name in names}

    def _energetic(self, numbers: tuple[float, ...], levels: Levels, rule: int) -> tuple[Averages, float]:
        margin, beta, bias, norm = numbers
        return self.energetic({"margin": margin, "beta": beta, "bias": bias, "norm": norm}, levels, rule)

    def energetic(self, state: State, levels: Levels, rule: int) -> tuple[Averages, float]:
        """The averages of G_E, over the classes of patterns, and its derivative by the bias."""
        return self.model.kernel.parisi(partial(self._of_outputs, state, rule), levels, self.jammed)

    def _of_outputs(self, state: State, rule: int, levels: Levels) -> tuple[Averages, float]:
        model, parts, force, (outer, dq, m, V, delta) = self.model, [], 0.0, levels
        exponent = max(1.0, *m, delta / math.sqrt(positive(V * (sum(dq) + V))))
        if not outer.q0 > 1e-13 * sum(dq):  # the recursion drops an outermost field that is negligible
            outer = _UNRELATED
        for patterns in model.classes:
            potential = model.potential(
                state, patterns.sign * state["bias"] if patterns.sign else 0.0, V, exponent, rule
            )
            part = average(
                self.wrapped(potential), dq, m, delta, rule, likelihood=model.labels.likelihood(patterns, outer)
            )
            parts.append((patterns.share, part))
            force += patterns.share * patterns.sign * part.slope
        return mix(parts), force

    def wrapped(self, potential: PatternPotential) -> Any:
        return Either.of_pattern(potential)


class JammedAction(ParisiAction):
    """The limit V → 0 of real weights under a hard constraint, which is their capacity.

    The exponents vanish with V and the conjugates diverge, so V only sets the unit. With V = 1 the overlaps alone make
    up the norm, and f_E is minus half the squared distance to an allowed stability. The equation for V determines α.
    """

    jammed = True

    def wrapped(self, potential: PatternPotential) -> Any:
        found = proximal_pattern(potential, self.model.prior.power)
        self._leaps = bool(found.sheets[:, LEAP].any())
        if potential.probe < math.inf:
            return probing(found, potential.probe)
        return found if self.model.window is None else observing(found, *self.model.window)

    def _of_outputs(self, state: State, rule: int, levels: Levels) -> tuple[Averages, float]:
        """Where the minimiser jumps, f_E'' has a spike, whose square has no mean. There is no δ for it to feed."""
        E, force = super()._of_outputs(state, rule, levels)
        if self._leaps:
            E = E._replace(excess=0.0, within_squared=math.inf, curvature_squares=[*E.curvature_squares[:-1], math.inf])
        return E, force

    def __call__(self, state: State, rule: int) -> State:
        found = super().__call__(state, rule)
        found["Q"] -= found["V"]
        found["norm_defect"] = math.log(positive(found["Q"]) / (self.model.norm or 1.0))
        return found


class GroundAction(JammedAction):
    """The same limit for a loss at β = ∞, where V stands for χ = βV, each exponent for βm, and φ for φ/β."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.main = "energy"

    def __call__(self, state: State, rule: int) -> State:
        found = super().__call__(state, rule)
        # Drop the terms that do not grow with β.
        found["phi"] += (found.get("lagrange", 0.0) - found["A"]) * state["V"] / 2
        found["phi"] += math.log(found["A"] / (2 * math.pi)) / 2 if self.prior.gaussian else 0.0
        found["energy"] = -found["phi"]
        return found


def at_held_v(action: ParisiAction, state: State, **conditions: str) -> System:
    """The action's equations, and one of `conditions` for each further unknown, with α solved for in place of V."""
    return System(action, state, action.pairs | conditions, main="alpha").exchange("V", "alpha")


def _hold_mean(
    entropic: Callable[[float], tuple[Averages, float]], field: float, mean: float, noise: float
) -> tuple[float, tuple[Averages, float]]:
    """The field that gives the weights their mean, and their averages there.

    Where the mean takes a mixture of two kinds of weight, it steps from one to the other within the `noise` of the
    fields. That can be 1e-8 of the field, and so is too steep to be left to the solver.
    """

    def excess(field: float) -> tuple[float, float, tuple[Averages, float]]:
        S, _ = found = entropic(field)
        unit = math.sqrt(positive(sum(S.dq) + S.within))
        return (S.slope - mean) / unit, S.curvature / unit, found

    return rising_root(excess, field, noise or 1.0)
