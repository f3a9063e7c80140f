"""Invalid output directories, and writes that fail."""

import pytest

from lmmcheck.errors import InputError
from lmmcheck.output import create_writable_directory, write_files


@pytest.mark.parametrize("out", [True, 3, "", "a\0"])
def test_invalid_path_is_rejected_as_output_directory(out):
    with pytest.raises(InputError, match="Expected the path of a directory"):
        create_writable_directory(out)


def test_regular_file_is_rejected_as_output_directory(tmp_path):
    (tmp_path / "results").write_text("")

    with pytest.raises(InputError, match=r"results.*It is a file.*--out"):
        create_writable_directory(tmp_path / "results")


def test_failed_write_leaves_only_the_old_files(tmp_path):
    write_files(tmp_path, {"a.txt": "old"})

    with pytest.raises(InputError, match="Cannot write"):
        write_files(tmp_path, {"a.txt": "new", "absent/b.txt": "new"})

    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.txt": "old"}
