"""A data frame saved by R's saveRDS() or save(). Only the columns that are read are decoded."""

import bz2
import gzip
import lzma
from collections.abc import Callable
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lmmcheck.data.factor_contrasts import build_contrast_matrix, build_named_contrasts
from lmmcheck.data.readers.base import (
    DEFAULT_ENCODING,
    RawTable,
    ReadRequest,
    translate_reader_errors,
)
from lmmcheck.data.readers.dataframes import convert_series
from lmmcheck.data.readers.date_formats import convert_r_dates, convert_r_times
from lmmcheck.data.readers.r_serialization import RObject, RType, parse_r_objects
from lmmcheck.data.table import ContrastMatrix, Factor
from lmmcheck.errors import InputError
from lmmcheck.size_limits import MAX_DATA_FILE_BYTES

_NUMBER_TYPES = (RType.LOGICAL, RType.INTEGER, RType.DOUBLE)
# The compression formats of save(), by magic number.
_OPENERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZ": bz2.open,
    b"\xfd7": lzma.open,
}
_ZSTD_MAGIC_NUMBER = b"\x28\xb5\x2f\xfd"


def read_r_file(path: Path, request: ReadRequest) -> RawTable:
    with translate_reader_errors("an R"):
        encoding = None if request.encoding == DEFAULT_ENCODING else request.encoding
        objects = parse_r_objects(_decompress_file(path), encoding)
        frames = {
            name or path.stem: value
            for name, value in objects.items()
            if value.has_class("data.frame")
        }
        headers = {name: frame.get_attribute("names") for name, frame in frames.items()}
        frame_name = request.select_sheet("data frame", headers)
        frame = frames[frame_name]
        row_count = _count_rows(frame)
        columns, value_labels, factors = {}, {}, {}
        for name, column_index in request.find_columns(headers[frame_name], row_count).items():
            column = frame.values[column_index]
            with request.handle_column_errors(name):
                series = _convert_column(column, row_count)
                if column.has_class("factor"):
                    factors[name] = _build_factor(name, series, column)
                columns[name], value_labels[name] = series, _get_value_labels(column)
    return RawTable(
        columns, row_count, value_labels=value_labels, factors=factors, has_literal_text=True
    )


def _decompress_file(path: Path) -> bytes:
    with path.open("rb") as file:
        magic_number = file.read(4)
    if magic_number == _ZSTD_MAGIC_NUMBER:
        raise InputError(
            "It is compressed with zstd, which lmmcheck does not read. Save it again in R with "
            'compress = "gzip", "bzip2" or "xz".'
        )
    content = BytesIO()
    with _OPENERS.get(magic_number[:2], open)(path, "rb") as file:
        while chunk := file.read(2**24):
            content.write(chunk)
            if content.tell() > MAX_DATA_FILE_BYTES:
                raise InputError(
                    f"Uncompressed, it has over {MAX_DATA_FILE_BYTES:,} bytes. Save only the "
                    "columns of the model, with saveRDS()."
                )
    return content.getvalue()


def _count_rows(frame: RObject) -> int:
    """R stores the row names 1 to n as NA and ±n."""
    row_names = frame.attributes["row.names"]
    if row_names.type in _NUMBER_TYPES and row_names.length == 2 and np.isnan(row_names.values[0]):
        return abs(int(row_names.values[1]))
    return row_names.length


def _convert_column(column: RObject, row_count: int) -> "pd.Series[Any]":
    """A matrix of one column, which scale() returns, counts as a vector."""
    if column.type == RType.ALTREP:
        raise InputError(
            "A package stores it in a representation that only R reads. Save the data again with "
            "saveRDS(data, file, version = 2)."
        )
    if column.type not in (*_NUMBER_TYPES, RType.CHARACTER) or column.length != row_count:
        raise InputError(
            "It is a list, a matrix, POSIXlt, complex or raw. In R, make it a vector of numbers, "
            "text or dates."
        )
    values = column.values
    if column.has_class("factor"):
        # addNA() makes NA a level, and R's models keep its rows.
        levels = ["NA" if level is None else level for level in column.get_attribute("levels")]
        if len(set(levels)) < len(levels):
            raise InputError("It has two levels with the same label. Rename one.")
        codes = np.nan_to_num(values).astype(np.intp) - 1
        is_ordered = column.has_class("ordered")
        return pd.Series(pd.Categorical.from_codes(codes, pd.Index(levels), ordered=is_ordered))
    if column.has_class("Date"):
        return convert_r_dates(values)
    if column.has_class("POSIXct"):
        return convert_r_times(values, (column.get_attribute("tzone") or [""])[0])
    if column.has_class("integer64"):  # Its bits are stored in a double, with the minimum for NA.
        integers = values.view(np.int64)
        return pd.Series(pd.arrays.IntegerArray(integers, integers == np.iinfo(np.int64).min))
    dtypes = {RType.LOGICAL: "boolean", RType.INTEGER: "Int64", RType.DOUBLE: "float64"}
    series = pd.Series(values, dtype=dtypes.get(RType(column.type), "object"))
    # The package haven stores SPSS's declared missing values, and value labels, in attributes.
    is_missing = series.isin(column.get_attribute("na_values"))
    if limits := column.get_attribute("na_range"):
        is_missing |= series.astype(float).between(*limits)
    return series.mask(is_missing)


def _build_factor(name: str, series: "pd.Series[Any]", column: RObject) -> Factor:
    factor = convert_series(name, series)
    assert isinstance(factor, Factor)
    attribute = column.attributes.get("contrasts")
    contrasts = None if attribute is None else _convert_contrasts(attribute, factor.levels)
    is_ordered = column.has_class("ordered")
    return replace(factor, is_ordered=is_ordered, contrasts=contrasts, is_r_factor=True)


def _convert_contrasts(attribute: RObject, levels: tuple[str, ...]) -> ContrastMatrix:
    if attribute.type == RType.CHARACTER:
        return build_named_contrasts(attribute.values[0], levels)
    if attribute.type not in _NUMBER_TYPES or attribute.get_attribute("dim")[:1] != [len(levels)]:
        raise InputError(
            "Its contrasts are not a dense matrix with one row a level. Set them again in R, as "
            "in contrasts(f) <- as.matrix(contrasts(f))."
        )
    dimnames = attribute.get_attribute("dimnames")
    matrix = attribute.values.reshape(-1, len(levels)).T
    names = list(dimnames[1].values) if dimnames else []
    # `contrasts<-` completes a matrix that has too few columns with unnamed ones. R's models then
    # repeat a coefficient name, which is not allowed here.
    if names.count("") > 1:
        names = [name or str(index + 1) for index, name in enumerate(names)]
    return build_contrast_matrix(matrix, names)


def _get_value_labels(column: RObject) -> dict[Any, str]:
    if not column.has_class("haven_labelled", "labelled") or "labels" not in column.attributes:
        return {}
    labels = column.attributes["labels"]
    return dict(zip(labels.values, labels.get_attribute("names"), strict=True))
