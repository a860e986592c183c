"""Clusters of m replicas at the mutual distance V/2, and the load α(V) at which one more condition holds for them.

    overlap gap:  a pull holds the replicas at that distance, and their entropy is 0
    dense:        they keep it with no pull, as they do where a local-entropy curve has γ = 0

A threshold is the least α(V). That curve can have several minima, far apart, so it is scanned from end to end. A point
of it is reached with no guess, from α = 0.
"""

import math
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import islice, pairwise
from operator import attrgetter, itemgetter
from typing import NamedTuple

import numpy as np

from replica.numerics.continuation import LOST, Branch
from replica.numerics.minima import descend
from replica.numerics.solver import Method, Solution
from replica.numerics.start import relax, settle
from replica.numerics.system import State, System, real
from replica.theory.equilibrium import ENDLESS, FULL, Equilibrium
from replica.theory.hierarchy import Hierarchy

COMPLEXITY, MEMBER = "complexity_defect1", "member_defect"  # what can set m: zero complexity, or zero entropy of one
DISSOLVED = "dissolved"  # the end of a branch whose cluster is as wide as the set of all solutions
_CAPS = (1e4, 1e5, 1e6, 1e7)  # on a solved m, which grows as exp(1/α) in a narrow window. A scan has the first
_SPACING = 0.7  # the longest step of a scan, in ln V
_TIGHT = 1e-4  # a V below this share of the square of the finest scale of the model is in the asymptotic range
_KEPT = ("phi", "Q", "hat_gap1")  # what a point of a curve keeps beside its state
_FLAT = 1e-10  # a change of α by this share of itself may be rounding

load = itemgetter("alpha")


def at_held_v(hierarchy: Hierarchy, state: State, **conditions: str) -> System:
    """The hierarchy's equations, and one of `conditions` for each further unknown, with α solved for in place of V."""
    return System(hierarchy, state, hierarchy.pairs | conditions, main="alpha").exchange("V", "alpha")


def at_zero_entropy(hierarchy: Hierarchy, state: State) -> System:
    return hierarchy.system(state).extend("alpha", "entropy")


class Cluster(Hierarchy):
    """The map of a cluster. Its exponent grows as 1/sqrt(V) when it shrinks, and so does the cap."""

    def cap(self, state: State) -> float:
        return state["cap"] * math.sqrt(1 + _TIGHT * self.sides.finest**2 / state["V"])


class Held(Cluster):
    """The map of replicas that a pull holds at the V of the state."""

    @cached_property
    def pairs(self) -> dict[str, str]:
        return super().pairs | {"pull_gap": "V"}

    def __call__(self, state: State, rule: int) -> State:
        found = super().__call__(state | {"distance": state["V"] / 2}, rule)
        return found | {"pull_share": found["pull"] / state["pull_gap"]}


class Survey(NamedTuple):
    """What a scan found. Only clusters of more than one replica count, except in `curves`."""

    curves: list[list[State]]
    valleys: list[State]  # a point next to each minimum
    floor: State | None  # the end of a curve, if α is least there
    lost: float  # the least α at which the way was lost


