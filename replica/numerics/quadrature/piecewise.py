"""A costly function as Chebyshev series on panels, to be integrated against many cheap ones."""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np
from numpy.polynomial import chebyshev, legendre

from replica.numerics import Array

_TERMS = 20
_NODES = chebyshev.chebpts1(_TERMS)
_TRANSFORM = np.linalg.inv(chebyshev.chebvander(_NODES, _TERMS - 1))
_GAUSS = legendre.leggauss(_TERMS)
_FINEST = 1e-12  # the share of the widest panel below which none is halved


class Piecewise:
    """A vector-valued `function` that is smooth on each of the ascending `spans`, and 0 elsewhere.

    Panels are halved until the last terms of the last component integrate to less than the `tolerance`. Their sum is
    the `error`.
    """

    def __init__(self, function: Callable[[float], Array], spans: Array, widest: float, tolerance: float) -> None:
        edges = (np.linspace(low, high, math.ceil((high - low) / widest) + 1) for low, high in spans)
        pending, panels, series = [panel for each in edges for panel in pairwise(each)][::-1], [], []
        self.error = 0.0
        while pending:
            low, high = pending.pop()
            terms = _TRANSFORM @ np.array([function((low + high + (high - low) * x) / 2) for x in _NODES.tolist()])
            error = float(abs(terms[-2:, -1]).sum()) * (high - low) / 2
            if error > tolerance and high - low > _FINEST * widest:
                pending += [((low + high) / 2, high), (low, (low + high) / 2)]
                continue
            panels.append((low, high))
            series.append(terms)
            self.error += error
        self.ends, self._series = np.array(panels), np.array(series)

    def rule(self, breaks: Array) -> tuple[Array, Array]:
        """Nodes, and a row of weights times the function for each, for integrands that are smooth between `breaks`."""
        edges = np.union1d(self.ends, np.clip(breaks, self.ends[0, 0], self.ends[-1, 1]))
        panel = np.searchsorted(self.ends[:, 0], edges[:-1], side="right") - 1
        inside = edges[:-1] < self.ends[panel, 1]
        panel, start, half = panel[inside], edges[:-1][inside, None], np.diff(edges)[inside, None] / 2
        nodes, (low, high) = start + half * (1 + _GAUSS[0]), self.ends[panel].T[:, :, None]
        angles = np.arccos(np.clip((2 * nodes - low - high) / (high - low), -1, 1))
        values = np.cos(angles[..., None] * np.arange(_TERMS)) @ self._series[panel]
        return nodes.ravel(), (values * (half * _GAUSS[1])[..., None]).reshape(nodes.size, -1)
