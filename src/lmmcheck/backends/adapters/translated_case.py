"""A case in syntax that is valid in both R and Python formulas.

A package receives a formula of identifiers and operators only, so no user text can run as code. A
computed variable, such as `log(x)`, and a column whose name is not an identifier become a column
with a generated name. Values, labels and the order of rows and levels are unchanged.
"""

import keyword
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, product

import numpy as np

from lmmcheck.backends.case import Case, ColumnValues, to_column_values
from lmmcheck.data import Column, Factor, as_factor, cross_factors
from lmmcheck.language import (
    Call,
    Name,
    Node,
    Number,
    Term,
    Terms,
    format_expression,
    format_term,
    get_children,
    list_variables,
    parse_expression,
)
from lmmcheck.model import Grouping, as_numbers, build_column_layout

# A column of a model matrix: for each variable its identifier, its level or contrast if it is a
# factor, and whether that is a contrast. The intercept has no parts.
ColumnParts = tuple[tuple[str, str | None, bool], ...]

_OPERATORS = {"+", "-", "*", "/", ":", "%in%", "("}
_RESERVED_NAMES = {
    *keyword.kwlist,
    *("function", "repeat", "next", "TRUE", "FALSE", "NULL", "Inf", "NaN", "NA"),
    *("NA_integer_", "NA_real_", "NA_character_", "NA_complex_"),
    *("C", "Intercept", "Group"),  # Special in a formula of statsmodels.
}


class TranslatedCase:
    """Each method that returns a variable's identifier also adds its values to `columns`."""

    def __init__(self, case: Case) -> None:
        self.case, self.coding = case, case.build_coding()
        self.spec, self.model = self.coding.spec, self.coding.model
        self.columns: dict[str, Column] = {}
        self.derived_columns: dict[str, str] = {}  # the expression of each generated name
        self._names: dict[tuple[str, bool], str] = {}

    def get_values(self, name: str) -> ColumnValues:
        return to_column_values(self.columns[name])

    def add_variable(self, node: Node) -> str:
        return self._register_column(format_expression(node), self._evaluate_variable(node))

    def add_numeric_column(self, node: Node) -> str:
        return self._register_column(
            format_expression(node), as_numbers(self._evaluate_variable(node), node)
        )

    def add_factor_column(self, *group: Node) -> str:
        """Add one factor whose levels are the combinations of the variables in `group`."""
        return self._register_column(format_term(group), self._cross_variables(group))

    def add_weights_column(self) -> str | None:
        return (
            None if self.spec.weights is None else self.add_numeric_column(Name(self.spec.weights))
        )

    def translate_formula(self, *, random: bool) -> str:
        """Keep the structure of the user's formula, with its random terms only if `random`."""
        tree = parse_expression(self.case.formula)
        assert isinstance(tree, Call)
        response, right_side = tree.arguments
        response_name = self.add_numeric_column(response)
        translated_side = self._translate_node(right_side, random) or Number(1)
        return f"{response_name} ~ {format_expression(translated_side)}"

    def translate_terms(self, terms: Terms) -> str:
        products = (":".join(map(self.add_variable, term)) for term in terms.terms)
        return " + ".join([str(int(terms.has_intercept)), *products])

    def generate_column_parts(self, terms: Terms) -> Iterator[tuple[ColumnParts, str]]:
        """Yield each column of the model matrix of `terms`, with its name in the fit record."""
        layout = build_column_layout(terms, self.coding.variables)
        for term in layout.terms:
            choices = [
                [
                    (self.add_variable(variable.node), level, variable.first_level_index > 0)
                    for level in (variable.suffixes if variable.levels else (None,))
                ]
                for variable in reversed(term.variables)
            ]
            columns = (parts[::-1] for parts in product(*choices))
            yield from zip(columns, layout.names[term.columns], strict=True)

    def get_used_levels(self) -> dict[str, tuple[str, ...]]:
        """Return, for each factor in a model matrix, the levels that have a row in the fit."""
        return {name: factor.levels for name, factor in self.get_coded_factors().items()}

    def get_coded_factors(self) -> dict[str, Factor]:
        """Return each factor in a model matrix, restricted to the rows of the fit."""
        formula = self.spec.formula
        return {
            self.add_variable(node): value
            for effects in (formula.fixed, *(term.effects for term in formula.random))
            for node in list_variables(effects)
            if isinstance(value := self.coding.variables.get_value(node), Factor)
        }

    def get_grouping(self, group: Term) -> Grouping:
        return self.coding.variables.get_grouping(group)

    def get_group_labels(self, group: Term) -> ColumnValues:
        """Return the label of each row's group, as in the fit record."""
        return to_column_values(self._cross_variables(group))

    def _cross_variables(self, group: Sequence[Node]) -> Factor:
        return cross_factors([as_factor(self._evaluate_variable(node)) for node in group])

    def _evaluate_variable(self, node: Node) -> Column:
        variables = self.coding.variables
        column = variables.evaluate_at(node, variables.source.columns)
        if isinstance(node, Name):
            return column
        if isinstance(column, Factor):
            return replace(column, codes=np.where(variables.is_complete, column.codes, -1))
        return np.where(variables.is_complete & np.isfinite(column), column, np.nan)

    def _register_column(self, text: str, column: Column) -> str:
        is_factor = isinstance(column, Factor)
        key = text, is_factor
        if key not in self._names:
            name = "_".join(re.findall("[A-Za-z0-9]+", text))
            is_original_column = text in self.case.data and is_factor == (text in self.case.factors)
            if (
                is_original_column
                and re.fullmatch(r"[A-Za-z]\w*", text, re.ASCII)
                and text not in _RESERVED_NAMES
            ):
                name = text
            else:
                used_names = {*self.case.data, *self.columns, *_RESERVED_NAMES}
                stem = name if name[:1].isalpha() else f"v{name}"
                candidates = (f"{stem}_{n}" if n > 1 else stem for n in count(1))
                name = next(candidate for candidate in candidates if candidate not in used_names)
                self.derived_columns[name] = text
            self._names[key], self.columns[name] = name, column
        return self._names[key]

    def _translate_node(self, node: Node, random: bool, in_group: bool = False) -> Node | None:
        """Return None if `node` has only random terms and `random` is False."""
        match node:
            case Number():
                return node
            case Call("|" | "||" as bar, (effects, group)):
                if not random:
                    return None
                sides = (
                    self._translate_node(effects, random),
                    self._translate_node(group, random, True),
                )
                return Call(bar, tuple(filter(None, sides)))
            case Call("^", (base, Number() as power)):
                return Call("^", (self._translate_node(base, random) or base, power))
            case Call("offset"):
                (value,) = get_children(node)
                return Call("offset", (Name(self.add_numeric_column(value)),))
            case Call(operator, arguments) if operator in _OPERATORS:
                parts = [self._translate_node(part, random, in_group) for part in arguments]
                if not (retained_parts := tuple(filter(None, parts))):
                    return None
                return (
                    Call(operator, retained_parts)
                    if len(retained_parts) == len(parts)
                    else retained_parts[0]
                )
        return Name(self.add_factor_column(node) if in_group else self.add_variable(node))
