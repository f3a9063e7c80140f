"""Correct output of other programs passes, and a verdict says no more than was checked.

The listings under data/audit are fits by R, or closed forms, in each program's layout.
"""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize, minimize_scalar

import lmmcheck
from backend_cases import require_backend
from generated_listings import Job
from lmmcheck.backends import estimation
from lmmcheck.engine import FixedVarianceFitter
from lmmcheck.model import Variances

DATA = Path(__file__).parent / "data" / "audit"
CONFIRMED = "The reported fit is confirmed."
FRAME = Job("lmerTest", "", 18).generate_data()

pytestmark = pytest.mark.usefixtures("reference")


def get_text(result):
    return " ".join(str(result).split())


def list_failures(result):
    return [check.property for check in result.checks if check.status == "fail"]


def audit_directory(name, formula, changes=None, file_name="listing.toml", **options):
    listing = tomllib.loads((DATA / name / file_name).read_text(), parse_float=str)
    data_path = next((DATA / name).glob("data.*"))
    return lmmcheck.audit(data_path, formula, reported=listing | (changes or {}), **options)


@pytest.mark.parametrize(
    ("name", "formula", "words"),
    [
        ("listing-codes-on-labelled-file", "y ~ arm + (1 | id)", ""),
        ("lmertest-type3-no-main-effect", "y ~ t + t:arm + (1 | id)", "at the reference levels"),
        ("reference-last-numeric-class", "y ~ factor(week) + (1 | id)", ""),
        ("sas-aic-zero-variance", "y ~ x + (1 | block/plot)", "of zero are not counted"),
        ("sas-bic-crossed", "y ~ x + (1 | id) + (1 | item)", "BIC's n is the levels of id"),
        ("sas-indefinite-g", "y ~ t + (1 + t | id)", "G is not positive definite"),
        ("sas-type3-one-factor", "y ~ arm + (1 | id)", ""),
        ("sas-un-random-reference-last", "y ~ trt + (0 + trt | id)", ""),
        ("stata-expected-information-f", "y ~ x + (1 + x | id)", "expected information"),
    ],
)
def test_correct_listing_is_confirmed(name, formula, words):
    text = get_text(audit_directory(name, formula))

    assert CONFIRMED in text
    assert words in text


def test_excerpt_takes_the_last_level_of_a_numeric_factor():
    formula = "y ~ factor(week) + (1 | id)"

    assert audit_directory("reference-last-numeric-class", formula, file_name="excerpt.toml").ok


def test_entries_of_g_keep_the_order_of_the_levels_under_a_last_reference():
    formula = "y ~ trt + (0 + trt | id)"

    result = audit_directory("sas-un-random-reference-last", formula, file_name="swapped.toml")

    assert {"loglik", "se", "optimum"} <= set(list_failures(result))


def test_aic_and_bic_must_count_the_parameters_alike():
    formula = "y ~ x + (1 | id) + (1 | item)"

    assert list_failures(audit_directory("sas-bic-crossed", formula, {"aic": "352.2"})) == ["aic"]


@pytest.mark.parametrize(
    ("changes", "failures"),
    [
        ({}, []),
        ({"software": None}, []),
        ({"software": "SAS"}, ["kenward_roger"]),
        ({"ddfm": "kenward-roger-linear"}, ["kenward_roger"]),
    ],
)
def test_adjusted_se_fails_only_if_the_variant_is_known(changes, failures):
    options = {"residual": "un(v | id)"}

    result = audit_directory("mmrm-default-kenward-roger", "y ~ arm + v", changes, **options)

    assert list_failures(result) == failures
    assert "confirmed" not in str(result)
    assert ("not checked in kenward_roger.se" in get_text(result)) == (not failures)


@pytest.mark.parametrize(
    ("software", "den_df", "status"),
    [("SAS", "8.80", "fail"), ("emmeans", "8.80", "unchecked"), ("emmeans", "80.0", "fail")],
)
def test_df_that_other_contrast_rows_could_give_are_not_failed(software, den_df, status):
    changes = {"software": software, "type3": {"arm": [2, den_df, "1.28"]}}

    result = audit_directory("sas-type3-one-factor", "y ~ arm + (1 | id)", changes)

    assert result.ok == (status == "unchecked")
    assert bool(result.fits[0].unchecked) == (status == "unchecked")


