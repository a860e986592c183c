"""The pieces of a curve of solutions: nodes with their tangents, and the arcs between them."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from replica.numerics.quadrature import Array
from replica.numerics.solver import broyden, invert, largest, newton
from replica.numerics.system import STEEP, Evaluation, State, System


class Node(NamedTuple):
    z: Array
    values: State
    derivatives: Array
    tangent: Array


def node_at(system: System, z: Array, heading: Array, **how: bool) -> Node | None:
    """The node at z, which is on the curve, with its tangent pointing along `heading`."""
    at = system(z)
    return at and _differentiated(system, at, heading, **how)


def _differentiated(system: System, at: Evaluation, heading: Array, **how: bool) -> Node | None:
    derivatives = system.derivatives(at, **how)
    if derivatives is None or (inverse := invert(np.vstack([derivatives[:-1], heading]))) is None:
        return None
    tangent = inverse[:, -1]
    if not largest(step := -(inverse[:, :-1] @ at.residual)) < 10:
        return None
    state = system.decode(at.z + step)
    values = at.values | {system.main: at.values[system.main] + float(derivatives[-1] @ step)}
    values |= {name: state[name] for name in system.names}
    return Node(at.z + step, values, derivatives, tangent / np.linalg.norm(tangent))


def correct(system: System, guess: Array, near: Array, heading: Array, radius: float, **how: bool) -> Node | None:
    """The node across from `guess`, given the derivatives `near` it. `how` goes to `System.derivatives`."""
    if (inverse := invert(np.vstack([near[:-1], heading]))) is None:
        return None
    tolerance = 1e-9 if how.get("central") else 1e-4 * min(1.0, STEEP / np.abs(near).max())
    root = broyden(system, system(guess), inverse[:, :-1], tolerance, radius)
    if root is None or largest(root.last.z - guess) > radius:
        return None
    return _differentiated(system, root.last, heading, **how)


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

    def node(self, system: System, s: float, central: bool) -> Node | None:
        return correct(
            system, self.z(s), self.derivatives(s), self.b.z - self.a.z, max(self.length, 1e-3), central=central
        )


def locate(
    system: System, a: Node, b: Node, event: Callable[[Node], float], tolerance: float, central: bool = True
) -> Node | None:
    """The node between a and b at which `event`, which changes sign there, vanishes: regula falsi, Illinois style."""
    at_a, at_b = event(a), event(b)
    for _ in range(40):
        if min(abs(event(a)), abs(event(b))) < tolerance or largest(a.z - b.z) < 1e-9:
            return min(a, b, key=lambda node: abs(event(node)))
        arc = Arc(a, b)
        if (new := arc.node(system, at_a / (at_a - at_b), central) or arc.node(system, 0.5, central)) is None:
            return None
        value = event(new)
        if value * at_a > 0:
            a, at_a, at_b = new, value, at_b * (1 - value / at_a if abs(value) < abs(at_a) else 0.5)
        else:
            b, at_b, at_a = new, value, at_a * (1 - value / at_b if abs(value) < abs(at_b) else 0.5)
    return None
