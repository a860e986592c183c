"""The one exception for bad input, and the checks on single values that raise it."""

import math
from collections.abc import Collection
from numbers import Complex, Real


class InputError(ValueError):
    """A question that cannot be asked. `parameter` is the keyword, or option, at fault."""

    def __init__(self, parameter: str | None, cause: str) -> None:
        super().__init__(parameter, cause)
        self.parameter = parameter
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.parameter}: {self.cause}" if self.parameter else self.cause


def number(parameter: str, value: object, low: float = -math.inf, high: float = math.inf, *, ends: str = "[]") -> float:
    """`value` as a finite float between `low` and `high`; `ends` is "[]", "()", "[)" or "(]"."""
    try:
        if isinstance(value, Complex) and value.imag:  # NumPy would drop that part
            raise TypeError
        x = float(value)  # type: ignore[arg-type]
    except TypeError, ValueError, OverflowError:
        raise InputError(parameter, f"{value!r} is not a number") from None
    if not math.isfinite(x):
        raise InputError(parameter, f"must be a finite number, not {x}")
    if x < low or (x == low and ends[0] == "("):
        raise InputError(parameter, f"must be {'at least' if ends[0] == '[' else 'above'} {low:g}, not {x:g}")
    if x > high or (x == high and ends[1] == ")"):
        raise InputError(parameter, f"must be {'at most' if ends[1] == ']' else 'below'} {high:g}, not {x:g}")
    return x


def whole(parameter: str, value: object, low: int = 1, high: float = 1e9) -> int:
    if not (x := number(parameter, value, low, high)).is_integer():
        raise InputError(parameter, f"must be a whole number, not {x:g}")
    return int(x)


def flag(parameter: str, value: object) -> bool:
    if not ((isinstance(value, Real) or type(value).__name__ == "bool") and value in (0, 1)):  # NumPy's is no number
        raise InputError(parameter, f"must be True or False, not {value!r}")
    return bool(value)


def one_of(parameter: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputError(parameter, f"{value!r} is not one of {', '.join(choices)}")
    return value
