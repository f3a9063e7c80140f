"""The reader of each file format, selected by the suffix of the path."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name

from lmmcheck.data.readers.base import RawTable, ReadRequest

ReadFunction = Callable[[Path, ReadRequest], RawTable]


@dataclass(frozen=True)
class FileReader:
    """`entry_point` is imported on first use, because the format libraries load slowly."""

    entry_point: str  # "module:function" in this package
    suffixes: Collection[str]
    supported_options: Collection[str]  # of "sheet" and "encoding"

    def read_file(self, path: Path, request: ReadRequest) -> RawTable:
        request.reject_unsupported_options(self.supported_options)
        function: ReadFunction = resolve_name(f"{__package__}.{self.entry_point}")
        return function(path, request)


_READERS = (
    FileReader("workbooks:read_workbook", {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}, {"sheet"}),
    FileReader("parquet_files:read_parquet_file", {".parquet", ".pq"}, ()),
    FileReader(
        "readstat_files:read_readstat_file",
        {".dta", ".sav", ".zsav", ".por", ".sas7bdat", ".xpt"},
        {"encoding"},
    ),
    FileReader("r_files:read_r_file", {".rds", ".rda", ".rdata"}, {"sheet", "encoding"}),
)
_DEFAULT_READER = FileReader("delimited:read_delimited_file", (), {"encoding"})


def get_file_reader(path: Path) -> FileReader:
    suffix = path.suffix.lower()
    return next((reader for reader in _READERS if suffix in reader.suffixes), _DEFAULT_READER)
