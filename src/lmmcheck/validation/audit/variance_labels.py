"""The labels that SAS, SPSS and Stata print for covariance parameters, as a fit record."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations, compress

import numpy as np

from lmmcheck.errors import InputError, locate_errors, suggest_name
from lmmcheck.language import INTERCEPT, TimeScale
from lmmcheck.model import ModelMatrices, RecordFields, group_term_indices, list_unestimated_pairs
from lmmcheck.validation.audit.coefficient_labels import INTERCEPT_LABELS, remove_spaces

_CORRELATIONS = {"ar(1)", "ar1rho", "arh(1)", "arh1rho", "csh", "cshrho", "sp(pow)"}
_RESIDUAL_VARIANCES = {"residual", "var(residual)", "var(e)", "ar1diagonal", "csdiagonaloffset"}
_COMMON_COVARIANCES = {"cs", "cscovariance"}


def parse_covariance_table(
    model: ModelMatrices, entries_by_label: Mapping[str, object]
) -> RecordFields:
    """The residuals' parameters are numbers, and a grouping factor's are a table of numbers."""
    groups = list(group_term_indices(model))
    residual = {}
    tables: dict[frozenset[str], dict[str, Mapping[str, object]]] = defaultdict(dict)
    for label, value in entries_by_label.items():
        if isinstance(value, Mapping):
            tables[frozenset(re.split("[:*]", label))][label] = value
        else:
            residual[label] = _require_number(label, value)
    random: RecordFields = {}
    for variables, tables_by_label in tables.items():
        spellings = [group for group in groups if frozenset(group.split(":")) == variables]
        label, entries = next(iter(tables_by_label)), list(tables_by_label.values())
        if not spellings:
            raise InputError(
                f"The model has no grouping factor {label!r}. {suggest_name(label, groups)}"
            )
        # A formula can spell one group in two ways, and a listing may keep them apart or not.
        merged = {key: value for table in entries for key, value in table.items()}
        with locate_errors(label):
            if len(merged) == sum(map(len, entries)):
                random |= _read_groups(model, spellings, merged)
            elif set(tables_by_label) == set(spellings):
                for group in spellings:
                    random |= _read_groups(model, [group], tables_by_label[group])
            else:
                raise InputError("This grouping factor is given twice. Keep one table.")
    return {**({"random": random} if random else {}), **_parse_residual_parameters(model, residual)}


def _read_groups(
    model: ModelMatrices, groups: Sequence[str], table: Mapping[str, object]
) -> RecordFields:
    """The entries of `random` for `groups`. lme4 also prints a term that another one absorbs."""
    if model.absorbed_terms:
        with suppress(InputError):
            all_terms = (*model.absorbed_terms, *model.random_terms)
            return _read_groups(
                replace(model, random_terms=all_terms, absorbed_terms=()), groups, table
            )
    terms = [term for term in model.random_terms if term.group.name in groups]
    names = [name for term in terms for name in term.names]
    owners = np.array([term.group.name for term in terms for _ in term.names])
    pairs = [pair for term in terms for pair in combinations(term.names, 2)]
    cov = np.array(_build_covariance_matrix(names, table, pairs))
    if cov[owners[:, None] != owners].any():
        raise InputError(f"The model has no covariance between {' and '.join(groups)}.")
    return {
        group: {
            "terms": list(compress(names, owners == group)),
            "cov": cov[np.ix_(owners == group, owners == group)].tolist(),
        }
        for group in groups
    }


def _require_number(label: str, value: object) -> float:
    if not isinstance(value, float):
        raise InputError(f"{label!r} has to be one number.")
    return value


def _build_covariance_matrix(
    names: Sequence[str], entries_by_label: Mapping[str, object], pairs: Iterable[tuple[str, str]]
) -> list[list[float]]:
    """From UN(i,j), var(a), sd(a), cov(a,b) and corr(a,b). A name alone is its variance.

    The covariances of `pairs` are parameters, and must be given. The others default to zero.
    """
    indices = {remove_spaces(name): index for index, name in enumerate(names)}
    if INTERCEPT in names:
        indices |= dict.fromkeys(INTERCEPT_LABELS, names.index(INTERCEPT))
    indices_by_number = {str(index + 1): index for index in range(len(names))}
    entries: dict[tuple[int, int], tuple[str, float]] = {}
    for label, value in entries_by_label.items():
        call = re.fullmatch(r"(un|var|sd|cov|corr)\((.*)\)", remove_spaces(label), re.IGNORECASE)
        kind, inner = (call[1].lower(), call[2]) if call else ("var", remove_spaces(label))
        valid_indices = indices_by_number if kind == "un" else indices_by_number | indices
        cell = [valid_indices.get(part, -1) for part in inner.split(",")]
        if -1 in cell or len(cell) != (1 if kind in ("var", "sd") else 2):
            raise InputError(
                f"{label!r} is not an entry of the covariance matrix of {', '.join(names)}. Write "
                "UN(i,j), var(a), sd(a), cov(a,b) or corr(a,b)."
            )
        if (key := (max(cell), min(cell))) in entries:
            raise InputError(f"{label!r} is given twice. Keep one.")
        entries[key] = kind, _require_number(label, value)
    if missing_names := [name for index, name in enumerate(names) if (index, index) not in entries]:
        raise InputError(f"The variance of {missing_names[0]} is missing. Give all the variances.")
    for first, second in pairs:
        if tuple(sorted(map(names.index, (first, second)), reverse=True)) not in entries:
            raise InputError(f"The covariance of {first} and {second} is missing. Give it too.")
    cov = np.zeros((len(names), len(names)))
    for (i, j), (kind, number) in sorted(entries.items(), key=lambda entry: entry[1][0] == "corr"):
        factors = {"sd": number, "corr": math.sqrt(abs(cov[i, i] * cov[j, j]))}
        cov[i, j] = cov[j, i] = number * factors.get(kind, 1.0)
    rows: list[list[float]] = cov.tolist()
    return rows


def _parse_residual_parameters(
    model: ModelMatrices, entries_by_label: Mapping[str, float]
) -> RecordFields:
    structure, strata = model.residual_term.structure, model.residual_term.strata
    is_continuous = structure.is_markov and structure.time_scale is TimeScale.CONTINUOUS
    is_compound_symmetry = structure.is_exchangeable and model.residual_term.group is not None
    record: RecordFields = {}
    parameters: RecordFields = {}
    by_level, common_covariance = {}, None
    for label, value in entries_by_label.items():
        key = remove_spaces(label).lower()
        if key in structure.parameter_names:
            parameters[key] = value
        elif key in _CORRELATIONS and structure.parameter_names == ("rho",):
            parameters["rho"] = value
        elif key == "sp(exp)" and is_continuous and value > 0:
            parameters["rho"] = math.exp(-1 / value)
        elif key in _COMMON_COVARIANCES and is_compound_symmetry and not strata:
            common_covariance = value
        elif key in _RESIDUAL_VARIANCES and not strata:
            record["sigma2"] = value
        elif key in ("sd(residual)", "sd(e)") and not strata:
            record["sigma2"] = value**2
        elif strata and re.match(
            r"(un|cov|corr|var|sd)\(" if structure.is_unstructured else r"(var|sd)\(", key
        ):
            by_level[label] = value
        else:
            raise InputError(
                f"{label!r} is not a parameter of this model's residuals. Check --residual and "
                "--variance-by. Random effects go in a table such as [covariance.id]."
            )
    if common_covariance is not None:
        # SAS and SPSS print the covariance, and what the variance has beyond it.
        if not (total := record.get("sigma2", -common_covariance) + common_covariance):
            raise InputError("CS needs the Residual that is printed with it. Add that.")
        record["sigma2"], parameters["rho"] = total, common_covariance / total
    if strata and by_level:
        unestimated_pairs = list_unestimated_pairs(model.residual_term)
        pairs = [pair for pair in combinations(strata.levels, 2) if pair not in unestimated_pairs]
        cov = _build_covariance_matrix(
            strata.levels, by_level, pairs if structure.is_unstructured else []
        )
        for first, second in (map(strata.levels.index, pair) for pair in unestimated_pairs):
            cov[first][second] = cov[second][first] = cov[first][second] or math.nan
        parameters["variances"] = {level: cov[i][i] for i, level in enumerate(strata.levels)}
        if structure.is_unstructured:
            parameters |= {"levels": list(strata.levels), "cov": cov}
    return record | ({"residual_params": parameters} if parameters else {})
