"""`lmmcheck.fit` against established software, and on the data where such software has defects."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lmmcheck

# The cases have to be named before any fixture runs. Without the directory, one test skips visibly.
_REFERENCE_DIRECTORY = Path(os.environ.get("LMMCHECK_REFERENCE") or "/no/such/directory")
REFERENCES = sorted(path.stem for path in _REFERENCE_DIRECTORY.glob("*.json")) or ["all"]
DEFECT_CASES = sorted(
    path.parent.name for path in _REFERENCE_DIRECTORY.parent.glob("faults/*/case.json")
) or ["all"]

LOGLIK, COEF_IN_SE, VARIANCE, VARIANCE_IF_SINGULAR, DF = 1e-6, 1e-4, 1e-4, 1e-3, 1e-3


def fit_case(case, data, **options):
    residual = case["residual"] or {}
    structure = residual.get("correlation") and (
        f"{residual['correlation']}({residual['time'] or 1} | {residual['group']})"
    )
    model = case["method"], case["weights"], structure, residual.get("variance_by")
    return lmmcheck.fit(case["formula"], data, *model, **options)


def assert_relative(actual, expected, tolerance):
    if isinstance(expected, dict):
        assert list(actual) == list(expected)
    assert actual == pytest.approx(expected, rel=tolerance, abs=0)


def assert_coefficients(actual, expected, se):
    assert list(actual) == list(expected)
    for name, value in expected.items():
        assert actual[name] == pytest.approx(value, abs=COEF_IN_SE * se[name], rel=0)


def assert_covariance(actual, expected, tolerance):
    """Relative to the product of the two SDs, so a zero variance has to be zero."""
    sd = np.sqrt(np.diag(expected))
    assert (abs(np.array(actual) - expected) <= tolerance * np.outer(sd, sd)).all(), (
        actual,
        expected,
    )


def assert_f_tests(fit, record, expected, tolerance):
    assert list(record) == list(expected)
    for term, test in expected.items():
        assert record[term]["num_df"] == test["num_df"]
        assert np.array(record[term]["L"]) == pytest.approx(np.array(test["L"]), abs=1e-6)
        for method in filter(test.get, ["satterthwaite", "kenward_roger"]):
            for actual in (record[term][method], vars(fit.f_test(test["L"], df=method))):
                assert_relative(actual["F"], test[method]["F"], tolerance)
                assert_relative(actual["den_df"], test[method]["den_df"], DF)
                assert np.log(actual["p"]) == pytest.approx(np.log(test[method]["p"]), rel=DF)


@pytest.mark.parametrize("name", REFERENCES)
def test_fit_agrees_with_the_reference(reference_directory, name):
    case = json.loads((reference_directory / f"{name}.json").read_text(encoding="utf-8"))
    cluster = case["cr2"] and case["cr2"]["cluster"]

    fit = fit_case(
        case, reference_directory / case["data"], factors=case["factors"], cluster=cluster
    )
    record = fit.to_dict()

    tolerance = VARIANCE_IF_SINGULAR if case["singular"] else VARIANCE
    assert record["converged"]
    for field in ("n_obs", "n_params", "singular"):
        assert record[field] == case[field]
    assert record["loglik"] == pytest.approx(case["loglik"], abs=LOGLIK, rel=0)
    assert record["aic"] == pytest.approx(case["aic"], abs=2 * LOGLIK, rel=0)
    assert_coefficients(record["coef"], case["coef"], case["se"])
    assert_relative(record["se"], case["se"], tolerance)
    assert_relative(record["sigma2"], case["sigma2"], tolerance)

    assert record["random"].keys() == case["random"].keys()
    for group, term in case["random"].items():
        assert record["random"][group]["terms"] == term["terms"]
        assert_covariance(record["random"][group]["cov"], term["cov"], tolerance)
    assert record["residual_params"].keys() == case["residual_params"].keys()
    assert record["residual_params"].get("levels") == case["residual_params"].pop("levels", None)
    for field, expected in case["residual_params"].items():
        check = assert_covariance if field == "cov" else assert_relative
        check(record["residual_params"][field], expected, tolerance)

    if case["satterthwaite_df"]:
        assert_relative(record["satterthwaite_df"], case["satterthwaite_df"], DF)
    if adjusted := case["kenward_roger"]:
        assert ("observed" in record["kenward_roger"]["variant"]) == ("mmrm" in adjusted["variant"])
        assert_relative(record["kenward_roger"]["se"], adjusted["se"], tolerance)
        assert_relative(record["kenward_roger"]["df"], adjusted["df"], DF)
    if case["f_tests"]:
        assert_f_tests(fit, record["f_tests"], case["f_tests"], tolerance)
    if cr2 := case["cr2"]:
        assert_coefficients(record["cr2"]["coef"], cr2["coef"], cr2["se"])
        assert_relative(record["cr2"]["se"], cr2["se"], VARIANCE)
        assert_relative(record["cr2"]["df"], cr2["df"], DF)
    for group, levels in (case["blups"] or {}).items():
        assert list(record["blups"][group])[: len(levels)] == list(levels)
        term = case["random"][group]
        sd = dict(zip(term["terms"], np.sqrt(np.diag(term["cov"])), strict=True))
        for level, effects in levels.items():
            assert_coefficients(record["blups"][group][level], effects, sd)


def compute_denominator_df(case, data, levels):
    frame = pd.read_csv(data).astype({"f": pd.CategoricalDtype(levels)})
    return fit_case(case, frame).to_dict()["f_tests"]["f"]["satterthwaite"]["den_df"]


@pytest.mark.parametrize("name", DEFECT_CASES)
def test_fit_is_correct_where_other_software_is_not(reference_directory, name):
    directory = reference_directory.parent / "faults" / name
    case = json.loads((directory / "case.json").read_text(encoding="utf-8"))
    data = directory / "data.csv"

    record = fit_case(case, data).to_dict()

    se = list(record["se"].values())
    relative = {
        "n_obs": (lambda: record["n_obs"], 0),
        "se": (lambda: se, VARIANCE),
        "sigma2": (lambda: record["sigma2"], VARIANCE),
        "var_g": (lambda: record["random"]["g"]["cov"][0][0], VARIANCE),
        "var_slope": (lambda: record["random"]["g"]["cov"][1][1], VARIANCE),
        "se_slope": (lambda: record["se"]["t"], VARIANCE),
        "se_trt": (lambda: record["kenward_roger"]["se"]["trt"], VARIANCE),
        "df_trt": (lambda: record["kenward_roger"]["df"]["trt"], DF),
        "satterthwaite_df": (lambda: list(record["satterthwaite_df"].values()), DF),
        "ddf_ref_a": (lambda: compute_denominator_df(case, data, ["a", "b", "c"]), DF),
        "ddf_ref_b": (lambda: compute_denominator_df(case, data, ["b", "a", "c"]), DF),
    }
    assert record["converged"]
    for field, expected_value in case["right"].items():
        if field == "loglik":
            assert record["loglik"] == pytest.approx(expected_value, abs=LOGLIK, rel=0)
        elif field == "coef":
            expected = dict(zip(record["coef"], expected_value, strict=True))
            assert_coefficients(record["coef"], expected, record["se"])
        else:
            actual, tolerance = relative[field]
            assert_relative(actual(), expected_value, tolerance)
