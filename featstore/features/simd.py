"""Explicit vectors for numba kernels: a value that fills one SIMD register, and operations on it.

Numba vectorises a loop only when it can prove that this is safe, and reorders a sum only under
`fastmath`, which would break the formulas that must round as WND-CHARM's do. A kernel written with these
functions is always vectorised, on any CPU, and rounds exactly as it is written::

    sums = spread(0.0)
    for x in range(0, width, LANES):
        sums += where(load(plane, y, x) > 0, 1.0, 0.0)
    positive = total(sums)

The usual operators work lane by lane; a scalar operand takes the vector's type. Nothing checks bounds:
the matrices of `workspace` have margins for loads and stores that run past a row.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types

from featstore.features.simd_type import (
    AVX512,
    I32,
    I64,
    Vector,
    address,
    as_vector,
    call,
    choice,
    instruction,
    pick,
)

LANES = Vector(types.float64).lanes  # also of int64
LANES32 = Vector(types.float32).lanes  # also of int32

# Each function below receives types and returns a signature and a writer of instructions. Kernels call it
# without its first argument.
intrinsic: Any = extending.intrinsic


def _load(array: Any, vector: Vector, step: int = 1) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        span = context.get_value_type(Vector(vector.dtype, step * vector.lanes))
        value = builder.load(address(context, builder, array, values, span), align=1)
        return value if step == 1 else pick(builder, value, range(0, span.count, step))

    return vector(array, types.intp, types.intp), emit


@intrinsic
def load(_: Any, array: Any, row: Any, column: Any) -> Any:
    """`array[row, column:]`, as far as fills a register. Negative indices reach the margins."""
    return _load(array, Vector(array.dtype))


@intrinsic
def load_wide(_: Any, array: Any, row: Any, column: Any) -> Any:
    """A vector of two registers, for loops whose bookkeeping or latency would otherwise dominate."""
    return _load(array, Vector(array.dtype, 2 * Vector(array.dtype).lanes))


@intrinsic
def load_alternate(_: Any, array: Any, row: Any, column: Any) -> Any:
    """`array[row, column::2]`, as far as fills a register."""
    return _load(array, Vector(array.dtype), step=2)


@intrinsic
def load_four(_: Any, array: Any, row: Any, column: Any) -> Any:
    """`array[row, column : column + 4]`."""
    return _load(array, Vector(array.dtype, 4))


@intrinsic
def transposed(_: Any, array: Any, row: Any, column: Any) -> Any:
    """The columns of the square block that starts at `array[row, column]`, as a tuple of vectors."""
    vector = Vector(array.dtype)
    lanes, load_row = vector.lanes, _load(array, vector)[1]

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        matrix, top, left = values
        rows = [
            load_row(context, builder, None, (matrix, builder.add(top, I64(i)), left)) for i in range(lanes)
        ]
        alternate = [ir.VectorType(I32, lanes)(list(range(odd, 2 * lanes, 2))) for odd in (0, 1)]
        for _ in range(lanes.bit_length() - 1):
            rows = [
                builder.shuffle_vector(*rows[i : i + 2], picks)
                for picks in alternate
                for i in range(0, lanes, 2)
            ]
        return context.make_tuple(builder, signature.return_type, rows)

    return types.UniTuple(vector, lanes)(array, types.intp, types.intp), emit


@intrinsic
def store(_: Any, array: Any, row: Any, column: Any, vector: Any) -> Any:
    """Write a vector, or one number, to `array[row, column:]`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[3], address(context, builder, array, values[:3], values[3].type), align=1)

    matches = getattr(vector, "dtype", vector) == array.dtype
    return (types.void(array, types.intp, types.intp, vector), emit) if matches else None


@intrinsic
def peek(_: Any, array: Any, row: Any, column: Any) -> Any:
    """`array[row, column]`, where negative indices reach the margins."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(address(context, builder, array, values, context.get_value_type(array.dtype)))

    return array.dtype(array, types.intp, types.intp), emit


@intrinsic
def append(_: Any, array: Any, row: Any, length: Any, vector: Any, mask: Any) -> Any:
    """Write the chosen lanes to `array[row, length:]` and return the new length. Spoils one vector more."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array_value, row, end, value, chosen = values
        if AVX512 and vector.lanes * vector.dtype.bitwidth >= 256:
            packed = call(builder, "x86.avx512.mask.compress", value.type, value, value, chosen)
            builder.store(
                packed, address(context, builder, array, (array_value, row, end), value.type), align=1
            )
            return builder.add(end, call(builder, "ctpop", I64, _mask_bits(builder, chosen)))
        bits = _mask_bits(builder, chosen)
        for lane in range(vector.lanes):
            place = address(context, builder, array, (array_value, row, end), value.type.element)
            builder.store(builder.extract_element(value, I32(lane)), place)
            end = builder.add(end, builder.and_(builder.lshr(bits, I64(lane)), I64(1)))
        return end

    return (
        (types.intp(array, types.intp, types.intp, vector, mask), emit)
        if vector.dtype == array.dtype
        else None
    )


def _mask_bits(builder: Any, mask: Any) -> Any:
    return builder.zext(builder.bitcast(mask, ir.IntType(mask.type.count)), I64)


