"""Drawing batches of data sets from one scenario of a study."""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property

import numpy as np

from lmmcheck.data import CONSTANTS, Column, Factor, Table, format_key_path, relabel_factor
from lmmcheck.errors import InputError, locate_errors
from lmmcheck.generation.config.scenarios import Scenario, create_stream
from lmmcheck.generation.config.value_types import iter_leaves, parse_quantity
from lmmcheck.generation.design.layout import Design, check_design_size
from lmmcheck.generation.design.scope import WITHIN_UNIT_FUNCTIONS, DrawScope
from lmmcheck.generation.design.units import UnitIndex
from lmmcheck.generation.drawn_data import GeneratedBatch
from lmmcheck.generation.estimands.column_graph import ColumnGraph
from lmmcheck.generation.estimands.reference_grid import AVERAGE_OVER_ROWS, StudyGrid
from lmmcheck.generation.function_data import generate_table
from lmmcheck.generation.missingness import draw_observed_mask
from lmmcheck.generation.random_part.builder import build_random_part
from lmmcheck.generation.random_part.components import RandomPart
from lmmcheck.generation.random_part.terms import parse_truth_term
from lmmcheck.generation.simulation_spec import SimulationSpec
from lmmcheck.generation.true_mean import TrueMean
from lmmcheck.language import Call, Contrast, Name, Node, get_column_name, walk_tree
from lmmcheck.model import expand_nested_factors

_SMOOTH_FUNCTIONS = {
    *("(", "+", "-", "*", "/", "^", "exp", "log", "sqrt", "sin", "cos", "logistic"),
    *("I", "scale", "center", *WITHIN_UNIT_FUNCTIONS),
    *("normal", "uniform", "lognormal", "exponential", "gamma", "beta", "chisq", "t"),
}

_SAMPLE_REPLICATE_COUNT = 16
_SAMPLE_ROW_COUNT = 50_000


