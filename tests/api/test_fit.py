import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import lmmcheck
from lmmcheck import InputError

SITES = ["forearm", "hand", "shin", "back"]
FORMULA = "y ~ site * group + (1 | id)"
POOLED = "mean(group='AD') - mean(group='control')"
SINGLE_SITE = "mean(group='AD', site='hand') - mean(group='control', site='hand')"
WITHIN = "mean(group='AD', site='hand') - mean(group='AD', site='back')"


def build_skin_data():
    generator = np.random.default_rng(7)
    person = np.repeat(np.arange(24), 4)
    data = pd.DataFrame(
        {
            "id": person,
            "clinic": person // 4,
            "group": pd.Categorical.from_codes(person % 2, ["control", "AD"]),
            "site": pd.Categorical(SITES * 24, SITES),
            "t": np.tile(np.arange(4), 24),
            "age": generator.uniform(20, 60, 24)[person],
            "x": generator.normal(size=96),
        }
    )
    effects = 2 * generator.normal(size=24)[person] + 3 * generator.normal(size=6)[person // 4]
    slopes = generator.normal(size=24)[person] * data.t
    return data.assign(y=10 + 2 * (person % 2) + effects + 0.7 * slopes + generator.normal(size=96))


DATA = build_skin_data()
WIDE = DATA.y.to_numpy().reshape(24, 4)


@pytest.fixture(scope="module")
def skin():
    return lmmcheck.fit(FORMULA, DATA)


def fit_right_side(right_side, method="REML", data=DATA, **options):
    return lmmcheck.fit(f"y ~ {right_side}", data, method, **options)


def test_the_pooled_contrast_is_the_t_test_of_person_means(skin):
    means = WIDE.mean(axis=1)
    expected = stats.ttest_ind(means[1::2], means[::2])

    test = skin.contrast(POOLED)

    assert (test.t, test.df, test.p) == pytest.approx((expected.statistic, 22, expected.pvalue))
    assert (test.lower, test.upper) == pytest.approx(tuple(expected.confidence_interval()))
    assert skin.contrast(POOLED, df="normal").p == pytest.approx(2 * stats.norm.sf(abs(test.t)))


def test_the_type_three_test_of_group_is_the_square_of_the_pooled_t(skin):
    pooled = skin.contrast(POOLED)

    test = skin.f_test([0, 0, 0, 0, 1, 1 / 4, 1 / 4, 1 / 4], df="kenward-roger")

    assert (test.F, test.den_df, test.p) == pytest.approx((pooled.t**2, 22, pooled.p))


@pytest.mark.parametrize(
    ("right_side", "expected"),
    [
        ("site / group", [[0, 1, 0, 0, -0.5, 0.5, 0, 0]]),
        ("site * group", [[0, 1, 0, 0, 0, 0.5, 0, 0]]),
        ("site * x", [[0, 1, 0, 0, 0, 0, 0, 0]]),
    ],
)
def test_a_type_three_hypothesis_averages_over_factors_but_not_covariates(right_side, expected):
    assert (
        fit_right_side(f"{right_side} + (1 | id)").to_dict()["f_tests"]["site"]["L"][:1] == expected
    )


@pytest.mark.parametrize("data", [DATA, DATA.drop(index=[1, 6, 7, 50])])
@pytest.mark.parametrize("covariates", ["", "+ age + x"])
def test_contrasts_are_labelled_from_the_design(data, covariates):
    fitted = fit_right_side(f"site * group {covariates} + (1 | id)", data=data)

    assert fitted.contrast(POOLED).compares == {"id": "between units, pooling rows"}
    assert fitted.contrast(SINGLE_SITE).compares == {"id": "between units, one row each"}
    assert fitted.contrast(WITHIN).compares == {"id": "within-unit"}


def test_the_label_follows_the_model_and_the_level():
    additive = fit_right_side("site + group + (1 | clinic) + (1 | id)")

    expected = {"clinic": "within-unit", "id": "between units, pooling rows"}
    assert additive.contrast(SINGLE_SITE).compares == expected


def test_an_empty_cell_is_named_and_affects_only_the_contrasts_that_need_it():
    fitted = lmmcheck.fit(FORMULA, DATA.query("not (group == 'AD' and site == 'shin')"))
    record = fitted.to_dict()

    assert record["aliased"] == ["siteshin:groupAD"]
    assert "siteshin:groupAD" not in record["coef"]
    assert np.isfinite(list(record["satterthwaite_df"].values())).all()
    assert "not estimable" in fitted.contrast(POOLED).problem
    assert fitted.contrast(POOLED).to_dict()["estimate"] == "nan"
    assert fitted.contrast(WITHIN).estimate == pytest.approx((WIDE[1::2, 1] - WIDE[1::2, 3]).mean())


def test_an_aliased_column_leaves_the_fit_without_it():
    with_alias, without = (
        fit_right_side("x + I(2 * x) + t + (1 | id)"),
        fit_right_side("x + t + (1 | id)"),
    )

    for field in ("coef", "se", "loglik", "aic", "satterthwaite_df"):
        assert with_alias.to_dict()[field] == pytest.approx(without.to_dict()[field])
    assert with_alias.contrast("slope(x)").estimate == pytest.approx(without.coef["x"])


def test_a_model_may_have_no_fixed_effects():
    fitted = fit_right_side("0 + (1 | id)")
    v = fitted.matrices(0).V

    assert fitted.to_dict()["coef"] == {}
    assert fitted.loglik == pytest.approx(stats.multivariate_normal(cov=v).logpdf(WIDE).sum())


def test_an_offset_counts_in_a_contrast():
    offset, baseline = (fit_right_side(f"t {part} + (1 | id)") for part in ("+ offset(3 * t)", ""))

    assert offset.coef["t"] == pytest.approx(baseline.coef["t"] - 3)
    for text in ("slope(t)", "mean(t=2)"):
        assert offset.contrast(text).t == pytest.approx(baseline.contrast(text).t)


def test_cr2_for_a_balanced_pooled_contrast_is_welchs_error():
    means = WIDE.mean(axis=1)

    test = fit_right_side("site * group", cluster="id").contrast(POOLED)

    assert test.cr2.t == pytest.approx(stats.ttest_ind(means[1::2], means[::2]).statistic)


def test_dropped_rows_are_counted_by_cause():
    data = DATA.assign(w=np.where(DATA.index < 5, 0, 1), y=DATA.y.mask(DATA.index % 40 == 0))

    fitted = fit_right_side("t + (1 | id)", data=data, weights="w")

    assert fitted.to_dict()["dropped"] == {"incomplete": 3, "zero_weight": 4}
    assert "89 used, 3 dropped as incomplete, 4 dropped for weight zero" in repr(fitted)
    assert fitted.matrices(1).rows == (6, 7, 8)


def test_a_units_matrices_and_the_icc_follow_from_the_variances():
    fitted = fit_right_side("t + (1 | clinic/id)", residual="ar1(t | id)")
    record = fitted.to_dict()
    clinic, person = (record["random"][name]["cov"][0][0] for name in ("clinic", "id:clinic"))
    lag = abs(np.arange(4)[:, None] - np.arange(4))
    r = record["sigma2"] * record["residual_params"]["rho"] ** lag

    unit = fitted.matrices("id=5")

    assert np.allclose(unit.G, np.diag([clinic, person]))
    assert np.allclose(unit.R, r)
    assert np.allclose(unit.V, r + clinic + person)
    total = unit.V[0, 0]
    expected = {"share": person / total, "correlation": (clinic + person) / total}
    assert record["icc"]["id:clinic"] == pytest.approx(expected)
    assert record["bic"] == pytest.approx(-2 * record["loglik"] + 6 * np.log(96))


def test_the_record_is_strict_json_with_intervals_around_the_estimates():
    record = json.loads(json.dumps(fit_right_side("t + (t | id)").to_dict(), allow_nan=False))

    (first, covariance), (_, second) = record["random"]["id"]["cov"]
    limits = record["intervals"]["random"]["id"]
    assert np.sqrt(np.prod(limits["variances"]["t"])) == pytest.approx(second)
    midpoint = np.tanh(np.arctanh(limits["correlations"]["(Intercept)"]["t"]).mean())
    assert midpoint == pytest.approx(covariance / np.sqrt(first * second))
    assert np.sqrt(np.diag(record["vcov"])) == pytest.approx(list(record["se"].values()))


def test_models_with_different_fixed_parts_are_compared_by_ml():
    small, large = "site + (1 | id)", "site * group + (1 | id)"
    statistic = 2 * (fit_right_side(large, "ML").loglik - fit_right_side(small, "ML").loglik)

    test = lmmcheck.compare(fit_right_side(large), fit_right_side(small))

    assert (test.method, test.refitted, test.df) == ("ML", True, 4)
    assert (test.statistic, test.p) == pytest.approx((statistic, stats.chi2.sf(statistic, 4)))
    before, after = (
        fit_right_side(right_side).to_dict()["random"]["id"]["cov"][0][0]
        for right_side in (small, large)
    )
    assert test.variance_explained[0]["explained"] == pytest.approx(1 - after / before)


@pytest.mark.parametrize(
    ("small", "large", "residuals", "component_dfs", "conservative"),
    [
        ("t", "t + (1 | id)", (None, None), [0, 1], False),
        ("t + (1 | id)", "t + (t | id)", (None, None), [1, 2], False),
        ("t + (1 | id)", "t + (t || id)", (None, None), [0, 1], False),
        ("t + (t || id)", "t + (t | id)", (None, None), [1], False),
        ("t + (1 | id)", "t + (1 | clinic/id)", (None, None), [0, 1], False),
        ("t + (1 | clinic/group)", "t + (0 + group | clinic)", (None, None), [1], False),
        ("t", "t + (t | id)", (None, None), [3], True),
        ("t + (1 | id)", "t + (1 | id)", (None, "ar1(t | id)"), [1], False),
        ("t + (t | id)", "t", (None, "un(site | id)"), [6], False),
        ("t", "t", ("ar1(t | id)", "un(site | id)"), [8], False),
        ("t", "t", (None, "car1(t | id)"), [1], True),
    ],
)
def test_the_null_distribution_follows_the_boundary(
    small, large, residuals, component_dfs, conservative
):
    a, b = (
        fit_right_side(small, residual=residuals[0]),
        fit_right_side(large, residual=residuals[1]),
    )
    statistic = 2 * (b.loglik - a.loglik)

    test = lmmcheck.compare(a, b)

    assert (test.method, test.conservative) == ("REML", conservative)
    expected = np.mean([stats.chi2.sf(statistic, k) if k else 0 for k in component_dfs])
    assert test.p == pytest.approx(expected, rel=1e-6, abs=0)


def test_reml_comparison_does_not_depend_on_how_the_same_mean_is_coded():
    large = fit_right_side("t + (t | id)")

    recoded, baseline = (
        lmmcheck.compare(fit_right_side(f"{t} + (1 | id)"), large) for t in ("I(9 * t)", "t")
    )

    assert recoded.method == "REML"
    assert recoded.statistic == pytest.approx(baseline.statistic)


def test_against_fits_the_other_model_on_the_same_rows():
    data = DATA.assign(x=DATA.x.mask(DATA.index < 3))
    expected = lmmcheck.compare(
        fit_right_side("x + (1 | id)", data=data), fit_right_side("(1 | id)", data=DATA[3:])
    )

    test = fit_right_side("x + (1 | id)", data=data, against="y ~ (1 | id)").comparison

    assert test.statistic == pytest.approx(expected.statistic)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x + (1 | id)", {}, "only the smaller has the fixed effect x"),
        ("y ~ site + (0 + t | id)", {}, r"only the smaller has the term \(t \| id\)"),
        ("y ~ site + (1 | clinic)", {}, "only the smaller has the term"),
        ("y ~ site", {"residual": "ar1(t | id)"}, "residuals are no case"),
        ("y ~ site", {"variance_by": "group"}, "residuals are no case"),
        ("y ~ site", {"weights": "age"}, "different weights"),
        ("I(2 * y) ~ site", {}, "differ in their response"),
        ("y ~ site", {"data": DATA[1:]}, "different rows: 95 and 96"),
        ("y ~ 0 + site:group + (1 | id)", {}, "nothing to test"),
    ],
)
def test_models_that_cannot_be_compared_are_rejected(skin, formula, options, message):
    with pytest.raises(InputError, match=message):
        lmmcheck.compare(skin, lmmcheck.fit(formula, **{"data": DATA, **options}))


