"""A structure with only its class and its textbook matrix works in every command."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import toeplitz

import lmmcheck
from backend_cases import require_backend
from claim_checks import run_single_check
from lmmcheck.errors import InputError
from trial_structures import register_trial_structures

MOVING_AVERAGE, TOEPLITZ = "trial_ma1(t | id)", "trial_toep(t | id)"
PERSON_COUNT, VISIT_COUNT = 60, 4
TRUE_CORRELATIONS = [0.45, 0.1, 0.2]


@pytest.fixture(autouse=True)
def trial_structures(tmp_path, monkeypatch):
    register_trial_structures(monkeypatch)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def data():
    covariance = 4 * toeplitz([1, *TRUE_CORRELATIONS])
    rng = np.random.default_rng(0)
    errors = rng.multivariate_normal(np.zeros(VISIT_COUNT), covariance, PERSON_COUNT)
    person, visit = np.divmod(np.arange(errors.size), VISIT_COUNT)
    return pd.DataFrame({"id": person, "t": visit + 1, "y": visit + errors.ravel()})


def build_study(structure, correlation, **methods):
    return {
        "design": {"id": {"units": PERSON_COUNT}, "t": {"levels": [1, 2, 3, 4]}},
        "truth": {
            "response": "y",
            "mean": "t",
            "residual": {"variance": 4, "structure": structure, "correlation": correlation},
        },
        "methods": methods,
        "contrasts": {"slope": "slope(t)", "noise": "variance(residual)"},
    }


def test_two_visits_give_the_closed_form_estimate_and_interval(data):
    pairs = data[data.t <= 2]
    wide = pairs.pivot(index="id", columns="t", values="y").to_numpy()
    covariance = np.cov(wide.T)
    rho = 2 * covariance[0, 1] / np.trace(covariance)
    # Sums and differences are independent, so atanh(ρ̂) is half a log ratio of two variances.
    half_width = 1.959964 / np.sqrt(PERSON_COUNT - 1)

    record = lmmcheck.fit("y ~ factor(t)", pairs, residual=TOEPLITZ).to_dict()

    assert record["residual_params"] == pytest.approx({"rho1": rho})
    expected_limits = np.tanh(np.arctanh(rho) + np.array([-half_width, half_width]))
    assert_allclose(record["intervals"]["residual_params"]["rho1"], expected_limits, rtol=1e-5)


@pytest.mark.parametrize(
    ("residual", "names"), [(MOVING_AVERAGE, ["theta"]), (TOEPLITZ, ["rho1", "rho2", "rho3"])]
)
def test_the_record_and_the_summary_name_each_parameter(data, residual, names):
    fit = lmmcheck.fit("y ~ t", data, residual=residual)
    record, summary = fit.to_dict(), " ".join(str(fit).split())

    assert record["converged"]
    assert list(record["residual_params"]) == names
    for name, estimate in record["residual_params"].items():
        lower, upper = record["intervals"]["residual_params"][name]
        assert lower < estimate < upper
        assert f"parameter {name} = {estimate:.4f} (95% interval {lower:.4f}" in summary


def test_the_likelihood_ratio_test_finds_which_structures_are_nested(data):
    fits = {
        residual: lmmcheck.fit("y ~ t", data, residual=residual)
        for residual in (MOVING_AVERAGE, TOEPLITZ, "ar1(t | id)", "cs(1 | id)", "un(t | id)")
    }

    for smaller in (MOVING_AVERAGE, "ar1(t | id)", "cs(1 | id)"):
        assert lmmcheck.compare(fits[smaller], fits[TOEPLITZ]).df == 2
    assert lmmcheck.compare(fits[TOEPLITZ], fits["un(t | id)"]).df == 6
    with pytest.raises(InputError, match="not nested"):
        lmmcheck.compare(fits[MOVING_AVERAGE], fits["cs(1 | id)"])


@pytest.mark.parametrize(
    ("structure", "correlation", "lag_correlations"),
    [
        (MOVING_AVERAGE, 0.5, [0.4, 0, 0]),
        (TOEPLITZ, TRUE_CORRELATIONS, TRUE_CORRELATIONS),
        (TOEPLITZ, {"rho3": 0.2, "rho1": 0.45, "rho2": 0.1}, TRUE_CORRELATIONS),
    ],
)
def test_a_study_draws_and_fits_the_structure(structure, correlation, lag_correlations):
    study = build_study(
        structure,
        correlation,
        ols={"formula": "y ~ t"},
        gls={"formula": "y ~ t", "residual": structure},
    )
    x = np.column_stack([np.ones(VISIT_COUNT), np.arange(VISIT_COUNT)])
    v, weights = 4 * toeplitz([1, *lag_correlations]), np.linalg.pinv(x)[1]
    ols_sd = np.sqrt(weights @ v @ weights / PERSON_COUNT)
    gls_sd = np.sqrt(np.linalg.inv(x.T @ np.linalg.solve(v, x))[1, 1] / PERSON_COUNT)

    result = lmmcheck.simulate(study, replicates=200, jobs=1, seed=1)

    for method, contrast, measure, expected in [
        ("ols", "slope", "empirical_se", ols_sd),
        ("gls", "slope", "empirical_se", gls_sd),
        ("gls", "noise", "bias", 0),
    ]:
        entry = result.entry(method, contrast, measure)
        assert entry.value == pytest.approx(expected, abs=3 * entry.mcse)
    assert result.entry("ols", "slope", "empirical_se").exact == pytest.approx(ols_sd)


@pytest.mark.parametrize(
    ("correlation", "message"),
    [
        (0.5, "has the parameters rho1, rho2, rho3"),
        ({"rho1": 0.5, "rho2": 0, "rho4": 0}, "has the parameters rho1, rho2, rho3"),
        ([0.9, 0, 0], "not positive definite"),
        ([1.5, 0, 0], "from -1 to 1"),
    ],
)
def test_invalid_true_parameters_are_rejected(correlation, message):
    with pytest.raises(InputError, match=message):
        lmmcheck.theory(build_study(TOEPLITZ, correlation, ols={"formula": "y ~ t"}))


@pytest.mark.parametrize("residual", [MOVING_AVERAGE, TOEPLITZ])
def test_a_new_study_has_the_parameters_of_the_pilot_fit(data, residual, tmp_path):
    data.to_csv("pilot.csv", index=False)
    estimates = lmmcheck.fit("y ~ t", data, residual=residual).to_dict()["residual_params"]

    lmmcheck.new("pilot.csv", "y ~ t", residual=residual, out="study.toml")

    truth = tomllib.loads((tmp_path / "study.toml").read_text("utf-8"))["truth"]["residual"]
    assert truth["structure"] == residual
    assert_allclose(np.ravel(truth["correlation"]), list(estimates.values()), rtol=1e-3)
    assert len(lmmcheck.simulate("study.toml", replicates=2, jobs=1).to_frame())


@pytest.mark.parametrize(
    ("residual", "identity"),
    [
        (MOVING_AVERAGE, "R(m, 1, 2) / R(m, 1, 1) == rho(m) / (1 + rho(m)^2)"),
        (TOEPLITZ, "sum(rho(m)) == (R(m, 1, 2) + R(m, 1, 3) + R(m, 1, 4)) / R(m, 1, 1)"),
    ],
)
def test_a_claim_reads_the_parameters(data, residual, identity, tmp_path):
    data.to_csv("pilot.csv", index=False)
    setup = (
        'data.pilot = "pilot.csv"\n'
        f'fits.m = {{ data = "pilot", formula = "y ~ t", residual = "{residual}" }}'
    )

    assert run_single_check(tmp_path, f'holds = "{identity}"', setup).verdict == "holds"


def test_the_oracle_checks_a_reported_fit_and_notices_a_wrong_parameter(data):
    subset = data[(data.id < 15) & (data.t <= 3)]
    record = lmmcheck.fit("y ~ t", subset, residual=TOEPLITZ).to_dict()
    fields = {key: record[key] for key in ("coef", "se", "loglik", "sigma2", "residual_params")}
    wrong_fields = fields | {"residual_params": record["residual_params"] | {"rho2": -0.3}}

    assert lmmcheck.audit(subset, "y ~ t", reported=fields, residual=TOEPLITZ).ok
    assert not lmmcheck.audit(subset, "y ~ t", reported=wrong_fields, residual=TOEPLITZ).ok


@pytest.mark.parametrize("package", ["nlme", "glmmTMB", "mmrm"])
def test_r_adapters_report_the_structure_as_unsupported(data, package):
    case = lmmcheck.Case("y ~ t", data.to_dict("list"), {}, residual=MOVING_AVERAGE)

    assert "unsupported" in require_backend(package).fit(case)
