"""Tree committee machines: the kernels, the chain rule through them, and even activations."""

import math
from functools import partial

import numpy as np
import pytest
from pytest import approx
from scipy.special import log_ndtr

import replica
from replica import InputError, Perceptron
from replica.models.kernels.activation import Activation

QUADRATIC = Perceptron(activation="quadratic")
ENSEMBLES = [
    partial(replica.local_entropy),
    partial(replica.local_entropy, rsb=0),
    partial(replica.local_entropy, reference="solution", y=3),
    partial(replica.coupled, y=3),
]


@pytest.mark.parametrize("ask", ENSEMBLES)
def test_a_linear_activation_is_the_perceptron(ask):
    models = [Perceptron("-1,0,2", 0.2, teacher=True, activation=each) for each in (None, lambda x: 2 * x)]
    table = ask(models, alpha=0.6, distance=0.05, conjugates=True).select_dtypes("number")
    assert dict(table.iloc[1]) == approx(dict(table.iloc[0]), abs=1e-10)


@pytest.mark.parametrize(
    ("given", "closed_form"),
    [
        (
            lambda x: np.maximum(x, 0),
            lambda q: (math.sqrt(1 - q * q) + q * (math.pi - math.acos(q)) - 1) / (math.pi - 1),
        ),
        (lambda x: 1.0 * (x > 0), lambda q: 2 / math.pi * math.asin(q)),
        ("erf", lambda q: math.asin(2 * q / 3) / math.asin(2 / 3)),
        ("quadratic", lambda q: q * q),
    ],
)
def test_a_covariance_from_the_function_alone(given, closed_form):
    activation, h = Activation(given), 1e-4
    for q in (-0.6, 0.1, 0.9):
        low, middle, high = (closed_form(q + step) for step in (-h, 0, h))
        drop, slope, bend = np.divide(activation.shape(1.0, 1.0)(1 - q), activation.variance)
        assert drop == approx(1 - middle, abs=1e-12)
        assert [slope, bend] == approx([(high - low) / (2 * h), (high - 2 * middle + low) / h**2], abs=1e-5)


@pytest.mark.parametrize(
    ("name", "function"), [("relu", lambda x: np.maximum(x, 0)), ("sign", lambda x: 1.0 * (x > 0))]
)
def test_a_covariance_keeps_its_digits_next_to_1(name, function):
    named, own = (
        np.divide(each.shape(1.0, 1.0)(1e-12)[:2], each.variance) for each in map(Activation, (name, function))
    )
    assert own == approx(named, rel=1e-9)


def test_corners_away_from_0_are_found():
    z, w = np.polynomial.legendre.leggauss(40)
    mean = w @ ((4 * z + 4) * np.exp(-((4 * z + 4.3) ** 2) / 2)) * 4 / math.sqrt(2 * math.pi)
    square = w @ ((4 * z + 4) ** 2 * np.exp(-((4 * z + 4.3) ** 2) / 2)) * 4 / math.sqrt(2 * math.pi)
    assert Activation(lambda x: np.maximum(x - 0.3, 0)).variance == approx(square - mean**2, abs=1e-11)


@pytest.mark.parametrize("activation", ["erf", "sign"])
def test_where_the_norm_varies_the_action_is_stationary(activation):
    model, steps = Perceptron("0,1", 0.2, teacher=True, activation=activation), np.array([-1e-4, 0, 1e-4])
    for region in ({"rsb": 0}, {"reference": "solution"}):
        table = replica.local_entropy(model, alpha=0.4, distance=0.03, y=3 + steps, **region)
        total = table.y * table.local_entropy + table.external_entropy
        assert (total[2] - total[0]) / 2e-4 == approx(table.local_entropy[1], abs=1e-7)
    table = replica.local_entropy(model, alpha=0.4, distance=0.03 + steps / 10)
    assert (table.local_entropy[2] - table.local_entropy[0]) / 4e-5 == approx(table.gamma[1], abs=1e-6)
    row = replica.entropy(Perceptron("-1,0,2", teacher=True, activation=activation), alpha=0.7).iloc[0]
    assert [row.q0, row.Q] == approx([row.R, 5 / 3], abs=1e-8)