@pytest.mark.parametrize(("software", "is_ok"), [("lmerTest", False), ("Stata", True)])
def test_f_of_an_unknown_hypothesis_is_skipped(software, is_ok):
    changes = {"software": software, "type3": {"t": [1, "59.966", "3.3"]}}

    result = audit_directory("lmertest-type3-no-main-effect", "y ~ t + t:arm + (1 | id)", changes)

    assert result.ok == is_ok
    assert ("programs differ in the hypothesis" in get_text(result)) == is_ok


@pytest.mark.parametrize("label", ["3.week", "[week=3]", "week 2", "week2"])
def test_stata_and_spss_name_a_level_by_its_code_and_others_by_its_label(label):
    """The codes 1 to 4 have the labels 0 to 3. The design is balanced."""
    path = DATA / "listing-codes-on-labelled-file" / "data.dta"
    means = pd.read_stata(path, convert_categoricals=False).groupby("week").y.mean()
    listing = {"solution": {label: f"{means[3] - means[1]:.4f}"}}

    assert CONFIRMED in str(lmmcheck.audit(path, "y ~ week + (1 | id)", reported=listing))


def test_group_that_is_spelt_in_two_ways_is_one_group():
    path = DATA / "same-group-two-spellings" / "data.csv"
    formula = "y ~ x + (1 | site/id) + (0 + x | site:id)"

    result = lmmcheck.audit(path, formula, require_backend("lme4"))

    assert "The fit of lme4 is confirmed." in str(result)
    record = result.fits[0].record
    variances = {group: f"{entry['cov'][0][0]:.5f}" for group, entry in record["random"].items()}
    covariance = {
        "Residual": f"{record['sigma2']:.5f}",
        "site": {"Intercept": variances["site"]},
        "site*id": {"Intercept": variances["id:site"], "x": variances["site:id"]},
    }
    assert CONFIRMED in str(lmmcheck.audit(path, formula, reported={"covariance": covariance}))


@pytest.mark.parametrize("names", [["(Intercept)", "arma", "armc"], ["armc"]])
def test_reference_level_of_another_locale_is_taken_from_the_names(names):
    """In the C locale "B" comes before "a"."""
    means = FRAME.groupby("arm").y.mean()
    coef = {
        "(Intercept)": means["B"],
        **{f"arm{level}": means[level] - means["B"] for level in "ac"},
    }
    record = {"coef": {name: coef[name] for name in names}}

    result = lmmcheck.audit(FRAME, "y ~ arm", "lmmcheck", reported=record)

    assert "The fits of reported and lmmcheck are confirmed." in str(result)
    assert result.optimum["coef"] == pytest.approx(coef)


def test_backend_is_judged_under_its_own_reference_level():
    def fit_in_c_locale(request):
        frame = pd.DataFrame(request["data"])
        return lmmcheck.fit(request["formula"], frame, factors={"arm": list("Bac")}).to_dict()

    result = lmmcheck.audit(FRAME, "y ~ arm * t + (1 | id)", fit_in_c_locale)

    assert "is confirmed." in str(result)


def test_random_effects_have_their_own_reference_level():
    frame = FRAME.assign(half=np.where(FRAME.t > 1, "Late", "early"))
    formula = "y ~ t + (half | id)"
    record = lmmcheck.fit(formula, frame, factors={"half": ["Late", "early"]}).to_dict()
    listing = {key: record[key] for key in ("loglik", "se", "sigma2", "random")}

    assert record["random"]["id"]["terms"] == ["(Intercept)", "halfearly"]
    assert CONFIRMED in str(lmmcheck.audit(frame, formula, reported=listing))


def test_backend_with_wrong_standard_errors_fails_on_a_boundary_too():
    def divide_errors(request):
        record = lmmcheck.fit(request["formula"], pd.DataFrame(request["data"])).to_dict()
        errors = {name: se / 10 for name, se in record["se"].items()}
        return {key: record[key] for key in ("coef", "sigma2", "random")} | {"se": errors}

    centred = FRAME.assign(y=FRAME.y - FRAME.groupby("id").y.transform("mean"))

    for frame in (FRAME, centred):
        assert list_failures(lmmcheck.audit(frame, "y ~ x + (1 | id)", divide_errors)) == ["se"]


