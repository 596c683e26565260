"""Locating, downloading and verifying data sets. Downloads use a loopback HTTP server."""

import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import repro
from repro import datasets
from repro.datasets import density_benchmarks, download, registries, retail
from repro.datasets.fingerprints import compute_fingerprint
from tests.conftest import SHARED_DATA, needs_data

RETAIL_ROWS = pd.DataFrame(
    [
        [536365, 22423, "CAKE  STAND "],
        [536365, "85123A", "HEART"],
        ["C1", "85123a", ""],
        [536366, 22423, "?"],
        [536366, 22423, "CAKE  STAND "],
    ],
    columns=["InvoiceNo", "StockCode", "Description"],
)
EXPECTED_BASKETS = [("22423", "85123A"), ("22423",), ("85123a",)]


@pytest.fixture
def server_directory(tmp_path, monkeypatch):
    """Serve a small zipped workbook as the only copy of Online Retail. Yield its directory."""
    RETAIL_ROWS.to_excel(tmp_path / "book.xlsx", index=False)
    with zipfile.ZipFile(tmp_path / "retail.zip", "w") as archive:
        archive.write(tmp_path / "book.xlsx", "Online Retail.xlsx")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as http_server:
        base_url = f"http://127.0.0.1:{http_server.server_port}/"
        monkeypatch.setattr(retail, "RETAIL_URL", base_url + "retail.zip")
        monkeypatch.setattr(registries, "REGISTRY_URL", base_url)
        monkeypatch.setattr(density_benchmarks, "TWENTY_DATASETS_URL", base_url)
        monkeypatch.setattr(retail, "RETAIL_FINGERPRINT", compute_fingerprint(EXPECTED_BASKETS))
        monkeypatch.setattr(download, "_REPOSITORY_ROOT", tmp_path / "nonexistent")
        monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda seconds: None))
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.delenv("REPRO_OFFLINE")
        threading.Thread(target=http_server.serve_forever, args=[0.01], daemon=True).start()
        yield tmp_path
        http_server.shutdown()


def test_online_retail_downloads_and_parses_once(server_directory, monkeypatch):
    assert list(datasets.online_retail()) == EXPECTED_BASKETS
    (server_directory / "retail.zip").unlink()
    monkeypatch.delattr(retail, "read_file_table")
    assert list(datasets.online_retail()) == EXPECTED_BASKETS
    assert datasets.online_retail_names()["22423"] == "CAKE STAND"


def test_online_retail_does_not_cache_truncated_download(server_directory):
    original_bytes = (server_directory / "retail.zip").read_bytes()
    (server_directory / "retail.zip").write_bytes(original_bytes[:-50])
    with pytest.raises(download.DataUnavailableError, match="is not the Online Retail data"):
        datasets.online_retail()
    (server_directory / "retail.zip").write_bytes(original_bytes)
    assert list(datasets.online_retail()) == EXPECTED_BASKETS


def test_online_retail_suggests_repro_data_when_download_fails(server_directory):
    (server_directory / "retail.zip").unlink()
    with pytest.raises(download.DataUnavailableError, match=r"download failed.*REPRO_DATA"):
        datasets.online_retail()


def test_online_retail_retries_failed_download(server_directory, monkeypatch):
    archive_path = server_directory / "retail.zip"
    backup_path = archive_path.rename(server_directory / "backup")
    # The file is restored during the delay before the first retry.
    mock_time = SimpleNamespace(sleep=lambda seconds: backup_path.rename(archive_path))
    monkeypatch.setattr("pooch.core.time", mock_time)
    assert list(datasets.online_retail()) == EXPECTED_BASKETS


def test_online_retail_loads_when_cache_is_unwritable(server_directory, monkeypatch):
    monkeypatch.setenv("REPRO_CACHE", str(server_directory / "book.xlsx" / "cache"))
    assert list(datasets.online_retail(data=server_directory / "book.xlsx")) == EXPECTED_BASKETS
    assert list(datasets.online_retail()) == EXPECTED_BASKETS


def test_online_retail_rebuilds_corrupt_parquet_cache(server_directory):
    datasets.online_retail()
    (cache_path,) = download.get_cache_directory().glob("*.parquet")
    original_bytes = cache_path.read_bytes()
    for corrupt_bytes in b"", original_bytes[:-20], original_bytes.replace(b"85123A", b"85123B"):
        cache_path.write_bytes(corrupt_bytes)
        assert list(datasets.online_retail()) == EXPECTED_BASKETS
        assert cache_path.read_bytes() == original_bytes


def test_find_local_file_prefers_checkout_directory_to_cache(server_directory, monkeypatch):
    monkeypatch.setattr(download, "_REPOSITORY_ROOT", server_directory)
    for path in (
        server_directory / "run_all.sh",
        server_directory / ".data" / "x",
        download.get_cache_directory() / "x",
    ):
        path.parent.mkdir(exist_ok=True)
        path.touch()
    assert download.find_local_file(["x"], None) == server_directory / ".data" / "x"


