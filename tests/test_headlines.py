"""The numbers that the README and the page on deeper breaking print are what the product gives, to their last digit."""

import re
import shlex
from pathlib import Path

import pytest
from pytest import approx

import replica
from replica import Perceptron
from replica.cli.main import main

ROOT = Path(__file__).parent.parent
README, DEEPER = ((ROOT / name).read_text(encoding="utf-8") for name in ("README.md", "docs/deeper.md"))
SYMMETRIC = Perceptron(constraint="symmetric", margin=1)


def printed(text):
    return approx(float(text), abs=0.6 * 10.0 ** -len(text.partition(".")[2]))


def cells(first):
    """The rest of the table row that begins with this cell."""
    (row,) = re.findall(rf"^\| {re.escape(first)} \|(.*)\|$", DEEPER, re.MULTILINE)
    return [cell.strip(" *") for cell in row.split("|")]


def after(words):
    """The number that follows these words."""
    return printed(re.search(rf"{re.escape(words)}\**(\d+\.\d+)", " ".join(DEEPER.split()))[1])


def test_the_thresholds_of_the_readme(capsys):
    rows = re.findall(r"^\| [^|]+ \| `([^`]+)` \| ([\d.]+) \|", README, re.MULTILINE)
    assert len(rows) >= 6
    for command, value in rows:
        assert main(["threshold", *shlex.split(command), "--format", "csv"]) == 0
        names, found = (line.split(",") for line in capsys.readouterr().out.splitlines())
        assert float(found[names.index("alpha")]) == printed(value), command


@pytest.mark.parametrize("margin", ["−1", "−1.5"])
def test_the_spherical_capacities(margin):
    model = Perceptron("spherical", float(margin.replace("−", "-")))
    found = [replica.threshold("capacity", model, rsb=rsb).alpha[0] for rsb in range(4)]
    assert found == list(map(printed, cells(margin)[:4]))


def test_the_overlap_gap_against_y():
    ys = list(map(int, cells("y")))
    plain, broken = (replica.threshold("overlap-gap", y=ys, rsb=rsb) for rsb in (0, 1))
    unbroken = cells("`--rsb 0`")
    assert list(plain.alpha) == list(map(printed, unbroken))
    values = [same if cell == "the same" else cell for cell, same in zip(cells("`--rsb 1`"), unbroken, strict=True)]
    assert list(broken.alpha) == list(map(printed, values)) and broken.m1.iloc[-1] == after("exponent m_1 = ")
    (window,) = replica.threshold("overlap-gap", SYMMETRIC, y=8, rsb=1).itertuples()
    assert (window.alpha, window.m1) == (after("that value is "), after("1.65753519, with m_1 = "))


@pytest.mark.parametrize("y", [3, 4, 5])
def test_the_nested_gaps(y):
    table = replica.threshold("overlap-gap", [Perceptron(), SYMMETRIC], y=y, groups=[2, 3, 4])
    assert list(table.alpha) == [printed(cell) for cell in cells(f"y = {y}") if not cell.startswith("y")]


def test_the_dense_threshold_is_stable():
    (row,) = replica.threshold("dense", rsb=2).itertuples()
    assert (row.alpha, row.m1) == (after("At α = "), after("0.77374950, with m_1 = "))
    assert (row.replicon, row.replicon0) == (after("the replicon is "), after("within a cluster and "))
    assert "no distinct solution" in row.note


@pytest.mark.parametrize("distance", [0.02, 0.12])
def test_the_local_entropy_at_each_depth(distance):
    found = [replica.local_entropy(alpha=0.6, distance=distance, rsb=rsb).local_entropy[0] for rsb in range(5)]
    assert found == list(map(printed, cells(f"d = {distance}")))


@pytest.mark.parametrize("activation", ["sign", "relu", "erf", "tanh", "quadratic"])
def test_the_committees(activation):
    model, found = Perceptron(activation=activation), []
    for name in ("capacity", "dense", "overlap-gap"):
        row = replica.threshold(name, model).iloc[0]
        found += [row.alpha, row.filter(like="replicon").min()]
    assert [*found, row.y] == [printed(cell.replace("−", "-")) for cell in cells(f"`{activation}`")]
    if activation != "sign":
        row = replica.threshold("capacity", Perceptron("spherical", activation=activation), rsb=1).iloc[0]
        assert f"{row.alpha:.6f} for {activation}" in " ".join(DEEPER.lower().split())


def test_the_capacities_with_full_breaking():
    models = {f"κ = −{margin}": Perceptron("spherical", -margin) for margin in (0.5, 1, 1.5, 2)}
    models |= {
        f"{name} units": Perceptron("spherical", activation=name) for name in ("relu", "erf", "tanh", "quadratic")
    }
    for name, model in models.items():
        row, (capacity, error) = replica.threshold("capacity", model, rsb="full").iloc[0], map(float, cells(name))
        assert row.alpha == approx(capacity, abs=row.error + error + 5e-7)
