"""One data set fitted by the engine, and the tests of its fixed effects."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np

from lmmcheck.array_types import BoolArray, FloatArray
from lmmcheck.engine import (
    EngineFit,
    FitStatus,
    FixedVarianceFitter,
    TTests,
    compute_blups,
    compute_cr2_tests,
    compute_f_tests,
    compute_t_tests,
    fit_batch,
    list_neighbor_variances,
    require_identified,
    require_valid_layout,
)
from lmmcheck.language import EstimationMethod
from lmmcheck.model import (
    Coding,
    DfMethod,
    Estimates,
    Grouping,
    ModelMatrices,
    Variances,
    get_replicate_variances,
    list_unestimated_pairs,
)


@dataclass(frozen=True)
class TTestResult:
    """A two-sided test against zero, and the confidence interval."""

    estimate: float
    se: float
    df: float
    t: float
    p: float
    lower: float
    upper: float


@dataclass(frozen=True)
class FTestResult:
    F: float
    num_df: float
    den_df: float
    p: float

    def to_dict(self) -> dict[str, float]:
        return asdict(self)


@dataclass(frozen=True)
class Estimation:
    """`full_batch` has every coded column, and so determines what is estimable.

    `batch` and `model` lack the aliased columns, which gives the others their meaning in R.
    """

    coding: Coding
    method: EstimationMethod
    full_batch: EngineFit
    model: ModelMatrices
    batch: EngineFit

    @property
    def is_retained(self) -> BoolArray:
        return np.asarray(~self.full_batch.aliased[0])

    @property
    def converged(self) -> bool:
        return bool(self.batch.converged[0])

    @property
    def status_message(self) -> str:
        return FitStatus(self.batch.status[0]).message

    @property
    def is_singular(self) -> bool:
        return bool(self.batch.is_singular[0])

    @property
    def loglik(self) -> float:
        return float(self.batch.loglik[0])

    @property
    def n_obs(self) -> int:
        return int(self.batch.n_obs[0])

    @property
    def n_params(self) -> int:
        unestimated_count = len(list_unestimated_pairs(self.model.residual_term))
        return len(self.model.names) + self.batch.covariance_parameter_count - unestimated_count

    @cached_property
    def variances(self) -> Variances:
        return get_replicate_variances(self.batch.variances, 0)

    def compute_information_criteria(self) -> dict[str, float]:
        """As in lme4: every parameter counts, under REML too, and BIC's n is the row count."""
        parameter_count = self.n_params + self.model.absorbed_parameter_count
        return {
            "loglik": self.loglik,
            "n_params": parameter_count,
            "aic": -2 * self.loglik + 2 * parameter_count,
            "bic": -2 * self.loglik + float(np.log(self.n_obs)) * parameter_count,
        }

    def predict_random_effects(self) -> list[FloatArray]:
        """Return the BLUPs of each random term, as (levels, effects)."""
        return [effects[0] for effects in compute_blups(self.batch)]

    def test_coefficients(self, df_method: DfMethod, alpha: float) -> dict[str, TTestResult]:
        if not self.model.names:
            return {}
        tests = compute_t_tests(self.batch, np.eye(len(self.model.names))[None], df_method)
        return dict(zip(self.model.names, _convert_t_tests(tests, alpha), strict=True))

    def test_contrast(
        self, vector: FloatArray, offset: float, df_method: DfMethod, alpha: float
    ) -> TTestResult | None:
        """Test vector · β + offset, over all coded columns. Return None if it is not estimable."""
        tests = compute_t_tests(self.full_batch, vector[None, None], df_method)
        return _convert_t_tests(tests, alpha, offset)[0] if tests.estimable.all() else None

    def compute_cr2_tests(
        self, cluster: Grouping, contrasts: FloatArray, alpha: float, offset: float = 0.0
    ) -> list[TTestResult]:
        """Test each row of `contrasts` in the least-squares fit of the fixed part alone."""
        model = self.model
        fixed_part = ModelMatrices(model.y, model.x, model.names, model.weights)
        tests = compute_cr2_tests(fixed_part, cluster, contrasts[None])
        return _convert_t_tests(tests, alpha, offset)

    def compute_f_test(self, hypothesis: FloatArray, df_method: DfMethod) -> FTestResult:
        test = compute_f_tests(self.batch, hypothesis[None], df_method)
        fields = test.statistic, test.num_df, test.den_df, test.p
        return FTestResult(*(values[0].item() for values in fields))

    def with_variances(self, variances: Variances) -> "Estimation":
        """Return the generalised least-squares fit at `variances`, as if they were estimated."""
        fits = [fitter.fit_at(variances).batch for fitter in self._fixed_variance_fitters]
        return replace(self, batch=fits[0], full_batch=fits[-1])

    @cached_property
    def _fixed_variance_fitters(self) -> list[FixedVarianceFitter]:
        models = [self.model] if self.is_retained.all() else [self.model, self.coding.model]
        return [FixedVarianceFitter(model, self.method) for model in models]

    def list_neighbors(self) -> list["Estimation"]:
        """Return the optimum, and then a fit the deviance tolerance away along each direction."""
        if not self.coding.spec.groups:
            return []
        tolerance = compute_deviance_tolerance(self.n_params - len(self.model.names))
        neighbors = map(self.with_variances, list_neighbor_variances(self.batch, tolerance))
        return [
            replace(neighbor, batch=replace(neighbor.batch, is_singular=self.batch.is_singular))
            for neighbor in neighbors
        ]


def compute_deviance_tolerance(variance_parameter_count: int) -> float:
    """Return the distance from the optimum, in deviance, within which other optimisers stop.

    They profile out one scale. With one more parameter they reach 1e-8, the `ftol_abs` of lmer's
    default. With several, the last step is smaller than the distance that remains: on generated
    data, lmer and lme stopped within about 5e-7 for each further parameter.
    """
    return max(1e-8, 5e-7 * (variance_parameter_count - 2))


def fit_data_set(
    coding: Coding, method: EstimationMethod, get_cached_fit: Callable[[], EngineFit] | None = None
) -> Estimation:
    """Fit one data set. Raises InputError if the model is not identified.

    `get_cached_fit` returns the fit of all the coded columns, for a caller that has it.
    """
    model = coding.model
    require_valid_layout(model)
    full_batch = get_cached_fit() if get_cached_fit else fit_batch(model, method)
    if full_batch.status[0] >= FitStatus.UNIDENTIFIED:
        require_identified(model, method)
    is_retained = ~full_batch.aliased[0]
    if is_retained.all():
        return Estimation(coding, method, full_batch, model, full_batch)
    names = tuple(model.names[index] for index in np.flatnonzero(is_retained))
    model = replace(model, x=model.x[:, is_retained], names=names)
    return Estimation(coding, method, full_batch, model, fit_batch(model, method))


def _convert_t_tests(tests: TTests, alpha: float, offset: float = 0.0) -> list[TTestResult]:
    return build_t_test_results(Estimates(tests.estimate, tests.se, tests.df), alpha, offset)


def build_t_test_results(estimates: Estimates, alpha: float, offset: float) -> list[TTestResult]:
    """Return the first replicate's test of each contrast, with `offset` added to its estimate."""
    estimate, se, df = (values[0] for values in estimates.get_t_test_inputs())
    estimate = estimate + offset
    shifted = Estimates(estimate, se, df)
    with np.errstate(divide="ignore", invalid="ignore"):
        t = estimate / se
    columns = [estimate, se, df, t, shifted.compute_p_value(), *shifted.compute_interval([alpha])]
    return [TTestResult(*row) for row in np.column_stack(columns).tolist()]
