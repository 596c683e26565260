"""The compiled loops of a training step.

Items are indexed group by group: group g has the items ``starts[g]:starts[g + 1]``, and uses its
first ``state_counts[g]`` states, indexed by m. Components, indexed by c, are on the last axis,
which the compiler vectorizes. ``indices`` and ``offsets`` are the baskets in CSR format.
"""

from functools import partial

import numpy as np

from repro.numerics.arrays import Array
from repro.numerics.jit import jit_entry_point, jit_inline

# The update rates of Adam's first and second moments.
ONE_MINUS_BETA1 = 0.1
ONE_MINUS_BETA2 = 0.01
# With the bound on the state logits, these keep a product over a group in the float64 range.
_MIN_LOG_ODDS, _MAX_LOG_ODDS = -30.0, 12.0
_MIN_LOG_RESPONSIBILITY = -25.0
_LOG_2 = np.log(2.0)
# The compiler vectorizes a maximum only if it may assume that there is no NaN.
_jit_fastmath = partial(jit_entry_point, fastmath=True)


@jit_inline
def _exp_float32(x: np.float32) -> np.float32:
    """Return exp(x) for |x| < 80, by range reduction and a Taylor polynomial.

    Unlike a call to the math library, it can be vectorized.
    """
    f32 = np.float32
    exponent = np.floor(x * f32(1 / _LOG_2) + f32(0.5))
    r = x - exponent * f32(_LOG_2)
    series = f32(1 / 24) + r * (f32(1 / 120) + r * f32(1 / 720))
    series = f32(1) + r * (f32(1) + r * (f32(1 / 2) + r * (f32(1 / 6) + r * series)))
    # The second factor has the bit pattern of 2 ** exponent.
    return series * np.int32((np.int32(exponent) + 127) << 23).view(f32)


@_jit_fastmath
def sum_log_odds(log_odds: Array, indices: Array, offsets: Array) -> Array:
    """Return the sum of ``log_odds`` over each basket's items, with shape (baskets, components)."""
    component_count = log_odds.shape[1]
    upper_bound = np.float32(_MAX_LOG_ODDS)
    sums = np.zeros((len(offsets) - 1, component_count), log_odds.dtype)
    for basket in range(len(sums)):
        start, end = offsets[basket], offsets[basket + 1]
        for entry in range(start, end - 1, 2):  # Unrolling by two halves the number of stores.
            i, j = np.uint64(indices[entry]), np.uint64(indices[entry + 1])
            for c in range(component_count):
                sums[basket, c] += min(log_odds[i, c], upper_bound) + min(
                    log_odds[j, c], upper_bound
                )
        if (end - start) % 2:
            i = np.uint64(indices[end - 1])
            for c in range(component_count):
                sums[basket, c] += min(log_odds[i, c], upper_bound)
    return sums


@_jit_fastmath
def convert_to_odds(log_odds: Array) -> None:
    """Clip and exponentiate the flat array ``log_odds`` in place."""
    for i in range(len(log_odds)):
        log_odds[i] = _exp_float32(
            min(max(log_odds[i], np.float32(_MIN_LOG_ODDS)), np.float32(_MAX_LOG_ODDS))
        )


@_jit_fastmath
def convert_to_responsibilities(
    scores: Array, log_coefficients: Array, responsibility_sums: Array
) -> float:
    """Replace each row of ``scores`` with softmax(row + ``log_coefficients``) / len(scores).

    The new rows are added to ``responsibility_sums``. Return the sum of the rows' log-sum-exps.
    """
    component_count = scores.shape[1]
    f32 = np.float32
    log_likelihood = 0.0
    for basket in range(len(scores)):
        max_score = f32(-1e30)
        row_sum = f32(0)
        for c in range(component_count):
            max_score = max(max_score, scores[basket, c] + log_coefficients[c])
        for c in range(component_count):
            responsibility = _exp_float32(
                max(
                    scores[basket, c] + log_coefficients[c] - max_score,
                    f32(_MIN_LOG_RESPONSIBILITY),
                )
            )
            scores[basket, c] = responsibility
            row_sum += responsibility
        scale = f32(1 / len(scores)) / row_sum
        for c in range(component_count):
            scores[basket, c] *= scale
            responsibility_sums[c] += scores[basket, c]
        log_likelihood += max_score + np.log(row_sum)
    return log_likelihood


