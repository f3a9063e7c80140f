"""Power curves that are not monotone, against the noncentral t and F distributions."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from lmmcheck import power
from lmmcheck.study import CrossingSearch, ParameterAxis, PowerPoint
from study_tables import ARM_DIFFERENCE

# R: power.t.test(n = 30, sd = 10, power = 0.8, strict = TRUE, tol = 1e-10)$delta
DELTA = 7.356211


def build_study(value, means=(100, "treated"), **changes):
    levels = list("abc"[: len(means)])
    return {
        "parameters": {"treated": value},
        "design": {"arm": {"levels": levels}, "id": {"units": 30, "within": "arm"}},
        "truth": {"response": "y", "cells": {"by": "arm", "means": means}, "residual": {"sd": 10}},
        "methods": {"t": {"formula": "y ~ arm"}},
        "contrasts": {"gap": ARM_DIFFERENCE},
        **changes,
    }


def solve_single_scenario(table, parameter="treated", **options):
    (solution,) = power(table, parameter, jobs=1, **options).to_dict()["solutions"]
    return solution


def compute_t_power(noncentrality, df):
    return stats.ncf.sf(stats.f.isf(0.05, 1, df), 1, df, noncentrality**2)


@pytest.mark.parametrize(
    ("value", "means", "options", "expected"),
    [
        (110, (100, "treated"), {}, 100 + DELTA),
        (95, (100, "treated"), {}, 100 - DELTA),
        (100, (100, "treated"), {}, 100 + DELTA),
        (110, (100, "treated"), {"between": (80, 120)}, 100 + DELTA),
        (99.9, (100, "treated"), {"between": (80, 120)}, 100 - DELTA),
        (95, (100, "treated"), {"step": 5}, 90),
        (130, (100, "treated"), {"step": 2}, 108),
        (1, (2, "treated"), {}, 2 - DELTA),
        (0, (-20, "treated"), {}, DELTA - 20),
        (1e6 - 50, (1e6, "treated"), {}, 1e6 - DELTA),
        (0.5, (100, "100 * treated"), {}, 1 - DELTA / 100),
        (30, (0, "10 * log(treated)"), {}, math.exp(DELTA / 10)),
        (49, (0, "(treated - 50)^2"), {}, 50 - math.sqrt(DELTA)),
        (9.9, (0, "treated * (10 - treated)"), {}, 5 + math.sqrt(25 - DELTA)),
    ],
)
def test_the_solution_is_on_the_side_of_the_null_that_the_study_is_on(
    value, means, options, expected
):
    solution = solve_single_scenario(build_study(value, means), **options)

    assert solution["value"] == pytest.approx(expected, abs=1e-5, rel=0)
    assert solution["error_rate"] == pytest.approx(0.05)


def test_only_between_leads_to_the_opposite_effect_and_the_report_says_so():
    result = power(build_study(110), "treated", between=(80, 105), jobs=1)

    assert result.solutions[0].best_point.value == pytest.approx(100 - DELTA)
    assert "beyond the null at 100" in " ".join(repr(result).split())
    assert solve_single_scenario(build_study(1, (0, "min(treated, 5)")))["status"] == "unreachable"


@pytest.mark.parametrize(("value", "expected"), [(130, 100 + DELTA), (97, 100 - DELTA)])
def test_a_simulated_search_keeps_the_side_too(value, expected):
    table = build_study(value, missing={"probability": "0 * y"})
    low, high = solve_single_scenario(table, replicates=2_000)["interval"]

    assert low < expected < high < low + 0.6


def test_a_generate_function_is_searched_about_the_null_of_its_declared_truth():
    def generate_data(generator, treated):
        arm = np.arange(60) % 2
        return pd.DataFrame({"arm": arm, "y": generator.normal(np.where(arm, treated, 100), 10)})

    table = {
        "parameters": {"treated": 85},
        "generate": generate_data,
        "methods": {"t": {"formula": "y ~ arm"}},
        "contrasts": {"gap": {"contrast": "slope(arm)", "truth": "treated - 100"}},
    }
    solution = solve_single_scenario(table, replicates=100, target=0.5)
    expected = optimize.brentq(lambda d: compute_t_power(d * math.sqrt(0.15), 58) - 0.5, 1, 9)

    assert solution["interval"][0] < 100 - expected < solution["interval"][1] < 100
    assert solution["null_hypothesis"] == "treated = 100"


def test_a_joint_test_is_searched_away_from_its_minimum_effect():
    def compute_f_power(treated):
        noncentrality = 30 * 3 * np.var([100, 103, treated]) / 100
        return stats.ncf.sf(stats.f.isf(0.05, 2, 87), 2, 87, noncentrality)

    contrasts = {"any": [ARM_DIFFERENCE, "mean(arm='c') - mean(arm='a')"]}
    solution = solve_single_scenario(build_study(80, (100, 103, "treated"), contrasts=contrasts))
    low, high = solution["interval"]

    assert low < optimize.brentq(lambda x: compute_f_power(x) - 0.8, 80, 100) < high
    assert solution["level"] == "held"


@pytest.mark.parametrize(("value", "side"), [(3, -1), (40, 1)])
def test_a_narrow_local_maximum_between_two_steps_is_found(value, side):
    table = build_study(value, (0, DELTA))
    table["truth"]["residual"] = {"sd": "9.9 + abs(treated - 17)"}

    assert solve_single_scenario(table)["value"] == pytest.approx(17 + side * 0.1, abs=1e-4)


@pytest.mark.parametrize(("start", "expected"), [(3, 15), (40, 19)])
def test_a_simulated_search_stays_on_its_side_of_a_local_maximum(start, expected):
    generator, target_shift = np.random.default_rng(1), 1.959964 + stats.norm.ppf(0.8)

    def draw_point(value, replicate_count):
        probability = stats.norm.cdf(target_shift * 10 / (8 + abs(value - 17)) - 1.959964)
        return PowerPoint(
            value,
            generator.binomial(replicate_count, probability) / replicate_count,
            replicate_count,
        )

    search = CrossingSearch(draw_point, ParameterAxis(1e-3, 1e4), 0.8, 0.05)
    crossings = [
        search.find_crossing(draw_point(start, search.initial_replicate_count), 1_000)
        for _ in range(200)
    ]

    assert (
        sum(bool(crossing) and abs(crossing.value - expected) < 0.75 for crossing in crossings)
        >= 190
    )


@pytest.mark.parametrize("start", [2, 30])
def test_power_that_falls_with_a_size_gives_the_maximum_sufficient_size(start):
    def compute_power(size):
        cluster_count = 2 * (120 // size)
        se = math.sqrt(4 * (0.2 + 0.8 / size) / cluster_count)
        return compute_t_power(0.6 / se, cluster_count - 2)

    table = {
        "parameters": {"size": start},
        "design": {
            "arm": {"levels": ["a", "b"]},
            "cluster": {"units": "120 %/% size", "within": "arm"},
            "id": {"units": "size", "within": "cluster"},
        },
        "truth": {
            "response": "y",
            "mean": "0.6 * (arm == 'b')",
            "random": {"1 | cluster": {"variance": 0.2}},
            "residual": {"variance": 0.8},
        },
        "methods": {"means": {"formula": "y ~ arm", "average": "cluster"}},
        "contrasts": {"gap": ARM_DIFFERENCE},
    }

    assert solve_single_scenario(table, "size")["value"] == max(
        m for m in range(1, 40) if compute_power(m) >= 0.8
    )


def test_the_size_that_maximises_power_is_not_skipped():
    table = build_study(15, (0, 4.25))
    table["design"]["id"]["units"] = "ifelse(arm == 'b', treated, 176 - treated)"
    powers = {
        n: compute_t_power(0.425 * math.sqrt(n * (176 - n) / 176), 174) for n in range(1, 176)
    }

    assert solve_single_scenario(table)["value"] == min(n for n in powers if powers[n] >= 0.8)
