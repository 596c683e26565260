"""A deterministic work budget, counted in the estimated seconds of ``numerics.cost_units``."""

from dataclasses import dataclass

from repro.kernels.base import Kernel
from repro.kernels.cost_estimates import estimate_determinant_operations
from repro.numerics.cost_units import VECTOR_SECONDS

# A NumPy call on small arrays takes about a microsecond. A tilt makes 200, and a batch of draws 30.
_TILT_OVERHEAD_SECONDS = 2e-4
BATCH_SECONDS = 3e-5

_SECONDS_PER_UNIT = {"years": 3.16e7, "days": 86_400, "hours": 3_600, "minutes": 60}


class WorkLimitError(Exception):
    """An operation would exceed the ``limit_seconds`` of a ``WorkCounter``."""


@dataclass
class WorkCounter:
    limit_seconds: float = float("inf")
    total_seconds: float = 0.0

    def add_work(self, seconds: float) -> None:
        """Count work before it starts, or raise ``WorkLimitError`` if it would exceed the limit."""
        if self.total_seconds + seconds > self.limit_seconds:
            raise WorkLimitError
        self.total_seconds += seconds


def estimate_operation_seconds(operation_count: float) -> float:
    """Estimate the time of a tilt that takes ``operation_count`` multiply-adds."""
    return _TILT_OVERHEAD_SECONDS + VECTOR_SECONDS * operation_count


def estimate_tilt_seconds(kernel: Kernel) -> float:
    """Estimate the time to tilt ``kernel`` and compute its marginals, or to eliminate items."""
    return estimate_operation_seconds(estimate_determinant_operations(kernel))


def format_duration(seconds: float) -> str:
    """Format ``seconds`` with two significant digits and a unit, as in "3.5 hours"."""
    for unit, unit_seconds in _SECONDS_PER_UNIT.items():
        if seconds >= 2 * unit_seconds:
            return f"{_format_two_digits(seconds / unit_seconds)} {unit}"
    return f"{_format_two_digits(seconds)} seconds"


def _format_two_digits(value: float) -> str:
    rounded_value = float(f"{value:.2g}")
    return f"{rounded_value:g}"
