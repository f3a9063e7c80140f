"""True values that depend on drawn columns are those of the population, by closed forms."""

import math

import numpy as np
import pytest

import lmmcheck
from lmmcheck.generation import DRAW_FAMILIES, compute_quantiles

ARGUMENTS = {
    "normal": (1, 2),
    "uniform": (1, 4),
    "integers": (2, 5),
    "bernoulli": (0.3,),
    "binomial": (5, 0.3),
    "poisson": (2.5,),
    "lognormal": (0.2, 0.5),
    "exponential": (2,),
    "gamma": (3, 2),
    "beta": (2, 5),
    "chisq": (4,),
    "t": (6,),
}


def build_study(column, mean, *formulas, contrast="slope(arm)", **sections):
    return {
        "design": {
            "id": {"units": 60},
            "arm": {"levels": [0, 1], "per": "id"},
            "x": {"value": column},
        },
        "truth": {"response": "y", "mean": mean, "residual": {"sd": 1}},
        "methods": {f"m{index}": {"formula": text} for index, text in enumerate(formulas)},
        "contrasts": {"c": contrast},
    } | sections


def get_truth(result):
    (truth,) = result.outcome.truths
    return truth.values[0], truth.varies


@pytest.mark.parametrize("family", DRAW_FAMILIES)
def test_quantiles_have_the_distribution_of_the_draws(family):
    arguments = [np.full((1, 1), float(value)) for value in ARGUMENTS[family]]
    draws = DRAW_FAMILIES[family].sample(np.random.default_rng(1), (1, 40_000), *arguments)
    probabilities = np.array([[0.1, 0.5, 0.9]])
    quantiles = compute_quantiles(family, probabilities, *arguments)[0]
    grid = compute_quantiles(family, np.linspace(0.0005, 0.9995, 1000)[None], *arguments)

    for quantile in quantiles:
        assert np.mean(draws <= quantile) == pytest.approx(np.mean(grid <= quantile), abs=0.01)


@pytest.mark.parametrize(
    ("column", "mean", "expected"),
    [
        ("bernoulli(0.3)", "arm * ifelse(x == 1, 1, 0)", 0.3),
        ("normal(0, 1)", "arm * exp(x)", math.exp(0.5)),
        ("bernoulli(0.2 + 0.3 * arm)", "2 * x", 0.6),
    ],
)
def test_the_true_value_is_that_of_the_population(column, mean, expected):
    result = lmmcheck.theory(build_study(column, mean, "y ~ arm"))

    assert get_truth(result) == (pytest.approx(expected, rel=2e-4), False)


@pytest.mark.parametrize(("average_over", "expected"), [("rows", 13 / 15), ("cluster", 0.6)])
def test_informative_cluster_sizes_have_their_population_values(average_over, expected):
    contrast = {"contrast": "slope(arm)", "average_over": average_over}
    design = {
        "cluster": {"units": 60},
        "arm": {"levels": [0, 1], "per": "cluster"},
        "size": {"value": "ifelse(bernoulli(0.5) == 1, 50, 10)", "per": "cluster"},
        "id": {"units": "size", "within": "cluster"},
    }
    mean = "arm * ifelse(size == 50, 1, 0.2)"
    result = lmmcheck.theory(build_study("", mean, "y ~ arm", contrast=contrast, design=design))

    assert get_truth(result) == (pytest.approx(expected, abs=5e-4), False)


@pytest.mark.parametrize(("formula", "varies"), [("y ~ arm", False), ("y ~ arm * x", True)])
def test_a_valid_interval_has_its_coverage_when_effects_vary(formula, varies):
    study = build_study("normal(0, 1)", "3 * arm * x", formula)
    result = lmmcheck.simulate(study, replicates=2000, jobs=1)

    assert get_truth(result) == (0, varies)
    assert result.entry("m0", "c", "coverage").value == pytest.approx(0.95, abs=0.015)


def test_a_rare_subgroup_is_not_overlooked():
    result = lmmcheck.theory(build_study("bernoulli(2^-13)", "arm * x * 2^13", "y ~ arm"))

    # A batch has at most 16 rows of the subgroup, so one row is its resolution.
    assert get_truth(result) == (pytest.approx(1, rel=1 / 16), False)


def test_a_conditional_method_beside_a_marginal_one_has_a_note():
    study = build_study("normal(0, 1)", "3 * arm * x", "y ~ arm", "y ~ arm * x")
    result = lmmcheck.simulate(study, replicates=20, jobs=1)

    assert get_truth(result) == (0, False)
    assert [note.method for note in result.outcome.notes if "population" in note.text] == ["m1"]


def test_a_drawn_parameter_is_not_averaged_over():
    study = build_study(
        "normal(0, 1)", "arm * (b + x)", "y ~ arm", parameters={"b": "normal(0, 9)"}
    )
    result = lmmcheck.simulate(study, replicates=200, jobs=1)

    assert result.entry("m0", "c", "empirical_se").value < 0.5
