"""Each adapter specifies the requested model, and parses the package's result correctly."""

import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from backend_cases import build_test_case, rename_levels, require_backend, with_missing
from lmmcheck.backends import open_backend
from lmmcheck.validation import ReferenceSolution, check_fit

PACKAGES = {"s": "statsmodels", "l": "lme4", "n": "nlme", "g": "glmmTMB", "m": "mmrm"}
INJECTION_LABELS = ['"); stop("ran', "'); exit(3) #", "a\\b\n`c`"]
SPECIAL_GROUP_LABELS = ["NA", "", "None", "体重", "é😀", "a:b", "a/b", " 1", "1", "01", "nan", "a]"]


def build_special_name_case(formula, **model):
    case = rename_levels(
        rename_levels(build_test_case(formula, **model), "f", INJECTION_LABELS),
        "g",
        SPECIAL_GROUP_LABELS,
    )
    names = {"y": "body weight", "x": "class", "f": "体重", "g": "Sepal.Length", "t": "if"}
    return replace(
        case,
        data={names.get(name, name): values for name, values in case.data.items()},
        factors={names.get(name, name): levels for name, levels in case.factors.items()},
    )


def build_incomplete_case(formula, **model):
    case = with_missing(with_missing(build_test_case(formula, **model), "y", {0, 5}), "f", {1, 5})
    case = with_missing(with_missing(case, "unit", {7}), "x", {9})
    unused = {name: ("unused", *case.factors[name]) for name in ("f", "unit", "visit")}
    return replace(case, factors={**case.factors, **unused})


def build_time_gap_case(formula, **model):
    case = build_test_case(formula, **model)
    return case.with_column("t", np.array([-1, 0, 2, 3])[case.column("t").astype(int)])


# Each case, and the initials of the packages that support it.
CASES = {
    "slope": (build_test_case("y ~ x * f + (x | g)", alpha=0.1), "slng"),
    "ml": (build_test_case("y ~ 0 + f + f:x + (1 | n)", method="ML"), "slng"),
    "term order": (build_test_case("y ~ (1 | g) + k:x + t + k + x - t"), "slng"),
    "uncorrelated": (build_test_case("y ~ x + (x || g)"), "slng"),
    "factor slope": (build_test_case("y ~ x + (0 + k | g) + (0 + x | g)"), "slng"),
    "three levels": (build_test_case("y ~ x + (1 | g/h/k)"), "slng"),
    "unique ids": (build_test_case("y ~ x + (1 | unit) + (1 | g)"), "slng"),
    "cells": (build_test_case("y ~ x + (1 | g:h)"), "slng"),
    "inner slope": (build_test_case("y ~ x + (1 | g) + (x || g:h)"), "slng"),
    "inner matrix": (build_test_case("y ~ x + (1 | g) + (x | unit)"), "lng"),
    "crossed": (build_test_case("y ~ x + (1 | g) + (1 | c)"), "slg"),
    "no fixed effects": (build_test_case("y ~ 0 + (1 | g)"), "lg"),
    "computed": (build_test_case("I(y/2) ~ center(x, g) + factor(t) + I(x > 0) + (1 | g)"), "slng"),
    "offset": (build_test_case("y ~ x + offset(2 * t) + (1 | g)"), "lg"),
    "weights": (build_test_case("y ~ x + (1 | g)", weights="w", method="ML"), "ln"),
    "special names": (
        build_special_name_case("`body weight` ~ class + 体重 + `if` + (1 | Sepal.Length/h)"),
        "slng",
    ),
    "missing": (build_incomplete_case("y ~ x + f + (1 | g) + (1 | unit)"), "slng"),
    "cs": (build_incomplete_case("y ~ x + f", residual="cs(1 | unit)"), "nm"),
    "csh": (build_test_case("y ~ x", residual="cs(1 | g:h)", variance_by="visit"), "ngm"),
    "ar1": (build_test_case("y ~ x + f", residual="ar1(visit | unit)", method="ML"), "ngm"),
    "ar1 with a gap": (build_time_gap_case("y ~ x", residual="ar1(t | unit)"), "nm"),
    "ar1h": (
        build_test_case("y ~ x", residual="ar1(t | unit)", variance_by="t", weights="w"),
        "nm",
    ),
    "ar1 within": (build_test_case("y ~ x + (1 | g)", residual="ar1(t | unit)", method="ML"), "ng"),
    "car1": (build_time_gap_case("y ~ x", residual="car1(I(t/3) | unit)", method="ML"), "ngm"),
    "un": (build_incomplete_case("y ~ x + f", residual="un(visit | unit)", method="ML"), "ngm"),
    "strata": (
        build_special_name_case("`body weight` ~ class + (1 | unit)", variance_by="体重"),
        "ng",
    ),
}
# glmmTMB drops the level that has no rows. test_published_fits.py tests that defect.
PACKAGE_DEFECTS = {("ar1 with a gap", "glmmTMB")}


