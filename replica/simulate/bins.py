"""The bins of a histogram of the stabilities, and a rule that averages the theory's density over each."""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from replica.errors import InputError, number
from replica.models.perceptron import Perceptron
from replica.simulate.limits import several
from replica.simulate.perceptron import allowed
from replica.simulate.perceptron.prior import mean_square
from replica.simulate.problem import Array

MAX_BINS = 1000
SHOWN, REACH = 3.5, 12  # in deviations of a random stability: what the default bins cover, and where all density ends
NODES, WEIGHTS = np.polynomial.legendre.leggauss(8)


def edges(model: Perceptron, bins: Any) -> tuple[float, ...]:
    """Those given, checked. By default, bins of about a quarter of a deviation that end where the constraint does."""
    if bins is not None:
        given = tuple(number("bins", value, -1e6, 1e6) for value in several("bins", bins))
        if not 2 <= len(given) <= MAX_BINS + 1 or min(np.diff(given)) <= 0:
            raise InputError("bins", f"give their edges: 2 to {MAX_BINS + 1:,} ascending values, e.g. 0:3:13")
        return given
    deviation, margin = math.sqrt(mean_square(model)), model.margin
    width, high = float(f"{deviation / 4:.2g}"), SHOWN * deviation
    if model.constraint == "half-space":
        low = max(margin, -high)
        steps = low + width * np.arange(math.ceil((max(low, 0) + high - low) / width) + 1)
    else:
        high = {"symmetric": min(margin, high), "outside": margin + high}.get(str(model.constraint), high)
        width = margin / math.ceil(max(margin / width, 4 if model.constraint == "symmetric" else 1))
        count = math.ceil(high / width - 1e-9)
        if count > MAX_BINS // 10:  # too many to follow the constraint
            width, count = high / (MAX_BINS // 10), MAX_BINS // 10
        steps = width * np.arange(-count, count + 1)
    return tuple(float(f"{step:.12g}") for step in steps)


class Rule(NamedTuple):
    """Each node's stability, its weight in the average over its bin, and the number of that bin."""

    nodes: Array
    weights: Array
    owners: Array


def averaging_rule(model: Perceptron, ends: tuple[float, ...]) -> Rule:
    """Gauss and Legendre's, on panels that are narrow and within which the constraint makes no step."""
    deviation = math.sqrt(mean_square(model))
    unit = REACH * allowed.spread(model)  # of a sum at N = REACH², where it can get beyond all the density
    steps = allowed.intervals(model, REACH**2, REACH * deviation * unit).ravel() / unit
    cuts = np.union1d(steps, deviation * np.arange(-REACH, REACH, 0.5))
    panels = []
    for owner, (low, high) in enumerate(pairwise(ends)):
        inside = cuts[(low + 1e-6 * deviation < cuts) & (cuts < high - 1e-6 * deviation)]
        panels += [(a, b - a, high - low, owner) for a, b in pairwise([low, *inside, high])]
    starts, widths, wholes, owners = np.transpose(panels)[:, :, None]
    nodes, weights = starts + widths * (1 + NODES) / 2, widths / wholes * WEIGHTS / 2
    return Rule(nodes.ravel(), weights.ravel(), np.repeat(owners.astype(int), len(NODES)))
