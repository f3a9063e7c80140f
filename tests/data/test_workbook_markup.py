"""Merged cells, formulas and durations in .ods and .xlsx files."""

import zipfile
from datetime import timedelta

import pytest

from lmmcheck.data import ReadOptions, read_table
from lmmcheck.errors import InputError
from table_lists import to_lists

COVERED = "<table:covered-table-cell/>"


def build_cell(value, attributes=""):
    is_text = isinstance(value, str)
    typed = '"string"' if is_text else f'"float" office:value="{value}"'
    paragraph = f"<text:p>{value}</text:p>"
    return (
        f"<table:table-cell office:value-type={typed} {attributes}>{paragraph}</table:table-cell>"
    )


def build_row(*cells, repeat_count=1):
    xml = "".join(cell if str(cell).startswith("<") else build_cell(cell) for cell in cells)
    return f'<table:table-row table:number-rows-repeated="{repeat_count}">{xml}</table:table-row>'


def write_ods(path, **sheets):
    namespaces = " ".join(
        f'xmlns:{prefix}="urn:oasis:names:tc:opendocument:xmlns:{prefix}:1.0"'
        for prefix in ("office", "table", "text")
    )
    tables = "".join(
        f'<table:table table:name="{name}">{"".join(rows)}</table:table>'
        for name, rows in sheets.items()
    )
    body = f"<office:body><office:spreadsheet>{tables}</office:spreadsheet></office:body>"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml", f"<office:document-content {namespaces}>{body}</office:document-content>"
        )
    return path


def test_cells_merged_down_in_an_ods_file_count_for_each_row(tmp_path):
    margin = '<table:table-cell table:number-columns-repeated="2"/>'
    rows = [
        build_row(margin, repeat_count=3),
        build_row(margin, "school", "y"),
        build_row(margin, build_cell("a", 'table:number-rows-spanned="3"'), 1),
        build_row(margin, COVERED, 2, repeat_count=2),
        build_row(margin, "<table:table-cell/>", 3),
        build_row(margin, build_cell("b", 'table:number-rows-spanned="2"'), 4),
        build_row(margin, COVERED, 5),
    ]
    notes = [build_row(build_cell("note", 'table:number-rows-spanned="9"'))]

    table = read_table(write_ods(tmp_path / "a.ods", notes=notes, data=rows), ["school", "y"])

    assert to_lists(table) == {"school": ["a", "a", "a", None, "b", "b"], "y": [1, 2, 2, 3, 4, 5]}


def test_an_ods_formula_without_a_result_is_rejected_if_it_is_read(tmp_path):
    formula = 'table:formula="of:=1+2"'
    rows = [
        build_row("x", "y"),
        build_row(build_cell(3, formula), f"<table:table-cell {formula}/>"),
    ]
    path = write_ods(tmp_path / "a.ods", data=rows)

    assert to_lists(read_table(path, ["x"])) == {"x": [3]}
    with pytest.raises(InputError, match="'y' has a formula with no saved result in row 2"):
        read_table(path, ["y"])


def test_long_durations_of_an_ods_file_are_labels_and_never_numbers(tmp_path):
    cell = '<table:table-cell office:value-type="time" office:time-value="{}"/>'
    rows = [build_row(cell.format(text)) for text in ("PT36H00M00S", "-PT48H30M00S")]
    path = write_ods(tmp_path / "a.ods", data=[build_row("t"), *rows])

    assert to_lists(read_table(path, ["t"], ["t"])) == {"t": ["36:00:00", "-48:30:00"]}
    with pytest.raises(InputError, match="not a plain number"):
        read_table(path, ["t"])


def write_xlsx(path, **sheets):
    book = pytest.importorskip("openpyxl").Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def replace_in_archive(path, old, new):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert any(old in content for content in parts.values())
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content.replace(old, new))


def test_a_formula_without_a_result_matters_only_in_the_sheet_that_is_read(tmp_path):
    data, summary = [["x", "y"], [1, None], [2, 3]], [["n", "y"], [1, "=1+2"]]
    path = write_xlsx(tmp_path / "a.xlsx", summary=summary, data=data)

    assert to_lists(read_table(path, ["x", "y"])) == {"x": [1, 2], "y": [None, 3]}
    with pytest.raises(InputError, match="row 2 of sheet 'summary'"):
        read_table(path, ["y"], read_options=ReadOptions(sheet="summary"))


def test_a_placeholder_zero_is_no_result_but_a_computed_zero_is(tmp_path):
    path = write_xlsx(tmp_path / "a.xlsx", data=[["x", "y"], [1, "=1-1"]])
    replace_in_archive(path, b"<f>1-1</f>", b"<f>1-1</f><v>0</v>")
    replace_in_archive(path, b"</v><v />", b"</v>")

    with pytest.raises(InputError, match="no saved result"):
        read_table(path, ["y"])
    replace_in_archive(path, b'fullCalcOnLoad="1"', b"")
    assert to_lists(read_table(path, ["y"])) == {"y": [0]}


@pytest.mark.parametrize("hours", [[1.5, 30], [48, 120], [-30, -2]])
def test_durations_are_labels_and_never_numbers(tmp_path, hours):
    path = write_xlsx(tmp_path / "a.xlsx", data=[["t"], *([timedelta(hours=h)] for h in hours)])

    expected = [f"{'-' if h < 0 else ''}{int(abs(h)):02}:{int(h % 1 * 60):02}:00" for h in hours]
    assert to_lists(read_table(path, ["t"], ["t"])) == {"t": expected}
    with pytest.raises(InputError, match="not a plain number"):
        read_table(path, ["t"])
