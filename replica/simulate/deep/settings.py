"""Everything that can be chosen about a training run, with its defaults and limits."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from replica.errors import InputError, flag, number, one_of, whole

LIKELIHOODS = ("softmax", "all-classes", "correct-class")
OPTIMIZERS = ("natural", "elastic", "entropy-sgd", "parle")
MAX_LAYERS = 100

# Settings that mean something only under certain choices of another.
ONLY_WITH = {
    "rho": ("likelihood", ("softmax",)),
    "replicas": ("optimizer", ("elastic", "parle")),
    "coupling": ("optimizer", ("elastic", "parle")),
    "period": ("optimizer", ("elastic", "entropy-sgd", "parle")),
    "tether": ("optimizer", ("entropy-sgd", "parle")),
    "temperature": ("optimizer", ("entropy-sgd", "parle")),
}
_WHOLE = {"epochs": (1, 1e6), "batch": (1, 1e6), "validation": (0, 1e9), "replicas": (1, 100), "period": (1, 1e6)}
_REAL = {
    "rate": (0, 1e3, "(]"),
    "decay": (0, 1, "[]"),
    "bound": (0, 0.99999, "(]"),
    "rho": (0, 1e6, "(]"),
    "input_dropout": (0, 0.99, "[]"),
    "hidden_dropout": (0, 0.99, "[]"),
    "adversarial": (0, 10, "[]"),
    "coupling": (0, 1, "[]"),
    "tether": (0, 1, "[]"),
    "temperature": (0, 1, "[]"),
}


@dataclass(frozen=True)
class Settings:
    """hidden: the width of each hidden layer. Odd widths never tie.
    rate, decay: the natural gradient's rate, which falls linearly to zero over the last `decay` of the epochs.
    bound: the largest |m|. A synapse's steps shrink with its variance 1 − m², so a lower bound keeps it plastic.
    likelihood, rho: the loss on the outputs. A smaller ρ asks the true class for a wider margin.
    adversarial: if above zero, each batch is learnt a second time, moved up the loss by this much per input
        (root mean square, in standard deviations of the inputs).
    exact_gradient: also differentiate through the standard deviations s.
    replicas, coupling, period, tether, temperature: y, λ, L, γ and T of the optimizers.
    validation: hold out this many of the last training examples, and measure on them instead of on the test set.
    """

    hidden: Sequence[int] = (801, 801)
    epochs: int = 100
    batch: int = 100
    rate: float = 0.5
    decay: float = 0.5
    bound: float = 0.9
    likelihood: str = "softmax"
    rho: float = 0.001
    input_dropout: float = 0.25
    hidden_dropout: float = 0.05
    adversarial: float = 0.0
    exact_gradient: bool = False
    optimizer: str = "natural"
    replicas: int = 3
    coupling: float = 0.5
    period: int = 10
    tether: float = 0.01
    temperature: float = 1e-6
    validation: int = 0

    def __post_init__(self) -> None:
        given = self.hidden.replace(",", " ").split() if isinstance(self.hidden, str) else self.hidden
        hidden = np.array(given, object).ravel()  # a set or a dict stays whole, and is no number
        clean: dict[str, object] = {"hidden": (widths := tuple(whole("hidden", width, 1, 1e6) for width in hidden))}
        if len(widths) > MAX_LAYERS:
            raise InputError("hidden", f"at most {MAX_LAYERS} layers, not {len(widths)}")
        for name, (least, most) in _WHOLE.items():
            clean[name] = whole(name, getattr(self, name), least, most)
        for name, (low, high, ends) in _REAL.items():
            clean[name] = number(name, getattr(self, name), low, high, ends=ends)
        for name, choices in (("likelihood", LIKELIHOODS), ("optimizer", OPTIMIZERS)):
            clean[name] = one_of(name, str(getattr(self, name)).lower(), choices)
        vars(self).update(clean, exact_gradient=flag("exact_gradient", self.exact_gradient))
        self.check_used([name for name in ONLY_WITH if clean[name] != getattr(Settings, name)])

    def check_used(self, names: Collection[str]) -> None:
        """Refuse any of these settings that has no effect."""
        for name, (choice, takers) in ONLY_WITH.items():
            if name in names and getattr(self, choice) not in takers:
                raise InputError(name, f"has no effect unless the {choice} is {' or '.join(takers)}")

    def rate_at(self, epochs_done: float) -> float:
        left = 1 - epochs_done / self.epochs
        return self.rate * (left / self.decay if left < self.decay else 1)
