import bz2
import datetime
import gzip
import lzma
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata

from lmmcheck import size_limits
from lmmcheck.data import ReadOptions, read_as_labels, read_table
from lmmcheck.errors import InputError
from table_lists import to_lists

ARMS = {1: "placebo", 2: "dose é", 3: "active"}
EXPECTED = {
    "id": ["01", "1", "1", "2"],
    "arm": ["active", "placebo", None, "dose é"],
    "y": [0.1, None, -2.5, 1 / 4],
}


def read_file(path, names=("id", "arm", "y"), **options):
    return read_table(path, names, ["id"], ReadOptions(response="y", **options))


def build_trial_frame():
    arm = pd.Categorical(EXPECTED["arm"], list(ARMS.values()))
    return pd.DataFrame({**EXPECTED, "arm": arm})


def write_parquet(path):
    pytest.importorskip("pyarrow")
    build_trial_frame().astype({"y": "float32"}).to_parquet(path)


def write_spss(path):
    """The codes 99 and 9 are declared missing."""
    frame = build_trial_frame().assign(arm=[3, 1, 9, 2]).fillna({"y": 99})
    labels = {"arm": {**ARMS, 9: "refused"}, "y": {99: "lost"}}
    missing = {"arm": [9], "y": [{"lo": 90, "hi": 100}]}
    pyreadstat.write_sav(frame, path, variable_value_labels=labels, missing_ranges=missing)


