"""True values of means and slopes, against closed forms."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import lmmcheck
from lmmcheck import InputError
from lmmcheck.generation import DataProcess
from lmmcheck.study import build_pipeline, load_study, run_method

TRIAL = {
    "id": {"units": 40},
    "arm": {"levels": [0, 1], "per": "id"},
    "visit": {"levels": [0, 1, 2]},
}
POST = {"post": {"value": "visit > 0"}}
X = {"x": {"value": "normal(1, 1)"}}
EFFECT = "mean(arm=1) - mean(arm=0)"
LAST = "mean(arm=1, visit=2) - mean(arm=0, visit=2)"
CLUSTERS = {
    "cluster": {"units": 60},
    "arm": {"levels": [0, 1], "per": "cluster"},
    "size": {"value": "ifelse(bernoulli(0.5) == 1, 50, 10)", "per": "cluster"},
    "id": {"units": "size", "within": "cluster"},
}
SIZE_MEAN = "arm * ifelse(size == 50, 1, 0.2)"
PHI = stats.norm.cdf


def build_study(mean, formulas, contrast, *, columns=None, truth=None, **sections):
    formulas = [formulas] if isinstance(formulas, str | dict) else formulas
    return {
        "design": TRIAL | (columns or {}),
        "truth": {"response": "y", "mean": mean, "residual": {"sd": 1}} | (truth or {}),
        "methods": {
            f"m{index}": {"formula": method} if isinstance(method, str) else method
            for index, method in enumerate(formulas)
        },
        "contrasts": {"c": contrast},
    } | sections


def draw_replicates(table, replicate_count=3):
    study = load_study(table)
    process = DataProcess(study, study.scenarios[0])
    batch = process.draw_batch(replicate_count, np.random.default_rng(1))
    return process, batch, process.compute_true_values(batch)["c"][:, 0]


def assert_exact_without_noise(table, expected=None):
    """Every method recovers the true value from data with next to no noise."""
    process, batch, truth = draw_replicates(
        table | {"truth": table["truth"] | {"residual": {"sd": 1e-6}}}
    )
    if expected is not None:
        np.testing.assert_allclose(truth, expected, rtol=1e-9)
    for method in table["methods"]:
        estimate = run_method(build_pipeline(process, method), batch).estimates["c"].estimate
        np.testing.assert_allclose(estimate - truth, 0, atol=1e-4, err_msg=method)


@pytest.mark.parametrize("mean", ["0.6 * arm * post", "0.6 * arm * (visit > 0)"])
@pytest.mark.parametrize(
    ("contrast", "expected"),
    [(LAST, 0.6), (EFFECT, 0.4), ("mean(arm=1, post=1) - mean(arm=0, post=1)", 0.6)],
)
def test_a_computed_column_equals_its_expression_written_inline(mean, contrast, expected):
    formulas = ["y ~ arm * factor(visit)", "y ~ arm * post", "y ~ arm * factor(post)"]
    assert_exact_without_noise(build_study(mean, formulas, contrast, columns=POST), expected)


def test_theory_finds_no_bias_where_a_contrast_sets_the_input_of_a_column():
    last_only = {"formula": "y ~ arm", "where": "visit == 2"}
    result = lmmcheck.theory(build_study("0.6 * arm * post", last_only, LAST, columns=POST))

    assert result.entry("m0", "c", "bias").exact == 0
    assert result.entry("m0", "c", "coverage").exact == pytest.approx(0.95)


@pytest.mark.parametrize(
    ("columns", "mean", "formulas", "contrast", "expected"),
    [
        # A square, in a column of its own.
        ({"v2": "visit^2"}, "visit + 0.2 * v2", ["visit + v2"], "slope(visit, visit=2)", 1.8),
        ({"v2": "visit^2"}, "visit + 0.2 * v2", ["visit + v2"], "slope(visit, v2=0)", 1),
        ({"v2": "visit^2"}, "visit + 0.2 * visit * visit", ["visit + v2"], "slope(v2)", 0.2),
        ({"v2": "visit^2"}, "visit", ["visit + v2"], "slope(v2)", 0),
        # Recodings.
        ({"vc": "visit - 1"}, "2 + 0.5 * visit", ["vc"], "slope(vc)", 0.5),
        ({"vc": "visit - 1"}, "2 + 0.5 * visit", ["vc", "visit"], "mean(vc=1)", 3),
        ({"vc": "visit - 1"}, "2 + 0.5 * vc", ["vc", "factor(visit)"], "mean(visit=0)", 1.5),
        ({"g": "ifelse(arm, 'b', 'a')"}, "3 * arm", ["g", "arm"], "mean(g='b')", 3),
        ({"g": "factor(visit)"}, "(g == '2') * arm", ["g * arm"], LAST, 1),
        # A step is held in a slope.
        ({"post": "visit >= 1"}, "0.1 * visit + post", ["visit + post"], "slope(visit)", 0.1),
        # Mediators keep their draws.
        ({"m": "0.5 * arm + normal(0, 1)"}, "arm + m", ["arm + m"], EFFECT, 1.5),
        ({"m": "normal(0.5 * arm, 2)"}, "arm + m", ["arm + m"], "slope(arm)", 1.5),
        ({"m": "normal(0.5 * arm, 2)"}, "arm + m", ["arm + m"], "slope(arm, m=0)", 1),
        ({"m": "uniform(arm, arm + 1)"}, "2 * m", ["m"], EFFECT, 2),
        ({"m": "bernoulli(0.2 + 0.8 * arm)"}, "m", ["arm + m"], "mean(arm=1)", 1),
        ({"t": "visit + uniform(-1, 1)"}, "3 * t", ["t"], "mean(visit=2) - mean(visit=0)", 6),
        # Values from other rows.
        (
            {"x": "normal()", "xbar": "average(x, id)"},
            "x + 2 * xbar",
            ["x + xbar", "center(x, id) + average(x, id)"],
            "slope(average(x, id))",
            3,
        ),
        ({"x": "normal()", "xb": "average(x, id)"}, "x + 2 * xb", ["x + xb"], "slope(x)", 1),
        (
            {"x": "normal()", "xc": "x - average(x, id)"},
            "x + 2 * average(x, id)",
            ["xc + average(x, id)"],
            "slope(xc)",
            1,
        ),
        # Slopes in discrete columns.
        ({}, "0.5 * (arm == 1)", ["arm"], "slope(arm)", 0.5),
        ({}, "exp(arm)", ["arm"], "slope(arm)", np.e - 1),
        ({}, "(visit == 1) + 2 * (visit == 2)", ["visit"], "slope(visit)", 1),
    ],
)
def test_a_correct_method_recovers_the_true_value(columns, mean, formulas, contrast, expected):
    columns = {name: {"value": value} for name, value in columns.items()}
    formulas = [f"y ~ {formula}" for formula in formulas]
    assert_exact_without_noise(build_study(mean, formulas, contrast, columns=columns), expected)


@pytest.mark.parametrize(
    ("old", "mean"),
    [
        ("bernoulli(0.3)", "arm * old"),
        ("bernoulli(0.3)", "arm * ifelse(old == 1, 1, 0)"),
        ("ifelse(bernoulli(0.3), 'yes', 'no')", "arm * (old == 'yes')"),
    ],
)
def test_a_subgroup_counts_by_its_proportion_however_it_is_written(old, mean):
    table = build_study(mean, "y ~ arm * old", EFFECT, columns={"old": {"value": old}})

    assert draw_replicates(table, 400)[2].mean() == pytest.approx(0.3, abs=0.007)
    assert_exact_without_noise(table)


@pytest.mark.parametrize(
    ("mean", "formula", "contrast", "compute_row_effects"),
    [
        ("arm * x^2", "y ~ arm * I(x^2)", EFFECT, np.square),
        ("x^3", "y ~ I(x^3)", "slope(x)", lambda x: 3 * x**2),
        ("arm * exp(x)", "y ~ arm:exp(x)", "slope(arm)", np.exp),
    ],
)
def test_a_nonlinear_mean_is_averaged_over_the_rows(mean, formula, contrast, compute_row_effects):
    table = build_study(mean, formula, contrast, columns=X, missing={"probability": 0.2})
    _, batch, truth = draw_replicates(table)

    np.testing.assert_allclose(truth, compute_row_effects(batch.table.columns["x"]).mean(axis=1))
    assert_exact_without_noise(table)


@pytest.mark.parametrize(
    ("response", "contrast", "expected"),
    [
        ("y > 0", EFFECT, PHI(0.5) - 0.5),
        ("y > 0", "slope(arm)", PHI(0.5) - 0.5),
        ("y > 0", "slope(arm, arm=1)", 0.5 * stats.norm.pdf(0.5)),
        ("abs(y) < 1", "mean(arm=1)", PHI(0.5) - PHI(-1.5)),
        ("(y > 0) + (y > 1)", "mean(arm=1)", PHI(0.5) + PHI(-0.5)),
        ("exp(y)", EFFECT, np.exp(1) - np.exp(0.5)),
        ("max(y, 0)", "mean(arm=1)", 0.5 * PHI(0.5) + stats.norm.pdf(0.5)),
        ("round(y)", "mean(arm=1)", 0.5),
        ("100 * y - 3", EFFECT, 50),
        ("y + normal(2, 1)", "mean(arm=1)", 2.5),
        ("poisson(exp(y))", "mean(arm=0)", np.exp(0.5)),
        (
            "bernoulli(logistic(y))",
            "mean(arm=1)",
            integrate.quad(lambda y: special.expit(y) * stats.norm.pdf(y, 0.5), -20, 20)[0],
        ),
    ],
)
def test_a_derived_response_has_its_own_expectation(response, contrast, expected):
    truth = {"random": {"1 | id": {"variance": 0.1}}, "residual": {"variance": 0.9}}
    table = build_study("0.5 * arm", "z ~ arm", contrast, truth=truth, derived={"z": response})

    assert draw_replicates(table)[2] == pytest.approx([expected], rel=1e-7)


def test_a_threshold_uses_the_variance_at_the_settings():
    random = {"1 + visit | id": {"sd": [1, 0.5], "correlation": 0.3}}
    truth = {"random": random, "residual": {"sd": "1 + arm"}}
    table = build_study("arm", "I(y > 0) ~ arm", "mean(arm=1, visit=2)", truth=truth)

    variance = 1 + 2 * 2 * 0.15 + 4 * 0.25 + 4
    assert draw_replicates(table)[2] == pytest.approx([PHI(variance**-0.5)])


def test_a_threshold_is_averaged_over_a_drawn_covariate():
    table = build_study("arm + x", "I(y > 1) ~ arm", "mean(arm=1)", columns=X)

    assert draw_replicates(table)[2] == pytest.approx([PHI(2**-0.5)], abs=1e-5)


@pytest.mark.parametrize(
    ("contrast", "expected"),
    [("mean(arm=1, visit=2)", -1.6), (LAST, -1), ("slope(visit, arm=0)", -0.3)],
)
def test_a_change_from_baseline_subtracts_the_baseline_of_the_same_arm(contrast, expected):
    derived = {"base": "first(y, id)", "change": "y - base"}
    mean = "20 + 7 * arm - 0.3 * visit - 0.5 * arm * visit"
    table = build_study(mean, "change ~ arm * visit", contrast, derived=derived)

    assert_exact_without_noise(table, expected)


@pytest.mark.parametrize(("average_over", "expected"), [("rows", 13 / 15), ("cluster", 0.6)])
def test_average_over_chooses_the_estimand_under_informative_sizes(average_over, expected):
    contrast = {"contrast": EFFECT, "average_over": average_over}
    table = build_study(SIZE_MEAN, "y ~ arm * size", contrast, design=CLUSTERS)

    assert draw_replicates(table, 200)[2].mean() == pytest.approx(expected, abs=0.01)
    assert_exact_without_noise(table)


def test_average_over_rows_weights_levels_by_their_rows():
    design = {
        "site": {"levels": ["a", "b"]},
        "id": {"units": "ifelse(site == 'a', 30, 10)", "within": "site"},
        "arm": {"levels": [0, 1], "per": "id"},
    }
    mean, by_rows = "arm * (site == 'a')", {"contrast": EFFECT, "average_over": "rows"}

    assert_exact_without_noise(build_study(mean, "y ~ arm * site", EFFECT, design=design), 0.5)
    assert draw_replicates(build_study(mean, "y ~ arm", by_rows, design=design))[2] == [0.75]
    with pytest.raises(InputError, match="average_over"):
        draw_replicates(build_study(mean, "y ~ arm", EFFECT, design=design))


def test_sizes_that_do_not_modify_the_effect_need_no_average_over():
    table = build_study("0.5 * arm + 0.1 * size", "y ~ arm", EFFECT, design=CLUSTERS)

    np.testing.assert_allclose(draw_replicates(table)[2], 0.5)


def test_nested_fixed_factors_are_averaged_over_their_own_levels():
    design = {
        "geno": {"levels": ["a", "b"]},
        "strain": {"units": "ifelse(geno == 'a', 2, 3)", "within": "geno"},
        "id": {"units": 4, "within": "strain"},
    }
    contrast = "mean(geno='b') - mean(geno='a')"
    table = build_study("3 * (strain == '5')", "y ~ geno / strain", contrast, design=design)

    assert_exact_without_noise(table, 1)


BASE = {"derived": {"base": "first(y, id)"}}
SKEWED = {"truth": {"residual": {"sd": 1, "distribution": "gamma(2)"}}}


@pytest.mark.parametrize(
    ("mean", "formulas", "contrast", "changes", "cause"),
    [
        (SIZE_MEAN, "y ~ arm", EFFECT, {"design": CLUSTERS}, "number of rows"),
        ("arm", ["y ~ arm", "exp(y) ~ arm"], EFFECT, {}, "is 1 for the response y and"),
        ("arm", "log(y) ~ arm", EFFECT, {}, "undefined"),
        ("arm", "exp(y) ~ arm", EFFECT, SKEWED, "not normal"),
        ("arm", "scale(y) ~ arm", EFFECT, {}, "whole sample"),
        ("9 + arm", "I(y / base) ~ arm", EFFECT, BASE, "several rows"),
        ("arm", "y ~ arm + base", "slope(base)", BASE, "computed from the response"),
        ("arm", {"formula": "exp(y) ~ arm", "average": "id"}, EFFECT, {}, "`average`"),
        ("visit == 1", "y ~ visit", "slope(visit)", {}, "step function"),
        ("visit", "y ~ post", "slope(post)", {"columns": POST}, "ambiguous"),
    ],
)
def test_an_ambiguous_or_underivable_value_is_rejected(mean, formulas, contrast, changes, cause):
    with pytest.raises(InputError, match=cause) as error:
        draw_replicates(build_study(mean, formulas, contrast, **changes))
    assert "truth" in str(error.value)
    assert "average_over" in str(error.value)

    explicit_truth = {"contrast": contrast, "truth": 0.25}
    assert draw_replicates(build_study(mean, formulas, explicit_truth, **changes))[2] == [0.25]


def test_a_draw_that_cannot_be_recomputed_has_to_be_set():
    columns = {"m": {"value": "poisson(1 + arm)"}}
    with pytest.raises(InputError, match="Set m in the contrast too"):
        draw_replicates(build_study("arm + m", "y ~ arm + m", EFFECT, columns=columns))

    table = build_study("arm + m", "y ~ arm + m", "slope(arm, m=0)", columns=columns)
    assert_exact_without_noise(table, 1)


def test_a_column_confounded_with_another_in_a_correct_model_is_ambiguous():
    columns = POST | {"exposure": {"value": "visit"}}
    mean, contrast = "0.3 * post + 0.1 * exposure", "mean(exposure=2) - mean(exposure=0)"

    table = build_study(mean, "y ~ post + exposure", contrast, columns=columns)
    assert_exact_without_noise(table, 0.2)
    with pytest.raises(InputError, match=r"gives 0\.5, but setting only exposure gives 0\.2"):
        draw_replicates(build_study(mean, "y ~ factor(exposure)", contrast, columns=columns))


def test_average_over_has_to_name_a_column():
    with pytest.raises(InputError, match="average_over: There is no column 'ids'"):
        draw_replicates(build_study("arm", "y ~ arm", {"contrast": EFFECT, "average_over": "ids"}))


def test_the_columns_of_a_pilot_can_be_ambiguous_too(tmp_path):
    rows = [f"{site},{arm},{arm + 1}" for site in "aaab" for arm in (0, 1)]
    path = tmp_path / "pilot.csv"
    path.write_text("\n".join(["site,arm,dose", *rows]))
    mean, by_rows = "arm * (site == 'a')", {"contrast": EFFECT, "average_over": "rows"}

    assert draw_replicates(build_study(mean, "y ~ arm", by_rows, design=str(path)))[2] == [0.75]
    with pytest.raises(InputError, match="differs between weightings"):
        draw_replicates(build_study(mean, "y ~ arm", EFFECT, design=str(path)))
    with pytest.raises(InputError, match="other columns of the mean change"):
        draw_replicates(build_study("dose", "y ~ arm", EFFECT, design=str(path)))
