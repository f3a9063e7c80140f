"""The report of an audit: the verdict on each program, and their numbers side by side."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from lmmcheck.model import RecordFields, get_correlation_parameters
from lmmcheck.report.document import (
    Block,
    Document,
    Heading,
    KeyValueList,
    Paragraph,
    ReportTable,
    Tone,
)
from lmmcheck.report.formatting import (
    MISSING_TEXT,
    format_count,
    format_truncated_list,
    join_with_and,
)
from lmmcheck.validation import INDEFINITE_G, STATUSES, AuditedFit, CheckStatus

AUDIT_STATEMENTS = {
    "names": "The fit has the model's coefficients.",
    "n_obs": "It uses the complete rows that have a positive weight.",
    "variances": "Its variances are right for the model.",
    "loglik": "Its log-likelihood is right.",
    "coef": "Its coefficients are right.",
    "se": "Its standard errors are right.",
    "vcov": "The covariance of its coefficients is right.",
    "blups": "Its predicted random effects are right.",
    "n_params": "It counts the parameters rightly.",
    "aic": "AIC and BIC follow from its log-likelihood.",
    "singular": "It calls a fit singular if and only if it is.",
    "satterthwaite_df": "Satterthwaite's df are right.",
    "kenward_roger": "Kenward and Roger's standard errors and df are right.",
    "t_tests": "Its t tests follow from its estimates, standard errors and df.",
    "f_tests": "Its F tests are right.",
    "intervals": "Its confidence intervals are right.",
    "optimum": "Its variances maximise the likelihood.",
    "estimates": "Its estimates are those of the maximum.",
}
_STATUS_DESCRIPTIONS: Mapping[CheckStatus, str] = {
    "fail": "wrong",
    "flagged": "refused or doubted by the program itself",
    "imprecise": "imprecise",
    "pass": "confirmed",
    "skip": "not checked",
}
_MAX_NAMED_FIELD_COUNT = 6  # beyond it, the verdict names only the outermost keys
_INDEFINITE_G_NOTE = (
    "G is not positive definite, which SAS and SPSS allow as long as V is. The fit agrees with its "
    "own variances, and is a maximum among such matrices. The column Optimum keeps G a covariance "
    "matrix."
)
_DATA_ENTRY_NOTE = (
    "Before blaming the program, check the typing, the method, the reference levels and the order "
    "of the visits."
)


def build_audit_document(
    model: Mapping[str, str | None],
    fits: Sequence[AuditedFit],
    notes: Sequence[str],
    row_count: int,
) -> Document:
    """`model` has the formula and the options of the fit, by key. An unset option is None."""
    model_items = [
        (key.replace("_", " ").capitalize(), text) for key, text in model.items() if text
    ]
    model_items.append(("Rows", f"{row_count:,}"))
    successful_fits = [fit for fit in fits if _has_estimates(fit)]
    blocks: list[Block] = [_build_summary(fits), KeyValueList(model_items)]
    blocks += [Paragraph(note, "note") for note in notes]
    if successful_fits:
        blocks.append(_build_status_table(successful_fits))
    fits_by_coding: dict[tuple[str, ...], list[AuditedFit]] = defaultdict(list)
    for fit in successful_fits:
        fits_by_coding[tuple(fit.optimum["coef"])].append(fit)
    blocks += map(_build_value_table, fits_by_coding.values())
    for fit in fits:
        blocks += [Heading(fit.backend), *_build_diagnoses(fit), *_build_remarks(fit)]
    return Document("Audit", blocks)


def _has_estimates(fit: AuditedFit) -> bool:
    return "coef" in fit.record


def _get_overall_status(fit: AuditedFit) -> CheckStatus:
    """Return the most severe status. Correct coefficient names alone confirm no number."""
    statuses = [
        verdict.status
        for check_name, verdict in fit.verdicts.items()
        if (check_name, verdict.status) != ("names", "pass")
    ]
    return max(statuses, key=STATUSES.index)


def _describe_outcome(fit: AuditedFit, status: CheckStatus) -> str:
    outcome = _STATUS_DESCRIPTIONS[status]
    if status in ("fail", "imprecise") and _has_estimates(fit):
        check_names = [name for name, verdict in fit.verdicts.items() if verdict.status == status]
        outcome += f" in {format_truncated_list(check_names)}"
    if not fit.unchecked:
        return outcome
    fields = list(fit.unchecked)
    if len(fields) > _MAX_NAMED_FIELD_COUNT:
        fields = list(dict.fromkeys(field.partition(".")[0] for field in fields))
    if status == "skip":
        return f"not checked in {join_with_and(fields)}"
    if status == "pass":
        outcome = "right as far as checked"
    return f"{outcome}, and not checked in {join_with_and(fields)}"


def _build_summary(fits: Sequence[AuditedFit]) -> Paragraph:
    """Build one sentence for each distinct outcome, the most severe first."""
    backends_by_outcome: dict[str, list[str]] = defaultdict(list)
    for status in _STATUS_DESCRIPTIONS:
        for fit in fits:
            if _get_overall_status(fit) == status:
                backends_by_outcome[_describe_outcome(fit, status)].append(fit.backend)
    sentences = []
    for outcome, names in backends_by_outcome.items():
        if len(names) > 1:
            sentences.append(f"The fits of {join_with_and(names)} are {outcome}.")
        else:
            subject = "The reported fit" if names == ["reported"] else f"The fit of {names[0]}"
            sentences.append(f"{subject} is {outcome}.")
    tone: Tone = "warning" if "fail" in map(_get_overall_status, fits) else "finding"
    return Paragraph(" ".join(sentences), tone)


def _build_status_table(fits: Sequence[AuditedFit]) -> ReportTable:
    rows = []
    for check_name in fits[0].verdicts:
        statuses = [fit.verdicts[check_name].status for fit in fits]
        if set(statuses) != {"skip"}:
            cells = (MISSING_TEXT if status == "skip" else status for status in statuses)
            rows.append([check_name, *cells])
    return ReportTable(["Check", *(fit.backend for fit in fits)], rows, highlighted_cells={"fail"})


def _build_value_table(fits: Sequence[AuditedFit]) -> ReportTable:
    """Compare `fits`, which have the same reference levels, with their optimum."""
    records = [fits[0].optimum, *(fit.record for fit in fits)]
    columns = [dict(_iter_labelled_values(record)) for record in records]
    rows = [
        [label, *(_format_value(label, column.get(label, math.nan)) for column in columns)]
        for label in columns[0]
        if any(label in column for column in columns[1:])
    ]
    return ReportTable(["Number", "Optimum", *(fit.backend for fit in fits)], rows)


def _format_value(label: str, value: float) -> str:
    if math.isnan(value):
        return MISSING_TEXT
    return format(value, ".4f" if label == "loglik" else "z.6g")


def _iter_labelled_values(record: RecordFields) -> Iterator[tuple[str, float]]:
    if "loglik" in record:
        yield "loglik", record["loglik"]
    for field, prefix in {"coef": "coef", "se": "SE", "satterthwaite_df": "df"}.items():
        yield from ((f"{prefix} {name}", value) for name, value in record.get(field, {}).items())
    for group, entry in record.get("random", {}).items():
        for index, (term, row) in enumerate(zip(entry["terms"], entry["cov"], strict=True)):
            yield f"var {term} | {group}", row[index]
            for other_term, covariance in zip(entry["terms"][:index], row, strict=False):
                if covariance:
                    yield f"cov {other_term}, {term} | {group}", covariance
    residual = record.get("residual_params", {})
    common_variance = {"": record["sigma2"]} if "sigma2" in record else {}
    for level, variance in residual.get("variances", common_variance).items():
        yield f"var residual {level}".strip(), variance
    yield from get_correlation_parameters(residual).items()


def _build_diagnoses(fit: AuditedFit) -> Iterator[Paragraph]:
    """Yield the version, and then each distinct diagnosis with the checks that gave it."""
    if fit.version:
        yield Paragraph(fit.version, "note")
    names_by_diagnosis: dict[tuple[CheckStatus, str], list[str]] = defaultdict(list)
    for check_name, verdict in fit.verdicts.items():
        if verdict.diagnosis and (verdict.status != "skip" or not _has_estimates(fit)):
            names_by_diagnosis[verdict.status, verdict.diagnosis].append(check_name)
    for field, reason in fit.unchecked.items():
        names_by_diagnosis["skip", reason].append(field)
    for (status, diagnosis), names in names_by_diagnosis.items():
        prefix = f"{join_with_and(names)} ({status}): " if _has_estimates(fit) else ""
        yield Paragraph(prefix + diagnosis, "note" if status == "skip" else "warning")


def _build_remarks(fit: AuditedFit) -> Iterator[Paragraph]:
    status = _get_overall_status(fit)
    passed_verdicts = [verdict for verdict in fit.verdicts.values() if verdict.status == "pass"]
    if passed_verdicts:
        yield Paragraph(f"{format_count(len(passed_verdicts), 'check')} passed.")
    conventions = dict.fromkeys(name for verdict in passed_verdicts for name in verdict.conventions)
    if INDEFINITE_G in conventions and status == "pass":
        yield Paragraph(_INDEFINITE_G_NOTE, "note")
        del conventions[INDEFINITE_G]
    if conventions:
        yield Paragraph(f"Conventions, which are no faults: {'; '.join(conventions)}.")
    if fit.is_typed and status in ("imprecise", "fail"):
        yield Paragraph(_DATA_ENTRY_NOTE, "note")
    if fit.record.get("converged", True):
        for warning in fit.record.get("warnings", ()):
            yield Paragraph(f"It warned: {warning}", "note")
