"""The true values of means and slopes, from the generating model."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.data import is_missing
from lmmcheck.errors import InputError
from lmmcheck.generation.config.analyses import MethodEntry
from lmmcheck.generation.design.units import get_column_array
from lmmcheck.generation.drawn_data import GeneratedBatch
from lmmcheck.generation.estimands.column_graph import find_ancestors, find_descendants, list_inputs
from lmmcheck.generation.estimands.implied_settings import add_implied_settings
from lmmcheck.generation.estimands.recomputation import STEP_FUNCTIONS
from lmmcheck.generation.estimands.reference_grid import AVERAGE_OVER_ROWS, StudyGrid
from lmmcheck.generation.simulation_spec import SimulationSpec
from lmmcheck.generation.true_values.exact_solution import (
    EXPLICIT_TRUTH_HINT,
    are_equal,
    get_common_value,
    solve_exactly,
)
from lmmcheck.generation.true_values.responses import (
    EXPECTATION,
    MEAN,
    ModeledResponse,
    UnknownExpectationError,
)
from lmmcheck.language import (
    CELLS,
    Call,
    Contrast,
    Formula,
    ModelSpec,
    Name,
    Node,
    compute_degree,
    format_expression,
    list_names,
    walk_tree,
)
from lmmcheck.model import (
    as_numbers,
    build_coding,
    compute_coefficient_weights,
    compute_contrast_offset,
)

# A contrast below this fraction of the response's magnitude is rounding error.
_ZERO_TOLERANCE = 4 * float(np.finfo(float).eps)


def compute_true_contrast(
    study: SimulationSpec,
    name: str,
    contrast: Contrast,
    batch: GeneratedBatch,
    *,
    checks_design: bool,
) -> FloatArray:
    """Compute one row of the contrast `name`, as (replicates or 1,).

    It is on the scale of the response of the methods that estimate it, which have to agree.
    `checks_design` also verifies that the design leaves it unambiguous, once for a scenario.
    """
    values = {}
    for node, true_contrast in _build_true_contrasts(study, name, contrast, batch).items():
        try:
            values[f"the response {format_expression(node)}"] = true_contrast.compute_value()
            if checks_design:
                true_contrast.require_unconfounded_settings()
            if checks_design and true_contrast.average_over is None:
                true_contrast.require_uninformative_sizes()
        except UnknownExpectationError as error:
            raise InputError(
                f"The true mean of {format_expression(node)} cannot be derived, because {error}. "
                f"{EXPLICIT_TRUTH_HINT}"
            ) from None
    return get_common_value(values)


def find_conditional_methods(study: SimulationSpec, name: str, batch: GeneratedBatch) -> list[str]:
    """Find the methods that reproduce the true mean, and so estimate each replicate's own value."""
    true_contrasts = _build_true_contrasts(
        study, name, batch.contrast_rows[name][0], batch
    ).values()
    return [
        method for true_contrast in true_contrasts for method, _ in true_contrast.solve_in_methods()
    ]


def _build_true_contrasts(
    study: SimulationSpec, name: str, contrast: Contrast, batch: GeneratedBatch
) -> dict[Node, "_TrueContrast"]:
    methods_by_response: dict[Node, dict[str, MethodEntry]] = {}
    for method, entry in study.select_formula_methods(name).items():
        methods_by_response.setdefault(entry.spec.formula.response, {})[method] = entry
    average_over = study.contrasts[name].average_over
    return {
        node: _TrueContrast(
            study, contrast, average_over, ModeledResponse(study, node), methods, batch
        )
        for node, methods in (methods_by_response or {Name(study.truth.response): {}}).items()
    }


