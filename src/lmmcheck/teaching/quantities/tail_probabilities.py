"""P values of test statistics, below the range of doubles too, and quantile functions."""

import math
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any

import mpmath
import numpy as np
from scipy import special

from lmmcheck.array_types import FloatArray
from lmmcheck.errors import InputError
from lmmcheck.teaching.interval import DecimalInterval, compute_abs, evaluate_at_corners

# SciPy loses precision below this probability.
_MIN_DOUBLE_PROBABILITY = 1e-280
_MIN_DF, _MAX_DF = 1e-10, 1e12
# The log of a nonzero Decimal has up to 19 digits before the point, and needs 15 after it.
_DIGIT_COUNT = 40
# The tail is truncated where the density has decayed by exp(-40), which is 4e-18.
_MAX_LOG_DECAY = 40


def compute_chisq_p_value(statistic: Decimal, df: Decimal) -> Decimal:
    """Return P(χ²(df) ≥ statistic). χ²(0) is a point mass at zero, which mixtures need."""
    if df:
        _validate_df(df)
    if statistic <= 0 or df == 0:
        return Decimal(statistic <= 0)
    a, x = float(df) / 2, float(statistic) / 2
    p_value = special.gammaincc(a, x)
    if not p_value < _MIN_DOUBLE_PROBABILITY or math.isinf(x):
        return Decimal(float(p_value))
    # s = log(χ² / 2) has the density exp(a s − e^s) / Γ(a).
    return _integrate_upper_tail(
        lambda s: a * s - mpmath.exp(s) - mpmath.loggamma(a), (statistic / 2).ln()
    )


def compute_f_p_value(statistic: Decimal, df1: Decimal, df2: Decimal) -> Decimal:
    """Return P(F(df1, df2) ≥ statistic)."""
    _validate_df(df1)
    _validate_df(min(df1, df2))  # Only df2 can be infinite.
    if statistic <= 0 or df2.is_infinite():
        return compute_chisq_p_value(statistic * df1, df1)
    p_value = special.fdtrc(float(df1), float(df2), float(statistic))
    if not p_value < _MIN_DOUBLE_PROBABILITY or statistic.is_infinite():
        return Decimal(float(p_value))
    # s = log(F df1 / df2) has the density e^(a s) / (1 + e^s)^(a + b) / B(a, b).
    with mpmath.workdps(_DIGIT_COUNT):
        a, b = mpmath.mpf(str(df1)) / 2, mpmath.mpf(str(df2)) / 2
        log_beta = mpmath.log(mpmath.beta(a, b))
    return _integrate_upper_tail(
        lambda s: a * s - (a + b) * mpmath.log1p(mpmath.exp(s)) - log_beta,
        (statistic * df1 / df2).ln(),
    )


def compute_t_p_value(statistic: Decimal, df: Decimal) -> Decimal:
    """Return P(|t(df)| ≥ |statistic|)."""
    return compute_f_p_value(statistic**2, Decimal(1), df)


def _validate_df(df: Decimal) -> None:
    if not _MIN_DF <= df <= _MAX_DF:
        raise InputError(
            f"The degrees of freedom must be from {_MIN_DF:g} to {_MAX_DF:g}, got {df:.6g}."
        )


def _integrate_upper_tail(log_density: Callable[[Any], Any], lower_limit: Decimal) -> Decimal:
    """Integrate a log-concave density from `lower_limit`, which is far above its mode.

    mpmath.gammainc and mpmath.betainc do not converge for df of about 1e5 and above.
    """
    with mpmath.workdps(_DIGIT_COUNT):
        start = mpmath.mpf(str(lower_limit))
        log_height = log_density(start)
        height = Decimal(str(log_height)).exp()
        if not height:  # The probability underflows in decimals too.
            return height
        decay_rate = -mpmath.diff(log_density, start)
        area = mpmath.quad(
            lambda u: mpmath.exp(log_density(start + u / decay_rate) - log_height),
            [0, _MAX_LOG_DECAY],
            method="gauss-legendre",
            maxdegree=4,
        )
        return height * Decimal(str(area / decay_rate))


def _compute_t_p_interval(statistic: DecimalInterval, df: DecimalInterval) -> DecimalInterval:
    return evaluate_at_corners(compute_t_p_value, compute_abs(statistic), df)


def _compute_f_p_interval(
    statistic: DecimalInterval, df1: DecimalInterval, df2: DecimalInterval
) -> DecimalInterval:
    if not (df1.is_point and df2.is_point):
        raise InputError("f_p() needs exact degrees of freedom. Give df1 and df2 without quotes.")
    return evaluate_at_corners(compute_f_p_value, statistic, df1, df2)


# Each function, with the names of its parameters.
TAIL_FUNCTIONS: dict[str, tuple[Callable[..., DecimalInterval], tuple[str, ...]]] = {
    "chisq_p": (partial(evaluate_at_corners, compute_chisq_p_value), ("statistic", "df")),
    "t_p": (_compute_t_p_interval, ("statistic", "df")),
    "z_p": (
        partial(_compute_t_p_interval, df=DecimalInterval.from_values(math.inf)),
        ("statistic",),
    ),
    "f_p": (_compute_f_p_interval, ("statistic", "df1", "df2")),
}


def _compute_binomial_tail(k: FloatArray, n: FloatArray, p: FloatArray) -> FloatArray:
    """Return the probability of at least `k` successes in `n` independent trials."""
    if not np.all((k % 1 == 0) & (n % 1 == 0) & (k >= 0) & (k <= n) & (n < 2**31)):
        raise InputError("at_least(k, n, p) needs integers with 0 <= k <= n.")
    return np.asarray(special.bdtrc(k - 1, n.astype(int), p))


# Each function is monotone in every argument.
DISTRIBUTION_FUNCTIONS: dict[str, tuple[Callable[..., FloatArray], tuple[str, ...]]] = {
    "at_least": (_compute_binomial_tail, ("k", "n", "p")),
    "z_quantile": (special.ndtri, ("p",)),
    "t_quantile": (lambda p, df: np.asarray(special.stdtrit(df, p)), ("p", "df")),
    "chisq_quantile": (lambda p, df: np.asarray(2 * special.gammaincinv(df / 2, p)), ("p", "df")),
}
