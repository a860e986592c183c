"""The laws of the stabilities and of the weights, and the local energy, against what the other commands know."""

import math

import numpy as np
import pytest
from pytest import approx

import replica
from replica import Density, Perceptron

NODES, WEIGHTS = np.polynomial.legendre.leggauss(28)
BIASED = {"input_level": 0.2, "output_level": 0.3}


def rule(*ends):
    half = np.diff(ends)[:, None] / 2
    return (np.array(ends)[:-1, None] + half * (1 + NODES)).ravel(), (half * WEIGHTS).ravel()


@pytest.mark.parametrize(
    ("model", "keywords"),
    [
        (Perceptron(loss="linear", teacher=True, label_noise=0.1, **BIASED), {"beta": 3}),
        (Perceptron("spherical", loss="linear", activation="relu"), {"beta": 2}),
    ],
)
def test_the_stabilities_give_the_energy_and_the_training_error(model, keywords):
    (u, w), typical = rule(-8, 0, 8), replica.entropy(model, alpha=0.6, **keywords).iloc[0]
    shares = w * replica.stabilities(model, alpha=0.6, stability=u, **keywords).density
    expected = [1, typical.energy / 0.6, typical.training_error]
    assert [shares.sum(), shares @ np.maximum(-u, 0), shares @ (u < 0)] == approx(expected, abs=1e-8)
    still = replica.local_energy(model, alpha=0.6, distance=0, **keywords)
    assert still.errors[0] == approx(typical.training_error, abs=1e-8)


@pytest.mark.parametrize(
    ("model", "region"),
    [
        (Perceptron(), {}),
        (Perceptron(teacher=True), {"reference": "solution", "y": 2}),
        (Perceptron("spherical"), {"y": 3}),
    ],
)
def test_a_centre_has_a_law_and_is_flatter_than_its_solutions(model, region):
    u, w = rule(-7, 0, 1, 8)
    table = replica.stabilities(model, alpha=0.6, radius=0.04, stability=u, **region)
    assert [w @ table.density, w @ table.centre_density] == approx([1, 1], abs=1e-7) and table.error.max() < 1e-8
    assert w @ (u * table.centre_density) > w @ (u * table.density) > 0
    flat = replica.local_energy(model, alpha=0.6, radius=0.04, distance=[0, 0.5], **region)
    assert flat.centre_errors.tolist() == approx([w @ (table.centre_density * (u < 0)), 0.5], abs=1e-7)


def test_with_one_solution_to_a_free_centre_that_centre_is_a_random_step_away():
    centre = replica.local_energy(alpha=0.6, radius=0.05, y=1, distance=0).centre_errors[0]
    assert centre == approx(replica.local_energy(alpha=0.6, distance=0.05).errors[0], abs=1e-8)
    sphere = Perceptron("spherical")
    centre = replica.local_energy(sphere, alpha=0.6, radius=0.05, y=1, distance=0).centre_errors[0]
    assert centre == approx(replica.local_energy(sphere, alpha=0.6, distance=0.05).errors[0], abs=1e-8)


def test_a_typical_reference_has_the_typical_laws():
    model, u = Perceptron({-1: 1, 0: 3, 1: 2}, margin=0.1), [0.0, 0.1, 0.5]
    region = {"radius": 0.05, "reference": "solution", "y": 0}
    around, typical = (replica.stabilities(model, alpha=0.5, stability=u, **each) for each in (region, {}))
    assert around.centre_density.tolist() == approx(typical.density.tolist(), abs=1e-8) and typical.density[0] == 0
    around, typical = (replica.weight_law(model, alpha=0.5, **each) for each in (region, {}))
    assert around.centre_probability.tolist() == approx(typical.probability.tolist(), abs=1e-8)


def test_the_default_curves_solutions_have_a_law_but_its_centre_is_not_given():
    u, w = rule(0, 1, 8)
    table = replica.stabilities(alpha=0.6, radius=0.03, y="inf", rsb=1, stability=u)
    assert w @ table.density == approx(1, abs=1e-8) and "centre_density" not in table


def test_a_region_with_no_order_parameters_and_a_distance_out_of_reach_have_no_values():
    assert replica.stabilities(alpha=0.6, radius=[1e-4, 0.3], stability=1).reason.tolist() == ["bound", "plateau"]
    assert replica.local_energy(alpha=0.6, distance=[1, 1.1]).status.tolist() == ["ok", "no-solution"]


def test_with_no_patterns_the_local_energy_is_an_angle():
    table = replica.local_energy(alpha=0, distance=[1e-9, 0.02, 0.7])
    assert table.errors.tolist() == approx(np.arccos(1 - 2 * table.distance) / math.pi, abs=1e-9)


@pytest.mark.parametrize(
    ("weights", "ends"), [("-1,0,2", None), ("spherical", (-7, 0, 7)), (Density(low=0, high=2), (0, 2))]
)
def test_the_law_of_the_weights_has_their_norm(weights, ends):
    model = Perceptron(weights, teacher=True, teacher_weights="0,1")
    W, w = rule(*ends) if ends else (np.array([-1, 0, 2]), 1)
    shares = w * replica.weight_law(model, alpha=0.8, weight=W)["density" if ends else "probability"]
    assert [shares.sum(), shares @ W**2] == approx([1, replica.entropy(model, alpha=0.8).Q[0]], abs=1e-8)
