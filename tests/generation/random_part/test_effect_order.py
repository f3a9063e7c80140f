import numpy as np
import pytest

import lmmcheck
from lmmcheck import InputError
from study_tables import build_study_table, build_zero_mean_study, draw_study_batch

CODES = {"levels": [-0.5, 0.5]}
FACTORIAL = {"id": {"units": 30}, "a": CODES, "b": CODES, "c": CODES}
DOSES = {"id": {"units": 30}, "dose": {"levels": [20, 10, 0]}}


def compute_true_se(table, formula, contrast):
    analysis = {"methods": {"m": {"formula": formula}}, "contrasts": {"c": contrast}}
    return lmmcheck.theory(table | analysis).entry("m", "c", "empirical_se").exact


@pytest.mark.parametrize(
    ("design", "term", "variance_entry"),
    [
        (FACTORIAL, "1 + a + b + a:b + c | id", {"sd": [1, 0.5, 0.5, 0.1, 1]}),
        (FACTORIAL, "a * b + c | id", {"variance": [1, 0.5, 0.5, 0.1, 1]}),
        (FACTORIAL, "a + 1 | id", {"sd": [1, 2]}),
        (DOSES, "0 + factor(dose) | id", {"sd": [1, 2, 3]}),
        (
            FACTORIAL,
            "a + b + 1 | id",
            {"sd": [1, 1, 1], "correlation": [[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]]},
        ),
    ],
)
def test_a_list_in_another_order_than_the_models_is_rejected(design, term, variance_entry):
    with pytest.raises(InputError, match="Give the values by name"):
        draw_study_batch(build_zero_mean_study(design, random={term: variance_entry}))


def test_sds_by_name_go_to_their_effects():
    sd = {"(Intercept)": 1, "a": 0.5, "b": 0.5, "b:a": 0.1, "c": 1}
    random = {"1 + a + b + a:b + c | id": {"sd": sd}}
    table = build_zero_mean_study(FACTORIAL, random=random, residual={"sd": 0.5})

    expected_se = ((1 + 0.125) / 30) ** 0.5
    assert compute_true_se(table, "y ~ a * b + c", "slope(c)") == pytest.approx(expected_se)


def test_un_needs_names_if_the_design_lists_its_times_out_of_order():
    residual = {"structure": "un(dose | id)", "sd": [1, 2, 3], "correlation": 0.5}
    with pytest.raises(InputError, match="Give the values by name"):
        draw_study_batch(build_zero_mean_study(DOSES, residual=residual))

    table = build_zero_mean_study(DOSES, residual=residual | {"sd": {"20": 1, "10": 2, "0": 3}})
    assert compute_true_se(table, "y ~ factor(dose)", "mean(dose=20)") == pytest.approx(30**-0.5)


def test_correlations_by_name_equal_the_matrix_and_default_to_zero():
    def compute_covariance(correlation):
        random = {"1 + a + b | id": {"sd": [1, 2, 3], "correlation": correlation}}
        return draw_study_batch(
            build_zero_mean_study(FACTORIAL, random=random)
        ).random_part.compute_covariance()

    np.testing.assert_allclose(
        compute_covariance({"b": {"(Intercept)": 0.3}, "a": {"b": -0.2}}),
        compute_covariance([[1, 0, 0.3], [0, 1, -0.2], [0.3, -0.2, 1]]),
    )


@pytest.mark.parametrize(
    ("variance_entry", "message"),
    [
        ({"sd": {"a": 1}}, "'\\(Intercept\\)' has no value"),
        ({"sd": {"Intercept": 1, "a": 1}}, "no effect 'Intercept'"),
        ({"sd": {"(Intercept)": [1], "a": 1}}, "one number or expression"),
        ({"sd": [1, 1], "correlation": {"a": 0.3}}, "needs two effects"),
        (
            {"sd": [1, 1], "correlation": {"a": {"(Intercept)": 0.3}, "(Intercept)": {"a": 0.2}}},
            "two different values",
        ),
    ],
)
def test_invalid_names_are_rejected(variance_entry, message):
    with pytest.raises(InputError, match=message):
        draw_study_batch(build_zero_mean_study(FACTORIAL, random={"1 + a | id": variance_entry}))


def test_a_report_shows_each_listed_value_beside_its_effect():
    random = {"1 + arm | id": {"sd": [2, 0.5], "correlation": [[1, 0.3], [0.3, 1]]}}
    residual = {"structure": "un(t | id)", "variance": [1, 2, 3]}
    data = lmmcheck.theory(
        build_study_table(truth={"random": random, "residual": residual})
    ).outcome.data

    assert data["truth.random (1 + arm | id)"] == (
        "sd = {(Intercept) = 2, armb = 0.5}, correlation = {(Intercept) with armb = 0.3}"
    )
    assert data["truth.residual"] == "variance = {0 = 1, 1 = 2, 2 = 3}, structure = un(t | id)"
