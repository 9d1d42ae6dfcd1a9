"""The numba type of the vectors of `simd`, and its operators, in terms of LLVM's own vectors."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import lower_builtin, models, register_model, type_callable

_CHOSEN = getattr(config, "CPU_FEATURES", None)  # set by NUMBA_CPU_FEATURES
AVX512 = "+avx512f" in (get_host_cpu_features() if _CHOSEN is None else _CHOSEN)
_BITS = 512 if AVX512 else 256
I32, I64 = ir.IntType(32), ir.IntType(64)


class Vector(types.Type):
    """The numba type of `lanes` numbers, or of `lanes` truth values (a mask)."""

    def __init__(self, dtype: Any, lanes: int | None = None) -> None:
        self.dtype, self.lanes = dtype, lanes or _BITS // dtype.bitwidth
        self.is_float = isinstance(dtype, types.Float)
        super().__init__(f"Vector({dtype}, {self.lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Call an LLVM intrinsic for the type of its first vector argument, unless `name` gives the width."""
    kind = next((value.type for value in arguments if isinstance(value.type, ir.VectorType)), result)
    suffix = f"v{kind.count}{kind.element.intrinsic_name}" if hasattr(kind, "count") else kind.intrinsic_name
    name = name if name.endswith(".512") else f"{name}.{suffix}"
    signature = ir.FunctionType(result, [value.type for value in arguments])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}")
    return builder.call(function, arguments)


def pick(builder: Any, value: Any, lanes: Any) -> Any:
    """A vector of some lanes of another."""
    return builder.shuffle_vector(value, value, ir.VectorType(I32, len(lanes))(list(lanes)))


def as_vector(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    """A vector as it is, or a scalar in every lane."""
    if isinstance(kind, Vector):
        return value
    scalar = context.cast(builder, value, kind, vector.dtype)
    first = builder.insert_element(context.get_value_type(vector)(ir.Undefined), scalar, I32(0))
    return pick(builder, first, [0] * vector.lanes)


def address(context: Any, builder: Any, kind: Any, operands: Any, pointee: Any) -> Any:
    """A pointer to `array[row, column]`, with no check and no wrapping of negative indices."""
    array, row, column = operands
    array = context.make_array(kind)(context, builder, array)
    start = cgutils.pointer_add(
        builder, array.data, builder.mul(row, builder.extract_value(array.strides, 0))
    )
    return builder.bitcast(builder.gep(start, [column]), pointee.as_pointer())


def _lanewise(function: Any, emit: Callable[..., Any], *, mask: bool = False, arity: int = 2) -> None:
    """Give `function` a meaning on vectors. `emit(builder, is_float, *operands)` writes its instructions."""

    def result(*operands: Any) -> Vector | None:
        vectors = {operand for operand in operands if isinstance(operand, Vector)}
        if len(vectors) != 1:
            return None
        return Vector(types.boolean, vectors.pop().lanes) if mask else vectors.pop()

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = next(kind for kind in signature.args if isinstance(kind, Vector))
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, vector.is_float, *(as_vector(context, builder, *pair, vector) for pair in pairs))

    typers: dict[int, Any] = {
        1: lambda a: result(a),
        2: lambda a, b: result(a, b),
    }  # numba reads their signatures
    type_callable(function)(lambda context: typers[arity])
    mixed = [(Vector, Vector), (Vector, types.Number), (types.Number, Vector)]
    for kinds in mixed if arity == 2 else [(Vector,)]:
        lower_builtin(function, *kinds)(lower)


def instruction(for_floats: str, for_integers: str) -> Callable[..., Any]:
    """A writer of one of two of LLVM's instructions."""
    return lambda builder, is_float, *values: getattr(builder, for_floats if is_float else for_integers)(
        *values
    )


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, is_float, a, b: (builder.fcmp_ordered if is_float else builder.icmp_signed)(
        sign, a, b
    )


def choice(sign: str) -> Callable[..., Any]:
    """A writer of `a if a <sign> b else b`."""
    return lambda builder, is_float, a, b: builder.select(_comparison(sign)(builder, is_float, a, b), a, b)


for _name, _instructions in {
    "add": ("fadd", "add"),
    "sub": ("fsub", "sub"),
    "mul": ("fmul", "mul"),
    "truediv": ("fdiv", ""),
    "and": ("", "and_"),
    "or": ("", "or_"),
    "lshift": ("", "shl"),
    "rshift": ("", "ashr"),
}.items():
    _lanewise(getattr(operator, f"__{_name}__"), instruction(*_instructions))
    _lanewise(getattr(operator, f"__i{_name}__"), instruction(*_instructions))
for _name, _sign in {"lt": "<", "le": "<=", "eq": "==", "ne": "!=", "ge": ">=", "gt": ">"}.items():
    _lanewise(getattr(operator, _name), _comparison(_sign), mask=True)
_lanewise(operator.neg, instruction("fneg", "neg"), arity=1)
_lanewise(abs, lambda builder, _, a: call(builder, "fabs", a.type, a), arity=1)
_lanewise(max, choice(">"))  # max(NaN, b) and min(NaN, b) are b
_lanewise(min, choice("<"))
