"""The interface of an analysis method: from a batch of data sets to estimates by name."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Generic, Protocol, Self, TypeVar

import numpy as np

from lmmcheck.array_types import BoolArray
from lmmcheck.data import Table
from lmmcheck.model import LIMIT_FIELDS, Estimates, ReasonArray

# From the index of a replicate in its batch to that replicate's own generator, so that results do
# not depend on how replicates are batched.
RngFactory = Callable[[int], np.random.Generator]


class DataBatch(Protocol):
    """A table, with whatever else defines its estimands, such as a study's reference grid."""

    @property
    def table(self) -> Table: ...

    def get_replicate(self, index: int) -> Self: ...


Batch = TypeVar("Batch", bound=DataBatch)


class EstimandKind(Enum):
    CONTRAST = auto()
    JOINT_HYPOTHESIS = auto()
    VARIANCE = auto()  # or an ICC


@dataclass(frozen=True)
class MethodEstimates:
    """One method's results for a batch. A failed replicate has NaN for every number."""

    estimates: Mapping[str, Estimates]
    is_singular: BoolArray
    failure_reason: ReasonArray

    @classmethod
    def concatenate(cls, batches: Sequence["MethodEstimates"]) -> "MethodEstimates":
        estimates = {}
        for name in batches[0].estimates:
            batch_fields = [batch.estimates[name].get_provided_fields() for batch in batches]
            estimates[name] = Estimates.from_fields(
                {
                    key: np.concatenate([fields[key] for fields in batch_fields])
                    for key in batch_fields[0]
                }
            )
        return cls(
            estimates,
            np.concatenate([batch.is_singular for batch in batches]),
            np.concatenate([batch.failure_reason for batch in batches]),
        )


@dataclass(frozen=True)
class Pipeline(ABC, Generic[Batch]):
    """A method with its estimands. A step such as imputation is a Pipeline that wraps another."""

    name: str
    estimands: Mapping[str, EstimandKind]
    alphas: tuple[float, ...]

    @property
    @abstractmethod
    def is_batched(self) -> bool:
        """False if it analyses one data set at a time, and so is slow."""

    @abstractmethod
    def run_analysis(self, data: Batch, rng: RngFactory) -> MethodEstimates:
        """Analyse every replicate of `data.table`. A failure affects only its own replicate."""

    @abstractmethod
    def get_cache_key(self) -> dict[str, object]:
        """Return all that the results depend on, apart from the data.

        The values are plain data, syntax trees, and the user's own function or backend object.
        """

    @abstractmethod
    def list_fields(self, kind: EstimandKind) -> Collection[str]:
        """Return the keys of `ESTIMATE_FIELDS` that the method has for an estimand of `kind`."""

    def build_nan_estimates(self, estimand_name: str, replicate_count: int) -> Estimates:
        limit_shape = replicate_count, len(self.alphas)
        return Estimates.from_fields(
            {
                field: np.full(limit_shape if field in LIMIT_FIELDS else replicate_count, np.nan)
                for field in self.list_fields(self.estimands[estimand_name])
            }
        )

    def build_failed_estimates(self, reason: str) -> MethodEstimates:
        """Return the result of one replicate that failed."""
        estimates = {name: self.build_nan_estimates(name, 1) for name in self.estimands}
        return MethodEstimates(estimates, np.zeros(1, dtype=bool), np.array([reason], dtype=object))
