"""The unit of storage: one method's results, or the true values, for a range of replicates."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmmcheck.study.replicates import Columns

DigestArray = NDArray[np.uint64]


@dataclass(frozen=True)
class Segment:
    start: int  # the index of the first replicate, from 0
    stop: int
    # The engine's last bits depend on the size of its batch. If the study ended inside the chunk
    # that a batched method fitted, this is the study's replicate count, and otherwise 0.
    truncated_at: int
    columns: Columns  # empty if the method was aborted before these replicates
    data_digests: DigestArray  # of each replicate's data set

    def slice_replicates(self, start: int, stop: int) -> "Segment":
        """Return the intersection with the replicates from `start` to `stop`."""
        start, stop = max(start, self.start), min(stop, self.stop)
        rows = slice(start - self.start, stop - self.start)
        columns = {name: values[rows] for name, values in self.columns.items()}
        return replace(
            self, start=start, stop=stop, columns=columns, data_digests=self.data_digests[rows]
        )


# Each with its method, or with None for the true values.
MethodSegments = Sequence[tuple[str | None, Segment]]


def concatenate_columns(blocks: Sequence[Columns]) -> dict[str, NDArray[Any]]:
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}


def join_segments(segments: Iterable[Segment], start: int, stop: int) -> Segment | None:
    """Join `segments`, which are sorted by start, or return None unless they cover the range."""
    slices, position = [], start
    for segment in segments:
        if segment.columns and segment.start <= position < min(segment.stop, stop):
            slices.append(segment.slice_replicates(position, stop))
            position = slices[-1].stop
    if position < stop:
        return None
    columns = concatenate_columns([segment.columns for segment in slices])
    data_digests = np.concatenate([segment.data_digests for segment in slices])
    return Segment(start, stop, slices[0].truncated_at, columns, data_digests)


def merge_ranges(ranges: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """Return the union of half-open ranges, as sorted disjoint ones."""
    merged: list[tuple[int, int]] = []
    for start, stop in sorted(ranges):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(stop, merged[-1][1])
        else:
            merged.append((start, stop))
    return merged
