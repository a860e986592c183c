"""The default `solve` succeeds wherever one of the algorithms easily does."""

import numpy as np
import pytest

from replica import Patterns, random_patterns, solve
from replica.cli.main import main


def pictures(m, seed):
    """Two noisy shapes on a dark ground: inputs that are neither centred nor independent."""
    rng = np.random.default_rng(seed)
    shapes, labels = rng.random((2, 400)) < np.where(np.arange(400) < 150, 0.5, 0), np.arange(m) % 2
    return shapes[labels] & (rng.random((m, 400)) < 0.7), labels


@pytest.mark.parametrize("m", [40, 600])
def test_pictures_are_solved_and_the_algorithm_is_named(m):
    inputs, labels = pictures(m, seed=m)
    patterns = Patterns.of(inputs, labels)
    result = solve(patterns, rng=1)
    assert ((2 * labels - 1) * ((2 * inputs - 1) @ result.weights) > 0).all()
    assert result.algorithm == "sa"


def test_more_effort_does_not_delay_the_algorithm_that_works():
    patterns = Patterns.of(*pictures(100, seed=0))
    usual, patient = solve(patterns, rng=1), solve(patterns, effort=1000, rng=1)
    assert usual.solved
    assert np.array_equal(usual.weights, patient.weights)


def test_a_small_problem_is_solved_if_it_can_be_and_otherwise_shown_to_have_no_solution():
    problems = [random_patterns(n=11, alpha=0.8, rng=seed) for seed in range(40)]
    results = [solve(patterns, effort=0.001, rng=0) for patterns in problems]
    assert [result.errors for result in results] == [solve(patterns, "exact").errors for patterns in problems]
    assert {result.algorithm for result in results if not result.solved} == {"exact"}


def test_what_rbp_alone_solves_is_solved_in_the_same_way():
    patterns = random_patterns(n=501, alpha=0.76, rng=3)
    default, alone = solve(patterns, rng=2), solve(patterns, "rbp", rng=2)
    assert alone.iterations > 1000  # so annealing has had a turn
    assert (default.algorithm, default.iterations) == ("rbp", alone.iterations)
    assert np.array_equal(default.weights, alone.weights)


def test_the_command_says_what_solved_it_and_how_it_read_the_zeros(tmp_path, capsys):
    np.savetxt(path := tmp_path / "pictures.txt", np.column_stack(pictures(100, seed=0)), "%d")
    assert main(["solve", str(path)]) == 2
    assert "--labels" in capsys.readouterr().err
    assert main(["solve", str(path), "--labels", "last", "--seed", "1", "--format", "csv"]) == 0
    row = dict(zip(*(line.split(",") for line in capsys.readouterr().out.splitlines()), strict=True))
    assert (row["algorithm"], row["n"], row["zero_as_minus_one"]) == ("sa", "400", "inputs and labels")
