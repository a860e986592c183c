"""Solutions against the action itself: its textbook form in mpmath, and its derivatives."""

import mpmath
import pytest
from pytest import approx

import replica
from replica import Constraint, Perceptron
from replica.numerics.solve.solver import Method
from replica.theory.actions.parisi import ParisiAction
from replica.theory.ensembles.stochastic import Stochastic
from replica.theory.status import PROOF
from replica.theory.verify import confirmed_digits, discrepancies, levels
from replica.theory.verify.parisi import evaluate, saddle_point

EVERYTHING = Perceptron("0,1,3", 0.1, input_level=0.2, output_level=0.3, mean_weight=1.2, teacher=True)
SYMMETRIC = Perceptron(constraint="symmetric", margin=1)


def solved(question, *arguments, **keywords):
    """The solution behind a table of one row, and that row."""
    (curve,) = question.plan(*arguments, **keywords).curves
    (row,) = curve.run(curve.values)
    return row.pop(PROOF), curve.parameters | row


def assert_stationary(action, state):
    for name in action.pairs:
        below, above = (action(state | {name: state[name] * (1 + s)}, 1)["phi"] for s in (-1e-5, 1e-5))
        assert (above - below) / 2e-5 == approx(0, abs=1e-6), name


def tampered(proof, **shifts):
    solution = proof.solution
    state, values = (
        {name: value + shifts[name] if name in shifts else value for name, value in numbers.items()}
        for numbers in (solution.state, solution.values)
    )
    return proof._replace(solution=solution._replace(state=state, values=values))


@pytest.mark.parametrize(
    ("question", "arguments", "keywords"),
    [
        (replica.entropy, [], {"alpha": 0}),
        (replica.entropy, [EVERYTHING], {"alpha": 0.5, "beta": 3}),
        (replica.entropy, [Perceptron("spherical", teacher=True)], {"alpha": 3}),
        (replica.entropy, [], {"alpha": 1, "rsb": 1}),
        (replica.threshold, ["capacity", Perceptron("spherical", input_level=0.5, output_level=0.1)], {}),
        (replica.threshold, ["instability"], {}),
        (replica.threshold, ["spinodal", Perceptron(teacher=True)], {}),
        (replica.threshold, ["overlap-gap", SYMMETRIC], {"y": 4}),
        (replica.coupled, [SYMMETRIC], {"alpha": 1.2, "distance": 0.05, "y": 3}),
        (replica.coupled, [Perceptron("spherical")], {"alpha": 0.7, "distance": 0.05, "y": "inf"}),
        (replica.local_entropy, [], {"alpha": 0.6, "distance": 0.05}),
        (replica.local_entropy, [EVERYTHING], {"alpha": 0.5, "distance": 0.1, "rsb": 0, "beta": 3}),
        (replica.local_entropy, [SYMMETRIC], {"alpha": 1.2, "distance": 0.9, "y": 2, "rsb": 0}),
        (replica.franz_parisi, [], {"alpha": 0.6, "distance": 0.05}),
        (
            replica.local_entropy,
            [EVERYTHING],
            {"alpha": 0.5, "distance": 0.1, "reference": "solution", "y": 3, "beta": 3},
        ),
        (
            replica.stochastic,
            [Perceptron(input_level=0.2, output_level=0.3, teacher=True)],
            {"alpha": 0.5, "beta": 20, "norm": 0.7},
        ),
        (replica.stochastic, [], {"alpha": 0.5, "beta": 5, "norm": 0.7, "distance": 0.1}),
    ],
)
def test_the_plain_equations_confirm_a_solution(question, arguments, keywords):
    assert confirmed_digits(*solved(question, *arguments, **keywords)) >= 8


def test_a_wrong_number_is_not_confirmed():
    proof, row = solved(replica.entropy, EVERYTHING, alpha=0.5)
    for name in ("entropy", "q0", "V", "R", "bias", "mu"):
        assert 3 <= confirmed_digits(tampered(proof, **{name: 3e-5}), row) <= 5, name


def test_a_wrong_number_around_a_solution_is_not_confirmed():
    proof, row = solved(replica.franz_parisi, alpha=0.6, distance=0.1)
    for name in ("local_entropy", "gamma"):
        assert 3 <= confirmed_digits(proof._replace(values=proof.values | {name: proof.values[name] + 3e-5}), row) <= 5


@pytest.mark.parametrize(("name", "alpha"), [("capacity", 1.2447), ("instability", 1.4926), ("spinodal", 1.4926)])
def test_a_solution_beside_a_threshold_is_not_confirmed_as_one(name, alpha):
    model = Perceptron(teacher=True)
    proof, _ = solved(replica.entropy, model, alpha=alpha)
    miss = discrepancies(proof, {"threshold": name})["alpha"]
    assert miss > 1e-6
    if name == "spinodal":
        assert miss == approx(1.49263182 - alpha, rel=0.1)


def test_what_cannot_be_checked_is_not_confirmed(monkeypatch):
    own = Perceptron(constraint=Constraint(lambda u: u > 0, [0]))
    assert confirmed_digits(*solved(replica.entropy, own, alpha=0.5)) is None
    monkeypatch.setattr(levels, "_MAX_PANELS", 2)
    assert confirmed_digits(*solved(replica.entropy, alpha=0.5)) is None


def test_the_check_leaves_the_precision_of_mpmath_alone():
    assert confirmed_digits(*solved(replica.entropy, alpha=0.5)) >= 8
    assert mpmath.mp.dps == 15


@pytest.mark.parametrize(
    ("question", "keywords"),
    [
        (replica.entropy, {}),
        (replica.coupled, {"y": 3, "distance": 0.1}),
        (replica.local_entropy, {"y": 3, "rsb": 0, "distance": 0.1}),
        (replica.local_entropy, {"distance": 0.1}),
    ],
)
def test_the_fixed_point_is_stationary_for_the_action(question, keywords):
    proof, _ = solved(question, EVERYTHING, alpha=0.5, **keywords)
    assert_stationary(proof.action, proof.solution.state)


def test_the_means_of_stochastic_synapses_are_stationary_too():
    model = Perceptron(input_level=0.2, output_level=0.3, teacher=True)
    means = Stochastic(model, Method(), beta=3.0, norm=0.5)
    assert_stationary(means.action, means.solve(0.5).state)


def test_the_textbook_action_is_stationary_where_its_equations_hold():
    proof, _ = solved(replica.entropy, Perceptron(teacher=True, margin=0.2), alpha=0.5)
    x = saddle_point(proof)
    for name in ("q0", "V", "R"):
        below, above = (evaluate(proof.action, x | {name: x[name] + s}).results["phi"] for s in (-1e-6, 1e-6))
        assert float(above - below) / 2e-6 == approx(0, abs=1e-7), name


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_levels_with_equal_overlaps_or_equal_exponents_are_one_level(depth):
    proof, _ = solved(replica.entropy, Perceptron("0,1,3", teacher=True), alpha=0.5)
    (state, values, _, _), action = proof.solution, ParisiAction(proof.action.model, depth)
    empty = {f"dq{j}": 0.0 for j in range(1, depth + 1)} | {f"m{j}": j / 5 for j in range(1, depth + 1)}
    whole = {f"dq{j}": state["V"] / 5 for j in range(1, depth + 1)} | dict.fromkeys(action.exponents, 1.0)
    for extra in (empty, whole | {"V": state["V"] * (1 - depth / 5)}):
        found = action(state | extra, 1)
        assert (found["phi"], found["q0"]) == approx((values["phi"], values["q0"]), abs=1e-9)
