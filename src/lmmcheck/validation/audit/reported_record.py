"""Numbers typed from a program's output: their fit record, and how far printing has rounded it."""

import json
import re
import tomllib
from collections.abc import Callable, Collection, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np

from lmmcheck.backends import (
    RECORD_FIELDS,
    RecordShapeError,
    get_field,
    merge_absorbed_terms,
    parse_record,
)
from lmmcheck.data import parse_toml, read_text
from lmmcheck.errors import InputError, locate_errors, suggest_name
from lmmcheck.model import Coding, ModelMatrices, RecordFields
from lmmcheck.validation.audit.coefficient_labels import (
    CoefficientCell,
    remove_spaces,
    resolve_names,
)
from lmmcheck.validation.audit.variance_labels import parse_covariance_table
from lmmcheck.validation.checks.program_conventions import ProgramConventions, identify_program
from lmmcheck.validation.checks.type3_variants import Type3Variants, build_type3_variants

_MODEL_KEYS = ("formula", "method", "weights", "residual", "variance_by", "factors", "reference")
_LISTING_KEYS = ("minus2_loglik", "ddfm", "solution", "covariance", "type3")
# What `fit --json` and published fits hold besides. The report says that they were not checked.
_UNCHECKED_KEYS = (
    "icc",
    "cr2",
    "contrasts",
    "comparison",
    "unit",
    "n_groups",
    "dropped",
    "aliased",
)
_DESCRIPTIONS = ("software", "name", "data", "credit", "format_version", "df_method", "time_levels")
_TEXT_KEYS = {"terms", "levels", "variant", "version", "warnings", "ddfm"}
_EXACT_KEYS = {"n_obs", "n_params", "num_df", "L", "alpha"}
_DF_KEYS = {"satterthwaite_df", "df", "den_df"}
_DDFM = ("satterthwaite", "kenward-roger", "kenward-roger-linear")
# The fields whose keys are coefficients.
_COEFFICIENT_FIELDS = (
    ("coef",),
    ("se",),
    ("satterthwaite_df",),
    ("kenward_roger", "se"),
    ("kenward_roger", "df"),
    ("t_tests",),
    ("intervals", "coef"),
)
_MAX_MAGNITUDE = 1e150  # Its square is still a float.
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?")

KeyPath = tuple[Any, ...]


@dataclass(frozen=True)
class Listing:
    record: RecordFields
    rounding: RecordFields  # in the shape of `record`: the maximum rounding error of each number
    other_fields: RecordFields  # those that no check reads
    software: str | None
    program: ProgramConventions
    type3_variants: Mapping[str, Type3Variants]  # for each F test that has no L
    has_solution_table: bool  # whether the coefficients came from a `solution` table


def read_listing(path: Path) -> RecordFields:
    """Decimals keep their trailing zeros, which tell how many digits were printed."""
    readers: dict[str, Callable[..., object]] = {".json": json.loads, ".toml": tomllib.loads}
    if (reader := readers.get(path.suffix.lower())) is None:
        raise InputError("Give a .toml or a .json file.")
    text = read_text(path)
    if reader is tomllib.loads:
        parse_toml(text)  # for its size limits and error hints
    try:
        content = reader(text, parse_float=Decimal)
    except (ValueError, RecursionError) as error:
        raise InputError(f"It is not valid {path.suffix[1:].upper()}: {error}. Fix that.") from None
    if not isinstance(content, dict):
        raise InputError('It has to be one object, such as {"coef": {"x": 1.23}}.')
    return content


def list_labels(content: Mapping[str, Any]) -> tuple[list[str], dict[str, float]]:
    """The labels of coefficients in `content`, and the estimates of those that have one."""
    labels: list[str] = []
    estimates = {}
    for path in (("solution",), *_COEFFICIENT_FIELDS):
        table: Any = content
        for key in path:
            table = table.get(key) if isinstance(table, Mapping) else None
        for label, row in table.items() if isinstance(table, Mapping) else ():
            labels.append(str(label))
            value = row[0] if isinstance(row, list | tuple) and row else row
            if path in [("solution",), ("coef",)] and _NUMBER.fullmatch(str(value)):
                estimates[str(label)] = float(value)
    return list(dict.fromkeys(labels)), estimates


def list_effect_names(content: Mapping[str, Any]) -> list[str]:
    """The random effects that a fit record or a listing names, as in `var(armb)`."""
    names: list[str] = []
    for key in ("random", "covariance"):
        tables = content.get(key)
        for table in tables.values() if isinstance(tables, Mapping) else ():
            if isinstance(table, Mapping):
                labels = np.ravel(table.get("terms", ())) if key == "random" else table
                names += [re.sub(r"^(?:var|sd)\((.*)\)$", r"\1", str(label)) for label in labels]
    return names


