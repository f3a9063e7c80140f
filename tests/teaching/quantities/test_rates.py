"""Simulated rates and their confidence intervals."""

import pytest
from scipy import stats

import lmmcheck
from lmmcheck.teaching import EventCount


@pytest.mark.parametrize(
    ("check", "verdict"),
    [
        # The exact coverage is 0.752.
        ('printed = "0.75", margin = 0.04, replicates = 4000', "holds"),
        ('printed = "0.75", margin = 0.04, replicates = 100', "undecided"),
        ('printed = "0.79", margin = 0.03, replicates = 4000', "undecided"),
        ('printed = "0.95", margin = 0.04, replicates = 4000', "false"),
        ('printed = "< 0.9", replicates = 400', "holds"),
        ('printed = "< 0.76", replicates = 400', "undecided"),
    ],
)
def test_rate_is_decided_only_with_enough_replicates(run_claim, check, verdict):
    result = run_claim(f'value = "rate(coverage(ols, pooled))", {check}')

    assert (result.claims[0].verdict, result.ok) == (verdict, verdict == "holds")


@pytest.mark.parametrize(("sign", "hits"), [("==", 200), ("<=", 200), ("<", 0), ("!=", 0)])
def test_estimates_that_differ_only_in_their_last_digits_are_equal_in_a_rate(run_claim, sign, hits):
    # In a balanced design OLS and GLS are one estimator.
    event = f"estimate(ols, pooled) {sign} factor * estimate(mixed, pooled)"

    result = run_claim(f'holds = "rate({event}) > 0.5", given.factor = 1, replicates = 200')

    assert [count.hits for count in result.claims[0].checks[0].rates.values()] == [hits]


def test_rate_intervals_are_bonferroni_adjusted_within_a_file(run_claim):
    rate = 'printed = "0.25", margin = 0.2, value = "rate(1 - coverage(ols, pooled) == 1)"'
    check = f"{rate}, replicates = 500"

    result = run_claim(f"{check} }}, {{ {check} }}, {{ {check}")

    verdict = result.claims[0].checks[0]
    (count,) = verdict.rates.values()
    exact = stats.binomtest(count.hits, 500).proportion_ci(1 - 0.001 / 3)
    study = lmmcheck.simulate("skin", replicates=500, jobs=1)
    assert count.hits == round(500 * (1 - study.entry("ols", "pooled", "coverage").value))
    assert list(map(float, verdict.possible.endpoints)) == pytest.approx(exact, rel=1e-8)
    assert "is at most 0.001" in " ".join(repr(result).split())
    assert result.to_dict()["claim_files"][0]["false_alarm"] == 0.001


def test_rate_interval_covers_both_outcomes_of_failed_fits():
    lower_test, upper_test = (stats.binomtest(hits, 100).proportion_ci(0.99) for hits in (30, 50))

    interval = EventCount(hits=30, unknown=20, replicates=100).compute_interval(0.01)

    assert list(map(float, interval.endpoints)) == pytest.approx([lower_test.low, upper_test.high])
