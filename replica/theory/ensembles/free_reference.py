"""Local entropy around a reference that need not be a solution.

    Φ = (1/N) ln Σ_reference 𝒩(reference, d)^y = y φ
    local_entropy = φ + y ∂φ/∂y,    external_entropy = −y² ∂φ/∂y

𝒩 counts the solutions at distance d. The action is Parisi's, with the reference in the weights' potential.

An attracting reference has the sign +1 and a repelling one −1. Each has a path that leaves the equilibrium plateau at a
small γ, where the typical solutions barely feel the reference. There is another beyond each gap.
"""

import math
from dataclasses import replace
from functools import cached_property
from operator import attrgetter, itemgetter
from typing import Self

import numpy as np

from replica.numerics.solve.continuation import Branch, Path
from replica.numerics.solve.outcomes import NO_START, Ended, NotConverged, Solution, State
from replica.numerics.solve.solver import Method, polish
from replica.numerics.solve.start import settle
from replica.numerics.solve.system import evaluate
from replica.numerics.solve.tracing import FOLD, LOST, Event
from replica.theory.actions.centring import CENTRED, CENTRING_LOAD, ceiling, centring_exponent
from replica.theory.actions.full_rsb import deepen
from replica.theory.actions.parisi import ParisiAction
from replica.theory.actions.rsb import RSBSolution, first_step, step_gain
from replica.theory.ensembles.clusters import COMPLEXITY
from replica.theory.ensembles.ensemble import Found, once
from replica.theory.ensembles.gaps import Gap
from replica.theory.ensembles.polarisation import polarised
from replica.theory.ensembles.profile import (
    BOUND,
    CAPPED,
    GAP,
    LARGER_LOAD,
    LOOK_AHEAD,
    LOWER_CAP,
    SMALLER_LOAD,
    Profile,
)
from replica.theory.ensembles.rivals import around_zeros
from replica.theory.status import Outcome, Remark, Result

_WEAK = (0.25, 0.08, 0.02, 0.001)  # the couplings to start from, as shares of the one that starts to matter
_MERGED = "merged"  # the end of a branch with a solved exponent, where its step changes less than the tolerance
_UNBROKEN = Remark("limit", "within its error of y = inf with no symmetry breaking, which gave the values")


