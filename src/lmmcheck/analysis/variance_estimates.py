"""Estimates of variances and ICCs, with their Wald intervals."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from lmmcheck.array_types import FloatArray
from lmmcheck.model import CodedVariance, Estimates, VarianceScale


@np.errstate(all="ignore")
def estimate_variance(
    estimand: CodedVariance,
    variances: FloatArray,
    vcov: FloatArray | None,
    scale: VarianceScale,
    alphas: Sequence[float],
) -> Estimates:
    """Return the estimate from (replicates, k) `variances`, and Wald inference if there is `vcov`.

    An estimate on its boundary has an SE of zero, and its interval is that one point. The log scale
    of an ICC is its logit. No interval on a log scale contains zero, so it has no test.
    """
    value, gradient = _evaluate_estimand(estimand, variances)
    if vcov is None:
        return Estimates(value)
    is_icc = estimand.total_positions is not None
    is_on_boundary = (value == 0) | (is_icc & (value == 1))
    squared_se = np.vecdot((gradient[:, None] @ vcov)[:, 0], gradient)
    se = np.where(is_on_boundary, 0.0, np.sqrt(np.maximum(squared_se, 0)))
    # (2, alphas, replicates): from the estimate to its lower and upper limit.
    margins = np.array([1, -1])[:, None, None] * ndtri(np.array(alphas) / 2)[:, None] * se
    if scale == "variance":
        limits, z = value + margins, value / se
    elif scale == "sd":
        sd = np.sqrt(value)
        limits, z = np.maximum(sd + margins / (2 * sd), 0) ** 2, 2 * value / se
    elif is_icc:
        limits, z = expit(logit(value) + margins / (value * (1 - value))), None
    else:
        limits, z = value * np.exp(margins / value), None
    lower, upper = np.where(is_on_boundary, value, limits).mT
    p_value = None if z is None else np.where(value == 0, 1.0, 2 * ndtr(-z))
    return Estimates(value, se, p_value=p_value, lower=lower, upper=upper)


def _evaluate_estimand(
    estimand: CodedVariance, variances: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the value, and its gradient in `variances`."""
    numerator_weights = np.zeros(variances.shape[1])
    numerator_weights[list(estimand.positions)] = 1
    if estimand.total_positions is None:
        return variances @ numerator_weights, numerator_weights[None]
    total_weights = np.zeros_like(numerator_weights)
    total_weights[list(estimand.total_positions)] = 1
    total_variance = variances @ total_weights
    icc = variances @ numerator_weights / total_variance
    return icc, (numerator_weights - icc[:, None] * total_weights) / total_variance[:, None]
