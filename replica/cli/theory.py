"""The commands of the theory. Each has the name and the options of a function in `replica.theory.api`."""

from typing import Any

import click

from replica.cli.answer import answer
from replica.cli.options import Grid, alpha_option, choice, model_options, options, output_options
from replica.errors import InputError
from replica.models.activations import ACTIVATIONS
from replica.models.shortfall import LOSSES, SHARPNESS
from replica.theory.names import CENTRES, REFERENCES, SWEEPS, THRESHOLDS

beta_option = click.option(
    "--beta",
    type=Grid("inf", "matched"),
    help="Inverse temperature: a violated pattern weighs exp(−β), not 0. matched is that of the label noise.",
)
distance_option = click.option(
    "--distance",
    type=Grid(),
    help="Σ(W − W')²/4N, the Hamming fraction for ±1 weights, e.g. 1e-4:0.3:100:log.  [default: the whole curve]",
)
reference_options = options(
    click.option(
        "--reference-margin",
        type=Grid("max"),
        help="The reference's own margin, or max for the largest that has solutions.",
    ),
    click.option("--reference-loss", type=choice(*LOSSES), help="The reference's own loss."),
    click.option("--reference-beta", type=Grid("inf", "matched"), help="The reference's own inverse temperature."),
)


def _steps(text: str) -> int | str:
    return int(text) if text.strip().isdecimal() else text.strip().lower()


def rsb_option(default: str) -> Any:
    meaning = f"Steps of replica symmetry breaking, 0 to 10, or full.  [default: {default}]"
    return click.option("--rsb", type=_steps, metavar="STEPS", help=meaning)


common_options = options(
    model_options,
    click.option(
        "--loss",
        type=choice(*LOSSES),
        help="With --beta, the price of a stability that falls short by v: 1, v, v²/2, or ln(1 + exp(2λv)).",
    ),
    click.option(
        "--activation",
        type=choice(*ACTIVATIONS),
        help="A tree committee machine, of infinitely many hidden units with this activation.",
    ),
    click.option("--sharpness", type=Grid(), help=f"That λ.  [default: {SHARPNESS:g}]"),
    click.option("--tolerance", type=float, help="Absolute error to reach.  [default: 1e-8; 1e-5 with --rsb full]"),
    click.option(
        "--solver",
        type=choice("broyden", "damped"),
        default="broyden",
        show_default=True,
        help="Accelerate the fixed-point map, or iterate it plainly.",
    ),
    click.option(
        "--damping",
        type=float,
        default=0.5,
        show_default=True,
        help="With --solver damped, the share of the old value that a step keeps.",
    ),
    click.option(
        "--effort", type=float, default=1.0, show_default=True, help="Multiplies the work that one point may take."
    ),
    click.option(
        "--verify",
        is_flag=True,
        help="Check each row again with separate code, slowly, and report the digits confirmed.",
    ),
    click.option("--conjugates", is_flag=True, help="Add the hatted order parameters to each row."),
    click.option(
        "--jobs", type=int, default=1, show_default=True, help="Processes to spread the grid over; -1 for all cores."
    ),
    output_options,
)


@click.command()
@options(alpha_option, beta_option, rsb_option("0"), common_options)
def entropy(**settings: Any) -> int:
    """The entropy of all solutions, and its stability.

    \b
    Example:
      replica entropy --alpha 0:0.9:10
    """
    return answer("entropy", **settings)


@click.command()
@options(alpha_option, distance_option)
@click.option("--reference", type=choice(*REFERENCES), help="Any configuration, or only solutions.  [default: free]")
@click.option(
    "--y",
    type=Grid("inf", "auto"),
    help="A reference weighs the number of solutions around it to this power: a number, inf, or auto for the largest "
    "that references exist for.  [default: inf; auto for a solution]",
)
@options(rsb_option("1; 0 for a solution"), reference_options, beta_option, common_options)
def local_entropy(**settings: Any) -> int:
    """The entropy of solutions around the centres of the densest regions.

    \b
    Example:
      replica local-entropy --alpha 0.6,0.7,0.77,0.8 --plot local-entropy.png
    """
    return answer("local_entropy", **settings)


@click.command()
@options(alpha_option, distance_option, reference_options, beta_option, common_options)
def franz_parisi(**settings: Any) -> int:
    """The entropy of solutions around a typical solution.

    \b
    Example:
      replica franz-parisi --alpha 0.5 --reference-margin 0,0.2,max --plot isolation.png
    """
    return answer("franz_parisi", **settings)


@click.command()
@options(alpha_option, distance_option)
@click.option("--y", type=Grid("inf"), required=True, help="The number of replicas, or inf.")
@options(rsb_option("0"), beta_option, common_options)
def coupled(**settings: Any) -> int:
    """The entropy of y solutions at a mutual distance: the robust ensemble.

    \b
    Example:
      replica coupled --alpha 0.78 --y 2,4 --distance 0.001,0.01
    """
    return answer("coupled", **settings)


