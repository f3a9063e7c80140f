"""Listings with only some of the variances, on balanced data whose REML fit is the ANOVA's."""

import numpy as np
import pandas as pd
import pytest

import lmmcheck

pytestmark = pytest.mark.usefixtures("reference")

FORMULA = "y ~ 1 + (1 | id) + (1 | item)"
ID_COUNT, ITEM_COUNT = 8, 12


def build_crossed_data(item_mean_square):
    """A two-way table with the mean squares 1 for residuals and 1,201 for ids."""
    table = np.random.default_rng(1).normal(size=(ID_COUNT, ITEM_COUNT))
    table -= table.mean()
    id_means, item_means = table.mean(axis=1, keepdims=True), table.mean(axis=0, keepdims=True)
    residuals = table - id_means - item_means
    y = residuals / np.sqrt(np.sum(residuals**2) / (ID_COUNT - 1) / (ITEM_COUNT - 1))
    y += id_means * np.sqrt(1201 / ITEM_COUNT / id_means.var(ddof=1))
    y += item_means * np.sqrt(item_mean_square / ID_COUNT / item_means.var(ddof=1))
    ids, items = np.indices(y.shape).reshape(2, -1)
    return pd.DataFrame({"y": y.ravel(), "id": ids, "item": items})


def audit_variances(covariance, item_mean_square=3.0, **fields):
    listing = {"covariance": covariance, **fields}
    return lmmcheck.audit(build_crossed_data(item_mean_square), FORMULA, reported=listing)


@pytest.mark.parametrize(
    "covariance",
    [
        {"id": {"Intercept": "100.00"}},
        {"item": {"Intercept": "0.2500"}, "Residual": "1.0000"},
    ],
)
def test_excerpt_without_a_grouping_factor_is_confirmed(covariance):
    assert "The reported fit is confirmed." in str(audit_variances(covariance))


@pytest.mark.parametrize("covariance", [{"item": {"Intercept": "0.0250"}}, {"Residual": "1.5000"}])
def test_wrong_variance_fails_although_it_is_a_small_part_of_the_total(covariance):
    assert not audit_variances(covariance).ok


@pytest.mark.parametrize("software", ["lme4", "SAS"])
def test_variance_that_rounds_to_zero_is_confirmed(software):
    covariance = {"id": {"Intercept": "100.00"}, "item": {"Intercept": "0.0"}, "Residual": "1.0000"}

    result = audit_variances(covariance, item_mean_square=1 + 8 * 0.022, software=software)

    assert "The reported fit is confirmed." in str(result)


def test_wrong_coefficient_fails_beside_the_loglik_of_a_singular_optimum():
    frame = build_crossed_data(1.0).assign(x=lambda frame: frame["id"] % 2)
    formula = "y ~ 1 + (1 | id) + (x | item)"
    fit = lmmcheck.fit(formula, frame).to_dict()
    listing = {"loglik": fit["loglik"], "coef": {"(Intercept)": "50.000"}}

    assert fit["singular"]
    assert not lmmcheck.audit(frame, formula, reported=listing).ok


@pytest.mark.parametrize(("time_unit", "text"), [(1e6, "1.0000"), (0.02, "0.0000")])
def test_correlation_that_rounds_to_a_limit_is_confirmed(time_unit, text):
    """With two equidistant times, car1 is compound symmetry, whose fit is the ANOVA's."""
    frame = build_crossed_data(3.0).query("item < 2")
    table = frame["y"].to_numpy().reshape(ID_COUNT, 2)
    table = table + 8 * np.arange(2)
    between, within = 2 * table.mean(axis=1).var(ddof=1), table.var(axis=1, ddof=1).mean()
    frame = frame.assign(y=table.ravel(), t=frame["item"] * time_unit)
    variance = (between + within) / 2
    listing = {
        "covariance": {"SP(POW)": text, "Residual": f"{variance:.4f}"},
        "se": {"(Intercept)": f"{np.sqrt(between / table.size):.4f}"},
    }
    rho = ((between - within) / (between + within)) ** (1 / time_unit)

    result = lmmcheck.audit(frame, "y ~ 1", reported=listing, residual="car1(t | id)")

    assert f"{rho:.4f}" == text
    assert "The reported fit is confirmed." in str(result)
