"""The exactly known measures of a method, with a note on each that is unavailable."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from lmmcheck.array_types import BoolArray
from lmmcheck.exact.covariance_factor import CovarianceFactor, ExactSizeError
from lmmcheck.exact.equivalence import equals_least_squares
from lmmcheck.exact.fixed_design import FixedDesign, MeasureValues
from lmmcheck.exact.method_problem import MethodProblem
from lmmcheck.exact.random_design import find_unbiased_contrasts, find_variation_cause
from lmmcheck.generation import (
    DataProcess,
    GeneratedBatch,
    MethodEntry,
    code_probe_batch,
    select_method_rows,
    uses_raw_response,
)
from lmmcheck.language import list_names
from lmmcheck.model import CodedMethod

NOT_ESTIMABLE_NOTE = (
    "This contrast is not estimable: under this formula it is identically zero, or the design "
    "does not determine it."
)


@dataclass(frozen=True)
class ExactMeasures:
    # By contrast, measure and alpha.
    values: dict[tuple[str, str, float | None], float] = field(default_factory=dict)
    # (contrast, reason that a value is absent). A contrast of None means all contrasts.
    notes: list[tuple[str | None, str]] = field(default_factory=list)


def compute_exact_measures(process: DataProcess, method: str, *, with_gls: bool) -> ExactMeasures:
    """Compute the exact measures of `method`. `with_gls` adds the GLS SE, which can be slow."""
    if process.study.methods[method].function:
        return ExactMeasures(notes=[(None, "Nothing is exact for a method that is a function.")])
    code_probe_batch(process, method)
    collector = _MeasureCollector(MethodProblem(process, method))
    try:
        with np.errstate(divide="ignore", invalid="ignore"):
            collector.collect_measures(with_gls=with_gls)
    except ExactSizeError as error:
        collector.add_note(f"The design is too large for the remaining exact values: {error}.")
    return collector.result


class _MeasureCollector:
    def __init__(self, problem: MethodProblem) -> None:
        self.problem, self.process, self.study = problem, problem.process, problem.process.study
        self.entry, self.contrasts = problem.entry, problem.contrast_names
        self.estimands = self.study.select_estimands(problem.method)
        self.result = ExactMeasures()

    def add_note(self, text: str, contrast_mask: BoolArray | None = None) -> None:
        if contrast_mask is None or (
            contrast_mask.all() and len(contrast_mask) == len(self.estimands)
        ):
            self.result.notes.append((None, text))
        else:
            self.result.notes.extend(
                (self.contrasts[index], text) for index in np.flatnonzero(contrast_mask)
            )

    def record_measures(
        self, measures: Iterable[MeasureValues], contrast_mask: BoolArray
    ) -> BoolArray:
        """Store the finite values in `contrast_mask`; return the mask of non-finite ones."""
        is_nonfinite = np.zeros_like(contrast_mask)
        for measure, alpha, values in measures:
            for index in np.flatnonzero(contrast_mask):
                if math.isfinite(value := float(values[index])):
                    self.result.values[self.contrasts[index], measure, alpha] = value
                else:
                    is_nonfinite[index] = True
        return is_nonfinite

    def collect_measures(self, *, with_gls: bool) -> None:
        study = self.study
        for name in (name for name in self.estimands if name not in self.contrasts):
            kind = "A joint test" if self.estimands[name].is_joint else "A variance or an ICC"
            self.result.notes.append((name, f"{kind} has no exact values. Simulate it."))
        if not self.contrasts:
            return
        missingness_nodes = study.missing.iter_expressions() if study.missing else ()
        if study.generate:
            self.add_note("Nothing is exact, because a function makes the data.")
        elif not uses_raw_response(study, self.entry):
            self.add_note(
                f"Nothing is exact, because the method does not take {study.truth.response!r} as "
                "it is for its response, or reads it elsewhere too."
            )
        elif any(study.truth.response in list_names(node) for node in missingness_nodes):
            self.add_note("Nothing is exact, because the loss of rows depends on the response.")
        elif cause := find_variation_cause(self.problem):
            self.collect_for_random_design(cause)
        else:
            self.collect_for_fixed_design(with_gls=with_gls)

    def collect_for_random_design(self, cause: str) -> None:
        is_unbiased = find_unbiased_contrasts(self.problem)
        self.record_measures([("bias", None, np.zeros(len(is_unbiased)))], is_unbiased)
        self.add_note(f"Only the bias is exact, because {cause}.", is_unbiased)
        self.add_note(f"Nothing is exact, because {cause}.", ~is_unbiased)

    def collect_for_fixed_design(self, *, with_gls: bool) -> None:
        probe_batch, method_entry = self.process.probe_batch, self.entry
        coded, (projection,) = self.problem.project_true_mean(probe_batch, 1)
        model, is_estimable = coded.coding.model, projection.is_estimable
        self.add_note(NOT_ESTIMABLE_NOTE, ~is_estimable)
        covariance = _build_fitted_covariance(probe_batch, method_entry, coded)
        design = FixedDesign(
            projection,
            covariance,
            coded.single_contrasts.offsets[0],
            self.problem.compute_truths(probe_batch)[0],
        )
        if not design.has_residuals:
            self.add_note(
                "The model leaves no residual variation, so it cannot be fitted.", is_estimable
            )
            return
        is_linear = is_estimable & (method_entry.is_ols or equals_least_squares(model, projection))
        self.record_measures(design.iter_estimate_measures(), is_linear)
        if not method_entry.average:
            self.record_measures(design.iter_design_measures(), is_linear)
        self.add_note(
            "The true SE is zero, so there is no SE ratio or effective sample size.",
            is_linear & design.is_constant,
        )
        if method_entry.is_ols:
            self.collect_for_ols(design, is_estimable)
        else:
            if self.problem.is_unbiased_under_correct_mean and not projection.misfit.any():
                self.record_measures([("bias", None, design.bias)], is_estimable)
            self.add_note(
                "The estimate is that of OLS, so its bias and true SE are exact. Its model SE and "
                "interval depend on estimated variances: simulate them.",
                is_linear,
            )
            self.add_note(
                "The estimate, its SE and its interval depend on estimated variances: simulate "
                "them. The GLS SE is what known variances would give.",
                is_estimable & ~is_linear,
            )
        if with_gls:
            is_nonfinite = self.record_measures(design.iter_gls_measures(), is_estimable)
            self.add_note(
                "There is no GLS SE, because the true covariance is singular.", is_nonfinite
            )

    def collect_for_ols(self, design: FixedDesign, is_estimable: BoolArray) -> None:
        if self.entry.cluster is not None:
            self.add_note("CR2 errors and their intervals have no exact values. Simulate them.")
            return
        if self.entry.is_external:
            self.add_note("The SE and the interval are the backend's own. Simulate them.")
            return
        self.record_measures(design.iter_se_measures(self.entry), is_estimable)
        if not self.process.probe_batch.random_part.is_normal:
            self.add_note(
                "Coverage, rejection and width are exact only for normal errors and effects."
            )
            return
        measures = list(design.iter_interval_measures(self.entry, self.study.alphas))
        if self.entry.test:
            measures = [values for values in measures if values[0] != "rejection"]
            self.add_note("The likelihood-ratio test has no exact rejection rate. Simulate it.")
        is_nonfinite = self.record_measures(measures, is_estimable)
        self.add_note(
            "The integral for coverage or rejection did not reach its accuracy.", is_nonfinite
        )
        tails = [
            (f"noncoverage_{side}", alpha, (1 - values) / 2)
            for measure, alpha, values in measures
            for side in ("below", "above")
            if measure == "coverage"
        ]
        self.record_measures(tails, is_estimable & design.is_symmetric)
        self.add_note(
            "Non-coverage in each tail is exact only if the model's mean is right.",
            is_estimable & ~design.is_symmetric,
        )


def _build_fitted_covariance(
    probe_batch: GeneratedBatch, method_entry: MethodEntry, coded: CodedMethod
) -> CovarianceFactor:
    """Build the covariance of the fitted rows, each multiplied by its root weight."""
    row_indices, root_weights = coded.coding.row_indices, np.sqrt(coded.coding.model.weights[0])
    selection = select_method_rows(method_entry, probe_batch.get_replicate(0).observed_scope)
    if (units := selection.units) is None:
        return CovarianceFactor.from_components(
            probe_batch.random_part.components, row_indices, root_weights
        )
    used_indices = np.flatnonzero(selection.is_used[0])
    codes = units.codes[0, used_indices]
    mean_weights = 1 / np.bincount(codes)[codes], (codes, np.arange(len(used_indices)))
    means = sparse.csr_array(mean_weights, shape=(units.count, len(used_indices)))[row_indices]
    row_covariance = CovarianceFactor.from_components(
        probe_batch.random_part.components, used_indices, np.ones(len(used_indices))
    )
    return row_covariance.aggregate_rows(sparse.csr_array(sparse.diags_array(root_weights) @ means))
