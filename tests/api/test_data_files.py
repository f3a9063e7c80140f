"""Every command that takes data reads them in the same way."""

import json

import numpy as np
import pandas as pd
import pytest

import lmmcheck
from lmmcheck.cli import main
from lmmcheck.errors import InputError

# The differences are 1, 3, 2, 4, 0, 2: mean 2, variance 2.
SHEET = "Visits\r\npre;post\r\n10;11\r\n14;17\r\n20;22\r\n7;11\r\n16;16\r\n11;13\r\n"
FORMULA = "y ~ visit + (1 | row)"
STUDY = r"""
design = 'data\pilot.csv'
pilot.wide = "visit=pre,post"
truth = { response = "y", mean = 0, random."1 | row".sd = 3, residual.sd = 1 }
methods.mixed.formula = "y ~ visit + (1 | row)"
contrasts.change = "mean(visit='post') - mean(visit='pre')"
"""
CLAIMS = r"""
data.d = { file = 'data\pilot.csv', wide = "y[visit]=pre,post" }
fits.m = { data = "d", formula = "y ~ visit + (1 | row)" }
claims = [{ id = "a", statement = "σ = 1", checks = [{ printed = "1.000", value = "sigma(m)" }] }]
"""


def save_as_on_windows(path, text):
    path.write_text("\ufeff" + text.replace("\r", ""), encoding="utf-16-le", newline="\r\n")
    return str(path)


@pytest.fixture
def sheet(tmp_path):
    (tmp_path / "data").mkdir()
    return save_as_on_windows(tmp_path / "data" / "pilot.csv", SHEET)


def test_fit_audit_and_new_take_a_wide_sheet(sheet, tmp_path, capsys):
    def run_command(*arguments):
        assert main([*arguments, "--wide", "visit=pre,post", "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    fit = run_command("fit", sheet, FORMULA)
    audit = run_command("audit", sheet, FORMULA, "--backend", "lmmcheck")
    new = run_command("new", FORMULA, "--from", sheet, "--out", str(tmp_path / "study.toml"))

    assert fit["coef"] == pytest.approx({"(Intercept)": 13, "visitpost": 2})
    assert fit["se"]["visitpost"] == pytest.approx(np.sqrt(2 / 6))
    assert audit["optimum"]["coef"] == pytest.approx(fit["coef"])
    assert '["pre", "post"]' in new["study"]


def test_a_study_saved_on_windows_takes_a_wide_pilot(sheet, tmp_path):
    exact = lmmcheck.theory(save_as_on_windows(tmp_path / "study.toml", STUDY)).to_dict()

    (se,) = (row["exact"] for row in exact["performance"] if row["measure"] == "empirical_se")
    assert se == pytest.approx(np.sqrt(2 / 6))


def test_claims_saved_on_windows_take_a_wide_sheet(sheet, tmp_path):
    (claim,) = lmmcheck.claims(save_as_on_windows(tmp_path / "a.toml", CLAIMS)).to_dict()["claims"]

    assert (claim["verdict"], claim["statement"]) == ("holds", "σ = 1")


def test_a_backslash_that_toml_parses_as_an_escape_is_explained(sheet, tmp_path):
    text = STUDY.replace(r"'data\pilot.csv'", r'"data\trial.csv"')

    with pytest.raises(InputError, match="single quotes"):
        lmmcheck.theory(save_as_on_windows(tmp_path / "study.toml", text))


def test_similar_labels_are_reported_by_every_command(tmp_path):
    rows = [f"{i // 2},{['pre', 'post', 'Pre', 'post'][i % 4]},{i**2 % 7 + i}" for i in range(16)]
    (tmp_path / "data").mkdir()
    data = save_as_on_windows(tmp_path / "data" / "pilot.csv", "\n".join(["row,visit,y", *rows]))
    warning = "'pre' and 'Pre' look like one label"

    assert warning in str(lmmcheck.fit(FORMULA, data).to_dict()["warnings"])
    assert warning in str(lmmcheck.new(data, FORMULA).warnings)
    with pytest.raises(InputError, match=warning):
        lmmcheck.theory(save_as_on_windows(tmp_path / "a.toml", STUDY.replace("pilot.wide", "#")))


def test_a_misspelt_option_is_rejected(sheet):
    with pytest.raises(InputError, match="Did you mean 'factors'"):
        lmmcheck.fit(FORMULA, sheet, factor=["visit"])


@pytest.mark.parametrize(
    ("row_count", "df", "is_computed"),
    [(40, "satterthwaite", True), (41, "satterthwaite", False), (41, "kenward-roger", True)],
)
def test_kenward_roger_for_a_long_series_is_computed_only_on_request(
    row_count, df, is_computed, monkeypatch
):
    monkeypatch.setattr("lmmcheck.backends.fit_record.MAX_KENWARD_ROGER_SERIES_LENGTH", 40)
    time = np.arange(row_count)
    y = np.random.default_rng(1).normal(size=row_count)
    frame = pd.DataFrame({"g": 1, "t": time, "shift": time % 3, "y": y})

    record = lmmcheck.fit("y ~ factor(shift)", frame, residual="ar1(t | g)", df=df).to_dict()

    assert (record["kenward_roger"] is not None) == is_computed
    assert (record["f_tests"]["factor(shift)"]["kenward_roger"] is not None) == is_computed
    assert ("--df kenward-roger" in str(record["warnings"])) != is_computed
