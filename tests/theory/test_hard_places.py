"""Points at which a curve is hard to follow, each against something that does not depend on following it."""

import math

import numpy as np
import pytest
from pytest import approx

import replica
from replica import Loss, Perceptron
from replica.numerics.solve.solver import Method
from replica.theory import curves

BIASED = {"input_level": 0.2}


def symmetric(weights="binary", margin=1.0):
    return Perceptron(weights, margin, "symmetric")


def log_inside(margin, variance):
    return math.log(math.erf(margin / math.sqrt(2 * variance)))


@pytest.mark.parametrize(
    ("model", "alpha", "distance"),
    [
        (Perceptron("0,1,2,3", -0.353), 1.6673, 0.0003),
        (Perceptron("-1,-.5,0,.5,1", -0.4), 2.4824, 0.00216),
        (Perceptron("-0.6,2.1,2.3,2.6", -0.19, output_level=0.12, mean_weight=0.7, **BIASED), 0.09657, 0.00898),
        (Perceptron("-0.8,-0.7,-0.1,1.2,1.6,1.9,2.4", 0.91, output_level=0.24, **BIASED), 0.07434, 0.00208),
        (symmetric(margin=0.53), 0.1641, 0.1),
        (symmetric("0,1,2,3", 0.356), 1.2906, 0.000465),
        (symmetric("-2,-1.7,-1.2,-1.1,-0.1,0.2,0.3,0.6,0.7,2.5", 1.051), 0.078742, 0.05),
        (symmetric(np.linspace(-1, 1, 4), 0.583), 3.3551, 0.35142),
    ],
    ids=[
        "zeros give way",
        "zeros take over",
        "a mean that mixes references",
        "a corner",
        "few patterns, symmetric",
        "zeros give way, symmetric",
        "the exponent has diverged",
        "many patterns, repelled",
    ],
)
def test_past_a_switch_of_references_the_slope_is_twice_gamma(model, alpha, distance):
    table = replica.local_entropy(model, alpha=alpha, distance=distance * np.array([0.999, 1, 1.001]))
    assert set(table.status) <= {"ok", "saturated"} and table.error.max() < 1e-8
    assert (table.local_entropy[2] - table.local_entropy[0]) / (0.002 * distance) == approx(2 * table.gamma[1], 1e-3)
    assert (table.local_entropy <= table.bound + 1e-8).all()


def test_around_zeros_the_symmetric_constraint_has_a_closed_form():
    (row,) = replica.local_entropy(
        symmetric(np.linspace(-1, 1, 7), 0.77), alpha=0.84386, distance=0.005087
    ).itertuples()
    assert row.local_entropy - row.bound == approx(0.84386 * log_inside(0.77, 4 * 0.005087), abs=1e-11)


def test_nearly_unstable_solutions_still_start_a_curve():
    model = Perceptron("-1.6,2.5,2.9", 0.41)
    row = replica.local_entropy(model, alpha=0.771, distance=0.3733, rsb=0).iloc[0]
    assert row.gamma > 0 and row.local_entropy == approx(replica.entropy(model, alpha=0.771).entropy[0], abs=1e-6)


def test_the_limit_of_a_large_exponent_agrees_with_the_equations():
    profile = curves.free_reference(symmetric(), Method(), None, 0.13, math.inf, 1)
    (row,) = profile.rows([0.15])
    solved = profile.near(1).towards(0.15).solve(0.15, Method(1e-12)).values
    assert "large exponent" in row["note"] and row["m1"] == approx(solved["m1"], rel=1e-3)
    assert row["local_entropy"] == approx(solved["local_entropy"], abs=row["error"]) and row["error"] < 1e-9


def test_at_a_small_load_the_coupled_centre_is_in_the_middle_of_every_window():
    limit, finite = (replica.coupled(symmetric(), alpha=0.3, y=y, distance=0.2).iloc[0] for y in ("inf", 1e5))
    assert limit.local_entropy == approx(finite.local_entropy, abs=1e-4)
    assert limit.status == "unphysical" and limit.external_entropy == -math.inf


@pytest.mark.parametrize("weights", ["binary", "spherical"])
def test_at_a_large_load_the_coupled_centre_is_polarised(weights):
    table = replica.coupled(symmetric(weights), alpha=1.5, y="inf", distance=[0.299, 0.3, 0.301, 0.4999])
    assert table.q0[1] == approx(0.4) and "failed" not in set(table.status)
    assert (table.local_entropy[2] - table.local_entropy[0]) / 0.002 == approx(table.pull[1], rel=1e-4)
    assert table.local_entropy[3] == approx(replica.entropy(symmetric(weights), alpha=1.5).entropy[0], abs=1e-4)


