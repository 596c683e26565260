"""Model files. Round trips of every kernel representation are in test_process.py."""

import errno
import json
import pickle
import re
from pathlib import Path

import numpy as np
import pytest

import repro
from repro import DPP
from repro.data.labels import Labels
from repro.kernels.likelihood import LikelihoodKernel
from repro.kernels.low_rank import LowRankKernel
from repro.models.kernel_records import SCHEMAS
from tests.oracles.enumeration import list_subsets

VERSION_1_PATH = Path(__file__).parents[1] / "fixtures" / "version-1.npz"


def create_version_1_model():
    """Return the model in version-1.npz, which has one component per kernel representation."""
    items = ["007", 7, "<é>"]
    L = np.array([[2, 1, 0], [1, 2, 1], [0, 1, 2]])
    components = [
        DPP.from_likelihood(L, items),
        DPP.from_likelihood(np.triu(L) * 2 - L, items).complement(),
        DPP.from_marginal(np.full((3, 3), 1 / 3), items),
        DPP.from_factor([[1], [2], [3]], [0.5, 0, 1], items),
        DPP.from_marginal(np.diag([1, 0.25, 0]), items),
        repro.theory.cut([[0, 0, 1], [0, 0, 0], [1, 0, 0]], items),
    ]
    return repro.Mixture(components, np.arange(1, 7) / 21)


def test_load_reads_every_representation_in_version_1_file():
    loaded_model = repro.load(VERSION_1_PATH)
    expected_model = create_version_1_model()
    assert loaded_model.items == ("007", 7, "<é>")
    np.testing.assert_allclose(
        loaded_model.posterior(list_subsets(expected_model.items)),
        expected_model.posterior(list_subsets(expected_model.items)),
        atol=1e-14,
    )
    np.testing.assert_allclose(loaded_model.weights, np.arange(1, 7) / 21)


def test_save_and_load_preserve_label_types(tmp_path):
    items = ("1", 1, 1.5, (0, "a"), "", "a\0", "=1+1")
    repro.save(DPP.from_likelihood(np.eye(7), items), tmp_path / "no suffix")
    assert repr(repro.load(tmp_path / "no suffix").items) == repr(items)


def test_load_accepts_version_1_kernel_of_rounding_noise():
    """The matrix is rounding noise, with a negative eigenvalue comparable to its norm."""
    loaded_model = repro.load(VERSION_1_PATH.with_name("version-1-conditioned.npz"))
    assert loaded_model.items == (1, 2, 3, 4) and loaded_model.log_prob([[]])[0] == pytest.approx(
        0, abs=1e-9
    )


def test_load_accepts_version_1_nan_label():
    loaded_model = repro.load(VERSION_1_PATH.with_name("version-1-nan-label.npz"))
    assert repr(loaded_model.condition("tea").items) == "(nan,)"


@pytest.mark.parametrize("unit", ["D", "ns"])
def test_save_rejects_datetime_label(tmp_path, unit):
    model = DPP.from_likelihood([[1]], [np.datetime64("2026-01-01", unit)])
    with pytest.raises(ValueError, match="cannot store the label"):
        repro.save(model, tmp_path / "model.npz")


def read_members(path):
    with np.load(path) as members:
        return {name: members[name].tobytes() for name in members}


def test_load_returns_released_probabilities_for_version_2_file():
    """Release 0.2.0 wrote the model, and computed the probabilities in the JSON file."""
    path = VERSION_1_PATH.with_name("version-2.npz")
    model = repro.load(path)
    expected = json.loads(path.with_suffix(".json").read_bytes())
    np.testing.assert_allclose(model.posterior(list_subsets(model.items)), expected, atol=1e-14)
    stored_representations = re.findall(r'"form": "(.*?)"', read_members(path)["header"].decode())
    assert set(stored_representations) == set(SCHEMAS) - {"low-rank-nonsymmetric"}


def test_save_reproduces_members_of_version_2_file(tmp_path):
    path = VERSION_1_PATH.with_name("version-2.npz")
    repro.save(repro.load(path), tmp_path / "model.npz")
    new_version = {"format_version": np.array(3).tobytes()}
    assert read_members(tmp_path / "model.npz") == read_members(path) | new_version


