"""The perceptron: an alphabet of weights, a constraint on each pattern, and the statistics of the patterns."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

lazy from scipy.integrate import quad

from replica.errors import InputError, flag, number, one_of, whole
from replica.models.activations import ACTIVATIONS
from replica.models.shortfall import CONSTRAINTS, LOSSES

MAX_LEVELS = 64
MAX_HIDDEN = 1024
ARCHITECTURES = ("tree", "full")
RAREST = 1e-9  # the least weight in a prior, as a share of the largest


class Part:
    """A prior or a kind of labels. Two are the same if they are of one class and print alike."""

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))


def _listed(parameter: str, given: Any, what: str) -> list[Any]:
    if isinstance(given, str):
        return given.replace("−", "-").split(",")
    if isinstance(given, bytes | Mapping) or not isinstance(given, Iterable):
        raise InputError(parameter, f"must be {what}, not {given!r}")
    return list(given)


def _law(parameter: str, given: Any) -> Any:
    """The word "spherical", a prior of the user's own, or a list of values in the order given."""
    if isinstance(given, str) and (name := given.strip().lower()) in ("spherical", "binary"):
        return name if name == "spherical" else [-1.0, 1.0]
    if isinstance(given, Part) and hasattr(given, "entropic"):
        return given
    return _listed(parameter, given, "binary, spherical or a list of values")


def alphabet(weights: Iterable[Any], parameter: str = "weights") -> tuple[float, ...]:
    values = sorted(number(parameter, value, -1e6, 1e6) for value in _listed(parameter, weights, "a list of values"))
    if len(set(values)) < len(values):
        raise InputError(parameter, "the alphabet repeats a value")
    if not 2 <= len(values) <= MAX_LEVELS:
        raise InputError(parameter, f"an alphabet has 2 to {MAX_LEVELS} values, not {len(values)}")
    return tuple(values)


def weighted(values: Sequence[Any], prior: Any, parameter: str) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """The values that have a positive weight in the prior, ascending, and those weights."""
    size, given = len(alphabet(values)), [number(parameter, p, 0) for p in _listed(parameter, prior, "a list")]
    if len(given) != size:
        raise InputError(parameter, f"the prior has {len(given)} weights for {size} values")
    kept = sorted((float(value), p) for value, p in zip(values, given, strict=True) if p)
    if len(kept) < 2:
        raise InputError(parameter, "at least two values must have a positive weight in the prior")
    if min(p for _, p in kept) < RAREST * max(given):
        raise InputError(parameter, f"a weight in the prior must be 0, or at least {RAREST:g} of the largest")
    return tuple(value for value, _ in kept), tuple(p for _, p in kept)


def cell(value: Any) -> Any:
    """A setting as the cell of a table."""
    if isinstance(value, tuple):
        return ",".join(f"{each:.15g}" for each in value)
    return value if isinstance(value, str | float | None | int) else getattr(value, "__name__", repr(value))


