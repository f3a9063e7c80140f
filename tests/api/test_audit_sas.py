"""Listings of SAS PROC MIXED, typed as they were printed."""

import json
import os
from pathlib import Path

import pytest

import lmmcheck

_FILE = Path(os.environ.get("LMMCHECK_REFERENCE") or "/no/such/folder") / "sas/proc_mixed_fev.json"
LISTINGS = json.loads(_FILE.read_text()) if _FILE.exists() else {}
# One of each structure and of each kind of df. LMMCHECK_ALL_LISTINGS takes the rest too.
SELECTED_LISTINGS = [
    "mean_sp_exp_ml",
    "mean_cs_reml",
    "arm_ar1h_kr",
    "arm_csh_krlinear",
    "full_un_reml",
]
STRUCTURES = {
    "CS": ("cs(1 | USUBJID)", None),
    "CSH": ("cs(1 | USUBJID)", "AVISIT"),
    "AR(1)": ("ar1(VISITN | USUBJID)", None),
    "ARH(1)": ("ar1(VISITN | USUBJID)", "AVISIT"),
    "SP(EXP)": ("car1(VISITN | USUBJID)", None),
    "UN": ("un(AVISIT | USUBJID)", None),
}
DDFM = {
    "Satterthwaite": "satterthwaite",
    "KR": "kenward-roger",
    "KR(LINEAR)": "kenward-roger-linear",
}


def audit_listing(title, directory, change=lambda typed: None, **options):
    listing = LISTINGS[title]
    levels = {
        "AVISIT": listing["visit_order"] or [],
        "ARMCD": ["TRT", "PBO"],
        "RACE": ["Black or African American", "White", "Asian"],
        "SEX": ["Female", "Male"],
    }
    typed = {
        **{key: listing[key] for key in ("method", "weights", "n_obs", "minus2_loglik")},
        **dict(zip(["residual", "variance_by"], STRUCTURES[listing["sas_type"]], strict=True)),
        "ddfm": DDFM[listing["ddfm"]],
        "covariance": dict(listing["cov_params"] or {}),
        "solution": {label: [*row.values()] for label, row in listing["solution"].items()},
        "type3": {label: [*row.values()] for label, row in (listing["type3"] or {}).items()},
        "factors": levels,
        "reference": "last",
    }
    change(typed)
    data = directory / "sas" / listing["data"]
    result = lmmcheck.audit(data, listing["formula"], reported=typed, **options)
    return {check.property: check for check in result.checks}


@pytest.mark.parametrize(
    "title", LISTINGS if os.environ.get("LMMCHECK_ALL_LISTINGS") else SELECTED_LISTINGS
)
def test_a_correct_listing_passes(title, reference_directory):
    checks = audit_listing(title, reference_directory)

    is_adjusted = LISTINGS[title]["ddfm"] != "Satterthwaite"
    passing = {"names", "n_obs", "variances", "loglik", "coef", "optimum", "estimates"}
    passing |= {"kenward_roger"} if is_adjusted else {"se", "satterthwaite_df"}
    passing |= {"f_tests"} if LISTINGS[title]["type3"] else set()
    # This listing's df are not Satterthwaite's: 506 for SEX, where mmrm too gives 186.6.
    wrong = {"satterthwaite_df", "f_tests"} if title == "full_un_weighted_reml" else set()
    faults = {a: c.diagnosis for a, c in checks.items() if c.status not in ("pass", "skip")}
    assert faults.keys() == wrong, faults
    assert passing - wrong == {
        check_name for check_name, check in checks.items() if check.status == "pass"
    }


@pytest.mark.parametrize(
    ("table", "label", "value", "check_name"),
    [
        ("solution", "Intercept", [42.2886, 0.4285, 187], "coef"),  # for 42.2896
        ("solution", "Intercept", [42.2896, 0.4275, 187], "se"),  # for 0.4285
        ("covariance", "CS", 5.9943, "se"),  # for 5.8943
    ],
)
def test_a_mistyped_digit_fails(table, label, value, check_name, reference_directory):
    def mistype_number(typed):
        typed[table][label] = value

    assert (
        audit_listing("mean_cs_reml", reference_directory, mistype_number)[check_name].status
        == "fail"
    )


def test_the_wrong_method_fails(reference_directory):
    assert (
        audit_listing("mean_cs_reml", reference_directory, method="ML")["loglik"].status == "fail"
    )
