"""Fits whose formulas need R's meaning. Unless a test derives them, the expected values are those
of R 4.2.2 with lme4 1.1-31, lmerTest 3.1-3 and emmeans."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lmmcheck
from backend_cases import require_backend
from lmmcheck.backends import Case
from lmmcheck.data import from_frame, read_table
from lmmcheck.errors import InputError
from lmmcheck.language import parse_expression
from lmmcheck.model import build_coding, evaluate_expression, parse_model_spec
from lmmcheck.validation import decode_arguments, encode_arguments

DATA = Path(__file__).with_name("data")
GRADED_FORMULA = "y ~ grade * time + fe * time + (1 | id)"
GRADED_COEFFICIENTS = {
    "(Intercept)": 22.6879523,
    "grade.L": -0.5042663,
    "grade.Q": 0.5133737,
    "time": 0.4889722,
    "fe1": -1.1370160,
    "grade.L:time": 0.1585657,
    "grade.Q:time": -0.2346356,
    "time:fe1": 0.1376050,
}
SMALL_FRAME = pd.DataFrame({"x": [1.0, 2, 4, 8], "z": [1, np.nan, 3, 5], "y": [2.0, 1, 4, 3]})


def build_column(term):
    return build_coding(parse_model_spec(f"y ~ 0 + {term}"), from_frame(SMALL_FRAME)).model.x[0, 0]


def test_scale_counts_the_rows_whose_response_is_missing():
    fit = lmmcheck.fit("yna ~ scale(x) + (1 | id)", DATA / "smokers.csv")

    assert list(fit.coef.values()) == pytest.approx([23.65794, 0.70921], abs=6e-6)


def test_a_compared_model_scales_by_the_same_constants():
    formulas = "scale(y) ~ z + scale(x)", "scale(y) ~ scale(x)"
    frame = pd.DataFrame(np.random.default_rng(1).normal(size=(20, 3)), columns=list("xyz"))
    frame.loc[:4, "z"] = np.nan

    record = lmmcheck.fit(formulas[0], frame, against=formulas[1]).to_dict()

    rows = frame.dropna()
    designs = [np.column_stack([np.ones(15), rows[list(names)]]) for names in ("x", "xz")]
    smaller_rss, larger_rss = (np.linalg.lstsq(x, rows.y)[1].item() for x in designs)
    assert record["comparison"]["statistic"] == pytest.approx(15 * np.log(smaller_rss / larger_rss))


def test_a_missing_value_in_the_untaken_branch_of_ifelse_keeps_its_row():
    fit = lmmcheck.fit("y ~ ifelse(smoker == 1, cigs, 0) + (1 | id)", DATA / "smokers.csv")

    assert fit.to_dict()["n_obs"] == 480


def test_the_reference_level_of_ifelse_is_first_in_the_alphabet():
    formula = "y ~ t * ifelse(dose > 0, 'treated', 'control') + (1 | id)"

    assert lmmcheck.fit(formula, DATA / "doses.csv").coef["t"] == pytest.approx(0.0325, abs=5e-5)


def test_round_takes_the_nearer_double():
    fit = lmmcheck.fit("y ~ round(z, 1) + (1 | id)", DATA / "doses.csv")

    assert fit.coef["round(z, 1)"] == pytest.approx(1.5287, abs=5e-5)


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("I(x / max(x))", [0.125, 0.25, 0.5, 1]),
        ("I(x - min(z, 2, na.rm = TRUE))", [0, 1, 3, 7]),
        ("I(x - mean(z, na.rm = TRUE))", [-2, -1, 1, 5]),
        ("floor(log(1000 * x / x, 10))", [3, 3, 3, 3]),
        ("I(1 * (x > 3 & z > 4))", [0, 0, 0, 1]),
        ("ifelse(is.na(z), 0, z)", [1, 0, 3, 5]),
        ("center(ifelse(x == 2, 3, z))", [-2, 0, 0, 2]),
        ("x + z - z", [1, 4, 8]),
    ],
)
def test_a_variable_has_the_value_and_rows_that_r_gives_it(term, expected):
    assert build_column(term).tolist() == expected


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("max(x, 2)", "one number for all rows.*pmax"),
        ("I(x - mean(z))", "Add na.rm = TRUE"),
        ("ifelse(max(x) > 2, x, 0)", "uses only the first row"),
        ("I(x > 1 || x < 0)", "tests only one row"),
        ("scale(x, center = z)", "TRUE, FALSE or one number"),
        ("ifelse(x > 2, factor(x), 'low')", "integer codes"),
        ("scale(log(x - 1))", "is infinite in row 1"),
    ],
)
def test_a_variable_that_r_reads_unexpectedly_is_rejected(term, message):
    with pytest.raises(InputError, match=message):
        build_column(term)


def test_a_removal_that_lme4_reads_as_an_addition_is_rejected():
    with pytest.raises(InputError, match="Write the fixed part first"):
        parse_model_spec("y ~ (1 | g) - 1 + x")


def test_a_study_expression_keeps_rowwise_max_and_the_written_order_of_levels():
    columns = {"x": np.array([[-1.0, 2.0]])}

    assert evaluate_expression(parse_expression("max(x, 0)"), columns).tolist() == [[0, 2]]
    assert evaluate_expression(parse_expression("ifelse(x > 0, 'up', 'down')"), columns).levels == (
        "up",
        "down",
    )


def test_an_r_file_has_its_polynomial_and_stored_contrasts():
    fit = lmmcheck.fit(GRADED_FORMULA, DATA / "graded.rds")

    assert fit.coef == pytest.approx(GRADED_COEFFICIENTS, abs=2e-6)
    test = fit.to_dict()["f_tests"]["grade:time"]["satterthwaite"]
    assert [test["F"], test["den_df"]] == pytest.approx([3.02205, 390.64636], rel=1e-5)
    mean = fit.contrast("mean(grade='mid')")
    assert [mean.estimate, mean.se] == pytest.approx([23.6298872, 0.341762284], rel=1e-5)


def test_an_ordered_categorical_keeps_treatment_contrasts():
    frame = SMALL_FRAME.assign(f=pd.Categorical(list("baba"), ["b", "a"], ordered=True))

    assert list(lmmcheck.fit("y ~ f", frame).coef) == ["(Intercept)", "fa"]


def test_a_case_keeps_its_contrasts_as_a_request_and_in_storage():
    case = Case.from_table(
        GRADED_FORMULA, read_table(DATA / "graded.rds", parse_model_spec(GRADED_FORMULA).names)
    )

    assert case.build_model_matrices().names == tuple(GRADED_COEFFICIENTS)
    assert Case.from_request(case.to_request()) == case
    assert decode_arguments(encode_arguments({"case": case})) == {"case": case}


@pytest.mark.parametrize("package", ["lme4", "nlme", "glmmTMB"])
def test_r_packages_receive_the_contrasts(package):
    case = Case.from_table(
        GRADED_FORMULA, read_table(DATA / "graded.rds", parse_model_spec(GRADED_FORMULA).names)
    )

    assert require_backend(package).fit(case, ())["coef"] == pytest.approx(
        GRADED_COEFFICIENTS, abs=1e-4
    )


def test_a_factor_before_a_double_bar_has_the_fit_of_lme4_and_only_identified_variances():
    record = lmmcheck.fit("y ~ cond + (cond || id)", DATA / "conditions.csv").to_dict()

    assert [record["loglik"], record["aic"]] == pytest.approx([-203.7878306, 421.5756612], abs=1e-6)
    assert list(record["coef"].values()) == pytest.approx([0.36965625, 0.56440625])
    assert list(record["se"].values()) == pytest.approx([0.29237876, 0.27256991], rel=1e-4)
    assert record["random"]["id"]["terms"] == ["condeasy", "condhard"]
    expected_cov = [[1.1357856, 1.3297094], [1.3297094, 2.2483630]]  # of (0 + cond | id)
    assert np.array(record["random"]["id"]["cov"]) == pytest.approx(
        np.array(expected_cov), rel=1e-4
    )
    assert "include (1 | id), which is not identifiable" in record["warnings"][0]


def test_an_audit_confirms_the_arbitrary_split_of_lme4():
    audit = lmmcheck.audit(
        DATA / "conditions.csv", "y ~ cond + (cond || id)", require_backend("lme4")
    )

    assert audit.ok


@pytest.mark.parametrize(
    "late", ["factor(week > 2)", "ifelse(week > 2, 'late', 'early')", "factor(week %/% 3)"]
)
def test_a_marginal_mean_averages_over_a_factor_computed_in_the_formula(late):
    fit = lmmcheck.fit(f"y ~ arm * {late} + (1 | id)", DATA / "late_weeks.csv")

    test = fit.contrast("mean(arm='b') - mean(arm='a')")
    assert [test.estimate, test.se, test.df] == pytest.approx([1.2988, 0.3797, 22], abs=1e-4)


def test_the_means_of_an_outer_factor_average_over_its_nested_levels():
    fit = lmmcheck.fit("y ~ geno / strain + (1 | trial)", DATA / "strains.csv")

    test = fit.contrast("mean(geno='g2') - mean(geno='g1')")
    expected = [0.91398974, 0.35257719, 47.151486]
    assert [test.estimate, test.se, test.df] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("terms", ["a / b", "a + b", "a / shared", "a / factor(number)"])
def test_nested_means_are_unweighted_means_of_the_cell_means(terms):
    rng = np.random.default_rng(2)
    number = rng.integers(6, size=80)
    frame = pd.DataFrame(
        {
            "a": np.array(list("pppqqr"))[number],
            "b": np.array(list("uvwxyz"))[number],
            "shared": np.array(list("uvwuvu"))[number],
            "number": number,
            "y": rng.normal(number),
        }
    )
    outer_means = frame.groupby(["a", "b"]).y.mean().groupby("a").mean()

    fit = lmmcheck.fit(f"y ~ {terms}", frame)

    assert fit.contrast("mean(a='q')").estimate == pytest.approx(outer_means["q"])
    assert fit.contrast("mean()").estimate == pytest.approx(outer_means.mean())


def test_a_number_under_a_computed_factor_is_not_nested_in_other_factors():
    rng = np.random.default_rng(4)
    frame = pd.DataFrame(
        {"x": rng.normal(size=30), "arm": list("ab") * 15, "y": rng.normal(size=30)}
    )
    low, high = frame.x[frame.arm == "a"].min(), frame.x[frame.arm == "b"].max()

    fit = lmmcheck.fit("y ~ arm + factor(x > 0)", frame)

    difference = fit.contrast(f"mean(x={high}) - mean(x={low})")
    assert difference.estimate == pytest.approx(fit.coef["factor(x > 0)TRUE"])


@pytest.mark.parametrize("within", ["center(x, id)", "x", "I(x - average(x, id))"])
def test_the_slope_in_a_group_mean_is_the_between_effect_however_x_is_centred(within):
    fit = lmmcheck.fit(f"y ~ {within} + average(x, id) + (1 | id)", DATA / "group_means.csv")

    between = fit.contrast("slope(average(x, id))")
    assert [between.estimate, between.se] == pytest.approx([1.1426, 0.0942], abs=5e-5)
    assert fit.contrast("slope(x)").estimate == pytest.approx(0.1621, abs=5e-5)


def test_a_group_mean_changes_nested_means_and_not_enclosing_means():
    rng = np.random.default_rng(3)
    rows = np.arange(120)
    frame = pd.DataFrame({"school": rows // 12, "room": rows // 4, "y": rng.normal(size=120)})
    frame["x"] = rng.uniform(1, 3, size=120)
    terms = ["log(x)", "average(log(x), room)", "average(log(x), school)"]

    fit = lmmcheck.fit(f"y ~ {' + '.join(terms)}", frame)

    slopes = [fit.contrast(f"slope({term})").estimate for term in terms]
    assert slopes == pytest.approx(np.cumsum([fit.coef[term] for term in terms]))
