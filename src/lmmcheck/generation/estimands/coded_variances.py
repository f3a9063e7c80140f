"""Which of a coded model's variances a contrast reads."""

import numpy as np

from lmmcheck.generation.design.scope import DrawScope
from lmmcheck.language import VarianceEstimand
from lmmcheck.model import CodedVariance, Coding, build_icc_design, find_terms_with_group


def code_variance(
    contrast: VarianceEstimand, coding: Coding, scope: DrawScope
) -> CodedVariance | None:
    """Find the parameters of `contrast`, or None if the model lacks them.

    `scope.table` must be the table that was coded.
    """
    model, table = coding.model, scope.table
    if not all(name in scope.variables for name in contrast.names):
        return None  # `average` removed the column.
    effects = [
        (term_index, effect)
        for term_index, term in enumerate(model.random_terms)
        for effect in range(len(term.names))
    ]
    strata = model.residual_term.strata
    is_selected = (table.row_mask & (scope.evaluate_numbers(contrast.row_condition) != 0)).any(
        axis=0
    )[coding.row_indices]
    if not contrast.groups:
        stratum_codes = np.unique(
            (strata.codes if strata else np.zeros(len(is_selected), int))[is_selected]
        )
        return (
            CodedVariance((len(effects) + int(stratum_codes[0]),), ())
            if len(stratum_codes) == 1
            else None
        )

    total_positions = None
    if contrast.is_icc:
        design = build_icc_design(coding)
        levels = np.setdiff1d(design.codes[:, is_selected], [-1])
        rows = np.column_stack([*design.effects, design.strata])[levels]
        if len(np.unique(rows, axis=0)) != 1:
            return None
        # Only variances have Wald intervals, so no covariance may be a part of the ICC.
        if (
            any(np.count_nonzero(z[levels[0]]) > 1 for z in design.effects)
            or not np.isin(rows[0, :-1], (-1, 0, 1)).all()
        ):
            return None
        candidates = [effect for effect, z in zip(effects, rows[0], strict=False) if z]
        total_positions = (*map(effects.index, candidates), len(effects) + int(rows[0, -1]))
    else:
        candidates = [
            effect for effect in effects if _get_effect_name(coding, effect) == contrast.effect
        ]
    term_pairs = zip(coding.spec.formula.random, model.random_terms, strict=True)
    terms = [(term.group, coded.group.codes) for term, coded in term_pairs]
    selected_effects = []
    for group in contrast.groups:
        term_indices = find_terms_with_group(
            group, scope.evaluate_units(group).codes[0, coding.row_indices], terms
        )
        group_effects = [effect for effect in candidates if effect[0] in term_indices]
        if not group_effects or (group_effects[1:] and not contrast.is_icc):
            return None
        selected_effects += group_effects
    return CodedVariance(
        tuple(map(effects.index, selected_effects)), tuple(selected_effects), total_positions
    )


def _get_effect_name(coding: Coding, effect: tuple[int, int]) -> str:
    return coding.model.random_terms[effect[0]].names[effect[1]]
