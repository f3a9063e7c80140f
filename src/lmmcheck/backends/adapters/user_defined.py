"""User-defined backends: a function, or a program in any language."""

import os
import shlex
import shutil
import sys
from pathlib import Path

from lmmcheck.backends.adapters import function_server
from lmmcheck.backends.adapters.python_scripts import build_python_script, build_request_lines
from lmmcheck.backends.base import Backend
from lmmcheck.backends.case import Case
from lmmcheck.backends.subprocess_server import SubprocessServer
from lmmcheck.errors import InputError
from lmmcheck.model import RecordFields

# Loading a package is not part of a fit, so it has a separate timeout.
LOAD_TIMEOUT_SECONDS = 120.0


class CallableBackend(Backend):
    """A function in this process, where no timeout can apply."""

    is_user_defined = True

    def __init__(self, function: function_server.FitFunction) -> None:
        self.function = function
        self.name = getattr(function, "__name__", type(function).__name__)

    def request_fit(self, case: Case, requested_fields: frozenset[str]) -> RecordFields:
        return function_server.call_fit_function(
            self.function, _build_request(case, requested_fields)
        )

    def script(self, case: Case, data_file: str) -> tuple[str, str]:
        return _build_function_script(f"{self.function.__module__}:{self.name}", case, data_file)


class SubprocessBackend(Backend):
    program: SubprocessServer

    def reduce_timeout(self, seconds: float) -> None:
        self.program.timeout = min(self.program.timeout, seconds)

    def close(self) -> None:
        self.program.close()


class CommandBackend(SubprocessBackend):
    """The command line is split into words as a shell would split it, but no shell runs it."""

    is_user_defined = True

    def __init__(self, command_line: str, timeout: float) -> None:
        self.name = f"cmd:{command_line}"
        try:
            command = shlex.split(
                command_line.replace("\\", "\\\\") if os.name == "nt" else command_line
            )
        except ValueError as error:
            raise InputError(f"{self.name}: {error}. Check the quotes.") from None
        if not command:
            raise InputError("cmd: needs a command, as in 'cmd:Rscript adapter.R'.")
        if not shutil.which(command[0]):
            raise InputError(f"{self.name}: There is no program {command[0]!r}. Give its path.")
        self.program = SubprocessServer(command, timeout)

    def request_fit(self, case: Case, requested_fields: frozenset[str]) -> RecordFields:
        return self.program.send_request(_build_request(case, requested_fields))

    def script(self, case: Case, data_file: str) -> tuple[str, str]:
        return build_python_script(
            "import subprocess",
            *build_request_lines(case, data_file),
            f"subprocess.run({self.program.command}, input=json.dumps(request).encode() + b'\\n')",
        )


class PackageServerBackend(SubprocessBackend):
    """A built-in server, which responds to an empty request once it has loaded its package."""

    def get_cache_key(self) -> object:
        return self if self.is_user_defined else self.version

    def load_package(self) -> RecordFields:
        return self.program.send_request({}, LOAD_TIMEOUT_SECONDS)

    def send_request(self, request: RecordFields) -> RecordFields:
        if not self.program.is_running and (response := self.load_package()).get("error"):
            return response
        return self.program.send_request(request)


class FunctionBackend(PackageServerBackend):
    """`package.module:name`, in a subprocess that has this process's module search path."""

    is_user_defined = True

    def __init__(self, import_path: str, timeout: float) -> None:
        self.name, self.import_path = f"py:{import_path}", import_path
        file, _, function = (
            import_path.rpartition(":") if ".py:" in import_path else (import_path, "", "function")
        )
        if file.endswith(".py") and os.path.isfile(file):
            raise InputError(
                f"{self.name}: py: takes a module, not a file. In the file's directory, write "
                f"py:{Path(file).stem}:{function}."
            )
        path = os.pathsep.join([os.getcwd(), *filter(None, sys.path)])
        command = [sys.executable, "-m", function_server.__name__, import_path]
        self.program = SubprocessServer(command, timeout, {"PYTHONPATH": path})
        if error_message := self.load_package().get("error"):
            self.close()
            raise InputError(f"{self.name}: Import failed. {' '.join(error_message.split())}")

    def request_fit(self, case: Case, requested_fields: frozenset[str]) -> RecordFields:
        return self.send_request(_build_request(case, requested_fields))

    def script(self, case: Case, data_file: str) -> tuple[str, str]:
        return _build_function_script(self.import_path, case, data_file)


def _build_request(case: Case, requested_fields: frozenset[str]) -> RecordFields:
    return case.to_request() | {"wanted": sorted(requested_fields)}


def _build_function_script(import_path: str, case: Case, data_file: str) -> tuple[str, str]:
    return build_python_script(
        "import sys",
        "from pkgutil import resolve_name",
        "from pprint import pprint",
        *build_request_lines(case, data_file),
        "sys.path.insert(0, '')",
        f"pprint(resolve_name({import_path!r})(request), sort_dicts=False)",
    )
