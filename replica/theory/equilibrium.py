"""Typical solutions: the entropy of the Gibbs measure, replica symmetric or with steps of symmetry breaking.

    φ = (1/N) ln Σ_W Π_patterns K(u),    energy = −∂φ/∂β,    entropy = φ + β·energy

The action is that of `hierarchy`, with no coupling. The start is α = 0, where nothing constrains the weights.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice
from operator import itemgetter

from replica.numerics.continuation import FOLD, LOST, Branch
from replica.numerics.solver import Method, Solution, polish
from replica.numerics.start import settle
from replica.numerics.system import State
from replica.theory.breaking import Broken, deepen
from replica.theory.hierarchy import Hierarchy
from replica.theory.rivals import around_zeros, informed, small_weights, stable, through_folds
from replica.theory.rows import Row, failed, judged, no_solution
from replica.theory.sides import Sides

MAJORITY = "it is best to give every pattern the commoner label, with an infinite bias"
FULL, ENDLESS = "full", "endless"  # a branch ends where q → Q, or is left at an absurd α


def _phi(solution: Solution) -> float:
    return solution.values["phi"]


class Equilibrium:
    """The curve of the entropy against α. `parameters` are the others that the state needs."""

    def __init__(self, sides: Sides, method: Method, rsb: int = 0, **parameters: float) -> None:
        self.sides, self.method, self.rsb = sides, method, rsb
        self.hierarchy = Hierarchy(sides)
        self.parameters = {"margin": sides.model.margin, "beta": 1.0} | parameters

    def unloaded(self) -> State:
        """A guess of the solution at α = 0."""
        sides = self.sides
        mean = sides.mean if sides.model.mean_weight is None else sides.model.mean_weight
        state = {"alpha": 0.0, "q0": mean**2, "V": sides.variance, "R": mean * sides.mean}
        state["untaught"] = state["q0"] - state["R"] ** 2 / sides.power
        return state | {"bias": 0.0, "field": 0.0, "stiffness": 1.0} | self.parameters

    @cached_property
    def branch(self) -> Branch:
        state = self.unloaded()
        state = settle(self.hierarchy.system(state), state, sweeps=0) or state
        return Branch(self.hierarchy.system(state, "alpha"), state, +1, self._stop, miss=0.02)

    @property
    def first(self) -> State:
        """The solution at α = 0, or the guess of it if there is none."""
        return self.branch.state(self.branch.nodes[0]) if self.branch.nodes else self.unloaded()

    def _stop(self, values: State) -> str | None:
        sides = self.sides
        if values["alpha"] > 1e7 * max(sides.typical_load, 1.0):
            return ENDLESS
        # Under a hard constraint the conjugates diverge as q → Q, unless a teacher draws the weights there.
        drawn = sides.teacher and sides.model.margin <= 0
        least = 1e-14 if drawn and not sides.discrete else 1e-10 if drawn or not sides.hard else 3e-6
        return FULL if values["V"] < least * sides.variance else None

    @cached_property
    def rivals(self) -> list[Branch]:
        """The other branches of RS solutions. A student that matches its teacher has none but the teacher itself."""
        sides, branches = self.sides, []
        if not (sides.discrete and (sides.favours_small or (sides.teacher and not sides.jumps_to_teacher))):
            return []
        if self.branch.fold():
            branches.append(through_folds(self.hierarchy, self.first, +1, self._stop))
        elif sides.teacher and sides.uneven and (empty := self.branch.cross(itemgetter("entropy"))):
            branches += informed(self.hierarchy, empty, self._stop)
        if sides.favours_small:
            branches += small_weights(self.hierarchy, self.unloaded(), [self.branch, *branches], self._stop)
        return branches

    def others(self, alpha: float, V: float = 0.0) -> list[Solution]:
        """Where there are rivals, all the states but the one that has this V. The largest free entropy comes first."""
        branches = [self.branch, *self.rivals] if self.rivals else []
        found = (each for branch in branches for each in branch.every(alpha, self.method, stable))
        return sorted((each for each in found if not math.isclose(each.values["V"], V, rel_tol=0.01)), key=_phi)[::-1]

    def rival(self, alpha: float, V: float = 0.0) -> Solution | None:
        """The first of the `others` that has a positive entropy."""
        return next((each for each in self.others(alpha, V) if each.values["entropy"] > 0), None)

    def overtaken(self, values: State, slack: float = 1e-9) -> Solution | None:
        """The `rival` of a solution, if that has the larger free entropy."""
        rival = self.rival(values["alpha"], values["V"])
        return rival if rival and _phi(rival) > values["phi"] + slack else None

    def zeros_outweigh(self, values: State) -> bool:
        """Whether replicas that are V/2 apart do better around weights that are all 0 than in this cluster."""
        if not values["V"] < self.sides.variance:
            return False
        state = self.unloaded() | {"alpha": values["alpha"], "bias": values["bias"]}
        zeros = around_zeros(self.sides, state, values["V"], Method(1e-6))
        return bool(zeros and _phi(zeros[1]) > values["phi"] + 1e-6)

    def solve(self, alpha: float) -> Solution | Row:
        """The RS solution, or the row that says why there is none. A student's is that which learning leads to."""
        if (solution := self.branch.solve(alpha, self.method)) is None:
            if self.branch.reaches(alpha) and self.ending != MAJORITY:
                return failed()
            return self.rival(alpha) or self.past_the_end()
        return solution if self.sides.teacher else self.overtaken(solution.values) or solution

    def faults(self, values: State) -> dict[str, bool]:
        """Whether a solution is metastable, by what takes over."""
        alpha, phi, taught = values["alpha"], values["phi"], self.sides.teacher
        return {
            "metastable: the teacher itself dominates": taught and phi < alpha * self.teacher_slope,
            "metastable: a state closer to the teacher dominates": taught and bool(self.overtaken(values)),
            f"metastable: {MAJORITY}": phi < self._majority(alpha) - 1e-9,
        }

    @cached_property
    def teacher_slope(self) -> float:
        """φ/α of the teacher's own weights, which have no entropy."""
        return -self.parameters["beta"] * self.sides.teacher_loss

    def past_the_end(self, prefix: str = "") -> Row:
        """The row for something that the whole branch does not reach."""
        return no_solution(prefix + self.ending) if self.ending else failed("the RS branch was lost")

    @property
    def ending(self) -> str | None:
        """How the branch ends, in words. None if it is lost."""
        sides, nodes = self.sides, list(self.branch)
        if sides.biased and not sides.hard and (len(nodes) < 2 or sides.runs_away(nodes[-1].values)):
            return MAJORITY
        if nodes and sides.condensed(nodes[-1].values):
            return "all but a vanishing share of the weights take the smallest value"
        if self.branch.end == LOST:
            return None
        end = f"the RS branch ends at alpha = {nodes[-1].values['alpha']:.6g}"
        if self.branch.end == FOLD:
            return f"{end}, in a fold" + "; beyond it only the teacher remains" * sides.teacher
        if self.branch.end == FULL:
            return f"{end}, where the overlap reaches the norm"
        return "it stays positive as alpha grows"

    def crossing(self, name: str) -> State | None:
        """A good start for the least α at which a quantity vanishes in the dominant state.

        A warm student freezes only after it has become metastable, and that counts too.
        """
        first = self.branch.cross(itemgetter(name))
        nodes = ((branch, node) for branch in self.rivals for node in branch.crossings(itemgetter(name)))
        states = [*filter(None, [first]), *(branch.state(node) for branch, node in nodes if node and stable(node))]
        for state in sorted(states, key=itemgetter("alpha")):
            values = state | self.hierarchy(state, 0) if self.sides.discrete else state
            # Condensed weights have an entropy that only tends to 0, and that rounding takes below.
            hollow = name == "entropy" and self.sides.condensed(values, 1e-6)
            if not (hollow or (self.rivals and self.overtaken(values, 1e-4))):
                return state
        return first if self.sides.teacher and not self.sides.hard else None

    def uncrossed(self, name: str) -> Row:
        """The row for a quantity that has no `crossing`."""
        last = [branch.nodes[-1].values for branch in self.rivals if branch.end == LOST and branch.nodes]
        if any(not self.sides.condensed(values) and values["entropy"] > 1e-4 for values in last):
            return failed("an RS branch was lost")
        if any(node.values[name] < -1e-6 for node in self.branch):
            taken = self.rivals and self.branch.cross(itemgetter(name))
            return no_solution(f"the {name} does not vanish: another state takes over first") if taken else failed()
        return self.past_the_end(f"the {name} does not vanish: ")

    def point(self, alpha: float) -> Row:
        solution = self.solve(alpha)
        freezes = self.rsb and self.sides.discrete and not (self.sides.hard and self.sides.teacher_loss == 0)
        if freezes and not (isinstance(solution, Solution) and solution.values["entropy"] >= 0):
            if isinstance(solution, dict) and solution["note"] == MAJORITY:
                return solution
            solution, frozen = self.cooled(alpha)
            if frozen and isinstance(solution, Solution):
                return self._frozen(solution)
        if not isinstance(solution, Solution):
            return solution
        broken = Broken(self.hierarchy, solution)
        for _ in range(self.rsb):
            broken = deepen(broken, self.method)
        return self._row(broken, broken.columns(), broken.note)

    def _row(self, broken: Broken, columns: Row, note: str) -> Row:
        sides, values = self.sides, broken.solution.values
        found = {"entropy": values["entropy"]}
        if sides.soft or (self.rsb and sides.discrete) or not isinstance(sides.model.constraint, str):
            found["energy"] = values["energy"]
        if sides.soft:
            found["free_entropy"] = values["phi"]
        if sides.teacher:
            norm = sides.overlap(values) + (values["Q"] - values["q0"])  # as Q, but with the same R to the last digit
            found["generalization_error"] = sides.generalization_error(values["R"], norm, values["bias"])
        faults = {"negative entropy": sides.discrete and values["entropy"] < -broken.solution.error}
        faults |= self.faults(values)
        return judged(found | columns, broken.solution.error, self.method.tolerance, faults, note, broken.steps > 0)

    def _majority(self, alpha: float) -> float:
        """φ at an infinite bias, which gives every pattern the commoner label; −∞ where that is no option."""
        sides, level = self.sides, self.sides.model.output_level
        if not (sides.biased and sides.soft and sides.model.constraint == "half-space" and self.branch.nodes):
            return -math.inf
        return self.branch.nodes[0].values["phi"] - alpha * self.parameters["beta"] * min(level, 1 - level)

    def cooled(self, alpha: float) -> tuple[Solution | Row, bool]:
        """The RS solution that cooling leads to, and whether it froze on the way, at the β where its entropy vanishes.

        One that does not freeze is another state than the one that the branch in α reaches.
        """
        level, beta = self.sides.model.output_level, self.parameters["beta"]
        first = 1.0 - self.sides.biased * math.log(min(level, 1 - level))  # any warmer, and a bias may run away
        soft, molten, runaways = self._soft(first), None, []
        # If it does even there, only a colder start can do.
        for start in chain(islice(self._molten(alpha, first, 0.75), 1), self._molten(alpha, 1.25 * first, 1.25)):
            if self.sides.soft and start["beta"] > beta:  # not frozen even where it is colder
                return self.solve(alpha), False
            system = soft.hierarchy.system(start, "beta")
            branch = Branch(system, start, +1, lambda values: ENDLESS if values["beta"] > 1e6 else None, True)
            if state := branch.cross(lambda values: values["entropy"]):
                return polish(system.at(state).extend("beta", "entropy"), state, self.method) or failed(), True
            goal = beta if self.sides.soft or not self.sides.hard else 1e5
            if molten is None and start["beta"] <= goal and (near := branch.solve(goal, Method(1e-6))):
                molten = polish(self.hierarchy.system(state := near.state | {"beta": beta}), state, self.method)
                if molten and not soft.sides.runs_away(branch.nodes[-1].values):
                    break
            runaways.append(bool(branch.nodes) and soft.sides.runs_away(branch.nodes[-1].values))
        if molten is None and runaways and all(runaways):
            return no_solution(f"before the entropy vanishes, {MAJORITY}"), False
        return molten or failed("the RS branch was lost before its entropy vanished"), False

    def _soft(self, beta: float) -> "Equilibrium":
        return Equilibrium(Sides(self.sides.model, soft=True), Method(1e-6), beta=beta)

    def _molten(self, alpha: float, beta: float, factor: float) -> Iterator[State]:
        """The RS solutions with a positive entropy, as β is multiplied by a factor again and again."""
        for power in range(40 if factor < 1 else 20):
            found = self._soft(beta * factor**power).solve(alpha)
            if isinstance(found, Solution) and found.values["entropy"] > 0:
                yield found.state

    def _frozen(self, critical: Solution) -> Row:
        """Past the zero of the entropy, q_1 = Q and m_1 = β_c/β, and all else keeps its value at β_c."""
        values, beta = critical.values, self.parameters["beta"]
        share = values["beta"] / beta if self.sides.soft else 0.0
        frozen = critical._replace(values=values | {"entropy": 0.0, "phi": -beta * values["energy"]})
        broken = Broken(self.hierarchy, frozen, self.rsb)
        columns = broken.columns() | {f"q{self.rsb}": values["Q"], "replicon": 1.0}
        columns |= {f"m{j}": share for j in range(1, self.rsb + 1)}
        note = f"frozen since beta = {values['beta']:.8g}"
        return self._row(
            broken, columns, note if self.sides.soft else f"no solutions: these are the ground states, {note}"
        )

    def widest(self, alpha: float) -> Solution | Row:
        """The RS solution at the strictest margin that has any solutions."""
        if not isinstance(start := self.solve(alpha), Solution):
            return start
        if not alpha or start.values["entropy"] < 0:
            return no_solution(
                "no margin beyond the model's own has solutions" if alpha else "no margin is the largest"
            )
        stricter = -1 if self.sides.even else 1
        # Where one state ends, a rival may have taken over: at most once for each size of weight.
        for _ in self.sides.levels[0]:
            branch = Branch(system := self.hierarchy.system(start.state, "margin"), start.state, stricter)
            state = branch.cross(itemgetter("entropy"))
            end = state or branch.fold()
            if not (end and (rival := self._beyond(end, stricter))):
                break
            start = rival
        if self.sides.trivial and (state is None or stricter * state["margin"] < 0):
            return no_solution("no margin is the largest: as it nears 0, only weights that are all 0 remain")
        if state and state["margin"] < 0 and Sides(replace(self.sides.model, margin=state["margin"])).teacher_loss == 0:
            return no_solution("no margin is the largest: as it nears 0, only the teacher remains")
        return (state and polish(system.at(state).extend("margin", "entropy"), state, self.method)) or failed()

    def _beyond(self, end: State, stricter: int) -> Solution | None:
        """The state that still has solutions at a margin just stricter than that at which another ends."""
        margin = end["margin"] + 1e-3 * stricter * abs(end["margin"])
        sides = Sides(replace(self.sides.model, margin=margin))
        if not (self.sides.favours_small or sides.favours_small):
            return None
        found = Equilibrium(sides, self.method).solve(end["alpha"])
        return found if isinstance(found, Solution) and found.values["entropy"] > 0 else None
