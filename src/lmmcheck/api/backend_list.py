"""`lmmcheck.list_backends`, the command `backends`. `lmmcheck.backends` is a package."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass

from lmmcheck.api.result import Result
from lmmcheck.backends import BackendInstallation, Rscripts, detect_installations
from lmmcheck.report import Document, build_backend_list_document


@dataclass(frozen=True, repr=False)
class BackendList(Result):
    """The result of `list_backends`.

    Attributes
    ----------
    backends : tuple
        For each built-in backend, its `name`, `installed`, `version` and `remedy`.
    """

    backends: tuple[BackendInstallation, ...]

    @property
    def ok(self) -> bool:
        return any(backend.installed for backend in self.backends)

    def build_record(self) -> Mapping[str, object]:
        return asdict(self)

    def build_document(self) -> Document:
        return build_backend_list_document(self.backends)


def list_backends(*, rscript: Rscripts = None) -> BackendList:
    """List the built-in backends, with the version of each or how to install it.

    Parameters
    ----------
    rscript : str, Path or mapping, optional
        The path of the Rscript executable, or a mapping from backend names to such paths.

    Returns
    -------
    BackendList
    """
    return BackendList(detect_installations(rscript))
