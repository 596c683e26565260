"""The geometries that ``Riemannian`` and ``manifold_problem`` accept by name."""

from repro.learning.riemannian.geometries.affine_invariant import (
    AffineInvariant,
    CorrectedGeometry,
    PaperGeometry,
)
from repro.learning.riemannian.geometries.base import Geometry
from repro.learning.riemannian.geometries.bures_wasserstein import BuresWasserstein
from repro.learning.riemannian.geometries.compact import COMPACT_GEOMETRIES
from repro.numerics.validation import check_choice

__all__ = ["GEOMETRIES", "Geometry", "get_geometry"]

GEOMETRIES: dict[str, Geometry] = {
    str(geometry): geometry
    for geometry in (
        PaperGeometry(),
        CorrectedGeometry(),
        AffineInvariant(),
        BuresWasserstein(),
        *COMPACT_GEOMETRIES.values(),
    )
}


def get_geometry(geometry: str | Geometry, rank: int | None = None) -> Geometry:
    if not isinstance(geometry, Geometry):
        check_choice("geometry", geometry, GEOMETRIES, "or an instance of repro.Geometry")
        geometry = GEOMETRIES[geometry]
    return geometry if rank is None else geometry.of_rank(rank)
