"""Vectors of 32 floats for Numba kernels.

Numba's own vectoriser does not keep state in registers across a loop over time. These are plain
LLVM vectors, which it splits into whatever the processor has: AVX-512, AVX2, SSE or NEON.
Offsets count numbers from the start of a contiguous float32 or uint8 array, and are not checked.
The arithmetic also takes the narrower vectors of `strips`.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model

LANES = 32
ROW_STEP = 16


class _Vector(types.Type):
    def __init__(self, lanes: int) -> None:
        super().__init__(name=f"Vector{lanes}")
        self.lanes = lanes


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, ir.VectorType(ir.FloatType(), kind.lanes))


intrinsic: Callable[..., Callable[..., Any]] = extending.intrinsic  # callers leave out the first argument


@extending.register_jitable
def zeros(size: int) -> np.ndarray:
    """Floats that start on a cache line, so that no vector straddles two."""
    spare = np.zeros(size + 16, np.float32)
    start = -int(spare.ctypes.data % 64) % 64 // 4
    return spare[start : start + size]


def aligned(shape: tuple[int, ...]) -> np.ndarray:
    return zeros(math.prod(shape)).reshape(shape)


def padded(count: int, step: int = LANES) -> int:
    return -(-count // step) * step


def _pointer(context: Any, builder: Any, signature: Any, args: Any, lanes: int) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), ir.VectorType(data.type.pointee, lanes).as_pointer())


def _emit(signature: Any, build: Callable[..., Any]) -> Any:
    return signature, lambda _context, builder, _signature, args: build(builder, *args)


def _splat(builder: Any, number: Any, lanes: int) -> Any:
    first = builder.insert_element(ir.VectorType(number.type, lanes)(None), number, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, lanes)(None))


def _fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return builder.fadd(builder.fmul(a, b, flags=("contract",)), c, flags=("contract",))


def sources(lanes: int) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """The two ways to make a vector: `load` it from an array, or `splat` one number into every lane."""
    vector = _Vector(lanes)

    @intrinsic
    def load(_: Any, array: Any, offset: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            value = builder.load(_pointer(context, builder, signature, args, lanes), align=1)
            floats = context.get_value_type(vector)
            return builder.uitofp(value, floats) if array.dtype == types.uint8 else value

        return vector(array, types.intp), build

    @intrinsic
    def splat(_: Any, value: Any) -> Any:
        return _emit(vector(types.float32), lambda builder, value: _splat(builder, value, lanes))

    return load, splat


load, splat = sources(LANES)


@intrinsic
def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = _pointer(context, builder, signature, args, value.lanes)
        stored = builder.fptoui(args[2], pointer.type.pointee) if array.dtype == types.uint8 else args[2]
        builder.store(stored, pointer, align=1)

    return types.void(array, types.intp, value), build


@intrinsic
def add_row(_: Any, target: Any, at: Any, source: Any, start: Any, scale: Any, count: Any) -> Any:
    """target[at:][:count] += scale * source[start:][:count], where count is a multiple of ROW_STEP."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        into, rows = (
            builder.gep(context.make_array(signature.args[i])(context, builder, args[i]).data, [args[i + 1]])
            for i in (0, 2)
        )
        scale, count = _splat(builder, args[4], ROW_STEP), args[5]

        def add_at(offset: Any) -> None:
            old, row = (
                builder.bitcast(builder.gep(p, [offset]), scale.type.as_pointer()) for p in (into, rows)
            )
            builder.store(
                _fma(builder, scale, builder.load(row, align=4), builder.load(old, align=4)), old, align=4
            )

        other, done = builder.append_basic_block(), builder.append_basic_block()
        switch = builder.switch(count, other)
        for usual in (16, 32, 64, 128):  # unrolled, as a loop this short costs as much as its work
            switch.add_case(count.type(usual), case := builder.append_basic_block())
            builder.position_at_end(case)
            for offset in range(0, usual, ROW_STEP):
                add_at(count.type(offset))
            builder.branch(done)
        builder.position_at_end(other)
        with cgutils.for_range_slice(builder, count.type(0), count, count.type(ROW_STEP)) as (offset, _):
            add_at(offset)
        builder.branch(done)
        builder.position_at_end(done)

    return types.void(target, types.intp, source, types.intp, types.float32, types.intp), build


