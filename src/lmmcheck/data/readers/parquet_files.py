"""Parquet files, read by pyarrow."""

from base64 import b64decode
from pathlib import Path
from typing import Any

from lmmcheck.data.readers.base import RawTable, ReadRequest, translate_reader_errors
from lmmcheck.data.readers.dataframes import widen_single_precision
from lmmcheck.errors import InputError


def read_parquet_file(path: Path, request: ReadRequest) -> RawTable:
    try:
        from pyarrow.parquet import ParquetFile
    except ImportError:
        raise InputError("Parquet files need pyarrow. Run: pip install pyarrow") from None
    with translate_reader_errors("a Parquet"), ParquetFile(path) as file:
        header, row_count = file.schema_arrow.names, file.metadata.num_rows
        column_indices = request.find_columns(header, row_count)
        stored_names = {name: header[index] for name, index in column_indices.items()}
        table = file.read(list(stored_names.values()))
        categorical_names, columns = _find_categorical_columns(file), {}
        for name, stored_name in stored_names.items():
            series = widen_single_precision(table[stored_name].to_pandas(integer_object_nulls=True))
            columns[name] = (
                series.astype("category") if stored_name in categorical_names else series
            )
    return RawTable(columns, row_count)


def _find_categorical_columns(file: Any) -> set[str]:
    """Arrow restores only categoricals of text. The others are marked in the file's metadata."""
    import pyarrow as pa

    pandas_columns = (file.schema_arrow.pandas_metadata or {}).get("columns", ())
    names = {column["name"] for column in pandas_columns if column["pandas_type"] == "categorical"}
    if encoded_schema := (file.metadata.metadata or {}).get(b"ARROW:schema"):
        schema = pa.ipc.read_schema(pa.py_buffer(b64decode(encoded_schema)))
        names |= {field.name for field in schema if pa.types.is_dictionary(field.type)}
    return names
