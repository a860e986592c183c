"""Ground states: the weights of least total loss, at β = ∞.

For real weights V = χ/β and m_j = x_j/β, and the energy is minus the limit of φ/β. It is 0 up to the capacity, where χ
diverges. Discrete weights freeze on the way.
"""

import math
from functools import cached_property
from itertools import count

from replica.models.model import Model
from replica.numerics.solve.continuation import Branch, Path
from replica.numerics.solve.outcomes import NO_START, Ended, NotConverged, SearchFailed, Solution
from replica.numerics.solve.solver import Method
from replica.numerics.solve.start import settle
from replica.numerics.solve.tracing import Event
from replica.theory.actions.full_rsb import deepen, limit
from replica.theory.actions.parisi import GroundAction, at_held_v
from replica.theory.actions.rsb import MAX_STEPS, RSBSolution, add_rsb_step, lower_alpha
from replica.theory.ensembles.ensemble import Ensemble, once
from replica.theory.ensembles.equilibrium import Equilibrium
from replica.theory.ensembles.freezing import Freezing
from replica.theory.status import Outcome, Result

SATISFIABLE = "satisfiable"
_CLEAR, _ANCHOR = 1.05, 1.3  # times the RS capacity. For loads below the first, the symmetry is broken at the second
_SOFTEST = 1e7  # the χ that counts as infinite


def _at_zero_energy(found: Outcome) -> Outcome:
    if not isinstance(found, Result):
        return found
    return found._replace(columns={"entropy": found.columns["entropy"], "energy": 0.0} | found.columns)


class FrozenGround(Freezing):
    """Of discrete weights. `zeros` has the solutions of zero loss, if the loss has any."""

    def __init__(self, model: Model, method: Method, rsb: int, zeros: Equilibrium | None) -> None:
        super().__init__(model, method, rsb, beta=math.inf)
        self.zeros = zeros

    def point(self, value: float) -> Outcome:
        if self.zeros and isinstance(found := self.zeros.solve(value), Solution):
            if found.values["entropy"] >= 0 or self.zeros.model.teacher_fits:
                return _at_zero_energy(self.zeros.result(found))
        elif self.zeros and self.zeros.model.teacher_fits:
            return self.zeros.point(value)
        found, frozen = self._cooled(value)
        return self._frozen(found) if frozen and isinstance(found, Solution) else found  # type: ignore[return-value]


class Ground(Ensemble):
    """Of real weights."""

    def __init__(self, model: Model, method: Method, rsb: int, zeros: Equilibrium | None) -> None:
        self.model, self.method, self.rsb, self.zeros = model, method, rsb, zeros
        self.exact = Method(min(method.tolerance, Method.tolerance), method.solver, method.damping, method.effort)
        self.events = [Event(SATISFIABLE, lambda x: _SOFTEST - x["V"], "where chi diverges")]

    @once
    def _jammed(self, steps: int) -> RSBSolution:
        """The solutions of zero loss at their capacity."""
        assert self.zeros
        if steps:
            return add_rsb_step(self._jammed(steps - 1), self.exact, at_held_v, lower_alpha, quick=self.rsb > MAX_STEPS)
        if not isinstance(found := self.zeros.jammed(), Solution):
            raise SearchFailed(found.reason, f"for the capacity, {found.note}")
        return RSBSolution(found)

    def _capacity(self, steps: int = 0) -> float:
        """Each step of breaking lowers it."""
        if self.zeros is None or self.zeros.model.planted_loss == 0:
            return math.inf if self.zeros else 0.0
        return self._jammed(steps).solution.state["alpha"]

    @cached_property
    def _path(self) -> Path | None:
        action, guess = GroundAction(self.model, thermal=False), Equilibrium(self.model, self.method).jamming()
        state = settle(at_held_v(action, guess), guess, sweeps=0)
        return Path(action.system(state, "alpha"), state, lambda way: self.events) if state else None

    def _unbroken(self, alpha: float) -> RSBSolution:
        found = self._path.towards(alpha).outcome(alpha, self.exact) if self._path else NO_START
        if not isinstance(found, Solution):
            raise SearchFailed(*(found if isinstance(found, NotConverged) else NotConverged("lost", found.note))[:2])
        return RSBSolution(found)

    @once
    def _anchored(self, steps: int) -> RSBSolution:
        if not steps:
            return self._unbroken(_ANCHOR * self._capacity())
        return add_rsb_step(self._anchored(steps - 1), self.exact, quick=self.rsb > MAX_STEPS)

    @once
    def _unloading(self, steps: int) -> Branch:
        state, _, _, action = self._anchored(steps).solution
        return Branch(action.system(state, "alpha"), state, -1, self.events)

    def _near_capacity(self, alpha: float, steps: int) -> RSBSolution:
        """From the anchor, since the solution with fewer steps may not exist here."""
        if not isinstance(found := self._unloading(steps).outcome(alpha, self.exact), Solution):
            raise SearchFailed("lost", f"with {steps} steps of breaking, {found.note}")
        return RSBSolution(found, self._anchored(steps).collapsed)

    def _ground(self, alpha: float) -> RSBSolution | None:
        """None where the loss can be 0."""
        if alpha == 0 or self._capacity() == math.inf:
            return None
        if alpha > self._capacity() * (_CLEAR if self.rsb else 1.0):
            return deepen(self._unbroken(alpha), self.rsb, self.method)
        if alpha <= (self._capacity(self.rsb) if self.rsb <= MAX_STEPS else self._full_capacity):
            return None
        if alpha > self._capacity() and self._anchored(1).collapsed:
            return deepen(self._unbroken(alpha), self.rsb, self.method)
        steps = next(steps for steps in count(1) if alpha > self._capacity(steps))
        return deepen(self._near_capacity(alpha, steps), self.rsb - steps, self.method)

    @cached_property
    def _full_capacity(self) -> float:
        return limit(map(self._jammed, count()), "alpha", self.method.tolerance).solution.values["alpha"]

    def point(self, value: float) -> Outcome:
        if deepest := self._ground(value):
            return self.described(deepest)
        if self.zeros is None:
            return Ended("empty", "with no patterns, all weights are equally good")
        return _at_zero_energy(self.zeros.point(value))

    def result(self, solution: Solution) -> Outcome:
        return self.described(RSBSolution(solution))

    def described(self, deepest: RSBSolution) -> Result:
        values = deepest.solution.values
        found = {"entropy": -math.inf, "energy": values["energy"], "chi": values["V"]}
        result = deepest.result(found | self.model.errors(values["R"], values["Q"], values["bias"]))
        renamed = {f"m{j}": f"x{j}" for j in range(1, MAX_STEPS + 1)}
        return result._replace(columns={renamed.get(name, name): cell for name, cell in result.columns.items()})
