"""`lmmcheck run`."""

from pathlib import Path

from lmmcheck.cli.output import JsonOption, print_result


def handle_run_command(
    *,
    out: Path | None = None,
    jobs: int | None = None,
    replicates: int | None = None,
    seed: int | None = None,
    json: JsonOption = False,
) -> int:
    """Check the identities, run the skin study and check the shipped claims.

    Parameters
    ----------
    out
        The directory for the report, the tables and the plots (results).
    jobs
        The number of processes. Results do not depend on it.
    replicates
        Overrides the study's number of replicates.
    seed
        Overrides the study's seed.
    """
    from lmmcheck.api import get_default_run_directory, run

    out = out or get_default_run_directory()
    result = run(out, jobs, replicates=replicates, seed=seed, progress=True)
    return print_result(result, json=json, output_directory=out)
