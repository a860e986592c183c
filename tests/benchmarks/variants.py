"""The sweeps' further options: a prior, noisy labels, another teacher, a named loss, holes, a hidden layer."""

from dataclasses import replace

import numpy as np

from replica import Perceptron
from replica.models.activations import ACTIVATIONS

KINDS = ("prior", "noise", "teacher", "loss", "outside", "square-wave", "activation")


def varied(model, beta, rng, kinds=KINDS):
    """An ordinary model and its β, with one of the `kinds` added."""
    values, kind = np.array(model.alphabet), rng.choice(kinds)
    size = float(np.sqrt(np.mean(values**2)))
    if kind == "prior":  # one that favours the small values, by up to 20 to 1
        odds = 20 ** -(rng.random() * (abs(values) - abs(values).min()) / (np.ptp(abs(values)) or 1))
        odds = odds if np.ptp(odds) else [1, rng.uniform(1, 5)]
        return replace(model, prior=np.round(odds, 3).tolist()), beta
    if kind == "activation":  # mostly on ±1 weights, as in papers
        plain = Perceptron(margin=model.margin / size, teacher=model.teacher)
        plain = plain if rng.random() < 0.7 else replace(plain, weights=(values / size).tolist())
        return replace(plain, activation=str(rng.choice(list(ACTIVATIONS)))), beta
    if kind in ("noise", "teacher"):
        model = replace(model, teacher=True, constraint="half-space", margin=max(model.margin, 0) / 3)
        if kind == "teacher":
            return replace(model, teacher_weights=["spherical", "-1,1", "0,1", "-1,0,1"][rng.integers(4)]), beta
        return replace(model, label_noise=round(10 ** rng.uniform(-2, -0.5), 3)), beta
    if kind == "loss":
        loss = str(rng.choice(["linear", "quadratic", "cross-entropy"]))
        sharpness = round(rng.uniform(0.5, 4) / size, 2) if loss == "cross-entropy" else None
        named = model if isinstance(model.constraint, str) else replace(model, constraint="half-space")
        return replace(named, loss=loss, sharpness=sharpness), beta or round(10 ** rng.uniform(0, 1.3), 2)
    low, high = (0.1, 1) if kind == "outside" else (0.7, 3)
    model = replace(model, input_level=None) if kind == "outside" else model
    return replace(model, constraint=str(kind), margin=round(size * rng.uniform(low, high), 3)), beta
