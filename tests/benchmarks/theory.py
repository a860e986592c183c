"""The theory's times in units of T, that of `scipy.special.log_ndtr` on a million normal doubles in the same run.

    python tests/benchmarks/theory.py [targets] [options] [ground] [damped] [survey] [depth] [process]

Everything runs on one thread and is timed by the processor's clock, the best of three if it is quick. Each job has a
cold start, the error estimate and the DataFrame, but no imports or compilation. The default is `targets`.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
import timeit
from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
from scipy.special import log_ndtr
from threadpoolctl import threadpool_limits

import replica
from replica import Constraint, Loss, Perceptron
from replica.models.activations import ACTIVATIONS
from replica.models.shortfall import LOSSES
from replica.numerics.solve.solver import Method
from replica.theory import curves
from replica.theory.status import PROOF

BINARY, TEACHER = Perceptron(), Perceptron(teacher=True)
FIVE = Perceptron([0, 1, 2, 3, 4], input_level=0.1, output_level=0.1)
OWN = Perceptron(constraint=Constraint(lambda u: (u > 0) & (u < 2.5), steps=[0, 2.5]))
HINGE = Perceptron(constraint=Loss(lambda u: 10 * np.maximum(-u, 0), steps=[0]))
NEAR = np.geomspace(0.004, 0.22, 100)  # distances at which every point has to be solved
LOADS = np.linspace(0.01, 0.83, 100)
LOCAL, SOLUTION = replica.local_entropy, {"reference": "solution"}

# name, the most T that it may take, function, model, keywords
TARGETS = [
    *[(f"local entropy, whole curve, alpha {a}", 10, LOCAL, BINARY, {"alpha": a}) for a in (0.1, 0.6, 0.77, 0.8)],
    ("local entropy, 100 unsaturated points", 10, LOCAL, BINARY, {"alpha": 0.6, "distance": NEAR}),
    ("local entropy, five levels, biased", 40, LOCAL, FIVE, {"alpha": 1.5}),
    ("local entropy, teacher", 40, LOCAL, TEACHER, {"alpha": 1.0}),
    ("local entropy, own constraint", 100, LOCAL, OWN, {"alpha": 0.5}),
    ("local entropy, own smooth loss", 100, LOCAL, HINGE, {"alpha": 0.6}),
    *[(f"one point, distance {d}", 2, LOCAL, BINARY, {"alpha": 0.7, "distance": d}) for d in (0.0005, 0.03, 0.19)],
    ("threshold dense", 5, lambda model, **k: replica.threshold("dense", model, **k), BINARY, {}),
    ("threshold overlap-gap", 10, lambda model, **k: replica.threshold("overlap-gap", model, **k), BINARY, {}),
    ("RS entropy, 100 points", 1, replica.entropy, BINARY, {"alpha": LOADS}),
    ("Franz-Parisi, whole curve", 20, replica.franz_parisi, BINARY, {"alpha": 0.6}),
    ("Franz-Parisi, 100 points with values", 20, replica.franz_parisi, BINARY, {"alpha": 0.6, "distance": NEAR}),
    ("Franz-Parisi, five levels, biased", 80, replica.franz_parisi, FIVE, {"alpha": 1.2, "distance": NEAR}),
    ("Franz-Parisi, teacher", 80, replica.franz_parisi, TEACHER, {"alpha": 1.0, "distance": NEAR}),
    ("Franz-Parisi, own smooth loss", 200, replica.franz_parisi, HINGE, {"alpha": 0.6}),
    *[(f"solution reference, alpha {a}", 60, LOCAL, BINARY, {"alpha": a, **SOLUTION}) for a in (0.1, 0.3, 0.6, 0.8)],
    ("solution reference, teacher", 240, LOCAL, TEACHER, {"alpha": 1.0, **SOLUTION}),
    ("solution reference, own smooth loss", 600, LOCAL, HINGE, {"alpha": 0.6, **SOLUTION}),
    ("solution reference, five levels", 240, LOCAL, Perceptron(range(-2, 3)), {"alpha": 1.2, **SOLUTION}),
    ("solution reference, five levels, biased", 240, LOCAL, FIVE, {"alpha": 1.5, **SOLUTION}),
    ("coupled, y = 4", 10, replica.coupled, BINARY, {"alpha": 0.7, "y": 4}),
    ("coupled, five levels", 40, replica.coupled, FIVE, {"alpha": 1.5, "y": 4}),
    ("stochastic, 100 loads", 10, replica.stochastic, BINARY, {"alpha": LOADS, "beta": 20, "norm": 0.7}),
    ("stochastic, 100 norms", 10, replica.stochastic, BINARY, {"alpha": 0.55, "beta": 20, "norm": LOADS + 0.1}),
    ("stochastic, 100 betas", 10, replica.stochastic, BINARY, {"alpha": 0.55, "beta": 40 * LOADS, "norm": 0.7}),
    ("threshold spinodal", 1, lambda model, **k: replica.threshold("spinodal", model, **k), TEACHER, {}),
    (
        "phase diagram, 30 margins",
        150,
        replica.phase_diagram,
        BINARY,
        {"over": "margin", "values": np.linspace(-0.5, 1, 30)},
    ),
]


def cost(job, repeat=3):
    if repeat > 1:
        job()
    return min(timeit.repeat(job, time.process_time, number=1, repeat=repeat))


def unit():
    normal = np.random.default_rng(0).standard_normal(10**6)
    return cost(lambda: log_ndtr(normal), 7)


def targets():
    for name, most, function, model, keywords in TARGETS:
        failures = (function(model, **keywords).status == "failed").sum()
        ratio = cost(lambda: function(model, **keywords), 3 if most < 100 else 1) / unit()  # noqa: B023
        print(f"{name:45} {ratio:7.2f} T  (at most {most}){'  MISSED' * (ratio > most)}{'  FAILED' * bool(failures)}")


def options():
    """What a prior, noise, an observable and a hidden layer cost."""
    ternary, dense, T = Perceptron([-1, 0, 1]), partial(replica.threshold, "dense"), unit()
    jobs = {
        "entropy": partial(replica.entropy, alpha=LOADS),
        "local entropy": partial(LOCAL, alpha=0.6, distance=NEAR),
        "Franz-Parisi": partial(replica.franz_parisi, alpha=0.6, distance=NEAR),
        "dense": dense,
    }
    for name, plain, model in (
        ("a prior", ternary, replace(ternary, prior=[2, 1, 2])),
        ("noise", TEACHER, replace(TEACHER, label_noise=0.1)),
    ):
        ratios = {job: cost(partial(ask, model)) / cost(partial(ask, plain)) for job, ask in jobs.items()}
        print(f"{name}, over the plain model (at most 1.5):", *(f"{job} {x:.2f}" for job, x in ratios.items()))
    for ask, region in product((replica.stabilities, replica.local_energy), ({}, {"radius": 0.03})):
        solve = partial(LOCAL, distance=0.03, y="auto", rsb=0) if region else replica.entropy
        extra = cost(partial(ask, alpha=0.6, **region)) - cost(partial(solve, alpha=0.6))
        print(f"{ask.__name__} {region}, beyond its solution (at most 2): {extra / T:.2f} T")
    for name in (*ACTIVATIONS, "own"):  # each run of one's own has a new function, and so finds its covariance again

        def run(ask, name=name):
            ask(Perceptron(activation=(lambda x: np.clip(x, -1, 1)) if name == "own" else name))

        asks = partial(LOCAL, alpha=0.6), partial(replica.franz_parisi, alpha=0.6), dense
        times = (f"{cost(partial(run, ask)) / T:.1f}" for ask in asks)
        print(f"{name}: local entropy, Franz-Parisi, dense (at most 10, 25, 5; one's own twice that):", *times)


def ground():
    """Ground states and full breaking, from a cold start."""
    T, errors, negative = unit(), Perceptron("spherical", loss="errors"), Perceptron("spherical", -1)
    jobs = {
        "errors at alpha = 6.7, full (at most 100)": partial(
            replica.entropy, errors, alpha=6.7, beta="inf", rsb="full"
        ),
        "capacity at margin -1, full (at most 200)": partial(replica.threshold, "capacity", negative, rsb="full"),
    }
    for loss in LOSSES:
        ask = partial(replica.entropy, replace(errors, loss=loss), alpha=2.1 + 10 * LOADS, beta="inf")
        jobs[f"100 RS ground states, {loss} (at most 3)"] = ask
    for name, job in jobs.items():
        print(f"{name:50} {cost(job) / T:5.1f} T")
    rng, statuses = np.random.default_rng(), []
    for loss in [*LOSSES] * 40:
        model = Perceptron("spherical", rng.uniform(-2, 0))
        alpha = replica.threshold("capacity", model, rsb="full").alpha[0] * 5 ** rng.uniform(-0.3, 1)
        statuses.append(replica.entropy(replace(model, loss=loss), alpha=alpha, beta="inf", rsb="full").status[0])
    print("random margins from -2 to 0, and loads up to five times the capacity:", dict(Counter(statuses)))


def damped():
    for name, _, function, model, keywords in (TARGETS[i] for i in (4, 14, 16)):
        function(model, **keywords)
        plain, fast = (cost(lambda: function(model, solver=s, **keywords), 1) for s in ("damped", "broyden"))  # noqa: B023
        print(f"{name:45} damped iteration takes {plain / fast:.0f} times as long")


def survey():
    """Every public function of the theory, on random parameters, small and large."""
    rng, T = np.random.default_rng(), unit()
    jobs = {
        "entropy": lambda m, a, n: replica.entropy(m, alpha=np.linspace(a / 2, a, n)),
        "local_entropy": lambda m, a, n: replica.local_entropy(m, alpha=a, distance=np.linspace(0.01, 0.1, n)),
        "franz_parisi": lambda m, a, n: replica.franz_parisi(m, alpha=a, distance=np.linspace(0.02, 0.1, n)),
        "coupled": lambda m, a, n: replica.coupled(m, alpha=a, y=3, distance=np.linspace(0.01, 0.1, n)),
        "stochastic": lambda m, a, n: replica.stochastic(m, alpha=np.linspace(a / 2, a, n), beta=8, norm=0.6),
        "threshold": lambda m, a, n: replica.threshold("dense", [m] * (n // 10 or 1)),
        "phase_diagram": lambda m, a, n: replica.phase_diagram(
            m, over="margin", values=np.linspace(0, a, n // 10 or 1)
        ),
    }
    for name, job in jobs.items():
        model = Perceptron(margin=rng.uniform(-0.2, 0.3))
        alpha = rng.uniform(0.5, 0.85) * replica.threshold("capacity", model).alpha[0]
        job(model, alpha, 1)
        times = [cost(lambda: job(model, alpha, n), 1) / T for n in (1, 100, 1000)]  # noqa: B023
        print(f"{name:15} 1, 100 and 1000 points (a tenth of that for thresholds):", *(f"{t:8.2f} T" for t in times))
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


def depth():
    """One evaluation of the map, at the solution with each number of steps, as far as there is a distinct one."""

    def profile(ensemble, model, alpha, y, distance):
        return lambda rsb: ensemble(model, Method(), None, alpha, y, rsb).rows([distance])

    def capacity(margin):
        return lambda rsb: curves.threshold(Perceptron("spherical", margin), Method(), rsb, [None], "capacity", None)

    cases = {
        f"local entropy, alpha {alpha}, distance {d}": profile(curves.free_reference, BINARY, alpha, np.inf, d)
        for alpha, d in ((0.6, 0.08), (0.4, 0.15), (0.7, 0.03), (0.6, 0.02), (0.6, 0.008))
    }
    cases["local entropy, three levels"] = profile(curves.free_reference, Perceptron([-1, 0, 1]), 0.9, np.inf, 0.04)
    cases |= {f"coupled, y = {y}": profile(curves.coupled, BINARY, 0.7, y, 0.02) for y in (8.0, 30.0)}
    cases |= {f"spherical capacity, margin {margin}": capacity(margin) for margin in (-0.5, -1.5)}
    print("microseconds for rsb 0 to 4, and the factor for each step")
    for name, rows in cases.items():
        solutions = [found for rsb in range(5) if not (found := next(iter(rows(rsb)))[PROOF]).collapsed]
        jobs = [partial(found.action, found.solution.state, 0) for found in solutions]
        times = np.min([[timeit.timeit(job, timer=time.process_time, number=10) for job in jobs] for _ in range(30)], 0)
        print(f"{name:45}", "".join(f"{t * 1e5:5.0f}" for t in times).ljust(27), *(times[1:] / times[:-1]).round(2))


def process():
    """A whole process, by its processor time: with nothing compiled, and then again."""
    command = [sys.executable, "-m", "replica", "local-entropy", "--alpha", "0.6", "--distance", "0.05"]
    with tempfile.TemporaryDirectory() as cache:
        settings = os.environ | {"NUMBA_CACHE_DIR": cache, "OPENBLAS_NUM_THREADS": "1"}
        for name in ("first run", "second run", "third run"):
            before = sum(os.times()[2:4])
            subprocess.run(command, env=settings, check=True, capture_output=True)
            seconds = sum(os.times()[2:4]) - before
            print(f"{name}: {seconds:.2f} s, {seconds / unit():.0f} T")


if __name__ == "__main__":
    with threadpool_limits(1):
        print(f"T = {unit() * 1e3:.1f} ms")
        for part in sys.argv[1:] or ["targets"]:
            {run.__name__: run for run in (targets, options, ground, damped, survey, depth, process)}[part]()
