"""One more step of replica symmetry breaking: the search for a distinct solution, and the collapse if none is due."""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

from replica.numerics.solve.continuation import Branch
from replica.numerics.solve.outcomes import SearchFailed, Solution, State
from replica.numerics.solve.routes import first
from replica.numerics.solve.solver import Method, polish
from replica.numerics.solve.start import settle
from replica.numerics.solve.system import System
from replica.theory.actions.parisi import ParisiAction
from replica.theory.status import Remark, Result, Row

MAX_STEPS = 4
# Tried for a new level: its share of the neighbouring dq, and its exponent's place between the neighbours'.
_SPLITS = ((0.3, 0.5), (0.9, 0.6), (0.08, 0.3), (0.5, 0.15), (0.5, 0.85), (0.02, 0.6))
_COLLAPSED = Remark("collapsed", "no distinct solution with more steps was found: the outer overlaps coincide")

Pose = Callable[[ParisiAction, State], System]  # makes the equations of an action
Better = Callable[[State, State], bool]


class RSBSolution(NamedTuple):
    """A solution of a `ParisiAction`, which stands for one with `collapsed` more levels whose overlaps coincide."""

    solution: Solution
    collapsed: int = 0

    @property
    def action(self) -> ParisiAction:
        return self.solution.map

    def columns(self) -> Row:
        """The replicons and the order parameters. The empty levels come first, with the exponent of the next."""
        action, values, empty = self.action, self.solution.values, self.collapsed
        depth = action.depth + empty
        found: Row = {"replicon": values["replicon"]}
        for j in range(depth):
            found[f"replicon{j}"] = values.get(f"replicon{max(j - empty, 0)}", values.get("outer_replicon", 0.0))
        found["q0"] = max(values["q0"], 0.0)
        for j in range(1, depth + 1):
            found[f"q{j}"] = found[f"q{j - 1}"] + (values[f"dq{j - empty}"] if j > empty else 0.0)
        found["Q"] = values["Q"]
        for j in range(1, depth + 1 - action.coupled_level):
            found[f"m{j}"] = values.get(f"m{max(j - empty, 1)}", 1.0)
        return found | {name: values[name] for name in action.reported}

    @property
    def steps(self) -> int:
        """The steps of breaking that have an overlap of their own."""
        return self.action.depth - self.action.coupled_level

    def result(self, columns: Row, faults: tuple[Remark, ...] = ()) -> Result:
        """These columns, and then the order parameters."""
        remarks = (_COLLAPSED,) * bool(self.collapsed)
        return Result(columns | self.columns(), self.solution.error, faults, remarks, broken=self.steps > 0, proof=self)


def step_gain(values: State) -> float:
    """m_1 Δ_1 Δ^_1 / 2: an upper bound on s_RS − s_1RSB for a small Δ_1."""
    return values["m1"] * values["dq1"] * values["dq_hat1"] / 2


def _splits(parent: ParisiAction, values: State, state: State) -> Iterator[tuple[int, State]]:
    """Guesses that give a level an inner neighbour, the least stable level first. Each comes with the new index."""
    k = parent.depth
    dq, m = [values[name] for name in parent.dq], [0.0, *(state[name] for name in parent.exponents)]
    replicons = {j: values[f"replicon{j}"] for j in range(k)}
    if not parent.coupled_level:
        replicons[k] = values["outer_replicon"]
    if parent.infinite and not k and values["delta"] > 0:  # a level with m dq near δ can take over the work of δ
        for share in (0.9, 0.3, 0.03):
            new = share * dq[0]
            guess = state | {"q0": dq[0] - new, "dq1": new, "m1": 1 + 0.7 * values["delta"] / (new + 1e-300)}
            guess |= {"delta_over_V": 0.3 * state["delta_over_V"], "q0_perp": (1 - share) * values["q0_perp"]}
            yield 1, guess | {"field": values["mu"] * (1 + guess["m1"])}
    for j in sorted(replicons, key=replicons.__getitem__):
        for share, rise in _SPLITS if replicons[j] < 0 else _SPLITS[:2]:
            # The new dq comes out of the one outside it, and out of the one inside, if that is no mere unit.
            inside = dq[j + 1] if j < k else values["V"] * (not parent.jammed)
            taken = share * (min(inside, dq[j]) if j == k and not parent.thermal else inside)
            given = share * (min(inside, dq[j]) / 2 if inside else dq[j])
            new_dq = [*dq[:j], dq[j] - given, given + taken, *dq[j + 1 :]]
            guess = state.copy()
            if j < k:
                new_dq[j + 2] -= taken
            elif not parent.jammed:
                guess["V"] = values["V"] - taken
            ceiling = m[j + 1] if j < k else 1.0 if parent.thermal else 6 * max(m[k], 1.0)
            floor = max(m[j], ceiling / 10)
            new_m = [*m[1 : j + 1], floor * (ceiling / floor) ** rise, *m[j + 1 :]]
            guess |= {f"dq{i}" if i else "q0": value for i, value in enumerate(new_dq)}
            guess |= {f"m{i + 1}": value for i, value in enumerate(new_m)}
            guess["q0_perp"] = values["q0_perp"] * new_dq[0] / (dq[0] + 1e-300)
            if parent.referenced and not parent.infinite:
                guess["delta_over_V"] = new_m[-1] * new_dq[-1] / values["V"]
            guess["field"] = values["mu"] * (1 + new_m[0])
            if "stiffness" in parent.pairs:  # A_outer is the inverse of the response to the outermost field
                V = values["V"] if parent.coupling == "pull" else guess["V"]
                response = V * (1 + values["delta_over_V"] * parent.infinite) + math.sumprod(new_m, new_dq[1:])
                guess["stiffness"] = (1 + new_m[0]) / response
            if parent.coupling == "pull" and not parent.infinite:
                guess["held_dq_hat"] *= new_dq[-1] / (dq[-1] + 1e-300)
            yield j + 1, guess


