"""Serve requests with a Python function. Run as `python -m THIS_MODULE package.module:name`."""

import json
import re
import sys
import warnings
from collections.abc import Callable
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from pkgutil import resolve_name
from traceback import extract_tb
from typing import Any

from lmmcheck.backends.records.schema import (
    STDERR_HINT,
    build_error_response,
    format_truncated_repr,
    parse_response,
)
from lmmcheck.errors import suggest_name
from lmmcheck.model import RecordFields

# From a request to a fit record.
FitFunction = Callable[[dict[str, Any]], object]

_IMPORT_PATH_PATTERN = re.compile(r"[\w.]+(:[\w.]+)?")
_SYNTAX_HINT = "Write py:package.module:function."


def call_fit_function(function: FitFunction, request: dict[str, Any]) -> RecordFields:
    """An exception becomes an error response, and warnings are added to those of the record."""
    with (
        redirect_stdout(StringIO()) as stdout,
        warnings.catch_warnings(record=True) as caught_warnings,
    ):
        warnings.simplefilter("always")
        try:
            record = parse_response(function(request))
        except SystemExit as error:
            return build_error_response("crash", f"The function called exit({error.code!r}).")
        except Exception as error:
            return {"error": _format_exception(error)}
    if text := stdout.getvalue().strip():
        return build_error_response(
            "stray output", f"The function printed {format_truncated_repr(text)}. {STDERR_HINT}"
        )
    if "coef" in record:
        messages = [
            *record.get("warnings", ()),
            *(str(warning.message) for warning in caught_warnings),
        ]
        record["warnings"] = list(dict.fromkeys(messages))
    return record


def _format_exception(error: Exception) -> str:
    """Include the last line that ran in the function's file, unless that is a built-in adapter."""
    frames = extract_tb(error.__traceback__)[1:]
    user_frames = [frame for frame in frames if frame.filename == frames[0].filename]
    text = f"{type(error).__name__}: {error}"
    if not user_frames or (path := Path(user_frames[-1].filename)).parent == Path(__file__).parent:
        return text
    return f"{text} ({path.name}, line {user_frames[-1].lineno})."


def _import_function(import_path: str) -> FitFunction | str:
    """Return the function, or an error message with a hint."""
    module, _, name = import_path.rpartition(":")
    try:
        with redirect_stdout(sys.stderr):
            function: FitFunction = resolve_name(import_path)
    except Exception as error:
        hint = "Fix the module, so that this Python can import it."
        if isinstance(error, AttributeError) and module in sys.modules:
            members = vars(sys.modules[module]).items()
            hint = suggest_name(name, [key for key, member in members if callable(member)])
        elif isinstance(error, ModuleNotFoundError) and import_path.startswith(str(error.name)):
            hint = "Install the module, or run lmmcheck in the directory that contains it."
        elif not _IMPORT_PATH_PATTERN.fullmatch(import_path) or not module:
            hint = _SYNTAX_HINT
        return f"{type(error).__name__}: {error}. {hint}"
    return function if callable(function) else f"{import_path} is not a function. {_SYNTAX_HINT}"


def serve_requests(import_path: str) -> None:
    """An empty request only tests whether the function can be imported."""
    function = _import_function(import_path)
    for request in map(json.loads, sys.stdin):
        if isinstance(function, str):
            response = {"error": function}
        else:
            response = call_fit_function(function, request) if request else {}
        print("\n" + json.dumps(response, default=str), flush=True)


if __name__ == "__main__":
    serve_requests(sys.argv[1])
