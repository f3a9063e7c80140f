import csv
import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import lmmcheck
from lmmcheck.api import main_job
from lmmcheck.cli import main
from lmmcheck.study import find_builtin_studies

SKIN = find_builtin_studies()["skin"].read_text(encoding="utf-8")
# The true SE, the OLS model SE and the OLS coverage.
EXPECTED_MEASURES = {
    "pooled": (0.599479, 0.353553, 0.752207),
    "single_site": (0.707107, 0.707107, 0.948972),
    "within_person": (0.433013, 0.707107, 0.998383),
}


@pytest.fixture(autouse=True)
def empty_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_in_subprocess(*arguments, **options):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [sys.executable, "-m", "lmmcheck", *arguments]
    return subprocess.run(command, **streams | options, encoding="utf-8", check=False)


@pytest.fixture(scope="module")
def completed_run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("run")
    return run_in_subprocess("run", "--jobs", "2", "--replicates", "3000", cwd=directory), directory


@pytest.fixture(scope="module")
def run_result():
    return lmmcheck.run(jobs=1, replicates=3000)


def test_run_prints_the_exact_values_within_80_columns(completed_run):
    process, _ = completed_run

    assert process.returncode == 0, process.stderr
    assert max(map(len, process.stdout.splitlines())) <= 80
    assert all(
        f"{value:.6f}" in process.stdout for row in EXPECTED_MEASURES.values() for value in row
    )
    assert "3000/3000" in process.stderr


def test_run_writes_one_report_with_its_tables_and_nothing_else(completed_run):
    _, directory = completed_run
    page = (directory / "results/report.html").read_text(encoding="utf-8")
    with (directory / "results/performance.csv").open(encoding="utf-8") as file:
        rows = {
            (row["method"], row["contrast"], row["measure"]): row for row in csv.DictReader(file)
        }

    assert [path.name for path in directory.iterdir()] == ["results"]
    pages = sorted(path.relative_to(directory).as_posix() for path in directory.rglob("*.html"))
    assert pages == ["results/claims/report.html", "results/report.html"]
    assert "ols is too confident for pooled, right for single_site, and too cautious for" in page
    assert all(part in page for part in ("<svg", "<h2>Identities", "<h2>Teaching claims"))
    for contrast, expected in EXPECTED_MEASURES.items():
        exact_values = [
            rows["ols", contrast, measure]["exact"]
            for measure in ("empirical_se", "model_se", "coverage")
        ]
        assert list(map(float, exact_values)) == pytest.approx(expected, abs=5e-7)


def test_the_function_and_the_command_write_the_same_bytes_for_any_jobs(completed_run, run_result):
    def read_files(directory):
        return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("*.*")}

    run_result.write("python")

    assert read_files(Path("python")) == read_files(completed_run[1] / "results")
    assert json.loads(Path("python/result.json").read_text()) == run_result.to_dict()
    assert {"format_version", "checks", "performance", "claims"} <= run_result.to_dict().keys()
    assert "<svg" in run_result._repr_html_()


@pytest.mark.parametrize("part", ["identity", "claim", "simulation"])
def test_run_exits_with_1_if_any_part_fails(part, run_result, monkeypatch, capsys):
    checks, claims, study = run_result.checks, run_result.claims, run_result.study
    if part == "identity":
        checks = (replace(checks[0], status="fail", diagnosis="V is wrong."), *checks[1:])
    elif part == "claim":
        first, *others = claims.claims
        claims = replace(claims, claims=(replace(first, expected="false"), *others))
    else:
        rows = (replace(study.outcome.performance[0], disagrees=True),)
        study = replace(study, outcome=replace(study.outcome, performance=rows))
    monkeypatch.setattr(main_job, "check_properties", lambda *_: checks)
    monkeypatch.setattr(main_job, "claims", lambda: claims)
    monkeypatch.setattr(main_job, "simulate", lambda *_, **__: study)

    assert main(["run"]) == 1
    assert "The run failed." in capsys.readouterr().out


@pytest.mark.parametrize(
    "arguments", [["theory", "skin"], ["simulate", "skin", "--replicates", "50"]]
)
def test_json_output_is_one_strict_object(arguments, capsys):
    assert main([*arguments, "--json"]) == 0

    entry = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)["performance"][0]

    keys = {"scenario", "method", "contrast", "measure", "value", "mcse", "n_used", "exact"}
    assert keys <= entry.keys()


