"""What a worker does: it computes what is not stored of a work unit, which is a chunk or less."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from uuid import UUID, uuid4

from lmmcheck.exact import ExactMeasures, compute_exact_measures
from lmmcheck.generation import Scenario
from lmmcheck.study.chunks import SLOW_SEGMENT_SIZE, ScenarioRun
from lmmcheck.study.config.study import Study
from lmmcheck.study.measures.accumulators import MeasureAccumulator
from lmmcheck.study.repeated_draws import (
    GeneratorProbe,
    compute_result_digests,
    probe_generator,
    reject_constant_results,
)
from lmmcheck.study.replicates import Columns, Replicates
from lmmcheck.study.segment import (
    MethodSegments,
    Segment,
    concatenate_columns,
    join_segments,
)

# A method that has failed on this many replicates, and fitted none, is aborted.
MAX_FAILURES_BEFORE_ABORT = 100


class DataMismatchError(Exception):
    """The segments of a work unit were computed from different data, and cannot be paired."""


@dataclass(frozen=True)
class ScenarioJob:
    """Copies that are sent to a worker compare equal, so it prepares the scenario only once."""

    study: Study = field(compare=False)
    scenario: Scenario = field(compare=False)
    slow_methods: frozenset[str] = field(compare=False)  # they fit one data set at a time
    is_stored: bool = field(compare=False)
    probe_scenario: Scenario = field(compare=False)  # the same in every job of a study
    identity: UUID = field(default_factory=uuid4)


@dataclass(frozen=True)
class WorkUnit:
    start: int
    stop: int
    truncated_at: int  # as in `Segment`
    starts_chunk: bool
    ends_chunk: bool


@dataclass(frozen=True)
class WorkUnitResult:
    unit: WorkUnit
    results: MeasureAccumulator | Columns  # A worker accumulates an entire chunk itself.
    new_segments: MethodSegments  # to be stored
    # For a study with `generate`: a digest of each replicate, and the probe if data were drawn.
    result_digests: Sequence[int] = ()
    probe: GeneratorProbe | None = None


@dataclass(frozen=True)
class PreflightResult:
    unit_results: Sequence[WorkUnitResult]
    usable_methods: tuple[str, ...]  # those with at least one usable fit
    chunk_size: int
    exact_measures: Mapping[str, ExactMeasures]
    is_normal: bool


def iterate_work_units(job: ScenarioJob, chunk_size: int, start: int = 0) -> Iterator[WorkUnit]:
    study, unit_size = job.study, _get_unit_size(job, chunk_size)
    while start < study.replicates:
        chunk_stop = (start // chunk_size + 1) * chunk_size
        truncated_at = study.replicates if study.replicates < chunk_stop else 0
        stop = min(start + unit_size, chunk_stop, study.replicates)
        ends_chunk = stop in (chunk_stop, study.replicates)
        yield WorkUnit(start, stop, truncated_at, start % chunk_size == 0, ends_chunk)
        start = stop


def count_work_units(job: ScenarioJob, chunk_size: int, stop: int) -> int:
    """Count the work units that cover the replicates before `stop`."""
    unit_size = _get_unit_size(job, chunk_size)
    chunk_count, remainder = divmod(stop, chunk_size)
    return chunk_count * math.ceil(chunk_size / unit_size) + math.ceil(remainder / unit_size)


def _get_unit_size(job: ScenarioJob, chunk_size: int) -> int:
    return SLOW_SEGMENT_SIZE if job.slow_methods else chunk_size


def accumulate_columns(study: Study, blocks: Sequence[Columns]) -> MeasureAccumulator:
    """Sums always read flat columns, so they round identically for stored and new results."""
    replicates = Replicates.from_columns(concatenate_columns(blocks), study)
    return MeasureAccumulator.from_replicates(replicates, study.alphas)


class _PreparedRun(ScenarioRun):
    def __init__(self, job: ScenarioJob) -> None:
        # The probe comes first, so that it sees the state in which a worker receives `generate`.
        self.probe = probe_generator(job.study, job.probe_scenario) if job.study.generate else None
        super().__init__(job.study, job.scenario, with_digests=job.is_stored)


@lru_cache(maxsize=1)
def prepare_scenario(job: ScenarioJob) -> _PreparedRun:
    return _PreparedRun(job)


def select_reusable_segments(
    job: ScenarioJob, unit: WorkUnit, stored_segments: MethodSegments
) -> dict[str | None, Segment]:
    """Return a segment for each method whose results for all of `unit` are in `stored_segments`."""
    candidates: dict[str | None, list[Segment]] = {}
    unbatched_methods = {None, *job.slow_methods}
    for method, segment in stored_segments:
        if method in unbatched_methods or segment.truncated_at == unit.truncated_at:
            candidates.setdefault(method, []).append(segment)
    joined = {
        method: join_segments(segments, unit.start, unit.stop)
        for method, segments in candidates.items()
    }
    return {method: segment for method, segment in joined.items() if segment}


def run_work_unit(
    job: ScenarioJob, unit: WorkUnit, methods: Sequence[str], stored_segments: MethodSegments
) -> WorkUnitResult:
    """The study's methods other than `methods` have been aborted."""
    reusable_segments = select_reusable_segments(job, unit, stored_segments)
    new_segments = {
        method: prepare_scenario(job).compute_segment(
            method, unit.start, unit.stop, unit.truncated_at
        )
        for method in [None, *methods]
        if method not in reusable_segments
    }
    segments = [(reusable_segments | new_segments)[method] for method in [None, *methods]]
    data_digests = segments[0].data_digests
    if any((segment.data_digests != data_digests).any() for segment in segments):
        raise DataMismatchError
    columns = {name: values for segment in segments for name, values in segment.columns.items()}
    if new_segments:
        for method in job.study.methods.keys() - methods:
            new_segments[method] = Segment(unit.start, unit.stop, 0, {}, data_digests)

    is_entire_chunk = unit.starts_chunk and unit.ends_chunk
    results = accumulate_columns(job.study, [columns]) if is_entire_chunk else columns
    segments_to_store = list(new_segments.items()) if job.is_stored else []
    if not job.study.generate:
        return WorkUnitResult(unit, results, segments_to_store)
    probe = prepare_scenario(job).probe if new_segments else None
    return WorkUnitResult(unit, results, segments_to_store, compute_result_digests(columns), probe)


def run_preflight(job: ScenarioJob, stored_segments: MethodSegments) -> PreflightResult:
    """Compute the exact measures, and enough work units to see whether each method can fit."""
    run, study = prepare_scenario(job), job.study
    methods = tuple(study.methods)
    unit_results: list[WorkUnitResult] = []
    usable_methods: set[str] = set()
    for unit in iterate_work_units(job, run.chunk_size):
        if unit.start >= MAX_FAILURES_BEFORE_ABORT or len(usable_methods) == len(methods):
            break
        unit_results.append(run_work_unit(job, unit, methods, stored_segments))
        accumulator = unit_results[-1].results
        if not isinstance(accumulator, MeasureAccumulator):
            accumulator = accumulate_columns(study, [accumulator])
        usable_methods.update(name for name in methods if accumulator.methods[name].fitted_count)
    if run.probe and usable_methods:
        digests = [digest for result in unit_results for digest in result.result_digests]
        reject_constant_results(study.format_location(job.scenario), digests, run.probe)
    return PreflightResult(
        unit_results,
        tuple(name for name in methods if name in usable_methods),
        run.chunk_size,
        {method: compute_exact_measures(run.process, method, with_gls=False) for method in methods},
        run.process.probe_batch.random_part.is_normal,
    )
