"""The verdict on a claim, from the verdicts on its checks."""

from dataclasses import dataclass

from threadpoolctl import threadpool_limits

from lmmcheck.errors import locate_errors
from lmmcheck.teaching.checks.check_verdict import CheckVerdict
from lmmcheck.teaching.checks.runner import evaluate_check
from lmmcheck.teaching.claim_files.claim_set import ClaimSet, ResolvedClaim
from lmmcheck.teaching.claim_files.schema import ClaimVerdictName
from lmmcheck.teaching.context.claim_context import ClaimContext


@dataclass(frozen=True)
class ClaimVerdict:
    """The fields are serialised by name."""

    file: str
    line: int | None  # of a printed number in notes
    id: str
    statement: str
    condition: str | None
    reason: str | None
    expected: ClaimVerdictName
    checks: tuple[CheckVerdict, ...]

    @property
    def verdict(self) -> ClaimVerdictName:
        main_verdicts = {check.verdict for check in self.checks if check.role == "checks"}
        unconditional_verdicts = {check.verdict for check in self.checks if check.role == "without"}
        if not main_verdicts:
            return self.expected
        if "false" in main_verdicts:
            return "false"
        if "undecided" in main_verdicts | unconditional_verdicts:
            return "undecided"
        return "conditional" if "false" in unconditional_verdicts else "holds"

    @property
    def ok(self) -> bool:
        auxiliary_checks = (check for check in self.checks if check.role != "checks")
        return self.verdict == self.expected and all(check.ok for check in auxiliary_checks)


def evaluate_claims(*claim_sets: ClaimSet) -> tuple[ClaimVerdict, ...]:
    verdicts: list[ClaimVerdict] = []
    with threadpool_limits(1):
        for claim_set in claim_sets:
            context = ClaimContext(claim_set.definitions)
            verdicts += (_evaluate_claim(claim, claim_set, context) for claim in claim_set.claims)
    return tuple(verdicts)


def _evaluate_claim(
    claim: ResolvedClaim, claim_set: ClaimSet, context: ClaimContext
) -> ClaimVerdict:
    check_verdicts = []
    for check in claim.checks:
        with locate_errors(f"{claim_set.source}: {check.location}"):
            check_verdicts.append(evaluate_check(check, context, claim_set.rate_alpha))
    return ClaimVerdict(
        file=claim_set.source,
        line=claim.line,
        id=claim.entry.id,
        statement=claim.entry.statement,
        condition=claim.entry.condition,
        reason=claim.entry.reason,
        expected=claim.entry.expected,
        checks=tuple(check_verdicts),
    )
