"""Variances at a given small deviance from the optimum, where another optimizer may stop.

With C the covariance of the estimates, a step d raises the deviance by d'C⁻¹d. Over the steps that
raise it by at most δ, a smooth quantity with gradient g changes by at most √(δ g'Cg). That is the
root of the sum of its squared changes along the columns of √δ L, for any L with LL' = C.
"""

import numpy as np

from lmmcheck.engine.fitting import to_variance_fields as to_variance_fields
from lmmcheck.engine.objectives.gaussian import evaluate
from lmmcheck.engine.parameters.point import move
from lmmcheck.engine.result import EngineFit
from lmmcheck.model import Variances, get_replicate_variances

# More columns are replaced by this many random combinations, which keep that root to about 16%.
_MAX_DIRECTION_COUNT = 20


@np.errstate(all="ignore")
def list_neighbor_variances(fit: EngineFit, deviance: float) -> list[Variances]:
    """Return the optimum of a fit of one data set, and then its steps of `deviance`."""
    problem, point = fit.sub_batches[0][1], fit.optimum.point
    covariance = np.nan_to_num(fit.optimum.observed_covariance[0])
    sds = np.sqrt(np.maximum(covariance.diagonal(), 0))
    values, vectors = np.linalg.eigh(np.nan_to_num(covariance / np.outer(sds, sds), posinf=0))
    steps = (sds[:, None] * vectors * np.sqrt(deviance * np.maximum(values, 0))).T
    if len(steps) > _MAX_DIRECTION_COUNT:
        combinations = np.random.default_rng(0).normal(size=(_MAX_DIRECTION_COUNT, len(steps)))
        steps = combinations @ steps / np.sqrt(_MAX_DIRECTION_COUNT)
    # A variance of zero has a slope instead: its step d solves slope d + curvature d² / 2 = δ.
    is_zero = point.is_variance(problem.structure.strata) & (point.coordinates()[0] == 0)
    if is_zero.any():
        evaluation = evaluate(problem, point)
        slope, curvature = evaluation.gradient[0], evaluation.expected[0].diagonal()
        lengths = 2 * deviance / (abs(slope) + np.sqrt(slope**2 + 2 * curvature * deviance))
        steps = np.vstack([steps, np.diag(lengths)[is_zero]])
    points = [point, *(move(point, step[None], problem.structure) for step in steps if step.any())]
    return [
        get_replicate_variances(
            Variances(*to_variance_fields(problem, moved, moved.coordinates())), 0
        )
        for moved in points
    ]
