"""The classification of an interval against a claimed range."""

import pandas as pd
import pytest

from repro.experiments import claims


@pytest.mark.parametrize(
    ("mean", "claimed_range", "expected_outcome"),
    [
        (1, (0, float("inf")), "holds"),
        (0, (0, float("inf")), "open"),
        (-1, (0, float("inf")), "fails"),
        (9, (6.5, 7.5), "larger"),
        (float("inf"), (0, float("inf")), "undefined"),
    ],
)
def test_format_claim_result_starts_with_expected_outcome(mean, claimed_range, expected_outcome):
    values = mean + pd.Series([-0.1, 0, 0.1, 0.05, -0.05])
    cell = claims.format_claim_result(values, *claimed_range, include_outcome=True)
    assert cell.startswith(expected_outcome)
