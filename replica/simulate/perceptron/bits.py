"""Matrices of ±1 at one bit an entry, and their products with float32 vectors.

A row is a run of 64-bit words, lowest bit first, with 1 for +1. A vector that meets a row is padded with zeros to
a whole number of words. A word gives the signs of a 64-lane vector operation, which LLVM lowers to the
instructions that the processor has. That is why `dot` and `add_row` are written in its terms.

They and `total` add in one fixed order, and no kernel lets the compiler reorder arithmetic (`fastmath`). The searches
are chaotic, so one bit of difference between two compilations would give one seed two different results.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from replica.numerics.jit import jit
from replica.simulate.problem import Array

WORD = 64
_LANES = ir.VectorType(ir.FloatType(), WORD)
_INTEGERS = ir.VectorType(ir.IntType(32), WORD)
_MATRIX = types.Array(types.uint64, 2, "C")
_VECTOR = types.Array(types.float32, 1, "C")


def words(length: int) -> int:
    return -(-length // WORD)


def padded(length: int, values: Array | float = 0.0) -> Array:
    """A float32 vector that starts with `length` values and can meet a row of that length."""
    size = words(length) * WORD
    room = np.zeros(size + 16, np.float32)
    start = -room.ctypes.data % 64 // 4  # a load across two cache lines takes twice as long
    vector = room[start : start + size]
    vector[:length] = values
    return vector


def pack(flags: Array) -> Array:
    """Booleans as words, along the last axis."""
    packed = np.zeros((*flags.shape[:-1], 8 * words(flags.shape[-1])), np.uint8)
    packed[..., : -(-flags.shape[-1] // 8)] = np.packbits(flags, axis=-1, bitorder="little")
    return packed.view(np.uint64)


def unpack(matrix: Array, length: int) -> Array:
    """The ±1 entries of `matrix`, as int8."""
    return 2 * np.unpackbits(matrix.view(np.uint8), axis=-1, count=length, bitorder="little").view(np.int8) - 1


@jit
def transpose(matrix: Array, length: int) -> Array:
    """The transpose of a matrix whose rows have `length` entries, by swapping ever smaller corners of each block."""
    height = len(matrix)
    result = np.empty((length, -(-height // WORD)), np.uint64)
    block = np.empty(WORD, np.uint64)
    for top in range(0, height, WORD):
        for left in range(0, length, WORD):
            for k in range(WORD):
                block[k] = matrix[top + k, left // WORD] if top + k < height else np.uint64(0)
            size, mask = 32, np.uint64(0xFFFFFFFF)
            while size:
                for k in range(WORD):
                    if not k & size:
                        swapped = ((block[k] >> np.uint64(size)) ^ block[k + size]) & mask
                        block[k] ^= swapped << np.uint64(size)
                        block[k + size] ^= swapped
                size //= 2
                mask ^= mask << np.uint64(size)
            for k in range(min(WORD, length - left)):
                result[left + k, top // WORD] = block[k]
    return result


def _each_word(context: Any, builder: Any, arguments: Any, step: Any) -> None:
    """Emit a loop over a row that calls `step(the word as 64 sign bits, the address of its 64 floats)`."""
    matrix = context.make_array(_MATRIX)(context, builder, arguments[0])
    vector = context.make_array(_VECTOR)(context, builder, arguments[2])
    width = builder.extract_value(matrix.shape, 1)
    row = builder.gep(matrix.data, [builder.mul(arguments[1], width)])
    lanes = builder.bitcast(vector.data, _LANES.as_pointer())
    with cgutils.for_range(builder, width) as loop:
        halves = builder.bitcast(builder.load(builder.gep(row, [loop.index])), ir.VectorType(ir.IntType(32), 2))
        spread = builder.shuffle_vector(halves, halves, _INTEGERS([lane // 32 for lane in range(WORD)]))
        shifted = builder.shl(spread, _INTEGERS([31 - lane % 32 for lane in range(WORD)]))
        flags = builder.and_(shifted, _INTEGERS([-(2**31)] * WORD))
        step(flags, builder.gep(lanes, [loop.index]))


def _add_signed(builder: Any, sums: Any, values: Any, flags: Any) -> Any:
    """Emit sums + values where a flag is set, and sums − values elsewhere."""
    return builder.fsub(sums, builder.bitcast(builder.xor(builder.bitcast(values, _INTEGERS), flags), _LANES))


def _fold(builder: Any, sums: Any) -> Any:
    """Emit the sum of 64 lanes, by halves."""
    size = WORD
    while size := size // 2:
        index = ir.VectorType(ir.IntType(32), size)
        low, high = (builder.shuffle_vector(sums, sums, index(list(range(k, k + size)))) for k in (0, size))
        sums = builder.fadd(low, high)
    return builder.extract_element(sums, ir.IntType(32)(0))


@intrinsic
def total(typing_context: Any, vector: Any) -> Any:
    """The sum of a padded vector. For compiled code."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(_VECTOR)(context, builder, arguments[0])
        sums, lanes = cgutils.alloca_once_value(builder, _LANES(None)), builder.bitcast(array.data, _LANES.as_pointer())
        with cgutils.for_range(builder, builder.udiv(array.nitems, array.nitems.type(WORD))) as loop:
            values = builder.load(builder.gep(lanes, [loop.index]), align=4)
            builder.store(builder.fadd(builder.load(sums), values), sums)
        return _fold(builder, builder.load(sums))

    return types.float32(_VECTOR), emit


