"""Eight doubles that compiled code treats as one number. LLVM lowers them to the vectors that the processor has.

The compiler vectorises a plain loop only when it is long, and the windows of a rule are a few dozen nodes.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, lower_cast, models, register_model, type_callable

LANES = 8
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_INDICES = ir.VectorType(ir.IntType(32), LANES)


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")

    def unify(self, _: Any, other: Any) -> Any:
        """A sum may start as 0.0."""
        return self if isinstance(other, types.Float) else None


_lanes = _Lanes()
register_model(_Lanes)(partial(models.PrimitiveModel, be_type=_VECTOR))


@lower_cast(types.Float, _Lanes)
def _repeat(_: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    first = builder.insert_element(_VECTOR(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INDICES([0] * LANES))


def _binary(instruction: Callable[..., Any]) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        cast = partial(context.cast, builder, toty=signature.return_type)
        return instruction(builder, *map(cast, arguments, signature.args, strict=True))

    return generate


def _arithmetic(name: str, instruction: str) -> None:
    generate = _binary(partial(getattr(ir.IRBuilder, instruction), flags=["contract"]))
    for function in (getattr(operator, name), getattr(operator, f"i{name}")):
        type_callable(function)(lambda _: lambda a, b: _lanes if _lanes in (a, b) else None)
        for kinds in ((_Lanes, _Lanes), (_Lanes, types.Float), (types.Float, _Lanes)):
            lower_builtin(function, *kinds)(generate)


for _names in (("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv")):
    _arithmetic(*_names)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@intrinsic
def larger(_: Any, a: Any, b: Any) -> Any:
    """Of two numbers or lanes; the second if either is NaN."""
    return (_lanes if _lanes in (a, b) else types.float64)(a, b), _binary(_larger)


def _elementwise(name: str) -> Any:
    """One of LLVM's functions, for a number or for lanes."""

    def generate(_: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = arguments[0].type
        full = f"llvm.{name}.{f'v{LANES}' * (kind == _VECTOR)}f64"
        return builder.call(
            cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind]), full), arguments
        )

    return intrinsic(lambda _, x: (x(x), generate))


floor, log = _elementwise("floor"), _elementwise("log")


@intrinsic
def power_of_two(_: Any, k: Any) -> Any:
    """2^k for whole k from −1022 to 1023, as a number or as lanes."""

    def generate(_: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = arguments[0].type
        whole = ir.VectorType(ir.IntType(64), LANES) if kind == _VECTOR else ir.IntType(64)
        # Adding 2^52 leaves a whole number in the lowest bits, from where it is shifted into the exponent.
        biased = builder.bitcast(builder.fadd(arguments[0], kind(2.0**52 + 1023)), whole)
        return builder.bitcast(builder.shl(biased, whole(52)), kind)

    return k(k), generate


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Of the entry of a C-ordered matrix at the row and column that follow it among the arguments."""
    matrix = context.make_array(signature.args[0])(context, builder, arguments[0])
    offset = builder.add(builder.mul(arguments[1], builder.extract_value(matrix.shape, 1)), arguments[2])
    return builder.bitcast(builder.gep(matrix.data, [offset]), _VECTOR.as_pointer())


_MATRIX = types.Array(types.float64, 2, "C")


@intrinsic
def load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """The lanes of a row from this column on. The row must be that long."""
    return _lanes(_MATRIX, types.intp, types.intp), lambda *given: given[1].load(_address(*given), align=8)


@intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _address(context, builder, signature, arguments), align=8)

    return types.void(_MATRIX, types.intp, types.intp, _lanes), generate


def _reduction(combine: Callable[..., Any]) -> Any:
    def generate(_: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value, half = arguments[0], LANES
        while half := half // 2:
            partner = builder.shuffle_vector(value, value, _INDICES([i ^ half for i in range(LANES)]))
            value = combine(builder, value, partner)
        return builder.extract_element(value, ir.IntType(32)(0))

    return intrinsic(lambda _, x: (types.float64(_lanes), generate) if x == _lanes else None)


total_of, largest_of = _reduction(ir.IRBuilder.fadd), _reduction(_larger)
