"""The summary, tables and notes of a study report."""

import re
from dataclasses import replace

import pytest
from scipy import stats

from lmmcheck import StudyResult, simulate
from lmmcheck.output import write_owned_files
from lmmcheck.report import (
    build_study_csv_tables,
    build_study_document,
    render_page,
    render_terminal,
)
from lmmcheck.study import (
    FitCount,
    Note,
)
from study_tables import ARM_DIFFERENCE, build_study_table
from synthetic_outcomes import build_synthetic_outcome, compute_normal_theory_measures


def render_report_text(outcome):
    return " ".join(render_terminal(build_study_document(outcome)).split())


def test_summary_gives_the_power_of_a_method_without_an_interval():
    assert "power is 20.0% for gap by ols" in render_report_text(
        build_synthetic_outcome(lambda *_: {"rejection": 0.2})
    )


def test_summary_comes_first_and_matches_the_measures():
    ratios = {"a": 1.5, "b": 0.5, "c": 1.0}
    outcome = build_synthetic_outcome(
        lambda _, method, contrast: compute_normal_theory_measures(
            ratios[contrast] if method == "naive" else 1
        ),
        methods=["naive", "careful"],
        contrasts=list(ratios),
    )

    first = build_study_document(outcome).blocks[0].text

    assert first.startswith(
        "Method naive is too confident for b, right for c, and too cautious for a; "
        "careful is right for all 3 contrasts."
    )
    assert f"{100 * (2 * stats.norm.cdf(0.98) - 1):.1f}% of the time" in first


def test_summary_counts_miscalibrated_scenarios_and_names_the_worst():
    outcome = build_synthetic_outcome(
        lambda scenario, *_: compute_normal_theory_measures(scenario["ratio"]),
        scenarios=[{"ratio": ratio} for ratio in (1.0, 0.6, 0.8)],
    )

    first = build_study_document(outcome).blocks[0].text

    assert "too confident for gap (2 of 3 scenarios). At worst, for gap at ratio = 0.6," in first


def test_failures_disagreements_and_notes_are_all_reported():
    outcome = build_synthetic_outcome(
        lambda *_: compute_normal_theory_measures(1), exact_methods=["ols"]
    )
    rows = [
        replace(row, disagrees=True, bounds=(0.9, 0.97)) if row.measure == "coverage" else row
        for row in outcome.performance
    ]
    fits = [FitCount({}, "ols", 20_000, 1234, 56, {"ran out of steps": 1234})]
    notes = [Note("No GLS SE.", method="ols")]

    text = render_report_text(replace(outcome, performance=rows, fits=fits, notes=notes))

    for expected in (
        "failed in 1,234 of 20,000 fits",
        "20,000 1,234 18,766 56",
        "ran out of steps 1,234",
        "disagrees with exact theory",
        "! 0.9500 (0.0015)",
        "90.0% 97.0%",
        "Note on ols: No GLS SE.",
        "Seed 7",
    ):
        assert expected in text


def test_a_large_study_with_long_names_stays_short_and_narrow_in_a_terminal():
    outcome = build_synthetic_outcome(
        lambda *_: compute_normal_theory_measures(0.8),
        methods=[f"a_method_with_a_long_name_{index}" for index in range(7)],
        contrasts=[f"{'contrast ' * 9}{index}" for index in range(8)],
        scenarios=[{"n": n} for n in range(20)],
    )

    lines = render_terminal(build_study_document(outcome, brief=True)).splitlines()

    assert max(map(len, lines)) <= 80
    assert len(lines) < 200
    assert len(build_study_csv_tables(outcome)["performance"]) == 7 * 8 * 20 * 6


@pytest.mark.parametrize(
    "scenarios",
    [[{}], [{"icc": 0.5}, {"icc": 0.1}], [{"n": n, "kind": k} for n in (1, 2) for k in "$<"]],
)
def test_page_is_self_contained_and_deterministic(scenarios):
    outcome = build_synthetic_outcome(
        lambda *_: {"se_ratio": 0.6},
        methods=["_$x^$"],
        exact_methods=["_$x^$"],
        scenarios=scenarios,
    )

    page = render_page(build_study_document(outcome))

    assert page == render_page(build_study_document(outcome))
    plot = " ".join(re.findall(r">([^<]*)</text>", page[: page.index("</svg>")]))
    for label in ("too confident", "too cautious", "Model SE / true SE", "exact value", "_$x^$"):
        assert label in plot
    assert not re.search(r"<script|<link|src=|href=\"[^#]|url\([^#]", page)


@pytest.mark.parametrize(("effects", "is_unchecked"), [([1], True), ([0, 1], False)])
def test_summary_warns_of_power_without_a_null_scenario(effects, is_unchecked):
    truth, contrasts = {"mean": "b * (arm == 'b')"}, {"both": [ARM_DIFFERENCE, "slope(t)"]}
    table = build_study_table(parameters={"b": effects}, truth=truth, contrasts=contrasts)
    text = render_report_text(simulate(table, 50, jobs=1).outcome)

    assert ("level of the test is unchecked for both by ols" in text) == is_unchecked


def test_methods_with_the_same_verdicts_share_a_clause():
    outcome = build_synthetic_outcome(
        lambda _, method, __: compute_normal_theory_measures(0.5 if method == "b" else 1),
        methods="abcdefg",
    )

    text = build_study_document(outcome, brief=True).blocks[0].text

    assert text.startswith("Methods a, c, d and 3 others are right for gap; b is too confident")


def test_study_removes_a_stale_owned_plot_but_not_a_user_file(tmp_path):
    write_owned_files(tmp_path, {"size.svg": "<svg/>"})
    (tmp_path / "bias.svg").touch()

    StudyResult(build_synthetic_outcome(lambda *_: {"model_se": 1.0})).write(tmp_path)

    assert not (tmp_path / "size.svg").exists()
    assert (tmp_path / "bias.svg").exists()
