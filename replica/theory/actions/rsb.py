"""One more step of replica symmetry breaking: the search for a distinct solution, and the collapse if none is due."""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from replica.numerics.solve.continuation import Branch
from replica.numerics.solve.outcomes import SearchFailed, Solution, State
from replica.numerics.solve.routes import first
from replica.numerics.solve.solver import Method, polish
from replica.numerics.solve.start import settle
from replica.numerics.solve.system import System
from replica.theory.actions.parisi import ParisiAction
from replica.theory.status import Remark, Result, Row

MAX_STEPS, FULL = 10, 1000  # the second stands for infinitely many
_SEARCHED = 4  # steps, up to which every split is tried. Further ones refine the grid that those have found
# Tried for a new level: its share of the neighbouring dq, and its exponent's place between the neighbours'.
_SPLITS = ((0.3, 0.5), (0.9, 0.6), (0.08, 0.3), (0.5, 0.15), (0.5, 0.85), (0.02, 0.6))
_COLLAPSED = Remark("collapsed", "no distinct solution with more steps was found: the outer overlaps coincide")
_CONTINUOUS = Remark("extrapolated", "full breaking, extrapolated from ever more steps")

Pose = Callable[[ParisiAction, State], System]  # makes the equations of an action
Better = Callable[[State, State], bool]