@click.command()
@alpha_option
@click.option("--beta", type=Grid(), required=True, help="The power of the likelihood that weighs the means.")
@click.option("--norm", type=Grid(), required=True, help="q*, the mean square of the synapses' means, between 0 and 1.")
@click.option("--distance", type=Grid(), help="Give the entropy of the solutions this far from the clipped weights.")
@common_options
def stochastic(**settings: Any) -> int:
    """Stochastic binary synapses, and the error of their clipped means.

    \b
    Example:
      replica stochastic --alpha 0.55 --beta 20 --norm 0.5:0.9:5
    """
    return answer("stochastic", **settings)


observed_options = options(
    click.option(
        "--radius",
        type=Grid(),
        help="Take the solutions this far from the centre of a dense region, and that centre, not typical ones.",
    ),
    click.option("--reference", type=choice(*REFERENCES), help="What that centre may be.  [default: free]"),
    click.option("--y", type=Grid("inf", "auto"), help="The exponent that weighs the centres.  [default: auto]"),
    reference_options,
    rsb_option("0"),
    beta_option,
    common_options,
)


@click.command()
@alpha_option
@click.option("--stability", type=Grid(), help="u = σ W·ξ / sqrt N, e.g. 0:3:31.  [default: the whole law]")
@observed_options
def stabilities(**settings: Any) -> int:
    """The density of the patterns' stabilities, in a typical solution or in a dense region.

    \b
    Example:
      replica stabilities --alpha 0.6 --radius 0.03 --plot stabilities.png
    """
    return answer("stabilities", **settings)


@click.command()
@options(alpha_option, distance_option, observed_options)
def local_energy(**settings: Any) -> int:
    """Flatness: the share of errors once random flips have moved a solution by a distance.

    \b
    Example:
      replica local-energy --alpha 0.6 --radius 0.03 --plot flatness.png
    """
    return answer("local_energy", **settings)


@click.command()
@alpha_option
@click.option("--weight", type=Grid(), help="The values to report.  [default: the whole law]")
@observed_options
def weight_law(**settings: Any) -> int:
    """The probability of each value of a weight, or the density of a real one.

    \b
    Example:
      replica weight-law --alpha 0.2,0.8 --weights -1,0,1 --prior 1,8,1 --margin 0.1
    """
    return answer("weight_law", **settings)


@click.command()
@alpha_option
@click.option("--x", type=Grid(), help="Parisi's parameter; in a ground state, β times that.  [default: its range]")
@observed_options
def overlaps(**settings: Any) -> int:
    """Parisi's function q(x).

    \b
    Example:
      replica overlaps --weights spherical --margin -1 --alpha 11 --rsb 10 --plot q.png
    """
    return answer("overlaps", **settings)


@click.command()
@click.argument("name", type=choice(*THRESHOLDS))
@click.option("--y", type=Grid(), help="For overlap-gap: the number of replicas.  [default: that of the least α]")
@click.option("--groups", type=Grid(), help="For overlap-gap: this many groups of y replicas, at two distances.")
@click.option(
    "--reference",
    type=choice(*CENTRES),
    help="For dense: any configuration, a solution, or one of the largest margin.  [default: free]",
)
@options(rsb_option("0; 1 for dense with a free reference"), beta_option, common_options)
def threshold(**settings: Any) -> int:
    """The load α at which something happens.

    \b
    capacity     the entropy vanishes; with --beta, the system freezes
    transition   with --teacher, the jump to perfect generalization; with no --beta, that is at capacity
    dense        the dense regions of solutions break up
    instability  the replica symmetric solution becomes unstable
    spinodal     with --teacher, the state of imperfect learning disappears
    overlap-gap  the entropy of y solutions vanishes at some mutual distance

    \b
    Example:
      replica threshold dense --weights 0,1,2
    """
    return answer("threshold", **settings)


@click.command()
@click.option(
    "--over",
    type=choice(*SWEEPS),
    required=True,
    help="What varies. Levels are 0, 1, … with --weights 0,1, and otherwise spread over [−1, 1].",
)
@click.option("--values", type=Grid(), help="Its values, e.g. -0.5:1:31.  [default: a range that shows the diagram]")
@click.option("--levels", type=Grid(), help="With --over levels, the same as --values.")
@click.option("--temperature", type=Grid(), help="With --over temperature, the same as --values.")
@click.option("--sparsity", type=Grid(), help="With --over sparsity, the same as --values: the prior's share of zeros.")
@click.option("--y", type=float, help="The number of replicas on the overlap-gap line.  [default: that of the least α]")
@common_options
def phase_diagram(**settings: Any) -> int:
    """The dense, overlap-gap and capacity lines against a parameter, or the freezing line against temperature.

    Against temperature, a student also has its transition and spinodal lines.

    \b
    Example:
      replica phase-diagram --over margin --values -0.5:1:16 --plot phases.png
    """
    # --over margin --margin 0:1:5 says the same as --values.
    varied = settings["over"].replace("-", "_")
    if own := settings.pop(varied):
        if settings["values"]:
            raise InputError(varied, "it says the same as --values here; give only one of them")
        settings["values"] = own
    if varied == "margin":
        settings["margin"] = [1.0]  # valid for every constraint, and replaced by each of the values
    settings["teacher"] |= varied == "label_noise"
    for name in ("levels", "temperature", "sparsity"):
        if settings.pop(name, None):
            raise InputError(name, f"it needs --over {name}")
    return answer("phase_diagram", **settings)
