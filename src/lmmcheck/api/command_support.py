"""What the command line needs from the library, besides the public functions.

Each function imports its own dependencies, so a command loads only those that it uses.
"""

from pathlib import Path
from typing import TYPE_CHECKING

from lmmcheck.output import (
    RESULTS_DIRECTORY,
    VALIDATION_DIRECTORY,
    get_power_directory,
    get_study_directory,
)

if TYPE_CHECKING:
    from lmmcheck.api.result import Result


def get_default_run_directory() -> Path:
    return RESULTS_DIRECTORY


def get_default_validation_directory() -> Path:
    return VALIDATION_DIRECTORY


def get_default_study_directory(study: str) -> Path:
    from lmmcheck.study import find_builtin_studies

    return get_study_directory(study, find_builtin_studies())


def get_default_power_directory(study: str, parameter: str) -> Path:
    return get_power_directory(get_default_study_directory(study), parameter)


def format_result_json(result: "Result") -> str:
    from lmmcheck.report import render_json

    return render_json(result.to_dict())


def format_result_text(result: "Result", width: int, *, use_color: bool, encoding: str) -> str:
    from lmmcheck.report import render_terminal

    return render_terminal(result.build_summary(), width, colour=use_color, encoding=encoding)


def sanitize_message(message: str) -> str:
    """Return `message` as one line with no terminal control characters."""
    from lmmcheck.output import sanitize_line

    return sanitize_line(message)


def split_factor_levels(text: str) -> list[str]:
    from lmmcheck.data import split_csv_line

    return split_csv_line(text)


def list_r_backend_names() -> list[str]:
    from lmmcheck.backends import R_BACKENDS

    return list(R_BACKENDS)


def validate_plot_path(path: Path) -> None:
    from lmmcheck.report import require_plot_path

    require_plot_path(path)