@pytest.mark.parametrize(
    ("fields", "name"),
    [
        ({"icc": {"id": {"share": 0.99}}}, "icc"),
        ({"t_tests": {"x": {"df": 3}}}, "t_tests"),
        ({"intervals": {"sigma2": [0.001, 999.0]}}, "intervals"),
        ({"kenward_roger": {"se": {"x": 9.9}}}, "kenward_roger"),  # which ML does not have
        ({"blups": {"item": {"i1": {"(Intercept)": 9.9}}}}, "blups"),
        ({"residual_params": {"rho": 0.5}}, "residual_params"),
    ],
)
def test_number_that_was_not_checked_is_named_in_the_verdict(fields, name):
    options = {"formula": "y ~ x + (1 | id)", "data": FRAME, "method": "ML"}
    record = {"coef": lmmcheck.fit(**options).coef}

    result = lmmcheck.audit(**options, reported=record | fields)

    assert f"not checked in {name}." in get_text(result)
    assert "confirmed" not in str(result)
    assert list(result.to_dict()["unchecked"]["reported"]) == [name]


@pytest.mark.parametrize("changes", [{}, {"t": "2.70"}, {"p": "0.0400"}])
def test_typed_t_test_is_checked_within_its_rounding(changes):
    test = {"estimate": "0.50", "se": "0.20", "df": "20.5", "t": "2.44", "p": "0.0239"}
    listing = {"t_tests": {"x": test | changes}}

    result = lmmcheck.audit(FRAME, "y ~ x + (1 | id)", reported=listing)

    assert list_failures(result) == (["t_tests"] if changes else [])


@pytest.mark.parametrize(
    ("fields", "check_name"),
    [
        ({"aic": "99999.793"}, "estimates"),
        ({"minus2_loglik": "true", "aic": "99999.793"}, "aic"),
        ({"ddfm": "satterthwaite", "type3": {"x": [1, 3, "1.07"]}}, "estimates"),
    ],
)
def test_criteria_and_f_tests_are_checked_without_variances(fields, check_name):
    formula = "y ~ x + (1 | id)"
    if "minus2_loglik" in fields:
        fields = fields | {"minus2_loglik": -2 * lmmcheck.fit(formula, FRAME).loglik}

    assert list_failures(lmmcheck.audit(FRAME, formula, reported=fields)) == [check_name]


@pytest.mark.parametrize("label", ["t(arm) c", "t([arm=c])", "t*arm c", "c.arm#c.t"])
def test_nested_effect_is_read_in_each_spelling(label):
    rows = FRAME[FRAME.arm == "c"]
    listing = {"solution": {label: np.polyfit(rows.t, rows.y, 1)[0]}}

    assert CONFIRMED in str(lmmcheck.audit(FRAME, "y ~ arm + arm:t", reported=listing))


def test_covariance_of_visits_that_share_no_subject_is_not_checked():
    is_even = FRAME.id.str[1:].astype(int) % 2 == 0
    options = {"data": FRAME[FRAME.t != np.where(is_even, 0, 2)].query("t < 3"), "formula": "y ~ 1"}
    record = lmmcheck.fit(**options, residual="un(visit | id)").to_dict()
    listing = {key: record[key] for key in ("residual", "loglik", "aic", "se", "residual_params")}

    assert CONFIRMED in str(lmmcheck.audit(**options, reported=listing))
    cov = listing["residual_params"]["cov"]
    cov[0][2] = cov[2][0] = 99.0
    result = lmmcheck.audit(**options, reported=listing)
    assert result.ok
    assert "not checked in residual_params.cov.0.2" in get_text(result)


def fit_gls(x, y, v):
    """The REML deviance, the coefficients and their SEs."""
    precision = x.T @ np.linalg.solve(v, x)
    coef = np.linalg.solve(precision, x.T @ np.linalg.solve(v, y))
    residuals = y - x @ coef
    deviance = (len(y) - len(coef)) * np.log(2 * np.pi) + residuals @ np.linalg.solve(v, residuals)
    deviance += np.linalg.slogdet(v)[1] + np.linalg.slogdet(precision)[1]
    return deviance, coef, np.sqrt(np.linalg.inv(precision).diagonal())


