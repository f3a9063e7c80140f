"""Suggested contrasts for a fitted model: at least one for each fixed term."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, combinations, islice, product

import numpy as np

from lmmcheck.array_types import BoolArray, FloatArray
from lmmcheck.data import Factor, as_factor, format_number_label, order_visits
from lmmcheck.errors import InputError
from lmmcheck.language import (
    AVERAGING_FUNCTIONS,
    CENTERING_FUNCTIONS,
    Call,
    Name,
    Node,
    find_group_means,
    format_expression,
    format_term,
    get_children,
    list_predictor_names,
    walk_tree,
)
from lmmcheck.model import (
    CodedTerm,
    Coding,
    find_averaged_numbers,
    find_computed_factors,
    list_numeric_factors,
    list_predictor_columns,
    list_term_columns,
)
from lmmcheck.study.pilot.fit_protocol import PilotFit
from lmmcheck.study.pilot.truth import make_unique_name, quote_level

# A term with more degrees of freedom gets its first contrasts only, and no joint test.
_MAX_CONTRAST_COUNT = 12
# Bounds on the search for a term's estimable contrasts.
_MAX_CANDIDATE_COUNT, _MAX_EXTRA_ORDER = 50, 6
_LINEAR_FUNCTIONS = (
    *CENTERING_FUNCTIONS,
    *AVERAGING_FUNCTIONS,
    *("scale", "factor", "I", "(", "+", "-"),
)


@dataclass(frozen=True)
class SuggestedContrast:
    texts: tuple[str, ...]
    comment: str


@dataclass(frozen=True)
class _Operator:
    """A weighted sum over settings of one predictor; or the slope in it, with no settings."""

    label: str
    predictor: str
    weights: tuple[tuple[float, str], ...] = ()


# The product of its operators, one for each predictor that it reads.
_Candidate = tuple[_Operator, ...]


def suggest_contrasts(fit: PilotFit) -> tuple[dict[str, SuggestedContrast], list[str]]:
    """Return the contrasts that `fit` can estimate, and the terms that have none."""
    coding, coefficient_names = fit.estimation.coding, set(fit.estimation.model.names)
    suggestions: dict[str, SuggestedContrast] = {}
    omitted_terms, term_counts = [], Counter[frozenset[Node]]()
    for term in (term for term in coding.fixed.terms if term.variables):
        search = _TermSearch(coding, term)
        key = frozenset(search.predictors)
        used_texts = {suggestion.texts[0] for suggestion in suggestions.values()}
        candidate_sets = search.generate_candidate_sets(extra_order=term_counts[key])
        selections = (
            _select_estimable(fit, term, map(search.set_nonlinear_columns, candidates), used_texts)
            for candidates in candidate_sets
        )
        is_aliased = coefficient_names.isdisjoint(coding.fixed.names[term.columns])
        contrasts = {} if is_aliased else next(filter(None, selections), {})
        if not is_aliased:
            term_counts[key] += 1
        for name, contrast in islice(contrasts.items(), _MAX_CONTRAST_COUNT):
            suggestions[make_unique_name(name, suggestions)] = contrast
        if not contrasts:
            omitted_terms.append(format_term(term.term))
        elif 1 < len(contrasts) <= _MAX_CONTRAST_COUNT:
            joint = SuggestedContrast(
                tuple(contrast.texts[0] for contrast in contrasts.values()), "one F test"
            )
            name = "any_" + "_by_".join(map(_get_label, search.predictors))
            suggestions[make_unique_name(name, suggestions)] = joint
    if not suggestions:
        suggestions["mean"] = SuggestedContrast(("mean()",), "the marginal mean")
    return suggestions, omitted_terms


def _select_estimable(
    fit: PilotFit, term: CodedTerm, candidates: Iterator[_Candidate], used_texts: Collection[str]
) -> dict[str, SuggestedContrast]:
    """Select the new, estimable candidates that depend on the coefficients of `term`."""
    contrasts: dict[str, SuggestedContrast] = {}
    column_ranges = np.ptp(term.build_columns(fit.estimation.coding.variables.get_value)[0], axis=1)
    for operators in islice(candidates, _MAX_CANDIDATE_COUNT):
        text = _format_contrast(operators)
        with suppress(InputError):
            test = fit.contrast(text)
            weights = np.abs(list(test.vector.values()))[term.columns]
            if test.ok and text not in used_texts and (weights > 1e-12 * column_ranges).any():
                name = make_unique_name(_name_contrast(operators), contrasts) or "effect"
                comment = f"in the pilot {test.estimate:.4g}, SE {test.se:.3g}"
                contrasts[name] = SuggestedContrast((text,), comment)
        if len(contrasts) > _MAX_CONTRAST_COUNT:
            break
    return contrasts


class _TermSearch:
    """The candidates for one term. A predictor is a column's name or a group mean."""

    def __init__(self, coding: Coding, term: CodedTerm) -> None:
        self._coding, self._term = coding, term
        self._columns, valid_names = (
            dict(coding.variables.table.columns),
            list_predictor_columns(coding),
        )
        time = coding.spec.ar1_time_column
        if time and isinstance(visits := self._columns[time], Factor):
            self._columns[time] = order_visits(visits, time)
        nodes = (predictor for node in term.term for predictor in _list_predictors(node))
        self.predictors = [
            node
            for node in dict.fromkeys(nodes)
            if not isinstance(node, Name) or node.value in valid_names
        ]
        self._factor_names = {
            *list_numeric_factors(coding),
            *(name for name in valid_names if isinstance(self._columns[name], Factor)),
        }
        self._numeric_names = set(valid_names) - {
            *self._factor_names,
            *find_averaged_numbers(coding),
        }

    def set_nonlinear_columns(self, operators: _Candidate) -> _Candidate:
        """Set each unset number in which the contrast is not linear.

        A study would average over its rows, and so differ from the pilot's estimate.
        """
        set_predictors = {operator.predictor for operator in operators if operator.weights}
        settings = (
            _Operator("", text, self._choose_settings(name))
            for name in self._list_nonlinear_columns(operators)
            if (text := format_expression(Name(name))) not in set_predictors
        )
        return (*operators, *settings)

    def _choose_settings(self, name: str) -> tuple[tuple[float, str], ...]:
        """Choose the column's mean, or one value per cell of factors such as `I(week > 2)`."""
        numbers = self._get_numbers(name)
        codes = [
            as_factor(self._coding.variables.get_value(node)).codes[0]
            for node in find_computed_factors(self._coding)
            if list_predictor_names(node) == (name,)
        ]
        values = [np.nanmean(numbers)]
        if codes and not np.isnan(numbers).any():
            cells = np.unique(codes, axis=1, return_inverse=True)[1].ravel()
            values = [
                np.quantile(numbers[cells == cell], 0.5, method="lower") for cell in set(cells)
            ]
        return tuple((1 / len(values), f"{value:.12g}") for value in sorted(values))

    def _list_nonlinear_columns(self, operators: _Candidate) -> list[str]:
        """List the numeric columns of the nonlinear terms that share a column with this term."""
        term_names = {name for node in self._term.term for name in list_predictor_names(node)}
        used_predictors = {operator.predictor for operator in operators}
        nonlinear_names: dict[str, None] = {}
        formula = self._coding.spec.formula
        for term in (*formula.fixed.terms, *((offset,) for offset in formula.offsets)):
            names = dict.fromkeys(name for node in term for name in list_predictor_names(node))
            numbers = [name for name in names if name in self._numeric_names]
            unused = [
                name for name in numbers if format_expression(Name(name)) not in used_predictors
            ]
            if term_names.intersection(names) and (unused[1:] or not all(map(_is_linear, term))):
                nonlinear_names |= dict.fromkeys(numbers)
        return list(nonlinear_names)

    def generate_candidate_sets(self, extra_order: int) -> Iterator[Iterator[_Candidate]]:
        """Yield sets of candidates in order of preference.

        `extra_order` counts the earlier terms of the same predictors: after `x`, `I(x^2)` is
        isolated by a second difference. Contrasts within the cells of some factors come last. They
        are for a nested factor, or an interaction with empty cells.
        """
        names = [node.value for node in self.predictors if isinstance(node, Name)]
        factors = [name for name in names if name in self._factor_names]
        numeric_names = [name for name in names if name not in factors]
        all_rows = np.ones(self._coding.variables.table.row_count, dtype=bool)
        # Without the term g, a:g contains the effects of g in each level of a, as in a/g.
        term_sets = list(map(set, list_term_columns(self._coding)))
        outer_factors = [name for name in factors if set(names) - {name} not in term_sets]
        if 0 < len(outer_factors) < len(names) == len(self.predictors) and not extra_order:
            yield self._generate_within_cells(outer_factors, Counter(numeric_names))
        order_sets = [
            Counter(numeric_names) + Counter(raised_names)
            for count in dict.fromkeys([min(extra_order, _MAX_EXTRA_ORDER), 0])
            for raised_names in islice(product(numeric_names, repeat=count), _MAX_CONTRAST_COUNT)
        ]
        for orders in order_sets or [Counter()]:
            # A step, such as I(x > 0), has no slope.
            for has_slope in (True, False):
                yield self._generate_products(self.predictors, orders, has_slope, all_rows)
        yield self._generate_products(self.predictors, Counter(), False, all_rows)
        if factors[1:]:  # The first levels may be those of an empty cell.
            orders = Counter(numeric_names)
            yield self._generate_products(self.predictors, orders, True, all_rows, level_step=-1)
        interacting_factors = dict.fromkeys(
            name
            for term_names in list_term_columns(self._coding)
            if set(names) < set(term_names)
            for name in term_names
            if name in self._factor_names and name not in names
        )
        for count in range(min(len(factors) + 1, len(self.predictors))):
            for fixed_factors in combinations(factors, count):
                if cell_factors := [*fixed_factors, *interacting_factors]:
                    yield self._generate_within_cells(cell_factors, Counter(numeric_names))

    def _generate_within_cells(
        self, factors: Sequence[str], orders: Mapping[str, int]
    ) -> Iterator[_Candidate]:
        codes = np.column_stack([as_factor(self._columns[name]).codes[0] for name in factors])
        varied = [node for node in self.predictors if _get_label(node) not in factors]
        for cell in np.unique(codes[(codes >= 0).all(axis=1)], axis=0):
            row_mask = (codes == cell).all(axis=1)
            conditions = [
                _Operator(f"{name}_{level}", format_expression(Name(name)), ((1, text),))
                for name in factors
                for level, text in self._get_levels(name, row_mask).items()
            ]
            for operators in self._generate_products(varied, orders, True, row_mask):
                yield (*operators, *conditions)

    def _generate_products(
        self,
        nodes: Sequence[Node],
        orders: Mapping[str, int],
        has_slope: bool,
        row_mask: BoolArray,
        level_step: int = 1,
    ) -> Iterator[_Candidate]:
        """Each level against the first, a slope in one predictor, and differences in the others.

        A numeric column that is absent from `orders` is set where the term's value changes.
        With `level_step` -1 the last level is the reference.
        """
        group_means = [node for node in nodes if not isinstance(node, Name)]
        if group_means[1:]:  # A group mean cannot be set, and a contrast has one slope.
            return
        has_slope &= not group_means
        choices = []
        for node in nodes:
            label, predictor = _get_label(node), format_expression(node)
            if not isinstance(node, Name):
                choices.append([_Operator(label, predictor)])
            elif label in self._factor_names:
                level_texts = list(self._get_levels(label, row_mask).items())
                choices.append(_compare_levels(node, dict(level_texts[::level_step])))
            elif len(levels := self._find_steps(label)) > 2 or label not in orders:
                choices.append(_compare_levels(node, levels))
            elif has_slope and orders[label] == 1:
                choices.append([_Operator(label, predictor)])
                has_slope = False
            else:
                choices.append([_build_difference(node, self._get_numbers(label), orders[label])])
        yield from product(*choices)

    def _get_numbers(self, name: str) -> FloatArray:
        column = self._columns[name]
        assert not isinstance(column, Factor)
        return np.asarray(column[0])

    def _get_levels(self, name: str, row_mask: BoolArray) -> dict[str, str]:
        """Get the levels in `row_mask`, each with its text in a contrast."""
        column = self._columns[name]
        factor = as_factor(column)
        levels = [factor.levels[code] for code in np.unique(factor.codes[0, row_mask]) if code >= 0]
        return {
            level: quote_level(level) if isinstance(column, Factor) else level for level in levels
        }

    def _find_steps(self, name: str) -> dict[str, str]:
        """Find a value of the column at each level of its variable, or at its two extremes."""
        node = next(node for node in self._term.term if name in list_predictor_names(node))
        numbers, value = self._get_numbers(name), self._coding.variables.get_value(node)
        if isinstance(value, Factor):
            row_indices = np.unique(value.codes[0], return_index=True)[1].tolist()
        else:
            row_indices = [value.argmin(), value.argmax()]
        steps = numbers[row_indices]
        values = np.unique(steps[~np.isnan(steps)]).tolist()
        return {format_number_label(x): repr(x).removesuffix(".0") for x in values}


