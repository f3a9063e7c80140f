"""No error has the exit status of a failed check."""

import json

import pytest

from lmmcheck.cli import main
from lmmcheck.errors import BackendError, InputError, StorageError, WorkerCrashError


@pytest.fixture
def run_with_error(monkeypatch):
    def run_command(error):
        def raise_error(*_):
            raise error

        monkeypatch.setattr("lmmcheck.api.theory", raise_error)
        return main(["theory", "skin", "--json"])

    return run_command


@pytest.mark.parametrize(
    ("error_type", "expected_status"),
    [(InputError, 2), (WorkerCrashError, 3), (StorageError, 4), (BackendError, 5)],
)
def test_each_error_type_has_its_status_and_one_line(
    error_type, expected_status, run_with_error, capsys
):
    assert run_with_error(error_type("The cause.")) == expected_status

    stdout, stderr = capsys.readouterr()
    assert (json.loads(stdout), stderr) == ({"error": "The cause."}, "lmmcheck: The cause.\n")


def test_internal_error_has_status_70_and_a_traceback(run_with_error, capsys):
    assert run_with_error(KeyError("x")) == 70

    stdout, stderr = capsys.readouterr()
    assert json.loads(stdout)["error"].startswith("Internal error: KeyError('x')")
    assert "in raise_error" in stderr


def test_memory_error_is_reported_as_too_large_an_input(run_with_error, capsys):
    assert run_with_error(MemoryError()) == 2
    assert "not enough memory" in capsys.readouterr().err
