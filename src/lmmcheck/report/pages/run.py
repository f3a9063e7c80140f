"""The report of `run`: the skin study, the identities and the claims."""

from collections.abc import Sequence
from dataclasses import replace

from lmmcheck.output import CLAIMS_DIRECTORY_NAME
from lmmcheck.report.document import Block, Document, Paragraph
from lmmcheck.report.pages.claims.page import build_claims_digest, summarize_claims
from lmmcheck.report.pages.property_checks import build_checks_document, summarize_checks
from lmmcheck.report.pages.study.page import build_study_document
from lmmcheck.report.pages.study.summary import summarize_agreement
from lmmcheck.study import StudyOutcome
from lmmcheck.teaching import ClaimSet, ClaimVerdict
from lmmcheck.validation import CheckOutcome


def build_run_document(
    checks: Sequence[CheckOutcome],
    study: StudyOutcome,
    claims: Sequence[ClaimVerdict],
    claim_files: Sequence[ClaimSet],
    *,
    is_ok: bool,
    brief: bool = False,
) -> Document:
    """With `brief`, the status comes last, since a terminal shows the last lines."""
    sentences = (
        "All is well." if is_ok else "The run failed.",
        summarize_checks(checks),
        summarize_agreement(study),
        summarize_claims(claims),
    )
    status = Paragraph(" ".join(sentences), "finding" if is_ok else "warning")
    study_document = build_study_document(study, brief=brief)
    checks_document = build_checks_document(checks, brief=brief)
    claims_document = build_claims_digest(claims, claim_files)
    if brief:
        sections = _join_sections(checks_document, claims_document, study_document)
        return Document("lmmcheck", [*sections, status])
    link = Paragraph(
        f"Each claim, with what was computed, is in {CLAIMS_DIRECTORY_NAME}/report.html.", "note"
    )
    claims_document = replace(claims_document, blocks=[*claims_document.blocks, link])
    sections = _join_sections(study_document, checks_document, claims_document)
    return Document("lmmcheck", [status, *sections])


def _join_sections(*documents: Document) -> list[Block]:
    return [block for document in documents for block in document.to_section()]
