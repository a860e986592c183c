"""Training by epochs, with one row of measurements for each."""

import math
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm
lazy from pandas import DataFrame

from replica.errors import InputError
from replica.simulate.deep.checkpoint import Checkpoint
from replica.simulate.deep.data import Examples, read_examples
from replica.simulate.deep.gaussian import backward, dropout_mask, forward
from replica.simulate.deep.likelihoods import loss_and_slope
from replica.simulate.deep.network import CHUNK, Network
from replica.simulate.deep.optimizers import RULES, points_kept
from replica.simulate.deep.settings import Settings
from replica.simulate.deep.weights import Weights, count
from replica.simulate.limits import check_memory, path_of, seed_of
from replica.simulate.problem import Array, Seed
from replica.simulate.special import f32
from replica.stopping import hearing_signals
from replica.writing import locked

Data = str | Path | tuple[Any, ...]
MAX_SYNAPSES = 300_000_000  # over all the copies that the optimizer keeps; a checkpoint of them can be read back
# A wrong output's slope grows with its size, so one overshoot of the last layer can feed the next and wreck the run.
# A step is shortened if η g there has a larger root mean square than this.
LONGEST_STRIDE = 0.5


def _split(data: Data, validation: int) -> tuple[Examples, Examples]:
    """The examples to learn, and those to measure on. With `validation`, the test set is not even read."""

    def part(split: str, first: int) -> Examples:
        if isinstance(data, str | Path):
            return read_examples(path_of("data", data), split)
        if not isinstance(data, tuple | list) or len(data) not in (first + 2, 4) or data[first + 1] is None:
            raise InputError("data", "give a path, or the arrays (x_train, y_train, x_test, y_test)")
        return Examples.of(*data[first : first + 2], name=f"the {split} set")

    given = part("train", 0)
    if not validation:
        return given, part("test", 2)
    x, y = given.inputs, np.asarray(given.labels)
    if validation >= len(x):
        raise InputError("validation", f"must be below the {len(x):,} examples of the training set")
    return Examples(x[:-validation], y[:-validation]), Examples(x[-validation:], y[-validation:])


def _untrained(examples: Examples, settings: Settings, rng: np.random.Generator) -> Network:
    """Random means, and one shift and scale for all the inputs."""
    x, classes = examples.inputs, np.unique(np.asarray(examples.labels))
    if len(classes) < 2:
        raise InputError(None, f"every training example has the label {classes[0]}, so there is nothing to learn")
    widths = (x.shape[1], *settings.hidden, len(classes))
    if (synapses := count(widths) * points_kept(settings)) > MAX_SYNAPSES:
        raise InputError("hidden", f"{synapses:,} synapses, copies included, is more than {MAX_SYNAPSES:,}")
    check_memory(
        x.nbytes + 36 * synapses + 40 * max(min(settings.batch, len(x)), CHUNK) * sum(widths), parameter="hidden"
    )
    shift = float(x.mean(dtype=float))
    blocks = (np.subtract(x[start : start + CHUNK], shift, dtype=float) for start in range(0, len(x), CHUNK))
    scale = math.sqrt(sum(np.vdot(block, block) for block in blocks) / x.size)
    if scale < 1e-15 * max(1, abs(shift)):
        raise InputError(None, "the training inputs are all equal, so there is nothing to learn")
    mean = rng.uniform(-settings.bound, settings.bound, count(widths)).astype(f32)
    if len(settings.hidden) > 3:  # too little signal would get through so many layers of undecided synapses
        mean = np.copysign(f32(settings.bound), mean)
    return Network(Weights(mean, widths), classes, shift, scale)


def _stamp(path: Path | None) -> tuple[int, int] | None:
    """What changes when a file is replaced."""
    return (path.stat().st_ino, path.stat().st_mtime_ns) if path and path.exists() else None


