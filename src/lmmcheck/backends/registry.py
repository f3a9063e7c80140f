"""Opening a backend by its name."""

import os
import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from lmmcheck.backends.adapters.builtin import EngineBackend
from lmmcheck.backends.adapters.function_server import FitFunction
from lmmcheck.backends.adapters.user_defined import CallableBackend, CommandBackend, FunctionBackend
from lmmcheck.backends.base import Backend
from lmmcheck.errors import InputError, suggest_name

BackendSpec = str | Backend | FitFunction
# One Rscript for all of R's packages, or one for each by name.
Rscripts = str | os.PathLike[str] | Mapping[str, str] | None

R_BACKENDS = ("lme4", "nlme", "glmmTMB", "mmrm")
BUILTIN_BACKENDS = ("lmmcheck", "statsmodels", *R_BACKENDS)
# Function and companion names, for which the closest spelling would suggest the wrong backend.
_BACKEND_BY_SYNONYM = {
    **dict.fromkeys(["lmer", "lmertest", "pbkrtest"], "lme4"),
    **dict.fromkeys(["lme", "gls"], "nlme"),
    "mixedlm": "statsmodels",
}
DEFAULT_TIMEOUT_SECONDS = 60.0  # for one fit


def open_backend(
    spec: BackendSpec, *, rscript: Rscripts = None, timeout: float = DEFAULT_TIMEOUT_SECONDS
) -> Backend:
    """Open a program that fits linear mixed models.

    Parameters
    ----------
    spec : str, callable or Backend
        "lmmcheck", "statsmodels", "lme4", "nlme", "glmmTMB", "mmrm", "py:package.module:name" or
        "cmd:COMMAND LINE"; or a function that takes the request as a dict and returns a fit record.
    rscript : str, path or mapping of str to str, optional
        The Rscript executable for all R backends, or for each by name.
    timeout : float
        The time limit of one fit, in seconds. It does not apply to a function or to "lmmcheck".

    Returns
    -------
    Backend
        A context manager. It can be pickled, and the copy starts a separate process.

    Raises
    ------
    InputError
        If the backend is unknown or not installed. The message says how to install it.
    """
    if isinstance(spec, Backend):
        return spec
    if callable(spec):
        return CallableBackend(spec)
    _validate_timeout(timeout)
    kind, colon, argument = str(spec).partition(":")
    if colon and kind == "py":
        return FunctionBackend(argument, timeout)
    if colon and kind == "cmd":
        return CommandBackend(argument, timeout)
    if spec not in BUILTIN_BACKENDS:
        raise InputError(f"There is no backend {spec!r}. {_build_backend_hint(str(spec))}")
    return EngineBackend() if spec == "lmmcheck" else _open_package(spec, rscript, timeout)


def _build_backend_hint(name: str) -> str:
    if re.search(r"[:./\\ ]", name):
        return "Write py:package.module:function for a function, or 'cmd:COMMAND' for a program."
    return _suggest_backend(name, (*BUILTIN_BACKENDS, "py:module:function", "cmd:COMMAND"))


def _suggest_backend(name: str, choices: tuple[str, ...]) -> str:
    return suggest_name(_BACKEND_BY_SYNONYM.get(name.casefold(), name), choices)


def open_builtin_backends(
    *, rscript: Rscripts = None, timeout: float = DEFAULT_TIMEOUT_SECONDS
) -> dict[str, Backend | InputError]:
    """Open every built-in backend concurrently. A missing one maps to its error."""

    def try_open_backend(name: str) -> Backend | InputError:
        try:
            return open_backend(name, rscript=rscript, timeout=timeout)
        except InputError as error:
            return error

    _validate_timeout(timeout)
    with ThreadPoolExecutor(len(BUILTIN_BACKENDS)) as executor:
        return dict(
            zip(BUILTIN_BACKENDS, executor.map(try_open_backend, BUILTIN_BACKENDS), strict=True)
        )


def require_builtin_backend(name: str) -> str:
    """Validate a `name` from a study or claim file, which must not be able to run code."""
    if name.startswith(("py:", "cmd:")):
        raise InputError(
            f"{name!r} would run code, which a file may not do. Give it on the command line, or "
            f"name one of {', '.join(BUILTIN_BACKENDS)}."
        )
    if name not in BUILTIN_BACKENDS:
        raise InputError(
            f"There is no backend {name!r}. {_suggest_backend(name, BUILTIN_BACKENDS)}"
        )
    return name


def get_shared_backend(
    spec: BackendSpec, *, rscript: Rscripts = None, timeout: float = DEFAULT_TIMEOUT_SECONDS
) -> Backend:
    """Like `open_backend`, but the backend of each name is cached for the life of the process."""
    if not isinstance(spec, str):
        return open_backend(spec)
    return _open_cached_backend(spec, _resolve_rscript(spec, rscript), timeout)


@cache
def _open_cached_backend(spec: str, rscript: str | None, timeout: float) -> Backend:
    return open_backend(spec, rscript=rscript, timeout=timeout)


def _validate_timeout(timeout: object) -> None:
    if isinstance(timeout, bool) or not isinstance(timeout, float | int) or not 0 < timeout < 1e9:
        raise InputError(f"timeout: Give a positive number of seconds, not {timeout!r}.")


def _resolve_rscript(name: str, rscript: Rscripts) -> str | None:
    """Precedence: `rscript`, LMMCHECK_RSCRIPT_<NAME>, LMMCHECK_RSCRIPT. None if it is not R's."""
    if name not in R_BACKENDS:
        return None
    for key in rscript if isinstance(rscript, Mapping) else ():
        if key not in R_BACKENDS:
            raise InputError(
                f"rscript: {key!r} is not a package of R. {suggest_name(key, R_BACKENDS)}"
            )
    option_value = rscript.get(name) if isinstance(rscript, Mapping) else rscript
    environment_value = os.environ.get(f"LMMCHECK_RSCRIPT_{name.upper()}")
    return os.fspath(
        option_value or environment_value or os.environ.get("LMMCHECK_RSCRIPT") or "Rscript"
    )


def _open_package(name: str, rscript: Rscripts, timeout: float) -> Backend:
    if (path := _resolve_rscript(name, rscript)) is None:
        from lmmcheck.backends.adapters.statsmodels import StatsmodelsBackend

        return StatsmodelsBackend(timeout)
    from lmmcheck.backends.adapters.r.backend import RBackend

    return RBackend(name, path, timeout)
