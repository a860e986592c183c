"""The Franz–Parisi action and that of stochastic synapses, with nothing rearranged against rounding.

    ∂Φ/∂y = 2γd − Q Q^/2 + q_1 q^_1/2 − y (q_1 q^_1 − q_0 q^_0) − S S^ + S0 S0^ − R R^ + E [f_S] + α E [f_E]

The energetic term gives the conjugates, and with those the entropic term must give back the overlaps.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import log_ndtr, logsumexp, ndtr, ndtri

from replica.models.perceptron import Perceptron
from replica.numerics.solve.outcomes import Solution, State
from replica.theory.verify.integrals import BULK, Array, gaussian_mean, integrate
from replica.theory.verify.kernels import Covariance
from replica.theory.verify.laws import NO_TEACHER, prior_of, teacher_of

_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2
_AROUND = np.array([-40.0, -6, 0, 6, 40])  # breakpoints at a step, in units of its width
_MEANS, _SHARES = np.polynomial.legendre.leggauss(60)  # for ∫ dm on each half of [−1, 1]


class Potential(NamedTuple):
    at: Callable[[Array], tuple[Array, Array, Array]]  # f, f' and f''
    steps: list[float]
    width: float


def energetic_potential(model: Perceptron, margin: float, bias: float, V: float, beta: float) -> Potential:
    """f_E(h) = ln E_z K(h + bias + sqrt(V) z), where K is 1 on an interval, and exp(−β) outside it."""
    low, high = (-margin - bias, margin - bias) if model.constraint == "symmetric" else (margin - bias, math.inf)
    width, inside = math.sqrt(V), math.log1p(-math.exp(-beta))

    def at(h: Array) -> tuple[Array, Array, Array]:
        a, b = (h - low) / width, (high - h) / width
        mass = log_ndtr(np.minimum(a, b))
        if high < math.inf:
            mass += np.log1p(-np.exp(log_ndtr(-np.maximum(a, b)) - mass))
        f, slope, bend = np.logaddexp(inside + mass, -beta), 0.0, 0.0
        for z, sign in ((a, 1), (b, -1))[: 1 + (high < math.inf)]:
            density = np.exp(inside - z * z / 2 - _LOG_ROOT_TWO_PI - f) / width
            slope, bend = slope + sign * density, bend - z * density / width
        return f, slope, bend - slope * slope  # type: ignore[return-value]

    return Potential(at, [end for end in (low, high) if end < math.inf], width)


def _breakpoints(*parts: tuple[Potential, Array, float]) -> Array:
    """In z, for potentials at the fields h + slope · z."""
    around = [(step + each.width * _AROUND - h[:, None]) / slope for each, h, slope in parts for step in each.steps]
    edges = np.hstack([np.tile(BULK, (len(around[0]), 1)), *around])
    return np.hstack([edges, edges.min(axis=1, keepdims=True) - 9, edges.max(axis=1, keepdims=True) + 9])


def likelihood_potential(synapses: Potential, V: float, beta: float) -> Potential:
    """ln E_z P(h + sqrt(V) z)^β, where ln P is the potential of the synapses' own noise. A spline interpolates it."""
    h = np.linspace(-1, 1, 6001) ** 3 * 40 + np.linspace(-3, 3, 6001) + synapses.steps[-1]

    def integrand(owner: Array, z: Array) -> tuple[Array, Array]:
        f, slope, curvature = synapses.at(h[owner] + math.sqrt(V) * z)
        return beta * f - z * z / 2 - _LOG_ROOT_TWO_PI, np.array([slope, slope * slope, curvature])

    f, (slope, square, curvature) = integrate(integrand, _breakpoints((synapses, h, math.sqrt(V))))
    spline = CubicSpline(h, [f, beta * slope, beta * curvature + beta**2 * (square - slope**2)], axis=1)
    return Potential(lambda x: tuple(spline(x)), synapses.steps, math.hypot(synapses.width, math.sqrt(V)))


def _outer(function: Callable[[Array, Array], Array], qr: float, S0: float, q0: float) -> Array:
    """E over the fields (hr, h) with the covariance [[qr, S0], [S0, q_0]], along and across its larger axis."""
    variances, axes = np.linalg.eigh([[qr, S0], [S0, q0]])
    across, along = (axes * np.sqrt(np.maximum(variances, 0))).T

    def at(_: Array, z: Array) -> Array:
        return gaussian_mean(lambda owner, x: function(*(np.outer(along, z[owner]) + np.outer(across, x))), len(z))

    return gaussian_mean(at)[:, 0]


