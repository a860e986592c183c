"""One compiled Metropolis sweep, for every kind of walker.

A walker is a NamedTuple of arrays and numbers, among them `weights`. It joins by implementing `propose` and `accept`.
"""

from collections.abc import Callable
from typing import Any

from numba.extending import overload

from replica.numerics.jit import jit
from replica.simulate.problem import Array

Step = Callable[..., Any]


def propose(walker: Any, i: int, temperature: float) -> float:
    """Propose a move of variable i, and return the change that it would make to energy − temperature × ln prior."""
    raise NotImplementedError("only compiled code can call this")


def accept(walker: Any, i: int) -> int:
    """Make the move last proposed, and return the number of factors now violated."""
    raise NotImplementedError("only compiled code can call this")


def implements(step: Step, kind: type) -> Callable[[Step], Step]:
    """Decorate the function that is `propose` or `accept` for walkers of class `kind`."""

    def register(function: Step) -> Step:
        # A step allocates nothing, and counting references to the walker's arrays would cost more than the step.
        options = {"error_model": "numpy", "_nrt": False, "forceinline": True}
        overload(step, jit_options=options, strict=False)(
            lambda walker, *_: function if getattr(walker, "instance_class", None) is kind else None
        )
        return function

    return register


@jit(_nrt=False)
def sweep(walker: Any, allowance: Array, errors: int, temperature: float) -> int:
    """Visit each variable, and move it if that costs less than its `allowance`, `temperature` × an exponential variate.

    Returns the number of violated factors, which was `errors` before. It stops at a solution.
    """
    for i in range(len(allowance)):
        if propose(walker, i, temperature) < allowance[i]:
            errors = accept(walker, i)
            if errors == 0:
                break
    return errors
