"""The one exact measure of a design that differs between replicates: a bias of zero."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from lmmcheck.array_types import BoolArray
from lmmcheck.errors import InputError
from lmmcheck.exact.method_problem import MethodProblem
from lmmcheck.generation import (
    WITHIN_UNIT_FUNCTIONS,
    DataProcess,
    GeneratedBatch,
    has_fixed_design,
)
from lmmcheck.language import Name, calls_any, list_variables

_THINNING_FRACTION = 0.8


def find_variation_cause(problem: MethodProblem) -> str | None:
    """Describe what differs between replicates, or return None if the design is fixed."""
    process, truth = problem.process, problem.process.study.truth
    if not process.has_fixed_rows or not process.are_shared(map(Name, problem.entry.row_names)):
        return "the rows differ between replicates"
    if not has_fixed_design(process, problem.entry):
        return "the covariates are drawn again in each replicate (fixed = true keeps them)"
    if not process.are_shared([*truth.iter_mean_expressions(), *truth.iter_random_expressions()]):
        return "the true mean or covariance is drawn again in each replicate"
    if len(problem.compute_truths(process.probe_batch)) > 1:
        return "a true value is drawn again in each replicate"
    return None


def find_unbiased_contrasts(problem: MethodProblem) -> BoolArray:
    """Find the mask of `problem.contrast_names` whose bias is known to be zero."""
    if problem.is_unbiased_under_correct_mean and _is_sample_representative(problem):
        # A sample that cannot be coded as one batch is inconclusive.
        with suppress(InputError):
            masks = [_has_correct_mean(problem, batch) for batch in _iter_samples(problem.process)]
            return np.asarray(np.all(masks, axis=0))
    return np.zeros(len(problem.contrast_names), dtype=bool)


def _is_sample_representative(problem: MethodProblem) -> bool:
    """Also check the method for thresholds, and for columns that rare missingness changes."""
    process, entry = problem.process, problem.entry
    study, formula = process.study, entry.spec.formula
    derived_names = study.find_derived_names(lambda node: calls_any(node, WITHIN_UNIT_FUNCTIONS))
    if study.missing and derived_names.intersection(entry.names):
        return False
    nodes = [*list_variables(formula.fixed), *formula.offsets, entry.where]
    return process.is_sample_representative and process.is_smooth(filter(None, nodes))


def _iter_samples(process: DataProcess) -> Iterator[GeneratedBatch]:
    """Yield the sample, also with complete and thinned rows, since a mask may be rare."""
    sample = process.sample_batch
    yield sample
    if process.study.missing and not process.has_fixed_rows:
        table, complete_mask = sample.table, sample.grid.table.row_mask
        is_retained = np.random.default_rng(0).random(table.row_mask.shape) < _THINNING_FRACTION
        for row_mask in (complete_mask, complete_mask & is_retained):
            yield replace(sample, table=replace(table, row_mask=row_mask))


def _has_correct_mean(problem: MethodProblem, batch: GeneratedBatch) -> BoolArray:
    """Whether the model reproduces the true mean, and each contrast where it is estimable."""
    coded, projections = problem.project_true_mean(batch, batch.table.replicate_count)
    shape = len(projections), len(problem.contrast_names)
    targets = np.broadcast_to(problem.compute_truths(batch) - coded.single_contrasts.offsets, shape)
    is_estimable = np.array([projection.is_estimable for projection in projections])
    is_correct = [
        (projection.compute_bias(target) == 0) & ~projection.misfit.any()
        for projection, target in zip(projections, targets, strict=True)
    ]
    return np.asarray(is_estimable.any(axis=0) & (np.array(is_correct) | ~is_estimable).all(axis=0))
