"""The verdict on a claim, from its checks and its expected verdict."""

import pytest


@pytest.mark.parametrize(
    ("check", "verdict"),
    [
        ('printed = "8%", value = "13 / (13 + 148)"', "holds"),
        ('printed = "5.5", value = "true_value(pooled)"', "holds"),
        ('printed = "12.75", value = "variance()", study = "by_sd"', "holds"),
        ('holds = "covariance(same = group, different = id) == 0"', "holds"),
        ('holds = "model_se(ols, single_site) < true_se(ols, single_site)"', "false"),
        ('holds = "model_se(ols, single_site) > true_se(ols, single_site)"', "false"),
        ('holds = "covariance(same = group) == 0"', "false"),
        ('holds = "coverage(mixed, pooled) > 0.9"', "undecided"),
        ('holds = "not (sqrt(0 - variance()) > 0)"', "undecided"),
        ('holds = "correlation(same = id) > 0", study = "serial", given = { people = 3 }', "false"),
    ],
)
def test_check_of_a_study_has_the_expected_verdict(run_claim, check, verdict):
    result = run_claim(check)

    assert (result.claims[0].verdict, result.ok) == (verdict, verdict == "holds")


def test_a_claim_that_is_expected_to_be_false_fails_if_it_holds(run_claim):
    expected = 'study = "skin"\nexpected = "false"'

    assert run_claim('holds = "variance() < 5"', expected).ok
    assert not run_claim('holds = "variance() > 5"', expected).ok
    assert not run_claim('holds = "coverage(mixed, pooled) > 0.9"', expected).ok


@pytest.mark.parametrize(
    ("main_comparison", "without", "verdict", "ok"),
    [
        ("> 5", ["< 5"], "conditional", True),
        ("> 5", ["> 6"], "holds", False),
        ("> 5", ["< 5", "> 6"], "conditional", False),
        ("< 5", ["< 5"], "false", False),
        ("> 5", ["< coverage(mixed, pooled)"], "undecided", False),
    ],
)
def test_both_halves_of_a_conditional_claim_are_checked(
    run_claim, main_comparison, without, verdict, ok
):
    others = ", ".join(f'{{ holds = "variance() {comparison}" }}' for comparison in without)
    extra = f'study = "skin"\nexpected = "conditional"\ncondition = "If."\nwithout = [{others}]'

    result = run_claim(f'holds = "variance() {main_comparison}"', extra)

    assert (result.claims[0].verdict, result.ok) == (verdict, ok)
    assert ok or "notes.toml:claimA:" in "".join(repr(result).split())


def test_failing_invariant_fails_a_claim_that_is_false_as_expected(run_claim):
    extra = 'study = "skin"\nexpected = "false"\nfacts = [{ printed = "11", value = "variance()" }]'

    result = run_claim('holds = "variance() < 5"', extra)

    assert not result.ok
    assert "fact 1: printed 11, but variance() is 10." in " ".join(repr(result).split())
