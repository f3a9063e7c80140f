"""`lmmcheck theory`."""

from pathlib import Path

from lmmcheck.cli.output import JsonOption, print_result


def handle_theory_command(
    study: str, /, *, seed: int | None = None, out: Path | None = None, json: JsonOption = False
) -> int:
    """Compute a study's exact performance measures, without simulating.

    Parameters
    ----------
    study
        A study file, or the name of a shipped study such as skin.
    seed
        Overrides the study's seed, which matters only for draws with fixed = true.
    out
        Also write the report into this directory.
    """
    from lmmcheck.api import theory

    return print_result(theory(study, seed, out), json=json, output_directory=out)
