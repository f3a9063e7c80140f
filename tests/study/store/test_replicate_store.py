import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from scipy import stats

import lmmcheck
from lmmcheck import InputError, simulate
from lmmcheck.api import Result
from lmmcheck.cli import main
from lmmcheck.errors import StorageError
from lmmcheck.output import write_owned_files
from lmmcheck.report import show_progress_bar
from lmmcheck.study import ScenarioRun
from lmmcheck.study.store import keys, replicate_store
from study_tables import ARM_DIFFERENCE, DESIGN, MIXED, OLS, build_study_table

TABLE_PATH = Path("out/replicates/estimates.csv")
DATABASE_PATH = TABLE_PATH.with_name("store.sqlite3")
# Chunks of 250 replicates.
LARGE_DESIGN = DESIGN | {"id": {"units": 850}}
STUDY_FILE = """
design = { id.units = 850, t.levels = [0, 1, 2] }
truth = { response = "y", mean = "t", random."1 | id".sd = 1, residual.sd = 1 }
methods.mixed.formula = "y ~ t + (1 | id)"
contrasts.trend = "slope(t)"
"""
requires_posix = pytest.mark.skipif(
    os.name != "posix", reason="It needs signals and resource limits."
)


@pytest.fixture(autouse=True)
def empty_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def report_without_plots(monkeypatch):
    """Drawing them would take most of the time."""

    def write_json(result, directory):
        write_owned_files(directory, {"result.json": json.dumps(result.to_dict())})

    monkeypatch.setattr(Result, "write", write_json)


def run_with_store(table, replicate_count, **options):
    """Return the result, and the number of data sets that each method fitted."""
    fit_counts, fit_methods = Counter(), ScenarioRun._fit_methods

    def count_fits(run, data, methods):
        fit_counts.update(dict.fromkeys(methods, len(data.seeds)))
        return fit_methods(run, data, methods)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ScenarioRun, "_fit_methods", count_fits)
        result = simulate(table, replicate_count, jobs=1, out="out", **options)
    return result.to_dict(), dict(fit_counts)


def assert_fit_counts(table, replicate_count, /, **expected_counts):
    """The result must also equal that of a run without a store."""
    expected = simulate(table, replicate_count, jobs=1).to_dict()
    assert run_with_store(table, replicate_count) == (expected, expected_counts)


def list_archives():
    return list(Path("out").glob("replicates-*"))


def read_true_value(directory):
    return json.loads(Path(directory, "result.json").read_text())["truths"][0]["values"][0]


def test_stored_replicates_give_the_same_result_without_any_fit():
    lrt = MIXED | {"method": "ML", "test": "lrt", "contrasts": ["gap", "joint"]}
    table = build_study_table(
        parameters={"last": [0, 2], "label": ["'a,\"b'"]},
        design=DESIGN | {"t": {"levels": "seq(0, last)"}},
        truth={"mean": "5.5 + (arm == 'b')"},
        alpha=[0.05, 0.2],
        methods={"a, b": OLS | {"df": "normal"}, "mixed": MIXED, "lrt": lrt},
        contrasts={"gap": ARM_DIFFERENCE, "joint": [ARM_DIFFERENCE, "mean()"], "icc": "icc(id)"},
    )
    expected, progress_calls = simulate(table, 2_050, jobs=1).to_dict(), []

    # With one time, the mixed models fail and are aborted after the first chunk.
    fit_counts = {"a, b": 4_100, "mixed": 4_050, "lrt": 4_050}
    assert run_with_store(table, 2_050) == (expected, fit_counts)
    resumed = run_with_store(table, 2_050, progress=lambda *call: progress_calls.append(call))
    assert resumed == (expected, {})
    assert progress_calls == [(4_100, 4_100)]
    rows = pd.read_csv(TABLE_PATH)
    assert rows["scenario.label"].unique().tolist() == ["'a,\"b'"]
    assert (rows["mixed.failure"] == "Given up.").sum() == 50


def test_more_replicates_and_more_scenarios_extend_the_table():
    def build_table(values):
        truth = {"residual": {"sd": "v"}}
        return build_study_table(design=LARGE_DESIGN, parameters={"v": values}, truth=truth)

    run_with_store(build_table([1, 2]), 300)

    assert_fit_counts(build_table([1, 2]), 600, ols=2 * 350)
    assert_fit_counts(build_table([3, 2.0]), 600, ols=600)
    assert_fit_counts(build_table([1]), 300)
    assert_fit_counts(build_table([1]), 280, ols=30)
    rows = pd.read_csv(TABLE_PATH)
    assert list(zip(rows["scenario.v"], rows.replicate, strict=True)) == [
        (v, number) for v in (1, 2, 3) for number in range(1, 601)
    ]
    assert not list_archives()