def _labels(model: Perceptron, power: float) -> list[tuple[float, float, float]]:
    """The share of each label before any teacher's likelihood, its sign, and the teacher's bias."""
    level = model.output_level if model.input_level else 0.5
    if level == 0.5:
        return [(2.0 if model.teacher else 1.0, 0.0, 0.0)]
    bias = math.sqrt(power) * float(ndtri(level))
    return [(1.0 if model.teacher else level, 1.0, bias), (1.0 if model.teacher else 1 - level, -1.0, -bias)]


def _label_chance(model: Perceptron, t: Array, deviation: float) -> tuple[Array | float, Array | float]:
    """Where the teacher's field is t of its deviations from the threshold; and the derivative by that field."""
    kept, density = 1 - 2 * model.label_noise, np.exp(-t * t / 2 - _LOG_ROOT_TWO_PI) / deviation
    return (model.label_noise + kept * ndtr(t), kept * density) if model.teacher else (1.0, 0.0)


def _averaged(given: Callable[[float, Array], Array], model: Perceptron) -> Array:
    """Over the teacher's weight T and a standard Gaussian z."""
    values, weights = teacher_of(model) if model.teacher else NO_TEACHER
    return weights @ [gaussian_mean(lambda _, z, T=T: given(T, z))[:, 0] for T in values] / len(values)  # type: ignore[misc]


def _energetic(model: Perceptron, x: State, reference: Callable[[float, float], Potential], power: float) -> State:
    """The averages of G_E, times α. `reference` gives f_r, from its bias and its variance."""
    qr, S0, q0, D, y = x["reference_q"], x["S0"], x["q0"], x["D"], x["y"]
    c, R = (x["S"] - S0) / D, np.array([x["reference_R"], x["R"]]) * bool(model.teacher)
    regression = np.linalg.lstsq([[qr, S0], [S0, q0]], R, rcond=1e-13)[0]  # of the teacher's field on (hr, h)
    deviation, total = math.sqrt(power - regression @ R), 0.0
    for share, sign, teacher_bias in _labels(model, power):
        f_r = reference(sign * x["reference_bias"], x["Vr"])
        f_E = energetic_potential(model, x["margin"], sign * x["bias"], x["V"], x["penalty"])

        def moments(
            hr: Array, h: Array, f_r: Potential = f_r, f_E: Potential = f_E, bias: float = teacher_bias
        ) -> Array:
            def integrand(owner: Array, z: Array) -> tuple[Array, Array]:
                own, (f, w, bend) = f_r.at(hr[owner] + c * D**0.5 * z)[0], f_E.at(h[owner] + D**0.5 * z)
                # f_r can be a near step, so its derivatives are integrated by parts.
                score = (z / D**0.5 - y * w) / c
                return own + y * f - z * z / 2, np.array(
                    [score, w, score * w - bend / c, w * w, f, bend, score * score - (1 / D - y * bend) / c**2]
                )

            a, w, aw, ww, f, bend, aa = integrate(integrand, _breakpoints((f_r, hr, c * D**0.5), (f_E, h, D**0.5)))[1]
            t = (regression[0] * hr + regression[1] * h + bias) / deviation
            chance, density = _label_chance(model, t, deviation)
            return np.array(
                [*(chance * np.array([a * a, a * w, w * w, aw, ww, f, bend, aa, a, w])), density * a, density * w]
            )

        total += share * _outer(moments, qr, S0, q0) * np.array([1] * 8 + [sign] * 2 + [1] * 2)
    names = ("qr", "S0", "q0", "S", "q1", "f", "bend", "Qr", "reference_force", "force", "Rr", "R")
    return dict(zip(names, x["alpha"] * total, strict=True))  # type: ignore[call-overload]


