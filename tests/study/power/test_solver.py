"""Against the noncentral t distribution of the two-sample test."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from scipy import optimize, special, stats

from lmmcheck import InputError, power
from lmmcheck.cli import main
from lmmcheck.study import CrossingSearch, ParameterAxis, PowerPoint
from study_tables import ARM_DIFFERENCE, MIXED, OLS, build_study_table

ARMS = {"arm": {"levels": ["a", "b"]}, "id": {"units": "n", "within": "arm"}}
TRUTH = {"response": "y", "mean": "d * (arm == 'b')", "residual": {"sd": "s"}}


def build_two_arm_study(n=10, d=0.5, s=1, **changes):
    table = build_study_table(design=ARMS, methods={"t": {"formula": "y ~ arm"}})
    return table | {"parameters": {"n": n, "d": d, "s": s}, "truth": TRUTH, **changes}


def build_simulated_study(**parameters):
    """The same t test. Missingness that refers to the response disables exact theory."""
    return build_two_arm_study(**parameters, missing={"probability": "0 * y"})


def compute_t_power(n, d, alpha=0.05):
    df, noncentrality = 2 * n - 2, d * math.sqrt(n / 2)
    critical = stats.t.isf(alpha / 2, df)
    return stats.nct.sf(critical, df, noncentrality) + stats.nct.sf(critical, df, -noncentrality)


def compute_min_n(d, target=0.8, alpha=0.05):
    return math.ceil(
        optimize.brentq(lambda n: compute_t_power(n, d, alpha) - target, 1.1, 50 / d**2 + 5)
    )


def compute_min_d(n, target=0.8):
    return optimize.brentq(lambda d: compute_t_power(n, d) - target, 0.01, 3)


def solve_single_scenario(*arguments, **options):
    (solution,) = power(*arguments, jobs=1, **options).to_dict()["solutions"]
    return solution


@pytest.mark.parametrize(
    ("start", "d", "target"), [(10, 0.5, 0.8), (900, -0.3, 0.95), (50, 9, 0.8)]
)
def test_an_exact_size_is_the_minimum_that_meets_the_target(start, d, target):
    solution = solve_single_scenario(build_two_arm_study(start, d), "n", target, alpha=0.01)
    n = compute_min_n(abs(d), target, 0.01)

    assert (solution["value"], solution["interval"], solution["exact"]) == (n, [n, n], True)
    assert solution["power"] == pytest.approx(compute_t_power(n, d, 0.01), abs=1e-7)
    assert solution["error_rate"] == pytest.approx(0.01)


@pytest.mark.parametrize(("start", "sign"), [(0, 1), (-40, -1), (0.002, 1)])
def test_an_effect_is_continuous_and_keeps_its_sign(start, sign):
    assert solve_single_scenario(build_two_arm_study(d=start), "d")["value"] == pytest.approx(
        sign * compute_min_d(10)
    )


def test_power_may_fall_as_the_parameter_grows_and_a_range_may_be_given():
    assert solve_single_scenario(build_two_arm_study(), "s")["value"] == pytest.approx(
        0.5 / compute_min_d(10)
    )
    assert solve_single_scenario(build_two_arm_study(), "d", between=(-3, 0))[
        "value"
    ] == pytest.approx(-compute_min_d(10))


def test_a_size_moves_in_the_steps_that_the_design_or_the_user_needs():
    halved_study = build_two_arm_study(design=ARMS | {"id": {"units": "n / 2", "within": "arm"}})

    assert solve_single_scenario(halved_study, "n")["value"] == 2 * compute_min_n(0.5) == 128
    assert solve_single_scenario(build_two_arm_study(), "n", step=25)["value"] == 75


def test_each_other_scenario_is_solved_and_a_null_one_is_skipped():
    result = power(build_two_arm_study(n=[5, 50], d=[0, 0.4, 1]), "n")
    actual_solutions = [
        (solution["scenario"], solution["status"], solution["value"])
        for solution in result.to_dict()["solutions"]
    ]

    assert result.ok
    assert actual_solutions == [
        ({"d": 0}, "null", None),
        ({"d": 0.4}, "solved", compute_min_n(0.4)),
        ({"d": 1}, "solved", compute_min_n(1)),
    ]


def test_simulation_brackets_the_true_size_and_the_true_effect():
    size = solve_single_scenario(build_simulated_study(d=0.8), "n", replicates=4_000)
    effect = solve_single_scenario(build_simulated_study(), "d", replicates=4_000)

    assert not size["exact"]
    assert (
        size["interval"][0] <= compute_min_n(0.8) <= size["interval"][1] <= size["interval"][0] + 3
    )
    assert (
        effect["interval"][0]
        < compute_min_d(10)
        < effect["interval"][1]
        < effect["interval"][0] + 0.05
    )
    assert size["level"] == "held"


@pytest.mark.parametrize(
    ("solve", "fixed_value", "target", "replicates", "max_coverage"),
    [
        ("d", 10, 0.8, 1_000, 0.975),
        ("d", 10, 0.5, 250, 0.975),
        ("d", 30, 0.95, 20_000, 0.975),
        ("n", 0.1, 0.8, 1_000, 0.98),
        # Rounding to integers can only increase the coverage.
        ("n", 0.5, 0.9, 2_000, 1),
        ("n", 2.0, 0.8, 1_000, 1),
    ],
)
def test_the_interval_has_95_percent_coverage(solve, fixed_value, target, replicates, max_coverage):
    generator, search_count, covered_count = np.random.default_rng(1), 400, 0
    expected_value = (
        compute_min_d(fixed_value, target) if solve == "d" else compute_min_n(fixed_value, target)
    )
    axis = ParameterAxis(1e-9, 1e9) if solve == "d" else ParameterAxis(1, 100_000, 1)

    def draw_point(value, replicate_count):
        n, d = (fixed_value, value) if solve == "d" else (value, fixed_value)
        if n < 2:
            return None
        # The statistic itself is drawn, from the noncentral t distribution.
        df = 2 * n - 2
        t = generator.normal(d * math.sqrt(n / 2), 1, replicate_count) / np.sqrt(
            generator.chisquare(df, replicate_count) / df
        )
        return PowerPoint(
            value, float(np.mean(abs(t) > -special.stdtrit(df, 0.025))), replicate_count
        )

    for _ in range(search_count):
        search = CrossingSearch(draw_point, axis, target, 0.05)
        low, high = search.find_crossing(
            draw_point(3, search.initial_replicate_count), replicates
        ).interval
        covered_count += low <= expected_value <= high

    assert 0.925 <= covered_count / search_count <= max_coverage


def test_a_plateau_below_the_target_is_reported_with_its_power():
    design = {"arm": ARMS["arm"], "id": {"units": 4, "within": "arm"}}
    table = build_two_arm_study(
        design=design | {"visit": {"units": "n", "within": "id"}},
        truth=TRUTH | {"random": {"1 | id": {"sd": 1}}},
        methods={"mixed": {"formula": "y ~ arm + (1 | id)"}},
    )
    result = power(table, "n", between=(2, 100), jobs=1)
    (solution,) = result.to_dict()["solutions"]

    assert (result.ok, solution["status"], solution["value"]) == (False, "unreachable", None)
    assert solution["curve"][-1]["power"] == pytest.approx(compute_t_power(4, 0.5), abs=0.06)
    assert "No n from 10 to 100 gives a power of 80" in " ".join(repr(result).split())


@pytest.mark.parametrize("contrast", [ARM_DIFFERENCE, [ARM_DIFFERENCE]])
def test_a_test_that_does_not_hold_its_level_gets_a_warning(contrast):
    design = build_study_table()["design"] | {"id": {"units": "n"}}
    methods = {"ols": OLS, "mixed": MIXED}
    table = build_study_table(
        design=design, parameters={"n": 8}, methods=methods, contrasts={"c": contrast}
    )

    for method, is_liberal in {"ols": True, "mixed": False}.items():
        result = power(table, "n", method=method, jobs=1)
        assert result.to_dict()["solutions"][0]["level"] == ("exceeded" if is_liberal else "held")
        assert ("does not hold its level" in " ".join(repr(result).split())) is is_liberal


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (build_two_arm_study(d=0), {}, "is zero whatever n is"),
        (
            build_two_arm_study(methods={"a": OLS, "b": MIXED}),
            {},
            "Add --method. Choose from 'a', 'b'",
        ),
        (build_two_arm_study(contrasts={"a": ARM_DIFFERENCE, "b": "mean()"}), {}, "Add --contrast"),
        (build_two_arm_study(), {"contrast": "gaps"}, "Did you mean 'gap'"),
        (build_two_arm_study(alpha=[0.05, 0.1]), {}, "Choose one with --alpha"),
        (build_two_arm_study(), {"solve": "N"}, "Did you mean 'n'"),
        (build_study_table(), {}, r"Add n = 20 to \[parameters\]"),
        (build_two_arm_study(n="2 * 5"), {}, "is an expression"),
        (build_two_arm_study(), {"target": 80}, "^target: .* got 80"),
        (build_two_arm_study(), {"between": (5, 2)}, "^between"),
        (build_two_arm_study(methods={"t": {"formula": "y ~ 1"}}), {}, "not estimable"),
        (
            build_two_arm_study(methods={"t": {"formula": "y ~ arm + (1 | id)"}}),
            {},
            "No fit was usable",
        ),
    ],
)
def test_an_unsolvable_problem_is_rejected_with_its_cause(table, options, message):
    with pytest.raises(InputError, match=message):
        power(table, **{"solve": "n", **options})


def test_the_command_writes_the_curve(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("plan.toml").write_text(
        'parameters.n = 5\ndesign.id.units = "n"\nmethods.t.formula = "y ~ 1"\n'
        'truth = { response = "y", mean = 1, residual.sd = 1 }\ncontrasts.level = "mean()"'
    )

    assert main(["power", "plan.toml", "--solve", "n", "--target", "0.8", "--json"]) == 0

    # The noncentral t gives the one-sample test a power of 0.748 at 9, and 0.803 at 10.
    assert json.loads(capsys.readouterr().out)["solutions"][0]["value"] == 10
    assert "<svg" in Path("results/plan/power/n/report.html").read_text(encoding="utf-8")
    assert len(Path("results/plan/power/n/power.csv").read_text().splitlines()) > 10


def test_the_frame_has_a_row_for_each_solution():
    frame = power(build_two_arm_study(d=[0, 0.5]), "n", between=np.array([2, 200])).to_frame()
    expected_n = next(n for n in range(2, 200) if compute_t_power(n, 0.5) >= 0.8)

    assert list(frame.status) == ["null", "solved"]
    assert list(frame.loc[1, ["scenario.d", "value", "lower", "upper"]]) == [0.5, *[expected_n] * 3]
    assert frame.power[1] == pytest.approx(compute_t_power(expected_n, 0.5))