def _distinct(action: ParisiAction, values: State) -> bool:
    exponents = [values[name] for name in action.exponents] + [1.0] * action.thermal
    ordered = all(outer < inner for outer, inner in pairwise(exponents))
    return ordered and all(
        values[name] > 1e-12 * values["Q"] for name in action.dq[1 : -1 if action.scaled_last else None]
    )


def _due(action: ParisiAction, values: State) -> float:
    """About how much one more step would change φ: the cube of a negative replicon."""
    replicons = [values[f"replicon{j}"] for j in range(action.depth)]
    return max(0.0, -min(replicons + [values["outer_replicon"]] * (not action.coupled_level))) ** 3


def _lower_phi(new: State, old: State) -> bool:
    return new["phi"] < old["phi"] + 1e-12


def find_rsb_step(
    old: Solution, method: Method, pose: Pose = ParisiAction.system, better: Better = _lower_phi
) -> Solution | None:
    """The best solution with one more level, whose exponent is solved for, if a distinct one is `better`."""
    parent: ParisiAction = old.map
    if not parent.depth and not parent.infinite and old.values["outer_replicon"] > 0:
        return None

    def solved(level: int, guess: State) -> Solution | None:
        child = parent.with_level(level)
        state = settle(pose(child, guess), guess, 6 * parent.model.prior.countable, persist=False)
        new = state and polish(pose(child, state), state, method)
        if not (new and _distinct(child, new.values)):
            return None
        # At a finite β a step lowers φ but may raise the entropy, and so a threshold.
        forced = (
            "alpha" in pose(child, guess).pairs and not parent.model.hard and _due(parent, old.values) > method.enough
        )
        return new if forced or better(new.values, old.values) else None

    found = None
    for level, guess in _splits(parent, old.values, old.state):
        if (new := solved(level, guess)) and (found is None or better(new.values, found.values)):
            found = new
    return found


def first_step(branch: Branch, depth: float) -> Solution | None:
    """One step of breaking, from the first node at y = ∞ that has one, and an external entropy below −depth."""
    due = (node for node in branch if node.values["external_entropy"] < -depth)
    solutions = (Solution(branch.state(node), node.values, 0.0, branch.system.map) for node in due)
    return first("the first step of breaking", (find_rsb_step(each, Method(1e-6)) for each in solutions))


def add_rsb_step(
    old: RSBSolution, method: Method, pose: Pose = ParisiAction.system, better: Better = _lower_phi
) -> RSBSolution:
    """With one more level. It may collapse only where it would change less than the tolerance."""
    if old.collapsed:
        return old._replace(collapsed=old.collapsed + 1)
    if new := find_rsb_step(old.solution, method, pose, better):
        return RSBSolution(new)
    if (due := _due(old.action, old.solution.values)) > method.enough:
        raise SearchFailed("rsb-step", f"a further step of breaking is due after {old.steps}, but was not found")
    return RSBSolution(old.solution._replace(error=old.solution.error + due), 1)
