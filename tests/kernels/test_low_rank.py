"""Low-rank kernels: duplicate rows, next-item probabilities and memory use."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from repro import DPP, Mixture

PEAK_MEMORY_SCRIPT = """
import resource, sys
import numpy as np, repro
n = 100_000
rng = np.random.default_rng(0)
dpp = repro.DPP.from_factor(rng.normal(size=(n, 50)) / 600, diagonal=float(sys.argv[1]))
derived_model = dpp.condition([1, 2], [3]).restrict(range(4, n - 9)).scale(0.9)
assert np.isfinite(derived_model.log_prob(derived_model.sample(20, rng=0))).all()
del derived_model
assert abs(dpp.size_distribution() @ np.arange(n + 1) - dpp.mean_size()) < 1e-6
assert len(dpp.sample(2, k=12, rng=0)[0]) == len(dpp.greedy(12)) == 12
assert 0 not in dpp.sample(1, constraints=[repro.Quota(range(n // 9), at_most=0)], rng=0)[0]
assert len(dpp.complement().scale(0.5).sample(1, rng=0)[0]) > n / 3
bytes_per_unit = 1 if sys.platform == "darwin" else 1024
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * bytes_per_unit)
"""


def test_sample_greedy_and_condition_never_combine_items_with_identical_rows():
    factor = np.array([[1.0, 2], [1, 2], [0.1, 0]])
    for model in DPP.from_factor(factor), DPP.from_likelihood(factor @ factor.T):
        assert not any({0, 1} <= set(sample) for sample in model.sample(2000, rng=0))
        assert 2 in model.greedy(2)
        with pytest.raises(ValueError, match=r"include=\[0, 1\].*impossible"):
            model.condition([0, 1])


@pytest.mark.parametrize("diagonal", [0.3, 1e-7, 0])
def test_next_item_probs_of_many_subsets_match_log_prob_of_extensions(diagonal):
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(5, 9, 3))
    model = Mixture([DPP.from_factor(B, diagonal) for B in factors], np.full(5, 0.2))
    subsets = [rng.choice(9, size, replace=False).tolist() for size in [0, 1, 2] * 7]
    extension_probs = np.exp(
        [model.log_prob([[*subset, i] for i in range(9)]) for subset in subsets]
    )
    extension_probs *= [[i not in subset for i in range(9)] for subset in subsets]
    expected_probs = extension_probs / extension_probs.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(model.next_item_probs(subsets), expected_probs, atol=1e-9)


@pytest.mark.parametrize("diagonal", ["0", "1e-4"])
def test_inference_on_100_000_items_uses_less_than_one_gigabyte(diagonal):
    # A process inherits its parent's ru_maxrss, so a small launcher process starts the script.
    launcher = sys.executable, "-c", "import subprocess, sys; subprocess.run(sys.argv[1:])"
    arguments = [*launcher, sys.executable, "-c", PEAK_MEMORY_SCRIPT, diagonal]
    assert int(subprocess.check_output(arguments)) < 1e9


def test_greedy_on_complement_of_100_000_items_allocates_no_square_matrix():
    rng = np.random.default_rng(0)
    diagonal = rng.uniform(1, 2, 100_000)
    diagonal[77] = 0.1
    model = DPP.from_factor(rng.normal(size=(100_000, 5)) / 300, diagonal).complement()
    tracemalloc.start()
    selected_items = model.greedy(1)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert selected_items == (77,)
    assert peak_bytes < 3e8
