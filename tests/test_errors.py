import pickle

import pytest

from lmmcheck.errors import (
    BackendError,
    InputError,
    LmmcheckError,
    StorageError,
    WorkerCrashError,
    locate_errors,
)


class TaskError(WorkerCrashError):
    def __init__(self, task_name, cause):
        super().__init__(f"{task_name}: {cause}")
        self.task_name = task_name


@pytest.mark.parametrize("error_type", [WorkerCrashError, StorageError, BackendError])
def test_a_failure_of_the_environment_is_never_reported_as_invalid_input(error_type):
    with pytest.raises(LmmcheckError) as raised, locate_errors("study.toml"):
        raise error_type("cause")

    assert raised.type is error_type
    assert not isinstance(raised.value, ValueError)


def test_an_input_error_is_a_value_error_of_one_line_with_its_locations():
    with (
        pytest.raises(ValueError, match=r"^study\.toml: design: a b$"),
        locate_errors("study.toml"),
        locate_errors("design"),
    ):
        raise InputError("a\nb")


def test_a_subclass_with_another_signature_can_be_sent_between_processes():
    error = pickle.loads(pickle.dumps(TaskError("chunk 3", "killed")))

    assert (type(error), str(error), error.task_name) == (TaskError, "chunk 3: killed", "chunk 3")
