"""Priors, noise, other teachers, named losses and constraints, and references that have their own."""

import math
from functools import partial

import numpy as np
import pytest
from pytest import approx
from scipy.integrate import quad
from scipy.special import log_ndtr

import replica
from replica import Constraint, Density, InputError, Loss, Perceptron

SPHERE = Perceptron("spherical")


def gaussian(w):
    return np.exp(-w * w / 2)


def one(ask, model=None, **keywords):
    return ask(model, **keywords).iloc[0]


@pytest.mark.parametrize("seed", range(6))
def test_nishimoris_identities_hold_with_a_prior_and_with_noise(seed):
    rng = np.random.default_rng(seed)
    values, p, noise = np.sort(rng.normal(size=3)), rng.dirichlet([3] * 3), rng.uniform(0, 0.3) * (seed > 0)
    labels = {"input_level": 0.3, "output_level": 0.35} if seed % 2 else {}
    model = Perceptron(values, prior=p, teacher=True, label_noise=noise, **labels)
    row = one(replica.entropy, model, alpha=0.5, beta="matched", conjugates=True)
    assert [row.q0, row.Q, row.q0_hat, row.Q_hat] == approx([row.R, p @ values**2, row.R_hat, 0], abs=1e-8)
    assert row.get("training_error", 0) == approx(noise, abs=1e-8)
    assert row.bayes_generalization_error < row.generalization_error
    if not labels:
        assert row.bayes_generalization_error == approx(math.acos(math.sqrt(row.R / row.Q)) / math.pi, abs=1e-8)


def test_only_a_student_that_matches_its_teacher_is_bayes_optimal():
    noisy = Perceptron(teacher=True, label_noise=0.1)
    table = replica.entropy(noisy, alpha=0.5, beta=[2.1972, 2.1])
    assert table.bayes_generalization_error.notna().tolist() == [True, False]
    for model in (noisy, Perceptron(teacher=True, margin=0.1), Perceptron(teacher=True, teacher_weights="-1,0,1")):
        assert "bayes_generalization_error" not in replica.entropy(model, alpha=0.5)


def test_a_prior_follows_the_order_of_its_values_and_drops_those_it_excludes():
    assert Perceptron("1,-1,0,2", prior="3,1,8,0") == Perceptron({-1: 1, 0: 8, 1: 3})


@pytest.mark.parametrize("student", ["binary", "spherical"])
def test_a_teacher_is_known_only_up_to_its_scale(student):
    ask = partial(one, replica.franz_parisi, alpha=0.6, distance=0.1)
    small, large = (ask(Perceptron(student, teacher=True, teacher_weights=w)) for w in ("0,1", "0,3"))
    assert [large.local_entropy, large.generalization_error, large.R] == approx(
        [small.local_entropy, small.generalization_error, 3 * small.R], abs=1e-8
    )


def test_a_teacher_that_the_student_can_copy_takes_over():
    copied = Perceptron(teacher=True, teacher_weights="-2,2")
    assert one(partial(replica.threshold, "transition"), copied).alpha == approx(1.24468399, abs=1e-8)


def test_an_even_constraint_learns_nothing_from_a_teacher():
    taught, random = (one(replica.entropy, Perceptron("binary", 1, "symmetric", teacher=t), alpha=1) for t in (1, 0))
    assert [taught.entropy, taught.generalization_error] == approx([random.entropy, 0.5], abs=1e-12)


@pytest.mark.parametrize("ask", [replica.entropy, partial(replica.franz_parisi, distance=0.1)])
def test_a_gaussian_density_at_the_norm_1_is_the_sphere_as_student_and_as_teacher(ask):
    sphere = one(ask, Perceptron("spherical", teacher=True, teacher_weights="-1,2"), alpha=0.8)
    density = one(ask, Perceptron(Density(gaussian, norm=1), teacher=True, teacher_weights="-1,2"), alpha=0.8)
    assert [density.q0, density.R, density.replicon] == approx([sphere.q0, sphere.R, sphere.replicon], abs=1e-8)
    first, second = (
        one(ask, Perceptron(teacher=True, teacher_weights=w), alpha=0.6) for w in ("spherical", Density(gaussian))
    )
    assert first.generalization_error == approx(second.generalization_error, abs=1e-8)


@pytest.mark.parametrize("margin", [0, 0.5])
def test_weights_of_one_sign_have_half_the_capacity(margin):
    gardner = 1 / quad(lambda z: (z + margin) ** 2 * gaussian(z) / math.sqrt(2 * math.pi), -margin, 12)[0]
    model = Perceptron(Density(gaussian, low=0, norm=1), margin)
    assert one(partial(replica.threshold, "capacity"), model).alpha == approx(gardner / 2, abs=1e-9)


