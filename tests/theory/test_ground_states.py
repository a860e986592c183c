"""Ground states, and full replica symmetry breaking."""

import math
from functools import partial

import numpy as np
import pytest
from pytest import approx
from scipy.integrate import quad
from scipy.optimize import brentq
from scipy.special import ndtr

import replica
from replica import InputError, Loss, Perceptron

ground = partial(replica.entropy, beta="inf")
NEGATIVE = Perceptron("spherical", -1)


def sphere(loss, **model):
    return Perceptron("spherical", loss=loss, **model)


def gaussian(z):
    return math.exp(-z * z / 2) / math.sqrt(2 * math.pi)


def test_the_least_errors_have_gardner_and_derridas_closed_form_with_its_peak_and_its_gap():
    reach = brentq(lambda x: 4 * quad(lambda z: z * z * gaussian(z), 0, x)[0] - 1, 0, 5, xtol=1e-14)
    row = ground(sphere("errors"), alpha=4).iloc[0]
    assert [row.training_error, row.chi] == approx([ndtr(-reach), reach**2 / 2], abs=1e-9)
    assert (row.status, row.replicon) == ("unphysical", -math.inf)
    law = replica.stabilities(sphere("errors"), alpha=4, beta="inf", stability=[-2, -0.5, 1])
    assert [*law.density, law.peak[0]] == approx([gaussian(2), 0, gaussian(1), 0.5 - ndtr(-reach)], abs=1e-8)


@pytest.mark.parametrize(
    "model",
    [
        sphere("cross-entropy", sharpness=1, teacher=True, label_noise=0.1),
        sphere("quadratic", margin=0.3, input_level=0.2, output_level=0.3),
        sphere("quadratic", activation="erf"),
        Perceptron("spherical", constraint=Loss(lambda u: 1 / (1 + np.exp(u)))),
    ],
)
def test_a_large_beta_approaches_the_ground_state(model):
    warm, cold, coldest = replica.entropy(model, alpha=5, beta=[500, 1000, "inf"]).to_dict("records")
    assert 2 * cold["energy"] - warm["energy"] == approx(coldest["energy"], abs=1e-5)
    assert 1000 * (1 - cold["q0"]) == approx(coldest["chi"], rel=0.03)


@pytest.mark.parametrize("weights", ["spherical", "binary"])
def test_below_capacity_a_ground_state_is_a_solution(weights):
    row = ground(Perceptron(weights, loss="linear"), alpha=0.5, rsb=1).iloc[0]
    assert [row.energy, row.entropy] == approx([0, replica.entropy(Perceptron(weights), alpha=0.5).entropy[0]])


def test_discrete_weights_freeze_into_their_ground_state():
    cold, coldest = replica.entropy(Perceptron(loss="linear"), alpha=1.2, beta=[100, "inf"], rsb=1).itertuples()
    assert (coldest.reason, coldest.entropy, coldest.m1) == ("frozen", 0, 0) and coldest.energy == approx(cold.energy)


def test_the_local_energy_of_a_ground_state_counts_its_peak():
    ask = partial(replica.local_energy, sphere("linear"), alpha=4, beta="inf", rsb=1)
    row, table = ground(sphere("linear"), alpha=4, rsb=1).iloc[0], ask(distance=[0, 0.5])
    assert table.errors.tolist() == approx([row.training_error, 0.5], abs=1e-8)


@pytest.mark.parametrize(
    ("ask", "main", "sign"),
    [
        (partial(replica.threshold, "capacity", NEGATIVE), "alpha", -1),
        (partial(replica.entropy, NEGATIVE, alpha=11.5), "entropy", -1),
        (partial(ground, sphere("errors"), alpha=6.7), "energy", 1),
        (partial(replica.local_entropy, alpha=0.6, distance=0.12), "local_entropy", -1),
    ],
)
def test_full_breaking_is_marginal_beyond_every_step_and_within_its_error_of_a_finer_grid(ask, main, sign):
    full, finer = (ask(rsb="full", **more).iloc[0] for more in ({}, {"tolerance": 1e-10}))
    assert full.status == "ok" and abs(full[main] - finer[main]) < full.error < 1e-5
    assert finer.steps > full.steps and abs(finer.marginality) < abs(full.marginality)
    assert sign * (finer[main] - ask(rsb=5)[main][0]) > 0


def test_full_breaking_says_where_fewer_steps_are_stable():
    plain, full = (replica.entropy(NEGATIVE, alpha=3, rsb=rsb).iloc[0] for rsb in (0, "full"))
    assert (full.reason, full.steps, full.entropy) == ("collapsed", 0, approx(plain.entropy, abs=1e-5))


def test_the_energy_leaves_0_at_the_full_capacity():
    capacity = replica.threshold("capacity", NEGATIVE, rsb="full").alpha[0]
    table = ground(sphere("quadratic", margin=-1), alpha=capacity * np.array([0.99, 1.01]), rsb="full")
    assert set(table.status) == {"ok"} and table.energy[0] == 0 < table.energy[1] < 1e-3


def test_ten_steps_give_parisis_function():
    row = replica.entropy(NEGATIVE, alpha=11.5, rsb=10).iloc[0]
    table = replica.overlaps(NEGATIVE, alpha=11.5, rsb=10, x=[0, (row.m4 + row.m5) / 2, 1])
    assert table.q.tolist() == approx([row.q0, row.q4, row.q10]) and row.q0 < row.q4 < row.q10


def test_a_constraint_with_a_hole_has_gardners_capacity_and_is_unstable():
    row = replica.threshold("capacity", Perceptron("spherical", 0.5, "outside")).iloc[0]
    assert 1 / row.alpha == approx(2 * quad(lambda z: (0.5 - z) ** 2 * gaussian(z), 0, 0.5)[0], abs=1e-11)
    assert row.reason == "unstable"


@pytest.mark.parametrize(
    ("ask", "parameter"),
    [
        (partial(ground, Perceptron(loss="linear"), alpha=1.2), "beta"),
        (partial(replica.threshold, "dense", rsb="full"), "rsb"),
        (partial(replica.stabilities, alpha=0.5, rsb="full"), "rsb"),
        (partial(replica.entropy, alpha=0.5, rsb=11), "rsb"),
    ],
)
def test_refusal(ask, parameter):
    with pytest.raises(InputError) as refusal:
        ask()
    assert refusal.value.parameter == parameter
