"""Short vectors as values inside kernels, for loops that the compiler can't vectorise by itself.

`load` gives lanes; `+ - * / & | >>`, `< > >= ==`, `min` and `max` work lane by lane in the lanes' own type, with lanes
or a number on the right; `store` writes them back. They are LLVM's portable vectors, split to fit the CPU's registers.
Positions count an array's elements as if it were flat, and nothing checks them.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from app.vision.core.arrays import Array
from app.vision.core.kernel import inlined

Lanes = Any
"""For annotations: lanes exist only in compiled code."""

_LINE_BYTES = 64
_INDEX = ir.IntType(32)
_FAST_BUT_IN_ORDER = ("contract", "arcp", "nsz")
_COMPARISONS = {operator.lt: "<", operator.gt: ">", operator.ge: ">=", operator.eq: "=="}


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any, count: int) -> None:
        self.element, self.count = element, count
        super().__init__(f"Lanes({element}, {count})")


class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: _LanesType) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.element).get_value_type(), lanes.count))


register_model(_LanesType)(_LanesModel)


def _operation(typer: Callable[..., Any]) -> Any:
    """`typer` maps the arguments' types to a signature, and a function that emits the instructions."""
    return intrinsic(prefer_literal=True)(typer)


def _picked(builder: Any, vector: Any, positions: Any, following: Any = None) -> Any:
    order = ir.Constant(ir.VectorType(_INDEX, len(positions)), list(positions))
    return builder.shuffle_vector(vector, following or vector, order)


def _as_lanes(context: Any, builder: Any, value: Any, given: Any, wanted: _LanesType) -> Any:
    """Lanes converted to another element type, or a number repeated in every lane."""
    vector = context.get_value_type(wanted)
    if not isinstance(given, _LanesType):
        number = context.cast(builder, value, given, wanted.element)
        return _picked(builder, builder.insert_element(vector(ir.Undefined), number, _INDEX(0)), [0] * wanted.count)
    source, target = given.element, wanted.element
    if source == target:
        return value
    if isinstance(source, types.Float):
        return _as_lanes(
            context,
            builder,
            builder.fptosi(value, ir.VectorType(_INDEX, given.count)),
            _LanesType(types.int32, given.count),
            wanted,
        )
    if isinstance(target, types.Float):
        return (builder.sitofp if source.signed else builder.uitofp)(value, vector)
    widen = builder.sext if source.signed else builder.zext
    return (widen if target.bitwidth > source.bitwidth else builder.trunc)(value, vector)


def _address(context: Any, builder: Any, given: Any, values: Any, lanes: _LanesType) -> Any:
    data = context.make_array(given[0])(context, builder, values[0]).data
    position = context.cast(builder, values[1], given[1], types.intp)
    return builder.bitcast(builder.gep(data, [position]), context.get_value_type(lanes).as_pointer())


def _call(builder: Any, name: str, result: Any, *values: Any, **flags: Any) -> Any:
    vector = values[-1].type
    element = "f32" if isinstance(vector.element, ir.FloatType) else str(vector.element)
    kind = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{vector.count}{element}")
    return builder.call(function, values, **flags)


@_operation
def load(_: Any, array: Any, position: Any, count: Any) -> Any:
    """`count` elements, a constant number, from `position` on."""
    lanes = _LanesType(array.dtype, count.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature.args, values, lanes), align=1)

    return lanes(array, position, count), emit


@_operation
def store(_: Any, array: Any, position: Any, lanes: Any) -> Any:
    """Write lanes from `position` on, converted to the array's type. They must fit it."""
    stored = _LanesType(array.dtype, lanes.count)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        value = _as_lanes(context, builder, values[2], lanes, stored)
        builder.store(value, _address(context, builder, signature.args, values, stored), align=1)

    return types.void(array, position, lanes), emit


@_operation
def filled(_: Any, number: Any, count: Any) -> Any:
    """`count` lanes of one NumPy number."""
    lanes = _LanesType(number, count.literal_value)
    return lanes(number, count), lambda context, builder, _, values: _as_lanes(
        context, builder, values[0], number, lanes
    )


@_operation
def converted(_: Any, lanes: Any, element: Any) -> Any:
    """As another type, such as `np.float32`. Fractions are cut off."""
    result = _LanesType(element.instance_type, lanes.count)
    return result(lanes, element), lambda context, builder, _, values: _as_lanes(
        context, builder, values[0], lanes, result
    )


