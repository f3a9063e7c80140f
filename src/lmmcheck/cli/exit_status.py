"""The exit statuses of every command."""

from enum import IntEnum

from lmmcheck.errors import (
    BackendError,
    InputError,
    LmmcheckError,
    StorageError,
    WorkerCrashError,
)


class ExitStatus(IntEnum):
    SUCCESS = 0
    CHECK_FAILED = 1
    INVALID_INPUT = 2
    WORKER_FAILURE = 3
    STORAGE_FAILURE = 4
    BACKEND_FAILURE = 5
    INTERNAL_ERROR = 70  # EX_SOFTWARE in sysexits.h
    # A shell reports 128 + the number of the signal that ends a program.
    INTERRUPTED = 130
    BROKEN_PIPE = 141


_STATUS_BY_ERROR_TYPE = {
    InputError: ExitStatus.INVALID_INPUT,
    WorkerCrashError: ExitStatus.WORKER_FAILURE,
    StorageError: ExitStatus.STORAGE_FAILURE,
    BackendError: ExitStatus.BACKEND_FAILURE,
}


def get_error_status(error: LmmcheckError) -> ExitStatus:
    for error_type, status in _STATUS_BY_ERROR_TYPE.items():
        if isinstance(error, error_type):
            return status
    return ExitStatus.INTERNAL_ERROR
