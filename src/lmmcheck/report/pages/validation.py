"""The report of `validate`: each backend's defects by cause, and the table of all properties."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import PurePath

from lmmcheck.backends import RECORD_FIELDS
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
from lmmcheck.report.renderers.json_csv import CsvTable
from lmmcheck.validation import STATUSES, TIERS, CheckKey, CheckOutcome

_MAX_CAUSE_COUNT = 3
_LEGEND = (
    "fail: wrong, with no warning. flagged: the program refused a case, or declared its fit "
    "unconverged. imprecise: beyond what good software meets, and short of a failure. skip: the "
    "program lacks the field or the model. A cell gives the number of cases with that status, of "
    "those judged, or for a pass the number of cases. A search stops soon after its first failures."
)


def build_validation_document(
    checks: Sequence[CheckOutcome],
    versions: Mapping[str, str],
    known_failures: Collection[CheckKey],
    unread_fields: Mapping[str, Sequence[str]],
    *,
    brief: bool = False,
) -> Document:
    """`versions` and `unread_fields` are by backend name. `brief` is for a terminal."""
    summaries: list[Block] = []
    details: list[Block] = []
    for backend, version in versions.items():
        backend_checks = [check for check in checks if check.backend == backend]
        summaries.append(_build_summary(backend, backend_checks, known_failures))
        details += [Heading(backend), _describe_backend(version, backend_checks)]
        details += _build_defect_blocks(backend_checks, brief)
        details += _build_skip_blocks(backend_checks, brief)
    tables = list(_build_tier_tables(checks, list(versions), brief))
    is_single_backend = len(versions) == 1
    if brief:  # A terminal shows the last lines, so the summaries come last.
        blocks = [*(tables if is_single_backend else []), *details, Heading("Result"), *summaries]
    elif is_single_backend:  # The author of one program reads its defects first.
        blocks = [*summaries, *details, *tables]
    else:
        blocks = [*summaries, *tables, *details]
    # A misspelt field only causes skipped checks, so it needs a warning.
    for backend, fields in unread_fields.items():
        text = (
            f"{backend} sends {format_truncated_list([*map(repr, fields)])}, which no check reads. "
            f"The fields of a fit record are {', '.join(sorted(RECORD_FIELDS))}."
        )
        blocks.append(Paragraph(text, "warning"))
    return Document("Validation", blocks)


def _build_summary(
    backend: str, checks: Sequence[CheckOutcome], known_failures: Collection[CheckKey]
) -> Paragraph:
    if not any(check.examples for check in checks):
        reasons = Counter(check.diagnosis for check in checks if check.status != "skip")
        reasons = reasons or Counter(check.diagnosis for check in checks)
        reason = reasons.most_common(1)[0][0] if reasons else "No property is in this tier."
        text = f"{backend}: nothing could be checked. {reason}"
        references = [f"See {check.counterexample}" for check in checks if check.counterexample]
        return Paragraph(" ".join([text, *references[:1]]), "warning")
    sentences = []
    for tier in TIERS:
        if counts := Counter(check.status for check in checks if check.tier == tier):
            parts = [f"{counts[status]} {status}" for status in STATUSES[::-1] if counts[status]]
            sentences.append(f"{tier.capitalize()} tier: {', '.join(parts)}.")
    failures = [check for check in checks if check.status == "fail"]
    expected_count = sum((check.property, check.tier) in known_failures for check in failures)
    verdict = _describe_failures(failures) if failures else "no failure"
    if expected_count:
        verdict += f", {expected_count} known"
    tone: Tone = "warning" if len(failures) > expected_count else "finding"
    return Paragraph(" ".join([f"{backend} has {verdict}.", *sentences]), tone)


def _describe_failures(failures: Sequence[CheckOutcome]) -> str:
    causes = Counter(str(check.cause) for check in failures)
    names = [cause for cause, _ in causes.most_common(_MAX_CAUSE_COUNT)]
    if len(causes) > _MAX_CAUSE_COUNT:
        names.append("and more")
    counts = f"{format_count(len(failures), 'failure')} with {format_count(len(causes), 'cause')}"
    return f"{counts} ({'; '.join(names)})"


def _build_tier_tables(
    checks: Sequence[CheckOutcome], backends: list[str], brief: bool
) -> Iterator[Block]:
    cells = {(check.property, check.tier, check.backend): _format_cell(check) for check in checks}
    failure_cells = {_format_cell(check) for check in checks if check.status == "fail"}
    for tier in TIERS:
        property_names = dict.fromkeys(
            check.property
            for check in checks
            if check.tier == tier and not (brief and check.status == "skip")
        )
        rows = [
            [name, *(cells.get((name, tier, backend), MISSING_TEXT) for backend in backends)]
            for name in property_names
        ]
        if rows:
            header = ["Property", *backends]
            yield Heading(f"{tier.capitalize()} tier")
            yield ReportTable(header, rows, range(len(header)), highlighted_cells=failure_cells)
    if not brief:
        yield Paragraph(_LEGEND, "note")


def _format_cell(check: CheckOutcome) -> str:
    if check.status in ("skip", "pass"):
        return f"pass {check.examples}" if check.examples else "skip"
    case_count = check.examples + check.counts.get("flagged", 0)
    setting = "" if check.setting is None else f" at {check.setting:g}"
    return f"{check.status} {check.counts.get(check.status, 0)}/{case_count}{setting}"


def _describe_backend(version: str, checks: Sequence[CheckOutcome]) -> KeyValueList:
    """The parent directory of the counterexamples is listed once, so that each path fits a line."""
    directories = (PurePath(check.counterexample) for check in checks if check.counterexample)
    parents = dict.fromkeys(str(directory.parent) for directory in directories)
    return KeyValueList([("Version", version), *(("Folder", parent) for parent in parents)])


def _build_defect_blocks(checks: Sequence[CheckOutcome], brief: bool) -> Iterator[Block]:
    for status in ("fail", "flagged", "imprecise"):
        checks_by_cause = defaultdict(list)
        for check in checks:
            if check.status == status:
                checks_by_cause[check.cause].append(check)
        if status == "fail" or not brief:
            for cause, (first, *others) in checks_by_cause.items():
                yield Heading(f"{status}: {cause}", 2)
                yield KeyValueList(list(_describe_cause(first, others, brief)))
        elif checks_by_cause:
            names = dict.fromkeys(
                check.property for group in checks_by_cause.values() for check in group
            )
            yield Paragraph(f"{status.capitalize()}: {format_truncated_list(list(names))}.")
    if conventions := dict.fromkeys(name for check in checks for name in check.conventions):
        yield Paragraph(f"Conventions, which are not faults: {'; '.join(conventions)}.", "note")
    for check in checks:
        if check.status in ("pass", "skip") and check.case:
            yield Paragraph(f"{check.property}: {check.diagnosis}", "warning")


def _build_skip_blocks(checks: Sequence[CheckOutcome], brief: bool) -> Iterator[Block]:
    skipped_checks = [check for check in checks if check.status == "skip"]
    names_by_reason = defaultdict(list)
    for check in skipped_checks:
        names_by_reason[str(check.diagnosis)].append(check.property)
    if skipped_checks and brief:
        counts = Counter({reason: len(names) for reason, names in names_by_reason.items()})
        total = format_count(len(skipped_checks), "check")
        yield Paragraph(f"Skipped: {total}. The commonest reasons:")
        yield KeyValueList(
            [(f"{count:,}", reason) for reason, count in counts.most_common(_MAX_CAUSE_COUNT)]
        )
    elif skipped_checks:
        rows = [
            (join_with_and(list(dict.fromkeys(names))), reason)
            for reason, names in names_by_reason.items()
        ]
        yield Heading("Skipped", 2, is_appendix=True)
        yield ReportTable(["Properties", "Reason"], rows, (0, 1))


def _describe_cause(
    first: CheckOutcome, others: Sequence[CheckOutcome], brief: bool
) -> Iterator[tuple[str, str]]:
    yield "Property", f"{first.property} ({first.tier} tier). {first.statement}"
    if first.setting is not None:
        yield "Mildest setting", f"{first.setting:g}"
    yield "Diagnosis", str(first.diagnosis)
    if first.counterexample:
        yield "Counterexample", PurePath(first.counterexample).name
    if names := [f"{check.property} ({check.tier})" for check in others]:
        yield "Also in", format_truncated_list(names) if brief else join_with_and(names)


def build_validation_csv_table(
    checks: Sequence[CheckOutcome], versions: Mapping[str, str]
) -> CsvTable:
    columns = ("property", "tier", "status", "examples", "setting", "cause", "diagnosis")
    return [
        {"backend": check.backend, "version": versions[check.backend]}
        | {column: getattr(check, column) for column in (*columns, "counterexample")}
        for check in checks
    ]
