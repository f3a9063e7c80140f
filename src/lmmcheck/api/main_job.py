"""`lmmcheck.run`: the identities, the skin study and the claims, with one report."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from lmmcheck.api.result import Result
from lmmcheck.api.studies.simulation import simulate
from lmmcheck.api.studies.study_result import StudyResult
from lmmcheck.api.teaching import ClaimsResult, claims
from lmmcheck.output import CLAIMS_DIRECTORY_NAME, prepare_output_directory
from lmmcheck.parallel import count_cores
from lmmcheck.report import (
    RUN_FILE_NAMES,
    CsvTable,
    Document,
    build_checks_csv_table,
    build_run_document,
)
from lmmcheck.study import find_builtin_studies
from lmmcheck.validation import IDENTITY_MODULES, CheckOutcome, check_properties, shipped_properties

# The skin study takes seconds, so more workers would take longer to start than they save.
_MAX_DEFAULT_JOBS = 4


@dataclass(frozen=True, repr=False)
class RunResult(Result):
    """The result of `run`.

    Attributes
    ----------
    checks : tuple of CheckOutcome
        The outcome of each identity.
    study : StudyResult
        The skin study.
    claims : ClaimsResult
        The verdicts on the built-in claims.
    """

    checks: tuple[CheckOutcome, ...]
    study: StudyResult
    claims: ClaimsResult

    @property
    def command(self) -> str:
        return "run"

    @property
    def ok(self) -> bool:
        """The identities test lmmcheck itself, so any status other than `pass` is a failure."""
        has_only_passes = {check.status for check in self.checks} == {"pass"}
        agrees_with_theory = not any(row.disagrees for row in self.study.outcome.performance)
        return has_only_passes and agrees_with_theory and self.study.ok and self.claims.ok

    def build_record(self) -> Mapping[str, object]:
        checks = [check.to_dict() for check in self.checks]
        return {
            **self.study.build_record(),
            "checks": checks,
            **self.claims.build_record(),
            "ok": self.ok,
        }

    def build_document(self) -> Document:
        return self._build_report(brief=False)

    def build_summary(self) -> Document:
        return self._build_report(brief=True)

    def _build_report(self, *, brief: bool) -> Document:
        claims, files = self.claims.claims, self.claims.files
        return build_run_document(
            self.checks, self.study.outcome, claims, files, is_ok=self.ok, brief=brief
        )

    def build_csv_tables(self) -> Mapping[str, CsvTable]:
        return {**self.study.build_csv_tables(), "checks": build_checks_csv_table(self.checks)}

    def write(self, folder: str | Path) -> None:
        directory = _prepare_directories(folder)
        self.claims.write(directory / CLAIMS_DIRECTORY_NAME)
        super().write(directory)


def _prepare_directories(out: str | Path) -> Path:
    directory = prepare_output_directory(out, [*RUN_FILE_NAMES, "checks.csv"], command="run")
    prepare_output_directory(directory / CLAIMS_DIRECTORY_NAME, ["claims.csv"], command="claims")
    return directory


def run(
    out: str | Path | None = None,
    jobs: int | None = None,
    *,
    replicates: int | None = None,
    seed: int | None = None,
    progress: bool = False,
) -> RunResult:
    """Check the identities, simulate the skin study and check the built-in claims.

    Parameters
    ----------
    out : str or Path, optional
        The directory for the report. Without it, no file is written.
    jobs : int, optional
        The number of processes. The default is one for each core, up to 4.
    replicates, seed : int, optional
        Override those of the skin study.
    progress : bool
        Whether to show a progress bar on standard error.

    Returns
    -------
    RunResult
    """
    directory = None if out is None else _prepare_directories(out)
    jobs = min(count_cores(), _MAX_DEFAULT_JOBS) if jobs is None else jobs
    study = simulate(find_builtin_studies()["skin"], replicates, jobs, seed, progress=progress)
    result = RunResult(check_properties(shipped_properties(IDENTITY_MODULES)), study, claims())
    if directory:
        result.write(directory)
    return result
