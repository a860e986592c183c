"""Clusters of m replicas at the mutual distance V/2, and the load α(V) at which one more condition holds for them.

    overlap gap:  a pull holds the replicas at that distance, and their entropy is 0
    dense:        they keep it with no pull, as they do where a local-entropy curve has γ = 0

A threshold is the least α(V). That curve can have several minima, far apart, which a `survey` finds. A point of it is
reached from α = 0, where the replicas are easy to solve.
"""

import math
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import pairwise
from operator import attrgetter, itemgetter

import numpy as np
lazy from scipy.optimize import brentq

from replica.models.model import Model
from replica.numerics.solve.continuation import Branch
from replica.numerics.solve.minima import descend
from replica.numerics.solve.outcomes import SearchFailed, Solution, State
from replica.numerics.solve.solver import ROUNDING, Method, polish
from replica.numerics.solve.start import relax, settle
from replica.numerics.solve.system import System, evaluate, real
from replica.numerics.solve.tracing import LOST, Event
from replica.theory.actions.parisi import ParisiAction, at_held_v
from replica.theory.ensembles.equilibrium import BIAS, ENDLESS, JAMMED, Equilibrium
from replica.theory.ensembles.rivals import RIVAL

COMPLEXITY, MEMBER = "complexity_defect1", "member_defect"  # what can set m: zero complexity, or zero entropy of one
DISSOLVED = "dissolved"  # the end of a branch whose cluster is as wide as the set of all solutions
_CAPS = (1e4, 1e5, 1e6, 1e7)  # on a solved m, which grows as exp(1/α) in a narrow window. A scan has the first
SPACING = 0.7  # the longest step of a scan, in ln V
TIGHT = 1e-4  # a V below this share of the square of the finest scale of the model is in the asymptotic range

load = itemgetter("alpha")


def narrowest(model: Model, m: float) -> float:
    """About the least V at which m replicas have a valley of α, under a hard constraint."""
    return model.finest**2 / (30 * m**2)


def at_zero_entropy(action: ParisiAction, state: State) -> System:
    return action.system(state).extend("alpha", "entropy")


class Cluster(ParisiAction):
    """The map of a cluster. Its exponent grows as 1/sqrt(V) when it shrinks, and so does the cap."""

    def cap(self, state: State) -> float:
        return state["cap"] * math.sqrt(1 + TIGHT * self.model.finest**2 / state["V"])


class Held(Cluster):
    """The map of replicas that a pull holds at the V of the state."""

    @cached_property
    def pairs(self) -> dict[str, str]:
        return super().pairs | {"held_dq_hat": "V"}

    def held_width(self, state: State) -> float:
        return state["V"]

    def __call__(self, state: State, rule: int) -> State:
        found = super().__call__(state, rule)
        found["pull_share"] = found["pull"] / state["held_dq_hat"]
        return found


