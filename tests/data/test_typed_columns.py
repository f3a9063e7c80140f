"""Date formats, categoricals and value labels in Stata, SPSS, SAS and Parquet files."""

from datetime import date, datetime, timedelta
from types import SimpleNamespace

import pandas as pd
import pyreadstat
import pytest

from lmmcheck.data import ReadOptions, read_as_labels, read_table
from lmmcheck.errors import InputError
from table_lists import to_lists

WRITERS = {"dta": pyreadstat.write_dta, "sav": pyreadstat.write_sav, "xpt": pyreadstat.write_xport}
DAYS = (date(2021, 10, 14) - date(1960, 1, 1)).days
SPSS_SECONDS = (date(2021, 10, 14) - date(1582, 10, 14)).total_seconds()


def write_formatted(directory, suffix, display_format, numbers):
    path = directory / f"a.{suffix}"
    frame = pd.DataFrame({"x": numbers, "y": 1.0}).astype(float)
    WRITERS[suffix](frame, path, variable_format={"x": display_format})
    return path


@pytest.mark.parametrize(
    ("suffix", "display_format", "number", "expected"),
    [
        *(
            ("dta", name, DAYS, "2021-10-14")
            for name in ("%td", "%tdDD/NN/CCYY", "%-td", "%dD_m_Y")
        ),
        ("dta", "%tcHH:MM", (DAYS * 86400 + 3661) * 1000, "2021-10-14 01:01:01"),
        ("dta", "%tw", 61 * 52 + 2, "2021-01-15"),
        ("dta", "%tm", -1, "1959-12-01"),
        ("dta", "%tqCCYY!qq", 61 * 4 + 3, "2021-10-01"),
        ("dta", "%th", 61 * 2 + 1, "2021-07-01"),
        *(
            ("sav", name, SPSS_SECONDS, "2021-10-14")
            for name in ("ADATE10", "MOYR8", "QYR8", "WKYR10")
        ),
        ("sav", "DATETIME23.2", SPSS_SECONDS + 60.25, "2021-10-14 00:01:00.250000"),
        *(("sav", name, 36 * 3600, "36:00:00") for name in ("TIME8", "DTIME11")),
        *(
            ("xpt", name, DAYS, "2021-10-14")
            for name in (
                "DATE9.",
                "MONYY7.",
                "YYMMDDN8.",
                "DDMMYYP10.",
                "E8601DA10.",
                "WORDDATE18.",
            )
        ),
        *(
            ("xpt", name, DAYS * 86400 + 60, "2021-10-14 00:01:00")
            for name in ("DATETIME22.3", "E8601DT19.", "DTDATE9.")
        ),
        ("xpt", "HHMM5.", -5400, "-01:30:00"),
    ],
)
def test_a_date_format_gives_labels_and_never_numbers(
    tmp_path, suffix, display_format, number, expected
):
    path = write_formatted(tmp_path, suffix, display_format, [number, None])

    assert to_lists(read_table(path, ["x"], ["x"])) == {"x": [expected, None]}
    with pytest.raises(InputError, match="dates or times"):
        read_table(path, ["x"])


@pytest.mark.parametrize(
    ("suffix", "display_format", "number"),
    [("dta", "%td", 20211014), ("dta", "%tm", 1e9), ("xpt", "DATE9.", -1.9e12)],
)
def test_a_date_out_of_range_is_an_error_only_if_it_is_used(
    tmp_path, suffix, display_format, number
):
    path = write_formatted(tmp_path, suffix, display_format, [1, number])

    assert "y" in read_as_labels(path, [], ReadOptions()).columns
    with pytest.raises(InputError, match=r"Column 'x'.*10,000 years"):
        read_table(path, ["x"], ["x"])


def test_a_date_after_the_year_9999_is_a_label(tmp_path):
    path = write_formatted(tmp_path, "dta", "%td", [(date.max - date(1960, 1, 1)).days + 1])

    assert to_lists(read_table(path, ["x"], ["x"])) == {"x": ["10000-01-01"]}


@pytest.mark.parametrize(
    ("suffix", "display_format"),
    [("dta", "%ty"), ("dta", "%9.0g"), ("sav", "DOLLAR8.2"), ("xpt", "DAYGROUP."), ("xpt", "8.2")],
)
def test_other_formats_give_numbers(tmp_path, suffix, display_format):
    path = write_formatted(tmp_path, suffix, display_format, [2021])

    assert to_lists(read_table(path, ["x"])) == {"x": [2021]}


