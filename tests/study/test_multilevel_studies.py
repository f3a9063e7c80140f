"""The eleven built-in multilevel studies, and the example that fits their models."""

import runpy
from pathlib import Path

import pytest

import lmmcheck

TWO_LEVELS = {"intercept": 50, "x": 0.62, "w": 0.08, "xbar": 0.56, "teacher": 5.1}
THREE_LEVELS = {"intercept": 50, "z": 7.8, "w": 0.25, "x": 1.19, "residual": 73.8}
SLOPE_OF_X = {**TWO_LEVELS, "teacher_slope": 0.03, "residual": 126}
SLOPE_OF_W = {**THREE_LEVELS, "principal": 0.14, "principal_slope": 0.01, "teacher": 1.85}
GROWTH = {"t_squared": 0.12, "patient": 25, "residual": 9}
ARMS = {"A": 5, "B": 4, "C": 1, "male": 0, "t_A": 2.4, "t_B": 1.9, "t_C": 1.22, "t_male": 0}
NO_PREDICTOR = {"intercept": 50, "residual": 147.5}
PARAMETERS = {
    1: {**NO_PREDICTOR, "teacher": 12.5, "teacher_share": 12.5 / 160},
    2: {"intercept": 50, "x": 0.64, "teacher": 8.1, "residual": 127.6},
    3: {**TWO_LEVELS, "x": 0.61, "residual": 127.6},
    4: SLOPE_OF_X,
    5: {**SLOPE_OF_X, "x_w": 0, "x_xbar": -0.02},
    6: {**NO_PREDICTOR, "principal": 3.68, "teacher": 8.8}
    | {"principal_share": 3.68 / 159.98, "teacher_share": 8.8 / 159.98},
    7: {**THREE_LEVELS, "principal": 0.29, "teacher": 2.38},
    8: SLOPE_OF_W,
    9: {**SLOPE_OF_W, "z_w": 0},
    10: {**GROWTH, "intercept": 79.12, "t": -2.62, "patient_slope": 1.3},
    11: {**GROWTH, **ARMS, "intercept": 76.6, "t": -4, "patient_slope": 0.49},
}
# ML ignores the fixed effects' degrees of freedom, which lowers a variance by about their number
# over the number of units, times its proportion of a unit's total variance.
ML_RELATIVE_BIAS = {
    "principal": 0.2,
    "principal_slope": 0.06,
    "patient": 0.08,
    "patient_slope": 0.08,
}


@pytest.mark.parametrize("number", PARAMETERS)
def test_the_study_of_each_model_recovers_its_parameters(number):
    study = lmmcheck.simulate(f"model{number}", replicates=60, jobs=1).outcome

    truths = {truth.contrast: truth.values[0] for truth in study.truths}
    biases = [row for row in study.performance if row.measure == "bias"]
    assert truths == pytest.approx(PARAMETERS[number], abs=1e-9)
    assert [count.failed for count in study.fits] == [0]
    assert {row.contrast for row in biases} == set(truths)
    for row in biases:
        ml_bias = ML_RELATIVE_BIAS.get(row.contrast, 0) * truths[row.contrast]
        assert -4 * row.mcse - ml_bias < row.value < 4 * row.mcse, row.contrast


def test_example_detects_the_nonzero_effects():
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/multilevel_ladder.py"))

    steps = {
        step.model: step for ladder in example["LADDERS"] for step in example["fit_ladder"](ladder)
    }

    tests = {number: step.test for number, step in steps.items() if step.test}
    assert {number: test.df for number, test in tests.items()} == {
        1: 1,
        2: 1,
        3: 2,
        4: 1,
        5: 2,
        7: 3,
        8: 1,
        9: 1,
        11: 8,
    }
    assert all(tests[number].p < 0.001 for number in (1, 2, 3, 7, 11))
    assert tests[9].p > 0.001