def test_load_returns_same_model_or_raises_value_error_after_bit_flip(tmp_path):
    path = tmp_path / "model.npz"
    repro.save(DPP.from_likelihood([[2, 1], [1, 2]]), path)
    file_bytes = path.read_bytes()
    for offset in range(file_bytes.index(b"PK\x01\x02"), len(file_bytes)):
        for bit_mask in 1, 2, 4, 32, 64:
            corrupted_bytes = bytearray(file_bytes)
            corrupted_bytes[offset] ^= bit_mask
            path.write_bytes(corrupted_bytes)
            try:
                assert repro.load(path).likelihood_kernel.tolist() == [[2, 1], [1, 2]]
            except ValueError as error:
                assert "model.npz" in str(error)


def test_save_preserves_existing_file_on_error(tmp_path, monkeypatch):
    def raise_disk_full_error(file, **members):
        file.write(b"partial content")
        file.flush()
        raise OSError(errno.ENOSPC, "No space left on device")

    path = tmp_path / "model.npz"
    repro.save(create_version_1_model(), path)
    monkeypatch.setattr(np, "savez_compressed", raise_disk_full_error)
    with pytest.raises(OSError, match=r"No space.*model\.npz"):
        repro.save(DPP.from_likelihood([[1]]), path)
    with pytest.raises(ValueError, match="cannot store the label"):
        repro.save(DPP.from_likelihood([[1]], [frozenset()]), path)
    assert len(repro.load(path).weights) == 6
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("kernel", "log_weight", "message"),
    [
        (LikelihoodKernel(np.eye(2), True), np.nan, "contain NaN"),
        (LowRankKernel(np.ones(2), np.array([[1.0], [np.nan]])), 0.0, "contain NaN"),
        (LikelihoodKernel(-np.eye(2), True), 0.0, "negative eigenvalue"),
    ],
)
def test_save_rejects_invalid_model_and_keeps_existing_file(tmp_path, kernel, log_weight, message):
    path = tmp_path / "model.npz"
    path.write_bytes(b"existing content")
    model = repro.Mixture._from_kernels([kernel], np.array([log_weight]), Labels("ab"))
    with pytest.raises(ValueError, match=f"cannot save .*{message}"):
        repro.save(model, path)
    assert path.read_bytes() == b"existing content" and list(tmp_path.iterdir()) == [path]


def test_load_rejects_truncated_file(tmp_path):
    file_bytes = VERSION_1_PATH.read_bytes()
    path = tmp_path / "model.npz"
    for length in range(0, len(file_bytes), 97):
        path.write_bytes(file_bytes[:length])
        with pytest.raises(ValueError, match="truncated"):
            repro.load(path)


@pytest.mark.parametrize(
    ("replaced_members", "message"),
    [
        ({"format_version": np.array(9)}, "version 9.*upgrade the dpp-mixtures"),
        ({"header": np.frombuffer(b"{}", np.uint8)}, "not a model file"),
        ({"log_weights": np.zeros(6)}, "sum to 1"),
        ({"array_0": np.eye(2)}, "kernel 0 must have the header's 3 items, got 2"),
        ({"array_0": -np.eye(3)}, "negative eigenvalue"),
    ],
)
def test_load_rejects_newer_version_or_invalid_members(tmp_path, replaced_members, message):
    with np.load(VERSION_1_PATH) as members:
        np.savez(tmp_path / "model.npz", **{**members, **replaced_members})
    with pytest.raises(ValueError, match=message):
        repro.load(tmp_path / "model.npz")


def test_load_rejects_pickle_without_executing_it(tmp_path):
    class PicklePayload:
        def __reduce__(self):
            return Path.touch, (tmp_path / "executed",)

    np.savez(tmp_path / "object-array.npz", format_version=np.array([PicklePayload()]))
    np.savez(tmp_path / "unrelated.npz", x=np.eye(2))
    (tmp_path / "pickle.npz").write_bytes(pickle.dumps(PicklePayload()))
    for name in "object-array.npz", "unrelated.npz", "pickle.npz":
        with pytest.raises(ValueError, match="not a model file"):
            repro.load(tmp_path / name)
    assert not (tmp_path / "executed").exists()
