"""The oracle as the reference for a program's fit."""

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.oracle import (
    InformationKind,
    OracleFit,
    WaldTest,
    compute_kenward_roger_test,
    compute_satterthwaite_test,
    maximize_likelihood,
)
from lmmcheck.validation.reference.reference_fit import ReferenceFit, compute_newton_decrease


class OracleReference(ReferenceFit):
    def __init__(self, fit: OracleFit, *, is_indefinite: bool = False) -> None:
        self._fit, self.is_indefinite = fit, is_indefinite
        self.data, self.method, self.variances = fit.data, fit.solution.method, fit.variances
        self.loglik, self.coef, self.vcov, self.aliased = (
            fit.loglik,
            fit.coef,
            fit.vcov,
            fit.aliased,
        )

    def predict_random_effects(self) -> tuple[FloatArray, ...]:
        return self._fit.blups

    def compute_joint_vcov(self) -> FloatArray:
        solution, local = self._fit.solution, self._fit.expansion
        root = solution.regression.basis @ np.linalg.inv(solution.t)
        slopes = root @ solution.h.T @ (local.first @ solution.e).T
        return self.vcov + slopes @ np.linalg.pinv(local.hessian / 2, hermitian=True) @ slopes.T

    def test_satterthwaite(self, contrasts: FloatArray, information: InformationKind) -> WaldTest:
        return compute_satterthwaite_test(self._fit, contrasts, information)

    def test_kenward_roger(self, contrasts: FloatArray, information: InformationKind) -> WaldTest:
        return compute_kenward_roger_test(self._fit, contrasts, information)

    def compute_loglik_loss(self, coef_error: FloatArray) -> float:
        return float(np.sum(self._fit.solution.whiten_matrix(self.data.x @ coef_error) ** 2)) / 2

    def _maximize_likelihood(self) -> ReferenceFit | None:
        maximum = maximize_likelihood(self._fit.solution)
        return OracleReference(OracleFit(self.data, maximum)) if maximum else None

    def _predict_deviance_decrease(self) -> float:
        local = self._fit.expansion
        is_free = ~((local.lower > -1e-6) & (local.gradient > 0))
        return compute_newton_decrease(local.gradient[is_free], local.hessian[is_free][:, is_free])

    def _compute_min_sds(self) -> list[float]:
        return [float(part.sds.min()) for part in self._fit.solution.components[:-1]]

    def _compute_total_variance(self) -> float:
        return float(np.mean(np.sum(self._fit.solution.lower**2, axis=1)))
