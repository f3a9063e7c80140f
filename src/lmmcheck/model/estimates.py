"""Estimates of one estimand, with the t interval and the t test."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtr, stdtrit

from lmmcheck.array_types import BoolArray, FloatArray

ReasonArray = NDArray[np.object_]  # for each replicate, why it failed, or "" if it did not

# The numeric fields of `Estimates`, by their names in stored columns and in a function's result.
ESTIMATE_FIELDS = {
    "estimate": "estimate",
    "se": "se",
    "df": "df",
    "p": "p_value",
    "lower": "lower",
    "upper": "upper",
}
LIMIT_FIELDS = ("lower", "upper")


@dataclass(frozen=True)
class Estimates:
    """Arrays with the replicate axis first. The limits have a last axis for the alphas.

    A field is None if the method never gives it, and an entry is NaN if one fit did not.
    """

    estimate: FloatArray | None = None
    se: FloatArray | None = None
    df: FloatArray | None = None
    p_value: FloatArray | None = None  # None if the test is the t test
    lower: FloatArray | None = None  # None if the interval is the t interval
    upper: FloatArray | None = None
    failure_reason: ReasonArray | None = None  # of inference that failed although the fit did not

    @classmethod
    def from_fields(cls, fields: dict[str, FloatArray]) -> "Estimates":
        """The inverse of `get_provided_fields`."""
        return cls(*map(fields.get, ESTIMATE_FIELDS))  # type: ignore[arg-type]

    def get_provided_fields(self) -> dict[str, FloatArray]:
        """Return the numeric fields that are not None, by the keys of `ESTIMATE_FIELDS`."""
        fields = {name: getattr(self, attribute) for name, attribute in ESTIMATE_FIELDS.items()}
        return {name: values for name, values in fields.items() if values is not None}

    def mask_replicates(self, is_usable: BoolArray) -> "Estimates":
        """Return a copy with NaN in each replicate where `is_usable` is False."""
        if is_usable.all():
            return self
        masked_fields = {
            name: np.where(is_usable, values.T, np.nan).T
            for name, values in self.get_provided_fields().items()
        }
        return replace(self.from_fields(masked_fields), failure_reason=self.failure_reason)

    def compute_interval(self, alphas: Sequence[float]) -> tuple[FloatArray, FloatArray]:
        """Return the method's limits if it has any, and otherwise estimate ± t(df) · se."""
        if self.lower is not None and self.upper is not None:
            return self.lower, self.upper
        estimate, se, df = self.get_t_test_inputs()
        half_width = np.moveaxis(compute_t_half_width(se, df, alphas), 0, -1)
        return estimate[..., None] - half_width, estimate[..., None] + half_width

    def compute_p_value(self) -> FloatArray:
        """Return the method's p value if it has one, and otherwise that of the t test."""
        if self.p_value is not None:
            return self.p_value
        return compute_t_p_value(*self.get_t_test_inputs())

    def get_t_test_inputs(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return `estimate`, `se` and `df`, which must all be provided."""
        if self.estimate is None or self.se is None or self.df is None:
            raise TypeError("A t test needs `estimate`, `se` and `df`, and one of them is None.")
        return self.estimate, self.se, self.df


@np.errstate(invalid="ignore")
def compute_t_half_width(se: FloatArray, df: ArrayLike, alphas: Sequence[float]) -> FloatArray:
    """Return t(1 − α/2, df) · se, as (alphas, *se.shape). `df` broadcasts against `se`."""
    df = np.broadcast_to(df, se.shape)
    tail_probabilities = np.asarray(alphas)[:, None] / 2
    # A quantile is slow to compute, and often few df are distinct.
    if df.size and (df == df.flat[0]).all():
        quantiles = -stdtrit(df.flat[0], tail_probabilities).reshape(-1, *[1] * se.ndim)
    else:
        distinct_df = np.unique(df)
        quantiles = -stdtrit(distinct_df, tail_probabilities)[:, np.searchsorted(distinct_df, df)]
    return np.asarray(quantiles * se)


@np.errstate(divide="ignore", invalid="ignore")
def compute_t_p_value(estimate: FloatArray, se: FloatArray, df: FloatArray) -> FloatArray:
    """Return the two-sided p value against zero. It is 1 for a zero estimate, even if se is 0."""
    return np.where(estimate == 0, 1.0, 2 * stdtr(df, -abs(estimate) / se))