@dataclass(frozen=True)
class Perceptron:
    """N weights that must give each of αN random patterns a stability u = σ (W·ξ − θN) / sqrt(N Var ξ).

    weights: "binary" (±1), "spherical", the values that a weight can take, a mapping from those to their weights in
        the prior, or a prior such as `Density`.
    margin: κ. It is not divided by the norm of the weights.
    constraint: "half-space" (u ≥ κ), "symmetric" (|u| ≤ κ), "outside" (|u| ≥ κ), "square-wave" (u lies in [0, κ],
        give or take a multiple of 2κ), or a `Constraint` or `Loss` of your own.
    input_level: P(ξ = 1) for 0/1 inputs, which come with a threshold θ. By default inputs are ±1 and θ = 0.
    output_level: P(σ = +1), before any noise. It matters only with 0/1 inputs.
    mean_weight: fixes θ = input_level × mean_weight. By default θ is optimised.
    teacher: the labels come from a teacher drawn like the weights; or from a `Teacher` of your own.
    prior: a relative weight for each of the values in `weights`. By default they count equally.
    label_noise: the probability that a teacher's label is flipped.
    teacher_weights: what the teacher is drawn from, if not like the student: a list of values, or "spherical".
    loss: the price of a stability that falls short of the constraint by v: "errors" 1, "linear" v, "quadratic" v²/2,
        or "cross-entropy" ln(1 + exp(2λv)).
    sharpness: that λ; by default 3.
    activation: makes it a tree committee machine, whose hidden units apply "sign", "relu", "erf", "tanh", "quadratic",
        or a NumPy function. In the theory they are infinitely many.
    hidden: K, the number of those units in the simulator. N counts the weights of all, and the default is "sign".
    architecture: there, "tree" (the default) gives each unit its own N/K inputs, and "full" gives all the same N/K.
    """

    weights: str | Sequence[float] | Mapping[float, float] | Part = "binary"
    margin: float = 0.0
    constraint: Any = "half-space"
    input_level: float | None = None
    output_level: float = 0.5
    mean_weight: float | None = None
    teacher: bool | Part = False
    prior: str | Sequence[float] | None = None
    label_noise: float = 0.0
    teacher_weights: str | Sequence[float] | Part | None = None
    loss: str | None = None
    sharpness: float | None = None
    activation: str | Callable[[Any], Any] | None = None
    hidden: int | None = None
    architecture: str | None = None

    def __post_init__(self) -> None:
        self._check_weights()
        self._check_patterns()
        self._check_teacher()
        self._check_constraint()
        self._check_activation()

    def _keep(self, **values: object) -> None:
        vars(self).update(values)

    def _check_weights(self) -> None:
        weights, prior = self.weights, self.prior
        if isinstance(weights, Mapping):
            if prior is not None:
                raise InputError("prior", "the weights already come with their prior")
            prior, weights = list(weights.values()), list(weights)
        weights = _law("weights", weights)
        if prior is None:
            self._keep(weights=alphabet(weights) if isinstance(weights, list) else weights)
        elif isinstance(weights, list):
            weights, prior = weighted(weights, prior, "prior")
            self._keep(weights=weights, prior=prior)
        else:
            raise InputError("prior", "it gives a weight to each value of an alphabet, so it needs one")

    def _check_patterns(self) -> None:
        self._keep(output_level=number("output_level", self.output_level, 0, 1, ends="()"))
        if self.input_level is not None:
            self._keep(input_level=number("input_level", self.input_level, 0, 1, ends="()"))
        if self.mean_weight is not None:
            if self.input_level is None:
                raise InputError(
                    "mean_weight", "it fixes the threshold, which only 0/1 inputs have: give an input level"
                )
            low, high = (-1, 1) if self.spherical else (self.alphabet[0], self.alphabet[-1])
            self._keep(mean_weight=number("mean_weight", self.mean_weight, low, high, ends="()"))

    def _check_teacher(self) -> None:
        if not (isinstance(self.teacher, Part) and hasattr(self.teacher, "classes")):
            self._keep(teacher=flag("teacher", self.teacher))
        self._keep(label_noise=number("label_noise", self.label_noise, 0, 0.5))
        if self.label_noise and not self.teacher:
            raise InputError("label_noise", "it flips the labels of a teacher, so it needs one")
        if self.teacher_weights is not None:
            if not self.teacher:
                raise InputError("teacher_weights", "they belong to a teacher, so they need one")
            law = _law("teacher_weights", self.teacher_weights)
            self._keep(teacher_weights=alphabet(law, "teacher_weights") if isinstance(law, list) else law)

    def _check_constraint(self) -> None:
        self._keep(margin=number("margin", self.margin))
        named = isinstance(self.constraint, str)
        if named and one_of("constraint", self.constraint, CONSTRAINTS) != "half-space" and self.margin <= 0:
            raise InputError("margin", f"the {self.constraint} constraint needs a positive margin")
        if self.loss is not None and one_of("loss", self.loss, LOSSES) and not named:
            raise InputError("loss", "it prices the shortfall from a named constraint; write your own as a Loss")
        if self.sharpness is not None:
            self._keep(sharpness=number("sharpness", self.sharpness, 1e-3, 1e3))

    def _check_activation(self) -> None:
        if self.hidden is not None:
            self._keep(
                hidden=whole("hidden", self.hidden, 1, MAX_HIDDEN),
                architecture=one_of("architecture", self.architecture or "tree", ARCHITECTURES),
                activation="sign" if self.activation is None else self.activation,
            )
        elif self.architecture is not None:
            raise InputError("architecture", "it arranges hidden units, so it needs their number")
        if self.activation is not None and not callable(self.activation):
            one_of("activation", self.activation, ACTIVATIONS)
        if self.activation is not None and self.input_level is not None:
            raise InputError("input_level", "0/1 inputs would need a threshold for each hidden unit, which has none")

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
        return {name: cell(value) for name, value in vars(self).items()}

    def changes(self) -> dict[str, Any]:
        """Those `columns` that differ from the default model's."""
        default = Perceptron().columns()
        return {name: value for name, value in self.columns().items() if value != default[name]}


def disagreement(angle: float, a: float, b: float) -> float:
    """The chance that two standard Gaussian fields at this angle, shifted by a and by b, differ in sign."""
    if not (a or b):
        return angle / math.pi

    # Plackett's identity: as the angle opens, the disagreement grows at twice the joint density at the thresholds.
    def density(t: float) -> float:
        return math.exp(-((a - b) ** 2) / (2 * math.sin(t) ** 2) - a * b / (1 + math.cos(t))) / math.pi

    apart = abs(math.erf(a / math.sqrt(2)) - math.erf(b / math.sqrt(2))) / 2
    return apart + (quad(density, 0, angle, epsabs=1e-13, full_output=1)[0] if angle else 0.0)
