"""Reporting the progress of a long computation on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING

from lmmcheck.output import sanitize_line
from lmmcheck.report.formatting import format_count
from lmmcheck.study import PowerProgress, ProgressCallback

if TYPE_CHECKING:
    from rich.console import Console

# Where standard error is not a terminal, lines are logged instead: the first after this long, and
# the others at increasing intervals.
FIRST_LOG_SECONDS = 10
_LOG_INTERVAL_GROWTH = 1.5


def _create_console() -> "Console":
    """A notebook is treated as a log, since a progress bar there would require ipywidgets."""
    from rich.console import Console

    console = Console(stderr=True)
    if console.is_jupyter:
        return Console(stderr=True, force_jupyter=False, force_terminal=False)
    return console


def _log_message(message: str) -> None:
    print(sanitize_line(message), file=sys.stderr)


def _create_throttled_log() -> Callable[[str], None]:
    """Return a function that logs its message only if the next line is due."""
    start_time, due_seconds = time.monotonic(), float(FIRST_LOG_SECONDS)

    def log_if_due(message: str) -> None:
        nonlocal due_seconds
        elapsed_seconds = time.monotonic() - start_time
        if elapsed_seconds >= due_seconds:
            _log_message(message)
            due_seconds = _LOG_INTERVAL_GROWTH * elapsed_seconds + FIRST_LOG_SECONDS

    return log_if_due


@contextmanager
def show_progress_bar(progress: bool | ProgressCallback) -> Iterator[ProgressCallback | None]:
    """Yield a study's callback: a progress bar's if `progress` is True, or `progress` itself."""
    if callable(progress) or not progress:
        yield progress or None
        return
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = "Replicates", BarColumn(), MofNCompleteColumn(), "ETA", TimeRemainingColumn()
    console, log_if_due = _create_console(), _create_throttled_log()
    bar = Progress(*columns, console=console, redirect_stdout=False, speed_estimate_period=600)
    with ExitStack() as stack:

        def update_bar(completed_count: int, total_count: int) -> None:
            # The first call reports the stored replicates, which must not affect the speed.
            if not bar.tasks:
                bar.add_task("", total=total_count, completed=completed_count)
                if completed_count:
                    _log_message(
                        f"Resuming: {completed_count:,} of {total_count:,} replicates are stored."
                    )
            (task,) = bar.tasks
            bar.update(task.id, completed=completed_count)
            # The bar starts after the first replicates, so an invalid study prints only its error.
            if completed_count and not bar.live.is_started:
                stack.enter_context(bar)
            if not console.is_terminal and task.time_remaining:
                remaining_time = timedelta(seconds=task.time_remaining)
                log_if_due(f"Replicates {completed_count}/{total_count} ETA {remaining_time}")

        yield update_bar


@contextmanager
def show_power_progress(progress: bool) -> Iterator[PowerProgress]:
    """Log each finished scenario. On a terminal, also show the current point on a status line."""
    if not progress:
        yield PowerProgress()
        return
    from rich.text import Text

    console = _create_console()
    if not console.is_terminal:
        yield PowerProgress(_create_throttled_log(), _log_message)
        return
    # The default spinner uses Braille characters, which the Windows code pages lack.
    with console.status("", spinner="line") as status:
        yield PowerProgress(lambda text: status.update(Text(sanitize_line(text))), _log_message)


def log_validation_start(backend_name: str, property_count: int) -> None:
    properties = format_count(property_count, "property", "properties")
    _log_message(f"Checking {properties} on {backend_name}")
