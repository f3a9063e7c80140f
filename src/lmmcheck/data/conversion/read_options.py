"""The options that control how a data source is read."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from lmmcheck.data.conversion.wide_format import WideLayout, parse_wide_layout
from lmmcheck.data.readers.base import DEFAULT_ENCODING
from lmmcheck.errors import InputError


@dataclass(frozen=True)
class ReadOptions:
    """The data options of `lmmcheck.fit`, and the name of the response column."""

    factors: Mapping[str, Sequence[str]] = field(default_factory=dict)  # declared levels, or ()
    decimal: str | None = None
    encoding: str = DEFAULT_ENCODING
    sheet: str | None = None
    wide: str | None = None
    numeric: Collection[str] = ()  # read as numbers, even if stored as text or with value labels
    response: str | None = None
    # Raise label warnings as errors, for callers whose result cannot carry a warning.
    rejects_suspect_labels: bool = False

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal: {self.decimal!r} is not a decimal mark. Give '.' or ','.")
        if not isinstance(self.encoding, str) or not isinstance(self.sheet, str | None):
            raise InputError(
                f"encoding and sheet must be text, got {self.encoding!r} and {self.sheet!r}."
            )
        if conflicts := [name for name in self.numeric if name in self.factors]:
            raise InputError(f"{conflicts[0]!r} is declared both numeric and a factor. Keep one.")

    @cached_property
    def wide_layout(self) -> WideLayout | None:
        return None if self.wide is None else parse_wide_layout(self.wide, self.response)

    def is_stacked(self, name: str) -> bool:
        """Whether `wide` stacks the column `name`."""
        layout = self.wide_layout
        return layout is not None and layout.matches_column(name)
