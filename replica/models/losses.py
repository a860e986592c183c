"""What a pattern asks of its stability u: the built-in constraints, and any constraint or loss of the user's own."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from replica.errors import InputError, number
from replica.models import shortfall
from replica.models.pieces import OVERFLOW, tabulate
from replica.models.potentials.patterns import COUNTED, FLOOR, HIGH, LEAST, LOW, STEEPEST
from replica.numerics import Array


class Loss:
    """A pattern of stability u contributes exp(−β · function(u − margin)), with β = 1 unless it is given.

    `function` takes and returns NumPy arrays; `steps` lists the arguments where it jumps or has a corner. If it is
    periodic, those of one period will do, with both of its ends.
    An infinite loss forbids a stability. When β is given, a forbidden stability costs 1 instead.
    """

    stricter = 1  # the direction in which a margin tightens it, if there is one
    boundaries: Sequence[float] = (0.0,)  # of the stabilities that count as errors, where those are no steps
    is_step = False  # whether it is known to be the half-space
    margins = (-4.0, 8.0)  # their limits, in units of the root mean square of the weights

    def __init__(self, function: Callable[[Array], ArrayLike], steps: Sequence[float] = ()) -> None:
        if not callable(function):
            raise InputError("function", f"must be a function of the stability, not {function!r}")
        self.function = function
        self.steps = sorted({number("steps", step) for step in np.ravel(steps)})
        self._tables: dict[tuple[float, bool, bool], Array] = {}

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
            right, left = (np.minimum(self.loss(side * u - margin), OVERFLOW) for side in (1, -1))
        even = bool(np.allclose(right, left, rtol=1e-12, atol=1e-13))
        return even, even and bool((np.diff(right) > -1e-13).all())

    def pieces(self, extent: float, soft: bool, counting: bool = False) -> Array:
        """The table that `PatternPotential` reads, good for arguments up to ±extent.

        If `counting`, the potential reports the chance of an error in place of the mean loss.
        """
        if (key := (extent, soft, counting)) not in self._tables:
            table = tabulate(self.loss, sorted({*self.steps, *self.boundaries}) if counting else self.steps, extent)
            if counting:
                table[:, COUNTED] = self.errors(table)
            forbidden = np.isinf(table[:, LEAST])
            table[forbidden, LEAST] = 1.0
            if forbidden.all() and not soft:
                raise InputError("constraint", "it allows no stability at all")
            table[:, FLOOR] = table[:, LEAST].min()
            self._tables[key] = table if soft else table[~forbidden]
        return self._tables[key]

    def errors(self, table: Array) -> NDArray[np.bool]:
        """Which pieces count as errors: the forbidden ones; or else those that are not free; or else those below 0."""
        forbidden, free = np.isinf(table[:, LEAST]), ~table[:, [LEAST, STEEPEST]].any(axis=1)
        return forbidden if forbidden.any() else ~free if free.any() else table[:, HIGH] <= 0


class Constraint(Loss):
    """A pattern of stability u contributes the factor function(u − margin): True or False, or any number ≥ 0.

    `function` takes and returns NumPy arrays; `steps` lists the arguments where it jumps or has a corner.
    With β, a factor 0 becomes exp(−β), and any other is raised to the power β.
    """

    def loss(self, u: Array) -> Array:
        return 0.0 - np.log(super().loss(u))


class _Shape(NamedTuple):
    """Of a named constraint. But for the half-space, the margin is the unit of the stabilities."""

    boundaries: tuple[float, ...]
    corners: tuple[float, ...]  # of the shortfall
    stricter: int
    margins: tuple[float, float]
    symmetry: tuple[bool, bool]


_SHAPES = {
    "half-space": _Shape((0,), (), 1, Loss.margins, (False, False)),
    "symmetric": _Shape((-1, 1), (0,), -1, (0.01, 4.0), (True, True)),
    "outside": _Shape((-1, 1), (0,), 1, (0.01, 4.0), (True, False)),
    "square-wave": _Shape((0, 1, 2), (0.5, 1.5, 2.5), 0, (0.1, 8.0), (False, False)),
}


class _Named(Loss):
    """A named constraint; or with the name of a `loss`, that function of the shortfall from it, at this `unit`."""

    def __init__(self, name: str, loss: str | None, sharpness: float, unit: float) -> None:
        self.name, self.shape, self.scaled = name, _SHAPES[name], name != "half-space"
        self.boundaries, corners, self.stricter, self.margins, _ = self.shape
        self.is_step = loss is None and not self.scaled

        def function(u: Array) -> Array:
            v = unit * self.shortfall(u)
            return np.where(v > 0, math.inf, 0.0) if loss is None else shortfall.LOSSES[loss](v, sharpness)

        super().__init__(function, [*self.boundaries * (loss != "cross-entropy"), *corners * (loss is not None)])

    def shortfall(self, u: Array) -> Array:
        return shortfall.CONSTRAINTS[self.name](u, float(self.scaled))

    def place(self, margin: float) -> tuple[float, float]:
        return (margin, 0.0) if self.scaled else (1.0, margin)

    def symmetry(self, margin: float, here: bool = True) -> tuple[bool, bool]:
        return self.shape.symmetry

    def errors(self, table: Array) -> NDArray[np.bool]:
        low, high = np.nan_to_num(table[:, [LOW, HIGH]], posinf=1e300, neginf=-1e300).T
        return self.shortfall((low + high) / 2) > 0


_named = lru_cache(64)(_Named)


def named_loss(constraint: str, margin: float = 0.0, loss: str | None = None, sharpness: float | None = None) -> Loss:
    """With β, a constraint already costs 1 where it is violated, and so is the loss "errors"."""
    if loss in (None, "errors"):
        return _named(constraint, None, 0.0, 1.0)
    return _named(constraint, loss, sharpness or shortfall.SHARPNESS, 1.0 if constraint == "half-space" else margin)
