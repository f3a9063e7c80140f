"""Compound symmetry."""

from dataclasses import dataclass

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.language import TimeScale
from lmmcheck.model.structures.base import Structure


@dataclass(frozen=True)
class ExchangeableStructure(Structure):
    """C[j, k] = ρ. For a group of m rows it is positive definite if −1/(m − 1) < ρ < 1."""

    name = "cs"
    time_scale = TimeScale.NONE
    is_exchangeable = True
    nonnegative_counterpart = "a random intercept"

    def compute_correlations(
        self, parameters: FloatArray, first_times: FloatArray, second_times: FloatArray
    ) -> FloatArray:
        return np.asarray(parameters[0] + np.zeros_like(first_times - second_times))

    def describe_parameter(self, parameter_name: str, group_name: str) -> str:
        return f"Residuals of one {group_name} have correlation"
