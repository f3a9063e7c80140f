"""`lmmcheck simulate`."""

from pathlib import Path

from lmmcheck.cli.output import JsonOption, print_result


def handle_simulate_command(
    study: str,
    /,
    *,
    replicates: int | None = None,
    mcse: float | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    seed: int | None = None,
    out: Path | None = None,
    no_store: bool = False,
    json: JsonOption = False,
) -> int:
    """Run a Monte Carlo study, with the exact values beside it.

    Parameters
    ----------
    study
        A study file, or the name of a shipped study such as skin.
    replicates
        Overrides the study's number of replicates for each scenario.
    mcse
        Instead, take enough replicates for this Monte Carlo SE in any coverage or power.
    jobs
        The number of processes. Results do not depend on it.
    scheduler
        The address of a Dask scheduler, whose workers are used instead.
    seed
        Overrides the study's seed.
    out
        The directory for the report, the tables and the plots (results/STUDY).
        Each replicate's estimates are stored there, and the same command resumes from them.
    no_store
        Neither store replicates nor reuse any.
    """
    from lmmcheck.api import get_default_study_directory, simulate

    out = out or get_default_study_directory(study)
    result = simulate(
        study,
        replicates,
        jobs,
        seed,
        out,
        mcse=mcse,
        scheduler=scheduler,
        store=not no_store,
        progress=True,
    )
    return print_result(result, json=json, output_directory=out)
