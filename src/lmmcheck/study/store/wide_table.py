"""A store's segments side by side, with a row for each replicate."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmmcheck.data import format_key_path
from lmmcheck.study.chunks import MAX_CHUNK_SIZE
from lmmcheck.study.outcome import ScenarioValues
from lmmcheck.study.replicates import Columns
from lmmcheck.study.segment import merge_ranges
from lmmcheck.study.store.csv_layout import CsvLayout
from lmmcheck.study.store.database import SegmentDatabase

# The `failure` of a method that has no results for a replicate.
NOT_COMPUTED, ABORTED = "Not computed.", "Given up."


@dataclass(frozen=True)
class StoreContents:
    """What a store holds, as its metadata lists it."""

    method_keys: Mapping[str, str]
    contrast_keys: Sequence[str]
    truth_keys: Sequence[str]  # oldest first: adding a method adds one
    scenarios: Mapping[str, ScenarioValues]  # by key
    layout: CsvLayout

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, Any]) -> "StoreContents | None":
        if "contents" not in metadata:
            return None
        fields = metadata["contents"]
        return cls(**{**fields, "layout": CsvLayout(**fields["layout"])})

    @property
    def segment_keys(self) -> set[str]:
        return {*self.method_keys.values(), *self.truth_keys}


@dataclass(frozen=True)
class RowBlock:
    """Consecutive replicates of one scenario."""

    axis_values: Sequence[object]
    start: int
    columns: Columns

    @property
    def numbers(self) -> NDArray[np.intp]:
        """Of the replicates, from 1."""
        return self.start + 1 + np.arange(len(next(iter(self.columns.values()))))


class WideTable:
    """It has every replicate whose true values are stored."""

    def __init__(self, database: SegmentDatabase, contents: StoreContents) -> None:
        self._database, self._contents = database, contents
        self._block_ranges = [
            (scenario_key, block_start, min(block_start + MAX_CHUNK_SIZE, stop))
            for scenario_key in contents.scenarios
            for start, stop in self._list_replicate_ranges(scenario_key)
            for block_start in range(start, stop, MAX_CHUNK_SIZE)
        ]

    @property
    def block_count(self) -> int:
        return len(self._block_ranges)

    def iterate_blocks(self) -> Iterator[RowBlock]:
        for scenario_key, start, stop in self._block_ranges:
            axis_values = list(self._contents.scenarios[scenario_key].values())
            yield RowBlock(axis_values, start, self._read_columns(scenario_key, start, stop))

    def _list_replicate_ranges(self, scenario_key: str) -> list[tuple[int, int]]:
        return merge_ranges(
            (start, stop)
            for key in self._contents.truth_keys
            for start, stop, _ in self._database.list_ranges(key, scenario_key)
        )

    def _read_columns(self, scenario_key: str, start: int, stop: int) -> Columns:
        contents, layout, row_count = self._contents, self._contents.layout, stop - start
        columns: dict[str, NDArray[Any]] = {
            **{name: np.full(row_count, np.nan) for name in layout.numeric_names},
            **{name: np.zeros(row_count, bool) for name in layout.boolean_names},
            **{name: np.full(row_count, NOT_COMPUTED, object) for name in layout.text_names},
        }
        methods = {key: method for method, key in contents.method_keys.items()}
        for key in [*contents.truth_keys, *methods]:
            segments = self._database.read_segments(key, scenario_key, start, stop)
            # Where runs of several lengths overlap, the longest is written last.
            for segment in sorted(segments, key=lambda segment: segment.truncated_at or np.inf):
                overlap = segment.slice_replicates(start, stop)
                rows = slice(overlap.start - start, overlap.stop - start)
                for name, values in overlap.columns.items():
                    columns[name][rows] = values
                if not overlap.columns:
                    columns[format_key_path(methods[key], "failure")][rows] = ABORTED
        return columns
