"""A label with special characters, as title, method and contrast, in every output of a study."""

import csv
import json
import re
import shutil
import subprocess
from dataclasses import replace
from html import unescape
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from rich.cells import cell_len

from lmmcheck import StudyResult
from lmmcheck.report import build_measure_tables, render_junit, render_latex, render_terminal
from lmmcheck.validation import CheckOutcome
from synthetic_outcomes import build_synthetic_outcome, compute_normal_theory_measures

PRINTABLE = "=<i>$^$ [red]&%|*体"
# An escape code, a carriage return, a bidirectional override, and a character that XML forbids.
UNPRINTABLE = "\x1b\r\u202e\uffff"
LABEL = PRINTABLE + UNPRINTABLE


def build_labelled_result(label):
    measures = {"se_ratio": 0.6}
    return StudyResult(
        build_synthetic_outcome(
            lambda *_: measures, methods=[label], contrasts=[label], title=label
        )
    )


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    build_labelled_result(LABEL).write(directory := tmp_path_factory.mktemp("labels"))
    return {path.name: path.read_bytes().decode("utf-8") for path in directory.iterdir()}


def test_label_is_escaped_in_every_file_and_is_never_a_file_name(files):
    markdown = MarkdownIt("commonmark").enable("table")
    pages = [
        files["report.html"],
        *(markdown.render(files[f"{n}.md"]) for n in ("report", "tables")),
    ]
    plot = ElementTree.fromstring(files["se-ratio.svg"])

    assert all(re.fullmatch(r"[a-z-]+\.[a-z]+", name) for name in files)
    for page in pages:
        assert not re.search(f"<i>|<em>|[{UNPRINTABLE}]", page)
        assert PRINTABLE in [unescape(cell).strip() for cell in re.findall(r">([^<]*)</td>", page)]
    assert PRINTABLE in [text.strip() for text in plot.itertext()]
    assert r"=\textless{}i\textgreater{}\$\textasciicircum{}\$" in files["tables.tex"]
    assert json.loads(files["result.json"])["title"] == LABEL
    for name in (name for name in files if name.endswith(".csv")):
        _, *rows = csv.reader(re.findall(r"[^\r\n]*[\r\n]", files[name]))
        assert len(rows) == 1
        assert any(cell.startswith(f"'{PRINTABLE}") for cell in rows[0])


def test_a_label_is_text_in_junit_xml():
    check = CheckOutcome(LABEL, LABEL, "", "hard", "fail", 1, LABEL, counterexample=LABEL)

    test = ElementTree.fromstring(render_junit([check], ())).find("*/testcase")

    assert test.get("name").strip() == test.find("failure").text.strip() == PRINTABLE


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "cp437"])
def test_long_label_fits_80_columns_without_control_codes_in_any_encoding(encoding):
    text = render_terminal(
        build_labelled_result(LABEL + "体重é" * 30).build_summary(), encoding=encoding
    )

    assert max(map(cell_len, text.encode(encoding).decode(encoding).splitlines())) <= 80
    assert PRINTABLE[:-1] in text
    assert not set(UNPRINTABLE) & set(text)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_wide_table_with_special_characters_compiles_and_fits_the_page(tmp_path):
    label = PRINTABLE[:-1] + ' τ ≥ "1" -- `a` \\end{x} a_long_name_without_any_space' * 2
    outcome = build_synthetic_outcome(
        lambda *_: compute_normal_theory_measures(0.8, -0.001),
        methods=[label],
        contrasts=[label],
        scenarios=[{"people": 10, "kind": label, "correlation": 0.25}],
    )
    extra_alpha_rows = [replace(row, alpha=0.01) for row in outcome.performance if row.alpha]
    outcome = replace(outcome, performance=(*outcome.performance, *extra_alpha_rows))
    tables = render_latex(
        list(build_measure_tables(outcome, list(compute_normal_theory_measures(1)), "all"))
    )
    preamble = r"\documentclass[11pt]{article}\usepackage{booktabs,longtable}\begin{document}"
    (tmp_path / "a.tex").write_text(f"{preamble}\n{tables}\\end{{document}}", encoding="utf-8")

    completed_process = subprocess.run(
        ["pdflatex", "-interaction=nonstopmode", "a.tex"], cwd=tmp_path, capture_output=True
    )

    if b"booktabs.sty' not found" in completed_process.stdout:
        pytest.skip("booktabs is not installed")
    assert (completed_process.returncode, b"Overfull" in completed_process.stdout) == (0, False), (
        completed_process.stdout
    )
    assert "(continued)" in tables
