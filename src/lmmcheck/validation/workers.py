"""Distribution of a run's work items over the workers of an executor."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

from lmmcheck.backends import Backend
from lmmcheck.parallel import Executor, Task
from lmmcheck.validation.cases.drawing import use_temporary_hypothesis_home
from lmmcheck.validation.fitter import Fitter

ItemResult = TypeVar("ItemResult")


@dataclass
class WorkerContext:
    """The state that the work items of one task share."""

    fitter: Fitter
    shrink_seconds_per_failure: float
    remaining_shrink_seconds: float

    @property
    def shrink_seconds(self) -> float:
        """The time limit for shrinking the next failure."""
        return max(0.0, min(self.shrink_seconds_per_failure, self.remaining_shrink_seconds))


WorkItem = Callable[[WorkerContext], ItemResult]


@dataclass(frozen=True)
class _TaskOutput(Generic[ItemResult]):
    results: list[ItemResult]
    # A worker has a copy of the backend, so these attributes are sent back to the parent.
    backend_version: str
    unrecognized_fields: frozenset[str]


@dataclass(frozen=True)
class WorkDistributor:
    """Assigns work items round-robin to one task per worker, which starts the backend once."""

    executor: Executor
    worker_count: int
    backend: Backend
    shrink_seconds_per_failure: float

    def run_items(
        self, items: Sequence[WorkItem[ItemResult]], shrinkable_failure_count: int = 1
    ) -> list[ItemResult]:
        """Return the results in the order of `items`.

        Each task shrinks for at most as long as `shrinkable_failure_count` failures may take.
        """
        task_count = min(self.worker_count, len(items))
        run_task = partial(
            _run_items, self.backend, self.shrink_seconds_per_failure, shrinkable_failure_count
        )
        tasks = [
            Task(
                f"Part {index + 1} of {task_count} of the checks on {self.backend.name}",
                partial(run_task, items[index::task_count]),
            )
            for index in range(task_count)
        ]
        outputs = list(self.executor.run_tasks(tasks, task_count))
        for output in outputs:
            self.backend.unrecognized_fields |= output.unrecognized_fields
            if output.backend_version != Backend.version:
                self.backend.version = output.backend_version
        return [
            outputs[index % task_count].results[index // task_count] for index in range(len(items))
        ]


def _run_items(
    backend: Backend,
    shrink_seconds: float,
    shrinkable_failure_count: int,
    items: Sequence[WorkItem[ItemResult]],
) -> _TaskOutput[ItemResult]:
    with backend, use_temporary_hypothesis_home():
        total_shrink_seconds = shrinkable_failure_count * shrink_seconds
        context = WorkerContext(Fitter(backend), shrink_seconds, total_shrink_seconds)
        results = [item(context) for item in items]
        return _TaskOutput(results, backend.version, backend.unrecognized_fields)