def _list_predictors(variable: Node) -> list[Node]:
    """A group mean is a predictor of its own, unless `variable` also reads its column by row."""

    def list_leaves(node: Node) -> Iterator[Node]:
        if isinstance(node, Call) and node.function in AVERAGING_FUNCTIONS:
            yield from find_group_means([node])[:1]
        elif isinstance(node, Call):
            yield from chain.from_iterable(map(list_leaves, get_children(node)))
        elif isinstance(node, Name) and node.value in list_predictor_names(variable):
            yield node

    leaves = list(list_leaves(variable))
    return [
        leaf
        for leaf in leaves
        if isinstance(leaf, Name)
        or not any(Name(name) in leaves for name in list_predictor_names(leaf))
    ]


def _is_linear(variable: Node) -> bool:
    calls = (node for node in walk_tree(variable) if isinstance(node, Call))
    return all(call.function in _LINEAR_FUNCTIONS for call in calls)


def _get_label(predictor: Node) -> str:
    return (
        predictor.value
        if isinstance(predictor, Name)
        else make_unique_name(format_expression(predictor), ())
    )


def _compare_levels(column: Name, text_by_level: Mapping[str, str]) -> list[_Operator]:
    texts, name = list(text_by_level.values()), column.value
    return [
        _Operator(
            f"{name}_{level}" if texts[2:] else name,
            format_expression(column),
            ((1, text), (-1, texts[0])),
        )
        for level, text in list(text_by_level.items())[1:]
    ]