def estimate_mean(data, generator):
    return {"gap": data.y.mean()}


def test_adding_a_method_fits_only_that_method():
    methods = {"ols": OLS, "mixed": MIXED, "mean": estimate_mean}
    run_with_store(build_study_table(), 50)

    assert_fit_counts(build_study_table(methods={"mixed": MIXED, "ols": OLS}), 50, mixed=50)
    assert_fit_counts(build_study_table(methods=methods), 50, mean=50)
    # A function's first segment is always rechecked.
    assert_fit_counts(build_study_table(methods=methods | {"new": OLS}), 50, mean=20, new=50)
    assert not list_archives()
    assert_fit_counts(build_study_table(methods={"new": OLS}), 50)
    assert set(lmmcheck.estimates("out").method) == {"new"}
    assert set(lmmcheck.estimates(*list_archives()).method) == {*methods, "new"}


def test_a_method_added_to_a_shorter_run_has_no_rows_for_the_rest():
    run_with_store(build_study_table(design=LARGE_DESIGN), 300)

    run_with_store(build_study_table(design=LARGE_DESIGN, methods={"ols": OLS, "new": OLS}), 250)

    assert Counter(lmmcheck.estimates("out").method) == {"ols": 300, "new": 250}
    assert (pd.read_csv(TABLE_PATH)["new.failure"] == "Not computed.").sum() == 50


def test_adding_a_contrast_fits_only_the_methods_that_estimate_it():
    table = build_study_table(methods={"ols": OLS, "mixed": MIXED | {"contrasts": ["gap"]}})
    run_with_store(table, 30)

    assert_fit_counts(table | {"contrasts": {"gap": ARM_DIFFERENCE, "t": "slope(t)"}}, 30, ols=30)


def test_a_method_that_reads_another_column_of_the_pilot_fits_only_itself():
    lmmcheck.replicate(build_study_table(), 1).to_frame().assign(x=range(24)).to_csv("pilot.csv")
    table = build_study_table(design="pilot.csv")
    run_with_store(table, 30)

    methods = {"ols": OLS, "adjusted": {"formula": "y ~ arm + x"}}
    assert_fit_counts(table | {"methods": methods}, 30, adjusted=30)


@pytest.mark.parametrize("edit", ["truth", "constant", "method", "seed", "pilot", "version"])
def test_an_edited_study_reuses_nothing_and_destroys_nothing(edit, monkeypatch, caplog):
    pilot = lmmcheck.replicate(build_study_table(), 1).to_frame()
    pilot.to_csv("pilot.csv")
    table = build_study_table(
        design="pilot.csv", parameters={"v": 1}, truth={"residual": {"sd": "v"}}
    )
    changes = {
        "truth": {"truth": table["truth"] | {"mean": 3}},
        "constant": {"parameters": {"v": 1.5}},
        "method": {"methods": {"ols": OLS | {"df": "normal"}}},
        "seed": {"seed": 2},
    }
    result, exported_table = run_with_store(table, 30)[0], TABLE_PATH.read_bytes()

    with monkeypatch.context() as patch:
        if edit == "version":
            patch.setattr(keys, "RESULTS_VERSION", keys.RESULTS_VERSION + 1)
        if edit == "pilot":
            pilot.assign(t=pilot.t + 1).to_csv("pilot.csv")
        assert_fit_counts(table | changes.get(edit, {}), 30, ols=30)

    (archive_directory,) = list_archives()
    assert archive_directory.name in caplog.text
    assert (archive_directory / TABLE_PATH.name).read_bytes() == exported_table
    assert json.loads((archive_directory / "result.json").read_text()) == result
    pilot.to_csv("pilot.csv")
    assert run_with_store(table, 30) == (result, {})


def test_an_error_in_an_edited_study_moves_nothing():
    run_with_store(build_study_table(), 30)
    paths = set(Path("out").rglob("*"))

    with pytest.raises(InputError, match="no column 'z'"):
        run_with_store(build_study_table(methods={"ols": {"formula": "y ~ z"}}), 30)
    assert set(Path("out").rglob("*")) == paths


