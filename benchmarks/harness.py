"""Side-by-side timing on one thread. Import this first: it sets the thread limits."""

import os
import platform
import subprocess
import sys
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

for name in "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS":
    os.environ[name] = "1"
os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"
os.environ["JAX_ENABLE_X64"] = "1"

# A process starts with the peak memory of its parent, so a small intermediate one measures it.
_MEASUREMENT_SCRIPT = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print("", time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def pin_to_one_core() -> None:
    """Restrict this process to one core, since XLA starts threads regardless of its flags."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def measure_best_times(
    *calls: Callable[[], object], round_count: int = 5, min_seconds: float = 0.1
) -> list[float]:
    """Return each call's best mean time in seconds, after a warm-up, in alternating rounds."""
    for call in calls:
        call()
    best_seconds = [float("inf")] * len(calls)
    for _ in range(round_count):
        for index, call in enumerate(calls):
            start, call_count = time.perf_counter(), 0
            while call_count == 0 or time.perf_counter() - start < min_seconds:
                call()
                call_count += 1
            best_seconds[index] = min(
                best_seconds[index], (time.perf_counter() - start) / call_count
            )
    return best_seconds


def run_python(*arguments: object, **environment: str) -> tuple[str, float, float]:
    """Run a new interpreter, and return its output, its seconds and its peak memory in MB."""
    call = [sys.executable, "-c", _MEASUREMENT_SCRIPT, sys.executable, *map(str, arguments)]
    stdout = subprocess.check_output(call, env=os.environ | environment, encoding="utf-8")
    output, seconds, kilobytes = stdout.rsplit(" ", 2)
    return output, float(seconds), int(kilobytes) / 1024


def format_duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def format_comparison(our_seconds: float, baseline_seconds: float) -> dict[str, str]:
    return {
        "ours": format_duration(our_seconds),
        "baseline": format_duration(baseline_seconds),
        "ratio": f"{baseline_seconds / our_seconds:.1f}×",
    }


def publish_tables(script: str, *sections: tuple[str, list[dict[str, Any]], str]) -> None:
    """Print (title, rows, note) tables, and write them to docs/performance.md."""
    import pandas as pd
    from llvmlite.binding import get_host_cpu_name
    from threadpoolctl import threadpool_info

    from repro.atomic_write import write_text
    from repro.study.tables import format_markdown

    path = Path(script).resolve()
    libraries = ", ".join(f"{n} {version(n)}" for n in ("numpy", "scipy", "numba", "jax", "dppy"))
    blas_architectures = {thread_pool.get("architecture") for thread_pool in threadpool_info()} - {
        None
    }
    text = f"`python benchmarks/{path.name}` with Python {platform.python_version()}, {libraries}; "
    text += f"{os.cpu_count()} cores of {platform.machine()} ({get_host_cpu_name()}), "
    text += f"BLAS kernels for {', '.join(blas_architectures)}.\n"
    for title, rows, note in sections:
        text += "\n#" + format_markdown(title, pd.DataFrame(rows), note)
    print(text)
    page, marker = path.parents[1] / "docs" / "performance.md", f"<!-- {path.name} -->\n"
    preceding_text, _, following_text = page.read_text(encoding="utf-8").split(marker)
    write_text(page, marker.join([preceding_text, text, following_text]))
