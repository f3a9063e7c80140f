"""The report on properties: the status of each, and the counterexample of each failure."""

import json
from collections.abc import Sequence

from lmmcheck.report.document import Block, Document, KeyValueList, Paragraph, ReportTable
from lmmcheck.report.formatting import MISSING_TEXT, format_count, format_truncated_list
from lmmcheck.report.renderers.json_csv import CsvTable
from lmmcheck.validation import CheckOutcome


def summarize_checks(checks: Sequence[CheckOutcome]) -> str:
    properties = format_count(len(checks), "property", "properties")
    failures = [f"{check.property} ({check.status})" for check in checks if check.status != "pass"]
    if failures:
        return f"{len(failures):,} of {properties} did not pass: {format_truncated_list(failures)}."
    cases = format_count(sum(check.examples for check in checks), "generated case")
    return f"The identities hold: {properties} passed on {cases}."


def build_checks_document(checks: Sequence[CheckOutcome], *, brief: bool = False) -> Document:
    blocks: list[Block] = [Paragraph(summarize_checks(checks), "finding")]
    for check in checks:
        if check.status != "pass":
            blocks.append(Paragraph(f"{check.property}: {check.diagnosis}", "warning"))
            if check.case and not brief:
                blocks.append(Paragraph(f"The case: {json.dumps(check.case)}", "note"))
    rows = [
        [_format_name(check), check.status, f"{check.examples:,}", *_format_max_discrepancy(check)]
        for check in checks
    ]
    header = ["Property", "Status", "Cases", "Worst error", "Limit"]
    blocks.append(ReportTable(header, rows, (0, 1)))
    if not brief:
        blocks.append(KeyValueList([(_format_name(check), check.statement) for check in checks]))
    return Document("Identities", blocks)


def _format_name(check: CheckOutcome) -> str:
    return check.property.replace("_", " ")


def _format_max_discrepancy(check: CheckOutcome) -> tuple[str, str]:
    if check.largest is None:
        return MISSING_TEXT, MISSING_TEXT
    return f"{check.largest.error:.1e}", f"{check.largest.tolerance:.0e}"


def build_checks_csv_table(checks: Sequence[CheckOutcome]) -> CsvTable:
    columns = ("backend", "property", "statement", "tier", "status", "examples", "diagnosis")
    return [{column: getattr(check, column) for column in columns} for check in checks]
