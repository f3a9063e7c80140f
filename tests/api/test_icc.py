from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lmmcheck

DATA = pd.read_csv(Path(__file__).parent / "data" / "cell_means.csv")
DATA["is_a"], DATA["is_b"] = 1 * (DATA.cond == "A"), 1 * (DATA.cond == "B")
DATA["arm"] = np.where(pd.factorize(DATA.id)[0] % 2, "b", "a")
DATA["visit"] = DATA.groupby("id").cumcount()


def fit_model(terms, data=DATA, **options):
    return lmmcheck.fit(f"y ~ cond + {terms}", data, **options)


def get_proportions(fitted, group, field="share"):
    return [entry[field] for entry in fitted.to_dict()["icc"][group]["levels"].values()]


@pytest.mark.parametrize(
    "term",
    [
        "(0 + cond | id)",
        "(1 + cond | id)",
        "(1 + is_b | id)",
        "(0 + is_b + is_a | id)",
        "(1 + dummy(cond, 'A') | id)",
    ],
)
def test_every_spelling_of_cell_means_gives_the_icc_of_each_level(term):
    fitted = fit_model(f"(1 | site) + {term}")

    # From lme4's variances: 0.3491 / (0.3491 + 3.7224 + 0.9115) in A.
    assert sorted(get_proportions(fitted, "site")) == pytest.approx([0.070, 0.094], abs=5e-4)
    assert fitted.to_dict()["icc"]["site"]["share"] is None


@pytest.mark.parametrize(
    ("terms", "options", "by"),
    [
        ("(1 | site) + (0 + cond | id)", {}, "cond"),
        ("(1 | site) + (0 + dummy(arm, 'a') | id) + (0 + dummy(arm, 'b') | id)", {}, "arm"),
        ("(1 | site) + (1 | id)", {"variance_by": "arm"}, "arm"),
        ("(1 | site) + (cond | id)", {"variance_by": "arm"}, "arm:cond"),
        ("(1 | site) + (visit | id)", {"variance_by": "visit"}, "visit"),
        ("(1 | site)", {"residual": "un(factor(visit) | id)"}, "visit"),
    ],
)
def test_the_icc_of_a_level_is_the_correlation_that_v_gives_its_rows(terms, options, by):
    fitted = fit_model(terms, **options)
    unit, icc = fitted.matrices("site=s0"), fitted.to_dict()["icc"]["site"]
    rows = DATA.iloc[np.array(unit.rows) - 1]
    between_subjects = unit.V[0, np.flatnonzero(rows.id != rows.id.iloc[0])[0]]
    levels = rows[by.split(":")].astype(str).agg(":".join, axis=1)

    assert icc["by"] == by
    proportions = [icc["levels"][level]["share"] for level in levels]
    assert proportions == pytest.approx(between_subjects / np.diag(unit.V))


def test_compound_symmetry_gives_the_icc_of_a_random_intercept():
    expected = fit_model("(1 | site) + (1 | id)").to_dict()["icc"]

    actual = fit_model("(1 | site)", residual="cs(1 | id)").to_dict()["icc"]

    for group in ("site", "id"):
        assert actual[group] == pytest.approx(expected[group], rel=1e-6)


def test_a_numeric_slope_is_taken_at_zero_and_the_summary_says_so():
    fitted = fit_model("(visit | id)")
    record = fitted.to_dict()
    intercept = record["random"]["id"]["cov"][0][0]

    assert record["icc"]["id"]["share"] == pytest.approx(intercept / (intercept + record["sigma2"]))
    assert "random slopes are zero" in " ".join(str(fitted).split())


def test_the_summary_has_a_row_for_each_level():
    text = " ".join(str(fit_model("(1 | site) + (0 + cond | id)")).split())

    for expected in ("for each cond", "A 0.070", "B 0.094"):
        assert expected in text
