"""Enumeration in the order of a Gray code, where each configuration differs from the last by one step of one weight.

It counts the solutions, and returns one drawn uniformly from them; if there is none, weights with the fewest errors.
With a free threshold, a solution is a set of weights for which some threshold works.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.typed import Dict

from replica.errors import InputError
from replica.models.perceptron import Perceptron
from replica.numerics.jit import inner, jit
from replica.simulate.perceptron.patterns import Patterns
from replica.simulate.problem import Array
from replica.simulate.search import Search

MAX_WORK = 2**37  # comparisons at effort 1: about a minute
LANES = 8
COUNT, FEWEST, NEXT_KEPT = range(3)  # the places in `Walk.tally`


class Walk(NamedTuple):
    alphabet: Array
    inputs: Array  # N × M, with M padded by patterns that never fail
    low: Array
    high: Array
    offset: float  # θN, or NaN if it is free
    sums: Array
    levels: Array
    directions: Array
    kept: Array
    tally: Array


def largest(model: Perceptron, m: int, effort: float) -> int:
    """The largest N that `effort` allows."""
    free = model.input_level is not None and model.mean_weight is None
    cost = (m + 4 * LANES) * (m if free else 1)
    return max(int(math.log2(MAX_WORK * effort / cost) / math.log2(len(model.alphabet))), 0)


def check_size(model: Perceptron, n: int, m: int, effort: float) -> None:
    if n > (most := largest(model, m, effort)):
        raise InputError(None, f"exact cannot list {len(model.alphabet)}^{n} configurations; here N is at most {most}")


@inner(_nrt=False, forceinline=True)
def _errors_at(walk: Walk, offset: float) -> int:
    errors = 0
    for mu in range(len(walk.sums)):
        errors += (walk.sums[mu] - walk.low[mu] < offset) | (walk.sums[mu] - walk.high[mu] > offset)
    return errors


@inner(_nrt=False, forceinline=True)
def _errors(walk: Walk) -> int:
    if not math.isnan(walk.offset):
        return _errors_at(walk, walk.offset)
    errors = _errors_at(walk, -1e200)
    for mu in range(len(walk.sums)):  # any other best threshold can be moved down to where some pattern begins to hold
        if walk.high[mu] < 1e200:
            errors = min(errors, _errors_at(walk, walk.sums[mu] - walk.high[mu]))
    return errors


@jit
def _advance(walk: Walk, steps: int, reference: Array, profile: Any, rng: np.random.Generator) -> bool:
    """Visit up to `steps` configurations. Returns whether any are left."""
    alphabet, levels, directions, tally, n = walk.alphabet, walk.levels, walk.directions, walk.tally, len(walk.levels)
    for _ in range(steps):
        errors = _errors(walk)
        if errors == 0:
            tally[COUNT] += 1
            if profile is not None:
                square = 0.0
                for i in range(n):
                    square += (alphabet[levels[i]] - reference[i]) ** 2
                profile[square] = profile.get(square, 0) + 1
        if errors < tally[FEWEST] or (errors == 0 and tally[COUNT] == tally[NEXT_KEPT]):
            # The k-th solution replaces the one kept with probability 1/k.
            tally[FEWEST], tally[NEXT_KEPT] = errors, int(min(tally[COUNT] / (1 - rng.random()), 1e18)) + 1
            for i in range(n):
                walk.kept[i] = alphabet[levels[i]]
        i = 0
        while not 0 <= levels[i] + directions[i] < len(alphabet):
            directions[i] = -directions[i]
            i += 1
            if i == n:
                return False
        step = alphabet[levels[i] + directions[i]] - alphabet[levels[i]]
        levels[i] += directions[i]
        for mu in range(len(walk.sums)):
            walk.sums[mu] += step * walk.inputs[i, mu]
    return True


def enumerate_solutions(
    patterns: Patterns, reference: Array, rng: np.random.Generator
) -> tuple[Walk, dict[float, int]]:
    """The finished walk, and the number of solutions at each Σ (W − reference)², unless `reference` is empty."""
    n, room, alphabet = patterns.n, (0, -patterns.m % LANES), np.array(patterns.model.alphabet)
    inputs = np.ascontiguousarray(np.pad(patterns.inputs.T, ((0, 0), room)), float)
    low, high = patterns.offset_bounds()
    walk = Walk(
        alphabet,
        inputs,
        low=np.pad(low, room, constant_values=-np.inf),
        high=np.pad(high, room, constant_values=np.inf),
        offset=math.nan if patterns.fixed_offset is None else patterns.fixed_offset,
        sums=alphabet[0] * inputs.sum(axis=0),
        levels=np.zeros(n, np.int64),
        directions=np.ones(n, np.int64),
        kept=np.empty(n),
        tally=np.array([0, patterns.m + 1, 1]),
    )
    profile = Dict.empty(types.float64, types.int64) if len(reference) else None
    while _advance(walk, 1 << 20, reference, profile, rng):  # in parts, so that Ctrl-C is heard
        pass
    return walk, dict(profile or {})


def run(problem: Patterns, search: Search) -> None:
    check_size(problem.model, problem.n, problem.m, search.effort)
    walk, _ = enumerate_solutions(problem, np.empty(0), search.rng)
    count = int(walk.tally[COUNT])
    search.iterations = len(walk.alphabet) ** problem.n
    search.offer(walk.kept, int(walk.tally[FEWEST]))
    search.measures |= {"solutions": count, "entropy": math.log(count) / problem.n if count else math.nan}
