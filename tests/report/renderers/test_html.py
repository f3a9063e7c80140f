"""The layout of HTML pages and notebook fragments."""

import re

from lmmcheck.report import (
    Document,
    Heading,
    Paragraph,
    ReportTable,
    render_fragment,
    render_page,
)


def test_wide_table_is_split_into_panels_that_repeat_the_labels():
    numbers = [f"{index}.1234 (0.0012)" for index in range(10, 30)]

    page = render_page(Document("", [ReportTable(["", *numbers], [["label", *numbers]])]))

    rows = [re.findall(r"<td[^>]*>([^<]*)", part) for part in page.split("<table>")[1:]]
    assert {row[0] for row in rows} == {"label"}
    assert [cell for row in rows for cell in row[1:]] == numbers
    assert max(map(len, rows)) <= 7


def test_notebook_fragment_collapses_appendices_and_scopes_its_styles():
    blocks = [
        *(Heading("A", is_appendix=True), Heading("part", 2), Paragraph("folded")),
        *(Heading("B"), Paragraph("shown"), Heading("C", 2, is_appendix=True), Paragraph("last")),
    ]

    style, body = render_fragment(Document("", blocks)).split("</style>")

    details = re.findall(r"(?s)<details>(.*?)</details>", body)
    assert [re.sub("<.*?>", " ", detail).split() for detail in details] == [
        ["A", "part", "folded"],
        ["C", "last"],
    ]
    selectors = ",".join(re.findall(r"(?m)^\s*([^@\s][^{\n]*)\{", style)).split(",")
    assert {selector.split()[0] for selector in selectors} == {".lmmcheck", ".lmmcheck-page"}
