"""Standard output as Windows gives it when redirected, and when it cannot be written."""

import errno
import io
import json
import sys
from pathlib import Path

import pytest

from lmmcheck.cli import main

STUDY = """
title = "体重 é"
design = { id = { units = 4 }, arm = { levels = ["对照", "é"], per = "id" } }
truth = { response = "y", mean = 0, residual = { variance = 1 } }
methods."最小二乘" = { formula = "y ~ arm" }
contrasts.gap = "mean(arm='é') - mean(arm='对照')"
"""


@pytest.fixture(autouse=True)
def study_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("s.toml").write_text(STUDY, encoding="utf-8")


@pytest.mark.parametrize("encoding", ["cp1252", "cp437"])
def test_a_code_page_loses_nothing_from_json_or_data(encoding, monkeypatch):
    def capture_stdout(*arguments):
        buffer = io.BytesIO()
        monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(buffer, encoding))
        assert main(arguments) == 0
        return buffer.getvalue()

    assert capture_stdout("theory", "s.toml").decode(encoding).startswith("\\u4f53\\u91cd é")
    assert json.loads(capture_stdout("theory", "s.toml", "--json"))["title"] == "体重 é"
    assert "--replicates" in capture_stdout("simulate", "--help").decode(encoding)
    assert ",对照," in capture_stdout("replicate", "s.toml", "1").decode("utf-8")


@pytest.mark.parametrize(
    ("error_number", "expected_status", "line_count"),
    [(errno.EINVAL, 141, 0), (errno.ENOSPC, 4, 1)],
)
def test_a_failed_write_is_no_traceback(
    error_number, expected_status, line_count, monkeypatch, capsys
):
    class FailingFile(io.FileIO):
        remaining_failure_count = 1

        def write(self, data):
            self.remaining_failure_count -= 1
            if self.remaining_failure_count == 0:
                raise OSError(error_number, "It failed")
            return len(data)

    with (
        io.TextIOWrapper(FailingFile("output", "w"), "utf-8") as stream,
        monkeypatch.context() as patch,
    ):
        patch.setattr(sys, "stdout", stream)
        actual_status = main(["theory", "s.toml"])

    assert (actual_status, len(capsys.readouterr().err.splitlines())) == (
        expected_status,
        line_count,
    )


def test_an_error_message_cannot_send_commands_to_a_terminal(capsys):
    assert main(["theory", "a\x1b[2J.toml"]) == 2
    assert "\x1b" not in capsys.readouterr().err
