"""Update rules. Each takes one gradient a step, so equal epochs mean equal numbers of gradients."""

import math
from collections.abc import Callable

import numpy as np

from replica.simulate.deep.settings import Settings
from replica.simulate.deep.weights import Weights
from replica.simulate.problem import Array

AVERAGING = 0.25  # the weight of the newest point in the inner loop's running mean
FOLLOWING = 0.9  # how far the centre moves towards the mean of the copies


class Natural:
    """The natural gradient: m ← m − η (1 − m²) g."""

    def __init__(self, weights: Weights, settings: Settings) -> None:
        self.weights, self.settings = weights, settings
        self.state = [weights]  # all that a checkpoint must hold, the answer first

    def probe(self, step: int) -> Weights:
        """Where the gradient of this step is to be taken."""
        return self.weights

    def update(self, step: int, gradient: Array, rate: float, rng: np.random.Generator) -> None:
        self.weights.descend(gradient, rate, self.settings.bound)

    def approach(self, target: Array, share: float) -> None:
        for weights in self.state:
            weights.approach(target, share)


class EntropySgd(Natural):
    """Ascent of the local entropy, whose gradient is γ(μ − m), with μ the mean of a Langevin walk tied to m.

    Each step:       x ← x − η (1 − x²) g + √(2ηT (1 − x²)) ξ + γ (m − x);   μ ← μ + AVERAGING (x − μ)
    Every L steps:   m, x ← μ
    """

    def __init__(self, weights: Weights, settings: Settings) -> None:
        super().__init__(weights, settings)
        self.walker, self.average = weights.copy(), weights.copy()
        self.state += [self.walker, self.average]

    def probe(self, step: int) -> Weights:
        return self.walker

    def update(self, step: int, gradient: Array, rate: float, rng: np.random.Generator) -> None:
        self.walker.descend(gradient, rate, self.settings.bound)
        self.walker.diffuse(math.sqrt(2 * rate * self.settings.temperature), self.settings.bound, rng)
        self.walker.approach(self.weights.mean, self.settings.tether)
        self.average.approach(self.walker.mean, AVERAGING)
        if (step + 1) % self.settings.period == 0:
            self.weights.assign(self.average.mean)
            self.walker.assign(self.average.mean)


class Elastic(Natural):
    """y copies take turns of L steps, each by its own `rule`. The answer is their centre c.

    After every round:   c ← c + FOLLOWING (mean of the copies − c);   each copy x ← x + λ (c − x)
    """

    def __init__(self, weights: Weights, settings: Settings, rule: type[Natural] = Natural) -> None:
        super().__init__(weights, settings)
        self.copies = [rule(weights.copy(), settings) for _ in range(settings.replicas)]
        self.state += [part for copy in self.copies for part in copy.state]

    def _whose_turn(self, step: int) -> Natural:
        return self.copies[step // self.settings.period % len(self.copies)]

    def probe(self, step: int) -> Weights:
        return self._whose_turn(step).probe(step)

    def update(self, step: int, gradient: Array, rate: float, rng: np.random.Generator) -> None:
        self._whose_turn(step).update(step, gradient, rate, rng)
        if (step + 1) % (self.settings.period * len(self.copies)) == 0:
            self.weights.approach(np.mean([copy.weights.mean for copy in self.copies], axis=0), FOLLOWING)
            for copy in self.copies:
                copy.approach(self.weights.mean, self.settings.coupling)


RULES: dict[str, Callable[[Weights, Settings], Natural]] = {
    "natural": Natural,
    "elastic": Elastic,
    "entropy-sgd": EntropySgd,
    "parle": lambda weights, settings: Elastic(weights, settings, EntropySgd),
}


def points_kept(settings: Settings) -> int:
    """How many sets of weights the optimizer keeps."""
    return len(RULES[settings.optimizer](Weights(np.zeros(1, np.float32), (1, 1)), settings).state)