class Training:
    """A run: its `settings` and `seed`, the `network` as it stands, and the `history` of its epochs.

    It takes the arguments of `train`, and `run` does the work.
    """

    def __init__(
        self,
        data: Data,
        *,
        checkpoint: str | Path | None = None,
        resume: str | Path | None = None,
        rng: Seed = None,
        **settings: Any,
    ) -> None:
        resume = None if resume is None else path_of("resume", resume)
        self.path = resume if checkpoint is None else path_of("checkpoint", checkpoint)
        self._stamp = _stamp(self.path)
        saved = None if resume is None else Checkpoint.read(resume)
        self.settings = replace(saved.settings, **settings) if saved else Settings(**settings)
        if settings.keys() != vars(self.settings).keys():  # all of them are another run's, not a choice of each
            self.settings.check_used(settings)
        self.seed = saved.seed if saved and rng is None else seed_of(rng)
        if self.path and self.path.exists() and not (resume and self.path.samefile(resume)):
            raise InputError("checkpoint", f"{self.path} exists already; resume from it, delete it, or name another")
        if self.path and not self.path.parent.is_dir():
            raise InputError("checkpoint", f"there is no folder {self.path.parent}")
        self.learnt, self.held_out = _split(data, self.settings.validation)
        self.network = _untrained(self.learnt, self.settings, self._generator(0))
        self.network.check(self.held_out)
        self._targets = np.searchsorted(self.network.classes, np.asarray(self.learnt.labels))
        self._checksum = zlib.crc32(np.ascontiguousarray(self.learnt.inputs).data, zlib.crc32(self._targets.data))
        self._rule = RULES[self.settings.optimizer](self.network.weights, self.settings)
        self._gradient = np.empty_like(self.network.weights.mean)
        self._step = 0
        self.rows: list[dict[str, Any]] = []
        if saved:
            self._restore(saved)

    def _restore(self, saved: Checkpoint) -> None:
        before, now = asdict(saved.settings) | {"seed": saved.seed}, asdict(self.settings) | {"seed": self.seed}
        for name in before:
            if name != "epochs" and before[name] != now[name]:
                raise InputError(name, f"the checkpoint was trained with {before[name]}; only the epochs may change")
        if self.settings.epochs < len(saved.rows):
            raise InputError("epochs", f"counts from the start, and the checkpoint has {len(saved.rows)} already")
        if saved.checksum != self._checksum:
            raise InputError("data", "this is not the training set that the checkpoint was trained on")
        if saved.means.shape != (len(self._rule.state), len(self._gradient)):
            raise InputError("resume", "the checkpoint is damaged")
        for weights, mean in zip(self._rule.state, saved.means, strict=True):
            weights.assign(mean)
        self.rows = saved.rows

    @property
    def history(self) -> DataFrame:
        """One row for each epoch: its mean loss, the fraction of errors by each read-out, and its seconds."""
        return DataFrame(self.rows)

    def _generator(self, epoch: int) -> np.random.Generator:
        """Each epoch has its own stream, so a resumed run repeats an unbroken one."""
        return np.random.default_rng([self.seed, epoch])

    @contextmanager
    def _own_checkpoint(self) -> Iterator[None]:
        """Keep other runs from the checkpoint, if none has written it since this one last looked."""
        with locked(self.path, "checkpoint"):
            if _stamp(self.path) not in (self._stamp, None):
                raise InputError("checkpoint", f"another run has written {self.path}; resume from it, or name another")
            try:
                yield
            finally:
                self._stamp = _stamp(self.path)

    def _save(self, path: Path) -> None:
        means = np.stack([weights.mean for weights in self._rule.state])
        Checkpoint(self.settings, self.seed, self._checksum, self.rows, self.network, means).write(path)

    @hearing_signals()
    def run(self) -> Training:
        """Train until `settings.epochs` are done. After Ctrl-C, `history` and the checkpoint hold the finished ones."""
        split = "validation" if self.settings.validation else "test"
        done, size = len(self.rows), len(self._targets)
        total = self.settings.epochs * size
        with (
            self._own_checkpoint(),
            tqdm(total=total, initial=done * size, unit=" examples", unit_scale=True, disable=None, leave=False) as bar,
        ):
            if done and self.path and not self.path.exists():  # resumed into a new file, perhaps with no epoch left
                self._save(self.path)
            for epoch in range(done + 1, self.settings.epochs + 1):
                start = time.perf_counter()
                loss = self.learn_epoch(epoch, bar)
                errors = self.network.errors(self.held_out)
                named = {f"{split}_error_{readout}": error for readout, error in errors.items()}
                self.rows.append({"epoch": epoch, "loss": loss, **named, "seconds": time.perf_counter() - start})
                if self.path:
                    self._save(self.path)
                bar.set_description(f"epoch {epoch}: {split} error {' / '.join(f'{e:.2%}' for e in errors.values())}")
        return self

    def learn_epoch(self, epoch: int, bar: Any = None) -> float:
        """Pass once over the shuffled training set, and return the mean loss of an example."""
        settings, rng, total = self.settings, self._generator(epoch), 0.0
        order = rng.permutation(len(self._targets))
        starts = range(0, len(order), settings.batch)
        self._step = (epoch - 1) * len(starts) * (2 if settings.adversarial else 1)
        for start in starts:
            chosen, rate = order[start : start + settings.batch], settings.rate_at(epoch - 1 + start / len(order))
            x, targets = self.network.standardise(self.learnt.inputs[chosen]), self._targets[chosen]
            loss, uphill = self._learn(x, targets, rate, rng, to_inputs=settings.adversarial > 0)
            if settings.adversarial:
                size = np.sqrt(np.einsum("ij,ij->i", uphill, uphill) / x.shape[1])[:, None]
                self._learn(x + uphill * (settings.adversarial / (size + 1e-15)), targets, rate, rng, to_inputs=False)
            total += loss
            if bar is not None:
                bar.update(len(chosen))
        return total / len(order)

    def _learn(
        self, x: Array, targets: Array, rate: float, rng: np.random.Generator, *, to_inputs: bool
    ) -> tuple[float, Array]:
        """One gradient, summed over the batch, and one update. Returns the loss, and what `backward` returns."""
        settings, weights = self.settings, self._rule.probe(self._step)
        dropouts = (settings.input_dropout, *[settings.hidden_dropout] * len(settings.hidden))
        masks = [dropout_mask((len(x), width), p, rng) for width, p in zip(weights.widths, dropouts, strict=False)]
        layers = forward(weights, x, masks)
        loss, slope = loss_and_slope(layers[-1].z, targets, settings.likelihood, settings.rho)
        uphill = backward(weights, layers, slope, self._gradient, exact=settings.exact_gradient, to_inputs=to_inputs)
        last = self._gradient[-count(weights.widths[-2:]) :]
        stride = rate * math.sqrt(last @ last / len(last))
        self._rule.update(self._step, self._gradient, rate / max(1, stride / LONGEST_STRIDE), rng)
        self._step += 1
        return loss, uphill


def train(
    data: Data,
    *,
    checkpoint: str | Path | None = None,
    resume: str | Path | None = None,
    rng: Seed = None,
    **settings: Any,
) -> Training:
    """Train a network of stochastic ±1 synapses. The result has a `history` of epochs and the trained `network`.

    data: a folder of IDX files, an .npz file, or the arrays (x_train, y_train, x_test, y_test).
    checkpoint: a new .npz file, saved after every epoch.
    resume: a checkpoint to go on from, with its own settings; it is kept up to date unless `checkpoint` is given.
    settings: any field of `Settings`, such as hidden=(801, 801), epochs=100 or optimizer="parle".
    """
    return Training(data, checkpoint=checkpoint, resume=resume, rng=rng, **settings).run()
