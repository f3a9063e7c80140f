"""Which built-in backends are installed."""

from dataclasses import dataclass

from lmmcheck.backends.base import Backend
from lmmcheck.backends.registry import Rscripts, open_builtin_backends


@dataclass(frozen=True)
class BackendInstallation:
    name: str
    installed: bool
    version: str | None
    remedy: str | None  # the reason that it is unavailable, and how to install it


def detect_installations(rscript: Rscripts) -> tuple[BackendInstallation, ...]:
    installations = []
    for name, backend in open_builtin_backends(rscript=rscript).items():
        if isinstance(backend, Backend):
            backend.close()
            installations.append(BackendInstallation(name, True, backend.version, None))
        else:
            installations.append(BackendInstallation(name, False, None, str(backend)))
    return tuple(installations)
