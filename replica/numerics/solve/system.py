"""A fixed-point map with named quantities, seen as a vector equation in coordinates that no step can leave."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol

import numpy as np

from replica.numerics import Array
from replica.numerics.quadrature.rules import ROUGH_RULE
from replica.numerics.solve.budget import spend
from replica.numerics.solve.outcomes import OutOfDomain, State, positive

STEEP = 300.0  # a derivative of the residual that calls for smaller steps
EDGE = 200.0  # of every coordinate, so that no product of three quantities overflows


class Scale(NamedTuple):
    """From a quantity to its coordinate, and back."""

    encode: Callable[[float], float]
    decode: Callable[[float], float]


def _log(x: float) -> float:
    if x > 0:
        return math.log(x)
    raise OutOfDomain


POSITIVE = Scale(_log, math.exp)
NEGATIVE = Scale(lambda x: _log(-x), lambda z: -math.exp(z))


def real(unit: float) -> Scale:
    """Linear below `unit`, and logarithmic above."""
    return Scale(lambda x: math.asinh(x / unit), lambda z: unit * math.sinh(z))


def below(top: float) -> Scale:
    """For a quantity between 0 and `top`: logarithmic at both ends."""
    return Scale(lambda x: math.log(positive(x) / positive(top - x)), lambda z: top / (1 + math.exp(-z)))


class Map(Protocol):
    """A state in; out, the next value of each quantity that is iterated, the defect of each condition, and results."""

    main: str  # the result whose error is estimated
    scales: dict[str, Scale]
    costly: bool  # whether it pays to take derivatives seldom, and by a rough rule
    multipliers: tuple[str, ...]  # the unknowns that plain iteration solves for within each step

    def __call__(self, state: State, rule: int) -> State: ...


def evaluate(map_: Map, state: State, rule: int = 0) -> State | None:
    """What a map makes of a state, or None outside its domain."""
    try:
        return map_(state, rule)
    except OutOfDomain:
        return None


class Evaluation(NamedTuple):
    z: Array
    residual: Array
    values: State  # the state, and all else that the map returned


class System:
    """The equations of a map, each paired with the unknown that it determines.

    An equation that names a quantity says that the map returns it unchanged; any other names a defect that must vanish.
    The `parameters` are the last coordinates. With one, the solutions form a curve.
    """

    def __init__(
        self, map_: Map, state: State, pairs: Mapping[str, str], *parameters: str, main: str | None = None
    ) -> None:
        self.map, self.state, self.pairs = map_, state, pairs
        self.main = main or map_.main
        self.names = [*pairs, *parameters]
        self.evaluations, self.finer = 0, 0  # the second is added to every rule but the rough one
        self._decoders = [(name, map_.scales[name].decode) for name in self.names]
        # For each equation: its name; its coordinate, unless it is a defect; and the place of that, if it varies.
        places, scales = {name: i for i, name in enumerate(self.names)}, map_.scales
        self._equations = [(name, name in scales and scales[name].encode, places.get(name)) for name in pairs.values()]

    def at(self, state: State, *parameters: str) -> System:
        """The same equations, with what they do not solve for taken from `state`."""
        return System(self.map, state, self.pairs, *parameters, main=self.main)

    def exchange(self, held: str, freed: str) -> System:
        """The same equations, with `freed` solved for in place of `held`, and no parameter."""
        pairs = {freed if unknown == held else unknown: equation for unknown, equation in self.pairs.items()}
        return System(self.map, self.state, pairs, main=self.main)

    def extend(self, unknown: str, equation: str, main: str | None = None) -> System:
        """One more equation, for an unknown that by default becomes the main result."""
        return System(self.map, self.state, {**self.pairs, unknown: equation}, main=main or unknown)

    def encode(self, state: State) -> Array:
        return np.array([self.map.scales[name].encode(state[name]) for name in self.names])

    def decode(self, z: Array) -> State:
        state = self.state.copy()
        for (name, decode), coordinate in zip(self._decoders, z.tolist(), strict=True):
            if not -EDGE < coordinate < EDGE:
                raise OutOfDomain
            state[name] = decode(coordinate)
        return state

    def __call__(self, z: Array, rule: int = 0) -> Evaluation | None:
        """The residual at z, or None outside the domain of the map."""
        self.evaluations += 1
        spend()
        try:
            state = self.decode(z)
            found = self.map(state, rule + self.finer * (rule != ROUGH_RULE))
            coordinates = z.tolist()
            residual = [
                encode(found[name]) - (encode(state[name]) if i is None else coordinates[i]) if encode else found[name]
                for name, encode, i in self._equations
            ]
        except OutOfDomain:
            return None
        if not math.isfinite(sum(residual)):
            return None
        values = state | found
        for name in self.names:
            values[name] = state[name]
        return Evaluation(z, np.array(residual), values)

    def start(self, state: State) -> Evaluation | None:
        """The residual at a state, or None outside the domain of the coordinates or of the map."""
        try:
            return self(self.encode(state))
        except OutOfDomain:
            return None

    def derivatives(self, at: Evaluation, central: bool = False, rough: bool = False) -> Array | None:
        """The Jacobian of the residual by differences, and as a last row the gradient of the main result."""
        rule = ROUGH_RULE if rough else 0
        step, middle = (1e-4, self(at.z, rule)) if rule else (1e-5, at)
        if middle is None:
            return None
        columns = []
        for i in range(len(at.z)):
            if (column := self._difference(middle, i, step, rule, central)) is None:
                return None
            # Where two options nearly tie, the map is so steep in one direction that the step has to be smaller.
            if (steepness := max(map(abs, column))) > STEEP / 5:
                column = self._difference(middle, i, max(step * 10 / steepness, 1e-11), rule, central) or column
            columns.append(column)
        return np.array(columns).reshape(len(at.z), len(at.residual) + 1).T

    def _difference(self, middle: Evaluation, i: int, step: float, rule: int, central: bool) -> list[float] | None:
        """The derivatives by coordinate i, if the map is defined on either side."""

        def shifted(by: float) -> Evaluation | None:
            z = middle.z.copy()
            z[i] += by
            return self(z, rule)

        ahead = shifted(step)
        behind = shifted(-step) if central or ahead is None else None
        if ahead is None and behind is None:
            return None
        high, low = ahead or middle, behind or middle
        changes = [*(high.residual - low.residual).tolist(), high.values[self.main] - low.values[self.main]]
        run = float(high.z[i] - low.z[i])
        return [change / run for change in changes]
