"""Uncorrelated residuals: the structure of a model without `residual`."""

from dataclasses import dataclass

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.language import TimeScale
from lmmcheck.model.structures.base import Structure


@dataclass(frozen=True)
class IndependentStructure(Structure):
    """C = I, which is exchangeable with ρ = 0."""

    name = "independent"
    time_scale = TimeScale.NONE
    is_independent = True
    is_exchangeable = True

    @property
    def parameter_names(self) -> tuple[str, ...]:
        return ()

    def compute_correlations(
        self, parameters: FloatArray, first_times: FloatArray, second_times: FloatArray
    ) -> FloatArray:
        return np.zeros_like(first_times - second_times)
