"""The data and the true values of one scenario."""

from functools import cached_property, partial

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.generation.config.scenarios import Scenario, create_stream
from lmmcheck.generation.config.value_types import iter_leaves
from lmmcheck.generation.data_generator import DataGenerator
from lmmcheck.generation.drawn_data import GeneratedBatch
from lmmcheck.generation.simulation_spec import SimulationSpec
from lmmcheck.generation.true_values.contrasts import (
    compute_true_contrast,
    find_conditional_methods,
)
from lmmcheck.generation.true_values.exact_solution import are_equal
from lmmcheck.generation.true_values.population import (
    depends_on_drawn_parameters,
    draw_large_batch,
    integrate_over_design,
)
from lmmcheck.generation.true_values.variances import TrueVariance


class DataProcess(DataGenerator):
    """A generator that also computes the true value of each contrast in its batches."""

    def __init__(self, study: SimulationSpec, scenario: Scenario) -> None:
        super().__init__(study, scenario)
        self._variances: dict[str, TrueVariance] = {}
        self._shared_truths: dict[str, FloatArray] = {}
        if study.generate:
            return
        for name in study.contrasts:
            values = self._compute_sample_values(name, self.probe_batch)
            if len(values) == 1:
                self._shared_truths[name] = values

    def compute_true_values(self, batch: GeneratedBatch) -> dict[str, FloatArray]:
        """Compute the true value of each contrast, as (replicates or 1, contrast rows)."""
        truths = {**self._shared_truths, **self._population_truths}
        return {
            name: truths[name] if name in truths else self._compute_sample_values(name, batch)
            for name in self.study.contrasts
        }

    @cached_property
    def conditional_methods(self) -> dict[str, list[str]]:
        """The methods that condition on drawn columns, by contrast whose value depends on them."""
        study, methods = self.study, {}
        for name, estimand in study.contrasts.items():
            if name in self._shared_truths or estimand.truth is not None or estimand.variance:
                continue
            sample = self.sample_batch
            if not self.is_sample_representative:  # The sample may lack a rare value.
                sample = draw_large_batch(
                    self.draw_batch,
                    self.probe_batch.table.row_count,
                    create_stream(0, "rare values"),
                )
            values = self._compute_sample_values(name, sample)
            if not (
                are_equal(values, values[:1])
                or depends_on_drawn_parameters(study, name, self.probe_batch)
            ):
                methods[name] = find_conditional_methods(study, name, sample)
        return methods

    def compute_population_value(self, name: str) -> FloatArray:
        """Average a contrast in `conditional_methods` over the design, as (1, contrast rows)."""
        return integrate_over_design(
            self.draw_batch,
            partial(self._compute_sample_values, name),
            self.probe_batch.table.row_count,
            self.study.contrasts[name].average_over,
        )

    def is_conditional(self, name: str) -> bool:
        """Whether all methods of a contrast of `conditional_methods` condition on the columns."""
        methods = (
            method for method, entry in self.study.methods.items() if entry.has_contrast(name)
        )
        return set(methods) == set(self.conditional_methods[name])

    @cached_property
    def _population_truths(self) -> dict[str, FloatArray]:
        names = (name for name in self.conditional_methods if not self.is_conditional(name))
        return {name: self.compute_population_value(name) for name in names}

    def _compute_sample_values(self, name: str, batch: GeneratedBatch) -> FloatArray:
        estimand = self.study.contrasts[name]
        with self._locate_contrast(name):
            if estimand.truth is not None:
                row_values = [
                    batch.scope.evaluate_scalar(node)[:, 0] for node in iter_leaves(estimand.truth)
                ]
            elif variance := estimand.variance:
                if name not in self._variances:
                    self._variances[name] = TrueVariance(
                        self.study, name, variance, self.probe_batch
                    )
                row_values = [self._variances[name].compute_value(batch)]
            else:
                is_probe = batch is self.probe_batch
                row_values = [
                    compute_true_contrast(self.study, name, row, batch, checks_design=is_probe)
                    for row in batch.contrast_rows[name]
                ]
        return np.stack(np.broadcast_arrays(*row_values), axis=1)
