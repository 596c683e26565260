"""A Numba type for a SIMD vector of eight doubles, and its operations.

Basket determinants are too small to vectorize one at a time, so eight are computed in parallel, one
in each lane. LLVM splits the vector on processors with narrower registers.

A *slot* is a vector's index in a contiguous array: slot s is ``array[8 * s : 8 * s + 8]``.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, overload, register_model

from repro.numerics.arrays import Array
from repro.numerics.jit import jit_inline, jit_subroutine

LANES = 8
_FLOAT_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_INT_VECTOR = ir.VectorType(ir.IntType(64), LANES)
# The low bits of the double 2⁵² + k are the integer k. Few processors have a vector instruction
# that converts between int64 and double, and this offset converts with one addition.
_CONVERSION_OFFSET = 2.0**52


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Float64Vector")


_vector_type = _VectorType()


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, model_manager: Any, numba_type: Any) -> None:
        super().__init__(model_manager, numba_type, _FLOAT_VECTOR)


def _emit_slot_pointer(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data_pointer = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.gep(builder.bitcast(data_pointer, _FLOAT_VECTOR.as_pointer()), [args[1]])


@intrinsic
def _load_vector(_: Any, array: Any, slot: Any) -> Any:
    """Return the vector at ``slot`` of a contiguous ``array``, without a bounds check."""

    def emit_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_emit_slot_pointer(context, builder, signature, args), align=8)

    return _vector_type(array, types.intp), emit_code


@intrinsic
def _store_vector(_: Any, array: Any, slot: Any, vector: Any) -> Any:
    """Write ``vector`` to ``slot`` of a contiguous ``array``, without a bounds check."""

    def emit_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _emit_slot_pointer(context, builder, signature, args), align=8)

    return types.void(array, types.intp, _vector_type), emit_code


def _emit_broadcast(builder: Any, scalar: Any) -> Any:
    vector = ir.Constant(_FLOAT_VECTOR, ir.Undefined)
    for lane in range(LANES):
        vector = builder.insert_element(vector, scalar, ir.IntType(32)(lane))
    return vector


@intrinsic
def _splat_scalar(_: Any, scalar: Any) -> Any:
    """Return a vector with ``scalar`` in every lane."""

    def emit_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _emit_broadcast(builder, args[0])

    return _vector_type(types.float64), emit_code


@intrinsic
def _splat_entry(_: Any, array: Any, index: Any) -> Any:
    """Return a vector with ``array.flat[index]`` in every lane, without a bounds check."""

    def emit_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data_pointer = context.make_array(signature.args[0])(context, builder, args[0]).data
        return _emit_broadcast(builder, builder.load(builder.gep(data_pointer, [args[1]])))

    return _vector_type(array, types.intp), emit_code


@intrinsic
def _extract_exponent(_: Any, x: Any) -> Any:
    """Return ⌊log₂ x⌋ for normal ``x`` > 0, and −1023 for 0."""

    def emit_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(args[0], _INT_VECTOR)
        biased_exponent = builder.lshr(bits, _INT_VECTOR([52] * LANES))
        offset_bits = builder.bitcast(_FLOAT_VECTOR([_CONVERSION_OFFSET] * LANES), _INT_VECTOR)
        offset_exponent = builder.bitcast(builder.or_(biased_exponent, offset_bits), _FLOAT_VECTOR)
        offset = _FLOAT_VECTOR([_CONVERSION_OFFSET + 1023] * LANES)
        return builder.fsub(offset_exponent, offset, flags=["contract"])

    return _vector_type(_vector_type), emit_code


@intrinsic
def _exp2(_: Any, x: Any) -> Any:
    """Return 2ˣ for an integer-valued ``x`` from −1022 to 1023, and 0 for −1023."""

    def emit_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        offset = _FLOAT_VECTOR([_CONVERSION_OFFSET + 1023] * LANES)
        offset_exponent = builder.fadd(args[0], offset, flags=["contract"])
        bits = builder.bitcast(offset_exponent, _INT_VECTOR)
        return builder.bitcast(builder.shl(bits, _INT_VECTOR([52] * LANES)), _FLOAT_VECTOR)

    return _vector_type(_vector_type), emit_code


# Typed as Any, because callers omit an intrinsic's first parameter, the typing context.
load: Any = _load_vector
store: Any = _store_vector
splat: Any = _splat_scalar
splat_entry: Any = _splat_entry
extract_exponent: Any = _extract_exponent
exp2: Any = _exp2


def _overload_binary_function(
    function: Callable[..., Any], emit_instruction: Callable[[Any, Any, Any], Any]
) -> None:
    """Make ``function`` of two vectors compile to ``emit_instruction(builder, a, b)``."""

    @intrinsic
    def apply_instruction(_: Any, a: Any, b: Any) -> Any:
        def emit_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return emit_instruction(builder, *args)

        return _vector_type(_vector_type, _vector_type), emit_code

    instruction: Any = apply_instruction

    # Numba requires the same signature as the lambda's, which cannot have annotations.
    @overload(function)
    def select_implementation(a, b):  # type: ignore[no-untyped-def]
        return (lambda a, b: instruction(a, b)) if a == b == _vector_type else None


def _create_call_emitter(intrinsic_name: str) -> Callable[[Any, Any, Any], Any]:
    """Return a function that emits a call of the binary LLVM intrinsic ``intrinsic_name``."""

    def emit_call(builder: Any, a: Any, b: Any) -> Any:
        function_type = ir.FunctionType(_FLOAT_VECTOR, [_FLOAT_VECTOR, _FLOAT_VECTOR])
        function_name = f"{intrinsic_name}.v{LANES}f64"
        function = cgutils.get_or_insert_function(builder.module, function_type, function_name)
        return builder.call(function, [a, b])

    return emit_call


def fmin(a: Any, b: Any) -> Any:
    """Return the lane-wise minimum, ignoring NaN as ``np.fmin`` does. For compiled code only."""
    raise TypeError("fmin(a, b) must be called from Numba-compiled code, got a call from Python")


def fmax(a: Any, b: Any) -> Any:
    """Return the lane-wise maximum, ignoring NaN as ``np.fmax`` does. For compiled code only."""
    raise TypeError("fmax(a, b) must be called from Numba-compiled code, got a call from Python")


_overload_binary_function(
    operator.add, lambda builder, a, b: builder.fadd(a, b, flags=["contract"])
)
_overload_binary_function(
    operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=["contract"])
)
_overload_binary_function(
    operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=["contract"])
)
_overload_binary_function(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_overload_binary_function(fmin, _create_call_emitter("llvm.minnum"))
_overload_binary_function(fmax, _create_call_emitter("llvm.maxnum"))


@jit_subroutine
def allocate_aligned(row_count: int, slot_count: int) -> Array:
    """Return ``row_count`` rows of ``slot_count`` zero vectors, each aligned to a cache line."""
    buffer = np.zeros((row_count * slot_count + 1) * LANES)
    start = (-np.int64(buffer.ctypes.data) % 64) // 8
    stop = start + row_count * slot_count * LANES
    return buffer[start:stop].reshape(row_count, slot_count * LANES)


@jit_inline
def dot(a: Array, a_start: int, b: Array, b_start: int, slot_count: int) -> Any:
    """Return the lane-wise dot product of ``slot_count`` consecutive slots of ``a`` and ``b``."""
    total = splat(0.0)
    for k in range(slot_count):
        total = total + load(a, a_start + k) * load(b, b_start + k)
    return total
