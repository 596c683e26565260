"""Resumable execution of a study's runs: each result is saved as soon as its run completes."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from repro.study.executor import Task, create_stderr_console, execute_tasks
from repro.study.runs import RunResult, RunSpec, execute_run

# Without a terminal there is no progress bar, so about this many progress lines are printed.
_PROGRESS_LINE_COUNT = 5


def execute_resumable_runs(
    runs: Sequence[RunSpec], title: str, resume_directory: Path, jobs: int, scheduler: str | None
) -> list[RunResult]:
    """Return the results of ``runs`` in order. Each row starts with the ``tags`` of its run.

    A run whose result is already in ``resume_directory`` is not repeated.
    """
    path_stems = [resume_directory / run.cache_key for run in runs]
    results = {
        index: saved_result
        for index, path_stem in enumerate(path_stems)
        if (saved_result := RunResult.load_checkpoint(path_stem))
    }
    pending_runs = {index: run for index, run in enumerate(runs) if index not in results}
    console = create_stderr_console()
    console.print(f"{title}: {len(runs)} runs, {len(results)} already done")

    tasks = _create_tasks(pending_runs, jobs, scheduler)
    # The memory limit of this process does not apply to the workers of a cluster.
    local_runs = () if scheduler else pending_runs.values()
    bytes_per_task = max((run.estimate_memory() for run in local_runs), default=0.0)
    progress_interval = max(len(runs) // _PROGRESS_LINE_COUNT, 1)
    new_results = execute_tasks(tasks, title, jobs, bytes_per_task, scheduler, len(results))
    with closing(new_results):
        for index, result in new_results:
            result.save_checkpoint(path_stems[index])
            results[index] = result
            if not console.is_terminal and len(results) % progress_interval == 0:
                console.print(f"  {len(results)}/{len(runs)}")
    return [
        replace(results[index], row=run.tags | results[index].row) for index, run in enumerate(runs)
    ]


def _create_tasks(
    runs: Mapping[int, RunSpec], jobs: int, scheduler: str | None
) -> dict[int, Task[RunResult]]:
    # A single local run gets all ``jobs``, so that a model selection can parallelize its fits.
    jobs_per_run = jobs if len(runs) == 1 and not scheduler else 1
    return {index: partial(execute_run, run, jobs_per_run) for index, run in runs.items()}
