"""Type III hypotheses, one for each fixed term (Goodnight's construction, as in SAS and lmerTest).

Give every term all its indicator columns. A term's hypotheses are then the estimable functions
that involve only it and the terms that contain it, made orthogonal to the hypotheses of those. One
term contains another if it has the same numeric variables and more factors.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import orth

from lmmcheck.array_types import BoolArray, FloatArray
from lmmcheck.data import Column, Factor, build_contrast_matrix
from lmmcheck.language import Node, format_term
from lmmcheck.model.coding.builder import Coding
from lmmcheck.model.coding.term_columns import CodedTerm, CodedVariable

_ROUNDING_DIGITS = 12


def build_type3_hypotheses(coding: Coding, is_retained: BoolArray) -> dict[str, FloatArray]:
    """Build L for each term of one data set, over the non-aliased columns in `is_retained`."""
    terms = [term for term in coding.fixed.terms if term.variables]
    columns = np.arange(len(is_retained))
    if len(terms) == 1:
        is_in_term = np.isin(columns, columns[terms[0].columns])[is_retained]
        sequential = _build_sequential_hypotheses(coding.model.x[0, is_retained])
        hypotheses = {format_term(terms[0].term): sequential[is_in_term]}
    else:
        hypotheses = {}
        for numeric in dict.fromkeys(map(_get_numeric_variables, terms)):
            family = [
                term for term in coding.fixed.terms if _get_numeric_variables(term) == numeric
            ]
            hypotheses |= _build_family_hypotheses(coding, family, is_retained)
    labels = [format_term(term.term) for term in terms]
    return {label: hypotheses[label] for label in labels if len(hypotheses[label])}


def _build_sequential_hypotheses(x: FloatArray) -> FloatArray:
    """Adjust each column for the preceding ones, as lmerTest does for a single term.

    The rows span the same hypothesis as any others, but Satterthwaite's df depend on the rows.
    """
    r = np.linalg.qr(x.T, mode="r")
    return np.asarray(r / np.diag(r)[:, None])


def _get_numeric_variables(term: CodedTerm) -> frozenset[Node]:
    return frozenset(variable.node for variable in term.variables if variable.levels is None)


def _build_family_hypotheses(
    coding: Coding, family: list[CodedTerm], is_retained: BoolArray
) -> dict[str, FloatArray]:
    """The terms in `family` share numeric variables, which only scale rows and are set to 1."""
    cells = _build_cells(coding, family)
    retained_offsets = [np.flatnonzero(is_retained[term.columns]) for term in family]
    x = np.vstack(
        [
            _build_term_on_cells(term, cells)[offsets]
            for term, offsets in zip(family, retained_offsets, strict=True)
        ]
    )
    indicators = np.vstack([_build_term_on_cells(_with_all_levels(term), cells) for term in family])
    # Row j is what coefficient j estimates, in terms of the parameters of all the indicators.
    functions = np.linalg.lstsq(x.T, indicators.T)[0]
    term_indices = np.repeat(np.arange(len(family)), [len(offsets) for offsets in retained_offsets])
    column_indices = np.concatenate(
        [
            term.columns.start + offsets
            for term, offsets in zip(family, retained_offsets, strict=True)
        ]
    )
    hypotheses: dict[str, FloatArray] = {}
    for index, term in enumerate(family):
        is_containing = np.array([set(term.term) < set(other.term) for other in family])[
            term_indices
        ]
        is_in_term = term_indices == index
        rows: FloatArray = np.zeros((is_in_term.sum(), len(is_retained)))
        rows[:, column_indices[is_in_term]] = np.eye(is_in_term.sum())
        coefficients = np.linalg.lstsq(functions[is_containing].T, functions[is_in_term].T)[0]
        rows[:, column_indices[is_containing]] = -coefficients.T
        if any(variable.contrasts for variable in term.variables):
            rows = _to_treatment_rows(term, rows)
        hypotheses[format_term(term.term)] = rows[:, is_retained].round(_ROUNDING_DIGITS) + 0.0
    return hypotheses


def _build_cells(coding: Coding, family: list[CodedTerm]) -> dict[Node, Column]:
    """Return the variables of `family` at one row of each observed cell of its factors."""
    values = {node: coding.variables.get_value(node) for term in family for node in term.term}
    factors = tuple(node for node, value in values.items() if isinstance(value, Factor))
    rows = np.zeros(1, dtype=np.intp)
    if factors:
        rows = np.unique(coding.variables.get_grouping(factors).codes, return_index=True)[1]
    return {
        node: Factor(value.codes[:, rows], value.levels)
        if isinstance(value, Factor)
        else np.ones((1, len(rows)))
        for node, value in values.items()
    }


def _with_all_levels(term: CodedTerm) -> CodedTerm:
    return replace(term, variables=tuple(map(_add_constant, term.variables)))


def _add_constant(variable: CodedVariable) -> CodedVariable:
    """Code a factor by all its indicators, or by as much of them as its contrasts can express."""
    if variable.contrasts is None:
        return replace(variable, first_level_index=0)
    rows = np.array(variable.contrasts.rows)
    basis = orth(np.column_stack([np.ones(len(rows)), rows]))
    return replace(variable, contrasts=build_contrast_matrix(basis))


def _to_treatment_rows(term: CodedTerm, rows: FloatArray) -> FloatArray:
    """Recombine `rows`, one for each column of `term`, into differences from the first levels.

    lmerTest states a hypothesis so under any contrasts, and Satterthwaite's df depend on the rows.
    """
    transform: FloatArray = np.ones((1, 1))
    for variable in term.variables:
        differences = np.eye(variable.column_count)
        if variable.contrasts:
            matrix = np.array(variable.contrasts.rows)
            differences = matrix[1:] - matrix[0]
        transform = np.asarray(np.kron(differences, transform))
    return transform @ rows if transform.shape == (len(rows), len(rows)) else rows


def _build_term_on_cells(term: CodedTerm, cells: dict[Node, Column]) -> FloatArray:
    first_column = next(iter(cells.values()))
    cell_count = (first_column.codes if isinstance(first_column, Factor) else first_column).shape[1]
    block = term.build_columns(cells.__getitem__)[0]
    return np.broadcast_to(block, (len(block), cell_count))
