"""A free covariance for each pair of times."""

import math
from dataclasses import dataclass

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.language import TimeScale
from lmmcheck.model.structures.base import Structure


@dataclass(frozen=True)
class UnstructuredStructure(Structure):
    """The times are the strata. Its parameter is the (strata, strata) matrix C, with no names."""

    name = "un"
    time_scale = TimeScale.CATEGORICAL
    is_unstructured = True

    @property
    def parameter_names(self) -> tuple[str, ...]:
        return ()

    def compute_correlations(
        self, parameters: FloatArray, first_times: FloatArray, second_times: FloatArray
    ) -> FloatArray:
        """Look up the stratum codes `first_times` and `second_times` in one matrix."""
        return np.asarray(parameters[first_times.astype(np.intp), second_times.astype(np.intp)])

    def count_parameters(self, stratum_count: int) -> int:
        return math.comb(stratum_count + 1, 2)
