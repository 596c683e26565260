"""Parallel execution of independent tasks, on local processes or on a Dask cluster."""

from collections.abc import Callable, Generator, Mapping
from contextlib import closing

from joblib import delayed, effective_n_jobs
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from repro.resource_limits import create_parallel

type Task[T] = Callable[[], T]

# A batch system may take minutes to start the first worker.
_WORKER_TIMEOUT_SECONDS = 600


def execute_tasks[T](
    tasks: Mapping[int, Task[T]],
    title: str,
    jobs: int,
    bytes_per_task: float,
    scheduler: str | None = None,
    completed_count: int = 0,
) -> Generator[tuple[int, T]]:
    """Call each of ``tasks``, and yield its index and its result in order of completion.

    The tasks run on the Dask cluster at ``scheduler`` if that is given. Otherwise they run on up to
    ``jobs`` local processes, as many as fit in memory at ``bytes_per_task``. If stderr is a
    terminal, it shows a progress bar labeled ``title`` that starts at ``completed_count``.
    """
    if not tasks:
        return
    console = create_stderr_console()
    if scheduler:
        indexed_results = _execute_on_cluster(tasks, scheduler, console)
    else:
        indexed_results = _execute_locally(tasks, jobs, bytes_per_task)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with (
        closing(indexed_results),
        Progress(*columns, console=console, disable=not console.is_terminal) as progress,
    ):
        total_count = completed_count + len(tasks)
        progress_bar = progress.add_task(title, total=total_count, completed=completed_count)
        for indexed_result in indexed_results:
            yield indexed_result
            progress.advance(progress_bar)


def create_stderr_console() -> Console:
    return Console(stderr=True, highlight=False)


def _call_task[T](index: int, task: Task[T]) -> tuple[int, T]:
    return index, task()


def _execute_locally[T](
    tasks: Mapping[int, Task[T]], jobs: int, bytes_per_task: float
) -> Generator[tuple[int, T]]:
    """Use joblib, which runs the tasks in the calling process if there is only one worker."""
    worker_count = min(effective_n_jobs(jobs), len(tasks))
    worker_pool = create_parallel(
        worker_count, bytes_per_task, return_as="generator_unordered", max_nbytes=None
    )
    yield from worker_pool(delayed(_call_task)(index, task) for index, task in tasks.items())


def _execute_on_cluster[T](
    tasks: Mapping[int, Task[T]], scheduler: str, console: Console
) -> Generator[tuple[int, T]]:
    """Use Dask directly, since joblib runs tasks on the client if there is one worker thread."""
    try:
        from distributed import Client, as_completed
        from distributed.exceptions import WorkerStartTimeoutError
    except ImportError:
        raise ValueError(
            f"--scheduler {scheduler} requires the package 'distributed' (Dask), which is not "
            "installed; in the checkout, run pip install '.[cluster]'"
        ) from None
    with Client(scheduler, timeout=10, set_as_default=False) as client:
        if not client.nthreads():
            console.print(f"Waiting up to {_WORKER_TIMEOUT_SECONDS} seconds for a worker to join")
        try:
            client.wait_for_workers(1, timeout=_WORKER_TIMEOUT_SECONDS)
        except WorkerStartTimeoutError:
            raise ValueError(
                f"--scheduler {scheduler} must have at least 1 worker, but has no workers after "
                f"{_WORKER_TIMEOUT_SECONDS} seconds"
            ) from None
        futures = [
            client.submit(_call_task, index, task, pure=False) for index, task in tasks.items()
        ]
        for future in as_completed(futures, loop=client.loop):
            yield future.result()
