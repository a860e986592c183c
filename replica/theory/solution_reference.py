"""Local entropy around a reference that is a solution, and at y = 0 the Franz–Parisi entropy around a typical one.

    Φ = (1/N) ln Σ_{reference that is a solution} 𝒩(reference, d)^y

The action is that of `pair`.
"""

import math
from collections.abc import Iterator

from replica.numerics.continuation import LOST, Branch, Path
from replica.numerics.solver import Method, Solution
from replica.numerics.system import State
from replica.theory.detours import CAP, CAPPED, best_of, lifted
from replica.theory.equilibrium import FULL, MAJORITY
from replica.theory.profile import GAP, LOOK_AHEAD, PLATEAU
from replica.theory.rows import FAILED, NO_SOLUTION, SATURATED, Row, failed, no_solution
from replica.theory.solution_paths import NO_REFERENCE, SolutionPaths


class SolutionReference(SolutionPaths):
    @property
    def holds_reference(self) -> bool:
        margin = self.reference.state["margin"] if isinstance(self.reference, Solution) else math.nan
        stricter = (margin - self.sides.model.margin) * (-1 if self.sides.even else 1) >= 0
        return super().holds_reference and self.source.sides.discrete and stricter

    def _row(self, distance: float) -> Row:
        found = super()._row(distance)
        if self.widest and isinstance(self.reference, Solution):
            found["reference_margin"] = self.reference.state["margin"]
        return found

    def distances(self) -> list[float]:
        """With `auto`, the curve is whole once it has met the equilibrium entropy."""
        return (self.inside_typical() if self.auto and self.alike else None) or super().distances()

    def _fades_before(self, branch: Branch, distance: float) -> bool:
        """Whether γ, which ends linearly in the distance, plainly vanishes before it. That spares the last nodes."""
        goal, at = self.sides.scales["distance"].encode(distance), branch.system.names.index("gamma")
        for node in branch:
            if (ahead := branch.direction * (goal - node.z[-1])) <= 0:
                break
            nearly = abs(node.values["V"] / self.typical.values["V"] - 1) < 0.05 and node.tangent[at] < 0
            if nearly and ahead * abs(node.tangent[at]) > 2 * abs(node.tangent[-1]):
                return True
        return False

    def _fills_before(self, branch: Branch, distance: float) -> bool:
        """Whether a branch was lost with V small, and falling so fast that it plainly vanishes before this distance."""
        if (
            branch.end != LOST
            or not branch.nodes
            or (last := branch.nodes[-1]).values["V"] > last.values["distance"] / 5
        ):
            return False
        ahead = abs(self.sides.scales["distance"].encode(distance) - last.z[-1])
        return bool(-ahead * last.tangent[branch.system.names.index("V")] > 3 * abs(last.tangent[-1]))

    def _weight(self, values: State) -> float:
        """Φ/y, by which the dominant one of several solutions is known."""
        return values["local_entropy"] + (
            (values["external_entropy"] - values["reference_loss"]) / values["y"] if self.y else 0.0
        )

    def point(self, distance: float) -> Row:
        """Each chart is singular where one of the two mean weights passes through 0."""
        found = self._point(distance)
        if found["status"] == FAILED and self.sides.swings:
            other = self.in_other_chart._point(distance)
            return found if other["status"] == FAILED else other
        return found

    def _point(self, distance: float) -> Row:
        if not isinstance(self.reference, Solution):
            return self.reference | {"note": f"for the reference, {self.reference['note']}"}
        if self.auto and self.reference.values["entropy"] <= 0:
            return no_solution(NO_REFERENCE)
        if self.sides.runs_away(self.typical.values):
            return no_solution(MAJORITY)
        if self.alpha == 0 and (self.auto or not self.sides.discrete):
            return self.at_bound()
        if self.middle is None:
            return self.no_start()
        if abs(distance - self.middle) < 1e-6 * self.middle:
            return self.plateau()
        sign = 1 if distance < self.middle else -1
        if not isinstance(path := self.near(sign), Path):
            stable = self.typical.values["replicon"] > 0
            stuck = self.auto and stable and path["status"] == FAILED  # as where y is out of reach from the start
            return self._judge((stuck and self._uncapped(self.capped.near(sign), sign, distance)) or path)
        branch = path.towards(distance)
        if branch.direction == sign and self._fades_before(branch, distance):
            return self.plateau()
        return self._judge(best_of(self._attempts(branch, sign, distance), self.method.tolerance))

    def _attempts(self, branch: Branch, sign: int, distance: float) -> Iterator[Solution | Row | None]:
        """The result from the branch; and where that is lost, or ends as y diverges, from the way round."""
        found = self._along(branch, sign, distance)
        if isinstance(found, dict) and self.auto and branch.direction != sign and branch.nodes:
            last = branch.before(distance).values
            if found["status"] == FAILED and (deficit := self.deficit(last)) < 1e-6 and self.stays_saturated(last):
                found = self.at_bound(deficit)
            steep = branch.end == LOST and last["y"] > CAP and not self.decoupled(branch)
            if steep or found["status"] != NO_SOLUTION:
                yield found if found["status"] == SATURATED else None
                beyond = (
                    sign > 0 and self.decoupled(branch) and not branch.reaches(distance) and self.capped.far(branch)
                )
                found = self._uncapped(beyond or self.capped.near(sign), sign, distance) or found
        yield found

    def _uncapped(self, path: Path | Row, sign: int, distance: float) -> Solution | Row | None:
        """The result by way of a path with a cap."""
        if not isinstance(path, Path):
            return None
        if start := (branch := path.towards(distance)).solve(distance, Method(1e-6)):
            return lifted(self, branch.system, start.state, "y") or failed()
        if sign < 0 and self.decoupled(branch) and self._below_plateau(branch.nodes[-1].values) < 1e-6:
            return no_solution("the branch folds back to gamma = 0 before it leaves the equilibrium entropy")
        return self.past_the_end(branch, inwards=True) if branch.end == PLATEAU else None

    def _along(self, branch: Branch, sign: int, distance: float) -> Solution | Row:
        """The dominant solution on this branch and on the one beyond its gap."""
        inwards = branch.direction == sign
        solutions = [branch.dominant(distance, self.method, LOOK_AHEAD * (not inwards), self._weight)]
        ended = sign > 0 and not inwards and branch.ended_within(distance, LOOK_AHEAD)
        if ended and branch.nodes and self.deficit(branch.nodes[-1].values) > 1e-6 and (far := self.far(branch)):
            other = far.towards(distance)
            solutions.append(other.dominant(distance, self.method, LOOK_AHEAD, self._weight))
            branch = other if other.direction < 0 or other.reaches(distance) else branch
        if any(solutions):
            return max(filter(None, solutions), key=lambda each: self._weight(each.values))
        if branch.reaches(distance):
            return failed()
        end = GAP if self.decoupled(branch) else FULL if self._fills_before(branch, distance) else None
        return self.past_the_end(branch, inwards, end)

    def _judge(self, solution: Solution | Row) -> Row:
        if isinstance(solution, dict):
            return solution
        values = solution.values | {"S": solution.values["S0"] + solution.values["covariance"]}
        capped = values["cap"] < math.inf
        if self.auto and not capped:  # the value at the true zero lies between ∂Φ/∂y and Φ/y
            solution = solution._replace(error=solution.error + max(values["external_entropy"], 0.0) / values["y"])
        found = self.results(values, values["y"]) | {"replicon": values["replicon"]}
        if not self.source.sides.discrete:
            del found["external_entropy"]
        found |= {"q0": values["q0"], "q1": values["q0"] + values["gap1"]}
        names = ["Q", "reference_q", "reference_Q", "S0", "S"] + ["R", "reference_R"] * self.sides.teacher
        found |= {name: values[name] for name in names + ["bias", "reference_bias"] * self.sides.reports_bias}
        return self.judged(found, solution, CAPPED * capped)
