"""An entry of [fits], fitted by its backend."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.backends import (
    Estimation,
    InferencePlan,
    MissingFieldError,
    build_t_test_results,
    get_engine_estimation,
    get_shared_backend,
    require_field,
)
from lmmcheck.data import Table, as_factor, relabel_factor
from lmmcheck.errors import InputError
from lmmcheck.language import EstimationMethod
from lmmcheck.model import (
    Coding,
    ContrastWeights,
    FitBatch,
    FitOutcome,
    RecordFields,
    Variances,
    build_blup_record,
    build_coding,
    get_replicate_variances,
)
from lmmcheck.teaching.claim_files.entries import FitEntry
from lmmcheck.teaching.errors import NoEstimateError, UndecidedError

_OPTIONAL_FIELDS = ("satterthwaite_df", "intervals", "blups")


class ClaimFit:
    """The model is fitted only when one of its numbers is first read."""

    def __init__(
        self, entry: FitEntry, table: Table, method: EstimationMethod | None = None
    ) -> None:
        self.entry, self.table = entry, table
        # lm() reports the ML likelihood beside the residual variance and the SEs of REML.
        self.method: EstimationMethod = method or (entry.method if entry.spec.groups else "REML")
        self._spec = replace(entry.spec, method=self.method)
        self.coding: Coding = build_coding(self._spec, table)
        self.model = self.coding.model
        self.reference_levels: Mapping[str, str] = {}  # those that are not the default

    def with_reference_levels(self, levels: Mapping[str, str]) -> "ClaimFit":
        """Return the fit with these levels first, by column. Time under ar1() keeps its order."""
        columns = dict(self.table.columns)
        for name, reference in levels.items():
            factor = as_factor(columns[name])
            columns[name] = relabel_factor(factor, (*dict.fromkeys([reference, *factor.levels]),))
        fit = ClaimFit(self.entry, replace(self.table, columns=columns), self.method)
        fit.reference_levels = levels
        return fit

    def with_method(self, method: EstimationMethod) -> "ClaimFit":
        return self if method == self.method else self._other_method_fit

    @cached_property
    def _other_method_fit(self) -> "ClaimFit":
        return ClaimFit(self.entry, self.table, "ML" if self.method == "REML" else "REML")

    @cached_property
    def _unchecked_batch(self) -> FitBatch:
        plan = InferencePlan(optional_fields=_OPTIONAL_FIELDS, alpha=self.entry.alpha)
        backend = get_shared_backend(self.entry.backend)
        try:
            return backend.fit_batch(self._spec, self.table, coding=self.coding, plan=plan)
        except InputError as error:
            raise NoEstimateError(str(error)) from None

    @cached_property
    def record(self) -> RecordFields:
        """Raises UndecidedError unless the fit is usable."""
        batch = self._unchecked_batch
        try:
            record = batch.get_record()
        except InputError as error:
            raise NoEstimateError(str(error)) from None
        if batch.status[0] == FitOutcome.UNSUPPORTED:
            raise UndecidedError(f"The backend cannot fit this model. {batch.failure_reason[0]}")
        if batch.status[0] == FitOutcome.FAILED:
            raise NoEstimateError(f"The fit failed. {batch.failure_reason[0]}")
        return record

    @property
    def batch(self) -> FitBatch:
        """Raises UndecidedError unless the fit is usable."""
        _ = self.record
        return self._unchecked_batch

    @cached_property
    def estimation(self) -> Estimation:
        """The engine's fit, whichever backend the entry names."""
        batch = self._unchecked_batch
        try:
            estimation = get_engine_estimation(batch, self.coding, self.method)
        except InputError as error:
            raise NoEstimateError(str(error)) from None
        if not estimation.converged:
            raise NoEstimateError(f"The fit did not converge. {estimation.status_message}")
        return estimation

    @cached_property
    def neighbors(self) -> Sequence["ClaimFit"]:
        """The fit at its optimum, and then the deviance tolerance away along each direction."""
        return [_NeighborFit(self, batch) for batch in self.batch.list_neighbor_fits()]

    @property
    def accuracy(self) -> float:
        """The relative error that the optimiser may leave in an estimate."""
        return get_shared_backend(self.entry.backend).get_relative_accuracy(self._spec)

    def get_field(self, *path: str) -> Any:
        with self._require_reported_fields():
            return require_field(self.record, *path)

    @property
    def fixed_matrix(self) -> FloatArray:
        """The columns of X that have a coefficient, in the order of `coef`."""
        names = list(self.get_field("coef"))
        if unknown_names := [name for name in names if name not in self.model.names]:
            raise UndecidedError(
                f"{self.entry.backend} reports the unknown coefficient {unknown_names[0]!r}."
            )
        return np.asarray(self.model.x[0, list(map(self.model.names.index, names))])

    @cached_property
    def variances(self) -> Variances:
        with self._require_reported_fields():
            return get_replicate_variances(self.batch.parameters, 0)

    @cached_property
    def blups(self) -> RecordFields:
        with self._require_reported_fields():
            predictions = self.batch.predict_random_effects()
        return build_blup_record(self.model, [effects[0] for effects in predictions])

    def get_test_field(self, target: str | ContrastWeights, field: str) -> float:
        """Return one field of the t test of a coefficient or a contrast."""
        if not isinstance(target, str):
            return self._get_contrast_field(target, field)
        if field in ("estimate", "se") and self.entry.df != "kenward-roger":
            return float(self.get_field("coef" if field == "estimate" else field, target))
        test = self.batch.test_coefficient(target, self.entry.df, self.entry.alpha)
        if field not in test:
            raise UndecidedError(f"{self.entry.backend} does not report {field} for {target}.")
        return test[field]

    def _get_contrast_field(self, weights: ContrastWeights, field: str) -> float:
        estimates = self.batch.estimate_contrast(weights.vector[None, None], self.entry.df)
        (test,) = build_t_test_results(estimates, self.entry.alpha, weights.shift)
        value: float = getattr(test, field)
        if (
            math.isnan(value)
            and estimates.failure_reason is not None
            and estimates.failure_reason[0]
        ):
            raise UndecidedError(f"{self.entry.backend} gives no such {field} for a contrast.")
        if math.isnan(test.estimate):
            raise NoEstimateError(f"{weights.contrast.text} is not estimable.")
        return value

    @contextmanager
    def _require_reported_fields(self) -> Iterator[None]:
        try:
            yield
        except MissingFieldError as error:
            raise UndecidedError(f"{self.entry.backend} does not report {error.args[0]}.") from None


class _NeighborFit(ClaimFit):
    """`origin` with the variances of `batch`."""

    def __init__(self, origin: ClaimFit, batch: FitBatch) -> None:
        self.entry, self.table, self.method = origin.entry, origin.table, origin.method
        self.coding, self.model, self.reference_levels = origin.coding, origin.model, {}
        self._spec, self._origin, self._unchecked_batch = origin._spec, origin, batch

    def with_method(self, method: EstimationMethod) -> ClaimFit:
        """A likelihood changes by only the deviance tolerance, so it is the origin's."""
        return self._origin.with_method(method)
