"""`lmmcheck.claims`, and `lmmcheck.each_claim` for test runners."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from lmmcheck.api.result import Result
from lmmcheck.output import prepare_output_directory
from lmmcheck.report import (
    CsvTable,
    Document,
    build_claim_file_record,
    build_claim_record,
    build_claims_csv_table,
    build_claims_document,
    build_claims_overview,
)
from lmmcheck.teaching import ClaimSet, ClaimVerdict, evaluate_claims, load_claim_sets


@dataclass(frozen=True, repr=False)
class ClaimsResult(Result):
    """The verdict on each claim, and the files that the claims came from."""

    claims: tuple[ClaimVerdict, ...]
    files: tuple[ClaimSet, ...]

    @property
    def command(self) -> str:
        return "claims"

    @property
    def ok(self) -> bool:
        return all(claim.ok for claim in self.claims)

    def build_record(self) -> Mapping[str, object]:
        return {
            "ok": self.ok,
            "claim_files": list(map(build_claim_file_record, self.files)),
            "claims": list(map(build_claim_record, self.claims)),
        }

    def build_document(self) -> Document:
        return build_claims_document(self.claims, self.files)

    def build_summary(self) -> Document:
        return build_claims_overview(self.claims, self.files)

    def build_csv_tables(self) -> Mapping[str, CsvTable]:
        return {"claims": build_claims_csv_table(self.claims)}


def claims(
    *files: str | os.PathLike[str],
    only: Sequence[str] = (),
    backend: str | None = None,
    out: str | Path | None = None,
) -> ClaimsResult:
    """Check the claims in claim files and annotated notes.

    Parameters
    ----------
    *files : str or path-like
        Claim files (.toml), notes (.md, .qmd, .Rmd), or names of built-in claim files such as
        "skin". The default is all built-in files.
    only : str or sequence of str, optional
        The ids of the claims to check. The default is all claims.
    backend : str, optional
        The backend for every fit that sets neither `backend` nor `df`.
    out : str or Path, optional
        The output directory. By default no file is written.

    Returns
    -------
    ClaimsResult
        `claims` has the verdict on each claim. `ok` is true if every verdict is the expected one.

    Raises
    ------
    InputError
        If a file, an expression, an id or the backend is invalid.
    """
    claim_sets = load_claim_sets(files, only, backend)
    if out is not None:
        prepare_output_directory(out, ["claims.csv"], command="claims")
    result = ClaimsResult(evaluate_claims(*claim_sets), claim_sets)
    if out is not None:
        result.write(out)
    return result


@dataclass(frozen=True)
class PendingClaim:
    """One unchecked claim. Its repr, "file:id", serves as a test id."""

    claim_set: ClaimSet

    def check(self) -> ClaimsResult:
        """Check the claim.

        Returns
        -------
        ClaimsResult
            The result for this claim alone.
        """
        return ClaimsResult(evaluate_claims(self.claim_set), (self.claim_set,))

    def __repr__(self) -> str:
        return f"{self.claim_set.source}:{self.claim_set.claims[0].entry.id}"


def each_claim(*files: str | os.PathLike[str]) -> list[PendingClaim]:
    """Load claims without checking them, so that a test runner can make one test of each.

    Parameters
    ----------
    *files : str or path-like
        As for `claims`. The default is all built-in claim files.

    Returns
    -------
    list of PendingClaim
        The claims in file order. The method `check()` of each returns its result.

    Raises
    ------
    InputError
        If a file is invalid.
    """
    claim_sets = load_claim_sets(files)
    return [PendingClaim(claim) for claim_set in claim_sets for claim in claim_set.split_claims()]
