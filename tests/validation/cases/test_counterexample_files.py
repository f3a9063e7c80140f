"""Special characters in names and labels stay data in the scripts of counterexamples."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest

from backend_cases import build_test_case, require_backend
from lmmcheck.backends import OPTIONAL_FIELDS, CommandBackend
from lmmcheck.validation import (
    CheckOutcome,
    CheckResult,
    ReferenceSolution,
    Verdict,
    save_counterexample,
)

LABELS = ['\nquit(status = 3)\n"', "\n'); exit(3) #", "\\u0041\t%s {x}\\"]
GROUPS = ["NA", "a\rb", "a\nb", "a\r\nb", "体😀", "a,b", '"', " 1", "1", "\x1b[0m", "\u2028", "#"]
# Columns with syntactic names are read from the CSV, and the others are written into the script.
NAMES = {"y": "y\"); q('", "x": "a\\b,\n# $c", "f": "fit", "g": "file"}
BASE_CASE = build_test_case("y ~ x + f + (1 | g)")


def build_case_with_special_characters():
    case = BASE_CASE.with_labels("f", LABELS).with_labels("g", GROUPS)
    return case.drop_unused_data().rename_columns(NAMES)


def run_saved_script(backend, case, directory):
    outcome = CheckOutcome(backend.name, "property", "A statement.", "ordinary", "fail", 1)
    save_counterexample(directory, backend, outcome, CheckResult(Verdict("fail"), {}, (case,)))
    (script,) = directory.glob("script.*")
    program = backend.program.command[0] if script.suffix == ".R" else sys.executable
    process = subprocess.run([program, script.name], cwd=directory, capture_output=True)
    assert process.returncode == 0, process.stderr
    assert b"\x1b" not in script.read_bytes()
    return process.stdout.decode(errors="replace")


@pytest.mark.parametrize("name", ["statsmodels", "lme4", "nlme", "glmmTMB"])
def test_special_characters_change_neither_the_call_nor_the_script(name, tmp_path):
    backend, case, optimum = (
        require_backend(name),
        build_case_with_special_characters(),
        ReferenceSolution(BASE_CASE).proposed_maximum,
    )

    record = backend.fit(case, ["blups"])
    printed_numbers = re.findall(r"-\d+\.\d+", run_saved_script(backend, case, tmp_path))

    assert [record["coef"][name] for name in case.coefficient_names] == pytest.approx(
        optimum.coef, abs=1e-3
    )
    assert set(*record["blups"].values()) == set(GROUPS)
    assert abs(np.array(printed_numbers, dtype=float) - optimum.loglik).min() < 1e-3


def test_script_of_a_command_backend_sends_the_original_request(tmp_path):
    case = build_case_with_special_characters().with_column("count", np.arange(BASE_CASE.row_count))
    echo = CommandBackend(f'"{sys.executable}" -S -c "print(input())"', 60)

    sent = run_saved_script(echo, case, tmp_path)

    expected = case.to_request() | {"wanted": sorted(OPTIONAL_FIELDS)}
    assert json.dumps(json.loads(sent), sort_keys=True) == json.dumps(expected, sort_keys=True)
