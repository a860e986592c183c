"""The dense threshold α_U: the least α at which the local-entropy curve has γ = 0 at a small distance.

There the reference decouples, and leaves a cluster with no pull. Its exponent is set by zero complexity; or, where the
reference is a solution and so one more member of the cluster, by zero entropy of a member.
"""

from replica.numerics.solve.outcomes import Ended, NotConverged, Solution
from replica.theory.ensembles.clusters import MEMBER, Clusters, load
from replica.theory.ensembles.equilibrium import Equilibrium
from replica.theory.ensembles.rivals import RIVAL
from replica.theory.ensembles.survey import Survey, unpulled
from replica.theory.status import Outcome, Remark, Result
from replica.theory.thresholds.crossings import threshold_result
from replica.theory.thresholds.least_load import CONDENSED, Minimum, deepened, least, polished

_UNSTABLE = Remark("unstable", "the typical solutions are unstable here, so the curve can have other gaps")


def dense(equilibrium: Equilibrium, reference: str, rsb: int) -> Outcome:
    if equilibrium.model.condenses:
        return CONDENSED
    free = reference == "free"
    survey = unpulled(equilibrium) if free else Survey(Clusters(equilibrium, MEMBER, pulled=False))
    minima = [deepened(each, rsb - free, equilibrium.method) for each in polished(survey.clusters, survey.valleys)]
    if survey.edges:  # the curve around zeros may have a gap of its own, so this corner is not the threshold
        alpha = min(load(last) for last, _ in survey.edges)
        words = f"alpha still falls where the solutions around zeros take over, at about {alpha:.3g}"
        return NotConverged(RIVAL, words) if minima else Ended("zeros", words)

    def describe(lowest: Minimum) -> Result:
        typical = equilibrium.solve(lowest.alpha)
        unstable = isinstance(typical, Solution) and typical.values["replicon"] < 0
        found = threshold_result(lowest.deepest, "V", *["m1"] * (not free))
        return found._replace(faults=(_UNSTABLE,) * unstable)

    return least(minima, [survey], describe, lambda other: f"V = {other.V:.3g}", "clusters with gamma = 0")
