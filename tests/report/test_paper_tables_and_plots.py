"""The paper tables, protocol and plots of one simulated study."""

import csv
import re
from dataclasses import replace
from io import StringIO

import numpy as np
import pytest
from matplotlib.figure import Figure

from lmmcheck import simulate
from lmmcheck.report import Heading, ScenarioLayout, build_study_document
from lmmcheck.study import MethodSummary, PerformanceGrid, classify_calibration
from study_tables import ARM_DIFFERENCE, MIXED, OLS, build_study_table
from synthetic_outcomes import build_synthetic_outcome, compute_normal_theory_measures


@pytest.fixture(scope="module")
def result():
    table = build_study_table(
        parameters={"effect": [0, 2, 1]},
        truth={"mean": "effect * (arm == 'b')"},
        methods={"ols": OLS, "mixed": MIXED},
        contrasts={"gap": ARM_DIFFERENCE},
    )
    return simulate(table, 400, jobs=1)


def draw_figure(result, name):
    (figure,) = (figure for figure in result.build_document().figures if figure.name == name)
    figure.draw(canvas := Figure())
    return canvas


def test_paper_tables_agree_in_all_three_formats(result, tmp_path):
    result.write(tmp_path)
    text = {kind: (tmp_path / f"tables.{kind}").read_text("utf-8") for kind in ("csv", "md", "tex")}
    entry = result.entry("mixed", "gap", "coverage", {"effect": 2})
    row = list(csv.DictReader(StringIO(text["csv"])))[3]

    assert (row["scenario.effect"], row["method"]) == ("2", "mixed")
    assert (float(row["coverage_0.05"]), float(row["coverage_0.05_mcse"])) == (
        entry.value,
        entry.mcse,
    )
    line = re.search(r"(?m)^\| 2 \| mixed.*", text["md"])[0]
    values, errors = re.search(r"(?m)^2 & mixed(.*)\n & (.*)", text["tex"]).groups()
    for printed_pair in (
        re.findall(r"([\d.]+) \(([\d.]+)\)", line)[3],
        [re.findall(r"[\d.]+", cells)[3] for cells in (values, errors)],
    ):
        assert list(map(float, printed_pair)) == pytest.approx([entry.value, entry.mcse], abs=6e-4)
    assert len(result.to_dict()["differences"]) == 3 * 6
    assert "intervals" not in result.to_dict()


def test_the_protocol_has_its_five_parts_and_the_data_as_written(result):
    blocks = result.build_document().blocks
    parts = [block.text for block in blocks if isinstance(block, Heading) and block.level == 2]

    assert parts[:5] == ["Aims", "Data", "Estimands", "Methods", "Performance measures"]
    assert result.outcome.data["design.arm"] == "levels = [a, b], per = id"


def test_the_power_curve_runs_along_the_parameter_beside_the_exact_curve(result):
    simulated, exact, _ = draw_figure(result, "power").axes[0].lines
    entries = [result.entry("ols", "gap", "rejection", {"effect": x}) for x in (0, 1, 2)]

    assert simulated.get_xydata().tolist() == [[x, e.value] for x, e in enumerate(entries)]
    assert exact.get_ydata().tolist() == [entry.exact for entry in entries]


def test_noncovering_intervals_of_a_zip_plot_start_at_the_coverage(result):
    rates = [row for row in result.outcome.performance if row.measure == "coverage"]
    lowest = min(rates, key=lambda row: row.exact or row.value).value
    covering, noncovering = draw_figure(result, "zip").axes[0].lines[:2]
    lower, upper, _ = noncovering.get_xdata().reshape(-1, 3).T

    assert covering.get_ydata().max() < 100 * lowest < noncovering.get_ydata().min()
    assert np.all(lower * upper > 0)


def test_curves_follow_the_parameter_with_most_values_unless_it_is_paired():
    grid = ScenarioLayout.from_scenarios([{"a": a, "n": n} for a in (1, 2) for n in (30, 10, 20)])
    paired = ScenarioLayout.from_scenarios([{"a": 1, "n": 10}, {"a": 2, "n": 20}])

    assert (grid.axis, grid.curves) == ("n", {"a = 1": [1, 2, 0], "a = 2": [4, 5, 3]})
    assert paired.axis is None


def test_likelihood_ratio_test_is_classified_by_size_and_not_by_wald_interval():
    outcome = build_synthetic_outcome(
        lambda *_: compute_normal_theory_measures(0.5) | {"rejection": 0.05}, truth=0.0
    )
    lrt_outcome = replace(outcome, methods=(MethodSummary("ols", "y ~ x", True, {"test": "lrt"}),))

    assert [
        classify_calibration(PerformanceGrid(variant))[0].verdict
        for variant in (outcome, lrt_outcome)
    ] == [
        "too confident",
        "right",
    ]
    assert [figure.name for figure in build_study_document(lrt_outcome).figures] == ["size"]
