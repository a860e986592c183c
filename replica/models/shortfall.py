"""The named constraints and losses, which the theory and the simulator share.

A constraint says by how much a stability u falls short of it. That shortfall v is negative where u is allowed, and
its size is the distance to the nearest boundary. A loss is a function of v.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

SHARPNESS = 3.0  # the default λ of the cross-entropy

# From the stability and the margin κ.
CONSTRAINTS: dict[str, Callable[[Any, Any], Any]] = {
    "half-space": lambda u, margin: margin - u,
    "symmetric": lambda u, margin: abs(u) - margin,
    "outside": lambda u, margin: margin - abs(u),
    "square-wave": lambda u, margin: abs((u + margin / 2) % (2 * margin) - margin) - margin / 2,
}

# From the shortfall and the sharpness λ.
LOSSES: dict[str, Callable[[Any, Any], Any]] = {
    "errors": lambda v, sharpness: 1.0 * (v > 0),
    "linear": lambda v, sharpness: np.maximum(v, 0),
    "quadratic": lambda v, sharpness: np.maximum(v, 0) ** 2 / 2,
    "cross-entropy": lambda v, sharpness: np.logaddexp(0, 2 * sharpness * v),
}
