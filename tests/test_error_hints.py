"""Typical input errors of users of R, Python or a word processor, and the hint for each."""

import re

import numpy as np
import pytest

import lmmcheck
from lmmcheck.errors import suggest_name
from lmmcheck.study import load_study
from study_tables import build_study_table

DATA = "y,t,id\n1,0,a\n3,1,a\n2,0,b\n5,1,b\n7,0,c\n8,1,c\n"
STUDY = """title = "T"
[parameters]
icc = 0.5
[design]
id = { units = 8 }
arm = { levels = ["a", "b"], per = "id" }
t = { levels = [0, 1] }
[truth]
response = "y"
mean = "2 * t"
random."1 | id" = { variance = "icc" }
residual = { sd = 1 }
[methods]
m = { formula = "y ~ t" }
[contrasts]
rise = "slope(t)"
"""
CLAIMS = """data = "data.csv"
fits.m = "y ~ t + (1 | id)"
[[claims]]
id = "a"
statement = "The mean rises by 2."
checks = [{ printed = "2.0", value = "coef(m, t)" }]
"""


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data.csv").write_text(DATA)
    return tmp_path


@pytest.mark.parametrize(
    ("formula", "hint"),
    [
        ("y ~ t \N{MINUS SIGN} 1", "Type - for"),
        ("y \N{TILDE OPERATOR} t", "Type ~ for"),
        ("y ~ C(t)", "Write factor(x)"),
        ("y ~ np.log(t)", "Did you mean 'log'?"),
        ("y ~ poly(t, 2)", "I(x^2)"),
        ("d$y ~ d$t", "name alone"),
        ("y ~ t, random = ~ 1 | id", "in the formula"),
        ("y ~ t + (1, id)", "has a bar"),
        ("y ~ t + (1 | id))", "Remove it"),
        ("y ~ ar1(t + 0 | id)", "residual = "),
        ("y ~ t 'id'", "Write an operator"),
    ],
)
def test_formula_error_has_a_hint(formula, hint):
    with pytest.raises(lmmcheck.InputError, match=re.escape(hint)):
        lmmcheck.fit(formula, "data.csv")


@pytest.mark.parametrize(
    ("valid_text", "invalid_text", "location", "hint"),
    [
        ("2 * t", "0 < t < 2", "truth.mean", "Join them with 'and'"),
        ("2 * t", "2t", "truth.mean", "To multiply"),
        ("2 * t", "0,5 * t", "truth.mean", "without commas"),
        ("2 * t", "arm == b", "truth.mean", "in quotes: 'b'"),
        ("2 * t", "1 if t > 0 else 0", "truth.mean", "ifelse("),
        ("2 * t", "plogis(t)", "truth.mean", "logistic(x)"),
        ('"icc" }', '"runif(1, 0, 1)" }', '"1 | id": variance', "uniform(low, high)"),
        ("slope(t)", "slope(y)", "contrasts.rise", "is the response"),
        ("slope(t)", "var(id)", "contrasts.rise", "Write variance(id)"),
        ("icc = 0.5", "icc = 0.5\nseed = 2", "parameters.seed", "top of the file"),
        ('"T"', "“T”", "line 1", "straight quotes"),
        ('"T"', '"T', "line 1", "Close the quotation"),
        ('"T"', "T", "line 1", "in quotes"),
        ('"T"', '"C:\\Users"', "line 1", "Write /"),
        ("0.5", ".5", "line 3", "Put a 0"),
        ("0.5", "1 / 2", "line 3", "Put an expression in quotes"),
        ("0.5", "\N{MINUS SIGN}0.5", "line 3", "minus sign"),
        ("icc = 0.5", "icc <- 0.5", "line 3", "Write = between"),
        ("icc = 0.5", "icc = 0.5\nicc = 1", "line 4", "Keep one"),
        ("= 8", "= 8, fixed = TRUE", "line 5", "lower case"),
        ("= 8", "= 8,\nfixed = true", "line 5", "on one line"),
        ("[0, 1]", "c(0, 1)", "line 7", "square brackets"),
        ('"2 * t"', '"arm == "b""', "line 10", "'single' ones"),
        ("{ units = 8 }", "8", "design.id", "{ units = 20 }"),
        ('."1 | id" = { variance = "icc" }', ' = "id"', "truth.random", "{ sd = 2 }"),
        ("[methods]", "[[methods]]", "methods", "single brackets"),
        ('~ t"', '~ t", REML = false', "methods.m", 'method = "ML"'),
        ("residual = { sd = 1 }", "", "truth", "residual = { sd = 1 }"),
    ],
)
def test_study_error_has_file_location_and_hint(
    working_directory, valid_text, invalid_text, location, hint
):
    (working_directory / "s.toml").write_text(
        STUDY.replace(valid_text, invalid_text, 1), encoding="utf-8"
    )

    pattern = ".*".join(map(re.escape, ["s.toml: ", location, hint]))
    with pytest.raises(lmmcheck.InputError, match=pattern):
        lmmcheck.theory("s.toml")


