"""A long-lived subprocess that responds to each line of JSON with another."""

import json
import os
import shutil
import subprocess
import time
import weakref
from collections import Counter, deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Thread
from typing import IO

import psutil

from lmmcheck.backends.records.schema import (
    STDERR_HINT,
    ProgramErrorKind,
    build_error_response,
    format_truncated_repr,
)
from lmmcheck.errors import BackendError
from lmmcheck.model import RecordFields

# A line that is not JSON may be the only output, so the wait after it is shortened to this.
_STRAY_OUTPUT_TIMEOUT_SECONDS = 5.0
_EXIT_TIMEOUT_SECONDS = 1.0
_STDERR_TAIL_LINE_COUNT = 3
# A program that has never responded is not restarted after this many. The failure limit is high,
# because a program that crashes on unsupported models must still reach a supported one.
_MAX_TIMEOUT_COUNT, _MAX_FAILURE_COUNT = 5, 60
_NOT_FLUSHED_MESSAGE = (
    "The program answers only once its input ends. Flush its output after each line."
)
# Fits run in parallel, and results must not depend on how a sum is split among threads.
_SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1"
)


class SubprocessServer:
    """The process starts at the first request, and restarts after a crash or a timeout."""

    def __init__(
        self, command: Sequence[str], timeout: float, environment: Mapping[str, str] | None = None
    ) -> None:
        self.command, self.timeout, self.environment = list(command), timeout, environment or {}
        self._process: _ServerProcess | None = None
        self._has_responded = False
        self._failure_counts: Counter[ProgramErrorKind] = Counter()
        self._permanent_error: RecordFields | None = None

    def __reduce__(self) -> tuple[object, ...]:
        """An unpickled copy, such as a worker's, starts a separate process."""
        return SubprocessServer, (self.command, self.timeout, self.environment)

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.owner_pid == os.getpid()

    def send_request(
        self, request: Mapping[str, object], timeout: float | None = None
    ) -> RecordFields:
        if self._permanent_error:
            return self._permanent_error
        line = json.dumps(request).encode() + b"\n"
        if self._process is None or not self.is_running:
            try:
                self._process = _ServerProcess(self.command, self.environment)
            except OSError as error:
                return build_error_response("crash", f"The program did not start: {error}.")
        try:
            response = self._process.exchange_messages(line, timeout or self.timeout)
        except BaseException as error:  # After Ctrl-C too, a late response would be mismatched.
            process, self._process = self._process, None
            try:
                if isinstance(error, _ProtocolError):
                    return self._handle_failure(process, error.kind, str(error))
                raise
            finally:
                process.kill()
        self._has_responded = True
        return response

    def _handle_failure(
        self, process: "_ServerProcess", kind: ProgramErrorKind, reason: str
    ) -> RecordFields:
        """Make the error permanent if the program never responds, to avoid a wait on each case."""
        if not self._has_responded:
            self._failure_counts[kind] += 1
            failure_count, is_timeout = self._failure_counts[kind], kind == "timeout"
            if is_timeout and failure_count > 1 and process.has_response_after_eof():
                self._permanent_error = build_error_response(kind, _NOT_FLUSHED_MESSAGE)
            elif failure_count >= (_MAX_TIMEOUT_COUNT if is_timeout else _MAX_FAILURE_COUNT):
                self._permanent_error = build_error_response(kind, reason)
        return self._permanent_error or build_error_response(kind, reason)

    def close(self) -> None:
        if self._process is not None and self.is_running:
            self._process.shut_down()
        self._process = None


class _ProtocolError(BackendError):
    """The process is unusable, and must be restarted."""

    def __init__(self, kind: ProgramErrorKind, reason: str) -> None:
        super().__init__(reason)
        self.kind = kind


