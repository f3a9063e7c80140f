"""The files that reproduce a failure without lmmcheck: diagnosis, data and scripts."""

from collections.abc import Iterator, Sequence
from textwrap import fill

import numpy as np

from lmmcheck.backends import Backend, Case
from lmmcheck.model import build_random_record
from lmmcheck.validation.reference.solution import ReferenceSolution
from lmmcheck.validation.results import CheckOutcome

DIAGNOSIS_FILE_NAME = "diagnosis.txt"
_LINE_WIDTH = 100
_LABEL_WIDTH = 12


def build_reproduction_files(
    backend: Backend, outcome: CheckOutcome, cases: Sequence[Case]
) -> dict[str, str]:
    """Return contents by file name. The files of `cases[0]`, the defective fit, have no number."""
    files = {DIAGNOSIS_FILE_NAME: _format_diagnosis(backend, outcome, cases)}
    for index, case in enumerate(cases):
        data_file_name = get_data_file_name(index)
        extension, script = backend.script(case, data_file_name)
        comments = "".join(f"# {_escape_unprintable(line)}\n" for line in _format_optimum(case))
        files[data_file_name] = case.to_csv()
        files[f"script{_format_suffix(index)}{extension}"] = f"{script}\n{comments}"
    return files


def get_data_file_name(case_index: int) -> str:
    return f"data{_format_suffix(case_index)}.csv"


def _format_suffix(case_index: int) -> str:
    return f"-{case_index + 1}" if case_index else ""


def _escape_unprintable(text: str) -> str:
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def _format_diagnosis(backend: Backend, outcome: CheckOutcome, cases: Sequence[Case]) -> str:
    entries = {
        "Program": f"{backend.name} ({backend.version})",
        "Property": f"{outcome.property}, {outcome.tier} tier. {outcome.statement}",
        "Status": outcome.status,
    }
    if outcome.setting is not None:
        entries["Setting"] = f"{outcome.setting:g}, the mildest found"
    if discrepancy := outcome.largest:
        entries["Quantity"] = discrepancy.quantity
        entries["Got"] = f"{discrepancy.observed:.10g}"
        entries["Expected"] = f"{discrepancy.expected:.10g}"
    entries["Diagnosis"] = str(outcome.diagnosis)
    for index, case in enumerate(cases):
        entries[get_data_file_name(index)] = _describe_model(case)
    return "".join(_format_entry(label, text) for label, text in entries.items())


def _format_entry(label: str, text: str) -> str:
    prefix, indent = f"{label}:".ljust(_LABEL_WIDTH), " " * _LABEL_WIDTH
    text = _escape_unprintable(text)
    return fill(text, _LINE_WIDTH, initial_indent=prefix, subsequent_indent=indent) + "\n"


def _describe_model(case: Case) -> str:
    options = {"weights": case.weights, "residual": case.residual, "variance_by": case.variance_by}
    option_texts = [f"{name} = {value}" for name, value in options.items() if value]
    return ", ".join([case.formula, case.method, *option_texts, f"{case.row_count} rows"])


def _format_optimum(case: Case) -> Iterator[str]:
    """Yield the lines with which a reader can compare the output of a script."""
    solution = ReferenceSolution(case)
    model, optimum = solution.model, solution.proposed_maximum
    if optimum is None:
        return
    yield f"At the maximum: log-likelihood {optimum.loglik:.10g}, from {len(optimum.data.y)} rows"
    ses = np.sqrt(optimum.vcov.diagonal())
    for name, estimate, se in zip(model.names, optimum.coef, ses, strict=True):
        yield f"  {name}: {estimate:.7g}, SE {se:.7g}"
    for group, entry in build_random_record(model, optimum.variances).items():
        terms = ", ".join(entry["terms"])
        yield f"  covariance of {terms} in {group}: {_format_numbers(entry['cov'])}"
    yield f"  residual variance: {_format_numbers(optimum.variances.residual)}"
    structure = model.residual_term.structure
    for name, value in structure.get_named_parameters(optimum.variances.correlation).items():
        yield f"  residual {'correlation' if name == 'rho' else name}: {value:.7g}"


def _format_numbers(values: object) -> str:
    return " ".join(f"{value:.7g}" for value in np.ravel(np.asarray(values, dtype=float)))
