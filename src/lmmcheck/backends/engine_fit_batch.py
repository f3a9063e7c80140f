"""The engine's implementation of FitBatch."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property

import numpy as np

from lmmcheck.array_types import BoolArray, FloatArray, IntArray
from lmmcheck.backends.estimation import Estimation, fit_data_set
from lmmcheck.backends.fit_record import build_estimate_fields
from lmmcheck.backends.null_models import constrain_contrast_to_zero
from lmmcheck.engine import (
    EngineFit,
    FitStatus,
    compute_blups,
    compute_cr2_joint_p_value,
    compute_cr2_tests,
    compute_f_tests,
    compute_t_tests,
    compute_variance_vcov,
    fit_batch,
    require_identified,
)
from lmmcheck.errors import InputError
from lmmcheck.language import EstimationMethod
from lmmcheck.model import (
    Coding,
    DfMethod,
    Estimates,
    FitBatch,
    FitOutcome,
    Grouping,
    ModelMatrices,
    ReasonArray,
    RecordFields,
    Variances,
)

# A CR2 SE below this fraction of the model-based SE is rounding error, and so no estimate.
_MIN_CR2_SE_RATIO = 1e-10


class EngineFitBatch(FitBatch):
    """`coding` is needed only by the methods for a batch of one."""

    def __init__(self, engine_fit: EngineFit, coding: Coding | None = None) -> None:
        self.engine_fit, self._coding = engine_fit, coding
        self.model, self.loglik = engine_fit.model, engine_fit.loglik
        self.is_singular = engine_fit.is_singular

    @classmethod
    def from_estimation(cls, estimation: Estimation) -> "EngineFitBatch":
        batch = EngineFitBatch(estimation.full_batch, estimation.coding)
        batch.estimation = estimation
        return batch

    @cached_property
    def estimation(self) -> Estimation:
        assert self._coding is not None
        return fit_data_set(self._coding, self.engine_fit.method, lambda: self.engine_fit)

    @cached_property
    def status(self) -> IntArray:
        return np.where(self.engine_fit.converged, FitOutcome.CONVERGED, FitOutcome.FAILED)

    @cached_property
    def failure_reason(self) -> ReasonArray:
        fit = self.engine_fit
        messages = np.array([status.message for status in FitStatus], dtype=object)
        messages[FitStatus.CONVERGED] = ""
        if not fit.converged.any() and (fit.status == fit.status[0]).all():
            # A failure that every replicate shares is due to the model, which can be diagnosed.
            try:
                require_identified(fit.model, fit.method)
            except InputError as error:
                messages[:] = str(error)
        return messages[fit.status]

    @property
    def parameter_count(self) -> FloatArray:
        return self.engine_fit.rank + np.float64(self.covariance_parameter_count)

    @property
    def covariance_parameter_count(self) -> int:
        return self.engine_fit.covariance_parameter_count

    @property
    def parameters(self) -> Variances:
        return self.engine_fit.variances

    @property
    def coef(self) -> FloatArray:
        return self.engine_fit.coef

    @property
    def vcov(self) -> FloatArray:
        return self.engine_fit.vcov

    @property
    def is_aliased(self) -> BoolArray:
        return self.engine_fit.aliased

    def estimate_contrast(
        self, contrasts: FloatArray, df_method: DfMethod | None, cluster: Grouping | None = None
    ) -> Estimates:
        df_method = df_method or "satterthwaite"
        tests = compute_t_tests(self.engine_fit, contrasts, df_method)
        if cluster is None:
            return Estimates(tests.estimate, tests.se, tests.df)
        cr2_tests = compute_cr2_tests(self.model, cluster, contrasts)
        se = np.where(cr2_tests.se > _MIN_CR2_SE_RATIO * tests.se, cr2_tests.se, np.nan)
        df = cr2_tests.df if df_method == "satterthwaite" else tests.df
        return Estimates(cr2_tests.estimate, se, df)

    def test_hypothesis(
        self, contrasts: FloatArray, df_method: DfMethod | None, cluster: Grouping | None = None
    ) -> Estimates:
        df_method = df_method or "satterthwaite"
        if cluster is None:
            return Estimates(p_value=compute_f_tests(self.engine_fit, contrasts, df_method).p)
        df = None
        if df_method != "satterthwaite":
            df = compute_f_tests(self.engine_fit, contrasts, df_method).den_df
        return Estimates(p_value=compute_cr2_joint_p_value(self.model, cluster, contrasts, df))

    def compute_f_statistic(
        self, contrasts: FloatArray, df_method: DfMethod
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return F, and its numerator and denominator df."""
        tests = compute_f_tests(self.engine_fit, contrasts, df_method)
        return tests.statistic, tests.num_df, tests.den_df

    def estimate_variances(self) -> tuple[Estimates, FloatArray]:
        variances, covariance = compute_variance_vcov(self.engine_fit)
        return Estimates(variances), covariance

    def predict_random_effects(self) -> tuple[FloatArray, ...]:
        return compute_blups(self.engine_fit)

    def refit_model(self, model: ModelMatrices) -> "EngineFitBatch":
        return fit_model_matrices(model, self.engine_fit.method)

    def build_null_model(self, contrasts: FloatArray, offsets: FloatArray) -> ModelMatrices:
        return constrain_contrast_to_zero(self.engine_fit, contrasts, offsets)

    def get_record(self) -> RecordFields:
        estimation = self.estimation
        criteria = estimation.compute_information_criteria()
        return build_estimate_fields(estimation) | criteria | {"singular": estimation.is_singular}

    def test_coefficient(self, name: str, df_method: DfMethod, alpha: float) -> dict[str, float]:
        return asdict(self.estimation.test_coefficients(df_method, alpha)[name])

    def list_neighbor_fits(self) -> Sequence[FitBatch]:
        return [self.from_estimation(neighbor) for neighbor in self.estimation.list_neighbors()]


def fit_model_matrices(model: ModelMatrices, method: EstimationMethod) -> EngineFitBatch:
    """Fit every replicate of `model` with the engine."""
    return EngineFitBatch(fit_batch(model, method))


def get_engine_estimation(batch: FitBatch, coding: Coding, method: EstimationMethod) -> Estimation:
    """Return the engine's fit of the data set in `batch`, which may be `batch` itself."""
    return batch.estimation if isinstance(batch, EngineFitBatch) else fit_data_set(coding, method)
