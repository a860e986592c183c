"""From a rough guess to a solution."""

import numpy as np

from replica.numerics import Array
from replica.numerics.solve.continuation import Branch
from replica.numerics.solve.outcomes import OutOfDomain, State
from replica.numerics.solve.solver import largest, newton
from replica.numerics.solve.system import Evaluation, System


class _Homotopy(System):
    """residual = (1 − s) × the residual at the start, with s as one more coordinate."""

    def __init__(self, system: System, start: Evaluation) -> None:
        super().__init__(system.map, system.state, system.pairs, main=system.main)
        self._offset, self._length = start.residual, max(1.0, largest(start.residual))

    def encode(self, state: State) -> Array:
        return np.append(super().encode(state), 0.0)

    def decode(self, z: Array) -> State:
        return super().decode(z[:-1]) | {"progress": z[-1] / self._length}

    def __call__(self, z: Array, rule: int = 0) -> Evaluation | None:
        at = super().__call__(z, rule)
        return at and at._replace(residual=at.residual - (1 - at.values["progress"]) * self._offset)


def relax(system: System, state: State, sweeps: int, share: float = 0.8) -> State:
    """A few steps of the plain map on the quantities that it iterates, to make a rough start consistent."""
    z = system.encode(state)
    plain = np.array([unknown == equation for unknown, equation in system.pairs.items()])
    safe = z
    for _ in range(sweeps):
        if (at := system(z)) is None:
            return system.decode(safe)
        safe, z = z, z + plain * np.clip(share * at.residual, -2.0, 2.0)
    return system.decode(z)


def settle(system: System, guess: State, sweeps: int = 3, persist: bool = True) -> State | None:
    """A solution of a system without a parameter, from a rough start: by Newton's method, or else along a homotopy."""
    try:
        state = relax(system, guess, sweeps)
        z = newton(system, system.encode(state))
        if z is None and sweeps:  # plain iteration may be unstable, and have made the start worse
            z = newton(system, system.encode(relax(system, guess, 2 * sweeps, share=0.1)))
        if z is None and persist and (start := system.start(state)):
            path = Branch(_Homotopy(system, start), state, +1, through_folds=True, miss=0.1, max_nodes=60)
            if near := path.cross(lambda values: values["progress"] - 1):
                z = newton(system, system.encode(near))
        return None if z is None else system.decode(z)
    except OutOfDomain:  # of the coordinates
        return None
