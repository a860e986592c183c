"""The perceptron: an alphabet of weights, a constraint on each pattern, and the statistics of the patterns."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

lazy from scipy.integrate import quad

from replica.errors import InputError, flag, number

MAX_LEVELS = 64


class Part:
    """A prior or a kind of labels. Two are the same if they are of one class and print alike."""

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))


def _weights(weights: Any) -> Any:
    if isinstance(weights, str):
        name = weights.strip().lower()
        return name if name == "spherical" else alphabet((-1.0, 1.0) if name == "binary" else name.split(","))
    return weights if isinstance(weights, Part) and hasattr(weights, "entropic") else alphabet(weights)


def alphabet(weights: Iterable[Any]) -> tuple[float, ...]:
    if isinstance(weights, Mapping):
        raise InputError("weights", "give the values alone, or with their probabilities as Discrete(values, weights)")
    if isinstance(weights, str | bytes) or not isinstance(weights, Iterable):
        raise InputError("weights", f"must be binary, spherical or a list of values, not {weights!r}")
    values = sorted(number("weights", value, -1e6, 1e6) for value in weights)
    if len(set(values)) < len(values):
        raise InputError("weights", "the alphabet repeats a value")
    if not 2 <= len(values) <= MAX_LEVELS:
        raise InputError("weights", f"an alphabet has 2 to {MAX_LEVELS} values, not {len(values)}")
    return tuple(values)


@dataclass(frozen=True)
class Perceptron:
    """N weights that must give each of αN random patterns a stability u = σ (W·ξ − θN) / sqrt(N Var ξ).

    weights: "binary" (±1), "spherical", the values that a weight can take, or a prior such as `Discrete`.
    margin: κ. It is not divided by the norm of the weights.
    constraint: "half-space" (u ≥ κ), "symmetric" (|u| ≤ κ), or a `Constraint` of your own.
    input_level: P(ξ = 1) for 0/1 inputs, which come with a threshold θ. By default inputs are ±1 and θ = 0.
    output_level: P(σ = +1). It matters only with 0/1 inputs.
    mean_weight: fixes θ = input_level × mean_weight. By default θ is optimised.
    teacher: the labels come from a teacher drawn like the weights; or from a `Teacher` of your own.
    """

    weights: str | Sequence[float] | Part = "binary"
    margin: float = 0.0
    constraint: Any = "half-space"
    input_level: float | None = None
    output_level: float = 0.5
    mean_weight: float | None = None
    teacher: bool | Part = False

    def __post_init__(self) -> None:
        def keep(name: str, value: object) -> None:
            object.__setattr__(self, name, value)

        keep("weights", _weights(self.weights))
        if not (isinstance(self.teacher, Part) and hasattr(self.teacher, "classes")):
            keep("teacher", flag("teacher", self.teacher))
        keep("margin", number("margin", self.margin))
        keep("output_level", number("output_level", self.output_level, 0, 1, ends="()"))
        if self.input_level is not None:
            keep("input_level", number("input_level", self.input_level, 0, 1, ends="()"))
        if self.mean_weight is not None:
            if self.input_level is None:
                raise InputError(
                    "mean_weight", "it fixes the threshold, which only 0/1 inputs have: give an input level"
                )
            low, high = (-1, 1) if self.spherical else (self.alphabet[0], self.alphabet[-1])
            keep("mean_weight", number("mean_weight", self.mean_weight, low, high, ends="()"))
        if isinstance(self.constraint, str) and self.constraint not in ("half-space", "symmetric"):
            raise InputError("constraint", f"must be half-space or symmetric, not {self.constraint!r}")
        if self.constraint == "symmetric" and self.margin <= 0:
            raise InputError("margin", "the symmetric constraint |u| ≤ margin needs a positive margin")

    @property
    def spherical(self) -> bool:
        return self.weights == "spherical"

    @property
    def alphabet(self) -> tuple[float, ...]:
        """The values that a weight can take, ascending."""
        if isinstance(self.weights, str):
            raise InputError("weights", "spherical weights have no alphabet; this needs discrete weights")
        return tuple(getattr(self.weights, "values", self.weights))  # type: ignore[arg-type]

    def columns(self) -> dict[str, Any]:
        """The settings, as cells of a table."""
        cells = {
            name: cell if isinstance(cell, str | float | None | bool) else repr(cell)
            for name, cell in vars(self).items()
        }
        listed = isinstance(self.weights, tuple)
        return cells | ({"weights": ",".join(f"{w:.15g}" for w in self.alphabet)} if listed else {})

    def changes(self) -> dict[str, Any]:
        """Those `columns` that differ from the default model's."""
        default = Perceptron().columns()
        return {name: cell for name, cell in self.columns().items() if cell != default[name]}


def disagreement(angle: float, a: float, b: float) -> float:
    """The chance that two standard Gaussian fields at this angle, shifted by a and by b, differ in sign."""
    if not (a or b):
        return angle / math.pi

    # Plackett's identity: as the angle opens, the disagreement grows at twice the joint density at the thresholds.
    def density(t: float) -> float:
        return math.exp(-((a - b) ** 2) / (2 * math.sin(t) ** 2) - a * b / (1 + math.cos(t))) / math.pi

    apart = abs(math.erf(a / math.sqrt(2)) - math.erf(b / math.sqrt(2))) / 2
    return apart + (quad(density, 0, angle, epsabs=1e-13, full_output=1)[0] if angle else 0.0)
