"""The quantities of a fit, from the engine and from other backends."""

import shutil

import numpy as np
import pandas as pd
import pytest

import lmmcheck
from claim_checks import run_single_check
from lmmcheck.teaching import list_builtin_claim_files

LARVAE = 'use = "larvae"\n'
SLOPES = """
data.d = "d.csv"
fits.small = { formula = "y ~ t + (1 | id)", df = "kenward-roger", alpha = 0.1 }
fits.large = "y ~ t + (t | id)"
fits.by_arm = { formula = "y ~ t + (1 | id)", variance_by = "arm", weights = "w", method = "ML" }
"""


@pytest.fixture
def frame(tmp_path):
    rng = np.random.default_rng(3)
    unit, t = np.repeat(np.arange(12), 4), np.tile(np.arange(4.0), 12)
    y = rng.normal(0, 2, 12)[unit] + rng.normal(1, 1, 12)[unit] * t + rng.normal(size=48)
    data = pd.DataFrame({"id": unit, "t": t, "y": y, "arm": np.where(unit % 2, "a", "b")})
    data["w"] = 1 + t
    data.loc[1, "y"] = np.nan
    data.to_csv(tmp_path / "d.csv", index=False)
    return data


def test_quantities_are_those_that_fit_and_compare_report(tmp_path, frame):
    small = lmmcheck.fit("y ~ t + (1 | id)", frame, df="kenward-roger", alpha=0.1)
    large = lmmcheck.fit("y ~ t + (t | id)", frame)
    heteroscedastic = lmmcheck.fit(
        "y ~ t + (1 | id)", frame, "ML", "w", variance_by="arm"
    ).to_dict()
    test, g = small.to_dict()["t_tests"]["t"], large.to_dict()["random"]["id"]["cov"]
    blups = large.blups()["id"]["0"]
    line = large.coef["(Intercept)"] + 2 * large.coef["t"]
    expected = {
        **{f"{field}(small, t)": test[field] for field in ("se", "df", "t", "p", "lower", "upper")},
        "se(large, mean(t=2))": large.contrast("mean(t=2)").se,
        "variance(large, id, t)": g[1][1],
        "G(large, id, 1, 2)": g[0][1],
        "correlation(large, id, 1, t)": g[0][1] / np.sqrt(g[0][0] * g[1][1]),
        "V(large, 2, 3, unit = 0)": large.matrices(0).V[1, 2],
        "V(large, 3, 4)": large.matrices(0).V[1, 2],  # Row 2 is incomplete.
        "blup(large, id, 0, t)": blups["t"],
        "predicted(large, 3)": line,
        "residual(large, 3)": frame.y[2] - line - blups["(Intercept)"] - 2 * blups["t"],
        "lrt(small, large, method = 'REML')": lmmcheck.compare(small, large).statistic,
        "lrt_p(large, small, method = 'REML', mixture = TRUE)": lmmcheck.compare(small, large).p,
        "bic(by_arm)": heteroscedastic["bic"],
        "sd(by_arm, residual, b)^2": heteroscedastic["residual_params"]["variances"]["b"],
        "sd(values(d, y, where = arm == 'a'))": frame.y[frame.arm == "a"].std(),
    }

    actual = {
        text: float(run_single_check(tmp_path, f'printed = "0", value = "{text}"', SLOPES).value)
        for text in expected
    }

    assert actual == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize(
    ("rule", "verdict"),
    [
        ("sum(residual(ols_line)) == 0 and mean(blup(ri, Larval_ID)) == 0", "holds"),
        ("sum(residual(ols_line) * values(larvae, Time)) == 0", "holds"),
        ("2 * (loglik(ri) - loglik(cs)) / 3 == 0", "holds"),
        ("residual_covariance(ols, 1, 2) == 0", "holds"),
        ("coef(ols_line, mean(Time=1) + mean(Time=3) - 2 * mean(Time=2)) == 0", "undecided"),
        ("sum(residual(ols_line) * values(larvae, Larval_ID)) == 0", "false"),
        # A huge intercept must not hide a difference between the slopes.
        ("coef(high) == coef(high_ri)", "false"),
    ],
)
def test_only_rounding_error_is_treated_as_zero(tmp_path, rule, verdict):
    setup = """
    data.high = { from = "with_z", columns.Weight = "Weight + 1e6" }
    fits.high = { from = "ols_z", data = "high" }
    fits.high_ri = { from = "ri_z", data = "high" }
    """

    assert run_single_check(tmp_path, f'holds = "{rule}"', LARVAE + setup).verdict == verdict


def test_a_p_value_of_a_fit_can_be_below_the_range_of_doubles(tmp_path):
    setup = """
    studies.s.design = { id = { units = 1000 }, x = { levels = [0, 1] } }
    studies.s.truth = { response = "y", mean = "10 * x", residual = { sd = 1 } }
    data.d = { study = "s" }
    fits.f = "y ~ x"
    """
    check = 'holds = "p(f, x) > 0 and log10(p(f, x)) < -1000 and p(f, x) == t_p(t(f, x), 1998)"'

    assert run_single_check(tmp_path, check, setup).verdict == "holds"


