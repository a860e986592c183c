"""The solver and the continuation on a map with no physics: x = exp(p x), which folds at p = 1/e."""

import math

import pytest
from pytest import approx
from scipy.special import lambertw

from replica.numerics.solve.budget import budget
from replica.numerics.solve.continuation import Branch
from replica.numerics.solve.outcomes import Ended, NotConverged, OutOfDomain, SearchFailed
from replica.numerics.solve.solver import Method, polish
from replica.numerics.solve.start import settle
from replica.numerics.solve.system import POSITIVE, System, real
from replica.numerics.solve.tracing import FOLD, LOST, Event


class Tower:
    """Rule 0 is off by `flaw`, and each further rule by a thousand times less."""

    main, multipliers, costly = "x", (), False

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

    main, multipliers, costly = "x", (), False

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


def test_a_branch_that_is_lost_has_not_ended_unless_it_has_passed_an_event():
    def ending(*events):
        followed = along(lambda p, rule: p + (p > 0.5) * 0.01 * math.sin(1e7 * p))
        followed.events = events
        return followed.outcome(2.0, Method())

    assert isinstance(ending(Event("late", lambda x: 0.9 - x["x"], final=False)), NotConverged)
    assert ending(Event("early", lambda x: 0.3 - x["x"], final=False)).reason == "early"
    assert isinstance(branch().outcome(0.4, Method()), Ended)


@pytest.mark.parametrize(("power", "located"), [(1, True), (2, False)])
def test_only_a_simple_zero_is_located_from_a_way_off(power, located):
    """A double one may be a near miss."""
    curve = Curve(lambda p, rule: abs(1 - p) ** power)
    curve.scales["x"] = POSITIVE
    start = {"x": 1.0, "p": 0.0}
    followed = Branch(System(curve, start, {"x": "x"}, "p"), start, +1, [Event("near", lambda x: x["x"] - 1e-3)])
    last = len(list(followed)) - 1
    assert followed.vanishes("x", 1.2, last) == located and not followed.vanishes("x", 0.9999, last)


def test_a_costly_map_is_followed_with_fewer_derivatives():
    class Wide:
        main, multipliers = "x0", ()
        scales = dict.fromkeys(["p", *(f"x{i}" for i in range(12))], real(1.0))

        def __call__(self, state, rule):
            return {f"x{i}": math.sin(state["p"] + i) + 0.3 * state[f"x{(i + 1) % 12}"] for i in range(12)}

    def followed(costly):
        wide, start = Wide(), dict.fromkeys(Wide.scales, 0.0)
        wide.costly, pairs = costly, {f"x{i}": f"x{i}" for i in range(12)}
        start = settle(System(wide, start, pairs), start)
        system = System(wide, start, pairs, "p")
        return Branch(system, start, +1, coasts=True).solve(9.0, Method()).values["x0"], system.evaluations

    (plain, many), (coasted, few) = followed(False), followed(True)
    assert coasted == approx(plain, abs=1e-8) and few < 0.7 * many


def test_only_leaving_the_domain_is_caught():
    def raising(error):
        def f(p, rule):
            if p > 0.5:
                raise error
            return p

        return along(f).reaches(2.0)

    assert not raising(OutOfDomain())
    for error in (ValueError, ZeroDivisionError):
        with pytest.raises(error):
            raising(error)


def test_a_search_stops_at_its_budget():
    followed = branch()
    with pytest.raises(SearchFailed, match="budget"), budget(10):
        followed.fold()
    assert followed.system.evaluations < 15 and followed.fold()["p"] == approx(1 / math.e, abs=1e-10)
