import pandas as pd
import pytest

from lmmcheck.data import ReadOptions, read_table, render_data
from lmmcheck.errors import InputError
from table_lists import to_lists


@pytest.fixture
def read_csv(tmp_path):
    def read_content(content, names=("id", "arm", "y"), **options):
        path = tmp_path / "data.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, names, ["id"], ReadOptions(**options))

    return read_content


@pytest.mark.parametrize(
    "content",
    [
        "id,arm,y\n01,None,1.5\n1,é b,-2\n1,,NA\n",
        "\ufeffid,arm,y\r\n01,None,1.5\r\n1,é b,-2\r\n1,NA,.",
        "id;arm;y\n01;None;1,5\n1;é b;−2\n1;;\n",
        "id\tarm\ty\n01\tNone\t15e-1\n1\te\u0301 b\t-2\n1\t\tNaN\n",
        ' id , arm , y \n\n 01 , None , 1.5 \n,,\n1, "é b", -2\n1, , \n\n',
        "Trial, spring\n\nid,arm,y,\n01,None,1.5,\n1,é b,-2\n1,,,,\n",
        '"","id","arm","y","note"\n1,"01","None","1,5","a\nb"\n2,"1","é b",-2,7\n3,"1",NA,NA,x\n',
    ],
)
def test_files_saved_in_different_ways_give_equal_tables(read_csv, content):
    expected = {"id": ["01", "1", "1"], "arm": ["None", "é b", None], "y": [1.5, -2, None]}

    assert to_lists(read_csv(content)) == expected


@pytest.mark.parametrize("ids", [["1.1", "1.10"], ["9007199254740992", "9007199254740993"]])
def test_ids_that_are_equal_as_floats_stay_distinct(read_csv, ids):
    assert to_lists(read_csv("\n".join(["id", *ids]), ["id"])) == {"id": ids}


def test_long_integer_ids_of_a_frame_stay_distinct():
    table = read_table(pd.DataFrame({"id": [2**53, 2**53 + 1]}), ["id"], ["id"])

    assert to_lists(table) == {"id": [str(2**53), str(2**53 + 1)]}


def test_levels_are_alphabetical_in_any_case_unless_declared(read_csv):
    def read_levels(**options):
        return (
            read_csv("arm\nTreated\ncontrol\nNA\nB\n", ["arm"], **options).get_column("arm").levels
        )

    assert read_levels() == ("B", "control", "Treated")
    assert read_levels(factors={"arm": ["Treated"]}) == ("Treated", "B", "control")
    all_levels = ("NA", "control", "unused", "B", "Treated")
    assert read_levels(factors={"arm": all_levels}) == all_levels


def test_a_declared_factor_may_mix_numbers_and_words(read_csv):
    assert read_csv("y\n10\n2\n", ["y"], factors={"y": []}).get_column("y").levels == ("2", "10")
    assert len(read_csv("y\n10\n2\nnone\n", ["y"], factors={"y": []}).get_column("y").levels) == 3


def test_a_possible_thousands_separator_is_read_only_if_disambiguated(read_csv):
    assert to_lists(read_csv('y,z\n"1,234",2\n', ["y"], decimal=",")) == {"y": [1.234]}
    assert to_lists(read_csv("y;z\n1,234;2\n", ["y"])) == {"y": [1.234]}
    assert to_lists(read_csv("y;z\n1.234;0.5\n", ["y", "z"])) == {"y": [1.234], "z": [0.5]}


