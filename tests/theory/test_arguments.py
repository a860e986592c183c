"""No part of an input is ignored: it is honoured, or refused by its name."""

from functools import partial

import numpy as np
import pytest
from pytest import approx

import replica
from replica import Constraint, InputError, Loss, Perceptron

HINGE = Perceptron(constraint=Loss(lambda u: np.maximum(-u, 0), steps=[0]))
entropy, diagram = partial(replica.entropy, alpha=0.5), partial(replica.phase_diagram, values=2)


def own(function, kind=Loss, steps=()):
    return Perceptron(constraint=kind(function, steps))


@pytest.mark.parametrize(
    ("ask", "parameter"),
    [
        (lambda: Perceptron(weights={-1: 0.1, 0: -0.8, 1: 0.1}), "prior"),
        (lambda: Perceptron(weights=3), "weights"),
        (lambda: Perceptron(weights=np.array([1j, -1, 1])), "weights"),
        (lambda: Perceptron(teacher=0.1), "teacher"),
        (lambda: Perceptron(teacher="no"), "teacher"),
        (lambda: Loss("hinge"), "function"),
        (lambda: entropy(own(lambda u: np.exp(1j * u), Constraint)), "constraint"),
        (lambda: entropy(own(lambda u: (u > 0, u < 2), Constraint)), "constraint"),
        (lambda: entropy(alpha=[[0.1, 0.2], np.array([0.3, 0.4])]), "alpha"),
        (lambda: entropy(rsb=np.array([0, 1])), "rsb"),
        (lambda: entropy(verify="no"), "verify"),
        (lambda: entropy(damping=0.9), "damping"),
        (lambda: replica.threshold("dense", reference=""), "reference"),
        (lambda: replica.threshold(["dense", "capacity"]), "name"),
        (lambda: replica.threshold("overlap-gap", y=4, groups=2, beta=3, rsb=1), "rsb"),
        (lambda: diagram([], over="margin"), "model"),
        (lambda: diagram(over="margin", y=[2, 3]), "y"),
        (lambda: diagram(over="temperature", y=3), "y"),
        (lambda: diagram(Perceptron("spherical"), over="levels"), "weights"),
        (lambda: diagram(Perceptron("-1,0,5"), over="levels"), "weights"),
        (lambda: entropy(HINGE, alpha=[0.5, 0.9], beta=np.inf), "beta"),
        (lambda: replica.coupled(HINGE, alpha=0.9, y=2, beta=np.inf), "beta"),
        (lambda: entropy(own(lambda u: np.log(1 + np.exp(-u))), beta=np.inf), "beta"),
        (lambda: entropy(own(lambda u: np.abs(u) - np.abs(u - 1) + 0.0 * u, steps=[0, 1]), beta=np.inf), "beta"),
    ],
)
def test_refusal(ask, parameter):
    with pytest.raises(InputError) as refusal:
        ask()
    assert refusal.value.parameter == parameter


@pytest.mark.parametrize(
    ("ask", "column"),
    [
        (entropy, "entropy"),
        (partial(replica.franz_parisi, alpha=0.5, distance=0.1, reference_margin="max"), "local_entropy"),
        (partial(replica.threshold, "dense"), "alpha"),
    ],
)
def test_at_an_infinite_beta_a_loss_counts_its_zeros(ask, column):
    cold = ask(HINGE, beta=np.inf).iloc[0]
    assert cold.beta == np.inf and cold[column] == approx(ask()[column][0], abs=1e-9)


def test_numbers_and_flags_of_numpy_are_honoured():
    model = Perceptron(np.array([-1, 1]), teacher=np.True_)
    assert model == Perceptron(teacher=True)
    assert entropy(model, tolerance="1e-10", verify=np.False_).error[0] < 1e-10