def _through_kernel(model: Perceptron, x: State, reference: Callable[[float, float], Potential]) -> State:
    """The same at the covariances of the outputs, and by the chain rule back to the conjugates of the overlaps."""
    C, Q, Qr, rho, y = Covariance(model.activation), x["Q"], x["reference_Q"], teacher_of(model).power, x["y"]
    # Each conjugate's overlap, and the two norms.
    pairs = {
        "q0": ("q0", Q, Q),
        "q1": ("q1", Q, Q),
        "qr": ("reference_q", Qr, Qr),
        "S": ("S", Q, Qr),
        "S0": ("S0", Q, Qr),
    }
    pairs |= {"R": ("R", Q, rho), "Rr": ("reference_R", Qr, rho)}
    seen = x | {name: float(C(x[name], a, b)) for name, a, b in pairs.values()}
    if model.activation:
        seen |= {"D": seen["q1"] - seen["q0"], "V": float(C(Q, Q, Q)) - seen["q1"]}
        seen["Vr"] = float(C(Qr, Qr, Qr)) - seen["reference_q"] - (seen["S"] - seen["S0"]) ** 2 / seen["D"]
    raw = _energetic(model, seen, reference, float(C(rho, rho, rho)))
    hat = raw | {hat: raw[hat] * float(C(x[name], a, b, 1)) for hat, (name, a, b) in pairs.items()}
    by_a = {hat: 2 * raw[hat] * float(C(x[name], a, b, 0, 1)) for hat, (name, a, b) in pairs.items()}
    by_b = {name: 2 * raw[name] * float(C(x[name], Qr, Q, 0, 1)) for name in ("S", "S0")}
    Q_hat = (raw["bend"] + raw["q1"]) * float(C.by_norm(Q)) + (y - 1) * by_a["q1"] - y * by_a["q0"]
    hat["bend"] = Q_hat + by_a["S"] - by_a["S0"] + by_a["R"] - hat["q1"]
    hat["Qr"] = raw["Qr"] * float(C.by_norm(Qr)) - by_a["qr"] + y * (by_b["S"] - by_b["S0"]) + by_a["Rr"]
    return hat


def _entropic(model: Perceptron, references: tuple[Array, Array, Array], hat: State, x: State) -> State:
    """The averages of G_S. The `references` are their values, what distances are measured from, and their ln dr."""
    (r, anchors, log_measure), y, gamma, D = references, x["y"], x["gamma"], hat["q1"] - hat["q0"]
    A, shifts = gamma - hat["bend"], (hat["S"] - hat["S0"]) * r + gamma * anchors
    W, p = prior_of(model)
    reach = y * math.sqrt(D) * abs(W).max()
    edges = np.concatenate([BULK, np.linspace(-reach - 9, reach + 9, 2 + min(int(reach / 4), 400))])

    def solutions(h: Array) -> Array:
        """Rows of ln E_z exp(y f_S), and of the means of f_S, ⟨W⟩, ⟨W⟩² and ⟨W²⟩ under that."""

        def integrand(owner: Array, z: Array) -> tuple[Array, Array]:
            energies = np.outer(h[owner] + x["mu"] + math.sqrt(D) * z, W) - A * W * W / 2 + np.log(p)
            f = logsumexp(energies, axis=1)
            w, square = (np.exp(energies - f[:, None]) @ np.array([W, W * W]).T).T
            return y * f - z * z / 2, np.array([f, w, w * w, square])

        return np.vstack(integrate(integrand, np.tile(edges, (len(h), 1))))

    def given(T: float, z: Array) -> Array:
        h = T * hat["R"] + math.sqrt(hat["q0"]) * z
        log_mean, f, w, ww, square = solutions(np.add.outer(h, shifts).ravel()).reshape(5, len(z), len(r))
        tracking = hat["S0"] / hat["q0"] if hat["q0"] > 1e-14 else 0.0
        hr = T * hat["Rr"] + tracking * (h - T * hat["R"]) + x["reference_mu"]
        own = log_mean + log_measure - x["Ar"] * r * r / 2 - y * gamma * anchors**2 / 2
        plain = np.array(
            np.broadcast_arrays(
                r, w, r * w, ww, f - gamma * anchors**2 / 2, square, r * r, square - 2 * w * anchors + anchors**2
            )
        )

        def across(owner: Array, noise: Array) -> Array:
            logs = own[owner] + np.outer(hr[owner] + math.sqrt(max(hat["qr"] - tracking * hat["S0"], 0)) * noise, r)
            a, w, *rest = np.einsum("mir,ir->mi", plain[:, owner], np.exp(logs - logsumexp(logs, axis=1)[:, None]))
            return np.array([a * a, a * w, w * w, *rest, a, w, T * a, T * w])

        return gaussian_mean(across, len(z))

    total = _averaged(given, model)
    names = (
        "reference_q",
        "S0",
        "q0",
        "S",
        "q1",
        "f",
        "Q",
        "reference_Q",
        "square",
        "reference_mean",
        "mean",
        "reference_R",
        "R",
    )
    return dict(zip(names, total, strict=True))


