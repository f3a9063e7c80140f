"""The checks of a study file that involve more than one of its tables."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from lmmcheck.data import format_key_path
from lmmcheck.errors import InputError, locate_errors, suggest_name
from lmmcheck.generation import (
    DRAW_FAMILIES,
    EstimandEntry,
    MethodEntry,
    Scenario,
    Truth,
    parse_truth_term,
)
from lmmcheck.language import calls_any
from lmmcheck.size_limits import MAX_RESULT_COUNT, MAX_STUDY_ENTRY_COUNTS, check_size_limit
from lmmcheck.study.config.schema import StudyFile
from lmmcheck.study.config.source_keys import format_source_entries


def check_raw_table(table: Mapping[str, Any]) -> None:
    """Check the size and the type of each section, before its entries are parsed."""
    for section, limit in MAX_STUDY_ENTRY_COUNTS.items():
        if isinstance(entries := table.get(section), Mapping):
            check_size_limit(len(entries), limit, f"lines in [{section}]", "Split the study.")
    for key, value in table.items():
        is_table_array = isinstance(value, list) and value and isinstance(value[0], dict)
        if is_table_array and key in StudyFile.model_fields:
            raise InputError(f"{key}: Found a list of tables. Write [{key}], in single brackets.")


def check_study_file(
    file: StudyFile, scenarios: Sequence[Scenario], table: Mapping[str, Any]
) -> None:
    """Check `file`, which was parsed from the raw `table`."""
    check_size_limit(
        len(scenarios) * len(file.methods) * len(file.contrasts) * len(file.alpha),
        MAX_RESULT_COUNT,
        "combinations of scenario, method, contrast and alpha",
        "Split the study.",
    )
    if not isinstance(table.get("design"), str):
        if not file.design and not file.generate:
            raise InputError("[design] is empty. Add a line such as id = { units = 20 }.")
        if "pilot" in table:
            raise InputError('[pilot] goes with design = "pilot.csv". Name a file, or remove it.')
    _require_distinct_names(file, scenarios[0])
    _reject_misplaced_settings(file, table)
    _check_truth(file.truth)
    for name, estimand in file.contrasts.items():
        if estimand.truth is None:
            with locate_errors(format_key_path("contrasts", name)):
                _require_derivable_truth(file, estimand)
    for name, method_entry in file.methods.items():
        with locate_errors(format_key_path("methods", name)):
            _check_method_contrasts(method_entry, file.contrasts)


def _require_distinct_names(file: StudyFile, scenario: Scenario) -> None:
    key_by_name: dict[str, str] = {}
    for name, key in file.iter_defined_names(scenario):
        if name in key_by_name:
            raise InputError(
                f"{key}: The name {name!r} is taken by {key_by_name[name]}. Rename one."
            )
        key_by_name[name] = key


def _reject_misplaced_settings(file: StudyFile, table: Mapping[str, Any]) -> None:
    """In TOML, `seed = 2` below [parameters] is a parameter, and would silently have no effect."""
    for key in ("seed", "replicates", "alpha"):
        if key not in file.parameters or file.generate:
            continue
        entries = format_source_entries(table)
        texts = [text for path, text in entries.items() if path != f"parameters.{key}"]
        if not re.search(rf"\b{key}\b", " ".join([*texts, str(table.get("contrasts"))])):
            raise InputError(
                f"parameters.{key}: Nothing reads this parameter. To set the study's {key}, "
                "move the line to the top of the file, above every [section]."
            )


def _check_truth(truth: Truth) -> None:
    if any(calls_any(node, DRAW_FAMILIES) for node in truth.iter_mean_expressions()):
        raise InputError(
            "truth: The mean cannot make draws. Draw in [parameters], once per replicate, or in "
            "[design], per row or unit."
        )
    for term in truth.random:
        with locate_errors(format_key_path("truth", "random", term)):
            parse_truth_term(term)


def _require_derivable_truth(file: StudyFile, estimand: EstimandEntry) -> None:
    if any(file.truth.response in row.names for row in estimand.contrast_rows):
        raise InputError(
            f"{file.truth.response!r} is the response, whose mean a contrast describes. Name a "
            "column of the design."
        )
    if file.generate:
        raise InputError(
            "The true value cannot be derived from a 'generate' function. State it, as in "
            '{"contrast": "slope(x)", "truth": 0.3}.'
        )


def _check_method_contrasts(entry: MethodEntry, contrasts: Mapping[str, EstimandEntry]) -> None:
    for name in entry.contrasts:
        if name not in contrasts:
            raise InputError(f"There is no contrast {name!r}. {suggest_name(name, contrasts)}")
    variances = {name: contrasts[name].variance for name in contrasts if entry.has_contrast(name)}
    alternative = "or list the other contrasts in this method's 'contrasts'."
    for name, variance in variances.items():
        if entry.test == "lrt-mixture" and (not variance or len(variance.groups) > 1):
            raise InputError(
                f'The mixture is for one variance, which {name!r} is not. Use test = "lrt", '
                f"{alternative}"
            )
        if entry.test and not variance and entry.method != "ML":
            raise InputError(
                f'REML likelihoods cannot test the fixed effect {name!r}. Add method = "ML", '
                f"{alternative}"
            )
    if "variance_scale" in entry.model_fields_set and not any(variances.values()):
        raise InputError("'variance_scale' needs a variance() or icc() contrast. Add one.")
