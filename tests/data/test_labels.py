"""Unicode normalization of item labels."""

import numpy as np

import repro
from repro import DPP, Baskets


def test_labels_with_equal_normalization_are_one_item():
    baskets = Baskets([["caf\u00e9", "a\u00a0b"], ["cafe\u0301", "a b"]])
    assert list(baskets) == [("a b", "caf\u00e9")] * 2
    model = DPP.from_likelihood(np.diag([1.0, 2]), ["caf\u00e9", "a\u00a0b"])
    assert model.log_prob([["cafe\u0301", "a b"]]) == model.log_prob([model.items])
    assert model.condition("cafe\u0301").items == ("a\u00a0b",)


def test_sample_command_prints_model_label_for_decomposed_argument(run_command, tmp_path):
    repro.save(DPP.from_likelihood(np.eye(1), ["caf\u00e9"]), tmp_path / "m.npz")
    assert run_command(f"sample {tmp_path}/m.npz --include cafe\u0301").out.endswith(
        "1,caf\u00e9\n"
    )
