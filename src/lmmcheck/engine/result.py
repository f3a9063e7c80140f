"""The result types of the engine."""

from dataclasses import dataclass
from enum import IntEnum

from lmmcheck.array_types import BoolArray, FloatArray, IntArray
from lmmcheck.engine.batch import Batched
from lmmcheck.engine.parameters.point import Point
from lmmcheck.engine.preprocessing.elimination_plan import Plan
from lmmcheck.engine.preprocessing.problem import Problem
from lmmcheck.engine.preprocessing.scaling import Scaling
from lmmcheck.language import EstimationMethod
from lmmcheck.model import ModelMatrices, Variances


class FitStatus(IntEnum):
    """The termination status of a fit. From UNIDENTIFIED on, all estimates are NaN."""

    CONVERGED = 0
    NOT_CONVERGED = 1
    EDGE = 2
    IMPRECISE = 3
    UNIDENTIFIED = 4
    EXACT_FIT = 5
    DUPLICATE_TIMES = 6
    NOT_FINITE = 7

    @property
    def message(self) -> str:
        return _MESSAGES[self]


_MESSAGES = {
    FitStatus.CONVERGED: "The fit converged.",
    FitStatus.NOT_CONVERGED: "The search for the maximum of the likelihood did not converge.",
    FitStatus.EDGE: (
        "The likelihood keeps rising towards a residual covariance that is singular (a variance of "
        "zero, or a correlation at its limit)."
    ),
    FitStatus.IMPRECISE: "The variances differ by too many orders of magnitude for 64-bit numbers.",
    FitStatus.UNIDENTIFIED: "The data cannot tell the covariance parameters apart.",
    FitStatus.EXACT_FIT: "The fixed effects fit the response exactly, so no variance is left.",
    FitStatus.DUPLICATE_TIMES: "Two rows of one group have the same time.",
    FitStatus.NOT_FINITE: "The data hold numbers that are not finite, or too large to square.",
}


@dataclass(frozen=True)
class Optimum(Batched):
    """The fit in the engine's scaled coordinates, in which inference is well conditioned."""

    point: Point
    scaling: Scaling
    coef: FloatArray  # (batch, p)
    root: FloatArray  # (batch, p, p): root' root is the covariance Φ of `coef`
    sensitivity: FloatArray  # (batch, k, p, p): X'V⁻¹ ∂V V⁻¹X, so that ∂Φ = Φ sensitivity Φ
    # Of the k parameters. The observed information treats one on its boundary as fixed.
    observed_covariance: FloatArray  # (batch, k, k)
    expected_covariance: FloatArray  # only a lower bound if serial groups were cut


@dataclass(frozen=True, eq=False)
class EngineFit:
    """Fits of one model to each replicate, which is the first axis of every array."""

    model: ModelMatrices
    method: EstimationMethod
    status: IntArray
    is_singular: BoolArray  # some covariance parameter is on its boundary
    n_obs: IntArray
    aliased: BoolArray  # (batch, p); such a coefficient is zero, and so is its variance
    loglik: FloatArray
    coef: FloatArray
    variances: Variances
    optimum: Optimum
    # The reduced data of each range of replicates, for inference that needs another pass.
    sub_batches: tuple[tuple[slice, Problem], ...]

    @property
    def plan(self) -> Plan:
        return self.sub_batches[0][1].plan

    @property
    def converged(self) -> BoolArray:
        converged: BoolArray = self.status == FitStatus.CONVERGED
        return converged

    @property
    def rank(self) -> IntArray:
        rank: IntArray = (~self.aliased).sum(axis=1)
        return rank

    @property
    def covariance_parameter_count(self) -> int:
        return int(self.optimum.sensitivity.shape[1])

    @property
    def vcov(self) -> FloatArray:
        """(X'V⁻¹X)⁻¹."""
        scaling = self.optimum.scaling
        factor = self.optimum.root @ (scaling.x_axes * ~self.aliased[:, None]).mT
        return scaling.scale[:, None, None] ** 2 * (factor.mT @ factor)
