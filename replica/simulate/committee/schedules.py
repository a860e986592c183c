"""Each algorithm's default schedule on a committee machine. The values were found by trial on random instances."""

import math

import numpy as np

from replica.simulate.committee.instance import Instance
from replica.simulate.perceptron.schedules import annealing, blend, coupling, focusing, line, replicated_annealing
from replica.simulate.problem import Array, Schedule


def _reinforcement(steps: int) -> Array:
    return line(steps, blend(steps, (60, 0.6), (2000, 0.2)), blend(steps, (60, 1.0), (3000, 0.5)), 1.1)


def default(patterns: Instance, algorithm: str, loss: str | None) -> Schedule:
    scale = math.sqrt(patterns.layer.size / 1000)  # of a unit's sum
    match algorithm:
        case "rbp":
            return Schedule(_reinforcement, 60, budget=12_000, damping=0.3)
        case "fbp":
            return Schedule(focusing, 150, budget=12_000, damping=0.85)
        case "sa":
            return Schedule(lambda steps: annealing(steps, loss), 100, budget=12_000)
        case "rsa":
            whole = math.sqrt(patterns.n / 1000)
            return Schedule(lambda steps: replicated_annealing(steps, loss, whole), 300, budget=5000)
        case "rsgd":
            return Schedule(lambda steps: coupling(steps, scale), 80, budget=3000)
    return Schedule(np.zeros, 1, budget=1000, damping=0.3)  # bp, which has only a limit, and exact