def parse_listing(
    content: Mapping[str, Any],
    base: Coding,
    coding: Coding,
    meanings: Mapping[str, set[CoefficientCell]],
) -> Listing:
    """`content` has any fields of a fit record or of a listing, with `meanings` for its labels.

    `coding` is `base` under the program's reference levels.
    """
    valid_keys = (*RECORD_FIELDS, *_LISTING_KEYS, *_MODEL_KEYS, *_UNCHECKED_KEYS, *_DESCRIPTIONS)
    for key in content:
        if key not in valid_keys:
            raise InputError(f"There is no field {key!r}. {suggest_name(str(key), valid_keys)}")
    provided_fields = {
        key: content[key]
        for key in (*RECORD_FIELDS, *_LISTING_KEYS)
        if content.get(key) is not None
    }
    steps: dict[KeyPath, float] = {}
    numbers = _convert_numbers(provided_fields, (), steps)
    with locate_errors("solution"):
        names = resolve_names(coding, meanings)
    software = content.get("software") or content.get("version")
    program = identify_program(software := software and str(software))

    def build_record(numbers: RecordFields) -> RecordFields:
        record = _build_fit_record(
            numbers, _convert_listing_tables(numbers, coding.model), coding.model, names
        )
        tests = record.get("f_tests", {}).values()
        if "kenward_roger" in record or any("kenward_roger" in test for test in tests):
            is_linear = _is_linear(coding.model, program, numbers.get("ddfm"))
            adjusted = record.setdefault("kenward_roger", {})
            adjusted.setdefault("variant", "linear" if is_linear else "linear or nonlinear")
        return merge_absorbed_terms(record, coding.model)

    if not (record := build_record(numbers)).keys() - {"version", "warnings"}:
        raise InputError("It has no numbers. Give some, such as `loglik`, `coef` or [solution].")
    record.setdefault("coef", {})
    rounding = _map_numbers(record, lambda _: 0.0)
    # A covariance parameter can affect several record fields, so each is perturbed separately.
    joint_steps = {path: step for path, step in steps.items() if path[0] != "covariance"}
    separate_steps = [{path: step} for path, step in steps.items() if path[0] == "covariance"]
    for step_set in (joint_steps, *separate_steps):
        perturbed_numbers = deepcopy(numbers)
        for path, step in step_set.items():
            _get_parent(perturbed_numbers, path)[path[-1]] += step
        for path, value in _iter_floats(build_record(perturbed_numbers), ()):
            if np.isfinite(change := abs(value - _get_parent(record, path)[path[-1]])):
                _get_parent(rounding, path)[path[-1]] += change
    for path, value in _iter_floats(record, ()):
        # Programs round df to whole numbers, and files often write 189 as 189.0.
        if _DF_KEYS.intersection(path) and value.is_integer():
            parent = _get_parent(rounding, path)
            parent[path[-1]] = max(parent[path[-1]], 0.5)
    other_fields = {key: content[key] for key in _UNCHECKED_KEYS if content.get(key)}
    terms = [term for term, test in record.get("f_tests", {}).items() if "L" not in test]
    variants = build_type3_variants(base, coding, program) if terms else {}
    variants = {term: variants[_find_term(term, variants)] for term in terms}
    return Listing(
        record, rounding, other_fields, software, program, variants, "solution" in numbers
    )


def _is_linear(model: ModelMatrices, program: ProgramConventions, ddfm: object) -> bool:
    """Whether Kenward and Roger's adjustment is known to have no second derivatives of V."""
    residual = model.residual_term
    structure = residual.structure
    is_linear = structure.is_unstructured or (structure.is_exchangeable and not residual.strata)
    return (
        ddfm == "kenward-roger-linear"
        or residual.correlation is None
        or (is_linear and program.has_linear_parameters)
    )


def _convert_numbers(value: Any, path: KeyPath, steps: dict[KeyPath, float]) -> Any:
    """Convert to floats, and store half a unit of each number's last digit in `steps`."""
    if path and path[-1] in _TEXT_KEYS:
        return value
    if isinstance(value, Mapping):
        return {key: _convert_numbers(item, (*path, key), steps) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_convert_numbers(item, (*path, i), steps) for i, item in enumerate(value)]
    if isinstance(value, bool) or not _NUMBER.fullmatch(text := str(value).strip()):
        return float(value) if isinstance(value, Decimal) else value
    if abs(float(text)) > _MAX_MAGNITUDE:
        raise InputError(f"{text} is too large to compute with. Check its exponent.")
    # A bare zero is a boundary or a gap in a matrix, and a bare one is a reference level's ratio.
    is_exact = text == "0" or ("sd_ratio" in path and text in ("1", "1.0"))
    if not is_exact and not _EXACT_KEYS.intersection(path) and path[::2] != ("type3", 0):
        steps[path] = float(f"0.5e{Decimal(text).as_tuple().exponent}")
    return float(text)


