"""The model that an audit's reported values declare, merged with the caller's options."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lmmcheck.backends import Case, parse_residual_options
from lmmcheck.errors import InputError, format_value, locate_errors
from lmmcheck.model import parse_model_spec
from lmmcheck.validation.audit.reported_record import read_listing

_MODEL_KEYS = ("method", "weights", "residual", "variance_by")


@dataclass(frozen=True)
class ReportedValues:
    """The argument `reported` of `audit`."""

    location: str  # the prefix of its error messages
    content: Mapping[str, Any]
    model_options: Mapping[str, Any]  # by the names in `_MODEL_KEYS`
    factors: Mapping[str, Sequence[str]]
    uses_last_reference: bool

    def generate_mismatch_notes(self, case: Case) -> Iterator[str]:
        """A note for each part of the declared model that differs from `case`."""
        formula = parse_model_spec(self.content.get("formula") or case.formula).formula
        if replace(formula, text=case.formula) != case.spec.formula:
            yield f"The reported numbers say that their formula is {formula.text}."
        if str(self.content.get("method") or case.method).upper() != case.method:
            yield f"The reported numbers say that their method is {self.content['method']}."


def load_reported_values(reported: object) -> ReportedValues | None:
    """`reported` is None, a mapping, or the path of a .toml or .json file."""
    if reported is None:
        return None
    location = "reported" if isinstance(reported, Mapping) else str(reported)
    with locate_errors(location):
        if isinstance(reported, str | os.PathLike):
            return _parse_reported_values(location, read_listing(Path(reported)))
        if isinstance(reported, Mapping):
            return _parse_reported_values(location, reported)
        raise InputError("Expected the path of a file, or a mapping such as a fit's to_dict().")


def _parse_reported_values(location: str, content: Mapping[str, Any]) -> ReportedValues:
    options = {key: content.get(key) for key in _MODEL_KEYS}
    if isinstance(options["residual"], Mapping):
        options["residual"], options["variance_by"] = parse_residual_options(
            options["residual"], ()
        )
    factors = content.get("factors") or {}
    if not isinstance(factors, Mapping):
        raise InputError(
            'factors: Expected the levels of each factor, as in arm = ["placebo", "drug"], got '
            f"{format_value(factors)}."
        )
    reference = content.get("reference", "first")
    if reference not in ("first", "last"):
        raise InputError(f'reference: Expected "first" or "last", got {format_value(reference)}.')
    return ReportedValues(location, content, options, factors, reference == "last")


def merge_model_options(reported: ReportedValues | None, **options: str | None) -> dict[str, Any]:
    """Replace each None in `options` by the value that `reported` declares."""
    declared_options = reported.model_options if reported else {}
    merged_options = {
        key: declared_options.get(key) if value is None else value for key, value in options.items()
    }
    return merged_options | {"method": merged_options["method"] or "REML"}
