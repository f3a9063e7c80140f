"""The hypotheses that programs test under the name of type III, and the rows that state them.

SAS and SPSS compare each level with the last. lmerTest compares with the first, adjusts the
columns of a lone term in sequence, and tests the coefficients of `t` in `t + t:arm` as they are.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.language import format_term
from lmmcheck.model import Coding, build_type3_hypotheses, find_independent_rows
from lmmcheck.validation.checks.program_conventions import ProgramConventions
from lmmcheck.validation.reference.reference_levels import get_contrast_factors, recode_model


@dataclass(frozen=True)
class Type3Variants:
    """For one term."""

    coefficient_names: tuple[str, ...]  # of every coded column, aliased or not
    hypotheses: tuple[tuple[str | None, FloatArray], ...]  # L, after the name of any convention
    is_exhaustive: bool  # whether the program's hypothesis spans the same rows as one of these


def build_type3_variants(
    base: Coding, coding: Coding, program: ProgramConventions
) -> dict[str, Type3Variants]:
    """By term, over the columns of `coding`. `base` has the levels in their original order."""
    terms = [set(term.term) for term in coding.fixed.terms]
    is_hierarchical = all(term - {node} in [set(), *terms] for term in terms for node in term)
    factors = get_contrast_factors(base)
    codings = [coding] + [
        recode_model(base, {node: levels[index] for node, levels in factors.items()})
        for index in ((0, -1) if factors else ())
    ]
    x = _select_used_rows(coding)
    hypotheses: dict[str, list[tuple[str | None, FloatArray]]] = {}
    for source in codings:
        for label, convention, rows in _list_hypotheses(source, x, is_hierarchical):
            term_hypotheses = hypotheses.setdefault(label, [])
            if not any(
                rows.shape == old.shape and np.allclose(rows, old) for _, old in term_hypotheses
            ):
                term_hypotheses.append((convention, rows))
    is_full_rank = find_independent_rows(x.T, is_data=True).all()
    is_known = program.has_known_contrast_rows and (is_hierarchical or max(map(len, terms)) <= 2)
    is_contained = {
        format_term(term.term): any(set(term.term) < other for other in terms)
        for term in coding.fixed.terms
    }
    return {
        label: Type3Variants(
            coding.model.names,
            tuple(term_hypotheses),
            bool(is_known or not is_contained[label] or (is_hierarchical and is_full_rank)),
        )
        for label, term_hypotheses in hypotheses.items()
    }


def _select_used_rows(coding: Coding) -> FloatArray:
    return np.asarray(coding.model.x[0].T[coding.model.weights[0] > 0])


def _list_hypotheses(
    source: Coding, x: FloatArray, is_hierarchical: bool
) -> Iterator[tuple[str, str | None, FloatArray]]:
    """Each as its term, its convention and its rows over the columns of `x`."""
    source_x = _select_used_rows(source)
    is_retained = find_independent_rows(source_x.T, is_data=True)
    lengths = np.linalg.norm(source_x[:, is_retained], axis=0)
    # Both matrices span the same means, so each coefficient is a combination of those of `x`.
    transform = np.linalg.lstsq(source_x[:, is_retained] / lengths, x)[0] / lengths[:, None]
    transform[np.abs(transform) * lengths[:, None] < 1e-10 * np.linalg.norm(x, axis=0)] = 0
    type3_rows = build_type3_hypotheses(source, is_retained)
    for term in source.fixed.terms:
        if (label := format_term(term.term)) not in type3_rows:
            continue
        yield label, None, type3_rows[label] @ transform
        identity_rows = np.eye(len(is_retained))[term.columns][is_retained[term.columns]]
        coefficient_rows = identity_rows[:, is_retained] @ transform
        if len(type3_rows) == 1:
            yield label, None, coefficient_rows
        elif not is_hierarchical:
            yield (
                label,
                f"{label} is tested at the reference levels, as by lmerTest",
                coefficient_rows,
            )
