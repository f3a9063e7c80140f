"""`lmmcheck power`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from lmmcheck.cli.output import JsonOption, print_result


def handle_power_command(
    study: str,
    /,
    *,
    solve: str,
    target: float = 0.8,
    method: str | None = None,
    contrast: str | None = None,
    alpha: float | None = None,
    between: Annotated[tuple[float, float] | None, Parameter(allow_leading_hyphen=True)] = None,
    step: int | None = None,
    replicates: int | None = None,
    jobs: int | None = None,
    seed: int | None = None,
    out: Path | None = None,
    json: JsonOption = False,
) -> int:
    """Find the sample size, or the effect, that gives a target power.

    Parameters
    ----------
    study
        A study file, or the name of a shipped study.
    solve
        The name of one of its parameters.
    target
        The target power (0.8).
    method
        Required if the study has several.
    contrast
        Required if the study has several.
    alpha
        Overrides the study's alpha.
    between
        LOW HIGH: search only this range.
    step
        Take only multiples of this integer.
    replicates
        For each of the last points, if power has to be simulated (the study's number).
    jobs
        The number of processes. Results do not depend on it.
    seed
        Overrides the study's seed.
    out
        The directory for the report and the curve (results/STUDY/power/SOLVE). Each
        finished scenario is stored there, and the same command resumes from them.
    """
    from lmmcheck.api import get_default_power_directory, power

    out = out or get_default_power_directory(study, solve)
    result = power(
        study,
        solve,
        target,
        method,
        contrast,
        alpha=alpha,
        between=between,
        step=step,
        replicates=replicates,
        jobs=jobs,
        seed=seed,
        out=out,
        progress=True,
    )
    return print_result(result, json=json, output_directory=out)
