"""Discrete weights below their freezing temperature, and with no β their ground states beyond capacity.

Past the β_c at which the RS entropy vanishes, q_1 = Q and m_1 = β_c/β, and all else keeps its value at β_c (Krauth and
Mézard). The route is to solve where it is warm enough for a liquid, of positive entropy, and to continue in β.
"""

import math
from collections.abc import Iterator
from itertools import chain, islice
from operator import itemgetter

from replica.models.model import Model
from replica.numerics.solve.continuation import Branch
from replica.numerics.solve.outcomes import Ended, NotConverged, Solution, State
from replica.numerics.solve.solver import Method, polish
from replica.numerics.solve.tracing import Event
from replica.theory.actions.rsb import MAX_STEPS, RSBSolution
from replica.theory.ensembles.ensemble import once
from replica.theory.ensembles.equilibrium import BIAS, ENDLESS, MAJORITY, Equilibrium, Typical
from replica.theory.status import Outcome, Remark, Result

_COLDEST = 1e6


class Freezing(Equilibrium):
    """The equilibrium with at least one step of breaking."""

    def point(self, value: float) -> Outcome:
        found, model = self.solve(value), self.model
        liquid = isinstance(found, Solution) and found.values["entropy"] >= 0
        drifts = isinstance(found, Ended) and found.reason == BIAS
        if not (liquid or drifts or (model.hard and model.teacher_fits)):
            found, frozen = self._cooled(value)
            if frozen and isinstance(found, Solution):
                return self._frozen(found)
        return self.result(found) if isinstance(found, Solution) else found

    def _cooled(self, alpha: float) -> tuple[Typical, bool]:
        """The RS solution that cooling leads to, and whether it froze on the way, at the β where its entropy vanishes.

        One that does not freeze is another state than the one that the branch in α reaches.
        """
        level, beta = self.model.labels.positive, self.parameters["beta"]
        warm = 1.0 - self.model.biased * math.log(min(level, 1 - level))  # any warmer, and a bias may run away
        soft, liquid, runaways = self._soft(warm), None, []
        # If it does even there, only a colder start can do.
        for start in chain(islice(self._liquids(alpha, warm, 0.75), 1), self._liquids(alpha, 1.25 * warm, 1.25)):
            if self.model.soft and start["beta"] > beta:  # not frozen even where it is colder
                return self.solve(alpha), False
            system = soft.action.system(start, "beta")
            branch = Branch(system, start, +1, [Event(ENDLESS, lambda x: _COLDEST - x["beta"])], through_folds=True)
            if state := branch.cross(itemgetter("entropy")):
                return polish(system.at(state).extend("beta", "entropy"), state, self.method) or NotConverged(), True
            runaways.append(bool(branch.nodes) and soft.model.runs_away(branch.nodes[-1].values))
            goal = beta if self.model.soft or not self.model.hard else _COLDEST / 10
            if liquid is None and start["beta"] <= goal < math.inf and (near := branch.solve(goal, Method(1e-6))):
                liquid = polish(self.action.system(state := near.state | {"beta": beta}), state, self.method)
                if liquid and not runaways[-1]:
                    break
        if liquid is None and runaways and all(runaways):
            return Ended(BIAS, f"before the entropy vanishes, {MAJORITY.note}"), False
        return liquid or NotConverged("lost", "the RS branch was lost before its entropy vanished"), False

    @once
    def _soft(self, beta: float) -> Equilibrium:
        return Equilibrium(Model(self.model.perceptron, soft=True), Method(1e-6), beta=beta)

    def _liquids(self, alpha: float, beta: float, factor: float) -> Iterator[State]:
        """The RS solutions with a positive entropy, as β is multiplied by a factor again and again."""
        for power in range(40 if factor < 1 else 20):
            found = self._soft(beta * factor**power).solve(alpha)
            if isinstance(found, Solution) and found.values["entropy"] > 0:
                yield found.state

    def _frozen(self, critical: Solution) -> Result:
        values, beta, soft = critical.values, self.parameters["beta"], self.model.soft
        frozen = values | {"frozen": 1.0, "entropy": 0.0, "phi": values["log_prior"] - beta * values["energy"]}
        steps = self.rsb if self.rsb <= MAX_STEPS else 1
        found = self.described(RSBSolution(critical._replace(values=frozen), steps))
        columns = found.columns | {f"q{steps}": values["Q"], "replicon": 1.0}
        columns |= {f"m{j}": values["beta"] / beta if soft else 0.0 for j in range(1, steps + 1)}
        words = "no solutions: these are the ground states, " * (not soft) + f"frozen since beta = {values['beta']:.8g}"
        return found._replace(columns=columns, remarks=(Remark("frozen", words),))
