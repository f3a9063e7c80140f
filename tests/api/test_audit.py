import json
from dataclasses import replace

import numpy as np
import pytest

import lmmcheck
from backend_cases import build_test_case
from lmmcheck.backends import Case
from lmmcheck.cli import main

FORMULA = "y ~ x * k + (x | g)"
FRAME = build_test_case(FORMULA).to_frame()
FIT = lmmcheck.fit(FORMULA, FRAME).to_dict()
ENGINE = lmmcheck.open_backend("lmmcheck")


def get_statuses(result):
    return {check.property: check.status for check in result.checks if check.status != "skip"}


def round_as_printed(value, digits):
    if isinstance(value, dict):
        return {key: round_as_printed(item, digits) for key, item in value.items()}
    if isinstance(value, list):
        return [round_as_printed(item, digits) for item in value]
    return f"{value:.{digits - 1}e}" if isinstance(value, float) else value


def fit_by_ml_instead(request):
    return ENGINE.fit(replace(Case.from_request(request), method="ML"))


def shrink_standard_errors(request):
    fit = ENGINE.fit(Case.from_request(request), ())
    return fit | {"se": {name: 0.9 * se for name, se in fit["se"].items()}}


def test_backends_are_checked_side_by_side(reference):
    result = lmmcheck.audit(FRAME, FORMULA, ["lmmcheck", fit_by_ml_instead, shrink_standard_errors])

    defects = {(c.backend, c.property) for c in result.checks if c.status not in ("pass", "skip")}
    assert result.to_dict()["reference"] == reference
    assert not result.ok
    assert {("fit_by_ml_instead", "loglik"), ("shrink_standard_errors", "se")} <= defects
    assert not {fault for fault in defects if fault[0] == "lmmcheck"}
    assert ("shrink_standard_errors", "loglik") not in defects


@pytest.mark.parametrize("digits", [2, 3, 5])
def test_a_right_fit_passes_however_coarsely_it_was_printed(digits, reference):
    fields = "loglik", "coef", "se", "sigma2", "random", "satterthwaite_df"
    typed = round_as_printed({field: FIT[field] for field in fields}, digits)

    verdicts = get_statuses(lmmcheck.audit(FRAME, FORMULA, reported=typed))

    assert set(verdicts.values()) == {"pass"}
    assert {"loglik", "coef", "se", "variances", "satterthwaite_df"} <= verdicts.keys()


def test_rounding_is_allowed_for_on_both_sides_of_a_sharp_peak():
    """ρ per unit of time is near 1, and is printed half a step below its peak."""
    model = {"data": FRAME, "formula": "y ~ x"}
    rho = lmmcheck.fit(**model, residual="car1(t | unit)").to_dict()["residual_params"]["rho"]
    model["data"] = FRAME.assign(t=FRAME.t * np.log(rho) / np.log(0.999745))
    fit = lmmcheck.fit(**model, residual="car1(t | unit)").to_dict()
    typed = {"loglik": fit["loglik"], "sigma2": fit["sigma2"], "residual_params": {"rho": "0.9997"}}

    assert lmmcheck.audit(**model, reported=typed, residual="car1(t | unit)").ok


def test_trailing_zeros_say_how_many_digits_were_printed(reference):
    rounded = f"{FIT['loglik']:.0f}"
    assert 0.06 < abs(float(rounded) - FIT["loglik"]) < 0.5

    assert lmmcheck.audit(FRAME, FORMULA, reported={"loglik": rounded}).ok
    assert not lmmcheck.audit(FRAME, FORMULA, reported={"loglik": f"{rounded}.000"}).ok


@pytest.mark.parametrize("field", ["loglik", "coef", "se", "sigma2", "random", "satterthwaite_df"])
def test_any_one_field_is_checked_on_its_own(field, reference):
    other = lmmcheck.fit(FORMULA, FRAME[:80].assign(y=1.5 * FRAME.y)).to_dict()

    assert lmmcheck.audit(FRAME, FORMULA, reported={field: FIT[field]}).ok
    wrong = lmmcheck.audit(FRAME, FORMULA, reported={field: other[field]})
    assert "fail" in get_statuses(wrong).values()


def test_the_whole_record_of_a_fit_passes_and_states_its_own_model(reference):
    model = {"method": "ML", "residual": "ar1(t | unit)", "weights": "w"}
    record = lmmcheck.fit("y ~ x + f", FRAME, **model).to_dict()

    assert set(get_statuses(lmmcheck.audit(FRAME, "y ~ x + f", reported=record)).values()) == {
        "pass"
    }


G = np.array(FIT["random"]["g"]["cov"])
SD = np.sqrt(G.diagonal())
STYLES = {
    "SAS": (
        ["Intercept", "x", "k 10", "x*k 10"],
        {"g": {"UN(1,1)": G[0, 0], "UN(2,1)": G[1, 0], "UN(2,2)": G[1, 1]}},
        {"Residual": FIT["sigma2"]},
    ),
    "SPSS": (
        ["Intercept", "x", "[k=10]", "[k=10] * x"],
        {"g": {"UN (1,1)": G[0, 0], "UN (2,1)": G[1, 0], "UN (2,2)": G[1, 1]}},
        {"Residual": FIT["sigma2"]},
    ),
    "Stata": (
        ["_cons", "x", "10.k", "10.k#c.x"],
        {"g": {"corr(x,_cons)": G[1, 0] / SD.prod(), "sd(x)": SD[1], "sd(_cons)": SD[0]}},
        {"sd(Residual)": FIT["sigma2"] ** 0.5},
    ),
}


