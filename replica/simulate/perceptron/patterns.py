"""One perceptron problem: an `Instance`, with what the algorithms need of it."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from replica.errors import InputError
from replica.models.perceptron import Part, Perceptron
from replica.simulate.committee.layer import check_committee
from replica.simulate.committee.patterns import Committee
from replica.simulate.limits import numeric, of_kind
from replica.simulate.perceptron import allowed, bits, schedules
from replica.simulate.perceptron.amp import Amp
from replica.simulate.perceptron.generalization import generalization_error
from replica.simulate.perceptron.instance import Instance, gauge
from replica.simulate.perceptron.learner import Learner
from replica.simulate.perceptron.losses import loss_of
from replica.simulate.perceptron.prior import chances, draw_weights
from replica.simulate.perceptron.walkers import level_walker, spin_walker
from replica.simulate.problem import Array, Row, Schedule


def refusal(model: Perceptron, algorithm: str) -> str | None:
    """Why `algorithm` cannot be run on `model`, or None if it can."""
    if algorithm in ("bp", "rbp", "sa", "exact"):
        return None
    if model.alphabet != (-1, 1):
        lack = "±1 weights"
    elif model.input_level is not None:
        lack = "±1 inputs"
    elif model.constraint != "half-space" and algorithm != "rsa":
        lack = "the half-space constraint"
    elif chances(model) is not None and algorithm != "rsa":
        lack = "a uniform prior"
    else:
        return None
    return f"{algorithm} needs {lack}; bp, rbp, sa and exact take every model"


def checked_model(given: Perceptron | None) -> Perceptron:
    """The model, by default ±1 weights, unless it has no instances here."""
    model = Perceptron() if given is None else of_kind("model", given, Perceptron)
    if model.spherical:
        raise InputError("weights", "the simulator needs discrete weights, not spherical ones")
    if model.activation is not None and model.hidden is None:
        raise InputError("activation", "the simulator also needs the number of hidden units")
    for name in ("weights", "teacher", "teacher_weights"):
        if isinstance(getattr(model, name), Part):
            raise InputError(name, "the simulator does not take a prior or a teacher of your own")
    if not isinstance(model.constraint, str):
        raise InputError("constraint", "the simulator does not take a constraint or a loss of your own")
    if min(np.diff(model.alphabet)) < 1e-3 * max(1e-3, *map(abs, model.alphabet)):
        raise InputError("weights", "the simulator needs levels at least 1e-6, and 1e-3 of the largest, apart")
    if abs(model.margin) > 1e9:
        raise InputError("margin", "the simulator needs a margin between -1e9 and 1e9")
    least = 1e-3 * max(map(abs, model.alphabet)) / allowed.spread(model)
    if model.constraint == "square-wave" and model.margin < least:
        raise InputError("margin", f"the simulator needs at least {least:.3g} for a square wave")
    if model.constraint == "outside" and model.input_level is not None:
        raise InputError("constraint", "outside needs ±1 inputs: with 0/1 inputs a large bias satisfies every pattern")
    if model.hidden:
        check_committee(model)
    return model


class Patterns(Instance):
    """A problem for `solve`. Make one with `Patterns.of`, `random_patterns` or `read_patterns`."""

    # BP takes the inputs as independent and centred, and real data are neither. Annealing assumes nothing.
    default_algorithms = ("rbp", "sa", "rsa")

    @classmethod
    def of(
        cls, inputs: ArrayLike, labels: ArrayLike | None = None, model: Perceptron | None = None
    ) -> Patterns | Committee:
        """From an M × N array and M labels (default +1), each ±1 or 0/1.

        An input of 0 stands for −1, unless the model has an input level, and so a threshold. A model with hidden
        units makes a `Committee`, for which the array has N columns in a tree and N/K in a full machine.
        """
        model = checked_model(model)
        for name in ("label_noise", "teacher_weights", "teacher", "output_level"):
            if name in model.changes():
                raise InputError(name, "says how to draw labels, and these patterns have their own")
        high = _flags("inputs", inputs)
        if high.ndim != 2 or not high.size:
            raise InputError(None, f"the inputs must be a matrix with one pattern a row, not of shape {high.shape}")
        positive = np.ones(len(high), bool) if labels is None else _flags("labels", labels)
        if positive.shape not in ((len(high),), (len(high), 1), (1, len(high))):
            raise InputError(None, f"there are {len(high)} patterns, but the labels have shape {positive.shape}")
        signs = np.where(positive.ravel(), 1, -1).astype(np.int8)
        if model.hidden:
            return Committee.of(model, high, signs)
        rows = gauge(bits.pack(high), signs)
        return cls(model, rows, bits.transpose(rows, high.shape[1]), signs)

    def measure(self, weights: Array) -> Row:
        found: Row = {} if self.model.input_level is None else {"threshold": self.threshold(weights)}
        if self.teacher is not None:
            found["generalization_error"] = generalization_error(self, weights)
        return found

    def refusal(self, algorithm: str) -> str | None:
        return refusal(self.model, algorithm)

    def schedule(self, algorithm: str, loss: str | None = None) -> Schedule:
        return schedules.default(self, algorithm, loss)

    def messages(self, rng: np.random.Generator) -> Amp:
        return Amp(self, rng)

    def walker(self, rng: np.random.Generator, loss: str | None = None, sharpness: float | None = None) -> Any:
        weights, cost = draw_weights(self.model, self.n, rng), loss_of(self.model, self.n, loss, sharpness)
        return spin_walker(self, weights, cost) if self.spins else level_walker(self, weights, cost, rng)

    def learner(self) -> Learner:
        return Learner(self.rows, self.smooth_bounds[0], np.empty(self.m, np.int64))

    def quick_errors(self, weights: Array) -> int:
        """Of ±1 weights in a half-space. It steers a search, and is never the verdict."""
        return bits.count_below(self.rows, weights, self.smooth_bounds[0])


def _flags(name: str, values: ArrayLike) -> Array:
    """Where `values`, which must be all ±1 or all 0/1, are 1."""
    array = numeric(values, f"the {name}")
    high = array == 1
    if not (high | (array == 0)).all() and not (high | (array == -1)).all():
        strangers = np.argwhere(~np.isin(np.atleast_1d(array), (-1, 0, 1)))
        if not len(strangers):
            raise InputError(None, f"the {name} must be all ±1 or all 0/1, but hold both 0 and -1")
        place = tuple(strangers[0].tolist())
        raise InputError(None, f"the {name} must be ±1 or 0/1, but hold {np.atleast_1d(array)[place]} at {list(place)}")
    return high
