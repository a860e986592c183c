"""A threshold is the least over every branch, and a state is the dominant one: each against something independent."""

import math
from dataclasses import replace

import numpy as np
import pytest
from audit import CHECKS, Audit, window
from pytest import approx
from scipy.optimize import brentq, minimize_scalar
from scipy.special import erf, log_ndtr, ndtr, owens_t

import replica
from replica import Loss, Perceptron

STUDENT = Perceptron(teacher=True)


def symmetric(margin, weights="binary"):
    return Perceptron(weights, margin, "symmetric")


def one(name, model=None, **keywords):
    return replica.threshold(name, model, **keywords).iloc[0]


@pytest.mark.parametrize(
    ("index", "kinds"), [*((i, ()) for i in (1, 3, 4, 5, 6, 7)), (0, ["noise"]), (1, ["activation"])]
)
def test_the_commands_do_not_contradict_each_other(index, kinds):
    audit = Audit(1, index, most_levels=3, kinds=kinds)
    assert [each for check in CHECKS for each in getattr(audit, check)()] == [], str(audit)
    assert audit.failures == [], str(audit)


def test_the_row_names_the_other_minima():
    assert "also alpha = 0.655421 at distance 0.00557" in one("overlap-gap", symmetric(0.5), y=8).note
    assert "also alpha = 0.677276" in one("dense", symmetric(0.54)).note
    assert one("dense").note == ""


def test_many_replicas_of_a_ternary_student_stay_on_their_branch():
    model = Perceptron("-1,0,1", teacher=True)
    line = one("overlap-gap", model, y=14)
    below, above = replica.coupled(
        model, alpha=line.alpha * np.array([0.999, 1.001]), y=14, distance=line.distance
    ).free_entropy
    assert below > 0 > above and line.alpha < one("capacity", model).alpha


@pytest.mark.parametrize(("model", "beta"), [(Perceptron(range(4)), None), (symmetric(0.5), None), (None, 2.0)])
def test_with_no_y_the_overlap_gap_is_the_least_over_y(model, beta):
    least = one("overlap-gap", model, beta=beta)
    around = replica.threshold("overlap-gap", model, beta=beta, y=[2, least.y - 1, least.y, least.y + 1])
    assert least.status == "ok" and around.alpha.idxmin() == 2 and around.alpha[2] == approx(least.alpha, abs=1e-9)


def test_groups_choose_among_pairs_of_distances():
    row = one("overlap-gap", symmetric(0.5), y=4, groups=3)
    plain = replica.threshold("overlap-gap", symmetric(0.5), y=[3, 4, 12])
    assert row.alpha < plain.alpha.min() and "lowest of 2" in row.note and row.group_distance > 10 * row.distance


def test_a_warm_pair_has_the_entropy_of_a_bivariate_gaussian():
    alpha, beta, distance = 0.82, 5.0, 0.004
    row = replica.coupled(alpha=alpha, beta=beta, y=2, distance=distance).iloc[0]
    z = np.linspace(-9, 9, 2001)
    x, share = z * math.sqrt(row.q0 / (1 - row.q0)), np.exp(-z * z / 2) / np.exp(-z * z / 2).sum()
    split = 2 * owens_t(x, math.sqrt(distance / (1 - row.q0 - distance)))  # the chance that only the first is wrong
    odds = np.array([ndtr(x) - split, 2 * split * math.exp(-beta), (ndtr(-x) - split) * math.exp(-2 * beta)])
    assert row.energy == approx(alpha * share @ (np.arange(3) @ odds / odds.sum(axis=0)) / 2, abs=1e-10)
    assert row.entropy == approx(row.free_entropy / 2 + beta * row.energy, abs=1e-12)


def test_warm_replicas_may_freeze_as_one_before_any_gap_opens():
    row = one("overlap-gap", y=2, beta=1)
    assert row.distance == 0 and row.alpha == approx(one("capacity", beta=2).alpha, abs=1e-8)


def test_with_a_step_of_breaking_a_warm_overlap_gap_never_rises_with_y():
    loads = replica.threshold("overlap-gap", y=[4, 5, 5.2, 6, 9], beta=3, rsb=1).alpha
    assert (np.diff(loads) < 1e-9).all() and loads[3] == approx(loads[4], abs=1e-9) and loads[2] - loads[3] < 1e-5


@pytest.mark.parametrize("margin", [0.05, 0.1])
def test_in_a_narrow_window_the_centre_is_in_the_middle_of_every_pattern(margin):
    """So the local entropy is H(d) + α ln P(|u| < κ), where u has the variance V = 4d(1 − d)."""

    def count(V):
        d = (1 - math.sqrt(1 - V)) / 2
        return -d * math.log(d) - (1 - d) * math.log1p(-d)

    def price(V):
        return -math.log(erf(margin / math.sqrt(2 * V)))

    def decoupled(V):
        root, x = math.sqrt(1 - V), margin / math.sqrt(2 * V)
        return math.atanh(root) / (2 * root) * V * erf(x) * math.sqrt(math.pi) * math.exp(x * x) / x

    for name, load in (("dense", decoupled), ("overlap-gap", lambda V: count(V) / price(V))):
        least = minimize_scalar(load, bounds=(margin**2 / 10, 5 * margin**2), options={"xatol": 1e-12})
        row = one(name, symmetric(margin))
        assert row.status == "ok" and row.alpha == approx(least.fun, abs=max(row.error, 1e-9)) and row.error < 1e-7


