"""`lmmcheck validate`."""

from pathlib import Path
from typing import Any

from lmmcheck.cli.commands.backends import RscriptOption, parse_rscript_options
from lmmcheck.cli.output import JsonOption, print_result


def handle_validate_command(
    *backends: str,
    tier: str = "all",
    examples: int | None = None,
    seed: int = 1,
    out: Path | None = None,
    jobs: int | None = None,
    only: tuple[str, ...] = (),
    properties: tuple[Path, ...] = (),
    known_failures: Path | None = None,
    shrink_seconds: float | None = None,
    rscript: RscriptOption = None,
    timeout: float | None = None,
    json: JsonOption = False,
) -> int:
    """Check the catalogue of properties on mixed-model software.

    Parameters
    ----------
    backends
        lmmcheck, statsmodels, lme4, nlme, glmmTMB, mmrm, py:package.module:name or cmd:COMMAND.
    tier
        ordinary, hard or all (all).
    examples
        Overrides each property's number of cases.
    seed
        The same seed gives the same cases (1).
    out
        The directory for the report and the counterexamples (results/validation). Its saved cases
        are replayed first.
    jobs
        The number of processes, each with its own copy of the program (one for each core).
    only
        A property to check instead of all. May be repeated.
    properties
        A Python file with properties of your own, which is run. May be repeated.
    known_failures
        A file of checks, one a line, whose failure does not set the exit status.
    shrink_seconds
        The time limit for shrinking one counterexample (8). The total is three times this.
    timeout
        Seconds for one fit, after which the program is terminated and the case is flagged (60).
    """
    from lmmcheck.api import get_default_validation_directory, validate

    out = out or get_default_validation_directory()
    time_limits = {"shrink_seconds": shrink_seconds, "timeout": timeout}
    overrides: dict[str, Any] = {
        name: seconds for name, seconds in time_limits.items() if seconds is not None
    }
    result = validate(
        *backends,
        tier=tier,
        examples=examples,
        seed=seed,
        out=out,
        jobs=jobs,
        only=only,
        properties=properties,
        known_failures=known_failures,
        rscript=parse_rscript_options(rscript),
        progress=True,
        **overrides,
    )
    return print_result(result, json=json, output_directory=out)
