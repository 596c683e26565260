"""The public base class of geometries."""

from abc import ABC, abstractmethod

import numpy as np
lazy from autograd import make_hvp, make_vjp
lazy from pymanopt.manifolds.manifold import Manifold

from repro.numerics.arrays import Array


class Geometry(ABC):
    """A Pymanopt manifold whose points represent t positive semidefinite n×n matrices.

    A subclass defines ``manifold``, ``kernels`` and ``point``. If ``kernels`` is written with
    ``autograd.numpy``, autograd computes its derivatives. For speed, a subclass can override
    ``push_forward``, ``pull_back`` and ``bend`` with analytic ones. In every method, a point is one
    array with the t components along its first axis.
    """

    @abstractmethod
    def manifold(self, n: int, t: int) -> Manifold:
        """Return the manifold on which the points lie.

        Parameters
        ----------
        n
            The number of items.
        t
            The number of components.

        Returns
        -------
        pymanopt.manifolds.manifold.Manifold
            One manifold for all t components, or a ``Product`` with one factor per component.
        """

    @abstractmethod
    def kernels(self, point: Array) -> Array:
        """Convert a point to the matrices that it represents.

        Parameters
        ----------
        point
            One array, with the t components along its first axis.

        Returns
        -------
        numpy.ndarray
            t×n×n positive semidefinite matrices.
        """

    @abstractmethod
    def point(self, kernels: Array) -> Array:
        """Convert matrices to a point that represents them.

        Parameters
        ----------
        kernels
            t×n×n positive definite matrices.

        Returns
        -------
        numpy.ndarray
            One array, with the t components along its first axis.
        """

    def contains(self, point: Array) -> bool:
        """Return whether ``point`` is on the manifold, which rounding in a step can violate.

        Parameters
        ----------
        point
            One array, with the t components along its first axis.

        Returns
        -------
        bool
            If it is false, the cost at ``point`` is +∞.
        """
        return True

    def of_rank(self, rank: int) -> Geometry:
        """Return the same geometry on matrices of a lower rank.

        Parameters
        ----------
        rank
            The maximum rank.

        Returns
        -------
        Geometry
            The fixed-rank geometry. The default implementation raises ``ValueError``.
        """
        raise ValueError(
            f"rank must be None for geometry='{self}', which has no fixed-rank version, got "
            f"{rank}; rank applies to geometry='bures-wasserstein' and to kernel='low-rank'"
        )

    def push_forward(self, point: Array, step: Array) -> Array:
        """Compute the Jacobian-vector product of ``kernels``.

        Parameters
        ----------
        point
            One array, with the t components along its first axis.
        step
            A direction with the shape of ``point``.

        Returns
        -------
        numpy.ndarray
            The directional derivative of the t×n×n kernels along ``step``.
        """
        # Apply reverse mode twice, since autograd's forward mode lacks most linear algebra.
        pull_back, kernels = make_vjp(self.kernels)(point)
        apply_jacobian, _ = make_vjp(pull_back)(np.zeros_like(kernels))
        return apply_jacobian(step)

    def pull_back(self, point: Array, gradient: Array) -> Array:
        """Compute the vector-Jacobian product of ``kernels``.

        Parameters
        ----------
        point
            One array, with the t components along its first axis.
        gradient
            A gradient with respect to the kernels, which need not be symmetric.

        Returns
        -------
        numpy.ndarray
            The gradient with respect to ``point``.
        """
        pull_back, _ = make_vjp(self.kernels)(point)
        return pull_back(gradient)

    def bend(self, point: Array, gradient: Array, step: Array) -> Array:
        """Compute the second-derivative term of ``kernels`` in a Hessian-vector product.

        Parameters
        ----------
        point
            One array, with the t components along its first axis.
        gradient
            A gradient with respect to the kernels, which is held fixed.
        step
            A direction with the shape of ``point``.

        Returns
        -------
        numpy.ndarray
            The directional derivative of ``pull_back(point, gradient)`` along ``step``.
        """

        def compute_inner_product(x: Array) -> Array:
            # Without the second term, autograd warns whenever ``kernels`` is linear.
            return (self.kernels(x) * gradient).sum() + 0 * (x * x).sum()

        apply_hessian, _ = make_hvp(compute_inner_product)(point)
        return apply_hessian(step)

    def __str__(self) -> str:
        return type(self).__name__