def _build_difference(column: Name, values: FloatArray, order: int) -> _Operator:
    """Build the finite difference of `order`, at equal steps over the range of `values`."""
    points = np.linspace(np.nanmax(values), np.nanmin(values), order + 1).tolist()
    weights = [
        ((-1) ** k * math.comb(order, k), format_number_label(x)) for k, x in enumerate(points)
    ]
    label = column.value if order == 1 else f"{column.value}_order_{order}"
    return _Operator(label, format_expression(column), tuple(weights))


def _name_contrast(operators: _Candidate) -> str:
    operators = tuple(operator for operator in operators if operator.label)
    changes = "_by_".join(part.label for part in operators if len(part.weights) != 1)
    conditions = (part.label for part in operators if len(part.weights) == 1)
    return "_at_".join(filter(None, [changes, *conditions]))


def _format_contrast(operators: _Candidate) -> str:
    """Format the expanded product of `operators` as the text of a contrast."""
    slope = [operator.predictor for operator in operators if not operator.weights]
    factors = [
        [(weight, f"{operator.predictor}={value}") for weight, value in operator.weights]
        for operator in operators
        if operator.weights
    ]
    text = ""
    for corner in product(*factors):
        weight = math.prod(weight for weight, _ in corner)
        multiplier = "" if abs(weight) == 1 else f"{abs(weight)} * "
        settings = ", ".join([*slope, *(setting for _, setting in corner)])
        sign = "-" if weight < 0 else "+"
        text += f" {sign} {multiplier}{'slope' if slope else 'mean'}({settings})"
    return text.removeprefix(" + ")
