"""pandas objects as the arguments of ``fit_quality``."""

import numpy as np
import pandas as pd
import pytest

import repro


def test_fit_quality_aligns_feature_frames_with_the_items():
    similarity = repro.DPP.from_likelihood(np.eye(3), ["a", "b", "c"])
    features = pd.DataFrame({"price": [1.0, 0.0, -1.0]}, ["a", "b", "c"])
    subsets = [["a"], ["a", "b"], ["c"]]
    expected = repro.fit_quality(subsets, [features.to_numpy()] * 3, similarity).theta
    actual = repro.fit_quality(subsets, [features[::-1]] * 3, similarity).theta
    assert expected[0] > 0.1 and actual == pytest.approx(expected)
