"""`replica train` and `replica predict`: deep networks of stochastic binary synapses."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from replica.cli.options import Decorator, Grid, Writable, choice, options, output_options, seed_option
from replica.cli.output import claim_outputs, emit, emit_unfinished, save_plot, spare
from replica.errors import InputError
from replica.simulate.deep.settings import LIKELIHOODS, OPTIMIZERS, Settings
from replica.writing import TRAINING
lazy from replica.plot.training import plot_flip_curve, plot_learning_curve
lazy from replica.simulate.deep.checkpoint import load_network
lazy from replica.simulate.deep.data import data_files, read_examples
lazy from replica.simulate.deep.network import READOUTS
lazy from replica.simulate.deep.training import Training
lazy from replica.simulate.limits import seed_of

data_option = click.option(
    "--data",
    required=True,
    type=click.Path(path_type=Path),
    help="A folder of MNIST-style IDX files, gzipped or not, or an .npz file with x_train, y_train, x_test and y_test.",
)


def _setting(name: str, meaning: str, choices: tuple[str, ...] = ()) -> Decorator:
    default = getattr(Settings, name.replace("-", "_"))
    kind = choice(*choices) if choices else None
    return click.option(f"--{name}", type=kind, default=default, show_default=True, help=meaning)


setting_options = options(
    click.option(
        "--hidden",
        default=",".join(map(str, Settings.hidden)),
        show_default=True,
        metavar="WIDTHS",
        help="The width of each hidden layer, e.g. 801,801,801.",
    ),
    _setting("epochs", "Passes over the training set, counted from the start even when resuming."),
    _setting("batch", "Examples in one gradient, which is their sum."),
    _setting("rate", "η in the natural gradient, m ← m − η (1 − m²) g."),
    _setting("decay", "The last fraction of the run, over which η falls linearly to zero; 0 keeps it constant."),
    _setting("bound", "The largest |m|. Nearer 1, the synapses freeze sooner and sign(m) is closer to m."),
    _setting("likelihood", "What the outputs are asked for. correct-class alone does not learn.", LIKELIHOODS),
    _setting("rho", "ρ, the factor on the true class's odds in softmax. Smaller asks for a wider margin."),
    _setting("input-dropout", "The chance that an input is left out of a training pass."),
    _setting("hidden-dropout", "The chance that a hidden unit is left out of a training pass."),
    _setting("adversarial", "Learn each batch again, moved up the loss by this many standard deviations, e.g. 0.17."),
    click.option("--exact-gradient", is_flag=True, help="Also differentiate the variances. Slower."),
    _setting("optimizer", "elastic couples copies, entropy-sgd climbs the local entropy, parle does both.", OPTIMIZERS),
    _setting("replicas", "y, the number of copies in elastic and parle."),
    _setting("coupling", "λ, the share of its way to the centre that a copy is pulled after each round."),
    _setting("period", "L, the steps of an inner loop, and of a copy's turn."),
    _setting("tether", "γ, the share of its way back that the inner Langevin walk is pulled at each step."),
    _setting("temperature", "T, the temperature of the inner Langevin walk."),
    _setting(
        "validation", "Hold out this many of the last training examples and leave the test set unread, e.g. 10000."
    ),
)


@click.command()
@data_option
@setting_options
@seed_option
@click.option("--checkpoint", type=Writable(".npz"), help="Save the run in this new .npz file after every epoch.")
@click.option("--resume", type=click.Path(path_type=Path), help="Go on from this checkpoint, with its settings.")
@output_options
@click.pass_context
def train(context: click.Context, /, format_: str | None, out: Path | None, plot: Path | None, **given: Any) -> None:
    """Train a deep network of stochastic ±1 synapses.

    Each synapse is +1 with probability (1 + m)/2, and training moves the means m. A row for each epoch gives the
    fraction of test errors of the binary network sign(m), and of the probabilistic pass, which averages over the
    synapses. Ctrl-C keeps the finished epochs.

    \b
    Example:
      replica train --data mnist --epochs 20 --checkpoint net.npz --plot learning.png
    """
    claim_outputs(*data_files(given["data"]), given["checkpoint"], given["resume"], own=TRAINING)
    typed = {
        name: value for name, value in given.items() if context.get_parameter_source(name) != ParameterSource.DEFAULT
    }
    training = Training(rng=typed.pop("seed", None), **typed)
    context.params |= asdict(training.settings) | {"seed": training.seed}
    restored = len(training.rows)
    try:
        training.run()
    except BaseException as stop:
        if len(training.rows) > restored:
            emit_unfinished(stop, training.rows, format_, out)
            _plot_epochs(training, spare(plot))
        raise
    emit(training.rows, format_, out)
    _plot_epochs(training, plot)


def _plot_epochs(training: Any, path: Path | None) -> None:
    if path:
        save_plot(plot_learning_curve(training.history), path)


@click.command()
@click.argument("checkpoint", type=click.Path(path_type=Path))
@data_option
@click.option(
    "--flip", type=Grid(), help="Give the test error with these fractions of synapses flipped, e.g. 0:0.3:16."
)
@click.option("--samples", default=3, show_default=True, help="Random choices of the flipped synapses to average over.")
@seed_option
@output_options
@click.pass_context
def predict(
    context: click.Context,
    checkpoint: Path,
    data: Path,
    flip: list[float] | None,
    samples: int,
    seed: int | None,
    format_: str | None,
    out: Path | None,
    plot: Path | None,
) -> None:
    """Classify a test set with a trained network.

    CHECKPOINT is a file saved by `replica train`. There is a row for each test example, with its label if the data
    have labels, and the class that each read-out gives it. With --flip there is a row of error rates for each
    fraction instead, which shows how wide the solution is; --flip 0 gives the plain test error.

    \b
    Example:
      replica predict net.npz --data mnist --flip 0:0.3:16 --plot flips.png
    """
    claim_outputs(checkpoint, *data_files(data))
    if plot and flip is None:
        raise InputError("plot", "draws the error against --flip, which is missing")
    if flip is None and context.get_parameter_source("samples") != ParameterSource.DEFAULT:
        raise InputError("samples", "counts the random choices for --flip, which is missing")
    network, examples = load_network(checkpoint), read_examples(data, labelled=flip is not None)
    if flip is None:
        columns = {"label": examples.labels} | {name: network.predict(examples.inputs, name) for name in READOUTS}
        known = {name: column.tolist() for name, column in columns.items() if column is not None}
        rows = [{"example": i} | {name: known[name][i] for name in known} for i in range(len(examples.inputs))]
        emit(rows, format_, out)
        return
    context.params["seed"] = seed = seed_of(seed)
    curve = network.flip_curve(examples, flip, samples=samples, rng=seed)
    emit(curve.to_dict("records"), format_, out)  # type: ignore[arg-type]
    if plot:
        save_plot(plot_flip_curve(curve), plot)
