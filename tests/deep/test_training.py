"""Whole runs on a small synthetic task: learning, the update rules, checkpoints, and the two commands."""

import json

import numpy as np
import pandas as pd
import pytest

from replica import InputError
from replica.cli.main import main
from replica.plot.style import save
from replica.plot.training import plot_flip_curve
from replica.simulate.deep.checkpoint import load_network
from replica.simulate.deep.data import Examples
from replica.simulate.deep.optimizers import RULES
from replica.simulate.deep.settings import OPTIMIZERS, Settings
from replica.simulate.deep.training import Training, train
from replica.simulate.deep.weights import Weights

rng = np.random.default_rng(0)
Y = rng.integers(3, size=900)
X = 100 + 20 * (rng.normal(size=(3, 30))[Y] + rng.normal(size=(900, 30)))
DATA = X[:600], 5 * Y[:600] - 1, X[600:], 5 * Y[600:] - 1
SMALL = {"hidden": (31, 31), "batch": 20, "epochs": 6, "rate": 0.1, "rng": 1}


@pytest.mark.parametrize(
    "choice",
    [
        *({"optimizer": name} for name in OPTIMIZERS),
        {"likelihood": "all-classes"},
        {"exact_gradient": True},
        {"adversarial": 0.1},
        {"hidden": ()},
        {"hidden": (61,) * 7, "rate": 0.5, "epochs": 12},
        {"rate": 20},
        {"hidden": (31, 21, 31)},
    ],
    ids=str,
)
def test_it_learns(choice):
    history = train(DATA, **SMALL | choice).history
    assert list(history) == ["epoch", "loss", "test_error_binary", "test_error_probabilistic", "seconds"]
    assert history.loss.iloc[-1] < history.loss.iloc[0]
    assert history.test_error_probabilistic.iloc[-1] < 0.03
    assert history.test_error_binary.iloc[-1] < 0.1


def after(gradients, **settings):
    """Where a rule takes one synapse from m = 0, at rate 0.1."""
    rule = RULES[settings["optimizer"]](Weights(np.zeros(1, np.float32), (1, 1)), Settings(**settings))
    for step, gradient in enumerate(gradients):
        rule.update(step, np.float32([gradient]), 0.1, rng)
    return pytest.approx([weights.mean[0] for weights in rule.state], abs=1e-6)


def test_the_update_rules_follow_their_formulas():
    assert after([1, 2], optimizer="natural") == [-0.1 - 0.2 * 0.99]
    assert after([-100], optimizer="natural", bound=0.8) == [0.8]
    centre = 0.9 * (-0.1 - 0.3) / 2
    elastic = after([1, 3], optimizer="elastic", replicas=2, period=1, coupling=0.5)
    assert elastic == [centre, (centre - 0.1) / 2, (centre - 0.3) / 2]
    inner, first = {"period": 2, "tether": 0.5, "temperature": 0}, -0.05
    second = (first - 0.2 * (1 - first**2)) / 2
    average = 0.75 * 0.25 * first + 0.25 * second
    assert after([1], optimizer="entropy-sgd", **inner) == [0, first, first / 4]
    assert after([1, 2], optimizer="entropy-sgd", **inner) == [average] * 3
    parle = after([1, 2, 0, 0], optimizer="parle", replicas=2, coupling=0, **inner)
    assert parle == [0.9 * average / 2] + [average] * 3 + [0] * 3


def test_the_langevin_noise_has_the_stated_variance():
    weights = Weights(np.full(100_000, 0.6, np.float32), (100_000, 1))
    weights.diffuse(0.01, 0.9, np.random.default_rng(0))
    assert weights.mean.mean() == pytest.approx(0.6, abs=1e-4)
    assert weights.mean.std() == pytest.approx(0.008, rel=0.01)


@pytest.mark.parametrize("choice", [{}, {"optimizer": "parle", "period": 7, "adversarial": 0.1}], ids=str)
def test_an_interrupted_run_resumes_to_the_same_network(tmp_path, monkeypatch, choice):
    whole, path, learn = train(DATA, **SMALL | choice), tmp_path / "run.npz", Training.learn_epoch

    def interrupted(training, epoch, bar):
        loss = learn(training, epoch, bar)
        if epoch == 3:
            raise KeyboardInterrupt
        return loss

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Training, "learn_epoch", interrupted)
        train(DATA, checkpoint=path, **SMALL | choice)
    resumed = train(DATA, resume=path)
    assert resumed.history.drop(columns="seconds").equals(whole.history.drop(columns="seconds"))
    assert np.array_equal(load_network(path).weights.mean, whole.network.weights.mean)


@pytest.fixture
def path(tmp_path):
    train(DATA, checkpoint=tmp_path / "run.npz", **SMALL)
    return tmp_path / "run.npz"


