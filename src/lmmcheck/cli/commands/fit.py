"""`lmmcheck fit`."""

from pathlib import Path

from lmmcheck.cli.model_options import DEFAULT_MODEL_OPTIONS, ModelOptions, RepeatedOption
from lmmcheck.cli.output import JsonOption, print_result
from lmmcheck.errors import InputError


def handle_fit_command(
    data: Path,
    formula: str,
    /,
    *,
    model: ModelOptions = DEFAULT_MODEL_OPTIONS,
    df: str = "satterthwaite",
    alpha: float = 0.05,
    contrast: RepeatedOption = None,
    cluster: str | None = None,
    against: str | None = None,
    unit: str | None = None,
    blups: bool = False,
    plot: Path | None = None,
    along: str | None = None,
    json: JsonOption = False,
) -> int:
    """Fit one linear mixed model to a data file.

    Parameters
    ----------
    data
        A CSV, TSV, Excel, Parquet, Stata, SPSS, SAS or R file.
    formula
        In lme4's notation, such as "y ~ t * arm + (1 + t | id)".
    df
        satterthwaite (the default), kenward-roger, residual or normal.
    alpha
        One minus the level of the intervals (0.05).
    contrast
        Such as "mean(arm='b') - mean(arm='a')" or "slope(t)". Repeatable.
    cluster
        Also give least squares with CR2 errors, clustered by this column.
    against
        The formula of a nested model, for a likelihood-ratio test and the variance explained.
    unit
        Show G, R and V of this unit: LEVEL or GROUP=LEVEL.
    blups
        Show the predicted random effects.
    plot
        Draw each unit's profile in this .svg, .png or .pdf file.
    along
        The column of the model on the plot's horizontal axis.
    """
    from lmmcheck.api import fit, validate_plot_path

    if plot:
        validate_plot_path(plot)
    elif along:
        raise InputError("--along sets the axis of a plot. Add --plot FILE.")
    result = fit(
        formula,
        data,
        df=df,
        alpha=alpha,
        cluster=cluster,
        contrasts=contrast or (),
        against=against,
        unit=unit,
        blups=blups,
        **model.to_keyword_arguments(),
    )
    if plot:
        result.plot(plot, along)
    return print_result(result, json=json)