@intrinsic
def dot(typing_context: Any, matrix: Any, row: Any, vector: Any) -> Any:
    """Σ_i matrix[row, i] vector[i]. For compiled code."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums = cgutils.alloca_once_value(builder, _LANES(None))

        def step(flags: Any, address: Any) -> None:
            builder.store(_add_signed(builder, builder.load(sums), builder.load(address, align=4), flags), sums)

        _each_word(context, builder, arguments, step)
        return _fold(builder, builder.load(sums))

    return types.float32(_MATRIX, types.intp, _VECTOR), emit


@intrinsic
def add_row(typing_context: Any, matrix: Any, row: Any, vector: Any, factor: Any) -> Any:
    """vector += factor × matrix[row], which leaves rubbish in the padding. For compiled code."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_LANES(None), arguments[3], ir.IntType(32)(0))
        factors = builder.shuffle_vector(first, first, _INTEGERS(None))

        def step(flags: Any, address: Any) -> None:
            builder.store(_add_signed(builder, builder.load(address, align=4), factors, flags), address, align=4)

        _each_word(context, builder, arguments, step)
        return context.get_dummy_value()

    return types.none(_MATRIX, types.intp, _VECTOR, types.float32), emit


@jit
def multiply(matrix: Array, vector: Array, out: Array) -> None:
    """out = matrix @ vector."""
    for row in range(len(matrix)):
        out[row] = dot(matrix, row, vector)


@intrinsic
def _ones(typing_context: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@jit
def count_below(matrix: Array, signs: Array, low: float) -> int:
    """The number of rows whose product with the ±1 vector `signs` (not padded) is below `low`."""
    packed, used = np.zeros(matrix.shape[1], np.uint64), np.zeros(matrix.shape[1], np.uint64)
    for k in range(len(packed)):
        part, word = signs[k * WORD : (k + 1) * WORD], np.uint64(0)
        for i in range(len(part)):
            word |= np.uint64(part[i] > 0) << np.uint64(i)
        packed[k], used[k] = word, ~np.uint64(0) >> np.uint64(WORD - len(part))
    count = 0
    for row in range(len(matrix)):
        unequal = 0
        for k in range(len(packed)):
            unequal += _ones((matrix[row, k] ^ packed[k]) & used[k])
        count += len(signs) - 2 * unequal < low
    return count
