"""Loading a `Study` from a path, a built-in name or a parsed table."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

from lmmcheck.data import normalize_path, read_toml, validate_section
from lmmcheck.errors import InputError, format_value, locate_errors, suggest_name
from lmmcheck.generation import (
    build_scenario_grid,
    collect_text_levels,
    compute_min_row_counts,
    parse_replicate_count,
    parse_seed,
    to_toml_value,
)
from lmmcheck.study.config.builtin_studies import find_builtin_studies
from lmmcheck.study.config.consistency import check_raw_table, check_study_file
from lmmcheck.study.config.design_file import read_design_file
from lmmcheck.study.config.schema import StudyFile
from lmmcheck.study.config.source_keys import format_source_entries
from lmmcheck.study.config.study import Study

StudySource: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]
# Valid values for the required tables that a `generate` function replaces.
_PLACEHOLDER_TABLES = {"design": {}, "truth": {"response": "", "mean": 0, "residual": {"sd": 0}}}


def load_study(
    source: StudySource, seed: int | None = None, replicates: int | None = None
) -> Study:
    """Load a study. `seed` and `replicates`, unless None, override the file's values.

    A design file is relative to the study file, or for a mapping to the working directory.
    """
    study = _read_study(source)
    if replicates is not None:
        with locate_errors("replicates"):
            study = replace(study, replicates=parse_replicate_count(replicates))
    if seed is not None:
        with locate_errors("seed"):
            study = replace(study, seed=parse_seed(seed))
    return study


def _read_study(source: StudySource) -> Study:
    if isinstance(source, Mapping):
        with locate_errors("study"):
            return build_study(to_toml_value(source), "study", "study", Path())
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"study: Found {format_value(source)}. Give a path, or a built-in study's name."
        )
    location = os.fspath(source)
    if "\n" in location:
        raise InputError("study: Found text and not a path. Give tomllib.loads(text) instead.")
    with locate_errors(location):
        path = _find_study_file(location)
        return build_study(read_toml(path), path.stem, location, path.parent)


def _find_study_file(location: str) -> Path:
    path = Path(os.path.expanduser(location))
    if os.path.isfile(path):
        return path
    builtin_paths = find_builtin_studies()
    for name, builtin_path in builtin_paths.items():
        if location in (name, f"{builtin_path.parent.name}/{name}"):
            return builtin_path
    if os.path.isdir(path):
        raise InputError("The path is a directory. Name a study file in it.")
    siblings = sorted(map(str, path.parent.glob("*.toml"))) if os.path.isdir(path.parent) else []
    hint = suggest_name(location, [*siblings, *builtin_paths])
    raise InputError(f"There is no such file or built-in study. {hint}")


def build_study(table: Mapping[str, Any], name: str, source: str, directory: Path) -> Study:
    """Validate the parsed TOML `table`, and read its design file from `directory`."""
    design_path = table["design"] if isinstance(table.get("design"), str) else None
    placeholders: Mapping[str, object] = {} if design_path is None else {"design": {}}
    if "generate" in table:
        placeholders = _PLACEHOLDER_TABLES
        unused_keys = sorted(placeholders.keys() & table.keys())
        if callable(table["generate"]) and unused_keys:
            raise InputError(f"'generate' makes the whole data set. Remove {unused_keys[0]!r}.")
    check_raw_table(table)
    file = validate_section(StudyFile, {**table, **placeholders})
    scenarios = build_scenario_grid(file.parameters)
    check_study_file(file, scenarios, table)
    pilot = None
    if design_path is not None:
        with locate_errors("design"):
            defined_names = dict(file.iter_defined_names(scenarios[0]))
            pilot = read_design_file(directory / normalize_path(design_path), file, defined_names)
    study = Study(
        name=name,
        source=source,
        title=file.title or name,
        aim=file.aim,
        seed=file.seed,
        replicates=file.replicates,
        alphas=file.alpha,
        scenarios=scenarios,
        text_levels=collect_text_levels(scenarios),
        pilot=pilot,
        design=file.design,
        truth=file.truth,
        missing=file.missing,
        derived=file.derived,
        methods=file.methods,
        contrasts=file.contrasts,
        generate=file.generate,
        source_entries=format_source_entries(table),
    )
    compute_min_row_counts(study.design, scenarios, study.column_count)  # Raises above the limits.
    return study
