"""The engine as a backend."""

from collections.abc import Callable, Collection, Mapping
from functools import partial

import numpy as np

from lmmcheck import __version__
from lmmcheck.backends.adapters.python_scripts import build_dataframe_lines, build_python_script
from lmmcheck.backends.base import Backend
from lmmcheck.backends.case import Case, HypothesisMatrix
from lmmcheck.backends.engine_fit_batch import EngineFitBatch
from lmmcheck.backends.estimation import Estimation, fit_data_set
from lmmcheck.backends.fit_record import (
    build_estimate_fields,
    build_model_fields,
    build_optional_fields,
    build_t_test_fields,
)
from lmmcheck.backends.record_fit_batch import InferencePlan
from lmmcheck.data import Table
from lmmcheck.engine import EngineFit, fit_batch
from lmmcheck.language import ModelSpec
from lmmcheck.model import Coding, RecordFields, build_coding

# The relative error that the engine leaves in an estimate, with and without iteration.
OPTIMIZER_ACCURACY = 1e-6
_LEAST_SQUARES_ACCURACY = 1e-10


class EngineBackend(Backend):
    name = "lmmcheck"
    version = f"lmmcheck {__version__}"
    is_batched = True
    has_variance_vcov = True

    def __init__(self, get_cached_fit: Callable[[Case], EngineFit] | None = None) -> None:
        """`get_cached_fit` returns the engine's fit of a case, for a caller that caches it."""
        self._get_cached_fit = get_cached_fit

    def fit_batch(
        self,
        spec: ModelSpec,
        table: Table,
        *,
        coding: Coding | None = None,
        plan: InferencePlan | None = None,
    ) -> EngineFitBatch:
        coding = coding or build_coding(spec, table)
        return EngineFitBatch(fit_batch(coding.model, spec.method), coding)

    def request_fit(self, case: Case, requested_fields: frozenset[str]) -> RecordFields:
        get_cached_fit = self._get_cached_fit and partial(self._get_cached_fit, case)
        estimation = fit_data_set(case.build_coding(), case.method, get_cached_fit)
        return build_engine_record(estimation, requested_fields, case.alpha, case.hypotheses)

    def script(self, case: Case, data_file: str) -> tuple[str, str]:
        options = ", ".join(map(repr, (case.method, case.weights, case.residual, case.variance_by)))
        return build_python_script(
            "import lmmcheck",
            "import pandas as pd",
            "",
            *build_dataframe_lines(case, data_file),
            f"print(lmmcheck.fit({case.formula!r}, d, {options}, blups=True))",
        )

    def get_relative_accuracy(self, spec: ModelSpec) -> float:
        return OPTIMIZER_ACCURACY if spec.groups else _LEAST_SQUARES_ACCURACY

    def get_cache_key(self) -> object:
        """Without the version, since the store rechecks its results when that changes."""
        return self.name

    def with_engine_cache(self, get_fit: Callable[[Case], EngineFitBatch]) -> Backend:
        return EngineBackend(lambda case: get_fit(case).engine_fit)


def build_engine_record(
    estimation: Estimation,
    requested_fields: Collection[str],
    alpha: float = Case.alpha,
    hypotheses: Mapping[str, HypothesisMatrix] | None = None,
) -> RecordFields:
    record = build_model_fields(estimation) | build_estimate_fields(estimation)
    if "intervals" in requested_fields:
        record |= build_t_test_fields(estimation, "satterthwaite", alpha)
    retained_hypotheses = None
    if hypotheses is not None:
        retained_hypotheses = {
            name: np.array(rows, float)[:, estimation.is_retained]
            for name, rows in hypotheses.items()
        }
    return record | build_optional_fields(
        estimation, "satterthwaite", alpha, requested_fields, retained_hypotheses
    )