def test_correlation_of_two_random_effects_needs_no_indices(tmp_path):
    setup = """
    data.d.study = "s"
    studies.s = "model10"
    fits.f = "dep ~ t + (t | patient)"
    """
    rule = "correlation(f, patient) == G(f, patient, 1, 2) / sd(f, patient) / sd(f, patient, t)"

    assert run_single_check(tmp_path, f'holds = "{rule}"', setup).verdict == "holds"


@pytest.mark.parametrize(
    ("check", "setup", "message"),
    [
        ("coef(ri, Time2) > 0", "", r"'factor\(Time\)2'"),
        ("coef(rii) > 0", "", "Did you mean 'ri'"),
        ("variance(rii, Larval_ID) > 0", "", "Did you mean 'ri'"),
        ("variance(ri, Larva_ID) > 0", "", "Did you mean 'Larval_ID'"),
        ("V(ri, 1, 10) > 0", "", "Give 1 to 9"),
        ("aic(ols) > 0", "", r"to match lm\(\)"),
        ("correlation(ri, Larval_ID) > 0", "", "one random effect"),
        ("max(residual(ri)) > 0", "", r"largest\(\)"),
        ("rho(ri) > 0", "", "no such correlation"),
        ("lrt(cs, ar1) > 0", "", "not nested"),
        ("coef(ri) == residual(ri)", "", "pairs 3 values with 9"),
        ("sum(residual(ri) - printed_tau) > 0", "", "cannot be propagated"),
        ("values(larvae, Wieght) > 0", "", "Did you mean 'Weight'"),
        ("values(d, Time) > 0", 'data.d = { from = "larvae", without_rows = [10] }', "9 rows"),
        ("values(d, z) > 0", 'data.d = { from = "larvae", columns.z = [1, 2] }', "2 values"),
        ("values(d, z) > 0", 'data.d = { from = "larvae", columns.z = "normal(0, 1)" }', "a draw"),
        ("pi > 3", 'data.d = "absent.csv"', "no such file"),
        ("pi > 3", 'fits.f = "Weight ~ 1"', "'data' is required"),
        ("pi > 3", 'fits.ri = { from = "ols" }', "already defines 'ri'"),
    ],
)
def test_invalid_fit_or_data_raises_with_a_hint(tmp_path, check, setup, message):
    with pytest.raises(lmmcheck.InputError, match=message) as error_info:
        run_single_check(tmp_path, f'holds = "{check}"', LARVAE + setup)

    assert "\n" not in str(error_info.value)


NEEDS_R = pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")


@pytest.mark.parametrize(
    "backend", ["statsmodels", *(pytest.param(name, marks=NEEDS_R) for name in ("lme4", "nlme"))]
)
def test_a_claim_about_a_fit_runs_on_another_backend(tmp_path, backend):
    setup = f"""
    use = ["{list_builtin_claim_files()["skin"].as_posix()}"]
    fits.external = {{ from = "people", backend = "{backend}" }}
    """
    templates = ["loglik({})", "coef({})", "V({})", "fitted({})", "lrt(people_ols, {})"]
    rule = " and ".join(
        f"{template.format('external')} == {template.format('people')}" for template in templates
    )

    equality = run_single_check(tmp_path, f'holds = "{rule}", tolerance = 0.001', setup)
    incorrect_number = run_single_check(
        tmp_path, 'printed = "9.29", value = "variance(external, id)"', setup
    )

    assert (equality.verdict, incorrect_number.verdict) == ("holds", "false")


def test_printed_number_must_match_the_backend_or_the_optimum(tmp_path, monkeypatch):
    # The mean of 250 and 252, as an optimiser might leave it.
    adapter = 'def fit(request):\n    return {"coef": {"(Intercept)": 251.02}}'
    (tmp_path / "slightly_high.py").write_text(adapter)
    monkeypatch.syspath_prepend(tmp_path)
    path, numbers = tmp_path / "notes.md", ["251.00", "251.01", "251.02", "251.03"]
    setup = '<!-- lmmcheck setup\ndata.d.columns.y = [250, 252]\nfits.f = "y ~ 1"\n-->'
    lines = (f"{number}<!-- lmmcheck: coef(f, intercept) -->" for number in numbers)
    path.write_text("\n\n".join([setup, *lines]))

    result = lmmcheck.claims(path, backend="py:slightly_high:fit")

    assert [claim.verdict for claim in result.claims] == ["holds", "false", "holds", "false"]
    assert "made by py:slightly_high:fit" in " ".join(repr(result).split())


def test_rho_accepts_the_name_or_the_number_of_a_parameter(tmp_path, frame):
    setup = 'data.d = "d.csv"\nfits.m = { formula = "y ~ t", residual = "ar1(t | id)" }'
    fit = lmmcheck.fit("y ~ t", frame, residual="ar1(t | id)")

    checks = (f'printed = "> -1", value = "rho({text})"' for text in ("m", "m, rho", "m, 1"))
    values = [float(run_single_check(tmp_path, check, setup).value) for check in checks]

    assert values == pytest.approx([fit.to_dict()["residual_params"]["rho"]] * 3, rel=1e-7)