@pytest.mark.parametrize(
    ("valid_text", "invalid_text", "hint"),
    [
        ("[[claims]]", "[claims]", "two brackets"),
        ('data = "data.csv"', "", 'Add data = "file.csv"'),
        ("data.csv", "dat.csv", "Did you mean 'data.csv'?"),
        ("checks = ", "holds = ", "Put it in a check"),
        ('{ printed = "2.0", value = "coef(m, t)" }', '"coef(m, t) > 0"', "{ holds = "),
        ("coef(m, t)", "fixef(m)", "Write coef(fit, name)"),
        ("coef(m, t)", "coef(m, factor(t)1)", "in quotes"),
        ("coef(m, t)", "variance(m)", "Choose from 'id', 'residual'"),
        ("coef(m, t)", "mean(y)", "mean(values(data, y))"),
        ("coef(m, t)", "sd(data, y)", "sd(values(data, y))"),
    ],
)
def test_claim_file_error_has_a_hint(working_directory, valid_text, invalid_text, hint):
    (working_directory / "c.toml").write_text(CLAIMS.replace(valid_text, invalid_text, 1))

    with pytest.raises(lmmcheck.InputError, match=f"c.toml: .*{re.escape(hint)}"):
        lmmcheck.claims("c.toml")


def test_the_only_data_and_the_only_group_need_no_name(working_directory):
    # The mean squares are 16.1667 between and 0.5 within: the ICC is their gap over their sum.
    (working_directory / "c.toml").write_text(
        CLAIMS.replace("2.0", "0.940").replace("coef(m, t)", "icc(m)")
    )

    assert lmmcheck.claims("c.toml").ok


def test_unsupported_notes_format_is_not_parsed_as_toml(working_directory):
    (working_directory / "notes.tex").write_text("\\section{One}")

    with pytest.raises(lmmcheck.InputError, match=r"Notes have to be \.md"):
        lmmcheck.claims("notes.tex")


def test_a_parameter_can_be_called_alpha_if_something_reads_it():
    loaded = load_study(build_study_table(parameters={"alpha": 3}, truth={"mean": "alpha"}))

    assert (loaded.scenarios[0].settings, loaded.alphas) == ({"alpha": 3}, (0.05,))


@pytest.mark.parametrize("axis", [np.array([6, 8]), range(6, 10, 2), (np.int64(6), np.int64(8))])
def test_an_axis_can_be_any_sequence_of_python(axis):
    loaded = load_study(build_study_table(parameters={"k": axis}))

    assert [scenario.label for scenario in loaded.scenarios] == ["k = 6", "k = 8"]


def test_the_start_of_a_name_is_completed():
    assert suggest_name("var", ["sd", "variance"]) == "Did you mean 'variance'?"
