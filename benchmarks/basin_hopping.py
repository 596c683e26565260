"""How often a fit of a known mixture reaches the optimum that a start at the truth reaches."""

import time
from typing import Any

from harness import format_duration, publish_tables  # isort: split

import numpy as np
from joblib import Parallel, delayed

import repro
from repro.study.simulation import create_wishart_mixture

# The perturbation was designed on the models of seeds 0 to 9.
MODEL_SEEDS = range(100, 120)
ITEM_COUNT = 10
SAMPLE_COUNT = 1_000_000
KL_MARGIN = 1e-4
METHODS: dict[str, dict[str, Any]] = {
    "the default fit": {},
    "`n_init=10`": {"n_init": 10},
    "`basin_hopping_steps=60`": {"basin_hopping_steps": 60},
}


def measure_gaps(model_seed: int) -> list[tuple[float, float]]:
    """Return each method's training KL above that of a fit from the truth, and its seconds."""
    rng = np.random.default_rng(model_seed)
    model = create_wishart_mixture(ITEM_COUNT, rng)
    train = repro.Baskets(model.sample(SAMPLE_COUNT, rng=rng), model.items)
    reference_kl = repro.fit(train, init=model, rng=0).history.kl.iloc[-1]
    measurements = []
    for settings in METHODS.values():
        start_time = time.perf_counter()
        kl = repro.fit(train, 2, rng=model_seed, **settings).history.kl.iloc[-1]
        measurements.append((kl - reference_kl, time.perf_counter() - start_time))
    return measurements


gaps, seconds = np.transpose(Parallel(-1)(map(delayed(measure_gaps), MODEL_SEEDS)))
rows = [
    {
        "method": method,
        f"within {KL_MARGIN:g} bits": f"{np.sum(method_gaps < KL_MARGIN)} of {len(MODEL_SEEDS)}",
        "median gap": f"{np.median(method_gaps):.1e}",
        "largest gap": f"{method_gaps.max():.1e}",
        "median time": format_duration(float(np.median(method_seconds))),
    }
    for method, method_gaps, method_seconds in zip(METHODS, gaps, seconds, strict=True)
]
NOTE = (
    f"One fit for each mixture, of two DPPs on {ITEM_COUNT} items with L = BBᵀ for a Gaussian B, "
    f"and {SAMPLE_COUNT:,} samples. The gap is in training KL. One fit runs on each core."
)
publish_tables(__file__, ("Fits that reach the optimum near the true mixture", rows, NOTE))
