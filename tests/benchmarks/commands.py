"""Every command as a whole process, on a small and a large input, in processor seconds, with compilation done before.

python tests/benchmarks/commands.py
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import replica

# Each command, and what its {} becomes for the small input and for the large one.
COMMANDS = [
    ("entropy --weights -2,0,1 --alpha {}", "0.55", "0.05:0.9:5000"),
    ("local-entropy --margin 0.1 --alpha 0.63 --distance {}", "0.03", "1e-4:0.3:1000:log"),
    ("franz-parisi --margin -0.2 --alpha 0.8 --distance {}", "0.1", "0.01:0.4:1000"),
    ("coupled --teacher --y 3 --alpha 0.9 --distance {}", "0.03", "1e-3:0.2:1000"),
    ("stochastic --beta 12 --norm 0.6 --alpha {}", "0.5", "0.1:0.7:1000"),
    ("threshold dense --weights 0,1,2 --margin {}", "0.1", "0:0.8:100"),
    ("phase-diagram --over margin --values {}", "0.2", "-0.4:0.9:100"),
    ("simulate --alpha 0.65 --seed 1 --samples 3 --n {}", "301", "8001"),
    ("solve patterns{}.npy --labels none --seed 1 --weights-out weights.txt", "301", "6001"),
    ("compare entropy --alpha 0.4 --seed 1 --samples 5 --n {}", "15", "3001"),
    ("sat formula{}.cnf --seed 1", "200", "20000"),
    ("train --data digits{}.npz --hidden 301,301 --epochs 2 --seed 1", "500", "20000"),
    ("figures {} --out figures", "entropy", ""),
]


def write_inputs(folder):
    rng = np.random.default_rng(0)
    for n in (301, 6001):
        np.save(folder / f"patterns{n}.npy", rng.choice(np.int8([-1, 1]), (int(0.6 * n), n)))
    for n in (200, 20000):
        literals = [rng.choice(n, 4, replace=False) + 1 for _ in range(9 * n)] * rng.choice([-1, 1], (9 * n, 4))
        np.savetxt(
            folder / f"formula{n}.cnf",
            np.c_[literals, 0 * literals[:, 0]],
            "%d",
            header=f"p cnf {n} {9 * n}",
            comments="",
        )
    for n in (500, 20000):
        x, y = rng.integers(256, size=(n, 784), dtype=np.uint8), rng.integers(10, size=n)
        np.savez(folder / f"digits{n}.npz", x_train=x, y_train=y, x_test=x[:500], y_test=y[:500])


def seconds(line, folder):
    before = sum(os.times()[2:4])
    settings = os.environ | {"OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": str(Path(replica.__file__).parents[1])}
    done = subprocess.run(
        [sys.executable, "-m", "replica", *line.split()], cwd=folder, env=settings, capture_output=True
    )
    assert done.returncode in (0, 10), (line, done.stderr)
    return sum(os.times()[2:4]) - before


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        write_inputs(Path(name))
        for line, small, large in COMMANDS:
            _, quick, slow = (seconds(line.format(size), name) for size in (small, small, large))
            print(f"| `{line.format('…')}` | `{small}` | {quick:.1f} | `{large or 'all'}` | {slow:.1f} |", flush=True)
