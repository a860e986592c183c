"""Random points from a cold start: how many fail, how many are slow, and whether their statuses and errors are true.

    python tests/benchmarks/cold_starts.py [--points N] [--seed N] [--first N] [--exotic|--varied] [--audit] [NAME ...]

The ensembles take turns. An ordinary model has 2 to 11 evenly spaced levels and a margin from -0.5 to 1; two in five
have biased labels, and a fifth each a teacher, a temperature or the symmetric constraint. An `--exotic` one also has an
uneven alphabet or a loss of one's own. The load goes up to the capacity, and the distance from 1e-4 to 0.45 of the
largest. A `--varied` model has one of the options of variants.py, and the observables and the references with a loss or
the largest margin take turns too.

`--audit` solves each point with values again at a tolerance of 1e-12. For each `no-solution`, it looks for one with ten
times the effort, and by continuation from a load a tenth larger or smaller.
"""

import argparse
import time
import warnings
from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
from variants import KINDS, varied

import replica
from replica import Constraint, InputError, Loss, Perceptron
from replica.numerics.solve.outcomes import NotConverged, Solution
from replica.theory import curves
from replica.theory.ensembles.ensemble import answer
from replica.theory.ensembles.profile import Profile
from replica.theory.status import Result


def threshold(name, **fixed):
    return lambda model, alpha, distance, **keywords: replica.threshold.plan(name, model, **fixed, **keywords)


ENSEMBLES = {
    "entropy": lambda model, distance, **keywords: replica.entropy.plan(model, rsb=1, **keywords),
    "local-entropy": replica.local_entropy.plan,
    "unbroken": partial(replica.local_entropy.plan, rsb=0),
    "finite-y": partial(replica.local_entropy.plan, y=5, rsb=0),
    "coupled": partial(replica.coupled.plan, y=4),
    "coupled-inf": partial(replica.coupled.plan, y="inf"),
    "franz-parisi": replica.franz_parisi.plan,
    "solution": partial(replica.local_entropy.plan, reference="solution"),
    "solution-y": partial(replica.local_entropy.plan, reference="solution", y=5),
    "clipped": lambda model, beta=None, **keywords: replica.stochastic.plan(
        model, beta=beta or 5, norm=0.7, **keywords
    ),
}
THRESHOLDS = {name: threshold(name) for name in ("capacity", "instability", "dense", "overlap-gap")}
ENSEMBLES |= THRESHOLDS
FURTHER = {
    "stabilities": lambda model, distance, **keywords: replica.stabilities.plan(model, stability=1, **keywords),
    "local-energy": replica.local_energy.plan,
    "centre": lambda model, distance, **keywords: replica.stabilities.plan(
        model, radius=distance, stability=1, **keywords
    ),
    "reference-loss": partial(replica.franz_parisi.plan, reference_loss="cross-entropy", reference_beta=2),
    "max-margin": threshold("dense", reference="max-margin"),
}
MAIN = ("density", "errors", "local_entropy", "entropy", "alpha")  # the first that a row has is its result


def own_loss(rng, size):
    width, strength = round(size * rng.uniform(1, 3), 2), rng.uniform(1, 10)
    return [
        Constraint(lambda u: (u >= 0) & (u <= width), steps=[0, width]),
        Loss(lambda u: strength * np.maximum(-u, 0), steps=[0]),
        Loss(lambda u: strength * np.minimum(u, 0) ** 2, steps=[0]),
    ][rng.integers(3)]


