"""Numerics with no physics: `quadrature` for Gaussian integrals, and `solve` for fixed points and their curves."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating[Any]]
