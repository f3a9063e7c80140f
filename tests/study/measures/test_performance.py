import math
from collections import defaultdict
from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np
import pytest
from scipy import stats

from lmmcheck import simulate, theory
from lmmcheck.analysis import MethodEstimates
from lmmcheck.model import Estimates
from lmmcheck.study import (
    MAX_MESSAGE_COUNT,
    MeasureAccumulator,
    Performance,
    Replicates,
    ScenarioRun,
    compute_agreement_p_value,
    compute_contrast_measures,
    compute_paired_measures,
    load_study,
)
from study_tables import DESIGN, build_study_table


def build_accumulator(estimate, se, df, truth=0.0, failure=""):
    count = len(se)
    fits = MethodEstimates(
        {"c": Estimates(estimate, se, df)}, np.zeros(count, bool), np.full(count, failure)
    )
    return MeasureAccumulator.from_replicates(
        Replicates({"m": fits}, {"c": np.full((count, 1), truth)}), [0.05]
    )


def compute_measures(accumulator):
    subset = accumulator.methods["m"]
    return {
        m.measure: m
        for m in compute_contrast_measures(subset.contrasts["c"], subset.attempted_count, [0.05])
    }


@pytest.mark.parametrize("offset", [0, 1e9])
def test_merged_chunks_give_the_textbook_measures_whatever_the_bias(offset):
    generator = np.random.default_rng(0)
    estimate = offset + generator.gamma(2, size=400)
    se, df = generator.uniform(1, 2, 400), generator.uniform(3, 30, 400)
    estimate[:30] = se[:30] = np.nan
    chunks = np.split(np.arange(400), [10, 31, 32, 250])
    actual = compute_measures(
        reduce(add, (build_accumulator(estimate[c], se[c], df[c], truth=2) for c in chunks))
    )

    n, x, se = 370, estimate[30:], se[30:]
    half_width, s = stats.t.isf(0.025, df[30:]) * se, x.std(ddof=1)
    covered = (abs(x - 2) <= half_width).sum()
    below, above = (x + half_width < 2).mean(), (x - half_width > 2).mean()
    fourth = stats.moment(x, 4)
    expected = {
        "bias": (x.mean() - 2, stats.sem(x)),
        "empirical_se": (s, np.sqrt((fourth - s**4 * (n - 3) / (n - 1)) / n) / (2 * s)),
        "model_se": (np.sqrt((se**2).mean()), stats.sem(se**2) / (2 * np.sqrt((se**2).mean()))),
        "mse": (((x - 2) ** 2).mean(), stats.sem((x - 2) ** 2)),
        "coverage": (covered / n, np.sqrt(covered * (n - covered) / n**3)),
        "noncoverage_below": (below, np.sqrt(below * (1 - below) / n)),
        "noncoverage_above": (above, np.sqrt(above * (1 - above) / n)),
        "interval_width": (2 * half_width.mean(), stats.sem(2 * half_width)),
    }
    for name, (value, mcse) in expected.items():
        assert (actual[name].value, actual[name].n_used) == (pytest.approx(value, rel=1e-6), n)
        # The fourth moment can have the divisor n or n − 1.
        assert actual[name].mcse == pytest.approx(mcse, rel=2 / n if "empirical" in name else 1e-6)
    assert actual["coverage"].bounds == (covered / 400, (covered + 30) / 400)


@pytest.mark.parametrize("size", [7, 700])
def test_bias_eliminated_coverage_is_exact_although_few_intervals_are_retained(size):
    estimate = np.random.default_rng(1).gamma(2, size=40 * 700 if size > 7 else 3_500)
    parts = (build_accumulator(x, x / 3, np.full(size, np.inf)) for x in estimate.reshape(-1, size))
    accumulator = reduce(add, parts)
    covers = abs(estimate - estimate.mean()) <= stats.norm.isf(0.025) * estimate / 3

    assert compute_measures(accumulator)["bias_eliminated_coverage"].value == covers.mean()
    assert (
        accumulator.methods["m"].contrasts["c"].coverage_windows[0].retained_intervals.shape[1]
        < 15 * len(estimate) ** 0.5
    )


def test_bias_eliminated_coverage_is_omitted_after_an_outlier_in_one_pass():
    without_outlier = build_accumulator(
        np.random.default_rng(1).normal(size=1_000), *np.ones((2, 1_000))
    )

    assert "bias_eliminated_coverage" in compute_measures(without_outlier)
    assert "bias_eliminated_coverage" not in compute_measures(
        without_outlier + build_accumulator(*np.full((3, 1), 1e6))
    )


