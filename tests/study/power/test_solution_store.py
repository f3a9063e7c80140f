"""`power` stores each scenario, resumes from it, and never reuses a stale one."""

import json
import math

import numpy as np
import pytest
from filelock import FileLock
from scipy import stats

from lmmcheck import InputError, power, validate
from lmmcheck.study.power import runner


def build_study(**changes):
    return {
        "parameters": {"n": 10, "d": [0, 0.5, 1]},
        "design": {"id": {"units": "n"}},
        "truth": {"response": "y", "mean": "d", "residual": {"sd": 1}},
        "methods": {"t": {"formula": "y ~ 1"}},
        "contrasts": {"level": "mean()"},
        **changes,
    }


def compute_min_sample_size(d):
    """Of the one-sample t test, for a power of 0.8."""
    sizes = np.arange(2, 200)
    powers = stats.ncf.sf(stats.f.isf(0.05, 1, sizes - 1), 1, sizes - 1, sizes * d**2)
    return sizes[powers >= 0.8][0]


@pytest.fixture
def solved_scenarios(monkeypatch):
    """The scenarios that have been computed, as opposed to loaded."""
    scenarios, solve_scenario = [], runner.solve_scenario

    def record_scenario(curve, problem):
        solution = solve_scenario(curve, problem)
        scenarios.append(curve.scenario.values)
        return solution

    monkeypatch.setattr(runner, "solve_scenario", record_scenario)
    return scenarios


def test_interrupted_run_resumes_and_logs_each_scenario(
    solved_scenarios, tmp_path, monkeypatch, capsys
):
    solve_scenario = runner.solve_scenario

    def interrupt_last_scenario(curve, problem):
        if curve.scenario.values == {"d": 1}:
            raise KeyboardInterrupt
        return solve_scenario(curve, problem)

    with monkeypatch.context() as patch:
        patch.setattr(runner, "solve_scenario", interrupt_last_scenario)
        with pytest.raises(KeyboardInterrupt):
            power(build_study(), "n", jobs=1, out=tmp_path)

    result = power(build_study(), "n", jobs=1, out=tmp_path, progress=True)

    assert solved_scenarios == [{"d": 0}, {"d": 0.5}, {"d": 1}]
    expected_sizes = [compute_min_sample_size(d) for d in (0.5, 1)]
    assert list(result.to_frame().value[1:]) == expected_sizes
    log = capsys.readouterr().err
    assert f"2 of 3 (d = 0.5), stored: solved, with power 0.808 at n = {expected_sizes[0]}" in log
    assert "3 of 3 (d = 1): solved" in log
    assert json.dumps(result.to_dict()) == json.dumps(power(build_study(), "n", jobs=1).to_dict())


def test_only_an_unchanged_problem_reuses_a_solution(solved_scenarios, tmp_path):
    study = build_study(parameters={"n": 10, "d": 1})
    changed_studies = [
        {"parameters": {"n": 10, "d": 2}},
        {"truth": study["truth"] | {"residual": {"sd": 2}}},
        {"methods": {"t": {"formula": "y ~ 1", "df": "normal"}}},
        {"contrasts": {"level": "2 * mean()"}},
    ]
    changed_options = [{"target": 0.9}, {"alpha": 0.01}, {"step": 4}, {"seed": 2}]
    calls = [
        *((study | changes, {}) for changes in changed_studies),
        *((study, options) for options in [{}, *changed_options]),
    ]

    for table, options in [*calls, (study | {"title": "Reworded"}, {})]:
        power(table, "n", jobs=1, out=tmp_path, **options)

    assert len(solved_scenarios) == len(calls)


def test_change_in_a_file_that_a_method_reads_is_detected(solved_scenarios, tmp_path):
    setting_path = str(tmp_path / "sd.txt")

    def run_z_test(data, generator):
        with open(setting_path) as file:
            se = float(file.read()) / math.sqrt(len(data))
        return {"level": {"estimate": data.y.to_numpy().mean(), "se": se}}

    study = build_study(parameters={"n": 4, "d": 1}, methods={"z": run_z_test})
    results = []
    for assumed_sd in ("1", "1", "2"):
        (tmp_path / "sd.txt").write_text(assumed_sd)
        options = {"between": (0.5, 3), "replicates": 100, "jobs": 1, "out": tmp_path / "output"}
        results.append(power(study, "d", 0.5, **options))

    assert len(solved_scenarios) == 2
    assert results[0].solutions == results[1].solutions
    # Power is 0.5 where the effect equals the critical value, 1.96 × 2 / √4.
    assert results[2].solutions[0].best_point.value == pytest.approx(1.96, abs=0.2)


def test_damaged_solution_is_set_aside_and_recomputed(solved_scenarios, tmp_path):
    study = build_study(parameters={"n": 10, "d": 1})
    expected_record = power(study, "n", jobs=1, out=tmp_path).to_dict()
    (path,) = tmp_path.glob("scenarios/*.json")
    damaged_text = path.read_text().replace('"value": 10,', '"value": 19,')
    path.write_text(damaged_text)

    assert power(study, "n", jobs=1, out=tmp_path).to_dict() == expected_record

    assert len(solved_scenarios) == 2
    assert [path.read_text() for path in tmp_path.glob("scenarios/*.damaged-*")] == [damaged_text]


def test_report_for_another_target_is_archived_once(tmp_path):
    study = build_study(parameters={"n": 10, "d": 1})
    for target in (0.8, 0.9, 0.9):
        power(study, "n", target, jobs=1, out=tmp_path)

    (archive_directory,) = tmp_path.glob("earlier-report*")
    record = json.loads((archive_directory / "result.json").read_text())
    assert record["target"] == 0.8
    assert record["solutions"][0]["value"] == compute_min_sample_size(1)
    assert (archive_directory / "power.csv").exists()
    assert json.loads((tmp_path / "result.json").read_text())["target"] == 0.9


@pytest.mark.parametrize(
    "run_command",
    [
        lambda out: power(build_study(), "n", jobs=1, out=out),
        lambda out: validate("lmmcheck", examples=1, jobs=1, out=out),
    ],
    ids=["power", "validate"],
)
def test_directory_that_another_run_has_locked_is_rejected(tmp_path, run_command):
    with FileLock(tmp_path / ".replicates.lock"), pytest.raises(InputError, match="Another run"):
        run_command(tmp_path)

    # Not even the manifest is written, which would assign the directory to the rejected command.
    assert {path.name for path in tmp_path.iterdir()} <= {".replicates.lock"}
