"""Files that R itself saved, against the values that R prints for them."""

import shutil
import subprocess

import numpy as np
import pytest

from lmmcheck.data import ReadOptions, read_as_labels, read_table
from lmmcheck.errors import InputError
from table_lists import to_lists

SCRIPT = r"""
wrap <- function(x) .Internal(wrap_meta(x, 0L, 0L))
d <- data.frame(
  down = 4:1, up = -1:2, long = 3000000003:3000000000, sorted = sort(c(2.5, 1, 4, 3)),
  id = as.character(c(7L, NA, 100000L, 7L)), countdown = as.character(4:1),
  dose = as.character(c(0.1 + 0.2, 1e5, NA, 1 / 3)), flag = wrap(c(TRUE, NA, FALSE, TRUE)),
  text = wrap(c("a b?\\\"", NA, "\u00e9", iconv("\u00f1", "UTF-8", "latin1"))),
  day = as.Date("2021-10-14") + c(83, 0, NA, 0.5), numbered_day = structure(1:4, class = "Date"),
  midnight = as.POSIXct("2021-10-14", tz = "Asia/Tokyo") + 86400 * c(0, 1, NA, 0),
  clock = as.POSIXct("2021-03-28 01:00", tz = "Europe/Berlin") + 3600 * c(0, 1, NA, 0),
  blank = c("", "a", NA, "a"),
  plain = gl(4, 1), rank = ordered(c("b", "a", "a", "c"), c("c", "b", "a", "unused")),
  named = C(gl(4, 1), sum), reduced = C(gl(4, 1), contr.helmert, 2), custom = gl(4, 1),
  unknown = structure(gl(4, 1), contrasts = "contr.mine"), bytes = as.raw(1:4)
)
contrasts(d$custom, 1) <- cbind(trend = c(-3L, -1L, 1L, 3L))
d$completed <- gl(4, 1); contrasts(d$completed) <- cbind(trend = c(-3, -1, 1, 3))
d$offset <- .POSIXct(1:4, "UTC+05:00"); d$digits <- .Date(20211014 + 0:3)
options(scipen = 9, OutDec = ","); d$formatted <- as.character(c(1e5, 0.5, 1e-5, 1e20))
saveRDS(d, "default.rds"); saveRDS(d, "text.rds", ascii = TRUE)
writeBin(serialize(d, NULL, xdr = FALSE), "native.rds")
saveRDS(d, "version2.rds", version = 2)

unforced <- (function(x) environment())(stop()); forced <- (function(x) {x; environment()})(1 + 1)
compiled <- compiler::cmpfun(function(x) if (x > 0) c(x, x) else function(y) y ~ x)
others <- list(lm, sum, 1i, .BaseNamespaceEnv, getClass("numeric"), new("externalptr"))
for (index in 1:1500) assign(paste0("a", index), index)
save.image("workspace.RData"); save.image("text.RData", ascii = TRUE)

long <- reformulate(paste0("x", 1:2000)); save(d, long, file = "nested.RData")

legacy <- data.frame(y = 1:2, site = c("caf\xe9", "bar")); saveRDS(legacy, "legacy.rds")
"""
EXPECTED = {
    "down": [4, 3, 2, 1],
    "up": [-1, 0, 1, 2],
    "long": [3000000003, 3000000002, 3000000001, 3000000000],
    "sorted": [1, 2.5, 3, 4],
    "id": ["7", None, "100000", "7"],
    "countdown": ["4", "3", "2", "1"],
    "dose": ["0.3", "1e+05", None, "0.333333333333333"],
    "formatted": ["100000", "0,5", "0,00001", "1e+20"],
    "blank": ["", "a", None, "a"],
    "flag": ["TRUE", None, "FALSE", "TRUE"],
    "text": ['a b?\\"', None, "é", "ñ"],
    "day": ["2022-01-05", "2021-10-14", None, "2021-10-14"],
    "numbered_day": ["1970-01-02", "1970-01-03", "1970-01-04", "1970-01-05"],
    "midnight": ["2021-10-14", "2021-10-15", None, "2021-10-14"],
    "clock": ["2021-03-28 01:00:00", "2021-03-28 03:00:00", None, "2021-03-28 01:00:00"],
}
LABELS = ["dose", "formatted", "day", "numbered_day", "midnight", "clock"]
FILE_NAMES = [
    *(f"{stem}.rds" for stem in ("default", "text", "native", "version2")),
    *("workspace.RData", "text.RData"),
]


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    if not shutil.which("Rscript"):
        pytest.skip("R is not installed")
    directory = tmp_path_factory.mktemp("r")
    subprocess.run(["Rscript", "-"], input=SCRIPT, text=True, cwd=directory, check=True)
    return directory


