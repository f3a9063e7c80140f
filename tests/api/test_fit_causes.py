"""Fits with degenerate data or models, and the errors and warnings that they produce."""

import numpy as np
import pandas as pd
import pytest

import lmmcheck
from batches import build_frame_model
from lmmcheck.oracle import find_best_fit


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    person, t = np.divmod(np.arange(120), 5)
    errors = rng.normal(size=(24, 5)).cumsum(axis=1).ravel()
    x, arm = rng.normal(size=120), np.array(["a", "b"])[person % 2]
    y = x + errors + rng.normal(size=24)[person] * (1 + 3 * (arm == "b"))
    return pd.DataFrame({"id": person, "school": person // 4, "t": t, "x": x, "arm": arm, "y": y})


@pytest.mark.parametrize("digits", [8, 10, 13])
def test_a_derived_column_is_aliased_though_it_was_saved_rounded(data, digits):
    data["z"] = (data.x / 3 + data.t / 7).round(digits)
    fit = lmmcheck.fit("y ~ x + t + z + (1 | id)", data)
    assert fit.to_dict()["aliased"] == ["z"]
    assert fit.coef == pytest.approx(lmmcheck.fit("y ~ x + t + (1 | id)", data).coef)
    assert fit.contrast("mean()").ok
    assert not fit.contrast("slope(z)").ok
    assert find_best_fit(
        build_frame_model("y ~ x + t + z + (1 | id)", data)
    ).loglik == pytest.approx(fit.loglik)


def test_a_cubic_in_calendar_years_and_a_huge_offset_are_not_aliased(data):
    formula = "y ~ x + t + I(t^2) + I(t^3) + (1 | id)"
    shifted = lmmcheck.fit(formula, data.assign(t=data.t + 2000, x=data.x + 1e8))
    assert shifted.loglik == pytest.approx(lmmcheck.fit(formula, data).loglik, abs=1e-4)


def test_a_variance_for_each_arm_is_explained_and_can_be_fitted(data):
    with pytest.raises(lmmcheck.InputError, match=r"never varies within a level of 'id'.*dummy"):
        lmmcheck.fit("y ~ arm + (0 + arm | id)", data)
    formula = "y ~ arm + (0 + dummy(arm, 'a') | id) + (0 + dummy(arm, 'b') | id)"
    record = lmmcheck.fit(formula, data).to_dict()
    within = data.groupby("id").y.var().mean()
    between = data.groupby(["arm", "id"]).y.mean().groupby("arm").var()
    assert np.diag(record["random"]["id"]["cov"]) == pytest.approx(list(between - within / 5), 1e-5)


def test_a_duplicate_term_is_named(data):
    with pytest.raises(lmmcheck.InputError, match=r"both give 'id' a random \(Intercept\)"):
        lmmcheck.fit("y ~ t + (1 | id) + (t || id)", data)


def test_a_visit_with_no_response_is_a_gap_in_a_factor_of_times(data):
    data.loc[data.t == 2, "y"] = np.nan
    by_factor = lmmcheck.fit("y ~ x", data, residual="ar1(factor(t) | id)")
    assert by_factor.loglik == pytest.approx(
        lmmcheck.fit("y ~ x", data, residual="ar1(t | id)").loglik
    )


def test_extreme_units_of_time_get_a_warning_or_enough_digits(data):
    even = lmmcheck.fit("y ~ x", data.assign(t=2 * data.t), residual="ar1(t | id)")
    assert "sign of the correlation" in even.to_dict()["warnings"][0]
    seconds = lmmcheck.fit("y ~ x", data.assign(t=86400 * data.t), residual="car1(t | id)")
    assert "1.0000" not in str(seconds)
    assert "0.99999" in str(seconds)


def test_compound_symmetry_at_its_limit_over_an_inner_intercept_is_a_boundary_failure(data):
    data["y"] -= data.groupby("school").y.transform("mean")
    record = lmmcheck.fit("y ~ 1 + (1 | id)", data, residual="cs(1 | school)").to_dict()
    assert "keeps rising" in record["warnings"][0]


def test_variance_explained_follows_a_level_that_changes_its_name(data):
    record = lmmcheck.fit("y ~ x + (1 | school/id)", data, against="y ~ x + (1 | id)").to_dict()
    assert [part["group"] for part in record["comparison"]["variance_explained"]] == ["id", None]
