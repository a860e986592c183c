"""The ceiling of a window such as |u| ≤ κ, at y = ∞: a centre that puts every pattern in the middle of it.

    local_entropy = 2γd + A V/2 + max over r and μ of ln Σ_W p(W) exp(−A (W − μ)²/2 − γ (W − r)²/2) + α f_E(0)

with A = −α f_E″(0). With no breaking, δ is infinite there, and this is the solution wherever α < 2/π and the best
centres are a pair ±μ. One step of breaking is then that of a random energy model: it has m_1 = s / (μ² |f_E″|), and
lowers the value by α / 2m_1, if s is large, where α (ln s − 1) = 2 ln 2 − ln(1 − AV) − AV.
"""

import math

import numpy as np

from replica.models.model import Model
from replica.numerics.solve.outcomes import Solution, State
from replica.numerics.solve.solver import Method, polish
from replica.numerics.solve.start import settle
from replica.numerics.solve.system import System, real

CENTRING_LOAD = 2 / math.pi
CENTRED = "the centre puts every pattern in the middle of its window"


def centring_exponent(model: Model, state: State, q: float) -> float:
    """m_1, if the solutions around one centre have the overlap q."""
    alpha, curvature = state["alpha"], -model.annealed(state, state["V"]).curvature
    give = min(alpha * curvature * state["V"], 0.5)
    log_s = 1 + (2 * math.log(2) - math.log1p(-give) - give) / alpha
    return math.exp(min(log_s, 200.0)) / (q * curvature + 1e-200)


class _Ceiling:
    """The map of V and γ. It also gives m_1, the `loss` that goes with it, and a bound on the `doubt` about that."""

    main, costly = "local_entropy", False
    multipliers: tuple[str, ...] = ("gamma",)

    def __init__(self, model: Model, gamma: float) -> None:
        """The sign of this γ says whether the reference attracts. In a gap, the solution has the other."""
        self.model, self.sign, self.scales = model, math.copysign(1, gamma), model.scales | {"gamma": real(abs(gamma))}

    def __call__(self, state: State, rule: int) -> State:
        alpha, gamma, (W, log_prior) = state["alpha"], state["gamma"], self.model.prior.table
        patterns = self.model.annealed(state, state["V"], rule=rule)
        A, r = -alpha * patterns.curvature, W[len(W) // 2 :, None]
        mean = self.sign * r
        for _ in range(12):  # Newton's method on μ = ⟨W⟩, for each reference
            exponents = log_prior - (A * (W - mean) ** 2 + gamma * (W - r) ** 2) / 2
            logs = np.logaddexp.reduce(exponents, axis=1, keepdims=True)
            shares = np.exp(exponents - logs)
            shift, V = ((shares * (W - mean) ** power).sum(axis=1, keepdims=True) for power in (1, 2))
            mean = mean + shift / np.maximum(1 - A * (V - shift**2), 0.2)
        best, *rivals = np.argsort(-(logs + 1e-14 * (r == r[0]))[:, 0])  # the most central wins a tie
        found = {"V": V[best, 0], "distance": shares[best] @ (W - r[best]) ** 2 / 4, "q1": mean[best, 0] ** 2}
        found["local_entropy"] = 2 * gamma * state["distance"] + A * state["V"] / 2 + logs[best, 0]
        found = {name: float(value) for name, value in found.items()}
        found["local_entropy"] += alpha * patterns.value
        found |= {"price": -alpha * patterns.value, "energy": alpha * patterns.cost, "Q": found["q1"] + found["V"]}
        found["replicon"] = 1 - alpha * patterns.within_squared * found["V"] ** 2
        found["m1"] = m = centring_exponent(self.model, state, found["q1"])
        lead = float(logs[best, 0] - logs[rivals[0], 0]) if rivals else math.inf
        found["loss"] = alpha / (2 * m)
        neglected = math.exp(-1 - 2 * math.log(2) / alpha) + 1 / m + math.exp(-m * abs(lead) / 2)
        found["doubt"] = found["loss"] * min(1.0, 10 * neglected)
        return found


def ceiling(model: Model, guess: State, method: Method) -> Solution | None:
    """The ceiling around a free reference, from a guess of γ and V."""
    system = System(_Ceiling(model, guess["gamma"]), guess, {"V": "V", "gamma": "distance"})
    state = settle(system, guess)
    return polish(system, state, method) if state else None
