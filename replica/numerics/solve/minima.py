"""Where the main result of a system is least, among the solutions at all values of some of its parameters."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from replica.numerics import Array
from replica.numerics.solve.outcomes import Solution, State
from replica.numerics.solve.solver import ROUNDING, Method, broyden, invert, largest, solve
from replica.numerics.solve.system import System

_RADIUS = 0.5  # the longest step, in the parameters' coordinates
_REACH = 12.0  # a descent that has gone this far is leaving through an end of the range
_PLACE = 1e-7  # rounding lets a minimum be located no better


class _Point(NamedTuple):
    """A solution, and the derivatives by the parameters along the solutions."""

    z: Array
    value: float
    gradient: Array
    sensitivity: Array  # of all the coordinates
    inverse: Array  # of the Jacobian by the unknowns, with rows of zeros for the parameters
    derivatives: Array


def _point(system: System, z: Array, inverse: Array | None = None) -> _Point | None:
    """The solution near z that has its parameters. With no `inverse` to iterate by, forward differences give one."""
    size = len(system.pairs)
    if inverse is None:
        at = system(z)
    elif root := broyden(system, system(z), inverse, 1e-9, 2 * _RADIUS):
        at = root.last
    else:
        return None
    if at is None or (derivatives := system.derivatives(at, central=inverse is not None)) is None:
        return None
    if (square := invert(derivatives[:-1, :size])) is None:
        return None
    exact = np.vstack([square, np.zeros((len(z) - size, size))])
    if inverse is None:
        return _point(system, z, exact)
    sensitivity, rest = np.eye(len(z))[:, size:] - exact @ derivatives[:-1, size:], -(exact @ at.residual)
    value = at.values[system.main] + float(derivatives[-1] @ rest)
    return _Point(at.z + rest, value, derivatives[-1] @ sensitivity, sensitivity, exact, derivatives)


def descend(
    system: System,
    state: State,
    parameters: Sequence[str],
    method: Method,
    until: Callable[[State], bool] = lambda state: False,
) -> Solution | None:
    """The minimum downhill from a solution, by BFGS in a trust region. None if there is none, or the way is lost.

    The error includes what further descent could gain, which matters in a valley so shallow that rounding hides it.
    The descent also stops at a state that `until` accepts.
    """
    system = system.at(state, *parameters)
    if (here := _point(system, start := system.encode(state))) is None:
        return None
    size, radius = len(system.pairs), _RADIUS / 4
    compliance: Array | None = None  # the inverse of the Hessian

    def newton_step(gradient: Array) -> Array:
        return -gradient / (largest(gradient) + 1e-300) if compliance is None else -(compliance @ gradient)

    for _ in range(60):
        step = newton_step(here.gradient)
        if min(radius, largest(step)) < max(_PLACE, method.tolerance) or until(system.decode(here.z)):
            break
        step *= min(1.0, radius / largest(step))
        if (there := _point(system, here.z + here.sensitivity @ step, here.inverse)) is None:
            radius = largest(step) / 4
            continue
        change = there.gradient - here.gradient
        if (bend := float(step @ change)) > 0:
            unit = np.eye(len(step))
            turn = unit - np.outer(step, change) / bend
            before = unit * bend / (change @ change) if compliance is None else compliance
            compliance = turn @ before @ turn.T + np.outer(step, step) / bend
        level = abs(there.value - here.value) < 50 * ROUNDING * (1 + abs(here.value))
        if largest(there.gradient) < largest(here.gradient) if level else there.value < here.value:
            here, radius = there, min(2 * radius, _RADIUS)
        else:
            radius = largest(step) / 4
        if largest(here.z[size:] - start[size:]) > _REACH:
            return None
    step = newton_step(here.gradient)
    gain = abs(float(here.gradient @ step)) * min(1.0, 1 / (largest(step) + 1e-300))
    found = solve(system, here.z, here.derivatives, method)
    return found._replace(error=found.error + gain) if found and math.isfinite(gain) else None
