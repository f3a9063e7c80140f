"""Model matrices with R's contrasts, names and column order."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.data import Column, ContrastMatrix, Factor, get_contrasts
from lmmcheck.errors import InputError, locate_errors
from lmmcheck.language import (
    INTERCEPT,
    Node,
    Term,
    Terms,
    format_expression,
    format_term,
    list_variables,
)
from lmmcheck.model.coding.variables import ModelVariables
from lmmcheck.size_limits import MAX_MODEL_COLUMN_COUNT, MAX_MODEL_ENTRY_COUNT, require_memory


@dataclass(frozen=True)
class CodedVariable:
    """The coding of one variable in one term. `levels` is None for a numeric variable.

    A factor is coded by `contrasts`, or else by indicators of `levels[first_level_index:]`.
    `first_level_index` is 1 wherever the factor is coded by contrasts of any kind.
    """

    node: Node
    levels: tuple[str, ...] | None = None
    first_level_index: int = 0
    contrasts: ContrastMatrix | None = None

    @property
    def suffixes(self) -> tuple[str, ...]:
        """The suffix of the variable's name in each of its columns."""
        if self.contrasts:
            return self.contrasts.column_names
        return ("",) if self.levels is None else self.levels[self.first_level_index :]

    @property
    def column_count(self) -> int:
        return len(self.suffixes)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(format_expression(self.node) + suffix for suffix in self.suffixes)

    def build_columns(self, column: Column) -> FloatArray:
        """Return (replicates or 1, columns, rows or 1)."""
        if not isinstance(column, Factor):
            return column[:, None, :]
        if self.contrasts:
            return np.array(self.contrasts.rows)[column.codes].mT
        level_codes = np.arange(self.first_level_index, len(column.levels))[:, None]
        return np.asarray(column.codes[:, None, :] == level_codes, dtype=np.float64)


@dataclass(frozen=True)
class CodedTerm:
    """Products of the variables' columns, the first varying fastest. The intercept has none."""

    variables: tuple[CodedVariable, ...]
    columns: slice

    @property
    def term(self) -> Term:
        return tuple(variable.node for variable in self.variables)

    def build_columns(self, get_value: Callable[[Node], Column]) -> FloatArray:
        """Return (replicates or 1, columns, rows or 1). Factors must have this term's levels."""
        block: FloatArray | None = None
        for variable in self.variables:
            part = variable.build_columns(get_value(variable.node))
            if block is not None:
                part = part[:, :, None, :] * block[:, None, :, :]
            block = part.reshape(len(part), -1, part.shape[-1])
        return np.ones((1, 1, 1)) if block is None else block


@dataclass(frozen=True)
class ColumnLayout:
    """The term and the name of each column of a model matrix."""

    terms: tuple[CodedTerm, ...]
    names: tuple[str, ...]

    def build_matrix(self, variables: ModelVariables) -> FloatArray:
        """Return (replicates or 1, columns, rows)."""
        row_count = variables.table.row_count
        check_matrix_size(len(self.names), row_count)
        with np.errstate(over="ignore", invalid="ignore"):
            blocks = [term.build_columns(variables.get_value) for term in self.terms]
        matrix = np.empty((max(map(len, blocks), default=1), len(self.names), row_count))
        for term, block in zip(self.terms, blocks, strict=True):
            if len(term.variables) > 1 and not np.isfinite(block).all():
                raise InputError(f"{format_term(term.term)} overflows. Rescale its columns.")
            matrix[:, term.columns] = block
        return matrix


def check_matrix_size(column_count: int, row_count: int) -> None:
    hint = "Make a factor with many levels a random term."
    if column_count * row_count > MAX_MODEL_ENTRY_COUNT:
        raise InputError(
            f"{column_count:,} columns for {row_count:,} rows need over "
            f"{MAX_MODEL_ENTRY_COUNT * 8 // 10**9} GB. {hint}"
        )
    # Each term's block stays in memory while the matrix is filled.
    require_memory(
        2 * column_count * row_count,
        f"it has {column_count:,} columns for {row_count:,} rows. {hint}",
    )


def build_column_layout(terms: Terms, variables: ModelVariables) -> ColumnLayout:
    codings = []
    for node in list_variables(terms):
        if isinstance(value := variables.get_value(node), Factor):
            with locate_errors(format_expression(node)):
                codings.append(CodedVariable(node, value.levels, 1, get_contrasts(value)))
        else:
            codings.append(CodedVariable(node))
    return _build_cached_layout(terms, tuple(codings))


@lru_cache(maxsize=128)
def _build_cached_layout(terms: Terms, codings: tuple[CodedVariable, ...]) -> ColumnLayout:
    """A factor is coded by contrasts only if its margin, the term without it, is in the model.

    That is R's rule. The margin of a main effect is the intercept. Without an intercept, the first
    factor gets an indicator for every level.
    """
    coding_by_node = {coding.node: coding for coding in codings}
    coded_terms = [CodedTerm((), slice(0, 1))] if terms.has_intercept else []
    names = [INTERCEPT] if terms.has_intercept else []
    spans_constant = terms.has_intercept
    for term_index, term in enumerate(terms.terms):
        variables = []
        for node in term:
            if (levels := coding_by_node[node].levels) is None:
                variables.append(CodedVariable(node))
                continue
            if len(levels) < 2:
                raise InputError(
                    f"{format_expression(node)} has only the level {levels[0]!r} in the rows used, "
                    "so it has no effect to estimate. Remove it from the formula."
                )
            margin = set(term) - {node}
            has_margin = not margin or any(
                margin <= set(earlier) for earlier in terms.terms[:term_index]
            )
            has_contrasts = has_margin and spans_constant
            variables.append(coding_by_node[node] if has_contrasts else CodedVariable(node, levels))
            spans_constant = True
        end = len(names) + math.prod(variable.column_count for variable in variables)
        if end > MAX_MODEL_COLUMN_COUNT:
            raise InputError(
                f"With {format_term(term)} the model has over {MAX_MODEL_COLUMN_COUNT:,} columns. "
                "Make a factor with many levels a random term, and check that numbers are not text."
            )
        coded_terms.append(CodedTerm(tuple(variables), slice(len(names), end)))
        combinations = product(*(variable.names for variable in reversed(variables)))
        names += [":".join(reversed(parts)) for parts in combinations]
    if len(set(names)) < len(names):
        duplicate = next(name for name in names if names.count(name) > 1)
        raise InputError(f"Two coefficients would be called {duplicate!r}. Rename a column.")
    return ColumnLayout(tuple(coded_terms), tuple(names))
