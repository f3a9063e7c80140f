"""The workers of a Dask cluster. They exchange bytes with the parent, and need no shared disk."""

import logging
import math
import threading
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from lmmcheck.errors import InputError, WorkerCrashError
from lmmcheck.parallel.software_versions import get_software_versions
from lmmcheck.parallel.worker_pool import (
    POLL_SECONDS,
    TaskLostError,
    WorkerPool,
    run_serialized_task,
)

CONNECT_TIMEOUT_SECONDS = 3
# Long enough for a cluster to start or replace its workers.
NO_WORKERS_TIMEOUT_SECONDS = 120

# The threads of one worker would share its cached scenario and its BLAS thread limit.
_TASK_LOCK = threading.Lock()


class DaskPool(WorkerPool):
    def __init__(self, address: str) -> None:
        if find_spec("distributed") is None:
            raise InputError("scheduler: This option requires Dask. Run pip install distributed.")
        from distributed import Client
        from distributed.comm.addressing import get_address_host_port

        self._location = f"scheduler {address!r}"
        self._worker_count, self._last_count_time = 1, -math.inf
        try:
            get_address_host_port(address)  # Client logs a traceback for a malformed address.
            self._client: Any = Client(
                address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError):
            raise InputError(
                f"{self._location}: Cannot connect to a Dask scheduler at this address. Start one "
                "with 'dask scheduler', and pass the address it prints, such as tcp://HOST:8786."
            ) from None
        with self._translate_connection_errors():
            spec_by_worker = self._client.run(find_spec, "lmmcheck")
        for worker, module_spec in spec_by_worker.items():
            if module_spec is None:
                self._client.close()
                raise InputError(f"{self._location}: Worker {worker} lacks lmmcheck. Install it.")

    @contextmanager
    def _translate_connection_errors(self) -> Iterator[None]:
        from distributed.client import ClosedClientError
        from distributed.comm import CommClosedError

        try:
            yield
        except (CancelledError, ClosedClientError, CommClosedError):
            raise WorkerCrashError(
                f"{self._location}: The connection was lost. Restart the cluster and rerun."
            ) from None

    def count_workers(self) -> int:
        """Cached for `POLL_SECONDS`, since a request for each task would limit throughput."""
        if time.monotonic() - self._last_count_time > POLL_SECONDS:
            with self._translate_connection_errors():
                self._worker_count = max(len(self._client.nthreads()), 1)
            self._last_count_time = time.monotonic()
        return self._worker_count

    def submit_task(self, serialized_task: bytes) -> Any:
        with self._translate_connection_errors():
            return self._client.submit(
                _run_on_worker, serialized_task, get_software_versions(), pure=False
            )

    def wait_for_result(self, future: Any) -> Any:
        """Dask reschedules a dead worker's tasks, but has no timeout if no worker remains."""
        from distributed import KilledWorker

        last_worker_time, timeout_seconds = time.monotonic(), POLL_SECONDS
        with self._translate_connection_errors():
            while time.monotonic() - last_worker_time < NO_WORKERS_TIMEOUT_SECONDS:
                try:
                    return future.result(timeout=timeout_seconds)
                except KilledWorker:
                    raise TaskLostError from None
                except TimeoutError:
                    if future.status == "error" and isinstance(future.exception(), TimeoutError):
                        raise  # The task itself raised it.
                    if self._client.nthreads():
                        last_worker_time = time.monotonic()
                    # Transferring a large result can take longer than `POLL_SECONDS`.
                    timeout_seconds = NO_WORKERS_TIMEOUT_SECONDS if future.done() else POLL_SECONDS
        raise WorkerCrashError(
            f"{self._location}: The cluster has had no workers for {NO_WORKERS_TIMEOUT_SECONDS} "
            "seconds. Start some with 'dask worker', and check their logs if they crashed."
        )

    def close(self, *, kill_workers: bool) -> None:
        """The workers belong to the cluster, so only the client is closed."""
        # A client that is closed while it reconnects logs a traceback.
        logger = logging.getLogger("distributed.client")
        was_disabled = logger.disabled
        logger.disabled = True
        try:
            self._client.close()
        finally:
            logger.disabled = was_disabled


def _run_on_worker(serialized_task: bytes, expected_versions: dict[str, str]) -> object:
    for name, version in get_software_versions().items():
        if version != expected_versions.get(name):
            raise InputError(
                f"scheduler: A worker has {name} {version}, and this machine "
                f"{expected_versions.get(name)}. Install one version on both, and restart the "
                "workers."
            )
    with _TASK_LOCK:
        return run_serialized_task(serialized_task)
