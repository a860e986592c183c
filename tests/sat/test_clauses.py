"""The clause factor against enumeration, and the algorithms on it."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp

from replica import InputError
from replica.simulate.experiments import experiment
from replica.simulate.metropolis import sweep
from replica.simulate.sat.formula import Formula, KSat, random_formula
from replica.simulate.solving import solve

quick = settings(derandomize=True, deadline=None, max_examples=60, database=None)
seeds = st.integers(0, 2**32)
# Repeated literals, tautologies, unit and empty clauses and unused variables all turn up.
clause_lists = st.lists(st.lists(st.integers(-7, 7).filter(bool), max_size=5), max_size=25)


def false_clauses(clauses, weights):
    return sum(not any(literal * weights[abs(literal) - 1] > 0 for literal in clause) for clause in clauses)


def listed(formula):
    return [part.tolist() for part in np.split(formula.literals, formula.starts[1:-1])]


@quick
@given(clause_lists, st.sampled_from([7, 40, 2000]), seeds)
def test_every_count_of_violated_clauses_agrees(clauses, n, seed):
    formula, rng = Formula.of(clauses, n), np.random.default_rng(seed)
    walker, messages = formula.walker(rng), formula.messages(rng)
    errors = false_clauses(clauses, walker.weights)
    for _ in range(5):
        errors = sweep(walker, rng.standard_exponential(n, np.float32), errors, 1.0)
        weights = walker.weights.astype(np.float32)
        assert errors == formula.errors(weights) == messages.errors(weights) == false_clauses(clauses, weights)
        for i in range(7):
            assert walker.cost[i] == false_clauses(clauses, np.where(np.arange(n) == i, -weights, weights)) - errors


@quick
@given(st.lists(st.integers(2, 4), min_size=1, max_size=3), st.sampled_from([0, 3000]), seeds)
def test_bp_is_exact_on_a_tree(lengths, unused, seed):
    rng, clauses, n = np.random.default_rng(seed), [[-1, -1], [1, -1]], 1
    for length in lengths:
        clauses.append((rng.choice([-1, 1], length) * [rng.integers(1, n + 1), *range(n + 1, n + length)]).tolist())
        n += length - 1
    messages, prior = Formula.of(clauses, n + unused).messages(rng), np.zeros(n + unused, np.float32)
    prior[:n] = rng.normal(size=n)
    messages.sweep(prior, 0.5)
    for _ in range(12):
        before, change = np.tanh(messages.cavity + prior), messages.sweep(prior, 0.0)
        assert change == pytest.approx(abs(np.tanh(messages.cavity + prior) - before).max(), abs=1e-5)
    solutions = np.array([w for w in itertools.product((-1, 1), repeat=n) if not false_clauses(clauses, w)])
    log_z = logsumexp(solutions @ prior[:n])
    assert np.tanh(messages.cavity + prior)[:n] == pytest.approx(
        np.exp(solutions @ prior[:n] - log_z) @ solutions, abs=2e-5
    )
    assert messages.free_entropy(prior) * (n + unused) - unused * np.log(2) == pytest.approx(log_z, abs=2e-5)


def test_bp_entropy_is_just_below_the_annealed_bound_at_low_density():
    annealed = np.log(2) + 2 * np.log(15 / 16)
    entropy = solve(random_formula(4, n=5000, alpha=2, rng=0), "bp", rng=0).measures["entropy"]
    assert annealed - 0.002 < entropy < annealed


def test_random_clauses_are_uniform_over_sets_of_distinct_variables_and_over_signs():
    formula = random_formula(3, n=5, alpha=4000, rng=0)
    sets, counts = np.unique(np.sort(abs(formula.literals.reshape(-1, 3))), axis=0, return_counts=True)
    assert sets.tolist() == [list(chosen) for chosen in itertools.combinations(range(1, 6), 3)]
    assert abs(counts - 2000).max() < 4 * np.sqrt(2000)
    assert abs(np.sign(formula.literals).sum()) < 4 * np.sqrt(60_000)


@pytest.mark.parametrize(
    ("algorithm", "n", "alpha"), [("fbp", 10_000, 9.6), ("rbp", 2000, 9.4), ("edmc", 1000, 9), ("sa", 500, 9)]
)
def test_each_algorithm_solves_4_sat(algorithm, n, alpha):
    formula = random_formula(4, n=n, alpha=alpha, rng=1)
    result = solve(formula, algorithm, rng=1)
    assert result.solved
    assert false_clauses(listed(formula), result.weights) == 0


def test_an_experiment_solves_below_the_threshold_and_nothing_above():
    table = experiment(KSat(3), n=300, alpha=[3.5, 5.5], samples=3, effort=0.05, rng=0)
    assert table.groupby("alpha").solved.sum().to_dict() == {3.5: 3, 5.5: 0}


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: KSat(1), "k: must be at least 2"),
        (lambda: random_formula(4, n=3, alpha=1), "from 4 to"),
        (lambda: random_formula(4, n=10**7, alpha=9), "the limit is"),
        (lambda: Formula.of([[1, 0]]), "0 is not a literal"),
        (lambda: Formula.of([[1.5]]), "whole numbers"),
        (lambda: Formula.of([[3]], n=2), "n: must be at least 3"),
        (lambda: Formula.of([[1]]).errors(np.array([0])), "values of"),
        (lambda: solve(Formula.of([[1]]), "rsgd"), "does not take clauses"),
        (lambda: solve(Formula.of([[1]]), "sa", loss="linear"), "violated clauses"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