class _ServerProcess:
    """Each pipe has a thread, so that no program can block the caller by not reading or writing."""

    def __init__(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        self.owner_pid = os.getpid()
        self.child = child = subprocess.Popen(
            # On Windows, Popen searches Python's directory before PATH, and ignores .bat and .cmd.
            [shutil.which(command[0]) or command[0], *command[1:]],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**_SINGLE_THREAD_ENVIRONMENT, **os.environ, **environment},
        )
        self.requests: SimpleQueue[bytes | None] = SimpleQueue()
        self.lines: SimpleQueue[str | None] = SimpleQueue()
        self.stderr_tail: deque[str] = deque(maxlen=_STDERR_TAIL_LINE_COUNT)
        self.stderr_reader = Thread(
            target=_read_stderr, args=(child.stderr, self.stderr_tail), daemon=True
        )
        self.stderr_reader.start()
        Thread(target=_write_requests, args=(child.stdin, self.requests), daemon=True).start()
        Thread(target=_read_stdout, args=(child.stdout, self.lines), daemon=True).start()
        self.kill = weakref.finalize(self, _kill_tree, child, self.requests, self.owner_pid)

    def exchange_messages(self, request: bytes, timeout: float) -> RecordFields:
        if not self.lines.empty():
            if (extra_line := self.lines.get()) is None:
                raise _ProtocolError("crash", self._describe_exit())
            reason = f"The program wrote {format_truncated_repr(extra_line)} after its last answer."
            raise _ProtocolError("stray output", reason)
        self.requests.put(request)
        deadline, stray_output_reason = time.monotonic() + timeout, None
        while (remaining_seconds := deadline - time.monotonic()) > 0:
            try:
                line = self.lines.get(timeout=remaining_seconds)
            except Empty:
                break
            if line is None:
                raise _ProtocolError("crash", self._describe_exit())
            if (response := _parse_json_object(line)) is not None:
                if stray_output_reason is None:
                    return response
                return build_error_response("stray output", f"{stray_output_reason} {STDERR_HINT}")
            if stray_output_reason is None:
                stray_output_reason = (
                    f"The program wrote {format_truncated_repr(line)}, which is not a JSON object."
                )
                deadline = min(deadline, time.monotonic() + _STRAY_OUTPUT_TIMEOUT_SECONDS)
            if line.startswith("{"):
                raise _ProtocolError("malformed reply", stray_output_reason)
        if stray_output_reason:
            raise _ProtocolError("stray output", stray_output_reason)
        raise _ProtocolError("timeout", f"The program gave no answer in {timeout:g} s.")

    def has_response_after_eof(self) -> bool:
        self.requests.put(None)
        with suppress(Empty):
            return self.lines.get(timeout=_EXIT_TIMEOUT_SECONDS) is not None
        return False

    def shut_down(self) -> None:
        """Close standard input, so that the program can exit cleanly before it is killed."""
        self.requests.put(None)
        with suppress(subprocess.TimeoutExpired):
            self.child.wait(_EXIT_TIMEOUT_SECONDS)
        self.kill()

    def _describe_exit(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self.child.wait(_EXIT_TIMEOUT_SECONDS)
        self.stderr_reader.join(_EXIT_TIMEOUT_SECONDS)
        status = self.child.returncode
        description = "The program closed its output."
        if status is not None:
            description = f"The program ended with status {status}."
        if stderr_text := " ".join(self.stderr_tail):
            description += f" It last wrote {format_truncated_repr(stderr_text)}."
        return description


def _parse_json_object(line: str) -> RecordFields | None:
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _write_requests(pipe: IO[bytes], requests: "SimpleQueue[bytes | None]") -> None:
    with suppress(OSError), pipe:
        for request in iter(requests.get, None):
            pipe.write(request)
            pipe.flush()


def _read_stdout(pipe: IO[bytes], lines: "SimpleQueue[str | None]") -> None:
    with pipe:
        for line in filter(None, map(bytes.strip, pipe)):
            lines.put(line.decode(errors="replace"))
    lines.put(None)


def _read_stderr(pipe: IO[bytes], tail: "deque[str]") -> None:
    with pipe:
        tail.extend(line.decode(errors="replace").strip() for line in pipe)


def _kill_tree(
    child: "subprocess.Popen[bytes]", requests: "SimpleQueue[bytes | None]", owner_pid: int
) -> None:
    if owner_pid != os.getpid():
        return
    requests.put(None)
    if child.poll() is None:
        with suppress(psutil.NoSuchProcess):
            for descendant in psutil.Process(child.pid).children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    descendant.kill()
        child.kill()
        child.wait()