def test_slope_variance_of_zero_beside_a_covariance_is_confirmed():
    """As SAS ends, with only the diagonal of G bounded."""
    rng = np.random.default_rng(4)
    subject, t = np.divmod(np.delete(np.arange(60), [3, 7, 18, 19]), 4)
    y = 2 * rng.normal(size=15)[subject] + t + rng.normal(size=len(t))
    x, frame = np.column_stack([np.ones(len(t)), t]), pd.DataFrame({"id": subject, "t": t, "y": y})

    def evaluate_deviance(theta):
        v = x @ np.array([theta[:2], theta[1:3]]) @ x.T * np.equal.outer(subject, subject)
        return fit_gls(x, y, v + theta[3] * np.eye(len(y)))

    bounds = [(2, 9), (-0.25, 0.25), (0, 1), (0.6, 2)]
    theta = minimize(
        lambda theta: evaluate_deviance(theta)[0], [4, 0, 0.1, 1], bounds=bounds, tol=1e-13
    ).x
    deviance, coef, se = evaluate_deviance(theta)
    g = {"UN(1,1)": f"{theta[0]:.4f}", "UN(2,1)": f"{theta[1]:.4f}", "UN(2,2)": "0"}
    covariance = {"Residual": f"{theta[3]:.4f}", "id": g}
    solution = {
        name: [f"{coef[i]:.4f}", f"{se[i]:.4f}"] for i, name in enumerate(["Intercept", "t"])
    }
    listing = {"minus2_loglik": f"{deviance:.1f}", "solution": solution}

    def run_audit(**fields):
        return lmmcheck.audit(frame, "y ~ t + (t | id)", reported=fields)

    assert theta[2] == 0 < abs(theta[1]) < 0.25
    assert CONFIRMED in str(run_audit(**listing, covariance=covariance))
    assert not list_failures(run_audit(**listing))
    assert not run_audit(covariance=covariance, software="lme4").ok
    moved_g = g | {"UN(2,1)": f"{theta[1] - np.sign(theta[1]) * 0.2:.4f}"}
    assert "optimum" in list_failures(run_audit(covariance=covariance | {"id": moved_g}))


@pytest.fixture
def missed_maximum(monkeypatch):
    """Data with two maxima, an engine that ends on the lower one, and the higher one's record."""
    rng, g = np.random.default_rng(1), np.repeat(np.arange(8), 5)
    between = rng.normal(size=8)[g]
    x = np.column_stack([np.ones(40), between + 0.25 * rng.normal(size=40)])
    y = 15 * between + rng.normal(size=40)

    def evaluate_deviance(log_ratio):
        v = np.eye(40) + np.exp(log_ratio) * np.equal.outer(g, g)
        residuals = y - x @ fit_gls(x, y, v)[1]
        sigma2 = residuals @ np.linalg.solve(v, residuals) / 38
        return *fit_gls(x, y, sigma2 * v), sigma2

    def stop_at_zero(model, method):
        variances = Variances((np.zeros((1, 1)),), np.array([evaluate_deviance(-50)[3]]))
        return FixedVarianceFitter(model, method).fit_at(variances).batch

    monkeypatch.setattr(estimation, "fit_batch", stop_at_zero)
    log_ratio = minimize_scalar(
        lambda value: evaluate_deviance(value)[0], bounds=(3, 9), method="bounded"
    ).x
    deviance, coef, se, sigma2 = evaluate_deviance(log_ratio)
    assert evaluate_deviance(-3)[0] > evaluate_deviance(-50)[0] > deviance + 10
    names = ["(Intercept)", "x"]
    record = {
        "loglik": -deviance / 2,
        "coef": dict(zip(names, coef, strict=True)),
        "se": dict(zip(names, se, strict=True)),
        "sigma2": sigma2,
        "random": {"g": {"terms": names[:1], "cov": [[sigma2 * np.exp(log_ratio)]]}},
    }
    return pd.DataFrame({"g": g, "x": x[:, 1], "y": y}), record


@pytest.mark.parametrize(
    "fields", [("loglik", "coef", "se", "sigma2", "random"), ("loglik", "coef")]
)
def test_higher_likelihood_than_the_engines_becomes_the_optimum(missed_maximum, fields):
    frame, record = missed_maximum

    result = lmmcheck.audit(frame, "y ~ x + (1 | g)", reported={key: record[key] for key in fields})

    assert CONFIRMED in str(result)
    assert result.optimum["loglik"] == pytest.approx(record["loglik"], abs=1e-6)
    assert result.optimum["coef"] == pytest.approx(record["coef"], abs=1e-4)


def test_likelihood_that_the_variances_do_not_give_fails(missed_maximum):
    frame, record = missed_maximum

    result = lmmcheck.audit(frame, "y ~ x + (1 | g)", reported=record | {"loglik": "0.000"})

    assert list_failures(result) == ["loglik"]


def test_higher_likelihood_without_variances_fails_only_if_it_is_impossible():
    formula = "y ~ t + (1 | id) + (1 | item)"
    loglik = lmmcheck.fit(formula, FRAME).loglik

    possible, impossible = (
        lmmcheck.audit(FRAME, formula, reported={"loglik": loglik + gain}) for gain in (1, 100)
    )

    assert "The reported fit is not checked in loglik." in str(possible)
    assert (possible.ok, list_failures(possible)) == (False, [])
    assert list_failures(impossible) == ["estimates"]
