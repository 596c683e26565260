"""``check_derivatives``: a Pymanopt problem's derivatives against finite differences."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pymanopt

from repro.learning.riemannian.lbfgs import ManifoldPoint, TangentVector
from repro.learning.riemannian.problem import ManifoldProblem
from repro.numerics.arrays import Array, Seed

_DIRECTION_PAIR_COUNT = 3
# The best step depends on the problem's scale, so each is tried.
_STEP_LENGTHS = 0.25 ** np.arange(1, 11)


class DerivativeErrors(NamedTuple):
    """What ``check_derivatives`` returns. Correct derivatives have errors below about 1e-6.

    Attributes
    ----------
    gradient_error
        The relative error of the directional derivatives that the gradient gives.
    hessian_error
        The same for second derivatives, or NaN if the problem has no Hessian.
    """

    gradient_error: float
    hessian_error: float


def check_derivatives(
    problem: pymanopt.Problem, rng: Seed = None, *, point: ManifoldPoint = None
) -> DerivativeErrors:
    """Compare the Riemannian gradient and Hessian of a problem with finite differences of its cost.

    The differences are of fourth order, along geodesics in random directions. A manifold without
    an exponential map is followed by its retraction, which must then be of second order.

    Parameters
    ----------
    problem
        Any ``pymanopt.Problem``.
    rng
        A seed, a NumPy ``Generator``, or None for an unseeded generator.
    point
        Where to compare. By default it is a random point.

    Returns
    -------
    DerivativeErrors
        It has ``gradient_error`` and ``hessian_error``.

    Examples
    --------
    >>> import repro
    >>> problem = repro.manifold_problem([["tea"], ["tea", "jam"], []], geometry="grassmann")
    >>> max(repro.check_derivatives(problem, rng=0)) < 1e-6
    True
    """
    if not isinstance(problem, pymanopt.Problem):
        raise ValueError(f"problem must be a pymanopt.Problem, got {type(problem).__name__}")
    manifold, generator = problem.manifold, np.random.default_rng(rng)
    with _seed_global_state(generator):
        if point is None:
            has_start = isinstance(problem, ManifoldProblem)
            point = problem.start(generator) if has_start else manifold.random_point()
        direction_pairs = [
            (manifold.random_tangent_vector(point), manifold.random_tangent_vector(point))
            for _ in range(_DIRECTION_PAIR_COUNT)
        ]
    if not np.isfinite(cost := problem.cost(point)):
        raise ValueError(f"the cost at point must be finite, got {cost}")

    # Polarization gives ⟨Hess u, v⟩ from u + v and u − v, which also tests the Hessian's symmetry.
    sums = np.array(
        [_estimate_derivatives(problem, point, cost, u + v) for u, v in direction_pairs]
    )
    differences = np.array(
        [_estimate_derivatives(problem, point, cost, u - v) for u, v in direction_pairs]
    )
    u_derivatives = (sums[:, 0] + differences[:, 0]) / 2
    mixed_derivatives = (sums[:, 1] - differences[:, 1]) / 4
    # At a stationary point or for a linear cost, one order is 0, and the other sets the scale.
    scale = max(np.nanmedian(np.abs(u_derivatives)), np.nanmedian(np.abs(mixed_derivatives)))

    gradient = problem.riemannian_gradient(point)
    derivatives = [manifold.inner_product(point, gradient, u) for u, _ in direction_pairs]
    gradient_error = _compute_relative_error(derivatives, u_derivatives, scale)
    try:
        products = [(problem.riemannian_hessian(point, u), v) for u, v in direction_pairs]
    except NotImplementedError:
        return DerivativeErrors(gradient_error, np.nan)
    derivatives = [manifold.inner_product(point, product, v) for product, v in products]
    hessian_error = _compute_relative_error(derivatives, mixed_derivatives, scale)
    return DerivativeErrors(gradient_error, hessian_error)


@contextmanager
def _seed_global_state(generator: np.random.Generator) -> Iterator[None]:
    """Pymanopt's manifolds draw from NumPy's global state, so replace that for a moment."""
    original_generator = np.random.get_bit_generator()
    np.random.set_bit_generator(np.random.PCG64(generator.integers(2**63)))
    try:
        yield
    finally:
        np.random.set_bit_generator(original_generator)


def _estimate_derivatives(
    problem: pymanopt.Problem, point: ManifoldPoint, cost: float, direction: TangentVector
) -> Array:
    """Return five-point estimates of the first two derivatives, as 2 × step lengths."""

    def compute_cost(distance: float) -> float:
        try:
            return problem.cost(problem.manifold.exp(point, distance * direction))
        except NotImplementedError:
            return problem.cost(problem.manifold.retraction(point, distance * direction))

    h = _STEP_LENGTHS
    with np.errstate(all="ignore"):  # a long step may leave the cost's domain
        double_backward, backward, forward, double_forward = (
            np.array([compute_cost(multiple * length) for length in h.tolist()]) - cost
            for multiple in (-2, -1, 1, 2)
        )
        first_derivatives = (8 * (forward - backward) - (double_forward - double_backward)) / (
            12 * h
        )
        second_derivatives = (16 * (forward + backward) - (double_forward + double_backward)) / (
            12 * h**2
        )
    estimates = np.array([first_derivatives, second_derivatives])
    return np.where(np.isfinite(estimates), estimates, np.nan)


def _compute_relative_error(derivatives: list[float], estimates: Array, scale: float) -> float:
    """Return the error over all directions at the best step length, relative to their magnitude."""
    exact_values = np.array(derivatives, dtype=float)
    if not np.isfinite(exact_values).all():
        return np.inf
    errors = np.abs(estimates - exact_values[:, None]).max(axis=0)
    magnitude = max(np.abs(exact_values).max(), scale)
    return float(np.nanmin(errors) / magnitude) if magnitude else 0.0
