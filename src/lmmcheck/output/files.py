"""Writing files atomically, and never over a file that lmmcheck did not write.

A file is *owned* if the manifest lists its content under its name or, where its name is not listed,
if it has the signature of lmmcheck's output. Only owned files are replaced or deleted. A new
manifest starts with the data files of a report that is already in its directory.

An output directory belongs to one command, and every other command is rejected.
"""

import errno
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile

from lmmcheck.errors import InputError, StorageError
from lmmcheck.output.lock import LOCK_NAME, lock_output_directory
from lmmcheck.output.manifest import (
    MANIFEST_NAME,
    compute_file_digest,
    read_command,
    read_file_entries,
    record_command,
    record_files,
)
from lmmcheck.output.signatures import find_report_data_files, has_signature, infer_command

REPORT_FILE_NAMES = ("report.html", "report.md", "result.json")
# Any other OSError means that the path is unsuitable, which is an input error.
_STORAGE_ERROR_NUMBERS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)


def prepare_output_directory(
    path: str | os.PathLike[str],
    extra_file_names: Iterable[str] = (),
    *,
    command: str,
) -> Path:
    """Create the directory and assign it to `command`. Call this before a long computation.

    Raises InputError if another run is using the directory, if it has another command's output, or
    if writing the report or `extra_file_names` would replace a file that is not owned.
    """
    directory = create_writable_directory(path)
    # A run that has written nothing yet is recognised only by its lock.
    lockable_directory = directory if (directory / LOCK_NAME).exists() else None
    with lock_output_directory(lockable_directory), translate_os_errors(directory):
        _reject_other_command(directory, command)
        reserve_file_names(directory, [*REPORT_FILE_NAMES, *extra_file_names])
        record_command(directory, command)
    return directory


def _reject_other_command(directory: Path, command: str) -> None:
    # A command that failed before it wrote any output leaves only the manifest and lock files.
    names = (path.name for path in directory.iterdir())
    if all(name == MANIFEST_NAME or name.startswith(".") for name in names):
        return
    previous_command = read_command(directory)
    if previous_command is None and is_owned_file(directory / "result.json"):
        previous_command = infer_command(directory / "result.json")
    if previous_command not in (None, command):
        raise InputError(
            f"{str(directory)!r} has the output of {previous_command!r}, so {command!r} cannot "
            f"write there. Set --out to another directory, or move that output and {MANIFEST_NAME}."
        )


def create_writable_directory(path: str | os.PathLike[str]) -> Path:
    if not isinstance(path, str | os.PathLike) or not (name := os.fspath(path)) or "\0" in name:
        raise InputError(f"out: Expected the path of a directory, got {path!r}.")
    directory = Path(os.path.expanduser(name))
    with translate_os_errors(directory):
        directory.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=directory).close()
    return directory


def reserve_file_names(directory: Path, file_names: Iterable[str]) -> None:
    """Raise unless each file is absent or owned, and list the owned ones in the manifest.

    A signature can depend on a second file, which may be moved or replaced before this one is.
    """
    paths = [directory / name for name in file_names]
    require_owned_files(paths)
    with translate_os_errors(directory):
        paths += _find_unlisted_data_files(directory)
        record_files(directory, {path.name: path.read_bytes() for path in paths if path.exists()})


def require_owned_files(paths: Iterable[Path], option: str = "--out") -> None:
    """Raise if any of `paths` exists and is not owned. The message names `option`."""
    foreign_paths = [path for path in paths if os.path.lexists(path) and not is_owned_file(path)]
    if foreign_paths:
        names = ", ".join(repr(str(path)) for path in foreign_paths)
        raise InputError(
            f"Cannot replace {names}: lmmcheck did not write this content, or it has been edited "
            f"since. Move or delete it, or give {option} another path."
        )


def require_new_files(paths: Iterable[Path]) -> None:
    for path in paths:
        if os.path.lexists(path):
            raise InputError(
                f"{str(path)!r} exists already. Name another file with --out, or add --force."
            )


def write_owned_files(path: str | os.PathLike[str], contents: Mapping[str, str]) -> None:
    """Write `contents`, by file name, or nothing if a file that is not owned has such a name."""
    directory = create_writable_directory(path)
    reserve_file_names(directory, contents)
    with translate_os_errors(directory):
        record_files(directory, {name: _encode_text(text) for name, text in contents.items()})
    write_files(directory, contents)


def write_files(path: str | os.PathLike[str], contents: Mapping[str, str]) -> None:
    """Write all of `contents` before replacing any file, so a full disk changes nothing."""
    directory = create_writable_directory(path)
    temporary_paths = {name: directory / f".{name}.{os.getpid()}.tmp" for name in contents}
    try:
        for name, temporary_path in temporary_paths.items():
            with translate_os_errors(directory / name):
                temporary_path.write_bytes(_encode_text(contents[name]))
        for name, temporary_path in temporary_paths.items():
            with translate_os_errors(directory / name):
                temporary_path.replace(directory / name)
    finally:
        for temporary_path in temporary_paths.values():
            temporary_path.unlink(missing_ok=True)


def remove_owned_files(directory: Path, file_names: Iterable[str]) -> None:
    """Remove the owned files in `file_names`, and `directory` if only its manifest remains."""
    with translate_os_errors(directory):
        for path in [directory / name for name in file_names if is_owned_file(directory / name)]:
            path.unlink()
        if {path.name for path in directory.iterdir()} <= {MANIFEST_NAME}:
            (directory / MANIFEST_NAME).unlink(missing_ok=True)
            directory.rmdir()


def is_owned_file(path: Path) -> bool:
    with translate_os_errors(path):
        if not path.is_file():
            return False
        digests = {digest for name, digest in read_file_entries(path.parent) if name == path.name}
        if digests:
            return compute_file_digest(path.read_bytes()) in digests
        return has_signature(path) or path in _find_unlisted_data_files(path.parent)


def _find_unlisted_data_files(directory: Path) -> list[Path]:
    return [] if (directory / MANIFEST_NAME).exists() else find_report_data_files(directory)


def _encode_text(text: str) -> bytes:
    return text.encode("utf-8", errors="replace")


@contextmanager
def translate_os_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = "It is a file" if isinstance(error, FileExistsError) else error.strerror
        error_type = StorageError if error.errno in _STORAGE_ERROR_NUMBERS else InputError
        raise error_type(
            f"Cannot write to {str(path)!r}: {cause}. Set --out to another directory."
        ) from None
