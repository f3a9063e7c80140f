"""`lmmcheck new`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from lmmcheck.cli.model_options import DEFAULT_MODEL_OPTIONS, ModelOptions
from lmmcheck.cli.output import JsonOption, print_result


def handle_new_command(
    formula: str,
    /,
    *,
    data: Annotated[Path, Parameter(name="--from")],
    out: Path | None = None,
    force: bool = False,
    model: ModelOptions = DEFAULT_MODEL_OPTIONS,
    json: JsonOption = False,
) -> int:
    """Write a study file from the fit of pilot data.

    Parameters
    ----------
    formula
        In lme4's notation, such as "y ~ t * arm + (1 + t | id)".
    data
        The pilot data: a CSV, TSV, Excel, Parquet, Stata, SPSS, SAS or R file.
    out
        The study file (the name of the data, with .toml). Its design is written beside it.
    force
        Replace those two files if they exist.
    """
    from lmmcheck.api import new

    result = new(
        data,
        formula,
        out=out or f"{data.stem}.toml",
        force=force,
        **model.to_keyword_arguments(),
    )
    return print_result(result, json=json)
