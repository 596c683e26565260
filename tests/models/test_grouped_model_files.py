"""Validation of the model file of a grouped mixture."""

import numpy as np
import pytest

import repro
from tests.oracles.enumeration import create_example


def test_load_rejects_grouped_arrays_with_inconsistent_shapes(tmp_path):
    model, _ = create_example("grouped", 5, 0)
    repro.save(model, tmp_path / "model.npz")
    members = dict(np.load(tmp_path / "model.npz"))
    assert members["format_version"] == 3
    for name in (name for name in members if name.startswith("array_")):
        np.savez(tmp_path / "invalid.npz", **members | {name: members[name][:-1]})
        with pytest.raises(ValueError, match="not a model file"):
            repro.load(tmp_path / "invalid.npz")