@pytest.mark.parametrize("title", CASES)
@pytest.mark.parametrize("initial", PACKAGES)
def test_a_package_agrees_with_the_oracle_or_reports_the_model_as_unsupported(initial, title):
    case, supporting_initials = CASES[title]
    record = require_backend(PACKAGES[initial]).fit(case)

    if initial not in supporting_initials:
        assert "unsupported" in record or (title, PACKAGES[initial]) in PACKAGE_DEFECTS
        return
    assert "coef" in record, record
    # A package's report of non-convergence must not hide a defect in the adapter.
    verdicts = check_fit(ReferenceSolution(case), record | {"converged": True}, search=False)
    stops_early = (title, record["version"][:16]) == ("slope", "statsmodels 0.14")  # its defect
    if not record["converged"] or stops_early:
        del verdicts["optimum"], verdicts["estimates"], verdicts["se"], verdicts["vcov"]
    assert {
        key: verdict.diagnosis for key, verdict in verdicts.items() if verdict.status == "fail"
    } == {}
    checked = {"names", "n_obs", "variances", "loglik", "optimum"}
    checked |= {"blups"} if case.spec.formula.random else set()
    checked |= {"coef", "se", "vcov"} if record["coef"] else set()
    assert not checked & {field for field, verdict in verdicts.items() if verdict.status == "skip"}


@pytest.mark.parametrize(
    ("name", "title", "optional_fields"),
    [
        ("lmmcheck", "slope", {"satterthwaite_df", "kenward_roger", "f_tests", "blups"}),
        ("statsmodels", "slope", {"blups"}),
        ("lme4", "slope", {"satterthwaite_df", "kenward_roger", "f_tests", "blups"}),
        ("nlme", "slope", {"f_tests", "blups"}),
        ("glmmTMB", "slope", {"blups"}),
        ("mmrm", "cs", {"satterthwaite_df", "kenward_roger", "f_tests"}),
    ],
)
def test_optional_fields_are_returned_only_on_request(name, title, optional_fields):
    backend, case = require_backend(name), CASES[title][0]

    assert optional_fields | {"intervals", "t_tests"} <= backend.fit(case).keys()
    assert not optional_fields & backend.fit(case, wanted=()).keys()


@pytest.mark.parametrize(("name", "title"), [("lme4", "slope"), ("mmrm", "cs")])
def test_a_hypothesis_of_the_case_replaces_the_type_three_tests(name, title):
    case = CASES[title][0]
    row = (0, 1, -1, 0, 0, 0)[: len(case.build_model_matrices().names)]
    case = replace(case, hypotheses={"custom": (row,)})

    actual, expected = (
        require_backend(backend_name).fit(case)["f_tests"] for backend_name in (name, "lmmcheck")
    )

    assert list(actual) == list(expected) == ["custom"]
    for method in ("satterthwaite", "kenward_roger"):
        for field in ("F", "den_df", "p"):
            expected_value = expected["custom"][method][field]
            assert actual["custom"][method][field] == pytest.approx(expected_value, rel=2e-3)


def test_hypotheses_follow_an_interaction_that_the_package_writes_in_reverse_order():
    case = build_test_case("y ~ x:f + f + x", residual="cs(1 | g)")

    verdicts = check_fit(ReferenceSolution(case), require_backend("mmrm").fit(case), search=False)

    assert verdicts["f_tests"].status in ("pass", "imprecise")


def test_numbers_round_trip_through_r_exactly():
    numbers = [0.1 + 0.2, 1 / 3, 2.0, 7.0]
    code = "fit <- gls(y ~ 1, d); fit$coefficients[1] <- d$y[1]"

    response = require_backend("nlme").send_request(
        {"code": code, "data": {"y": {"numbers": numbers}}}
    )

    assert response["coef"]["(Intercept)"] == 0.1 + 0.2 != 0.3


def test_a_package_error_does_not_affect_the_next_fit():
    backend, case = require_backend("lme4"), build_test_case("y ~ x + (1 | x)")

    assert "number of levels of each grouping factor" in backend.fit(case)["error"]
    assert backend.fit(CASES["cells"][0])["converged"]


@pytest.mark.parametrize(
    ("name", "title"),
    [
        ("lmmcheck", "special names"),
        *[("statsmodels", "missing"), ("nlme", "un"), ("glmmTMB", "computed"), ("mmrm", "cs")],
    ],
)
def test_a_script_prints_the_same_fit_from_the_csv(name, title, tmp_path):
    backend, case = require_backend(name), CASES[title][0]
    suffix, text = backend.script(case, "data.csv")
    (tmp_path / "data.csv").write_text(case.to_csv(), encoding="utf-8")
    script = tmp_path / f"script{suffix}"
    script.write_text(text, encoding="utf-8")
    program = backend.program.command[0] if suffix == ".R" else sys.executable

    completed_process = subprocess.run(
        [program, script], cwd=tmp_path, capture_output=True, text=True
    )

    assert completed_process.returncode == 0, completed_process.stderr
    assert name == "lmmcheck" or "lmmcheck" not in text
    printed = np.array(re.findall(r"-\d+\.\d+", completed_process.stdout), dtype=float)
    tolerance = 1e-2 if name == "lmmcheck" else 1e-6
    assert abs(printed - backend.fit(case, ())["loglik"]).min() < tolerance


def test_a_missing_r_raises_with_installation_advice():
    with pytest.raises(ValueError, match=r"no program '/no/Rscript'\. Install R, or give the path"):
        open_backend("lme4", rscript="/no/Rscript")
