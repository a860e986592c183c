"""Random points from a cold start: how many fail, and how `error` compares with the error against a tolerance of 1e-12.

    python tests/benchmarks/cold_starts.py [--points 300] [--seed 0] [--options] [ENSEMBLE ...]

The models have 2 to 11 levels, a quarter of them unevenly spaced; margins from -0.5 to 1; and for two in five,
0/1 inputs with output levels from 0.05 to 0.5. `--options` adds teachers, temperatures, the symmetric constraint and
spherical weights. The load goes up to 1.2 times the capacity, and the distance from 1e-4 to 0.45 of the largest.
"""

import argparse
import warnings
from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np

import replica
from replica import InputError, Perceptron
from replica.theory import names


def threshold(name, **fixed):
    return lambda model, alpha, distance, **keywords: replica.threshold(name, model, **fixed, **keywords)


THRESHOLDS = {name: threshold(name) for name in names.THRESHOLDS}
THRESHOLDS["dense-solution"] = threshold("dense", reference="solution")
ENSEMBLES = THRESHOLDS | {
    "local-entropy": replica.local_entropy,
    "unbroken": partial(replica.local_entropy, rsb=0),
    "finite-y": partial(replica.local_entropy, y=5, rsb=0),
    "coupled": partial(replica.coupled, y=4),
    "coupled-inf": partial(replica.coupled, y="inf"),
    "franz-parisi": replica.franz_parisi,
    "solution": partial(replica.local_entropy, reference="solution"),
    "solution-y": partial(replica.local_entropy, reference="solution", y=5),
    "clipped": lambda model, beta=5.0, **keywords: replica.stochastic(model, beta=beta, norm=0.7, **keywords),
    "entropy": lambda model, distance, **keywords: replica.entropy(model, rsb=1, **keywords),
}


def question(rng, options, binary=False):
    levels = int(rng.integers(2, 12))
    spacings = [np.arange(levels), np.arange(levels) - (levels - 1) / 2, np.linspace(-1, 1, levels)]
    spacings.append(np.sort(rng.choice(50, levels, replace=False)) / 10 - 2)
    model, keywords = Perceptron(spacings[rng.integers(4)].round(6).tolist(), round(rng.uniform(-0.5, 1), 3)), {}
    if binary:
        model = replace(model, weights="binary")
    if rng.random() < 0.4:
        model = replace(model, input_level=0.2, output_level=round(rng.uniform(0.05, 0.5), 3))
    match rng.integers(5) if options else None:
        case 0:
            model = replace(model, teacher=True, margin=max(model.margin, 0))
        case 1:
            model = replace(model, constraint="symmetric", margin=abs(model.margin) + 0.3)
        case 2:
            model = replace(model, weights="spherical")
        case 3:
            keywords["beta"] = round(10 ** rng.uniform(0, 1.3), 2)
    capacity = np.nan_to_num(replica.threshold("capacity", model).alpha[0], nan=3.0)  # there may be none
    farthest = 1 if model.spherical else np.ptp(model.alphabet) ** 2 / 4
    share = 10 ** rng.uniform(-4, np.log10(0.45)) if rng.random() < 0.6 else rng.uniform(0.01, 0.45)
    return model, keywords | {
        "alpha": rng.uniform(min(0.05, capacity / 20), 1.2 * capacity),
        "distance": float(share * farthest),
    }


def sweep(name, points, seed, options):
    statuses, understated = Counter(), 0.0
    for point in range(points):
        try:
            model, keywords = question(np.random.default_rng([seed, point]), options, binary=name == "clipped")
            row = ENSEMBLES[name](model, **keywords).iloc[0]
        except InputError:
            statuses["refused"] += 1
            continue
        statuses[row.status] += 1
        if row.status == "failed" or (row.status == "ok" and row.isna().any()):
            print(f"  {model} {keywords}: {row.note}")
        elif row.status != "no-solution":
            main = "alpha" if name in THRESHOLDS else "entropy" if name == "entropy" else "local_entropy"
            exact = ENSEMBLES[name](model, tolerance=1e-12, **keywords).iloc[0]
            if (ratio := abs(exact[main] - row[main]) / row.error) > 1:
                print(f"  {model} {keywords}: the true error is {ratio:.2g} times {row.error:.2g}")
            understated = np.fmax(understated, ratio)
    print(f"{name}: {dict(statuses)}; the true error is at most {understated:.2g} times `error`", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("ensembles", nargs="*", default=["local-entropy"], help=", ".join(ENSEMBLES))
    parser.add_argument("--points", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--options", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("error")
    for name in arguments.ensembles:
        sweep(name, arguments.points, arguments.seed, arguments.options)
