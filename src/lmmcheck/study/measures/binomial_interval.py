"""The Monte Carlo error of a rate: its SE and its exact confidence interval."""

import math

from scipy.special import betaincinv


def compute_binomial_interval(
    success_count: int, trial_count: int, tail_probability: float = 0.025
) -> tuple[float, float]:
    """Return the Clopper-Pearson interval, with at most `tail_probability` in each tail.

    It keeps its confidence level for a small `trial_count`, and at a rate of 0 or 1.
    """

    def compute_lower_limit(count: int) -> float:
        return float(betaincinv(count, trial_count - count + 1, tail_probability)) if count else 0.0

    return compute_lower_limit(success_count), 1 - compute_lower_limit(trial_count - success_count)


def compute_rate_interval(
    rate: float, replicate_count: int, tail_probability: float = 0.025
) -> tuple[float, float]:
    success_count = round(rate * replicate_count)
    return compute_binomial_interval(success_count, replicate_count, tail_probability)


def compute_rate_mcse(rate: float, replicate_count: int | None) -> float | None:
    """Return sqrt(rate (1 - rate) / replicate_count), or None for an exact rate (no count)."""
    return None if replicate_count is None else math.sqrt(rate * (1 - rate) / replicate_count)
