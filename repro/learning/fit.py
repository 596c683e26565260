"""``fit``, the entry point for one fit."""

import warnings

from numpy.typing import ArrayLike

from repro.data.conversion import BasketsLike
from repro.learning.config import FitConfig
from repro.learning.convergence import ConvergenceWarning, list_convergence_warnings
from repro.learning.objectives.regularizer import RegularizerFunction
from repro.learning.parameterizations.base import Parameterization
from repro.learning.result import Callback, FitResult
from repro.learning.solvers.base import Solver
from repro.models.process import PointProcess
from repro.numerics.arrays import Seed


def fit(
    train: BasketsLike,
    components: int | None = None,
    kernel: str | Parameterization = "symmetric",
    protocol: str | Solver | None = None,
    rng: Seed = None,
    *,
    init: PointProcess | None = None,
    rank: int | None = None,
    penalty: float | None = None,
    shrinkage: float = 0.0,
    separate_empty: bool = False,
    sample_weight: ArrayLike | None = None,
    regularizer: RegularizerFunction | None = None,
    max_iterations: int | None = None,
    tolerance: float | None = None,
    n_init: int = 1,
    basin_hopping_steps: int = 0,
    backend: str = "numba",
    skew_scale: float | None = None,
    jobs: int = 1,
    callback: Callback | None = None,
) -> FitResult:
    """Fit a mixture of DPPs to baskets, by minimizing the paper's Eq. (1).

    Eq. (1) is the KL divergence of the mixture from the empirical distribution, so this is maximum
    likelihood estimation, or MAP estimation with a penalty. It has local optima, so the result
    depends on the seed. To choose the settings by validation, use ``select``.

    Parameters
    ----------
    train
        The training baskets: ``Baskets``, or any input that it accepts, such as lists of labels.
    components
        The number of DPPs. By default it is 2, or 2,048 for "grouped", or as many as ``init`` has.
    kernel
        The parameterization of each component. "symmetric" is the paper's L-ensemble, and scales to
        a few hundred items. "nonsymmetric" can also represent positive correlations. "diagonal" has
        independent items, and "low-rank" has L = diag(d) + BBᵀ; both scale to any number of items,
        as does "low-rank-nonsymmetric", with L = diag(d) + VVᵀ + B(D − Dᵀ)Bᵀ.
        "grouped" is for whole catalogues, and usually fits best. A ``Parameterization`` defines a
        custom family.
    protocol
        The solver. "converged", the default, is L-BFGS. "paper" is the paper's steepest descent,
        and "corrected" is the same with the correct inner product. "picard", "mm" and "em" are
        published methods for symmetric kernels. A ``Riemannian`` selects any geometry and
        optimizer, and a ``Solver`` defines a custom algorithm. Omit it for "grouped".
    rng
        A seed, a NumPy ``Generator``, or None for an unseeded generator.
    init
        The initial model for a warm start, such as a stored fit.
    rank
        The number of columns of each factor of a low-rank kernel, 4 by default; the number of
        latent factors for "grouped", 32 by default; or a fixed rank in the Bures–Wasserstein
        geometry.
    penalty
        The pseudo-count: the number of pseudo-observations of independent items that are added to
        each component. 0 is unpenalized maximum likelihood, which can give a new basket probability
        0. By default it is 1 for "converged", and 0 for the other built-in protocols.
    shrinkage
        The strength of the shrinkage towards diagonal kernels.
    separate_empty
        Whether to fit the distribution conditioned on a nonempty basket, and estimate the empty
        basket's probability separately. It helps if the data has no empty baskets.
    sample_weight
        A nonnegative weight for each basket, which counts as that many observations. Weights with
        a mean below 1 are scaled to the mean 1. To fit an exact distribution, pass its
        probabilities and ``penalty=0``.
    regularizer
        A function ``(kernels, weights)``, written with ``autograd.numpy``, whose value is added to
        the objective in bits. ``kernels`` is L as t×n×n, in the order of the baskets' items.
    max_iterations
        The maximum number of iterations. By default it is 1,000 for the Riemannian protocols and
        otherwise 2,000; for "grouped" it depends on the data.
    tolerance
        The gradient norm at which the fit stops. By default it is 1e-6, and "converged" also stops
        when the objective barely decreases.
    n_init
        The number of starts. The run with the lowest objective is returned, with its own history.
    basin_hopping_steps
        The number of times to flip some signs of the best kernel so far, refit, and keep the
        result if it is better. It applies to "symmetric" and "nonsymmetric" kernels.
    backend
        "numba" is the compiled objective. "autograd" is the slow reference implementation, for the
        Riemannian protocols.
    skew_scale
        The standard deviation with which the Riemannian protocols initialize a nonsymmetric
        kernel's B and C. By default it is 1/√n.
    jobs
        The number of threads of a "grouped" fit; −1 means every core. The result does not depend on
        it.
    callback
        A function that receives the objective at the initial point and after each iteration. If it
        raises ``StopIteration``, the fit returns its current model with ``stop_reason="callback"``.

    Returns
    -------
    FitResult
        Its ``model`` is the ``Mixture``. It also has ``stop_reason``, ``iterations`` and a
        ``history``.

    Warns
    -----
    ConvergenceWarning
        If the fit stops at its iteration or evaluation limit, or a component ends with weight 0.

    Examples
    --------
    >>> import repro
    >>> baskets = [["tea", "jam"]] * 60 + [["beer", "nuts"]] * 40
    >>> model = repro.fit(baskets, components=2, rng=0).model
    >>> model.weights.round(1)
    array([0.6, 0.4])
    >>> model.recommend([["tea"]], top=1)["item"].tolist()
    ['jam']
    """
    config = FitConfig(
        components,
        kernel,
        protocol,
        init=init,
        rank=rank,
        penalty=penalty,
        shrinkage=shrinkage,
        separate_empty=separate_empty,
        sample_weight=sample_weight,
        regularizer=regularizer,
        max_iterations=max_iterations,
        tolerance=tolerance,
        n_init=n_init,
        basin_hopping_steps=basin_hopping_steps,
        backend=backend,
        skew_scale=skew_scale,
        jobs=jobs,
    )
    problem = config.create_problem(train)
    result = config.solve(problem, rng, callback)
    for message in list_convergence_warnings(result, problem):
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return result
