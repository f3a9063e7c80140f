"""The built-in claims fail when perturbed. `properties/test_claims.py` checks them unchanged."""

import shutil
from collections import Counter
from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal

import pytest

import lmmcheck
from lmmcheck.teaching import (
    ClaimContext,
    evaluate_check,
    list_builtin_claim_files,
    load_builtin_claims,
    parse_printed_number,
)

CLAIM_SETS = load_builtin_claims()
CONTEXTS = {claim_set.source: ClaimContext(claim_set.definitions) for claim_set in CLAIM_SETS}
CLAIMS = [claim for claim_set in CLAIM_SETS for claim in claim_set.claims]
PRINTED_CHECKS = [
    pytest.param(claim_set, check, id=f"{check.location} {check.printed.text}")
    for claim_set in CLAIM_SETS
    for claim in claim_set.claims
    for check in claim.checks
    if check.printed
]


def evaluate_with_number(claim_set, check, number_text=None):
    check = (
        check
        if number_text is None
        else replace(check, printed=parse_printed_number(number_text, "."))
    )
    return evaluate_check(check, CONTEXTS[claim_set.source], claim_set.rate_alpha)


def test_all_claims_are_present_and_all_but_six_have_checks():
    sizes = {"S": 22, "L": 24, "R": 18, "M": 34}
    unchecked_entries = [claim.entry for claim in CLAIMS if not claim.entry.checks]

    assert [claim.entry.id for claim in CLAIMS] == [
        f"{letter}{number + 1}" for letter, size in sizes.items() for number in range(size)
    ]
    assert [entry.id for entry in unchecked_entries] == ["S22", "R1", "M30", "M32", "M33", "M34"]
    assert Counter(claim.entry.expected for claim in CLAIMS) == {
        "holds": 60,
        "conditional": 17,
        "false": 15,
        "no-data": 5,
        "undecided": 1,
    }


@pytest.mark.parametrize(("claim_set", "check"), PRINTED_CHECKS)
def test_printed_number_fails_just_outside_the_accepted_interval(claim_set, check):
    verdict, printed = evaluate_with_number(claim_set, check), check.printed.interval
    # Only a number that misses the optimum is given the optimiser's tolerance.
    accepted = (
        verdict.accepted
        if check.printed.is_bound
        else evaluate_with_number(claim_set, check, "9e99").accepted
    )
    if check.printed.is_bound:
        outside, inside = [f"< {accepted.low - abs(accepted.low) / 1000:.6e}"], []
    else:
        # The nearest numbers with as many digits whose rounding does not reach the interval.
        unit = Decimal("1e-6") if printed.is_point else (printed.high - printed.low).normalize()
        limits = [
            (accepted.low - unit / 2).quantize(unit, ROUND_CEILING),
            (accepted.high + unit / 2).quantize(unit, ROUND_FLOOR),
        ]
        outside = [f"{number_text:e}" for number_text in (limits[0] - unit, limits[1] + unit)]
        inside = [f"{number_text:e}" for number_text in limits]

    # Within three times an optimiser's tolerance, a number is undecided.
    is_fitted = accepted != verdict.accepted
    expected_verdicts = {"false", "undecided"} if is_fitted else {"false"}
    assert {
        evaluate_with_number(claim_set, check, number_text).verdict for number_text in outside
    } <= expected_verdicts
    assert "false" not in {
        evaluate_with_number(claim_set, check, number_text).verdict for number_text in inside
    }
    if verdict.possible is None:  # With no rounded input, only the computation's error widens it.
        assert verdict.accepted.high - verdict.accepted.low <= Decimal("1e-5") * accepted.magnitude
        # The tolerance is 1e-4 SEs each way, or 7.1e-4 for a random intercept with AR(1) errors.
        # No shipped estimate is below a tenth of its SE.
        relative_width = Decimal("1.42e-2" if "ri_ar1" in check.entry.expression else "2e-3")
        assert accepted.high - accepted.low <= relative_width * (accepted.magnitude or 1)


def test_rate_of_zero_fails_if_its_bound_is_reversed():
    skin = CLAIM_SETS[0]
    (check,) = next(claim.checks for claim in skin.claims if claim.entry.id == "S17")

    assert evaluate_with_number(skin, check, "> 0.001").verdict == "false"
    assert evaluate_with_number(skin, check, "< 0.00001").verdict == "undecided"


def test_each_check_of_a_false_claim_is_false_by_itself():
    verdicts = [
        evaluate_with_number(claim_set, check).verdict
        for claim_set in CLAIM_SETS
        for claim in claim_set.claims
        for check in claim.checks
        if claim.entry.expected == "false" and check.role == "checks"
    ]

    assert set(verdicts) == {"false"}


@pytest.mark.parametrize(
    ("file", "old", "new", "claim"),
    [
        ("skin.csv", "2.5,1.6,20.1", "2.5,1.6,20.2", "S1"),
        ("skin.toml", "variance() == tau2 + sigma2", "variance() == sigma2", "S6"),
        ("skin.toml", "== (sigma2 < tau2)", "== (sigma2 < 2 * tau2)", "S16"),
        ("skin.toml", '"first(any_age, id)"', '"any_age"', "S18"),
        ("larvae.toml", "rho(cs_any) >= 0", "rho(cs_any) >= -1", "L15"),
        ("regression.toml", "+ coef(adjusted, x2) *", "- coef(adjusted, x2) *", "R13"),
        ("regression.toml", '"y ~ x + g"', '"y ~ x * g"', "R12"),
        ("multilevel.toml", "max = 10.9,", "max = 11,", "M23"),
    ],
)
def test_a_rule_fails_when_it_is_misstated(tmp_path, file, old, new, claim):
    directory = shutil.copytree(list_builtin_claim_files()["skin"].parent, tmp_path / "claims")
    path = directory / file
    path.write_text(path.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")

    (verdict,) = lmmcheck.claims(path.with_suffix(".toml"), only=[claim]).claims

    assert (verdict.verdict, verdict.ok) == ("false", False)
