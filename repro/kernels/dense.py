"""The base class of kernels that are stored as an n×n matrix."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from repro.kernels.base import Kernel
from repro.numerics.arrays import Array
from repro.numerics.batches import split_batches
from repro.numerics.subsets import Sets
from repro.numerics.validation import check_real_array
from repro.sampling.sequential import SequentialSampler
from repro.sampling.spectral import SpectralSampler

# Derived kernels are semidefinite only up to the rounding error of their source kernels, so loading
# rejects only large violations. The archive's checksums detect corruption.
_STORED_EIGENVALUE_TOLERANCE = 0.5


def check_stored_matrix(values: Array, is_symmetric: bool, upper_bound: float = np.inf) -> None:
    """Raise ValueError unless the symmetric part has its eigenvalues in [0, ``upper_bound``]."""
    matrix = check_real_array(values, "'matrix'", 2)
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"'matrix' must be square, got shape {matrix.shape}")
    asymmetry = np.abs(matrix - matrix.T).max(initial=0.0)
    if is_symmetric and not np.allclose(matrix, matrix.T):
        raise ValueError(
            "'matrix' must equal its transpose when 'symmetric' is true, got a difference of "
            f"{asymmetry:.3g}"
        )
    eigenvalues = np.linalg.eigvalsh(matrix / 2 + matrix.T / 2)
    min_eigenvalue = eigenvalues.min(initial=0.0)
    max_eigenvalue = eigenvalues.max(initial=0.0)
    if min_eigenvalue < -_STORED_EIGENVALUE_TOLERANCE * max(1.0, max_eigenvalue, asymmetry):
        raise ValueError(
            "'matrix' must be positive semidefinite, got the negative eigenvalue "
            f"{min_eigenvalue:.3g}"
        )
    if max_eigenvalue > upper_bound + _STORED_EIGENVALUE_TOLERANCE:
        raise ValueError(
            f"'matrix' of a marginal kernel must have eigenvalues of at most {upper_bound:g}, got "
            f"{max_eigenvalue:.3g}"
        )


@dataclass(frozen=True, eq=False)
class DenseKernel(Kernel):
    """P(Y = A) ∝ det M, with rows of ``matrix`` for A and of ``_absence_matrix`` elsewhere."""

    matrix: Array
    symmetric: bool

    def check_fields(self) -> None:
        check_stored_matrix(self.matrix, self.symmetric)

    @property
    def n(self) -> int:
        return len(self.matrix)

    @property
    @abstractmethod
    def _absence_matrix(self) -> Array:
        """The matrix that supplies the rows of absent items."""

    @property
    @abstractmethod
    def _log_normalizer(self) -> float: ...

    @property
    @abstractmethod
    def spectral_sampler(self) -> SpectralSampler: ...

    def log_generating_function(self, x: Array, y: Array) -> Array:
        log_values = np.empty(len(x), complex)
        absence_matrix = self._absence_matrix
        for rows in split_batches(len(x), self.n**2, 2**18):
            weighted_matrices = x[rows, :, None] * self.matrix + y[rows, :, None] * absence_matrix
            with np.errstate(divide="ignore", invalid="ignore"):  # a determinant may be 0
                phases, log_magnitudes = np.linalg.slogdet(weighted_matrices)
            log_values[rows] = log_magnitudes + 1j * np.angle(phases)
        return log_values - self._log_normalizer

    def rearrange(self, order: Array, signs: Array, is_transposed: bool) -> Kernel:
        matrix = self.matrix.T if is_transposed else self.matrix
        return replace(self, matrix=matrix[np.ix_(order, order)] * np.outer(signs, signs))

    @cached_property
    def sequential_sampler(self) -> SequentialSampler:
        return SequentialSampler(self.compute_marginal_matrix())

    def sample(self, count: int, rng: np.random.Generator, k: int | None = None) -> Sets:
        if self.symmetric:
            return self.spectral_sampler.sample(count, rng, k)
        return self.sequential_sampler.sample(count, rng)

    @property
    def size_logits(self) -> Array | None:
        return self.spectral_sampler.bernoulli.logits if self.symmetric else None

    def log_size_prob(self, k: int) -> float | None:
        return self.spectral_sampler.bernoulli.log_count_prob(k) if self.symmetric else None

    @cached_property
    def marginals(self) -> Array:
        return np.diag(self.compute_marginal_matrix()).clip(0.0, 1.0)
