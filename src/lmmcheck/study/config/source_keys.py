"""Formatting the entries of a study's source table for its report."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

from lmmcheck.data import format_key_path
from lmmcheck.generation import VarianceSpec
from lmmcheck.language import Node, ResidualSpec, format_expression, format_term

_DATA_SECTIONS = ("parameters", "generate", "design", "pilot", "truth", "missing", "derived")


def format_source_entries(table: Mapping[str, Any]) -> dict[str, str]:
    """Format the entries by key path, as in {"design.id": "units = 80"}."""
    lines = {}
    for section in (key for key in _DATA_SECTIONS if key in table):
        if not isinstance(table[section], Mapping):
            lines[section] = _format_value(table[section])
            continue
        for key, value in table[section].items():
            if (section, key) == ("truth", "random"):
                lines |= {
                    f"truth.random ({term})": _format_value(item) for term, item in value.items()
                }
            else:
                lines[format_key_path(section, key)] = _format_value(value)
    for method, entry in table.get("methods", {}).items():
        options = entry if isinstance(entry, Mapping) else {"function": entry}
        lines |= {
            format_key_path("methods", method, key): _format_value(item)
            for key, item in options.items()
        }
    return lines


def format_named_effects(variance_spec: VarianceSpec, names: Sequence[str]) -> str:
    """Format a term of [truth] with each entry of its lists beside its effect."""
    entries: dict[str, object] = {}
    for key in (
        key for key in type(variance_spec).model_fields if key in variance_spec.model_fields_set
    ):
        value = getattr(variance_spec, key)
        if isinstance(value, tuple) and key == "correlation":
            pairs = combinations(range(len(names)), 2)
            value = {f"{names[i]} with {names[j]}": value[i][j] for i, j in pairs}
        elif isinstance(value, tuple):
            value = dict(zip(names, value, strict=True))
        elif isinstance(value, ResidualSpec) and value.time:
            value = (
                f"{value.correlation}({format_expression(value.time)} | {format_term(value.group)})"
            )
        entries[key] = value
    return _format_value(entries)


def _format_value(value: object) -> str:
    if isinstance(value, Node):
        return format_expression(value)
    if isinstance(value, Mapping):
        texts = {
            k: f"{{{_format_value(v)}}}" if isinstance(v, Mapping) else _format_value(v)
            for k, v in value.items()
        }
        return ", ".join(f"{key} = {text}" for key, text in texts.items())
    if isinstance(value, list | tuple):
        items = (
            f"({_format_value(item)})" if isinstance(item, Mapping) else _format_value(item)
            for item in value
        )
        return f"[{', '.join(items)}]"
    if isinstance(value, str | int | float):
        return str(value).lower() if isinstance(value, bool) else str(value)
    # A function or a backend, whose repr would contain a memory address.
    return str(getattr(value, "__name__", getattr(value, "name", type(value).__name__)))