def _get_table(numbers: RecordFields, key: str) -> RecordFields:
    if not isinstance(table := numbers.get(key, {}), dict):
        raise InputError(f"{key} has to be a table of labels and numbers.")
    return table


def _read_rows(
    numbers: RecordFields, key: str, columns: tuple[str, ...], min_column_count: int
) -> dict[str, RecordFields]:
    rows = {}
    for label, row in _get_table(numbers, key).items():
        cells = row if isinstance(row, list) else [row]
        if not min_column_count <= len(cells) <= len(columns) or not all(
            isinstance(c, float) for c in cells
        ):
            raise InputError(f"{key}: Give {label!r} the numbers [{', '.join(columns)}].")
        rows[label] = dict(zip(columns, cells, strict=False))
    return rows


def _build_fit_record(
    numbers: RecordFields,
    listing_fields: RecordFields,
    model: ModelMatrices,
    names: Mapping[str, str],
) -> RecordFields:
    fields = {key: value for key, value in numbers.items() if key in RECORD_FIELDS}
    for key, value in listing_fields.items():
        if key in fields:
            raise InputError(f"{key} is given twice, also by the listing's own table. Keep one.")
        fields[key] = value
    try:
        record = parse_record(fields)
    except RecordShapeError as error:
        raise InputError(str(error)) from None
    for column in filter(None, (get_field(record, path) for path in _COEFFICIENT_FIELDS)):
        entries = {names.get(label, label): value for label, value in column.items()}
        unknown_names = [name for name in entries if name not in model.names]
        # Among the estimates, a name that the model lacks is a defect that the checks report.
        if unknown_names := [name for name in unknown_names if name not in fields.get("coef", ())]:
            name = unknown_names[0]
            raise InputError(f"There is no coefficient {name!r}. {suggest_name(name, model.names)}")
        column.clear()
        column.update(entries)
    return record


def _convert_listing_tables(numbers: RecordFields, model: ModelMatrices) -> RecordFields:
    with locate_errors("covariance"):
        fields = parse_covariance_table(model, _get_table(numbers, "covariance"))
    if "minus2_loglik" in numbers:
        if not isinstance(deviance := numbers["minus2_loglik"], float):
            raise InputError("minus2_loglik has to be a number.")
        fields["loglik"] = -deviance / 2
    rows = _read_rows(numbers, "solution", ("estimate", "se", "df"), 1)
    tests = _read_rows(numbers, "type3", ("num_df", "den_df", "F"), 3)
    coef, se, df = (
        {label: row[key] for label, row in rows.items() if key in row}
        for key in ("estimate", "se", "df")
    )
    if (ddfm := numbers.get("ddfm")) not in _DDFM and (ddfm is not None or df or tests):
        raise InputError(
            f"ddfm: To have df checked, set it to one of {', '.join(_DDFM)}. For any other method, "
            "leave out ddfm, the df and type3."
        )
    method = "satterthwaite" if ddfm in (None, "satterthwaite") else "kenward_roger"
    if method == "satterthwaite":
        fields |= {"coef": coef, "se": se, "satterthwaite_df": df}
    else:
        fields |= {"coef": coef, "kenward_roger": {"se": se or None, "df": df or None}}
    fields["f_tests"] = {
        term: {"num_df": test.pop("num_df"), method: test} for term, test in tests.items()
    }
    return {key: value for key, value in fields.items() if value != {}}


def _find_term(label: str, terms: Collection[str]) -> str:
    """As R, SAS, SPSS or Stata writes it. `week` is also the term `factor(week)`."""

    def split_variables(term: str) -> set[str]:
        bare_term = re.sub(r"(?:as\.)?factor\((.*?)\)|\b[ci]\.", r"\1", remove_spaces(term))
        return set(re.split("[*:#()]", bare_term)) - {""}

    matches = [term for term in terms if split_variables(term) == split_variables(label)]
    if not matches:
        raise InputError(f"The model has no term {label!r} to test. {suggest_name(label, terms)}")
    return label if label in matches else matches[0]


def _iter_floats(node: Any, path: KeyPath) -> Iterator[tuple[KeyPath, float]]:
    if isinstance(node, dict | list):
        for key, item in node.items() if isinstance(node, dict) else enumerate(node):
            yield from _iter_floats(item, (*path, key))
    elif isinstance(node, float):
        yield path, node


def _map_numbers(node: Any, change: Callable[[float], float]) -> Any:
    if isinstance(node, dict):
        return {key: _map_numbers(item, change) for key, item in node.items()}
    if isinstance(node, list):
        return [_map_numbers(item, change) for item in node]
    return change(node) if isinstance(node, float | int) else node


def _get_parent(node: Any, path: KeyPath) -> Any:
    for key in path[:-1]:
        node = node[key]
    return node
