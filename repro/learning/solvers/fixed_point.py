"""The protocols "picard" and "mm": two fixed-point iterations that never decrease the likelihood.

Δ is the gradient of the mean log-likelihood in L, the mean of the baskets' padded inverses L_A⁻¹
minus (L + I)⁻¹.
"""

from collections.abc import Iterator

import numpy as np

from repro.learning.solvers.generalized_em import GeneralizedEM, Iterate
lazy from repro.learning.solvers.kernel_objective import KernelObjective


class Picard(GeneralizedEM):
    """L ← L + LΔL (Mariet and Sra, 2015), with the step size 1 for which ascent is proved."""

    name = "picard"

    def generate_iterates(self, objective: KernelObjective, iterate: Iterate) -> Iterator[Iterate]:
        while True:
            L = iterate.kernels
            next_kernels = L + L @ iterate.gradients @ L
            iterate = Iterate.from_mixture(objective, next_kernels, iterate.responsibilities)
            yield iterate


class MinorizeMaximize(GeneralizedEM):
    """L ← the X ⪰ 0 with X(L + I)⁻¹X = L(Δ + (L + I)⁻¹)L (Kawashima and Hino, 2023).

    With L + I = CCᵀ and the right side Q, that Riccati equation has X = C(C⁻¹QC⁻ᵀ)^½Cᵀ.
    """

    name = "mm"

    def generate_iterates(self, objective: KernelObjective, iterate: Iterate) -> Iterator[Iterate]:
        while True:
            L = iterate.kernels
            factors = np.linalg.cholesky(L + np.eye(L.shape[1]))
            inverse_factors = np.linalg.inv(factors)
            mean_inverses = iterate.gradients + inverse_factors.mT @ inverse_factors
            whitened_kernels = inverse_factors @ L
            eigenvalues, eigenvectors = np.linalg.eigh(
                whitened_kernels @ mean_inverses @ whitened_kernels.mT
            )
            roots = factors @ eigenvectors * eigenvalues.clip(0.0)[:, None, :] ** 0.25
            iterate = Iterate.from_mixture(objective, roots @ roots.mT, iterate.responsibilities)
            yield iterate
