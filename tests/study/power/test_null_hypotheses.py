"""`power` reports the size of its test under a true null, separately from the bias."""

import numpy as np
import pytest
from scipy import stats

from lmmcheck import power

DESIGN = {
    "id": {"units": "n"},
    "arm": {"levels": [0, 1], "per": "id"},
    "visit": {"levels": [1, 2, 3]},
}
LAST_VISIT = "mean(arm=1, visit=3) - mean(arm=0, visit=3)"


def build_study(mean, method=None, contrast=LAST_VISIT, **changes):
    """By default a t test of person means, which is exact but estimates the average visit."""
    return {
        "parameters": {"n": 60, "effect": 0.5},
        "design": DESIGN,
        "truth": {
            "response": "y",
            **(mean if isinstance(mean, dict) else {"mean": mean}),
            "random": {"1 | id": {"variance": 0.5}},
            "residual": {"variance": 0.5},
        },
        "methods": {"test": method or {"formula": "y ~ arm", "average": "id"}},
        "contrasts": {"last": contrast},
        **changes,
    }


def solve_with_summary(table, parameter="n", **options):
    result = power(table, parameter, jobs=1, **options)
    return result.to_dict()["solutions"][0], " ".join(repr(result).split())


@pytest.mark.parametrize(
    "mean",
    [
        "effect * arm * visit / 3",
        "2 - (0.3 - 0.5 * arm) * visit / 3",
        {"cells": {"by": ["visit", "arm"], "means": [[1, "7 / 6"], [2, "7 / 3"], [3, 3.5]]}},
    ],
)
def test_bias_under_the_alternative_is_not_an_incorrect_size(mean):
    solution, text = solve_with_summary(build_study(mean))

    assert (solution["value"], solution["level"]) == (191, "held")
    assert solution["error_rate"] == pytest.approx(0.05)
    assert solution["bias"] == pytest.approx(1 / 3 - 0.5)
    assert "does not hold its level" not in text
    assert "test is biased" in text


def test_simulated_size_and_bias_are_separate_too():
    table = build_study("effect * arm * visit / 3", missing={"probability": "0 * y"})
    solution, _ = solve_with_summary(table, "effect")

    assert solution["level"] == "held"
    assert solution["error_rate"] == pytest.approx(0.05, abs=3 * solution["error_rate_mcse"])
    assert solution["bias"] == pytest.approx(-solution["value"] / 3, abs=3 * solution["bias_mcse"])


def test_a_bias_that_remains_under_the_null_shows_in_the_size():
    solution, text = solve_with_summary(build_study("effect * arm + 0.2 * arm * (3 - visit)"))
    n = solution["value"]
    noncentrality = 0.2**2 / (2 / 3 * (1 / (n // 2) + 1 / (n - n // 2)))

    assert solution["error_rate"] == pytest.approx(
        stats.ncf.sf(stats.f.isf(0.05, 1, n - 2), 1, n - 2, noncentrality)
    )
    assert "does not hold its level" in text


def test_size_is_not_checked_without_a_true_null():
    solution, text = solve_with_summary(
        build_study("0.5 * arm", contrast={"contrast": LAST_VISIT, "truth": 0.5})
    )

    assert (solution["error_rate"], solution["level"]) == (None, None)
    assert "size of this test was not checked" in text


def test_too_few_null_rejections_leave_the_size_undecided():
    table = build_study("arm", missing={"probability": "0 * y"})

    assert solve_with_summary(table, alpha=0.001, replicates=250)[0]["level"] == "undecided"


def test_the_report_shows_the_usable_fits():
    def run_z_test(data, generator):
        if generator.random() < 0.1:
            raise ValueError("no fit")
        y = data.y.to_numpy()
        return {"last": {"estimate": y.mean(), "se": 1 / np.sqrt(len(y))}}

    table = build_study("effect", run_z_test, "mean()", design={"id": {"units": 4}})
    solution, text = solve_with_summary(table, "effect", target=0.5, replicates=100)

    assert 80 < solution["n_used"] == 100 - solution["unusable"] < 100
    assert f"{solution['n_used']} of 100" in text
    assert f"{solution['error_rate_n_used']} of 400" in text
