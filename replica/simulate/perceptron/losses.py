"""The losses of `replica.models.shortfall`, compiled, for a field that falls short of its interval by so much.

The cross-entropy is the theory's. The linear and the quadratic loss count the shortfall in steps of one weight, from
half a step inside the interval's end, which for ±1 weights is the last sum allowed. That only rescales β.
"""

import math
from typing import NamedTuple

import numpy as np

from replica.models.perceptron import Perceptron
from replica.models.shortfall import LOSSES, SHARPNESS
from replica.simulate.special import HALF, ONE, ZERO, f32, inlined, softplus

KINDS = tuple(LOSSES)
ERRORS, LINEAR, QUADRATIC, CROSS_ENTROPY = map(KINDS.index, ("errors", "linear", "quadratic", "cross-entropy"))


class Loss(NamedTuple):
    kind: int
    slope: np.float32


def loss_of(model: Perceptron, n: int, loss: str | None, sharpness: float | None) -> Loss:
    """By default the cross-entropy. Where the model says nothing of it, λ is scaled to the steps of the alphabet."""
    kind, step = KINDS.index(loss or "cross-entropy"), np.ptp(model.alphabet) / (len(model.alphabet) - 1)
    sharpness = sharpness or model.sharpness or SHARPNESS * (1 if model.loss == "cross-entropy" else 2 / step)
    return Loss(kind, f32(2 * sharpness / math.sqrt(n) if kind == CROSS_ENTROPY else 1 / step))


@inlined
def cost(kind: int, excess: np.float32) -> np.float32:
    """The loss of this `kind`, for the shortfall times `Loss.slope`."""
    if kind == CROSS_ENTROPY:
        return softplus(excess)
    steps = excess + HALF
    price = ONE if kind == ERRORS else steps if kind == LINEAR else HALF * steps * steps
    return price if excess > ZERO else ZERO