def test_a_new_version_rechecks_one_segment_of_each_method_once(monkeypatch):
    table = build_study_table(
        design=LARGE_DESIGN, parameters={"unused": [1, 2]}, methods={"ols": OLS, "mixed": MIXED}
    )
    run_with_store(table, 300)
    monkeypatch.setattr(replicate_store, "get_software_versions", lambda: {"NumPy": "99"})

    assert_fit_counts(table, 300, ols=250, mixed=250)
    assert_fit_counts(table, 300)
    assert not list_archives()


def test_a_method_that_a_new_version_does_not_reproduce_is_computed_again(monkeypatch):
    table = build_study_table(design=LARGE_DESIGN, methods={"ols": OLS, "mixed": MIXED})
    fit_methods = ScenarioRun._fit_methods

    def inflate_mixed_se(run, data, methods):
        replicates = fit_methods(run, data, methods)
        if "mixed" in methods:
            replicates.methods["mixed"].estimates["gap"].se[:] *= 1 + 1e-6
        return replicates

    with monkeypatch.context() as patch:
        patch.setattr(ScenarioRun, "_fit_methods", inflate_mixed_se)
        patch.setattr(replicate_store, "get_software_versions", lambda: {"NumPy": "1"})
        run_with_store(table, 300)

    assert_fit_counts(table, 300, ols=250, mixed=250 + 50)
    assert len(list_archives()) == 1


def estimate_with_file(data, generator):
    return {"gap": data.y.mean() + float(Path("shift").read_text())}


def test_a_function_resumes_in_small_segments_unless_its_results_have_changed():
    methods = {"mixed": MIXED, "function": estimate_with_file}
    table = build_study_table(missing={"probability": 0.2}, methods=methods)
    Path("shift").write_text("0")
    run_with_store(table, 50)

    assert_fit_counts(table, 90, mixed=90, function=20 + 50)
    rows = run_with_store(table, 90)[0]["performance"]
    expected_rows = simulate(table | {"methods": {"mixed": MIXED}}, 90).to_dict()["performance"]
    assert [row for row in rows if row["method"] == "mixed"] == expected_rows
    Path("shift").write_text("1")
    assert_fit_counts(table, 90, function=20 + 90)


def test_a_backend_resumes_after_it_has_run():
    table = build_study_table(methods={"external": OLS | {"backend": "statsmodels"}})
    result = run_with_store(table, 22)[0]

    assert run_with_store(table, 22) == (result, {"external": 20})


def test_a_function_that_changes_in_rare_cases_only_is_not_resumed():
    def build_table(limit):
        methods = {"maximum": lambda data, _: {"gap": min(data.y.max(), limit)}}
        return build_study_table(methods=methods)

    run_with_store(build_table(100), 50)

    assert_fit_counts(build_table(100), 50, maximum=20)
    assert_fit_counts(build_table(101), 50, maximum=50)


def test_methods_are_not_paired_on_different_data(monkeypatch):
    """The data differ only after the first chunk, which no recheck covers."""
    table = build_study_table(design=LARGE_DESIGN)
    draw_chunk = ScenarioRun.draw_chunk
    with monkeypatch.context() as patch:
        patch.setattr(ScenarioRun, "draw_chunk", lambda run, index: draw_chunk(run, 7 * index))
        run_with_store(table, 300)
    table["methods"] = {"ols": OLS, "new": OLS}

    result = run_with_store(table, 300)[0]

    assert result == simulate(table, 300, jobs=1).to_dict()
    assert len(list_archives()) == 1


def test_bias_eliminated_coverage_is_counted_from_the_store_after_an_outlier(monkeypatch):
    table, fit_methods = build_study_table(design=LARGE_DESIGN), ScenarioRun._fit_methods

    def add_outlier_to_last_chunk(run, data, methods):
        replicates = fit_methods(run, data, methods)
        if len(data.seeds) == 50:
            replicates.methods["ols"].estimates["gap"].estimate[-1] += 40
        return replicates

    monkeypatch.setattr(ScenarioRun, "_fit_methods", add_outlier_to_last_chunk)
    entry_key = "ols", "gap", "bias_eliminated_coverage"

    actual = simulate(table, 550, jobs=1, out="out").entry(*entry_key).value

    rows = pd.read_csv(TABLE_PATH)
    estimate, se, df = (rows[f"ols.gap.{field}"] for field in ("estimate", "se", "df"))
    assert 0.1 < actual == (abs(estimate - estimate.mean()) <= stats.t.isf(0.025, df) * se).mean()
    with pytest.raises(InputError, match="no bias-eliminated coverage"):
        simulate(table, 550, jobs=1).entry(*entry_key)


