"""The dense threshold α_U: the least α at which the local-entropy curve has γ = 0 at a small distance.

There the reference decouples, and leaves a cluster with no pull. Its exponent is set by zero complexity; or, where the
reference is a solution and so one more member of the cluster, by zero entropy of a member.
"""

from replica.theory.clusters import MEMBER, Clusters
from replica.theory.equilibrium import Equilibrium
from replica.theory.least_load import Minimum, deepened, least_row, polished
from replica.theory.rows import Row
from replica.theory.survey import Survey, unpulled
from replica.theory.thresholds import threshold_row


def dense(equilibrium: Equilibrium, reference: str, rsb: int) -> Row:
    method, free = equilibrium.method, reference == "free"
    survey = unpulled(equilibrium) if free else Survey(Clusters(equilibrium, MEMBER, pulled=False))

    def minima() -> list[Minimum]:
        return [deepened(each, rsb - free, method) for each in polished(survey.clusters, survey.valleys)]

    def describe(least: Minimum) -> Row:
        return threshold_row(least.broken, method, "V", *["m1"] * (not free))

    def place(other: Minimum) -> str:
        return f"V = {other.V:.3g}"

    return least_row(minima, [survey], describe, place, "clusters with gamma = 0")
