"""The reference level of a text column, inferred from the coefficient names that a file uses.

R sorts text by the locale, so the author's first level may differ from ours. A name such as
`armcontrol` shows that its level is not the reference.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from lmmcheck.data import Factor
from lmmcheck.errors import InputError
from lmmcheck.language import (
    Call,
    Name,
    Node,
    format_expression,
    get_children,
    get_factor_name,
    walk_tree,
)
from lmmcheck.model import Coding
from lmmcheck.teaching.quantities.arguments import get_label
from lmmcheck.teaching.quantities.fit_quantities import COEFFICIENT_QUANTITIES


def collect_coefficient_names(expressions: Iterable[Node]) -> dict[str, frozenset[str]]:
    """Return the coefficient names that `expressions` use, by the name of the fit."""
    names: dict[str, set[str]] = defaultdict(set)
    for node in (node for expression in expressions for node in walk_tree(expression)):
        if isinstance(node, Call) and node.function in COEFFICIENT_QUANTITIES and node.arguments:
            fit, *arguments = get_children(node)
            names[get_label(fit)].update(map(get_label, arguments))
    return {fit: frozenset(fit_names) for fit, fit_names in names.items()}


def infer_reference_levels(
    coding: Coding,
    names: Collection[str],
    data_names: Collection[str],
    declared_columns: Collection[str],
) -> Mapping[str, str]:
    """Return the new reference level of each column that needs one.

    Parameters
    ----------
    coding : Coding
        The model with the default reference levels.
    names : collection of str
        The coefficient names used with this fit.
    data_names : collection of str
        Those used with any fit of the same data. They decide, unless they name every level.
    declared_columns : collection of str
        Columns whose reference level the file declares.
    """
    references = {}
    nodes = dict.fromkeys(node for term in coding.fixed.terms for node in term.term)
    for node in nodes:
        column = node.value if isinstance(node, Name) else get_factor_name(node)
        source = coding.variables.source.columns.get(column or "")
        if not column or column in declared_columns or not isinstance(source, Factor):
            continue
        factor = coding.variables.get_value(node)
        if source.declared_order or source.is_r_factor or not isinstance(factor, Factor):
            continue
        levels, prefix = factor.levels, format_expression(node)
        candidates = _find_unnamed_levels(
            prefix, levels, data_names, coding.model.names
        ) or _find_unnamed_levels(prefix, levels, names, coding.model.names)
        if levels[0] in candidates:
            continue
        # The C locale sorts by code point.
        if len(candidates) != 1 and min(levels) not in candidates:
            raise InputError(
                f"The coefficient {prefix + levels[0]!r} needs another reference level than "
                f"{levels[0]!r}, and the names in the file do not identify one. Name it in the "
                f'data\'s entry, as in factors.{column} = ["{(candidates or levels)[-1]}"].'
            )
        references[column] = min(candidates)
    return references


def _find_unnamed_levels(
    prefix: str, levels: tuple[str, ...], names: Collection[str], model_names: Collection[str]
) -> list[str]:
    """Return the levels that no name uses in a term whose reference level the model drops."""

    def is_named(level: str, name: str) -> bool:
        if not (match := re.search(rf"(?<![^:]){re.escape(prefix + level)}(?![^:])", name)):
            return False
        siblings = (
            name[: match.start()] + prefix + other + name[match.end() :] for other in levels
        )
        return any(sibling not in model_names for sibling in siblings)

    return [level for level in levels if not any(is_named(level, name) for name in names)]
