"""The commands check each other, on random models: a converged branch is not yet the right one.

    python tests/benchmarks/audit.py [--models 500] [--seed 0] [--first 0] [--uneven] [--varied] [CHECK ...]

The models have 2 to 11 levels; a margin; and at random biased labels, a teacher, the
symmetric constraint, a window of one's own, and a temperature. y goes up to 50. A `failed` row contradicts nothing, and
is counted apart. The tests run the same checks on a few models. `--varied` adds one of the options of variants.py.
"""

import argparse
import time
import warnings
from collections import Counter
from dataclasses import replace
from functools import cache

import numpy as np
from variants import KINDS, varied

import replica
from replica import Constraint, Perceptron

VALUED = ("ok", "saturated", "unphysical")


def window(width):
    def inside(u):
        return (u >= 0) & (u <= width)

    return Constraint(inside, steps=[0, width])


class Audit:
    """One random model. Each check yields what contradicts it."""

    def __init__(self, seed, index, most_levels=11, uneven=False, kinds=()):
        self.rng = rng = np.random.default_rng([seed, index])
        levels = min(int(rng.choice([2, 2, 2, 3, 3, 4, 5, rng.integers(6, 12)])), most_levels)
        spaced = [np.arange(levels), np.arange(levels) - (levels - 1) / 2, *[np.linspace(-1, 1, levels)] * 2]
        weights = spaced[rng.integers(4)]
        if uneven and rng.random() < 0.4:  # mirrored, so that small weights can be a state of their own
            sizes = (1 + rng.choice(25, (levels + 1) // 2, replace=False)) / 10
            weights = np.sort([*sizes, *-sizes])
        elif uneven:
            weights = np.sort(rng.choice(50, levels, replace=False)) / 10 - 2
        self.size = float(np.sqrt(np.mean(weights**2.0)))
        model = Perceptron(weights.tolist(), round(self.size * rng.uniform(-0.5, 1), 3))
        if rng.random() < 0.3:
            model = replace(model, input_level=0.2, output_level=round(rng.uniform(0.1, 0.5), 3))
        match rng.integers(5):
            case 0:
                model = replace(model, teacher=True, margin=model.margin / 3 * (rng.random() < 0.3))
            case 1:
                model = replace(model, constraint="symmetric", margin=round(self.size * rng.uniform(0.15, 1.5), 3))
            case 2:
                width = round(self.size * rng.uniform(1, 3), 2)
                model = replace(model, constraint=window(width), margin=model.margin / 2)
        self.model, self.y = model, int(np.exp(rng.uniform(np.log(2), np.log(51))))
        self.beta = round(10 ** rng.uniform(0.2, 1.3), 2) if rng.random() < 0.3 else None
        if kinds:
            self.model, self.beta = varied(self.model, self.beta, rng, kinds)
        self.share, self.failures = rng.uniform(0.2, 0.9), []
        self.threshold = cache(self._threshold)

    def __str__(self):
        return f"{self.model.changes()} beta={self.beta} y={self.y}"

    def ask(self, function, *name, model=None, **keywords):
        model, keywords = model or self.model, {"beta": self.beta} | keywords
        table = function(*name, model if keywords["beta"] else replace(model, loss=None, sharpness=None), **keywords)
        if len(lost := table[table.status == "failed"]):
            self.failures.append(" ".join([function.__name__, *name, f"({lost.note.iloc[0]})"]))
        return table

    def _threshold(self, name, **keywords):
        row = self.ask(replica.threshold, name, **keywords).iloc[0].copy()
        if row.alpha > 1e5:  # near the limit of the other commands
            row["alpha"], row["status"] = np.nan, "unchecked"
        return row

    @property
    def load(self):
        """A load at which there are solutions."""
        return self.share * np.fmin(self.threshold("capacity", beta=None).alpha, 3.0)

    def distances(self, *marked):
        """From well inside the least marked one to far apart."""
        return np.geomspace(min(marked) / 30, np.var(self.model.alphabet) / 2, 40)

    def capacity(self):
        """Across the capacity and the transition, `entropy` changes its verdict."""
        for name, fault in (("capacity", "negative entropy"), ("transition", "metastable"))[: 1 + self.model.teacher]:
            if (line := self.threshold(name)).status == "ok":
                below, above = self.ask(replica.entropy, alpha=line.alpha * np.array([0.9999, 1.0001])).itertuples()
                if fault in below.note or below.status == "no-solution":
                    yield f"below the {name}: {below.note}"
                if above.status in VALUED and fault not in above.note:
                    yield f"above the {name}: {above.status} {above.note}"

    def overlap_gap(self):
        """Below it, coupled replicas have a positive entropy at every distance, and above it not."""
        line, least = self.threshold("overlap-gap", y=self.y), self.threshold("overlap-gap")
        if least.alpha > line.alpha + 1e-7 * line.alpha:
            yield f"the least overlap gap, {least.alpha} at y = {least.y}, is above {line.alpha}"
        if line.alpha > self.threshold("capacity").alpha * (1 + 1e-7):
            yield f"the overlap gap, {line.alpha}, is above capacity"
        for y, row in [(self.y, line), (least.get("y"), least)]:
            if row.status in VALUED and row.distance and y <= 1000:
                below, above = (
                    self.ask(replica.coupled, alpha=row.alpha * factor, y=y, distance=np.maximum(distances, 1e-8))
                    for factor, distances in ((0.9999, self.distances(row.distance)), (1.0001, [row.distance]))
                )
                rival = "closer to the teacher|all 0"  # dominates, so that these rows do not count
                below, above = (table[~table.note.str.contains(rival)] for table in (below, above))
                if (lowest := below.get("entropy", below.free_entropy).min()) < -1e-8:
                    yield f"below the overlap gap {row.alpha} of {y} replicas, their entropy is {lowest}"
                if (there := above.get("entropy", above.free_entropy).max()) > 1e-8 and row.distance > 1e-8:
                    yield f"above the overlap gap {row.alpha} of {y} replicas, their entropy is {there}"

    def dense(self):
        """Below it the local-entropy curve has no gap, and above it has one."""
        line, full = self.threshold("dense"), self.threshold("capacity")
        if line.alpha > full.alpha * (1 + 1e-7):
            yield f"the dense threshold, {line.alpha}, is above capacity"
        elif line.status == "ok" and line.V > 1e-7:  # a narrower gap is below the least distance
            shift = np.fmin(0.3 * (self.threshold("capacity", beta=None).alpha - line.alpha), 0.01 * line.alpha)
            shift = shift if shift > 0 else 0.003 * line.alpha
            near = np.maximum(line.V * np.geomspace(0.15, 1, 30), 1e-8)
            everywhere = [*near[::4], *self.distances(30 * near[0])[::2]]
            below = self.ask(replica.local_entropy, alpha=line.alpha - shift, distance=everywhere)
            above = self.ask(replica.local_entropy, alpha=line.alpha + shift, distance=near)
            if len(gap := below[below.note.str.contains("in the gap")]):
                yield f"below the dense threshold {line.alpha}, there is a gap at {gap.distance.iloc[0]}"
            # A reference of zeros is another branch, which may bridge the gap.
            if set(above.status) <= set(VALUED) and not above.note.str.contains("all its weights 0").any():
                yield f"above the dense threshold {line.alpha}, there is no gap near {line.V / 4}"

    def identities(self):
        """One replica, a step of breaking, the bounds on a local entropy, its slope, and Nishimori's identity."""
        typical = self.ask(replica.entropy, alpha=self.load).iloc[0]
        if typical.status != "ok":
            return
        phi, distance = typical.get("free_entropy", typical.entropy), self.share**3 * (typical.Q - typical.q0) / 2
        point = {"alpha": self.load, "distance": distance}
        if abs(self.ask(replica.coupled, y=1, **point).free_entropy[0] - phi) > 1e-7:
            yield "one coupled replica does not have the free entropy of all solutions"
        plain, broken = (self.ask(replica.coupled, y=self.y, rsb=rsb, **point).iloc[0] for rsb in (0, 1))
        if broken.free_entropy > plain.free_entropy + 1e-7 * self.y:
            yield f"a step of breaking raises the free entropy of coupled replicas to {broken.free_entropy}"
        if plain.status == "ok" and plain.free_entropy > (phi + 1e-7) * self.y:
            yield f"coupled replicas have more free entropy, {plain.free_entropy}, than free ones"
        curve = self.ask(replica.local_entropy, alpha=self.load, distance=distance * np.array([0.999, 1, 1.001]))
        value, slack = curve.local_entropy[1], 1e-7 + 10 * curve.error.max()
        unbroken = self.ask(replica.local_entropy, rsb=0, **point).local_entropy[0]
        if value > np.nanmin([phi, curve.bound[1], unbroken]) + slack:
            yield f"the local entropy {value} exceeds {phi}, {curve.bound[1]} or {unbroken}"
        rise = curve.local_entropy[2] - curve.local_entropy[0]
        if abs(rise - 0.004 * distance * curve.gamma[1]) > 1e-2 * abs(rise) + slack:
            yield "the slope of the local entropy is not twice gamma"
        matched = "bayes_generalization_error" in typical
        if matched and abs(typical.q0 - typical.R) > 1e-6 * typical.Q:
            yield f"a matched student has q0 = {typical.q0} and R = {typical.R}"

    def largest_margin(self):
        """At the largest margin that has solutions, the load is the capacity."""
        if self.model.constraint == "square-wave":
            return
        row = self.ask(
            replica.franz_parisi,
            alpha=self.load,
            distance=0 if self.model.prior is None else 0.05 * self.size**2,
            reference_margin="max",
            beta=None,
        ).iloc[0]
        if not isinstance(margin := row.reference_margin, str) and abs(margin) < 4 * self.size:
            if self.model.constraint in ("symmetric", "outside") and margin < 0.01 * self.size:
                return
            full = self.ask(replica.threshold, "capacity", model=replace(self.model, margin=margin), beta=None).iloc[0]
            if full.status != "failed" and not abs(full.alpha / self.load - 1) < 1e-6:
                yield f"at the largest margin {margin} for alpha = {self.load}, the capacity is {full.alpha}"

    def continuity(self):
        """Along one line of a phase diagram, the step that is most out of line shrinks as it is halved."""
        name = str(self.rng.choice(["dense", "overlap-gap", "capacity", *["transition"] * self.model.teacher]))
        keywords = {"y": self.y} if name == "overlap-gap" and (self.beta or self.rng.random() < 0.5) else {}

        def at(x):
            if self.beta:
                return {"beta": self.beta * np.exp(2 * x)}
            return {"model": replace(self.model, margin=self.model.margin + x * self.size)}

        def log_load(x):
            return np.log(self.threshold(name, **at(x), **keywords).alpha)

        points = np.linspace(0, 0.3, 4)
        for _ in range(8):
            steps = np.diff([log_load(x) for x in points])
            if np.isnan(steps).any():
                return
            worst = int(np.argmax(abs(steps - np.median(steps))))
            if (excess := abs(steps[worst] - np.median(steps))) < 0.003:
                return
            points = np.linspace(points[worst], points[worst + 1], 4)
        # A freezing line does jump where the entropy touches 0, and rises again as small weights take over.
        early, late = sorted(points[[0, -1]], key=log_load)
        if (
            name == "capacity"
            and 0 < self.ask(replica.entropy, alpha=np.exp(log_load(early)), **at(late)).entropy[0] < 1e-3
        ):
            return
        yield f"the {name} line jumps by a share {excess:.3g}, at {points[0]:.4g} along it"


CHECKS = ("capacity", "overlap_gap", "dense", "identities", "largest_margin", "continuity")


def sweep(checks, first, models, seed, uneven, kinds):
    count = Counter()
    for index in range(first, first + models):
        audit, start = Audit(seed, index, uneven=uneven, kinds=kinds), time.process_time()
        found = [f"{check}: {each}" for check in checks for each in getattr(audit, check)()]
        count.update(models=1, contradicted=int(bool(found)), failed=int(bool(audit.failures)))
        if found or audit.failures:
            lines = [*found, *(f"failed: {each}" for each in dict.fromkeys(audit.failures))]
            print(f"{index} ({time.process_time() - start:.0f} s) {audit}", *lines, sep="\n    ", flush=True)
    print(dict(count))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checks", nargs="*", default=CHECKS, help=", ".join(CHECKS))
    parser.add_argument("--models", type=int, default=500)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--uneven", action="store_true", help="space the levels unevenly")
    parser.add_argument("--varied", nargs="*", choices=KINDS, help="some of these kinds, or else all")
    arguments = parser.parse_args()
    warnings.simplefilter("error")
    kinds = () if arguments.varied is None else arguments.varied or KINDS
    sweep(arguments.checks, arguments.first, arguments.models, arguments.seed, arguments.uneven, kinds)
