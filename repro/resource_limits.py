"""The memory limit of this process or its batch job, and worker pools that respect it."""

import numbers
import os
import signal
import sys
from functools import cache
from pathlib import Path
from typing import Any

import psutil
lazy from joblib import Parallel, effective_n_jobs
lazy from threadpoolctl import ThreadpoolController

_CGROUP_ROOT = Path("/sys/fs/cgroup")
_PROCESS_CGROUP_FILE = Path("/proc/self/cgroup")
# The memory of a Python process with NumPy, SciPy and the compiled code loaded.
_PROCESS_BYTES = 2.5e8


def get_memory_limit() -> float:
    """Return the minimum in bytes of physical memory and the cgroup, Slurm and ulimit limits."""
    limits = [psutil.virtual_memory().total, *_read_cgroup_limits(), *_read_slurm_limits()]
    if sys.platform == "linux":
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
    return float(min(limit for limit in limits if limit > 0))  # 0 and −1 mean no limit


def get_array_memory_limit() -> float:
    """Return the bytes available for the large arrays of all workers together.

    It is only a third of the memory limit, because memory estimates are approximate.
    """
    return get_memory_limit() / 3


def get_worker_count(jobs: int) -> int:
    """Return the worker count for ``jobs``. As in joblib, −1 means all available cores."""
    if jobs == 1:
        return 1
    if not isinstance(jobs, numbers.Integral) or jobs == 0:
        raise ValueError(f"jobs must be a positive integer, or -1 for all cores, got {jobs!r}")
    return int(effective_n_jobs(jobs))


def create_parallel(jobs: int, bytes_per_task: float, **options: Any) -> Any:
    """Return a ``joblib.Parallel`` with up to ``jobs`` processes, as many as fit in memory."""
    worker_count = get_worker_count(jobs)
    if worker_count > 1:
        array_limit = get_array_memory_limit()
        max_workers = min(array_limit / (bytes_per_task + 1), 2 * array_limit / _PROCESS_BYTES)
        worker_count = max(1, int(min(worker_count, max_workers)))
    # A terminal sends SIGINT to the workers too. They ignore it, and the parent terminates them.
    return Parallel(
        worker_count, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN), **options
    )


def limit_blas_threads(thread_count: int | None) -> Any:
    """Return a context in which BLAS has ``thread_count`` threads. None keeps the current count."""
    return _get_thread_controller().limit(limits=thread_count)


@cache
def _get_thread_controller() -> ThreadpoolController:
    return ThreadpoolController()


def _read_cgroup_limits() -> list[int]:
    """Return the memory limits of this process's cgroups and of all their ancestors.

    Slurm sets the limit on the job's cgroup, and runs each step in a descendant of it.
    """
    if not _PROCESS_CGROUP_FILE.exists():
        return []
    limit_paths = []
    for line in _PROCESS_CGROUP_FILE.read_text().splitlines():
        _, controllers, cgroup_name = line.split(":", 2)
        cgroup = Path(cgroup_name.lstrip("/"))
        for ancestor in cgroup, *cgroup.parents:
            if not controllers:  # cgroup v2
                limit_paths.append(_CGROUP_ROOT / ancestor / "memory.max")
            elif "memory" in controllers.split(","):
                limit_paths.append(_CGROUP_ROOT / "memory" / ancestor / "memory.limit_in_bytes")
    values = [path.read_text().strip() for path in limit_paths if os.access(path, os.R_OK)]
    return [int(value) for value in values if value.isdecimal()]


def _read_slurm_limits() -> list[int]:
    """Return Slurm's memory limits in bytes, for clusters that enforce them without cgroups."""
    variable_names = "SLURM_MEM_PER_NODE", "SLURM_MEM_PER_CPU", "SLURM_CPUS_ON_NODE"
    values = [os.environ.get(name, "") for name in variable_names]
    mib_per_node, mib_per_cpu, cpu_count = (
        int(value) if value.isdecimal() else 0 for value in values
    )
    return [mib_per_node * 2**20, mib_per_cpu * cpu_count * 2**20]
