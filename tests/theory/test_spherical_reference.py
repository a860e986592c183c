"""A free reference on the sphere, against the identities that tie it to other ensembles."""

import math

import numpy as np
import pytest
from pytest import approx

import replica
from replica import Perceptron

SPHERE = Perceptron("spherical", margin=0.2)


def ask(model=SPHERE, **keywords):
    return replica.local_entropy(model, **{"alpha": 0.8, "distance": 0.06, "rsb": 0} | keywords)


def potential(table):
    return table.y * table.local_entropy + table.external_entropy


def test_one_solution_leaves_its_reference_a_whole_shell():
    distances = np.array([0.003, 0.1, 0.4, 0.8])
    shell = 0.5 * np.log(2 * math.pi * math.e * 4 * distances * (1 - distances))
    entropy = replica.entropy(SPHERE, alpha=0.8).entropy[0]
    assert list(potential(ask(y=1, distance=distances))) == approx(entropy + shell, abs=1e-8)


@pytest.mark.parametrize("model", [SPHERE, Perceptron("spherical", teacher=True)], ids=["storage", "teacher"])
def test_an_infinite_y_is_the_limit_and_is_the_coupled_replicas(model):
    table = ask(model, y=[2000, 4000, "inf"])
    for name in ["local_entropy", "gamma"] + ["reference_generalization_error"] * model.teacher:
        assert 2 * table[name][1] - table[name][0] == approx(table[name][2], abs=2e-5)
    coupled = replica.coupled(model, alpha=0.8, y="inf", distance=(1 - 0.88**2) / 2)
    assert table.local_entropy[2] == approx(coupled.local_entropy[0], abs=1e-10)


def test_the_local_entropy_and_gamma_are_the_derivatives_of_the_potential():
    middle, h = ask(y=4).iloc[0], 1e-4
    by_y, by_distance = potential(ask(y=[4 - h, 4 + h])), potential(ask(y=4, distance=[0.06 - h / 10, 0.06 + h / 10]))
    assert (by_y[1] - by_y[0]) / (2 * h) == approx(middle.local_entropy, abs=1e-5)
    assert (by_distance[1] - by_distance[0]) / (h / 5) == approx(2 * 4 * middle.gamma, rel=1e-5)


@pytest.mark.parametrize("y", [3, "inf"])
def test_the_curve_is_whole_and_the_same_from_the_opposite_pole(y):
    table = ask(y=y, distance=None)
    assert set(table.status) <= {"ok", "saturated"} and (table.local_entropy <= table.bound + 1e-8).all()
    assert table.local_entropy.iloc[-1] == approx(replica.entropy(SPHERE, alpha=0.8).entropy[0], abs=1e-8)
    near, far = ask(y=y, distance=[0.06, 0.94]).itertuples()
    assert (far.local_entropy, far.gamma) == approx((near.local_entropy, -near.gamma))