def test_a_failed_save_leaves_the_old_checkpoint(path, monkeypatch):
    def full_disk(file, **arrays):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(np, "savez", full_disk)
    with pytest.raises(InputError, match="No space left"):
        train(DATA, resume=path, epochs=7)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def test_checkpoints_are_not_misused(path):
    for data, options, cause in [
        (DATA, {"checkpoint": path}, "exists already"),
        (DATA, {"resume": path, "rate": 0.2}, "rate: the checkpoint was trained with 0.1"),
        (DATA, {"resume": path, "epochs": 2}, "has 6 already"),
        ((DATA[0] + 1, *DATA[1:]), {"resume": path}, "not the training set"),
    ]:
        with pytest.raises(InputError, match=cause):
            train(data, **options)
    arrays = dict(np.load(path))
    for change, cause in [
        ({"format": 2}, "format 2"),
        ({"record": "{}"}, "damaged"),
        ({"means": arrays["means"] * 2}, "damaged"),
    ]:
        np.savez(path, **arrays | change)
        with pytest.raises(InputError, match=cause):
            load_network(path)


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (DATA, {"hidden": "801,0"}, "hidden: must be at least 1"),
        (DATA, {"hidden": (10**5, 10**5)}, "hidden: .* is more than"),
        (DATA, {"input_dropout": 1}, "input_dropout: must be at most"),
        (DATA, {"replicas": 5}, "no effect unless the optimizer is elastic or parle"),
        (DATA, {"validation": 600}, "below the 600"),
        (DATA[:2], {}, "x_test"),
        ((X, Y, X[:, 1:], Y), {}, "takes 30 inputs"),
        ((X, Y, X, Y + 1), {}, "the label 3 is not among"),
        ((X, Y * 0, X, Y * 0), {}, "nothing to learn"),
        ((X * 0, Y, X, Y), {}, "nothing to learn"),
    ],
)
def test_refusals(data, options, cause):
    with pytest.raises(InputError, match=cause):
        train(data, **options)


def test_validation_holds_out_the_last_examples_and_needs_no_test_set():
    held, split = train((X, 5 * Y - 1), validation=300, **SMALL).history, train(DATA, **SMALL).history
    assert held.validation_error_binary.tolist() == split.test_error_binary.tolist()
    assert held.loss.tolist() == split.loss.tolist()


def test_the_binary_read_out_is_the_network_of_signs_and_flips_spoil_it(path):
    network = load_network(path)
    first, second, last = (np.sign(mean) for mean, _ in network.weights.layers)
    outputs = np.sign(np.sign((X - DATA[0].mean()) @ first) @ second) @ last
    assert network.predict(X, "binary").tolist() == (5 * outputs.argmax(axis=1) - 1).tolist()
    assert np.mean(network.flipped(0.25, 0).weights.mean != network.weights.mean) == 0.25
    curve = network.flip_curve(Examples.of(*DATA[2:]), [0, 0.2, 0.5], samples=20, rng=0)
    assert curve.test_error_binary.is_monotonic_increasing
    assert curve.test_error_binary.iloc[-1] == pytest.approx(2 / 3, abs=3 * curve.binary_sem.iloc[-1])
    ax = plot_flip_curve(curve)
    assert ax.get_ylabel() == "test error (%)"
    save(ax, path.with_suffix(".svg"))


def test_the_commands(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.savez("data.npz", **dict(zip(("x_train", "y_train", "x_test", "y_test"), DATA, strict=True)))
    assert (
        main(
            [
                "train",
                "--data",
                "data.npz",
                "--hidden",
                "31",
                "--epochs",
                "2",
                "--checkpoint",
                "net.npz",
                "--plot",
                "curve.png",
            ]
        )
        == 0
    )
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")
    capsys.readouterr()
    assert main(["train", "--data", "data.npz", "--resume", "net.npz", "--epochs", "3", "--format", "json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert ([row["epoch"] for row in result["rows"]], result["meta"]["settings"]["hidden"]) == ([1, 2, 3], [31])
    assert main(["predict", "net.npz", "--data", "data.npz", "--out", "classes.csv"]) == 0
    assert main(["predict", "net.npz", "--data", "data.npz", "--flip", "0,0.1", "--out", "flips.csv"]) == 0
    classes, error = pd.read_csv("classes.csv"), pytest.approx(result["rows"][-1]["test_error_binary"])
    assert (classes.label != classes.binary).mean() == error == pd.read_csv("flips.csv").test_error_binary[0]
    assert main(["predict", "data.npz", "--data", "data.npz"]) == 2
    assert capsys.readouterr().err == "replica: data.npz is not a checkpoint of `replica train`\n"
    assert main(["predict", "net.npz", "--data", "data.npz", "--out", "net.npz"]) == 2
    assert load_network("net.npz").weights.widths == (30, 31, 3)


@pytest.mark.parametrize("data", [(*DATA[:3], None), DATA[:2], DATA[:3], 7])
def test_incomplete_arrays_are_refused_before_any_training(data):
    with pytest.raises(InputError, match="give a path"):
        Training(data, **SMALL)
