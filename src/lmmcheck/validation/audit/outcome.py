"""Running an audit on its backends and reported values, and summarizing the verdicts."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

from lmmcheck.backends import Backend, BackendSpec, Rscripts, open_backend, open_builtin_backends
from lmmcheck.errors import locate_errors
from lmmcheck.validation.audit.declared_model import ReportedValues
from lmmcheck.validation.audit.runner import AuditedFit, Auditor
from lmmcheck.validation.results import CheckOutcome, is_successful

_ENGINE_REFERENCE_NOTE = (
    "These data are too large for the oracle, so the engine made the same checks, at each "
    "program's own variances."
)


def run_audit(
    auditor: Auditor,
    backends: BackendSpec | Sequence[BackendSpec],
    reported: ReportedValues | None,
    rscript: Rscripts,
    timeout: float,
) -> tuple[tuple[AuditedFit, ...], tuple[str, ...]]:
    """Return the fits and the notes. With no `backends` or `reported`, run every installed one."""
    notes: list[str] = []
    if reported:
        with locate_errors(reported.location):
            auditor.add_listing(reported.content, is_last=reported.uses_last_reference)
            notes += reported.generate_mismatch_notes(auditor.case)
    specs: list[Any] = list(backends) if isinstance(backends, list | tuple) else [backends]
    open_backends, missing_names = [], []
    with ExitStack() as stack:
        for spec in specs:
            backend = open_backend(spec, rscript=rscript, timeout=timeout)
            # A Backend that the caller passed stays open.
            open_backends.append(backend if backend is spec else stack.enter_context(backend))
        if not (specs or reported):
            for name, result in open_builtin_backends(rscript=rscript, timeout=timeout).items():
                if isinstance(result, Backend):
                    open_backends.append(stack.enter_context(result))
                else:
                    missing_names.append(name)
        for backend in open_backends:
            auditor.add_backend(backend)
        fits = auditor.check_submissions()
    if missing_names:
        names_text = " and ".join(", ".join(missing_names).rsplit(", ", 1))
        notes.append(f"Not installed: {names_text}. See 'lmmcheck backends'.")
    if not auditor.uses_oracle:
        notes.append(_ENGINE_REFERENCE_NOTE)
    return fits, (*fits[0].optimum["warnings"], *notes)


def generate_audit_checks(
    fits: Sequence[AuditedFit], statements: Mapping[str, str]
) -> Iterator[CheckOutcome]:
    """One outcome for each field check of each fit. `statements` has their texts, by name."""
    for fit in fits:
        for name, verdict in fit.verdicts.items():
            yield CheckOutcome(
                backend=fit.backend,
                property=name,
                statement=statements[name],
                tier="hard" if fits[0].optimum["singular"] else "ordinary",
                status=verdict.status,
                examples=int("coef" in fit.record and verdict.status != "skip"),
                diagnosis=verdict.diagnosis,
                largest=verdict.discrepancy,
                cause=verdict.cause,
                conventions=verdict.conventions,
            )


def is_audit_successful(checks: Sequence[CheckOutcome]) -> bool:
    """Whether no check failed, and at least one number was verified."""
    has_verified_number = any(check.examples and check.property != "names" for check in checks)
    return is_successful(checks) and has_verified_number
