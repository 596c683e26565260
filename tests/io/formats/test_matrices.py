"""Matrix Market, .npy and .npz files."""

import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from scipy.io import mmwrite

from repro import read_baskets
from tests.io.basket_tables import INDEX_SETS, INDICATOR_MATRIX
from tests.io.reader_helpers import get_error_message, read_sets

MATRIX_WRITERS = {
    "coordinate.mtx": lambda path, matrix: mmwrite(path, sparse.coo_array(matrix * 1.0)),
    "array.mtx": lambda path, matrix: mmwrite(path, matrix * 1),
    "same_dtype.npy": np.save,
    "float16.npy": lambda path, matrix: np.save(path, matrix.astype(np.float16)),
    "big_endian.npy": lambda path, matrix: np.save(path, matrix.astype(">i4")),
    "csr.npz": lambda path, matrix: sparse.save_npz(path, sparse.csr_matrix(matrix)),
    "coo.npz": lambda path, matrix: sparse.save_npz(path, sparse.coo_array(matrix)),
}


@pytest.mark.parametrize("name", MATRIX_WRITERS)
def test_read_baskets_reads_matrix_file_and_rejects_truncation(tmp_path, name):
    path = tmp_path / name
    MATRIX_WRITERS[name](path, INDICATOR_MATRIX)
    baskets = read_baskets(path)
    assert (len(baskets), len(baskets.items), baskets.sizes.sum()) == (24, 6, 62)
    assert list(map(set, baskets)) == INDEX_SETS
    path.write_bytes(path.read_bytes()[:-20])
    assert "truncated" in get_error_message(path)


@pytest.mark.parametrize("name", MATRIX_WRITERS)
def test_read_baskets_requires_layout_for_matrix_file_of_counts(tmp_path, name):
    MATRIX_WRITERS[name](tmp_path / name, INDICATOR_MATRIX * 3)
    assert 'layout="matrix"' in get_error_message(tmp_path / name)
    assert read_sets(tmp_path / name, layout="matrix") == INDEX_SETS


@pytest.mark.parametrize(
    "rows", [[[1], [0]], [[0, 1], [0, 1]], [[1, 1, 1]], [[0, 0, 0], [0, 0, 1], [0, 0, 0]]]
)
def test_read_baskets_keeps_shape_of_small_matrix_file(tmp_path, rows):
    np.save(tmp_path / "b.npy", rows)
    baskets = read_baskets(tmp_path / "b.npy")
    assert baskets.items == tuple(map(str, range(len(rows[0]))))
    assert [[int(item in basket) for item in baskets.items] for basket in baskets] == rows


def test_read_baskets_applies_column_options_to_matrix_file(tmp_path):
    np.save(tmp_path / "b.npy", [[5, 20], [5, 21], [6, 20]])
    assert read_sets(tmp_path / "b.npy", basket_column=1, item_column=2) == [{"20", "21"}, {"20"}]


def test_read_baskets_keeps_matrix_file_sparse(tmp_path):
    matrix = sparse.random_array((200_000, 1000), density=1e-4, rng=0) > 0
    sparse.save_npz(tmp_path / "b.npz", matrix)
    read_baskets(tmp_path / "b.npz")  # so that imports are not traced
    tracemalloc.start()
    baskets = read_baskets(tmp_path / "b.npz")
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert baskets.sizes.tolist() == matrix.sum(axis=1).tolist()
    assert peak_bytes < 200_000 * 1000 / 5


def test_read_baskets_never_unpickles_matrix_file(tmp_path):
    class TouchOnUnpickle:
        def __reduce__(self):
            return Path.touch, (tmp_path / "unpickled",)

    np.save(tmp_path / "object.npy", np.array([[TouchOnUnpickle()]]))
    np.savez(tmp_path / "object.npz", format=np.array(TouchOnUnpickle()))
    for name in "pickle.npy", "pickle.npz":
        (tmp_path / name).write_bytes(pickle.dumps(TouchOnUnpickle()))
    for path in list(tmp_path.iterdir()):
        assert "got truncated or invalid data" in get_error_message(path)
    assert not (tmp_path / "unpickled").exists()


@pytest.mark.parametrize(
    ("array", "expected"),
    [([0, 1], r"shape \(2,\)"), ([["a"]], "dtype <U1"), ([[np.nan, 1]], "NaN")],
)
def test_read_baskets_rejects_array_that_is_not_a_numeric_matrix(tmp_path, array, expected):
    np.save(tmp_path / "b.npy", array)
    with pytest.raises(ValueError, match=expected):
        read_baskets(tmp_path / "b.npy")


def test_read_baskets_rejects_sparse_index_out_of_bounds(tmp_path):
    members = {"format": "csr", "shape": (1, 2), "data": [1], "indices": [9], "indptr": [0, 1]}
    np.savez(tmp_path / "b.npz", **members)
    assert "indices must be < 2" in get_error_message(tmp_path / "b.npz")