@pytest.mark.parametrize("style", STYLES)
def test_each_programs_own_labels_are_understood(style):
    labels, random, residual = STYLES[style]
    rows = zip(FIT["coef"].values(), FIT["se"].values(), strict=True)
    typed = {"solution": dict(zip(labels, map(list, rows), strict=True))}

    result = lmmcheck.audit(
        FRAME, FORMULA, reported=round_as_printed(typed | {"covariance": random | residual}, 3)
    )

    check_names = "names", "variances", "coef", "se", "optimum", "estimates"
    assert get_statuses(result) == dict.fromkeys(check_names, "pass")


def test_a_mistyped_standard_error_fails_on_a_boundary_too():
    data = FRAME.assign(y=FRAME.y - FRAME.groupby("k", observed=True).y.transform("mean"))
    fit = lmmcheck.fit("y ~ 1 + (1 | k)", data)
    covariance = {"k": {"Intercept": 0}, "Residual": fit.to_dict()["sigma2"]}
    typed = {"covariance": covariance, "solution": {"_cons": [0, 1.01 * fit.se["(Intercept)"]]}}

    result = lmmcheck.audit(data, "y ~ 1 + (1 | k)", reported=typed)

    assert get_statuses(result)["se"] == "fail"


def test_the_last_level_as_reference_leaves_the_steps_of_time_alone():
    frame = FRAME.assign(
        visit=FRAME.visit.cat.reorder_categories(["end", "start", "early", "late"])
    )
    fit = lmmcheck.fit("y ~ visit", frame, residual="ar1(t | unit)")
    typed = {"reference": "last", "coef": fit.coef, "loglik": fit.loglik}

    result = lmmcheck.audit(FRAME, "y ~ visit", reported=typed, residual="ar1(visit | unit)")

    assert set(get_statuses(result).values()) == {"pass"}


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ({"logLik": -1.5}, "Did you mean 'loglik'"),
        ({"software": "SAS"}, "has no numbers"),
        ({"coef": {"x": "1,5"}}, "coef.x has to be a number"),
        ({"se": {"z": 1.5}}, "no coefficient 'z'"),
        ({"solution": {"k 2": [0], "k 10": [1.5]}}, "'2' is the reference level of k"),
        ({"solution": {"Intercept": 1.5, "_cons": 1.5}}, "given twice"),
        ({"solution": {"x": [1.5, 0.2, 11]}}, "ddfm: To have df checked"),
        ({"solution": {"x": [1, 2, 3, 4]}}, r"the numbers \[estimate, se, df\]"),
        ({"loglik": -1.5, "minus2_loglik": 3.0}, "loglik is given twice"),
        ({"covariance": {"AR(1)": 0.5}}, "not a parameter of this model's residuals"),
        ({"covariance": {"G": {"x": 0.5}}}, "no grouping factor 'G'"),
        ({"covariance": {"g": {"x": 0.5}}}, r"variance of \(Intercept\) is missing"),
        ({"covariance": {"g": {"x": 0.5, "_cons": 0.5}}}, r"covariance of \(Intercept\) and x"),
        ({"ddfm": "satterthwaite", "type3": {"z": [1, 2, 3]}}, "no term 'z'"),
    ],
)
def test_a_slip_in_the_typed_numbers_is_refused_with_its_cause(typed, words):
    with pytest.raises(lmmcheck.InputError, match=words):
        lmmcheck.audit(FRAME, FORMULA, reported=typed)


def test_an_audit_that_could_check_nothing_is_no_success():
    assert not lmmcheck.audit(FRAME, FORMULA, lambda _: {"unsupported": "no"}).ok


@pytest.mark.parametrize(("shift", "status"), [(0, 0), (1, 1)])
def test_the_command_reads_a_typed_file_and_exits_with_the_verdict(shift, status, tmp_path, capsys):
    FRAME.to_csv(data := tmp_path / "data.csv", index=False)
    (typed := tmp_path / "sas.toml").write_text(f"minus2_loglik = {shift - 2 * FIT['loglik']:.1f}")

    arguments = [str(data), FORMULA, "--factor", "k", "--reported", str(typed), "--json"]
    assert main(["audit", *arguments, "--out", str(tmp_path / "out")]) == status

    checks = json.loads(capsys.readouterr().out)["checks"]
    assert {c["status"] for c in checks if c["examples"]} == {"fail" if shift else "pass"}
    assert (tmp_path / "out" / "report.html").exists()


def test_the_list_of_backends_says_how_to_get_a_missing_one(capsys):
    assert main(["backends", "--rscript", "/no/Rscript", "--json"]) == 0

    entries = {entry["name"]: entry for entry in json.loads(capsys.readouterr().out)["backends"]}
    assert entries["statsmodels"]["version"].startswith("statsmodels 0.")
    assert not entries["lme4"]["installed"]
    assert "Install R" in entries["lme4"]["remedy"]
