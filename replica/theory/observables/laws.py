"""The laws of the stabilities and of the weights, and the local energy.

With P(h) the law of the innermost field, and a class of patterns with the label σ, a stability has the density

    K(u) ∫ P(h) N(u; h + σb, V) exp(−f_E(h)) dh

Flipping the signs of a random share d/Q of the weights moves them by the distance d, and turns u − σb into

    ρ (u − σb) + sqrt( Q (1 − ρ²) ) z,    ρ = 1 − 2d/Q

as does a random rotation. The local energy is the share of the patterns that then violate the constraint.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import count

import numpy as np
lazy from scipy.special import ndtr

from replica.models.labels import PatternClass
from replica.models.potentials.patterns import HIGH, LOW, STEPS
from replica.numerics import Array
from replica.numerics.quadrature.piecewise import Piecewise
from replica.numerics.solve.outcomes import Ended, NotConverged, SearchFailed
from replica.numerics.solve.solver import ROUNDING, Method, polish
from replica.theory.actions.rsb import RSBSolution
from replica.theory.ensembles.ensemble import Ensemble, answer, once
from replica.theory.observables.averages import Population, Saddle
from replica.theory.observables.columns import solution_of
from replica.theory.status import Outcome, Result, Row

_DEVIATIONS = 8.5  # beyond which a Gaussian has no mass
_AROUND_STEP = np.array([-_DEVIATIONS, -3.0, 0.0, 3.0, _DEVIATIONS])  # where panels end, in the step's deviations
_NO_CENTRE = "the centre is computed only for a finite y and no breaking"

Pairs = dict[str, Array]  # for each column, a value and a finer one


class Laws:
    """The observables at one point of an ensemble, whose status they share.

    Each is computed twice, the second time from a tighter solution and by a finer rule. The difference is its error.
    """

    def __init__(self, ensemble: Ensemble, value: float) -> None:
        self.ensemble, self.value, self.model, self.method = ensemble, value, ensemble.model, ensemble.method

    def rows(self, observable: Callable[[Laws, float], Pairs | Ended], values: Sequence[float]) -> Iterator[Row]:
        return (answer(partial(self._outcome, observable, value), self.model, self.method) for value in values)

    @once
    def _point(self) -> Outcome:
        try:
            found = self.ensemble.point(self.value)
        except SearchFailed as failure:  # it would fail again for every row
            return failure.outcome
        if not isinstance(found, Result):
            return found
        if found.proof is None:
            reason, words = found.limit or found.remarks[-1]
            return Ended(reason, f"there are no order parameters here: {words}")
        solution, rule = solution_of(found.proof), (self.method.tolerance < 1e-8) + (self.method.tolerance < 1e-10)
        system = solution.map.system(solution.state)
        system.finer = 1
        tighter = replace(Method(), tolerance=max(self.method.tolerance / 1000, 1e-13))
        if (finer := polish(system, solution.state, tighter)) is None:
            return NotConverged()
        self.saddles = Saddle(solution, rule), Saddle(finer, rule + 1)
        return found.noting("no-centre", _NO_CENTRE * (self.saddles[0].around and not self.saddles[0].centred))

    def _outcome(self, observable: Callable[[Laws, float], Pairs | Ended], value: float) -> Outcome:
        if not isinstance(point := self._point(), Result):
            return point
        if isinstance(pairs := observable(self, value), Ended):
            return pairs
        error = max(abs(fine - rough) + ROUNDING * (1 + abs(fine)) for rough, fine in pairs.values())
        found = {name: float(fine) if fine > ROUNDING else 0.0 for name, (_, fine) in pairs.items()}
        kept = {name: cell for name, cell in point.columns.items() if name.startswith(("replicon", "steps"))}
        return point._replace(columns=found | kept, error=float(error))

    @property
    def _populations(self) -> list[Population]:
        return self.saddles[-1].populations

    def _density(self, whose: Population, patterns: PatternClass, u: float) -> Array:
        centre = bool(whose.prefix)
        return np.array([each.over_patterns(lambda model: model.probed(u, patterns), centre) for each in self.saddles])

    @once
    def _peaks(self, patterns: PatternClass) -> tuple[Array, Array]:
        """Their stabilities, and a row of the two shares for each."""
        found = np.array([each.peaks(patterns) for each in self.saddles]).reshape(2, -1, 2)
        return found[-1, :, 0], found[:, :, 1].T

    def overlaps(self, x: float) -> Pairs:
        """Parisi's q(x), which steps up at each exponent."""
        point = self._point()
        assert isinstance(point, Result)
        found = point.columns if "q_max" not in point.columns else RSBSolution(solution_of(point.proof)).columns()
        exponents = (found.get(f"m{j}", found.get(f"x{j}", math.inf)) for j in count(1))
        q = found[f"q{next(j for j, m in enumerate(exponents) if not float(m or 0) <= x)}"]
        rough, fine = (each.values["q0"] for each in self.saddles)
        return {"q": np.array([q + rough - fine, q])}

    def stabilities(self, u: float) -> Pairs:
        stuck = np.vstack([self._peaks(each)[1] for each in self.model.classes])
        return ({"peak": stuck.sum(axis=0)} if len(stuck) else {}) | {
            f"{whose.prefix}density": np.sum([self._density(whose, each, u) for each in self.model.classes], axis=0)
            for whose in self._populations
        }

    def weights(self, value: float) -> Pairs:
        name = "probability" if self.model.prior.countable else "density"
        found = np.transpose([each.at_weight(value) for each in self.saddles])
        return {whose.prefix + name: pair for whose, pair in zip(self._populations, found, strict=True)}

    @once
    def _law(self, whose: Population, patterns: PatternClass) -> Piecewise:
        """The density of one class, on the stabilities that are allowed."""
        table, (unit, origin) = whose.model.pieces, whose.model.loss.place(whose.margin)
        reach, middle = (
            _DEVIATIONS * math.sqrt(self.model.output_variance(whose.Q)) + abs(whose.margin),
            patterns.sign * whose.bias,
        )
        starts = np.flatnonzero(np.append(True, (table[1:, STEPS] > 0) | (table[1:, LOW] > table[:-1, HIGH])))
        smooth = np.array([table[starts, LOW], table[np.roll(starts - 1, -1), HIGH]]).T * unit + origin
        spans = np.clip(smooth, min(middle, 0) - reach, max(middle, 0) + reach)
        density = partial(self._density, whose, patterns)
        return Piecewise(density, spans[spans[:, 0] < spans[:, 1]], reach / 2, self.method.tolerance / 20)

    def local_energy(self, distance: float) -> Pairs | Ended:
        if distance > (1 + 1e-8) * (norm := self._populations[0].Q):
            return Ended("empty", f"even flipping every weight moves them only by {norm:.6g}")
        moved = (whose for whose in self._populations if distance <= (1 + 1e-8) * whose.Q)  # a centre can be sparser
        return {f"{whose.prefix}errors": self._errors(whose, distance) for whose in moved}

    def _errors(self, whose: Population, distance: float) -> Array:
        """The rougher value also has the mass that the law lacks, and the error of its series."""
        variance = self.model.output_variance(Q := whose.Q)
        rho = self.model.kernel.covariance(Q - 2 * min(distance, Q), Q, Q) / variance
        noise = math.sqrt(max(variance * (1 - rho) * (1 + rho), 1e-200))
        errors, mass, doubt = np.zeros(2), 0.0, 0.0
        for patterns in self.model.classes:
            law, bias = self._law(whose, patterns), patterns.sign * whose.bias
            wrong, reach = self.model.violations - bias, abs(law.ends - bias).max() + _DEVIATIONS * noise
            wrong = wrong[(wrong[:, 0] < reach) & (wrong[:, 1] > -reach)]
            steps = np.add.outer(wrong[np.isfinite(wrong)], noise * _AROUND_STEP).ravel()
            u, shares = law.rule(bias + steps / (rho or 1e-100))
            if not whose.prefix and len((stuck := self._peaks(patterns))[0]):  # they are on the side that is allowed
                mass += float(stuck[1][:, -1].sum()) * (not distance)
                u, shares = (
                    (np.concatenate(each) for each in zip((u, shares), stuck, strict=True)) if distance else (u, shares)
                )
            chances = ndtr(np.add.outer(-rho * (u - bias), wrong) / noise) @ (-1.0, 1.0)
            errors, mass, doubt = (
                errors + chances.sum(axis=1) @ shares,
                mass + float(shares[:, -1].sum()),
                doubt + law.error,
            )
        return errors[-1] + np.array([abs(errors[0] - errors[-1]) + abs(mass - 1) + doubt, 0.0])
