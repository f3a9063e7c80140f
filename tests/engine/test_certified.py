"""The engine against NIST's certified values and SAS's published listings."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from batches import build_frame_model
from lmmcheck.engine import compute_t_tests, compute_variance_intervals, fit_batch


@pytest.mark.parametrize("name", ["SiRstv", "SmLs01", "SmLs04", "SmLs07"])
def test_nist_sets_lose_at_most_two_digits_beyond_reading_them(name, reference_directory):
    case = json.loads((reference_directory / "nist/certified.json").read_text())[name]
    data = pd.read_csv(reference_directory / "nist" / case["data"])
    fit = fit_batch(build_frame_model("y ~ 1 + (1 | group)", data))
    test = compute_t_tests(fit, np.ones((1, 1, 1)))
    actual = {
        "intercept": fit.coef.item(),
        "se": test.se.item(),
        "df": test.df.item(),
        "group_variance": fit.variances.random[0].item(),
        "sigma2": fit.variances.residual.item(),
    }
    tolerance = max(1e-9, 100 * case["double_rounding_error"])
    assert actual == pytest.approx(case["derived_reml"], rel=tolerance, abs=0)


SAS_STRUCTURES = {
    "CS": {"residual": "cs(1 | USUBJID)"},
    "CSH": {"residual": "cs(1 | USUBJID)", "variance_by": "AVISIT"},
    "AR(1)": {"residual": "ar1(VISITN | USUBJID)"},
    "ARH(1)": {"residual": "ar1(VISITN | USUBJID)", "variance_by": "AVISIT"},
    "SP(EXP)": {"residual": "car1(VISITN | USUBJID)"},
    "UN": {"residual": "un(AVISIT | USUBJID)"},
}


def fit_like_sas(case, data):
    visits = case["visit_order"] or ["VIS1", "VIS2", "VIS3", "VIS4"]
    levels = [visits[-1], *visits[:-1]]
    data = data.assign(
        AVISIT=pd.Categorical(data.AVISIT, levels), SEX=pd.Categorical(data.SEX, ["Male", "Female"])
    )
    options = SAS_STRUCTURES[case["sas_type"]]
    model = build_frame_model(case["formula"], data, weights=case["weights"], **options)
    return fit_batch(model, case["method"]), [levels.index(visit) for visit in visits]


def get_sas_parameter(label, kind, fit, order):
    """Return the engine's value, and the scale that its error is relative to."""
    variances, correlation = fit.variances.residual[0], fit.variances.correlation[0]
    indices = [order[int(number) - 1] for number in re.findall(r"\d", label)]
    if label.startswith("UN"):
        size = np.sqrt(variances[indices].prod())
        return correlation[*indices] * size, size
    if label.startswith("Var"):
        return variances[indices[0]], variances[indices[0]]
    if kind == "CS":
        return variances[0] * (correlation if label == "CS" else 1 - correlation), variances[0]
    if label == "Residual":
        return variances[0], variances[0]
    return correlation, 1


def get_rounding_error(printed):
    """SAS prints variances to four decimals, or two from 100 on."""
    return 5e-3 if printed >= 100 else 5e-5


def to_r_name(label):
    if label.startswith("AVISIT*ARMCD"):
        return f"ARMCDTRT:AVISIT{label.split()[1]}"
    return "(Intercept)" if label == "Intercept" else label.replace(" ", "", 1)


def test_sas_listings_agree_within_their_precision(reference_directory):
    cases = json.loads((reference_directory / "sas/proc_mixed_fev.json").read_text())
    data = pd.read_csv(reference_directory / "sas/data/fev_data.csv")
    assert len(cases) == 25
    for name, case in cases.items():
        fit, order = fit_like_sas(case, data)
        assert -2 * fit.loglik[0] == pytest.approx(case["minus2_loglik"], abs=1.4e-5), name
        # SAS stops early. A deviance d above the optimum is within √d standard errors of it.
        max_se_distance = np.sqrt(abs(case["minus2_loglik"] + 2 * fit.loglik[0]) + 1e-8)
        upper = compute_variance_intervals(fit)[1].residual
        relative_error = np.log(upper / fit.variances.residual).max() / 1.96
        for label, printed in case["cov_params"].items():
            actual, size = get_sas_parameter(label, case["sas_type"], fit, order)
            printed = np.exp(-1 / printed) if label == "SP(EXP)" else printed
            assert abs(
                actual - printed
            ) < max_se_distance * relative_error * size + get_rounding_error(
                case["cov_params"][label]
            ), (name, label)

        df = "kenward-roger" if case["ddfm"].startswith("KR") else "satterthwaite"
        tests = compute_t_tests(fit, np.eye(len(fit.model.names))[None], df)
        is_linear = case["ddfm"] != "KR" or case["sas_type"] in {"CS", "UN"}
        rows = [(label, row, 5e-5, 0.5) for label, row in case["solution"].items()]
        rows += [("ARMCD TRT", case["trt_minus_pbo"], 0, 0)] if "trt_minus_pbo" in case else []
        for label, row, rounding, df_rounding in rows:
            j = fit.model.names.index(to_r_name(label))
            error = abs(tests.estimate[0, j] - row["estimate"])
            assert error < max_se_distance * row["se"] + rounding, (name, label)
            if is_linear:
                assert abs(tests.se[0, j] - row["se"]) < 1.2e-4 * row["se"] + rounding, (
                    name,
                    label,
                )
            if not case["weights"]:  # SAS's weighted df are not Satterthwaite's
                assert abs(tests.df[0, j] - row["df"]) < 4e-4 * row["df"] + df_rounding, (
                    name,
                    label,
                )