def test_another_encoding_can_be_named(read_csv):
    assert to_lists(read_csv("arm\né\n".encode("cp850"), ["arm"], encoding="cp850")) == {
        "arm": ["é"]
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_byte_order_mark_gives_the_encoding(read_csv, encoding):
    content = "\ufeffarm\ty\r\n体重\t1,5\r\n".encode(encoding)

    assert to_lists(read_csv(content, ["arm", "y"])) == {"arm": ["体重"], "y": [1.5]}


def test_a_level_called_total_is_data_if_it_recurs_or_is_declared(read_csv):
    assert read_csv("arm\npart\ntotal\npart\ntotal\n", ["arm"]).row_count == 4
    assert (
        read_csv("arm\npart\ntotal\n", ["arm"], factors={"arm": ["part", "total"]}).row_count == 2
    )


@pytest.mark.parametrize(
    ("content", "expected_last"),
    [
        ("who,y\nAB,1\nCD,2\nSD,3\n", 3),
        ("test,y\nAlbumin,1\nTotal protein,3\n", 3),
        ("id,y\n1,1\n2,3\n3,5\n,3\n", 3),
        ("y\n01\n02\n10\n", 10),
        ("y\n2\n1.125\n", 1.125),
        ("y\n848\n0.5\n1.125\n", 1.125),
        ('id,"age\n(years)",y\n1,2,3\n', 3),
    ],
)
def test_valid_data_that_resemble_an_error_are_read(read_csv, content, expected_last):
    assert to_lists(read_csv(content, ["y"]))["y"][-1] == expected_last


def test_ids_that_were_rounded_as_numbers_are_rejected(read_csv):
    with pytest.raises(InputError, match=r"row 2 \(line 3\), a long id"):
        read_csv("id\n7\n1.23457E+19\n", ["id"])
    with pytest.raises(InputError, match="row 2, a long id"):
        read_table(pd.DataFrame({"id": [7, 1.2345678901234567e19]}), ["id"], ["id"])
    assert read_csv("id\n1E+11\n2.5E+11\n", ["id"]).row_count == 2
    assert read_csv("id\n1.23457E+19\n", ["id"], factors={"id": []}).row_count == 1


def test_a_pattern_neither_skips_a_column_nor_matches_a_total(read_csv):
    options = {"wide": "y[week]=s_*"}
    with pytest.raises(InputError, match="Two columns are called 's_8'"):
        read_csv("s_0,s_4,s_8,s_8\n1,2,3,4\n", ["y"], **options)
    with pytest.raises(InputError, match="matches 's_total'"):
        read_csv("s_0,s_4,s_total\n1,2,3\n", ["y"], **options)
    assert to_lists(read_csv("Trial,spring\ns_0,s_4\n1,2\n", ["y"], **options)) == {"y": [1, 2]}


def test_a_written_data_file_contains_no_formula_and_reads_back(read_csv):
    labels = ["=1+1", "@A1", "-f(1)", "+LPS", "-"]

    text = render_data(read_table(pd.DataFrame({"=a": labels})))

    assert text.splitlines() == ['" =a"', " =1+1", " @A1", " -f(1)", "+LPS", "-"]
    assert to_lists(read_csv(text, ["=a"])) == {"=a": labels}


def test_levels_with_decimal_commas_are_those_of_the_clean_file(read_csv):
    text = "id;dose;price\n10,5;10,5;1,000\n2,5;2,5;500\n"

    table = read_csv(text, ["id"], factors={"dose": [], "price": []})

    assert to_lists(table) == {
        "id": [10.5, 2.5],
        "dose": ["10.5", "2.5"],
        "price": ["1,000", "500"],
    }
    assert table.get_column("dose").levels == ("2.5", "10.5")


def test_a_misspelt_file_name_gets_a_suggestion(tmp_path):
    (tmp_path / "trial.csv").touch()

    with pytest.raises(InputError, match=r"Did you mean 'trial\.csv'"):
        read_table(tmp_path / "trail.csv")


def test_an_error_beyond_the_first_chunk_names_its_line(read_csv):
    prefix = 'Title\ny,note\n1,"a\nb"\n\n' + "".join(f"{i},\n" for i in range(600))
    with pytest.raises(InputError, match=r"'12O' in row 602 \(line 606\)"):
        read_csv(prefix + "12O,\n", ["y"])
    with pytest.raises(InputError, match="Line 606 has 3 cells"):
        read_csv(prefix + "1,2,3\n", ["y"])


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("y\n1\n\n2\nlost\n", {}, r"data.csv: Column 'y' has 'lost' in row 3 \(line 5\)"),
        ("y\n" + "0\n1\n" * 20 + "?\nn/a\nlost\n", {}, "'\\?' in row 41"),
        ("y\nleft\n#N/A\n", {}, "spreadsheet's error"),
        ("y\n1\n", {"sheet": "data"}, "no such option"),
        ("y\n1\n", {"encoding": "zlib"}, "no encoding"),
        ("who,y\nAl,1\nBo,3\nMean,2\nSD,1.4\n", {}, "'Mean' in row 3.*summary"),
        ("id,y\n1,1\n2,3\nSD,1.4\n", {}, "'SD' in row 3.*summary"),
        ("id,y\np1,1\np2,3\nMean (SD),2\n", {}, "row 3.*summary"),
        ("id,y\n1,1\n2,3\n3,7\n,11\n", {}, "'11' in its last row"),
        ("id,y\n1,1\n2,3\n3,7\n,3.666667\n", {}, "sum or the mean"),
        ("y\n01\n1\n2\n", {}, "'01' in row 1.*and also '1'"),
        ("y\tz\n848\t1\n1.101\t1\n", {}, "'1.101'.*decimals or thousands"),
        ("y;z\n848;1\n1,101;1\n", {}, "'1,101'.*decimals or thousands"),
        ("y\n₹5\nR$ 7\n", {}, "not a plain number"),
        ("y\n" + "".join(f"CHF {i}\n" for i in range(50)), {}, "not a plain number"),
        pytest.param("y,z\n1," + "a" * 200_000, {}, "line 2 has over", id="long cell"),
        ("y\n$1\n$2\n", {}, "not a plain number"),
        ("y\n2024-01-05\n2024-02-05\n", {}, "not a plain number"),
        ("y\n" + "".join(f"{i} kg\n" for i in range(50)), {}, "not a plain number"),
        ("y\n1_000\n2\n", {}, "not a plain number"),
        ('y,z\n"1,234",2\n', {}, "decimals or thousands"),
        ("y;z\n1.234;2\n", {}, "decimals or thousands"),
        ("y;z\n1.234;2\n0,5;2\n", {}, "decimal mark of this file is ','"),
        ("y,z\n1,5,2\n", {}, "Line 2 has 3 cells"),
        ("y,z\n1,2\n3\n", {}, "Line 3 has 1 cell,"),
        ('y,z\n1,"a\n2,b\n', {}, "quotation mark"),
        ("y,y\n1,2\n", {}, "Two columns"),
        ("Y;z\n1;2\n", {}, "Did you mean 'Y'"),
        ("\n", {}, "is empty"),
        ("y\né\n".encode("cp1252"), {}, "--encoding"),
        ("y\n1\n".encode("utf-16-le"), {}, "--encoding"),
        ("y\n1\n", {"encoding": "klingon"}, "no encoding"),
        ("y\nleft\nright\n", {"factors": {"y": ["rihgt", "left"]}}, "Did you mean 'right'"),
    ],
)
def test_ambiguous_input_is_rejected(read_csv, content, options, message):
    with pytest.raises(InputError, match=message):
        read_csv(content, ["y"], **options)


