"""Typical solutions: the entropy of the Gibbs measure, replica symmetric or with steps of symmetry breaking.

    φ = (1/N) ln Σ_W p(W) Π_patterns K(u),    energy = −∂φ/∂β,    entropy = φ + β·energy − ⟨ln p⟩

The action is Parisi's, with no coupling. The start is α = 0, where nothing constrains the weights.
"""

import math
from functools import cached_property
from operator import itemgetter

from replica.models.model import Model
from replica.numerics.solve.continuation import Branch
from replica.numerics.solve.outcomes import Ended, NotConverged, SearchFailed, Solution, State
from replica.numerics.solve.solver import Method, polish
from replica.numerics.solve.start import relax, settle
from replica.numerics.solve.tracing import FOLD, LOST, Event
from replica.theory.actions.full_rsb import deepen
from replica.theory.actions.parisi import JammedAction, ParisiAction, at_held_v
from replica.theory.actions.rsb import RSBSolution
from replica.theory.ensembles.ensemble import Ensemble, once
from replica.theory.ensembles.polarisation import polarised_branch
from replica.theory.ensembles.rivals import (
    RIVAL,
    around_zeros,
    informed,
    small_weights,
    stable,
    through_folds,
)
from replica.theory.status import NEGATIVE_ENTROPY, Outcome, Remark, Result, Row

JAMMED, ENDLESS, BIAS = "jammed", "limit", "infinite-bias"  # a branch ends where V → 0, at an absurd α, or as b → ∞
MAJORITY = Ended(BIAS, "it is best to give every pattern the commoner label, with an infinite bias")

Typical = Solution | Ended | NotConverged


def _phi(solution: Solution) -> float:
    return solution.values["phi"]


