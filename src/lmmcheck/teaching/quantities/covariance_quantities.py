"""The covariance parameters of a fit, its ICCs and its predicted random effects."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.errors import InputError, suggest_name
from lmmcheck.language import Node, Text, format_expression
from lmmcheck.model import (
    build_icc_design,
    build_random_record,
    get_unit_groupings,
    group_term_indices,
)
from lmmcheck.teaching.claim_files.fits import ClaimFit
from lmmcheck.teaching.quantities.arguments import (
    CallArguments,
    get_label,
    resolve_name,
    resolve_term,
)
from lmmcheck.teaching.quantities.named_values import ZERO_TOLERANCE, NamedValues, QuantityValues


def get_variance(fit: ClaimFit, arguments: CallArguments) -> float:
    group_names = group_term_indices(fit.model)
    if len(arguments.call.arguments + arguments.call.keywords) == 1:
        hint = suggest_name("", [*group_names, "residual"])
        raise InputError(f"{arguments.call_text} needs a second argument. {hint}")
    _, group, *term = arguments.bind_parameters("fit", "group", "term", required_count=2)
    if get_label(group).lower() == "residual" and get_label(group) not in group_names:
        return _get_residual_variance(fit, arguments, term[0] if term else None)
    terms, g = _get_group_covariance(fit, group)
    index = terms.index(resolve_term("random effect", term[0], terms)) if term else 0
    return float(g[index, index])


def get_sigma(fit: ClaimFit, arguments: CallArguments) -> float:
    _, *level = arguments.bind_parameters("fit", "level", required_count=1)
    return math.sqrt(_get_residual_variance(fit, arguments, level[0] if level else None))


def get_g_entries(
    fit: ClaimFit, arguments: CallArguments, *, as_correlation: bool = False
) -> QuantityValues:
    _, group, *index_nodes = arguments.bind_parameters("fit", "group", "i", "j", required_count=2)
    terms, g = _get_group_covariance(fit, group)
    if as_correlation:
        g = g / np.sqrt(np.outer(g.diagonal(), g.diagonal()))
        if len(terms) == 1:
            raise InputError(f"{get_label(group)!r} has one random effect. Use icc() or rho().")
        if not index_nodes:
            names = [" and ".join(sorted(pair)) for pair in combinations(terms, 2)]
            return NamedValues(g[np.triu_indices(len(terms), 1)], names)
    indices = tuple(_resolve_index(arguments, node, terms) for node in index_nodes)
    return np.asarray(g[indices]) if len(indices) == 2 else NamedValues(g[indices], terms)


def get_rho(fit: ClaimFit, arguments: CallArguments) -> QuantityValues:
    """Return the correlation parameters of the residual structure, or the one that is named."""
    _, *name_nodes = arguments.bind_parameters("fit", "parameter", required_count=1)
    parameters = fit.model.residual_term.structure.get_named_parameters(fit.variances.correlation)
    if not parameters:
        raise InputError("The fit has no such correlation parameter. Set its 'residual' structure.")
    names = list(parameters)
    values = [value if abs(value) > ZERO_TOLERANCE else 0.0 for value in parameters.values()]
    if name_nodes:
        return values[_resolve_index(arguments, name_nodes[0], names)]
    return values[0] if len(values) == 1 else NamedValues(values, names)


def compute_icc(fit: ClaimFit, arguments: CallArguments) -> float:
    arguments, level = arguments.split_keyword("level")
    _, *groups = arguments.call.arguments
    design = build_icc_design(fit.coding)
    if not design.groups:
        raise InputError("icc() needs a random intercept. Add one to the fit, such as (1 | id).")
    if design.by and level is None and groups and get_label(groups[-1]) not in design.groups:
        level = groups.pop()
    if (not groups and len(design.groups) > 1) or arguments.call.keywords:
        raise InputError(f"{arguments.call_text} has the wrong arguments. Write icc(fit, group).")
    names = {resolve_name("random intercept for", group, design.groups) for group in groups}
    index = _get_level_index(arguments, level, design.by, design.levels)
    iccs = design.compute_variance_proportion(fit.variances, sorted(names) or design.groups)
    return float(iccs[index])


def get_blups(fit: ClaimFit, arguments: CallArguments) -> QuantityValues:
    _, group, *nodes = arguments.bind_parameters("fit", "group", "level", "term", required_count=2)
    terms, _ = _get_group_covariance(fit, group)
    blups = fit.blups[get_label(group)]
    levels = get_unit_groupings(fit.model)[get_label(group)].levels
    term = resolve_term("random effect", nodes[1], terms) if len(nodes) > 1 else terms[0]
    if nodes:
        return float(blups[resolve_name("level", nodes[0], levels)][term])
    return NamedValues([blups[level][term] for level in levels], levels)


def _resolve_index(arguments: CallArguments, node: Node, names: Sequence[str]) -> int:
    """`node` is one of `names`, or a one-based index into them."""
    label = get_label(node)
    return names.index(label) if label in names else arguments.evaluate_index(node, len(names))


def _get_group_covariance(fit: ClaimFit, group: Node) -> tuple[list[str], FloatArray]:
    """Return the names of the random effects of `group`, and their covariance matrix."""
    record = build_random_record(fit.model, fit.variances)
    entry = record[resolve_name("grouping factor", group, record)]
    return entry["terms"], entry["cov"]


def _get_residual_variance(fit: ClaimFit, arguments: CallArguments, level: Node | None) -> float:
    strata = fit.model.residual_term.strata
    factor, levels = (strata.name, strata.levels) if strata else (None, ())
    return float(fit.variances.residual[_get_level_index(arguments, level, factor, levels)])


def _get_level_index(
    arguments: CallArguments, level: Node | None, factor: str | None, levels: Sequence[str]
) -> int:
    """For a quantity with one value per level of `factor`, or one value if `factor` is None."""
    if factor is None and level is not None:
        raise InputError(f"This quantity has one value in this fit. Remove {get_label(level)!r}.")
    if factor is not None and level is None:
        example = replace(arguments.call, arguments=(*arguments.call.arguments, Text(levels[0])))
        raise InputError(
            f"{arguments.call_text} differs by {factor}. Add a level, as in "
            f"{format_expression(example)}."
        )
    return 0 if level is None else levels.index(resolve_name(f"level of {factor}", level, levels))
