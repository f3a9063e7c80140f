"""Writing results to standard output, and messages to standard error."""

import errno
import os
import sys
from io import TextIOWrapper
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from lmmcheck.cli.exit_status import ExitStatus
from lmmcheck.errors import StorageError

if TYPE_CHECKING:
    from lmmcheck.api import Result

JsonOption = Annotated[bool, Parameter(help="Print one JSON object instead of the tables.")]

_MIN_WIDTH, _DEFAULT_WIDTH, _MAX_WIDTH = 60, 80, 100


def print_result(result: "Result", *, json: bool, output_directory: Path | None = None) -> int:
    """Print `result` and the path of its report in `output_directory`. Return the exit status."""
    from rich.console import Console

    from lmmcheck.api import format_result_json, format_result_text

    if json:
        _write_stdout(format_result_json(result))
    else:
        console = Console()
        width = _DEFAULT_WIDTH
        if console.is_terminal:
            width = min(max(console.width, _MIN_WIDTH), _MAX_WIDTH)
        use_color = bool(console.color_system) and not (console.no_color or console.legacy_windows)
        text = format_result_text(result, width, use_color=use_color, encoding=console.encoding)
        _write_stdout(f"{text}\n")
    if output_directory is not None:
        print(file=sys.stderr)
        print_message(f"The report is in {output_directory / 'report.html'}")
    return ExitStatus.SUCCESS if result.ok else ExitStatus.CHECK_FAILED


def print_file_content(text: str) -> None:
    """Print `text`, as UTF-8 with LF line endings if standard output is redirected."""
    if isinstance(sys.stdout, TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8", newline="\n")
    _write_stdout(text)


def print_message(message: str) -> None:
    """Print one line on standard error, with no terminal control characters."""
    from lmmcheck.api import sanitize_message

    print(sanitize_message(message), file=sys.stderr)


def discard_output() -> None:
    """Redirect standard output to the null device, or Python retries a failed write at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _write_stdout(text: str) -> None:
    try:
        print(text, end="", flush=True)
    except OSError as error:
        if error.errno in (errno.EPIPE, errno.EINVAL):  # Windows reports a closed pipe as EINVAL.
            raise BrokenPipeError from None
        discard_output()
        raise StorageError(
            f"Cannot write to standard output: {error.strerror}. Redirect it elsewhere."
        ) from None