class Equilibrium(Ensemble):
    """The curve of the entropy against α. `parameters` are the others that the state needs."""

    def __init__(self, model: Model, method: Method, rsb: int = 0, **parameters: float) -> None:
        self.model, self.method, self.rsb = model, method, rsb
        self.action = ParisiAction(model)
        self.parameters = {"margin": model.margin, "beta": 1.0} | parameters

    def unloaded(self) -> State:
        """A guess of the solution at α = 0."""
        prior, mean = self.model.prior, self.model.mean_weight
        state = {"alpha": 0.0, "V": prior.variance} | self.model.labels.unloaded(prior.mean if mean is None else mean)
        return state | {"bias": 0.0, "field": 0.0, "stiffness": 1.0} | self.parameters

    @cached_property
    def events(self) -> list[Event]:
        model = self.model
        most, least = 1e7 * max(model.typical_load, 1.0), model.least_width
        condensed = "where all but a vanishing share of the weights take the smallest value"
        return [
            Event(BIAS, lambda x: model.bias_room(x["bias"], x["Q"]), f"from where {MAJORITY.note}", final=False),
            Event("condensed", lambda x: model.above_least_norm(x) - 1e-3, condensed, final=False),
            Event(ENDLESS, lambda x: most - x["alpha"], "the limit of the search"),
            Event(JAMMED, lambda x: x["V"] - least, "where the overlap reaches the norm", unknown="V"),
            Event(LOST, lambda x: x["V"] - model.prior.resolution),
        ]

    @cached_property
    def origin(self) -> Branch:
        """The branch from α = 0."""
        state = self.unloaded()
        state = settle(self.action.system(state), state, sweeps=0) or state
        return Branch(self.action.system(state, "alpha"), state, +1, self.events, miss=0.02)

    @cached_property
    def _polarised(self) -> tuple[Branch, float] | None:
        return (
            polarised_branch(self.model, self.origin, self.events)
            if self.model.polarises and self.origin.nodes
            else None
        )

    @property
    def branch(self) -> Branch:
        """The one that goes on to large α. It is the `origin`, unless that has no overlap and this does."""
        return self._polarised[0] if self._polarised else self.origin

    def _unpolarised(self, alpha: float) -> Typical | None:
        """The state with no overlap, where it prevails: for a student while it is stable, or else if φ is less."""
        if not self._polarised or alpha > self._polarised[1]:
            return None
        branch, own = self.branch, self.origin.outcome(alpha, self.method)
        if self.model.learns or not isinstance(own, Solution) or branch.ahead(branch.nodes[0], alpha) <= 0:
            return own
        other = branch.outcome(alpha, self.method)
        return own if isinstance(other, Solution) and _phi(own) < _phi(other) else other

    @property
    def first(self) -> State:
        """The solution at α = 0, or the guess of it if there is none."""
        return self.origin.state(self.origin.nodes[0]) if self.origin.nodes else self.unloaded()

    def ending(self, alpha: float = math.inf, prefix: str = "") -> Ended | NotConverged:
        """Why the branch does not reach this α."""
        found = self.branch.ending(alpha)
        if len(self.branch.nodes) < 2:  # the bias may have no finite solution even at α = 0
            drifted = relax(self.action.system(self.unloaded()), self.unloaded(), 30)
            found = MAJORITY if self.model.runs_away(drifted | {"Q": self.model.prior.power}, 2) else found
        return found._replace(note=prefix + found.note)

    @once
    def at_beta(self, beta: float) -> Equilibrium:
        return Equilibrium(self.model, self.method, beta=beta)

    @cached_property
    def rivals(self) -> list[Branch]:
        """The other branches of RS solutions."""
        model, branches = self.model, []
        if not model.may_have_rivals:
            return []
        if self.branch.fold():
            start = self.branch.state(self.branch.nodes[0])
            branches.append(through_folds(self.branch.system.map, start, +1, self.events))  # type: ignore[arg-type]
        elif model.learns and model.prior.uneven and (empty := self.branch.cross(itemgetter("entropy"))):
            branches += informed(self.action, empty, self.events)
        if model.favours_small:
            branches += small_weights(self.action, self.unloaded(), [self.origin, self.branch, *branches], self.events)
        return branches

    def others(self, alpha: float, V: float = 0.0) -> list[Solution]:
        """Where there are rivals, all the states but the one that has this V. The largest free entropy comes first."""
        found = [
            each
            for branch in [self.branch] * bool(self.rivals) + self.rivals
            for each in branch.every(alpha, self.method, stable)
        ]
        if not all(found) or any(_lost_before(branch, alpha) for branch in self.rivals):
            raise SearchFailed(RIVAL, "a rival state, which may dominate, was lost")
        distinct = (each for each in found if each and not math.isclose(each.values["V"], V, rel_tol=0.01))
        return sorted(distinct, key=_phi, reverse=True)

    def rival(self, alpha: float, V: float = 0.0) -> Solution | None:
        """The first of the `others` that has a positive entropy."""
        return (
            next((each for each in self.others(alpha, V) if each.values["entropy"] > 0), None) if self.rivals else None
        )

    def overtaken(self, values: State, slack: float = 1e-9) -> Solution | None:
        """The `rival` of a solution, if that has the larger free entropy."""
        rival = self.rival(values["alpha"], values["V"])
        return rival if rival and _phi(rival) > values["phi"] + slack else None

    def lead_over_zeros(self, alpha: float, norm: float, phi: float, method: Method | None = None) -> float:
        """By how much a free entropy exceeds that of the solutions of this norm, which lie around zeros."""
        if not norm < self.model.prior.variance:
            return math.inf
        zeros = around_zeros(self.model, self.unloaded() | {"alpha": alpha}, norm, phi, method or Method(1e-6))
        return phi - _phi(zeros) if zeros else math.inf

    def solve(self, value: float) -> Typical:
        """The dominant RS solution at this α; or for a student, that which learning leads to."""
        if found := self._unpolarised(value):
            return (
                self.overtaken(found.values) if isinstance(found, Solution) and not self.model.learns else None
            ) or found
        if solution := self.branch.solve(value, self.method):
            return solution if self.model.learns else self.overtaken(solution.values) or solution
        if self.branch.reaches(value) and not self.model.runs_away(self.branch.before(value).values):
            return NotConverged()
        return self.rival(value) or (MAJORITY if self.branch.reaches(value) else self.ending(value))

    def teacher_phi(self, alpha: float) -> tuple[float, float]:
        """φ of the teacher's own weights, which have no entropy, and its slope in α. It is −∞ if they do not count."""
        copies = self.model.planted if self.model.teacher_counts else []
        slopes = [(log_prior, -self.parameters["beta"] * loss) for log_prior, loss in copies if loss < math.inf]
        return max(((log_prior + alpha * slope, slope) for log_prior, slope in slopes), default=(-math.inf, -math.inf))

    def faults(self, values: State) -> tuple[Remark, ...]:
        """What takes over from a metastable solution."""
        alpha, phi = values["alpha"], values["phi"]
        checks = {
            "the teacher itself dominates": phi < self.teacher_phi(alpha)[0],
            "a state closer to the teacher dominates": self.model.learns
            and (self.overtaken(values) or self._informed(values)),
            MAJORITY.note: phi < self._majority(alpha) - 1e-9,
        }
        return tuple(Remark("metastable", f"metastable: {why}") for why, fails in checks.items() if fails)

    def _informed(self, values: State) -> bool:
        """Whether a student with no overlap has a lower φ than one with an overlap, which can appear by a jump."""
        if not self._polarised or values["R"] or self.branch.ahead(self.branch.nodes[0], values["alpha"]) <= 0:
            return False
        return bool((other := self.branch.solve(values["alpha"], self.method)) and _phi(other) > values["phi"] + 1e-9)

    def _majority(self, alpha: float) -> float:
        """φ at an infinite bias, which gives every pattern the commoner label; −∞ where that is no option."""
        model = self.model
        if not (model.biased and model.soft and model.loss.is_step and self.branch.nodes):
            return -math.inf
        rarer = min(model.labels.positive, 1 - model.labels.positive)
        return self.branch.nodes[0].values["phi"] - alpha * self.parameters["beta"] * rarer

    def result(self, solution: Solution) -> Outcome:
        return self.described(deepen(RSBSolution(solution), self.rsb, self.method))

    def described(self, deepest: RSBSolution) -> Result:
        model, (_, values, error, _) = self.model, deepest.solution
        found: Row = {"entropy": values["entropy"]}
        if model.soft or (self.rsb and model.prior.countable) or not isinstance(model.perceptron.constraint, str):
            found["energy"] = values["energy"]
        if model.soft or not model.prior.uniform:
            found["free_entropy"] = values["phi"]
        norm = model.labels.outermost(values).q0 + (values["Q"] - values["q0"])  # Q, with the same R to the last digit
        found |= model.errors(values["R"], norm, values["bias"])
        if model.bayes_optimal(values["beta"]):  # the mean of the students is then the best predictor
            found |= model.errors(values["R"], norm, values["bias"], "bayes_", own=norm - values["V"])
        negative = model.prior.countable and values["entropy"] < -error
        return deepest.result(found, (NEGATIVE_ENTROPY,) * negative + self.faults(values))

    def crossing(self, name: str) -> State | None:
        """A good start for the least α at which a quantity vanishes in the dominant state.

        A warm student freezes only after it has become metastable, and that counts too.
        """
        if self._polarised and (state := self.origin.cross(itemgetter(name))):
            own = self._unpolarised(state["alpha"])
            # A student that loses its stability there only goes over to the other branch.
            if isinstance(own, Solution) and own.map is self.action and not (self.model.learns and name == "replicon"):
                return state
        first = self.branch.cross(itemgetter(name))
        nodes = ((branch, node) for branch in self.rivals for node in branch.crossings(itemgetter(name)))
        states = [*filter(None, [first]), *(branch.state(node) for branch, node in nodes if node and stable(node))]
        for state in sorted(states, key=itemgetter("alpha")):
            values = state | self.action(state, 0)
            # Condensed weights have an entropy that only tends to 0, and that rounding takes below.
            hollow = name == "entropy" and self.model.above_least_norm(values) < 1e-6
            if not (hollow or self.overtaken(values, 1e-4)):
                return state
        return first if self.model.learns and not self.model.hard else None

    def uncrossed(self, name: str) -> Ended | NotConverged:
        """The outcome for a quantity that has no `crossing`."""
        if any(_lost_before(branch, math.inf) for branch in self.rivals):
            return NotConverged(RIVAL, "a rival state was lost")
        if any(node.values[name] < -1e-6 for node in self.branch):
            taken = self.rivals and self.branch.cross(itemgetter(name))
            return (
                Ended("metastable", f"the {name} does not vanish: another state takes over first")
                if taken
                else NotConverged()
            )
        return self.ending(prefix=f"the {name} does not vanish: ")

    def jamming(self) -> State:
        """A guess of the solution of real weights as V → 0, in the unit of V."""
        norm = self.model.norm or self.model.prior.power
        R = math.sqrt(norm * self.model.labels.teacher.power) / 2 if self.model.labels.teacher else 0.0
        overlaps = {"q0": norm, "q0_perp": norm - self.model.labels.along(R), "R": R, "V": 1.0}
        return self.unloaded() | overlaps | {"alpha": 3 * self.model.typical_load}

    def jammed(self) -> Typical:
        """The RS solution of real weights at their capacity."""
        guess = self.jamming()
        state = settle(system := at_held_v(JammedAction(self.model, thermal=False), guess), guess, sweeps=0)
        return (state and polish(system, state, self.method)) or NotConverged()

    def widest(self, alpha: float) -> Typical:
        """The RS solution at the strictest margin that has any solutions."""
        if not isinstance(start := self.solve(alpha), Solution):
            return start
        if start.values["entropy"] < 0:
            return Ended("beyond-capacity", "no margin beyond the model's own has solutions")
        if not alpha:
            return Ended(ENDLESS, "no margin is the largest")
        # Where one state ends, a rival may have taken over: at most once for each size of weight.
        for _ in self.model.prior.values:
            branch = Branch(system := self.action.system(start.state, "margin"), start.state, self.model.loss.stricter)
            state = branch.cross(itemgetter("entropy"))
            end = state or branch.fold()
            if not (end and (rival := self._beyond(end))):
                break
            start = rival
        if self.model.zeros_fit and (state is None or self.model.loss.stricter * state["margin"] < 0):
            return Ended(ENDLESS, "no margin is the largest: as it nears 0, only weights that are all 0 remain")
        if state and state["margin"] < 0 and self.model.at_margin(state["margin"]).teacher_fits:
            return Ended(ENDLESS, "no margin is the largest: as it nears 0, only the teacher remains")
        if state is None and branch.end == FOLD:
            return branch.ending(math.inf)
        if state and self.model.polarises:  # an overlap may have appeared on the way
            there = Equilibrium(self.model.at_margin(state["margin"]), self.method).solve(alpha)
            state = (
                settle(system.at(there.state).extend("margin", "entropy"), there.state, 0)
                if isinstance(there, Solution)
                else None
            )
        return (state and polish(system.at(state).extend("margin", "entropy"), state, self.method)) or NotConverged()

    def _beyond(self, end: State) -> Solution | None:
        """The state that still has solutions at a margin just stricter than that at which another ends."""
        model = self.model.at_margin(end["margin"] + 1e-3 * self.model.loss.stricter * abs(end["margin"]))
        if not (self.model.favours_small or model.favours_small):
            return None
        found = Equilibrium(model, self.method).solve(end["alpha"])
        return found if isinstance(found, Solution) and found.values["entropy"] > 0 else None


def _lost_before(branch: Branch, alpha: float) -> bool:
    """Whether a state that exists was lost on its way to this α."""
    last = nodes[-1] if (nodes := list(branch)) and branch.end == LOST else None
    if last is None or not (stable(last) and (alpha - last.values["alpha"]) * last.tangent[-1] > 0):
        return False
    return last.values["entropy"] > 1e-4 and isinstance(branch.ending(alpha), NotConverged)
