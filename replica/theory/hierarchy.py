"""The action and the fixed-point map of every ensemble whose overlaps form one hierarchy.

Overlaps q_0 ≤ … ≤ q_k ≤ Q have gaps Δ_j = q_j − q_{j−1} and V = Q − q_k, and exponents m_1, …, m_k. Then

    φ = A Q/2 − V q^_k/2 − Σ_j m_j (q_j q^_j − q_{j−1} q^_{j−1})/2 − (δ q^_k + δ^ q_k)/2 − R R^ + 2γd + G_S + α G_E

where G_S runs the level recursion on the weights' leaf with the hatted gaps, and G_E on the patterns' leaf with the
plain ones. δ is what remains of one more level whose exponent has gone to infinity. One step of the map takes the
overlaps through the patterns' side to their conjugates, and those through the weights' side back to overlaps.
"""

import math
from collections.abc import Callable
from functools import cached_property, partial
from itertools import accumulate
from typing import Any, Literal

import numpy as np

from replica.models.sphere import gaussian_averages
from replica.models.weights import DiscreteLeaf, best_references
from replica.numerics.recursion import CENTRED, NO_GATE, Averages, average, mix
from replica.numerics.roots import rising_root
from replica.numerics.system import NEGATIVE, POSITIVE, State, System, real
from replica.theory.sides import Sides

Coupling = Literal["none", "pull", "attract", "repel"]