@intrinsic
def add(_: Any, a: Any, b: Any) -> Any:
    return _emit(a(a, a), lambda builder, a, b: builder.fadd(a, b))


@intrinsic
def subtract(_: Any, a: Any, b: Any) -> Any:
    return _emit(a(a, a), lambda builder, a, b: builder.fsub(a, b))


@intrinsic
def multiply(_: Any, a: Any, b: Any) -> Any:
    return _emit(a(a, a), lambda builder, a, b: builder.fmul(a, b))


@intrinsic
def divide(_: Any, a: Any, b: Any) -> Any:
    return _emit(a(a, a), lambda builder, a, b: builder.fdiv(a, b))


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    return _emit(a(a, a), lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c"""
    return _emit(a(a, a, a), _fma)


@intrinsic
def above(_: Any, a: Any, b: Any) -> Any:
    """Bit i is set where a > b in lane i."""

    def build(builder: Any, a: Any, b: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">", a, b), ir.IntType(a.type.count))
        return builder.zext(bits, ir.IntType(64))

    return _emit(types.int64(a, a), build)


@intrinsic
def where_above(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return _emit(
        a(a, a, a, a),
        lambda builder, a, b, then, otherwise: builder.select(
            builder.fcmp_ordered(">", a, b), then, otherwise
        ),
    )


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The index of the lowest set bit of a non-zero word."""
    return _emit(types.int64(types.int64), lambda builder, bits: builder.cttz(bits, cgutils.true_bit))


def _of_llvm(name: str, vector: _Vector) -> Any:
    def build(builder: Any, a: Any) -> Any:
        kind, full_name = ir.FunctionType(a.type, [a.type]), f"{name}.v{vector.lanes}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, full_name), [a])

    return _emit(vector(vector), build)


@intrinsic
def sqrt(_: Any, a: Any) -> Any:
    return _of_llvm("llvm.sqrt", a)


@intrinsic
def floor(_: Any, a: Any) -> Any:
    return _of_llvm("llvm.floor", a)


@intrinsic
def total(_: Any, a: Any) -> Any:
    """The sum of the lanes, always in the same order."""

    def build(builder: Any, a: Any) -> Any:
        while half := a.type.count // 2:
            low, high = (ir.VectorType(cgutils.int32_t, half)([*range(i, i + half)]) for i in (0, half))
            a = builder.fadd(builder.shuffle_vector(a, a, low), builder.shuffle_vector(a, a, high))
        return builder.extract_element(a, cgutils.int32_t(0))

    return _emit(types.float32(a), build)


@intrinsic
def fma_each(_: Any, sums: Any, lanes: Any, scales: Any, at: Any, step: Any, count: Any) -> Any:
    """The tuple of sums[i] + scales[at + i * step] * lanes. Past `count` scales, the last is used again."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        totals, lanes, scales, at, step, count = args
        data = context.make_array(signature.args[2])(context, builder, scales).data
        last = builder.sub(count, count.type(1))
        for index in range(len(sums)):
            used = builder.select(builder.icmp_signed("<", last, last.type(index)), last, last.type(index))
            scale = builder.load(builder.gep(builder.gep(data, [builder.mul(used, step)]), [at]))
            scale = _splat(builder, scale, lanes.type.count)
            total = _fma(builder, scale, lanes, builder.extract_value(totals, index))
            totals = builder.insert_value(totals, total, index)
        return totals

    return sums(sums, lanes, scales, types.intp, types.intp, types.intp), build
