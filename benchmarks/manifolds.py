"""``manifold_problem`` against the same Pymanopt problem written with batched autograd."""

from functools import partial
from typing import Any

from harness import format_comparison, measure_best_times, pin_to_one_core, publish_tables  # isort: split

import autograd.numpy as anp
import numpy as np
import pymanopt
from pymanopt.optimizers import ConjugateGradient

import repro
from repro.learning.objectives.autograd_objective import AutogradObjective
from repro.study.settings import TEST_FRACTION, parse_model_name

pin_to_one_core()
train = repro.datasets.online_retail().split(TEST_FRACTION, rng=0)[0]
ITERATION_COUNT = 30


def create_autograd_problem(
    manifold: Any, t: int, is_symmetric: bool, is_factored: bool
) -> pymanopt.Problem:
    reference, n = AutogradObjective(train), len(train.items)

    @pymanopt.function.autograd(manifold)
    def compute_cost(*point: Any) -> Any:
        kernels = anp.reshape(point[0], (t, n, n))
        if is_factored:
            kernels = kernels @ anp.swapaxes(kernels, 1, 2)
        if not is_symmetric:
            skew_half = point[1] @ anp.swapaxes(point[2], 1, 2)
            kernels = kernels + skew_half - anp.swapaxes(skew_half, 1, 2)
        return reference.compute_kl(kernels, anp.log(point[-1] ** 2) if t > 1 else np.zeros(1))

    return pymanopt.Problem(manifold, compute_cost)


iteration_rows, hessian_rows = [], []
optimizer = ConjugateGradient(
    max_iterations=ITERATION_COUNT + 1, verbosity=0
)  # it counts the start too
for geometry in "bures-wasserstein", "affine-invariant":
    for name in "dpp", "nonsymmetric", "t2", "t3", "t5":
        model, row = parse_model_name(name), {"geometry": geometry, "model": name}
        our_problem = repro.manifold_problem(train, geometry=geometry, **model.fit_options)
        is_symmetric, is_factored = model.kernel == "symmetric", geometry == "bures-wasserstein"
        # Autograd cannot take a product of one factor, so there the baseline uses that factor.
        start, has_one_factor = our_problem.start(0), len(our_problem.manifold.manifolds) == 1
        manifold = our_problem.manifold.manifolds[0] if has_one_factor else our_problem.manifold
        baseline = create_autograd_problem(manifold, model.components, is_symmetric, is_factored)

        runs = [
            partial(optimizer.run, our_problem, initial_point=start),
            partial(optimizer.run, baseline, initial_point=start[0] if has_one_factor else start),
        ]
        our_result, baseline_result = (run() for run in runs)
        assert our_result.iterations == baseline_result.iterations == ITERATION_COUNT + 1
        np.testing.assert_allclose(our_result.cost, baseline_result.cost, rtol=1e-3)
        our_seconds, baseline_seconds = measure_best_times(*runs, round_count=3)
        iteration_rows.append(
            row
            | format_comparison(our_seconds / ITERATION_COUNT, baseline_seconds / ITERATION_COUNT)
        )

        point = our_result.point
        step = our_problem.riemannian_gradient(point)
        calls = [
            partial(our_problem.euclidean_hessian, point, step),
            partial(
                baseline.euclidean_hessian,
                *((point[0], step[0]) if has_one_factor else (point, step)),
            ),
        ]
        flat_products = [np.concatenate([np.ravel(array) for array in call()]) for call in calls]
        np.testing.assert_allclose(flat_products[0], flat_products[1], rtol=1e-6, atol=1e-9)
        our_seconds, baseline_seconds = measure_best_times(*calls)
        hessian_rows.append(row | format_comparison(our_seconds, baseline_seconds))

publish_tables(
    __file__,
    (
        "One iteration of conjugate gradient, the paper's training set",
        iteration_rows,
        f"The mean of {ITERATION_COUNT} from one start. "
        "Both sides have the same manifold and optimiser.",
    ),
    (
        "One Hessian-vector product",
        hessian_rows,
        "Repeated at one point, as in trust regions. Both sides factorise each block anew.",
    ),
)
