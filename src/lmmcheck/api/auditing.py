"""`lmmcheck.audit`: other programs' fits of the user's own data and model."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

from lmmcheck.analysis import DataOptions, normalize_factor_levels
from lmmcheck.api.fits.fitting import fit
from lmmcheck.api.result import Result
from lmmcheck.backends import (
    BackendSpec,
    Case,
    Rscripts,
    fit_data_set,
)
from lmmcheck.data import DataSource
from lmmcheck.errors import InputError
from lmmcheck.model import RecordFields
from lmmcheck.output import prepare_output_directory
from lmmcheck.report import (
    AUDIT_STATEMENTS,
    CsvTable,
    Document,
    build_audit_document,
    build_checks_csv_table,
)
from lmmcheck.validation import (
    AuditedFit,
    Auditor,
    CheckOutcome,
    generate_audit_checks,
    is_audit_successful,
    load_reported_values,
    merge_model_options,
    run_audit,
)


@dataclass(frozen=True, repr=False)
class Audit(Result):
    """The result of `audit`.

    Attributes
    ----------
    checks : list of CheckOutcome
        The verdict on each field of each fit.
    fits : tuple
        For each program, its fit record and its verdicts.
    notes : tuple of str
        Warnings about the model, the reported values and the installed backends.
    """

    model: Mapping[str, Any]
    reference: str  # "oracle", or for large data "engine"
    optimum: RecordFields  # under the reference levels of the first of `fits`
    fits: tuple[AuditedFit, ...]
    notes: tuple[str, ...]

    @property
    def checks(self) -> list[CheckOutcome]:
        return list(generate_audit_checks(self.fits, AUDIT_STATEMENTS))

    @property
    def command(self) -> str:
        return "audit"

    @property
    def ok(self) -> bool:
        return is_audit_successful(self.checks)

    def build_record(self) -> Mapping[str, object]:
        return {
            **self.model,
            "reference": self.reference,
            "notes": self.notes,
            "checks": [check.to_dict() for check in self.checks],
            "unchecked": {fit.backend: fit.unchecked for fit in self.fits},
            "optimum": self.optimum,
            "fits": {fit.backend: fit.record for fit in self.fits},
        }

    def build_csv_tables(self) -> Mapping[str, CsvTable]:
        return {"checks": build_checks_csv_table(self.checks)}

    def build_document(self) -> Document:
        return build_audit_document(self.model, self.fits, self.notes, self.optimum["n_obs"])


def audit(
    data: DataSource,
    formula: str,
    backends: BackendSpec | Sequence[BackendSpec] = (),
    reported: str | os.PathLike[str] | Mapping[str, Any] | None = None,
    *,
    method: str | None = None,
    weights: str | None = None,
    residual: str | None = None,
    variance_by: str | None = None,
    rscript: Rscripts = None,
    timeout: float = 600,
    out: str | Path | None = None,
    **reading: Unpack[DataOptions],
) -> Audit:
    """Check other programs' fits of one model to one data set.

    With neither `backends` nor `reported`, every installed backend is run.

    Parameters
    ----------
    data : str, Path or DataFrame
        A data file or a data frame.
    formula : str
        The model, in lme4's notation.
    backends : str, callable, Backend, or a list of them
        The programs to run.
    reported : str, Path or mapping, optional
        A .toml or .json file, or a mapping, with any fields of a fit record or of a listing. Its
        `method`, `weights`, `residual`, `variance_by` and `factors` are the defaults of this call.
    method, weights, residual, variance_by : str, optional
        As in `fit`.
    rscript : str, Path or mapping, optional
        The path of the Rscript executable, or a mapping from backend names to such paths.
    timeout : float
        The time limit for each backend, in seconds.
    out : str or Path, optional
        The directory for the report. Without it, no file is written.
    **reading
        How to read `data`, as in `fit`.

    Returns
    -------
    Audit
    """
    if not isinstance(formula, str) or (
        isinstance(data, str) and "~" in data and "~" not in formula
    ):
        raise InputError("audit() takes the data first, and then the formula as a string.")
    reported_values = load_reported_values(reported)
    options = merge_model_options(
        reported_values, method=method, weights=weights, residual=residual, variance_by=variance_by
    )
    if reported_values:
        factors = normalize_factor_levels(reading.get("factors"))
        reading["factors"] = {**reported_values.factors, **factors}
    if out is not None:
        prepare_output_directory(out, ["checks.csv"], command="audit")
    estimation = fit(formula, data, **options, **reading).estimation
    options["method"] = estimation.method
    case = Case.from_table(formula, estimation.coding.variables.source, **options)
    columns = estimation.coding.variables.source.columns
    auditor = Auditor(
        case, fit_data_set(case.build_coding(), case.method, lambda: estimation.full_batch), columns
    )
    fits, notes = run_audit(auditor, backends, reported_values, rscript, timeout)
    reference = "oracle" if auditor.uses_oracle else "engine"
    result = Audit({"formula": formula, **options}, reference, fits[0].optimum, fits, notes)
    if out is not None:
        result.write(out)
    return result