def test_reported_mcses_match_the_sd_over_repeated_studies():
    table = build_study_table(
        design=DESIGN | {"id": {"units": 12}, "x": {"value": "normal()", "fixed": True}},
        truth={"random": {"1 | id": {"variance": 2, "distribution": "gamma(8)"}}},
        methods={
            "short": {"formula": "y ~ x + (1 | id)", "method": "ML", "variance_scale": "variance"},
            "full": {"formula": "y ~ x + arm + t + (1 | id)", "variance_scale": "sd"},
        },
        contrasts={"x": "slope(x)", "tau": "variance(id)", "icc": "icc(id)"},
        alpha=0.2,
    )
    study_count, size, actual = 250, 200, defaultdict(list)
    study = replace(load_study(table), replicates=study_count * size)
    run = ScenarioRun(study, study.scenarios[0])
    chunks = [
        run.fit_chunk(index, study.methods)
        for index in range(math.ceil(study_count * size / run.chunk_size))
    ]
    columns = [chunk.to_columns([0.2]) for chunk in chunks]
    all_columns = {name: np.concatenate([entry[name] for entry in columns]) for name in columns[0]}
    for index in range(study_count):
        subset = {
            name: values[index * size : (index + 1) * size] for name, values in all_columns.items()
        }
        accumulator = MeasureAccumulator.from_replicates(
            Replicates.from_columns(subset, study), [0.2]
        )
        rows = {
            key: compute_paired_measures(pair, [0.2]) for key, pair in accumulator.pairs.items()
        }
        for method, entry in accumulator.methods.items():
            rows |= {
                (method, k): compute_contrast_measures(v, size, [0.2])
                for k, v in entry.contrasts.items()
            }
        for key, measures in rows.items():
            for entry in measures:
                actual[*key, entry.measure].append((entry.value, entry.mcse))

    assert len(actual) == 3 * (2 * 11 + 6)
    ratios = {}
    for key, pairs in actual.items():
        values, mcses = np.transpose(pairs)
        if len(set(values)) > 6:  # The SD of a very rare event cannot be estimated.
            ratios[key] = np.sqrt((mcses**2).mean()) / values.std(ddof=1)
    # The SD of 250 values is itself uncertain by 4.5%.
    assert len(ratios) > 70
    assert {key: ratio for key, ratio in ratios.items() if abs(np.log(ratio)) > 0.16} == {}
    assert np.mean(list(ratios.values())) == pytest.approx(1, abs=0.03)


def test_paired_measures_use_the_replicates_that_both_methods_have():
    generator = np.random.default_rng(3)
    a = generator.normal(size=300)
    b, ones = a / 2 + generator.normal(size=300), np.ones(300)
    a[:10] = b[5:20] = np.nan

    def accumulate_rows(rows):
        fits = {
            name: MethodEstimates(
                {"c": Estimates(x[rows], ones[rows], np.inf * ones[rows])}, *no_flags[:, rows]
            )
            for name, x in {"a": a, "b": b}.items()
        }
        return MeasureAccumulator.from_replicates(
            Replicates(fits, {"c": 0 * ones[rows, None]}), [0.05]
        )

    no_flags = np.zeros((2, 300), bool)
    pair = (accumulate_rows(slice(100)) + accumulate_rows(slice(100, 300))).pairs["b", "a", "c"]
    actual = {entry.measure: entry for entry in compute_paired_measures(pair, [0.05])}
    a, b = a[20:], b[20:]

    covered = (abs(b) < stats.norm.isf(0.025)) * 1 - (abs(a) < stats.norm.isf(0.025))
    for name, values in {"bias": b - a, "mse": b**2 - a**2, "coverage": covered}.items():
        entry = actual[name]
        assert (entry.value, entry.mcse, entry.n_used) == pytest.approx(
            (values.mean(), stats.sem(values), 280)
        )
    # Morris, White and Crowther's, for normal estimates.
    ratio, r = a.var() / b.var(), np.corrcoef(a, b)[0, 1]
    assert actual["relative_precision"].value == pytest.approx(ratio)
    assert actual["relative_precision"].mcse == pytest.approx(
        2 * ratio * np.sqrt((1 - r**2) / 279), rel=0.15
    )


def test_an_estimate_that_never_varies_has_no_se_ratio_and_agrees_with_theory():
    table = build_study_table(truth={"residual": {"variance": 0}}, contrasts={"t": "slope(t)"})
    simulated = simulate(table, 500)

    for result in (theory(table), simulated):
        values = {row.measure: (row.value, row.exact) for row in result.outcome.performance}
        assert values["empirical_se"] == values["bias"] == values["mse"] == (0, 0)
        assert values["coverage"] == pytest.approx((1, 1))
        assert not {"se_ratio", "effective_sample_size"} & set(values)
        assert "no SE ratio" in result.outcome.notes[0].text
    assert not any(row.disagrees for row in simulated.outcome.performance)


def test_one_replicate_has_no_empirical_se():
    actual = compute_measures(build_accumulator(*np.ones((3, 1))))

    assert "empirical_se" not in actual
    assert np.isnan(actual["bias"].mcse)


def test_distinct_messages_are_pooled_and_still_counted():
    nan_values = np.full((3, 1), np.nan)
    accumulator = reduce(
        add, (build_accumulator(*nan_values, failure=f"row {row}") for row in range(40))
    ).methods["m"]

    assert (len(accumulator.failures), accumulator.failures.total(), accumulator.fitted_count) == (
        MAX_MESSAGE_COUNT,
        40,
        0,
    )


def compute_p_value(measure, value, mcse, n, exact):
    return compute_agreement_p_value(
        Performance({}, "m", "c", measure, value, mcse, n, exact), is_normal=True
    )


def test_a_rate_of_one_is_tested_by_the_binomial_and_not_its_zero_mcse():
    assert compute_p_value("coverage", 1, 0, 500, 0.998) == pytest.approx(2 * 0.998**500)
    assert compute_p_value("coverage", 1, 0, 500, 0.95) < 1e-10


def test_correct_values_are_seldom_flagged_even_with_few_replicates():
    generator = np.random.default_rng(2)
    estimate, se = (
        generator.normal(size=(100, 4_000)),
        np.sqrt(generator.chisquare(2, (100, 4_000)) / 2),
    )
    exact = {"bias": 0, "empirical_se": 1, "model_se": 1, "se_ratio": 1, "mse": 1, "coverage": 0.95}
    p_values = np.array(
        [
            compute_p_value(name, entry.value, entry.mcse, 100, exact[name])
            for index in range(4_000)
            for name, entry in compute_measures(
                build_accumulator(estimate[:, index], se[:, index], np.full(100, 2.0))
            ).items()
            if name in exact
        ]
    )

    assert 0 < (p_values < 0.002).mean() < 0.002
