"""The covariance C(x; a, b) of each named activation, with derivatives by differences in many digits."""

from collections.abc import Callable
from functools import cache

from replica.theory.verify.levels import OutOfReach, Real, mp

_DIGITS, _TERMS = 200, 160

Formula = Callable[[Real, Real, Real], Real]


def _relu(x: Real, a: Real, b: Real) -> Real:
    r = x / mp.sqrt(a * b)
    return mp.sqrt(a * b) * (mp.sqrt(1 - r * r) + r * (mp.pi - mp.acos(r)) - 1)


@cache
def _tanh_coefficients(norm: Real) -> list[Real]:
    """Hermite's, by the trapezoid rule on the half-line, for the odd orders."""
    z = [mp.mpf(i) / 8 for i in range(1, 120)]
    weighted = [mp.tanh(mp.sqrt(norm) * each) * mp.npdf(each) / 4 for each in z]
    before, now, found = [mp.one] * len(z), z, []
    for n in range(1, _TERMS):
        found.append(mp.fdot(weighted, now) if n % 2 else mp.zero)
        roots = mp.sqrt(n), 1 / mp.sqrt(n + 1)
        before, now = now, [(x * h - roots[0] * g) * roots[1] for x, h, g in zip(z, now, before, strict=True)]
    if found[-1] ** 2 > 1e-14:
        raise OutOfReach
    return found


def _tanh(x: Real, a: Real, b: Real) -> Real:
    r, pairs = x / mp.sqrt(a * b), zip(_tanh_coefficients(a), _tanh_coefficients(b), strict=True)
    return mp.fsum(first * second * r**n for n, (first, second) in enumerate(pairs, 1))


_FORMULAS: dict[object, Formula] = {
    None: lambda x, a, b: x,
    "sign": lambda x, a, b: mp.asin(x / mp.sqrt(a * b)),
    "relu": _relu,
    "erf": lambda x, a, b: mp.asin(2 * x / mp.sqrt((1 + 2 * a) * (1 + 2 * b))),
    "tanh": _tanh,
    "quadratic": lambda x, a, b: x * x,
}


class Covariance:
    def __init__(self, activation: object) -> None:
        if activation not in _FORMULAS:
            raise OutOfReach
        self.formula = _FORMULAS[activation]

    def __call__(self, x: Real, a: Real, b: Real, by_x: int = 0, by_a: int = 0) -> Real:
        """C, or a derivative by x and by a. An overlap is kept just below its top, where C may be singular."""
        with mp.workdps(_DIGITS):
            h, x, a, b = mp.mpf(10) ** -70, mp.mpf(x), mp.mpf(a), mp.mpf(b)
            x = min(x, mp.sqrt(a * b) - mp.mpf(10) ** -55)

            def at(i: int, j: int, dx: Real, da: Real) -> Real:
                if i or j:
                    ahead, behind = (at(i - bool(i), j - (not i), dx + s * bool(i), da + s * (not i)) for s in (h, -h))
                    return (ahead - behind) / (2 * h)
                return self.formula(x + dx, a + da, b)

            return at(by_x, by_a, 0, 0) / self.formula(mp.one, mp.one, mp.one)

    def gaps(self, dq: list[Real], V: Real) -> list[Real]:
        """The differences of C between 0, the overlaps that have these gaps, and their norm."""
        with mp.workdps(_DIGITS):
            q = [mp.fsum([*dq, V][:j]) for j in range(len(dq) + 2)]
            return [max(self(q[j + 1], q[-1], q[-1]) - self(q[j], q[-1], q[-1]), 0) for j in range(len(dq) + 1)]

    def by_norm(self, Q: Real) -> Real:
        """dC(Q; Q, Q)/dQ."""
        with mp.workdps(_DIGITS):
            high, low = (self(Q + step, Q + step, Q + step) for step in (mp.mpf(10) ** -12, -(mp.mpf(10) ** -12)))
            return (high - low) * 10**12 / 2
