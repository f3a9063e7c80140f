"""The interface that every fitter implements."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import TYPE_CHECKING, Self

from lmmcheck.backends.case import Case
from lmmcheck.backends.record_fit_batch import InferencePlan, RecordFitBatch
from lmmcheck.backends.records.absorbed_terms import merge_absorbed_terms
from lmmcheck.backends.records.schema import find_unrecognized_fields, parse_response
from lmmcheck.data import Table
from lmmcheck.errors import BackendError, InputError
from lmmcheck.language import ModelSpec
from lmmcheck.model import Coding, FitBatch, RecordFields, build_coding

if TYPE_CHECKING:  # An adapter's subprocess must not load the engine.
    from lmmcheck.backends.engine_fit_batch import EngineFitBatch

# The fields that a backend computes only on request. `t_tests` comes with `intervals`, and the
# Kenward-Roger part of `f_tests` with `kenward_roger`.
OPTIONAL_FIELDS = frozenset({"satterthwaite_df", "kenward_roger", "f_tests", "intervals", "blups"})


class UnsupportedError(BackendError):
    """The package has no syntax for this model."""


class Backend(ABC):
    """A program that fits linear mixed models. `open_backend` returns one.

    A subclass sets `name` and defines `request_fit` and `script`. An instance is a context manager
    that calls `close`.

    Attributes
    ----------
    name : str
        The name in reports.
    version : str
        The program's version, as of its latest fit record.
    """

    name: str
    version: str = "unknown"
    is_user_defined = False
    # Fields that a user-defined backend has returned, and that no check reads.
    unrecognized_fields: frozenset[str] = frozenset()
    # Whether `fit_batch` fits all replicates at once, from the model matrices alone.
    is_batched = False
    # Whether `FitBatch.estimate_variances` gives the covariance of the variance estimates.
    has_variance_vcov = False

    def fit(self, case: Case, wanted: Collection[str] | None = None) -> RecordFields:
        """Fit one case.

        Parameters
        ----------
        case : Case
            The model and its data.
        wanted : collection of str, optional
            Which of `satterthwaite_df`, `kenward_roger`, `f_tests`, `intervals` and `blups` to
            compute. The default is all of them.

        Returns
        -------
        dict
            A fit record, ``{"unsupported": reason}`` or ``{"error": reason}``. A record contains
            floats, lists and dicts, and omits the fields that the program did not return. An error
            has the key `trouble` if the program crashed, timed out or broke the protocol.
        """
        requested_fields = OPTIONAL_FIELDS if wanted is None else OPTIONAL_FIELDS & set(wanted)
        try:
            response = self.request_fit(case, requested_fields)
        except UnsupportedError as error:
            return {"unsupported": str(error)}
        except InputError as error:
            return {"error": str(error)}
        record = parse_response(response)
        with suppress(InputError):  # A program may fit a model that lmmcheck rejects.
            groups = [term.group for term in case.spec.formula.random]
            if len(set(groups)) < len(groups):
                record = merge_absorbed_terms(record, case.build_model_matrices())
        self.version = record.get("version", self.version)
        if self.is_user_defined:
            self.unrecognized_fields |= find_unrecognized_fields(record)
        return record

    def fit_batch(
        self,
        spec: ModelSpec,
        table: Table,
        *,
        coding: Coding | None = None,
        plan: InferencePlan | None = None,
    ) -> FitBatch:
        """Fit `spec` to every replicate of `table`. A failed fit is a status, not an exception.

        `coding` is `build_coding(spec, table)`, if the caller already has it.
        """
        model = (coding or build_coding(spec, table)).model
        return RecordFitBatch(self.name, self.fit, spec, table, model, plan or InferencePlan())

    @abstractmethod
    def request_fit(self, case: Case, requested_fields: frozenset[str]) -> object:
        """Return the program's response, before its shape is validated."""

    @abstractmethod
    def script(self, case: Case, data_file: str) -> tuple[str, str]:
        """Write a standalone script that makes the same call and prints the results.

        Parameters
        ----------
        case : Case
            The model and its data.
        data_file : str
            The path from which the script reads ``case.to_csv()``.

        Returns
        -------
        suffix : str
            The script's file suffix, such as ".R".
        text : str
            The script.
        """

    def get_relative_accuracy(self, spec: ModelSpec) -> float:
        """Return the relative error that the optimiser may leave in an estimate."""
        return 1e-4

    def get_cache_key(self) -> object:
        """Return what identifies the program's results: a string, or the user's object to hash."""
        return self

    def with_engine_cache(self, get_fit: Callable[[Case], "EngineFitBatch"]) -> "Backend":
        """Return an equivalent backend that reuses the engine's fits from `get_fit`, if it can."""
        return self

    def reduce_timeout(self, seconds: float) -> None:  # noqa: B027
        """Wait at most `seconds` for each later fit, if the program can be terminated."""

    def close(self) -> None:  # noqa: B027
        """Terminate the program's process, if there is one. A later fit starts another."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