def test_the_symmetric_constraint_has_no_use_for_a_bias():
    plain, biased = (
        replica.entropy(Perceptron("0,1,2", 0.8, "symmetric", **labels), alpha=0.3).iloc[0]
        for labels in ({}, {"output_level": 0.2, **BIASED})
    )
    assert biased.bias == 0 and biased.entropy == approx(plain.entropy, abs=1e-12)


def test_no_margin_is_the_largest_where_zeros_satisfy_any():
    row = replica.franz_parisi(symmetric("-1,0,1", 0.4), alpha=2.5, distance=0.18, reference_margin="max").iloc[0]
    assert row.status == "no-solution" and "no margin is the largest" in row.note


def test_one_replica_has_the_entropy_of_all_solutions_at_every_distance():
    table = replica.coupled(alpha=0.5, y=1, distance=[0.1, 0.45])
    assert list(table.free_entropy) == approx([replica.entropy(alpha=0.5).entropy[0]] * 2, abs=1e-9)


def test_the_capacity_of_an_offset_alphabet_is_verified():
    row = replica.threshold("capacity", Perceptron("1.8,2.0"), verify=True).iloc[0]
    assert row.status == "ok" and row.verified_digits >= 8


def test_a_spherical_student_reaches_its_asymptote():
    table = replica.entropy(Perceptron("spherical", teacher=True), alpha=[1e4, 1e6])
    assert table.error.max() < 1e-8 and table.entropy[0] - table.entropy[1] == approx(math.log(100), abs=2e-8)
    assert list(table.generalization_error * table.alpha) == approx([0.62466] * 2, abs=1e-5)


def test_the_dense_threshold_of_an_uneven_alphabet_lies_below_every_gap():
    model = Perceptron("-1.9,-1.8,-1.6,-0.6,0.4,0.5,1.7", 0.15)
    assert "in the gap" in replica.local_entropy(model, alpha=1.276, distance=0.03).note[0]
    assert replica.threshold("dense", model).alpha[0] < 1.276


def test_a_gap_among_the_large_steps_of_an_alphabet_has_its_own_threshold_and_its_own_far_side():
    model = Perceptron("-1.9,-1.8,-1.6,-1,-0.9,0,0.2,1,1.4,1.6,1.7", 0.7, teacher=True)
    table = replica.local_entropy(model, alpha=1.2119, distance=[0.001, 0.01])
    assert list(table.status) == ["ok", "no-solution"] and "in the gap" in table.note[1]
    assert replica.threshold("dense", model).alpha[0] < 1.2119


def test_the_gap_of_the_symmetric_ceiling():
    table = replica.local_entropy(symmetric(margin=0.399), alpha=0.39454, distance=[0.0133, 0.1], rsb=0)
    assert "in the gap" in table.note[0] and table.gamma[1] > 0


def test_many_coupled_levels_keep_their_digits():
    loose, tight = (
        replica.coupled(Perceptron(range(10), 0.299), alpha=0.49779, y=4, distance=0.0027, tolerance=tolerance).iloc[0]
        for tolerance in (1e-8, 1e-12)
    )
    assert abs(loose.local_entropy - tight.local_entropy) < loose.error < 1e-8


def test_under_a_smooth_loss_the_dense_line_ends_where_its_exponent_is_one():
    logistic = Perceptron(margin=-0.33, constraint=Loss(lambda u: np.logaddexp(0, -3 * u)))
    table = replica.threshold("dense", logistic, beta=[8, 6])
    assert list(table.status) == ["ok", "no-solution"] and table.m1[0] == approx(1, abs=0.03)


def test_ground_states_are_found_from_the_cold_side_if_a_warm_bias_runs_away():
    model = Perceptron("0.1,1.6", 0.89, output_level=0.06, mean_weight=0.68, teacher=True, **BIASED)
    row = replica.entropy(model, alpha=1.271, rsb=1).iloc[0]
    critical = replica.entropy(model, alpha=1.271, beta=float(row.note.split()[-1])).iloc[0]
    assert (critical.entropy, critical.energy) == approx((0, row.energy), abs=1e-7)


def test_cooling_finds_the_student_that_is_left_with_a_close_pair_to_tell_apart():
    row = replica.entropy(Perceptron("-1.8,-1.7,2.7", 0.05, teacher=True), alpha=2.111, rsb=1, verify=True).iloc[0]
    assert 0 < row.entropy < 2 / 3 * math.log(2) and row.energy == 0 and row.verified_digits >= 7


def test_a_runaway_bias_is_an_end():
    assert (
        "infinite bias"
        in replica.threshold("capacity", Perceptron("-1,0,1", 0.32, output_level=0.32, **BIASED), beta=1.3).note[0]
    )
    model = Perceptron(margin=0.78, output_level=0.31, mean_weight=-0.05, **BIASED)
    assert "bias is infinite" in replica.local_entropy(model, alpha=0.1915, distance=0.115, beta=1.4, rsb=0).note[0]


