"""The figures, studies, data and fits that a file defines, or imports with `use`."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from importlib.resources import files
from pathlib import Path
from typing import Any

from lmmcheck.backends import require_builtin_backend
from lmmcheck.data import format_key_path, normalize_path, read_toml, validate_section
from lmmcheck.errors import InputError, format_value, locate_errors, suggest_name
from lmmcheck.size_limits import MAX_CLAIM_ENTRY_COUNTS, MAX_USED_FILE_COUNT, check_size_limit
from lmmcheck.study import Study, find_builtin_studies, load_study
from lmmcheck.teaching.claim_files.entries import DataEntry, FitEntry
from lmmcheck.teaching.claim_files.schema import ClaimFile, ClaimSetup
from lmmcheck.teaching.interval import DecimalInterval
from lmmcheck.teaching.printed_number import parse_toml_number

_TomlTable = dict[str, Any]


@dataclass(frozen=True)
class Definitions:
    figures: dict[str, DecimalInterval] = field(default_factory=dict)
    study_tables: dict[str, _TomlTable] = field(default_factory=dict)
    studies: dict[str, Study] = field(default_factory=dict)
    data: dict[str, DataEntry] = field(default_factory=dict)
    fits: dict[str, FitEntry] = field(default_factory=dict)
    # By fit: the coefficient names in the file's checks, which can imply reference levels.
    coefficient_names: dict[str, frozenset[str]] = field(default_factory=dict)

    def with_backend(self, backend: str, fit_names: Collection[str]) -> "Definitions":
        fits = {name: self.fits[name].model_copy(update={"backend": backend}) for name in fit_names}
        return replace(self, fits=self.fits | fits)


# The definitions of each file that was read. None marks a file that is still being read.
_FileCache = dict[Path, Definitions | None]


def list_builtin_claim_files() -> dict[str, Path]:
    """Return the paths by name, in teaching order."""
    directory = Path(str(files("lmmcheck.properties").joinpath("claims")))
    names = "skin", "larvae", "regression", "multilevel"
    return {name: directory / f"{name}.toml" for name in names}


def resolve_file(name: str, directory: Path, builtin_files: Mapping[str, Path]) -> Path:
    """`name` is a path relative to `directory`, or else a key of `builtin_files`."""
    path = directory / normalize_path(name)
    if os.path.isfile(path):
        return path
    if name in builtin_files:
        return builtin_files[name]
    if os.path.isdir(path):
        raise InputError("The path is a directory. Give the paths of the files in it.")
    siblings = path.parent.glob("*") if os.path.isdir(path.parent) else ()
    similar_names = sorted(
        str(Path(name).parent / sibling.name)
        for sibling in siblings
        if sibling.suffix == path.suffix or sibling.stem == path.stem
    )
    choices = [*similar_names, *builtin_files]
    hint = suggest_name(name, choices) if choices else f"Check the path: {os.path.abspath(path)}."
    raise InputError(f"There is no such file{' or shipped name' if builtin_files else ''}. {hint}")


def require_defined(section: str, name: str, choices: Mapping[str, object]) -> str:
    if name not in choices:
        raise InputError(f"[{section}] has no {name!r}. {suggest_name(name, choices)}")
    return name


def parse_number_interval(entry: float | str, decimal_mark: str | None) -> DecimalInterval:
    """A number is exact, and a string is rounded to its last digit."""
    if not isinstance(entry, str):
        return DecimalInterval.from_literal(entry)
    printed = parse_toml_number(entry, decimal_mark)
    if printed.is_bound:
        raise InputError(f"{entry!r} is a bound, which cannot be an operand. Give a value.")
    return printed.interval


def build_definitions(setup: ClaimSetup, path: Path) -> Definitions:
    """The paths in `setup` are relative to the file `path`."""
    return _collect_definitions(setup, path.parent, {path.resolve(): None})


def _load_used_file(path: Path, cache: _FileCache) -> Definitions:
    if path not in cache:
        check_size_limit(len(cache), MAX_USED_FILE_COUNT, "files in 'use'", "Merge some.")
        cache[path] = None
        setup = validate_section(ClaimFile, read_toml(path))
        cache[path] = _collect_definitions(setup, path.parent, cache)
    if (definitions := cache[path]) is None:
        raise InputError("The files form a cycle of 'use'. Remove one 'use'.")
    return definitions


def _collect_definitions(setup: ClaimSetup, directory: Path, cache: _FileCache) -> Definitions:
    definitions = Definitions()
    for file_name in setup.use:
        with locate_errors(f"use: {file_name}"):
            path = resolve_file(file_name, directory, list_builtin_claim_files()).resolve()
            _merge_definitions(definitions, _load_used_file(path, cache))
    for section, limit in MAX_CLAIM_ENTRY_COUNTS.items():
        entry_count = len(getattr(definitions, section)) + len(getattr(setup, section))
        check_size_limit(entry_count, limit, f"entries in [{section}]", "Split the file.")
        for name, entry in getattr(setup, section).items():
            location = format_key_path(section, name)
            with locate_errors(location):
                if name in getattr(definitions, section):
                    raise InputError(f"A file in 'use' already defines {name!r}. Rename it.")
                if section == "figures":
                    definitions.figures[name] = parse_number_interval(entry, setup.decimal)
                elif section == "studies":
                    table = _resolve_study_table(entry, definitions.study_tables, directory)
                    study = replace(load_study(table), name=name, source=location)
                    for method in study.methods.values():
                        require_builtin_backend(str(method.backend))
                    definitions.study_tables[name], definitions.studies[name] = table, study
                elif section == "data":
                    definitions.data[name] = _parse_data_entry(entry, definitions, directory)
                else:
                    definitions.fits[name] = _parse_fit_entry(entry, definitions)
    return definitions


def _merge_definitions(target: Definitions, source: Definitions) -> None:
    for section, entries in vars(source).items():
        for name, entry in entries.items():
            existing_entry = getattr(target, section).setdefault(name, entry)
            # Studies are compared through `study_tables`.
            if section != "studies" and existing_entry != entry:
                raise InputError(f"An earlier file defines {name!r} differently. Rename one.")


def _split_origin(entry: object, example: str) -> tuple[str | None, _TomlTable]:
    """Return the value of the key `from`, and the other keys of `entry`."""
    if not isinstance(entry, dict) or not isinstance(entry.get("from", ""), str):
        raise InputError(f"Invalid entry: {format_value(entry)}. Write {example}.")
    return entry.get("from"), {key: value for key, value in entry.items() if key != "from"}


def _parse_data_entry(entry: object, definitions: Definitions, directory: Path) -> DataEntry:
    example = '"data.csv", or { from = "other data", without_rows = [4] }'
    origin, fields = _split_origin({"file": entry} if isinstance(entry, str) else entry, example)
    if "origin" in fields:
        raise InputError("Unknown key 'origin'. Did you mean 'from'?")
    data = validate_section(DataEntry, {**fields, "origin": origin})
    if origin is not None and origin not in definitions.data:
        hint = suggest_name(origin, definitions.data)
        raise InputError(f"from: [data] has no earlier entry {origin!r}. {hint}")
    if data.study is not None:
        require_defined("studies", data.study, definitions.studies)
    if data.file is None:
        return data
    with locate_errors(data.file):
        path = os.path.abspath(resolve_file(data.file, directory, {}))
    return data.model_copy(update={"file": path})


def _parse_fit_entry(entry: object, definitions: Definitions) -> FitEntry:
    example = '"y ~ x + (1 | id)", or { formula = "y ~ x", data = "name" }'
    if isinstance(entry, str) and "~" not in entry:
        raise InputError(
            f"{format_value(entry)} is not a formula. Write {example}. A claim starts with "
            "[[claims]]."
        )
    origin, fields = _split_origin({"formula": entry} if isinstance(entry, str) else entry, example)
    if origin is not None:
        base = definitions.fits[require_defined("fits", origin, definitions.fits)]
        fields = {key: getattr(base, key) for key in base.model_fields_set} | fields
    if not definitions.data:
        raise InputError('The fit has no data. Add data = "file.csv", above every [section].')
    if "data" not in fields and len(definitions.data) != 1:
        hint = suggest_name("", definitions.data)
        raise InputError(f'\'data\' is required: {{ formula = "...", data = "name" }}. {hint}')
    fit = validate_section(FitEntry, {"data": next(iter(definitions.data)), **fields})
    require_defined("data", fit.data, definitions.data)
    return fit


def _resolve_study_table(
    entry: object, earlier_tables: Mapping[str, _TomlTable], directory: Path
) -> _TomlTable:
    """`entry` is a study's name or path, its complete table, or `from` another with overrides."""
    example = '"study.toml", or { from = "study.toml" }'
    origin, overrides = _split_origin({"from": entry} if isinstance(entry, str) else entry, example)
    base: _TomlTable = {}
    if origin is not None and origin in earlier_tables:
        base = earlier_tables[origin]
    elif origin is not None:
        with locate_errors(origin):
            studies = find_builtin_studies()
            qualified_studies = {f"{path.parent.name}/{key}": path for key, path in studies.items()}
            path = resolve_file(origin, directory, studies | qualified_studies)
            base = _resolve_pilot_path(read_toml(path), path.parent)
    return _apply_overrides(base, _resolve_pilot_path(overrides, directory))


def _resolve_pilot_path(table: _TomlTable, directory: Path) -> _TomlTable:
    design = table.get("design")
    if not isinstance(design, str):
        return table
    return table | {"design": str(directory / normalize_path(design))}


def _apply_overrides(
    base: _TomlTable, overrides: _TomlTable, key_path: tuple[str, ...] = ()
) -> _TomlTable:
    """Sections are merged, and each entry of a section is replaced completely."""
    merged = dict(base)
    for key, value in overrides.items():
        is_section = not key_path or (*key_path, key) == ("truth", "random")
        if is_section and isinstance(value, dict) and isinstance(base.get(key), dict):
            value = _apply_overrides(base[key], value, (*key_path, key))
        merged[key] = value
    return merged
