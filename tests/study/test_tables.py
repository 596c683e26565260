"""Summary statistics of repeated runs."""

import pandas as pd

from repro.study.tables import format_mean_sd


def test_format_mean_sd_counts_infinite_values_instead_of_averaging():
    assert format_mean_sd(pd.Series([1.0, float("inf"), 2.0])) == "∞ in 1 of 3"