@pytest.mark.parametrize(
    ("right_side", "data", "options", "message"),
    [
        ("t^2", DATA, {}, "The power is I(t^2)"),
        ("s", DATA.assign(s=["Hand", "hand.", "shin"] * 32), {}, "look like one label"),
        ("1", DATA.assign(s=["w1", "w2", "w3", "w10"] * 24), {"residual": "ar1(s | id)"}, "evenly"),
    ],
)
def test_a_likely_mistake_gets_a_warning(right_side, data, options, message):
    (warning,) = fit_right_side(right_side, data=data, **options).to_dict()["warnings"]

    assert message in warning


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "RELM"}, "Did you mean 'REML'"),
        ({"method": "ML", "df": "kenward-roger"}, "defined for REML"),
        ({"factors": {"t": "0, 1"}}, "must be a list"),
        ({"alpha": 95}, "not between 0 and 1"),
        ({"weights": np.ones(96)}, "name of a column"),
        ({"data": {"y": [1]}}, "A dict cannot be read"),
        ({"contrasts": ["mean(id=3)"]}, "'id' is not in the fixed part"),
        ({"unit": 3}, "Write 'clinic=3' or 'id=3'"),
        ({"unit": "id=99"}, "No id in the fit is '99'"),
        (
            {"cluster": "c", "data": DATA.assign(c=DATA.id.mask(DATA.index == 4))},
            "missing in row 5",
        ),
    ],
)
def test_an_invalid_option_is_rejected(options, message):
    with pytest.raises(InputError, match=message):
        fit_right_side("t + (1 | clinic) + (1 | id)", **options)


@pytest.mark.parametrize("hypothesis", [[1, 0], "site", [np.nan] * 8, [0] * 8])
def test_an_invalid_hypothesis_matrix_is_rejected(skin, hypothesis):
    with pytest.raises(InputError, match="L: "):
        skin.f_test(hypothesis)
