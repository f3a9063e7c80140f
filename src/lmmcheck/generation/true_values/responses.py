"""The expectation of what a method models: the response, or a function of it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.data import Column
from lmmcheck.errors import InputError
from lmmcheck.generation.design.scope import WITHIN_UNIT_FUNCTIONS
from lmmcheck.generation.drawn_data import GeneratedBatch
from lmmcheck.generation.draws.distributions import DRAW_FAMILIES
from lmmcheck.generation.estimands.column_graph import fill_template, find_descendants, list_inputs
from lmmcheck.generation.estimands.reference_grid import StudyGrid
from lmmcheck.generation.generating_model import GeneratingModel
from lmmcheck.generation.random_part.pointwise_variance import (
    compute_variance_at,
    list_variance_inputs,
)
from lmmcheck.generation.true_values.normal_expectation import compute_normal_expectation
from lmmcheck.language import (
    AVERAGING_FUNCTIONS,
    CENTERING_FUNCTIONS,
    COMPARISONS,
    Call,
    Contrast,
    Name,
    Node,
    Number,
    bind_arguments,
    calls_any,
    compute_degree,
    list_names,
    replace_nodes,
    walk_tree,
)
from lmmcheck.model import apply_contrast, as_numbers, evaluate_expression

# Column names that no study can have.
MEAN, EXPECTATION = "<mean>", "<expectation>"
_STEP_FUNCTIONS = (*COMPARISONS, "round", "floor", "ceiling", "trunc", "sign", "%/%")


class UnknownExpectationError(InputError):
    """The expectation cannot be derived. The message is the reason, as a subordinate clause."""


@dataclass(frozen=True)
class ModeledResponse:
    """The left side of a formula, under the generating model."""

    study: GeneratingModel
    expression: Node

    @cached_property
    def node(self) -> Node:
        """The expression in the design's columns and `MEAN`, which represents the response."""
        study = self.study
        definitions = {study.truth.response: Name(MEAN), **study.derived}
        names = {study.truth.response, *find_descendants(definitions, [study.truth.response])}
        names |= study.find_derived_names(lambda node: calls_any(node, DRAW_FAMILIES))

        def expand_name(node: Node) -> Node | None:
            if isinstance(node, Name) and node.value in names:
                return replace_nodes(definitions[node.value], expand_name)
            return None

        entry = (
            study.design.get(self.expression.value) if isinstance(self.expression, Name) else None
        )
        if entry and entry.value and not entry.fixed:
            return entry.value
        return replace_nodes(self.expression, expand_name)

    @cached_property
    def expected_node(self) -> Node:
        """`node`, with each draw replaced by its expectation."""

        def get_degree(call: Call) -> float | None:
            return 1 if call.function in DRAW_FAMILIES else None

        def replace_draw(node: Node) -> Node | None:
            if not isinstance(node, Call) or node.function not in DRAW_FAMILIES:
                return None
            expectation = fill_template(DRAW_FAMILIES[node.function].expectation, node)
            if compute_degree(expectation, {}, get_degree) > 1:
                raise UnknownExpectationError("it is not linear in its draws")
            return replace_nodes(expectation, replace_draw)

        if compute_degree(self.node, {}, get_degree) > 1:
            raise UnknownExpectationError("it is not linear in its draws")
        return replace_nodes(self.node, replace_draw)

    @cached_property
    def is_linear(self) -> bool:
        return compute_degree(self.expected_node, {MEAN: 1}, lambda _: None) <= 1

    def compute_scale(self, batch: GeneratedBatch) -> FloatArray | None:
        """Compute each row's a in the response a·y + b; None if it has another form."""
        node, table = self.node, batch.table
        is_linear = compute_degree(node, {MEAN: 1}, lambda _: None) == 1
        if not is_linear or calls_any(
            node,
            {
                *DRAW_FAMILIES,
                *WITHIN_UNIT_FUNCTIONS,
                *CENTERING_FUNCTIONS,
                *AVERAGING_FUNCTIONS,
                "scale",
            },
        ):
            return None
        # A complex step leaves b out of the result exactly.
        stepped: dict[str, Any] = {**batch.scope.variables, MEAN: np.full((1, 1), 1j)}
        scale = as_numbers(evaluate_expression(node, stepped), node).imag
        return np.broadcast_to(scale, (len(scale), table.row_count))

    def extend_grid(self, grid: StudyGrid, batch: GeneratedBatch) -> StudyGrid:
        """Add the columns `MEAN` and, for a linear response, `EXPECTATION`."""
        mean = batch.mean
        grid = grid.with_definition(MEAN, mean.node, mean.row_values, mean.functions)
        if not self.is_linear:
            return grid
        if self.expected_node == Name(MEAN):
            return grid.with_definition(EXPECTATION, Name(MEAN), mean.row_values, {})
        if calls_any(self.expected_node, {"previous"}):
            raise UnknownExpectationError("previous() pairs each row with a different one")
        try:
            column = grid.recomputation.scope.evaluate_column(self.expected_node)
        except InputError:
            raise UnknownExpectationError("it is computed from the whole sample") from None
        return grid.with_definition(EXPECTATION, self.expected_node, column, {})

    def compute_contrast(
        self, contrast: Contrast, grid: StudyGrid, batch: GeneratedBatch
    ) -> FloatArray:
        """(replicates or 1,), on a grid from `extend_grid`."""
        if self.is_linear:
            name = Name(EXPECTATION)
            return apply_contrast(
                contrast,
                grid,
                lambda columns: as_numbers(columns[EXPECTATION], name),
                [EXPECTATION],
                (),
                name,
            )
        if calls_any(self.expected_node, WITHIN_UNIT_FUNCTIONS):
            raise UnknownExpectationError("it is a nonlinear function of several rows")
        input_names = self.list_inputs()
        expression = Call("expectation", tuple(map(Name, input_names)))
        return apply_contrast(
            contrast,
            grid,
            lambda columns: self._integrate_response(columns, batch),
            input_names,
            (),
            expression,
        )

    def list_inputs(self) -> list[str]:
        inputs = list_inputs(self.expected_node)
        return inputs if self.is_linear else [*inputs, *list_variance_inputs(self.study.truth)]

    def _integrate_response(
        self, columns: Mapping[str, Column], batch: GeneratedBatch
    ) -> FloatArray:
        truth, node = self.study.truth, self.expected_node
        if not batch.random_part.is_normal:
            raise UnknownExpectationError("it is nonlinear, and [truth] is not normal")
        if any(
            calls_any(part, {*DRAW_FAMILIES, *WITHIN_UNIT_FUNCTIONS})
            for part in truth.iter_random_expressions()
        ):
            raise UnknownExpectationError("a variance in [truth] draws or reads other rows")
        names: dict[str, Any] = {**batch.parameters, **columns}
        steps = list(_find_steps(node))
        if any(np.iscomplexobj(names.get(n, 0)) for s in steps for n in list_names(s) if n != MEAN):
            raise UnknownExpectationError("its threshold moves with the column of the slope")

        def evaluate_at_response(part: Node, y: FloatArray) -> FloatArray:
            return as_numbers(evaluate_expression(part, {**names, MEAN: y}), part)

        sd = np.sqrt(compute_variance_at(truth, batch.scope, columns))
        try:
            return compute_normal_expectation(
                lambda y: evaluate_at_response(node, y),
                lambda y: [evaluate_at_response(step, y) for step in steps],
                as_numbers(columns[MEAN], Name(MEAN)),
                sd,
            )
        except InputError as error:
            raise UnknownExpectationError(str(error).rstrip(".")) from None


def _find_steps(node: Node) -> Iterator[Node]:
    """Yield step functions of the response that change at each jump or kink of `node`."""
    for part in walk_tree(node):
        if not isinstance(part, Call) or MEAN not in list_names(part):
            continue
        if part.function in _STEP_FUNCTIONS:
            yield part
        elif part.function in ("min", "max", "pmin", "pmax"):
            yield from (Call("==", (part, argument)) for argument in part.arguments)
        elif part.function in ("abs", "sqrt", "log", "log2", "log10"):
            yield Call(">", (bind_arguments(part, "x", "base", required_count=1)[0], Number(0)))
        elif part.function == "%%":
            yield Call("%/%", part.arguments)
