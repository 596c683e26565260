"""The protocol "em", of Gillenwater, Kulesza, Fox and Taskar (2014), on K = V·diag(λ)·Vᵀ.

The hidden variable is the set of eigenvectors that generated a basket. Let R = diag(λ / (1 − λ)),
so that L = VRVᵀ, and let H be the mean of the baskets' padded inverses L_A⁻¹. The M-step for the
eigenvalues is λ ← diag(VᵀHV·R). The eigenvectors then take one step along a geodesic in the
direction of their gradient 2HVR, with a step size that is halved until the likelihood rises.
"""

from collections.abc import Iterator

import numpy as np
lazy from scipy.linalg import expm

from repro.learning.solvers.generalized_em import GeneralizedEM, Iterate
from repro.numerics.arrays import Array, get_diagonals
lazy from repro.learning.solvers.kernel_objective import KernelObjective

# The objective needs a finite L.
_MAX_EIGENVALUE = 1 - 1e-8
_MAX_HALVINGS = 30


class SpectralEM(GeneralizedEM):
    name = "em"

    def generate_iterates(self, objective: KernelObjective, iterate: Iterate) -> Iterator[Iterate]:
        odds, V = np.linalg.eigh(iterate.kernels)
        odds = odds.clip(0.0)
        step_size = 1.0
        while True:
            # H = Δ + (L + I)⁻¹, whose second term is diagonal in the basis V.
            products = V.mT @ iterate.gradients @ V * odds[:, None, :]
            eigenvalues = (get_diagonals(products) + odds / (1 + odds)).clip(0.0, _MAX_EIGENVALUE)
            odds = eigenvalues / (1 - eigenvalues)
            weights = iterate.responsibilities
            iterate = Iterate.from_mixture(objective, _compose_kernels(V, odds), weights)

            # The authors start each search at 1. This start saves most of their evaluations.
            step_size = min(1.0, 2 * step_size)
            for _ in range(_MAX_HALVINGS):
                rotated_V = V @ expm(step_size * 2 * (products - products.mT))
                trial = Iterate.from_mixture(objective, _compose_kernels(rotated_V, odds), weights)
                if trial.evaluation.objective <= iterate.evaluation.objective:
                    V, iterate = rotated_V, trial
                    break
                step_size /= 2
            else:
                step_size = 1.0
            yield iterate


def _compose_kernels(eigenvectors: Array, eigenvalues: Array) -> Array:
    return eigenvectors * eigenvalues[:, None, :] @ eigenvectors.mT
