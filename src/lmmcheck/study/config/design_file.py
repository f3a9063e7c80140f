"""Reading the data file that a study names as its design."""

from collections.abc import Container
from hashlib import sha256
from pathlib import Path

from lmmcheck.data import read_table
from lmmcheck.generation import (
    AVERAGE_OVER_ROWS,
    FileDesign,
    iter_leaves,
    parse_truth_term,
    read_sort_keys,
)
from lmmcheck.language import list_names
from lmmcheck.study.config.schema import StudyFile


def read_design_file(path: Path, file: StudyFile, defined_names: Container[str]) -> FileDesign:
    """Read the columns that the study references, except those in `defined_names`."""
    options, response = file.pilot, file.truth.response
    units_within = {
        (outer, inner): node
        for outer, nodes in options.units_within.items()
        for inner, node in nodes.items()
    }
    unit_names = [*options.units, *(name for pair in units_within for name in pair)]
    names = [name for name in _list_referenced_names(file) if name not in defined_names]
    names += [*unit_names, *options.levels]
    factor_levels, numeric_levels = {}, {}
    for name, levels in options.levels.items():
        if isinstance(levels[0], str):
            factor_levels[name] = list(map(str, levels))
        else:
            numeric_levels[name] = tuple(map(float, levels))
    group_names = _find_group_names(file)
    read_options = options.to_read_options(factor_levels, response)
    return FileDesign(
        table=read_table(path, names, group_names | set(unit_names), read_options),
        levels=numeric_levels,
        units=options.units,
        units_within=units_within,
        groups=tuple(sorted(group_names)),
        sort_keys=read_sort_keys(path, names, {response, *unit_names}, read_options),
        source_digest=sha256(path.read_bytes() + repr(options).encode()).hexdigest(),
    )


def _list_referenced_names(file: StudyFile) -> list[str]:
    truth, estimands = file.truth, file.contrasts.values()
    nodes = [*truth.iter_mean_expressions(), *truth.iter_random_expressions()]
    nodes += file.derived.values()
    nodes += file.missing.iter_expressions() if file.missing else []
    nodes += [node for estimand in estimands for node in iter_leaves(estimand.truth)]
    names = [name for node in nodes for name in list_names(node)]
    names += [name for entry in file.methods.values() for name in entry.names]
    for estimand in estimands:
        names += [name for row in estimand.contrast_rows for name in row.names]
        if estimand.average_over not in (None, AVERAGE_OVER_ROWS):
            names.append(estimand.average_over)
        if estimand.variance:
            names += estimand.variance.names
    return names


def _find_group_names(file: StudyFile) -> set[str]:
    truth, entries = file.truth, file.methods.values()
    groups = [parse_truth_term(term).group for term in truth.random]
    groups += [truth.residual.structure.group] if truth.residual.structure else []
    groups += [group for entry in entries for group in entry.groups]
    names = {name for group in groups for node in group for name in list_names(node)}
    return names | {entry.cluster for entry in entries if entry.cluster}
