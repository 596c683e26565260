"""Memory limits from cgroups and Slurm, and the worker counts that follow from them."""

import pytest

import repro
from repro import resource_limits
from repro.atomic_write import write_text


@pytest.mark.parametrize(
    ("process_cgroups", "limit_path"),
    [
        ("0::/", "memory.max"),
        ("0::/slurm/job/step", "slurm/job/memory.max"),
        ("5:cpu:/a\n4:memory:/docker/abc", "memory/memory.limit_in_bytes"),
    ],
)
def test_get_memory_limit_reads_cgroup_limit(tmp_path, monkeypatch, process_cgroups, limit_path):
    monkeypatch.setattr(resource_limits, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(resource_limits, "_PROCESS_CGROUP_FILE", tmp_path / "cgroup")
    (tmp_path / "cgroup").write_text(process_cgroups)
    write_text(tmp_path / "slurm/job/step/memory.max", "max\n")
    write_text(tmp_path / limit_path, "600000000\n")
    assert resource_limits.get_memory_limit() == 6e8
    with pytest.raises(ValueError, match=r"0.2 GB \(a third of this job's memory\)"):
        repro.fit(repro.Baskets([[0]], items=range(1000)))


def test_create_parallel_limits_worker_count_by_slurm_memory(monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "500")
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "4")
    assert resource_limits.get_memory_limit() == 2000 * 2**20
    worker_counts = [
        resource_limits.create_parallel(4, bytes_per_task).n_jobs
        for bytes_per_task in (1e6, 3e8, 6e8)
    ]
    assert worker_counts == [4, 2, 1]
