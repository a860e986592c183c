"""One more step of replica symmetry breaking: the search for a distinct solution, and the collapse if there is none."""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise, product
from operator import mul
from typing import NamedTuple

from replica.numerics.arcs import Node
from replica.numerics.continuation import Branch
from replica.numerics.solver import Method, Solution, polish
from replica.numerics.start import settle
from replica.numerics.system import State, System
from replica.theory.hierarchy import Hierarchy
from replica.theory.rows import PROOF, Row

MAX_STEPS = 4
# Tried in turn for a new level: its share of the neighbouring gaps, and its exponent's place between the neighbours'.
_SPLITS = ((0.3, 0.5), (0.9, 0.6), (0.08, 0.3), (0.5, 0.15), (0.5, 0.85), (0.02, 0.6))


class Broken(NamedTuple):
    """A solution of a hierarchy, which stands for one with `collapsed` more levels that carry no gap."""

    hierarchy: Hierarchy
    solution: Solution
    collapsed: int = 0

    def columns(self) -> Row:
        """The replicons and the order parameters. The empty levels come first, with the exponent of the next."""
        hierarchy, values, empty = self.hierarchy, self.solution.values, self.collapsed
        depth = hierarchy.depth + empty
        found: Row = {"replicon": values["replicon"]}
        for j in range(depth):
            found[f"replicon{j}"] = values.get(f"replicon{max(j - empty, 0)}", values.get("outer_replicon", 0.0))
        found |= {"q0": max(values["q0"], 0.0)}
        for j in range(1, depth + 1):
            found[f"q{j}"] = found[f"q{j - 1}"] + (values[f"gap{j - empty}"] if j > empty else 0.0)
        found["Q"] = values["Q"]
        for j in range(1, depth + 1 - hierarchy.coupled_level):
            found[f"m{j}"] = values.get(f"m{max(j - empty, 1)}", 1.0)
        return found | {name: values[name] for name in hierarchy.reported} | {PROOF: self}

    @property
    def steps(self) -> int:
        """The steps of breaking that have a gap of their own."""
        return self.hierarchy.depth - self.hierarchy.coupled_level

    @property
    def note(self) -> str:
        return "no distinct solution with more steps was found: the outer overlaps coincide" if self.collapsed else ""


def _splits(parent: Hierarchy, values: State, state: State) -> Iterator[tuple[int, State]]:
    """Guesses that give a level an inner neighbour, the least stable level first. Each comes with the new index."""
    k = parent.depth
    gaps, m = [values[name] for name in parent.gaps], [0.0, *(state[name] for name in parent.exponents)]
    replicons = {j: values[f"replicon{j}"] for j in range(k)}
    if not parent.coupled_level:
        replicons[k] = values["outer_replicon"]
    if parent.infinite and not k and values["delta"] > 0:  # a level with m Δ near δ can take over the work of δ
        for share in (0.9, 0.3, 0.03):
            gap = share * gaps[0]
            guess = state | {"q0": gaps[0] - gap, "gap1": gap, "m1": 1 + 0.7 * values["delta"] / (gap + 1e-300)}
            guess |= {"softness": 0.3 * state["softness"], "untaught": (1 - share) * values.get("untaught", 0.0)}
            yield 1, guess | {"field": values["field_now"] * (1 + guess["m1"])}
    for j in sorted(replicons, key=replicons.__getitem__):
        for share, rise in _SPLITS if replicons[j] < 0 else _SPLITS[:2]:
            # The new gap comes out of the one outside it, and out of the one inside, if that is no mere unit.
            inside = gaps[j + 1] if j < k else values["V"] * (not parent.jammed)
            taken = share * (min(inside, gaps[j]) if j == k and not parent.thermal else inside)
            given = share * (min(inside, gaps[j]) / 2 if inside else gaps[j])
            new_gaps = [*gaps[:j], gaps[j] - given, given + taken, *gaps[j + 1 :]]
            guess = state.copy()
            if j < k:
                new_gaps[j + 2] -= taken
            elif not parent.jammed:
                guess["V"] = values["V"] - taken
            ceiling = m[j + 1] if j < k else 1.0 if parent.thermal else 6 * max(m[k], 1.0)
            floor = max(m[j], ceiling / 10)
            new_m = [*m[1 : j + 1], floor * (ceiling / floor) ** rise, *m[j + 1 :]]
            guess |= {f"gap{i}" if i else "q0": value for i, value in enumerate(new_gaps)}
            guess |= {f"m{i + 1}": value for i, value in enumerate(new_m)}
            guess["untaught"] = values.get("untaught", 0.0) * new_gaps[0] / (gaps[0] + 1e-300)
            if parent.referenced and not parent.infinite:
                guess["softness"] = new_m[-1] * new_gaps[-1] / values["V"]
            guess["field"] = values["field_now"] * (1 + new_m[0])
            if parent.sides.model.spherical:  # the stiffness is the inverse of the response to the outermost field
                V = values["V"] if parent.coupling == "pull" else guess["V"]
                response = V * (1 + values["softness"] * parent.infinite) + sum(map(mul, new_m, new_gaps[1:]))
                guess["stiffness"] = (1 + new_m[0]) / response
            if parent.coupling == "pull" and not parent.infinite:
                guess["pull_gap"] *= new_gaps[-1] / gaps[-1]
            yield j + 1, guess


def _distinct(hierarchy: Hierarchy, values: State) -> bool:
    exponents = [values[name] for name in hierarchy.exponents] + [1.0] * (hierarchy.coupling == "none")
    ordered = all(
        outer < inner for outer, inner in pairwise(exponents[: None if hierarchy.thermal else hierarchy.depth])
    )
    gaps = hierarchy.gaps[1 : None if hierarchy.infinite or not hierarchy.softened else -1]
    return ordered and all(values[name] > 1e-12 * values["Q"] for name in gaps)


def first_step(hierarchy: Hierarchy, branch: Branch, nodes: Iterable[Node], depth: float) -> Broken | None:
    """A solution with one step of breaking, from the first of `nodes` whose external entropy is below −`depth`."""
    for node in nodes:
        if node.values["external_entropy"] < -depth:
            found = deepen(Broken(hierarchy, Solution(branch.state(node), node.values, 0.0)), Method(1e-6))
            if not found.collapsed:
                return found
    return None


def deepen(
    broken: Broken,
    method: Method,
    pose: Callable[[Hierarchy, State], System] = Hierarchy.system,
    better: Callable[[State, State], bool] = lambda new, old: new["phi"] < old["phi"] + 1e-12,
) -> Broken:
    """The best solution with one more level, whose exponent is solved for, if a distinct one is `better`.

    `pose` makes the equations of a hierarchy.
    """
    parent, old = broken.hierarchy, broken.solution
    stable = not parent.depth and old.values["outer_replicon"] > 0 and not parent.infinite
    guesses = [] if broken.collapsed or stable else list(_splits(parent, old.values, old.state))
    # A step is due where a replicon or a complexity is negative. There the search goes on along homotopies.
    signs = [name for name in old.values if name[:-1] in ("replicon", "complexity") or name == "outer_replicon"]
    due = min(old.values[name] for name in signs) < -1e-3
    best = broken._replace(collapsed=broken.collapsed + 1)
    for persist, (level, guess) in [*product([False], guesses), *product([True] * due, guesses[:4])]:
        if persist and not best.collapsed:
            break
        child = parent.with_level(level)
        if state := settle(pose(child, guess), guess, 6 * parent.sides.discrete, persist):
            new = polish(pose(child, state), state, method)
            if new and _distinct(child, new.values) and better(new.values, best.solution.values):
                best = Broken(child, new)
    return best
