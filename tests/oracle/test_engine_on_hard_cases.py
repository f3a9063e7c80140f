"""A sample of the cases that benchmarks/hard_cases.py runs in full."""

import pytest

from hard_cases import DEVIANCE_TOLERANCE, build_hard_case
from lmmcheck.engine import FitStatus, fit_batch
from lmmcheck.oracle import find_best_fit

NEARLY_SINGULAR_UNSTRUCTURED = [92, 367]
HUGE_CROSSED_VARIANCES = [207, 231]
RESIDUAL_VARIANCE_OF_ZERO = [121, 621, 2396]
RIDGE_TOWARDS_A_RANDOM_WALK = [163, 1266]
ROUNDING_IN_THE_SUM_OF_SQUARES = [3453, 4228]
SECOND_LOCAL_MAXIMUM = [652, 1016, 1146]


@pytest.mark.parametrize(
    "number",
    [
        *range(60),
        *NEARLY_SINGULAR_UNSTRUCTURED,
        *HUGE_CROSSED_VARIANCES,
        *RESIDUAL_VARIANCE_OF_ZERO,
        *RIDGE_TOWARDS_A_RANDOM_WALK,
        *SECOND_LOCAL_MAXIMUM,
        *ROUNDING_IN_THE_SUM_OF_SQUARES,
    ],
)
def test_engine_reaches_the_oracles_optimum(number):
    case = build_hard_case(number)

    fit, optimum = fit_batch(case.model, case.method), find_best_fit(case.model, case.method)

    assert FitStatus(fit.status[0]) == FitStatus.CONVERGED, case.description
    assert abs(2 * (fit.loglik[0] - optimum.loglik)) <= DEVIANCE_TOLERANCE, case.description
