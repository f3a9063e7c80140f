"""The base class of results: conversion to JSON, display, and writing the report."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lmmcheck.output import prepare_output_directory, remove_owned_files, write_owned_files
from lmmcheck.report import (
    CsvTable,
    Document,
    render_csv,
    render_fragment,
    render_json,
    render_markdown,
    render_page,
    render_terminal,
    to_json_value,
)

FORMAT_VERSION = 1


class Result(ABC):
    """Subclasses are `@dataclass(frozen=True, repr=False)`, which keeps the repr below."""

    @property
    @abstractmethod
    def ok(self) -> bool:
        """False where the command exits with status 1."""

    @property
    def command(self) -> str:
        """The name under which `write` reserves a directory, so that no other command uses it."""
        return type(self).__name__

    @abstractmethod
    def build_record(self) -> Mapping[str, object]:
        """The fields of `to_dict`. They may contain arrays, tuples and non-finite numbers."""

    @abstractmethod
    def build_document(self) -> Document:
        """The report, for a file or a notebook."""

    def build_summary(self) -> Document:
        """The document for a terminal, which may be shorter than the report."""
        return self.build_document()

    def build_csv_tables(self) -> Mapping[str, CsvTable]:
        """The tables that are written as CSV, by file name without the suffix."""
        return {}

    def to_dict(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        return {"format_version": FORMAT_VERSION, **to_json_value(self.build_record())}

    def write(self, folder: str | Path) -> None:
        """Write report.html, report.md, result.json, the tables as CSV and the plots as SVG.

        Parameters
        ----------
        folder : str or Path
            The output directory. It is created if it does not exist.

        Raises
        ------
        InputError
            If `folder` has another command's output, or a file that lmmcheck did not write would
            be replaced. No file is written in that case.
        """
        document = self.build_document()
        contents = {
            "report.html": render_page(document),
            "report.md": render_markdown(document),
            "result.json": render_json(self.to_dict()),
            **{f"{name}.csv": render_csv(table) for name, table in self.build_csv_tables().items()},
            **{figure.file_name: figure.svg for figure in document.figures},
            **document.attachments,
        }
        directory = prepare_output_directory(folder, contents, command=self.command)
        write_owned_files(directory, contents)
        remove_owned_files(directory, {*document.optional_file_names} - {*contents})

    def __repr__(self) -> str:
        return render_terminal(self.build_summary())

    def _repr_html_(self) -> str:
        return render_fragment(self.build_document())
