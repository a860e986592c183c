"""Each algorithm's default schedule on patterns.

The values were found by trial on random instances. A short attempt starts near the values at which the weights
freeze, which is enough for an easy instance. A long one starts earlier and lingers where a hard instance is decided.
"""

import math

import numpy as np

from replica.simulate.perceptron.instance import Instance
from replica.simulate.problem import Array, Schedule


def line(steps: int, *values: float, knee: float = 0.85) -> Array:
    """From the first value to the last; with three, through the middle one at the `knee`."""
    return np.interp(np.arange(steps) / max(steps - 1, 1), [0, knee, 1] if len(values) == 3 else [0, 1], values)


def blend(steps: int, short: tuple[int, float], long: tuple[int, float]) -> float:
    """A value between those of a short and a long attempt, each given as (steps, value)."""
    return float(np.interp(math.log(steps), np.log([short[0], long[0]]), [short[1], long[1]]))


def _reinforcement(steps: int) -> Array:
    """A long attempt begins as plain BP, which finds a teacher at a lower α than reinforcement does."""
    plain = steps // 16 if steps > 250 else 0
    start, knee = blend(steps, (36, 0.7), (700, 0.25)), blend(steps, (36, 1.04), (3000, 0.38))
    return np.concatenate([np.zeros(plain), line(steps - plain, start, knee, 1.1)])


def focusing(steps: int) -> Array:
    gamma = line(steps, blend(steps, (150, 0.8), (1000, 0.65)), blend(steps, (150, 2.4), (3000, 1.2)), 4, knee=0.7)
    return np.column_stack([gamma, line(steps, 3, 3, 60, knee=0.7)])


def _scoping(steps: int) -> Array:
    stages = min(max(round(math.sqrt(steps)), 2), steps)
    return np.geomspace(0.3, 3, stages)[np.arange(steps) * stages // steps]


def annealing(steps: int, loss: str | None) -> Array:
    if loss in ("linear", "errors", "quadratic"):
        return line(steps, 0.7, 3, 6)
    return line(steps, blend(steps, (100, 4), (3000, 2.5)), blend(steps, (100, 12), (3000, 7)), 30)


def replicated_annealing(steps: int, loss: str | None, scale: float) -> Array:
    beta = line(steps, 1, 6) if loss == "cross-entropy" else line(steps, 0.5, 1.6, 4) / scale
    return np.column_stack([beta, line(steps, blend(steps, (300, 1.85), (5000, 1)), 4.2, 6)])


def coupling(steps: int, scale: float) -> Array:
    return np.column_stack([scale * line(steps, blend(steps, (80, 2), (2000, 0.7)), 3, 5), line(steps, 1, 3)])


def _drift(steps: int) -> Array:
    """CP+R's drift outruns the correction of the last few errors, so it has to stop before the end."""
    return np.interp(
        np.arange(steps) / steps, [0, 0.5, 0.6, 1], [blend(steps, (300, 0.1), (3000, 0.06)), 0.09, 0.005, 0]
    )


def default(patterns: Instance, algorithm: str, loss: str | None) -> Schedule:
    size = max(math.log(patterns.n / 1000) / math.log(4), 0)  # larger instances want slightly slower attempts
    scale = math.sqrt(patterns.n / 1000)  # of a pattern's field
    match algorithm:
        case "rbp":
            # For the plain model, skip the attempts that are too quick for this α.
            plain = patterns.spins and patterns.model.margin == 0 and not patterns.model.teacher
            first = np.interp(patterns.alpha, [0.62, 0.7, 0.74], [36, 90, 400]) if plain else 36
            return Schedule(_reinforcement, round(first * (1 + size / 2)), budget=12_000, growth=2)
        case "fbp":
            return Schedule(focusing, 150, budget=12_000, damping=0.85)
        case "edmc":
            return Schedule(_scoping, 200, budget=3000, damping=0.3)
        case "sa":
            return Schedule(lambda steps: annealing(steps, loss), 100, budget=12_000)
        case "rsa":
            return Schedule(lambda steps: replicated_annealing(steps, loss, scale), 300, budget=5000)
        case "rsgd":
            return Schedule(lambda steps: coupling(steps, scale), 80, budget=3000)
        case "sbpi":
            return Schedule(lambda steps: line(steps, blend(steps, (200, 0.3), (2000, 0.2)), 0.32), 200, budget=8000)
        case "cpr":
            return Schedule(_drift, 300, budget=8000)
        case "stochastic":
            return Schedule(lambda steps: line(steps, blend(steps, (100, 0.5), (3000, 0.03)), 0.5, 2), 100, 8000)
    return Schedule(np.zeros, 1, budget=1000, damping=0.2)  # bp, which has only a limit, and exact