def test_a_false_claim_exits_with_1_and_shows_both_numbers(capsys):
    Path("notes.toml").write_text(
        'studies.skin = "skin"\n[[claims]]\nid = "A"\nstatement = "So."\n'
        'checks = [{ printed = "0.61", value = "true_se(ols, pooled)" }]'
    )

    assert main(["claims", "notes.toml"]) == 1
    stdout_text = " ".join(capsys.readouterr().out.split())
    assert "printed 0.61, but true_se(ols, pooled) is 0.599478" in stdout_text


def test_a_method_that_never_fits_exits_with_1_and_gives_the_reason(capsys):
    Path("exact.toml").write_text(SKIN.replace("variance = 3.75", "variance = 0"))

    assert main(["simulate", "exact.toml", "--replicates", "20"]) == 1
    stdout_text = " ".join(capsys.readouterr().out.split())
    assert re.search(
        r"gave no usable fit: 20 of 20 fits failed\. \w+ .* Contrast True", stdout_text
    )


@pytest.mark.parametrize("command", ["simulate", "theory"])
@pytest.mark.parametrize(
    ("old", "new", "parts"),
    [
        ("replicates =", "replicats =", ["replicats", "Did you mean 'replicates'"]),
        ("site * group + (1", "sight * group + (1", ["methods.mixed", "'sight'", "'site'"]),
        ("variance = 6.25", "variance = -6.25", ['truth.random."1 | id"', "0 or more"]),
        (SKIN, None, ["no such file"]),
    ],
    ids=["misspelt key", "unknown column", "negative variance", "missing file"],
)
def test_invalid_input_is_one_line_and_status_2(command, old, new, parts, capsys):
    if new is not None:
        Path("study.toml").write_text(SKIN.replace(old, new))

    status = main([command, "study.toml"])

    out, error = capsys.readouterr()
    assert (status, out, len(error.splitlines())) == (2, "", 1), error
    assert all(part in error for part in ["study.toml", *parts])


@pytest.mark.parametrize(
    "arguments",
    [
        ["simulat", "skin"],
        ["simulate"],
        ["simulate", "skin", "--jobs", "two"],
        ["simulate", "skin", "--replicates", "-5"],
        ["run", "--jobs", "0"],
        ["run", "extra"],
        ["theory", "skin", "--replicates", "5"],
        ["claims", "absent.toml"],
    ],
)
def test_an_invalid_call_is_one_line_and_status_2(arguments, capsys):
    status = main([*arguments, "--json"])

    out, error = capsys.readouterr()
    assert (status, len(error.splitlines())) == (2, 1), error
    assert json.loads(out)["error"] in error


@pytest.mark.parametrize("arguments", [["run"], ["simulate", "skin"]])
def test_an_unwritable_directory_is_detected_before_the_computation(arguments, monkeypatch, capsys):
    Path("results").write_text("")
    monkeypatch.setattr(
        "lmmcheck.study.run_study",
        lambda *_: pytest.fail("The study was run."),
    )

    assert main(arguments) == 2
    assert "Cannot write to 'results" in capsys.readouterr().err


def test_simulate_writes_under_results_unless_out_is_set():
    main(["simulate", "skin", "--replicates", "5"])
    main(["simulate", "skin", "--replicates", "5", "--out", "here"])

    pages = {path.as_posix() for path in Path().rglob("*.html")}

    assert pages == {"results/skin/report.html", "here/report.html"}


def test_an_interrupt_prints_no_traceback(monkeypatch, capsys):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("lmmcheck.study.run_study", raise_interrupt)

    assert main(["simulate", "skin"]) == 130
    assert capsys.readouterr().err.endswith("lmmcheck: interrupted\n")


def test_a_console_without_unicode_is_no_error():
    Path("study.toml").write_text(SKIN.replace("What OLS", "体重 OLS"), encoding="utf-8")

    process = run_in_subprocess(
        "theory", "study.toml", env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )

    assert (process.returncode, process.stderr) == (0, "")
    assert "0.599479" in process.stdout


def test_a_closed_pipe_is_no_error():
    reader, writer = os.pipe()
    os.close(reader)

    process = run_in_subprocess("theory", "skin", stdout=writer)

    os.close(writer)
    assert (process.returncode, process.stderr) == (141, "")


def test_help_imports_no_heavy_library():
    process = run_in_subprocess("--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})

    assert "Run a Monte Carlo study" in process.stdout
    imported = {line.split()[-1] for line in process.stderr.splitlines()}
    assert imported & {"cyclopts", "numpy", "pydantic", "matplotlib"} == {"cyclopts"}
