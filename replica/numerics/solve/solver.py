"""Fixed points: by Broyden's acceleration of the map or by plain damped iteration, and then with an error."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from replica.errors import InputError, number, one_of
from replica.numerics import Array
from replica.numerics.quadrature.rules import FINEST_RULE
from replica.numerics.solve.budget import budget
from replica.numerics.solve.outcomes import Solution, State
from replica.numerics.solve.system import Evaluation, System

Function = Callable[[Array], Evaluation | None]

ROUNDING = 2e-13  # no error estimate is smaller, relative to 1 + |value|
_NOISE = 3e-5  # a step this small that will not shrink is rounding noise; the error estimate then accounts for it
_MAX_ITERATIONS = 200_000
_DRIFT = 6  # Newton's method is drifting away if this many steps in a row come no closer


@dataclass(frozen=True)
class Method:
    """How to solve: to which absolute error, and with `solver` "broyden" or "damped"."""

    tolerance: float = 1e-8
    solver: str = "broyden"
    damping: float = 0.5  # the share of the old value that a plain iteration keeps
    effort: float = 1.0  # multiplies the budget of a search

    def __post_init__(self) -> None:
        object.__setattr__(self, "tolerance", number("tolerance", self.tolerance, 1e-13, 1e-2))
        object.__setattr__(self, "damping", number("damping", self.damping, 0, 1, ends="[)"))
        object.__setattr__(self, "effort", number("effort", self.effort, 1e-3, 1e6))
        if one_of("solver", self.solver, ("broyden", "damped")) != "damped" and self.damping != Method.damping:
            raise InputError("damping", "only the damped solver takes it")

    @property
    def enough(self) -> float:
        """An error that ends a search. Rounding may stand in the way of a tolerance below the default."""
        return max(self.tolerance, Method.tolerance)


class Root(NamedTuple):
    """The last evaluation, and the step that is still to go from it."""

    last: Evaluation
    step: Array


def largest(vector: Array) -> float:
    return max(map(abs, vector.tolist()), default=0.0)


def invert(matrix: Array) -> Array | None:
    try:
        return np.linalg.inv(matrix)
    except np.linalg.LinAlgError:
        return None


def broyden(
    function: Function, start: Evaluation | None, inverse: Array, tolerance: float, radius: float
) -> Root | None:
    """Iterate from a good start, given the inverse of a nearby Jacobian. No step may be longer than `radius`."""
    if start is None:
        return None
    last, step = start, -(inverse @ start.residual)
    size, stalls = largest(step), 0
    for _ in range(25):
        if size < tolerance or (stalls > 1 and size < _NOISE):
            return Root(last, step)
        if not size < radius or stalls > 2 or (new := function(last.z + step)) is None:
            return None
        # Broyden's update of the inverse, which stretches the chord step.
        chord = -inverse.dot(new.residual)
        square, along = float(step.dot(step)), float(step.dot(chord))
        if abs(gain := square - along) > 0.1 * square:
            inverse = inverse + (chord / gain)[:, None] * step.dot(inverse)
            chord *= square / gain
        last, step, previous, size = new, chord, size, largest(chord)
        stalls += size > 0.7 * previous
    return None


def newton(system: System, z: Array, steps: int = 25) -> Array | None:
    """Iterate from a rough start. A costly map first tries whether rough derivatives will do."""
    last, rough, sizes = system(z), system.map.costly, [math.inf] * _DRIFT
    for _ in range(steps):
        if last is None:
            return None
        derivatives = system.derivatives(last, rough=rough)
        inverse = None if derivatives is None else invert(derivatives[:-1])
        if inverse is not None and (root := broyden(system, last, inverse, 1e-6, 0.7)):
            return root.last.z + root.step
        if rough:
            rough = False
            continue
        sizes.append(math.inf if inverse is None else largest(inverse @ last.residual))
        if inverse is None or min(sizes[-_DRIFT:]) > 0.9 * min(sizes[:-_DRIFT]):
            return None
        last = _line_search(system, last, inverse)
    return None


def _line_search(system: System, last: Evaluation, inverse: Array) -> Evaluation | None:
    """Along Newton's step. It counts as progress if J⁻¹·residual shrinks, whatever the residual does."""
    step = -(inverse @ last.residual)
    share = 1.5 / max(largest(step), 1.5)
    while (new := system(last.z + share * step)) is None or (
        np.linalg.norm(inverse @ new.residual) > (1 - share / 4) * np.linalg.norm(step)
    ):
        if (share := share / 2) * min(1.0, largest(step)) < 2e-3:
            return None
    return new


