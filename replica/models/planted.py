"""The teacher as a student: what its own weights pay on the patterns that it labelled."""

import math
from functools import cache

import numpy as np

from replica.models.labels import PatternClass
from replica.models.losses import Loss
from replica.models.potentials.patterns import HIGH, LEAST, LOW, STEEPEST
from replica.numerics import Array

_legendre = cache(np.polynomial.legendre.leggauss)


def teachers_loss(
    loss: Loss, pieces: Array, margin: float, classes: list[PatternClass], noise: float, factor: float, deviation: float
) -> float:
    """The mean loss of a pattern for weights that are `factor` times the teacher's; infinite if some are forbidden.

    Their output has this `deviation`, and a share `noise` of the labels is flipped.
    """
    unit, origin = loss.place(margin)
    (nodes, weights), mass, total = _legendre(64), 0.0, 0.0
    for share, _, bias, follow in classes:
        mean, chances = factor * bias, (noise, 1 - noise) if follow else (1.0, 1.0)
        for chance, ends in zip(chances, ((mean - 9 * deviation, 0), (0, mean + 9 * deviation)), strict=True):
            spans = np.clip(pieces[:, [LOW, HIGH]] * unit + origin, *ends)
            kept = spans[:, 0] < spans[:, 1]
            for piece, (low, high) in zip(pieces[kept], spans[kept], strict=True):
                u = low + (high - low) * (nodes + 1) / 2
                density = np.exp(-(((u - mean) / deviation) ** 2) / 2) / (deviation * math.sqrt(2 * math.pi))
                shares = share * chance * (high - low) / 2 * weights * density
                losses = loss.loss((u - origin) / unit) if piece[STEEPEST] else piece[LEAST]
                mass, total = mass + shares.sum(), total + (shares * losses).sum()
    return float(total) if mass > 1 - 1e-12 else math.inf
