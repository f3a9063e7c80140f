"""`validate` end to end: the command, its output directory, and the pytest integration."""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

import lmmcheck
from broken_backends import FAULTS, StubBackend, fit_with_engine
from lmmcheck.cli import main
from lmmcheck.output import write_owned_files

ROW_COUNT_PROPERTY, AIC_PROPERTY = "n_obs_counts_the_rows_used", "criteria_follow_from_the_loglik"
QUICK_OPTIONS = {"tier": "ordinary", "examples": 3, "jobs": 1, "shrink_seconds": 0}
ADAPTER = """
import lmmcheck


def fit(request):
    record = lmmcheck.open_backend("lmmcheck").fit(lmmcheck.Case.from_request(request), ())
    return record | {"n_obs": record["n_obs"] + 1}
"""


def fit_with_extra_row_count(case):
    record = fit_with_engine(case)
    return record | {"n_obs": record["n_obs"] + 1}


def test_command_prints_the_checks_and_exits_with_0(tmp_path, capsys):
    options = [
        "--examples",
        "2",
        "--jobs",
        "1",
        "--only",
        ROW_COUNT_PROPERTY,
        "--out",
        str(tmp_path),
    ]

    status = main(["validate", "lmmcheck", *options, "--json"])

    checks = json.loads(capsys.readouterr().out)["checks"]
    keys = "backend", "tier", "status", "examples", "counterexample"
    assert status == 0
    assert [tuple(check[key] for key in keys) for check in checks] == [
        ("lmmcheck", "ordinary", "pass", 2, None),
        ("lmmcheck", "hard", "pass", 1, None),
    ]


def test_failure_is_shrunk_saved_replayed_and_removed_once_it_is_fixed(tmp_path):
    backend = StubBackend(FAULTS["count_absent_covariance"].backend.fit_function, "mine")
    options = {"only": "parameters_are_counted", "tier": "ordinary", "out": tmp_path, "jobs": 1}

    (outcome,) = lmmcheck.validate(backend, examples=8, shrink_seconds=60, **options).checks

    directory = Path(outcome.counterexample)
    assert (outcome.case["case"]["formula"], outcome.confirmed) == ("y ~ 1 + (1 + x || g)", True)
    assert len((directory / "data.csv").read_text().splitlines()) <= 20
    assert "Got:        5\nExpected:   4\n" in (directory / "diagnosis.txt").read_text()
    process = subprocess.run(
        [sys.executable, "script.py"], cwd=directory, capture_output=True, text=True
    )
    assert (process.returncode, "(Intercept)" in process.stdout) == (0, True)

    # The one new case has no `||`, so only the saved case can fail.
    (replayed,) = lmmcheck.validate(backend, examples=1, shrink_seconds=0, **options).checks
    assert (replayed.counts, replayed.case) == ({"fail": 1, "pass": 1}, outcome.case)

    assert lmmcheck.validate(StubBackend(fit_with_engine, "mine"), examples=1, **options).ok
    assert not directory.exists()


def test_saved_case_of_another_format_is_rejected(tmp_path):
    backend = StubBackend(fit_with_extra_row_count)
    (outcome,) = lmmcheck.validate(
        backend, only=ROW_COUNT_PROPERTY, out=tmp_path, **QUICK_OPTIONS
    ).checks
    write_owned_files(outcome.counterexample, {"case.json": '{"format_version": 99}'})

    with pytest.raises(lmmcheck.InputError, match="format 99"):
        lmmcheck.validate(backend, only=ROW_COUNT_PROPERTY, out=tmp_path, **QUICK_OPTIONS)


def test_failures_with_one_cause_are_grouped():
    names = ["loglik_follows_from_the_variances", "coefficients_are_gls", "fit_is_at_the_maximum"]

    result = lmmcheck.validate(
        FAULTS["skip_first_row"].backend, only=names, **QUICK_OPTIONS | {"examples": 8}
    )

    assert {check.cause for check in result.checks} == {"fitted another model"}
    assert "3 failures with 1 cause" in repr(result)


@pytest.mark.parametrize("reply", [{"unsupported": "No."}, {"error": "No."}])
def test_run_fails_if_nothing_was_checked_on_one_backend(tmp_path, reply):
    only = ["legal_data_are_fitted"]

    result = lmmcheck.validate(
        "lmmcheck",
        StubBackend(lambda case: reply),
        only=only,
        out=tmp_path,
        **QUICK_OPTIONS | {"examples": 1},
    )

    assert not result.ok
    assert "stub: nothing could be checked" in repr(result)
    assert len(ElementTree.parse(tmp_path / "junit.xml").findall(".//failure")) == 1