def flip_bit(path, position):
    content = bytearray(path.read_bytes())
    content[position] ^= 1
    path.write_bytes(content)


def flip_bit_of_estimate():
    estimate = lmmcheck.estimates("out").estimate[300]
    flip_bit(DATABASE_PATH, DATABASE_PATH.read_bytes().index(np.float64(estimate).tobytes()))


@pytest.mark.parametrize(
    ("damage_store", "fit_counts"),
    [
        (lambda: os.truncate(DATABASE_PATH, DATABASE_PATH.stat().st_size - 100), {"ols": 250}),
        (flip_bit_of_estimate, {"ols": 250}),
        (lambda: flip_bit(DATABASE_PATH, 3), {"ols": 750}),
        (lambda: os.truncate(DATABASE_PATH, 0), {"ols": 750}),
        (lambda: TABLE_PATH.write_bytes(TABLE_PATH.read_bytes().replace(b"\n", b"\r\n")), {}),
    ],
    ids=["truncated", "one bit", "file header", "empty", "edited export"],
)
def test_a_damaged_store_is_archived_and_its_intact_segments_reused(
    damage_store, fit_counts, caplog
):
    table = build_study_table(design=LARGE_DESIGN)
    result, exported_table = run_with_store(table, 750)[0], TABLE_PATH.read_bytes()
    damage_store()
    damaged_files = {path.name: path.read_bytes() for path in (TABLE_PATH, DATABASE_PATH)}

    assert run_with_store(table, 750) == (result, fit_counts)
    assert "damaged or edited" in caplog.text
    assert TABLE_PATH.read_bytes() == exported_table
    (archive_directory,) = list_archives()
    assert {
        name: (archive_directory / name).read_bytes() for name in damaged_files
    } == damaged_files


def test_a_deleted_export_is_written_again():
    run_with_store(build_study_table(), 30)
    exported_table = TABLE_PATH.read_bytes()
    TABLE_PATH.unlink()

    assert_fit_counts(build_study_table(), 30)
    assert TABLE_PATH.read_bytes() == exported_table


@pytest.mark.parametrize(
    "write_report",
    [
        partial(simulate, replicates=10, jobs=1, out="out", store=False),
        lambda table: simulate(table, 10, jobs=1).write("out"),
    ],
    ids=["no store", "write"],
)
def test_a_report_stays_with_its_own_replicates(write_report):
    first, second, third = (
        build_study_table(truth={"mean": f"{gap} * (arm == 'b')"}) for gap in (1, 2, 3)
    )
    simulate(first, 10, jobs=1, out="out").write("out")
    assert not list_archives()

    write_report(second)
    with pytest.raises(InputError, match="no stored replicates"):
        lmmcheck.estimates("out")
    run_with_store(third, 10)

    for directory, expected in [(*list_archives(), 1), ("out", 3)]:
        true_values = [read_true_value(directory), *lmmcheck.estimates(directory).truth]
        assert true_values == pytest.approx([expected] * 11)
    assert read_true_value("out/earlier-report") == pytest.approx(2)


def test_a_users_directory_is_unchanged_and_storing_can_be_disabled():
    TABLE_PATH.parent.mkdir(parents=True)
    TABLE_PATH.with_name("notes.txt").write_text("")

    with pytest.raises(InputError, match="did not write"):
        run_with_store(build_study_table(), 10)
    assert run_with_store(build_study_table(), 10, store=False)[1] == {"ols": 10}
    assert [path.name for path in TABLE_PATH.parent.iterdir()] == ["notes.txt"]


def test_a_storage_failure_is_no_input_error():
    Path("out/.replicates.staging").mkdir(parents=True)

    with pytest.raises(StorageError, match="Cannot store replicates in"):
        run_with_store(build_study_table(), 10)