def test_the_transition_is_where_a_student_turns_metastable():
    lines = replica.phase_diagram(STUDENT, over="temperature", values=[0.3, 2]).set_index(["temperature", "threshold"])
    assert lines.alpha[0.3, "transition"] < lines.alpha[0.3, "capacity"] < lines.alpha[0.3, "spinodal"]
    for temperature in (0.3, 2):
        loads = lines.alpha[temperature, "transition"] * np.array([0.999, 1, 1.001])
        table = replica.entropy(STUDENT, alpha=loads, beta=1 / temperature)
        assert table.free_entropy[1] == approx(0, abs=1e-8) and list(table.status[::2]) == ["ok", "unphysical"]
    assert one("transition", STUDENT).alpha == approx(one("capacity", STUDENT).alpha, abs=1e-9)
    assert "metastable" in replica.local_entropy(STUDENT, alpha=1.4, beta=1 / 0.3, distance=0.05).note[0]


def test_a_slight_margin_costs_the_teacher_its_own_errors():
    margin, beta = 1e-6, 2.0
    cost = beta * erf(margin / math.sqrt(2))
    model = Perceptron(margin=margin, teacher=True)
    exact = brentq(
        lambda alpha: replica.entropy(model, alpha=alpha, beta=beta).free_entropy[0] + alpha * cost, 1.5, 1.6
    )
    assert one("transition", model, beta=beta).alpha == approx(exact, abs=1e-8)


def test_at_a_negative_margin_the_student_jumps_to_a_state_near_the_teacher():
    model = Perceptron(margin=-0.1, teacher=True)
    line = one("transition", model)
    below, above, beyond = replica.entropy(model, alpha=line.alpha * np.array([0.999, 1.001, 1.3])).itertuples()
    assert below.status == "ok" and above.entropy > 0 and "closer to the teacher" in above.note
    assert beyond.status == "ok" and 0 < beyond.entropy < below.entropy and beyond.generalization_error < 0.03


def test_a_student_with_a_close_pair_learns_in_two_jumps():
    model = Perceptron("0,2.3,2.6", teacher=True)
    between = replica.entropy(model, alpha=3).iloc[0]
    assert one("transition", model).alpha < 3 < one("capacity", model).alpha
    assert (
        between.status == "ok" and between.q0 == approx(between.R, abs=1e-7) and between.entropy < 2 / 3 * math.log(2)
    )


def test_small_weights_take_over_with_biased_labels_too():
    """Few weights leave 0, so a bound is the best of independent ones, which the annealed count gives."""
    model, alpha, beta = Perceptron("0,1,2", -0.214, input_level=0.2, output_level=0.146), 3.5678, 2.31
    row, share = replica.entropy(model, alpha=alpha, beta=beta).iloc[0], 0.005
    sparse = -share * math.log(share) - (1 - share) * math.log1p(-share) + alpha * log_ndtr(0.214 / math.sqrt(share))
    assert row.status == "ok" and row.Q < 0.01 and row.free_entropy > sparse - 1e-4 > 0


def test_zeros_that_pay_for_their_errors_do_not_fill_a_gap():
    model = Perceptron("0,1", 0.2525, window(2.05))
    line = one("dense", model, beta=8.28)
    row = replica.local_entropy(model, alpha=1.01 * line.alpha, beta=8.28, distance=line.V / 4).iloc[0]
    assert row.status == "no-solution" and "in the gap" in row.note


def test_a_smooth_loss_has_an_overlap_gap_of_its_own_replicas():
    hinge = Perceptron(constraint=Loss(lambda u: 40 * np.maximum(-u, 0), steps=[0]))
    line = one("overlap-gap", hinge, y=4)
    row = replica.coupled(hinge, alpha=line.alpha, y=4, distance=line.distance * np.array([0.9, 1, 1.1]))
    assert row.entropy[1] == approx(0, abs=1e-8) and row.entropy[1] < min(row.entropy[0], row.entropy[2])


def test_a_threshold_does_not_count_where_a_reference_of_zeros_does_better():
    slight, ample = Perceptron("-1,0,1", -0.01), Perceptron("-1,0,1", -0.308)
    assert one("dense", slight).alpha == approx(one("dense", Perceptron("-1,0,1")).alpha, rel=0.03)
    assert one("dense", ample).status == one("overlap-gap", ample, y=4).status == "no-solution"
    assert "all its weights 0" in replica.local_entropy(ample, alpha=1.86, distance=3e-4).note[0]
    assert "all 0 dominate" in replica.coupled(ample, alpha=1.86, y=50, distance=6e-4).note[0]


def test_biased_clusters_start_with_no_overlap_with_their_teacher():
    model = Perceptron(range(-3, 4), input_level=0.2, output_level=0.178, teacher=True)
    line = one("dense", model)
    assert line.status == "ok" and 0.9 < line.alpha / one("capacity", model).alpha < 1


