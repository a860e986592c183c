"""What a pattern asks of its stability u: the built-in constraints, and any constraint or loss of the user's own."""

import math
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from itertools import pairwise

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import ArrayLike, NDArray

from replica.errors import InputError, number
from replica.models.potentials.patterns import DEGREE, HIGH, LEAST, LOW, POLYNOMIAL, STEEPEST, STEPS
from replica.numerics import Array

MAX_PIECES = 1000
_OVERFLOW = 500.0  # beyond this, an infinite loss is an overflow of the user's formula and not a step


class Loss:
    """A pattern of stability u contributes exp(−β · function(u − margin)), with β = 1 unless it is given.

    `function` takes and returns NumPy arrays; `steps` lists the arguments where it jumps or has a corner.
    An infinite loss forbids a stability. When β is given, a forbidden stability costs 1 instead.
    """

    stricter = 1  # the direction in which a margin tightens it
    is_step = False  # whether it is known to be the half-space
    margins = (-4.0, 8.0)  # their limits, in units of the root mean square of the weights

    def __init__(self, function: Callable[[Array], ArrayLike], steps: Sequence[float] = ()) -> None:
        if not callable(function):
            raise InputError("function", f"must be a function of the stability, not {function!r}")
        self.function = function
        self.steps = sorted({number("steps", step) for step in np.ravel(steps)})
        self._tables: dict[tuple[float, bool], Array] = {}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({getattr(self.function, '__name__', 'function')}, steps={self.steps})"

    def loss(self, u: Array) -> Array:
        values = np.asarray(self.function(u))
        if values.dtype.kind not in "biuf" or values.shape not in ((), u.shape):
            raise InputError("constraint", "the function must return one real number for each stability")
        return np.broadcast_to(values.astype(float), u.shape)

    @cached_property
    def zeros(self) -> Constraint:
        """The constraint that the loss is 0. It has no valid value where the loss is negative."""

        def zero_loss(u: Array) -> Array:
            return np.where((loss := self.loss(u)) < 0, math.nan, loss == 0)

        return Constraint(zero_loss, self.steps)

    def place(self, margin: float) -> tuple[float, float]:
        """The unit and the origin of the function's argument, as stabilities."""
        return 1.0, margin

    def symmetry(self, margin: float, here: bool = True) -> tuple[bool, bool]:
        """Whether the stabilities u and −u cost the same, and whether that cost then never falls with |u|.

        A margin shifts the function, so this can hold only `here`, and not at every margin.
        """
        if self.is_step or not here:
            return False, False
        steps = np.abs(np.add(self.steps, margin))
        u = np.sort([*np.geomspace(1e-4, 1e2, 2000), *steps + 1e-11, *abs(steps - 1e-11)])
        with np.errstate(all="ignore"):
            right, left = (np.minimum(self.loss(side * u - margin), _OVERFLOW) for side in (1, -1))
        even = bool(np.allclose(right, left, rtol=1e-12, atol=1e-13))
        return even, even and bool((np.diff(right) > -1e-13).all())

    def pieces(self, extent: float, soft: bool) -> Array:
        """The table of pieces that `PatternPotential` reads, good for arguments up to ±extent."""
        if (extent, soft) not in self._tables:
            table = self._tabulate(extent + max(map(abs, self.steps), default=0.0))
            forbidden = np.isinf(table[:, LEAST])
            table[forbidden, LEAST] = 1.0
            if forbidden.all() and not soft:
                raise InputError("constraint", "it allows no stability at all")
            self._tables[extent, soft] = table if soft else table[~forbidden]
        return self._tables[extent, soft]

    def _tabulate(self, extent: float) -> Array:
        rows: list[Array] = []
        for low, high in pairwise([-extent, *self.steps, extent]):
            start = len(rows)
            # Sampling at every scale, from both ends, finds a narrow feature that one wide piece would miss.
            offsets = (high - low) * np.geomspace(1e-7, 0.5, 400)
            probes = np.concatenate([low + offsets, high - offsets, (low + high) / 2 + offsets / 2, [(low + high) / 2]])
            pending = [(low, high)]
            while pending:
                a, b = pending.pop()
                if (row := self._fit(a, b, probes[(a < probes) & (probes < b)])) is not None:
                    rows.append(row)
                elif b - a < 1e-9 and min(a - low, high - b) < 1e-8:  # a root or a logarithm, at a step
                    rows.append(_constant(a, b, self.loss(np.array([(a + b) / 2]))[0]))
                elif b - a < 1e-9 * (1 + abs(a)) or len(rows) > MAX_PIECES:
                    raise InputError(
                        "constraint", f"the function is not smooth near {a:.6g}; list that among its steps"
                    )
                else:
                    pending += [((a + b) / 2, b), (a, (a + b) / 2)]
            rows[start][STEPS] = start > 0
        table = np.array(rows)
        table[1:, STEPS] = np.maximum(table[1:, STEPS], _joints_step(table))
        for piece, end in ((table[0], LOW), (table[-1], HIGH)):
            if not piece[STEEPEST]:
                piece[end] *= math.inf
        return table

    def _fit(self, low: float, high: float, probes: Array) -> Array | None:
        """The row for one piece, or None if a polynomial cannot follow the loss there."""
        nodes, transform, monomials, derivative = _chebyshev()
        middle, half = (low + high) / 2, (high - low) / 2
        x = np.concatenate([nodes, (probes - middle) / half])
        with np.errstate(all="ignore"):
            values = self.loss(middle + half * x)
        if np.isnan(values).any() or values.min() == -math.inf:
            where = middle + half * x[np.argmax(~(values > -math.inf))]
            raise InputError("constraint", f"the function has no valid value at {where:.6g}")
        row = _constant(low, high, float(values.min()))
        if values.min() == values.max() or (values.min() > _OVERFLOW and values.max() == math.inf):
            return row
        if values.max() == math.inf:
            return None
        series = transform @ values[: len(nodes)]
        if (np.abs(chebyshev.chebval(x, series) - values) > 2e-12 * (1 + np.abs(values))).any():
            return None
        slopes = derivative @ series
        row[LEAST] -= 0.05 * np.ptp(values) * (abs(x[values.argmin()]) < nodes[-1]) + 0.01 * np.ptp(values)
        row[STEEPEST:POLYNOMIAL] = np.abs(slopes).sum() / half + 1e-300, np.abs(derivative @ slopes).sum() / half**2
        row[POLYNOMIAL:] = (monomials @ series)[::-1]
        return row


