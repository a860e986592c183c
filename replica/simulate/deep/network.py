"""A trained network, its two read-outs, and how they stand up to flipped synapses."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
lazy from pandas import DataFrame
lazy from tqdm import tqdm

from replica.errors import InputError, number, one_of, whole
from replica.simulate.deep.data import Examples
from replica.simulate.deep.gaussian import forward
from replica.simulate.deep.weights import Weights, matrices
from replica.simulate.limits import generator, of_kind, several
from replica.simulate.problem import Array, Seed
from replica.simulate.special import f32

READOUTS = ("binary", "probabilistic")
CHUNK = 500


def _sign(values: Array) -> Array:
    """±1, with zero counted as +1."""
    return np.multiply(values >= 0, 2, dtype=f32) - 1


@dataclass(frozen=True, eq=False)
class Network:
    """The synapses' means, the label that each output stands for, and the inputs' mean and standard deviation."""

    weights: Weights
    classes: Array
    shift: float
    scale: float

    @property
    def binary_weights(self) -> list[Array]:
        """sign(m), as one inputs × outputs matrix for each layer."""
        return matrices(_sign(self.weights.mean), self.weights.widths)

    def standardise(self, inputs: Array) -> Array:
        return np.multiply(
            np.subtract(inputs, self.shift, dtype=np.result_type(inputs, f32)), 1 / self.scale, dtype=f32
        )

    def check(self, examples: Examples) -> None:
        """Refuse examples of another size, or with a label that no output stands for."""
        if (size := examples.inputs.shape[1]) != self.weights.widths[0]:
            raise InputError(None, f"the network takes {self.weights.widths[0]} inputs, and these examples have {size}")
        if examples.labels is not None and len(unknown := np.setdiff1d(examples.labels, self.classes)):
            raise InputError(None, f"the label {unknown[0]} is not among the labels of the training set")

    def predict(self, inputs: Any, readout: str = "probabilistic") -> Array:
        """The label of the largest output, for each row or image of `inputs`. A tie goes to the smaller label.

        readout: "binary" is the one network of weights sign(m) and sign units; "probabilistic" is the Gaussian pass.
        """
        self.check(examples := Examples.of(inputs))
        outputs, x = self._outputs(readout), examples.inputs
        largest = [
            outputs(self.standardise(x[start : start + CHUNK])).argmax(axis=1) for start in range(0, len(x), CHUNK)
        ]
        return self.classes[np.concatenate(largest)]

    def _outputs(self, readout: str) -> Callable[[Array], Array]:
        if one_of("readout", readout, READOUTS) == "probabilistic":
            return lambda x: forward(self.weights, x)[-1].z
        *hidden, last = self.binary_weights

        def binary(x: Array) -> Array:
            for layer in hidden:
                x = _sign(x @ layer)
            return x @ last

        return binary

    def errors(self, examples: Examples) -> dict[str, float]:
        """The fraction of `examples` that each read-out gets wrong."""
        examples = Examples.of(of_kind("examples", examples, Examples).inputs, examples.labels)
        if examples.labels is None:
            raise InputError(None, "an error rate needs labelled examples")
        self.check(examples)
        return {name: float(np.mean(self.predict(examples.inputs, name) != examples.labels)) for name in READOUTS}

    def flipped(self, fraction: float, rng: Seed = None) -> Network:
        """A copy in which this `fraction` of the synapses, chosen at random, have m turned into −m."""
        mean = self.weights.mean.copy()
        flips = round(number("flip", fraction, 0, 1) * len(mean))
        mean[generator(rng).choice(len(mean), flips, replace=False)] *= -1
        return replace(self, weights=Weights(mean, self.weights.widths))

    def flip_curve(self, examples: Examples, flip: Any, *, samples: int = 3, rng: Seed = None) -> DataFrame:
        """One row for each fraction in `flip`: both errors, averaged over `samples` choices of the flipped synapses.

        The `_sem` columns are the standard errors of those averages.
        """
        fractions = [number("flip", value, 0, 1) for value in several("flip", flip)]
        samples, rng, rows = whole("samples", samples, 1, 10_000), generator(rng), []
        for fraction in tqdm(fractions, unit="point", disable=None, leave=False):
            drawn = DataFrame([self.flipped(fraction, rng).errors(examples) for _ in range(samples if fraction else 1)])
            spread = drawn.std() / math.sqrt(samples) if fraction else drawn.mean() * 0
            rows.append({"flip": fraction, **drawn.mean().add_prefix("test_error_"), **spread.add_suffix("_sem")})
        return DataFrame(rows)