class RSBSolution(NamedTuple):
    """A solution of a `ParisiAction`, which stands for one with `collapsed` more levels whose overlaps coincide.

    If those are more than MAX_STEPS, it stands for full breaking, and its values may be those of that limit.
    """

    solution: Solution
    collapsed: int = 0

    @property
    def action(self) -> ParisiAction:
        return self.solution.map

    def columns(self) -> Row:
        """The replicons and the order parameters. The empty levels come first, with the exponent of the next."""
        action, values, empty = self.action, self.solution.values, self.collapsed
        if empty > MAX_STEPS:
            return self._summary()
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

    def _summary(self) -> Row:
        """The ends of q(x). In a continuum the replicon is that of the grid, and tends to 0 as that is refined."""
        action, values = self.action, self.solution.values
        inner = [values[f"replicon{j}"] for j in range(action.depth)]
        found = {"marginality": inner[len(inner) // 2]} if "continuous" in values else {"replicon": values["replicon"]}
        found |= {"steps": self.steps, "q0": max(values["q0"], 0.0), "q_max": sum(values[name] for name in action.dq)}
        return found | {name: values[name] for name in ("Q", *action.reported)}

    @property
    def steps(self) -> int:
        """The steps of breaking that have an overlap of their own."""
        return self.action.depth - self.action.coupled_level

    def result(self, columns: Row, faults: tuple[Remark, ...] = ()) -> Result:
        """These columns, and then the order parameters."""
        remarks = (_CONTINUOUS if "continuous" in self.solution.values else _COLLAPSED,) * bool(self.collapsed)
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
            unit = values["V"] / (given + 1e-300) if parent.jammed else 1.0  # there, m dq is about V
            ceiling = m[j + 1] if j < k else 1.0 if parent.thermal else 6 * max(m[k], unit)
            floor = max(m[j], ceiling / 10)
            new_m = [*m[1 : j + 1], floor * (ceiling / floor) ** rise, *m[j + 1 :]]
            yield j + 1, _regridded(parent, values, guess, new_dq, new_m)
    if parent.thermal and not (k or parent.model.prior.countable):  # next to capacity the step is as it is there
        for share in (0.1, 0.02, 0.3):
            if (exponent := 2 * values["V"] / (given := share * dq[0] + 1e-300)) < 1:
                yield 1, _regridded(parent, values, state, [dq[0] - given, given], [exponent])


def _regridded(parent: ParisiAction, values: State, state: State, dq: list[float], m: list[float]) -> State:
    """A guess with these gaps and exponents, and the other unknowns adapted to them."""
    guess = state | {f"dq{i}" if i else "q0": value for i, value in enumerate(dq)}
    guess |= {f"m{i + 1}": value for i, value in enumerate(m)}
    guess["q0_perp"] = values["q0_perp"] * dq[0] / (values["q0"] + 1e-300)
    if parent.referenced and not parent.infinite:
        guess["delta_over_V"] = m[-1] * dq[-1] / values["V"]
    guess["field"] = values["mu"] * (1 + m[0])
    if "stiffness" in parent.pairs:  # A_outer is the inverse of the response to the outermost field
        V = values["V"] if parent.coupling == "pull" else guess["V"]
        guess["stiffness"] = (1 + m[0]) / (V * (1 + values["delta_over_V"] * parent.infinite) + math.sumprod(m, dq[1:]))
    if parent.coupling == "pull" and not parent.infinite:
        guess["held_dq_hat"] *= dq[-1] / (values[parent.dq[-1]] + 1e-300)
    return guess


def _refined(parent: ParisiAction, values: State, state: State) -> State:
    """A guess with the same q(x) on a grid of one more step. Step j of k lies at the place j/(k + 1)."""
    k = parent.depth - parent.coupled_level
    dq, m = [values[name] for name in parent.dq], [state[name] for name in parent.exponents]

    def resampled(old: list[float]) -> list[float]:
        """Their logarithms are interpolated linearly, and extrapolated likewise."""
        places = np.arange(1, k + 2) * (k + 1) / (k + 2) - 1
        left, logs = places.astype(int).clip(0, k - 2), np.log(old)
        return np.exp(logs[left] + (places - left) * (logs[left + 1] - logs[left])).tolist()

    gaps, exponents = resampled(dq[1 : k + 1]), resampled(m[:k])
    given = min(dq[1] / (2 * k * k), dq[0] / k)  # the grid reaches a little further out
    share = (sum(dq[1 : k + 1]) + given) / sum(gaps)
    exponents[-1] = min(
        exponents[-1], math.sqrt(m[k - 1] * (m[k] if parent.coupled_level else 1.0 if parent.thermal else math.inf))
    )
    return _regridded(
        parent, values, state, [dq[0] - given, *(share * gap for gap in gaps), *dq[k + 1 :]], exponents + m[k:]
    )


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


def lower_phi(new: State, old: State) -> bool:
    return new["phi"] < old["phi"] + 1e-12


def lower_alpha(new: State, old: State) -> bool:
    return new["alpha"] < old["alpha"]


def find_rsb_step(
    old: Solution, method: Method, pose: Pose = ParisiAction.system, better: Better = lower_phi, quick: bool = False
) -> Solution | None:
    """The best solution with one more level, whose exponent is solved for, if a distinct one is `better`.

    If `quick`, a finer grid of the same shape will do.
    """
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

    found, steps = None, parent.depth - parent.coupled_level
    if steps >= (2 if quick else _SEARCHED) and (found := solved(steps + 1, _refined(parent, old.values, old.state))):
        return found
    for level, guess in _splits(parent, old.values, old.state):
        if (new := solved(level, guess)) and (found is None or better(new.values, found.values)):
            found = new
        if found and (quick or steps >= _SEARCHED) and steps:
            break
    return found


def first_step(branch: Branch, depth: float) -> Solution | None:
    """One step of breaking, from the first node at y = ∞ that has one, and an external entropy below −depth."""
    due = (node for node in branch if node.values["external_entropy"] < -depth)
    solutions = (Solution(branch.state(node), node.values, 0.0, branch.system.map) for node in due)
    return first("the first step of breaking", (find_rsb_step(each, Method(1e-6)) for each in solutions))


def add_rsb_step(
    old: RSBSolution, method: Method, pose: Pose = ParisiAction.system, better: Better = lower_phi, quick: bool = False
) -> RSBSolution:
    """With one more level. It may collapse only where it would change less than the tolerance."""
    if old.collapsed:
        return old._replace(collapsed=old.collapsed + 1)
    if new := find_rsb_step(old.solution, method, pose, better, quick):
        return RSBSolution(new)
    if (due := _due(old.action, old.solution.values)) > method.enough:
        raise SearchFailed("rsb-step", f"a further step of breaking is due after {old.steps}, but was not found")
    return RSBSolution(old.solution._replace(error=old.solution.error + due), 1)
