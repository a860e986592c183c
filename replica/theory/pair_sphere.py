"""The weights' side of the action in `pair`, for spherical weights: a closed form."""

import math

import numpy as np

from replica.numerics.system import State
from replica.theory.pair_moments import Moments


def sphere_moments(state: State, hats: Moments, y: float, field: float, own_field: float) -> tuple[Moments, float]:
    """The moments, and A. The unknowns are the stiffnesses that the outer fields meet."""
    B, Br, pull = state["stiffness"] + state["gamma"], state["reference_stiffness"], hats.covariance + state["gamma"]
    stiffness = B + y * hats.variance_w
    # The means [r] and [w] are linear in the outer fields (hr, h), and through those in the teacher.
    to_a = np.array([1, y * pull / B]) / Br
    to_w = (np.array([0, 1]) + pull * to_a) / B
    both, taught, offset = np.array([to_a, to_w]), [hats.teacher_a, hats.teacher_w], [own_field, field]
    fields = np.array([[hats.aa, hats.aw], [hats.aw, hats.ww]]) + np.outer(taught, taught) + np.outer(offset, offset)
    (aa, aw), (_, ww) = (both @ fields @ both.T).tolist()
    covariance, steered = pull / (B * Br), pull**2 / (B * B * Br)
    variance_w, stretch = steered + hats.variance_w / (stiffness * B), stiffness / B
    divergence = (stretch - 1 - math.log(stretch) - (stretch - 1) ** 2 / stretch) / 2
    value = (stiffness * (ww + variance_w) - math.log(stiffness / (2 * math.pi))) / 2
    cost = 1 / stiffness + ww + variance_w + aa + 1 / Br - 2 * (aw + covariance)
    (a, w), (teacher_a, teacher_w) = (both @ offset).tolist(), (both @ taught).tolist()
    surprise = math.log(2 * math.pi * math.e / Br) / 2 - divergence
    shared = (a, w, aa, aw, ww, 1 / Br, covariance, variance_w, teacher_a, teacher_w, surprise)
    moments = Moments(*shared, value, 1 / stiffness, stiffness**-2, cost, 0.0, aa + 1 / Br)
    return moments, stiffness - state["gamma"]
