"""The named activations of a hidden layer, which the theory and the simulator share."""

from collections.abc import Callable
from typing import Any

import numpy as np
lazy from scipy.special import erf

ACTIVATIONS: dict[str, Callable[[Any], Any]] = {
    "sign": np.sign,
    "relu": lambda x: np.maximum(x, 0),
    "erf": lambda x: erf(x),
    "tanh": np.tanh,
    "quadratic": np.square,
}
