"""A search finds the smallest counterexample, and holds only if it covered its ranges."""

import numpy as np
import pytest

from claim_checks import run_single_check

UNIT_RANGE = "{ min = 0, max = 1, step = 1e-6 }"


def test_a_false_rule_gives_its_smallest_counterexample(run_claim):
    # Three rows under AR(1) share a sign with probability 1/4 + (2 asin ρ + asin ρ²) / 2π.
    grid = np.arange(100) / 100
    first = grid[0.25 + (2 * np.arcsin(grid) + np.arcsin(grid**2)) / (2 * np.pi) >= 0.5][0]

    result = run_claim(
        'holds = "same_sign(id) < 0.5", study = "serial", given = { people = 2 }, '
        "for_all = { rho = { min = 0, max = 0.99, step = 0.01 } }"
    )

    assert result.claims[0].checks[0].counterexample == {"rho": first}
    assert f"at rho = {first}" in " ".join(repr(result).split())


@pytest.mark.parametrize("start", [0.11, 0.3, 0.49, 0.6, 0.85, 0.97])
def test_search_finds_a_failing_fiftieth_of_a_range_at_any_position(run_claim, start):
    rule = f'holds = "(x < {start} or x > {start} + 0.02) and x < 0.995"'

    result = run_claim(f"{rule}, for_all.x = {UNIT_RANGE}")

    assert result.claims[0].checks[0].counterexample == {"x": start}


@pytest.mark.parametrize(
    ("rule", "names", "verdict"),
    [
        ('holds = "a - b - c - d - e < 0.99"', "abcde", "false"),
        ('holds = "b < 0.7 or b > 0.9", when = "abs(a - b) < 0.01"', "ab", "false"),
        ('holds = "b < 0.7 or b > 0.9", when = "a == b"', "ab", "undecided"),
        ('holds = "a < b + 0.1", when = "abs(a - b) < 0.1"', "ab", "holds"),
    ],
)
def test_search_holds_only_if_enough_cases_satisfy_when(run_claim, rule, names, verdict):
    ranges = ", ".join(f"{name} = {UNIT_RANGE}" for name in names)

    assert run_claim(f"{rule}, for_all = {{ {ranges} }}").claims[0].verdict == verdict


def test_a_range_ends_at_its_max_whatever_the_step(run_claim):
    result = run_claim('holds = "x < 0.95", for_all.x = { min = 0, max = 1, step = 0.3 }')

    assert result.claims[0].checks[0].counterexample == {"x": 1}


def test_search_finds_a_counterexample_at_a_corner(run_claim):
    ranges = "{ min = 0, max = 1e6, step = 1 }"

    result = run_claim(f'holds = "a + b < 2e6", for_all = {{ a = {ranges}, b = {ranges} }}')

    assert result.claims[0].checks[0].counterexample == {"a": 1e6, "b": 1e6}


LARVAE = 'use = "larvae"\n'


def test_a_false_rule_about_data_gives_the_smallest_data_set(tmp_path):
    setup = "data.d = { rows = { min = 1, max = 9 }, columns.y = { min = 0, max = 9 } }"

    verdict = run_single_check(
        tmp_path, 'holds = "mean(values(d, y)) == median(values(d, y))"', setup
    )

    assert (verdict.verdict, verdict.counterexample) == ("false", {"d.y": (0, 0, 1)})


def test_a_false_rule_about_designs_gives_the_smallest_design(tmp_path):
    setup = """
    use = "skin"
    data.d = { study = "any" }
    fits.f = { data = "d", formula = "tewl ~ site * group" }
    """
    ranges = (
        "for_all.people = { min = 3, max = 200, step = 1 }, "
        "for_all.draw = { min = 1, max = 99, step = 1 }"
    )

    verdict = run_single_check(tmp_path, f'holds = "df(f, sitehand) < 50", {ranges}', setup)

    # 4 n - 8 first reaches 50 at 15 people.
    assert verdict.counterexample == {"people": 15, "draw": 1}


def test_a_search_of_data_reaches_large_values_and_shrinks_them(tmp_path):
    setup = "data.d = { rows = { min = 2, max = 9 }, columns.y = { min = 0, max = 1e9 } }"

    verdict = run_single_check(tmp_path, 'holds = "sum(values(d, y > 6e8 and y < 8e8)) < 3"', setup)

    assert verdict.counterexample == {"d.y": (6e8 + 1,) * 3}


def test_exhaustive_search_holds_with_few_cases(tmp_path):
    setup = "data.d = { rows = { min = 2, max = 3 }, columns.y = { min = 0, max = 1 } }"
    check = 'holds = "sd(values(d, y)) > 0.5", when = "sd(values(d, y)) > 0"'

    verdict = run_single_check(tmp_path, check, setup)

    # Of the 4 + 8 columns of zeros and ones, four are constant.
    assert (verdict.verdict, verdict.exhaustive, verdict.examples) == ("holds", True, 8)


def test_search_that_skips_every_case_is_undecided(tmp_path):
    check = 'holds = "sigma(ri_any) > 0", when = "rows(ri_any) > 9", examples = 5'

    assert run_single_check(tmp_path, check, LARVAE).verdict == "undecided"


def test_shrinking_is_bounded_by_a_count(tmp_path, monkeypatch):
    monkeypatch.setattr("lmmcheck.teaching.checks.counterexample_search._MAX_SHRINK_COUNT", 5)
    setup = "data.d = { rows = 30, columns.y = { min = 0, max = 1e9 } }"

    verdict = run_single_check(tmp_path, 'holds = "sum(values(d, y)) < 1000", examples = 20', setup)

    # Hypothesis generates up to 10 cases, and each of the two shrinkers tests up to 5.
    assert verdict.verdict == "false"
    assert verdict.examples <= 10 + 5 + 5


def test_search_writes_nothing_to_the_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    verdict = run_single_check(tmp_path, f'holds = "x < 0.5", for_all.x = {UNIT_RANGE}')

    assert verdict.counterexample == {"x": 0.5}
    assert [path.name for path in tmp_path.iterdir()] == ["claims.toml"]
