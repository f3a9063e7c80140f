"""Studies whose data or methods are Python functions."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from lmmcheck import InputError, simulate, theory
from study_tables import ARM_DIFFERENCE, OLS, build_study_table


def generate_two_arms(generator, n, gap):
    count = n + int(generator.integers(3))
    arm = pd.Categorical.from_codes(np.arange(count) % 2, ["b", "a"])
    return pd.DataFrame({"arm": arm, "y": gap * (arm == "b") + generator.normal(size=count)})


def run_t_test(data, generator):
    a, b = (data.y[data.arm == arm].to_numpy() for arm in "ab")
    test = stats.ttest_ind(b, a)
    gap = b.mean() - a.mean()
    return {"gap": {"estimate": gap, "se": gap / test.statistic, "df": test.df}}


def estimate_noise(data, generator):
    if (noise := generator.normal()) > 1:
        raise ValueError("too\nlarge")
    return {"gap": {"estimate": noise, "lower": noise - 1, "upper": noise + 1}}


def build_generated_study(**changes):
    return {
        "parameters": {"n": 10, "gap": "uniform(0, 2)"},
        "generate": generate_two_arms,
        "methods": {"ols": {"formula": "y ~ arm"}, "t": run_t_test, "noisy": estimate_noise},
        "contrasts": {"gap": {"contrast": ARM_DIFFERENCE, "truth": "gap"}},
        **changes,
    }


def test_a_function_that_does_the_t_test_scores_as_ols_does_on_generated_data():
    result = simulate(build_generated_study(), 60, jobs=1)
    rows, noisy = result.outcome.performance, result.outcome.fits[2]
    ols_measures, function_measures = (
        {row.measure: row.value for row in rows if row.method == method} for method in ("ols", "t")
    )

    assert len(ols_measures) == 11
    assert function_measures == pytest.approx(ols_measures)
    assert 0 < noisy.failed == noisy.messages["ValueError: too large"] < 25
    assert result.entry("noisy", "gap", "interval_width").value == pytest.approx(2)
    assert not {"model_se", "rejection"} & {row.measure for row in rows if row.method == "noisy"}
    assert result.outcome.data["generate"] == "generate_two_arms"
    assert theory(build_generated_study()).outcome.performance == ()


def test_functions_are_seeded_alike_on_workers_and_beside_other_methods():
    def simulate_noisy_method(methods, **options):
        table = build_study_table(parameters={"unused": [1, 2]}, methods=methods)
        rows = simulate(table, 20, **options).outcome.performance
        return [row for row in rows if row.method == "noisy"]

    methods = {"noisy": lambda data, generator: {"gap": generator.normal()}}
    expected_rows = simulate_noisy_method(methods, jobs=1)

    other_methods = {"first": lambda _, generator: {"gap": generator.random()}, "ols": OLS}
    assert simulate_noisy_method(other_methods | methods, jobs=2) == expected_rows
    assert simulate_noisy_method(methods, jobs=1, seed=2) != expected_rows


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"generate": "numpy.ones"}, "cannot run code"),
        ({"generate": lambda generator, **_: [1]}, "Return a pandas DataFrame"),
        ({"design": {}}, "Remove 'design'"),
        ({"contrasts": {"gap": ARM_DIFFERENCE}}, "State it"),
        ({"methods": {"m": {"function": run_t_test, "df": "normal"}}}, "Remove 'df'"),
        ({"methods": {"m": lambda *_: 0.3}}, "Return a dictionary"),
        ({"methods": {"m": lambda *_: {"gaps": 0.3}}}, "Did you mean 'gap'"),
        ({"methods": {"m": lambda *_: {"gap": {"estimate": 1, "SE": 1}}}}, "Did you mean 'se'"),
        ({"methods": {"m": lambda *_: {"gap": {"p": 2}}}}, "p from 0 to 1"),
    ],
)
def test_functions_of_an_invalid_shape_are_rejected(changes, message):
    with pytest.raises(InputError, match=message):
        simulate(build_generated_study(**changes), 2, jobs=1)
