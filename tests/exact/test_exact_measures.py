import numpy as np
import pytest
from scipy import integrate, stats

from lmmcheck import theory
from lmmcheck.exact import spectrum
from study_tables import (
    ARM_DIFFERENCE,
    DESIGN,
    MIXED,
    OLS,
    UNIT_VARIANCE,
    build_study_table,
    build_zero_mean_study,
    draw_study_batch,
)


def compute_exact_values(table, method="ols", contrast="gap"):
    rows = theory(table).outcome.performance
    return {r.measure: r.exact for r in rows if (r.method, r.contrast) == (method, contrast)}


@pytest.mark.parametrize(
    ("contrast", "expected"),
    [
        ("pooled", (0.599479, 0.353553, 0.752207)),
        ("single_site", (0.707107, 0.707107, 0.948972)),
        ("within_person", (0.433013, 0.707107, 0.998383)),
    ],
)
def test_the_skin_study_matches_its_reference_values(contrast, expected):
    actual = compute_exact_values("skin", contrast=contrast)

    assert (actual["empirical_se"], actual["model_se"], actual["coverage"]) == pytest.approx(
        expected, abs=5e-7
    )
    assert actual["residual_variance"] == pytest.approx(10)


def test_a_cluster_level_contrast_has_the_textbook_design_effect():
    actual = compute_exact_values(build_study_table(truth={"random": {"1 | id": {"variance": 3}}}))

    assert actual["design_effect"] == pytest.approx(1 + (3 - 1) * 0.75)
    assert actual["effective_sample_size"] == pytest.approx(24 / 2.5)


def test_person_level_covariates_reduce_the_expected_residual_variance():
    age = {"value": "normal(45, 12)", "per": "id", "fixed": True}
    table = build_study_table(
        design=DESIGN | {"age": age}, methods={"ols": {"formula": "y ~ arm + t + age"}}
    )

    # σ² + mτ² (people − person-level columns) / (rows − columns)
    assert compute_exact_values(table)["residual_variance"] == pytest.approx(
        1 + 3 * (8 - 3) / (24 - 4)
    )


