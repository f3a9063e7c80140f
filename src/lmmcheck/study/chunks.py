"""A scenario's replicates, drawn and fitted a chunk at a time.

A chunk's data depend only on the seed, the scenario and the chunk's index.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from lmmcheck.data import Table
from lmmcheck.generation import (
    DataProcess,
    GeneratedBatch,
    ObservedBatch,
    Scenario,
    get_column_array,
)
from lmmcheck.study.config.study import Study
from lmmcheck.study.pipelines import build_method_pipeline, build_pipeline, run_method
from lmmcheck.study.replicates import Columns, Replicates
from lmmcheck.study.segment import DigestArray, Segment

MAX_CHUNK_SIZE = 2000
# A backend or a function fits one data set at a time, and could take minutes over a chunk.
SLOW_SEGMENT_SIZE = 20
# `generate` is called for an entire chunk, however few replicates the study has.
_MAX_GENERATED_CHUNK_SIZE = 100
_DIGEST_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # odd, so multiplying by it loses no bit


def compute_chunk_size(process: DataProcess) -> int:
    """Enough replicates to amortise the fixed cost of a fit, and few enough to fit the CPU cache.

    Changing this rule changes the numbers that a seed gives.
    """
    table = process.probe_batch.table
    drawn_column_count = sum(len(get_column_array(column)) > 1 for column in table.columns.values())
    cell_count = 640_000 if process.is_design_shared else 1_500_000 // max(drawn_column_count, 3)
    return min(max(cell_count // table.row_count, 1), MAX_CHUNK_SIZE)


def select_slow_methods(study: Study) -> frozenset[str]:
    return frozenset(
        name for name in study.methods if not build_method_pipeline(study, name).is_batched
    )


class ScenarioData:
    def __init__(self, study: Study, scenario: Scenario) -> None:
        self.study, self.scenario = study, scenario
        self.process = DataProcess(study, scenario)
        self.chunk_size = compute_chunk_size(self.process)
        if study.generate:
            self.chunk_size = min(self.chunk_size, _MAX_GENERATED_CHUNK_SIZE)

    def draw_chunk(self, chunk_index: int) -> GeneratedBatch:
        generator = self.scenario.create_stream(self.study.seed, chunk_index)
        return self.process.draw_batch(self.chunk_size, generator)

    def draw_replicate(self, replicate_index: int) -> ObservedBatch:
        chunk_index, position = divmod(replicate_index, self.chunk_size)
        return self.draw_chunk(chunk_index).get_replicate(position)


@dataclass
class _DrawnChunk:
    """The latest chunk, which the segments of slow methods share."""

    index: int
    batch: GeneratedBatch
    data_digests: DigestArray
    data_by_count: dict[int, ObservedBatch] = field(default_factory=dict)  # the first replicates
    # By method and batch size. The method None stands for the true values.
    columns: dict[tuple[str | None, int], Columns] = field(default_factory=dict)


class ScenarioRun(ScenarioData):
    def __init__(self, study: Study, scenario: Scenario, *, with_digests: bool = False) -> None:
        super().__init__(study, scenario)
        self._pipelines = {name: build_pipeline(self.process, name) for name in study.methods}
        self._with_digests = with_digests
        self._chunk: _DrawnChunk | None = None

    def fit_chunk(self, chunk_index: int, methods: Iterable[str]) -> Replicates:
        batch = self.draw_chunk(chunk_index)
        count = min(self.chunk_size, self.study.replicates - chunk_index * self.chunk_size)
        fits = self._fit_methods(batch.slice_replicates(0, count), methods).methods
        return Replicates(fits, self._compute_truths(batch, count).truths)

    def compute_segment(
        self, method: str | None, start: int, stop: int, truncated_at: int
    ) -> Segment:
        """Compute `method`, or for None the true values, on a range of replicates in one chunk.

        A batched method fits the entire chunk, or up to `truncated_at`, so that its last bits do
        not depend on whether a slow method divides the work.
        """
        chunk, alphas = self._get_chunk(start // self.chunk_size), self.study.alphas
        offset = chunk.index * self.chunk_size
        if method is not None and not self._pipelines[method].is_batched:
            data = chunk.batch.slice_replicates(start - offset, stop - offset)
            columns = self._fit_methods(data, [method]).to_columns(alphas)
            return Segment(
                start, stop, 0, columns, chunk.data_digests[start - offset : stop - offset]
            )
        if method is None:
            truncated_at = 0
        count = truncated_at - offset if truncated_at else self.chunk_size
        if (method, count) not in chunk.columns:
            if method is None:
                replicates = self._compute_truths(chunk.batch, count)
            else:
                if count not in chunk.data_by_count:
                    chunk.data_by_count[count] = chunk.batch.slice_replicates(0, count)
                replicates = self._fit_methods(chunk.data_by_count[count], [method])
            chunk.columns[method, count] = replicates.to_columns(alphas)
        columns = chunk.columns[method, count]
        segment = Segment(offset, offset + count, truncated_at, columns, chunk.data_digests)
        return segment.slice_replicates(start, stop)

    def _get_chunk(self, chunk_index: int) -> _DrawnChunk:
        if self._chunk is None or self._chunk.index != chunk_index:
            self._chunk = None  # Free its memory before the next is drawn.
            batch = self.draw_chunk(chunk_index)
            data_digests = np.full(self.chunk_size, self.chunk_size, np.uint64)
            if self._with_digests:
                data_digests = self._update_digests(data_digests, batch.table)
            self._chunk = _DrawnChunk(chunk_index, batch, data_digests)
        return self._chunk

    def _update_digests(self, digests: DigestArray, table: Table) -> DigestArray:
        """Add a linear hash, modulo 2⁶⁴, of the bits of each replicate's columns.

        A pilot file's columns are omitted, since only those that the methods read are loaded.
        """
        pilot_names = self.study.pilot.table.columns.keys() if self.study.pilot else set()
        names = sorted(table.columns.keys() - pilot_names)
        weights = np.random.SFC64(0).random_raw(table.row_count) | np.uint64(1)
        for values in [table.row_mask, *(get_column_array(table.columns[name]) for name in names)]:
            bits = values.astype(float, copy=False).view(np.uint64)
            row_hashes = np.einsum("ij,j->i", bits, weights[: bits.shape[1]])
            digests = digests * _DIGEST_MULTIPLIER + row_hashes
        return digests

    def _compute_truths(self, batch: GeneratedBatch, count: int) -> Replicates:
        truths = {
            name: np.broadcast_to(values[:count], (count, values.shape[1]))
            for name, values in self.process.compute_true_values(batch).items()
        }
        return Replicates({}, truths)

    def _fit_methods(self, data: ObservedBatch, methods: Iterable[str]) -> Replicates:
        return Replicates({name: run_method(self._pipelines[name], data) for name in methods}, {})
