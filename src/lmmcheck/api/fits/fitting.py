"""`lmmcheck.fit` and `lmmcheck.compare`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from numpy.typing import ArrayLike

from lmmcheck.analysis import (
    DataOptions,
    FitAnalysis,
    analyze_data_set,
    build_unit_profiles,
    compare_nested_fits,
)
from lmmcheck.api.fits.comparison import ModelComparison
from lmmcheck.api.fits.fit_contrasts import ContrastTest
from lmmcheck.api.fits.units import UnitMatrices, build_unit_matrices
from lmmcheck.api.result import Result
from lmmcheck.backends import Estimation, FTestResult, build_prediction_record
from lmmcheck.data import DataSource
from lmmcheck.errors import InputError
from lmmcheck.model import find_unit
from lmmcheck.report import Document, build_fit_document, save_profiles


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Result):
    """A fitted model. `to_dict()` is the fit record.

    Attributes
    ----------
    converged : bool
    loglik : float
        The log-likelihood, which is the restricted one under REML.
    coef, se : dict of str to float
        The fixed effects and their standard errors, by R's names.
    """

    analysis: FitAnalysis
    estimation: Estimation
    comparison: ModelComparison | None  # with `against`

    @property
    def ok(self) -> bool:
        return self.analysis.is_successful

    @property
    def converged(self) -> bool:
        return self.estimation.converged

    @property
    def loglik(self) -> float:
        return self.estimation.loglik

    @property
    def coef(self) -> dict[str, float]:
        return dict(self.analysis.base_fields["coef"])

    @property
    def se(self) -> dict[str, float]:
        return dict(self.analysis.base_fields["se"])

    def blups(self) -> dict[str, dict[str, dict[str, float]]]:
        """Predict the random effects.

        Returns
        -------
        dict
            The predictions by grouping factor, level and term.
        """
        return build_prediction_record(self.estimation)

    def contrast(self, text: str, df: str | None = None) -> ContrastTest:
        """Test a linear combination of marginal means and slopes.

        Parameters
        ----------
        text : str
            The contrast, such as ``"mean(arm='b') - mean(arm='a')"``.
        df : str, optional
            As for `fit`. The default is the fit's own.

        Returns
        -------
        ContrastTest
        """
        return ContrastTest(**vars(self.analysis.estimate_contrast(text, df)))

    def f_test(self, L: ArrayLike, df: str | None = None) -> FTestResult:
        """Test Lβ = 0.

        Parameters
        ----------
        L : array_like of shape (hypotheses, coefficients)
            The columns are in the order of `coef`.
        df : str, optional
            As for `fit`. The default is the fit's own.

        Returns
        -------
        FTestResult
            With `F`, `num_df`, `den_df` and `p`.
        """
        return self.analysis.compute_f_test(L, df)

    def matrices(self, unit: str | float) -> UnitMatrices:
        """Build Z, G, R and V of one unit.

        Parameters
        ----------
        unit : str or float
            The unit's level, or ``"group=level"`` if several grouping factors have that level.

        Returns
        -------
        UnitMatrices
        """
        unit_level = find_unit(self.estimation.model, unit)
        return build_unit_matrices(self.estimation, *unit_level)

    def plot(self, path: str | Path, along: str | None = None) -> None:
        """Draw each unit's observed and fitted profile.

        Parameters
        ----------
        path : str or pathlib.Path
            The file to write, ending in .svg, .png or .pdf.
        along : str, optional
            The column on the horizontal axis. The default is the residuals' time, or else the
            first predictor that varies within units.
        """
        profiles = build_unit_profiles(self.estimation, along, self.analysis.cluster)
        save_profiles(profiles, Path(path))

    def build_record(self) -> Mapping[str, object]:
        return self.analysis.build_full_record() | {"unit": self._build_unit_record()}

    def build_document(self) -> Document:
        record = self.analysis.build_summary_record() | {"unit": self._build_unit_record()}
        return build_fit_document(record, self.estimation.coding.spec.residual_text)

    def _build_unit_record(self) -> Mapping[str, object] | None:
        unit = self.analysis.unit
        return unit and build_unit_matrices(self.estimation, *unit).build_record()


def fit(
    formula: str,
    data: DataSource,
    method: str = "REML",
    weights: str | None = None,
    residual: str | None = None,
    variance_by: str | None = None,
    *,
    df: str = "satterthwaite",
    alpha: float = 0.05,
    cluster: str | None = None,
    contrasts: Sequence[str] = (),
    against: str | None = None,
    unit: str | float | None = None,
    blups: bool = False,
    **reading: Unpack[DataOptions],
) -> Fit:
    """Fit a Gaussian linear mixed model.

    Parameters
    ----------
    formula : str
        The model in lme4's notation, such as ``"y ~ x + (1 | id)"``.
    data : pandas.DataFrame, str or pathlib.Path
        A data frame, whose categoricals give the level order, or the path of a CSV, TSV, Excel,
        Parquet, Stata, SPSS, SAS or R file.
    method : {"REML", "ML"}
    weights : str, optional
        The column of precision weights.
    residual : str, optional
        The residual correlation: "cs(1 | g)", "ar1(t | g)", "car1(t | g)" or "un(t | g)".
    variance_by : str, optional
        The column whose levels each have a separate residual variance.
    df : {"satterthwaite", "kenward-roger", "residual", "normal"}
        The denominator degrees of freedom of tests and intervals.
    alpha : float
        One minus the confidence level.
    cluster : str, optional
        The column of clusters for CR2 standard errors of the least-squares fit.
    contrasts : sequence of str
        Contrasts to test, as for `Fit.contrast`.
    against : str, optional
        A nested formula to fit to the same rows, for a likelihood-ratio test.
    unit : str or float, optional
        A unit whose G, R and V to include, as for `Fit.matrices`.
    blups : bool
        Whether the summary shows the predicted random effects.
    **reading
        `factors` names the columns to treat as factors, or maps them to their levels in order.
        `numeric` names those to treat as numbers. ``wide="site=hand,back"`` stacks the columns
        `hand` and `back` into the response. `sheet`, `decimal` and `encoding` describe a file.

    Returns
    -------
    Fit
        Non-convergence is reported by its `converged` attribute, not by an exception.

    Raises
    ------
    InputError
        If an argument is invalid, or the model is not identified by the data.
    """
    analysis = analyze_data_set(
        formula,
        data,
        method,
        weights,
        residual,
        variance_by,
        df=df,
        alpha=alpha,
        cluster=cluster,
        contrasts=contrasts,
        against=against,
        unit=unit,
        blups=blups,
        reading=reading,
    )
    comparison = ModelComparison(**vars(analysis.comparison)) if analysis.comparison else None
    return Fit(analysis, analysis.estimation, comparison)


def compare(a: Fit, b: Fit) -> ModelComparison:
    """Test the smaller of two nested fits against the larger.

    Both are refitted by ML if their fixed parts or their methods differ. If the larger equals the
    smaller when one variance is zero, the p value is from the 50:50 mixture of χ². With more
    variances on the boundary it is from plain χ², which is conservative.

    Parameters
    ----------
    a, b : Fit
        Two fits of the same rows, in either order.

    Returns
    -------
    ModelComparison
        With `statistic`, `df`, `p` and `variance_explained`.

    Raises
    ------
    InputError
        If the models are not nested, or have equally many parameters.
    """
    if not isinstance(a, Fit) or not isinstance(b, Fit):
        raise InputError(
            f"compare() takes two fits, got {type(a).__name__} and {type(b).__name__}. Create "
            "each with lmmcheck.fit()."
        )
    return ModelComparison(**vars(compare_nested_fits(a.estimation, b.estimation)))
