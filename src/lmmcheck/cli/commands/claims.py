"""`lmmcheck claims`."""

from pathlib import Path

from lmmcheck.cli.output import JsonOption, print_result


def handle_claims_command(
    *files: str,
    only: list[str] | None = None,
    backend: str | None = None,
    out: Path | None = None,
    json: JsonOption = False,
) -> int:
    """Check the figures and rules that teaching material states.

    Parameters
    ----------
    files
        Claim files, notes in Markdown, Quarto or R Markdown, or shipped sets: skin, larvae,
        regression, multilevel. With none, all the shipped claims are checked.
    only
        Check only the claim with this id. It can be repeated.
    backend
        Fit the models with this backend, such as lme4, py:module:function or cmd:COMMAND.
    out
        Also write the report into this directory.
    """
    from lmmcheck.api import claims

    result = claims(*files, only=only or (), backend=backend, out=out)
    return print_result(result, json=json, output_directory=out)