def _eliminate(function: Function, rows: list[int], z: Array, inverse: Array, tolerance: float) -> Evaluation | None:
    """Solve some of the equations for their own unknowns, the others being held."""
    embedded = np.zeros((len(z), len(z) if (start := function(z)) is None else len(start.residual)))
    embedded[np.ix_(rows, rows)] = inverse
    root = broyden(function, start, embedded, tolerance, 2.0)
    return root and root.last


def damped(system: System, z: Array, jacobian: Array, rule: int, tolerance: float, damping: float) -> Evaluation | None:
    """Iterate the map plainly. Multipliers are solved within each step, and exponents by a root around it all."""
    pairs = list(system.pairs.items())
    plain = [i for i, (unknown, equation) in enumerate(pairs) if unknown == equation]
    inside = [i for i, (unknown, _) in enumerate(pairs) if unknown in system.map.multipliers and i not in plain]
    outside = [i for i in range(len(pairs)) if i not in plain + inside]
    inner_inverse, inverse = invert(jacobian[np.ix_(inside, inside)]), invert(jacobian)
    if inner_inverse is None or inverse is None:
        return None
    goal = max(tolerance / (10 + 10 * float(np.abs(inverse).max())), 1e-14)

    def relax(z: Array) -> Evaluation | None:
        least, patience = math.inf, 0
        for _ in range(_MAX_ITERATIONS):
            if (last := _eliminate(partial(system, rule=rule), inside, z, inner_inverse, goal)) is None:
                return None
            size = largest(last.residual[plain])
            least, patience = (size, 0) if size < least else (least, patience + 1)
            if size < goal or (patience > 30 and size < _NOISE * 1e-2):
                return last
            if patience > 100 / (1 - damping):
                return None
            z = last.z.copy()
            z[plain] += (1 - damping) * last.residual[plain]
        return None

    return _eliminate(relax, outside, z, inverse[np.ix_(outside, outside)], tolerance)


def solve(system: System, z: Array, derivatives: Array, method: Method, radius: float = 1.0) -> Solution | None:
    """Solve from a good start, and refine the rule until the main result is good to the tolerance.

    `derivatives` are those of a nearby point. A last coordinate without an equation is held. The error is the change
    that the next finer rule makes to the result, both directly and through the residual that it leaves, and a
    fifth more for that rule's own.
    """
    size = len(derivatives) - 1
    jacobian, gradient = derivatives[:-1, :size], derivatives[-1]
    if (square := invert(jacobian)) is None:
        return None
    inverse = np.zeros((len(z), size))
    inverse[:size] = square
    best, start = None, None
    for rule in range(FINEST_RULE - system.finer):
        if method.solver == "damped":
            with budget(math.inf):  # plain iteration is slow by choice, and has a limit of its own
                start = damped(system, z, jacobian, rule, method.tolerance, method.damping)
            root = start and Root(start, np.zeros(len(z)))
        else:
            root = broyden(partial(system, rule=rule), start or system(z), inverse, method.tolerance, radius)
        if root is None or (start := system(z := root.last.z + root.step, rule + 1)) is None:
            break
        value, step = start.values[system.main], inverse @ start.residual
        error = abs(value - root.last.values[system.main] - gradient @ root.step) + np.abs(gradient) @ np.abs(step)
        error = 1.2 * float(error) + ROUNDING * (1 + abs(value))
        if best is None or error < best.error:
            best = Solution(system.decode(z), start.values, error, system.map)
        # The order parameters should be as good as the result, but rounding may not let them.
        if error < method.tolerance and (rule or largest(step) < max(method.tolerance, 1e-8)):
            break
    return best


def polish(system: System, state: State, method: Method) -> Solution | None:
    """`solve`, from a good start at which no derivatives are known."""
    if (start := system.start(state)) is None or (derivatives := system.derivatives(start)) is None:
        return None
    return solve(system, start.z, derivatives, method)
