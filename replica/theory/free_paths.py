"""The paths along which the local entropy around a free reference is followed, and where each of them starts.

An attracting reference has the sign +1 and a repelling one −1. Each has a path that leaves the equilibrium plateau, at
a small γ, where the typical solutions barely feel the reference; and above the dense threshold another beyond each gap.
"""

import math
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import islice, product
from typing import Self

import numpy as np

from replica.numerics.arcs import Node
from replica.numerics.continuation import FOLD, LOST, Branch, Path
from replica.numerics.start import settle
from replica.numerics.system import State
from replica.theory.breaking import first_step
from replica.theory.centring import CENTRING_LOAD, centring_exponent
from replica.theory.clusters import COMPLEXITY
from replica.theory.detours import CAP
from replica.theory.equilibrium import Equilibrium
from replica.theory.gaps import Gap
from replica.theory.hierarchy import Hierarchy
from replica.theory.profile import GAP, Profile

MERGED = "merged"  # the end of a branch with a solved exponent, where that no longer matters


def step_gain(values: State) -> float:
    """More than the outermost step of breaking lowers the entropy by, when that is little."""
    return values["m1"] * values["gap1"] * values["hat_gap1"] / 2


class FreePaths(Profile):
    """`y` is a positive number, inf, or "auto" for the zero of the external entropy.

    A `cap` holds a solved exponent down.
    """

    def __init__(self, equilibrium: Equilibrium, alpha: float, y: float | str, rsb: int, cap: float = math.inf) -> None:
        super().__init__(equilibrium, alpha)
        self.cap = cap
        self.y, self.rsb, self.infinite = y, rsb, y == math.inf
        self.fixed = None if isinstance(y, str) or self.infinite else y
        # The steps that continuation carries. Any more are searched for at each point.
        self.steps = min(rsb, 1) if self.infinite else 0
        self.hierarchy, self.edge = cache(self._hierarchy), cache(self._edge)
        self.gap, self.island, self.past_tie = cache(self._gap), cache(self._island), cache(self._past_tie)
        self.near, self.far, self.resumed = cache(self._near), cache(self._far), cache(self._resumed)

    def _hierarchy(self, sign: int) -> Hierarchy:
        depth = self.steps if self.infinite else 1
        solved = (1,) if self.steps or self.y == "auto" else ()
        return Hierarchy(self.sides, depth, "attract" if sign > 0 else "repel", self.infinite, solved)

    @cached_property
    def unbroken(self) -> Self:
        return type(self)(self.equilibrium, self.alpha, math.inf, 0)

    @cached_property
    def limit(self) -> Self:
        return type(self)(self.equilibrium, self.alpha, math.inf, 1)

    @cached_property
    def capped(self) -> Self:
        """At y = ∞ a cap on the exponent would make δ diverge instead, so this curve has a finite y."""
        return type(self)(self.equilibrium, self.alpha, "auto", 0, cap=CAP)

    def _unit(self, sign: int) -> tuple[float, float]:
        """The γ at which the reference starts to matter, and the jump of ⟨W⟩ per unit γ where the best one changes."""
        values, V = self.sides.levels[0], self.typical.values["V"]
        step = float(np.diff(values).mean()) if sign > 0 else float(np.ptp(values))
        spread = max(V, self.sides.step**2 / 4)
        unit = 1 / max(spread, step * math.sqrt(spread) / 2)
        if not self.fixed:  # the reference is chosen by the fields that the patterns exert, so γ must not dwarf those
            typical = self.typical.values
            unit *= min(1.0, 3 * math.sqrt(max(typical["q_hat"] * spread, 1.5 * (1 - typical["replicon"]), 1e-16)))
        return unit, step * (spread if sign > 0 else V)

    @cached_property
    def _pliancy(self) -> float:
        """The share of that unit which counts as a weak coupling. Nearly unstable solutions give way much sooner."""
        return min(max(100 * self.typical.values["replicon"] ** 2, 1e-4), 1.0)

    def paired(self, sign: int) -> bool:
        """Whether the symmetry between W and −W leaves two best references, and not the one of zeros."""
        return self.sides.mirrored and (sign < 0 or len(self.sides.levels[0]) % 2 == 0)

    def _edge(self, sign: int) -> float:
        """The distance at which the plateau begins."""
        finite = self.fixed is not None
        hierarchy = Hierarchy(self.sides, int(finite), "attract" if sign > 0 else "repel", not finite)
        gamma = sign * (1e-14 if finite else 1e-7) * self._unit(sign)[0]
        state = self.typical.state | {"gamma": gamma, "softness": 0.0, "gap1": 0.0, "m1": 1.0, "distance": 0.0}
        return hierarchy(state | {"field": state["field"] * (1 + finite)}, 0)["distance"]

    def _stop(self, values: State, direction: int, sign: int, far: bool) -> str | None:
        inwards, coupling = direction == sign, abs(values["gamma"]) / self._unit(sign)[0]
        if self.infinite and (far or not inwards or self.typical.values["replicon"] < 0) and coupling < 1e-6:
            return GAP
        if (
            not self.infinite and (far or not inwards) and coupling < 2e-3 * self._pliancy
        ):  # it has turned back, to an unrelated reference
            return FOLD
        if reason := self.stop(values, inwards and not far):
            return reason
        if inwards and not far and self.hierarchy(sign).solved and step_gain(values) < self.method.tolerance / 2:
            return MERGED
        return None

    def decoupled(self, branch: Branch, sign: int) -> bool:
        """Whether an outward branch ends with γ = 0, or with a γ so small that rounding stopped it."""
        if branch.end != LOST or not (branch.nodes and self.infinite):
            return branch.end in (GAP, FOLD)
        last = branch.nodes[-1]
        falling = last.tangent[branch.system.names.index("gamma")] < -20 * abs(last.tangent[-1])
        return abs(last.values["gamma"]) < (3e-2 if falling else 2e-4) * self._unit(sign)[0]

    def _path(self, sign: int, guess: State, far: bool) -> Path | None:
        """The curve through the solution near `guess` that has its γ."""
        system = self.hierarchy(sign).system(guess := guess | {"cap": self.cap})
        if (state := settle(system.exchange("gamma", "distance"), guess, 2, persist=far)) is None:
            return None
        if (system := system.at(state, "distance"))(system.encode(state)) is None:  # the last step left the domain
            return None
        return Path(system, system, state, lambda values, way: self._stop(values, way, sign, far))

    def _near(self, sign: int) -> Path | None:
        """The curve that leaves the plateau."""
        crowded = self.paired(sign) and self.alpha >= CENTRING_LOAD  # then δ stays finite as γ vanishes
        if path := self._marginal(sign) or (crowded and self.resumed(sign, self.edge(sign))):
            return path
        if (
            crowded
            and self.hierarchy(sign).solved
            and not (self.typical.values["replicon"] > 0 or self.unbroken.near(sign))
        ):
            return None
        for share in (0.25, 0.08, 0.02, 0.005, 0.6, 0.001):
            if path := self._started(sign, share):
                # Rounding hampers a start at a huge exponent, and a stronger coupling may have a smaller one.
                for factor in (4, 16, 64):
                    if path.state["m1"] > 3e5 and not self.fixed and (other := self._started(sign, factor * share)):
                        path = min(path, other, key=lambda each: each.state["m1"])
                return path
        path = self.resumed(sign, self.edge(sign))
        return path or (self._started(sign, 0.02 * self._pliancy) if self._pliancy < 1 else None)

    def _marginal(self, sign: int) -> Path | None:
        """The start next to the instability of the typical solutions, where the exponent is near 1 and m Δ near δ."""
        if not (self.hierarchy(sign).solved and self._pliancy < 1 and (unbroken := self.unbroken.near(sign))):
            return None
        branch = unbroken.branch(-sign)
        for node, m in product(islice(branch, 0, 16, 2), (1.1, 3.0, 30.0)):
            state, delta = branch.state(node), node.values["delta"]
            guess = state | {"gap1": 0.7 * delta / m, "m1": m, "softness": 0.3 * state["softness"]}
            path = self._path(sign, guess | {"field": node.values["field_now"] * (1 + m)}, far=False)
            modest = path and 0.01 * delta / path.state["gap1"] < path.state["m1"] < CAP
            if path and modest and self.barely_coupled(path.state):
                return path
        return None

    def _started(self, sign: int, share: float) -> Path | None:
        """The curve through the solution whose γ is this share of its unit, if that is still close to the plateau."""
        hierarchy, (unit, jump) = self.hierarchy(sign), self._unit(sign)
        gamma = share * unit * (1.0 if hierarchy.solved else self._pliancy) / math.sqrt(1 + (self.fixed or 0) / 4)
        guess = self.typical.state | {"gamma": sign * gamma, "distance": self.edge(sign), "softness": 0.0}
        guess |= {"gap1": (gamma * jump) ** 2 / 40, "m1": self.fixed or 1.0}
        guess["field"] *= 1 + guess["m1"] * hierarchy.depth
        if self.sides.even and not self.fixed:  # the overlap between the solutions may be all due to the reference
            probe = guess | {"q0": max(guess["q0"], 1e-9 * guess["V"]), "field": self.typical.state["field"]}
            q = self.unbroken.hierarchy(sign)(probe, 0)["q0"]
            if not hierarchy.depth:
                guess |= {"q0": q, "softness": 2.0 * self.paired(sign)}
            elif self.paired(sign) and (self.infinite or self.alpha < 1):
                frozen = guess | {"gap1": q, "m1": centring_exponent(self.sides, guess, q)}
                if (path := self._path(sign, frozen, far=False)) and self.barely_coupled(path.state):
                    return path
        held = {"q0", "V"} if self.sides.favours_small else set()  # there, iterating the norm is unstable
        iterated = {*hierarchy.pairs, "distance"} - held
        for _ in range(5 * hierarchy.depth):
            if not (guess["V"] > 0 and guess["gap1"] > 0 and math.isfinite((values := hierarchy(guess, 0))["phi"])):
                break
            hat_gap = values["hat_gap1"] * values["gap1"] / guess["gap1"]
            guess |= {name: values[name] for name in iterated & values.keys()}
            if hierarchy.solved and hat_gap > 0:  # the exponent at which a kink begins to select among the fields
                guess["m1"] = min(math.sqrt(guess["m1"] * 2.2 / (gamma * jump * math.sqrt(hat_gap))), self.cap)
        path = self._path(sign, guess, far=False)
        return path if path and self.barely_coupled(path.state) else None

    def _resumed(self, sign: int, distance: float) -> Path | None:
        """The curve from the first place outwards of here where the exponent has enough complexity to mend.

        Along a stretch where no weight has a choice of reference, the exponent is too large to follow.
        """
        if not self.hierarchy(sign).solved or (path := self.unbroken.near(sign)) is None:
            return None
        branch = path.branch(-sign)

        def nodes() -> Iterator[Node]:
            return (node for node in branch if sign * node.values["distance"] < sign * distance)

        if not (found := first_step(hierarchy := self.unbroken.hierarchy(sign), branch, nodes(), 1e-5)):
            deepest = max((-node.values["external_entropy"] for node in nodes()), default=0.0)
            found = first_step(hierarchy, branch, nodes(), 0.7 * deepest) if 1e-7 < deepest < 1e-5 else None
        return found and self._path(sign, found.solution.state, far=False)

    def _past_tie(self, sign: int, branch: Branch) -> Path | None:
        """The curve without an exponent, from next to the bound, further out than where this branch ends."""
        last = branch.state(branch.nodes[-1])
        for share in (0.6, 0.3, 0.1, 0.03) if sign > 0 else ():
            gamma = float(self.bound(np.array([distance := share * last["distance"]]))[1][0])
            guess = last | {"distance": distance, "gamma": gamma, "V": 4 * distance, "softness": 0.0}
            if gamma > 1.02 * last["gamma"] and (path := self._path(sign, guess, far=True)):
                return path
        return None

    def _gap(self, branch: Branch) -> Gap:
        return Gap(self.equilibrium, self.alpha, COMPLEXITY, branch.state(branch.nodes[-1]))

    def _far(self, sign: int, branch: Branch) -> Path | None:
        """The curve beyond the gap at the end of this branch."""
        if not self.infinite:
            return self.island(sign)
        if not self.steps or (end := self.gap(branch).inner) is None:
            return None
        guess = end | {"gamma": sign * 0.01 * self._unit(sign)[0], "softness": 0.0, "distance": 0.0}
        guess["distance"] = self.hierarchy(sign)(guess, 0)["distance"]
        return self._path(sign, guess, far=True)

    def _island(self, sign: int) -> Path | None:
        """At small distances the default curve, where its exponent is y, is nearly the curve for this finite y."""
        y, paths = self.fixed or 30.0, [self.limit.near(sign)]
        if paths[0] and (branch := paths[0].branch(-sign)) and list(branch) and branch.end == GAP:
            paths.append(self.limit.far(sign, branch))
        branches = [path.branch(-sign) for path in paths if path]
        states = [branch.state(node) for branch in branches for node in branch]
        states = [state for state in states if state["gap1"] > 10 * state["V"] and 0.5 < state["m1"] / y < 2]
        if not states:
            return None
        guess = min(states, key=lambda state: abs(math.log(state["m1"] / y)))
        return self._path(sign, guess | {"m1": self.fixed or guess["m1"]}, far=True)
