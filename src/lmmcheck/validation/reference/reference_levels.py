"""Coding a model with the reference levels that another program used.

The order of text levels in R depends on the locale, and SAS and SPSS compare with the last level.
Only the model matrices change, so the order of visits and of `UN(i,j)` stays that of the data.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from lmmcheck.data import Column, Factor, relabel_factor, sort_labels
from lmmcheck.language import Node, format_expression
from lmmcheck.model import Coding, ModelVariables, RandomTerm, build_column_layout

References = Mapping[Node, str]


class _RecodedVariables(ModelVariables):
    """`base`, but each factor in `references` has treatment contrasts with that level first."""

    def __init__(self, base: ModelVariables, references: References) -> None:
        vars(self).update(vars(base), _groupings=dict(base._groupings))
        self._base, self._references = base, references

    def get_value(self, node: Node) -> Column:
        column = self._base.get_value(node)
        if node not in self._references or not isinstance(column, Factor):
            return column
        levels = tuple(dict.fromkeys([self._references[node], *column.levels]))
        return relabel_factor(Factor(column.codes, column.levels), levels)


def get_contrast_factors(coding: Coding) -> dict[Node, tuple[str, ...]]:
    """The levels of each factor that some fixed or random term codes by contrasts."""
    layouts = [
        build_column_layout(term.effects, coding.variables) for term in coding.spec.formula.random
    ]
    return {
        variable.node: variable.levels
        for layout in (coding.fixed, *layouts)
        for term in layout.terms
        for variable in term.variables
        if variable.levels and variable.first_level_index
    }


def recode_model(
    coding: Coding, references: References, effect_names: Collection[str] = ()
) -> Coding:
    """The same model. A random term with an effect for each level keeps the order of those.

    Where `effect_names` has all levels of a factor but one, that is its reference in random terms.
    """
    name_parts = {part for name in effect_names for part in name.split(":")}
    random_references = dict(references)
    for node, levels in get_contrast_factors(coding).items():
        unnamed_levels = [
            level for level in levels if format_expression(node) + level not in name_parts
        ]
        if len(unnamed_levels) == 1:
            random_references[node] = unnamed_levels[0]
    random_variables, random = _RecodedVariables(coding.variables, random_references), []
    for term, coded_term in zip(coding.spec.formula.random, coding.model.random_terms, strict=True):
        layout = build_column_layout(term.effects, random_variables)
        if set(coded_term.names) <= {*effect_names} or set(coded_term.names) == {*layout.names}:
            random.append(coded_term)
        else:
            random.append(
                RandomTerm(coded_term.group, layout.names, layout.build_matrix(random_variables))
            )
    variables = _RecodedVariables(coding.variables, references)
    fixed = build_column_layout(coding.spec.formula.fixed, variables)
    model = replace(
        coding.model, x=fixed.build_matrix(variables), names=fixed.names, random_terms=tuple(random)
    )
    return replace(coding, model=model, fixed=fixed, variables=variables)


def list_possible_references(
    coding: Coding, named_levels: Mapping[Node, Collection[str]], *, is_last: bool
) -> list[References]:
    """The likeliest first. A factor is left out if `coding` has its reference level already.

    A level that has a coefficient is not the reference. If that leaves several, the reference is
    the first or the last of them all in the order of the data, or of another locale.
    """
    candidates: list[References] = []
    factors = get_contrast_factors(coding)
    variables = [variable for term in coding.fixed.terms for variable in term.variables]
    nodes_with_contrasts = {variable.node for variable in variables if variable.contrasts}
    for is_c_locale in (False, True):
        references = {}
        for node, levels in factors.items():
            named = named_levels.get(node, ())
            reference = _select_reference(levels, named, -1 if is_last else 0, is_c_locale)
            if reference != levels[0] or (named and node in nodes_with_contrasts):
                references[node] = reference
        if references not in candidates:
            candidates.append(references)
    return candidates


def _select_reference(
    levels: tuple[str, ...], named_levels: Collection[str], index: int, is_c_locale: bool
) -> str:
    unnamed_levels = [level for level in levels if level not in named_levels]
    if len(unnamed_levels) == 1:
        return unnamed_levels[0]
    choices = [levels[index]]
    if levels == sort_labels(levels) and not _are_numbers(levels):
        choices.insert(0 if is_c_locale else 1, sorted(levels)[index])
    return next((level for level in choices if level in unnamed_levels), levels[index])


def _are_numbers(levels: Iterable[str]) -> bool:
    return all(level.lstrip("-").replace(".", "", 1).isdigit() for level in levels)
