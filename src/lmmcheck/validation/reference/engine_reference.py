"""The engine as the reference for a program's fit of data that are too large for the oracle."""

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.backends import GivenVarianceFitter
from lmmcheck.errors import InputError
from lmmcheck.model import DfMethod, Variances
from lmmcheck.oracle import Dataset, InformationKind, WaldTest
from lmmcheck.validation.reference.reference_fit import (
    ReferenceFit,
    UndeterminedError,
    compute_newton_decrease,
)


class EngineReference(ReferenceFit):
    def __init__(
        self,
        fitter: GivenVarianceFitter,
        data: Dataset,
        variances: Variances,
        *,
        is_indefinite: bool = False,
    ) -> None:
        """`data` holds the rows of `fitter.model`. Raises InputError for impossible variances."""
        self._fit = fitter.fit_at(variances, is_indefinite=is_indefinite)
        self._fitter, self.is_indefinite = fitter, is_indefinite
        self.data, self.method, self.variances = data, fitter.method, variances
        batch = self._fit
        self.loglik, self.coef = float(batch.loglik[0]), batch.coef[0]
        self.vcov, self.aliased = batch.vcov[0], batch.is_aliased[0]

    def predict_random_effects(self) -> tuple[FloatArray, ...]:
        return tuple(effects[0] for effects in self._fit.predict_random_effects())

    def compute_joint_vcov(self) -> FloatArray:
        return self._fit.compute_joint_vcov()

    def test_satterthwaite(self, contrasts: FloatArray, information: InformationKind) -> WaldTest:
        return self._run_wald_test(contrasts, information, "satterthwaite")

    def test_kenward_roger(self, contrasts: FloatArray, information: InformationKind) -> WaldTest:
        return self._run_wald_test(contrasts, information, "kenward-roger")

    def _run_wald_test(
        self, contrasts: FloatArray, information: InformationKind, df: DfMethod
    ) -> WaldTest:
        try:
            batch = self._fit.with_information(information)
            rows = np.atleast_2d(contrasts)[None]
            estimate, se, _ = batch.estimate_contrast(rows, df).get_t_test_inputs()
            statistic, num_df, den_df = batch.compute_f_statistic(rows, df)
        except InputError as error:  # The full matrix of a long series exceeds the memory.
            raise UndeterminedError(str(error)) from None
        return WaldTest(estimate[0], se[0], statistic[0], num_df[0], den_df[0])

    def compute_loglik_loss(self, coef_error: FloatArray) -> float:
        return float(coef_error @ np.linalg.lstsq(self.vcov, coef_error)[0]) / 2

    def _maximize_likelihood(self) -> ReferenceFit | None:
        variances = self._fit.maximize_likelihood()
        return EngineReference(self._fitter, self.data, variances) if variances else None

    def _predict_deviance_decrease(self) -> float:
        if maximum := self.nearest_maximum:
            return max(2 * (maximum.loglik - self.loglik), 0.0)
        gradient, hessian = self._fit.get_derivatives()
        scales = np.sqrt(np.maximum(np.abs(hessian.diagonal()), np.finfo(float).tiny))
        return compute_newton_decrease(gradient / scales, hessian / scales / scales[:, None])

    def _compute_standardised_variances(self) -> list[FloatArray]:
        """The eigenvalues of each G after its effects are made orthogonal with mean square 1."""
        roots = [np.linalg.qr(term.z, mode="r") / np.sqrt(len(term.z)) for term in self.data.terms]
        pairs = zip(roots, self.variances.random, strict=True)
        return [np.linalg.eigvalsh(root @ g @ root.T) for root, g in pairs]

    def _compute_min_sds(self) -> list[float]:
        return [max(values[0], 0) ** 0.5 for values in self._compute_standardised_variances()]

    def _compute_total_variance(self) -> float:
        residual = np.mean(self.variances.residual[self.data.stratum] / self.data.weights)
        return float(residual + sum(map(np.sum, self._compute_standardised_variances())))
