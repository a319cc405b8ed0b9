"""Sixteen numbers at once, for kernels whose loops the compiler won't vectorise by itself.

Lanes are LLVM's portable vectors: one register with AVX-512, two with AVX2, four with NEON. They hold `int32`, which
wraps round, or `float32`. They take `+ - * & | >>` and `< >= ==`, with a number on the right standing for sixteen
copies. These functions exist only inside kernels, and check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias, cast

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from app.vision.core.kernel import Function, inlined

LANES = 16

Lanes: TypeAlias = Any

_INT32 = ir.IntType(32)


def borrowing(function: Function) -> Function:
    """`inlined`, for a function that neither makes nor returns an array.

    Numba counts references to the arrays that a function with branches is given, which can cost ten times its work.
    """
    compiled = inlined(function)
    cast(Any, compiled).targetoptions["_nrt"] = False
    return compiled


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"Lanes({element})")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: _LanesType) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.element).get_value_type(), LANES))


def _instruction(result: Callable[..., Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make a function for kernels from one that emits its code. `result` maps argument types to the result's type."""

    def define(emit: Callable[..., Any]) -> Callable[..., Any]:
        def stub(*_: Any) -> Any:
            raise TypeError(f"{emit.__name__} can only be called from a kernel")

        type_callable(stub)(lambda _context: result)
        lower_builtin(stub, types.VarArg(types.Any))(
            lambda context, builder, call, values: emit(_Code(context, builder, call.args), *values)
        )
        return stub

    return define


class _Code:
    """Emits the body of one instruction."""

    def __init__(self, context: Any, builder: Any, argument_types: tuple[Any, ...]) -> None:
        self.context, self.builder, self.types = context, builder, argument_types

    def shuffled(self, first: Any, second: Any, order: list[int]) -> Any:
        return self.builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INT32, LANES), order))

    def lanes(self, value: Any, given: Any, element: Any) -> Any:
        """`value` itself if it is lanes, else a copy of it in each lane."""
        if isinstance(given, _LanesType):
            return value
        number = self.context.cast(self.builder, value, given, element)
        single = self.builder.insert_element(ir.VectorType(number.type, LANES)(ir.Undefined), number, _INT32(0))
        return self.shuffled(single, single, [0] * LANES)

    def address(self, argument: int, array: Any, index: Any) -> Any:
        data = self.context.make_array(self.types[argument])(self.context, self.builder, array).data
        element = self.context.get_data_type(self.types[argument].dtype)
        return self.builder.bitcast(self.builder.gep(data, [index]), ir.VectorType(element, LANES).as_pointer())


@_instruction(lambda array, index: _LanesType(array.dtype))
def load(code: _Code, array: Any, index: Any) -> Any:
    """The elements from `index` on, counting through all of the array's axes."""
    return code.builder.load(code.address(0, array, index), align=1)


@_instruction(lambda array, index, lanes: types.none)
def store(code: _Code, array: Any, index: Any, lanes: Any) -> Any:
    code.builder.store(lanes, code.address(0, array, index), align=1)
    return code.context.get_dummy_value()


@_instruction(lambda number: _LanesType(types.int32))
def repeated(code: _Code, number: Any) -> Any:
    """An integer in every lane."""
    return code.lanes(number, code.types[0], types.int32)


@_instruction(lambda integers: _LanesType(types.float32))
def as_floats(code: _Code, integers: Any) -> Any:
    return code.builder.sitofp(integers, ir.VectorType(ir.FloatType(), LANES))


@_instruction(lambda integers: _LanesType(types.int32))
def widened(code: _Code, unsigned: Any) -> Any:
    """Lanes loaded from a `uint8` array, as `int32`."""
    return code.builder.zext(unsigned, ir.VectorType(_INT32, LANES))


