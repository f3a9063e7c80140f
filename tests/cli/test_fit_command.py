import json
import re

import numpy as np
import pytest

from lmmcheck.cli import main

# Six people at two visits. The differences are 1, 3, 2, 4, 0, 2: mean 2, variance 2.
BEFORE = [10, 14, 20, 7, 16, 11]
AFTER = [11, 17, 22, 11, 16, 13]
FORMULA = "y ~ visit + (1 | id)"


@pytest.fixture
def run_fit(tmp_path, capsys):
    def run_command(*arguments, after=AFTER):
        lines = ["id,visit,row,y"]
        for person, pair in enumerate(zip(BEFORE, after, strict=True)):
            lines += [
                f"p{person},{visit},{person}{visit},{y}"
                for visit, y in zip(["pre", "post"], pair, strict=True)
            ]
        path = tmp_path / "data.csv"
        path.write_text("\n".join(lines))
        return main(["fit", str(path), *arguments]), *capsys.readouterr()

    return run_command


def test_json_is_the_fit_record_with_the_declared_reference_level(run_fit):
    contrast = "-mean(visit='pre') + mean(visit='post')"

    status, stdout, _ = run_fit(
        FORMULA, "--factor", "visit=pre,post", "--contrast", contrast, "--json"
    )

    record = json.loads(stdout)
    assert status == 0
    assert record["coef"] == pytest.approx({"(Intercept)": 13, "visitpost": 2})
    assert record["se"]["visitpost"] == pytest.approx(np.sqrt(2 / 6))
    assert record["satterthwaite_df"]["visitpost"] == pytest.approx(5)
    assert record["contrasts"][0]["estimate"] == pytest.approx(2)


def test_the_summary_has_every_section_within_eighty_columns(run_fit):
    options = ["--against", "y ~ visit", "--unit", "p2", "--blups", "--cluster", "id"]
    contrasts = ["--contrast", "mean(visit='post') - mean(visit='pre')", "--contrast", "mean()"]

    status, stdout, _ = run_fit(FORMULA, *options, *contrasts, "--df", "kenward-roger")

    assert status == 0
    assert max(map(len, stdout.splitlines())) <= 80
    assert re.search(r"visitpre +-2\.0000 +0\.5774 +5\.0 +-3\.464 +0\.0180", stdout)
    assert re.search(r"Residual +1\.000 +1\.000", stdout)
    for text in ("within-unit", "pooling rows", "mixture", "V = ZGZ' + R", "BLUPs", "CR2", "ICC"):
        assert text in stdout


def test_the_plot_has_a_profile_for_each_unit_in_each_panel(run_fit, tmp_path):
    run_fit(FORMULA, "--plot", str(tmp_path / "profiles.svg"))

    svg = (tmp_path / "profiles.svg").read_text(encoding="utf-8")
    assert len(re.findall(r"<path [^>]*stroke-opacity: 0.5; stroke-width: 0.8", svg)) == 2 * 6
    assert all(f">{label}<" in svg for label in ("visit", "pre", "post", "y"))


def test_a_fit_with_no_maximum_says_so_and_exits_with_one(run_fit):
    # With equal differences the residual variance can approach zero.
    after = [value + 2 for value in BEFORE]

    status, stdout, _ = run_fit(
        FORMULA, "--contrast", "mean()", "--unit", "p1", "--blups", after=after
    )
    assert status == 1
    assert "Not converged" in stdout

    status, stdout, _ = run_fit(FORMULA, "--against", "y ~ visit", "--json", after=after)
    assert status == 1
    assert json.loads(stdout)["converged"] is False


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["y ~ visit + (1 | row)"], "has one row"),
        ([FORMULA, "--residual", "cs(1 | id)"], "not separately identifiable"),
        (["y ~ vist"], "Did you mean 'visit'"),
        ([FORMULA, "--factor", "visit=pre,psot"], "Did you mean 'post'"),
        ([FORMULA, "--plot", "profiles.doc"], ".svg, .png or .pdf"),
        ([FORMULA, "--along", "visit"], "Add --plot"),
    ],
)
def test_invalid_input_gets_one_line_and_exits_with_two(run_fit, arguments, message):
    status, stdout, error = run_fit(*arguments)

    assert (status, stdout) == (2, "")
    assert message in error
    assert len(error.splitlines()) == 1
