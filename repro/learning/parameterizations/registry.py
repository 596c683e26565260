"""The families of kernels that ``fit`` accepts by name."""

from collections.abc import Callable

from repro.learning.grouped.parameterization import Grouped
from repro.learning.parameterizations.base import Parameterization
from repro.learning.parameterizations.dense import Nonsymmetric, Symmetric
from repro.learning.parameterizations.low_rank import (
    Diagonal,
    DiagonalPlusLowRank,
    LowRankNonsymmetric,
)
from repro.numerics.validation import check_choice, check_integer

PARAMETERIZATIONS: dict[str, Callable[[int | None], Parameterization]] = {
    family_class.name: family_class
    for family_class in (
        Diagonal,
        DiagonalPlusLowRank,
        LowRankNonsymmetric,
        Symmetric,
        Nonsymmetric,
        Grouped,
    )
}


def get_parameterization(
    kernel: str | Parameterization, rank: int | None = None
) -> Parameterization:
    if not isinstance(kernel, Parameterization):
        check_choice("kernel", kernel, PARAMETERIZATIONS, "or a repro.Parameterization instance")
        return PARAMETERIZATIONS[kernel](None if rank is None else check_integer(rank, "rank", 1))
    if rank is not None:
        raise ValueError(f"rank must be None for the Parameterization {kernel}, got {rank!r}")
    return kernel
