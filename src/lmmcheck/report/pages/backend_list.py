"""The list of built-in backends."""

from collections.abc import Sequence

from lmmcheck.backends import BackendInstallation
from lmmcheck.report.document import Document, Paragraph, ReportTable

_CUSTOM_BACKEND_NOTE = "Your own: py:package.module:function, or cmd:COMMAND LINE for any language."


def build_backend_list_document(backends: Sequence[BackendInstallation]) -> Document:
    rows = [[backend.name, backend.version or "not installed"] for backend in backends]
    table = ReportTable(["Backend", "Version"], rows, (0, 1))
    notes = [*(backend.remedy for backend in backends if backend.remedy), _CUSTOM_BACKEND_NOTE]
    return Document("Backends", [table, *(Paragraph(note, "note") for note in notes)])
