"""Validation of the arguments of ``Quota`` and ``Budget``."""

import pandas as pd
import pytest

from repro import Budget, Quota


@pytest.mark.parametrize(
    "bounds", [{}, {"exactly": 1, "at_least": 1}, {"at_least": 2, "at_most": 1}, {"at_least": -1}]
)
def test_quota_rejects_missing_conflicting_or_negative_bounds(bounds):
    with pytest.raises(ValueError, match="at_least"):
        Quota([0, 1], **bounds)


def test_budget_rejects_series_with_duplicate_index():
    with pytest.raises(ValueError, match="index of costs must be unique"):
        Budget(pd.Series([1, 2, 3], [0, 1, 1]), at_most=1)
