"""Running tasks in this process or in workers, with the same results in the same order."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from typing import Any, Generic, TypeVar, cast

from threadpoolctl import ThreadpoolController

from lmmcheck.errors import InputError, WorkerCrashError, format_value, locate_errors, parse_integer
from lmmcheck.parallel.local_executor import LocalPool
from lmmcheck.parallel.worker_pool import TaskLostError, WorkerPool, serialize_task
from lmmcheck.size_limits import MAX_JOB_COUNT

TaskResult = TypeVar("TaskResult")

# Workers take over a second to start, so work shorter than this is faster without them.
MIN_PARALLEL_SECONDS = 3.0
# Short tasks are submitted in batches of about this duration.
_BATCH_SECONDS = 0.15
_MAX_BATCH_SIZE = 16
# This bounds both the memory in use and the work that a crash can discard.
_PENDING_BATCHES_PER_WORKER = 4
_MAX_ATTEMPT_COUNT = 2

_logger = logging.getLogger("lmmcheck")


@dataclass(frozen=True)
class Task(Generic[TaskResult]):
    """`function` is called again if its worker dies, so it must commit nothing itself."""

    description: str  # prefixes the message of a WorkerCrashError
    function: Callable[[], TaskResult]


class Executor(AbstractContextManager["Executor"]):
    """Runs the tasks of one API call, on `pool` or else in `jobs` local processes.

    If both are None, tasks run in this process until the work is predicted to exceed
    `MIN_PARALLEL_SECONDS`, and then in one process for each core.
    """

    def __init__(
        self, jobs: int | None, *, pool: WorkerPool | None = None, preload: str | None = None
    ) -> None:
        self._jobs, self._pool, self._preload = jobs, pool, preload
        self._is_pool_in_use = pool is not None
        self._has_run_task = False
        self._worker_check: Callable[[], str | None] | None = None

    def __exit__(self, exception_type: type[BaseException] | None, *_: object) -> None:
        if self._pool:
            self._pool.close(kill_workers=exception_type is not None or not self._is_pool_in_use)

    def start_workers(self) -> None:
        """Start the processes if `jobs` is set, so that they load while the caller continues."""
        if self._pool is None and self._jobs and self._jobs > 1:
            self._pool = LocalPool(self._jobs, self._preload)

    def set_worker_check(self, check: Callable[[], str | None]) -> None:
        """Run `check` in a worker before any task is submitted.

        If it returns a reason why the worker's results could differ, all tasks run in this process.
        """
        self._worker_check = check

    def _verify_pool(self, pool: WorkerPool) -> bool:
        """Run the worker check once. If it fails, close `pool` and return False."""
        check, self._worker_check = self._worker_check, None
        if check is None:
            return True
        reason = _retry_task_in_isolation(pool, Task("Importing the user's modules", check))
        if reason is None:
            return True
        _logger.warning("%s Continuing without workers, as with jobs=1.", reason)
        self._jobs, self._pool = 1, None
        pool.close(kill_workers=True)
        return False

    def run_tasks(self, tasks: Iterable[Task[TaskResult]], task_count: int) -> Iterator[TaskResult]:
        """Yield the results in order. `tasks` is consumed lazily, and has `task_count` items."""
        task_iterator, elapsed_seconds, timed_count = iter(tasks), 0.0, 0
        for remaining_count in range(task_count, 0, -1):
            remaining_seconds = elapsed_seconds * remaining_count / max(timed_count, 1)
            is_long = max(elapsed_seconds, remaining_seconds) > MIN_PARALLEL_SECONDS
            if self._jobs is None and is_long:
                self._jobs = count_cores()
            if remaining_count > 1:
                self.start_workers()
            # A single task does not wait for workers that may still be loading.
            should_use_pool = remaining_count > 1 or self._is_pool_in_use
            if self._pool and should_use_pool and self._verify_pool(self._pool):
                self._is_pool_in_use = True
                yield from _run_in_pool(self._pool, task_iterator, remaining_count)
                return
            results, seconds = _run_batch([next(task_iterator)])
            # The first task's duration includes imports and cache misses.
            if self._has_run_task:
                elapsed_seconds += seconds
                timed_count += 1
            self._has_run_task = True
            yield from results


def create_executor(
    jobs: int | None, scheduler: str | None = None, *, preload: str | None = None
) -> Executor:
    """Validate the options `jobs` and `scheduler`, and return their executor.

    `preload` is a name such as "package:function", which each local worker imports on startup.
    """
    if scheduler is None:
        if jobs is not None:
            with locate_errors("jobs"):
                jobs = parse_integer(jobs, 1, MAX_JOB_COUNT)
        return Executor(jobs, preload=preload)
    if jobs is not None:
        raise InputError("jobs: A cluster has its own workers. Pass --jobs or --scheduler.")
    if not (isinstance(scheduler, str) and scheduler.strip()):
        raise InputError(
            f"scheduler: Expected an address like tcp://HOST:8786, got {format_value(scheduler)}."
        )
    from lmmcheck.parallel.dask_executor import DaskPool

    return Executor(None, pool=DaskPool(scheduler))


def count_cores() -> int:
    """The number of cores that this process may use, allowing for affinity and cgroup limits."""
    from joblib import cpu_count

    return int(cpu_count())


@cache
def _get_threadpool_controller() -> Any:
    return ThreadpoolController()


def run_single_threaded(function: Callable[[], TaskResult]) -> TaskResult:
    """Multithreaded BLAS sums in a different order, which would change the rounding errors."""
    with _get_threadpool_controller().limit(limits=1):
        return function()


def _run_batch(batch: Sequence[Task[TaskResult]]) -> tuple[list[TaskResult], float]:
    """Return the results and the elapsed seconds."""
    start_time = time.perf_counter()
    results = [run_single_threaded(task.function) for task in batch]
    return results, time.perf_counter() - start_time


def _submit_batch(pool: WorkerPool, batch: Sequence[Task[TaskResult]]) -> Any:
    return pool.submit_task(serialize_task(partial(_run_batch, batch)))


def _run_in_pool(
    pool: WorkerPool, tasks: Iterator[Task[TaskResult]], unsubmitted_count: int
) -> Iterator[TaskResult]:
    pending: deque[tuple[list[Task[TaskResult]], Any]] = deque()  # batches with their futures
    batch_size, is_retry = 1, False
    while unsubmitted_count or pending:
        max_pending_count = _PENDING_BATCHES_PER_WORKER * pool.count_workers()
        while unsubmitted_count and len(pending) < max_pending_count:
            # Batches shrink towards the end, so that the workers finish together.
            batch_size = max(min(batch_size, unsubmitted_count // max_pending_count), 1)
            batch = list(islice(tasks, batch_size))
            pending.append((batch, _submit_batch(pool, batch)))
            unsubmitted_count -= len(batch)
        batch, future = pending[0]
        try:
            results, seconds = pool.wait_for_result(future)
        except TaskLostError:
            if is_retry:  # Any batch that was running may be the cause of a repeated crash.
                for _ in range(min(pool.count_workers() + 1, len(pending))):
                    batch, _ = pending.popleft()
                    yield from (_retry_task_in_isolation(pool, task) for task in batch)
            # A crash discards every pending batch.
            pending = deque((batch, _submit_batch(pool, batch)) for batch, _ in pending)
            is_retry = not is_retry
            continue
        pending.popleft()
        is_retry = False
        batch_size = min(int(_BATCH_SECONDS * len(batch) / max(seconds, 1e-6)), _MAX_BATCH_SIZE)
        yield from results


def _retry_task_in_isolation(pool: WorkerPool, task: Task[TaskResult]) -> TaskResult:
    """No other task is running, so a repeated crash is attributable to `task`."""
    for _ in range(_MAX_ATTEMPT_COUNT):
        try:
            results, _ = pool.wait_for_result(_submit_batch(pool, [task]))
        except TaskLostError:
            continue
        return cast(TaskResult, results[0])
    raise WorkerCrashError(
        f"{task.description}: The worker process crashed on every attempt at this task. If it ran "
        "out of memory, use fewer workers or a smaller design. Otherwise --jobs 1 shows the cause."
    )
