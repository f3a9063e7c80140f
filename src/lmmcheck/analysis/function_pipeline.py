"""A method that is the user's Python function, called on one data set at a time."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import numpy as np

from lmmcheck.analysis.pipeline import Batch, EstimandKind, MethodEstimates, Pipeline, RngFactory
from lmmcheck.array_types import FloatArray
from lmmcheck.errors import InputError, format_value, locate_errors, suggest_name
from lmmcheck.model import ESTIMATE_FIELDS, Estimates


@dataclass(frozen=True)
class FunctionPipeline(Pipeline[Batch]):
    """An exception in `function` is a failed replicate. A malformed result raises InputError."""

    function: Callable[..., object]
    ignored_names: Collection[str]  # other methods' estimands, which the result may contain
    location: str  # the prefix of an InputError

    @property
    def is_batched(self) -> bool:
        return False

    def get_cache_key(self) -> dict[str, object]:
        return {
            "name": self.name,  # It seeds the function's generator.
            "function": self.function,
            "estimands": {name: kind.name for name, kind in self.estimands.items()},
            "alphas": self.alphas,
        }

    def list_fields(self, kind: EstimandKind) -> Collection[str]:
        return ["p"] if kind is EstimandKind.JOINT_HYPOTHESIS else ESTIMATE_FIELDS

    def run_analysis(self, data: Batch, rng: RngFactory) -> MethodEstimates:
        from lmmcheck.data import to_frame

        replicates = []
        for index in range(data.table.replicate_count):
            frame = to_frame(data.table, index)
            try:
                result = self.function(frame, rng(index))
            except Exception as error:
                reason = " ".join(f"{type(error).__name__}: {error}".split())
                replicates.append(self.build_failed_estimates(reason))
                continue
            with locate_errors(self.location):
                replicates.append(self._parse_result(result))
        return MethodEstimates.concatenate(replicates)

    def _parse_result(self, result: object) -> MethodEstimates:
        if not isinstance(result, Mapping):
            example = f"{{{next(iter(self.estimands))!r}: {{'estimate': 0.3, 'se': 0.1}}}}"
            raise InputError(
                f"The function returned {format_value(result)}. Return a dictionary such as "
                f"{example}."
            )
        estimates = {name: self.build_nan_estimates(name, 1) for name in self.estimands}
        for name, entry in result.items():
            if name in self.ignored_names:
                continue
            if name not in self.estimands:
                hint = suggest_name(str(name), self.estimands)
                raise InputError(f"The function returned {name!r}, which is not a contrast. {hint}")
            nan_fields = estimates[name].get_provided_fields()
            with locate_errors(name):
                fields = _parse_fields(entry, nan_fields)
            has_nan = any(np.isnan(values).any() for values in fields.values())
            if has_nan or any(np.isinf(fields.get(key, 0)) for key in ("estimate", "se")):
                reason = f"It returned a value for {name} that is not finite."
                return self.build_failed_estimates(reason)
            estimates[name] = Estimates.from_fields(nan_fields | self._add_t_test(fields))
        return MethodEstimates(estimates, np.zeros(1, dtype=bool), np.array([""], dtype=object))

    def _add_t_test(self, fields: dict[str, FloatArray]) -> dict[str, FloatArray]:
        """An SE implies the t interval and test, unless the function returned its own limits."""
        if "se" not in fields or "lower" in fields:
            return fields
        estimates = Estimates.from_fields({"df": np.array([math.inf])} | fields)
        lower, upper = estimates.compute_interval(self.alphas)
        return fields | {"lower": lower, "upper": upper, "p": estimates.compute_p_value()}


def _parse_fields(entry: object, nan_fields: Mapping[str, FloatArray]) -> dict[str, FloatArray]:
    """Validate one estimand's result. `nan_fields` has the valid fields, in their shapes."""
    fields = {}
    for name, value in (entry if isinstance(entry, Mapping) else {"estimate": entry}).items():
        if name not in nan_fields:
            hint = suggest_name(str(name), nan_fields)
            raise InputError(f"The function returned the unknown field {name!r}. {hint}")
        try:
            fields[name] = np.array(value, dtype=float).reshape(nan_fields[name].shape)
        except (TypeError, ValueError):
            expected = "one for each alpha" if nan_fields[name].size > 1 else "a number"
            raise InputError(f"`{name}` is {format_value(value)}. Return {expected}.") from None
    if ("lower" in fields) != ("upper" in fields) or ("df" in fields and "se" not in fields):
        raise InputError("Return `lower` together with `upper`, and `df` together with `se`.")
    if "estimate" not in fields and set(fields) != {"p"}:
        raise InputError("Return an `estimate`, or else a `p` alone.")
    p_value, se, df = (fields.get(name, np.ones(1))[0] for name in ("p", "se", "df"))
    has_reversed_limits = np.any(fields.get("lower", 0) > fields.get("upper", 0))
    if p_value < 0 or p_value > 1 or se < 0 or df <= 0 or has_reversed_limits:
        raise InputError("Return p from 0 to 1, se of 0 or more, df above 0, and lower ≤ upper.")
    return fields
