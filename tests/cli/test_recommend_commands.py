"""The ``repro complete`` command."""

import json

import numpy as np
import pytest

from tests.cli.special_labels import SPECIAL_LABELS


def test_complete_lists_most_probable_next_item(run_command, working_directory, true_model):
    (recommendation,) = json.loads(run_command("complete model.npz 007 --top 1 --json").out)[
        "items"
    ]
    pairs = [["007", label] for label in SPECIAL_LABELS if label != "007"]
    pair_probs = np.exp(true_model.log_prob(pairs))
    assert recommendation["probability"] == pytest.approx(pair_probs.max() / pair_probs.sum())
