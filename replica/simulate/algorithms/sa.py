"""Simulated annealing: Metropolis sweeps of single-variable moves, at an inverse temperature β that grows."""

import numpy as np

from replica.simulate.metropolis import sweep
from replica.simulate.problem import Problem
from replica.simulate.search import Search


def run(problem: Problem, search: Search, loss: str | None = None, sharpness: float | None = None) -> None:
    for ramp in search.attempts():
        walker = problem.walker(search.rng, loss, sharpness)
        errors = problem.errors(walker.weights)
        for beta in ramp.tolist():
            if search.offer(walker.weights, errors):
                return
            search.iterations += 1
            errors = sweep(walker, search.rng.standard_exponential(problem.n, np.float32) / beta, errors, 1 / beta)
        search.offer(walker.weights, errors)
