"""Worker processes on this machine, managed by loky.

Tasks and results are exchanged as temporary files, and loky's pipes carry only their paths. A path
is written atomically, whereas loky hangs if a worker dies in the middle of a long message.

This module imports no numerical library, so workers can start before the parent has loaded any.
"""

import gc
import os
import pickle
import shutil
import signal
import sys
import tempfile
import threading
import traceback
import warnings
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Future, wait
from contextlib import contextmanager, suppress
from multiprocessing import Pipe, connection, resource_tracker
from pathlib import Path
from pkgutil import resolve_name
from typing import Any
from uuid import uuid4

from lmmcheck.errors import StorageError
from lmmcheck.parallel.worker_pool import (
    POLL_SECONDS,
    TaskLostError,
    WorkerPool,
    run_serialized_task,
)

_THREAD_COUNT_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


class WorkerTraceback(Exception):
    """The formatted traceback of a task's exception, which pickling would discard."""


class LocalPool(WorkerPool):
    """New processes for one API call, so that none has an outdated copy of a user's module."""

    def __init__(self, worker_count: int, preload: str | None = None) -> None:
        self._worker_count, self._preload = worker_count, preload
        # loky replaces a worker whose memory has grown by 300 MB, and loses no task in doing so.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs", UserWarning)
        self._start_workers()

    def _start_workers(self) -> None:
        from joblib.externals.loky import ProcessPoolExecutor

        with _translate_os_errors():
            self._directory = Path(tempfile.mkdtemp(prefix="lmmcheck-"))
        # Nothing is sent on this pipe. Workers read end-of-file once the parent closes it or dies.
        self._shutdown_reader, self._shutdown_writer = Pipe(duplex=False)
        self._executor = ProcessPoolExecutor(
            self._worker_count,
            initializer=_initialize_worker,
            initargs=(self._shutdown_reader, self._directory, self._preload),
            env=dict.fromkeys(_THREAD_COUNT_VARIABLES, "1"),
        )
        with _block_sigint():
            self._executor.submit(int)  # loky starts every process on the first submission.

    def count_workers(self) -> int:
        return self._worker_count

    def submit_task(self, serialized_task: bytes) -> Any:
        path = self._directory / uuid4().hex
        with _translate_os_errors():
            path.write_bytes(serialized_task)
        try:
            with _block_sigint():
                return self._executor.submit(_run_task_file, path)
        except BrokenExecutor as error:
            failed_future: Future[Path] = Future()
            failed_future.set_exception(error)
            return failed_future

    def wait_for_result(self, future: Any) -> Any:
        # On Windows, Ctrl-C does not interrupt a wait that has no timeout.
        while not wait([future], POLL_SECONDS).done:
            pass
        try:
            path = future.result()
        except BrokenExecutor:
            self.close(kill_workers=True)
            self._start_workers()
            raise TaskLostError from None
        with _translate_os_errors():
            content = path.read_bytes()
            path.unlink()
        result, traceback_text = pickle.loads(content)
        if traceback_text:
            raise result from WorkerTraceback(traceback_text)
        return result

    def close(self, *, kill_workers: bool) -> None:
        if kill_workers:
            self._shutdown_writer.close()
        self._executor.shutdown()
        self._shutdown_writer.close()
        self._shutdown_reader.close()
        shutil.rmtree(self._directory, ignore_errors=True)


def _run_task_file(path: Path) -> Path:
    """Replace the task in `path` by its result and None, or by its exception and traceback."""
    import cloudpickle

    with _translate_os_errors():
        serialized_task = path.read_bytes()
    try:
        content = cloudpickle.dumps((run_serialized_task(serialized_task), None))
    except Exception as error:
        content = _serialize_exception(error)
    with _translate_os_errors():
        path.write_bytes(content)
    return path


def _serialize_exception(error: Exception) -> bytes:
    """An exception that pickle cannot reconstruct becomes a RuntimeError that quotes it."""
    import cloudpickle

    traceback_text = "".join(traceback.format_exception(error))
    try:
        content: bytes = cloudpickle.dumps((error, traceback_text))
        pickle.loads(content)
    except Exception:
        return pickle.dumps((RuntimeError(repr(error)), traceback_text))
    return content


@contextmanager
def _translate_os_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(
            f"Cannot exchange temporary files with the workers: {error}. Set TMPDIR to a "
            "writable directory with free space, or use --jobs 1."
        ) from None


@contextmanager
def _block_sigint() -> Iterator[None]:
    """A worker started in this context inherits the signal mask, so it ignores Ctrl-C at once."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # Starting the tracker unblocks SIGINT.
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


def _initialize_worker(
    shutdown_reader: connection.Connection, directory: Path, preload: str | None
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.
    threading.Thread(
        target=_exit_with_parent, args=(shutdown_reader, directory), daemon=True
    ).start()
    if preload:
        resolve_name(preload)
    gc.freeze()  # Later collections, including the one at exit, skip the imported libraries.


def _exit_with_parent(shutdown_reader: connection.Connection, directory: Path) -> None:
    """At end-of-file, kill this worker's subprocesses, remove `directory` and exit."""
    import psutil

    with suppress(EOFError, OSError):
        shutdown_reader.recv_bytes()
    try:
        for subprocess in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                subprocess.kill()
        shutil.rmtree(directory, ignore_errors=True)
    finally:
        os._exit(1)
