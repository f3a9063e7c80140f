"""`lmmcheck.new`: a study file from the fit of pilot data."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from lmmcheck.analysis import DataOptions
from lmmcheck.api.fits.fitting import fit
from lmmcheck.api.result import Result
from lmmcheck.data import DataSource
from lmmcheck.output import require_new_files, write_files
from lmmcheck.report import Document, KeyValueList, Paragraph
from lmmcheck.study import (
    build_pilot_study,
)


@dataclass(frozen=True, repr=False)
class NewStudy(Result):
    """A study written from pilot data.

    Attributes
    ----------
    files : mapping of str to str
        The text of the study file and then of its design file, by file name.
    commands : tuple of str
        Suggested shell commands that run the study.
    warnings : tuple of str
        The warnings of the pilot's fit, and the limitations of the study.
    """

    files: Mapping[str, str]
    commands: tuple[str, ...]
    warnings: tuple[str, ...]

    @property
    def ok(self) -> bool:
        return True

    @property
    def text(self) -> str:
        """The text of the study file."""
        return next(iter(self.files.values()))

    def write(self, folder: str | Path, *, force: bool = False) -> None:
        """Write both files to the directory `folder`. Without `force`, neither may exist."""
        if not force:
            require_new_files(Path(folder, name) for name in self.files)
        write_files(folder, self.files)

    def build_record(self) -> Mapping[str, object]:
        return {
            "files": list(self.files),
            "study": self.text,
            "commands": self.commands,
            "warnings": self.warnings,
            "ok": self.ok,
        }

    def build_document(self) -> Document:
        files = zip(("Study file", "Its design"), self.files, strict=True)
        return Document(
            "A study from pilot data",
            [
                KeyValueList([*files, *(("Try", command) for command in self.commands)]),
                *(Paragraph(text, "warning") for text in self.warnings),
            ],
        )


def new(
    data: DataSource,
    formula: str,
    method: str = "REML",
    weights: str | None = None,
    residual: str | None = None,
    variance_by: str | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    force: bool = False,
    **reading: Unpack[DataOptions],
) -> NewStudy:
    """Write a commented study whose truth is a model's fit and whose design is the pilot's rows.

    Parameters
    ----------
    data : path or DataFrame
        The pilot data.
    formula, method, weights, residual, variance_by : str
        The model, as for `fit`.
    out : path, optional
        The study file, ending in ``.toml``. The design file is written beside it. By default
        nothing is written.
    force : bool, default False
        Whether to replace existing files.
    **reading
        Options for reading `data`, as for `fit`.

    Returns
    -------
    NewStudy

    Raises
    ------
    InputError
        If the input is invalid, the fit does not converge, or a file exists without `force`.
    """
    pilot_fit = fit(formula, data, method, weights, residual, variance_by, **reading)
    study = build_pilot_study(pilot_fit, data, residual, out)
    result = NewStudy(study.files, study.commands, study.warnings)
    if out is not None:
        result.write(study.directory, force=force)
    return result
