"""The statistical physics of learning with discrete weights: replica theory, and a simulator to test it."""

from importlib import import_module
from typing import Any

__version__ = "0.3.0"

# Each public name and its home. They load on first use, so that a command pays only for what it runs.
_HOMES = {
    "InputError": "errors",
    "Perceptron": "models.perceptron",
    "Constraint": "models.losses",
    "Loss": "models.losses",
    "Discrete": "models.priors",
    "Teacher": "models.labels",
    "entropy": "theory.api",
    "local_entropy": "theory.api",
    "franz_parisi": "theory.api",
    "coupled": "theory.api",
    "stochastic": "theory.api",
    "threshold": "theory.api",
    "phase_diagram": "theory.api",
    "plot_entropy": "plot.theory",
    "plot_local_entropy": "plot.theory",
    "plot_franz_parisi": "plot.theory",
    "plot_coupled": "plot.theory",
    "plot_stochastic": "plot.theory",
    "plot_threshold": "plot.theory",
    "plot_phase_diagram": "plot.theory",
    "Patterns": "simulate.perceptron.patterns",
    "random_patterns": "simulate.perceptron.ensemble",
    "read_patterns": "simulate.perceptron.reading",
    "solve": "simulate.solving",
    "Result": "simulate.solving",
    "experiment": "simulate.experiments",
    "bp_profile": "simulate.profiles",
    "exact_profile": "simulate.profiles",
    "compare_entropy": "simulate.comparisons",
    "compare_local_entropy": "simulate.comparisons",
    "compare_threshold": "simulate.comparisons",
    "Formula": "simulate.sat.formula",
    "KSat": "simulate.sat.formula",
    "random_formula": "simulate.sat.formula",
    "read_dimacs": "simulate.sat.dimacs",
    "write_dimacs": "simulate.sat.dimacs",
    "Examples": "simulate.deep.data",
    "read_examples": "simulate.deep.data",
    "Network": "simulate.deep.network",
    "load_network": "simulate.deep.checkpoint",
    "Settings": "simulate.deep.settings",
    "Training": "simulate.deep.training",
    "train": "simulate.deep.training",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'replica' has no attribute {name!r}")
    return getattr(import_module(f"replica.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
