"""Stata, SPSS and SAS files, read by pyreadstat."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyreadstat

from lmmcheck.data.readers.base import (
    DEFAULT_ENCODING,
    RawTable,
    ReadRequest,
    ValueLabels,
    check_table_size,
    translate_reader_errors,
)
from lmmcheck.data.readers.dataframes import widen_single_precision
from lmmcheck.data.readers.date_formats import (
    SAS_FORMATS,
    SPSS_FORMATS,
    STATA_FORMATS,
    TimeEncoding,
    find_time_encoding,
)
from lmmcheck.size_limits import MAX_ROW_COUNT


@dataclass(frozen=True)
class _FileFormat:
    description: str
    function_name: str  # in pyreadstat
    date_formats: Mapping[str, TimeEncoding]
    has_single_precision: bool = False
    has_label_catalog: bool = False  # The value labels are in a second file.


_FORMATS = {
    ".dta": _FileFormat("a Stata", "read_dta", STATA_FORMATS, has_single_precision=True),
    ".sav": _FileFormat("an SPSS", "read_sav", SPSS_FORMATS),
    ".zsav": _FileFormat("an SPSS", "read_sav", SPSS_FORMATS),
    ".por": _FileFormat("an SPSS", "read_por", SPSS_FORMATS),
    ".sas7bdat": _FileFormat("a SAS", "read_sas7bdat", SAS_FORMATS, has_label_catalog=True),
    ".xpt": _FileFormat("a SAS", "read_xport", SAS_FORMATS, has_label_catalog=True),
}
# The names of SAS's built-in formats for numbers and text, which no catalog defines.
_SAS_BUILTIN_FORMAT = re.compile(
    r"\$?(F|CHAR|HEX|UPCASE|QUOTE)?|BEST[DX]?|[DEZ]|(COMMA|DOLLAR|EURO)X?|NUMX|PERCENTN?|PVALUE"
    r"|NEGPAREN|FRACT|NL(NUM|PCT|MNY|BEST)[A-Z]*"
)


def read_readstat_file(path: Path, request: ReadRequest) -> RawTable:
    """ReadStat converts special and user-defined missing values to NaN."""
    file_format = _FORMATS[path.suffix.lower()]
    reader = getattr(pyreadstat, file_format.function_name)
    options = {} if request.encoding == DEFAULT_ENCODING else {"encoding": request.encoding}
    with translate_reader_errors(file_format.description):
        metadata = reader(path, metadataonly=True, **options)[1]
        header = metadata.column_names
        column_indices = request.find_columns(header, metadata.number_rows or 0)
        stored_names = {name: header[index] for name, index in column_indices.items()}
        frame = reader(
            path,
            usecols=[*stored_names.values()] or header[:1],
            row_limit=MAX_ROW_COUNT + 1,  # Some formats do not store their row count.
            disable_datetime_conversion=True,  # It supports only some date formats.
            **options,
        )[0]
    check_table_size(len(frame), len(header))
    columns, label_set_names = {}, {}
    for name, stored_name in stored_names.items():
        series, display_format = frame[stored_name], metadata.original_variable_types[stored_name]
        stored_type = metadata.readstat_variable_types[stored_name]
        time_encoding = find_time_encoding(display_format or "", file_format.date_formats)
        if time_encoding and stored_type != "string":
            with request.handle_column_errors(name):
                columns[name] = time_encoding.convert_numbers(
                    series.to_numpy(np.float64, na_value=np.nan)
                )
            continue
        is_single = file_format.has_single_precision and stored_type == "float"
        columns[name] = widen_single_precision(series.astype(np.float32) if is_single else series)
        if label_set_name := metadata.variable_to_label.get(stored_name):
            label_set_names[name] = label_set_name
    if file_format.has_label_catalog:
        labels, errors = _read_sas_labels(path, label_set_names, options)
        errors = {name: error for name, error in errors.items() if request.is_required(name)}
        return RawTable(columns, len(frame), value_labels=labels, value_label_errors=errors)
    labels = {name: metadata.value_labels.get(key, {}) for name, key in label_set_names.items()}
    return RawTable(columns, len(frame), value_labels=labels)


def _read_sas_labels(
    path: Path, formats: Mapping[str, str], options: Mapping[str, Any]
) -> tuple[dict[str, ValueLabels], dict[str, str]]:
    """Return value labels from a catalog file next to `path`, and error messages, by column."""
    format_names = {name: _normalize_format_name(text) for name, text in formats.items()}
    unresolved = {
        name: key for name, key in format_names.items() if not _SAS_BUILTIN_FORMAT.fullmatch(key)
    }
    labels: dict[str, ValueLabels] = {}
    for catalog_path in (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")):
        if not unresolved or not catalog_path.is_file():
            continue
        try:
            label_sets = pyreadstat.read_sas7bcat(catalog_path, **options)[1].value_labels
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
            cause = f"but its catalog {catalog_path.name!r} cannot be read: {error}"
            return labels, {
                name: f"has the format {key}, {cause}" for name, key in unresolved.items()
            }
        label_sets = {_normalize_format_name(key): value for key, value in label_sets.items()}
        labels |= {name: label_sets[key] for name, key in unresolved.items() if key in label_sets}
        unresolved = {name: key for name, key in unresolved.items() if name not in labels}
    return labels, {}


def _normalize_format_name(text: str) -> str:
    """Strip the width and decimals, as in ARM8.2. No format name ends in a digit."""
    return text.strip().rstrip("0123456789.").upper()
