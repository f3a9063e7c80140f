"""Whether a power solution can be trusted: the size of its test and the bias of its estimator."""

from typing import Literal

from scipy.special import ndtri

from lmmcheck.study.measures.calibration import (
    BIAS_TOLERANCE,
    CALIBRATION_ERROR_RATE,
    CalibrationVerdict,
    classify_error_rate,
)
from lmmcheck.study.power.solution import Bias, PowerSolution

# The values of the JSON field `level`.
SizeVerdict = Literal["held", "exceeded", "cautious", "undecided"]
_SIZE_VERDICTS: dict[CalibrationVerdict, SizeVerdict] = {
    CalibrationVerdict.CALIBRATED: "held",
    CalibrationVerdict.ANTICONSERVATIVE: "exceeded",
    CalibrationVerdict.CONSERVATIVE: "cautious",
    CalibrationVerdict.UNDECIDED: "undecided",
}
_TAIL_PROBABILITY = CALIBRATION_ERROR_RATE / 2


def classify_test_size(solution: PowerSolution, alpha: float) -> SizeVerdict | None:
    """Compare the size of the test with `alpha`. Return None if the size was not computed."""
    size = solution.error_rate
    if size is None:
        return None
    return _SIZE_VERDICTS[classify_error_rate(size.rate, size.replicates, alpha, _TAIL_PROBABILITY)]


def is_significant_bias(bias: Bias) -> bool:
    """Return whether `bias` exceeds both the tolerance and its Monte Carlo error."""
    critical_value = -float(ndtri(_TAIL_PROBABILITY)) * (bias.mcse or 0)
    return abs(bias.value) > max(BIAS_TOLERANCE * bias.empirical_se, critical_value)
