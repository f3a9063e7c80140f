"""On generated studies, correct methods are unbiased and equivalent spellings agree."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lmmcheck.generation import DataProcess
from lmmcheck.study import build_pipeline, load_study, run_method

SEEDED = settings(max_examples=40, derandomize=True, deadline=None, database=None)
ROOTS = {
    "id": {"units": 30},
    "arm": {"levels": [0, 1], "per": "id"},
    "visit": {"levels": [0, 1, 2, 4]},
    "age": {"value": "normal(1, 1)", "per": "id"},
    "x": {"value": "normal(0.5 * arm, 1) + 0.2 * visit"},
}
# Equivalent expressions of each column. Formulas take the first.
SPELLINGS = {
    "treated": ["arm", "arm == 1", "ifelse(arm > 0.5, 1, 0)"],
    "late": ["arm * (visit > 1)", "ifelse(visit >= 2, arm, 0)"],
    "curve": ["visit^2", "visit * visit"],
    "old": ["arm * (age > 1)", "(arm == 1) and not (age <= 1)"],
    "growth": ["exp(age / 2) * visit", "visit * sqrt(exp(age))"],
    "product": ["x * age", "((x + age)^2 - (x - age)^2) / 4"],
    "context": ["average(age, id) * x^2", "x * x * first(age, id)"],
}
CONTRASTS = [
    "mean()",
    "mean(visit=4, age=2)",
    "mean(arm=1) - mean(arm=0)",
    "mean(arm=1, visit=2) - mean(arm=0, visit=2)",
    "mean(visit=4) - mean(visit=0)",
    "slope(arm)",
    "slope(x, arm=1)",
    "slope(age)",
]
coefficients = st.integers(-20, 20).map(lambda tenths: tenths / 10)


def draw_replicates(table, replicate_count):
    study = load_study(table)
    process = DataProcess(study, study.scenarios[0])
    batch = process.draw_batch(replicate_count, np.random.default_rng(1))
    return process, batch, process.compute_true_values(batch)["c"][:, 0]


def compute_errors(table, replicate_count):
    process, batch, truth = draw_replicates(table, replicate_count)
    for method in table["methods"]:
        yield run_method(build_pipeline(process, method), batch).estimates["c"].estimate - truth


@st.composite
def equivalent_studies(draw):
    """One study twice: with computed columns, and with other spellings of them in the mean."""
    names = draw(st.lists(st.sampled_from([*SPELLINGS]), min_size=1, max_size=3, unique=True))
    mean = "1 + visit + 0.5 * x - age + arm"
    mean += "".join(f" + {draw(coefficients)} * {name}" for name in names)
    spellings = {name: draw(st.sampled_from(SPELLINGS[name])) for name in names}
    inline_mean = re.sub("|".join(names), lambda match: f"({spellings[match[0]]})", mean)
    regressors = [name for name in names if name != "treated"]
    inline_terms = [f"I({SPELLINGS[name][0]})" for name in regressors]
    base = ["visit", "x", "age", "treated" if "treated" in names else "arm"]
    contrast = {"contrast": draw(st.sampled_from(CONTRASTS))}
    contrast |= draw(st.sampled_from([{}, {"average_over": "rows"}, {"average_over": "id"}]))
    response = draw(st.sampled_from(["y", "I(3 * y - 1)", "I(y - visit)"]))
    shared = {
        "design": ROOTS | {name: {"value": SPELLINGS[name][0]} for name in names},
        "missing": {"probability": draw(st.sampled_from([0, "0.05 * visit"]))},
        "methods": {
            "columns": {"formula": f"{response} ~ {' + '.join(base + regressors)}"},
            "inline": {"formula": f"{response} ~ {' + '.join(base + inline_terms)}"},
        },
        "contrasts": {"c": contrast},
    }
    return [
        shared | {"truth": {"response": "y", "mean": text, "residual": {"sd": 1e-6}}}
        for text in (mean, inline_mean)
    ]


@SEEDED
@given(equivalent_studies())
def test_equivalent_spellings_have_equal_true_values(studies):
    first, second = (draw_replicates(table, 3)[2] for table in studies)

    np.testing.assert_allclose(first - second, 0, atol=1e-10)


@SEEDED
@given(equivalent_studies())
def test_a_correct_formula_recovers_the_true_value_from_data_without_noise(studies):
    for errors in compute_errors(studies[1], 3):
        np.testing.assert_allclose(errors, 0, atol=1e-4)


@settings(SEEDED, max_examples=15)
@given(
    response=st.sampled_from(["y > 0.5", "min(y, 1)", "y^2", "floor(y)", "y - first(y, id)"]),
    effect=coefficients,
    residual_sd=st.sampled_from([1, "1 + arm", "0.5 + visit / 4"]),
    contrast=st.sampled_from(["mean(arm=1, visit=4)", "slope(arm)", "mean(visit=2)"]),
)
def test_cell_means_of_a_derived_response_are_unbiased(response, effect, residual_sd, contrast):
    table = {
        "design": {name: ROOTS[name] for name in ("id", "arm", "visit", "age")},
        "truth": {
            "response": "y",
            "mean": f"{effect} * arm * (1 + visit) / 4 + 0.3 * age",
            "random": {"1 + visit | id": {"sd": [0.7, 0.2], "correlation": -0.4}},
            "residual": {"sd": residual_sd},
        },
        "derived": {"z": response},
        "methods": {"cells": {"formula": "z ~ arm * factor(visit)"}},
        "contrasts": {"c": contrast},
    }
    (errors,) = compute_errors(table, 200)

    assert abs(errors.mean()) < 4 * errors.std() / np.sqrt(200)


@settings(SEEDED, max_examples=20)
@given(origin=coefficients, unit=st.sampled_from([0.1, 1, 12]), rho=st.sampled_from([-1, 0, 0.6]))
def test_shifting_and_scaling_time_transforms_the_true_variances(origin, unit, rho):
    table = {
        "design": ROOTS | {"time": {"value": f"(visit - {origin}) / {unit}"}},
        "truth": {
            "response": "y",
            "mean": 0,
            "random": {"1 + visit | id": {"sd": [2, 0.5], "correlation": rho}},
            "residual": {"sd": 1},
        },
        "methods": {"m": {"formula": "y ~ time + (1 + time | id)"}},
    }
    intercept_variance = 4 + 2 * origin * rho + 0.25 * origin**2
    for contrast, expected in {
        "variance(id)": intercept_variance,
        "variance(id, time)": 0.25 * unit**2,
        "icc(id)": intercept_variance / (intercept_variance + 1),
    }.items():
        values = draw_replicates(table | {"contrasts": {"c": contrast}}, 2)[2]
        assert values == pytest.approx([expected])
