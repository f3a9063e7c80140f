"""`lmmcheck audit`."""

from pathlib import Path

from lmmcheck.cli.commands.backends import RscriptOption, parse_rscript_options
from lmmcheck.cli.model_options import DEFAULT_MODEL_OPTIONS, ModelOptions, RepeatedOption
from lmmcheck.cli.output import JsonOption, print_result


def handle_audit_command(
    data: Path,
    formula: str,
    /,
    *,
    backend: RepeatedOption = None,
    reported: Path | None = None,
    model: ModelOptions = DEFAULT_MODEL_OPTIONS,
    rscript: RscriptOption = None,
    timeout: float = 600,
    out: Path | None = None,
    json: JsonOption = False,
) -> int:
    """Check other programs' fits of your own data and model.

    Parameters
    ----------
    data
        A CSV, TSV, Excel, Parquet, Stata, SPSS, SAS or R file.
    formula
        In lme4's notation, such as "y ~ t * arm + (1 + t | id)".
    backend
        A program to run. Repeatable. With neither this nor --reported, all that are installed.
    reported
        A .toml or .json file of numbers typed from a listing of SAS, SPSS, Stata or another.
    timeout
        The time limit for each backend, in seconds (600).
    out
        Write the report to this directory.
    """
    from lmmcheck.api import audit

    result = audit(
        data,
        formula,
        backend or (),
        reported,
        rscript=parse_rscript_options(rscript),
        timeout=timeout,
        out=out,
        **model.to_keyword_arguments(),
    )
    return print_result(result, json=json, output_directory=out)
