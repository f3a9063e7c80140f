"""The store's files in an output directory, which are set aside and never overwritten.

`replicates/` belongs to the report beside it. An archive, `replicates-KEY/`, holds an earlier
store together with its own report, and is not changed again.
"""

import logging
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from hashlib import sha256
from pathlib import Path

from lmmcheck.errors import StorageError
from lmmcheck.output import (
    archive_report,
    find_unused_path,
    list_report_paths,
    lock_output_directory,
)
from lmmcheck.study.outcome import StudyOutcome
from lmmcheck.study.store.csv_layout import TABLE_NAME
from lmmcheck.study.store.database import DATABASE_NAME, SegmentDatabase
from lmmcheck.study.store.legacy_store import INDEX_NAME
from lmmcheck.study.store.wide_table import StoreContents

STORE_DIRECTORY_NAME = "replicates"
_SQLITE_HEADER = b"SQLite format 3"

_logger = logging.getLogger("lmmcheck")


def is_store_directory(directory: Path) -> bool:
    """A database with a damaged header is recognised by the exported table beside it."""
    if not (directory / DATABASE_NAME).is_file():
        return (directory / INDEX_NAME).exists()
    with (directory / DATABASE_NAME).open("rb") as file:
        has_header = file.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER
    return has_header or (directory / TABLE_NAME).exists()


def list_archived_databases(output_directory: Path) -> list[Path]:
    """Return the most recently written first."""
    paths = output_directory.glob(f"{STORE_DIRECTORY_NAME}-*/{DATABASE_NAME}")
    return sorted(paths, key=lambda path: path.stat().st_mtime_ns, reverse=True)


@contextmanager
def translate_storage_errors(output_directory: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        reason = getattr(error, "strerror", None) or error
        # Windows refuses to replace or rename a file that a spreadsheet has open.
        raise StorageError(
            f"Cannot store replicates in {str(output_directory / STORE_DIRECTORY_NAME)!r}: "
            f"{reason}. Finished replicates are retained. Free disk space or close and unprotect "
            "the files, and run the command again; or add --no-store."
        ) from None


def compute_outcome_digest(outcome: StudyOutcome) -> str:
    return sha256(ascii((outcome.truths, outcome.performance, outcome.fits)).encode()).hexdigest()


@contextmanager
def reserve_for_outcome(
    output_directory: Path, outcome: StudyOutcome, report_file_names: Iterable[str]
) -> Iterator[None]:
    """Let the report of `outcome` be written, after archiving the stored run if it is another."""
    store_directory = output_directory / STORE_DIRECTORY_NAME
    if not is_store_directory(store_directory):
        yield
        return
    with lock_output_directory(output_directory):
        with translate_storage_errors(output_directory):
            stored_digest = _read_metadata(store_directory).get("outcome_digest")
            if stored_digest != compute_outcome_digest(outcome):
                archive_run(output_directory, report_file_names, "belong to another run")
        yield


def archive_run(output_directory: Path, report_file_names: Iterable[str], reason: str) -> None:
    """Move the store and the report out of `output_directory`, to a new directory inside it."""
    store_directory = output_directory / STORE_DIRECTORY_NAME
    if not is_store_directory(store_directory):
        archive_report(output_directory, report_file_names)
        return
    contents = StoreContents.from_metadata(_read_metadata(store_directory))
    suffix = contents.truth_keys[-1] if contents else "earlier"
    archive_directory = find_unused_path(output_directory, f"{STORE_DIRECTORY_NAME}-{suffix}")
    # The report moves first, so that a killed process leaves it with its replicates.
    for path in list_report_paths(output_directory, report_file_names):
        path.replace(store_directory / path.name)
    store_directory.rename(archive_directory)
    _logger.warning(
        "The stored replicates %s. They and their report are now in %r.",
        reason,
        str(archive_directory),
    )


def _read_metadata(store_directory: Path) -> dict[str, object]:
    if not (store_directory / DATABASE_NAME).exists():
        return {}
    with closing(SegmentDatabase(store_directory / DATABASE_NAME)) as database:
        return database.read_metadata()