@_instruction(lambda condition, chosen, otherwise: _LanesType(types.int32))
def where(code: _Code, condition: Any, chosen: Any, otherwise: Any) -> Any:
    """Choose between integers, or lanes of them."""
    pair = zip((chosen, otherwise), code.types[1:], strict=True)
    return code.builder.select(condition, *(code.lanes(value, given, types.int32) for value, given in pair))


@_instruction(lambda condition: types.int64)
def as_bits(code: _Code, condition: Any) -> Any:
    """A comparison's outcome as an integer, in which lane 0 is the lowest bit."""
    return code.builder.zext(code.builder.bitcast(condition, ir.IntType(LANES)), ir.IntType(64))


@_instruction(lambda bits: types.int64)
def count_bits(code: _Code, bits: Any) -> Any:
    return code.builder.ctpop(bits)


@_instruction(lambda bits: types.int64)
def lowest_bit(code: _Code, bits: Any) -> Any:
    """The position of the lowest bit that is set."""
    return code.builder.cttz(bits, ir.IntType(1)(0))


@_instruction(lambda integers, before: integers)
def running_sums(code: _Code, integers: Any, before: Any) -> Any:
    """Each lane plus all those below it, plus the last lane of `before`."""
    zeros = integers.type(None)
    for reach in (1, 2, 4, 8):
        below = code.shuffled(zeros, integers, [LANES + lane - reach for lane in range(LANES)])
        integers = code.builder.add(integers, below)
    return code.builder.add(integers, code.shuffled(before, before, [LANES - 1] * LANES))


@_instruction(lambda source, starts, offset, target, index: types.none)
def transpose(code: _Code, source: Any, starts: Any, offset: Any, target: Any, index: Any) -> Any:
    """Load lanes at `offset` past each of sixteen `starts`, and store them from `index` on with rows for columns."""
    builder = code.builder
    firsts = code.context.make_array(code.types[1])(code.context, builder, starts).data
    places = (builder.add(builder.load(builder.gep(firsts, [_INT32(lane)])), offset) for lane in range(LANES))
    rows = [builder.load(code.address(0, source, place), align=1) for place in places]
    for bit in (1, 2, 4, 8):  # swap this bit of the row's number with the same bit of the lane's
        low = [LANES + lane - bit if lane & bit else lane for lane in range(LANES)]
        high = [lane + bit for lane in low]
        rows = [code.shuffled(rows[row & ~bit], rows[row | bit], high if row & bit else low) for row in range(LANES)]
    for row, lanes in enumerate(rows):
        builder.store(lanes, code.address(3, target, builder.add(index, index.type(row * LANES))), align=1)
    return code.context.get_dummy_value()


def _define_operator(function: Any, for_integers: str, for_floats: str = "", comparison: str = "") -> None:
    def result(left: Any, right: Any) -> Any:
        if isinstance(left, _LanesType):
            return _LanesType(types.boolean) if comparison else left
        return None

    def emit(context: Any, builder: Any, call: Any, values: Any) -> Any:
        element = call.args[0].element
        right = _Code(context, builder, call.args).lanes(values[1], call.args[1], element)
        instruction = getattr(builder, for_floats if element == types.float32 else for_integers)
        return instruction(comparison, values[0], right) if comparison else instruction(values[0], right)

    type_callable(function)(lambda _context: result)
    lower_builtin(function, _LanesType, types.Any)(emit)


_define_operator(operator.add, "add", "fadd")
_define_operator(operator.iadd, "add", "fadd")
_define_operator(operator.sub, "sub", "fsub")
_define_operator(operator.mul, "mul", "fmul")
_define_operator(operator.and_, "and_")
_define_operator(operator.or_, "or_")
_define_operator(operator.rshift, "lshr")
_define_operator(operator.lt, "icmp_signed", "fcmp_ordered", "<")
_define_operator(operator.ge, "icmp_signed", "fcmp_ordered", ">=")
_define_operator(operator.eq, "icmp_signed", "fcmp_ordered", "==")
