"""Methods whose backend returns fit records, against the engine's batched fits."""

import numpy as np
import pytest

from backend_cases import fit_request_with_engine
from lmmcheck import simulate
from study_tables import ARM_DIFFERENCE, MIXED, build_study_table, fit_first_replicates

CONTRASTS = {"gap": ARM_DIFFERENCE, "joint": [ARM_DIFFERENCE, "slope(t)"], "icc": "icc(id)"}


@pytest.mark.parametrize("df", ["satterthwaite", "kenward-roger", "residual", "normal"])
def test_estimates_from_the_engines_records_equal_those_of_its_batch(df):
    method = {"formula": "y ~ arm + I(arm == 'a') + t + (1 | id)", "df": df}
    methods = {"batch": method, "records": method | {"backend": fit_request_with_engine}}
    table = build_study_table(missing={"probability": 0.2}, methods=methods, contrasts=CONTRASTS)
    _, results = fit_first_replicates(table, 2)

    assert list(results["records"]["icc"].get_provided_fields()) == ["estimate"]
    for name, estimates in results["records"].items():
        expected_fields = results["batch"][name].get_provided_fields()
        for field, values in estimates.get_provided_fields().items():
            assert values == pytest.approx(expected_fields[field], rel=1e-5)


def test_statsmodels_has_the_engines_estimates_and_normal_intervals():
    methods = {"engine": MIXED, "statsmodels": MIXED | {"backend": "statsmodels"}}
    result = simulate(build_study_table(methods=methods, contrasts=CONTRASTS), 4, jobs=1)
    width = result.entry("statsmodels", "gap", "interval_width").value
    se = result.entry("statsmodels", "gap", "model_se").value

    for name in ("gap", "icc"):
        expected_bias, bias = (result.entry(method, name, "bias").value for method in methods)
        assert bias == pytest.approx(expected_bias, abs=5e-3)
    assert 0.9 < width / (2 * 1.959964 * se) <= 1
    assert any("the normal" in note.text for note in result.outcome.notes)


def test_redundant_and_zero_rows_of_a_hypothesis_are_not_sent_to_a_backend():
    hypotheses = []

    def record_hypotheses(request):
        hypotheses.append(request["hypotheses"])
        return fit_request_with_engine(request)

    method = {"formula": "y ~ arm + (1 | id)", "df": "residual"}
    methods = {"batch": method, "records": method | {"backend": record_hypotheses}}
    contrasts = {
        "joint": [ARM_DIFFERENCE, "slope(t)", f"2 * ({ARM_DIFFERENCE})"],
        "zero": "slope(t)",
    }
    _, results = fit_first_replicates(build_study_table(methods=methods, contrasts=contrasts), 2)

    assert hypotheses == [{"joint": [[0, 1]]}] * 2
    assert results["records"]["joint"].p_value == pytest.approx(results["batch"]["joint"].p_value)
    assert np.isnan(results["records"]["zero"].estimate).all()


@pytest.mark.parametrize(
    ("changes", "expected_reason"),
    [
        ({"vcov": None}, "The backend gives no `vcov`"),
        ({"f_tests": None}, "The backend gives no satterthwaite df"),
        ({"random": None}, "The backend reports no variance for 'random'"),
        ({"converged": False}, "fit_incompletely says that its fit did not converge"),
        ({"unsupported": "No such model."}, "fit_incompletely: No such model."),
    ],
)
def test_a_record_that_lacks_a_required_field_fails_its_replicate(changes, expected_reason):
    def fit_incompletely(request):
        return fit_request_with_engine(request) | changes

    methods = {"records": MIXED | {"backend": fit_incompletely}}
    outcome = simulate(build_study_table(methods=methods, contrasts=CONTRASTS), 2, jobs=1).outcome

    ((reason, count),) = outcome.fits[0].messages.items()
    assert reason.startswith(expected_reason)
    assert count == 2
    assert outcome.performance == ()
