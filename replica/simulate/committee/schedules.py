"""Each algorithm's default schedule on a committee machine. The values were found by trial on random instances."""

import math

import numpy as np

from replica.simulate.committee.instance import Instance
from replica.simulate.perceptron.schedules import annealing, coupling, focusing, line, replicated_annealing
from replica.simulate.problem import Array, Schedule


def _reinforcement(steps: int) -> Array:
    lengths = np.log([50, 150, 1500])
    start, knee = (float(np.interp(math.log(steps), lengths, ends)) for ends in ([0.9, 0.5, 0.3], [1.1, 0.9, 0.5]))
    return line(steps, start, knee, 1.2)


def default(patterns: Instance, algorithm: str, loss: str | None) -> Schedule:
    layer = patterns.layer
    match algorithm:
        case "rbp":
            # Skip the attempts that are too quick for this α.
            first = round(np.interp(patterns.alpha, [0.3, 0.5, 0.6], [50, 150, 400]))
            return Schedule(_reinforcement, first, budget=12_000, damping=0.3)
        case "fbp":
            return Schedule(focusing, 150, budget=12_000, damping=0.85)
        case "sa":
            return Schedule(lambda steps: annealing(steps, loss), 100, budget=12_000)
        case "rsa":
            scale = math.sqrt(patterns.n / 1000 * (layer.units if layer.quorum else 1))  # of a pattern's field
            return Schedule(lambda steps: replicated_annealing(steps, loss, scale), 300, budget=5000)
        case "rsgd":
            return Schedule(lambda steps: coupling(steps, math.sqrt(layer.size / 2000)), 80, budget=3000)
    return Schedule(np.zeros, 1, budget=1000, damping=0.3)  # bp, which has only a limit, and exact