def test_online_retail_prefers_and_verifies_user_supplied_file(server_directory, monkeypatch):
    monkeypatch.setenv("REPRO_DATA", str(server_directory))
    RETAIL_ROWS[:2].to_csv(server_directory / "online-retail.csv.gz", index=False)
    with pytest.raises(ValueError, match=r"online-retail.csv.gz is not the Online Retail data"):
        datasets.online_retail()
    assert list(datasets.online_retail(data=server_directory / "book.xlsx")) == EXPECTED_BASKETS


def test_baby_registry_downloads_and_verifies_fingerprint(server_directory, monkeypatch):
    (server_directory / "1_100_100_100_toys_regs.csv").write_bytes(b"1,2\r\n3\r\n")
    with pytest.raises(ValueError, match="its baskets have the fingerprint"):
        datasets.baby_registry("toys")
    monkeypatch.setitem(registries.REGISTRY_FINGERPRINTS, "toys", compute_fingerprint(["12", "3"]))
    assert list(datasets.baby_registry("toys")) == [("1", "2"), ("3",)]


@pytest.fixture
def benchmark_directory(server_directory, monkeypatch):
    """Write the same three rows as each split of nltcs, and return their directory."""
    (server_directory / "nltcs").mkdir()
    for split_name in density_benchmarks.Splits._fields:
        (server_directory / "nltcs" / f"nltcs.{split_name}.data").write_text(
            "1,0,1,0\n0,0,0,0\n0,1,0,0\n"
        )
    rows = np.array([[1, 0, 1, 0], [0, 0, 0, 0], [0, 1, 0, 0]], bool)
    fingerprint = density_benchmarks.compute_matrix_fingerprint(rows)
    monkeypatch.setitem(density_benchmarks.FINGERPRINTS, "nltcs", [fingerprint] * 3)
    return server_directory / "nltcs"


def test_density_benchmark_downloads_once_and_keeps_unobserved_items(benchmark_directory):
    datasets.density_benchmark("nltcs")
    (benchmark_directory / "nltcs.test.data").unlink()
    baskets = datasets.density_benchmark("nltcs").test
    assert list(baskets) == [(0, 2), (), (1,)]
    assert baskets.items == (0, 1, 2, 3)


@pytest.mark.parametrize("content", ["", "1,0,1,0\n0,0", "1,0,1,0\n", "<html>", "999,0\n"])
def test_density_benchmark_rejects_unexpected_file_content(benchmark_directory, content):
    (benchmark_directory / "nltcs.valid.data").write_text(content)
    with pytest.raises(ValueError, match="is not the valid split of nltcs, or is truncated"):
        datasets.density_benchmark("nltcs", data=benchmark_directory)
    with pytest.raises(
        download.DataUnavailableError, match=r"response .* is not the valid split of nltcs"
    ):
        datasets.density_benchmark("nltcs")


@needs_data
def test_online_retail_matches_basket_counts_of_paper():
    baskets = datasets.online_retail(data=SHARED_DATA)
    train, test = baskets.split(3059, rng=0)
    assert [len(split._distinct_counts[0]) for split in (baskets, train, test)] == [2629, 2131, 972]
    assert len(baskets) == 12_375
    invoices = datasets.online_retail(keep_empty=True, data=SHARED_DATA)
    assert len(invoices) == 25_900
    assert list(invoices[invoices.sizes > 0]) == list(baskets)
    assert invoices[invoices.sizes > 0].ids == baskets.ids
    cleaned_baskets = datasets.online_retail(cleaned=True, data=SHARED_DATA)
    assert "POST" in set(baskets.items) - set(cleaned_baskets.items)
    all_baskets = datasets.online_retail(top=None, data=SHARED_DATA)
    assert repr(all_baskets) == "<Baskets: 25,900 baskets of 4,070 items>"


@needs_data
@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("groceries.csv", (9835, 169)),
        ("belgian-retail.dat.gz", (88_162, 16_470)),
        ("online-retail.csv.gz", (25_900, 4070)),
    ],
)
def test_read_baskets_parses_public_files_without_options(name, shape):
    baskets = repro.read_baskets(SHARED_DATA / name)
    assert (len(baskets), len(baskets.items)) == shape


@needs_data
@pytest.mark.parametrize("category", registries.REGISTRY_FINGERPRINTS)
def test_read_baskets_without_options_matches_baby_registry(category, data=SHARED_DATA):
    path = SHARED_DATA / "amazon-baby-registry" / f"1_100_100_100_{category}_regs.csv"
    expected = datasets.baby_registry(category, data=SHARED_DATA)
    assert list(repro.read_baskets(path)) == list(expected)
