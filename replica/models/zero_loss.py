"""Below its capacity, the ground states of a loss that vanishes are the solutions of a hard constraint."""

from dataclasses import replace

import numpy as np

from replica.models.model import Model
from replica.models.perceptron import Perceptron
from replica.models.potentials.patterns import HIGH, LEAST, LOW, STEEPEST, STEPS


def at_zero_loss(model: Perceptron) -> Perceptron | None:
    """The model whose constraint is that the loss is 0, if that is its least value, and between two of its steps."""
    if isinstance(model.constraint, str):
        return None if model.loss == "cross-entropy" else replace(model, loss=None)
    pieces = Model(model).pieces
    free = ~pieces[:, [LEAST, STEEPEST]].any(axis=1)
    # A loss that only underflows to 0 has no step there.
    bounded = np.append(pieces[1:, STEPS] > 0, True) & ((pieces[:, STEPS] > 0) | np.isinf(pieces[:, LOW]))
    nowhere_negative = model.constraint.loss(pieces[:, [LOW, HIGH]].clip(-1e6, 1e6).mean(axis=1)).min() >= 0
    return replace(model, constraint=model.constraint.zeros) if (free & bounded).any() and nowhere_negative else None
