import math
import re
import subprocess
from pathlib import Path
from runpy import run_path

import pandas as pd
import pytest
from lmmcheck.simulations.published import TABLE_FORMATTERS, RateComparison

from lmmcheck import theory
from lmmcheck.study import load_study

ROOT = Path(__file__).parents[2]
SCRIPT = run_path(str(ROOT / "benchmarks" / "regenerate_results.py"))
STUDIES, PAGE = SCRIPT["STUDIES"], (ROOT / SCRIPT["PAGE"]).read_text(encoding="utf-8")


def test_a_published_cell_is_allowed_its_rounding_and_the_error_of_both_studies():
    assert RateComparison(0.1004, 0.001, 0.1, 900).z == 0
    assert RateComparison(0.1505, 0.01, 0.1, 900).z == pytest.approx(
        0.05 / math.hypot(0.01, 0.3 / 30)
    )


@pytest.mark.parametrize("name", TABLE_FORMATTERS)
def test_the_manual_shows_the_stored_comparison(name):
    stored = (ROOT / "results" / name / "published.md").read_text(encoding="utf-8")

    assert stored in PAGE
    assert SCRIPT["with_table"](PAGE, name, "Another.\n") == PAGE.replace(stored, "Another.\n")


def test_the_manual_says_of_the_stored_comparisons_what_they_show():
    barr, wald, sd_scale = (
        tuple(map(int, counts)) for counts in re.findall(r"(\d+) of (\d+) cells differ,", PAGE)
    )

    differing = barr[0] + wald[0] or "none"
    assert f"{differing} of their {barr[1] + wald[1]} cells differ" in PAGE
    assert sd_scale[0] > 0


@pytest.mark.parametrize("name", STUDIES)
def test_the_stored_results_cover_the_study_as_it_is(name):
    study, stored = load_study(name), pd.read_csv(ROOT / "results" / name / "tables.csv")
    pairs = {
        (method, contrast)
        for method in study.methods
        for contrast in study.select_estimands(method)
    }

    assert set(zip(stored.method, stored.contrast, strict=True)) == pairs
    assert len(stored) == len(pairs) * len(study.scenarios)


def test_regenerating_deletes_stale_files_only_where_git_can_restore_them(tmp_path):
    directory = tmp_path / "results" / "omitted_variable"
    stale, others = directory / "old" / "size.svg", tmp_path / "results" / "report.md"
    stale.parent.mkdir(parents=True)
    stale.touch()
    others.touch()
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    subprocess.run(["git", "add", "."], cwd=tmp_path, check=True)
    (directory / "notes.txt").touch()
    fresh = tmp_path / "fresh" / "results" / "omitted_variable"
    fresh.mkdir(parents=True)
    (fresh / "report.md").touch()

    named = SCRIPT["install_part"]("omitted_variable", tmp_path / "fresh", tmp_path)

    assert named == {Path("results/omitted_variable/notes.txt")}
    assert {path.name for path in directory.iterdir()} == {"notes.txt", "report.md"}
    assert others.exists()


def test_without_r_the_validation_is_skipped_and_said_to_be(tmp_path, monkeypatch, capsys):
    for name in ("", "_LME4", "_NLME", "_GLMMTMB", "_MMRM"):
        monkeypatch.setenv(f"LMMCHECK_RSCRIPT{name}", str(tmp_path / "Rscript"))

    assert SCRIPT["regenerate_parts"](["validation"], tmp_path)
    assert "skipped, and left as it was: it needs lme4, nlme" in capsys.readouterr().out


def test_a_fresh_run_gives_the_stored_results(tmp_path):
    assert SCRIPT["build_part"]("skin_covariates", tmp_path, jobs=1)
    fresh_directory, stored = (root / "results" / "skin_covariates" for root in (tmp_path, ROOT))

    assert {path.name for path in fresh_directory.iterdir()} <= {
        path.name for path in stored.iterdir()
    }
    fresh, stored_table = (
        pd.read_csv(directory / "tables.csv") for directory in (fresh_directory, stored)
    )
    pd.testing.assert_frame_equal(fresh, stored_table, rtol=1e-4)


def test_the_omitted_variable_bias_is_exactly_the_product():
    rows = theory("omitted_variable").outcome.performance
    biases = [
        row for row in rows if (row.method, row.contrast, row.measure) == ("short", "beta1", "bias")
    ]

    assert len(biases) == 6
    assert [row.value for row in biases] == pytest.approx(
        [0.8 * row.scenario["delta1"] for row in biases]
    )
