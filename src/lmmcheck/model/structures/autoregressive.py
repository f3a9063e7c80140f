"""First-order autoregression, in discrete and in continuous time."""

from dataclasses import dataclass

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.language import TimeScale
from lmmcheck.model.structures.base import Structure


@dataclass(frozen=True)
class AutoregressiveStructure(Structure):
    """C[j, k] = ρ^|t[j] − t[k]|, for integer times."""

    name = "ar1"
    is_markov = True
    nonnegative_counterpart = "car1()"

    def compute_correlations(
        self, parameters: FloatArray, first_times: FloatArray, second_times: FloatArray
    ) -> FloatArray:
        return np.asarray(parameters[0] ** abs(first_times - second_times))

    def compute_derivatives(
        self, parameters: FloatArray, first_times: FloatArray, second_times: FloatArray
    ) -> FloatArray:
        """At ρ = 0, the infinite slope for a lag below 1 is replaced by the lag."""
        lags = abs(first_times - second_times)
        exponents = np.where(parameters == 0, np.maximum(lags - 1, 0), lags - 1)
        return np.asarray(lags * parameters**exponents)

    def describe_parameter(self, parameter_name: str, group_name: str) -> str:
        return f"Residuals of one {group_name} one unit of time apart have correlation"


@dataclass(frozen=True)
class ContinuousAutoregressiveStructure(AutoregressiveStructure):
    """The same for any times, which needs ρ ≥ 0."""

    name = "car1"
    time_scale = TimeScale.CONTINUOUS

    def get_bounds(self) -> tuple[FloatArray, FloatArray]:
        return np.zeros(1), np.ones(1)
