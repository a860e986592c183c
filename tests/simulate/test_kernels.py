"""The packed products and the fast special functions, against NumPy and SciPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numba import njit
from scipy import stats

from replica.simulate import special
from replica.simulate.perceptron import bits
from replica.simulate.problem import Schedule

quick = settings(derandomize=True, deadline=None, max_examples=60)
window = njit(lambda low, high: special.window(low, high))  # only compiled code can call these
log = njit(lambda x: special.log(x))
softplus = njit(lambda x: special.softplus(x))


@quick
@given(st.integers(1, 200), st.integers(1, 200), st.integers(-20, 20))
def test_packed_matrices_act_like_dense_ones(m, n, low):
    rng = np.random.default_rng([m, n])
    dense, vector, signs = rng.choice([-1, 1], (m, n)), rng.normal(size=n), rng.choice([-1, 1], n)
    packed, out = ~bits.pack(dense < 0), bits.padded(m)  # with ones in the padding
    bits.multiply(packed, bits.padded(n, vector), out)
    assert out[:m] == pytest.approx(dense @ vector, abs=1e-4)
    assert np.array_equal(bits.unpack(bits.transpose(packed, n), m), dense.T)
    assert bits.count_below(packed, signs.astype(np.float32), float(low)) == np.sum(dense @ signs < low)


@quick
@given(st.floats(-8, 25), st.sampled_from([0.3, 1, 4, 1e4]), st.booleans())
def test_window_gives_the_moments_of_a_cut_gaussian(low, width, mirrored):
    low, high = np.float32([-low - width, -low] if mirrored else [low, low + width])
    mean, narrowing, mass, exponent = window(low, high)
    cut, middle = stats.truncnorm(float(low), float(high)), float(np.clip(0, low, high))
    assert mean == pytest.approx(cut.mean(), rel=1e-5, abs=1e-5)
    assert narrowing == pytest.approx(1 - cut.var(), abs=1e-5 * (1 + mean**2))
    assert np.log(mass) - exponent == pytest.approx(stats.norm.logpdf(middle) - cut.logpdf(middle), rel=1e-5, abs=1e-5)


@quick
@given(st.floats(-100, 100, width=32))
def test_softplus_and_log(x):
    assert log(np.float32(np.exp(x / 2))) == pytest.approx(x / 2, rel=1e-6, abs=1e-6)
    assert softplus(np.float32(x)) == pytest.approx(np.logaddexp(0, x), rel=3e-6, abs=1e-14)


@quick
@given(st.integers(1, 500), st.integers(1, 5000), st.floats(1e-6, 10))
def test_attempts_grow_and_spend_exactly_the_budget(first, budget, effort):
    lengths = list(Schedule(np.zeros, first, budget).attempts(effort))
    assert sum(lengths) == max(round(budget * effort), 1)
    assert lengths == sorted(lengths)
