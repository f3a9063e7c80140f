"""The return value of a property: observed and expected numbers, with a tolerance."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import ClassVar, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from lmmcheck.array_types import FloatArray
from lmmcheck.backends import MalformedValueError, to_float_array
from lmmcheck.validation.results import Discrepancy

NumericValues: TypeAlias = ArrayLike | Mapping[str, ArrayLike]
FieldPath: TypeAlias = tuple[str, ...]  # keys of a fit record, from the outermost


@dataclass(frozen=True)
class Tolerance:
    """The limits on the error of a comparison. An error between the two is `imprecise`.

    Parameters
    ----------
    passes : float
        The maximum error that passes.
    fails : float
        Any larger error fails.
    optimised : bool
        Whether the numbers depend on where an optimizer stopped. On a flat likelihood they can be
        arbitrarily far apart, so they fail only if the oracle finds a defect in one of the fits.
    """

    passes: float
    fails: float
    optimised: bool = False

    ROUNDING: ClassVar["Tolerance"]
    RECOMPUTED: ClassVar["Tolerance"]
    LOGLIK: ClassVar["Tolerance"]
    BOUNDARY_LOGLIK: ClassVar["Tolerance"]
    COEFFICIENT: ClassVar["Tolerance"]
    ESTIMATE: ClassVar["Tolerance"]


Tolerance.ROUNDING = Tolerance(1e-9, 1e-9)  # no optimiser is involved
Tolerance.RECOMPUTED = Tolerance(1e-4, 1e-2)  # recomputed at the reported variances
Tolerance.LOGLIK = Tolerance(5e-4, 0.05, True)  # at a maximum: 0.001 and 0.1 in deviance
Tolerance.BOUNDARY_LOGLIK = Tolerance(5e-3, 0.05, True)
Tolerance.COEFFICIENT = Tolerance(1e-2, 0.1, True)  # in standard errors
Tolerance.ESTIMATE = Tolerance(1e-2, 0.05, True)  # relative; for a variance, to the total one


@dataclass(frozen=True)
class Comparison:
    """Observed against expected numbers, with error = (|observed − expected| − allowance) / scale.

    Parameters
    ----------
    quantity : str
        The subject of the sentence that reports a failure, such as "The SE".
    observed, expected : array_like or mapping of str to array_like
        Mappings, such as a fit's `coef`, are matched by name. A scalar `expected` is broadcast.
    tolerance : Tolerance or float
        With a float, no error is `imprecise`.
    scale, allowance : array_like or mapping of str to array_like
        The unit of the error, and the absolute difference that is ignored.
    convention : str, optional
        The alternative definition by which `expected` was computed.
    fields : tuple of tuple of str
        The key paths of the fit record that the comparison verifies.
    """

    quantity: str
    _: KW_ONLY
    observed: NumericValues
    expected: NumericValues
    tolerance: Tolerance | float
    scale: NumericValues = 1.0
    allowance: NumericValues = 0.0
    convention: str | None = None
    fields: tuple[FieldPath, ...] = ()

    @property
    def limits(self) -> Tolerance:
        limits = self.tolerance
        if not isinstance(limits, Tolerance):
            limits = Tolerance(limits, limits)
        if not 0 <= limits.passes < math.inf:
            raise ValueError(
                f"The tolerance of {self.quantity} must be in [0, inf), got {limits.passes}."
            )
        return limits

    def get_max_discrepancy(self) -> Discrepancy:
        """Return the entry with the maximum error. A non-finite entry has an infinite error."""
        return self._max_discrepancy

    @cached_property
    def _max_discrepancy(self) -> Discrepancy:
        names = list(self.expected) if isinstance(self.expected, Mapping) else None
        observed, expected, scale, allowance = (
            self._to_array(numbers, names)
            for numbers in (self.observed, self.expected, self.scale, self.allowance)
        )
        if observed.size == 0 or expected.shape not in ((), observed.shape):
            raise MalformedValueError(
                f"{self.quantity} has the shape {observed.shape}, and should have the shape "
                f"{expected.shape}."
            )
        with np.errstate(all="ignore"):
            errors = np.maximum(np.abs(observed - expected) - allowance, 0) / scale
        errors = np.where(np.isfinite(errors) & np.isfinite(scale) & (scale > 0), errors, np.inf)
        index = np.unravel_index(errors.argmax(), errors.shape)
        entry = ", ".join(map(str, [names[index[0]], *index[1:]] if names else index))
        return Discrepancy(
            quantity=f"{self.quantity} [{entry}]" if entry else self.quantity,
            observed=float(observed[index]),
            expected=float(np.broadcast_to(expected, observed.shape)[index]),
            error=float(errors[index]),
            tolerance=float(self.limits.passes),
            fails_above=float(self.limits.fails),
        )

    def _to_array(self, numbers: NumericValues, names: list[str] | None) -> FloatArray:
        if not isinstance(numbers, Mapping):
            return to_float_array(self.quantity, numbers)
        if names is None or set(numbers) != set(names):
            raise MalformedValueError(
                f"{self.quantity} has the names {list(numbers)}, and not {names}."
            )
        return to_float_array(self.quantity, [numbers[name] for name in names])


@dataclass(frozen=True)
class SkippedField:
    """Entries of a fit record that have no unique correct value, unlike others in their field."""

    field: FieldPath
    reason: str


def select_comparisons(results: Iterable[Comparison | SkippedField]) -> list[Comparison]:
    return [result for result in results if isinstance(result, Comparison)]
