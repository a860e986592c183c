"""A prior and a kind of labels, added from outside the package, work in every ensemble."""

import math
from functools import partial

import numpy as np
import pytest
from pytest import approx

import replica
from replica import Constraint, Discrete, InputError, Perceptron, Teacher


class Sparse(Discrete):
    """Ternary weights, of which 0 counts `zeros` times."""

    def __init__(self, zeros):
        super().__init__([-1, 0, 1], [1, zeros, 1])


class Flipped(Teacher):
    """Each label is flipped with the probability ε. That is a share 2ε of random labels."""

    def __init__(self, epsilon):
        self.epsilon = epsilon

    def classes(self):
        clean = super().classes()
        taught = [each._replace(share=each.share * (1 - 2 * self.epsilon)) for each in clean]
        return taught + [each._replace(share=each.share * self.epsilon, follow=False) for each in clean]


NOISY, SPARSE = Perceptron(teacher=Flipped(0.1)), Perceptron(Sparse(3))


@pytest.mark.parametrize("ask", [replica.entropy, partial(replica.franz_parisi, distance=0.08)])
def test_they_agree_with_the_options_that_have_known_values(ask):
    own = ask(Perceptron(Sparse(3), teacher=Flipped(0.1)), alpha=0.6).select_dtypes("number").iloc[0]
    named = ask(Perceptron({1: 1, -1: 1, 0: 3}, teacher=True, label_noise=0.1), alpha=0.6).iloc[0]
    assert dict(own) == approx(dict(named[own.index]), abs=1e-8)


@pytest.mark.parametrize(
    "model", [SPARSE, NOISY, Perceptron(Sparse(3), teacher=Flipped(0.1))], ids=["prior", "noise", "both"]
)
@pytest.mark.parametrize("ask", [replica.local_entropy, replica.franz_parisi])
def test_the_slope_is_twice_gamma_and_no_value_exceeds_the_bound_or_all_solutions(model, ask):
    table, typical = ask(model, alpha=0.6, distance=[0.02997, 0.03, 0.03003]), replica.entropy(model, alpha=0.6).iloc[0]
    assert set(table.status) == {"ok"}
    assert (table.local_entropy[2] - table.local_entropy[0]) / 6e-5 == approx(2 * table.gamma[1], rel=1e-5)
    assert table.local_entropy[1] < min(table.bound[1], typical.get("free_entropy", typical.entropy))


def test_typical_references_have_shannons_entropy_and_one_solution_leaves_the_free_entropy():
    typical, point = replica.entropy(SPARSE, alpha=0.6).iloc[0], {"alpha": 0.6, "distance": 0.08}
    assert replica.franz_parisi(SPARSE, **point).external_entropy[0] == approx(typical.entropy, abs=1e-8)
    assert replica.coupled(SPARSE, y=1, **point).free_entropy[0] == approx(typical.free_entropy, abs=1e-8)
    finite, infinite = replica.local_entropy(SPARSE, y=[1e5, "inf"], rsb=0, **point).local_entropy
    assert finite == approx(infinite, abs=1e-4)


@pytest.mark.parametrize("ask", [replica.local_entropy, replica.franz_parisi])
def test_labels_that_are_all_noise_are_random_and_a_flat_prior_changes_nothing(ask):
    point = {"alpha": 0.6, "distance": 0.05}
    models = [Perceptron(), Perceptron(teacher=Flipped(0.5)), Perceptron(Discrete([1, -1], [2, 2]))]
    plain, *others = (ask(model, **point).local_entropy[0] for model in models)
    assert others == approx([plain, plain], abs=1e-8)


@pytest.mark.parametrize(
    "ask",
    [
        partial(replica.local_entropy, alpha=0.13, distance=0.15),
        partial(replica.local_entropy, alpha=0.4, distance=0.1, rsb=0),
        partial(replica.coupled, alpha=1.5, y="inf", distance=0.3),
        partial(replica.franz_parisi, alpha=1.0, distance=0.2),
    ],
)
def test_an_even_constraint_of_ones_own_is_the_symmetric_one(ask):
    labels = {"input_level": 0.2, "output_level": 0.3}
    window = Constraint(lambda u: (u >= 0) & (u <= 2), steps=[0, 2])
    own, named = (ask(Perceptron("binary", *rest, **labels)).iloc[0] for rest in ((-1, window), (1, "symmetric")))
    assert (own.status, own.reason) == (named.status, named.reason)
    assert own.local_entropy == approx(named.local_entropy, abs=1e-9)


def test_an_even_constraint_that_is_no_window_has_no_ceiling():
    outside = Perceptron(constraint=Constraint(lambda u: np.abs(u) >= 0.5, steps=[-0.5, 0.5]))
    annealed = math.log(2) + 0.5 * math.log(math.erfc(0.5 / math.sqrt(2)))
    assert replica.entropy(outside, alpha=0.5).entropy[0] == approx(annealed, abs=1e-10)
    assert replica.coupled(outside, alpha=0.5, y=1, distance=0.1).free_entropy[0] == approx(annealed, abs=1e-9)


@pytest.mark.parametrize(
    "ask",
    [
        lambda: Discrete([-1, 0, 1], [1, 2]),
        lambda: Discrete([-1, 1], [1, 0]),
        lambda: replica.random_patterns(SPARSE, n=11, alpha=0.5),
        lambda: replica.random_patterns(NOISY, n=11, alpha=0.5),
        lambda: replica.local_entropy(SPARSE, alpha=0.5, distance=0),
    ],
)
def test_refusal(ask):
    with pytest.raises(InputError):
        ask()
