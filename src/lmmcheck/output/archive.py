"""Moving the report of an earlier run to a new directory, so that it is not replaced."""

import logging
from collections.abc import Iterable
from itertools import chain, count
from pathlib import Path

from lmmcheck.output.files import REPORT_FILE_NAMES, is_owned_file, translate_os_errors

_logger = logging.getLogger("lmmcheck")


def list_report_paths(output_directory: Path, extra_file_names: Iterable[str]) -> list[Path]:
    """Return the owned files of the report in `output_directory`."""
    file_names = dict.fromkeys([*REPORT_FILE_NAMES, *extra_file_names])
    return list(filter(is_owned_file, (output_directory / name for name in file_names)))


def archive_report(output_directory: Path, extra_file_names: Iterable[str]) -> None:
    """Move the report, if there is one, to `earlier-report[-N]/`."""
    report_paths = list_report_paths(output_directory, extra_file_names)
    if not report_paths:
        return
    archive_directory = find_unused_path(output_directory, "earlier-report")
    with translate_os_errors(archive_directory):
        archive_directory.mkdir()
        for path in report_paths:
            path.rename(archive_directory / path.name)
    _logger.warning("The report of an earlier run is now in %r.", str(archive_directory))


def find_unused_path(directory: Path, name: str) -> Path:
    names = chain([name], (f"{name}-{number}" for number in count(2)))
    return next(directory / name for name in names if not (directory / name).exists())
