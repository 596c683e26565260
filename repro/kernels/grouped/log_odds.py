"""The low-rank matrix of log-odds of a grouped kernel."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from repro.numerics.arrays import Array, make_read_only


@dataclass(frozen=True, eq=False)
class LogOdds:
    """θ = ``loadings`` · ``latent_factors``ᵀ, with shape items × components.

    Derived kernels share the instance, and with it the cached ``odds``.
    """

    latent_factors: Array
    loadings: Array

    def check_fields(self) -> None:
        """Raise ValueError if the fields are invalid. Messages name the keys of the model file."""
        for key, array in ("tastes", self.latent_factors), ("loadings", self.loadings):
            if array.ndim != 2 or array.dtype.kind != "f":
                raise ValueError(
                    f"{key!r} must be a 2-dimensional float array, got {array.dtype} with shape "
                    f"{array.shape}"
                )
            if not np.isfinite(array).all():
                raise ValueError(f"{key!r} must be finite, got {array[~np.isfinite(array)][0]}")
        if self.latent_factors.shape[1] != self.loadings.shape[1]:
            raise ValueError(
                "'tastes' and 'loadings' must have the same number of columns, got "
                f"{self.latent_factors.shape[1]} and {self.loadings.shape[1]}"
            )

    @cached_property
    def float64_loadings(self) -> Array:
        """The ``loadings``, which are stored as float32, converted for computation."""
        return self.loadings.astype(float)

    @cached_property
    def odds(self) -> Array:
        """exp(θ), with shape items × components."""
        theta = self.float64_loadings @ self.latent_factors.T
        return make_read_only(np.exp(theta, out=theta))

    def compute_component_odds(self, components: Array) -> Array:
        """Return exp(θ) as ``components`` × items, without computing all of ``odds``."""
        return np.exp(self.latent_factors[components] @ self.float64_loadings.T)

    def compute_weighted_sum(self, coefficients: Array) -> Array:
        """Return Σ_i ``coefficients``_i θ_ic, for a vector or each row of a (sparse) matrix."""
        return (coefficients @ self.float64_loadings) @ self.latent_factors.T
