import json

import pandas as pd
import pytest

from lmmcheck import InputError, simulate, theory
from study_tables import MIXED, OLS, build_study_table

GRID = build_study_table(
    parameters={"v": [1, 2]}, truth={"residual": {"variance": "v"}}, alpha=[0.05, 0.1]
)


def test_the_record_is_strict_json_with_the_documented_entries():
    result = simulate(GRID, 50)
    record = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    entry = result.entry("ols", "gap", "coverage", {"v": 2}, alpha=0.1)

    assert vars(entry) in record["performance"]
    assert {"scenario", "method", "contrast", "measure", "value", "mcse", "n_used", "exact"} <= set(
        record["performance"][0]
    )
    assert result.to_frame().value.tolist() == [row["value"] for row in record["performance"]]


def test_theory_gives_the_exact_values_that_a_simulation_shows():
    exact = theory(GRID)
    for row in simulate(GRID, 5).outcome.performance:
        entry_key = row.method, row.contrast, row.measure, row.scenario, row.alpha
        assert exact.entry(*entry_key).value == row.exact


def test_a_lookup_that_is_invalid_or_ambiguous_says_so():
    result = theory(GRID)

    with pytest.raises(InputError, match="Did you mean 'coverage'"):
        result.entry("ols", "gap", "covrage")
    for scenario, message in [
        (None, "2 scenarios match"),
        ({"vv": 1}, "Did you mean 'v'"),
        ({"v": 3}, "Choose from 1, 2"),
        ({"v": None}, "Choose from 1, 2"),
        ("v=1", "Give a dictionary such as {'v': 1}"),
        ({"v": 1}, r"alpha: Give one of \[0.05, 0.1\]"),
    ]:
        with pytest.raises(InputError, match=message):
            result.entry("ols", "gap", "coverage", scenario)


def test_each_table_is_a_frame_with_the_numbers_of_its_file(tmp_path):
    result = theory(GRID | {"methods": {"ols": OLS, "mixed": MIXED}}, out=tmp_path)

    for name in ("performance", "differences", "truths"):
        written = pd.read_csv(tmp_path / f"{name}.csv")
        assert list(result.to_frame(name).value) == pytest.approx(list(written.value), rel=1e-12)
    with pytest.raises(InputError, match="Did you mean 'differences'"):
        result.to_frame("difference")


def test_files_are_written_only_on_request(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    simulate(build_study_table(), 10)
    assert not list(tmp_path.iterdir())

    result = simulate(build_study_table(), 10, out="results")
    assert json.loads((tmp_path / "results" / "result.json").read_text()) == result.to_dict()


@pytest.mark.parametrize("option", [{"replicates": 0}, {"jobs": 0}, {"seed": -1}, {"seed": "1"}])
def test_an_invalid_option_is_named(option):
    with pytest.raises(InputError, match=f"^{next(iter(option))}: Found"):
        simulate(build_study_table(), **option)


def test_progress_counts_every_scenario_and_keeps_off_standard_output(capsys):
    calls = []
    simulate(GRID, 2_200, progress=lambda *call: calls.append(call))
    simulate(GRID, 2_200, progress=True)
    printed = capsys.readouterr()

    assert calls == [(finished_count, 4_400) for finished_count in (0, 2_000, 4_000, 4_200, 4_400)]
    assert printed.out == ""
    assert "4400/4400" in printed.err


def test_a_requested_mcse_bounds_that_of_every_rate():
    result = simulate(build_study_table(), mcse=0.01)
    rates = [row for row in result.outcome.performance if row.measure in ("coverage", "rejection")]

    assert result.outcome.replicates == 2_500
    assert 0.0099 < max(row.mcse for row in rates) <= 0.01
    with pytest.raises(InputError, match="one of the two"):
        simulate(build_study_table(), 10, mcse=0.01)
