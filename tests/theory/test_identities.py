"""Relations that the exact theory obeys, and so tie one ensemble, or one option, to another."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from pytest import approx
from scipy.integrate import quad
from scipy.optimize import minimize_scalar
from scipy.special import entr, ndtr, ndtri

import replica
from replica import Constraint, Loss, Perceptron

BINARY, SPHERE, STUDENT = Perceptron(), Perceptron("spherical"), Perceptron(teacher=True)
BIASED = Perceptron("0,1,2", input_level=0.2, output_level=0.3)
MODELS = {
    "binary": BINARY,
    "uneven": Perceptron("-1,0,2", margin=0.2),
    "biased": BIASED,
    "fixed mean": replace(BIASED, mean_weight=0.8),
    "teacher": STUDENT,
    "biased teacher": replace(BIASED, teacher=True),
    "symmetric": Perceptron(constraint="symmetric", margin=0.8),
    "spherical": SPHERE,
    "spherical teacher": replace(SPHERE, teacher=True),
}
every_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
DISCRETE = {name: model for name, model in MODELS.items() if not model.spherical}
discrete_models = pytest.mark.parametrize("model", DISCRETE.values(), ids=DISCRETE)

around_solution = partial(replica.local_entropy, reference="solution")
PROFILES = {
    "free reference": replica.local_entropy,
    "free reference, y = 2": partial(replica.local_entropy, y=2, rsb=0),
    "solution reference": partial(around_solution, y=2),
    "franz-parisi": replica.franz_parisi,
    "coupled": partial(replica.coupled, y=3),
}
every_profile = pytest.mark.parametrize("profile", PROFILES.values(), ids=PROFILES)


def one(table):
    (row,) = table.itertuples()
    return row


def mixing(d):
    return entr(d) + entr(1 - d)


@every_model
def test_one_coupled_replica_is_a_typical_solution(model):
    typical = one(replica.entropy(model, alpha=0.4))
    for row in replica.coupled(model, alpha=0.4, y=1, distance=[0.02, 0.1]).itertuples():
        assert (row.free_entropy, row.q0) == approx((typical.entropy, typical.q0), abs=1e-8)


@discrete_models
def test_at_y_1_a_free_reference_only_adds_its_own_count(model):
    """With ±1 weights, every solution has as many references; otherwise no solution has more than the bound."""
    typical = one(replica.entropy(model, alpha=0.4))
    row = one(replica.local_entropy(model, alpha=0.4, distance=0.05, y=1, rsb=0))
    count = row.local_entropy + row.external_entropy - typical.entropy
    if model.weights == (-1, 1):
        assert (count, row.q0) == approx((mixing(0.05), typical.q0), abs=1e-8)
    else:
        assert 0 < count < replica.local_entropy(replace(model, mean_weight=None), alpha=0, distance=0.05).bound[0]


@every_model
def test_a_solution_and_one_neighbour_are_two_coupled_replicas(model):
    pair = one(around_solution(model, alpha=0.4, distance=0.06, y=1))
    two = one(replica.coupled(model, alpha=0.4, distance=0.06, y=2))
    assert (pair.reference_q, pair.S0, pair.q0, pair.S) == approx((two.q0, two.q0, two.q0, two.q1), abs=1e-7)
    if not model.spherical:
        assert pair.local_entropy + pair.external_entropy == approx(two.free_entropy, abs=1e-8)


@discrete_models
def test_the_franz_parisi_reference_is_a_typical_solution(model):
    row, typical = one(replica.franz_parisi(model, alpha=0.4, distance=0.06)), one(replica.entropy(model, alpha=0.4))
    assert (row.external_entropy, row.reference_q) == approx((typical.entropy, typical.q0), abs=1e-8)
    if model.teacher:
        assert row.reference_generalization_error == approx(typical.generalization_error, abs=1e-8)


@every_model
def test_franz_parisi_peaks_at_the_distance_between_typical_solutions(model):
    typical = one(replica.entropy(model, alpha=0.4))
    row = one(replica.franz_parisi(model, alpha=0.4, distance=(1 - 1e-4) * (typical.Q - typical.q0) / 2))
    assert row.local_entropy == approx(typical.entropy, abs=3e-8)


@every_model
@pytest.mark.parametrize("name", ["free reference", "franz-parisi"])
def test_the_slope_is_twice_gamma(model, name):
    profile = replica.franz_parisi if model.spherical else PROFILES[name]
    table = profile(model, alpha=0.45, distance=[0.06 - 1e-5, 0.06, 0.06 + 1e-5], tolerance=1e-10)
    assert (table.local_entropy[2] - table.local_entropy[0]) / 2e-5 == approx(2 * table.gamma[1], abs=1e-6)


@pytest.mark.parametrize("profile", [partial(replica.local_entropy, rsb=0), around_solution], ids=["free", "solution"])
def test_auto_finds_the_zero_of_the_external_entropy(profile):
    table = profile(alpha=0.7, distance=[0.03 - 1e-5, 0.03, 0.03 + 1e-5], y="auto")
    assert list(table.external_entropy) == approx([0, 0, 0], abs=1e-7)
    assert (table.local_entropy[2] - table.local_entropy[0]) / 2e-5 == approx(2 * table.gamma[1], abs=1e-5)


def test_a_warm_reference_that_is_a_solution_runs_out_at_y_auto():
    assert around_solution(alpha=0.7, distance=0.03, beta=6).external_entropy[0] == approx(0, abs=1e-7)


@pytest.mark.parametrize("model", ["fixed mean", "biased teacher"])
@pytest.mark.parametrize("name", ["free reference, y = 2", "solution reference", "coupled"])
def test_the_local_entropy_is_the_derivative_of_the_total_by_y(name, model):
    table = PROFILES[name](MODELS[model], alpha=0.4, distance=0.06, y=[2 - 1e-3, 2, 2 + 1e-3], tolerance=1e-10)
    total = table.external_entropy + table.y * table.local_entropy
    assert (total[2] - total[0]) / 2e-3 == approx(table.local_entropy[1], abs=1e-6)


@pytest.mark.parametrize("profile", [partial(replica.local_entropy, rsb=0), replica.local_entropy, replica.coupled])
def test_large_y_approaches_infinite_y(profile):
    large, larger, limit = profile(alpha=0.6, distance=0.05, y=[300, 3000, "inf"]).local_entropy
    assert abs(larger - limit) < min(abs(large - limit) / 8, 1e-4)


@discrete_models
def test_no_local_entropy_exceeds_the_count_or_the_equilibrium(model):
    table = replica.local_entropy(model, alpha=0.45, distance=[1e-4, 3e-3, 0.03, 0.1, 0.2])
    assert set(table.status) <= {"ok", "saturated"}
    assert all(table.local_entropy <= np.minimum(table.bound, replica.entropy(model, alpha=0.45).entropy[0]) + 1e-9)


def test_infinitely_many_replicas_saturate_at_the_count_around_their_centre():
    """Each differs from it in a share p of its weights, and so from another in 2p(1 − p)."""
    row = one(replica.coupled(alpha=0.7, y="inf", distance=2 * 1e-4 * (1 - 1e-4)))
    assert (row.status, row.local_entropy) == ("saturated", approx(mixing(1e-4), abs=1e-10))


def test_denser_references_have_more_neighbours():
    ask = {"alpha": 0.6, "distance": 0.05}
    tables = [
        replica.franz_parisi(**ask),
        around_solution(**ask, y=[1, 3]),
        replica.local_entropy(**ask),
        replica.local_entropy(**ask, rsb=0),
    ]
    assert all(np.diff(np.concatenate([table.local_entropy for table in tables])) > 0)


@pytest.mark.parametrize("profile", [*list(PROFILES.values())[:4], around_solution])
def test_with_no_patterns_the_local_entropy_is_a_count(profile):
    distances = np.array([1e-4, 0.1, 0.5, 0.8])
    assert list(profile(alpha=0, distance=distances).local_entropy) == approx(mixing(distances), abs=1e-8)


def test_with_no_patterns_the_entropies_are_volumes():
    assert replica.entropy(Perceptron("0,1,5"), alpha=0).entropy[0] == approx(math.log(3), abs=1e-10)
    assert replica.entropy(SPHERE, alpha=0).entropy[0] == approx(math.log(2 * math.pi * math.e) / 2, abs=1e-10)
    held = Perceptron(input_level=0.5, mean_weight=0.6)
    assert replica.entropy(held, alpha=0).entropy[0] == approx(mixing(0.2), abs=1e-10)
    assert replica.coupled(alpha=0, y=2, distance=0.1).free_entropy[0] == approx(math.log(2) + mixing(0.1), abs=1e-9)
    around = replica.stochastic(alpha=0, beta=2, norm=0.5, distance=0.1)
    assert around.local_entropy[0] == approx(mixing(0.1), abs=1e-8)
    cap = math.log(2 * math.pi * math.e * (1 - 0.8**2)) / 2
    assert replica.franz_parisi(SPHERE, alpha=0, distance=0.1).local_entropy[0] == approx(cap, abs=1e-9)
    # From the middle of three levels, a share 4d of the weights moves, either way.
    ternary = replica.local_entropy(Perceptron("0,1,2"), alpha=0, distance=0.05).local_entropy[0]
    assert ternary == approx(mixing(0.2) + 0.2 * math.log(2), abs=1e-9)


@every_profile
@pytest.mark.parametrize("c", [1e-3, 50.0])
def test_scaling_the_weights_changes_no_entropy(profile, c):
    def ask(c):
        return one(profile(Perceptron([-c, 0, 2 * c], margin=0.2 * c), alpha=0.5, distance=0.06 * c * c))

    assert ask(c).local_entropy == approx(ask(1.0).local_entropy, abs=2e-8)


@pytest.mark.parametrize("name", list(PROFILES)[:3])
def test_binary_curves_are_symmetric_about_one_half_if_the_reference_can_be_flipped(name):
    model = MODELS["symmetric"] if name == "solution reference" else BINARY
    near, far = PROFILES[name](model, alpha=0.6, distance=[0.07, 0.93]).itertuples()
    assert (far.local_entropy, -far.gamma) == approx((near.local_entropy, near.gamma), abs=1e-7)


@every_profile
def test_a_free_threshold_absorbs_the_input_level_and_a_mean_held_at_its_free_value(profile):
    """±1 weights have mean 0 by symmetry."""
    free = Perceptron(input_level=0.1, output_level=0.3)
    models = [free, replace(free, input_level=0.7), replace(free, output_level=0.7), replace(free, mean_weight=0)]
    first, *others = profile(models, alpha=0.5, distance=0.08).local_entropy
    assert others == approx([first] * 3, abs=1e-8)


def test_the_free_mean_weight_is_the_best_one():
    def entropy(mean):
        return replica.entropy(replace(BIASED, mean_weight=mean), alpha=0.6).entropy[0]

    best = minimize_scalar(lambda mean: -entropy(mean), bounds=(0.5, 1.5), options={"xatol": 1e-6})
    assert replica.entropy(BIASED, alpha=0.6).entropy[0] == approx(-best.fun, abs=1e-9)


def values_across_the_theory(model, **keywords):
    found = [replica.entropy(model, alpha=0.5, **keywords).entropy[0]]
    found += [replica.threshold(name, model, **keywords).alpha[0] for name in ("capacity", "dense")]
    return found + [each(model, alpha=0.5, distance=0.08, **keywords).local_entropy[0] for each in PROFILES.values()]


@pytest.mark.parametrize(
    ("own", "built_in", "keywords"),
    [
        (Perceptron(constraint=Constraint(lambda u: u > 0.1, [0.1]), margin=0.1), Perceptron(margin=0.2), {}),
        (Perceptron(constraint=Constraint(lambda u: abs(u) < 0.8, [-0.8, 0.8])), MODELS["symmetric"], {}),
        (Perceptron(constraint=Loss(lambda u: 8.0 * (u < 0), [0])), BINARY, {"beta": 8.0}),
        (BINARY, BINARY, {"beta": 200.0}),
    ],
    ids=["own half-space", "own window", "own error count", "large beta"],
)
def test_two_ways_to_pose_one_model_agree(own, built_in, keywords):
    assert values_across_the_theory(own) == approx(values_across_the_theory(built_in, **keywords), abs=2e-8)


def test_a_quadratic_loss_on_the_sphere_has_a_closed_form():
    alpha, beta, margin = 0.7, 2.0, 0.5

    def action(q):
        stretch = 1 + beta * (1 - q)
        entropic = 1 / (1 - q) + math.log(2 * math.pi * (1 - q))
        return (entropic - alpha * (math.log(stretch) + beta * (q + margin**2) / stretch)) / 2

    best = minimize_scalar(action, bounds=(0, 0.99), options={"xatol": 1e-10})
    model = Perceptron("spherical", margin, Loss(lambda u: u * u / 2))
    row = one(replica.entropy(model, alpha=alpha, beta=beta))
    assert (row.free_entropy, row.q0) == (approx(best.fun, abs=1e-9), approx(best.x, abs=1e-6))


@pytest.mark.parametrize("model", [BINARY, BIASED, SPHERE], ids=["binary", "biased", "spherical"])
def test_the_energy_is_minus_the_derivative_by_beta(model):
    table = replica.entropy(model, alpha=0.9, beta=[2 - 1e-4, 2, 2 + 1e-4])
    assert (table.free_entropy[0] - table.free_entropy[2]) / 2e-4 == approx(table.energy[1], abs=1e-7)
    assert table.entropy[1] == approx(table.free_entropy[1] + 2 * table.energy[1], abs=1e-10)


def test_the_frozen_phase_keeps_the_values_of_the_freezing_line():
    cold, colder, ground = replica.entropy(alpha=1.0, beta=[8, 16, "inf"], rsb=1).itertuples()
    critical = one(replica.entropy(alpha=1.0, beta=8 * cold.m1))
    assert (critical.entropy, colder.m1, ground.m1) == approx((0, cold.m1 / 2, 0), abs=1e-8)
    assert [row.energy for row in (cold, colder, ground)] == approx([critical.energy] * 3, abs=1e-8)
    assert replica.threshold("capacity", beta=8 * cold.m1).alpha[0] == approx(1, abs=1e-7)


@pytest.mark.parametrize("rsb", [1, 3])
def test_where_symmetry_holds_breaking_collapses_onto_it(rsb):
    symmetric, broken = one(replica.entropy(alpha=0.5)), one(replica.entropy(alpha=0.5, rsb=rsb))
    assert (broken.entropy, broken.q0, broken.q1) == approx((symmetric.entropy, symmetric.q0, symmetric.q0), abs=1e-10)
    assert broken.status == "ok"


@pytest.mark.parametrize("margin", [-0.5, 0.0, 1.0])
def test_gardners_capacity(margin):
    inverse = quad(lambda t: (t + margin) ** 2 * math.exp(-t * t / 2) / math.sqrt(2 * math.pi), -margin, math.inf)[0]
    assert replica.threshold("capacity", replace(SPHERE, margin=margin)).alpha[0] == approx(1 / inverse, abs=1e-8)


def test_many_levels_approach_the_spherical_capacity():
    models = [Perceptron(np.linspace(-1, 1, levels)) for levels in (4, 16, 64)]
    deficits = 2 - replica.threshold("capacity", models).alpha.to_numpy()
    assert deficits[0] > 2 * deficits[1] > 4 * deficits[2] > 0


@pytest.mark.parametrize("weights", ["binary", "0,1,2", "-1,0,1", "spherical"])
def test_a_student_with_the_teachers_prior_cannot_tell_it_from_another_student(weights):
    row = one(replica.entropy(Perceptron(weights, teacher=True), alpha=0.7))
    assert math.isclose(row.R, row.q0, abs_tol=1e-8)


def test_the_generalization_error_with_a_bias_is_the_chance_that_two_fields_disagree():
    model = Perceptron(input_level=0.2, output_level=0.2, teacher=True)
    row, edge = one(replica.entropy(model, alpha=0.7)), -ndtri(0.2)

    def disagreement(t):
        side = 1 if t > edge else -1
        return math.exp(-t * t / 2) * ndtr(-side * (row.R * t + row.bias) / math.sqrt(1 - row.R**2))

    exact = quad(disagreement, -10, 10, points=[edge])[0] / math.sqrt(2 * math.pi)
    assert row.generalization_error == approx(exact, abs=1e-9)


def test_such_a_student_becomes_unstable_at_its_spinodal():
    spinodal, instability = (replica.threshold(name, STUDENT).alpha[0] for name in ("spinodal", "instability"))
    assert instability == approx(spinodal, abs=1e-7)


def test_a_spherical_student_learns_as_0_625_over_alpha():
    """Györgyi and Tishby, 1990."""
    row = one(replica.entropy(MODELS["spherical teacher"], alpha=300))
    assert 300 * row.generalization_error == approx(0.625, abs=0.005)


def test_each_threshold_is_where_its_ensemble_says():
    assert replica.entropy(alpha=replica.threshold("instability").alpha).replicon[0] == approx(0, abs=1e-8)
    gap = one(replica.threshold("overlap-gap", y=3))
    touching = one(replica.coupled(alpha=gap.alpha, y=3, distance=gap.distance))
    assert (touching.free_entropy, touching.pull) == approx((0, 0), abs=1e-6)
    dense = replica.threshold("dense").alpha[0]
    below, above = (
        replica.local_entropy(alpha=dense + shift, distance=np.geomspace(1e-3, 2e-3, 15)) for shift in (-2e-4, 2e-4)
    )
    assert set(below.status) == {"ok"} and 0 < below.gamma.min() < 0.05
    assert "no-solution" in set(above.status)


def test_the_largest_reference_margin_is_at_capacity():
    margin = replica.franz_parisi(alpha=0.5, distance=0.05, reference_margin="max").reference_margin[0]
    assert replica.threshold("capacity", Perceptron(margin=margin)).alpha[0] == approx(0.5, abs=1e-8)


def test_a_phase_diagram_holds_the_thresholds():
    table = replica.phase_diagram(over="margin", values=0.3)
    alone = [replica.threshold(name, Perceptron(margin=0.3)).alpha[0] for name in table.threshold]
    assert list(table.alpha) == approx(alone, abs=1e-9)
    assert alone == sorted(alone) and len(alone) == 3


@pytest.mark.parametrize("name", ["binary", "symmetric"])
def test_the_clipped_error_of_the_first_pattern(name):
    """Means of norm 1/3 are uniform, and overlap their signs by 1/2."""
    model, q, beta = MODELS[name], 1 / 3, 2.0

    def satisfied(mean, variance):
        above, below = (ndtr((mean - end) / math.sqrt(variance)) for end in (model.margin, -model.margin))
        return above if name == "binary" else below - above

    def weight(u):
        return math.exp(-u * u / (2 * q)) * satisfied(u, 1 - q) ** beta

    right = quad(lambda u: weight(u) * satisfied(u / (2 * q), 1 - 1 / (4 * q)), -6, 6)[0] / quad(weight, -6, 6)[0]
    row = one(replica.stochastic(model, alpha=0, beta=beta, norm=q))
    assert (row.free_entropy, row.clipped_error) == approx((math.log(2), 1 - right), abs=1e-8)


@pytest.mark.parametrize("model", [BINARY, STUDENT, Perceptron(input_level=0.2, output_level=0.3)])
@pytest.mark.parametrize(("name", "values"), [("norm", [0.9, 0.01, 0.5, 0.999]), ("beta", [300, 0.01, 4, 20])])
def test_stochastic_synapses_are_the_same_along_any_parameter(model, name, values):
    point = {"alpha": 0.55, "beta": 10, "norm": 0.7}
    curve = replica.stochastic(model, **point | {name: values})
    for i, value in enumerate(values):
        alone = replica.stochastic(model, **point | {name: value})
        assert list(alone.columns) == list(curve.columns)
        assert curve.iloc[i].to_dict() == approx(alone.iloc[0].to_dict(), abs=2e-8)


def test_around_clipped_weights_the_slope_is_twice_gamma():
    table = replica.stochastic(alpha=0.5, beta=5, norm=0.6, distance=[0.1 - 1e-4, 0.1, 0.1 + 1e-4])
    assert (table.local_entropy[2] - table.local_entropy[0]) / 2e-4 == approx(2 * table.gamma[1], abs=1e-5)
