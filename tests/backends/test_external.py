"""Functions and programs as backends, and each way in which they can fail."""

import math
import pickle
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from backend_cases import build_test_case, require_backend, with_missing
from lmmcheck import InputError
from lmmcheck.backends import (
    get_shared_backend,
    open_backend,
    require_builtin_backend,
    subprocess_server,
)

EXAMPLES = Path(__file__).parents[2] / "examples" / "adapters"
CASE = build_test_case("y ~ x + f + (1 | g)")

# Each performs the action that the request's formula names, and responds with its process id.
PROGRAM = """
import json, os, subprocess, sys, time
for line in sys.stdin:
    request = json.loads(line)
    act = request["formula"].split()[2]
    if act == "crash": sys.exit("out of memory")
    if act == "hang":
        child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
        open("child", "w").write(str(child.pid))
        time.sleep(600)
    if act in ("log", "log_only"): print("iteration 1", flush=True)
    if act == "truncate": print('{"coef": ', flush=True)
    if act == "fill_stderr": print("x" * 300_000, file=sys.stderr)
    if act not in ("log_only", "truncate"):
        print(json.dumps({"coef": {"pid": os.getpid(), "y": request["data"]["y"][0]}}), flush=True)
"""
FUNCTION = """
import os, sys, time, warnings
print("a banner on import")
def fit(request):
    act = request["formula"].split()[2]
    if act == "crash": os._exit(9)
    if act == "exit": sys.exit(2)
    if act == "hang": time.sleep(600)
    if act == "log": print({"coef": {}})
    if act == "raise": raise ValueError("too\\nfew groups")
    if act == "warn": warnings.warn("careful")
    return {"coef": {"pid": os.getpid()}}
"""


def build_action_case(action):
    return replace(CASE, formula=f"y ~ {action}")


