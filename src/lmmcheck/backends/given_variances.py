"""The engine's fit of one data set at variances that are given instead of estimated."""

from typing import Literal

from lmmcheck.array_types import FloatArray
from lmmcheck.backends.engine_fit_batch import EngineFitBatch
from lmmcheck.engine import FixedVarianceFit, FixedVarianceFitter
from lmmcheck.language import EstimationMethod
from lmmcheck.model import ModelMatrices, Variances


class GivenVarianceFit(EngineFitBatch):
    """A batch of one, with inference as if the variances were the estimates."""

    def __init__(self, fit: FixedVarianceFit) -> None:
        super().__init__(fit.batch)
        self._fit = fit

    def with_information(self, information: Literal["expected", "observed"]) -> EngineFitBatch:
        """Return the batch in which every test takes cov(θ̂) from this information."""
        return EngineFitBatch(self._fit.with_information(information))

    def compute_joint_vcov(self) -> FloatArray:
        """Return cov(β̂) from the joint Hessian of the coefficients and the variances."""
        return self._fit.compute_joint_vcov()

    def maximize_likelihood(self) -> Variances | None:
        """Return the nearest local maximum among positive semidefinite G, if there is one."""
        return self._fit.maximize_likelihood()

    def get_derivatives(self) -> tuple[FloatArray, FloatArray]:
        """Return the gradient and the Hessian of the deviance in the free parameters."""
        return self._fit.get_derivatives()


class GivenVarianceFitter:
    """Reduces the rows of `model` once, for any number of evaluations."""

    def __init__(self, model: ModelMatrices, method: EstimationMethod) -> None:
        self.model, self.method = model, method
        self._fitter = FixedVarianceFitter(model, method)

    def fit_at(self, variances: Variances, *, is_indefinite: bool = False) -> GivenVarianceFit:
        """Raises InputError if V is not positive definite at `variances`."""
        return GivenVarianceFit(self._fitter.fit_at(variances, is_indefinite=is_indefinite))
