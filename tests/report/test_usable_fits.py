"""Wherever a fit failed, a table or a plot shows its denominator."""

import csv
import io

import pytest

from lmmcheck import simulate
from lmmcheck.report import ReportTable
from study_tables import OLS, build_study_table

REPLICATE_COUNT = 60


def build_method(failure_count, missing_se_count=0):
    """It fails on its first `failure_count` calls, and gives no SE on the next ones."""
    call_indices = iter(range(10**6))

    def estimate_gap(data, generator):
        call_index = next(call_indices)
        if call_index < failure_count:
            raise ValueError("no fit")
        estimate = 1 + generator.normal()
        has_se = call_index >= failure_count + missing_se_count
        return {"gap": {"estimate": estimate, "se": 1} if has_se else estimate}

    return estimate_gap


def build_document(methods, **changes):
    return simulate(
        build_study_table(methods=methods, **changes), REPLICATE_COUNT, jobs=1
    ).build_document()


def get_tables(document):
    blocks = (block for block in document.blocks if isinstance(block, ReportTable))
    return {table.caption: table for table in blocks}


def get_column(table, title):
    return [row[table.header.index(title)] for row in table.rows]


@pytest.fixture(scope="module")
def document():
    return build_document({"ols": OLS, "flaky": build_method(17, missing_se_count=2)})


def test_paper_tables_give_the_count_of_each_measure(document):
    for name in ("tables.md", "tables.tex"):
        text = document.attachments[name].translate(str.maketrans("", "", "{}\\"))
        assert "43" in text.replace("|", " ").split()
        assert text.count("[41]") == 2  # coverage and rejection
    _, flaky = csv.DictReader(io.StringIO(document.attachments["tables.csv"]))
    assert (flaky["bias_n_used"], flaky["coverage_0.05_n_used"]) == ("43", "41")


def test_report_tables_and_paired_differences_give_counts(document):
    tables = get_tables(document)
    counts = get_column(tables["gap"], "flaky usable fits")
    count_by_measure = dict(zip(get_column(tables["gap"], "Measure"), counts, strict=True))
    (differences,) = (table for caption, table in tables.items() if "less ols" in caption)

    assert (count_by_measure["Bias"], count_by_measure["Coverage, 95%"]) == ("43", "41")
    assert "ols usable fits" not in tables["gap"].header
    assert get_column(differences, "Usable fits") == ["43"]


def test_plot_captions_give_counts(document):
    captions = {figure.name: figure.caption for figure in document.figures}

    for name in ("coverage", "power", "zip"):
        assert captions[name].endswith("Usable fits, of 60: 41 for flaky.")


def test_a_scenario_without_a_usable_fit_keeps_its_row():
    methods = {"ols": OLS, "flaky": build_method(REPLICATE_COUNT)}
    document = build_document(methods, parameters={"unused": [1, 2]})
    rows = csv.DictReader(io.StringIO(document.attachments["tables.csv"]))

    assert [row["usable_fits"] for row in rows] == ["60", "0", "60", "60"]


def test_counts_are_absent_if_every_fit_is_usable():
    document = build_document({"ols": OLS, "other": build_method(0)})

    assert "usable" not in repr([document.attachments, get_tables(document)]).lower()
