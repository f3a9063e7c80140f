"""`lmmcheck.estimates`: the stored replicates of a study, as one long table."""

import json
import logging
import os
import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lmmcheck.errors import InputError, StorageError, format_value
from lmmcheck.model import Estimates
from lmmcheck.study.replicates import Columns
from lmmcheck.study.segment import concatenate_columns
from lmmcheck.study.store.archive import STORE_DIRECTORY_NAME, is_store_directory
from lmmcheck.study.store.csv_layout import CsvLayout
from lmmcheck.study.store.database import DATABASE_NAME, SegmentDatabase
from lmmcheck.study.store.legacy_store import read_legacy_store
from lmmcheck.study.store.wide_table import NOT_COMPUTED, RowBlock, StoreContents, WideTable

_FIELD_PATTERN = re.compile(r"(.+)\.(estimate|se|df|p|(?:lower|upper)_[-+.e\d]+)")
_NUMERIC_NAMES = ("truth", "estimate", "se", "df", "p", "lower", "upper")

_logger = logging.getLogger("lmmcheck")


def estimates(folder: str | os.PathLike[str], alpha: float = 0.05) -> pd.DataFrame:
    """Read the replicates that `simulate` stored, even while it is running.

    Parameters
    ----------
    folder : str or path
        The output directory of a study, or one of the `replicates-KEY` archives inside it.
    alpha : float, default 0.05
        `lower` and `upper` are the limits of the 100(1 − `alpha`)% interval.

    Returns
    -------
    pandas.DataFrame
        One row for each scenario, method, contrast and replicate. The columns are
        `scenario.NAME`, `replicate`, `method`, `contrast`, `truth`, `estimate`, `se`, `df`, `p`,
        `lower`, `upper`, `singular` and `failure`.

    Raises
    ------
    InputError
        If `folder` holds no replicates, or a method's limits were not stored at `alpha`.
    StorageError
        If the store cannot be read.
    """
    if not (isinstance(alpha, float) and 0 < alpha < 1):
        raise InputError(f"alpha: Found {format_value(alpha)}. Write a number between 0 and 1.")
    layout, blocks = _read_store(folder)
    scenarios = [
        (axis_values, list(scenario_blocks))
        for axis_values, scenario_blocks in groupby(blocks, lambda block: block.axis_values)
    ]
    axes = {
        name: _parse_axis([str(axis_values[index]) for axis_values, _ in scenarios])
        for index, name in enumerate(layout.axis_names)
    }
    frames: list[pd.DataFrame] = []
    for index, (_, scenario_blocks) in enumerate(scenarios):
        columns = concatenate_columns([block.columns for block in scenario_blocks])
        identifiers: dict[str, Any] = {name: values[index] for name, values in axes.items()}
        identifiers["replicate"] = np.concatenate([block.numbers for block in scenario_blocks])
        for fields in _iterate_contrast_fields(layout, columns, alpha):
            frame = pd.DataFrame({**identifiers, **fields})
            frames.append(frame[fields["failure"] != NOT_COMPUTED])
    return pd.concat(frames, ignore_index=True)


def _read_store(folder: object) -> tuple[CsvLayout, list[RowBlock]]:
    if not isinstance(folder, str | os.PathLike):
        raise InputError(
            f"folder: Found {type(folder).__name__}. Give the output directory of a study, such "
            "as 'results/skin'."
        )
    path = Path(folder).expanduser()
    for directory in filter(is_store_directory, [path / STORE_DIRECTORY_NAME, path]):
        is_database = (directory / DATABASE_NAME).exists()
        try:
            stored = _read_database(directory) if is_database else read_legacy_store(directory)
        except (OSError, sqlite3.Error) as error:
            raise StorageError(f"Cannot read the store {str(directory)!r}: {error}.") from None
        if stored:
            layout, blocks, is_damaged = stored
            if is_damaged:
                _logger.warning("Some replicates in %r are damaged, and omitted.", str(directory))
            if blocks:
                return layout, blocks
    raise InputError(
        f"{os.fspath(folder)!r} holds no stored replicates. Give the directory that simulate "
        "wrote, such as 'results/skin'. From Python it writes one only if given out=."
    )


def _read_database(directory: Path) -> tuple[CsvLayout, list[RowBlock], bool] | None:
    with closing(SegmentDatabase(directory / DATABASE_NAME)) as database:
        contents = StoreContents.from_metadata(database.read_metadata())
        if contents is None:
            raise StorageError(
                f"{str(database.path)!r} is damaged, or was written by a later version of lmmcheck."
            )
        blocks = list(WideTable(database, contents).iterate_blocks())
        return contents.layout, blocks, database.is_damaged


def _iterate_contrast_fields(
    layout: CsvLayout, columns: Columns, alpha: float
) -> Iterator[dict[str, Any]]:
    """Yield the long table's columns for each method and contrast."""
    for method in (name.removesuffix(".failure") for name in layout.text_names):
        fields_by_contrast: dict[str, dict[str, Any]] = defaultdict(dict)
        for name in (name for name in layout.numeric_names if name.startswith(f"{method}.")):
            if match := _FIELD_PATTERN.fullmatch(name, len(method) + 1):
                fields_by_contrast[match[1]][match[2]] = columns[name]
        for contrast, stored_fields in fields_by_contrast.items():
            fields = _complete_fields(stored_fields, alpha)
            fields["truth"] = columns.get(f"{contrast}.truth", np.nan)
            yield {
                "method": _unquote_key(method),
                "contrast": _unquote_key(contrast),
                **{name: fields.get(name, np.nan) for name in _NUMERIC_NAMES},
                **{name: columns[f"{method}.{name}"] for name in ("singular", "failure")},
            }


def _complete_fields(fields: dict[str, Any], alpha: float) -> dict[str, Any]:
    """Add the t interval and test, which are not stored since they follow from the other fields."""
    stored_alphas = [name.removeprefix("lower_") for name in fields if name.startswith("lower_")]
    if stored_alphas:
        if str(alpha) not in stored_alphas:
            raise InputError(
                f"alpha: Found {alpha}, but limits are stored only at {', '.join(stored_alphas)}."
            )
        return {**fields, "lower": fields[f"lower_{alpha}"], "upper": fields[f"upper_{alpha}"]}
    if "se" not in fields:
        return fields
    t_estimates = Estimates.from_fields(fields)
    lower, upper = t_estimates.compute_interval([alpha])
    return {
        **fields,
        "lower": lower[:, 0],
        "upper": upper[:, 0],
        "p": t_estimates.compute_p_value(),
    }


def _unquote_key(key: str) -> str:
    return str(json.loads(key)) if key.startswith('"') else key


def _parse_axis(cells: list[str]) -> Sequence[float | str]:
    """Return numbers only if all of `cells` are."""
    with suppress(ValueError):
        return [int(cell) if cell.lstrip("-").isdigit() else float(cell) for cell in cells]
    return cells