@jit_entry_point
def subtract_from_items(
    basket_values: Array, indices: Array, offsets: Array, item_values: Array
) -> None:
    """Subtract each basket's row of ``basket_values`` from its items' rows of ``item_values``."""
    for basket in range(len(basket_values)):
        for entry in range(offsets[basket], offsets[basket + 1]):
            item = np.uint64(indices[entry])
            for c in range(basket_values.shape[1]):
                item_values[item, c] -= basket_values[basket, c]


@jit_entry_point
def compute_group_normalizers(
    odds: Array,
    state_odds: Array,
    weights: Array,
    starts: Array,
    state_counts: Array,
    state_probs: Array,
) -> Array:
    """Return Σ_m weights_gm ∏_i (1 + odds_ic · state_odds_im), with shape (groups, components).

    Each state's fraction of that sum is written to ``state_probs``.
    """
    component_count = odds.shape[1]
    normalizers = np.zeros((len(state_counts), component_count))
    terms = np.empty((state_odds.shape[1], component_count))
    for g in range(len(state_counts)):
        normalizer = normalizers[g]
        for m in range(state_counts[g]):
            term = terms[m]
            term[:] = weights[g, m]
            for i in range(starts[g], starts[g + 1]):
                item_odds = odds[i]
                multiplier = np.float64(state_odds[i, m])
                for c in range(component_count):
                    term[c] *= 1.0 + item_odds[c] * multiplier
            for c in range(component_count):
                normalizer[c] += term[c]
        reciprocal = 1.0 / normalizer
        for m in range(state_counts[g]):
            term = terms[m]
            probs = state_probs[g, m]
            for c in range(component_count):  # The lower bound avoids slow subnormal numbers.
                probs[c] = max(term[c] * reciprocal[c], 1e-12)
    return normalizers


@jit_entry_point
def accumulate_expected_counts(
    odds: Array,
    state_odds: Array,
    starts: Array,
    state_counts: Array,
    state_probs: Array,
    responsibility_sums: Array,
    grad_logits: Array,
    grad_log_weights: Array,
) -> None:
    """Compute the gradient of Σ_c responsibility_sums_c log Z_c.

    It is taken with respect to the logarithms of the inputs of ``compute_group_normalizers``. The
    gradient for the log-odds overwrites ``odds``, and the others are added to ``grad_logits`` and
    ``grad_log_weights``.
    """
    component_count = odds.shape[1]
    one = odds.dtype.type(1)
    item_counts = np.empty(component_count, odds.dtype)
    for g in range(len(state_counts)):
        for m in range(state_counts[g]):
            probs = state_probs[g, m]
            count_sum = odds.dtype.type(0)
            for c in range(component_count):
                probs[c] *= responsibility_sums[c]
                count_sum += probs[c]
            grad_log_weights[g, m] += count_sum
        for i in range(starts[g], starts[g + 1]):
            item_odds = odds[i]
            item_counts[:] = 0
            for m in range(state_counts[g]):
                probs = state_probs[g, m]
                multiplier = state_odds[i, m]
                count_sum = odds.dtype.type(0)
                for c in range(component_count):
                    conditional_odds = item_odds[c] * multiplier
                    expected_count = probs[c] * (conditional_odds / (one + conditional_odds))
                    item_counts[c] += expected_count
                    count_sum += expected_count
                grad_logits[i, m] += count_sum
            for c in range(component_count):
                item_odds[c] = item_counts[c]