@dataclass(frozen=True)
class _TrueContrast:
    """One row of a contrast, for the methods that model one response."""

    study: SimulationSpec
    contrast: Contrast
    average_over: str | None
    response: ModeledResponse
    methods: dict[str, MethodEntry]
    batch: GeneratedBatch

    @cached_property
    def grid(self) -> StudyGrid:
        grid = self.batch.grid.with_contrast(self.contrast, self.average_over)
        return self.response.extend_grid(grid, self.batch)

    @cached_property
    def read_names(self) -> set[str]:
        """The columns that the expected response depends on, directly or not."""
        return find_ancestors(self.grid.definitions, self.response.list_inputs())

    def compute_value(self) -> FloatArray:
        self._require_settings_before_the_response()
        self._require_linear_averaging()
        recoded_names, stepped_names = self._find_recoded_names(), self._find_stepped_names()
        if (recoded_names or stepped_names) and (solutions := list(self.solve_in_methods())):
            return get_common_value({f"method {method!r}": value for method, value in solutions})
        contrast = self.contrast
        if recoded_names:
            contrast = add_implied_settings(contrast, self.grid, self.response.list_inputs())
            pairs = zip(contrast.quantities, self.contrast.quantities, strict=False)
            if any(new.weight != old.weight or new == old for new, old in pairs):
                raise InputError(
                    f"{recoded_names[0]!r} is computed from columns that the true mean reads, and "
                    "no method's formula reproduces that mean, so the effect of setting it is "
                    f"ambiguous. Write the mean in terms of {recoded_names[0]}. "
                    f"{EXPLICIT_TRUTH_HINT}"
                )
        value = self._compute_on_grid(contrast)
        if stepped_names and not value.any():
            raise InputError(
                f"The true mean is a step function of {stepped_names[0]!r}, so it has no slope in "
                f"it. Compare means. {EXPLICIT_TRUTH_HINT}"
            )
        return value

    def require_unconfounded_settings(self) -> None:
        """Reject a set column that a correct model confounds with other inputs of the mean."""
        graph, names = self.grid.graph, self.contrast.names
        unset = {name: node for name, node in self.grid.definitions.items() if name not in names}
        read_names = find_ancestors(unset, self.response.list_inputs())
        inputs = find_ancestors(
            graph.deterministic_definitions, graph.deterministic_definitions.keys() & names
        )
        # How the columns of a pilot were computed is not known.
        is_unread = self.study.pilot is not None and not read_names.issuperset(names)
        if not (is_unread or (inputs & read_names & self.grid.table.columns.keys()) - set(names)):
            return
        value = self.compute_value()
        scale = _get_max_magnitude(self.batch.mean.row_values)
        for method, solution in self.solve_in_methods():
            if not np.allclose(solution, value, rtol=1e-7, atol=1e-9 * scale):
                raise InputError(
                    f"The formula of method {method!r} reproduces the true mean and gives "
                    f"{solution.mean():.6g}, but setting only {', '.join(names)} gives "
                    f"{value.mean():.6g}: in the design, other columns of the mean change with "
                    f"them. Set those too. {EXPLICIT_TRUTH_HINT}"
                )

    def require_uninformative_sizes(self) -> None:
        """Reject a contrast that depends on the weights of units which a method does not model."""
        for related_names, unit_names in self._find_columns_related_to_sizes():
            related = (related_names & self.read_names).difference(
                self.grid.definitions, self.contrast.names
            )
            if all(
                related <= self._find_adjusted_names(method_entry)
                for method_entry in self.methods.values()
            ):
                continue
            value = self.compute_value()
            options = {
                name: replace(self, average_over=name).compute_value()
                for name in (AVERAGE_OVER_ROWS, *unit_names)
            }
            if not all(are_equal(value, option) for option in options.values()):
                choices = " or ".join(f'average_over = "{name}"' for name in options)
                raise InputError(
                    f"The true value depends on {', '.join(sorted(related))}, and so does the "
                    "number of rows, so it differs between weightings. Give the contrast "
                    f"{choices}, or state its `truth`."
                )

    def _find_columns_related_to_sizes(self) -> Iterator[tuple[set[str], Sequence[str]]]:
        """Yield the columns that share an input with a unit size, and the names of those units."""
        if pilot := self.study.pilot:
            columns = pilot.table.columns
            groups = [name for name in pilot.groups if name in columns]
            yield set(columns), [name for name in groups if not is_missing(columns[name]).any()]
        expressions = self.grid.graph.expressions
        for entry in self.study.design.values():
            if entry.units is not None:
                sources = (
                    find_ancestors(expressions, list_names(entry.units)) & self.study.design.keys()
                )
                yield {*sources, *find_descendants(expressions, sources)}, entry.within

    def _compute_on_grid(self, contrast: Contrast) -> FloatArray:
        """Round a null contrast to exactly 0, so that its test size is not reported as power."""
        batch, grid = self.batch, self.grid
        value = self.response.compute_contrast(contrast, grid, batch)
        if not value.any():
            return np.zeros_like(value)
        magnitude = 0.0
        if self.response.is_linear:
            magnitude = _get_max_magnitude(get_column_array(grid.table.columns[EXPECTATION]))
            magnitude += float(batch.random_part.variances[-1][""].min()) ** 0.5
        size = np.zeros(1)
        for part in contrast.quantities:
            extent = (
                _get_max_magnitude(get_column_array(grid.table.columns[part.slope_column]))
                if part.slope_column
                else 1
            )
            size += abs(part.weight) * magnitude / (extent or np.inf)
        if contrast.quantities[1:]:  # Their settings may lie far outside the data.
            first = replace(contrast, quantities=contrast.quantities[:1])
            size = np.maximum(size, np.abs(self.response.compute_contrast(first, grid, batch)))
        return np.where(np.abs(value) <= _ZERO_TOLERANCE * size, 0.0, value)

    def _require_settings_before_the_response(self) -> None:
        """Reject a setting of a function of the response, unless it cancels between terms."""
        for name in find_descendants(self.study.derived, [self.study.truth.response]):
            if name not in self.contrast.names:
                continue
            weight_by_setting: dict[object, float] = {}
            for quantity in self.contrast.quantities:
                if quantity.slope_column in (None, name):
                    key = quantity.slope_column or dict(quantity.settings).get(name)
                    weight_by_setting[key] = weight_by_setting.get(key, 0) + quantity.weight
            if name in weight_by_setting or not np.allclose(list(weight_by_setting.values()), 0):
                raise InputError(
                    f"{name!r} is computed from the response, so the true mean does not give its "
                    f"effect. {EXPLICIT_TRUTH_HINT}"
                )

    def _require_linear_averaging(self) -> None:
        written = self.response.expression
        is_linear = (
            compute_degree(written, dict.fromkeys(list_names(written), 1), lambda _: None) <= 1
        )
        if not is_linear and any(entry.average for entry in self.methods.values()):
            raise UnknownExpectationError("it is a nonlinear function of an `average`")

    def _find_adjusted_names(self, entry: MethodEntry) -> set[str]:
        return find_ancestors(self.grid.definitions, entry.predictor_names)

    def _find_recoded_names(self) -> list[str]:
        """Find the set columns that the mean depends on only through their inputs."""
        graph, names = self.grid.graph, []
        for name in self.contrast.names:
            if name not in graph.deterministic_definitions or name in self.read_names:
                continue
            inputs = (
                find_ancestors(graph.deterministic_definitions, [name])
                & self.grid.table.columns.keys()
            )
            if self.study.truth.response in inputs or not (inputs := inputs & self.read_names):
                continue
            # If the mean is linear in its inputs, it is an extra predictor with coefficient 0.
            is_linear = self.grid.compute_degree(Name(MEAN), inputs, np.inf) <= 1
            predictors = [set(entry.predictor_names) for entry in self.methods.values()]
            if not is_linear or not all(
                {name, *inputs} <= method_entry for method_entry in predictors
            ):
                names.append(name)
        return names

    def _find_stepped_names(self) -> list[str]:
        """Find the slopes' `levels` columns of which the mean is a step function."""
        definitions = self.grid.definitions
        unset = {key: node for key, node in definitions.items() if key not in self.contrast.names}
        read_names, inputs = find_ancestors(unset, self.response.list_inputs()), []
        for node in (part for name in read_names & unset.keys() for part in walk_tree(unset[name])):
            if isinstance(node, Call) and node.function in STEP_FUNCTIONS:
                inputs += list_inputs(node)
            elif isinstance(node, Call) and node.function == CELLS:
                inputs += dict(node.keywords)
        tested_names = find_ancestors(unset, inputs)
        slopes = filter(None, (quantity.slope_column for quantity in self.contrast.quantities))
        return [
            name for name in slopes if name in tested_names and self.grid.levels.get(name, ())[2:]
        ]

    def solve_in_methods(self) -> Iterator[tuple[str, FloatArray]]:
        """Yield the contrast under each method whose fixed part reproduces the true mean."""
        if not self.response.is_linear:
            return
        grid = self.grid
        for method, entry in self.methods.items():
            formula = entry.spec.formula
            fixed_part = Formula("", Name(EXPECTATION), formula.offsets, formula.fixed, (), ())
            with suppress(InputError):  # The method reports its own errors when it is coded.
                coding = build_coding(ModelSpec(fixed_part), grid.table)
                contrast = add_implied_settings(self.contrast, grid, entry.predictor_names)
                weights = compute_coefficient_weights(contrast, coding, grid)
                model = coding.model
                is_shared = len(as_numbers(grid.table.columns[EXPECTATION], Name(EXPECTATION))) == 1
                y = model.y[:1] if is_shared and not formula.offsets else model.y
                basis, target = model.x * model.weights[:, None], y * model.weights
                if (value := solve_exactly(basis, target, weights[:, None])) is not None:
                    yield method, value[:, 0] + compute_contrast_offset(contrast, coding, grid)


def _get_max_magnitude(values: FloatArray) -> float:
    return float(max(np.fmax.reduce(values, axis=None), -np.fmin.reduce(values, axis=None)))