@pytest.fixture
def program(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(subprocess_server, "_STRAY_OUTPUT_TIMEOUT_SECONDS", 0.3)
    Path("my program.py").write_text(PROGRAM)
    with open_backend(f"cmd:{shlex.quote(sys.executable)} 'my program.py'") as backend:
        yield backend


@pytest.fixture
def function(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("user_module.py").write_text(FUNCTION)
    with open_backend("py:user_module:fit") as backend:
        yield backend


def test_one_process_serves_every_case_at_full_precision_until_it_is_closed(program):
    first, second = program.fit(CASE), program.fit(build_action_case("fill_stderr"))
    program.close()

    assert first == second
    assert first["coef"]["y"] == CASE.data["y"][0]
    assert not psutil.pid_exists(int(first["coef"]["pid"]))


@pytest.mark.parametrize(
    ("action", "kind", "expected_message"),
    [
        ("crash", "crash", "ended with status 1. It last wrote 'out of memory'"),
        ("log", "stray output", "'iteration 1', which is not a JSON object"),
        ("log_only", "stray output", "'iteration 1', which is not a JSON object"),
        ("truncate", "malformed reply", "not a JSON object"),
    ],
)
def test_a_program_failure_affects_only_its_case(program, action, kind, expected_message):
    record = program.fit(build_action_case(action))

    assert record["trouble"] == kind
    assert expected_message in record["error"]
    assert program.fit(CASE.with_column("y", CASE.column("x")))["coef"]["y"] == CASE.data["x"][0]


def test_a_timeout_kills_the_program_and_its_children(program):
    program.fit(CASE)
    program.program.timeout = 1.5

    assert program.fit(build_action_case("hang"))["trouble"] == "timeout"

    program.program.timeout = 60
    assert "coef" in program.fit(CASE)
    child = int(Path("child").read_text())
    assert not psutil.pid_exists(child) or psutil.Process(child).status() == psutil.STATUS_ZOMBIE


def test_a_program_that_does_not_flush_gets_a_permanent_error(monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    monkeypatch.setattr(subprocess_server, "_EXIT_TIMEOUT_SECONDS", 20)
    code = "import sys\nfor line in sys.stdin: print('{}')"
    unflushed_server = subprocess_server.SubprocessServer(
        [sys.executable, "-S", "-c", code], timeout=0.05
    )

    responses = [unflushed_server.send_request({}) for _ in range(1000)]

    assert "Flush its output" in responses[-1]["error"]


def test_a_program_that_never_responds_has_a_restart_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(subprocess_server, "_MAX_FAILURE_COUNT", 3)
    code = "import sys; open(sys.argv[1], 'a').write('x'); sys.exit('no licence')"
    crashing_server = subprocess_server.SubprocessServer(
        [sys.executable, "-S", "-c", code, str(tmp_path / "starts")], 60
    )

    assert all("no licence" in crashing_server.send_request({})["error"] for _ in range(10))
    assert (tmp_path / "starts").read_text() == "xxx"


def test_an_unpickled_copy_has_a_separate_process(program):
    pid = program.fit(CASE)["coef"]["pid"]

    with pickle.loads(pickle.dumps(program)) as copy:
        assert copy.fit(CASE)["coef"]["pid"] != pid
    assert program.fit(CASE)["coef"]["pid"] == pid


def test_a_function_failure_affects_only_its_case(function):
    assert function.fit(build_action_case("raise")) == {
        "error": "ValueError: too few groups (user_module.py, line 10)."
    }
    assert function.fit(build_action_case("warn"))["warnings"] == ["careful"]
    for action, kind in {"log": "stray output", "exit": "crash", "crash": "crash"}.items():
        assert function.fit(build_action_case(action))["trouble"] == kind
    assert "coef" in function.fit(CASE)
    function.program.timeout = 0.2
    assert function.fit(build_action_case("hang"))["trouble"] == "timeout"


@pytest.mark.parametrize("kind", ["program", "function"])
def test_the_script_of_a_user_defined_backend_makes_the_same_request(kind, request):
    backend = request.getfixturevalue(kind)
    directory = Path("counterexample")
    directory.mkdir()
    (directory / "data.csv").write_text(CASE.to_csv())
    script = directory / "script.py"
    script.write_text(backend.script(CASE, "data.csv")[1])

    stdout = subprocess.run([sys.executable, script], capture_output=True, text=True).stdout

    assert (repr(CASE.data["y"][0]) if kind == "program" else "'pid'") in stdout


@pytest.mark.parametrize(
    ("response", "expected_message"),
    [
        (None, "has to be an object"),
        ({"loglik": 1}, "none of the fields coef"),
        ({"coef": [1, 2]}, "coef has to be an object with names"),
        ({"coef": {"x": "1.2"}}, "coef.x has to be a number"),
        ({"coef": {"x": True}}, "coef.x has to be a number"),
        ({"coef": {}, "converged": "no"}, "converged has to be true or false"),
        ({"coef": {}, "n_obs": 1.5}, "n_obs has to be a whole number"),
        ({"coef": {"x": 1}, "vcov": [[1, 0], [0, 1]]}, "vcov has to be 1 by 1"),
        ({"coef": {}, "random": {"g": {"terms": ["a"], "cov": 2}}}, "random.g.cov has to be a"),
        ({"coef": {}, "random": {"g": {"terms": "a"}}}, "random.g has to be an object with terms"),
        ({"coef": {}, "vcov": [[1], [0, 1]]}, "vcov has to be a list of rows of one length"),
        ({"coef": {}, "warnings": ["a", 1]}, "warnings[1] has to be text, not 1"),
        ({"coef": {}, "intervals": {"coef": {"x": [1]}}}, "a list of 2 numbers"),
    ],
)
def test_a_malformed_response_is_an_error_that_names_the_field(response, expected_message):
    record = open_backend(lambda _: response).fit(CASE)

    assert record["trouble"] == "malformed reply"
    assert expected_message in record["error"]


def test_numbers_that_json_lacks_are_read_from_text_and_null_fields_are_removed():
    record = open_backend(lambda _: {"coef": {"x": "nan"}, "loglik": "-inf", "se": None}).fit(CASE)

    assert math.isnan(record["coef"]["x"])
    assert record["loglik"] == -math.inf
    assert "se" not in record


@pytest.mark.parametrize(
    ("spec", "expected_message"),
    [
        ("glmmtmb", "Did you mean 'glmmTMB'"),
        ("cmd:", "needs a command"),
        ("cmd:no-such-program x", "no program 'no-such-program'"),
        ("cmd:echo 'a", "Check the quotes"),
        ("py:no_such_module:fit", "No module named 'no_such_module'"),
        ("py:math:pi", "not a function"),
        ("py:math:sqr", "Did you mean 'sqrt'"),
        (f"py:{EXAMPLES / 'mixedlm_adapter.py'}:fit", "write py:mixedlm_adapter:fit"),
        ("adapter:fit", "Write py:package.module:function"),
        ("lmer", "Did you mean 'lme4'"),
    ],
)
def test_an_unavailable_backend_raises_with_the_cause(spec, expected_message):
    with pytest.raises(InputError, match=expected_message):
        open_backend(spec)


@pytest.mark.parametrize("name", ["py:os:system", "cmd:echo"])
def test_a_file_cannot_name_a_backend_that_runs_code(name):
    with pytest.raises(InputError, match="would run code"):
        require_builtin_backend(name)


def test_a_shared_backend_is_opened_once():
    assert get_shared_backend("lmmcheck") is get_shared_backend("lmmcheck")


@pytest.mark.parametrize("file", ["mixedlm_adapter.py", "lmer_adapter.R"])
def test_each_example_adapter_is_short_and_correct(file, monkeypatch):
    monkeypatch.chdir(EXAMPLES)
    spec = "py:mixedlm_adapter:fit"
    if file.endswith(".R"):
        spec = f"cmd:{shlex.quote(require_backend('lme4').program.command[0])} {file}"
    case = with_missing(with_missing(CASE, "y", {3}), "f", {8})

    with open_backend(spec) as backend:
        actual, unsupported_response = backend.fit(case), backend.fit(replace(case, weights="w"))

    expected = require_backend("lmmcheck").fit(case)
    assert len(Path(file).read_text().splitlines()) < 40
    assert "unsupported" in unsupported_response
    for field in ("coef", "se", "loglik", "sigma2"):
        assert actual[field] == pytest.approx(expected[field], rel=5e-3)
    assert actual["random"]["g"]["cov"][0] == pytest.approx(
        expected["random"]["g"]["cov"][0], rel=5e-3
    )
