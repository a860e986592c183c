"""What every curve of entropy against distance shares: its rows, its two ends, and the grid that shows it whole."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from replica.numerics.continuation import FOLD, LOST, Branch
from replica.numerics.quadrature import Array
from replica.numerics.solver import ROUNDING, Solution
from replica.numerics.system import State
from replica.theory.centring import CENTRED, middle
from replica.theory.counting import bound, trial_bound
from replica.theory.equilibrium import FULL, Equilibrium
from replica.theory.rows import FAILED, SATURATED, UNPHYSICAL, Row, failed, judged, no_solution, row

# How a branch can end, besides by being lost or FULL.
BOUND, PLATEAU, GAP, RUNAWAY = "bound", "plateau", "gap", "runaway"
NEAREST = 1e-10  # the least distance from either end of the range, as a share of it
LOOK_AHEAD = 0.7  # how far past a point, in ln d, a branch that may fold is followed, for rival solutions
ONE_LABEL = "the bias is infinite, and gives every pattern the same label"
_CHUNK = 256


class Profile(ABC):
    """The entropy of the solutions at each distance from a reference, at one α."""

    def __init__(self, equilibrium: Equilibrium, alpha: float) -> None:
        self.equilibrium, self.alpha = equilibrium, alpha
        self.sides, self.method = equilibrium.sides, equilibrium.method

    @abstractmethod
    def point(self, distance: float) -> Row:
        """The row at a distance strictly inside the range, when there are patterns and typical solutions exist."""

    @cached_property
    def typical(self) -> Solution:
        solution = self.equilibrium.solve(self.alpha)
        assert isinstance(solution, Solution)
        return solution

    def distances(self) -> list[float]:
        """Distances that show the whole curve."""
        return self.grid(self.sides.widest_typical)

    def inside_typical(self) -> list[float] | None:
        """Distances up to that between typical solutions, if there are any."""
        typical = self.equilibrium.solve(self.alpha)
        return self.grid(0.999 * typical.values["V"] / 2) if isinstance(typical, Solution) else None

    def grid(self, top: float) -> list[float]:
        """100 distances up to `top`, for a linear axis and a logarithmic one together."""
        near = np.geomspace(
            min(2.5e-6 * self.sides.least_step**2 * (1 if self.sides.discrete else 10), 1e-3 * top),
            top / 16,
            55,
            endpoint=False,
        )
        return [float(f"{d:.5g}") for d in (*near, *np.linspace(top / 16, top, 45))]

    def rows(self, distances: Sequence[float]) -> Iterator[Row]:
        if isinstance(typical := self.equilibrium.solve(self.alpha), Solution):
            self.typical = typical
        for first in range(0, len(distances), _CHUNK):
            chunk = distances[first : first + _CHUNK]
            bounds = zip(*(part.tolist() for part in self.bound(np.array(chunk))), strict=True)
            for distance, (most, slope) in zip(chunk, bounds, strict=True):
                found = self._row(distance) if isinstance(typical, Solution) else typical
                if isinstance(value := found.get("local_entropy"), float) and found["error"] < value - most < 1e-6:
                    found = self.at_bound(value - most)  # only rounding can have carried it above
                if found.get("local_entropy") is BOUND:
                    found |= {"local_entropy": most, "gamma": slope if distance < self.sides.farthest else -math.inf}
                yield found | {"bound": most}

    def bound(self, distances: Array) -> tuple[Array, Array]:
        """The combinatorial bound, and half its slope."""
        return bound(self.sides, distances)

    def _row(self, distance: float) -> Row:
        if distance == 0:
            if not self.holds_reference:
                return no_solution("at distance 0 there is only the reference, which need not be a solution")
            return row({"local_entropy": 0.0}, 0.0, SATURATED, "only the reference itself")
        if distance == self.sides.farthest and not self.sides.discrete:
            return no_solution("at distance 1 there is only the opposite of the reference, which has no volume")
        found = self.point(min(distance, (1 - NEAREST) * self.sides.farthest))
        if found["status"] == FAILED and self.beyond_capacity and self.sides.hard:
            return no_solution("beyond capacity there are no solutions, and no branch was found at this distance")
        if found["status"] == FAILED and self.typical.values["replicon"] < 0:  # a weak coupling gives a negative gap
            return no_solution("the typical solutions, from which the curve starts, are not replica symmetric")
        return found

    @property
    def holds_reference(self) -> bool:
        """Whether the reference at distance 0 is itself a solution."""
        return self.sides.discrete and self.sides.hard and not self.beyond_capacity

    @property
    def beyond_capacity(self) -> bool:
        return self.sides.discrete and self.typical.values["entropy"] < 0

    @cached_property
    def metastable(self) -> dict[str, bool]:
        return self.equilibrium.faults(self.typical.values)

    @property
    def physical(self) -> bool:
        """Whether the typical solutions exist, and are replica symmetric."""
        return not self.beyond_capacity and self.typical.values["replicon"] > 0

    def barely_coupled(self, state: State) -> bool:
        """Whether a start is near the typical solutions: its coupling recurs further in, and at a runaway bias."""
        typical = self.typical.values
        return state["V"] > 0.5 * typical["V"] and abs(state["bias"] - typical["bias"]) < math.sqrt(typical["Q"])

    def stop(self, values: State, inwards: bool) -> str | None:
        """Why a branch ends at a node, if it does. `inwards` is towards the distance between unrelated solutions."""
        near = self.method.tolerance / 2
        if values["V"] < 1e-4 * NEAREST * self.sides.variance or values["V"] < 1e-3 * values["distance"]:
            return FULL
        if self.runaway(values):
            return RUNAWAY
        if inwards:
            return PLATEAU if self._below_plateau(values) < near else None
        return BOUND if abs(self.below_bound(values)) < near else None

    def runaway(self, values: State) -> str | None:
        """In words, the limit that a solution has all but reached, if the bias or δ diverges there."""
        sides, level = self.sides, self.sides.model.output_level
        if sides.runs_away(values, 2):
            wrong = 1 - level if values["bias"] > 0 else level
            if abs(values["energy"] - wrong * values["alpha"]) < 1e-4 * wrong * values["alpha"]:
                return ONE_LABEL
        if sides.even and not sides.mirrored and "hat_gap1" not in values and values.get("softness", 0.0) > 1e2:
            stiffness = -middle(sides, values, values["V"]).curvature
            return f"delta is infinite: {CENTRED}" if values["delta"] * stiffness > 1e3 else None
        return None

    def _below_plateau(self, values: State) -> float:
        return abs(self.typical.values["phi"] - values["local_entropy"])

    def below_bound(self, values: State) -> float:
        if not self.sides.discrete:
            return float(self.bound(np.array([values["distance"]]))[0][0]) - values["local_entropy"]
        most = trial_bound(self.sides, values["distance"], values["gamma"], values["field_now"])
        return float(most) - values["local_entropy"]

    def deficit(self, values: State) -> float:
        """As `below_bound`, which is cheap but tight only where γ is that of the bound."""
        exact = float(self.bound(np.array([values["distance"]]))[0][0]) - values["local_entropy"]
        return min(abs(self.below_bound(values)), abs(exact))

    def stays_saturated(self, values: State) -> bool:
        """Whether a curve that meets the bound here stays on it. It may leave if the best references change."""
        sides, gamma = self.sides, values.get("gamma", values.get("A", 0.0))
        if not sides.uneven or gamma < 0:
            return True
        weights = sides.levels[0]
        neighbours = np.exp(-gamma * np.subtract.outer(weights, weights) ** 2 / 2).sum(axis=0)
        steps = np.diff(weights, prepend=-math.inf, append=math.inf)
        nearest = np.minimum(steps[:-1], steps[1:])[np.argsort(neighbours)[-2:]]  # to each of the best two references
        return bool(nearest.max() < 1.01 * sides.least_step) and sides.model.mean_weight is None

    def plateau(self, error: float = 0.0) -> Row:
        values = {"local_entropy": self.typical.values["phi"], "gamma": 0.0}
        why = "negative entropy; " * self.beyond_capacity + "replicon < 0; " * (self.typical.values["replicon"] < 0)
        why += "".join(f"{fault}; " for fault, present in self.metastable.items() if present)
        status = UNPHYSICAL if why else SATURATED
        return row(values, error + self.typical.error, status, why + "the equilibrium entropy")

    def at_bound(self, error: float = 0.0) -> Row:
        return row({"local_entropy": BOUND}, error + 10 * ROUNDING, SATURATED, "the combinatorial bound")

    def centred(self, values: Row, error: float) -> Row:
        """The row at the ceiling of the symmetric constraint, with no breaking."""
        if not self.sides.discrete:
            return row(values, error, SATURATED, CENTRED)
        why = f"negative external entropy: no such reference exists; {CENTRED}"
        return row(values | {"external_entropy": -math.inf}, error, UNPHYSICAL, why)

    def past_the_end(self, branch: Branch, inwards: bool, end: str | None = None) -> Row:
        """The row for a distance that a branch ends short of. `end` overrides the branch's own reason."""
        if not branch.nodes:
            return failed()
        last, end = branch.nodes[-1].values, end or branch.end
        if end == LOST:  # rounding ends the approach to either limit before a very tight tolerance is met
            if inwards and self._below_plateau(last) < 1e-6:
                end = PLATEAU
            elif not inwards and (deficit := self.deficit(last)) < 1e-6 and self.stays_saturated(last):
                return self.at_bound(deficit)
        if end != BOUND and not inwards and self.method.tolerance < 1e-8:  # or sends the branch astray from there
            closest = min((node.values for node in branch.nodes), key=lambda values: abs(self.below_bound(values)))
            if (deficit := abs(self.below_bound(closest))) < 5e-9 and self.stays_saturated(closest):
                return self.at_bound(deficit)
        if end == PLATEAU:
            return self.plateau(self._below_plateau(last))
        if end == BOUND and self.stays_saturated(last):
            return self.at_bound(abs(self.below_bound(last)))
        farthest = max((node.values["distance"] for node in branch.nodes), key=lambda d: d * branch.direction)
        where = f"the branch ends at distance {farthest:.4g}"
        if end == BOUND:
            return failed(f"the curve meets the bound at distance {last['distance']:.4g}, but may leave it again")
        if end == RUNAWAY or (end == LOST and self.sides.runs_away(last)):
            return no_solution(f"{where}: from there on {self.runaway(last) or ONE_LABEL}")
        if end == GAP and inwards and self.typical.values["replicon"] < 0:
            return no_solution(f"{where}, where it meets an equilibrium that is not replica symmetric")
        if end == GAP:
            return no_solution(f"in the gap: {where}, where gamma = 0")
        if (
            branch.direction > 0
            and not inwards
            and self.sides.discrete
            and self.sides.hard
            and last["local_entropy"] < 0
        ):
            return no_solution(f"{where}, where the entropy is already negative, and falling")
        scattered = end == LOST and last.get("softness", 0.0) > 1e6  # where δ diverges, rounding feigns folds
        if (farthest != last["distance"] and not scattered) or end == FOLD:
            return no_solution(f"{where}, where it folds back")
        if end == FULL or (end == LOST and last["V"] < 1e-2 * last["distance"]):
            return no_solution(f"{where}, where the overlap between the solutions reaches their norm")
        return failed(f"the branch was lost at distance {last['distance']:.4g}")

    def results(self, values: State, y: float) -> Row:
        """The columns that come before the order parameters."""
        sides = self.sides
        found = {name: values[name] for name in ("local_entropy", "external_entropy", "gamma")} | {"y": y}
        if sides.soft:
            found["energy"] = values["energy"]
        if sides.teacher:
            found["generalization_error"] = sides.generalization_error(values["R"], values["Q"], values["bias"])
            found["reference_generalization_error"] = sides.generalization_error(
                values["reference_R"], values["reference_Q"], values.get("reference_bias", values["bias"])
            )
        return found

    def judged(
        self, found: Row, solution: Solution, note: str = "", broken: bool = False, references: bool = True
    ) -> Row:
        """The row of a solution. Its external entropy is checked if the `references` can be counted."""
        values, discrete = solution.values, self.sides.discrete
        slack = 10 * max(solution.error, self.method.tolerance)
        entropy = values["local_entropy"] + values["beta"] * values["energy"]
        external = found.get("external_entropy", 0.0) if references else 0.0
        faults = {
            "negative entropy": discrete and entropy < -solution.error,
            "negative external entropy: no such reference exists": external < -slack,
            "more than the entropy of all solutions": values["local_entropy"] > self.typical.values["phi"] + slack,
        } | self.metastable
        return judged(found, solution.error, self.method.tolerance, faults, note, broken)
