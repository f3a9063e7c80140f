"""The labels that R, SAS, SPSS and Stata print for coefficients, and what each stands for."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import permutations, product

from lmmcheck.data import Column, Factor
from lmmcheck.errors import InputError
from lmmcheck.language import INTERCEPT, Node, format_expression, get_factor_name
from lmmcheck.model import Coding, format_group_name

# The variables of a coefficient, each with its level if it is a factor.
CoefficientCell = tuple[tuple[Node, str | None], ...]

INTERCEPT_LABELS = ("Intercept", "_cons", INTERCEPT)
# Stata's `2.arm` and SPSS's `[arm=2]`, which hold the codes of a labelled column.
_VALUE_CODE = re.compile(r"(^|#)\d+\.|\[.*=")


def remove_spaces(label: str) -> str:
    return "".join(label.split())


def parse_labels(
    coding: Coding, labels: Sequence[str], columns: Mapping[str, Column]
) -> dict[str, set[CoefficientCell]]:
    """The cells that each label can mean, whichever levels are the references.

    A listing names the levels of all labelled `columns` by their labels, or all by their codes.
    """
    value_codes = {
        name: column.value_codes
        for name, column in columns.items()
        if isinstance(column, Factor) and column.value_codes
    }
    vocabularies = [{}, value_codes] if value_codes else [{}]
    if any(map(_VALUE_CODE.search, labels)):
        vocabularies.reverse()
    readings = []
    for vocabulary in vocabularies:
        cells = _index_cells(coding, vocabulary)
        readings.append({label: cells[remove_spaces(label)] for label in labels})
    return max(readings, key=lambda reading: sum(map(bool, reading.values())))


def _get_column_name(node: Node) -> str:
    return get_factor_name(node) or format_group_name((node,))


def _index_cells(
    coding: Coding, value_codes: Mapping[str, Mapping[str, str]]
) -> dict[str, set[CoefficientCell]]:
    cells: dict[str, set[CoefficientCell]] = defaultdict(set)
    for term in coding.fixed.terms:
        choices = [[(v.node, level) for level in v.levels or (None,)] for v in term.variables]
        for cell in product(*choices):
            for label in _list_spellings(cell, value_codes):
                cells[remove_spaces(label)].add(cell)
    return cells


def _list_spellings(
    cell: CoefficientCell, value_codes: Mapping[str, Mapping[str, str]]
) -> Iterator[str]:
    if not cell:
        yield from INTERCEPT_LABELS
        return
    parts = []
    for node, level in cell:
        name = _get_column_name(node)
        parts.append(
            (format_expression(node), name, level and value_codes.get(name, {}).get(level, level))
        )
    for order in permutations(parts):
        yield ":".join(text + (level or "") for text, _, level in order)
        yield ":".join(name + (level or "") for _, name, level in order)
        names, levels = [name for _, name, _ in order], [level or "" for *_, level in order]
        spss_parts = [name if level is None else f"[{name}={level}]" for _, name, level in order]
        yield "*".join(names) + "".join(levels)
        yield "*".join(spss_parts)
        if len(order) > 1:  # Nested, as in `t(arm) drug` and `t([arm=drug])`.
            yield f"{names[0]}({'*'.join(names[1:])})" + "".join(levels)
            yield f"{spss_parts[0]}({'*'.join(spss_parts[1:])})"
        yield "#".join(f"{'c' if level is None else level}.{name}" for _, name, level in order)


def collect_named_levels(
    coding: Coding, meanings: Mapping[str, set[CoefficientCell]]
) -> dict[Node, set[str]]:
    """For each factor, the levels that have a coefficient of treatment contrasts.

    Under stored contrasts, R's name `f1` is that of a column and not of the level 1.
    """
    terms = {term.term: term.variables for term in coding.fixed.terms}
    named_levels: dict[Node, set[str]] = defaultdict(set)
    for label, cells in meanings.items():
        for cell in cells if len(cells) == 1 else ():
            for (node, level), variable in zip(cell, terms[tuple(dict(cell))], strict=True):
                is_column_name = variable.contrasts and label in coding.fixed.names
                if level is not None and variable.first_level_index and not is_column_name:
                    named_levels[node].add(level)
    return named_levels


def resolve_names(coding: Coding, meanings: Mapping[str, set[CoefficientCell]]) -> dict[str, str]:
    """R's name for each label. One that the model lacks is kept, for the checks to find."""
    names: dict[str, str] = {}
    for label, cells in meanings.items():
        all_names = {format_name(cell) for cell in cells}
        candidates = {label} if label in coding.fixed.names else all_names & {*coding.fixed.names}
        if len(candidates) > 1:
            options = " or ".join(sorted(candidates))
            raise InputError(f"{label!r} could be {options}. Write one of them.")
        if cells and not candidates:
            _reject_reference_cell(coding, label, next(iter(cells)))
        if (name := next(iter(candidates), label)) in names.values():
            raise InputError(f"{label!r} is {name}, which is given twice. Keep one.")
        names[label] = name
    return names


def format_name(cell: CoefficientCell) -> str:
    return ":".join(format_expression(node) + (level or "") for node, level in cell) or INTERCEPT


def _reject_reference_cell(coding: Coding, label: str, cell: CoefficientCell) -> None:
    term = next(term for term in coding.fixed.terms if term.term == tuple(dict(cell)))
    for (node, level), variable in zip(cell, term.variables, strict=True):
        if level is not None and level not in variable.suffixes:
            name = _get_column_name(node)
            raise InputError(
                f"{label!r} has no coefficient here, as {level!r} is the reference level of "
                f"{name}. Leave out rows that are zero. If the listing has another reference "
                f'level, give the rows of all other levels, set `reference` to "first" or "last", '
                f"or order the levels with --factor {name}=LEVEL."
            )
