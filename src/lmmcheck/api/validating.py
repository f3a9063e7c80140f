"""`lmmcheck.validate`: the catalogue of properties, on any mixed-model software."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from lmmcheck.api.result import Result
from lmmcheck.backends import (
    DEFAULT_TIMEOUT_SECONDS,
    BackendSpec,
    Rscripts,
)
from lmmcheck.output import lock_output_directory, prepare_output_directory
from lmmcheck.report import (
    CsvTable,
    Document,
    build_validation_csv_table,
    build_validation_document,
    get_versions,
    log_validation_start,
    render_junit,
)
from lmmcheck.validation import (
    SHRINK_SECONDS,
    CheckKey,
    CheckOutcome,
    UserProperties,
    check_properties,
    collect_properties,
    collect_unread_fields,
    is_validation_successful,
    list_check_keys,
    open_distinct_backends,
    read_known_failures,
    reserve_counterexample_files,
    resolve_job_count,
    select_properties,
)


@dataclass(frozen=True, repr=False)
class ValidationResult(Result):
    """The result of `validate`.

    Attributes
    ----------
    checks : tuple of CheckOutcome
        One for each tier of each property on each backend.
    versions : mapping
        The version of each backend, by name.
    known_failures : frozenset
        The pairs of a property and a tier whose failure does not affect `ok`.
    """

    checks: tuple[CheckOutcome, ...]
    versions: Mapping[str, str]
    seed: int
    known_failures: frozenset[CheckKey] = frozenset()
    unread_fields: Mapping[str, list[str]] = field(default_factory=dict)  # by backend

    @property
    def command(self) -> str:
        return "validate"

    @property
    def ok(self) -> bool:
        return is_validation_successful(self.checks, self.versions, self.known_failures)

    def build_record(self) -> Mapping[str, object]:
        return {
            "ok": self.ok,
            "seed": self.seed,
            "backends": self.versions,
            "versions": get_versions(),
            "known_failures": sorted(map(".".join, self.known_failures)),
            "unread_fields": self.unread_fields,
            "checks": [check.to_dict() for check in self.checks],
        }

    def build_document(self) -> Document:
        junit = {"junit.xml": render_junit(self.checks, self.known_failures)}
        return replace(self._build_report(brief=False), attachments=junit)

    def build_summary(self) -> Document:
        return self._build_report(brief=True)

    def _build_report(self, *, brief: bool) -> Document:
        return build_validation_document(
            self.checks, self.versions, self.known_failures, self.unread_fields, brief=brief
        )

    def build_csv_tables(self) -> Mapping[str, CsvTable]:
        return {"checks": build_validation_csv_table(self.checks, self.versions)}


def validate(
    *backends: BackendSpec | list[BackendSpec],
    tier: str = "all",
    examples: int | None = None,
    seed: int = 1,
    out: str | Path | None = None,
    jobs: int | None = None,
    only: Iterable[str] = (),
    properties: UserProperties = (),
    known_failures: str | Path | None = None,
    shrink_seconds: float = SHRINK_SECONDS,
    rscript: Rscripts = None,
    timeout: float = DEFAULT_TIMEOUT_SECONDS,
    progress: bool = False,
) -> ValidationResult:
    """Check the catalogue of properties on mixed-model software.

    Parameters
    ----------
    *backends : str, callable, Backend, or a list of them
        The programs under test, such as "lme4": anything that `open_backend` accepts.
    tier : {"all", "ordinary", "hard"}
        The tiers to check.
    examples : int, optional
        Overrides the number of cases of every property.
    seed : int
        Determines the cases.
    out : str or Path, optional
        The directory for the report and the counterexamples. Those already saved there are
        replayed first. Without it, no file is written.
    jobs : int, optional
        The number of processes. The default is one for each core, up to 8, or 1 for a function.
    only : iterable of str
        The names of the properties to check. By default, all.
    properties : iterable of Property, str or Path
        Additional properties, or Python files that define them.
    known_failures : str or Path, optional
        A file with one check a line, whose failure does not affect `ok`.
    shrink_seconds : float
        The time limit for shrinking one counterexample.
    rscript : str, Path or mapping, optional
        The path of the Rscript executable, or a mapping from backend names to such paths.
    timeout : float
        The time limit for one fit, in seconds.
    progress : bool
        Whether to log each backend on standard error.

    Returns
    -------
    ValidationResult
    """
    all_properties = collect_properties(properties)
    known_failure_keys = read_known_failures(known_failures, all_properties)
    selected_properties = select_properties(all_properties, only)
    checks: list[CheckOutcome] = []
    with ExitStack() as stack:
        open_backends = stack.enter_context(open_distinct_backends(backends, rscript, timeout))
        if out is not None:
            out = prepare_output_directory(out, ["checks.csv", "junit.xml"], command="validate")
            stack.enter_context(lock_output_directory(out))
            check_keys = list_check_keys(selected_properties, tier)
            for backend in open_backends:
                reserve_counterexample_files(out, backend.name, check_keys)
        for backend in open_backends:
            job_count = resolve_job_count(jobs, backend)
            if progress:
                log_validation_start(backend.name, len(selected_properties))
            checks += check_properties(
                selected_properties,
                backend,
                tier=tier,
                seed=seed,
                examples=examples,
                shrink_seconds=shrink_seconds,
                jobs=job_count,
                out=out,
            )
        versions = {backend.name: backend.version for backend in open_backends}
        unread_fields = collect_unread_fields(open_backends)
        result = ValidationResult(tuple(checks), versions, seed, known_failure_keys, unread_fields)
        if out is not None:
            result.write(out)
    return result
