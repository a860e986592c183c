"""Instances, the exact check and enumeration, against a naive reading of the definitions."""

import math
from collections import Counter
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from replica import InputError, Perceptron
from replica.models.shortfall import CONSTRAINTS
from replica.simulate.perceptron.ensemble import random_patterns
from replica.simulate.perceptron.generalization import generalization_error
from replica.simulate.perceptron.patterns import Patterns
from replica.simulate.profiles import exact_profile
from replica.simulate.solving import solve

MODELS = [
    Perceptron(),
    Perceptron(margin=0.5),
    Perceptron(margin=-1),
    Perceptron(margin=1, constraint="symmetric"),
    Perceptron("0,1"),
    Perceptron("-0.3,0.1,0.2"),
    Perceptron("-1,0,1", teacher=True),
    Perceptron("0,1,2", input_level=0.5, output_level=0.3),
    Perceptron("0,1,2", input_level=0.5, margin=0.5),
    Perceptron("0,1,2", input_level=0.5, mean_weight=1),
    Perceptron("0,1", input_level=0.5, margin=0.5, constraint="symmetric"),
    Perceptron("-1,0,1", margin=0.5, constraint="outside"),
    Perceptron("-1,0,1", margin=0.75, constraint="square-wave"),
    Perceptron("0,1,2", input_level=0.5, margin=0.75, constraint="square-wave"),
    Perceptron("0,1,2", input_level=0.5, margin=0.75, constraint="square-wave", mean_weight=1),
]


def naive_errors(patterns, weights):
    """In rational arithmetic, trying every threshold on a grid finer than any gap that these models have."""
    model = patterns.model
    sums = patterns.inputs.astype(object) @ [Fraction(str(w)) for w in weights]
    edge = model.margin * math.sqrt(patterns.n) * (0.5 if model.input_level else 1)
    if model.input_level is None:
        offsets = [0]
    elif model.mean_weight is None:
        offsets, sums = np.arange(-2, 2 * patterns.n + 2, 1 / 64), sums.astype(float)
        offsets = np.append(offsets, [sums - edge, sums + edge])  # a square wave can allow a single point
    else:
        offsets = [Fraction(patterns.n, 2)]
    u = (sums - np.array(offsets)[:, None]) * patterns.labels.astype(int)
    good = CONSTRAINTS[model.constraint](u, edge) <= 1e-12 if edge else u > 0
    return int((~good).sum(axis=1).min())


@settings(derandomize=True, deadline=None, max_examples=110)
@given(st.sampled_from(MODELS), st.integers(1, 4), st.integers(1, 7), st.integers(0, 99))
def test_the_check_and_the_enumeration_agree_with_the_definitions(model, n, m, seed):
    patterns = random_patterns(model, n=n, alpha=m / n, rng=seed)
    errors = {weights: naive_errors(patterns, weights) for weights in product(model.alphabet, repeat=n)}
    assert {weights: patterns.errors(weights) for weights in errors} == errors
    solutions = [weights for weights, count in errors.items() if count == 0]
    result = solve(patterns, "exact", rng=seed)
    assert (result.measures["solutions"], result.errors) == (len(solutions), min(errors.values()))
    distances = Counter(round(np.mean((result.weights - weights) ** 2) / 4, 9) for weights in solutions)
    assert {round(row["distance"], 9): row["solutions"] for row in exact_profile(patterns, result.weights)} == distances


def test_a_tie_is_an_error():
    assert Patterns.of([[1, 1], [1, -1]]).errors([1, 1]) == 1
    assert not solve(Patterns.of([[1, 1], [1, -1]]), effort=0.01, rng=0).solved


def test_exact_draws_its_solution_uniformly():
    patterns = Patterns.of([[1, 1, 1]])
    counts = Counter(tuple(solve(patterns, "exact", rng=seed).weights) for seed in range(600))
    assert len(counts) == 4
    assert all(abs(count - 150) < 4 * math.sqrt(600 * 3 / 16) for count in counts.values())


@pytest.mark.parametrize("teacher", [False, True])
def test_inputs_and_labels_have_their_levels(teacher):
    model = Perceptron("0,1,2", input_level=0.1, output_level=0.2, teacher=teacher)
    patterns = random_patterns(model, n=1000, alpha=4, rng=1)
    assert patterns.inputs.shape == (4000, 1000)
    assert patterns.inputs.mean() == pytest.approx(0.1, abs=1e-3)
    assert np.mean(patterns.labels > 0) == pytest.approx(0.2, abs=0.025)


@pytest.mark.parametrize(
    "model", [Perceptron(teacher=True), Perceptron("0,1,2", 0, "half-space", 0.3, 0.2, None, True)]
)
def test_generalization_error_is_the_error_on_new_patterns(model):
    patterns, rng = random_patterns(model, n=500, alpha=0.8, rng=2), np.random.default_rng(3)
    assert patterns.errors(patterns.teacher) == 0
    weights = solve(patterns, rng=rng).weights
    new = rng.random((40_000, 500)) < (model.input_level or 0.5)
    new = new if model.input_level else 2 * new.astype(np.int8) - 1
    student, teacher = new @ weights - 500 * patterns.threshold(weights), new @ patterns.teacher
    wrong = (1 - np.sign(student) * np.sign(teacher - 500 * patterns.teacher_threshold)) / 2
    assert generalization_error(patterns, weights) == pytest.approx(wrong.mean(), abs=0.008)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: random_patterns(n=10**7, alpha=0.6), r"needs 22,\d+\.\d GB"),
        (lambda: random_patterns(n=10.5, alpha=0.6), "whole number"),
        (lambda: random_patterns(n=10, alpha=0.01), "nothing to satisfy"),
        (lambda: random_patterns(n=10, alpha=1, rng=-1), "rng"),
        (lambda: random_patterns(Perceptron("spherical"), n=10, alpha=1), "discrete"),
        (lambda: Patterns.of([[1, 2]]), r"hold 2 at \[0, 1\]"),
        (lambda: Patterns.of([[1, 0, -1]]), "both 0 and -1"),
        (lambda: Patterns.of([[1, 1], [1]]), "different lengths"),
        (lambda: Patterns.of([[1, 0]], [1, 1]), "labels have shape"),
        (lambda: Patterns.of([[1, 0]]).errors([1, 0]), "alphabet"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
