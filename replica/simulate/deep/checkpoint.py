"""A training run on disk: an .npz file of plain arrays.

format    VERSION
record    JSON: the settings, seed, widths, classes, shift and scale, the training set's checksum, and the rows so far
means     float32, one row of all the synapses for each point that the optimizer keeps; the first is the network
"""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from replica.errors import InputError, number, whole
from replica.simulate.deep.data import read_npz
from replica.simulate.deep.network import Network
from replica.simulate.deep.settings import Settings
from replica.simulate.deep.weights import Weights, count
from replica.simulate.limits import path_of, seed_of
from replica.simulate.problem import Array
from replica.writing import replacing

VERSION = 1


@dataclass(frozen=True, eq=False)
class Checkpoint:
    settings: Settings
    seed: int
    checksum: int
    rows: list[dict[str, Any]]
    network: Network
    means: Array

    def write(self, path: Path) -> None:
        """Replace `path` in one step, so that a crash leaves either the old checkpoint or the new one."""
        record = {
            "settings": asdict(self.settings),
            "seed": self.seed,
            "checksum": self.checksum,
            "rows": self.rows,
            "widths": self.network.weights.widths,
            "classes": self.network.classes.tolist(),
            "shift": self.network.shift,
            "scale": self.network.scale,
        }
        with replacing(path, "checkpoint") as file:
            np.savez(file, format=VERSION, record=json.dumps(record), means=self.means)

    @staticmethod
    def read(path: str | Path) -> Checkpoint:
        arrays = read_npz(path)
        if "format" not in arrays:
            raise InputError(None, f"{path} is not a checkpoint of `replica train`")
        if (version := arrays["format"].tolist()) != VERSION:
            raise InputError(None, f"{path} has checkpoint format {version!s:.20}, and this version reads {VERSION}")
        try:
            record, means = json.loads(str(arrays["record"])), arrays["means"].astype(np.float32, casting="equiv")
            widths, classes = [whole("widths", width) for width in record["widths"]], np.array(record["classes"], int)
            if means.shape[1:] != (count(widths),) or classes.shape != (widths[-1],) or not np.abs(means).max() <= 1:
                raise ValueError
            shift, scale = number("shift", record["shift"]), number("scale", record["scale"], 0, ends="(]")
            network = Network(Weights(means[0].copy(), widths), classes, shift, scale)
            rows = [dict(row) for row in record["rows"]]
            return Checkpoint(
                Settings(**record["settings"]), seed_of(record["seed"]), record["checksum"], rows, network, means
            )
        except LookupError, OverflowError, TypeError, ValueError:
            raise InputError(None, f"{path} is a damaged checkpoint") from None


def load_network(path: str | Path) -> Network:
    """The network in a checkpoint of `train`."""
    return Checkpoint.read(path_of("path", path)).network
