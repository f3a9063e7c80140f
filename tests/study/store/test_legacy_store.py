"""The stores in `stores_0_2_0` were written by commit 5116df1.

Each `expected.csv` is what `lmmcheck.estimates` of that commit returned.
"""

import shutil
from io import StringIO
from pathlib import Path

import pandas as pd
import pytest

from lmmcheck import StudyResult, estimates, simulate
from study_tables import build_study_table

STORES = Path(__file__).with_name("stores_0_2_0")


def assert_store_is_complete(directory, name):
    actual = pd.read_csv(StringIO(estimates(directory).to_csv(index=False)))
    pd.testing.assert_frame_equal(actual, pd.read_csv(STORES / name / "expected.csv"), rtol=1e-12)


@pytest.mark.parametrize("name", ["single_scenario", "grid", "extended"])
def test_every_row_and_column_is_read(name, caplog):
    assert_store_is_complete(STORES / name, name)
    assert not caplog.text


def test_converted_line_endings_lose_nothing(tmp_path):
    for path in (STORES / "grid").iterdir():
        (tmp_path / path.name).write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))

    assert_store_is_complete(tmp_path, "grid")


def test_a_store_that_was_killed_between_its_two_renames_loses_nothing(tmp_path):
    shutil.copy(STORES / "extended" / "estimates.csv", tmp_path)
    shutil.copy(STORES / "extended" / "index.jsonl", tmp_path / "index.jsonl.draft")
    shutil.copy(STORES / "grid" / "index.jsonl", tmp_path)

    assert_store_is_complete(tmp_path, "extended")


def test_a_damaged_range_is_omitted_with_a_warning(tmp_path, caplog):
    shutil.copy(STORES / "extended" / "index.jsonl", tmp_path)
    table = (STORES / "extended" / "estimates.csv").read_bytes()
    (tmp_path / "estimates.csv").write_bytes(table[:-9])

    assert estimates(tmp_path).replicate.tolist() == list(range(1, 41))
    assert "damaged" in caplog.text


def test_a_new_run_archives_the_store_unchanged(tmp_path, monkeypatch):
    monkeypatch.setattr(StudyResult, "write", lambda *_: None)
    shutil.copytree(STORES / "single_scenario", tmp_path / "replicates")

    simulate(build_study_table(), 3, jobs=1, out=tmp_path)

    (archive_directory,) = tmp_path.glob("replicates-*")
    assert_store_is_complete(archive_directory, "single_scenario")
    assert len(estimates(tmp_path)) == 3