@pytest.mark.parametrize(
    ("density", "entropy"),
    [(Density(low=1, high=4), math.log(3)), (Density(lambda w: np.exp(-abs(w - 0.3))), 1 + math.log(2))],
)
def test_with_no_patterns_a_density_has_its_differential_entropy(density, entropy):
    assert one(replica.entropy, Perceptron(density), alpha=0).entropy == approx(entropy, abs=1e-10)


@pytest.mark.parametrize(
    ("loss", "function"), [("linear", lambda v: max(v, 0)), ("quadratic", lambda v: max(v, 0) ** 2 / 2)]
)
@pytest.mark.parametrize(("constraint", "sign"), [("symmetric", 1), ("outside", -1)])
def test_an_even_named_loss_has_the_annealed_free_entropy_and_errors(loss, function, constraint, sign):
    def mass(low, high):
        return quad(lambda u: gaussian(u) * math.exp(-3 * function(sign * (u - 0.7))), low, high)[0] / math.sqrt(
            math.pi / 2
        )

    right, wrong = (mass(0, 0.7), mass(0.7, 12))[::sign]
    row = one(replica.entropy, Perceptron("binary", 0.7, constraint, loss=loss), alpha=0.4, beta=3)
    expected = [math.log(2) + 0.4 * math.log(right + wrong), wrong / (right + wrong)]
    assert [row.free_entropy, row.training_error] == approx(expected, abs=1e-9)


@pytest.mark.parametrize("ask", [replica.entropy, partial(replica.coupled, y=3, distance=0.05)])
def test_a_periodic_constraint_needs_only_the_steps_of_one_period(ask):
    own = Constraint(lambda u: np.sin(math.pi * u / 1.5) >= 0, steps=[0, 1.5, 3])
    few = Constraint(lambda u: own.function(u) & (abs(u) < 10.5), steps=np.arange(-7, 8) * 1.5)
    named, *others = ask(
        [Perceptron("binary", 1.5, "square-wave"), Perceptron(constraint=own), Perceptron(constraint=few)], alpha=0.5
    ).q0
    assert others == approx([named] * 2, abs=1e-9) and named > 0.01


def test_a_reference_with_the_solutions_own_loss_changes_nothing_and_a_colder_one_is_flatter():
    model, point = Perceptron(loss="cross-entropy", sharpness=1), {"alpha": 0.4, "distance": 0.05, "beta": 2}
    own = Loss(lambda u: np.logaddexp(0, -2 * u))
    plain, same = (one(replica.franz_parisi, model, **point, **more) for more in ({}, {"reference_loss": own}))
    assert same.local_entropy == approx(plain.local_entropy, abs=1e-9)
    table = replica.franz_parisi(alpha=0.4, distance=0.02, reference_loss="cross-entropy", reference_beta=[1, 3])
    assert table.local_entropy[1] > max(
        table.local_entropy[0], one(replica.franz_parisi, alpha=0.4, distance=0.02).local_entropy
    )
    reference = one(replica.entropy, Perceptron(loss="cross-entropy"), alpha=0.4, beta=3)
    assert table.reference_training_error[1] == approx(reference.training_error, abs=1e-8)


def test_the_max_margin_threshold_is_where_the_curve_around_that_margin_first_falls():
    line = one(partial(replica.threshold, "dense"), reference="max-margin")
    ask = partial(replica.franz_parisi, reference_margin="max", distance=line.distance * np.geomspace(0.5, 2, 9))
    assert ask(alpha=line.alpha - 1e-5).gamma.min() > 0 > ask(alpha=line.alpha + 1e-5).gamma[4]


@pytest.mark.parametrize("labels", [{}, {"input_level": 0.2, "output_level": 0.3}])
def test_the_largest_margin_on_the_sphere_is_the_limit_of_smaller_ones(labels):
    ask = partial(replica.franz_parisi, Perceptron("spherical", **labels), alpha=1, distance=0.05)
    limit = ask(reference_margin="max").iloc[0]
    full = one(partial(replica.threshold, "capacity"), Perceptron("spherical", limit.reference_margin, **labels))
    near, nearer = ask(reference_margin=limit.reference_margin - np.array([4e-3, 2e-3])).to_dict("records")
    assert full.alpha == approx(1, abs=1e-8)
    for name in ("local_entropy", "gamma", "q1"):
        assert abs(nearer[name] - limit[name]) < min(0.7 * abs(near[name] - limit[name]), 0.01)


