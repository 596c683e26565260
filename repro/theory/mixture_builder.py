"""Input checks and weight normalization that the constructions share."""

from collections.abc import Iterable

import numpy as np

from repro.data.labels import Labels
from repro.kernels.base import Kernel
from repro.models.dpp import Mixture
from repro.numerics.arrays import Array, log_sum_exp

MAX_COMPONENTS = 200_000
MAX_TOTAL_ENTRIES = 50_000_000


def check_mixture_size(component_count: int, entries_per_component: int) -> None:
    entry_count = component_count * entries_per_component
    if component_count > MAX_COMPONENTS or entry_count > MAX_TOTAL_ENTRIES:
        raise ValueError(
            f"the construction requires {component_count:,} components of "
            f"{entries_per_component:,} entries each, which exceeds the limit of "
            f"{MAX_COMPONENTS:,} components or {MAX_TOTAL_ENTRIES:,} entries in total"
        )


def check_nonnegative(values: Array, name: str) -> None:
    if np.any(values < 0):
        raise ValueError(f"{name} must be nonnegative, got {values.min():g}")


def build_mixture(kernels: Iterable[Kernel], log_masses: Array, labels: Labels) -> Mixture:
    """Return the mixture of ``kernels`` with weights proportional to exp(``log_masses``)."""
    if not len(log_masses):
        raise ValueError(
            "the set function f must be positive on some subset to define a distribution, "
            "got one that is zero on every subset"
        )
    return Mixture._from_kernels(kernels, log_masses - log_sum_exp(log_masses), labels)