class DataGenerator:
    """Draws batches of replicates from one scenario.

    An array has a replicate axis longer than 1 only if it depends on a draw. So the arrays of
    length 1 in `probe_batch`, which has two replicates, are shared by all replicates and are
    cached.
    """

    def __init__(self, study: SimulationSpec, scenario: Scenario) -> None:
        self.study, self.scenario = study, scenario
        self._shared_design = Design()
        self._mean: TrueMean | None = None
        self._random_part: RandomPart | None = None
        self._graph = ColumnGraph.from_study(study)
        self._contrast_rows = {
            name: estimand.contrast_rows for name, estimand in study.contrasts.items()
        }
        self.probe_batch = self.draw_batch(2, scenario.create_stream(0, "trial"))
        self._contrast_rows.update(
            {name: self._expand_nested_factors(name) for name in study.contrasts}
        )
        if study.generate:
            return
        if self.are_shared(study.truth.iter_mean_expressions()):
            self._mean = self.probe_batch.mean
        if self.are_shared(study.truth.iter_random_expressions()):
            self._random_part = self.probe_batch.random_part

    def _locate_contrast(self, name: str) -> AbstractContextManager[None]:
        location = self.study.format_location(self.scenario)
        return locate_errors(f"{location}: {format_key_path('contrasts', name)}")

    def _expand_nested_factors(self, name: str) -> tuple[Contrast, ...]:
        study, estimand = self.study, self.study.contrasts[name]
        # Units with true random effects are not fixed levels, so a mean is not averaged over them.
        groups = (node for text in study.truth.random for node in parse_truth_term(text).group)
        excluded_names = {*self._graph.expressions, *map(get_column_name, groups)}
        terms = [
            tuple(node for node in term if get_column_name(node) not in excluded_names)
            for entry in study.select_formula_methods(name).values()
            for term in entry.spec.formula.fixed.terms
        ]
        with self._locate_contrast(name):
            if estimand.average_over not in (None, AVERAGE_OVER_ROWS):
                with locate_errors("average_over"):
                    UnitIndex.from_table(self.probe_batch.grid.table, [estimand.average_over])
            if estimand.average_over is not None:
                return estimand.contrast_rows
            return tuple(
                expand_nested_factors(row, self.probe_batch.grid, terms)
                for row in estimand.contrast_rows
            )

    @cached_property
    def sample_batch(self) -> GeneratedBatch:
        """A small batch, independent of the seed, for detecting what is equal in all replicates."""
        replicate_count = min(
            max(_SAMPLE_ROW_COUNT // self.probe_batch.table.row_count, 2), _SAMPLE_REPLICATE_COUNT
        )
        return self.draw_batch(replicate_count, self.scenario.create_stream(0, "sample"))

    @property
    def is_sample_representative(self) -> bool:
        """Whether a relation between columns in `sample_batch` is valid in every replicate.

        It is if the columns are analytic functions of continuous draws. Otherwise the sample can
        miss the rare side of a threshold, a rare count, or a rare value of a drawn parameter.
        """
        study = self.study
        explicit_truths = (
            node for estimand in study.contrasts.values() for node in iter_leaves(estimand.truth)
        )
        nodes = [*study.truth.iter_mean_expressions(), *explicit_truths]
        entries = study.design.values()
        design_nodes = [entry.value for entry in entries if entry.value and not entry.fixed]
        without_columns = replace(self.probe_batch.scope, table=Design().table)
        is_smooth = self.is_smooth([*nodes, *design_nodes, *study.derived.values()])
        return is_smooth and without_columns.are_shared(nodes)

    def is_smooth(self, nodes: Iterable[Node]) -> bool:
        """Whether `nodes` contain no discrete draw and no threshold on a drawn value."""
        parts = (part for node in nodes for part in walk_tree(node))
        nonsmooth_calls = [
            part
            for part in parts
            if isinstance(part, Call) and part.function not in _SMOOTH_FUNCTIONS
        ]
        scope = self.probe_batch.scope
        complete_table = replace(scope.table, row_mask=scope.table.row_mask[:1])
        return replace(scope, table=complete_table).are_shared(nonsmooth_calls)

    def are_shared(self, nodes: Iterable[Node]) -> bool:
        """Whether `nodes` and the design's rows are equal in all replicates, before missingness."""
        return self.probe_batch.scope.are_shared(nodes)

    @property
    def has_fixed_rows(self) -> bool:
        """Whether every replicate observes the same rows."""
        return len(self.probe_batch.table.row_mask) == 1

    @property
    def is_design_shared(self) -> bool:
        """Whether no column of [design] is drawn per replicate. Missingness may still vary."""
        return self.are_shared(map(Name, self.study.design))

    def draw_batch(self, replicate_count: int, generator: np.random.Generator) -> GeneratedBatch:
        study = self.study
        with locate_errors(study.format_location(self.scenario)):
            parameters = self._draw_parameters(replicate_count, generator)
            design = self._draw_design(parameters, replicate_count, generator)
            table = replace(design.table, replicate_count=replicate_count)
            scope = DrawScope(parameters, table, generator, levels=design.levels)
            mean = self._mean or TrueMean.from_truth(study.truth, scope, design.levels)
            random_part = self._random_part or build_random_part(study.truth, scope)
            if not study.generate:
                response = random_part.draw_values(generator, replicate_count)
                response += mean.row_values
                scope = _with_column(scope, study.truth.response, response)
            if study.missing:
                row_mask = draw_observed_mask(study.missing, scope)
                scope = replace(scope, table=replace(scope.table, row_mask=row_mask))
            draws = dict(design.draws)
            for name, node in study.derived.items():
                with locate_errors(format_key_path("derived", name)):
                    recorder = self._graph.record_draws(name, scope)
                    scope = _with_column(scope, name, recorder.evaluate_column(node))
                    draws |= self._graph.name_draws(name, recorder)
        table = Table({**scope.table.columns, **draws}, design.table.row_mask, replicate_count)
        complete_scope = replace(scope, table=table)
        grid = StudyGrid.from_scope(complete_scope, self._graph)
        seeds = generator.integers(np.iinfo(np.intp).max, size=replicate_count, dtype=np.intp)
        return GeneratedBatch(
            scope.table,
            grid,
            parameters,
            seeds,
            self._contrast_rows,
            mean,
            random_part,
            complete_scope,
        )

    def _draw_parameters(
        self, replicate_count: int, generator: np.random.Generator
    ) -> dict[str, Column]:
        parameters: dict[str, Column] = {}
        scope = DrawScope(
            parameters, replace(Design().table, replicate_count=replicate_count), generator
        )
        for name, setting in self.scenario.settings.items():
            with locate_errors(format_key_path("parameters", name)):
                node = parse_quantity(setting)
                if isinstance(node, Name) and node.value not in {*parameters, *CONSTANTS}:
                    raise InputError(
                        "A string is an expression, and no earlier parameter is called "
                        f"{node.value!r}. For text, write \"'{node.value}'\"."
                    )
                parameters[name] = value = scope.evaluate_node(node)
                if isinstance(value, Factor) and (text_levels := self.study.text_levels.get(name)):
                    parameters[name] = relabel_factor(
                        value, tuple(dict.fromkeys(value.levels + text_levels))
                    )
        return parameters

    def _draw_design(
        self, parameters: Mapping[str, Column], replicate_count: int, generator: np.random.Generator
    ) -> Design:
        if generate := self.study.generate:
            with locate_errors("generate"):
                return Design(generate_table(generate, parameters, replicate_count, generator))
        design = self._shared_design
        if self.study.pilot and not design.table.columns:
            scope = DrawScope(
                parameters, replace(design.table, replicate_count=replicate_count), generator
            )
            design = self._shared_design = self.study.pilot.build_design(scope)
        for name, entry in list(self.study.design.items())[len(design.table.columns) :]:
            # A fixed entry has a separate stream, so it is also equal across scenarios.
            scope = DrawScope(
                parameters,
                replace(design.table, replicate_count=1 if entry.fixed else replicate_count),
                create_stream(self.study.seed, name) if entry.fixed else generator,
            )
            with locate_errors(format_key_path("design", name)):
                scope = self._graph.record_draws(name, scope)
                design = design.with_entry(name, entry, scope)
                if draws := self._graph.name_draws(name, scope):
                    design = replace(design, draws={**design.draws, **draws})
                check_design_size(design.table.row_count, self.study.column_count)
            if replicate_count > 1 and design.is_shared:
                self._shared_design = design
        return design


def _with_column(scope: DrawScope, name: str, column: Column) -> DrawScope:
    return replace(scope, table=replace(scope.table, columns={**scope.table.columns, name: column}))
