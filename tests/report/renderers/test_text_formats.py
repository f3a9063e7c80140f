"""Labels and numbers are preserved in every output format."""

import csv
import json
from html.parser import HTMLParser
from io import StringIO
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rich.cells import cell_len

from lmmcheck.report import (
    Document,
    Figure,
    Heading,
    KeyValueList,
    Paragraph,
    ReportTable,
    render_csv,
    render_json,
    render_markdown,
    render_page,
    render_terminal,
)

LABELS = [
    "<b>dose</b> & <script>x</script>",
    "[bold]a[/] :smile: [b](c)",
    "a|b *c* _d_ `e` ~~f~~ &amp; \\",
    "$5^$ and $6",
    "# 1",
    "1. first",
    "- low",
    "---",
    "体重",
]


class ParsedPage(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.texts.append(data)


def build_labelled_document(label):
    table = ReportTable([label], [[label]], caption=label)
    paragraphs = [Paragraph(label), Paragraph(label, "finding")]
    return Document(label, [Heading(label), *paragraphs, KeyValueList([(label, label)]), table])


def render_markdown_to_html(document):
    reader = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    return reader.render(render_markdown(document))


@pytest.mark.parametrize("label", LABELS)
@pytest.mark.parametrize("render", [render_page, render_markdown_to_html])
def test_label_round_trips_and_adds_no_markup(label, render):
    actual, reference = (
        ParsedPage(render(build_labelled_document(label))),
        ParsedPage(render(build_labelled_document("LABEL"))),
    )

    assert actual.tags == reference.tags
    assert "".join(actual.texts) == "".join(reference.texts).replace("LABEL", label)


@pytest.mark.parametrize("label", LABELS)
def test_terminal_shows_a_label_verbatim(label):
    assert render_terminal(build_labelled_document(label), width=120).count(label) >= 9


def test_label_cannot_send_escape_codes_to_a_terminal():
    assert "\x1b" not in render_terminal(build_labelled_document("a\x1b[2Jb"))


@pytest.mark.parametrize("label", LABELS)
def test_plot_shows_a_label_verbatim(label):
    figure = Figure("plot", "", lambda canvas: canvas.subplots().set_title(label))

    assert label in ElementTree.fromstring(figure.svg).itertext()


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(
    labels=st.lists(st.text("ab 体", max_size=120), min_size=1, max_size=7),
    titles=st.lists(st.text("ab ", max_size=90), min_size=1, max_size=12),
)
def test_any_table_fits_80_columns_without_wrapping_a_number(labels, titles):
    numbers = [f"-{index}.12345 (0.00012)" for index in range(len(titles))]
    table = ReportTable([*labels, *titles], [[*labels, *numbers]], range(len(labels)))

    text = render_terminal(Document("", [table]))

    assert max(map(cell_len, text.splitlines())) <= 80
    assert [text.count(number) for number in numbers] == [1] * len(numbers)


def test_json_is_strict_and_keeps_every_digit():
    record = {"a": np.array([np.nan, np.inf, -np.inf, 0.1 + 0.2]), "b": (np.True_, np.int64(3))}

    parsed = json.loads(render_json(record), parse_constant=pytest.fail)

    assert parsed == {"a": ["nan", "inf", "-inf", 0.30000000000000004], "b": [True, 3]}


def test_csv_keeps_negative_numbers_and_marks_text_that_a_spreadsheet_would_run():
    text = render_csv([{"=name": "=1+1", "value": -0.5, "note": 'a,"b"\nc', "none": None}])

    assert list(csv.reader(StringIO(text))) == [
        ["'=name", "value", "note", "none"],
        ["'=1+1", "-0.5", 'a,"b"\nc', ""],
    ]