@pytest.mark.parametrize("file_name", FILE_NAMES)
def test_every_representation_gives_the_values_that_r_prints(directory, file_name):
    assert to_lists(read_table(directory / file_name, EXPECTED, LABELS)) == EXPECTED


@pytest.mark.parametrize("labels", [[], ["id"]])
def test_digits_in_a_character_vector_sort_as_text(directory, labels):
    table = read_table(directory / "default.rds", ["id"], labels)

    assert table.get_column("id").levels == ("100000", "7")


def test_a_factor_keeps_its_order_and_its_contrasts(directory):
    names = ["plain", "rank", "named", "reduced", "custom"]
    columns = read_table(directory / "default.rds", names).columns
    default, rank, named, reduced, custom = (columns[name] for name in names)

    assert (default.is_r_factor, default.is_ordered, default.contrasts) == (True, False, None)
    assert (rank.is_ordered, rank.levels) == (True, ("c", "b", "a", "unused"))
    np.testing.assert_array_equal(named.contrasts.rows, [*np.eye(3), [-1, -1, -1]])
    assert reduced.contrasts.rows == ((-1, -1), (1, -1), (0, 2), (0, 0))
    assert reduced.contrasts.column_names == ("1", "2")
    assert custom.contrasts.rows == ((-3,), (-1,), (1,), (3,))
    assert custom.contrasts.column_names == ("trend",)


def test_the_unnamed_contrasts_that_r_adds_are_numbered(directory):
    contrasts = (
        read_table(directory / "default.rds", ["completed"]).get_column("completed").contrasts
    )

    assert contrasts.column_names == ("trend", "2", "3")


@pytest.mark.parametrize(("levels", "is_coding_retained"), [([], True), (["1"], False)])
def test_listed_levels_select_treatment_contrasts(directory, levels, is_coding_retained):
    options = ReadOptions({"named": levels, "rank": ["c"] if levels else []})
    table = read_table(directory / "default.rds", [], read_options=options)

    assert (table.get_column("named").contrasts is not None) == is_coding_retained
    assert table.get_column("rank").is_ordered == is_coding_retained


@pytest.mark.parametrize(
    ("name", "message"),
    [("unknown", "contr.mine"), ("bytes", "raw"), ("offset", "IANA"), ("digits", "20211014")],
)
def test_an_unreadable_column_is_an_error_only_if_it_is_used(directory, name, message):
    assert "down" in read_as_labels(directory / "default.rds", [], ReadOptions()).columns
    with pytest.raises(InputError, match=f"Column '{name}'.*{message}"):
        read_table(directory / "default.rds", [name])


def test_the_encoding_option_overrides_the_encoding_of_the_file(directory):
    path = directory / "legacy.rds"

    assert to_lists(read_table(path, ["y"])) == {"y": [1, 2]}
    table = read_table(path, ["site"], read_options=ReadOptions(encoding="cp1252"))
    assert to_lists(table) == {"site": ["café", "bar"]}
    with pytest.raises(InputError, match="--encoding"):
        read_table(path, ["site"])


@pytest.mark.parametrize("file_name", ["native.rds", "text.rds"])
def test_a_truncated_file_is_rejected(directory, tmp_path, file_name):
    content = (directory / file_name).read_bytes()
    for length in range(10, len(content), 97):
        (tmp_path / "a.rds").write_bytes(content[:length])
        with pytest.raises(InputError, match="truncated"):
            read_table(tmp_path / "a.rds", ["down"])


def test_a_deeply_nested_object_is_named_as_the_cause(directory):
    with pytest.raises(InputError, match=r"nested.*saveRDS"):
        read_table(directory / "nested.RData", ["down"])


def test_zstd_compression_is_named_with_the_alternatives(tmp_path):
    (tmp_path / "a.rds").write_bytes(bytes.fromhex("28b52ffd200109000001"))

    with pytest.raises(InputError, match=r"zstd.*gzip"):
        read_table(tmp_path / "a.rds", ["y"])
