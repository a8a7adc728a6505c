"""`memmove` for kernels. LLVM does not vectorize a loop over bytes whose source and destination may overlap."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from footpath.runtime.arrays import UInt8Array
from footpath.runtime.jit import inlined


def _define_memmove(_: Any, source: Any, start: Any, destination: Any, offset: Any, size: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointers = []
        for index in (2, 0):
            array = context.make_array(signature.args[index])(context, builder, arguments[index])
            if context.enable_boundscheck:
                end = builder.add(arguments[index + 1], arguments[4])
                for position in (arguments[index + 1], arguments[4], end):
                    with cgutils.if_unlikely(builder, builder.icmp_unsigned(">", position, array.nitems)):
                        context.call_conv.return_user_exc(builder, IndexError, ("copy outside the buffer",))
            pointers.append(builder.gep(array.data, [arguments[index + 1]]))
        cgutils.raw_memmove(builder, *pointers, arguments[4], 1)

    return types.none(source, types.int64, destination, types.int64, types.int64), generate


_memmove = intrinsic(_define_memmove)


@inlined
def copy_bytes(source: UInt8Array, start: int, end: int, destination: UInt8Array, offset: int) -> int:
    """Copy `source[start:end]` to `destination[offset:]`, and return the end of the copy."""
    _memmove(source, start, destination, offset, end - start)
    return offset + end - start
