"""The covariance parameters of one fit, under the names of the fit record.

`variances` never has a replicate axis here. Terms on one grouping factor are reported together.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.model.covariance.unobserved_pairs import find_unestimated_pairs
from lmmcheck.model.model_matrices import ModelMatrices, Variances

RecordFields = dict[str, Any]

_VARIANCE_KEYS = ("variances", "sd_ratio", "levels", "cov")


def get_replicate_variances(variances: Variances, index: int) -> Variances:
    correlation = None if variances.correlation is None else variances.correlation[index]
    return Variances(
        tuple(g[index] for g in variances.random), variances.residual[index], correlation
    )


def group_term_indices(model: ModelMatrices) -> dict[str, list[int]]:
    term_indices = defaultdict(list)
    for term_index, term in enumerate(model.random_terms):
        term_indices[term.group.name].append(term_index)
    return dict(term_indices)


def build_random_record(model: ModelMatrices, variances: Variances) -> RecordFields:
    record = {}
    for group, term_indices in group_term_indices(model).items():
        names = [
            name for term_index in term_indices for name in model.random_terms[term_index].names
        ]
        cov, start = np.zeros((len(names), len(names))), 0
        for term_index in term_indices:
            block = slice(start, start := start + len(variances.random[term_index]))
            cov[block, block] = variances.random[term_index]
        record[group] = {"terms": names, "cov": cov}
    return record


def get_variance_components(
    model: ModelMatrices, variances: Variances
) -> dict[tuple[str | None, str | None], float]:
    """By grouping factor and term. A residual variance has no factor, and its stratum as term."""
    components: dict[tuple[str | None, str | None], float] = {}
    for term, g in zip(model.random_terms, variances.random, strict=True):
        components |= {(term.group.name, name): g[i, i].item() for i, name in enumerate(term.names)}
    strata = model.residual_term.strata.levels if model.residual_term.strata else (None,)
    return components | {
        (None, level): variances.residual[i].item() for i, level in enumerate(strata)
    }


def build_residual_record(model: ModelMatrices, variances: Variances) -> RecordFields:
    residual = model.residual_term
    record: RecordFields = residual.structure.get_named_parameters(variances.correlation)
    if residual.strata:
        levels, sd = residual.strata.levels, np.sqrt(variances.residual)
        record["variances"] = dict(zip(levels, variances.residual.tolist(), strict=True))
        with np.errstate(divide="ignore", invalid="ignore"):  # A variance can be zero.
            record["sd_ratio"] = dict(zip(levels, (sd / sd[0]).tolist(), strict=True))
        if residual.structure.is_unstructured:
            cov = np.outer(sd, sd) * np.asarray(variances.correlation)
            cov[find_unestimated_pairs(residual)] = np.nan
            record |= {"levels": levels, "cov": cov}
    return record


def get_correlation_parameters(residual_record: RecordFields) -> RecordFields:
    """Return the structure's parameters, such as `rho`, from a record's `residual_params`."""
    return {key: value for key, value in residual_record.items() if key not in _VARIANCE_KEYS}


def build_blup_record(model: ModelMatrices, blups: Sequence[FloatArray]) -> RecordFields:
    """By group, level and effect, from one (levels, effects) array for each term."""
    record = {}
    for group, term_indices in group_term_indices(model).items():
        names = [
            name for term_index in term_indices for name in model.random_terms[term_index].names
        ]
        rows = np.hstack([blups[term_index] for term_index in term_indices]).tolist()
        record[group] = {
            level: dict(zip(names, row, strict=True))
            for level, row in zip(
                model.random_terms[term_indices[0]].group.levels, rows, strict=True
            )
        }
    return record


def build_interval_record(model: ModelMatrices, lower: Variances, upper: Variances) -> RecordFields:
    """From limits for the variances on each diagonal, and for the correlations off it."""
    random: RecordFields = {
        group: {"variances": {}, "correlations": {}} for group in group_term_indices(model)
    }
    for term, low, high in zip(model.random_terms, lower.random, upper.random, strict=True):
        entry = random[term.group.name]
        entry["variances"] |= _name_limits(term.names, np.diag(low), np.diag(high))
        entry["correlations"] |= _name_pair_limits(term.names, low, high)
    residual = model.residual_term
    low, high = np.asarray(lower.correlation), np.asarray(upper.correlation)
    names = residual.structure.parameter_names
    parameters = _name_limits(names, low.ravel(), high.ravel()) if names else {}
    if residual.strata:
        parameters["variances"] = _name_limits(
            residual.strata.levels, lower.residual, upper.residual
        )
        if residual.structure.is_unstructured:
            low, high = np.where(find_unestimated_pairs(residual), np.nan, [low, high])
            parameters["correlations"] = _name_pair_limits(residual.strata.levels, low, high)
    sigma2 = [lower.residual[0], upper.residual[0]]
    return {"random": random, "sigma2": sigma2, "residual_params": parameters}


def _name_limits(names: Sequence[str], low: FloatArray, high: FloatArray) -> RecordFields:
    return dict(zip(names, np.column_stack([low, high]).tolist(), strict=True))


def _name_pair_limits(names: Sequence[str], low: FloatArray, high: FloatArray) -> RecordFields:
    limits: RecordFields = defaultdict(dict)
    for first, second in combinations(range(len(names)), 2):
        limits[names[first]][names[second]] = [low[second, first], high[second, first]]
    return dict(limits)