@pytest.mark.parametrize(
    ("ask", "model"),
    [
        (partial(replica.local_entropy, distance=0.1, rsb=0), Perceptron("-1,2", activation="erf")),
        (
            partial(replica.local_entropy, distance=0.05, reference="solution", y=2),
            Perceptron("0,1", activation="relu"),
        ),
    ],
)
def test_the_plain_equations_hold(ask, model):
    assert ask(model, alpha=0.3, verify=True).verified_digits[0] >= 8


def test_a_large_y_approaches_the_infinite_one():
    table = replica.local_entropy(Perceptron(activation="relu"), alpha=0.6, distance=0.05, y=[1e5, "inf"], rsb=0)
    for name in ("local_entropy", "external_entropy"):
        assert table[name][0] == approx(table[name][1], abs=1e-3)


def test_a_step_of_breaking_first_appears_where_the_replicon_vanishes():
    model = Perceptron("spherical", activation="relu")
    line = replica.threshold("instability", model).alpha[0]
    table = replica.entropy(model, alpha=line * np.array([0.999, 1.005, 1.01]), rsb=1)
    before, near, far = table.q1 - table.q0
    assert before == 0 and near > 1e-4 and 2 * near - far == approx(0, abs=0.03 * near)


def test_an_even_activation_has_no_overlap_until_that_turns_unstable_and_then_the_lower_entropy():
    assert replica.threshold("instability", QUADRATIC).alpha[0] == approx(math.pi / 4, abs=1e-9)
    below, above = replica.entropy(QUADRATIC, alpha=[0.7, 0.9]).to_dict("records")
    assert (below["q0"], below["entropy"]) == (0, approx(0.3 * math.log(2)))
    (z, w), q = np.polynomial.hermite_e.hermegauss(80), above["q0"]
    hat = replica.entropy(QUADRATIC, alpha=0.9, conjugates=True).q0_hat[0]
    terms = np.log(2 * np.cosh(math.sqrt(hat) * z)) + 0.9 * log_ndtr(z * q / math.sqrt(1 - q * q))
    assert w @ terms / w.sum() - hat * (1 - q) / 2 == approx(above["entropy"], abs=1e-10)
    assert q > 0.05 and above["entropy"] < 0.1 * math.log(2)


def test_a_student_of_even_units_starts_to_learn_there():
    table = replica.entropy(Perceptron(activation="quadratic", teacher=True), alpha=[0.7, 0.9])
    assert set(table.status) == {"ok"} and table.R[0] == 0 and table.R[1] == approx(table.q0[1]) and table.R[1] > 0.1


def test_its_dense_regions_take_an_overlap_too():
    row = replica.threshold("dense", QUADRATIC).iloc[0]
    near = row.V * np.geomspace(0.15, 1, 12)
    below, above = (replica.local_entropy(QUADRATIC, alpha=row.alpha + x, distance=near) for x in (-2e-3, 2e-3))
    assert row.q0 > 0.1 and below.gamma.min(skipna=False) > 0 and "gap" in set(above.reason)


@pytest.mark.parametrize(
    ("ask", "parameter"),
    [
        (lambda: Perceptron(activation="swish"), "activation"),
        (lambda: Perceptron(activation="relu", input_level=0.2), "input_level"),
        (lambda: replica.entropy(Perceptron(activation=np.ones_like), alpha=0.5), "activation"),
        (lambda: replica.entropy(Perceptron(activation=np.log), alpha=0.5), "activation"),
        (
            lambda: replica.entropy(Perceptron("-1,0,1", activation=lambda x: np.clip(x, -1, 1)), alpha=0.5),
            "activation",
        ),
        (lambda: replica.threshold("capacity", Perceptron("spherical", activation="sign")), "activation"),
    ],
)
def test_refusal(ask, parameter):
    with pytest.raises(InputError) as refusal:
        ask()
    assert refusal.value.parameter == parameter
