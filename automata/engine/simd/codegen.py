"""The LLVM code of each operation in `vectors`.

A vector is an array of LLVM vectors, which LLVM maps to whatever registers the processor has. Each
function here takes the Numba types of an operation's arguments and gives its `Definition`.
"""

import inspect
from collections.abc import Callable
from typing import ParamSpec, TypeAlias, TypeVar, cast

from llvmlite import ir
from numba import config, types
from numba.core import cgutils, codegen
from numba.extending import intrinsic, models, register_model

_P = ParamSpec("_P")
_R = TypeVar("_R")

Definition: TypeAlias = tuple[object, Callable[..., ir.Value]] | None
"""A signature and a code generator; None if the types do not fit."""
Rule: TypeAlias = Callable[..., ir.Value]
"""Takes a builder and one LLVM vector for each argument."""

_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
LANES = 8 if "+avx512f" in _FEATURES else 4
"""The float64 numbers in a vector: one register."""
WIDE_LANES = 64
"""The float32 numbers in a wide tile: a comparison of them fills one integer with bits."""

_INDEX = ir.IntType(32)


def compiled_as(
    define: Callable[..., Definition],
) -> Callable[[Callable[_P, _R]], Callable[_P, _R]]:
    """Give a plain function an intrinsic, which compiled code calls in its place."""

    def decorate(plain: Callable[_P, _R]) -> Callable[_P, _R]:
        def typer(_context: object, *arguments: types.Type) -> Definition:
            return define(*arguments)

        names = ("_context", *inspect.signature(plain).parameters)
        vars(typer)["__signature__"] = inspect.Signature(
            [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in names]
        )
        compiled = intrinsic(prefer_literal=define in (filled, filled_like))(typer)
        twin = type("Twin", (type(compiled),), {"__call__": staticmethod(plain)})
        compiled.__class__ = twin  # Numba's own class refuses calls from Python
        return plain if config.DISABLE_JIT else cast(Callable[_P, _R], compiled)

    return decorate


class _VectorType(types.Type):  # type: ignore[misc]  # Numba's classes are untyped
    def __init__(self, dtype: types.Type, count: int = 1) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Vector({dtype}, {count})")

    @property
    def part(self) -> ir.VectorType:
        """The type of each of the `count` LLVM vectors."""
        if self.dtype == types.float32:
            return ir.VectorType(ir.FloatType(), 2 * LANES)
        return ir.VectorType(ir.DoubleType(), LANES)


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]  # as above
    def __init__(self, manager: object, vector: _VectorType) -> None:
        super().__init__(manager, vector, ir.ArrayType(vector.part, vector.count))


def lanes(array: types.Array) -> Definition:
    count = _VectorType(array.dtype).part.count
    return _define(types.int64, (array,), lambda _builder, _array: ir.IntType(64)(count))


def filled(count: types.Type, _value: types.Type) -> Definition:
    return _filled(types.float64, count)


def filled_like(array: types.Array, count: types.Type, _value: types.Type) -> Definition:
    return _filled(array.dtype, array, count)


def _filled(dtype: types.Type, *leading: types.Type) -> Definition:
    if not isinstance(count := leading[-1], types.IntegerLiteral):
        return None
    vector = _VectorType(dtype, count.literal_value)
    return _define(
        vector,
        (*leading, dtype),
        lambda builder, *values: cgutils.pack_array(builder, _parts(builder, vector, values[-1])),
    )


def entry(array: types.Array, *_place: types.Type) -> Definition:
    return _define(
        array.dtype,
        (array, types.intp, types.intp),
        lambda builder, *place: builder.load(_address(builder, *place)),
    )


def lane(vector: _VectorType, _index: types.Type) -> Definition:
    def emit(builder: ir.IRBuilder, value: ir.Value, index: ir.Value) -> ir.Value:
        return builder.extract_element(builder.extract_value(value, 0), index)

    return _define(vector.dtype, (vector, types.intp), emit)


def load(
    array: types.Array, _row: types.Type, _column: types.Type, *like: types.Type
) -> Definition:
    return _load(like[0] if like else _VectorType(array.dtype), array, *like)


