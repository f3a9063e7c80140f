"""The claims of one file, with their names resolved and their printed numbers parsed."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from lmmcheck.errors import InputError, suggest_name
from lmmcheck.teaching.claim_files.definitions import Definitions
from lmmcheck.teaching.claim_files.schema import CheckEntry, CheckRole, ClaimEntry
from lmmcheck.teaching.interval import DecimalInterval
from lmmcheck.teaching.printed_number import PrintedNumber


@dataclass(frozen=True)
class ResolvedCheck:
    role: CheckRole
    location: str  # within the file
    entry: CheckEntry
    study: str | None
    printed: PrintedNumber | None
    rounded_inputs: Mapping[str, DecimalInterval]  # the quoted numbers of `entry.given`
    remark: str | None = None  # how the sentence was interpreted
    is_negated: bool = False  # because the sentence states a decrease


@dataclass(frozen=True)
class ResolvedClaim:
    entry: ClaimEntry
    checks: tuple[ResolvedCheck, ...]
    line: int | None = None  # of a printed number in notes


@dataclass(frozen=True)
class ClaimSet:
    source: str  # the file's name in reports and error messages
    title: str
    definitions: Definitions
    claims: tuple[ResolvedClaim, ...]
    false_alarm: float  # the familywise error rate of all simulated rates
    rate_count: int  # in the complete file, even if `claims` is a selection
    code_comment_lines: tuple[int, ...] = ()  # of the comments that notes display as code
    backend: str | None = None  # if the caller set one

    @property
    def rate_alpha(self) -> float:
        """The noncoverage probability of each simulated rate's interval, by Bonferroni."""
        return self.false_alarm / max(self.rate_count, 1)

    def with_backend(self, backend: str) -> "ClaimSet":
        """Use `backend` for every fit that sets neither `backend` nor `df`."""
        fits = self.definitions.fits
        names = [name for name, fit in fits.items() if not fit.model_fields_set & {"backend", "df"}]
        definitions = self.definitions.with_backend(backend, names)
        return replace(self, definitions=definitions, backend=backend)

    def split_claims(self) -> list["ClaimSet"]:
        return [replace(self, claims=(claim,)) for claim in self.claims]


def select_claims(claim_sets: Sequence[ClaimSet], claim_ids: Collection[str]) -> list[ClaimSet]:
    """Keep the claims with `claim_ids`, and drop the sets that have none."""
    valid_ids = [claim.entry.id for claim_set in claim_sets for claim in claim_set.claims]
    for claim_id in claim_ids:
        if claim_id not in valid_ids:
            hint = suggest_name(str(claim_id), valid_ids)
            raise InputError(f"only: There is no claim {claim_id!r}. {hint}")
    selected_sets = []
    for claim_set in claim_sets:
        if claims := tuple(claim for claim in claim_set.claims if claim.entry.id in claim_ids):
            selected_sets.append(replace(claim_set, claims=claims))
    return selected_sets
