"""Bit masks over blocks of 16-bit words, for Numba kernels. LLVM picks each processor's instructions."""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core.cgutils import true_bit

intrinsic: Any = extending.intrinsic  # untyped, as kernels call these without their first parameter

BLOCK = 64
_WORDS = ir.VectorType(ir.IntType(16), BLOCK)
_OF_MASK = types.int64(types.int64)


@intrinsic
def where(typing_context: Any, words: Any, at: Any, bits: Any, value: Any) -> Any:
    """A mask whose bit i says whether `words[at + i] & bits == value`. The block must lie within `words`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def repeated(number: Any) -> Any:
            index = ir.IntType(32)
            one = builder.insert_element(_WORDS(None), builder.trunc(number, _WORDS.element), index(0))
            return builder.shuffle_vector(one, one, ir.VectorType(index, BLOCK)(None))

        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        block = builder.load(builder.bitcast(builder.gep(data, [arguments[1]]), _WORDS.as_pointer()), align=2)
        equal = builder.icmp_unsigned(
            "==", builder.and_(block, repeated(arguments[2])), repeated(arguments[3])
        )
        return builder.bitcast(equal, ir.IntType(BLOCK))

    if words.dtype == types.uint16 and words.layout == "C":
        return types.int64(words, types.int64, types.int64, types.int64), emit
    return None


@intrinsic
def ones(typing_context: Any, mask: Any) -> Any:
    return _OF_MASK, lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@intrinsic
def first(typing_context: Any, mask: Any) -> Any:
    """The position of the lowest one, which there must be."""
    return _OF_MASK, lambda context, builder, signature, arguments: builder.cttz(arguments[0], true_bit)


@intrinsic
def last(typing_context: Any, mask: Any) -> Any:
    """The position of the highest one, which there must be."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.sub(ir.IntType(BLOCK)(BLOCK - 1), builder.ctlz(arguments[0], true_bit))

    return _OF_MASK, emit