WRITERS = {
    "a.parquet": write_parquet,
    "a.DTA": lambda path: build_trial_frame().astype({"y": "float32"}).to_stata(path, version=118),
    "a.sav": write_spss,
    "a.rds": lambda path: rdata.write_rds(path, build_trial_frame().astype({"id": "category"})),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_values_and_the_level_order_that_were_saved(name, tmp_path):
    WRITERS[name](tmp_path / name)

    table = read_file(tmp_path / name)

    assert to_lists(table) == EXPECTED
    assert table.get_column("arm").levels == ("placebo", "dose é", "active")


def test_blank_text_in_a_sas_file_is_missing(tmp_path):
    pyreadstat.write_xport(build_trial_frame().assign(arm=["b", "a", "", "b"]), tmp_path / "a.xpt")

    assert to_lists(read_file(tmp_path / "a.xpt")) == {**EXPECTED, "arm": ["b", "a", None, "b"]}


def test_special_missing_values_of_stata_are_missing_though_labelled(tmp_path):
    options = {"missing_user_values": {"y": ["a"]}, "variable_value_labels": {"y": {"a": "lost"}}}
    pyreadstat.write_dta(pd.DataFrame({"y": [1.5, "a"]}), tmp_path / "a.dta", **options)

    assert to_lists(read_file(tmp_path / "a.dta", ["y"])) == {"y": [1.5, None]}


def test_value_labels_make_a_factor_only_where_that_is_certain(tmp_path):
    frame = pd.DataFrame({"y": [3, 1, 2], "week": [3, 1, 2], "pain": [1, 2, 5]})
    labels = {"y": ARMS, "week": {1: "first", 2: "later", 3: "later"}, "pain": {1: "none"}}
    pyreadstat.write_sav(frame, path := tmp_path / "a.sav", variable_value_labels=labels)

    assert to_lists(read_file(path, ["y"])) == {"y": [3, 1, 2]}
    assert read_file(path, ["week"]).get_column("week").levels == (
        "first (1)",
        "later (2)",
        "later (3)",
    )
    assert to_lists(read_file(path, [], numeric=["week", "pain"])) == {
        "week": [3, 1, 2],
        "pain": [1, 2, 5],
    }
    assert to_lists(read_file(path, [], factors={"pain": []})) == {"pain": ["none", "2", "5"]}
    with pytest.raises(InputError, match="only some values, such as 'none' for 1"):
        read_file(path, ["pain"])


def test_a_labelled_response_with_a_code_off_its_scale_is_rejected(tmp_path):
    labels = {"y": {1: "low", 2: "fair", 3: "good", 4: "high", 9: "refused"}}
    frame = pd.DataFrame({"y": [1, 2, 4, 9]})
    pyreadstat.write_sav(frame, path := tmp_path / "a.sav", variable_value_labels=labels)
    with pytest.raises(InputError, match="9 for 'refused'"):
        read_file(path, ["y"])
    assert to_lists(read_file(path, ["y"], numeric=["y"])) == {"y": [1, 2, 4, 9]}
    pyreadstat.write_sav(frame[:3], path, variable_value_labels=labels)
    assert to_lists(read_file(path, ["y"])) == {"y": [1, 2, 4]}


@pytest.mark.parametrize("compressor", [gzip, bz2, lzma])
def test_an_r_file_is_not_decompressed_past_the_limit(tmp_path, monkeypatch, compressor):
    monkeypatch.setattr("lmmcheck.data.readers.r_files.MAX_DATA_FILE_BYTES", 1000)
    (tmp_path / "a.rds").write_bytes(compressor.compress(bytes(1001)))

    with pytest.raises(InputError, match="Uncompressed"):
        read_file(tmp_path / "a.rds")


def test_dates_are_never_read_as_numbers(tmp_path):
    frame = pd.DataFrame({"y": [datetime.date(2024, 2, 1), datetime.date(2023, 5, 1)]})
    for name, write in {"a.sav": pyreadstat.write_sav, "a.dta": pyreadstat.write_dta}.items():
        write(frame, tmp_path / name)
        with pytest.raises(InputError, match="dates or times"):
            read_file(tmp_path / name, ["y"])
        factor = read_file(tmp_path / name, [], factors={"y": []}).get_column("y")
        assert factor.levels == ("2023-05-01", "2024-02-01")


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
def test_files_saved_by_r_itself_are_read(tmp_path):
    script = r"""
        levels <- c("placebo", "dose \u00e9", "active")
        d <- data.frame(id = c("01", "1", "1", "2"), y = c(0.1, NA, -2.5, 0.25),
                        arm = ordered(levels[c(3, 1, NA, 2)], levels), n = c(1L, NA, 3L, 4L),
                        ok = c(TRUE, NA, FALSE, TRUE), day = as.Date("2024-01-01") + 1:4,
                        note = c("x", NA, "y", "x"), all = addNA(factor(c("u", NA, "v", "u"))))
        d$z <- scale(1:4, scale = FALSE); d$both <- matrix(1:8, 4); d$many <- list(1, 2:3, 4, 5)
        d$sex <- structure(c(2, 1, 9, 1), labels = c(f = 2, m = 1), na_values = 9,
                           class = c("haven_labelled_spss", "haven_labelled", "double"))
        class(d) <- c("tbl_df", "tbl", "data.frame")
        saveRDS(d, "a.rds")
        other <- data.frame(y = 7); model <- lm(dist ~ speed, cars); f <- function(x) x + 1
        long <- 1:2e9; saveRDS(data.frame(y = long), "long.rds")
        save(d, other, model, f, long, file = "a.RData", compress = "xz")
    """
    subprocess.run(["Rscript", "-"], input=script, text=True, cwd=tmp_path, check=True)
    other_columns = {
        "n": [1, None, 3, 4],
        "ok": ["TRUE", None, "FALSE", "TRUE"],
        "note": ["x", None, "y", "x"],
        "all": ["u", "NA", "v", "u"],
        "z": [-1.5, -0.5, 0.5, 1.5],
        "sex": ["f", "m", None, "m"],
    }

    for name in ("a.rds", "a.RData"):
        table = read_file(tmp_path / name, [*EXPECTED, *other_columns])
        assert to_lists(table) == EXPECTED | other_columns
        assert table.get_column("arm").levels == ("placebo", "dose é", "active")
        assert table.get_column("sex").levels == ("m", "f")
    with pytest.raises(InputError, match="over 5,000,000 rows"):
        read_file(tmp_path / "long.rds", ["y"])
    assert "day" in read_as_labels(tmp_path / "a.rds", ["id"], ReadOptions()).columns
    assert to_lists(read_file(tmp_path / "a.RData", ["y"], sheet="other")) == {"y": [7]}
    for column, message in {"y": "Both", "day": "dates", "both": "matrix", "many": "list"}.items():
        with pytest.raises(InputError, match=message):
            read_file(tmp_path / "a.RData", [column])


@pytest.fixture
def workbook(tmp_path):
    def write_workbook(modify=lambda book: None, **contents):
        book = pytest.importorskip("openpyxl").Workbook()
        for name, rows in contents.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        modify(book)
        book.save(tmp_path / "a.xlsx")
        return tmp_path / "a.xlsx"

    return write_workbook


def test_a_workbook_with_a_title_margins_and_merged_cells_is_read(workbook):
    rows = [
        [],
        [None, "Trial", "spring"],
        [None, "id ", "arm", "y", "note"],
        [None, "01", "active", 0.1, "#REF!"],
        [],
        [None, 1, "placebo ", "NA"],
        [None, None, None, "-2.5"],
        [None, 2, "dose é", 0.25],
    ]

    path = workbook(lambda book: book["data"].merge_cells("B6:B7"), notes=[["y"]], data=rows)

    assert to_lists(read_file(path)) == EXPECTED


def test_a_name_merged_over_two_rows_of_a_header_is_found(workbook):
    rows = [["id", "Scores"], [None, "y"], ["a", 2]]

    path = workbook(lambda book: book["data"].merge_cells("A1:A2"), data=rows)

    assert to_lists(read_file(path, ["id", "y"])) == {"id": ["a"], "y": [2]}


def test_a_formula_without_a_result_or_a_rounded_id_is_rejected_only_if_read(workbook):
    path = workbook(data=[[], ["id", "x", "y"], [1, 1e16, 2], [1.2345678901234e19, 3, "=1+2"]])

    assert to_lists(read_file(path, ["x"])) == {"x": [1e16, 3]}
    with pytest.raises(InputError, match="'y' has a formula with no saved result in row 4"):
        read_file(path, ["y"])
    with pytest.raises(InputError, match="row 4 of sheet 'data', a long id"):
        read_file(path, ["id"])


def test_two_matching_sheets_need_the_sheet_option_unless_one_is_hidden(workbook):
    contents = {"raw": [["y"], [1]], "clean": [["y"], [2]]}
    with pytest.raises(InputError, match=r"Both 'raw' and 'clean'.*--sheet"):
        read_file(path := workbook(**contents), ["y"])
    with pytest.raises(InputError, match="Did you mean 'clean'"):
        read_file(path, ["y"], sheet="Clean")
    assert to_lists(read_file(path, ["y"], sheet="raw")) == {"y": [1]}
    path = workbook(lambda book: setattr(book["raw"], "sheet_state", "hidden"), **contents)
    assert to_lists(read_file(path, ["y"])) == {"y": [2]}


@pytest.mark.parametrize(
    ("column", "cell"),
    [("y", "#DIV/0!"), ("arm", "#N/A"), ("id", "#REF!"), ("y", datetime.date(2024, 5, 1))],
)
def test_an_error_or_a_date_in_a_cell_is_rejected_with_its_row(workbook, column, cell):
    row = {"id": 1, "arm": "a", "y": 1.5}
    path = workbook(data=[[], list(row), [*row.values()], [*(row | {column: cell}).values()]])

    with pytest.raises(InputError, match=f"'{column}' has '{cell}' in row 4 of sheet 'data'"):
        read_file(path)


def test_a_stray_cell_in_the_far_corner_does_not_exhaust_memory(workbook):
    contents = {"data": [["y"], [1]], "clean": [["y"], [2]]}
    path = workbook(lambda book: book["data"].cell(1_048_576, 16_384, "x"), **contents)

    assert to_lists(read_file(path, ["y"], sheet="clean")) == {"y": [2]}
    with pytest.raises(InputError, match="stray cell"):
        read_file(path, ["y"])


@pytest.mark.parametrize("suffix", ["xlsx", "xls", "parquet", "dta", "sav", "sas7bdat", "rds"])
@pytest.mark.parametrize(
    "content", [b"", b"id,arm,y\n1,a,2\n", np.random.default_rng(1).bytes(999)]
)
def test_a_file_whose_content_does_not_match_its_extension_is_rejected(tmp_path, suffix, content):
    (path := tmp_path / f"a.{suffix}").write_bytes(content)

    with pytest.raises(InputError, match=r"Cannot read it as|pyarrow"):
        read_file(path)


def test_parquet_without_its_library_names_the_package_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    (tmp_path / "a.parquet").touch()

    with pytest.raises(InputError, match="pip install pyarrow"):
        read_file(tmp_path / "a.parquet")


def test_files_past_the_limits_are_rejected(tmp_path, monkeypatch):
    path = tmp_path / "a.csv"
    path.write_text("y\n" + "1\n" * (size_limits.MAX_ROW_COUNT + 1))
    with pytest.raises(InputError, match="over 5,000,000 rows"):
        read_file(path, ["y"])
    path.write_text("y" + ",x" * size_limits.MAX_FILE_COLUMN_COUNT)
    with pytest.raises(InputError, match="over 100,000 columns"):
        read_file(path, ["y"])
    with path.open("wb") as file:
        file.truncate(size_limits.MAX_DATA_FILE_BYTES + 1)
    with pytest.raises(InputError, match="over 500,000,000 bytes"):
        read_file(path)
    path.unlink()
    monkeypatch.setattr("lmmcheck.data.readers.workbooks.MAX_DATA_FILE_BYTES", 1000)
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", " " * 1001)
    with pytest.raises(InputError, match="Uncompressed"):
        read_file(tmp_path / "a.xlsx")
