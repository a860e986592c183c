"""The statistical physics of learning with discrete weights: replica theory, and a simulator to test it."""

# Each name loads on first use, so that a command pays only for what it runs.
lazy from replica.errors import InputError
lazy from replica.models.density import Density
lazy from replica.models.labels import Teacher
lazy from replica.models.losses import Constraint, Loss
lazy from replica.models.perceptron import Perceptron
lazy from replica.models.priors import Discrete
lazy from replica.plot.theory import (
    plot_coupled,
    plot_entropy,
    plot_franz_parisi,
    plot_local_energy,
    plot_local_entropy,
    plot_overlaps,
    plot_phase_diagram,
    plot_stabilities,
    plot_stochastic,
    plot_threshold,
    plot_weight_law,
)
lazy from replica.simulate.committee.patterns import Committee
lazy from replica.simulate.comparisons import (
    compare_entropy,
    compare_local_energy,
    compare_local_entropy,
    compare_stabilities,
    compare_threshold,
)
lazy from replica.simulate.deep.checkpoint import load_network
lazy from replica.simulate.deep.data import Examples, read_examples
lazy from replica.simulate.deep.network import Network
lazy from replica.simulate.deep.settings import Settings
lazy from replica.simulate.deep.training import Training, train
lazy from replica.simulate.experiments import experiment
lazy from replica.simulate.perceptron.ensemble import random_patterns
lazy from replica.simulate.perceptron.patterns import Patterns
lazy from replica.simulate.perceptron.reading import read_patterns
lazy from replica.simulate.profiles import bp_profile, exact_profile
lazy from replica.simulate.sat.dimacs import read_dimacs, write_dimacs
lazy from replica.simulate.sat.formula import Formula, KSat, random_formula
lazy from replica.simulate.solving import Result, solve
lazy from replica.theory.api import (
    coupled,
    entropy,
    franz_parisi,
    local_energy,
    local_entropy,
    overlaps,
    phase_diagram,
    stabilities,
    stochastic,
    threshold,
    weight_law,
)

__version__ = "0.4.0"
__all__ = [
    "Committee",
    "Constraint",
    "Density",
    "Discrete",
    "Examples",
    "Formula",
    "InputError",
    "KSat",
    "Loss",
    "Network",
    "Patterns",
    "Perceptron",
    "Result",
    "Settings",
    "Teacher",
    "Training",
    "bp_profile",
    "compare_entropy",
    "compare_local_energy",
    "compare_local_entropy",
    "compare_stabilities",
    "compare_threshold",
    "coupled",
    "entropy",
    "exact_profile",
    "experiment",
    "franz_parisi",
    "load_network",
    "local_energy",
    "local_entropy",
    "overlaps",
    "phase_diagram",
    "plot_coupled",
    "plot_entropy",
    "plot_franz_parisi",
    "plot_local_energy",
    "plot_local_entropy",
    "plot_overlaps",
    "plot_phase_diagram",
    "plot_stabilities",
    "plot_stochastic",
    "plot_threshold",
    "plot_weight_law",
    "random_formula",
    "random_patterns",
    "read_dimacs",
    "read_examples",
    "read_patterns",
    "solve",
    "stabilities",
    "stochastic",
    "threshold",
    "train",
    "weight_law",
    "write_dimacs",
]
