"""The keys of a study or claim file that control how a data file is read."""

from collections.abc import Mapping, Sequence
from typing import Literal

from lmmcheck.data.conversion.read_options import ReadOptions
from lmmcheck.data.toml_files import Section


class FileOptions(Section):
    """The data options of `lmmcheck.fit`."""

    decimal: Literal[".", ","] | None = None
    encoding: str = ReadOptions.encoding
    sheet: str | None = None
    wide: str | None = None
    numeric: list[str] = []  # noqa: RUF012 (pydantic copies it)

    def to_read_options(
        self, factors: Mapping[str, Sequence[str]], response: str | None = None
    ) -> ReadOptions:
        options = {key: getattr(self, key) for key in FileOptions.model_fields}
        return ReadOptions(factors, response=response, rejects_suspect_labels=True, **options)