class Clusters:
    """The curve α(V) of the overlap gap if `pulled`, and otherwise of the dense threshold.

    `m` is a number, or else the condition that sets it.
    """

    distances: tuple[str, ...] = ("V",)  # what a threshold is least over

    def __init__(self, equilibrium: Equilibrium, m: float | str, pulled: bool) -> None:
        self.equilibrium, self.model, self.m, self.pulled = equilibrium, equilibrium.model, m, pulled
        self.replicas: ParisiAction = Held(self.model, 1, "pull")
        solved = (1,) * (m == COMPLEXITY)
        free = Cluster(self.model, 1, solved=solved, thermal=False)
        self.action = Held(self.model, 1, "pull", solved=solved) if pulled else free

    def system(self, state: State) -> System:
        """The equations at the distances of this state."""
        if self.pulled:
            return at_zero_entropy(self.action, state)
        return at_held_v(self.action, state, **({"m1": MEMBER} if self.m == MEMBER else {}))

    def along(self, state: State, direction: int) -> Branch:
        """The curve as V changes. α can be so flat in V that its folds would pass unnoticed, so V is the parameter."""
        system = self.system(state).at(state, "V")
        return Branch(system, state, direction, self.events, through_folds=True, max_step=SPACING)

    @cached_property
    def events(self) -> list[Event]:
        model, most = self.model, 1e7 * max(self.model.typical_load, 1.0)
        return [
            Event(DISSOLVED, lambda x: max(x["m1"], 1.0) * x["dq1"] - 1e-2 * x["V"]),
            Event(JAMMED, lambda x: min(x["V"] - 1e-12 * x["dq1"], x["m1"] - 0.02)),
            Event(ENDLESS, lambda x: min(x["alpha"] + 1e-9, most - x["alpha"], model.above_least_norm(x) - 1e-9)),
            Event(BIAS, lambda x: model.bias_room(x["bias"], x["Q"])),
        ]

    def pull_for(self, V: float, m: float) -> float:
        """About the dq^ that holds m replicas at this V, where there are no patterns."""
        step = self.model.prior.least_step
        return (2 * math.log1p(step**2 / V) / step**2 if step**2 > V else 1 / V) / max(m - 1, 0.5)

    def merged(self, m: float) -> Equilibrium:
        """At V = 0 the replicas are one, at m times β."""
        beta = self.equilibrium.parameters["beta"] * m
        return self.equilibrium if self.model.hard else self.equilibrium.at_beta(beta)

    def guesses(self, m: float) -> Iterator[State]:
        """Of m replicas for a grid of V: at α = 0; and where a rival state takes over, also at its capacity."""
        model, one, least = self.model, self.merged(m), narrowest(self.model, m)
        for power in range(math.ceil(math.log(0.8 * model.prior.variance / least, 3))):
            yield self._guess(one.first, least * 3**power, m)
        if model.rugged and one.rivals and (full := one.crossing("entropy")):
            yield self._guess(full, min(least, full["V"] / m**2), m)

    def _guess(self, one: State, V: float, m: float) -> State:
        """Of m replicas that differ by V from the state of `one` alone."""
        state = one | {"V": V, "dq1": one["V"] - V, "m1": m, "held_dq_hat": self.pull_for(V, m)}
        state |= {"beta": self.equilibrium.parameters["beta"], "field": one["field"] * (1 + 1 / m)}
        return state | {"cap": _CAPS[0] if isinstance(self.m, str) else math.inf}

    def from_unloaded(self, point: State) -> Solution | None:
        """The pulled replicas that α = 0 leads to at the V and the α of a point. They may be of another kind."""
        system = self.replicas.system(guess := self._guess(self.merged(point["m1"]).first, point["V"], point["m1"]))
        state = settle(system, guess)
        found = state and Branch(system.at(state, "alpha"), state, +1, miss=0.08).solve(load(point), Method(1e-5))
        if not (found and isinstance(self.m, str)):
            return found or None
        system = system.at(found.state).extend("m1", self.m, main="phi")
        return polish(system, state, Method(1e-5)) if (state := settle(system, found.state, sweeps=0)) else None

    def start(self, guess: State) -> State | float:
        """The point of the curve that has the distances of a guess. Otherwise the α up to which there is none."""
        # A cluster feels m times the field of the patterns, and so m² times the load.
        self.replicas.scales["alpha"] = real(self.model.typical_load / guess["m1"] ** 2)
        system = self.replicas.system(guess)
        if (state := settle(system, guess)) is None:  # as it is where the bias drifts away
            return (
                math.inf if self.model.runs_away(relax(system, guess, 30) | {"Q": self.model.prior.power}, 2) else 0.0
            )
        if self.model.runs_away(state | {"Q": self.model.prior.power}):
            return math.inf
        stages = [(system, self.m)] if isinstance(self.m, str) else []
        last = system.extend("m1", self.m, main="entropy") if isinstance(self.m, str) else system
        for system, condition in [*stages, (last, "entropy" if self.pulled else "pull_share")]:
            way = (
                1 if (evaluate(self.replicas, state) or {}).get(condition, 1) > 0 else -1
            )  # each of these falls as α grows
            branch = Branch(system.at(state, "alpha"), state, way, self.events, True, miss=0.08, retreat=0.0)
            found = branch.cross(itemgetter(condition))
            if found is None and branch.end is None and system is last:  # passed but not located: settle from beyond
                found = branch.state(branch.nodes[-1])
            if found is None:
                end = branch.nodes[-1].values if branch.nodes else state
                if branch.end not in (LOST, None) or (way > 0 and end["m1"] < 1):
                    return math.inf
                return load(end) if way > 0 else 0.0
            state = found
        return settle(self.system(state), state, sweeps=0) or load(state)

    def stable(self, state: State, values: State) -> bool:
        """Whether the replicas, at this α and V, are on a sheet of solutions that has not folded back in α.

        Each equation has the slope −1 at α = 0, and a fold changes the sign of their Jacobian.
        """
        state = state | {"held_dq_hat": values[f"dq_hat{self.replicas.depth}"]}
        system = self.replicas.system(state)
        derivatives = (at := system.start(state)) and system.derivatives(at)
        return derivatives is not None and np.linalg.det(-derivatives[:-1]) > 0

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
            if near and not self.capped(near):
                exact = settle(self.system(near := near | {"cap": math.inf}), near, sweeps=0, persist=False)
                return descend(self.system(exact), exact, self.distances, method) if exact else None
            if not (solution := near and descend(self.system(near), near, self.distances, method)):
                break
            found.append(solution)
            state = solution.state
        limits = [*found[2:3], *(self._extrapolated(found[i : i + 3]) for i in range(len(found) - 2))]
        doubted = (b._replace(error=b.error + abs(load(b.values) - load(a.values))) for a, b in pairwise(limits))
        return min(doubted, key=attrgetter("error"), default=None)

    def lead_over_zeros(self, values: State, method: Method | None = None) -> float:
        """By how much a cluster does better than the solutions around weights that are all 0, at the same distance.

        That is between the replicas if they are pulled, and otherwise from their reference.
        """
        if not self.model.zeros_compete:
            return math.inf
        norm, phi = values["V"], values["phi"]
        if self.m == MEMBER:
            norm, phi = 2 * norm, phi - values["complexity1"] / values["m1"]
        elif not self.pulled:
            faint = {"gamma": 1e-9 / self.model.prior.step**2, "delta_over_V": 0.0, "distance": 0.0}
            norm = 4 * ParisiAction(self.model, 1, "attract", infinite=True)(values | faint, 1)["distance"]
        return self.equilibrium.lead_over_zeros(load(values), norm, phi, method)

    def hidden(self, values: State) -> bool:
        """Whether the solutions around zeros dominate."""
        return self.lead_over_zeros(values) < -1e-6

    def edge(self, state: State, way: int, method: Method) -> Solution | None:
        """The point near a state from which on the solutions around zeros dominate, as V rises (+1) or falls (−1).

        Its values include the `rise` of α just beyond it.
        """

        @cache
        def at(log_V: float) -> tuple[Solution, float]:
            near = self.moved(state, "V", math.exp(log_V))
            if not (found := near and polish(self.system(near := near | {"cap": math.inf}), near, method)):
                raise SearchFailed(RIVAL, "a cluster was lost where the solutions around zeros take over")
            return found, min(self.lead_over_zeros(found.values, method), 1.0)

        stride = math.copysign(SPACING / 2, way * at(here := math.log(state["V"]))[1])
        steps = pairwise(here + i * stride for i in range(8))
        if (ends := next((step for step in steps if at(step[0])[1] * at(step[1])[1] < 0), None)) is None:
            return None
        found, lead = at(log_V := brentq(lambda x: at(x)[1], *ends, xtol=method.tolerance / 100))
        near, lag = at(log_V + 1e-3 * way)
        rise = load(near.values) - load(found.values)
        error = found.error + abs(rise / (lead - lag)) * (abs(lead) + 10 * ROUNDING)
        return found._replace(values=found.values | {"rise": rise}, error=error)

    def capped(self, state: State) -> bool:
        """Whether the cap leaves much of the complexity unspent."""
        return state["m1"] > self.action.cap(state) / 10

    def _extrapolated(self, solutions: list[Solution]) -> Solution:
        """α and m with no cap, from three with one. The complexity is linear in ln m, and α in 1/m and ln m/m."""
        m, alpha = np.array([[each.state["m1"], load(each.values)] for each in solutions]).T
        logs, unspent = np.log(m / m[-1]), (m / [self.action.cap(each.state) for each in solutions]) ** 2
        spent = float(unspent[1] - unspent[2])
        beyond = float(-logs[1] * unspent[2] / spent) if spent > 0 else 1e300
        terms = [np.array([1.0, math.exp(-x), x * math.exp(-x)]) for x in (*logs, beyond)]
        with np.errstate(over="ignore"):
            limit = {"alpha": float(terms[3] @ np.linalg.solve(terms[:3], alpha)), "m1": float(m[-1] * np.exp(beyond))}
        return solutions[-1]._replace(values=solutions[-1].values | limit)