@pytest.mark.parametrize(
    ("model", "alpha", "distance"),
    [(Perceptron(range(-4, 5), 0.194), 0.1761, 0.0878), (symmetric("0,1", 0.695), 0.7492, 0.00126)],
    ids=["delta diverges", "the centre empties"],
)
def test_a_tight_tolerance_does_not_carry_a_curve_off_the_bound(model, alpha, distance):
    loose, tight = (
        replica.coupled(model, alpha=alpha, y="inf", distance=distance, tolerance=tolerance).iloc[0]
        for tolerance in (1e-8, 1e-12)
    )
    assert loose.status == tight.status == "saturated" and loose.local_entropy == tight.local_entropy


def test_a_centre_that_loses_its_polarisation_goes_on_without():
    model = Perceptron("-1,-.6,-.2,.2,.6,1", 1.24, "symmetric")
    table = replica.coupled(model, alpha=2.386, y="inf", distance=[0.04, 0.0452, 0.0453, 0.1296])
    assert set(table.status) == {"ok"} and list(table.q0 > 1e-9) == [True, True, False, False]
    rise = table.local_entropy[2] - table.local_entropy[1]
    assert rise == approx(1e-4 * table.pull[1:3].mean(), rel=1e-4)


@pytest.mark.parametrize(
    ("weights", "margin", "alpha", "distance"),
    [(np.arange(-4, 5), 0.589, 0.8355, 0.1165), (np.arange(-3.5, 4), 0.315, 0.9125, 0.0073)],
    ids=["odd", "even"],
)
def test_among_many_levels_a_tight_centre_satisfies_every_pattern(weights, margin, alpha, distance):
    model = symmetric(weights.tolist(), margin)
    loaded, light = (replica.coupled(model, alpha=load, y="inf", distance=distance).iloc[0] for load in (alpha, 0.1))
    price = (alpha - 0.1) * log_inside(margin, 2 * distance)
    assert loaded.local_entropy == approx(light.local_entropy + price, abs=1e-8)


def test_rounding_does_not_lift_a_value_above_the_bound():
    question = {"alpha": 3.3211839206921003, "beta": 13.28, "y": "inf", "distance": 0.0017774478615420997}
    loose, tight = (
        replica.coupled(Perceptron("-1,0,1", -0.491), tolerance=tolerance, **question).local_entropy[0]
        for tolerance in (1e-8, 1e-12)
    )
    assert tight == approx(loose, abs=1e-9)


LOPSIDED = Perceptron("-1.1,-1,-0.3,1.7,2.1,2.7", 0.649, "symmetric", **BIASED)


def test_where_the_mean_weights_may_change_sign_the_slope_is_twice_gamma():
    table = replica.local_entropy(LOPSIDED, alpha=0.64, reference="solution", y=20, distance=[0.549, 0.551])
    potential = table.local_entropy + table.external_entropy / 20
    assert potential[1] - potential[0] == approx(0.002 * table.gamma.sum(), rel=1e-3)


@pytest.mark.parametrize("tolerance", [1e-8, 1e-12])
def test_a_marginal_student_at_the_spinodal_is_not_unstable(tolerance):
    model = Perceptron("-1.1,-0.6,0.2,1.9,2.2,2.4", output_level=0.339, teacher=True, **BIASED)
    row = replica.threshold("spinodal", model, tolerance=tolerance).iloc[0]
    assert row.status == "ok" and row.replicon == approx(0, abs=1e-6)


def test_a_change_of_sign_in_the_mean_of_the_references_is_not_taken_for_a_fold():
    model = symmetric("-1.2,-0.4,2.2", 0.434)
    row = replica.local_entropy(model, alpha=0.3, reference="solution", y=5, distance=0.0076).iloc[0]
    assert row.status in ("ok", "failed")


def test_a_faint_coupling_to_a_warm_reference_is_a_parabola():
    model, question = Perceptron("-1.8,-1.7,-1.6,-1.3,-1,0.7,1.9,2.3"), {"alpha": 1.726, "beta": 4.69}
    typical = replica.entropy(model, **question).iloc[0]
    inside = 1e-3
    question["distance"] = (typical.Q - typical.q0) / 2 - inside
    row = replica.franz_parisi(model, **question).iloc[0]
    assert typical.free_entropy - row.local_entropy == approx(row.gamma * inside, rel=0.05)
    weighted = replica.local_entropy(model, reference="solution", y=50, **question).iloc[0]  # its start is fainter
    assert weighted.local_entropy == approx(typical.free_entropy, abs=1e-8)
