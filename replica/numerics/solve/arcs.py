"""The pieces of a curve of solutions: nodes with their tangents, and the arcs between them."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from replica.numerics import Array
from replica.numerics.solve.outcomes import State
from replica.numerics.solve.solver import broyden, invert, largest, newton
from replica.numerics.solve.system import EDGE, STEEP, Evaluation, System

_COASTING = 3e-3  # how far off the curve a node may lie that only leads the way


class Node(NamedTuple):
    z: Array
    values: State
    derivatives: Array
    tangent: Array
    coasted: bool = False  # whether its derivatives and its tangent are only carried over from the nodes before


def _bordered_inverse(derivatives: Array, heading: Array) -> Array | None:
    """Of the Jacobian, with one more equation that forbids a move along `heading`."""
    bordered = derivatives.copy()
    bordered[-1] = heading
    return invert(bordered)


def node_at(system: System, z: Array, heading: Array, **how: bool) -> Node | None:
    """The node at z, which is on the curve, with its tangent pointing along `heading`."""
    at = system(z)
    return at and differentiated(system, at, heading, **how)


def differentiated(system: System, at: Evaluation, heading: Array, **how: bool) -> Node | None:
    derivatives = system.derivatives(at, **how)
    if derivatives is None or (inverse := _bordered_inverse(derivatives, heading)) is None:
        return None
    tangent = inverse[:, -1]
    if not largest(step := -(inverse[:, :-1] @ at.residual)) < 10 or not largest(at.z + step) < EDGE:
        return None
    state = system.decode(at.z + step)
    values = at.values | {system.main: at.values[system.main] + float(derivatives[-1] @ step)}
    values |= {name: state[name] for name in system.names}
    return Node(at.z + step, values, derivatives, tangent / np.linalg.norm(tangent))


def correct(system: System, guess: Array, near: Array, heading: Array, radius: float, **how: bool) -> Node | None:
    """The node across from `guess`, given the derivatives `near` it. `how` goes to `System.derivatives`."""
    if (inverse := _bordered_inverse(near, heading)) is None:
        return None
    tolerance = 1e-9 if how.get("central") else 1e-4 * min(1.0, STEEP / np.abs(near).max())
    root = broyden(system, system(guess), inverse[:, :-1], tolerance, radius)
    if root is None or largest(root.last.z - guess) > radius:
        return None
    return differentiated(system, root.last, heading, **how)


def coast(system: System, behind: list[Node], step: float, radius: float) -> tuple[Node | None, float]:
    """The node a step beyond those `behind`, by Broyden's updates of their derivatives; and the guess's error."""
    last = behind[-1]
    length = np.linalg.norm(last.z - behind[-2].z)
    guess = last.z + step * (last.tangent + step * (last.tangent - behind[-2].tangent) / (2 * length + 1e-3))
    derivatives, at, sizes = last.derivatives.copy(), system(guess), [radius]
    while at and (inverse := _bordered_inverse(derivatives, last.tangent)) is not None:
        sizes.append(largest(move := -(inverse[:, :-1] @ at.residual)))
        if len(sizes) > 2 and sizes[-1] < min(_COASTING * min(step, 1.0), 0.7 * sizes[-2]):
            z = at.z + move
            chord, length = z - last.z, np.linalg.norm(z - last.z)
            tangent = 2 * chord / length - last.tangent if not last.coasted else _parabola(behind[-2].z, last.z, z)
            tangent /= np.linalg.norm(tangent)
            derivatives[:-1] -= np.outer(derivatives[:-1] @ tangent, tangent)
            values = at.values | {name: value for name, value in system.decode(z).items() if name in system.names}
            return Node(z, values, derivatives, tangent, coasted=True), largest(z - guess)
        if len(sizes) > 9 or largest(at.z + move - guess) > min(radius, step / 2) or not (new := system(at.z + move)):
            break
        derivatives[:-1] += np.outer(new.residual, move / (move @ move + 1e-300))
        at = new
    return None, math.inf


def _parabola(a: Array, b: Array, c: Array) -> Array:
    """The direction at c of the parabola through three points."""
    first, second = np.linalg.norm(b - a), np.linalg.norm(c - b)
    return (c - b) / second + ((c - b) / second - (b - a) / first) * second / (first + second)


def hold(system: System, z: Array) -> Array | None:
    """The solution near z that has its parameter, by Newton's method."""
    found = newton(system.at(system.decode(z)), z[:-1], steps=8)
    return None if found is None else np.append(found, z[-1])


class Arc:
    """The cubic between two nodes, at s from 0 to 1."""

    def __init__(self, a: Node, b: Node) -> None:
        self.a, self.b, chord = a, b, b.z - a.z
        self.length = math.sqrt(chord @ chord)
        start, end = self.length * a.tangent, self.length * b.tangent
        self._cubic = np.array([a.z, start, 3 * chord - 2 * start - end, start + end - 2 * chord])
        self._parameter = self._cubic[:, -1].tolist()
        self._change = b.derivatives - a.derivatives

    def z(self, s: float) -> Array:
        return (1.0, s, s * s, s**3) @ self._cubic

    def derivatives(self, s: float) -> Array:
        return self.a.derivatives + s * self._change

    def where(self, parameter: float) -> float:
        """The s at which the last coordinate, which lies between those of the ends, has this value."""
        c0, c1, c2, c3 = self._parameter
        rise, low, high = c1 + c2 + c3, 0.0, 1.0
        s = (parameter - c0) / rise if rise else 0.0
        for _ in range(40):
            excess, slope = c0 + s * (c1 + s * (c2 + s * c3)) - parameter, c1 + s * (2 * c2 + 3 * s * c3)
            if abs(excess) <= 1e-9 * abs(slope):
                break
            low, high = (low, s) if excess * rise > 0 else (s, high)
            s = s - excess / slope if slope and low < s - excess / slope < high else (low + high) / 2
        return s

    def node(self, system: System, s: float, **how: bool) -> Node | None:
        return correct(system, self.z(s), self.derivatives(s), self.b.z - self.a.z, max(self.length, 1e-3), **how)


def locate(
    system: System, a: Node, b: Node, event: Callable[[Node], float], tolerance: float, close: float = 1e-9, **how: bool
) -> Node | None:
    """The node between a and b at which `event`, which changes sign there, vanishes: regula falsi, Illinois style.

    The search also ends when the two are `close`, since the event may be no more than noise there.
    """
    at_a, at_b = event(a), event(b)
    for _ in range(40):
        if min(abs(event(a)), abs(event(b))) < tolerance or largest(a.z - b.z) < close:
            return min(a, b, key=lambda node: abs(event(node)))
        arc = Arc(a, b)
        if (new := arc.node(system, at_a / (at_a - at_b), **how) or arc.node(system, 0.5, **how)) is None:
            return None
        value = event(new)
        if value * at_a > 0:
            a, at_a, at_b = new, value, at_b * (1 - value / at_a if abs(value) < abs(at_a) else 0.5)
        else:
            b, at_b, at_a = new, value, at_a * (1 - value / at_b if abs(value) < abs(at_b) else 0.5)
    return None
