"""The implementation of FitBatch over any program's fit records."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.special import chdtrc, fdtrc

from lmmcheck.array_types import FloatArray, IntArray
from lmmcheck.backends.case import Case
from lmmcheck.backends.records.fields import get_field, read_variances, require_field
from lmmcheck.data import Table
from lmmcheck.errors import BackendError
from lmmcheck.language import ModelSpec
from lmmcheck.model import (
    DfMethod,
    Estimates,
    FitBatch,
    FitOutcome,
    Grouping,
    ModelMatrices,
    ReasonArray,
    RecordFields,
    Variances,
    build_coding,
    compute_projection,
    compute_rank,
    find_independent_rows,
)

_FIELDS_BY_DF_METHOD: dict[DfMethod | None, tuple[str, ...]] = {
    None: ("f_tests", "satterthwaite_df"),
    "satterthwaite": ("f_tests", "satterthwaite_df"),
    "kenward-roger": ("f_tests", "kenward_roger"),
}


@dataclass(frozen=True)
class InferencePlan:
    """What will be asked of a fit. A program must be told beforehand, since it is called once."""

    # Contrast matrices by name, each (replicates or 1, rows, coefficients).
    hypotheses: Mapping[str, FloatArray] | None = None
    df_method: DfMethod | None = None
    optional_fields: Collection[str] = ()
    alpha: float = 0.05


@dataclass(frozen=True)
class _WaldTest:
    """The estimate and SE of the first row of a hypothesis, and the df and p value of all rows."""

    estimate: float = math.nan
    se: float = math.nan
    df: float = math.nan
    p_value: float = math.nan
    failure_reason: str = ""


@dataclass
class _ReplicateFit:
    names: tuple[str, ...]
    x: FloatArray  # (coefficients, rows), of the rows that this replicate has
    hypotheses: dict[str, FloatArray] = field(default_factory=dict)  # as sent to the program
    record: RecordFields = field(default_factory=dict)

    def select_independent_rows(self, contrasts: FloatArray) -> FloatArray:
        """Return the rows that do not depend on earlier ones, or none unless all are estimable."""
        rows = contrasts[contrasts.any(axis=1)]
        projection = compute_projection(self.x, np.zeros(self.x.shape[1]), rows)
        if not (len(rows) and projection.is_estimable.all()):
            return rows[:0]
        return rows[find_independent_rows(rows)]

    @cached_property
    def rank(self) -> int:
        return compute_rank(self.x, is_data=True)

    def compute_wald_test(self, contrasts: FloatArray, df_method: DfMethod | None) -> _WaldTest:
        """Return as much of the test as the record determines."""
        record = self.record
        if "coef" not in record or not len(rows := self.select_independent_rows(contrasts)):
            return _WaldTest()
        if unknown_names := [name for name in record["coef"] if name not in self.names]:
            reason = f"The backend has a coefficient {unknown_names[0]!r}, which the model lacks."
            return _WaldTest(failure_reason=reason)
        # An aliased coefficient is dropped or NaN, and so counts as zero.
        coef = np.array(list(record["coef"].values()))
        is_retained = np.isfinite(coef)
        if is_retained.sum() < self.rank:
            reason = "The backend gives too few coefficients for this model."
            return _WaldTest(failure_reason=reason)
        weights = rows[:, list(map(self.names.index, record["coef"]))][:, is_retained]
        estimate, row_count = weights @ coef[is_retained], len(rows)
        if "vcov" not in record:
            reason = "The backend gives no `vcov`, which a contrast needs."
            return _WaldTest(estimate[0], failure_reason=reason)
        vcov = weights @ np.array(record["vcov"])[np.ix_(is_retained, is_retained)] @ weights.T
        if not np.isfinite(vcov).all() or np.linalg.eigvalsh(vcov)[0] <= 0:
            reason = "The backend's covariance of the coefficients is not positive definite."
            return _WaldTest(estimate[0], failure_reason=reason)
        se = math.sqrt(vcov[0, 0])
        statistic = estimate @ np.linalg.solve(vcov, estimate) / row_count

        f_test = self._find_f_test(rows, df_method or "satterthwaite")
        if df_method == "residual":
            df = float(self.x.shape[1] - self.rank)
        elif f_test.get("den_df", 0) > 0 and f_test.get("F", -1) >= 0:
            df = f_test["den_df"]
            if df_method == "kenward-roger":
                se, statistic = se * math.sqrt(statistic / f_test["F"]), f_test["F"]
        elif df_method == "normal" or (df_method is None and "satterthwaite_df" not in record):
            return _WaldTest(estimate[0], se, math.inf, chdtrc(row_count, row_count * statistic))
        else:
            reason = (
                f"The backend gives no {df_method or 'satterthwaite'} df. "
                'Set df = "normal" or "residual".'
            )
            return _WaldTest(estimate[0], se, failure_reason=reason)
        return _WaldTest(estimate[0], se, df, fdtrc(row_count, df, statistic))

    def _find_f_test(self, rows: FloatArray, df_method: DfMethod) -> RecordFields:
        for name, hypothesis in self.hypotheses.items():
            if np.array_equal(hypothesis, rows):
                return get_field(self.record, ("f_tests", name, df_method.replace("-", "_"))) or {}
        return {}


class RecordFitBatch(FitBatch):
    """Calls `fit_case` once for each replicate of `table`, whose matrices are `model`."""

    def __init__(
        self,
        backend_name: str,
        fit_case: Callable[[Case, Collection[str]], RecordFields],
        spec: ModelSpec,
        table: Table,
        model: ModelMatrices,
        plan: InferencePlan,
    ) -> None:
        self.model, self._backend_name = model, backend_name
        self._fits = []
        for index in range(table.replicate_count):
            is_used = _get_replicate(model.weights, index) > 0
            fit = _ReplicateFit(model.names, _get_replicate(model.x, index)[:, is_used])
            self._fits.append(fit)
            # Without one of the batch's factor levels, the same names mean other coefficients.
            if table.replicate_count > 1 and (
                build_coding(spec, table.get_replicate(index)).model.names != model.names
            ):
                fit.record = {"error": "This replicate lacks a factor level. Fit it separately."}
                continue
            for name, contrasts in (plan.hypotheses or {}).items():
                if len(rows := fit.select_independent_rows(_get_replicate(contrasts, index))):
                    fit.hypotheses[name] = rows
            hypotheses = None
            if plan.hypotheses is not None:
                hypotheses = {
                    name: tuple(map(tuple, rows.tolist())) for name, rows in fit.hypotheses.items()
                }
            case = Case.from_spec(spec, table, index, hypotheses=hypotheses, alpha=plan.alpha)
            df_fields = _FIELDS_BY_DF_METHOD.get(plan.df_method, ()) if hypotheses else ()
            fit.record = fit_case(case, {*plan.optional_fields, *df_fields})
        self._records = [fit.record for fit in self._fits]
        self.loglik = self._stack_numbers("loglik")
        self.is_singular = np.array([bool(record.get("singular")) for record in self._records])

    def _stack_numbers(self, field_name: str) -> FloatArray:
        return np.array([record.get(field_name, np.nan) for record in self._records], dtype=float)

    def _classify_record(self, record: RecordFields) -> tuple[FitOutcome, str]:
        if "unsupported" in record:
            return FitOutcome.UNSUPPORTED, f"{self._backend_name}: {record['unsupported']}"
        if "coef" not in record:
            return FitOutcome.FAILED, f"{self._backend_name}: {record['error']}"
        if record.get("converged") is False:
            outcome = FitOutcome.UNCONFIRMED if self.model.absorbed_terms else FitOutcome.FAILED
            return outcome, f"{self._backend_name} says that its fit did not converge."
        return FitOutcome.CONVERGED, ""

    @property
    def status(self) -> IntArray:
        return np.array([self._classify_record(record)[0] for record in self._records])

    @property
    def failure_reason(self) -> ReasonArray:
        return np.array([self._classify_record(record)[1] for record in self._records], object)

    @property
    def parameter_count(self) -> FloatArray:
        return self._stack_numbers("n_params") - self.model.absorbed_parameter_count

    @cached_property
    def parameters(self) -> Variances:
        """Raises MissingFieldError unless every record has them."""
        replicates = [read_variances(self.model, record) for record in self._records]
        correlations = [variances.correlation for variances in replicates]
        return Variances(
            tuple(map(np.array, zip(*(variances.random for variances in replicates), strict=True))),
            np.array([variances.residual for variances in replicates]),
            None if correlations[0] is None else np.array(correlations),
        )

    def estimate_contrast(
        self, contrasts: FloatArray, df_method: DfMethod | None, cluster: Grouping | None = None
    ) -> Estimates:
        self._reject_cluster(cluster)
        tests = [
            [
                fit.compute_wald_test(row[None], df_method)
                for row in _get_replicate(contrasts, index)
            ]
            for index, fit in enumerate(self._fits)
        ]
        values = np.array([[(test.estimate, test.se, test.df) for test in row] for row in tests])
        estimate, se, df = np.moveaxis(values.reshape(len(tests), -1, 3), -1, 0)
        reasons = [next(filter(None, (test.failure_reason for test in row)), "") for row in tests]
        return Estimates(estimate, se, df, failure_reason=np.array(reasons, dtype=object))

    def test_hypothesis(
        self, contrasts: FloatArray, df_method: DfMethod | None, cluster: Grouping | None = None
    ) -> Estimates:
        self._reject_cluster(cluster)
        tests = [
            fit.compute_wald_test(_get_replicate(contrasts, index), df_method)
            for index, fit in enumerate(self._fits)
        ]
        return Estimates(
            p_value=np.array([test.p_value for test in tests]),
            failure_reason=np.array([test.failure_reason for test in tests], dtype=object),
        )

    def _reject_cluster(self, cluster: Grouping | None) -> None:
        if cluster is not None:
            raise BackendError(f"{self._backend_name} reports no CR2 standard errors.")

    def estimate_variances(self) -> tuple[Estimates, None]:
        strata = self.model.residual_term.strata
        effect_count = sum(len(term.names) for term in self.model.random_terms)
        variance_count = effect_count + (len(strata.levels) if strata else 1)
        variances = np.full((len(self._records), variance_count), np.nan)
        reasons = np.full(len(self._records), "", dtype=object)
        for index, record in enumerate(self._records):
            try:
                variances[index] = _read_variance_diagonal(self.model, record)
            except KeyError as key:
                reasons[index] = f"The backend reports no variance for {key}."
            else:
                if not np.isfinite(variances[index]).all():
                    reasons[index] = "The backend reports a variance that is not a number."
        return Estimates(variances, failure_reason=reasons), None

    def predict_random_effects(self) -> tuple[FloatArray, ...]:
        """Raises MissingFieldError unless every record has them."""
        return tuple(
            np.array(
                [
                    require_field(require_field(record, "blups"), term.group.name, level, name)
                    for record in self._records
                    for level in term.group.levels
                    for name in term.names
                ]
            ).reshape(len(self._records), len(term.group.levels), len(term.names))
            for term in self.model.random_terms
        )

    def refit_model(self, model: ModelMatrices) -> FitBatch:
        raise BackendError(f"{self._backend_name} fits formulas, not model matrices.")

    def build_null_model(self, contrasts: FloatArray, offsets: FloatArray) -> ModelMatrices:
        raise BackendError(f"{self._backend_name} cannot constrain a contrast to zero.")

    def get_record(self) -> RecordFields:
        return self._records[0]

    def test_coefficient(self, name: str, df_method: DfMethod, alpha: float) -> dict[str, float]:
        """The program's own df method applies, and the `alpha` of the plan."""
        record = self._records[0]
        t_test = get_field(record, ("t_tests", name)) or {}
        fields = {key: t_test[key] for key in ("df", "p") if key in t_test}
        fields["estimate"] = record["coef"][name]
        if (se := get_field(record, ("se", name))) is not None:
            fields |= {"se": se, "t": fields["estimate"] / (se or math.nan)}
        if limits := get_field(record, ("intervals", "coef", name)):
            fields["lower"], fields["upper"] = limits
        return fields

    def list_neighbor_fits(self) -> Sequence[FitBatch]:
        return ()


def _get_replicate(array: FloatArray, index: int) -> FloatArray:
    return np.asarray(array[index if len(array) > 1 else 0])


def _read_variance_diagonal(model: ModelMatrices, record: RecordFields) -> list[float]:
    """Unlike `read_variances`, it needs no covariance or correlation. Raises KeyError."""
    variances = []
    for term in model.random_terms:
        entry = record["random"][term.group.name]
        diagonal = dict(zip(entry["terms"], np.diag(entry["cov"]), strict=True))
        variances += [diagonal[name] for name in term.names]
    if strata := model.residual_term.strata:
        return variances + [record["residual_params"]["variances"][key] for key in strata.levels]
    return [*variances, record["sigma2"]]
