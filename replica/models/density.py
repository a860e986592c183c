"""Real weights with a density on an interval, a half-line or the line.

    f_S(t) = ln ∫ dW p(W) exp(tW − A W²/2)

The integral is a Gaussian rule, laid out for the A and the fields at hand. Its nodes then serve as an alphabet.
"""

import math
from collections.abc import Callable
from copy import copy
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from replica.errors import InputError, number
from replica.models.potentials.proximal import proximal_weight
from replica.models.priors import Conjugates, Discrete, Fields, Prior
from replica.numerics import Array
from replica.numerics.quadrature.rules import GAUSSIAN_PANEL, cutoff, legendre_rule, shrink
from replica.numerics.solve.budget import spend
from replica.numerics.solve.outcomes import OutOfDomain

_FARTHEST = 1e6  # a density must have vanished by here
_MAX_PANELS = 300
_DECAY = 20.0  # the logarithm of the integrand may fall by this much over a panel
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(16)
_FAINT = 1e-15  # the weight of a node that is only looked at


class Density(Discrete):
    """Real weights between `low` and `high`, with a density proportional to `function`, by default a constant.

    `function` takes and returns NumPy arrays. On a half-line it must fall off at least exponentially. With a `norm`,
    only the weights with Σ W² = norm × N count. `entropy` is then a differential one, and may be negative.
    """

    countable = False
    _probe: float | None = None

    def __init__(
        self,
        function: Callable[[Array], ArrayLike] = np.ones_like,
        low: float = -math.inf,
        high: float = math.inf,
        norm: float | None = None,
    ) -> None:
        if not callable(function):
            raise InputError("function", f"must be a function of the weight, not {function!r}")
        self.function, self._scale = function, 1.0
        self.low = -math.inf if low == -math.inf else number("low", low, -_FARTHEST, _FARTHEST)
        self.high = math.inf if high == math.inf else number("high", high, max(self.low, -_FARTHEST), ends="(]")
        self.support = self.low, self.high
        self._edges = self._panels()
        W, p = self._sampled(self._edges, _NODES, _WEIGHTS)
        self._scale, p = float(p.sum()), p / p.sum()
        Prior.__init__(
            self, np.where(np.isfinite(ends := [self.low, self.high]), ends, W[p > 1e-14][[0, -1]]), np.zeros(2)
        )
        self.mean, self.power, self._peak = float(p @ W), float(p @ W**2), float(self._density(W).max())
        self.variance = self.shown = float(p @ (W - self.mean) ** 2)
        self.step = self.least_step = 2 * math.sqrt(self.variance)
        self.even = self.low == -self.high and np.allclose(self._density(-W), self._density(W), rtol=1e-13, atol=0)
        self.uniform, self.size, self.resolution = False, 64, 3e-4 * self.variance
        if norm is not None:
            self.norm = number(
                "norm", norm, float(np.clip(0, *self.values)) ** 2, float((self.values**2).max()), ends="()"
            )

    def __repr__(self) -> str:
        norm = "" if self.norm is None else f", norm={self.norm}"
        return f"Density({getattr(self.function, '__name__', 'function')}, {self.low}, {self.high}{norm})"

    def __eq__(self, other: object) -> bool:
        return super().__eq__(other) and self.function is getattr(other, "function", None)

    __hash__ = Prior.__hash__

    def _density(self, W: Array) -> Array:
        with np.errstate(all="ignore"):
            found = np.asarray(self.function(W))
        if found.dtype.kind not in "biuf" or found.shape not in ((), W.shape) or not (found >= 0).all():
            raise InputError("function", "a density must return one number, at least 0, for each weight")
        return np.broadcast_to(found / self._scale, W.shape)

    def _sampled(self, edges: Array, nodes: Array, weights: Array) -> tuple[Array, Array]:
        """The nodes of these panels, and their weights times the density."""
        half = np.diff(edges)[:, None] / 2
        W = (edges[:-1, None] + half * (1 + nodes)).ravel()
        return W, (half * weights).ravel() * self._density(W)

    def _panels(self) -> Array:
        """The edges of panels on which a Gaussian rule integrates the density, out to where it vanishes."""
        origin, steps = min(max(0.0, self.low), self.high), np.geomspace(1e-9, _FARTHEST, 600)
        probes = np.concatenate([origin - steps[::-1], origin + steps])
        probes = probes[(self.low < probes) & (probes < self.high)]
        if not len(alive := np.flatnonzero((found := self._density(probes)) > 0)) or not np.isfinite(found).all():
            raise InputError("function", "the density must be finite, and positive somewhere")
        if (alive[0] == 0 and self.low == -math.inf) or (alive[-1] + 1 == len(probes) and self.high == math.inf):
            raise InputError("function", "the density must fall off at least exponentially, or have finite ends")
        ends = np.concatenate([[self.low], probes, [self.high]])[[alive[0], alive[-1] + 2]]
        pending = list(pairwise(np.union1d(ends, np.clip(origin, *ends))))
        total, edges = float(np.trapezoid(found, probes)), [ends[1]]
        while pending:
            a, b = pending.pop()
            whole, halves = (self._sampled(np.linspace(a, b, n), _NODES, _WEIGHTS)[1].sum() for n in (2, 3))
            inside = (a < probes) & (probes < b)
            missed = np.trapezoid(found[inside], probes[inside]) > 2 * halves + 1e-13 * total
            if abs(whole - halves) < 1e-13 * total and not missed:
                edges.append(a)
            elif len(edges) + len(pending) > _MAX_PANELS / 2 or not a < (a + b) / 2 < b:
                raise InputError("function", f"the density is too rough near {a:.6g}")
            else:
                pending += [(a, (a + b) / 2), ((a + b) / 2, b)]
        return np.array(edges[::-1])

    @cached_property
    def _outline(self) -> tuple[Array, Array]:
        """Weights all over the support, and ln p there."""
        W = self._sampled(self._edges, _NODES, _WEIGHTS)[0]
        with np.errstate(divide="ignore"):
            return W, np.log(self._density(W))

    @cached_property
    def _tables(self) -> dict[tuple[float, ...], Array]:
        return {}

    def choices(self, fields: Fields, rule: int) -> tuple[Array, Array]:
        """The last row of the table is ln p alone. Similar fields share a table, so that differences are smooth."""
        A, outer, extent = (abs(each) / unit for each, unit in zip(fields, self._units, strict=True))
        if not A + outer + extent < 1e9:
            raise OutOfDomain
        A, extent = (2 ** (math.ceil(2 * math.log2(1 + each)) / 2) for each in (A, extent))
        outer = 2 ** (math.floor(2 * math.log2(outer)) / 2) if fields.A_outer > 0 else 0.0
        if (key := (A, outer, extent, rule)) not in self._tables:
            self._tables[key] = self._table(Fields._make(np.multiply(key[:3], self._units)), rule)
        table = self._tables[key]
        if self._probe is not None:
            inside = self.low <= self._probe <= self.high and self._density(np.array([self._probe]))[0]
            node = self._probe, math.log(_FAINT * inside) if inside else -1e300, 1 / _FAINT
            table = np.insert(table * [[1], [1], [0]], np.searchsorted(table[0], self._probe), node, axis=1)
        return table, table[0]

    @property
    def _units(self) -> tuple[float, float, float]:
        return 1 / self.variance, 1 / self.variance, self.variance**-0.5

    def _table(self, fields: Fields, rule: int) -> Array:
        (A, A_outer, extent), (W, logs) = fields, self._outline
        reached = np.zeros(len(W), bool)
        for field in np.linspace(-extent, extent, 9):  # the weights that matter at some field
            exponents = logs + (field - A_outer * W / 2) * W
            reached |= exponents > exponents.max() - cutoff.py_func(rule)
        first, last = np.flatnonzero(reached)[[0, -1]]
        low, high = np.concatenate([self._edges[:1], W, self._edges[-1:]])[[first, last + 2]]
        edges, widest = np.unique(self._edges.clip(low, high)), shrink.py_func(rule) * GAUSSIAN_PANEL / math.sqrt(A)
        for end, way in ((self.low, 1), (self.high, -1)):  # a field can press the weight against an end
            if end in (low, high):
                widths = shrink.py_func(rule) * _DECAY / (extent + A * abs(end)) * 3.0 ** np.arange(20)
                edges = np.union1d(edges, (end + way * np.cumsum(widths[widths < widest])).clip(low, high))
        if (counts := np.ceil(np.diff(edges) / widest)).sum() > _MAX_PANELS:
            raise OutOfDomain
        edges = np.interp(np.arange(counts.sum() + 1), np.cumsum([0, *counts]), edges)
        W, p = self._sampled(edges, *legendre_rule.py_func(rule))
        return np.array([W[p > 0], np.log(p[p > 0]), np.log(self._density(W[p > 0]))])

    def as_teacher(self, pull: float, variance: float, rule: int) -> tuple[Array, Array]:
        table, _ = self.choices(Fields(pull * pull / (abs(variance) + 1e-300), 0.0, 0.0), rule)
        spend(table.shape[1] ** 2 * 10)  # each value is a centre of the fields, which have about as many nodes
        return table[0], np.exp(table[1])

    def probed(self, value: float) -> Self:
        found = copy(self)
        found._probe, found.even = value, False
        return found

    @property
    def jammed(self) -> Prior:
        found = copy(self)
        found.__class__ = _Jammed
        return found

    def copies(self, teacher: Prior) -> list[tuple[float, float]]:
        """With no margin and no norm, every multiple that fits will do; so only one is given."""
        low, high = teacher.values[[0, -1]] if teacher.countable else teacher.support
        factors = [1.0, *(end / own for end, own in ((self.low, low), (self.high, high)) if math.isfinite(end) and own)]
        factors = factors if self.norm is None else [math.sqrt(self.norm / teacher.power)]
        return [(c, 0.0) for c in factors if c > 0 and self.low <= c * low and c * high <= self.high][:1]

    def bound(self, distance: Array, mean: float | None, real: bool = False) -> tuple[Array, Array]:
        """An upper bound: the volume at this distance, times the greatest density."""
        with np.errstate(divide="ignore"):
            return np.log(8 * math.pi * math.e * distance * self._peak**2) / 2, 1 / (4 * distance)

    trial_bound = Prior.trial_bound


class _Jammed(Density):
    def potential(self, hats: Conjugates, field: float, centres: Array, rule: int) -> Any:
        return proximal_weight(self.low, self.high, hats.A, field)