class Clusters:
    """The curve α(V) of the overlap gap if `pulled`, and otherwise of the dense threshold.

    `m` is a number, or else the condition that sets it.
    """

    distances: tuple[str, ...] = ("V",)  # what a threshold is least over

    def __init__(self, equilibrium: Equilibrium, m: float | str, pulled: bool) -> None:
        self.equilibrium, self.sides, self.m, self.pulled = equilibrium, equilibrium.sides, m, pulled
        self.replicas: Hierarchy = Held(self.sides, 1, "pull")
        solved = (1,) * (m == COMPLEXITY)
        free = Cluster(self.sides, 1, solved=solved, thermal=False)
        self.hierarchy = Held(self.sides, 1, "pull", solved=solved) if pulled else free

    def system(self, state: State) -> System:
        """The equations at the distances of this state."""
        if self.pulled:
            return at_zero_entropy(self.hierarchy, state)
        return at_held_v(self.hierarchy, state, **({"m1": MEMBER} if self.m == MEMBER else {}))

    def along(self, state: State, direction: int) -> Branch:
        """The curve as V changes. α can be so flat in V that its folds would pass unnoticed, so V is the parameter."""
        system = self.system(state).at(state, "V")
        return Branch(system, state, direction, self._end, through_folds=True, max_step=_SPACING)

    def _end(self, values: State) -> str | None:
        sides = self.sides
        if max(values["m1"], 1.0) * values["gap1"] < 1e-2 * values["V"]:
            return DISSOLVED
        if values["V"] < 1e-12 * values["gap1"] or values["m1"] < 0.02:
            return FULL
        endless = not -1e-9 < values["alpha"] < 1e7 * max(sides.typical_load, 1.0)
        return ENDLESS if endless or sides.runs_away(values) or sides.condensed(values, 1e-9) else None

    def pull_for(self, V: float, m: float) -> float:
        """About the hatted gap that holds m replicas at this V, where there are no patterns."""
        step = self.sides.least_step
        return (2 * math.log1p(step**2 / V) / step**2 if step**2 > V else 1 / V) / max(m - 1, 0.5)

    def guesses(self, m: float) -> Iterator[State]:
        """Of m replicas for a grid of V. The narrowest valleys are at about V = finest²/30m².

        They are at α = 0; and where a rival state takes over, also at its capacity.
        """
        sides, beta = self.sides, self.equilibrium.parameters["beta"]
        one = (
            self.equilibrium if sides.hard else Equilibrium(sides, Method(1e-6), beta=beta * m)
        )  # as they are at V = 0
        unloaded = one.branch.state(one.branch.nodes[0]) if one.branch.nodes else one.unloaded()
        narrowest = sides.finest**2 / (30 * m**2)
        powers = range(math.ceil(math.log(0.8 * sides.variance / narrowest, 3)))
        starts = [(unloaded, narrowest * 3**power) for power in powers]
        if one.rivals and (full := one.crossing("entropy")):
            starts.append((full, min(narrowest, full["V"] / m**2)))
        cap = _CAPS[0] if isinstance(self.m, str) else math.inf
        for state, V in starts:
            replicas = {"V": V, "gap1": state["V"] - V, "m1": m, "pull_gap": self.pull_for(V, m), "cap": cap}
            yield state | replicas | {"beta": beta, "field": state["field"] * (1 + 1 / m)}

    def _start(self, guess: State) -> State | float:
        """The point of the curve that has the distances of a guess. Otherwise the α up to which there is none."""
        # A cluster feels m times the field of the patterns, and so m² times the load.
        self.replicas.scales["alpha"] = real(self.sides.typical_load / guess["m1"] ** 2)
        system = self.replicas.system(guess)
        state = settle(system, guess)
        if self.sides.runs_away((state or relax(system, guess, 30)) | {"Q": self.sides.power}, 2):
            return math.inf
        if state is None:
            return 0.0
        stages = [(system, self.m)] if isinstance(self.m, str) else []
        last = system.extend("m1", self.m, main="entropy") if isinstance(self.m, str) else system
        for system, condition in [*stages, (last, "entropy" if self.pulled else "pull_share")]:
            way = 1 if self.replicas(state, 0)[condition] > 0 else -1  # each of these falls as α grows
            branch = Branch(system.at(state, "alpha"), state, way, self._end, True, miss=0.08, retreat=0.0)
            if (state := branch.cross(itemgetter(condition))) is None:
                reached = max((load(node.values) for node in branch.nodes), default=0.0)
                return math.inf if branch.end not in (LOST, None) else reached
        return settle(self.system(state), state, sweeps=0) or load(state)

    def _stretch(self, state: State, direction: int) -> tuple[list[State], float]:
        """The curve from a point to one of its ends, and the α at which it is lost, if it is."""
        branch, values = self.along(state, direction), self.hierarchy(state, 0)
        points = [state | {name: values[name] for name in _KEPT}]
        tight = _TIGHT * self.sides.finest**2 * (1 if isinstance(self.m, str) else 100 / self.m**2)
        for node in islice(branch, 1, None):
            point = branch.state(node)
            if self.sides.teacher and not self._stable(point, node.values):  # past the spinodal, on to the teacher
                return points, math.inf
            points.append(point | {name: node.values[name] for name in _KEPT})
            if len(points) > 8 and np.linalg.norm(node.z - branch.nodes[0].z) < _SPACING / 2:
                return points, math.inf  # a closed loop
            falls = load(point) < min(load(points[-2]), (1 - 100 * _FLAT) * load(points[-3:][0]))
            if direction < 0 and point["V"] < tight and (not falls or self._capped(point)):
                return points, math.inf  # from here on, α only tends to its limit
        return points, load(points[-1]) if branch.end == LOST else math.inf

    def _stable(self, state: State, values: State) -> bool:
        """Whether the replicas, at this α and V, are on a sheet of solutions that has not folded back in α.

        Each equation has the slope −1 at α = 0, and a fold changes the sign of their Jacobian.
        """
        state = state | {"pull_gap": values[f"hat_gap{self.replicas.depth}"]}
        system = self.replicas.system(state)
        derivatives = (at := system(system.encode(state))) and system.derivatives(at)
        return derivatives is not None and np.linalg.det(-derivatives[:-1]) > 0

    def _covered(self, guess: State, curves: list[list[State]]) -> list[State]:
        """The points of these curves next to where they pass the distances of a guess."""
        alike = (curve for curve in curves if all(curve[0][name] == guess[name] for name in self.distances[1:]))
        steps = (step for curve in alike for step in pairwise(curve))
        return [a for a, b in steps if (a["V"] - guess["V"]) * (b["V"] - guess["V"]) <= 0]

    @cached_property
    def survey(self) -> Survey:
        """A solved m starts from a few replicas, enough to be cold together; and from many, if they find no curve.

        With steps of several sizes its condition can hold at several m for one V, so there every start is tried.
        """
        curves: list[list[State]] = []
        if isinstance(self.m, str):
            few = 4 * max(1.0, 3 / self.equilibrium.parameters["beta"] if self.sides.soft else 0.0)
            lost = self._scan(few, curves, self.sides.uneven)
            if not curves:
                lost = self._scan(16 * few, curves, self.sides.uneven)
            elif self.sides.uneven:
                self._scan(16 * few, curves, True, skipped=5)  # the first scan has the narrowest valley
        else:
            lost = self._scan(self.m, curves, False)
        valleys = [point for curve in curves for point in _dips(curve) if self._counts(point)]
        sound = (point for curve in curves for point in curve if not self._capped(point))
        floor = next((point for point in sorted([*valleys, *sound], key=load) if self._counts(point)), None)
        return Survey(curves, valleys, None if floor in valleys else floor, lost)

    def _counts(self, point: State) -> bool:
        """Whether a cluster has more than one replica, and does not belong to a typical state that has been overtaken."""
        equilibrium = self.equilibrium
        if point["m1"] <= 1 or not equilibrium.rivals:
            return point["m1"] > 1
        own = equilibrium.branch.solve(load(point), Method(1e-6))
        first = own.values if own else equilibrium.branch.nodes[-1].values
        rival = equilibrium.overtaken(first) if own else equilibrium.rival(load(point))

        def apart(typical: State) -> float:
            return abs(math.log(typical["Q"] / point["Q"])) + abs(math.log(typical["V"] / (point["V"] + point["gap1"])))

        return rival is None or apart(rival.values) < apart(first)

    def _scan(self, m: float, curves: list[list[State]], thorough: bool, skipped: int = 0) -> float:
        """Add a curve through each V that none has passed, or if `thorough` any new one. Returns where it was lost."""
        lost, unanswered = math.inf, []
        for guess in islice(self.guesses(m), skipped, None):
            if (known := self._covered(guess, curves)) and not (thorough or guess["alpha"]):
                continue
            if not isinstance(state := self._start(guess), dict):
                unanswered.append((guess, state))
            elif not any(self._leads_to(point, state) for point in known):
                (tighter, one), (wider, other) = (self._stretch(state, way) for way in (-1, 1))
                curves.append([*tighter[:0:-1], *wider])
                lost = min(lost, one, other)
        return min([lost, *(reached for guess, reached in unanswered if not self._covered(guess, curves))])

    def _leads_to(self, point: State, state: State) -> bool:
        """Whether a state is on the curve of a point nearby."""
        there = self.moved(point, "V", state["V"])
        return bool(there and all(math.isclose(there[name], state[name], rel_tol=1e-3) for name in ("alpha", "m1")))

    def moved(self, state: State, name: str, value: float) -> State | None:
        """The solution that a state leads to, as one of its parameters goes to this value."""
        if math.isclose(state[name], value):
            return state
        branch = Branch(self.system(state).at(state, name), state, 1 if value > state[name] else -1, miss=0.08)
        return (found := branch.solve(value, Method(1e-5))) and found.state | {name: value}

    def bottom(self, state: State, method: Method) -> Solution | None:
        """The minimum of α next to a point, with the cap on m lifted.

        Where m is beyond what rounding allows, the solution is that of the last cap, with α and m extrapolated.
        """
        found: list[Solution] = []
        for cap in _CAPS:
            near = self.moved(state, "cap", cap) if state["cap"] < math.inf else state
            if near and not self._capped(near):
                exact = settle(self.system(near := near | {"cap": math.inf}), near, sweeps=0, persist=False)
                return descend(self.system(exact), exact, self.distances, method) if exact else None
            if not (solution := near and descend(self.system(near), near, self.distances, method)):
                break
            found.append(solution)
            state = solution.state
        limits = [*found[2:3], *(self._extrapolated(found[i : i + 3]) for i in range(len(found) - 2))]
        doubted = (b._replace(error=b.error + abs(load(b.values) - load(a.values))) for a, b in pairwise(limits))
        return min(doubted, key=attrgetter("error"), default=None)

    def _capped(self, state: State) -> bool:
        """Whether the cap leaves much of the complexity unspent."""
        return state["m1"] > self.hierarchy.cap(state) / 10

    def _extrapolated(self, solutions: list[Solution]) -> Solution:
        """α and m with no cap, from three with one. The complexity is linear in ln m, and α in 1/m and ln m/m."""
        m, alpha = np.array([[each.state["m1"], load(each.values)] for each in solutions]).T
        logs, unspent = np.log(m / m[-1]), (m / [self.hierarchy.cap(each.state) for each in solutions]) ** 2
        spent = float(unspent[1] - unspent[2])
        beyond = float(-logs[1] * unspent[2] / spent) if spent > 0 else 1e300
        terms = [np.array([1.0, math.exp(-x), x * math.exp(-x)]) for x in (*logs, beyond)]
        with np.errstate(over="ignore"):
            limit = {"alpha": float(terms[3] @ np.linalg.solve(terms[:3], alpha)), "m1": float(m[-1] * np.exp(beyond))}
        return solutions[-1]._replace(values=solutions[-1].values | limit)


@lru_cache(maxsize=1)
def unpulled(equilibrium: Equilibrium) -> Clusters:
    """The clusters with no pull and no complexity. The dense threshold and the overlap gap share their scan."""
    return Clusters(equilibrium, COMPLEXITY, pulled=False)


def _dips(curve: list[State]) -> Iterator[State]:
    """The points at which α has a minimum that is deeper than rounding."""
    low, high = None, -math.inf
    for point in curve:
        if low and load(point) > load(low) * (1 + _FLAT):
            yield low
            low, high = None, load(point)
        elif load(point) < (load(low) if low else high * (1 - _FLAT)):
            low = point
        elif not low:
            high = max(high, load(point))