def test_known_failure_is_reported_and_does_not_fail_the_run(tmp_path):
    failures_path = tmp_path / "known.txt"
    failures_path.write_text(f"{ROW_COUNT_PROPERTY}  # counts the header\n")

    def run_validation(**options):
        result = lmmcheck.validate(
            StubBackend(fit_with_extra_row_count),
            only=[ROW_COUNT_PROPERTY, AIC_PROPERTY],
            out=tmp_path,
            **QUICK_OPTIONS,
            **options,
        )
        suite = ElementTree.parse(tmp_path / "junit.xml").find("testsuite").attrib
        return (
            result.ok,
            result.checks[0].status,
            suite["tests"],
            suite["failures"],
            suite["skipped"],
        )

    assert run_validation() == (False, "fail", "2", "1", "0")
    assert run_validation(known_failures=failures_path) == (True, "fail", "2", "0", "1")


def test_false_property_from_a_file_fails_and_the_diagnosis_names_the_property(tmp_path):
    path = tmp_path / "mine.py"
    path.write_text(
        "from lmmcheck import Comparison, Tolerance, pool_property\n"
        "@pool_property()\n"
        "def variance_is_huge(fitter, case):\n"
        '    """σ² is 1e6."""\n'
        "    sigma2 = fitter.fit(case)['sigma2']\n"
        "    return Comparison('v', observed=sigma2, expected=1e6, tolerance=Tolerance.ESTIMATE)\n",
        encoding="utf-8",
    )

    (check,) = lmmcheck.validate(
        "lmmcheck", properties=[path], only="variance_is_huge", **QUICK_OPTIONS
    ).checks

    assert (check.status, "doubt the property" in check.diagnosis) == ("fail", True)


def test_catalogue_tests_run_in_pytest_with_expected_failures(tmp_path):
    (tmp_path / "adapter.py").write_text(ADAPTER)
    (tmp_path / "known.txt").write_text(f"{ROW_COUNT_PROPERTY}.ordinary\n{AIC_PROPERTY}.ordinary\n")
    (tmp_path / "test_mine.py").write_text(
        "from lmmcheck import catalogue_tests\n"
        "test_mine = catalogue_tests('py:adapter:fit', known_failures='known.txt',\n"
        "    examples=2, jobs=1, shrink_seconds=0)\n"
    )
    keyword_expression = f"{ROW_COUNT_PROPERTY} or {AIC_PROPERTY} or t_tests_follow"

    process = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-k", keyword_expression],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )

    # The hard tier of the count is not listed, and the AIC is listed though it passes.
    assert "2 failed, 1 passed, 2 skipped" in process.stdout
    assert "1 xfailed" in process.stdout
    assert "This passes now" in process.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Name at least one"),
        (["lmer4"], "Did you mean 'lme4'"),
        (["lmmcheck", "--tier", "easy"], "no tier 'easy'"),
        (["lmmcheck", "--examples", "0"], "check nothing"),
        (["lmmcheck", "--jobs", "0"], "jobs"),
        (["lmmcheck", "--only", "row_order"], "row_order_is_free"),
        (["lmmcheck", "--known-failures", "absent.txt"], "absent.txt"),
        (["lmmcheck", "--properties", "absent.py"], "cannot be run"),
    ],
)
def test_invalid_arguments_exit_with_2_and_one_line(tmp_path, capsys, arguments, message):
    assert main(["validate", *arguments, "--out", str(tmp_path)]) == 2
    assert message in capsys.readouterr().err.splitlines()[-1]


def test_hang_is_flagged_and_reduces_the_timeout():
    class Hanging(StubBackend):
        def reduce_timeout(self, seconds):
            timeouts.append(seconds)

    timeouts, hang = [], {"error": "No answer.", "trouble": "timeout"}
    backend = Hanging(lambda case: hang if case.method == "ML" else fit_with_engine(case))

    result = lmmcheck.validate(
        backend, only="legal_data_are_fitted", **QUICK_OPTIONS | {"examples": 8}
    )

    assert (result.ok, result.checks[0].status, result.checks[0].cause) == (
        True,
        "flagged",
        "timeout",
    )
    assert 2 <= min(timeouts) < 60


def test_misspelled_field_is_reported():
    def fit_with_misspelled_field(request):
        record = fit_with_engine(lmmcheck.Case.from_request(request))
        return {"coef": record["coef"], "n_obs": record["n_obs"], "stderr": record["se"]}

    result = lmmcheck.validate(fit_with_misspelled_field, only=ROW_COUNT_PROPERTY, **QUICK_OPTIONS)

    assert result.to_dict()["unread_fields"] == {"fit_with_misspelled_field": ["stderr"]}
    assert "sends 'stderr', which no check reads" in " ".join(str(result).split())


def test_engine_fits_a_case_once_as_both_backend_and_reference(monkeypatch):
    monkeypatch.setattr("lmmcheck.backends.estimation.fit_batch", None)

    (outcome,) = lmmcheck.validate("lmmcheck", only="fit_is_at_the_maximum", **QUICK_OPTIONS).checks

    assert (outcome.status, outcome.examples) == ("pass", 3)
