"""Unaligned loads, SIMD search and other operations that Numba lacks. LLVM selects the instructions.

They read up to `PADDING` bytes past the end of the text, so every buffer must have that much padding.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from footpath.runtime.arrays import UInt8Array
from footpath.runtime.jit import inlined

PADDING = 64
_LANES = 64
_SPACE, _PLUS, _BACKSLASH = b" +\\"
_ESCAPED_SPACE = int.from_bytes(b"%20", "little")
_I8, _I32, _I64, _I128 = (ir.IntType(bits) for bits in (8, 32, 64, 128))


def pad_buffer(text: bytes) -> UInt8Array:
    """Return `text` as a padded, writable buffer."""
    return np.frombuffer(bytearray(text) + bytes(PADDING), np.uint8)


def pack_word(text: bytes) -> int:
    """Return up to 8 bytes as the integer that `load_word` reads from them."""
    return int.from_bytes(text.ljust(8, b"\0"), "little", signed=True)


def _emit_load(context: Any, builder: Any, signature: Any, arguments: Any, llvm_type: Any, size: int) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    if context.enable_boundscheck:
        for index in (arguments[1], builder.add(arguments[1], _I64(size - 1))):
            with cgutils.if_unlikely(builder, builder.icmp_unsigned(">=", index, array.nitems)):
                context.call_conv.return_user_exc(builder, IndexError, ("read outside the buffer",))
    return builder.load(
        builder.bitcast(builder.gep(array.data, [arguments[1]]), llvm_type.as_pointer()), align=1
    )


def _define_load_word(_: Any, text: Any, position: Any) -> Any:
    """Load the 8 bytes at `position` as a little-endian int64."""
    return types.int64(text, types.int64), lambda *call: _emit_load(*call, _I64, 8)  # type: ignore[call-arg]


def _define_load_byte(_: Any, text: Any, position: Any) -> Any:
    """Load one byte as an int64, without the negative-index test of `text[position]`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.zext(_emit_load(context, builder, signature, arguments, _I8, 1), _I64)

    return types.int64(text, types.int64), generate


def _define_find_in_vector(_: Any, text: Any, position: Any, byte: Any) -> Any:
    """Return the distance from `position` to `byte`, or 64 if it is not among the next 64 bytes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(_I8, _LANES)
        first_lane = builder.insert_element(vector(None), builder.trunc(arguments[2], _I8), _I32(0))
        pattern = builder.shuffle_vector(first_lane, first_lane, ir.VectorType(_I32, _LANES)(None))
        equal = builder.icmp_unsigned(
            "==", _emit_load(context, builder, signature, arguments, vector, _LANES), pattern
        )
        return builder.cttz(builder.bitcast(equal, _I64), ir.IntType(1)(0))

    return types.int64(text, types.int64, types.int64), generate


def _define_multiply_fold(_: Any, left: Any, right: Any) -> Any:
    """Return the XOR of the two halves of a 128-bit product: the mixing step of wyhash."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        product = builder.mul(*(builder.zext(argument, _I128) for argument in arguments))
        return builder.trunc(builder.xor(product, builder.lshr(product, _I128(64))), _I64)

    return types.int64(types.int64, types.int64), generate


def _define_prefetch(_: Any, array: Any, index: Any) -> Any:
    """Prefetch `array[index]` into the CPU cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        pointer = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        llvm_type = ir.FunctionType(ir.VoidType(), [pointer.type, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, llvm_type, "llvm.prefetch.p0")
        builder.call(function, [pointer, _I32(0), _I32(2), _I32(1)])

    return types.none(array, types.int64), generate


load_word, load_byte, find_in_vector, multiply_fold, prefetch = map(
    intrinsic,
    (_define_load_word, _define_load_byte, _define_find_in_vector, _define_multiply_fold, _define_prefetch),
)


@inlined
def find_byte(text: UInt8Array, position: int, end: int, byte: int) -> int:
    """Return the first index of `byte` from `position` on, or `end`."""
    while position < end:
        distance = find_in_vector(text, position, byte)
        if distance < _LANES:
            return position + distance if position + distance < end else end
        position += _LANES  # A constant, so that the next load need not wait for this one.
    return end


@inlined
def truncate_word(word: int, count: int) -> int:
    """Return the first `count` bytes of a word; none if `count` is negative."""
    return word if count >= 8 else (word & ((1 << 8 * count) - 1) if count > 0 else 0)


@inlined
def is_digit(byte: int) -> bool:
    return 48 <= byte <= 57


@inlined
def skip_spaces(text: UInt8Array, position: int, end: int) -> int:
    """Return the index after any spaces at `position`, which W3C logs encode as + or %20."""
    while position < end:
        byte = load_byte(text, position)
        if byte != _SPACE and byte != _PLUS and truncate_word(load_word(text, position), 3) != _ESCAPED_SPACE:
            return position
        position += 3 if byte == _ESCAPED_SPACE & 0xFF else 1
    return end


@inlined
def is_escaped(text: UInt8Array, start: int, position: int) -> bool:
    """Return whether an odd number of backslashes precedes `position`."""
    run_start = position
    while run_start > start and load_byte(text, run_start - 1) == _BACKSLASH:
        run_start -= 1
    return (position - run_start) & 1 == 1
