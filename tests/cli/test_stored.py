"""What version 0.1.0 stored must open in every later one. Never write the files in tests/stored again."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import replica
from replica.simulate import journal

STORED = Path(__file__).parents[1] / "stored"
COMMANDS = {
    "runs.csv": "simulate --algorithm rbp,sa --loss linear --weights -1,0,1 --margin 0,0.1 --n 31 --alpha 0.5",
    "sat.json": "simulate --problem sat --k 3 --n 20 --alpha 2",
    "profile.csv": "compare local-entropy --n 101 --alpha 0.3 --distance 0.1 --samples 2",
}


@pytest.fixture(autouse=True)
def a_later_version(run, monkeypatch):
    shutil.copytree(STORED, ".", dirs_exist_ok=True)
    monkeypatch.setattr(journal, "__version__", "99.0")


@pytest.mark.parametrize(("name", "runs"), [("runs.csv", 4), ("sat.json", 1), ("profile.csv", 2)])
def test_every_finished_run_is_kept(run, name, runs):
    done = run(f"{COMMANDS[name]} --out {name}")
    assert (done.code, done.err) == (0, f"replica: resuming {name}: {runs} of {runs} runs are done\n")


def test_each_row_names_the_version_that_made_it(run, monkeypatch):
    assert run(f"{COMMANDS['runs.csv']} --samples 2 --out runs.csv").code == 0
    before, after = pd.read_csv(STORED / "runs.csv"), pd.read_csv("runs.csv")
    pd.testing.assert_frame_equal(before, after[::2].drop(columns="version").reset_index(drop=True))
    assert run(f"{COMMANDS['sat.json']} --samples 2 --out sat.json").code == 0
    monkeypatch.setattr(journal, "__version__", "100.0")
    assert run(f"{COMMANDS['sat.json']} --samples 3 --out sat.json").code == 0
    assert [row["version"] for row in json.loads(Path("sat.json").read_text())["rows"]] == ["0.1.0", "99.0", "100.0"]


def test_the_checkpoint_predicts_and_resumes(examples):
    network = replica.load_network("network.npz")
    assert network.weights.mean.sum() == pytest.approx(0.83338916, abs=1e-5)
    assert network.predict(examples[0], "binary").tolist() == examples[1].tolist()
    history = replica.train(examples, resume="network.npz", epochs=3).history
    assert (list(history.epoch), history.loss[1]) == ([1, 2, 3], pytest.approx(4.568906))
