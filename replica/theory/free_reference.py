"""Local entropy around a reference that need not be a solution.

    Φ = (1/N) ln Σ_reference 𝒩(reference, d)^y = y φ
    local_entropy = φ + y ∂φ/∂y,    external_entropy = −y² ∂φ/∂y

𝒩 counts the solutions at distance d. The action is that of `hierarchy`, with the reference in the weights' leaf.
"""

from replica.numerics.continuation import Branch
from replica.numerics.solver import Solution, polish
from replica.numerics.start import settle
from replica.theory.breaking import Broken, deepen
from replica.theory.free_paths import MERGED
from replica.theory.free_search import Found, FreeSearch
from replica.theory.hierarchy import Hierarchy
from replica.theory.rows import FAILED, NO_SOLUTION, Row


class FreeReference(FreeSearch):
    def point(self, distance: float) -> Row:
        if self.alpha == 0 and not self.fixed:
            return self.at_bound()
        found = self._chosen(distance)
        if self.fixed or distance > self.edge(1):
            return found
        if (zeros := self._around_zeros(distance)) is None or zeros["status"] == FAILED:
            return found
        if isinstance(rival := found.get("local_entropy"), float):
            return zeros if zeros["local_entropy"] > rival + found["error"] + zeros["error"] else found
        if found["status"] != NO_SOLUTION or zeros["gamma"] <= 0:
            return found
        # Where zeros pay for errors, they are no answer unless they beat the usual reference at the end of its branch.
        end = path.towards(distance).nodes[-1:] if (path := self.near(1)) else []
        return zeros if zeros["local_entropy"] > min([0.0, *(node.values["local_entropy"] for node in end)]) else found

    def _chosen(self, distance: float) -> Row:
        """The row of the reference that continues from the plateau."""
        found = self.solve(distance)
        if self.rsb and not self.infinite:
            return self._finite_broken(distance, found)
        if isinstance(found, dict):
            return found
        broken = Broken(*found)
        for _ in range(self.rsb - self.steps):
            broken = deepen(broken, self.method)
        return self._judge(broken, broken.note)

    def _finite_broken(self, distance: float, unbroken: Found) -> Row:
        """At a finite y the first step of breaking is discontinuous. Its start is the same step at y = ∞."""
        limit = self.limit.solve(distance)
        if isinstance(limit, dict) and self.y == "auto":
            return limit
        broken = None if isinstance(unbroken, dict) else Broken(*unbroken, collapsed=1)
        if not isinstance(limit, dict):
            if solved := self._from_limit(*limit):
                broken = solved
            elif self.y == "auto":
                broken = Broken(*limit)
        if broken is None:
            assert isinstance(unbroken, dict)
            return unbroken
        for _ in range(self.rsb - 1):
            broken = deepen(broken, self.method)
        return self._judge(broken, broken.note)

    def _from_limit(self, infinite: Hierarchy, limit: Solution) -> Broken | None:
        """Lower y from far above the exponent of the step, unless the two meet first."""
        x, hierarchy = limit.state["m1"], Hierarchy(self.sides, 2, infinite.coupling, solved=(1,))
        y = self.fixed or 0.0
        if y < x / 2 if self.fixed else abs(limit.values["external_entropy"]) < self.method.tolerance:
            return None
        guess = limit.state | {"m2": max(y, 8 * x) if self.fixed else 8 * x}
        if (state := settle(hierarchy.system(guess), guess, sweeps=0)) is None:
            return None
        system = hierarchy.system(state, "m2")
        if self.fixed:
            branch = Branch(system, state, -1, lambda values: MERGED if values["m1"] > values["m2"] else None)
            solution = branch.solve(y, self.method)
        else:
            way = 1 if hierarchy(state, 0)["complexity2"] > 0 else -1
            branch = Branch(system, state, way, lambda values: None if x < values["m2"] < 1e7 * x else MERGED)
            near = branch.cross(lambda values: values["complexity2"])
            hierarchy = Hierarchy(self.sides, 2, infinite.coupling, solved=(1, 2))
            solution = polish(hierarchy.system(near), near, self.method) if near else None
        return Broken(hierarchy, solution) if solution and solution.values["m1"] < solution.values["m2"] else None
