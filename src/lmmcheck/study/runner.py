"""Running a study: each scenario's preflight first, so that an error shows early, then the rest."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from lmmcheck.parallel import Executor, Task, run_single_threaded
from lmmcheck.study.chunks import MAX_CHUNK_SIZE, select_slow_methods
from lmmcheck.study.config.study import Study
from lmmcheck.study.measures.accumulators import MeasureAccumulator
from lmmcheck.study.outcome import StudyOutcome
from lmmcheck.study.outcomes.builder import ScenarioResult, build_simulated_outcome
from lmmcheck.study.recheck import recheck_store
from lmmcheck.study.repeated_draws import DrawHistory
from lmmcheck.study.replicates import Columns, Replicates
from lmmcheck.study.segment import MethodSegments
from lmmcheck.study.store.keys import compute_scenario_key
from lmmcheck.study.work_units import (
    MAX_FAILURES_BEFORE_ABORT,
    DataMismatchError,
    PreflightResult,
    ScenarioJob,
    WorkUnit,
    WorkUnitResult,
    accumulate_columns,
    count_work_units,
    iterate_work_units,
    prepare_scenario,
    run_preflight,
    run_work_unit,
    select_reusable_segments,
)

if TYPE_CHECKING:
    from lmmcheck.study.store.replicate_store import ReplicateStore

# It receives the finished and the total number of replicates, summed over the scenarios. The first
# call precedes any new replicate, so it gives the number stored.
ProgressCallback = Callable[[int, int], None]


def run_study(
    study: Study,
    executor: Executor,
    progress: ProgressCallback | None = None,
    store: "ReplicateStore | None" = None,
) -> StudyOutcome:
    """Results are accumulated in the order of the chunks, whichever worker finishes first."""
    study.require_analyses()
    study.check_total_row_count()
    # A worker needs one scenario, and thousands would be slow to send.
    worker_study = replace(study, scenarios=())
    slow_methods = select_slow_methods(study)
    jobs = [
        ScenarioJob(worker_study, scenario, slow_methods, store is not None, study.scenarios[0])
        for scenario in study.scenarios
    ]
    try:
        if store:
            recheck_store(store, jobs, executor)
        try:
            outcome = _run_jobs(study, jobs, executor, progress, store)
        except DataMismatchError:
            assert store is not None
            store.discard_methods([None, *study.methods])
            outcome = _run_jobs(study, jobs, executor, progress, store)
    finally:
        prepare_scenario.cache_clear()
    if store:
        store.finish_run(outcome, executor)
    return outcome


def _run_jobs(
    study: Study,
    jobs: Sequence[ScenarioJob],
    executor: Executor,
    progress: ProgressCallback | None,
    store: "ReplicateStore | None",
) -> StudyOutcome:
    history, finished_count = DrawHistory(), 0

    def advance_progress(replicate_count: int) -> None:
        nonlocal finished_count
        finished_count += replicate_count
        if progress:
            progress(finished_count, study.replicates * len(jobs))

    states = [_ScenarioState(job, store, advance_progress, history) for job in jobs]
    advance_progress(sum(state.finished_count for state in states))
    preflight_tasks = (state.build_preflight_task() for state in states)
    for state, preflight in zip(
        states, executor.run_tasks(preflight_tasks, len(states)), strict=True
    ):
        state.record_preflight(preflight)
    # A method that fits in no scenario is an error in the study, which is not worth finishing.
    usable_methods = {method for state in states for method in state.preflight.usable_methods}
    if usable_methods == study.methods.keys():
        tasks = (task for state in states for task in state.iterate_remaining_tasks())
        task_counts = [state.count_remaining_tasks() for state in states]
        task_states = (
            state for state, count in zip(states, task_counts, strict=True) for _ in range(count)
        )
        results = executor.run_tasks(tasks, sum(task_counts))
        for state, result in zip(task_states, results, strict=True):
            state.record_result(result)
    return build_simulated_outcome(study, [state.build_result() for state in states])


class _ScenarioState:
    """The parent process's record of one scenario."""

    preflight: PreflightResult

    def __init__(
        self,
        job: ScenarioJob,
        store: "ReplicateStore | None",
        advance_progress: Callable[[int], None],
        history: DrawHistory,
    ) -> None:
        self._job, self._study, self._store = job, job.study, store
        self._advance_progress, self._history = advance_progress, history
        self._location = job.study.format_location(job.scenario)
        self._key = compute_scenario_key(job.scenario)
        self.finished_count = store.count_stored_replicates(self._key) if store else 0
        self._preflight_stop = 0
        self._accumulator: MeasureAccumulator | None = None
        self._pending_blocks: list[Columns] = []  # of a chunk that is not yet complete

    def build_preflight_task(self) -> Task[PreflightResult]:
        # The chunk size is not known yet, so this covers any.
        stored_segments = self._read_segments(0, MAX_FAILURES_BEFORE_ABORT + MAX_CHUNK_SIZE)
        function = partial(run_preflight, self._job, stored_segments)
        return Task(f"{self._location}, first replicates", function)

    def record_preflight(self, preflight: PreflightResult) -> None:
        self.preflight = replace(preflight, unit_results=())
        self._preflight_stop = preflight.unit_results[-1].unit.stop
        for result in preflight.unit_results:
            self.record_result(result)

    def iterate_remaining_tasks(self) -> Iterator[Task[WorkUnitResult]]:
        if not self.preflight.usable_methods:
            return
        for unit in iterate_work_units(self._job, self.preflight.chunk_size, self._preflight_stop):
            stored_segments = self._read_segments(unit.start, unit.stop)
            methods = self._select_methods(unit)
            function = partial(run_work_unit, self._job, unit, methods, stored_segments)
            yield Task(
                f"{self._location}, replicates {unit.start + 1:,} to {unit.stop:,}", function
            )

    def count_remaining_tasks(self) -> int:
        if not self.preflight.usable_methods:
            return 0
        count_units = partial(count_work_units, self._job, self.preflight.chunk_size)
        return count_units(self._study.replicates) - count_units(self._preflight_stop)

    def record_result(self, result: WorkUnitResult) -> None:
        if result.result_digests:
            self._history.check_results(self._location, result.result_digests, result.probe)
        if self._store and result.new_segments:
            self._store.write_segments(self._key, result.new_segments)
        if isinstance(result.results, MeasureAccumulator):
            self._add_accumulator(result.results)
        else:
            self._pending_blocks.append(result.results)
            if result.unit.ends_chunk:
                self._accumulate_pending_blocks()
        if result.unit.stop > self.finished_count:
            self._advance_progress(result.unit.stop - self.finished_count)
            self.finished_count = result.unit.stop

    def build_result(self) -> ScenarioResult:
        self._accumulate_pending_blocks()
        accumulator, preflight = self._accumulator, self.preflight
        assert accumulator is not None
        if self._store:
            accumulator = accumulator.restore_coverage_windows(
                self._iterate_stored_replicates, self._study.alphas
            )
        return ScenarioResult(
            self._job.scenario, accumulator, preflight.exact_measures, preflight.is_normal
        )

    def _iterate_stored_replicates(self) -> Iterator[Replicates]:
        assert self._accumulator is not None
        for unit in iterate_work_units(self._job, self.preflight.chunk_size):
            if unit.start >= self._accumulator.replicate_count:  # The study stopped early.
                return
            stored_segments = self._read_segments(unit.start, unit.stop)
            segments = select_reusable_segments(self._job, unit, stored_segments).values()
            columns = {name: values for item in segments for name, values in item.columns.items()}
            yield Replicates.from_columns(columns, self._study)

    def _read_segments(self, start: int, stop: int) -> MethodSegments:
        return self._store.read_segments(self._key, start, stop) if self._store else ()

    def _select_methods(self, unit: WorkUnit) -> tuple[str, ...]:
        """A method without a usable fit is aborted at the end of a chunk."""
        chunk_start = unit.start - unit.start % self.preflight.chunk_size
        if chunk_start < self._preflight_stop:
            return tuple(self._study.methods)
        return self.preflight.usable_methods

    def _add_accumulator(self, accumulator: MeasureAccumulator) -> None:
        self._accumulator = self._accumulator + accumulator if self._accumulator else accumulator

    def _accumulate_pending_blocks(self) -> None:
        if self._pending_blocks:
            accumulate = partial(accumulate_columns, self._study, self._pending_blocks)
            self._add_accumulator(run_single_threaded(accumulate))
            self._pending_blocks = []