def test_no_spherical_solution_is_orthogonal_to_that_of_the_largest_margin():
    assert one(replica.franz_parisi, SPHERE, alpha=0.5, distance=0.5, reference_margin="max").reason == "empty"


def test_the_conjugates_give_back_the_entropy_by_the_textbook_formula():
    row, (z, w) = one(replica.entropy, alpha=0.5, conjugates=True), np.polynomial.hermite_e.hermegauss(120)
    terms = np.log(2 * np.cosh(math.sqrt(row.q0_hat) * z)) + 0.5 * log_ndtr(z * math.sqrt(row.q0 / (1 - row.q0)))
    assert w @ terms / w.sum() - row.q0_hat * (1 - row.q0) / 2 == approx(row.entropy, abs=1e-9)
    around = one(replica.franz_parisi, alpha=0.5, distance=0.1, conjugates=True)
    assert [around.reference_q_hat, around.reference_Q_hat] == approx([row.q0_hat, row.Q_hat], abs=1e-7)
    broken = one(replica.local_entropy, alpha=0.6, distance=0.05, conjugates=True)
    assert 0 < broken.q0_hat < broken.q1_hat and broken.delta_hat >= 0


def test_verify_knows_priors_noise_and_teachers():
    model = Perceptron({-1: 1, 0: 2, 1: 1}, teacher=True, teacher_weights="-1,2", label_noise=0.1)
    assert one(replica.entropy, model, alpha=0.5, verify=True).verified_digits >= 8


def test_diagrams_over_noise_and_sparsity_meet_the_plain_models():
    noise = replica.phase_diagram(over="label-noise", values=[0, 0.5], y=4).query("threshold == 'capacity'").alpha
    sparse = replica.phase_diagram(over="sparsity", values=[0, 0.8]).set_index(["sparsity", "threshold"])
    assert [*noise, *sparse.alpha.xs("capacity", level=1)] == approx([1.24468399, 0.8330786, 0.8330786, 0.83724961])
    assert sparse.reason[0.8].tolist() == ["condensed", "condensed", ""]


@pytest.mark.parametrize(
    ("ask", "parameter"),
    [
        (lambda: Perceptron("-1,0,1", prior="1,8"), "prior"),
        (lambda: Perceptron("-1,0,1", prior="1,-8,1"), "prior"),
        (lambda: Perceptron("-1,0,1", prior="0,0,0"), "prior"),
        (lambda: Perceptron("spherical", prior="1,1"), "prior"),
        (lambda: Perceptron(teacher=True, label_noise=0.6), "label_noise"),
        (lambda: Perceptron(label_noise=0.1), "label_noise"),
        (lambda: Perceptron(teacher_weights="spherical"), "teacher_weights"),
        (lambda: Perceptron(constraint="outside"), "margin"),
        (lambda: Perceptron(constraint=Loss(np.abs, [0]), loss="linear"), "loss"),
        (lambda: Density(low=0), "function"),
        (lambda: Density(lambda w: 1 / (1 + w * w)), "function"),
        (lambda: Density(np.sin, 0, 5), "function"),
        (lambda: Density(low=1, high=1), "high"),
        (lambda: replica.threshold("capacity", Perceptron(Density(gaussian, low=0))), "weights"),
        (lambda: replica.entropy(Perceptron(loss="linear"), alpha=0.5), "beta"),
        (lambda: replica.entropy(Perceptron(sharpness=2), alpha=0.5), "sharpness"),
        (lambda: replica.entropy(alpha=0.5, beta="matched"), "beta"),
        (lambda: replica.entropy(Perceptron("binary", 0.3, "outside", input_level=0.3), alpha=0.5), "input_level"),
        (lambda: replica.franz_parisi(alpha=0.5, reference_loss="linear"), "reference_beta"),
        (lambda: replica.local_entropy(alpha=0.5, reference_beta=2), "reference_beta"),
        (lambda: replica.stabilities(alpha=0.5, y=3), "y"),
    ],
)
def test_refusal(ask, parameter):
    with pytest.raises(InputError) as refusal:
        ask()
    assert refusal.value.parameter == parameter and "\n" not in refusal.value.cause


def test_a_reference_that_was_not_found_is_not_replaced_by_one_from_another_load():
    model = Perceptron(margin=2.516, constraint="square-wave", input_level=0.2, output_level=0.272)
    row = replica.stochastic(model, alpha=0.9828810263246123, beta=4.46, norm=0.7, distance=0.0164965648).iloc[0]
    assert row.status == "failed"
    assert row.note.startswith("for the reference")
