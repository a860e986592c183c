"""The trapezoid rule in a coordinate that follows the integrand. It needs about half the nodes of Legendre's panels.

Equal steps Δ integrate an analytic function to exp(−2πa/Δ), where a is the distance to its nearest singularity, and a
Gaussian of width σ to exp(−2π²σ²/Δ²). So the nodes first march in the steps that these allow at each place. That
sequence is then blurred by a Gaussian in its index, which makes it an entire function x(u), and the weights are x'(u).
"""

import math

import numpy as np

from replica.numerics import Array
from replica.numerics.jit import inner, jit
from replica.numerics.quadrature.rules import cutoff, hermite_rule, shrink
from replica.numerics.quadrature.simd import LANES, load, store
from replica.numerics.quadrature.special import LOG_ROOT_TWO_PI, fast_exp

MAX_NODES = 500_000  # of a rule that aims at 10 digits
_TIP, _FLANK = 0.9, 0.9  # shares of a singularity's height, and of the distance to its foot, that count
_GAUSSIAN = 0.93  # of the step that a pure Gaussian allows; its moments need a shorter one
_GROWTH = 3.0  # a step may exceed the one before by this over the precision
_BLUR, _TAPS = 2.0, 16  # the width of the Gaussian, and the steps on each side that it spans


def _filters() -> Array:
    """What the k-th steps ahead and behind add to a node, by their difference, and to its weight, by their sum."""
    k = np.arange(_TAPS, 0, -1)
    bell = np.exp(-0.5 * (k / _BLUR) ** 2) / (_BLUR * math.sqrt(2 * math.pi))
    return np.cumsum([bell, bell * k / _BLUR**2], axis=1)[:, ::-1].copy()


_FILTERS = _filters()


@inner
def precision_of(rule: int, spare: float) -> float:
    """Minus the logarithm of the error to aim at, for a part of an integral that weighs exp(−spare)."""
    return (cutoff(rule) - 5) / shrink(rule) * max(1 - 0.8 * spare / (cutoff(rule) - 5), 0.35)


@inner
def _nearest(place: Array, reach: Array) -> Array:
    """The singularities that are the nearest from somewhere: rows of from where on, of place, and of height²."""
    hull, size = np.empty((3, len(place) + 1)), 0
    for i in range(len(place)):
        square, start = (min(reach[i], 1e100) * _TIP / _FLANK) ** 2, -math.inf
        while size:
            apart = max(place[i] - hull[1, size - 1], 1e-200)
            start = place[i] - apart / 2 + (square - hull[2, size - 1]) / (2 * apart)
            if start > hull[0, size - 1]:
                break
            size, start = size - 1, -math.inf
        hull[0, size], hull[1, size], hull[2, size] = start, place[i], square
        size += 1
    hull[0, size] = math.inf
    return hull


@inner
def _widest(place: Array, width: Array, precision: float) -> Array:
    """Rows of the step that the Gaussian allows at each place, and of its slope up to the next, which is limited."""
    steps, growth = np.zeros((2, len(place))), _GROWTH / precision
    for i in range(len(place)):
        steps[0, i] = _GAUSSIAN * math.pi * math.sqrt(2 / precision) * width[i]
        if i:
            steps[0, i] = min(steps[0, i], steps[0, i - 1] + growth * (place[i] - place[i - 1]))
    for i in range(len(place) - 2, -1, -1):
        steps[0, i] = min(steps[0, i], steps[0, i + 1] + growth * (place[i + 1] - place[i]))
        steps[1, i] = (steps[0, i + 1] - steps[0, i]) / (place[i + 1] - place[i] + 1e-300)
    return steps


@inner(forceinline=True)
def _step(singular: float, gaussian: float) -> float:
    """The step for a product, from the square of what its singular factor allows, and what its Gaussian does."""
    most = 4 * gaussian * gaussian
    return most * math.sqrt(singular) / (most + singular) if singular < most else gaussian


@inner(_nrt=False)
def _blur(steps: Array, count: int, nodes: Array, first: int) -> None:
    """Move `count` nodes, from `first` on, and give them weights. The steps between them are steps[0, _TAPS:]."""
    for k in range(_TAPS):
        steps[0, k] = steps[0, _TAPS]
    for k in range(_TAPS + LANES):
        steps[0, _TAPS + count + k] = steps[0, _TAPS + count - 1]
    for i in range(0, count, LANES):
        shift = weight = 0.0
        for k in range(_TAPS):
            ahead, behind = load(steps, 0, _TAPS + i + k), load(steps, 0, _TAPS + i - k - 1)
            shift += _FILTERS[0, k] * (ahead - behind)
            weight += _FILTERS[1, k] * (ahead + behind)
        store(nodes, 0, first + i, load(nodes, 0, first + i) + shift)
        store(nodes, 1, first + i, weight)