def _means() -> tuple[Array, Array, Array]:
    m = np.concatenate([_MEANS - 1, _MEANS + 1]) / 2
    return m, np.sign(m), np.log(np.tile(_SHARES, 2) / 2)


def reference_discrepancies(solution: Solution) -> dict[str, float]:
    """By how much the local entropy is off, and each overlap that the map gives back."""
    action, x = solution.map, solution.values.copy()
    model, (W, p) = action.model.perceptron, prior_of(action.model.perceptron)
    given = action.chart.overlaps(x, action.model.labels.outermost(x).q0)
    x |= {"D": x["dq1"], "Vr": given.residual, "S": x["S0"] + x["covariance"], "q1": x["q0"] + x["dq1"]}
    x["penalty"], synaptic = x["beta"] if action.model.soft else math.inf, "reference_norm" in x

    def reference(bias: float, V: float) -> Potential:
        if not synaptic:
            penalty = x["reference_beta"] if action.reference.soft else math.inf
            return energetic_potential(model, x["reference_margin"], bias, V, penalty)
        noise = energetic_potential(model, x["margin"], bias, 1 - x["reference_norm"], math.inf)
        return likelihood_potential(noise, V, x["reference_beta"])

    hat = _through_kernel(model, x, reference)
    x["Ar"] = x["reference_stiffness"] if synaptic else hat["qr"] - hat["Qr"]
    found = _entropic(model, _means() if synaptic else (W, W, np.log(p)), hat, x)
    A, y, mean = -hat["bend"], x["y"], found["reference_mean"] if model.mean_weight is None else model.mean_weight
    local = 2 * x["gamma"] * x["distance"] - x["Q"] * (hat["q1"] - A) / 2 + x["q1"] * hat["q1"] / 2 - x["mu"] * mean
    local += -y * (x["q1"] * hat["q1"] - x["q0"] * hat["q0"]) - x["S"] * hat["S"] + x["S0"] * hat["S0"]
    local += found["f"] + hat["f"] - x["R"] * hat["R"]
    misses = {name: (found[name] - x[name]) / x["Q"] for name in found.keys() & x.keys()}
    misses |= {"local_entropy": local - x["local_entropy"], "distance": found["square"] / 4 - x["distance"]}
    misses |= {name: hat[name] * math.sqrt(x["V"]) for name in ("force", "reference_force")}
    misses["mean"] = (found["mean"] - mean) * (model.input_level is not None)
    return {name: abs(float(miss)) for name, miss in misses.items()}


def stochastic_discrepancies(solution: Solution) -> dict[str, float]:
    """The same for the RS action of stochastic synapses, φ = −q* Q^/2 + q_0 q^_0/2 − R R^ + G_S + α G_E."""
    model, x = solution.map.model.perceptron, solution.values
    q0, R, norm, E, power = x["q0"], x["R"], x["norm"], np.zeros(4), teacher_of(model).power
    for share, sign, teacher_bias in _labels(model, power):
        noise = energetic_potential(model, x["margin"], sign * x["bias"], 1 - norm, math.inf)
        potential = likelihood_potential(noise, norm - q0, x["beta"])

        def patterns(_: Array, z: Array, f_E: Potential = potential, bias: float = teacher_bias) -> Array:
            (f, slope, _), deviation = f_E.at(q0**0.5 * z), math.sqrt(power - (R * R / q0 if R else 0))
            t = ((R / q0**0.5 if R else 0) * z + bias) / deviation
            chance, density = _label_chance(model, t, deviation)
            return np.array([chance * f, chance * slope**2, density * slope, chance * slope])

        E += x["alpha"] * share * gaussian_mean(patterns)[:, 0] * [1, 1, 1, sign]
    (m, _, log_measure), (G_E, q_hat, R_hat, force) = _means(), E

    def weights(T: float, z: Array) -> Array:
        energies = np.outer(R_hat * T + q_hat**0.5 * z, m) - x["A"] * m * m / 2 + log_measure
        f = logsumexp(energies, axis=1)
        mean, square = (np.exp(energies - f[:, None]) @ np.array([m, m * m]).T).T
        return np.array([f, mean * mean, square, T * mean])

    G_S, new_q0, new_norm, new_R = _averaged(weights, model)
    phi = -norm * (q_hat - x["A"]) / 2 + q0 * q_hat / 2 - R * R_hat + G_S + G_E
    misses = {"phi": phi - x["phi"], "q0": new_q0 - q0, "norm": new_norm - norm, "R": new_R - R, "bias": force}
    return {name: abs(float(miss)) for name, miss in misses.items()}
