"""The action and its saddle-point equations as a textbook has them, with nothing rearranged against rounding.

    φ = −Q Q^/2 + (1/2) Σ_j (m_{j+1} − m_j) q_j q^_j − (δ q^_k + δ^ q_k)/2 − R R^ + 2γd − μ·mean + G_S + α G_E

The patterns' side gives the conjugates, and with those the weights' side must give back the overlaps.
"""

from itertools import accumulate
from typing import NamedTuple

from replica.theory.actions.parisi import ParisiAction
from replica.theory.actions.rsb import RSBSolution
from replica.theory.verify import potentials
from replica.theory.verify.kernels import Covariance
from replica.theory.verify.laws import NO_TEACHER, Law, prior_of, teacher_of
from replica.theory.verify.levels import (
    COST,
    CURVATURE,
    CURVATURE_SQUARED,
    EXCESS,
    LEVELS,
    SLOPE,
    Function,
    Level,
    Node,
    Real,
    mp,
)

Numbers = dict[str, Real]


class Evaluation(NamedTuple):
    results: Numbers
    residuals: Numbers  # of each equation, under the name of the unknown that it determines


class _Side(NamedTuple):
    """The averages of one side. Those by level begin with the outermost."""

    potential: list[Real]
    f: list[Real]
    slope_squared: list[Real]
    teacher: Real  # ∂G_E/∂R, or ⟨T f_S'⟩


def saddle_point(proof: RSBSolution) -> Numbers:
    """The parameters and unknowns of a solution."""
    state, values, _, action = proof.solution
    found = {name: state.get(name, 0.0) for name in ("alpha", "beta", "margin", "distance", "gamma", "R", "bias")}
    found |= {name: state[name] for name in action.exponents}
    found |= {name: max(values[name], 0.0) for name in action.dq}
    found["V"] = state["V"] if "V" in action.pairs.values() else 2 * state["distance"]
    # The ground states of a hard constraint are those of the soft one, at the β where it freezes.
    found["penalty"] = state["beta"] if action.model.soft or values["energy"] > 0 else mp.inf
    found["delta"] = values["delta"] if action.infinite else 0.0
    found["pull"] = values["pull"] if action.coupling == "pull" else 0.0
    return {name: mp.mpf(value) for name, value in (found | {"A": values["A"], "field": values["mu"]}).items()}


def _climb(
    action: ParisiAction, potential: potentials.Potential, gaps: list[Real], m: list[Real], delta: Real
) -> Function:
    """f_0, from the potential."""
    function = potentials.maximised(potential, delta) if action.infinite else potentials.summed(potential, m[-1])
    for j in range(action.depth, 0, -1):
        function = Level(function, gaps[j], m[j]).outer()
    return function


def _side(shares: list[Real], parts: list[list[Real]]) -> _Side:
    """The sum of lists of moments, each of which ends with the teacher's."""
    *moments, teacher = (mp.fdot(shares, column) for column in zip(*parts, strict=True))
    return _Side(moments[:LEVELS], moments[LEVELS::2][::-1], moments[LEVELS + 1 :: 2][::-1], teacher)


def _taught(function: Function, q0: Real, R: Real, power: Real, bias: Real, noise: float) -> Function:
    """The moments times the chance that the teacher gives this label, and then f times its derivative by R."""

    def chance(h: Real, R: Real) -> Real:
        slope = R / q0 if q0 else 0
        return noise + (1 - 2 * noise) * mp.ncdf((slope * h + bias) / mp.sqrt(power - slope * R))

    def at(h: Real) -> Node:
        (value, moments), step = function.at(h), mp.sqrt(q0 * power) / 10**12
        below, above = chance(h, R - step), chance(h, R + step)
        share = (below + above) / 2
        return Node(value, [*(share * moment for moment in moments), step and value * (above - below) / (2 * step)])

    return Function(at, function.reach, [(h, jump * chance(h, R)) for h, jump in function.corners])


def _patterns(action: ParisiAction, x: Numbers, gaps: list[Real], m: list[Real], power: Real) -> tuple[_Side, Real]:
    """The patterns' side, and Σ P(σ) σ ⟨f_E'⟩. The gaps, V, δ, R and the teacher's `power` are those of the outputs."""
    model = action.model.perceptron
    level = mp.mpf(model.output_level if model.input_level else 0.5)
    labels = [(0, mp.one)] if level == 0.5 else [(1, level), (-1, 1 - level)]
    low, high = (-x["margin"], x["margin"]) if model.constraint == "symmetric" else (x["margin"], mp.inf)
    shares, parts = [], []
    for sign, share in labels:
        ends = low - sign * x["bias"], high - sign * x["bias"]
        potential = (
            potentials.jammed_pattern(*ends, x["V"])
            if action.jammed
            else potentials.pattern(*ends, x["V"], x["penalty"])
        )
        function = _climb(action, potential, gaps, m, x["delta"])
        if model.teacher:
            bias = sign * mp.sqrt(2 * power) * mp.erfinv(2 * level - 1)
            function, share = (
                _taught(function, gaps[0], x["R"], power, bias, model.label_noise),
                mp.mpf(2) / len(labels),
            )
        shares.append(share)
        parts.append(Level(function, gaps[0], 0).average(mp.zero).moments + [0] * (not model.teacher))
    force = mp.fdot(shares, [sign * part[SLOPE] for (sign, _), part in zip(labels, parts, strict=True)])
    return _side(shares, parts), force