def question(rng, exotic, binary, kinds=()):
    levels, uneven = int(rng.integers(2, 12)), exotic and not binary and rng.random() < 0.5
    weights = [np.arange(levels), np.arange(levels) - (levels - 1) / 2, np.linspace(-1, 1, levels)][rng.integers(3)]
    if uneven:
        weights = np.sort(rng.choice(50, levels, replace=False)) / 10 - 2
    model, keywords = Perceptron("binary" if binary else weights.tolist(), round(rng.uniform(-0.5, 1), 3)), {}
    if rng.random() < 0.4:
        model = replace(model, input_level=0.2, output_level=round(rng.uniform(0.05, 0.5), 3))
    match rng.integers(5):
        case 0:
            model = replace(model, teacher=True, margin=max(model.margin, 0))
        case 1:
            model = replace(model, constraint="symmetric", margin=abs(model.margin) + 0.3)
        case 2:
            keywords["beta"] = round(10 ** rng.uniform(0, 1.3), 2)
    if kinds:
        model, keywords["beta"] = varied(model, keywords.get("beta"), rng, kinds)
    hard = replace(model, loss=None, sharpness=None)
    capacity = np.nan_to_num(replica.threshold("capacity", hard).alpha[0], nan=3.0)  # there may be none
    if exotic and not uneven:
        model = replace(
            model, constraint=own_loss(rng, np.sqrt(np.mean(np.square(model.alphabet)))), margin=model.margin / 2
        )
        capacity = np.fmin(capacity, replica.threshold("capacity", model).alpha[0])
    share = 10 ** rng.uniform(-4, np.log10(0.45)) if rng.random() < 0.6 else rng.uniform(0.01, 0.45)
    alpha = rng.uniform(min(0.05, capacity / 20), capacity)
    return model, keywords | {"alpha": alpha, "distance": float(share * np.ptp(model.alphabet) ** 2 / 4)}


def from_neighbours(plan):
    """Whether continuation in α leads to a solution that exists."""
    (curve,) = plan.curves
    if not (curve.run.func is curves.profile and isinstance(profile := curve.run.args[0](), Profile)):
        return False

    def search(load):
        neighbour = profile.variant("alpha", load)
        if all(isinstance(profile.equilibrium.solve(each), Solution) for each in (load, profile.alpha)):
            start = neighbour.direct(curve.values[0])
            if isinstance(start, Solution) and isinstance(
                found := profile.continued(start, "alpha", load), Solution | Result
            ):
                return profile.result(found) if isinstance(found, Solution) else found
        return NotConverged()

    rows = (answer(partial(search, share * profile.alpha), profile.model, profile.method) for share in (0.9, 1.1))
    return any(row["status"] in ("ok", "saturated") for row in rows)


def audit(ask, row):
    """What is untrue about a row."""
    if row.status == "no-solution":
        if ask(effort=10).frame().status[0] != "no-solution":
            return "more effort changes its status"
        return "a neighbour leads to a solution" if from_neighbours(ask()) else None
    main = "alpha" if "threshold" in row else next(column for column in MAIN if column in row)
    exact = ask(tolerance=1e-12).frame().iloc[0]
    miss = abs(exact[main] - row[main])
    return f"it is off by {miss:.2g}, with an error of {row.error:.2g}" if miss > row.error + exact.error else None


def sweep(names, first, points, seed, exotic, kinds, audited):
    ensembles = ENSEMBLES | FURTHER
    counts, slowest = {name: Counter() for name in names}, 0.0
    for name in names:  # compile
        ensembles[name](Perceptron(), alpha=0.5, distance=0.1).frame()
    for point in range(first, first + points):
        name = names[point % len(names)]
        try:
            model, keywords = question(np.random.default_rng([seed, point]), exotic, name == "clipped", kinds)
            ask, start = partial(ensembles[name], model, **keywords), time.process_time()
            row = ask().frame().iloc[0]
        except InputError:
            counts[name]["refused"] += 1
            continue
        slowest = max(slowest, seconds := time.process_time() - start)
        untrue = audit(ask, row) if audited and row.status != "failed" else None
        counts[name].update([row.status, *["over 2 s"] * (seconds > 2), *["untrue"] * bool(untrue)])
        if row.status == "failed" or seconds > 2 or untrue:
            print(
                f"{point} {name} ({seconds:.1f} s) {model.changes()} {keywords}: {row.status} {row.reason}",
                untrue or "",
                flush=True,
            )
    for name, count in (counts | {"all": sum(counts.values(), Counter())}).items():
        print(name, dict(count))
    print(f"the slowest point took {slowest:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("ensembles", nargs="*", help=", ".join(ENSEMBLES | FURTHER))
    parser.add_argument("--points", type=int, default=3000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--exotic", action="store_true")
    parser.add_argument("--varied", nargs="*", choices=KINDS, help="some of these kinds, or else all")
    parser.add_argument("--audit", action="store_true")
    given = parser.parse_args()
    warnings.simplefilter("error")
    kinds = () if given.varied is None else given.varied or KINDS
    names = given.ensembles or [*ENSEMBLES, *(FURTHER if kinds else ())]
    sweep(names, given.first, given.points, given.seed, given.exotic, kinds, given.audit)