def _constant(low: float, high: float, loss: float) -> Array:
    row = np.zeros(POLYNOMIAL + DEGREE + 1)
    row[:POLYNOMIAL], row[-1] = (low, high, 0, loss, 0, 0), min(loss, 1e300)
    return row


def _joints_step(table: Array) -> NDArray[np.bool]:
    """Where neighbouring pieces differ in value or slope: a step that was not listed, on which halving has landed."""
    powers, coefficients, widths = np.arange(DEGREE, -1, -1), table[:, POLYNOMIAL:], table[:, HIGH] - table[:, LOW]
    ends = [(coefficients @ x**powers, coefficients @ (x ** (powers - 1) * powers) * 2 / widths) for x in (-1.0, 1.0)]
    (start, start_slope), (end, end_slope) = ends
    size, width = 1 + abs(end[:-1]), np.minimum(widths[:-1], widths[1:])
    return (abs(start[1:] - end[:-1]) > 1e-9 * size) | (abs(start_slope[1:] - end_slope[:-1]) * width > 1e-7 * size)


@cache
def _chebyshev() -> tuple[Array, Array, Array, Array]:
    """Nodes, and matrices from values there to a Chebyshev series, and from that to monomials and to its derivative."""
    size = DEGREE + 1
    nodes = chebyshev.chebpts1(2 * size)
    monomials = [np.pad(chebyshev.cheb2poly(unit[: k + 1]), (0, DEGREE - k)) for k, unit in enumerate(np.eye(size))]
    derivative = np.vstack([chebyshev.chebder(np.eye(size)), np.zeros(size)])
    return nodes, np.linalg.pinv(chebyshev.chebvander(nodes, DEGREE)), np.array(monomials).T, derivative


class Constraint(Loss):
    """A pattern of stability u contributes the factor function(u − margin): True or False, or any number ≥ 0.

    `function` takes and returns NumPy arrays; `steps` lists the arguments where it jumps or has a corner.
    With β, a factor 0 becomes exp(−β), and any other is raised to the power β.
    """

    def loss(self, u: Array) -> Array:
        return 0.0 - np.log(super().loss(u))


class _HalfSpace(Constraint):
    is_step = True


class _Symmetric(Constraint):
    """The margin is the unit of the function's argument."""

    stricter, margins = -1, (0.01, 4.0)

    def place(self, margin: float) -> tuple[float, float]:
        return margin, 0.0

    def symmetry(self, margin: float, here: bool = True) -> tuple[bool, bool]:
        return True, True


BUILT_IN: dict[str, Loss] = {
    "half-space": _HalfSpace(lambda u: u >= 0, steps=[0]),
    "symmetric": _Symmetric(lambda u: abs(u) <= 1, steps=[-1, 1]),
}
