"""The report on claims: the verdicts, and the values that each check computed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import get_args

from lmmcheck.report.document import Block, Document, Heading, Paragraph, ReportTable, Tone
from lmmcheck.report.formatting import format_count, format_truncated_list, join_with_and
from lmmcheck.report.pages.claims.check_descriptions import (
    describe_check,
    describe_result,
    format_printed_number,
    format_relation,
)
from lmmcheck.teaching import CheckVerdict, ClaimSet, ClaimVerdict, ClaimVerdictName

_TITLE = "Teaching claims"
# With more claims than this, a terminal shows only the counts.
_MAX_OVERVIEW_CLAIM_COUNT = 40
_ROLE_PREFIXES = {"checks": "", "without": "Without the condition: ", "facts": "Fact: "}
# Singular and plural.
_VERDICT_PHRASES = {
    "holds": ("holds", "hold"),
    "conditional": ("needs a condition", "need a condition"),
    "false": ("is false as stated", "are false as stated"),
    "undecided": ("is undecided", "are undecided"),
    "no-data": ("lacks data", "lack data"),
}


def summarize_claims(claims: Sequence[ClaimVerdict]) -> str:
    if failed_ids := [claim.id for claim in claims if not claim.ok]:
        verb = "fails" if len(failed_ids) == 1 else "fail"
        total = format_count(len(claims), "claim")
        return f"{len(failed_ids):,} of {total} {verb}: {format_truncated_list(failed_ids)}."
    subject = "The claim" if len(claims) == 1 else f"All {len(claims):,} claims"
    counts = Counter[str](claim.verdict for claim in claims)
    if len(claims) == 1 or set(counts) == {"holds"}:
        verdict = claims[0].verdict
        suffix = "" if verdict == "holds" else ", as expected"
        return f"{subject} {_get_verdict_phrase(verdict, len(claims))}{suffix}."
    parts = [
        f"{counts[verdict]:,} {_get_verdict_phrase(verdict, counts[verdict])}"
        for verdict in _VERDICT_PHRASES
        if counts[verdict]
    ]
    return f"{subject} came out as expected: {join_with_and(parts)}."


def _get_verdict_phrase(verdict: str, claim_count: int) -> str:
    singular, plural = _VERDICT_PHRASES[verdict]
    return plural if claim_count > 1 else singular


def _build_summary(claims: Sequence[ClaimVerdict]) -> Paragraph:
    tone: Tone = "finding" if all(claim.ok for claim in claims) else "warning"
    return Paragraph(summarize_claims(claims), tone)


def build_claims_overview(claims: Sequence[ClaimVerdict], files: Sequence[ClaimSet]) -> Document:
    """Build the report for a terminal. It shows the last lines, so the failures come last."""
    blocks: list[Block] = [_build_count_table(claims, files)]
    if len(claims) <= _MAX_OVERVIEW_CLAIM_COUNT:
        blocks = [_build_verdict_table(_select_claims(claims, file), file.title) for file in files]
    blocks += [*_build_notes(files), *_build_failure_blocks(claims), _build_summary(claims)]
    return Document(_TITLE, blocks)


def build_claims_digest(claims: Sequence[ClaimVerdict], files: Sequence[ClaimSet]) -> Document:
    """Build the counts and the failures, for embedding in another report."""
    blocks: list[Block] = [_build_summary(claims), *_build_failure_blocks(claims)]
    return Document(_TITLE, [*blocks, _build_count_table(claims, files), *_build_notes(files)])


def build_claims_document(claims: Sequence[ClaimVerdict], files: Sequence[ClaimSet]) -> Document:
    blocks = list(build_claims_digest(claims, files).blocks)
    appendix: list[Block] = []
    for file in files:
        file_claims = _select_claims(claims, file)
        blocks += [Heading(file.title), _build_verdict_table(file_claims)]
        # The verdict table of notes already has the computed values.
        if any(claim.line is None for claim in file_claims):
            appendix += [Heading(file.title, 2), _build_check_table(file_claims)]
    if appendix:
        blocks += [Heading("What each check computed", is_appendix=True), *appendix]
    return Document(_TITLE, blocks)


def _select_claims(claims: Sequence[ClaimVerdict], file: ClaimSet) -> list[ClaimVerdict]:
    return [claim for claim in claims if claim.file == file.source]


def _build_check_table(claims: Sequence[ClaimVerdict]) -> ReportTable:
    rows = [
        [
            "" if index else claim.id,
            _ROLE_PREFIXES[check.role] + describe_check(check),
            format_relation(check),
            describe_result(check),
            check.verdict,
        ]
        for claim in claims
        for index, check in enumerate(claim.checks)
    ]
    header = ["Claim", "Check", "Tested", "Computed", "Result"]
    return ReportTable(header, rows, range(len(header)))


def _build_count_table(claims: Sequence[ClaimVerdict], files: Sequence[ClaimSet]) -> ReportTable:
    observed_verdicts = {claim.verdict for claim in claims}
    verdicts = [verdict for verdict in get_args(ClaimVerdictName) if verdict in observed_verdicts]
    rows = []
    for file in files:
        file_claims = _select_claims(claims, file)
        counts = [sum(claim.verdict == verdict for claim in file_claims) for verdict in verdicts]
        counts.append(sum(not claim.ok for claim in file_claims))
        rows.append([file.source, *(f"{count:,}" for count in counts)])
    return ReportTable(["File", *(verdict.capitalize() for verdict in verdicts), "Failing"], rows)


def _build_verdict_table(claims: Sequence[ClaimVerdict], caption: str = "") -> ReportTable:
    if claims[0].line is None:
        header = ["Claim", "Verdict", "Statement"]
        rows = [[claim.id, _format_verdict(claim), _format_statement(claim)] for claim in claims]
    else:
        header = ["Line", "Verdict", "Tested", "Computed", "Quantity"]
        rows = [
            [
                str(claim.line),
                _format_verdict(claim),
                format_relation(check),
                describe_result(check),
                describe_check(check),
            ]
            for claim in claims
            for check in claim.checks
        ]
    failure_cells = {_format_verdict(claim) for claim in claims if not claim.ok}
    return ReportTable(header, rows, range(len(header)), caption, failure_cells)


def _format_statement(claim: ClaimVerdict) -> str:
    additions = {"Only if": claim.condition, "Remark": claim.reason}
    suffixes = (f"[{label}: {text}]" for label, text in additions.items() if text)
    return " ".join([claim.statement, *suffixes])


def _format_verdict(claim: ClaimVerdict) -> str:
    if claim.ok:
        return claim.verdict
    if claim.verdict == claim.expected:
        return f"{claim.verdict}, but a check FAILS"
    suffix = "" if claim.expected == "holds" else f", expected {claim.expected}"
    return claim.verdict.upper() + suffix


def _build_notes(files: Sequence[ClaimSet]) -> Iterator[Paragraph]:
    for file in files:
        notes = []
        if file.backend:
            notes.append(f"fits without a backend or df of their own were made by {file.backend}.")
        if file.rate_count:
            notes.append(
                f"the chance that simulation ({format_count(file.rate_count, 'rate')}) gives any "
                f"false alarm, or passes a false claim, is at most {file.false_alarm:g}."
            )
        if lines := list(map(str, dict.fromkeys(file.code_comment_lines))):
            location = f"{'lines' if len(lines) > 1 else 'line'} {format_truncated_list(lines)}"
            notes.append(f"comments inside code are not read ({location}).")
        yield from (Paragraph(f"{file.source}: {note}", "note") for note in notes)


def _build_failure_blocks(claims: Sequence[ClaimVerdict]) -> Iterator[Paragraph]:
    for claim in (claim for claim in claims if not claim.ok):
        is_unexpected = claim.verdict != claim.expected
        if is_unexpected and claim.verdict == "holds" and claim.expected != "conditional":
            text = f"claim {claim.id} was expected to be {claim.expected}, but every check holds."
            yield Paragraph(f"{claim.file}: {text}", "warning")
        for check in claim.checks:
            if not check.ok and (is_unexpected or check.role != "checks"):
                yield Paragraph(_describe_failure(claim, check), "warning")


def _describe_failure(claim: ClaimVerdict, check: CheckVerdict) -> str:
    location = (
        f"{claim.file}: {check.place}" if claim.line is None else f"{claim.file}:{claim.line}"
    )
    description, result = describe_check(check), describe_result(check)
    if check.verdict == "holds":
        return f"{location} should be false without the condition, but holds: {description}."
    if check.verdict == "false" and check.value is not None:
        text = f"{location}: printed {format_printed_number(check)}, but {description} is {result}."
        return f"{text} {check.hint}" if check.hint else text
    printed = f", printed as {format_printed_number(check)}" if check.printed else ""
    details = f" Found: {result}." if result else ""
    return f"{location} is {check.verdict}: {description}{printed}.{details}"