@pytest.mark.parametrize(
    ("model", "alpha"),
    [
        (Perceptron("-2,-1,-0.1,0.1,1,2", -0.1), 1.6),
        (symmetric(4, "-3,-0.1,0.1,3"), 0.6),
        (symmetric(0.6, "-1.7,-1.3,-1.1,-0.9,-0.5,-0.2,0.2,0.5,0.9,1.1,1.3,1.7"), 1.516),
        (Perceptron("-2.5,-2.4,2.4,2.5", -0.21, teacher=True), 2.61),
    ],
)
def test_the_largest_margin_and_the_capacity_belong_to_the_state_that_lasts_longer(model, alpha):
    margin = replica.franz_parisi(model, alpha=alpha, distance=0, reference_margin="max").reference_margin[0]
    assert one("capacity", replace(model, margin=margin)).alpha == approx(alpha, abs=1e-7)


def test_the_scan_goes_on_beyond_distances_at_which_a_student_jumps_first():
    model = Perceptron(margin=-0.087, teacher=True)
    line = one("overlap-gap", model, y=46)
    entropies = replica.coupled(
        model, alpha=0.9999 * line.alpha, y=46, distance=np.geomspace(1e-6, 0.12, 30)
    ).free_entropy
    assert line.distance > 0.01 and "also alpha" in line.note and entropies.min() > 0


def test_a_cluster_of_small_norm_that_the_curve_passes_above_is_no_threshold():
    model = Perceptron("-2.2,-0.1,0.1,2.2", -0.234)
    line = one("dense", model, beta=5.58)
    near = replica.local_entropy(model, alpha=0.65, beta=5.58, distance=[0.0045, 0.0052, 0.006])
    assert (near.gamma > 0.5).all() and line.status == "ok" and line.alpha > 0.65


def test_no_margin_is_the_largest_where_the_teacher_outlasts_its_student():
    row = replica.franz_parisi(Perceptron(margin=-0.1, teacher=True), alpha=1.475, distance=0.1, reference_margin="max")
    assert row.status[0] == "no-solution" and "only the teacher remains" in row.note[0]


@pytest.mark.parametrize("margin", [1, 1.5])
def test_a_cluster_as_wide_as_all_solutions_opens_no_gap(margin):
    free, solution = (one("dense", symmetric(margin), reference=reference) for reference in ("free", "solution"))
    assert solution.V < 0.02 and 1 < solution.alpha / free.alpha < 1.01


def test_where_zeros_hide_the_bottom_of_a_valley_the_least_load_is_at_their_edge():
    model = Perceptron("-1,0,1", -0.088)
    line = one("overlap-gap", model, y=14)
    tighter, there, wider = replica.coupled(
        model, alpha=line.alpha, y=14, distance=line.distance * np.array([0.99, 1, 1.01])
    ).itertuples()
    assert line.reason == "zeros" and there.free_entropy == approx(0, abs=1e-8)
    assert tighter.free_entropy < 0 < wider.free_entropy and "all 0" in tighter.note and "all 0" not in wider.note


def test_the_edge_of_the_zeros_stays_where_their_best_bias_is_a_narrow_peak():
    model = Perceptron("-1,0,1", -0.0975, window(2.38), input_level=0.2, output_level=0.163)
    line = one("overlap-gap", model, beta=1.75, y=12)
    distances = line.distance * np.array([*np.linspace(0.7, 0.99, 8), 1.01])
    curve = replica.coupled(model, alpha=line.alpha, beta=1.75, y=12, distance=distances)
    assert list(curve.note.str.contains("all 0")) == [True] * 8 + [False]


def test_a_valley_that_the_zeros_hide_whole_is_no_failure():
    assert one("overlap-gap", Perceptron("-1,0,1", -0.286)).reason == "none"


def test_a_valley_between_two_points_of_the_scan_shows_in_their_slopes():
    model = Perceptron(range(-2, 3), -0.2405, window(3.66))
    line = one("overlap-gap", model, y=9)
    around = replica.coupled(model, alpha=line.alpha, y=9, distance=line.distance * np.array([0.8, 0.95, 1, 1.05]))
    assert around.free_entropy.idxmin() == 2 and around.free_entropy[2] == approx(0, abs=1e-8)


def test_a_minimum_on_a_sheet_that_does_not_dominate_is_no_threshold():
    model = Perceptron(np.linspace(-1, 1, 4).tolist(), -0.041, input_level=0.2, output_level=0.446, teacher=True)
    line = one("overlap-gap", model, y=48)
    assert (line.status, line.reason) == ("failed", "rival")


def test_a_valley_that_has_come_out_from_behind_the_zeros_is_lower_than_their_edge():
    model = Perceptron("0,1", -0.0995, window(1.45))
    least, fixed = (one("overlap-gap", model, beta=17.15, y=y) for y in (None, 4))
    assert least.y == 4 and least.alpha == approx(fixed.alpha, abs=1e-8) and least.reason != "zeros"
