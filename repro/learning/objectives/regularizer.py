"""A user's function of the kernels L and the weights, differentiated by autograd."""

from collections.abc import Callable
from typing import Any

import numpy as np
lazy import autograd.numpy as anp
lazy from autograd import make_hvp, value_and_grad

from repro.numerics.arrays import Array

type RegularizerFunction = Callable[[Array, Array], float]


class Regularizer:
    def __init__(self, function: RegularizerFunction) -> None:
        if not callable(function):
            raise ValueError(f"regularizer must be a function (kernels, weights), got {function!r}")
        self._function = function

    def check_result(self, t: int, n: int) -> None:
        """Raise ``ValueError`` unless the function returns a scalar that autograd can follow."""
        kernels = np.tile(np.eye(n) + 1 / n, (t, 1, 1))
        log_weights = np.full(t, -np.log(t))
        with np.errstate(all="ignore"):
            value = np.asarray(self._function(kernels, np.exp(log_weights)))
            if value.ndim or value.dtype.kind not in "iuf":
                raise ValueError(
                    f"regularizer must return one real number, got {value.dtype} with shape "
                    f"{value.shape}"
                )
            try:
                self.evaluate(kernels, log_weights)
            except (TypeError, ValueError, AttributeError, NotImplementedError) as error:
                raise ValueError(
                    "regularizer must be written with autograd.numpy, but differentiating it "
                    f"raised {type(error).__name__}: {error}"
                ) from error

    def evaluate(self, kernels: Array, log_weights: Array) -> tuple[float, Array, Array]:
        """Return the value, and its gradients in ``kernels`` and ``log_weights``."""
        differentiate = value_and_grad(self._compute_value, (0, 1))
        value, (grad_kernels, grad_log_weights) = differentiate(kernels, log_weights)
        return float(value), grad_kernels, grad_log_weights

    def compute_hessian_product(
        self, kernels: Array, log_weights: Array, kernel_steps: Array, log_weight_steps: Array
    ) -> tuple[Array, Array]:
        apply_hessian, _ = make_hvp(self._compute_value, (0, 1))(kernels, log_weights)
        return apply_hessian((kernel_steps, log_weight_steps))

    def _compute_value(self, kernels: Any, log_weights: Any) -> Any:
        weights = anp.exp(log_weights)
        # Without the zero term, autograd warns about a constant or linear function.
        return self._function(kernels, weights) + 0 * anp.sum(weights**2)
