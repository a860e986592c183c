import csv
import os
import shlex
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import replica
from replica.cli.main import main


class Run(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def rows(self):
        return list(csv.DictReader(self.out.splitlines()))


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda line: Run(main(shlex.split(line)), *capsys.readouterr())


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Start a command line as a process of its own, in an empty folder, with these additions to its environment."""
    monkeypatch.chdir(tmp_path)
    root = {"PYTHONPATH": str(Path(replica.__file__).parents[1])}
    with ExitStack() as stack:

        def start(line, stdout=subprocess.PIPE, **environment):
            command = [sys.executable, "-m", "replica", *shlex.split(line)]
            pipes = {"stdin": subprocess.PIPE, "stdout": stdout, "stderr": subprocess.PIPE}
            process = subprocess.Popen(command, encoding="utf-8", env=os.environ | root | environment, **pipes)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield start


@pytest.fixture
def examples(run):
    """The arrays in data.npz, a small training set. The stored checkpoint was trained on it."""
    y = np.arange(30) % 3
    x = (np.arange(180).reshape(30, 6) * 7 % 5 + 9 * (np.arange(6) % 3 == y[:, None])).astype(np.uint8)
    np.savez("data.npz", x_train=x, y_train=y, x_test=x, y_test=y)
    return x, y, x, y