@jit_inline
def _accumulate_pattern(
    items: Array,
    weights: Array,
    state_odds: Array,
    gradient_scale: float,
    terms: Array,
    grad_log_weights: Array,
    grad_logits: Array,
) -> float:
    """Return Σ_m weights_m ∏_i state_odds_im over ``items``, using ``terms`` as a buffer.

    The gradient of its logarithm, times ``gradient_scale``, is added to ``grad_log_weights`` and
    ``grad_logits``.
    """
    state_count = len(terms)
    term_sum = 0.0
    for m in range(state_count):
        terms[m] = weights[m]
    for entry in range(len(items)):
        i = np.uint64(items[entry])
        for m in range(state_count):
            terms[m] *= state_odds[i, m]
    for m in range(state_count):
        term_sum += terms[m]
    scale = gradient_scale / term_sum
    for m in range(state_count):
        terms[m] *= scale
        grad_log_weights[m] += terms[m]
    for entry in range(len(items)):
        i = np.uint64(items[entry])
        for m in range(state_count):
            grad_logits[i, m] += terms[m]
    return term_sum


@jit_entry_point
def accumulate_observed_counts(
    state_odds: Array,
    weights: Array,
    group_indices: Array,
    state_counts: Array,
    indices: Array,
    offsets: Array,
    grad_logits: Array,
    grad_log_weights: Array,
) -> float:
    """Return the sum of log Σ_m weights_gm ∏_i state_odds_im over all patterns.

    A pattern is the intersection of a basket with a group. The gradient of the negative mean per
    basket is added to ``grad_logits`` and ``grad_log_weights``.
    """
    terms = np.empty(state_odds.shape[1])
    gradient_scale = -1 / (len(offsets) - 1)
    log_likelihood = 0.0
    # Most patterns are singletons, which are counted first and evaluated once per item. The items
    # of a group with one state are independent, so they count as singletons.
    items = np.arange(len(state_odds))
    singleton_counts = np.zeros(len(state_odds))
    for basket in range(len(offsets) - 1):
        start, end = offsets[basket], offsets[basket + 1]
        while start < end:
            g = group_indices[indices[start]]
            stop = start + 1
            while stop < end and state_counts[g] > 1 and group_indices[indices[stop]] == g:
                stop += 1
            if stop == start + 1:
                singleton_counts[indices[start]] += 1
            else:
                pattern = indices[start:stop]
                log_likelihood += np.log(
                    _accumulate_pattern(
                        pattern,
                        weights[g],
                        state_odds,
                        gradient_scale,
                        terms[: state_counts[g]],
                        grad_log_weights[g],
                        grad_logits,
                    )
                )
            start = stop
    for i in np.flatnonzero(singleton_counts):
        g = group_indices[i]
        singleton_count = singleton_counts[i]
        term_sum = _accumulate_pattern(
            items[i : i + 1],
            weights[g],
            state_odds,
            singleton_count * gradient_scale,
            terms[: state_counts[g]],
            grad_log_weights[g],
            grad_logits,
        )
        log_likelihood += singleton_count * np.log(term_sum)
    return log_likelihood


@jit_entry_point
def apply_adam_update(
    values: Array,
    gradient: Array,
    first_moment: Array,
    second_moment: Array,
    moving_average: Array,
    learning_rate: float,
    weight_decay: float,
    averaging_rate: float,
) -> None:
    """Apply one step of Adam (Kingma and Ba, 2015) with L2 penalty ``weight_decay``, in place.

    ``moving_average`` is the exponential moving average of ``values``.
    """
    dtype = values.dtype.type
    learning_rate = dtype(learning_rate)
    weight_decay = dtype(weight_decay)
    averaging_rate = dtype(averaging_rate)
    for i in range(len(values)):
        # The constant 1e-15 keeps the moments of unused entries from becoming subnormal.
        derivative = gradient[i] + weight_decay * values[i] + dtype(1e-15)
        first_moment[i] += dtype(ONE_MINUS_BETA1) * (derivative - first_moment[i])
        second_moment[i] += dtype(ONE_MINUS_BETA2) * (derivative * derivative - second_moment[i])
        values[i] -= learning_rate * first_moment[i] / np.sqrt(second_moment[i] + dtype(1e-14))
        moving_average[i] += averaging_rate * (values[i] - moving_average[i])