@contextmanager
def launch_simulation(replicate_count, jobs, **options):
    Path("plan.toml").write_text(STUDY_FILE)
    command = [sys.executable, "-m", "lmmcheck", "simulate", "plan.toml", "--out", "out"]
    command += ["--replicates", str(replicate_count), "--jobs", str(jobs)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()  # A run that hangs has to fail its test, and not block the others.


def count_stored_replicates():
    return len(lmmcheck.estimates("out")) if DATABASE_PATH.exists() else 0


def assert_run_resumes():
    stored_count = count_stored_replicates()

    assert stored_count >= 500
    assert_fit_counts("plan.toml", stored_count + 250, mixed=250)
    assert pd.read_csv(TABLE_PATH).replicate.tolist() == list(range(1, stored_count + 251))
    assert not list_archives()


@requires_posix
@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGKILL"])
def test_finished_work_survives_a_signal_and_a_second_run_is_rejected(signal_name):
    # A shell's background job ignores Ctrl-C, and its children would inherit that.
    restore_handler = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    options = {"start_new_session": True, "preexec_fn": restore_handler}
    with launch_simulation(10_000_000, 2, **options) as process:
        try:
            while not DATABASE_PATH.exists() or DATABASE_PATH.stat().st_size < 120_000:
                assert process.poll() is None, process.stderr.read()
                time.sleep(0.02)
            workers = psutil.Process(process.pid).children()
            assert count_stored_replicates() > 0
            with pytest.raises(InputError, match="Another run is using 'out'"):
                run_with_store(build_study_table(), 10)
        finally:
            # A terminal sends Ctrl-C to the workers too.
            send_signal = os.killpg if signal_name == "SIGINT" else os.kill
            send_signal(process.pid, getattr(signal, signal_name))
        # The pipe closes only when the last worker has exited.
        error_output = process.communicate(timeout=60)[1]

    assert len(workers) >= 2
    if signal_name == "SIGINT":
        assert (process.returncode, "Traceback" in error_output) == (130, False), error_output
    assert_run_resumes()


@requires_posix
def test_finished_work_survives_a_file_size_limit():
    import resource

    limit_file_size = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (100_000, 100_000))
    with launch_simulation(5_000, 1, preexec_fn=limit_file_size) as process:
        error_output = process.communicate(timeout=60)[1]

    assert process.returncode == 4
    assert "Finished replicates are retained" in error_output.splitlines()[-1]
    assert_run_resumes()


def test_a_replicate_that_is_written_out_refits_to_its_stored_estimate(capsys):
    Path("plan.toml").write_text(
        STUDY_FILE.replace("residual.sd = 1", 'residual.sd = "s"')
        + 'parameters.s = [1, 2]\nmissing.probability = "0.2"'
    )
    run_with_store("plan.toml", 300, seed=7)
    row = pd.read_csv(TABLE_PATH).set_index(["scenario.s", "replicate"]).loc[2, 277]
    arguments = ["replicate", "plan.toml", "277", "--seed", "7"]

    assert main([*arguments, "--scenario", "s=2", "--out", "data.csv"]) == 0
    refit = lmmcheck.fit("y ~ t + (1 | id)", "data.csv")

    assert refit.coef["t"] == pytest.approx(row["mixed.trend.estimate"], rel=1e-8)
    assert refit.se["t"] == pytest.approx(row["mixed.trend.se"], rel=1e-6)
    assert main([*arguments, "--scenario", "s=2", "--out", "data.csv"]) == main(arguments) == 2
    assert "2 scenarios match" in capsys.readouterr().err


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed.")
def test_base_r_reads_the_table():
    methods = {"z": OLS | {"df": "normal"}, "log": {"formula": "log(y) ~ arm"}}
    run_with_store(build_study_table(truth={"mean": 4}, methods=methods), 100)
    rows = pd.read_csv(TABLE_PATH)
    script = (
        f"d <- read.csv('{TABLE_PATH.as_posix()}'); "
        "cat(sprintf('%.17g', c(sum(d$log.failure != ''), "
        "sum(is.na(d$log.gap.se)), min(d$z.gap.df), sum(d$z.singular), d$z.gap.estimate)))"
    )

    output = subprocess.check_output(["Rscript", "-e", script], text=True)

    failure_count = rows["log.failure"].notna().sum()
    assert failure_count > 0
    assert list(map(float, output.split())) == pytest.approx(
        [failure_count, failure_count, np.inf, 0, *rows["z.gap.estimate"]], abs=1e-15
    )


def test_the_eta_after_resuming_comes_from_the_new_work_alone(monkeypatch, capsys):
    from rich.console import Console

    clock = [0.0]
    monkeypatch.setattr(sys.modules[show_progress_bar.__module__], "FIRST_LOG_SECONDS", 0)
    monkeypatch.setattr("rich.console.Console", partial(Console, get_time=lambda: clock[0]))

    with show_progress_bar(True) as report_progress:
        for clock[0], finished_count in [(0, 9_000), (10, 9_100), (20, 9_200)]:
            report_progress(finished_count, 10_000)

    assert "Replicates 9200/10000 ETA 0:01:20" in capsys.readouterr().err
