"""Each status and reason is provoked, and no failure passes for physics."""

import logging
import math
from functools import partial

import numpy as np
import pytest
from pytest import approx

import replica
from replica import Perceptron
from replica.models.priors import Discrete
from replica.numerics.solve.continuation import Branch
from replica.theory import status
from replica.theory.actions import rsb
from replica.theory.ensembles import rivals
from replica.theory.ensembles.free_reference import FreeReference
from replica.theory.ensembles.freezing import Freezing
from replica.theory.ensembles.gaps import Gap

STUDENT, ROOMY = Perceptron(teacher=True), Perceptron("-1,0,1", -0.3)
local = replica.local_entropy


@pytest.mark.parametrize(
    ("ask", "verdict", "reason"),
    [
        (partial(replica.entropy, alpha=0.5), "ok", ""),
        (partial(replica.entropy, alpha=0.5, rsb=1), "ok", "collapsed"),
        (partial(replica.entropy, alpha=1, rsb=1), "ok", "frozen"),
        (partial(replica.entropy, alpha=0.5, tolerance=1e-13), "ok", "inexact"),
        (partial(local, alpha=0.6, distance=0.08), "ok", "more-steps"),
        (partial(local, alpha=0.6, distance=0.222), "ok", "limit"),
        (partial(local, ROOMY, alpha=0.3, distance=0.0015), "ok", "zeros"),
        (partial(local, alpha=0.6, distance=0), "saturated", "bound"),
        (partial(local, alpha=0.2, distance=0.01), "saturated", "bound"),
        (partial(local, alpha=0.6, distance=0.4), "saturated", "plateau"),
        (partial(replica.entropy, alpha=0.9), "unphysical", "negative-entropy"),
        (partial(replica.franz_parisi, alpha=0.6, distance=0.0013), "unphysical", "negative-entropy"),
        (partial(replica.entropy, Perceptron("spherical", -1), alpha=12), "unphysical", "unstable"),
        (partial(replica.entropy, STUDENT, alpha=1.6, beta=3), "unphysical", "metastable"),
        (partial(local, alpha=0.6, distance=0.05, rsb=0), "unphysical", "no-reference"),
        (partial(replica.franz_parisi, alpha=0.6, distance=0.0005), "no-solution", "jammed"),
        (partial(replica.entropy, Perceptron("spherical"), alpha=2.1), "no-solution", "jammed"),
        (partial(local, alpha=0.8, distance=0.001), "no-solution", "gap"),
        (partial(replica.entropy, STUDENT, alpha=1.5), "no-solution", "fold"),
        (partial(replica.coupled, alpha=0.5, y=3, distance=0.45), "no-solution", "repelled"),
        (partial(local, alpha=0.9, distance=0.05, reference="solution"), "no-solution", "beyond-capacity"),
        (partial(local, alpha=0.7, distance=0.01, effort=0.001), "failed", "budget"),
    ],
)
def test_each_status_comes_with_its_reason(ask, verdict, reason):
    row = ask().iloc[0]
    assert (row.status, row.reason) == (verdict, reason) and bool(row.note) == bool(reason)
    main = row["local_entropy" if "local_entropy" in row else "entropy"]
    assert math.isnan(main) == math.isnan(row.error) == (verdict in ("no-solution", "failed"))


def test_a_large_error_is_a_failure_and_a_limit_must_be_within_the_tolerance():
    def verdict(error, columns=None, **more):
        return status.row(status.Result(columns or {}, error, **more), 1e-8, 1e-8)["status"]

    assert [verdict(error) for error in (1e-5, 1e-2, math.nan)] == ["ok", "failed", "failed"]
    assert verdict(1e-2, {"alpha": 2e7}) == "ok"
    assert [verdict(error, limit=status.Remark("bound", "")) for error in (1e-9, 1e-7)] == ["saturated", "failed"]


@pytest.mark.parametrize(
    ("owner", "name", "nothing", "ask", "reason"),
    [
        (Branch, "solve", None, partial(replica.entropy, alpha=0.5), "not-converged"),
        (Freezing, "_liquids", (), partial(replica.entropy, alpha=1.0, rsb=1), "lost"),
        (FreeReference, "near", None, partial(local, alpha=0.7, distance=0.1), "no-start"),
        (
            FreeReference,
            "near",
            None,
            partial(local, Perceptron(margin=0.4), alpha=0.7, beta=9, distance=0.05),
            "no-start",
        ),
        (rsb, "find_rsb_step", None, partial(local, alpha=0.6, distance=0.08, rsb=2), "rsb-step"),
        (rivals, "polish", None, partial(local, ROOMY, alpha=0.3, distance=0.0015), None),
        (Branch, "every", [None], partial(replica.entropy, Perceptron(margin=-0.1, teacher=True), alpha=1.3), "rival"),
    ],
    ids=["a solver", "cooling", "a start", "among unstable solutions", "a step that is due", "zeros", "a rival"],
)
def test_a_search_that_finds_nothing_is_a_failure(monkeypatch, owner, name, nothing, ask, reason):
    """Unless another way leads to the same row."""
    before = ask().iloc[0] if reason is None else None
    monkeypatch.setattr(owner, name, lambda *_: nothing)
    row = ask().iloc[0]
    if reason:
        assert (row.status, row.reason) == ("failed", reason) and math.isnan(row.error)
    else:
        assert row.reason == before.reason and row.local_entropy == approx(before.local_entropy, abs=1e-9)


def test_a_route_finds_what_lies_beyond_a_gap_and_is_logged(monkeypatch, caplog):
    usual = local(alpha=0.78, distance=5e-4).local_entropy[0]
    monkeypatch.setattr(Gap, "_tightening", None)
    with caplog.at_level(logging.DEBUG, "replica"):
        assert local(alpha=0.78, distance=5e-4).local_entropy[0] == approx(usual, abs=1e-9)
    assert "from a smaller load" in caplog.text


@pytest.mark.parametrize("error", [ValueError, ZeroDivisionError, KeyError])
@pytest.mark.parametrize(
    ("name", "ask"), [("entropic", replica.entropy), ("around", partial(replica.franz_parisi, distance=0.1))]
)
def test_a_programming_error_is_a_traceback(monkeypatch, error, name, ask):
    def planted(*_):
        raise error

    monkeypatch.setattr(Discrete, name, planted)
    with pytest.raises(error):
        ask(alpha=0.5)


def test_a_row_that_runs_out_of_budget_leaves_the_others_their_values():
    distances = np.geomspace(1e-4, 0.1, 12)
    poor, rich = (local(alpha=0.7, distance=distances, effort=effort) for effort in (0.001, 1))
    found = poor.status == "ok"
    assert 0 < found.sum() < 12 and list(poor.local_entropy[found]) == approx(list(rich.local_entropy[found]), abs=1e-8)


def test_zeros_win_with_biased_labels_too():
    """Independent weights around zeros, with the best bias, are a lower bound."""
    model, alpha, distance = Perceptron(range(-2, 3), -0.484, input_level=0.2, output_level=0.253), 2.555, 0.0014
    row = local(model, alpha=alpha, distance=distance).iloc[0]
    unbiased = row.bound + alpha * math.log(0.5 * math.erfc(-0.484 / math.sqrt(8 * distance)))
    assert row.reason == "zeros" and unbiased - 1e-12 <= row.local_entropy <= row.bound
