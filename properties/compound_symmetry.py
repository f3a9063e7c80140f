"""Compound symmetry is a random intercept, as long as its correlation is not negative."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from hypothesis import assume

from lmmcheck import (
    Case,
    Comparison,
    Fitter,
    Tolerance,
    cases,
    correlations,
    generated_covariance,
    model_property,
    oracle_fit,
    variances,
)

INTERCEPT, SYMMETRY = "(1 | id)", "cs(1 | id)"


@model_property(case=cases(), v=variances(), rho=correlations(), examples=100)
def compound_symmetry_is_a_random_intercept(
    case: Case, v: float, rho: float
) -> Iterator[Comparison]:
    """For ρ ≥ 0, compound symmetry has the V and the likelihood of a random intercept with
    τ² = ρv and σ² = (1 − ρ)v.

    In a person, v[(1 − ρ)I + ρJ] = σ²I + τ²J. This holds in any design, by REML and by ML.
    """
    intercept = oracle_fit(case.with_term(INTERCEPT), random=[rho * v], sigma2=(1 - rho) * v)
    symmetry = oracle_fit(case.with_residual(SYMMETRY), sigma2=v, rho=rho)
    generated = generated_covariance(
        case, residual={"structure": SYMMETRY, "variance": v, "correlation": rho}
    )
    for route, matrix in {"the generator": generated, "the oracle": symmetry["V"]}.items():
        yield Comparison(
            f"V of compound symmetry in {route}",
            observed=matrix,
            expected=intercept["V"],
            scale=v,
            tolerance=Tolerance.ROUNDING,
        )
    yield Comparison(
        "The log-likelihood of compound symmetry",
        observed=symmetry["loglik"],
        expected=intercept["loglik"],
        scale=1 + abs(intercept["loglik"]),
        tolerance=Tolerance.ROUNDING,
    )


@model_property(case=cases())
def fitted_intercept_is_compound_symmetry(fitter: Fitter, case: Case) -> Iterator[Comparison]:
    """A fitted random intercept has the likelihood, coefficients and SEs of compound symmetry with
    v = τ² + σ² and ρ = τ²/v.

    The oracle works at the fit's own variances, so this holds in any design and wherever the
    search stopped.
    """
    fit = fitter.fit(case.with_term(INTERCEPT), wanted=())
    tau2 = fit["random"]["id"]["cov"][0][0]
    v = tau2 + fit["sigma2"]
    symmetry = oracle_fit(case.with_residual(SYMMETRY), sigma2=v, rho=tau2 / v)
    yield from _compare_fits(fit, symmetry, Tolerance.RECOMPUTED, Tolerance.RECOMPUTED)


@model_property(case=cases(complete=True, correlation=(0.1, 0.99)))
def fits_coincide_unless_correlation_is_negative(
    fitter: Fitter, case: Case
) -> Iterator[Comparison]:
    """With equal group sizes, the two fits have the same coefficients, SEs and log-likelihood if
    the fitted ρ is not negative.

    The random intercept is the part of compound symmetry with ρ ≥ 0, so a maximum in that part is
    the maximum of both. With unequal sizes compound symmetry may have no maximum.
    """
    symmetry = fitter.fit(case.with_residual(SYMMETRY), wanted=())
    rho = symmetry["residual_params"]["rho"]
    assume(not rho < 0)  # NaN is not excluded, so it fails.
    intercept = fitter.fit(case.with_term(INTERCEPT), wanted=())
    yield from _compare_fits(intercept, symmetry, Tolerance.LOGLIK, Tolerance.ESTIMATE)
    yield Comparison(
        "The random intercept's [τ², σ²]",
        observed=[intercept["random"]["id"]["cov"][0][0], intercept["sigma2"]],
        expected=[rho * symmetry["sigma2"], (1 - rho) * symmetry["sigma2"]],
        scale=symmetry["sigma2"],
        tolerance=Tolerance.ESTIMATE,
    )


@model_property(
    case=cases(
        complete=True,
        fixed=["1", "site", "site * arm", "site * arm + age"],
        correlation=(-0.9, 0.0),
    ),
    tier="hard",
)
def negative_correlation_fits_better(fitter: Fitter, case: Case) -> Iterator[Comparison]:
    """With equal group sizes and a negative fitted ρ, compound symmetry fits better and the fitted
    τ² is zero.

    Let everyone have the same m sites, and no row-level covariate differ, so that the likelihood
    has one peak. With the mean squares B between and W within people, on b and w df, compound
    symmetry has ρ = (B − W)/(B + (m − 1)W). If B < W the random intercept can only pool them into
    P, and loses ½[b log(P/B) + w log(P/W)] in log-likelihood, which is positive as log is concave.
    """
    df, mean_squares = _compute_anova(case)
    between, within = mean_squares
    assume(between < within)
    symmetry = fitter.fit(case.with_residual(SYMMETRY), wanted=())
    intercept = fitter.fit(case.with_term(INTERCEPT), wanted=())
    pooled = np.average(mean_squares, weights=df)
    yield Comparison(
        "The fitted ρ",
        observed=symmetry["residual_params"]["rho"],
        expected=(between - within) / (between + (len(case.factors["site"]) - 1) * within),
        tolerance=Tolerance.ESTIMATE,
    )
    yield Comparison(
        "Compound symmetry's gain in log-likelihood",
        observed=symmetry["loglik"] - intercept["loglik"],
        expected=df @ np.log(pooled / mean_squares) / 2,
        tolerance=Tolerance.LOGLIK,
    )
    yield Comparison(
        "The fitted τ²",
        observed=intercept["random"]["id"]["cov"][0][0],
        expected=0.0,
        scale=pooled,
        tolerance=Tolerance.ESTIMATE,
    )


def _compare_fits(
    intercept: Mapping[str, Any],
    symmetry: Mapping[str, Any],
    loglik_tolerance: Tolerance,
    estimate_tolerance: Tolerance,
) -> Iterator[Comparison]:
    for field, name, scale, tolerance in [
        ("loglik", "log-likelihood", 1.0, loglik_tolerance),
        ("coef", "coefficient", symmetry["se"], estimate_tolerance),
        ("se", "SE", symmetry["se"], estimate_tolerance),
    ]:
        yield Comparison(
            f"The random intercept's {name}",
            observed=intercept[field],
            expected=symmetry[field],
            scale=scale,
            tolerance=tolerance,
        )


def _compute_anova(case: Case) -> tuple[np.ndarray, np.ndarray]:
    """Return the df and the mean squares of the OLS residuals, between and within people.

    ML does not subtract the coefficients from the df.
    """
    x, y, person = case.build_design_matrix(), case.column("y"), case.column("id")
    means = (person[:, None] == person) / len(case.factors["site"])
    residuals = y - x @ np.linalg.lstsq(x, y)[0]
    strata = np.array([means, np.eye(len(y)) - means])
    df = np.trace(strata, axis1=1, axis2=2)
    if case.method == "REML":
        df = df - np.trace(strata @ x @ np.linalg.pinv(x), axis1=1, axis2=2)
    return df, strata @ residuals @ residuals / df
