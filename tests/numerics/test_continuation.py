"""The solver and the continuation on a map with no physics: x = exp(p x), which folds at p = 1/e."""

import math

import pytest
from pytest import approx
from scipy.special import lambertw

from replica.numerics.continuation import FOLD, LOST, Branch
from replica.numerics.solver import Method, polish
from replica.numerics.start import settle
from replica.numerics.system import POSITIVE, System, real


class Tower:
    """Rule 0 is off by `flaw`, and each further rule by a thousand times less."""

    main, multipliers, derivative_rule = "x", (), 0

    def __init__(self, flaw=0.0):
        self.flaw, self.scales = flaw, {"x": POSITIVE, "p": real(1.0)}

    def __call__(self, state, rule):
        return {"x": math.exp(state["p"] * state["x"]) + self.flaw / 1000**rule}


def exact(p, sheet=0):
    return -lambertw(-p, sheet).real / p


def branch(**keywords):
    start = {"x": 1.0, "p": 0.0}
    return Branch(System(Tower(), start, {"x": "x"}, "p"), start, +1, **keywords)


@pytest.mark.parametrize("solver", ["broyden", "damped"])
@pytest.mark.parametrize("p", [0.01, 0.3, 0.3678])
def test_a_point_of_a_branch(solver, p):
    solution = branch().solve(p, Method(solver=solver))
    assert abs(solution.values["x"] - exact(p)) <= 10 * solution.error < 1e-7


def test_a_branch_ends_at_its_fold():
    followed = branch()
    assert followed.solve(0.37, Method()) is None and followed.end == FOLD
    assert followed.fold() == {"p": approx(1 / math.e, abs=1e-10), "x": approx(math.e, abs=1e-5)}


def test_a_branch_can_go_on_through_its_fold():
    state = branch(through_folds=True).cross(lambda values: values["x"] - 10)
    assert state["x"] == approx(10, abs=0.1)
    assert state["x"] == approx(exact(state["p"], -1), rel=1e-7)


@pytest.mark.parametrize("tolerance", [1e-4, 1e-8, 1e-11])
def test_the_rule_is_refined_until_the_error_is_met(tolerance):
    start = {"x": 1.6, "p": 0.3}
    solution = polish(System(Tower(1e-5), start, {"x": "x"}), start, Method(tolerance))
    assert abs(solution.values["x"] - exact(0.3)) / 10 <= solution.error < tolerance


def test_no_root_is_reported_where_there_is_none():
    start = {"x": 2.0, "p": 0.4}
    system = System(Tower(), start, {"x": "x"})
    assert settle(system, start) is None and polish(system, start, Method()) is None


class Curve:
    """x = f(p, rule), with no feedback."""

    main, multipliers, derivative_rule = "x", (), 0

    def __init__(self, f):
        self.f, self.scales = f, {"x": real(1.0), "p": real(1.0)}

    def __call__(self, state, rule):
        return {"x": self.f(state["p"], rule)}


def along(f):
    start = {"x": f(0.0, 0), "p": 0.0}
    return Branch(System(Curve(f), start, {"x": "x"}, "p"), start, +1, through_folds=True, leap=True)


def test_a_branch_rounds_a_sharp_corner():
    assert along(lambda p, rule: math.exp(min(1e4 * (p - 1), 600))).solve(1.001, Method()).values["x"] == approx(
        math.exp(10)
    )


def test_a_branch_takes_a_finer_rule_where_the_first_is_too_rough():
    followed = along(lambda p, rule: p + (p > 0.5 and not rule) * 0.01 * math.sin(1e7 * p))
    assert followed.solve(2.0, Method()).values["x"] == approx(2.0)


def test_a_branch_gives_up_soon_where_noise_hides_the_way():
    followed = along(lambda p, rule: p + (p > 0.5) * 0.01 * math.sin(1e7 * p))
    assert not followed.reaches(2.0) and followed.end == LOST and followed.system.evaluations < 3000