@_operation
def part(_: Any, lanes: Any, first: Any, step: Any) -> Any:
    """Half of the lanes: from `first` on, every one or every second one."""
    positions = range(first.literal_value, lanes.count, step.literal_value)[: lanes.count // 2]
    result = _LanesType(lanes.element, len(positions))
    return result(lanes, first, step), lambda _, builder, __, values: _picked(builder, values[0], positions)


@_operation
def shuffled(_: Any, lanes: Any, order: Any) -> Any:
    """The lanes that `order` names, in turn. For sixteen bytes, CPUs do this in one instruction."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        result = values[0].type(ir.Undefined)
        for lane in map(_INDEX, range(lanes.count)):
            chosen = builder.extract_element(values[0], builder.extract_element(values[1], lane))
            result = builder.insert_element(result, chosen, lane)
        return result

    return lanes(lanes, order), emit


@_operation
def where(_: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """Lane by lane, one of two choices: lanes, or NumPy numbers."""
    result = _LanesType(getattr(if_true, "element", if_true), condition.count)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        choices = (_as_lanes(context, builder, values[at], signature.args[at], result) for at in (1, 2))
        return builder.select(values[0], *choices)

    return result(condition, if_true, if_false), emit


@_operation
def square_root(_: Any, lanes: Any) -> Any:
    return lanes(lanes), lambda _, builder, __, values: _call(builder, "sqrt", values[0].type, values[0])


@_operation
def total(_: Any, lanes: Any) -> Any:
    """The sum of the lanes; of conditions, whether any holds."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        number = values[0].type.element
        if isinstance(lanes.element, types.Float):
            return _call(builder, "vector.reduce.fadd", number, number(-0.0), values[0], fastmath=("reassoc",))
        return _call(builder, f"vector.reduce.{'or' if lanes.element == types.boolean else 'add'}", number, values[0])

    return lanes.element(lanes), emit


@_operation
def running_sums(_: Any, integers: Any, before: Any) -> Any:
    """Each lane plus all those below it, plus the last lane of `before`."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        sums, count = values[0], integers.count
        for reach in (1 << power for power in range(count.bit_length() - 1)):
            sums = builder.add(sums, _picked(builder, sums.type(None), range(count - reach, 2 * count - reach), sums))
        return builder.add(sums, _picked(builder, values[1], [count - 1] * count))

    return integers(integers, before), emit


@_operation
def transpose(_: Any, source: Any, offset: Any, starts: Any, target: Any, position: Any, count: Any) -> Any:
    """Load `count` lanes at `offset` past each of twice as many `starts`, and store them with rows for columns."""
    loaded, stored = _LanesType(source.dtype, count.literal_value), _LanesType(source.dtype, 2 * count.literal_value)
    numbers, lanes = range(loaded.count), range(stored.count)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        firsts = context.make_array(starts)(context, builder, values[2]).data
        places = [builder.add(values[1], builder.load(builder.gep(firsts, [_INDEX(row)]))) for row in lanes]
        runs = [
            builder.load(_address(context, builder, signature.args, (values[0], at), loaded), align=1) for at in places
        ]
        rows = [_picked(builder, runs[row], lanes, runs[loaded.count + row]) for row in numbers]
        for bit in (1 << power for power in range(loaded.count.bit_length() - 1)):
            # Swap this bit of the row's number with the same bit of the lane's.
            low = [stored.count + lane - bit if lane & bit else lane for lane in lanes]
            orders = low, [lane + bit for lane in low]
            rows = [_picked(builder, rows[row & ~bit], orders[row & bit > 0], rows[row | bit]) for row in numbers]
        first = _address(context, builder, signature.args[3:], values[3:], stored)
        for row in numbers:
            builder.store(rows[row], builder.gep(first, [_INDEX(row)]), align=1)

    return types.void(source, offset, starts, target, position, count), emit


@_operation
def as_bits(_: Any, condition: Any) -> Any:
    """Conditions as an integer, in which the first lane is the lowest bit."""
    return types.int64(condition), lambda _, builder, __, values: builder.zext(
        builder.bitcast(values[0], ir.IntType(condition.count)), ir.IntType(64)
    )


@_operation
def count_bits(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, values: builder.ctpop(values[0])


@_operation
def lowest_bit(_: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set."""
    return types.int64(types.int64), lambda _, builder, __, values: builder.cttz(values[0], cgutils.false_bit)


@inlined
def aligned_empty(size: int, element: Any) -> Array:
    """Starting on a cache line: a load that straddles two takes twice as long."""
    padded = np.empty(size + _LINE_BYTES, element)
    first = -np.int64(padded.ctypes.data) % _LINE_BYTES // padded.itemsize
    return padded[first : first + size]


def _define(symbol: Any, on_floats: str, on_signed: str = "", on_unsigned: str = "") -> None:
    """Give lanes a binary operator, by the names of LLVM's instructions for it."""

    def result(left: Any, right: Any) -> Any:
        if not isinstance(left, _LanesType):
            return None
        return _LanesType(types.boolean, left.count) if symbol in _COMPARISONS else left

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left, right = signature.args
        if isinstance(left.element, types.Float):
            instruction = partial(getattr(builder, on_floats), flags=_FAST_BUT_IN_ORDER)
        else:
            instruction = getattr(builder, on_signed if left.element.signed else on_unsigned or on_signed)
        pair = values[0], _as_lanes(context, builder, values[1], right, left)
        if symbol in (min, max):
            return builder.select(instruction(">", *pair), *(pair if symbol is max else pair[::-1]))
        return instruction(_COMPARISONS[symbol], *pair) if symbol in _COMPARISONS else instruction(*pair)

    # Not an `overload`, which would compile a function for each pair of types.
    type_callable(symbol)(lambda _: result)
    lower_builtin(symbol, _LanesType, types.Any)(emit)


for _symbols, _instructions in {
    (operator.add, operator.iadd): ("fadd", "add"),
    (operator.sub,): ("fsub", "sub"),
    (operator.mul,): ("fmul", "mul"),
    (operator.truediv,): ("fdiv",),
    (operator.and_,): ("", "and_"),
    (operator.or_,): ("", "or_"),
    (operator.rshift,): ("", "ashr", "lshr"),
    (*_COMPARISONS, min, max): ("fcmp_ordered", "icmp_signed", "icmp_unsigned"),
}.items():
    for _symbol in _symbols:
        _define(_symbol, *_instructions)
