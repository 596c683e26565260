"""Exact sampling by the chain rule, for distributions on which rejection sampling is too slow."""

import numpy as np
lazy from scipy.special import expit

from repro.kernels.base import Kernel
from repro.numerics.subsets import EMPTY_INDICES, Sets


def sample_by_chain_rule(kernel: Kernel, count: int, rng: np.random.Generator) -> Sets:
    """Draw ``count`` samples by ancestral sampling: each item conditioned on the earlier items."""
    mask = np.zeros((count, kernel.n), bool)
    for item in range(kernel.n):
        later_indices = np.arange(item + 1, kernel.n)
        prefix_kernel = kernel.eliminate(EMPTY_INDICES, EMPTY_INDICES, later_indices).kernel
        prefixes = mask[:, : item + 1]
        absent_log_probs = prefix_kernel.log_probs(Sets.from_mask(prefixes))
        prefixes[:, item] = True
        present_log_probs = prefix_kernel.log_probs(Sets.from_mask(prefixes))
        if np.any(np.maximum(absent_log_probs, present_log_probs) == -np.inf):
            raise ValueError(
                "cannot sample a component after complement() and scale() in double precision: "
                f"the presence or absence of item index {item} must have a probability > 0, got 0 "
                "for both, because P(non-empty) is too small; expand() the model first"
            )
        prefixes[:, item] = rng.random(count) < expit(present_log_probs - absent_log_probs)
    return Sets.from_mask(mask)
