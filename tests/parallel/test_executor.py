"""The executor with local workers."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from importlib import import_module, reload

import psutil
import pytest

from lmmcheck import InputError, simulate
from lmmcheck.errors import StorageError, WorkerCrashError
from lmmcheck.parallel import Task, create_executor
from study_tables import OLS, build_study_table


def run_functions(functions, jobs=2):
    tasks = [Task(f"task {index}", function) for index, function in enumerate(functions)]
    with create_executor(jobs) as executor:
        return list(executor.run_tasks(tasks, len(tasks)))


def wait_until(condition, timeout_seconds=60):
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def temporary_root(tmp_path, monkeypatch):
    directory = tmp_path / "temporary"
    directory.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(directory))
    return directory


def test_results_are_ordered_and_no_temporary_file_remains(temporary_root):
    results = run_functions([partial(pow, base, 2) for base in range(200)])

    assert results == [base * base for base in range(200)]
    assert not list(temporary_root.glob("lmmcheck-*"))


def test_study_is_unchanged_when_a_worker_is_killed(tmp_path):
    parent_id, marker_path = os.getpid(), tmp_path / "killed"

    def kill_first_worker(data, generator):
        if os.getpid() != parent_id and not marker_path.exists():
            marker_path.touch()
            psutil.Process().kill()
        return {"gap": data.y.mean()}

    table = build_study_table(methods={"ols": OLS, "custom": kill_first_worker})

    assert simulate(table, 300, jobs=2).to_dict() == simulate(table, 300, jobs=1).to_dict()
    assert marker_path.exists()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows pipes carry complete messages.")
def test_task_is_resubmitted_when_its_worker_dies_while_returning_a_large_result(tmp_path):
    marker_path = tmp_path / "killed"

    def exit_after_first_write(frame, event, function):
        """A long message on a pipe takes two writes: its length, and then its body."""
        if event == "c_return" and function is os.write:
            os._exit(1)

    def return_large_result():
        if not marker_path.exists():
            marker_path.touch()
            sys.setprofile(exit_after_first_write)
        return bytes(100_000)

    assert run_functions([return_large_result] * 20) == [bytes(100_000)] * 20


def test_task_that_always_kills_its_worker_is_named():
    with pytest.raises(WorkerCrashError, match=r"^task 1: The worker process crashed"):
        run_functions([int, partial(os._exit, 1), int])


def test_exception_is_raised_in_the_parent_with_the_workers_traceback():
    def divide_by_zero():
        return 1 / 0

    with pytest.raises(ZeroDivisionError) as caught:
        run_functions([int, divide_by_zero])

    assert "in divide_by_zero" in str(caught.value.__cause__)


def test_exception_that_cannot_be_unpickled_is_quoted():
    class TwoArgumentError(Exception):
        def __init__(self, name, value):
            super().__init__(f"{name} is {value}")

    def raise_error():
        raise TwoArgumentError("x", 3)

    with pytest.raises(RuntimeError, match=r"TwoArgumentError.*x is 3"):
        run_functions([int, raise_error])


def test_new_executor_imports_the_edited_module(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    for value in (1, 22):
        (tmp_path / "edited_module.py").write_text(f"def get_value(): return {value}\n")
        module = reload(import_module("edited_module"))

        assert run_functions([module.get_value] * 4) == [value] * 4


def test_workers_and_their_subprocesses_exit_when_the_parent_is_killed(tmp_path, temporary_root):
    script = """
import pathlib, subprocess, sys
from functools import partial
from lmmcheck.parallel import Task, create_executor

def wait_for_subprocess(name):
    process = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(100)"])
    pathlib.Path(name).touch()
    process.wait()

with create_executor(2) as executor:
    list(executor.run_tasks([Task(name, partial(wait_for_subprocess, name)) for name in "ab"], 2))
"""
    environment = os.environ | {"TMPDIR": str(temporary_root)}
    command = [sys.executable, "-c", script]
    with psutil.Popen(command, cwd=tmp_path, env=environment, stderr=subprocess.DEVNULL) as parent:
        try:
            wait_until(lambda: (tmp_path / "a").exists() and (tmp_path / "b").exists())
            descendants = parent.children(recursive=True)
        finally:
            parent.kill()

    assert len(descendants) >= 4
    wait_until(lambda: all(map(has_exited, descendants)))
    assert not list(temporary_root.glob("lmmcheck-*"))


def test_unusable_temporary_directory_is_a_storage_error(temporary_root):
    temporary_root.rmdir()

    with pytest.raises(StorageError, match="TMPDIR"):
        run_functions([int, int])


@pytest.mark.parametrize("jobs", [0, 1_025, 1.5, True, "2", float("nan")])
def test_invalid_jobs_is_rejected(jobs):
    with pytest.raises(InputError, match=r"^jobs: .* 1 to 1,024"):
        create_executor(jobs)


def test_workers_start_before_the_numerical_libraries_are_loaded():
    script = """
import sys
from lmmcheck.cli import main
from lmmcheck.parallel import executor

executor.LocalPool = lambda jobs, _: sys.exit(str([jobs, *{"numba", "scipy"} & {*sys.modules}]))
main(["simulate", "skin", "--jobs", "3"])
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)

    assert process.stderr.strip() == "[3]"


def test_workers_exit_silently_when_the_study_is_invalid(capfd):
    initial_children = set(psutil.Process().children())
    with pytest.raises(InputError, match="Did you mean 'skin'"):
        simulate("skinn", jobs=2)

    new_children = set(psutil.Process().children()) - initial_children
    assert all("resource_tracker" in " ".join(child.cmdline()) for child in new_children)
    assert capfd.readouterr().err == ""
