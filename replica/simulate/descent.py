"""The one step of gradient descent that depends on the kind of problem.

A learner is a NamedTuple of arrays and numbers. It joins by implementing `learn`, as a walker does its steps.
"""

from typing import Any

from replica.simulate.problem import Array


def learn(learner: Any, batch: Array, weights: Array, hidden: Array) -> int:
    """Add to `hidden` what the patterns in `batch` that `weights` get wrong teach. Returns their number."""
    raise NotImplementedError("only compiled code can call this")