def load_wide(array: types.Array, *_place: types.Type) -> Definition:
    return _load(_VectorType(types.float32, WIDE_LANES // (2 * LANES)), array)


def _load(vector: _VectorType, array: types.Array, *like: types.Type) -> Definition:
    def emit(builder: ir.IRBuilder, *values: ir.Value) -> ir.Value:
        addresses = _part_addresses(builder, vector, *values[:3])
        align = vector.dtype.bitwidth // 8
        return cgutils.pack_array(builder, [builder.load(at, align=align) for at in addresses])

    return _define(vector, (array, types.intp, types.intp, *like), emit)


def store(vector: _VectorType, array: types.Array, *_place: types.Type) -> Definition:
    def emit(builder: ir.IRBuilder, value: ir.Value, *place: ir.Value) -> None:
        for index, at in enumerate(_part_addresses(builder, vector, *place)):
            builder.store(builder.extract_value(value, index), at, vector.dtype.bitwidth // 8)

    return _define(types.void, (vector, array, types.intp, types.intp), emit)


def lanewise(rule: Rule) -> Callable[..., Definition]:
    """The operation that applies `rule` to each lane. A number stands in every lane."""

    def define(*arguments: types.Type) -> Definition:
        vector = next(kind for kind in arguments if isinstance(kind, _VectorType))

        def emit(builder: ir.IRBuilder, *values: ir.Value) -> ir.Value:
            columns = zip(*(_parts(builder, vector, value) for value in values), strict=True)
            return cgutils.pack_array(builder, [rule(builder, *parts) for parts in columns])

        kinds = tuple(vector if isinstance(own, _VectorType) else vector.dtype for own in arguments)
        return _define(vector, kinds, emit)

    return define


def reduction(rule: Rule) -> Callable[..., Definition]:
    """The operation that combines the two halves of a vector by `rule` until one lane is left."""

    def emit(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
        parts = cgutils.unpack_tuple(builder, value)
        while half := len(parts) // 2:
            parts = [rule(builder, *pair) for pair in zip(parts[:half], parts[half:], strict=True)]
        (part,) = parts
        while half := part.type.count // 2:
            masks = (ir.VectorType(_INDEX, half)(list(range(at, at + half))) for at in (0, half))
            part = rule(builder, *(builder.shuffle_vector(part, part, mask) for mask in masks))
        return builder.extract_element(part, _INDEX(0))

    return lambda vector: _define(vector.dtype, (vector,), emit)


def bits_at_least(vector: _VectorType, _bound: types.Type) -> Definition:
    def emit(builder: ir.IRBuilder, *values: ir.Value) -> ir.Value:
        bits, width = ir.IntType(64)(0), vector.part.count
        pairs = zip(*(_parts(builder, vector, value) for value in values), strict=True)
        for at, pair in enumerate(pairs):
            own = builder.bitcast(builder.fcmp_ordered(">=", *pair), ir.IntType(width))
            bits = builder.or_(
                bits, builder.shl(builder.zext(own, bits.type), bits.type(at * width))
            )
        return bits

    return _define(types.int64, (vector, vector.dtype), emit)


def lowest_bit(_bits: types.Type) -> Definition:
    return _define(
        types.int64, (types.int64,), lambda builder, value: builder.cttz(value, cgutils.true_bit)
    )


add, times, divide = ir.IRBuilder.fadd, ir.IRBuilder.fmul, ir.IRBuilder.fdiv


def add_product(builder: ir.IRBuilder, base: ir.Value, left: ir.Value, right: ir.Value) -> ir.Value:
    return _call(builder, "fmuladd", left, right, base)


def absolute(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    return _call(builder, "fabs", value)


def power_of_two(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    integers = ir.VectorType(ir.IntType(64), LANES)
    shifted = builder.shl(builder.bitcast(value, integers), integers([52] * LANES))
    return builder.bitcast(shifted, value.type)


def maximum(builder: ir.IRBuilder, left: ir.Value, right: ir.Value) -> ir.Value:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def minimum(builder: ir.IRBuilder, left: ir.Value, right: ir.Value) -> ir.Value:
    return builder.select(builder.fcmp_ordered("<", left, right), left, right)


def at_least(builder: ir.IRBuilder, left: ir.Value, right: ir.Value) -> ir.Value:
    return builder.uitofp(builder.fcmp_ordered(">=", left, right), left.type)


def where(builder: ir.IRBuilder, test: ir.Value, *choices: ir.Value) -> ir.Value:
    return builder.select(builder.fcmp_unordered("!=", test, test.type(None)), *choices)


def _define(result: types.Type, arguments: tuple[types.Type, ...], emit: Rule) -> Definition:
    """An intrinsic whose code is `emit(builder, *values)`. An array arrives as Numba's struct."""

    def generate(
        context: types.Type, builder: ir.IRBuilder, signature: object, values: list[ir.Value]
    ) -> ir.Value:
        unpacked = [
            context.make_array(kind)(context, builder, value)
            if isinstance(kind, types.Array)
            else value
            for kind, value in zip(arguments, values, strict=True)
        ]
        emitted = emit(builder, *unpacked)
        return context.get_dummy_value() if result == types.void else emitted

    return result(*arguments), generate


def _address(builder: ir.IRBuilder, array: ir.Value, row: ir.Value, column: ir.Value) -> ir.Value:
    width = builder.extract_value(array.shape, 1)
    return builder.gep(array.data, [builder.add(builder.mul(row, width), column)], inbounds=True)


def _part_addresses(builder: ir.IRBuilder, vector: _VectorType, *place: ir.Value) -> list[ir.Value]:
    first = builder.bitcast(_address(builder, *place), vector.part.as_pointer())
    return [builder.gep(first, [_INDEX(index)]) for index in range(vector.count)]


def _parts(builder: ir.IRBuilder, vector: _VectorType, value: ir.Value) -> list[ir.Value]:
    """The LLVM vectors of a vector, or of a number in every lane."""
    if isinstance(value.type, ir.ArrayType):
        return list(cgutils.unpack_tuple(builder, value))
    first = builder.insert_element(vector.part(ir.Undefined), value, _INDEX(0))
    mask = ir.VectorType(_INDEX, vector.part.count)(None)
    return [builder.shuffle_vector(first, first, mask)] * vector.count


def _call(builder: ir.IRBuilder, name: str, *parts: ir.Value) -> ir.Value:
    part = parts[0].type
    full_name = f"llvm.{name}.v{part.count}{part.element.intrinsic_name}"
    kind = ir.FunctionType(part, [part] * len(parts))
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, full_name), parts)
