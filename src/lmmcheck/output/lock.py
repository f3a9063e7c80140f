"""The lock that lets only one run at a time use an output directory."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lmmcheck.errors import InputError, StorageError

LOCK_NAME = ".replicates.lock"  # Version 0.2.0 locks a file of this name.


@contextmanager
def lock_output_directory(output_directory: Path | None) -> Iterator[None]:
    """The lock is reentrant. The operating system releases it however the process ends."""
    if output_directory is None:
        yield
        return
    from filelock import FileLock, Timeout

    lock = FileLock(output_directory.resolve() / LOCK_NAME, blocking=False, is_singleton=True)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(
            f"Another run is using {str(output_directory)!r}. Wait for it, or give --out "
            "another directory."
        ) from None
    except OSError as error:
        raise StorageError(
            f"Cannot lock {lock.lock_file!r}: {error.strerror or error}. Set --out to another "
            "directory."
        ) from None
    try:
        yield
    finally:
        lock.release()
