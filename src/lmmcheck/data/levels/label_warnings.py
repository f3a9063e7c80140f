"""Warnings on labels that are probably typing errors or missing values."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence

from lmmcheck.data.table import Column, Factor

# Spaces, and formatting characters such as the zero-width space.
_INVISIBLE_CHARACTERS = re.compile(r"[\s\u00ad\u200b-\u200f\u2060\ufeff]")
_MISSING_VALUE_WORDS = {"n/a", "n.a", "nan", "null", "<na>", "?"}


def build_label_warnings(columns: Mapping[str, Column]) -> Iterator[str]:
    for name, column in columns.items():
        if isinstance(column, Factor):
            yield from _build_column_warnings(name, column.levels)


def _build_column_warnings(name: str, labels: Sequence[str]) -> Iterator[str]:
    labels_by_key: dict[str, list[str]] = {}
    for label in labels:
        normalized = unicodedata.normalize("NFKC", _INVISIBLE_CHARACTERS.sub("", label))
        labels_by_key.setdefault(normalized.casefold().rstrip(".,;"), []).append(label)
    if collisions := [group for group in labels_by_key.values() if len(group) > 1]:
        suffix = f" Sets like this: {len(collisions):,}." if len(collisions) > 1 else ""
        first, second, *_ = collisions[0]
        yield (
            f"In {name!r}, {first!r} and {second!r} look like one label, but count as "
            f"two levels.{suffix}"
        )
    missing_labels = [
        labels_by_key[word][0] for word in sorted(labels_by_key.keys() & _MISSING_VALUE_WORDS)
    ]
    missing_labels += [label for label in labels if label == "NA" or not label.strip()]
    if missing_labels:
        label = missing_labels[0]
        yield f"In {name!r}, {label!r} looks like a missing value, but counts as a level."
