"""The interface that local workers and a Dask cluster both implement."""

import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from lmmcheck.errors import InputError

POLL_SECONDS = 1


class TaskLostError(Exception):
    """A worker died before the task finished. The pool still accepts tasks."""


class WorkerPool(ABC):
    @abstractmethod
    def count_workers(self) -> int: ...

    @abstractmethod
    def submit_task(self, serialized_task: bytes) -> Any:
        """Start a task from `serialize_task`, and return its future."""

    @abstractmethod
    def wait_for_result(self, future: Any) -> Any:
        """Return the task's result, or raise its exception or `TaskLostError`."""

    @abstractmethod
    def close(self, *, kill_workers: bool) -> None:
        """Release the workers. With `kill_workers`, do not wait for pending tasks."""


def serialize_task(function: Callable[[], object]) -> bytes:
    """Pickle `function`. Dask neither searches bytes for keys nor loads them on its scheduler."""
    import cloudpickle

    try:
        return bytes(cloudpickle.dumps(function))
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(
            f"A user-defined function cannot be sent to a worker: {error}. Set jobs=1."
        ) from None


def run_serialized_task(serialized_task: bytes) -> object:
    return pickle.loads(serialized_task)()
