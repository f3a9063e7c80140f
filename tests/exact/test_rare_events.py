import pytest

import lmmcheck


def list_exact_measures(x, mean):
    study = {
        "design": {"id": {"units": 12}, "x": {"value": x, "per": "id"}, "t": {"levels": [0, 1]}},
        "truth": {"response": "y", "mean": mean, "residual": {"variance": 1}},
        "methods": {"ols": {"formula": "y ~ t + x"}},
        "contrasts": {"s": "slope(t, x=0)"},
    }
    return [row["measure"] for row in lmmcheck.theory(study).to_dict()["performance"]]


@pytest.mark.parametrize(
    ("x", "mean"),
    [("bernoulli(0.0002)", "t + 50 * x * t"), ("normal(0, 1)", "t + x + 200 * t * (x > 3.8)")],
)
def test_a_bias_that_only_rare_draws_cause_is_not_called_zero(x, mean):
    assert list_exact_measures(x, mean) == []


def test_a_correct_mean_in_a_continuous_draw_has_an_exact_bias():
    assert list_exact_measures("normal(0, 1)", "t + x + (t > 5)") == ["bias"]


def compute_exact_biases(method, mean, contrast, **sections):
    design = {"id": {"units": 6}, "t": {"levels": [0, 1, 2]}, "x": {"value": "normal(0, 1)"}}
    study = {
        "design": design,
        "truth": {"response": "y", "mean": mean, "residual": {"variance": 1}},
        "methods": {"ols": method},
        "contrasts": {"c": contrast},
        **sections,
    }
    return [row.value for row in lmmcheck.theory(study).outcome.performance]


@pytest.mark.parametrize(
    "method",
    [
        {"formula": "y ~ t + I(pmin(x, 4))"},
        {"formula": "y ~ t + abs(x + 4)"},
        {"formula": "y ~ x", "where": "t == 0 or x > 4"},
    ],
)
def test_a_rare_threshold_in_the_method_leaves_its_bias_unknown(method):
    assert compute_exact_biases(method, "t + x", "slope(x, x=0)") == []
    assert compute_exact_biases({"formula": "y ~ factor(t) + I(2 * x)"}, "t + x", "slope(x)") == [0]


@pytest.mark.parametrize(
    ("method", "mean", "probability"),
    [
        ({"formula": "y ~ 1", "average": "id"}, "t", 1e-6),
        ({"formula": "y ~ start"}, "first(x, id)", 1e-6),
        ({"formula": "y ~ t"}, "t * (t - 1)", "(t == 2) * (1 - 1e-6)"),
    ],
)
def test_rarely_missing_or_rarely_observed_rows_can_cause_a_bias(method, mean, probability):
    sections = {"missing": {"probability": probability}, "derived": {"start": "first(x, id)"}}
    contrast = "mean(t=0)" if "t" in method["formula"].split() else "mean()"

    assert compute_exact_biases(method, mean, contrast, **sections) == []
    assert compute_exact_biases({"formula": "y ~ t"}, "t", contrast, **sections) == [0]