def test_a_frame_column_of_a_few_codes_stored_as_text_is_a_factor():
    table = read_table(pd.DataFrame({"diet": ["2", "10", "1", "2"]}))
    assert table.columns["diet"].levels == ("1", "2", "10")


def test_a_frame_keeps_its_level_order_and_its_missing_values():
    frame = pd.DataFrame(
        {
            "arm": pd.Categorical([2, None, 1], [2, 1]),
            "flag": pd.array([True, None, False]),
            "n": pd.array([1, None, 3], dtype="Int64"),
            "unread": [[], {}, 3],
        }
    )

    table = read_table(frame, ["arm", "flag", "n"])

    assert table.get_column("arm").levels == ("2", "1")
    expected = {"arm": ["2", None, "1"], "flag": ["TRUE", None, "FALSE"], "n": [1, None, 3]}
    assert to_lists(table) == expected


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (["1.5", "2", "lost"], "'lost' in row 3"),
        ([1.5, 2, "lost"], "neither all numbers nor all text"),
        (pd.to_datetime(["2024-01-01"]), "dates or times"),
    ],
)
def test_a_frame_column_of_an_ambiguous_type_is_rejected(column, message):
    with pytest.raises(InputError, match=message):
        read_table(pd.DataFrame({"y": column}))


def test_numbers_stored_as_text_are_read_as_numbers_on_request():
    frame = pd.DataFrame({"x": ["1,5", None, " 2"]})

    assert to_lists(read_table(frame, [], [], ReadOptions(numeric=["x"]))) == {"x": [1.5, None, 2]}


WIDE = "id,y_12,note,y_4,hand,back\n01,1,a,2,5,\n1,3,b,4,7,8\n"


def test_a_wide_sheet_is_stacked_in_the_order_of_the_patterns(read_csv):
    table = read_csv(WIDE, ["id", "row", "site", "y"], wide="site=hand, back", response="y")

    assert table.get_column("site").levels == ("hand", "back")
    assert to_lists(table) == {
        "id": ["01", "01", "1", "1"],
        "row": [1, 1, 2, 2],
        "site": ["hand", "back", "hand", "back"],
        "y": [5, None, 7, 8],
    }


def test_a_pattern_takes_the_times_from_the_names(read_csv):
    table = read_csv(WIDE, ["week", "score"], wide="score[week]=y_*")

    assert to_lists(table) == {"week": [12, 4, 12, 4], "score": [1, 2, 3, 4]}


@pytest.mark.parametrize(
    ("wide", "message"),
    [
        ("site", "which columns"),
        ("site=hand,back", "Name the stacked values"),
        ("y[site]=hand,bakc", "Did you mean 'back'"),
        ("y[site]=z*", "matches 'z"),
        ("y[note]=hand,back", "'note' already"),
        ("y[site]=hand,note", "contains labels"),
        ("y[site]=hand,,back", "commas between"),
    ],
)
def test_a_wide_sheet_that_cannot_be_stacked_is_rejected_with_the_cause(read_csv, wide, message):
    with pytest.raises(InputError, match=message):
        read_csv(WIDE, ["y"], wide=wide)
