"""LDU factorization and inversion of eight matrices at a time, without pivoting."""

from typing import Any

from repro.numerics.arrays import Array
from repro.numerics.jit import jit_inline
from repro.numerics.simd.scaled_float import (
    multiply_by_pivot,
    store_scaled_float,
)
from repro.numerics.simd.vector import LANES, dot, fmin, load, splat, store


@jit_inline
def factorize_ldu(
    block: Array, m: int, is_symmetric: bool, workspace: Array, product: Array, relative_pivot: Any
) -> Any:
    """Factorize the eight m×m matrices in ``block`` in place, as L·D·U.

    Afterwards row j of ``block`` contains 1/d_j on the diagonal and column j of L to its right, and
    row j of ``workspace`` contains row j of U. A symmetric matrix is read from its lower triangle.
    The scaled float ``product`` is multiplied by the determinants.

    Return the minimum of ``relative_pivot`` and each pivot's ratio to its value without
    cancellation. There is no pivoting, so a small ratio calls for extended precision.
    """
    zero = splat(0.0)
    mantissa = load(product, 0)
    exponent = load(product, 1)
    for j in range(m):
        pivot = load(block, j * m + j)
        scale = pivot + splat(1e-300)
        for k in range(j):
            update = load(block, j * m + k) * load(workspace, j * m + k)
            pivot = pivot - update
            # Skew-symmetric parts increase a pivot, and cancellation is relative to that increase.
            scale = scale - fmin(update, zero)
        reciprocal = splat(1.0) / pivot
        store(block, j * m + j, reciprocal)
        for i in range(j + 1, m):
            lower_entry = load(block, i * m + j) - dot(block, i * m, workspace, j * m, j)
            upper_entry = lower_entry
            if not is_symmetric:
                upper_entry = load(block, j * m + i) - dot(block, j * m, workspace, i * m, j)
                store(workspace, j * m + i, upper_entry * reciprocal)
            store(block, i * m + j, lower_entry)
            store(block, j * m + i, lower_entry * reciprocal)
            store(workspace, i * m + j, upper_entry * reciprocal)
        relative_pivot = fmin(relative_pivot, pivot / scale)
        mantissa, exponent = multiply_by_pivot(mantissa, exponent, pivot)
    store_scaled_float(product, 0, mantissa, exponent)
    return relative_pivot


@jit_inline
def invert_ldu(block: Array, m: int, is_symmetric: bool, workspace: Array, inverse: Array) -> None:
    """Write M⁻¹ to ``inverse``, followed by M⁻ᵀ unless ``is_symmetric``.

    ``block`` and ``workspace`` come from ``factorize_ldu``. Each step extends the trailing
    submatrix of the inverse by one row and one column.
    """
    zero = splat(0.0)
    transpose_start = 0 if is_symmetric else m * m
    for j in range(m - 1, -1, -1):
        diagonal_entry = load(block, j * m + j)
        trailing_size = m - 1 - j
        for i in range(j + 1, m):
            lower_entry = zero - dot(inverse, i * m + j + 1, block, j * m + j + 1, trailing_size)
            upper_entry = lower_entry
            if not is_symmetric:
                start = transpose_start + i * m + j + 1
                upper_entry = zero - dot(inverse, start, workspace, j * m + j + 1, trailing_size)
                store(inverse, transpose_start + i * m + j, upper_entry)
                store(inverse, transpose_start + j * m + i, lower_entry)
            store(inverse, i * m + j, lower_entry)
            store(inverse, j * m + i, upper_entry)
            diagonal_entry = diagonal_entry - upper_entry * load(block, j * m + i)
        store(inverse, j * m + j, diagonal_entry)
        store(inverse, transpose_start + j * m + j, diagonal_entry)


@jit_inline
def multiply_by_transpose(
    a: Array, b: Array, shape: tuple[int, int, int], is_lower_only: bool, out: Array
) -> None:
    """Write ABᵀ to ``out`` in 2×2 tiles, which halve the loads. An odd last row is repeated.

    ``shape`` is the row count of A, the row count of B, and the column count of both.
    """
    m, n, width = shape
    for top in range(0, m, 2):
        bottom = min(top + 1, m - 1)
        for left in range(0, bottom + 1 if is_lower_only else n, 2):
            right = min(left + 1, n - 1)
            top_left = top_right = bottom_left = bottom_right = splat(0.0)
            for k in range(width):
                a_top, a_bottom = load(a, top * width + k), load(a, bottom * width + k)
                b_left, b_right = load(b, left * width + k), load(b, right * width + k)
                top_left = top_left + a_top * b_left
                top_right = top_right + a_top * b_right
                bottom_left = bottom_left + a_bottom * b_left
                bottom_right = bottom_right + a_bottom * b_right
            store(out, top * n + left, top_left)
            store(out, top * n + right, top_right)
            store(out, bottom * n + left, bottom_left)
            store(out, bottom * n + right, bottom_right)


@jit_inline
def compute_triple_product(
    inverse: Array,
    direction: Array,
    m: int,
    is_symmetric: bool,
    workspace: Array,
    out: Array,
    trace: Array,
) -> None:
    """Write M⁻¹VM⁻¹ to ``out`` and tr(M⁻¹V) to ``trace``, where V is ``direction``.

    If ``is_symmetric``, only the lower triangle of ``out`` is complete. Otherwise ``inverse``
    may contain any A followed by any Bᵀ, and the product is AVB.
    """
    transpose = inverse[0 if is_symmetric else m * m * LANES :]  # where ``invert_ldu`` wrote M⁻ᵀ
    if is_symmetric:
        for i in range(m):
            for j in range(i):
                store(direction, j * m + i, load(direction, i * m + j))
    # ``workspace`` is (VM⁻¹)ᵀ, so that both products read contiguous rows.
    multiply_by_transpose(transpose, direction, (m, m, m), False, workspace)
    diagonal_sum = splat(0.0)
    for j in range(m):
        diagonal_sum = diagonal_sum + load(workspace, j * m + j)
    store(trace, 0, diagonal_sum)
    multiply_by_transpose(inverse, workspace, (m, m, m), is_symmetric, out)
