"""`lmmcheck replicate`."""

from pathlib import Path

from lmmcheck.cli.exit_status import ExitStatus
from lmmcheck.cli.model_options import RepeatedOption
from lmmcheck.cli.output import JsonOption, print_file_content, print_result


def handle_replicate_command(
    study: str,
    number: int,
    /,
    *,
    scenario: RepeatedOption = None,
    seed: int | None = None,
    out: Path | None = None,
    force: bool = False,
    json: JsonOption = False,
) -> int:
    """Write out the data of one replicate of a study, as CSV.

    Parameters
    ----------
    study
        A study file, or the name of a shipped study.
    number
        The replicate, counted from 1.
    scenario
        NAME=VALUE, for a study with a grid. Repeatable.
    seed
        Overrides the study's seed.
    out
        A file, instead of standard output.
    force
        Replace that file if it exists.
    """
    from lmmcheck.api import replicate

    pairs = (setting.partition("=") for setting in scenario or ())
    values = {name.strip(): value.strip() for name, _, value in pairs}
    result = replicate(study, number, values, seed, out=out, force=force)
    if json or out:
        return print_result(result, json=json)
    print_file_content(result.to_csv())
    return ExitStatus.SUCCESS