@inner
def trapezoid(windows: Array, place: Array, reach: Array, width: Array, precision: float, fading: float) -> Array:
    """Rows of nodes and weights for the union of `windows`, at whose ends the integrand is negligible; none on failure.

    Near each ascending place, the integrand has a singularity at the height `reach`, and is a Gaussian of this `width`.
    Singularities matter less away from 0, as far as the integrand falls like exp(−fading · x²).
    """
    hull, widest = _nearest(place, reach), _widest(place, width, precision)
    room = 256 + 24 * len(windows)
    while True:
        nodes, steps = np.zeros((2, room)), np.empty((1, room + 2 * _TAPS))
        count = _march(windows, place, hull, widest, precision, fading, nodes, steps)
        if count >= 0 or room > MAX_NODES * precision / 23:
            break
        room *= 4
    found = np.empty((2, max(count, 0)))
    for i in range(count):
        found[0, i], found[1, i] = nodes[0, i], nodes[1, i]
    return found


@inner(_nrt=False)
def _march(
    windows: Array,
    place: Array,
    hull: Array,
    widest: Array,
    precision: float,
    fading: float,
    nodes: Array,
    steps: Array,
) -> int:
    """Fill `nodes`, and return their number: 0 if a step is lost to rounding, and −1 if there is no room."""
    count = window = near = row = 0
    while window < len(windows):
        x, first, step, stop = windows[window, 0], count, 0.0, windows[window, 1]
        while x - step < stop:
            middle = x + step / 2
            while hull[0, near + 1] < middle:
                near += 1
            while row + 1 < len(place) and place[row + 1] < middle:
                row += 1
            smooth = widest[0, row] + widest[1, row] * max(middle - place[row], 0.0)
            scale = 2 * math.pi * _FLANK / max(precision - fading * middle * middle, 0.35 * precision)
            step = _step(scale * scale * ((middle - hull[1, near]) ** 2 + hull[2, near]), smooth)
            if not x + step > x:
                return 0
            if count + LANES == nodes.shape[1]:
                return -1
            nodes[0, count], steps[0, _TAPS + count - first] = x, (x + step) - x
            count, x = count + 1, x + step
            while window + 1 < len(windows) and windows[window + 1, 0] < x + 2 * step:
                window, stop = window + 1, max(stop, windows[window + 1, 1])
        _blur(steps, count - first, nodes, first)
        window += 1
    return count


@inner
def gaussian_trapezoid(singular: Array, centre: float, deviation: float, spare: float, rule: int) -> Array:
    """Rows of nodes z and weights that average a function of centre + deviation · z, to be weighted by exp(−spare).

    `singular` has rows of the places and heights of its singularities. Where those are far, this is Hermite's rule.
    """
    found, least = np.ones((3, singular.shape[1])), math.inf
    for i in range(singular.shape[1]):  # sorted by insertion, as they nearly are
        z, height, k = (singular[0, i] - centre) / deviation, singular[1, i] / deviation, i
        while k and found[0, k - 1] > z:
            found[0, k], found[1, k] = found[0, k - 1], found[1, k - 1]
            k -= 1
        found[0, k], found[1, k] = z, height
        least = min(least, height * height + max(abs(z) - 5, 0.0) ** 2)
    precision, end = precision_of(rule, spare), math.sqrt(2 * max(cutoff(rule) - spare, 3.0))
    if not deviation > 0 or least > precision:
        return hermite_rule(0.85 * math.sqrt(least) if deviation > 0 else math.inf, rule)
    window = np.empty((1, 2))
    window[0, 0], window[0, 1] = -end, end
    return _weighted(trapezoid(window, found[0], found[1], found[2], precision, 0.4))


@jit
def even_trapezoid(reach: float, rule: int) -> Array:
    """As `gaussian_trapezoid`, for a standard Gaussian, with singularities that may be anywhere at this height."""
    precision = precision_of(rule, 0.0)
    if reach * reach > precision:
        return hermite_rule(0.85 * reach, rule)
    step = _step((2 * math.pi * _TIP * reach / precision) ** 2, _GAUSSIAN * math.pi * math.sqrt(2 / precision))
    half = math.sqrt(2 * cutoff(rule)) / step
    nodes = np.full((2, 2 * int(half) + 1 if half < MAX_NODES * precision / 23 else 0), step)
    for i in range(nodes.shape[1]):
        nodes[0, i] *= i - int(half)
    return _weighted(nodes)


@inner
def _weighted(nodes: Array) -> Array:
    for i in range(nodes.shape[1]):
        nodes[1, i] *= fast_exp(-0.5 * nodes[0, i] ** 2 - LOG_ROOT_TWO_PI)
    return nodes
