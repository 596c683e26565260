"""Resumable execution of runs, on local processes and on a Dask cluster."""

import json
from dataclasses import replace
from importlib.metadata import version

import pytest
from distributed import LocalCluster

import repro
from repro.study import provenance
from repro.study.runner import execute_resumable_runs
from repro.study.study import Study
from tests.conftest import ROOT


@pytest.fixture
def runs(tmp_path):
    model = repro.load(ROOT / "results" / "table2" / "models" / "t2-0.npz")
    baskets = repro.Baskets(model.sample(300, rng=0))
    study = Study(tmp_path, tmp_path, tmp_path, simulated_baskets=baskets)
    return study.create_runs(study.split_baskets(), "paper", ["dpp", "t2"], range(2))


def compute_rows(runs, resume_directory, jobs=1, scheduler=None):
    results = execute_resumable_runs(runs, "test", resume_directory, jobs, scheduler)
    return [result.row for result in results]


def create_cluster(worker_count):
    return LocalCluster(
        n_workers=worker_count, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )


def test_execute_resumable_runs_is_independent_of_jobs_other_runs_and_scheduler(runs, tmp_path):
    expected_rows = compute_rows(runs, tmp_path / "serial")
    assert compute_rows(runs, tmp_path / "parallel", jobs=2) == expected_rows
    assert compute_rows(runs[3:], tmp_path / "single_run") == expected_rows[3:]
    with create_cluster(worker_count=2) as cluster:
        cluster_rows = compute_rows(runs, tmp_path / "dask", scheduler=cluster.scheduler_address)
    assert cluster_rows == expected_rows


def test_execute_runs_uses_single_dask_worker_and_records_its_versions(runs, tmp_path, monkeypatch):
    monkeypatch.setattr(provenance, "get_library_versions", lambda: {"numpy": "client version"})
    with create_cluster(worker_count=1) as cluster:
        study = Study(tmp_path, tmp_path, tmp_path, scheduler=cluster.scheduler_address)
        study.execute_runs("test", runs[:2])
    study.write_provenance("test", [])
    record = json.loads(study.get_result_path("test/provenance.json").read_bytes())
    assert record["versions"]["numpy"] == "client version"
    assert [worker["versions"]["numpy"] for worker in record["workers"]] == [version("numpy")]


def test_execute_resumable_runs_repeats_only_run_with_corrupt_checkpoint(runs, tmp_path, capsys):
    expected_rows = compute_rows(runs, tmp_path)
    (tmp_path / f"{runs[0].cache_key}.npz").write_bytes(b"truncated")
    assert compute_rows(runs, tmp_path) == expected_rows
    assert "3 already done" in capsys.readouterr().err


def test_cache_key_depends_on_baskets_settings_and_source_code(runs, monkeypatch):
    run = runs[0]
    run_variants = [run, replace(run, train=run.test), replace(run, settings={"rng": 9})]
    cache_keys = {variant.cache_key for variant in run_variants}
    monkeypatch.setattr("repro.study.runs.compute_code_fingerprint", lambda: "edited")
    assert len(cache_keys | {run.cache_key}) == 4
