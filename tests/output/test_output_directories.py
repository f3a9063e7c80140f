"""Without --out, no two commands, studies or solved parameters have the same directory."""

from pathlib import Path

import pytest

from lmmcheck.api import get_default_power_directory, get_default_study_directory
from lmmcheck.cli import main

STUDY = """
parameters = { n = 10, d = 0.5 }
design = { id = { units = "n" }, x = { levels = [0, 1] } }
truth = { response = "y", mean = "d * x", residual = { sd = 1 } }
methods.ols = { formula = "y ~ x" }
contrasts.slope = "slope(x)"
"""


@pytest.fixture(autouse=True)
def empty_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_each_study_has_a_directory_that_nothing_else_uses():
    file_names = [
        *("a.toml", "b/a.toml", "c/a.toml", "skin.toml", "a b.toml", "a_b.toml", "a.txt"),
        *("...toml", "validation.toml", "claims.toml"),
    ]
    for path in map(Path, file_names):
        path.parent.mkdir(exist_ok=True)
        path.write_text(STUDY)

    directories = [get_default_study_directory(study) for study in ["skin", *file_names]]

    names = [directory.name for directory in directories]
    assert {directory.parent for directory in directories} == {Path("results")}
    assert names[:2] == ["skin", "a"]
    assert len(set(names) - {"validation", "claims"}) == len(names)
    assert not any(character in name for name in names for character in ". ")
    assert get_default_study_directory("./b/../a.toml") == Path("results/a")


def test_power_directories_differ_on_a_case_insensitive_file_system():
    directories = [get_default_power_directory("skin", name) for name in ("n", "N", "../n")]

    assert {directory.parent for directory in directories} == {Path("results/skin/power")}
    assert len({directory.name.casefold() for directory in directories}) == 3


def test_each_solved_parameter_keeps_its_report(capsys):
    Path("plan.toml").write_text(STUDY)

    assert main(["power", "plan.toml", "--solve", "n"]) == 0
    assert main(["power", "plan.toml", "--solve", "d"]) == 0
    assert main(["power", "plan.toml", "--solve", "d", "--out", "results/plan/power/n"]) == 2

    assert "has the output of 'power --solve n'" in capsys.readouterr().err
    for name in ("n", "d"):
        assert f'"solve": "{name}"' in Path(f"results/plan/power/{name}/result.json").read_text()
