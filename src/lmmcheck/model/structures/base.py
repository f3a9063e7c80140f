"""The interface of a correlation structure, with dense defaults that suit any structure.

A subclass needs `name` and `compute_correlations`. It overrides `parameter_names`, `get_bounds`
and `time_scale` unless it has one parameter `rho` in [−1, 1] and integer times.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from lmmcheck.array_types import BoolArray, FloatArray
from lmmcheck.language import TimeScale

# Central differences with these steps are accurate to about 1e-10 and 1e-7.
_FIRST_DERIVATIVE_STEP = 1e-5
_SECOND_DERIVATIVE_STEP = 1e-4


@dataclass(frozen=True)
class Structure(ABC):
    """The correlation matrix C of the residuals of one group. Groups are independent.

    Each trait fixes the form of C, and so permits a shortcut. Without traits, C stays dense.
    """

    name: ClassVar[str]
    time_scale: ClassVar[TimeScale] = TimeScale.DISCRETE
    is_independent: ClassVar[bool] = False  # C = I
    # C[j, k] = ρ for all j ≠ k, so the rows of a group can be rotated.
    is_exchangeable: ClassVar[bool] = False
    # C[j, k] = ρ^|t[j] − t[k]|, the stationary Markov chain, so the density factorises into pairs.
    is_markov: ClassVar[bool] = False
    # C is any correlation matrix of the times, so R can be fitted as the G of a random term.
    is_unstructured: ClassVar[bool] = False
    # For error messages: the model that equals this one if correlations cannot be negative.
    nonnegative_counterpart: ClassVar[str] = "the larger"

    @property
    def parameter_names(self) -> tuple[str, ...]:
        """The keys of the parameters in the fit record's `residual_params`."""
        return ("rho",)

    @property
    def syntax(self) -> str:
        return f"{self.name}({'1' if self.time_scale is TimeScale.NONE else 't'} | g)"

    def with_times(self, times: FloatArray) -> Self:
        """Return the structure for data with these `times`, if its parameters depend on them."""
        return self

    def get_bounds(self) -> tuple[FloatArray, FloatArray]:
        """Return finite lower and upper bounds, each (parameters,).

        C need not be positive definite everywhere within them: fits avoid such points.
        """
        ones = np.ones(len(self.parameter_names))
        return -ones, ones

    @abstractmethod
    def compute_correlations(
        self, parameters: FloatArray, first_times: FloatArray, second_times: FloatArray
    ) -> FloatArray:
        """Compute the correlation of two different rows of a group, elementwise.

        `parameters[i]`, `first_times` and `second_times` broadcast together. The result must be
        finite for equal times too, although it is not used, and up to 2e-4 beyond the bounds.
        """

    def compute_derivatives(
        self, parameters: FloatArray, first_times: FloatArray, second_times: FloatArray
    ) -> FloatArray:
        """Differentiate `compute_correlations` by each parameter, along a new first axis."""
        return _differentiate_numerically(
            lambda point: self.compute_correlations(point, first_times, second_times),
            parameters,
            _FIRST_DERIVATIVE_STEP,
        )

    def compute_second_derivatives(
        self, parameters: FloatArray, first_times: FloatArray, second_times: FloatArray
    ) -> FloatArray:
        """Differentiate `compute_derivatives` by each parameter, along a new first axis."""
        return _differentiate_numerically(
            lambda point: self.compute_derivatives(point, first_times, second_times),
            parameters,
            _SECOND_DERIVATIVE_STEP,
        )

    def get_initial_parameters(self, correlations: FloatArray) -> FloatArray:
        """Map `correlations` of adjacent rows, (batch,), to (batch, parameters).

        Parameter i is the fraction correlation^(i + 1) of the way from zero to its bound.
        """
        lower, upper = self.get_bounds()
        origin = np.clip(0, lower, upper)
        fractions = correlations[:, None] ** np.arange(1, len(origin) + 1)
        is_downward = ((fractions < 0) & (lower < origin)) | (upper == origin)
        return np.asarray(origin + abs(fractions) * (np.where(is_downward, lower, upper) - origin))

    def draw_parameters(self, rng: np.random.Generator, low: float, high: float) -> FloatArray:
        """Draw (parameters,) in general position, for adjacent correlations in [low, high]."""
        correlations = rng.uniform(low, high, len(self.parameter_names))
        return self.get_initial_parameters(correlations).diagonal()

    def build_matrices(
        self, parameters: FloatArray, times: FloatArray, is_present: BoolArray, order: int = 0
    ) -> FloatArray:
        """Build C as (batch, groups, rows, rows), with one more leading axis for each derivative.

        `parameters` is (batch, parameters), and `times` and `is_present` are (batch, groups,
        rows). `order` is 0, 1 or 2. An absent row is independent of the others.
        """
        functions = (
            self.compute_correlations,
            self.compute_derivatives,
            self.compute_second_derivatives,
        )
        # Absent rows get a time that occurs, so that a structure never meets an unexpected lag.
        times, is_present = np.broadcast_arrays(times, is_present)
        times = np.where(is_present, times, times.flat[is_present.argmax()])
        point = parameters.T[..., None, None, None]
        values = functions[order](point, times[..., None], times[..., None, :])
        identity = np.eye(times.shape[-1])
        is_pair = is_present[..., None] & is_present[..., None, :] & (identity == 0)
        return np.where(is_pair, values, identity if order == 0 else 0.0)

    def to_correlation(self, parameters: FloatArray) -> FloatArray:
        """Convert (..., parameters) to `Variances.correlation`, where one parameter has no axis."""
        return parameters[..., 0] if len(self.parameter_names) == 1 else parameters

    def get_named_parameters(self, correlation: FloatArray | None) -> dict[str, float]:
        """Return `Variances.correlation` of one fit by name. It is empty if `is_unstructured`."""
        if correlation is None or not self.parameter_names:
            return {}
        return dict(zip(self.parameter_names, np.ravel(correlation).tolist(), strict=True))

    def count_parameters(self, stratum_count: int) -> int:
        """Count the parameters of R, including the variance of each stratum."""
        return stratum_count + len(self.parameter_names)

    def describe_parameter(self, parameter_name: str, group_name: str) -> str:
        """Return the start of a report's sentence that ends with the parameter's estimate."""
        return f"Residuals of one {group_name} have the {self.name}() parameter {parameter_name} ="


def _differentiate_numerically(
    function: Callable[[FloatArray], FloatArray], point: FloatArray, step: float
) -> FloatArray:
    """Take central differences along the first axis of `point`."""
    offsets = step * np.eye(len(point)).reshape(len(point), len(point), *[1] * (point.ndim - 1))
    differences = [function(point + offset) - function(point - offset) for offset in offsets]
    return np.stack(differences) / (2 * step)
