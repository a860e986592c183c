"""The solvers' times on fresh instances, in units of P: one float32 `X @ w` of the same size, timed in the same run.

    python tests/benchmarks/simulator.py [speed] [default] [reach] [scaling] [large] [committee]
    MNIST=FOLDER python tests/benchmarks/simulator.py digits

Everything runs on one thread, with default settings. The default is `speed`, which takes under a minute.
"""

import os
import resource
import sys
import time
import timeit
from dataclasses import replace
from itertools import combinations

import numpy as np
from threadpoolctl import threadpool_limits

from replica.models.perceptron import Perceptron
from replica.simulate.deep.data import read_examples
from replica.simulate.perceptron.ensemble import random_patterns
from replica.simulate.perceptron.patterns import Patterns
from replica.simulate.solving import solve

# algorithm, N, α, instances, the most P that the median may take, the least share that must be solved
TARGETS = [
    ("rbp", 1001, 0.6, 200, 60, 0.95),
    ("rbp", 1001, 0.7, 200, 130, 0.9),
    ("rbp", 4001, 0.6, 40, 35, 0.95),
    ("fbp", 1001, 0.6, 100, 1100, 0.9),
    ("rsgd", 1001, 0.6, 100, 900, 0.8),
    ("sa", 1001, 0.6, 100, 550, 0.9),
    ("rsa", 1001, 0.6, 100, 6000, 0.8),
]
# The same from α on, for the default solver on a full machine of five sign units, with N = 1605
COMMITTEE_TARGETS = [(0.3, 100, 1100, 0.9), (0.5, 100, 3500, 0.9), (0.6, 40, np.inf, 0.5)]
rng = np.random.default_rng()


def product_time(patterns):
    """The best of several, so that a busy machine cannot flatter the solver."""
    x = patterns.inputs.astype(np.float32)
    w = np.ones(x.shape[1], np.float32)
    return min(timeit.repeat(lambda: x @ w, number=3, repeat=5)) / 3


def timed(patterns, algorithm, seed=rng, **options):
    """Timed by the processor's clock, which other work disturbs least. That includes the exact check of the result."""
    start = time.thread_time()
    return replace(solve(patterns, algorithm, rng=seed, **options), seconds=time.thread_time() - start)


def runs(algorithm, n, alpha, count, **options):
    return [timed(random_patterns(n=n, alpha=alpha, rng=rng), algorithm, **options) for _ in range(count)]


def median(results, column):
    """A failure counts as slower than any success."""
    return np.median([getattr(result, column) if result.solved else np.inf for result in results])


