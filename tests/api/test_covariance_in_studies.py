"""Text visits, empty ids and disjoint visits, as `new`, studies and claims meet them."""

import tomllib
from pathlib import Path

import pandas as pd
import pytest

import lmmcheck
from backend_cases import require_backend

DATA_DIRECTORY = Path(__file__).parent / "data"
AR1 = "ar1(visit | id)"


@pytest.fixture(autouse=True)
def in_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def get_values(study, measure, method):
    table = lmmcheck.simulate(study, replicates=4, jobs=1).to_frame()
    return table[(table.measure == measure) & (table.method == method)].value.tolist()


@pytest.mark.parametrize(
    ("file_name", "formula", "residual"),
    [
        ("text_visits.csv", "y ~ arm + visit", AR1),
        ("text_visits.csv", "y ~ arm + visit", "ar1(factor(visit) | id)"),
        ("partial_nesting.csv", "y ~ arm + x + (0 + dummy(arm, 'therapy') | group)", None),
        ("disjoint_visits.csv", "y ~ visit", "un(visit | id)"),
    ],
)
def test_a_new_study_has_the_covariance_of_the_pilot_fit(file_name, formula, residual):
    data = DATA_DIRECTORY / file_name
    fitted = lmmcheck.fit(formula, data, residual=residual)

    lmmcheck.new(data, formula, out="study.toml", residual=residual)

    exact = lmmcheck.theory("study.toml")
    contrasts = [contrast for contrast in exact.outcome.contrasts if not contrast.joint]
    assert contrasts
    for contrast in contrasts:
        expected = fitted.contrast(contrast.text[0]).se
        assert exact.entry("fitted", contrast.name, "gls_se").value == pytest.approx(expected)


@pytest.mark.parametrize("levels", [["pre", "mid", "post", "late"], ["A", "B", "C", "D"]])
def test_the_levels_of_a_design_are_in_time_order(levels):
    def build_study(visit_levels):
        return {
            "design": {"id": {"units": 12}, "visit": {"levels": visit_levels}},
            "truth": {
                "response": "y",
                "mean": "0",
                "residual": {"sd": 1, "structure": AR1, "correlation": 0.8},
            },
            "methods": {"gls": {"formula": "y ~ 1", "residual": AR1}},
            "contrasts": {"mean": "mean()"},
        }

    expected = get_values(build_study([1, 2, 3, 4]), "model_se", "gls")

    assert expected
    assert get_values(build_study(levels), "model_se", "gls") == pytest.approx(expected)


@pytest.mark.parametrize("backend", ["lmmcheck", "nlme"])
def test_text_visits_of_a_design_file_are_in_time_order(backend):
    require_backend(backend)
    data = pd.read_csv(DATA_DIRECTORY / "text_visits.csv")
    data["step"] = data.visit.str.extract(r"(\d+)")[0].astype(float).fillna(0) / 2
    data.to_csv("design.csv", index=False)

    def build_study(time):
        return tomllib.loads(f"""
            design = "design.csv"
            truth.response = "y"
            truth.mean = "0"
            truth.residual = {{ sd = 1, structure = "ar1({time} | id)", correlation = 0.8 }}
            methods.gls.formula = "y ~ 1"
            methods.gls.residual = "ar1({time} | id)"
            methods.gls.backend = "{backend}"
            contrasts.mean = "mean()"
        """)

    expected = get_values(build_study("step"), "model_se", "gls")

    assert expected
    assert get_values(build_study("visit"), "model_se", "gls") == pytest.approx(expected)


@pytest.mark.parametrize("backend", ["lmmcheck", "nlme"])
def test_a_claim_fits_text_visits_in_time_order(backend):
    require_backend(backend)
    Path("visits.csv").write_bytes((DATA_DIRECTORY / "text_visits.csv").read_bytes())
    Path("claims.toml").write_text(f"""
        data.visits = "visits.csv"
        fits.serial = {{ data = "visits", formula = "y ~ arm * visit", residual = "{AR1}" }}
        [[claims]]
        id = "rho"
        statement = "The correlation is the one that nlme gives on the positions of the visits."
        checks = [{{ printed = "0.787", value = "rho(serial)" }}]
    """)

    assert lmmcheck.claims("claims.toml", backend=backend).ok
