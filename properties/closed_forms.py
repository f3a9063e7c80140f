"""Closed forms: designs whose answers need no optimiser and no oracle.

There are n people, each with the same m sites. B and W are the mean squares between people and
within them.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from hypothesis import assume
from hypothesis import strategies as st
from scipy.special import stdtr

from lmmcheck import Case, Comparison, Fitter, Tolerance, cases, model_property

INTERCEPT = "(1 | id)"
EXAMPLE_COUNT = 16


def _build_balanced_strategy(
    *fixed: str, correlation: tuple[float, float] = (0.3, 0.9)
) -> st.SearchStrategy[Case]:
    strategy = cases(complete=True, fixed=fixed, correlation=correlation)
    return strategy.map(
        lambda case: replace(case.with_term(INTERCEPT), method="REML").drop_unused_data()
    )


def _get_response_by_person(case: Case) -> np.ndarray:
    """Return the response as (people, sites), with people in the order of their levels."""
    y, person = case.column("y"), case.column("id")
    return np.array([y[person == label] for label in case.factors["id"]])


def _compute_mean_squares(y: np.ndarray) -> tuple[float, float]:
    return y.shape[1] * y.mean(axis=1).var(ddof=1), y.var(axis=1, ddof=1).mean()


@model_property(case=_build_balanced_strategy("1"), examples=EXAMPLE_COUNT)
def balanced_fit_is_the_anova(fitter: Fitter, case: Case) -> Iterator[Comparison]:
    """In a balanced one-way design REML gives σ² = W and τ² = (B − W)/m, and the mean has the
    variance B/(nm).

    For B > W. Otherwise τ² is zero.
    """
    y = _get_response_by_person(case)
    between, within = _compute_mean_squares(y)
    assume(between > 1.1 * within)
    fit, tau2 = fitter.fit(case, wanted=()), (between - within) / y.shape[1]
    yield Comparison(
        "[τ², σ²]",
        observed=[fit["random"]["id"]["cov"][0][0], fit["sigma2"]],
        expected=[tau2, within],
        scale=tau2 + within,
        tolerance=Tolerance.ESTIMATE,
    )
    if "se" in fit:
        se = np.sqrt(between / y.size)
        yield _compare_relative("The SE of the mean", fit["se"]["(Intercept)"], se)


def _compare_relative(quantity: str, observed: float, expected: float) -> Comparison:
    return Comparison(
        quantity, observed=observed, expected=expected, scale=expected, tolerance=Tolerance.ESTIMATE
    )


@model_property(case=_build_balanced_strategy("site"), examples=EXAMPLE_COUNT)
def two_sites_give_the_paired_t_test(fitter: Fitter, case: Case) -> Iterator[Comparison]:
    """With two rows a person, the test of their difference is the paired t test, on n − 1 df.

    For REML and a positive correlation between the two, so that τ̂² > 0.
    """
    case = case.take_rows(np.flatnonzero(case.column("site") <= "b")).drop_unused_data()
    order = np.argsort(case.column("site"), kind="stable")
    first, second = _get_response_by_person(case.take_rows(order)).T
    assume(np.corrcoef(first, second)[0, 1] > 0.1)
    fit, differences = fitter.fit(case), second - first
    se = differences.std(ddof=1) / np.sqrt(len(first))
    yield Comparison(
        "The difference",
        observed=fit["coef"]["siteb"],
        expected=differences.mean(),
        scale=se,
        tolerance=Tolerance.RECOMPUTED,
    )
    if "se" in fit:
        yield _compare_relative("Its SE", fit["se"]["siteb"], se)
    if "satterthwaite_df" in fit:
        yield _compare_relative(
            "Satterthwaite's df", fit["satterthwaite_df"]["siteb"], len(first) - 1
        )
    if "df" in fit.get("kenward_roger", {}):
        yield _compare_relative(
            "Kenward-Roger's df", fit["kenward_roger"]["df"]["siteb"], len(first) - 1
        )


@model_property(
    case=_build_balanced_strategy("1", correlation=(-0.9, -0.1)),
    tier="hard",
    examples=EXAMPLE_COUNT,
)
def zero_variance_gives_ols(fitter: Fitter, case: Case) -> Iterator[Comparison]:
    """If B < W in a balanced one-way design, then τ² = 0 and the fit is that of OLS.

    σ² is the sample variance s², and the mean has the variance s²/(nm).
    """
    y = _get_response_by_person(case)
    between, within = _compute_mean_squares(y)
    assume(between < 0.9 * within)
    fit, variance = fitter.fit(case, wanted=()), y.var(ddof=1)
    yield Comparison(
        "[τ², σ²]",
        observed=[fit["random"]["id"]["cov"][0][0], fit["sigma2"]],
        expected=[0, variance],
        scale=variance,
        tolerance=Tolerance.ESTIMATE,
    )
    if "se" in fit:
        yield _compare_relative(
            "The SE of the mean", fit["se"]["(Intercept)"], np.sqrt(variance / y.size)
        )


@model_property(case=_build_balanced_strategy("1"), examples=EXAMPLE_COUNT)
def blups_are_shrunken_means(fitter: Fitter, case: Case) -> Comparison:
    """A person's BLUP is their mean less the grand mean, shrunk by τ²/(τ² + σ²/m).

    At the fit's own variances.
    """
    fit, y = fitter.fit(case, wanted=["blups"]), _get_response_by_person(case)
    tau2, predicted = fit["random"]["id"]["cov"][0][0], fit["blups"]["id"]
    shrunk = (y.mean(axis=1) - y.mean()) * tau2 / (tau2 + fit["sigma2"] / y.shape[1])
    expected = dict(zip(case.factors["id"], shrunk, strict=True))
    return Comparison(
        "The BLUP",
        observed={label: predicted[label]["(Intercept)"] for label in expected},
        expected=expected,
        scale=y.std(),
        tolerance=Tolerance.RECOMPUTED,
    )


@model_property(
    case=_build_balanced_strategy("site", "site * arm", "site * arm + age"), examples=EXAMPLE_COUNT
)
def gls_is_ols_in_complete_designs(fitter: Fitter, case: Case) -> Comparison:
    """If everyone has the same sites and no row-level covariate differs, the coefficients are
    those of OLS.

    V then maps the columns of X into their own span, whatever τ² and σ² are.
    """
    x, y = case.build_design_matrix(), case.column("y")
    return Comparison(
        "The coefficient",
        observed=fitter.fit(case, wanted=())["coef"],
        expected=dict(zip(case.coefficient_names, np.linalg.lstsq(x, y)[0], strict=True)),
        scale=y.std() * np.linalg.norm(np.linalg.pinv(x), axis=1),
        tolerance=Tolerance.RECOMPUTED,
    )


@model_property(
    case=_build_balanced_strategy("1"),
    alpha=st.sampled_from([0.05, 0.1, 0.01]),
    examples=EXAMPLE_COUNT,
)
def interval_for_a_balanced_mean_covers(fitter: Fitter, case: Case, alpha: float) -> Comparison:
    """The program's interval for the mean of a balanced one-way design has its stated coverage.

    (ȳ − μ)/√(B/(nm)) is t on n − 1 df. So the rule that puts the limits so many of those SEs from
    ȳ has an exact coverage, and none need be simulated. For B > W. A known convention that covers
    wrongly, such as the normal quantile, is `imprecise` in a program that has no df of its own.
    """
    y = _get_response_by_person(case)
    between, within = _compute_mean_squares(y)
    assume(between > 1.1 * within)
    case = replace(case, alpha=alpha)
    requested_fields = ["intervals", "satterthwaite_df"]
    fit = fitter.fit(case, requested_fields)
    intervals = fit["intervals"]
    limits = (np.array(intervals["coef"]["(Intercept)"]) - y.mean()) / np.sqrt(between / y.size)
    lower, upper = stdtr(len(y) - 1, limits)
    # A backend that declares no level may have ignored `alpha` and used 0.05.
    misses_requested_level = abs(upper - lower - 1 + alpha) > alpha / 10
    declared_alpha = intervals.get("alpha", 0.05 if misses_requested_level else alpha)
    conventions: tuple[str, ...] = ()
    if "satterthwaite_df" not in fit:
        conventions = fitter.get_conventions(case, "intervals", requested_fields)
    return Comparison(
        "The coverage",
        observed=upper - lower,
        expected=1 - declared_alpha,
        scale=declared_alpha,
        tolerance=Tolerance(0.05, np.inf if conventions else 0.2),
        convention=conventions[0] if conventions else None,
    )
