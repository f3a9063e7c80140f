"""A method that fits a model with any backend, and estimates each estimand from the fit."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from lmmcheck.analysis.likelihood_ratio import compute_null_model_test, remove_random_effects
from lmmcheck.analysis.pipeline import (
    Batch,
    DataBatch,
    EstimandKind,
    MethodEstimates,
    Pipeline,
    RngFactory,
)
from lmmcheck.analysis.variance_estimates import estimate_variance
from lmmcheck.array_types import BoolArray
from lmmcheck.backends import Backend, InferencePlan
from lmmcheck.errors import InputError
from lmmcheck.language import ModelSpec, Name
from lmmcheck.model import (
    LIMIT_FIELDS,
    CodedMethod,
    DfMethod,
    Estimates,
    FitBatch,
    ModelMatrices,
    RatioTestKind,
    VarianceScale,
    as_numbers,
)


@dataclass(frozen=True)
class ModelPipeline(Pipeline[Batch]):
    """A replicate fails as a whole if its fit does, or any inference on it."""

    spec: ModelSpec
    backend: Backend
    df_method: DfMethod | None
    ratio_test: RatioTestKind | None
    variance_scale: VarianceScale
    # Selects the rows, and builds the model matrices and the estimands' weights.
    code_batch: Callable[[Batch], CodedMethod]
    # Whether `code_batch` can take all replicates at once.
    has_shared_layout: Callable[[Batch], bool]
    coding_key: Mapping[str, object]  # what `code_batch` depends on, apart from `spec`
    # The coding of every replicate, if they differ only in the column that is the response.
    fixed_coding: CodedMethod | None = None

    @property
    def is_batched(self) -> bool:
        return self.backend.is_batched

    def get_cache_key(self) -> dict[str, object]:
        has_limits = any("lower" in self.list_fields(kind) for kind in self.estimands.values())
        return {
            "spec": self.spec,
            "backend": self.backend.get_cache_key(),
            "df_method": self.df_method,
            "ratio_test": self.ratio_test,
            "variance_scale": self.variance_scale,
            "alphas": self.alphas if has_limits else None,
            **self.coding_key,
        }

    def list_fields(self, kind: EstimandKind) -> Collection[str]:
        if kind is EstimandKind.JOINT_HYPOTHESIS:
            return ["p"]
        if kind is EstimandKind.CONTRAST:
            return ["estimate", "se", "df", "p"] if self.ratio_test else ["estimate", "se", "df"]
        if self.backend.has_variance_vcov:
            return ["estimate", "se", "p", *LIMIT_FIELDS]
        return ["estimate"]

    def run_analysis(self, data: Batch, rng: RngFactory) -> MethodEstimates:
        if self.is_batched:
            if self.fixed_coding:
                return self._analyze_coded_batch(_replace_response(self.fixed_coding, data))
            # An error in some replicates, such as log(y) of a negative y, must fail only those.
            with suppress(InputError):
                if self.has_shared_layout(data):
                    return self._analyze_coded_batch(self.code_batch(data))
        indices = range(data.table.replicate_count)
        return MethodEstimates.concatenate(
            [self._analyze_replicate(data.get_replicate(index)) for index in indices]
        )

    def _analyze_replicate(self, data: Batch) -> MethodEstimates:
        try:
            return self._analyze_coded_batch(self.code_batch(data))
        except InputError as error:
            return self.build_failed_estimates(str(error))

    def _analyze_coded_batch(self, coded: CodedMethod) -> MethodEstimates:
        hypotheses = {
            name: coded.single_contrasts.vectors[:, index, None]
            for index, name in enumerate(coded.single_names)
        }
        hypotheses |= {name: joint.vectors for name, joint in coded.joint_contrasts.items()}
        fit = self.backend.fit_batch(
            self.spec,
            coded.coding.variables.table,
            coding=coded.coding,
            plan=InferencePlan(hypotheses, self.df_method),
        )
        estimates = self._estimate_contrasts(fit, coded)
        estimates |= self._test_joint_hypotheses(fit, coded)
        estimates |= self._estimate_variances(fit, coded)
        failure_reason = fit.failure_reason
        for estimand_estimates in estimates.values():
            if (reason := estimand_estimates.failure_reason) is not None:
                failure_reason = np.where(failure_reason == "", reason, failure_reason)
        is_usable = failure_reason == ""
        return MethodEstimates(
            {name: estimates[name].mask_replicates(is_usable) for name in self.estimands},
            fit.is_singular & is_usable,
            failure_reason,
        )

    def _estimate_contrasts(self, fit: FitBatch, coded: CodedMethod) -> dict[str, Estimates]:
        if not coded.single_names:
            return {}
        vectors, offsets = coded.single_contrasts.vectors, coded.single_contrasts.offsets
        tests = fit.estimate_contrast(vectors, self.df_method, coded.cluster)
        values, ses, dfs = tests.get_t_test_inputs()
        estimates_by_name = {}
        for index, name in enumerate(coded.single_names):
            value, se, df = values[:, index] + offsets[:, index], ses[:, index], dfs[:, index]
            estimates = Estimates(value, se, df, failure_reason=tests.failure_reason)
            is_usable = np.isfinite(value + se) & (df > 0)
            if self.ratio_test:
                null_model = fit.build_null_model(vectors[:, index, None], offsets[:, index, None])
                estimates = self._add_ratio_test(estimates, fit, null_model, is_usable)
            estimates_by_name[name] = estimates.mask_replicates(is_usable)
        return estimates_by_name

    def _test_joint_hypotheses(self, fit: FitBatch, coded: CodedMethod) -> dict[str, Estimates]:
        estimates_by_name = {}
        for name, contrast in coded.joint_contrasts.items():
            estimates = fit.test_hypothesis(contrast.vectors, self.df_method, coded.cluster)
            if self.ratio_test:
                null_model = fit.build_null_model(contrast.vectors, contrast.offsets)
                is_testable = np.isfinite(estimates.compute_p_value())
                estimates = self._add_ratio_test(estimates, fit, null_model, is_testable)
            estimates_by_name[name] = estimates
        return estimates_by_name

    def _estimate_variances(self, fit: FitBatch, coded: CodedMethod) -> dict[str, Estimates]:
        """An estimand that the model has no parameter for stays NaN."""
        estimates_by_name = {
            name: self.build_nan_estimates(name, len(fit.loglik)) for name in coded.variances
        }
        estimands = {name: estimand for name, estimand in coded.variances.items() if estimand}
        if not estimands:
            return estimates_by_name
        variances, vcov = fit.estimate_variances()
        assert variances.estimate is not None
        for name, estimand in estimands.items():
            wald_estimates = estimate_variance(
                estimand, variances.estimate, vcov, self.variance_scale, self.alphas
            )
            fields = estimates_by_name[name].get_provided_fields()
            estimates = Estimates.from_fields(fields | wald_estimates.get_provided_fields())
            estimates = replace(estimates, failure_reason=variances.failure_reason)
            if self.ratio_test and estimand.effects:
                null_model = remove_random_effects(fit.model, estimand.effects)
                estimates = self._add_ratio_test(estimates, fit, null_model, fit.is_converged)
            estimates_by_name[name] = estimates
        return estimates_by_name

    def _add_ratio_test(
        self, estimates: Estimates, fit: FitBatch, null_model: ModelMatrices, is_testable: BoolArray
    ) -> Estimates:
        is_mixture = self.ratio_test == "lrt-mixture"
        test = compute_null_model_test(fit, null_model, is_testable, is_mixture=is_mixture)
        return replace(estimates, p_value=test.p_value, failure_reason=test.failure_reason)


def _replace_response(coded: CodedMethod, data: DataBatch) -> CodedMethod:
    coding, response = coded.coding, coded.coding.spec.formula.response
    assert isinstance(response, Name)
    y = as_numbers(data.table.columns[response.value], response)
    if len(coding.row_indices) < y.shape[1]:
        y = y[:, coding.row_indices]
    return replace(coded, coding=replace(coding, model=replace(coding.model, y=y)))