def speed():
    print("algorithm     N    α   solved  median ms   P µs  median/P  target")
    missed = False
    for algorithm, n, alpha, count, most, least in TARGETS:
        runs(algorithm, n, alpha, 1)
        results, products = [], []
        for _ in range(10):
            products.append(product_time(random_patterns(n=n, alpha=alpha, rng=rng)))
            results += runs(algorithm, n, alpha, count // 10)
        solved, seconds, p = sum(result.solved for result in results), median(results, "seconds"), np.median(products)
        met = seconds <= most * p and solved >= least * count
        missed |= not met
        print(
            f"{algorithm:9} {n:5} {alpha:4} {solved:4}/{count:<3} {1e3 * seconds:10.2f} {1e6 * p:6.0f}"
            f" {seconds / p:9.0f} {most:7}{'' if met else '  MISSED'}"
        )
    return missed


def default():
    print("The default over rbp alone, on the same instances and seeds")
    runs(None, 101, 3, 1, effort=0.1)
    for n, alpha, count in [(1001, 0.6, 400), (1001, 0.7, 200), (4001, 0.6, 40), (1001, 0.74, 40), (1001, 0.9, 4)]:
        found = {None: [], "rbp": []}
        for seed in range(count):
            patterns = random_patterns(n=n, alpha=alpha, rng=rng)
            for algorithm in (None, "rbp")[:: 1 if seed % 2 else -1]:
                found[algorithm].append(timed(patterns, algorithm, seed))
        both, alone = ([result.seconds for result in results] for results in found.values())
        solved = " and ".join(str(sum(result.solved for result in results)) for results in found.values())
        ratios = f"median {np.median(both) / np.median(alone):.2f}, mean {np.mean(both) / np.mean(alone):.2f}"
        print(f"N = {n}, α = {alpha}: solved {solved} of {count}; {ratios}", flush=True)
    return False


def committee():
    print("  α   solved  median ms   P µs  median/P  target")
    model, missed = Perceptron(hidden=5, architecture="full"), False
    timed(random_patterns(model, n=105, alpha=3, rng=rng), None, effort=0.1)
    for alpha, count, most, least in COMMITTEE_TARGETS:
        instances = [random_patterns(model, n=1605, alpha=alpha, rng=rng) for _ in range(count)]
        products, results = zip(*((product_time(each), timed(each, None)) for each in instances), strict=True)
        solved, seconds, p = sum(result.solved for result in results), median(results, "seconds"), np.median(products)
        met = seconds <= most * p and solved >= least * count
        missed |= not met
        print(
            f"{alpha:3} {solved:4}/{count:<3} {1e3 * seconds:10.2f} {1e6 * p:6.1f} {seconds / p:9.0f} {most:7}"
            f"{'' if met else '  MISSED'}",
            flush=True,
        )
    return missed


def digits():
    print("The first M test images of each pair of digits, cut at half brightness")
    examples, rivals = read_examples(os.environ["MNIST"]), ("sa", "rsa", "rsgd", "sbpi", "cpr", "fbp", "stochastic")
    runs(None, 101, 3, 1, effort=0.1)
    for m in (4, 100, 400, 1000):
        results, missed = [], 0
        for pair in combinations(range(10), 2):
            chosen = np.flatnonzero(np.isin(examples.labels, pair))[:m]
            patterns = Patterns.of(examples.inputs[chosen] > 127, examples.labels[chosen] == pair[0])
            results.append(timed(patterns, None))
            missed += not results[-1].solved and any(timed(patterns, name).solved for name in rivals)
        solved, seconds = sum(result.solved for result in results), median(results, "seconds")
        print(f"M = {m}: {solved}/45 solved, median {seconds:.3f} s; of the rest, another algorithm solves {missed}")
    return False


def reach():
    results = runs("rbp", 4001, 0.75, 20)
    solved = sum(result.solved for result in results)
    print(f"rbp at N = 4001, α = 0.75: {solved}/20 solved, median {median(results, 'seconds'):.1f} s")
    return solved < 10


def scaling():
    print("α = 0.3, 20 instances: solved, and median steps (edmc) or sweeps (sa on the error count, at effort 10)")
    sizes, times = np.array([51, 101, 201, 401, 801, 1601, 3201, 6401]), []
    for n in sizes:
        edmc = runs("edmc", n, 0.3, 20)
        sa = runs("sa", n, 0.3, 20, loss="errors", effort=10) if n < 2000 else []
        times.append([median(edmc, "iterations"), np.median([result.measures["sweeps"] for result in edmc])])
        cells = [
            f"{sum(r.solved for r in found):3} {median(found, 'iterations'):8.0f}" for found in (edmc, sa) if found
        ]
        print(f"N = {n:5}", *cells, sep="   ", flush=True)
    steps, sweeps = np.polyfit(np.log(sizes[2:]), np.log(times[2:]), 1)[0]
    print(f"edmc, from N = 201: steps grow as N^{steps:.2f}, and BP sweeps as N^{sweeps:.2f}")
    return False


def large():
    start = time.perf_counter()
    [result] = runs("rbp", 50_001, 0.6, 1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
    print(f"N = 50,001, α = 0.6: solved {result.solved} in {time.perf_counter() - start:.1f} s, peak {peak:.2f} GB")
    return not result.solved or peak > 2


if __name__ == "__main__":
    with threadpool_limits(1):
        parts = {part.__name__: part for part in (speed, default, digits, reach, scaling, large, committee)}
        sys.exit(sum(parts[name]() for name in sys.argv[1:] or ["speed"]) > 0)