class FreeReference(Profile):
    def __post_init__(self) -> None:
        super().__post_init__()
        self.steps = min(self.rsb, 1) if self.infinite else 0  # that a path carries. Any more are added at each point
        self.solved = bool(self.steps or self.auto)  # whether an exponent is solved for
        self.routes = (LOWER_CAP,) * self.solved + (LARGER_LOAD,) * (not self.fixed) + (SMALLER_LOAD,)

    @once
    def action(self, sign: int) -> ParisiAction:
        coupling = "attract" if sign > 0 else "repel"
        return ParisiAction(self.model, self.steps if self.infinite else 1, coupling, self.infinite, (1,) * self.solved)  # type: ignore[arg-type]

    @once
    def at_infinite_y(self, rsb: int) -> Self:
        return replace(self, y=math.inf, rsb=rsb, cap=math.inf)

    @once
    def variant(self, parameter: str, value: float) -> Self:
        """At y = ∞ a cap on the exponent would make δ diverge instead, so a capped curve has a finite y."""
        return replace(self, y="auto", rsb=0, cap=value) if parameter == "cap" else replace(self, alpha=value)

    # Where the paths start.

    @once
    def _weak_coupling(self, sign: int) -> tuple[float, float]:
        """The γ at which the reference starts to matter, and the jump of ⟨W⟩ per unit γ where the best one changes."""
        prior, typical = self.model.prior, self.typical.values
        step = float(np.diff(prior.values).mean()) if sign > 0 else prior.range
        spread = max(typical["V"], prior.step**2 / 4)
        unit = 1 / max(spread, step * math.sqrt(spread) / 2)
        if not self.fixed:  # the reference is chosen by the fields that the patterns exert, so γ must not dwarf those
            unit *= min(1.0, 3 * math.sqrt(max(typical["q_hat"] * spread, 1.5 * (1 - typical["replicon"]), 1e-16)))
        return unit, step * (spread if sign > 0 else typical["V"])

    @cached_property
    def _weak_coupling_scale(self) -> float:
        """The share of that γ which counts as weak. Nearly unstable solutions give way much sooner."""
        return min(max(100 * self.typical.values["replicon"] ** 2, 1e-4), 1.0)

    def _two_best(self, sign: int) -> bool:
        """Whether the symmetry between W and −W leaves two best references, and not the one of zeros."""
        return self.model.mirrored and self.model.centred and (sign < 0 or 0 not in self.model.prior.values.round(14))

    @once
    def edge(self, sign: int) -> float:
        """The distance at which the plateau begins."""
        finite = self.fixed is not None
        action = ParisiAction(self.model, int(finite), "attract" if sign > 0 else "repel", not finite)
        gamma = sign * (1e-14 if finite else 1e-7) * self._weak_coupling(sign)[0]
        state = self.typical.state | {"gamma": gamma, "delta_over_V": 0.0, "dq1": 0.0, "m1": 1.0, "distance": 0.0}
        return action(state | {"field": state["field"] * (1 + finite)}, 0)["distance"]

    def _sign(self, distance: float) -> int:
        return 1 if distance < self.edge(1) else -1

    def _events(self, sign: int, inwards: bool, coupling: float) -> list[Event]:
        """Of a branch that starts at this `coupling`."""
        events, unit = self.events(inwards, repelled=sign < 0), self._weak_coupling(sign)[0]
        if self.infinite and (not inwards or self.typical.values["replicon"] < 0):
            events.insert(0, Event(GAP, lambda x: abs(x["gamma"]) - 1e-6 * unit, "where gamma = 0", unknown="gamma"))
        if not self.infinite and not inwards:
            least = min(2e-3 * self._weak_coupling_scale * unit, coupling / 10)
            events.insert(
                0, Event(FOLD, lambda x: abs(x["gamma"]) - least, "where it folds back to an unrelated reference")
            )
        if inwards and self.solved:
            events.append(Event(_MERGED, lambda x: step_gain(x) - self.method.tolerance / 2))
        return events

    def _path(self, sign: int, guess: State, far: bool = False) -> Path | None:
        """The curve through the solution near `guess` that has its γ. One that is `far` lies beyond a gap."""
        system = self.action(sign).system(guess := guess | {"cap": self.cap})
        state = settle(at_gamma := system.exchange("gamma", "distance"), guess, 2, persist=far)
        if state and self.model.polarises and (start := polish(at_gamma, state, Method(1e-6))):
            state = (polarised(at_gamma, start, Method(1e-6)) or start).state
        if state is None or (system := system.at(state, "distance")).start(state) is None:
            return None
        return Path(
            system, state, lambda direction: self._events(sign, direction == sign and not far, abs(state["gamma"]))
        )

    def path(self, value: float) -> Path | None:
        return self.near(self._sign(value))

    @once
    def near(self, sign: int) -> Path | None:
        """The curve that leaves the plateau."""
        if self.solved and self._two_best(sign) and self.alpha >= CENTRING_LOAD:  # then δ stays finite as γ vanishes
            return self._from_unbroken(sign) or self._weakly_coupled(sign, _WEAK[0])
        for share in _WEAK:
            if path := self._weakly_coupled(sign, share):
                # Rounding hampers a start at a huge exponent, and a stronger coupling has a smaller one.
                stronger = path.state["m1"] > 3e5 and not self.fixed and self._weakly_coupled(sign, 4 * share)
                return stronger or path
        return self._from_unbroken(sign)

    def _weakly_coupled(self, sign: int, share: float) -> Path | None:
        """The curve through the solution whose γ is this share of a weak one, if that is still close to the plateau."""
        action, (unit, jump) = self.action(sign), self._weak_coupling(sign)
        gamma = (
            share * unit * (1.0 if self.solved else self._weak_coupling_scale) / math.sqrt(1 + (self.fixed or 0) / 4)
        )
        guess = self.typical.state | {"gamma": sign * gamma, "distance": self.edge(sign), "delta_over_V": 0.0}
        guess |= {"dq1": (gamma * jump) ** 2 / 40, "m1": self.fixed or 1.0}
        guess["field"] *= 1 + guess["m1"] * action.depth
        if self.model.even and not self.fixed:  # the overlap between the solutions may be all due to the reference
            probe = guess | {"q0": max(guess["q0"], 1e-9 * guess["V"]), "field": self.typical.state["field"]}
            q = self.at_infinite_y(0).action(sign)(probe, 0)["q0"]
            if not action.depth:
                guess |= {"q0": q, "delta_over_V": 2.0 * self._two_best(sign)}
            elif self._two_best(sign) and (self.infinite or self.alpha < 1):
                frozen = guess | {"dq1": q, "m1": centring_exponent(self.model, guess, q)}
                if (path := self._path(sign, frozen)) and self.barely_coupled(path.state):
                    return path
        held = {"q0", "V"} if self.model.favours_small else set()  # there, iterating the norm is unstable
        iterated = {*action.pairs, "distance"} - held
        for _ in range(5 * action.depth):
            if not (guess["dq1"] > 0 and (values := evaluate(action, guess)) and math.isfinite(values["phi"])):
                break
            dq_hat = values["dq_hat1"] * values["dq1"] / guess["dq1"]
            guess |= {name: values[name] for name in iterated & values.keys()}
            if self.solved and dq_hat > 0:  # the exponent at which a kink begins to select among the fields
                guess["m1"] = min(math.sqrt(guess["m1"] * 2.2 / (gamma * jump * math.sqrt(dq_hat))), self.cap)
        path = self._path(sign, guess)
        return path if path and self.barely_coupled(path.state) else None

    def _from_unbroken(self, sign: int) -> Path | None:
        """The curve from the first place where the one with no breaking has a step to take."""
        if not self.solved or (path := self.at_infinite_y(0).near(sign)) is None:
            return None
        found = first_step(path.branch(-sign), 1e-5)
        return found and self._path(sign, found.state)

    @once
    def _gap(self, branch: Branch) -> Gap:
        return Gap(self.equilibrium, self.alpha, COMPLEXITY, branch.state(branch.nodes[-1]))

    @once
    def _beyond(self, sign: int, branch: Branch) -> Path | None:
        """The curve beyond the gap at the end of this branch."""
        if self.beyond_capacity:
            return None
        if not self.infinite:
            return self._island(sign)
        if not self.steps or (end := self._gap(branch).inner) is None:
            return None
        guess = end | {"gamma": sign * 0.01 * self._weak_coupling(sign)[0], "delta_over_V": 0.0, "distance": 0.0}
        return self._path(sign, guess | {"distance": self.action(sign)(guess, 0)["distance"]}, far=True)

    @once
    def _island(self, sign: int) -> Path | None:
        """At small distances the default curve, where its exponent is y, is nearly the curve for this finite y."""
        y, default = self.fixed or 30.0, self.at_infinite_y(1)
        paths = [default.near(sign)]
        if paths[0] and (branch := paths[0].branch(-sign)) and list(branch) and branch.end == GAP:
            paths.append(default._beyond(sign, branch))
        branches = [path.branch(-sign) for path in paths if path]
        states = [branch.state(node) for branch in branches for node in branch]
        states = [state for state in states if state["dq1"] > 10 * state["V"] and 0.5 < state["m1"] / y < 2]
        guess = min(states, key=lambda state: abs(math.log(state["m1"] / y)), default=None)
        return self._path(sign, guess | {"m1": self.fixed or guess["m1"]}, far=True) if guess else None

    # From the paths to a point.

    def direct(self, value: float) -> Found:
        """The solution with the steps that a path carries."""
        if (sign := self._sign(value)) < 0 and value <= self.edge(-1):
            return self.plateau()
        if not self.fixed and self.model.mirrored and self.model.centred and (top := self._at_ceiling(value, sign)):
            return top
        if (path := self.near(sign)) is None:
            return self._merged(None, value) if self.solved else NO_START
        found = self._along(branch := path.towards(value), sign, value)
        if self.solved and branch.direction == sign and branch.nodes and not found.error <= self.method.enough:
            merged = found.error < math.inf or isinstance(found, NotConverged) or branch.end == _MERGED
            return min(self._merged(branch, value), found, key=attrgetter("error")) if merged else found
        return found

    def _along(self, branch: Branch, sign: int, distance: float) -> Found:
        """The solution on this branch, or on one beyond its gaps."""
        inwards = branch.direction == sign
        while not branch.reaches(distance):
            ending = self.ended(branch, distance, inwards)
            if inwards or not isinstance(ending, Ended) or ending.reason not in (GAP, FOLD):
                return ending
            if (path := self._beyond(sign, branch)) is None:
                nearer = min(distance, self.model.prior.farthest - distance)
                due = self.steps and not self.beyond_capacity and not self._gap(branch).reaches(nearer)
                return NotConverged(LOST, "the branch beyond the gap was not found") if due else ending
            branch = path.towards(distance)
            if not (branch.reaches(distance) or (self.infinite and branch.direction != sign)):
                return ending if branch.direction == sign else self.ended(branch, distance, inwards)
        may_fold = not inwards and (not self.infinite or len(self.model.prior.values) > 2)
        return branch.dominant(distance, self.method, LOOK_AHEAD * may_fold, itemgetter("phi")) or NotConverged()

    def _merged(self, branch: Branch | None, distance: float) -> Outcome:
        """From y = ∞ with no breaking, past the end of the `branch`, if the solved exponent no longer matters there.

        Towards the plateau that exponent diverges as γ⁻³ (or as γ^−1.5, if it is y), and its effect vanishes faster
        than γ². With no branch, the values are good if so few weights have a choice of reference that the
        external entropy is already zero.
        """
        unbroken = self.at_infinite_y(0)
        if not isinstance(found := unbroken.solve(distance), Solution):
            outer = isinstance(found, Ended) or (isinstance(found, Result) and found.limit == BOUND)
            return NO_START if branch is None and outer and not unbroken._frozen_at_end(distance) else found
        values = found.values
        if branch:
            last = branch.before(distance).values
            shrinkage, gain = values["gamma"] / last["gamma"], step_gain(last)
            if gain > self.method.tolerance and isinstance(there := unbroken.solve(last["distance"]), Solution):
                gain = min(gain, 2 * abs(there.values["local_entropy"] - last["local_entropy"]) + 1e-9)
            change = gain * min(shrinkage, 1.0) ** 2
            extra = {"m1": last["m1"] / shrinkage ** (3 if self.infinite else 1.5), "outer_replicon": last["replicon0"]}
        else:
            change, extra = abs(values["external_entropy"]), {"m1": math.inf}
        if change > self.method.enough:
            return NotConverged("rsb-step", "the branch with a step of breaking was lost where that step still matters")
        merged = found._replace(values=values | extra | {"external_entropy": 0.0}, error=found.error + change)
        return self._as_finite(self._described(RSBSolution(merged, max(self.rsb, 1)))._replace(remarks=(_UNBROKEN,)))

    def _frozen_at_end(self, distance: float) -> bool:
        """Whether this curve, which has no breaking, has zero external entropy, and so is exact, where it ends.

        Where γ = 0 that entropy vanishes in any case, and says nothing of what lies beyond.
        """
        if (path := self.path(distance)) is None or not (branch := path.towards(distance)).nodes:
            return False
        return abs(branch.nodes[-1].values["external_entropy"]) < 1e-6 and branch.ending(distance).reason != GAP

    def route_events(self, start: Solution) -> list[Event]:
        return self._events(1 if start.state["gamma"] > 0 else -1, False, abs(start.state["gamma"]))

    def lifted(self, start: Solution) -> Solution | Result | None:
        """What y = ∞ adds to a finite y is δ, whose effect is of order 1/y, and less than that of the step."""
        if not (isinstance(found := super().lifted(start), Solution) and self.infinite):
            return found
        action = self.action(1 if found.state["gamma"] > 0 else -1)
        state, values = found.state | {"delta_over_V": 0.0}, found.values | {"delta": 0.0}
        reach = (1 if values["replicon0"] > 0 else 10) / state["m1"]  # the exponent falls by up to that factor
        found = Solution(state, values, found.error + min(step_gain(values), reach), action)
        near = state["cap"] == math.inf and settle(action.system(state), state, persist=False)
        exact = near and polish(action.system(near), near, self.method)
        return exact if exact and exact.error < found.error > exact.values["phi"] - values["phi"] else found

    def _at_ceiling(self, distance: float, sign: int) -> Outcome | None:
        """From the ceiling of a window, if the curve is on it or a known way below."""
        two, tolerance = self._two_best(sign), self.method.tolerance
        if two and self.alpha >= CENTRING_LOAD:
            return None
        gamma = sign * max(sign * self.bound(distance)[1], 0.01 * self._weak_coupling(sign)[0])
        V = min(4 * distance, 4 * (self.model.prior.farthest - distance), self.typical.values["V"])
        if (
            top := ceiling(self.model, self.typical.state | {"distance": distance, "gamma": gamma, "V": V}, self.method)
        ) is None:
            return None
        values = top.values
        if sign * values["gamma"] <= 0:
            return (
                Ended(GAP, f"in the gap, where gamma would change its sign: {CENTRED}")
                if two and not self.solved
                else None
            )
        if (deficit := values["price"] + values["loss"] * (two and self.solved)) < tolerance / 2:
            return self.at_bound(deficit)
        if values["q1"] < 1e-20 * self.model.prior.variance:
            return self._around_zeros(distance, -math.inf)
        if self.alpha >= CENTRING_LOAD:
            return None
        found = {name: values[name] for name in ("local_entropy", "gamma", *["energy"] * self.model.soft)}
        if not self.solved:
            return self.centred(found, top.error)
        if values["m1"] < 3e4 or values["doubt"] > self.method.enough / 2:
            return None
        found |= {"local_entropy": values["local_entropy"] - values["loss"], "external_entropy": 0.0, "y": math.inf}
        found |= {"replicon": values["replicon"], "replicon0": 1 - self.alpha, "q0": 0.0}
        found |= {name: values[name] for name in ("q1", "Q", "m1")} | {"delta": 0.0}
        return self._as_finite(
            Result(found, top.error + values["doubt"]).noting("limit", f"in the limit of a large exponent: {CENTRED}")
        )

    # From a point to its row.

    def inside(self, distance: float) -> Outcome:
        """A reference with all its weights 0 can overtake the one that continues from the plateau, by a jump."""
        if self.alpha == 0 and not self.fixed:
            return self.at_bound()
        found = self._with_finite_step(distance) if self.rsb and not self.infinite else super().inside(distance)
        if self.fixed or distance > self.edge(1) or isinstance(found, NotConverged):
            return found
        if isinstance(found, Result):
            zeros = (
                None
                if found.limit == BOUND
                else self._around_zeros(distance, found.columns["local_entropy"] + found.error)
            )
            return zeros or found
        # Where zeros pay for errors, they are no answer unless they beat the usual reference at the end of its branch.
        end = path.towards(distance).nodes[-1:] if self.model.zeros_fit and (path := self.near(1)) else []
        zeros = self._around_zeros(distance, min([0.0, *(node.values["local_entropy"] for node in end)]))
        return zeros if zeros and zeros.columns["gamma"] > 0 else found

    def _around_zeros(self, distance: float, above: float) -> Result | None:
        """Its solutions are simply those of norm 4d, and the multiplier that holds the norm is γ."""
        zeros = around_zeros(self.model, self.typical.state, 4 * distance, above, self.method)
        if zeros is None or zeros.values["phi"] < above + zeros.error:
            return None
        values = zeros.values | {
            "local_entropy": zeros.values["phi"],
            "external_entropy": 0.0,
            "gamma": zeros.values["lagrange"],
        }
        zeros = zeros._replace(values=values)
        found = self.columns(values, math.inf) | RSBSolution(zeros, self.rsb).columns() | {"delta": 0.0}
        return Result(found, zeros.error, self.faults(zeros, 0.0)).noting(
            "zeros", "the best reference has all its weights 0"
        )

    def result(self, solution: Solution) -> Outcome:
        return self._deepened(RSBSolution(solution), self.rsb - self.steps)

    def _deepened(self, found: RSBSolution, steps: int) -> Result:
        return self._described(deepen(found, steps, self.method))

    def _described(self, deepest: RSBSolution) -> Result:
        action, values = deepest.action, deepest.solution.values
        columns = self.columns(values, math.inf if action.infinite else values[action.exponents[-1]])
        if not (capped := values.get("cap", math.inf) < math.inf) and action.infinite and self.rsb:
            columns["external_entropy"] = 0.0
        found = deepest.result(columns, self.faults(deepest.solution, columns["external_entropy"]))
        return found._replace(
            remarks=found.remarks + (CAPPED,) * capped, broken=found.broken or (self.infinite and self.rsb > 0)
        )

    def _as_finite(self, found: Result) -> Result:
        """With `auto`, the exponent of the step at y = ∞ is y itself."""
        if not self.infinite:
            found.columns["y"] = found.columns.pop("m1")
            del found.columns["delta"]
        return found

    def _with_finite_step(self, distance: float) -> Outcome:
        """At a finite y the first step of breaking is discontinuous. Its start is the same step at y = ∞."""
        limit = self.at_infinite_y(1).solve(distance)
        if isinstance(limit, Solution) and (found := self._from_infinite_y(limit) or (limit if self.auto else None)):
            return self._deepened(RSBSolution(found), self.rsb - 1)
        if not isinstance(unbroken := limit if self.auto else self.solve(distance), Solution):
            return unbroken
        if unbroken.values["external_entropy"] < -self.method.enough:
            return self._deepened(RSBSolution(unbroken), self.rsb)
        return self._deepened(RSBSolution(unbroken, 1), self.rsb - 1)

    def _from_infinite_y(self, limit: Solution) -> Solution | None:
        """Lower y from far above the exponent of the step, unless the two meet first."""
        x, action, y = (
            limit.state["m1"],
            ParisiAction(self.model, 2, limit.map.coupling, solved=(1,)),
            self.fixed or 0.0,
        )
        if y < x / 2 if self.fixed else abs(limit.values["external_entropy"]) < self.method.tolerance:
            return None
        guess = limit.state | {"m2": max(y, 8 * x)}
        if (state := settle(action.system(guess), guess, sweeps=0)) is None:
            return None
        system = action.system(state, "m2")
        if self.fixed:
            found = Branch(system, state, -1, [Event(_MERGED, lambda v: v["m2"] - v["m1"])]).solve(y, self.method)
        else:
            way = 1 if action(state, 0)["complexity2"] > 0 else -1
            between = Event(_MERGED, lambda v: (v["m2"] - x) * (1e7 * x - v["m2"]))
            near = Branch(system, state, way, [between]).cross(itemgetter("complexity2"))
            action = ParisiAction(self.model, 2, action.coupling, solved=(1, 2))
            found = polish(action.system(near), near, self.method) if near else None
        return found if found and found.values["m1"] < found.values["m2"] else None
