"""The teacher as a student: what its own weights pay on the patterns that it labelled."""

import math
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from replica.models.potentials.patterns import HIGH, LEAST, LOW, STEEPEST

if TYPE_CHECKING:
    from replica.models.model import Model

_legendre = cache(np.polynomial.legendre.leggauss)


def teachers_loss(model: Model, factor: float) -> float:
    """The mean loss of a pattern for weights that are `factor` times the teacher's; infinite if some are forbidden."""
    assert model.labels.teacher
    unit, origin = model.loss.place(model.margin)
    deviation = math.sqrt(model.output_variance(factor**2 * model.labels.teacher.power))
    (nodes, weights), noise, mass, loss = _legendre(64), model.labels.noise, 0.0, 0.0
    for share, _, bias, follow in model.classes:
        mean, chances = factor * bias, (noise, 1 - noise) if follow else (1.0, 1.0)
        for chance, ends in zip(chances, ((mean - 9 * deviation, 0), (0, mean + 9 * deviation)), strict=True):
            spans = np.clip(model.pieces[:, [LOW, HIGH]] * unit + origin, *ends)
            kept = spans[:, 0] < spans[:, 1]
            for piece, (low, high) in zip(model.pieces[kept], spans[kept], strict=True):
                u = low + (high - low) * (nodes + 1) / 2
                density = np.exp(-(((u - mean) / deviation) ** 2) / 2) / (deviation * math.sqrt(2 * math.pi))
                shares = share * chance * (high - low) / 2 * weights * density
                losses = model.loss.loss((u - origin) / unit) if piece[STEEPEST] else piece[LEAST]
                mass, loss = mass + shares.sum(), loss + (shares * losses).sum()
    return float(loss) if mass > 1 - 1e-12 else math.inf