@pytest.mark.parametrize("units", [3, 4, 12, 50_000])
@pytest.mark.parametrize("noncentrality", [0, 2.5, 30])
@pytest.mark.parametrize("alpha", [0.05, 1e-4])
def test_independent_errors_give_the_noncentral_t(units, noncentrality, alpha):
    df, se = units - 2, 1e-3 * np.sqrt(1 / (units // 2) + 1 / (units - units // 2))
    mean = f"7 + {noncentrality * se:.17g} * (arm == 'b')"
    table = build_study_table(
        design={"id": {"units": units}, "arm": DESIGN["arm"]},
        truth={"mean": mean, "random": {}, "residual": {"sd": 1e-3}},
        methods={"ols": {"formula": "y ~ arm"}},
        alpha=alpha,
    )
    actual, critical = compute_exact_values(table), stats.t.isf(alpha / 2, df)

    power = stats.ncf.sf(critical**2, 1, df, noncentrality**2) if noncentrality else alpha
    assert actual["coverage"] == pytest.approx(1 - alpha, abs=1e-8)
    assert actual["rejection"] == pytest.approx(power, abs=1e-8)
    mean_root = stats.chi(df).mean() / np.sqrt(df)
    assert actual["interval_width"] == pytest.approx(2 * critical * se * mean_root, rel=1e-7)


UNBALANCED = {
    "school": {"units": 5},
    "arm": {"levels": ["a", "b"], "per": "school"},
    "id": {"units": "integers(1, 4)", "within": "school", "fixed": True},
    "k": {"units": "integers(1, 5)", "within": "id", "fixed": True},
    "t": {"value": "uniform(0, 3)", "fixed": True},
    "w": {"value": "uniform(0.3, 3)", "fixed": True},
    "rater": {"value": "integers(1, 3)", "fixed": True},
}
SERIAL = {"sd": "1 + t / 2", "structure": "car1(t | id)", "correlation": 0.6}
COVARIANCES = {
    "nested": {
        "random": {"1 | school": UNIT_VARIANCE, "1 + t | id": {"sd": [1, 0.5], "correlation": -1}}
    },
    "crossed": {"random": {"1 | id": UNIT_VARIANCE, "1 | rater": {"sd": 2}}},
    "variance by arm": {"residual": {"sd": "1 + (arm == 'b')"}},
    "serial": {"residual": SERIAL},
    "negative": {
        "random": {},
        "residual": {"sd": 1, "structure": "cs(1 | id)", "correlation": -0.2},
    },
    "positive": {"residual": {"sd": "w", "structure": "cs(1 | school)", "correlation": 0.3}},
    "singular": {"residual": {"sd": 0}},
}


def build_dense_problem(table, is_weighted):
    """Return the weights of the estimate, the residual projection, X, the mean and V."""
    result = draw_study_batch(table)
    columns = result.table.columns
    root = np.sqrt(columns["w"][0]) if is_weighted else np.ones(result.table.row_count)
    x = np.column_stack([root * 0 + 1, columns["arm"].codes[0], columns["t"][0]]) * root[:, None]
    inverse, v = np.linalg.pinv(x), result.random_part.compute_covariance() * np.outer(root, root)
    return inverse[1], np.eye(len(x)) - x @ inverse, x, result.mean.row_values[0] * root, v


def compute_imhof_probability(form, mean, v):
    """P(y′Ay > 0), by Imhof's formula on the eigenvalues of the whole form."""
    values, axes = np.linalg.eigh(v)
    root = axes * np.sqrt(np.maximum(values, 0))
    weights, axes = np.linalg.eigh(root.T @ form @ root)
    linear, constant = axes.T @ root.T @ form @ mean, mean @ form @ mean

    def evaluate_integrand(t):
        stretch = 1 - 2j * t * weights
        log = 1j * t * constant - (2 * t**2 * linear**2 / stretch + np.log(stretch) / 2).sum()
        return np.exp(log).imag / t

    return 0.5 + integrate.quad(evaluate_integrand, 0, np.inf, epsabs=1e-10, limit=500)[0] / np.pi


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("name", COVARIANCES)
def test_a_misspecified_mean_on_an_unbalanced_design_agrees_with_dense_algebra(name, is_weighted):
    truth = {"mean": "(arm == 'b') + 0.8 * t^2", **COVARIANCES[name]}
    method = OLS | ({"weights": "w"} if is_weighted else {})
    table = build_study_table(design=UNBALANCED, truth=truth, methods={"ols": method})
    a, m, x, mean, v = build_dense_problem(table, is_weighted)
    df = len(a) - 3
    form = np.outer(a, a) - stats.t.isf(0.025, df) ** 2 * (a @ a) / df * m
    expected = {
        "bias": a @ mean - 1,
        "empirical_se": np.sqrt(a @ v @ a),
        "mse": a @ v @ a + (a @ mean - 1) ** 2,
        "model_se": np.sqrt(a @ a * (np.trace(m @ v) + mean @ m @ mean) / df),
        "coverage": 1 - compute_imhof_probability(form, mean - x[:, 1], v),
        "rejection": compute_imhof_probability(form, mean, v),
    }
    if name != "singular":
        expected["gls_se"] = np.sqrt(np.linalg.inv(x.T @ np.linalg.solve(v, x))[1, 1])
    actual = compute_exact_values(table)

    assert abs(expected["bias"]) > 0.01
    assert {key: actual[key] for key in expected} == pytest.approx(expected, abs=1e-7)
    assert ("gls_se" in actual) == (name != "singular")


def test_coverage_and_width_agree_with_brute_force():
    table = build_study_table(
        design=UNBALANCED, truth={"mean": "(arm == 'b') + t^2", "residual": SERIAL}
    )
    a, m, _, mean, v = build_dense_problem(table, is_weighted=False)
    y = np.random.default_rng(3).multivariate_normal(mean, v, 200_000)
    half_width = stats.t.isf(0.025, len(a) - 3) * np.sqrt(
        ((y @ m) ** 2).sum(1) * (a @ a) / (len(a) - 3)
    )
    actual = compute_exact_values(table)

    for measure, values in {
        "coverage": np.abs(y @ a - 1) <= half_width,
        "rejection": np.abs(y @ a) > half_width,
        "interval_width": 2 * half_width,
    }.items():
        assert abs(actual[measure] - values.mean()) < 4 * stats.sem(values.astype(float))


def test_a_hundred_thousand_nested_rows_agree_with_the_analysis_of_variance():
    design = {
        "school": {"units": 20},
        "arm": {"levels": ["a", "b"], "per": "school"},
        "pupil": {"units": 5_000, "within": "school"},
    }
    methods = {"ols": {"formula": "y ~ arm"}}
    random = {"1 | school": {"variance": 0.001}}
    actual = compute_exact_values(
        build_zero_mean_study(
            design, random=random, methods=methods, contrasts={"gap": ARM_DIFFERENCE}
        )
    )

    # Between schools the eigenvalue is 6: x² / a′a is 6χ²(1), and S is 6χ²(18) + χ²(99,980).
    generator = np.random.default_rng(0)
    squares = 6 * generator.chisquare(18, 100_000) + generator.chisquare(99_980, 100_000)
    covered = stats.chi2.cdf(stats.t.isf(0.025, 99_998) ** 2 * squares / 99_998 / 6, 1)
    assert actual["coverage"] == pytest.approx(covered.mean(), abs=4 * stats.sem(covered))


def test_a_large_offset_and_calendar_years_change_nothing():
    shifted_table = build_study_table(
        design=DESIGN | {"t": {"levels": [2020, 2021, 2022]}},
        truth={"mean": "1e8 + 0.5 * t + (arm == 'b')"},
    )

    # Floats near 1e8 are 1.5e-8 apart, so the means themselves are no more accurate than that.
    assert compute_exact_values(shifted_table) == pytest.approx(
        compute_exact_values(build_study_table()), abs=1.5e-8
    )


RANDOM_SLOPES = {"formula": "y ~ arm * t + (1 + t | id)"}
SKEWED = {"residual": {"sd": 1, "distribution": "gamma(2)"}}
COVARIATE = DESIGN | {"x": {"value": "normal(0, 1)"}}
PLANNED_MISSINGNESS = {"probability": "id == '1' and t == 2"}
ESTIMATE_MEASURES = {
    "bias",
    "empirical_se",
    "mse",
    "design_effect",
    "effective_sample_size",
    "gls_se",
}
MOMENT_MEASURES = ESTIMATE_MEASURES | {"model_se", "se_ratio", "residual_variance"}


@pytest.mark.parametrize(
    ("method", "changes", "measures"),
    [
        (MIXED, {}, ESTIMATE_MEASURES),
        (RANDOM_SLOPES, {}, ESTIMATE_MEASURES),
        (OLS | {"residual": "cs(1 | id)"}, {}, ESTIMATE_MEASURES),
        (OLS | {"residual": "ar1(t | id)"}, {}, {"bias", "gls_se"}),
        (OLS | {"residual": "un(t | id)"}, {}, {"bias", "gls_se"}),
        ({"formula": "y ~ arm * factor(t)", "residual": "un(t | id)"}, {}, ESTIMATE_MEASURES),
        (OLS | {"variance_by": "t"}, {}, {"bias", "gls_se"}),
        (MIXED, {"missing": PLANNED_MISSINGNESS}, {"bias", "gls_se"}),
        (MIXED, {"missing": PLANNED_MISSINGNESS, "truth": SKEWED}, {"gls_se"}),
        (MIXED, {"missing": PLANNED_MISSINGNESS, "truth": {"mean": "t^2"}}, {"gls_se"}),
        (OLS, {"truth": SKEWED}, MOMENT_MEASURES),
        (OLS | {"cluster": "id"}, {}, ESTIMATE_MEASURES),
        (OLS, {"missing": {"probability": 0.2}, "truth": SKEWED}, {"bias"}),
        (MIXED, {"missing": {"probability": 0.2}, "truth": SKEWED}, set()),
        (OLS, {"missing": {"probability": "logistic(y - 9)"}}, set()),
        ({"formula": "y ~ arm + t + x"}, {"design": COVARIATE}, {"bias"}),
        (OLS, {"design": COVARIATE, "truth": {"mean": "x"}}, set()),
        (OLS, {"parameters": {"b": "bernoulli(0.001)"}, "truth": {"mean": "b * t^2"}}, set()),
        (OLS, {"truth": {"residual": {"sd": "uniform(1, 2)"}}}, {"bias"}),
        ({"formula": "exp(y) ~ arm"}, {}, set()),
        ({"formula": "y ~ arm + t + pre"}, {"derived": {"pre": "first(y, id)"}}, set()),
        ({"formula": "y ~ t"}, {}, set()),
        (OLS, {"contrasts": {"gap": [ARM_DIFFERENCE, "slope(t)"]}}, set()),
    ],
)
def test_only_exact_measures_are_reported_and_the_others_have_a_note(method, changes, measures):
    outcome = theory(build_study_table(methods={"m": method}, **changes)).outcome

    assert {row.measure for row in outcome.performance} == measures
    assert any(note.method == "m" for note in outcome.notes)


def test_an_unread_random_column_and_zero_missingness_change_no_measure():
    assert compute_exact_values(
        build_study_table(design=COVARIATE, missing={"probability": 0})
    ) == compute_exact_values(build_study_table())


def test_moments_are_reported_above_the_operation_limit(monkeypatch):
    monkeypatch.setattr(spectrum, "MAX_EXACT_OPERATION_COUNT", 1)
    outcome = theory(build_study_table()).outcome

    assert {row.measure for row in outcome.performance} == MOMENT_MEASURES - {"gls_se"}
    assert "too large" in outcome.notes[0].text