def _weights(function: Function, q0_hat: Real, R_hat: Real, teacher: Law) -> _Side:
    level = Level(function, q0_hat, 0)
    parts = [[*(moments := level.average(R_hat * T).moments), T * moments[SLOPE]] for T in map(mp.mpf, teacher.values)]
    return _side([mp.mpf(p) / len(parts) for p in teacher.weights], parts)


def _differences(values: list[Real]) -> list[Real]:
    return [value - before for before, value in zip([0, *values], values, strict=False)]


def evaluate(action: ParisiAction, x: Numbers) -> Evaluation:
    model, k, alpha, V = action.model.perceptron, action.depth, x["alpha"], x["V"]
    alphabet, p = ([mp.mpf(each) for each in row] for row in prior_of(model))
    gaps, m = [x[name] for name in action.dq], [mp.zero, *(x[name] for name in action.exponents)]
    q = list(accumulate(gaps))
    Q = q[k] + V

    # The patterns see the covariances C of the overlaps, which for the perceptron are the overlaps themselves.
    C, norm, rho = Covariance(model.activation), q[k] if action.jammed else Q, mp.mpf(teacher_of(model).power)
    *seen, width = C.gaps(gaps, 0 if action.jammed else V)
    by_q, bend = [C(each, norm, norm, 1) for each in q], C(q[k], norm, norm, 2)
    outputs = {"V": by_q[k] * V if action.jammed else width, "delta": by_q[k] * x["delta"], "R": C(x["R"], norm, rho)}
    E, force = _patterns(action, x | outputs, seen, m, C(rho, rho, rho))
    F = E.slope_squared
    q_hat = [alpha * slope * square for slope, square in zip(by_q, F, strict=True)]
    delta_hat = alpha * (by_q[k] * E.potential[EXCESS] + bend * x["delta"] * F[k])
    R_hat = alpha * C(x["R"], norm, rho, 1) * E.teacher
    Q_hat = (E.potential[CURVATURE] + F[k]) * C.by_norm(norm) + 2 * E.teacher * C(x["R"], norm, rho, 0, 1)
    Q_hat -= 2 * mp.fsum(step * F[j] * C(q[j], norm, norm, 0, 1) for j, step in enumerate(_differences([*m[1:], 1])))
    Q_hat += 2 * (E.potential[EXCESS] * C(q[k], norm, norm, 0, 1) + x["delta"] * F[k] * C(q[k], norm, norm, 1, 1))
    A = q_hat[k] - alpha * Q_hat
    if action.infinite:
        delta_hat, A = delta_hat + x["pull"], A + x["pull"]
    else:
        q_hat[k], A = q_hat[k] + x["pull"], A + m[k] * x["pull"]
    if model.spherical:
        A = x["A"]
        potential = potentials.spherical_weight(A, x["field"])
    else:
        potential = potentials.weight(alphabet, p, A, x["field"], x["gamma"] if action.referenced else None)
    hats = _differences(q_hat)
    S = _weights(
        _climb(action, potential, hats, m, delta_hat),
        hats[0],
        R_hat,
        teacher_of(model) if model.teacher else NO_TEACHER,
    )

    phi = -Q * (q_hat[k] - A) / 2 - (x["delta"] * q_hat[k] + delta_hat * q[k]) / 2 + S.f[0] + alpha * E.f[0]
    phi += mp.fsum(step * q[j] * q_hat[j] for j, step in enumerate(_differences([*m[1:], 1]))) / 2
    phi -= x["R"] * R_hat + x["field"] * (model.mean_weight or 0)
    phi += 2 * x["gamma"] * x["distance"] if action.referenced else 0
    # m ∂φ/∂m, where q_j q^_j − q_{j−1} q^_{j−1} takes the new q_{j−1}, so that its residual is not multiplied by m.
    slopes = {
        j: S.f[j]
        - S.f[j - 1]
        + alpha * (E.f[j] - E.f[j - 1])
        - m[j] * (gaps[j] * q_hat[j] + S.slope_squared[j - 1] * hats[j]) / 2
        for j in range(1, k + 1)
    }

    results = {"phi": phi, "energy": alpha * E.potential[COST]}
    results["replicon"] = (
        1 - alpha * (by_q[k] ** 2 * E.potential[CURVATURE_SQUARED] + bend * F[k]) * S.potential[CURVATURE_SQUARED]
    )
    results["entropy"] = phi + x["beta"] * results["energy"] - (0 if action.referenced else S.potential[COST])
    results["local_entropy"] = phi + (slopes[k] if action.coupled_level else 0)
    results["member_entropy"] = results["entropy"] + (1 - m[k]) * slopes.get(k, 0)
    results |= {f"m{j}": slope for j, slope in slopes.items()}

    residuals = {name: (new - x[name]) / Q for name, new in zip(action.dq, _differences(S.slope_squared), strict=True)}
    residuals["V"] = S.potential[CURVATURE] / V - 1
    residuals |= {f"m{j}": slopes[j] for j in action.solved}
    if action.infinite:
        residuals["delta"] = (S.potential[EXCESS] - x["delta"]) / (V + x["delta"])
    if action.referenced:
        residuals["gamma"] = S.potential[COST] / (4 * x["distance"]) - 1
    if model.teacher:
        residuals["R"] = (S.teacher - x["R"]) / Q
    if action.model.biased:
        residuals["bias"] = alpha * force * mp.sqrt(V)
    if model.mean_weight is not None:
        residuals["field"] = (S.potential[SLOPE] - model.mean_weight) / mp.sqrt(Q)
    if model.spherical:
        residuals["A"] = (q[k] if action.jammed else Q) - 1
    return Evaluation(results, residuals)
