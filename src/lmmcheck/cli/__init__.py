"""The command line: thin commands over `lmmcheck.api`.

A command is a function in its own module. It imports the API inside its body, so that `--help`
stays fast, and returns the exit status from `print_result`.
"""

import io
import json
import sys
import traceback
from collections.abc import Sequence
from pkgutil import resolve_name

from cyclopts import App, CycloptsError, Parameter

from lmmcheck import __version__
from lmmcheck.cli.exit_status import ExitStatus, get_error_status
from lmmcheck.cli.output import discard_output, print_message
from lmmcheck.errors import InputError, LmmcheckError

# In the order of --help. Command NAME is handle_NAME_command in commands/NAME.py.
_COMMAND_NAMES = (
    *("run", "simulate", "theory", "power", "replicate", "new"),
    *("audit", "backends", "fit", "validate", "claims"),
)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments`, or else in `sys.argv`, and return its exit status."""
    tokens = list(sys.argv[1:] if arguments is None else arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = _run_and_report_errors(tokens)
        print(end="", flush=True)  # Unlike sys.stdout.flush(), this allows sys.stdout to be None.
    except KeyboardInterrupt:
        print_message("lmmcheck: interrupted")
        return ExitStatus.INTERRUPTED
    except BrokenPipeError:
        discard_output()
        return ExitStatus.BROKEN_PIPE
    return status


def _run_and_report_errors(tokens: list[str]) -> int:
    try:
        return _dispatch_command(tokens)
    except BrokenPipeError:
        raise
    except LmmcheckError as error:
        status, message = get_error_status(error), str(error)
        print_message(f"lmmcheck: {message}")
    except Exception as error:
        status = ExitStatus.INTERNAL_ERROR
        message = (
            f"Internal error: {error!r}. Unless your own Python code raised it, this is a defect "
            "in lmmcheck. Please report it with the traceback."
        )
        traceback.print_exception(error)
        # print_message imports modules, and an import may be what failed.
        print(f"lmmcheck: {message}", file=sys.stderr)
    if "--json" in tokens:
        print(json.dumps({"error": message}))
    return status


def _dispatch_command(tokens: list[str]) -> int:
    app = App(
        name="lmmcheck",
        help="Check linear mixed models with Hypothesis properties and Monte Carlo studies.",
        help_format="plaintext",
        version=__version__,
        default_parameter=Parameter(negative=(), show_default=False),
    )
    for position, name in enumerate(_COMMAND_NAMES):
        function = resolve_name(f"lmmcheck.cli.commands.{name}:handle_{name}_command")
        app.command(function, name=name, sort_key=position)
    try:
        command, bound_arguments, _ = app.parse_args(tokens, print_error=False, exit_on_error=False)
        return int(command(*bound_arguments.args, **bound_arguments.kwargs) or ExitStatus.SUCCESS)
    except CycloptsError as error:
        command_names = [name for name in tokens[:1] if name in _COMMAND_NAMES]
        help_command = " ".join(["lmmcheck", *command_names, "--help"])
        raise InputError(f"{error} See '{help_command}'.") from None
    except MemoryError:
        raise InputError("There is not enough memory. Use fewer rows, columns or jobs.") from None