@intrinsic
def count(_: Any, mask: Any) -> Any:
    """The number of true lanes."""
    return types.intp(mask), lambda _, builder, __, values: call(
        builder, "ctpop", I64, _mask_bits(builder, *values)
    )


def _spread(vector: Vector) -> Any:
    return vector(vector.dtype), lambda context, builder, _, values: as_vector(
        context, builder, values[0], vector.dtype, vector
    )


@intrinsic
def spread(_: Any, scalar: Any) -> Any:
    """A register full of one number."""
    return _spread(Vector(scalar))


@intrinsic
def spread_wide(_: Any, scalar: Any) -> Any:
    """Two registers full of one number."""
    return _spread(Vector(scalar, 2 * Vector(scalar).lanes))


@intrinsic
def positions(_: Any, like: Any) -> Any:
    """0, 1, 2, ... in a vector of the same type as `like`."""
    return like(like), lambda _, builder, __, values: values[0].type(list(range(like.lanes)))


@intrinsic
def first(_: Any, number: Any, like: Any) -> Any:
    """A mask of the first `number` lanes of `like`: those that are still inside a row."""
    integers = Vector(types.Integer.from_bitwidth(like.dtype.bitwidth), like.lanes)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        limit = as_vector(context, builder, values[0], types.intp, integers)
        return builder.icmp_signed("<", limit.type(list(range(like.lanes))), limit)

    return Vector(types.boolean, like.lanes)(types.intp, like), emit


@intrinsic
def where(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """`numpy.where`. At least one of the alternatives is a vector."""
    vector = chosen if isinstance(chosen, Vector) else otherwise

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return builder.select(*(as_vector(context, builder, *pair, vector) for pair in pairs))

    return vector(mask, chosen, otherwise), emit


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, in one instruction and with one rounding where the CPU can."""
    vector = next(kind for kind in (a, b, c) if isinstance(kind, Vector))

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = [
            as_vector(context, builder, *pair, vector) for pair in zip(values, signature.args, strict=True)
        ]
        return call(builder, "fmuladd", operands[0].type, *operands)

    return vector(a, b, c), emit


@intrinsic
def sqrt(_: Any, vector: Any) -> Any:
    """The square root of each lane."""
    return vector(vector), lambda _, builder, __, values: call(builder, "sqrt", values[0].type, *values)


@intrinsic
def rough_reciprocal_root(_: Any, vector: Any) -> Any:
    """1 / √x within 2⁻¹⁴, of a register of float64 values in the range of float32."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (value,) = values
        if AVX512:
            return call(builder, "x86.avx512.rsqrt14.pd.512", value.type, value, value, ir.IntType(8)(-1))
        single = builder.fptrunc(value, ir.VectorType(ir.FloatType(), vector.lanes))
        root = call(builder, "sqrt", single.type, single)
        return builder.fpext(builder.fdiv(single.type([1.0] * vector.lanes), root), value.type)

    return (vector(vector), emit) if vector == Vector(types.float64) else None


@intrinsic
def reverse(_: Any, vector: Any) -> Any:
    """The lanes in the opposite order."""
    return vector(vector), lambda _, builder, __, values: pick(builder, values[0], range(vector.lanes)[::-1])


@intrinsic
def shifted(_: Any, before: Any, here: Any, after: Any) -> Any:
    """Of three consecutive vectors, the middle one as seen from one lane to the left and to the right."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        windows = (
            ir.VectorType(I32, here.lanes)(list(range(i, i + here.lanes))) for i in (here.lanes - 1, 1)
        )
        pair = [builder.shuffle_vector(*values[i : i + 2], window) for i, window in enumerate(windows)]
        return context.make_tuple(builder, signature.return_type, pair)

    return types.UniTuple(here, 2)(before, here, after), emit


@intrinsic
def convert(_: Any, vector: Any, dtype: Any) -> Any:
    """`astype`, from a float to an integer or another float, or from an integer to a float."""
    result = Vector(dtype.instance_type, vector.lanes)
    if vector.is_float and result.is_float:
        name = "fpext" if result.dtype.bitwidth > vector.dtype.bitwidth else "fptrunc"
    else:
        name = "fptosi" if vector.is_float else "sitofp"

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return (
            values[0]
            if result == vector
            else getattr(builder, name)(values[0], context.get_value_type(result))
        )

    return result(vector, dtype), emit


@intrinsic
def reinterpret(_: Any, vector: Any, dtype: Any) -> Any:
    """`view`: the same bits as another type of the same size."""
    result = Vector(dtype.instance_type, vector.lanes)
    return result(vector, dtype), lambda context, builder, _, values: builder.bitcast(
        values[0], context.get_value_type(result)
    )


def _reduction(combine: Callable[..., Any]) -> Any:
    def reduce(_: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            value = values[0]
            while (half := value.type.count // 2) > 0:
                halves = pick(builder, value, range(half)), pick(builder, value, range(half, 2 * half))
                value = combine(builder, vector.is_float, *halves)
            return builder.extract_element(value, I32(0))

        return vector.dtype(vector), emit

    return intrinsic(reduce)


total = _reduction(instruction("fadd", "add"))
largest = _reduction(choice(">"))
smallest = _reduction(choice("<"))


@intrinsic
def width_of(_: Any, vector: Any) -> Any:
    """The number of lanes, for kernels that are compiled for both float32 and float64."""
    return types.intp(vector), lambda *_: I64(vector.lanes)
