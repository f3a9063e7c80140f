"""The summary of an audit report."""

from lmmcheck.report import (
    Paragraph,
    build_audit_document,
)
from lmmcheck.validation import AuditedFit, Verdict


def test_audit_summary_lists_failures_first():
    def build_audited_fit(name, status):
        verdicts = {"coef": Verdict("pass"), "se": Verdict(status)}
        return AuditedFit(name, None, {"coef": {}}, verdicts, False, {}, {"coef": {}})

    fits = [
        build_audited_fit("a", "pass"),
        build_audited_fit("b", "fail"),
        build_audited_fit("c", "pass"),
    ]

    assert build_audit_document({}, fits, [], row_count=10).blocks[0] == Paragraph(
        "The fit of b is wrong in se. The fits of a and c are confirmed.", "warning"
    )