class Hierarchy:
    """The map for `depth` finite levels and, if `infinite`, one more with an infinite exponent.

    The innermost level may carry a coupling: a "pull" that holds its replicas at the distance V/2, or a reference that
    "attract"s or "repel"s them. The exponents of the levels in `solved` are unknowns, set by zero complexity.
    A "cap" in the state holds them down, by leaving (m/cap)² of that complexity unspent.
    """

    jammed = False
    derivative_rule = 0
    multipliers: tuple[str, ...] = ("gamma", "pull_gap", "stiffness")

    def __init__(
        self,
        sides: Sides,
        depth: int = 0,
        coupling: Coupling = "none",
        infinite: bool = False,
        solved: tuple[int, ...] = (),
        thermal: bool = True,
    ) -> None:
        self.sides, self.depth, self.coupling, self.infinite, self.solved = sides, depth, coupling, infinite, solved
        self.thermal = thermal and coupling == "none"  # whether the exponents must stay below 1
        self.referenced = coupling in ("attract", "repel")
        self.main = "entropy" if coupling == "none" else "local_entropy"
        self.gaps = ["q0", *(f"gap{j}" for j in range(1, depth + 1))]
        self.exponents = [f"m{j}" for j in range(1, depth + 1)]
        self.scales = sides.scales | dict.fromkeys([*self.gaps[1:], *self.exponents, "pull_gap"], POSITIVE)
        self.scales |= {
            "gamma": NEGATIVE if coupling == "repel" else POSITIVE,
            "stiffness": POSITIVE if sides.model.spherical else real(1.0),
            "softness": real(0.1),
        }
        if sides.teacher and sides.model.spherical:  # what is not the teacher's grows as α, and then falls as 1/α²
            self.scales |= dict.fromkeys(["alpha", "untaught"], real(1e-14))
        # The few weights that leave a reference of zeros make up q_0. But if that is a squared mean, it may touch 0.
        if infinite and not depth and self.referenced and not sides.swings:
            self.scales["q0"] = real(1e-12 * sides.variance)
        # Whether the last exponent is y, the number of replicas, with nothing inside it.
        self.coupled_level = not infinite and depth > 0 and (self.referenced or depth not in solved)
        self.centred = sides.mirrored and (depth > 0 or coupling == "pull")  # q_0 = 0
        self.reported = ["delta"] * infinite + ["R"] * sides.teacher + ["bias"] * sides.reports_bias
        # The gap between the solutions around one reference can be 1e-37, so it is solved for as δ/V, or as yΔ/V.
        self.softened = self.referenced and (infinite or depth > 1)

    @cached_property
    def pairs(self) -> dict[str, str]:
        """Each unknown, and its equation."""
        sides = self.sides
        names = self.gaps[:-1] if self.softened and not self.infinite else self.gaps.copy()
        if sides.teacher:  # q_0 can come too close to R²/ρ for the two to be told apart
            names[0] = "untaught"
        if self.centred:
            names.remove("q0")
        names += ["softness"] * (self.softened or self.infinite) + ["R"] * sides.teacher + ["bias"] * sides.biased
        names += ["field"] * (sides.model.mean_weight is not None) + ["V"] * (self.coupling != "pull")
        pairs = {name: name for name in names}
        if self.coupling != "none":
            pairs["gamma" if self.referenced else "pull_gap"] = "distance"
        if sides.norm is not None:
            pairs["stiffness"] = "norm_defect"
        return pairs | {f"m{j}": f"complexity_defect{j}" for j in self.solved}

    def system(self, state: State, *parameters: str) -> System:
        return System(self, state, self.pairs, *parameters)

    def with_level(self, index: int) -> "Hierarchy":
        """The same with one more level, at this index, whose exponent is solved for."""
        solved = tuple(sorted({index, *(j + (j >= index) for j in self.solved)}))
        return type(self)(self.sides, self.depth + 1, self.coupling, self.infinite, solved, self.thermal)

    def __call__(self, state: State, rule: int) -> State:
        sides, alpha, k = self.sides, state["alpha"], self.depth
        m = [0.0, *(state[name] for name in self.exponents)]
        V = 2 * state["distance"] if self.coupling == "pull" else state["V"]
        delta = V * state["softness"] if self.softened or self.infinite else 0.0
        if self.softened and not self.infinite:
            gaps, delta = [*(state[name] for name in self.gaps[:-1]), max(delta, 0.0) / m[k]], 0.0
        else:
            gaps = [state[name] for name in self.gaps]
        gaps[0] = sides.overlap(state) if sides.teacher else 0.0 if self.centred else max(gaps[0], 0.0)

        patterns, bias_force = self.patterns(state, gaps, m, V, delta, rule)
        hats, delta_hat = [alpha * gap for gap in patterns.gaps], alpha * patterns.excess
        hats[0] *= not self.centred
        found: State = {}
        if self.coupling == "pull":
            found["pull"] = state["pull_gap"] - (delta_hat if self.infinite else hats[k])
            if self.infinite:
                delta_hat = state["pull_gap"]
            else:
                hats = self.pulled(state, hats)
        # The weights feel A − δ^ − Σ m Δ^, which is the outermost curvature and far smaller than its terms.
        scale = 1 + (m[1] if k else max(delta, 0.0) / sides.variance)
        felt = -alpha * patterns.curvature
        lagrange = 0.0 if sides.norm is None else state["stiffness"] / scale - felt
        A = felt + lagrange + delta_hat + sum(map(float.__mul__, m, hats))
        field, R_hat = state.get("field", 0.0) / scale, alpha * patterns.overlap if sides.teacher else 0.0
        taught = 0.0
        if sides.model.spherical:
            weights = gaussian_averages(state["stiffness"] / scale, field, hats, m, delta_hat)
            if sides.teacher:  # the part along the teacher is a mode of its own, whose terms make a square
                taught, gaps[0] = state["R"] ** 2, sides.untaught(state)
                found["R"], found["untaught"] = R_hat * weights.curvature, weights.gaps[0]
                weights.gaps[0] += found["R"] ** 2
        else:
            side = partial(self._weights, state, hats, m, A, delta_hat, R_hat, rule)
            if sides.model.mean_weight is None or self.coupling == "none":
                weights = side(field)
            else:
                field, weights = _hold_mean(side, field, sides.model.mean_weight, math.sqrt(sum(hats)))

        new_gaps = weights.gaps
        new_gaps[k] += weights.spread
        found.update(zip(self.gaps, new_gaps, strict=True))
        found["V"], found["Q"] = weights.within, weights.within + sum(new_gaps)
        found["softness"] = (weights.excess if self.infinite else m[k] * new_gaps[k]) / V
        found["distance"] = weights.cost / 4 if self.referenced else weights.within / 2
        if sides.biased:
            found["bias"] = state["bias"] + bias_force / (abs(patterns.curvature) + 1e-300)

        q, q_hat = list(accumulate(gaps)), list(accumulate(hats))
        phi = weights.value + alpha * patterns.value + (A * (q[k] + V) - (V + delta) * q_hat[k] - delta_hat * q[k]) / 2
        # Each complexity is written with the fields' mean shifts taken out, as those cancel exactly at a fixed point.
        complexity, cap = 0.0, self.cap(state)
        for j in range(1, k + 1):
            phi -= m[j] * (gaps[j] * q_hat[j] + hats[j] * q[j - 1]) / 2
            gain = m[j] ** 2 * gaps[j] * hats[j] / 2 + (weights.entropy if j == k else 0.0)
            loss = weights.divergences[j] + alpha * patterns.divergences[j]
            found[f"complexity{j}"] = complexity = gain - loss
            found[f"hat_gap{j}"] = hats[j]
            loss += (m[j] / cap) ** 2
            found[f"complexity_defect{j}"] = math.log(gain / loss) if gain > 0 and loss > 0 else math.nan
            found[f"replicon{j - 1}"] = 1 - alpha * patterns.stiffnesses[j - 1] * weights.stiffnesses[j - 1]
        if self.referenced:
            phi += 2 * state["gamma"] * state["distance"]
        if sides.norm is not None:
            norm = state.get("norm", sides.norm)  # a curve may run along it
            phi += lagrange * (norm - taught - q[k] - V) / 2
            found["lagrange"] = lagrange
            found["norm_defect"] = math.log(found["Q"] / norm)
        if (mean := sides.model.mean_weight) is not None:
            phi -= field * mean
            found["field"] = scale * (field + (mean - weights.slope) / (weights.curvature + 1e-300))
        if sides.teacher:
            if sides.model.spherical:
                phi += (found["R"] - state["R"]) ** 2 / (2 * weights.curvature)
            else:
                phi -= state["R"] * R_hat
                found["R"], found["untaught"] = weights.overlap, found["q0"] - weights.overlap**2 / sides.power
            found["reference_R"], found["reference_Q"] = weights.anchor_overlap, weights.anchor_squared

        found["phi"], found["energy"], found["field_now"] = phi, alpha * patterns.cost, field
        found["phi_slope"] = patterns.value  # by α
        found["A"], found["q_hat"], found["R_hat"] = A, q_hat[0], R_hat
        found["replicon"] = 1 - alpha * patterns.within_squared * weights.within_squared
        found["outer_replicon"] = 1 - alpha * patterns.stiffnesses[k] * weights.stiffnesses[k]
        found["entropy"] = phi + state["beta"] * found["energy"]
        if k:  # the entropy of one member of a cluster, which a cap leaves unspent likewise
            found["member_defect"] = found["entropy"] + complexity * (1 - 1 / m[k]) - (m[k] / cap) ** 2
        if self.infinite:
            found["local_entropy"], found["delta"] = phi, max(weights.excess, 0.0)
            # δ^ (δ − excess) vanishes at a fixed point, and is left out: δ can be 1e9.
            bending = delta * (patterns.within + patterns.excess) + patterns.log_stretch
            found["external_entropy"] = -(delta_hat * weights.within + weights.log_stretch + alpha * bending) / 2
        elif self.coupling != "none":
            found["local_entropy"], found["external_entropy"] = phi - complexity / m[k], complexity
            found["free_entropy"] = m[k] * phi
        return found

    def cap(self, state: State) -> float:
        return state.get("cap", math.inf)

    def pulled(self, state: State, hats: list[float]) -> list[float]:
        """The hatted gaps, with those that hold a distance taken from the state and not from the patterns."""
        return [*hats[:-1], state["pull_gap"]]

    def patterns(
        self, state: State, gaps: list[float], m: list[float], V: float, delta: float, rule: int
    ) -> tuple[Averages, float]:
        """The patterns' side, averaged over the labels, and the derivative of G_E by the bias."""
        sides, parts, force = self.sides, [], 0.0
        sharpness = max(1.0, *m, delta / math.sqrt(V * (sum(gaps) + V)))
        # The recursion drops an outermost field that is negligible, and then it cannot tell the teacher's.
        tells = sides.teacher and gaps[0] > 1e-13 * sum(gaps)
        R, q0, untaught = (state["R"], gaps[0], sides.untaught(state)) if tells else (0.0, 1.0, 1.0)
        for share, sign, teacher_bias in sides.labels:
            leaf = self.pattern_leaf(state, sign * state["bias"] if sign else 0.0, V, sharpness, rule)
            gate = sides.gate(R, q0, teacher_bias, untaught) if sides.teacher else NO_GATE
            part = average(leaf, gaps, m, delta, rule, gate=gate)
            parts.append((share, part))
            force += share * sign * part.slope
        return mix(parts), force

    def pattern_leaf(self, state: State, shift: float, V: float, sharpness: float, rule: int) -> Any:
        return self.sides.pattern_leaf(state, shift, V, sharpness, rule)

    def _weights(
        self, state: State, hats: list[float], m: list[float], A: float, delta: float, R: float, rule: int, field: float
    ) -> Averages:
        """The side of discrete weights. All its arguments are conjugates."""
        sides, centres = self.sides, CENTRED
        leaf = self.weight_leaf(state, A, field, 8 * math.sqrt(hats[0]) + abs(R), rule)
        if sides.teacher:
            teachers = sides.levels[0] if R >= 0 else sides.levels[0, ::-1]
            centres = np.array([R * teachers, teachers])
        return average(leaf, hats, m, delta, rule, centres)

    def weight_leaf(self, state: State, A: float, field: float, extent: float, rule: int) -> DiscreteLeaf:
        """The leaf for fields up to `extent`."""
        if not self.referenced:
            return DiscreteLeaf(self.sides.levels, A, field)
        y = math.inf if self.infinite else state[self.exponents[-1]]
        leaf = DiscreteLeaf(self.sides.levels, A, field, state["gamma"], y)
        return leaf._replace(kinks=best_references(leaf)) if self.infinite else leaf


def _hold_mean(side: Callable[[float], Averages], field: float, mean: float, noise: float) -> tuple[float, Averages]:
    """The field that gives the weights their mean, and their averages there.

    Where the mean takes a mixture of two kinds of weight, it steps from one to the other within the `noise` of the
    fields. That can be 1e-8 of the field, and so is too steep to be left to the solver.
    """

    def excess(field: float) -> tuple[float, float, Averages]:
        weights = side(field)
        unit = math.sqrt(sum(weights.gaps) + weights.within)
        return (weights.slope - mean) / unit, weights.curvature / unit, weights

    return rising_root(excess, field, noise or 1.0)
