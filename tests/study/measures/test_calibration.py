"""The calibration verdicts of a study."""

import numpy as np
import pytest

from lmmcheck.study import PerformanceGrid, classify_calibration
from synthetic_outcomes import build_synthetic_outcome, compute_normal_theory_measures


def list_verdicts(outcome):
    return [calibration.verdict for calibration in classify_calibration(PerformanceGrid(outcome))]


@pytest.mark.parametrize(
    ("ratio", "bias", "replicates", "exact", "verdict"),
    [
        (0.96, 0, 0, True, "too confident"),
        (0.995, 0, 0, True, "right"),
        (1.04, 0, 0, True, "too cautious"),
        (1.0, 0.3, 0, True, "biased"),
        (0.96, 0, 10, True, "too confident"),
        (0.96, 0, 100, False, "undecided"),
        (0.96, 0, 100_000, False, "too confident"),
        (0.995, 0, 10_000_000, False, "right"),
        (1.0, 0, 100, False, "undecided"),
        (1.0, 0, 2000, False, "right"),
        (1.8, 0, 100, False, "too cautious"),
        (1.0, 0.3, 5, False, "undecided"),
    ],
)
def test_verdict_requires_exact_values_or_enough_replicates(
    ratio, bias, replicates, exact, verdict
):
    outcome = build_synthetic_outcome(
        lambda *_: compute_normal_theory_measures(ratio, bias),
        replicates=replicates,
        exact_methods=["ols"] * exact,
    )

    assert list_verdicts(outcome) == [verdict]


def test_undercoverage_is_anticonservative_despite_a_correct_se():
    assert list_verdicts(
        build_synthetic_outcome(lambda *_: compute_normal_theory_measures(1) | {"coverage": 0.88})
    ) == ["too confident"]


def test_method_without_an_interval_is_classified_only_under_the_null():
    assert list_verdicts(build_synthetic_outcome(lambda *_: {"rejection": 0.2}, truth=0.0)) == [
        "too confident"
    ]
    assert list_verdicts(build_synthetic_outcome(lambda *_: {"rejection": 0.2})) == []


def test_monte_carlo_error_alone_gives_no_miscalibration_in_a_large_grid():
    generator = np.random.default_rng(1)
    outcome = build_synthetic_outcome(
        lambda *_: {"coverage": generator.binomial(500, 0.95) / 500},
        scenarios=[{"n": n} for n in range(1000)],
        replicates=500,
    )

    assert set(list_verdicts(outcome)) == {"right", "undecided"}


def test_se_ratio_is_ignored_if_coverage_deviates_in_the_opposite_direction():
    def classify_coverage(coverage):
        outcome = build_synthetic_outcome(
            lambda *_: {"se_ratio": 0.7, "coverage": coverage}, replicates=150
        )
        return classify_calibration(PerformanceGrid(outcome))[0].verdict

    assert [classify_coverage(0.92), classify_coverage(0.98)] == ["too confident", "undecided"]
