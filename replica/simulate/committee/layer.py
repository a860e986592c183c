"""The hidden layer: u = σ Σ_k c_k g(s_k/√n) / sqrt(K Var g), where s_k = W_k·ξ_k sums over the n inputs of a unit.

A sum has n + 1 values, each with its place (s + n)/2. So any activation is a table, and needs no compiling.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
lazy from scipy.ndimage import gaussian_filter1d

from replica.errors import InputError
from replica.models.perceptron import Perceptron
from replica.simulate.perceptron import allowed
from replica.simulate.perceptron.prior import chances
from replica.simulate.problem import Array
lazy from replica.models.kernels.activation import activation_of

SLOPE_BLUR = 0.3  # in λ: a unit that is off, but not by much, still learns


def output_weights(model: Perceptron) -> Array:
    """c_k: all +1 for an odd activation, and otherwise +1 for the first half of the units and −1 for the rest."""
    assert model.hidden and model.activation
    fields, g = np.geomspace(1e-3, 20, 200), activation_of(model.activation)
    if np.allclose(g(fields), -g(-fields), rtol=1e-12, atol=0):
        return np.ones(model.hidden)
    if model.hidden % 2:
        raise InputError("hidden", "must be even unless the activation is odd, so that the output weights sum to 0")
    return np.repeat([1.0, -1.0], model.hidden // 2)


def check_committee(model: Perceptron) -> None:
    if model.alphabet != (-1, 1):
        raise InputError("weights", "the simulator's hidden units have ±1 weights")
    if chances(model) is not None:
        raise InputError("prior", "the simulator's hidden units have a uniform prior")
    if model.teacher_weights is not None:
        raise InputError("teacher_weights", "the teacher of a committee machine has ±1 weights, like the student")
    if model.constraint != "half-space":
        raise InputError("constraint", "the simulator's committee machines have the half-space constraint")
    output_weights(model)


@dataclass(frozen=True, eq=False)
class Layer:
    """size: n, the inputs of a unit.
    signs: c_k.
    outputs: g / sqrt(K Var g) at each place.
    low: the least stability allowed. At margin 0 a tie is an error.
    """

    size: int
    signs: Array
    outputs: Array
    low: float

    @property
    def units(self) -> int:
        return len(self.signs)

    @property
    def sums(self) -> Array:
        """s at each place."""
        return np.arange(-self.size, self.size + 1, 2)

    @cached_property
    def quorum(self) -> int:
        """Of sign units, how many must vote rightly if all the others vote wrongly. 0 for any other activation."""
        vote = self.outputs[-1]
        if vote <= 0 or (self.outputs != vote * np.sign(self.sums)).any():
            return 0
        return int(np.clip(math.ceil((self.low / vote + self.units) / 2), 1, self.units))

    @cached_property
    def step(self) -> float:
        """The least output, if all are whole multiples of it, as for sign and ReLU. Otherwise 0."""
        least = abs(self.outputs[self.outputs != 0]).min()
        multiples = self.outputs / least
        return float(least) if multiples.max() < 1e9 and abs(multiples - np.rint(multiples)).max() < 1e-6 else 0.0

    @cached_property
    def smooth_low(self) -> float:
        """`low`, for methods that treat u as continuous: halfway between the last value allowed and the next."""
        return self.step * (math.ceil(self.low / self.step) - 0.5) if self.step else self.low

    @cached_property
    def slopes(self) -> Array:
        """g' at each place, blurred, and scaled to a root mean square of 1."""
        slopes = np.gradient(gaussian_filter1d(self.outputs, SLOPE_BLUR * math.sqrt(self.size) / 2, mode="nearest"))
        square = np.average(slopes**2, weights=np.exp(-(self.sums**2) / (2 * self.size)))
        return slopes / max(math.sqrt(square), 1e-300)


@lru_cache(16)
def layer_of(model: Perceptron, n: int) -> Layer:
    """The layer of `model` with N = `n` weights in all."""
    assert model.hidden and model.activation
    size, left = divmod(n, model.hidden)
    if left:
        near = " or ".join(str(each * model.hidden) for each in (size, size + 1) if each)
        raise InputError("n", f"{model.hidden} hidden units cannot share {n} weights equally, as they could {near}")
    g = activation_of(model.activation)
    outputs = g(np.arange(-size, size + 1, 2) / math.sqrt(size)) / math.sqrt(model.hidden * g.variance)
    if not np.ptp(outputs):
        raise InputError("n", f"with N/K = {size}, this activation gives every pattern the same output")
    signs, low = output_weights(model), float(allowed.intervals(model, 1)[0, 0])
    ends = np.outer(signs, [outputs.min(), outputs.max()])
    if not ends.min(axis=1).sum() < low <= (most := ends.max(axis=1).sum()):
        raise InputError("margin", f"it decides nothing, as the stabilities of this machine lie within ±{most:.4g}")
    return Layer(size, signs, outputs, low)
