"""Published results, for comparison only. Nothing is fitted or tuned to them."""

from pathlib import Path
from typing import Literal, NamedTuple

import pandas as pd


class PublishedRow(NamedTuple):
    """The mean and standard deviation of the training and test KL, and the mean weights."""

    train: float
    train_sd: float
    test: float
    test_sd: float
    weights: tuple[float, ...] = ()


# Matsuoka, Ohsaka and Yabe (2021), Table 2: KL in bits over 20 runs.
TABLE_2 = {
    "dpp": PublishedRow(2.123, 0.007, 2.502, 0.006),
    "nonsymmetric": PublishedRow(1.624, 0.020, 2.017, 0.017),
    "t2": PublishedRow(1.571, 0.015, 1.993, 0.015, (0.781, 0.219)),
    "t3": PublishedRow(1.462, 0.029, 1.876, 0.032, (0.750, 0.226, 0.024)),
    "t4": PublishedRow(1.459, 0.009, 1.872, 0.009, (0.748, 0.225, 0.026, 0.0)),
    "t5": PublishedRow(1.460, 0.007, 1.872, 0.007, (0.747, 0.227, 0.026, 0.0, 0.0)),
}
BEST_TEST_KL = min(row.test for row in TABLE_2.values())

# Training log-likelihood of one DPP, in nats: the best of Kawashima and Hino's 90 runs (GitHub
# ISMHinoLab/DPPMMEstimation, commit 4d47556, output/amazon_results.csv).
REGISTRY_LOG_LIKELIHOODS = {
    "apparel": -10.172,
    "bath": -8.741,
    "bedding": -8.760,
    "carseats": -4.832,
    "diaper": -10.666,
    "feeding": -12.143,
    "furniture": -4.475,
    "gear": -9.236,
    "health": -7.545,
    "media": -8.482,
    "safety": -4.375,
    "strollers": -5.251,
    "toys": -8.051,
}
# The mean of their 30 runs of each solver, in the same file.
REGISTRY_SOLVER_LOG_LIKELIHOODS = {
    "apparel": {"picard": -10.204, "mm": -10.178},
    "bath": {"picard": -8.788, "mm": -8.747},
    "bedding": {"picard": -8.791, "mm": -8.772},
    "carseats": {"picard": -5.185, "mm": -5.016},
    "diaper": {"picard": -10.712, "mm": -10.670},
    "feeding": {"picard": -12.165, "mm": -12.149},
    "furniture": {"picard": -4.846, "mm": -4.674},
    "gear": {"picard": -9.274, "mm": -9.239},
    "health": {"picard": -7.586, "mm": -7.555},
    "media": {"picard": -8.563, "mm": -8.517},
    "safety": {"picard": -4.753, "mm": -4.567},
    "strollers": {"picard": -5.655, "mm": -5.471},
    "toys": {"picard": -8.100, "mm": -8.074},
}


def load_density_losses(name: Literal["twenty_datasets", "amazon_splits"]) -> pd.DataFrame:
    """Return the published negative mean test log-likelihoods in nats, as data sets × models.

    The values are strings, to preserve the published digits. docs/findings.md gives the source
    of each column.
    """
    path = Path(__file__).with_name("published_density") / f"{name}.csv"
    return pd.read_csv(path, index_col="data", dtype=str)


# This (data set, model) is 27 nats below every other paper's value, perhaps on other data. It is
# displayed, and excluded from comparisons.
DENSITY_OUTLIER = "c20ng", "SoftLearn"