@pytest.mark.parametrize("dtype", [None, "category"])
@pytest.mark.parametrize(
    ("column", "expected_levels"),
    [
        ([datetime(2022, 1, 5), None, datetime(2021, 10, 14)], ("2021-10-14", "2022-01-05")),
        ([timedelta(hours=100), None, timedelta(hours=20)], ("20:00:00", "100:00:00")),
    ],
)
def test_dates_of_a_dataframe_are_levels_in_time_order(column, expected_levels, dtype):
    frame = pd.DataFrame({"x": pd.Series(pd.Series(column), dtype=dtype)})

    factor = read_table(frame, ["x"], ["x"]).get_column("x")

    assert (factor.levels, factor.codes.tolist()) == (expected_levels, [[1, -1, 0]])


@pytest.mark.parametrize(
    "column", [[20, 0, None, 5], [2.5, 0.1, None, 10], [True, False, None, True]]
)
def test_a_parquet_categorical_is_read_as_the_dataframes(tmp_path, column):
    pytest.importorskip("pyarrow")
    frame = pd.DataFrame({"dose": pd.Categorical(column), "y": [1, 2, 3, 4]})
    frame.to_parquet(tmp_path / "a.parquet")

    table, expected = read_table(tmp_path / "a.parquet"), read_table(frame)

    assert to_lists(table) == to_lists(expected)
    assert table.get_column("dose").levels == expected.get_column("dose").levels


def test_an_arrow_dictionary_of_integers_is_a_factor(tmp_path):
    pa, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    table = pa.table({"dose": pa.array([20, 5, 20]).dictionary_encode()})
    parquet.write_table(table, tmp_path / "a.parquet")

    assert to_lists(read_table(tmp_path / "a.parquet")) == {"dose": ["20", "5", "20"]}


def test_a_labelled_column_keeps_its_codes_when_reordered(tmp_path):
    frame, labels = pd.DataFrame({"arm": [7, 1]}), {"arm": {1: "placebo", 7: "drug"}}
    pyreadstat.write_dta(frame, tmp_path / "a.dta", variable_value_labels=labels)

    arm = read_table(tmp_path / "a.dta", read_options=ReadOptions({"arm": ["drug"]})).get_column(
        "arm"
    )

    assert arm.levels == ("drug", "placebo")
    assert list(arm.value_codes.items()) == [("placebo", "1"), ("drug", "7")]


@pytest.fixture
def sas_path(tmp_path):
    """An invalid catalog file is in the same directory."""
    frame = pd.DataFrame({"arm": [2, 1], "sex": ["f", "m"], "y": [0.5, 1.5], "id": [1, 2]})
    formats = {"arm": "arm8.", "sex": "$SEX.", "y": "BEST12.", "id": "IDFMT."}
    pyreadstat.write_xport(frame, tmp_path / "a.xpt", variable_format=formats)
    (tmp_path / "formats.sas7bcat").write_bytes(b"not a catalog")
    return tmp_path / "a.xpt"


@pytest.mark.parametrize("suffix", ["", "."])
def test_sas_formats_match_whatever_their_width_and_case(sas_path, monkeypatch, suffix):
    label_sets = {f"ARM{suffix}": {1.0: "placebo", 2.0: "drug"}, f"$SEX{suffix}": {"f": "female"}}
    catalog = SimpleNamespace(value_labels=label_sets)
    monkeypatch.setattr(pyreadstat, "read_sas7bcat", lambda _: (None, catalog))

    expected = {"arm": ["drug", "placebo"], "sex": ["female", "m"], "y": [0.5, 1.5]}
    assert to_lists(read_table(sas_path, expected)) == expected


def test_an_unreadable_catalog_blocks_only_columns_that_need_it(sas_path):
    assert to_lists(read_table(sas_path, ["y", "id"], ["id"])) == {"y": [0.5, 1.5], "id": [1, 2]}
    assert to_lists(read_table(sas_path, [], read_options=ReadOptions({"arm": []}))) == {
        "arm": ["2", "1"]
    }
    assert to_lists(read_table(sas_path, [], read_options=ReadOptions(numeric=["arm"]))) == {
        "arm": [2, 1]
    }
    with pytest.raises(InputError, match=r"'arm' has the format ARM.*formats\.sas7bcat"):
        read_table(sas_path, ["arm"])
