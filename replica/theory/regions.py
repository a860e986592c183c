"""The arguments that say which reference a local entropy is taken around, checked and made into the axes of a grid."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from replica.models.perceptron import Perceptron
from replica.theory import checks, curves
from replica.theory.ensembles.profile import Profile
from replica.theory.plan import axis
from replica.theory.status import Row

COLUMNS = ("local_entropy", "gamma")


class Region(NamedTuple):
    """`make` takes a model, a method and a point of the `axes`; `check` refuses a model at such a point."""

    make: Callable[..., Profile]
    axes: dict[str, Sequence[Any]]
    expected: tuple[str, ...] = COLUMNS
    check: Callable[[Perceptron, Row], None] = lambda model, point: None


def region(alpha: Any, beta: Any, reference: str, y: Any, rsb: int | str | None, **own: Any) -> Region:
    """`own` has the reference's margin, loss and β, under their keywords."""
    free = checks.reference(reference) == "free"
    steps = checks.steps(int(free) if rsb is None else rsb)
    axes: dict[str, Any] = {"beta": checks.betas(beta), "alpha": checks.loads(alpha)}
    if free:
        for name, value in own.items():
            checks.refuse(value is not None, name, f"a free reference has no {name.removeprefix('reference_')}")
        axes["y"] = axis("y", math.inf if y is None else y, 1e-3, checks.MAX_Y, words=(math.inf, "auto"))
        make = partial(curves.free_reference, rsb=steps)
        return Region(make, axes, (*COLUMNS, "external_entropy"), checks.free_reference)
    checks.refuse(steps > 0, "rsb", "a reference that is a solution is computed with replica symmetry, rsb 0")
    axes["y"] = axis("y", "auto" if y is None else y, 0, checks.MAX_Y, words=(math.inf, "auto"))
    unreached = "no solution is a reference at y = inf; auto gives the largest y that has one"
    checks.refuse(math.inf in axes["y"], "y", unreached)
    axes["reference_margin"] = checks.reference_margins(own["reference_margin"])
    axes["reference_loss"] = [checks.reference_loss(own["reference_loss"])]
    axes["reference_beta"] = checks.betas(own["reference_beta"], "reference_beta")
    return Region(curves.solution_reference, axes, COLUMNS, checks.solution_reference)
