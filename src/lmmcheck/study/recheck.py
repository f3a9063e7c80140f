"""Reproducing a sample of the stored segments before any is reused."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from lmmcheck.parallel import Executor, Task
from lmmcheck.study.segment import MethodSegments, Segment
from lmmcheck.study.work_units import ScenarioJob, prepare_scenario

if TYPE_CHECKING:
    from lmmcheck.study.store.replicate_store import ReplicateStore

# Another build of a numerical library, or a threaded function, rounds differently.
_RELATIVE_TOLERANCE = 1e-9


def recheck_store(store: "ReplicateStore", jobs: Sequence[ScenarioJob], executor: Executor) -> None:
    """Discard the methods whose selected segments the current code does not reproduce."""
    tasks = [
        Task(
            f"{jobs[index].study.format_location(jobs[index].scenario)}, stored replicates",
            partial(_find_stale_methods, jobs[index], segments),
        )
        for index, segments in store.select_recheck_segments().items()
    ]
    stale_methods = {
        method for methods in executor.run_tasks(tasks, len(tasks)) for method in methods
    }
    if stale_methods:
        store.discard_methods(stale_methods)
    store.confirm_recheck()


def _find_stale_methods(job: ScenarioJob, stored_segments: MethodSegments) -> list[str | None]:
    run = prepare_scenario(job)
    stale_methods = []
    for method, stored in stored_segments:
        chunk_stop = (stored.start // run.chunk_size + 1) * run.chunk_size
        if max(stored.stop, stored.truncated_at) > chunk_stop:  # The chunk size has changed.
            return [None, *job.study.methods]
        actual = run.compute_segment(method, stored.start, stored.stop, stored.truncated_at)
        if (actual.data_digests != stored.data_digests).any():
            return [None, *job.study.methods]
        if not _are_results_equal(actual, stored):
            stale_methods.append(method)
    return stale_methods


def _are_results_equal(actual: Segment, stored: Segment) -> bool:
    if actual.columns.keys() != stored.columns.keys():
        return False
    for name, actual_values in actual.columns.items():
        stored_values = stored.columns[name]
        if actual_values.dtype.hasobject:
            # A failure's text may quote a temporary path or a memory address.
            actual_values, stored_values = actual_values != "", stored_values != ""
        if not np.allclose(actual_values, stored_values, _RELATIVE_TOLERANCE, 0, equal_nan=True):
            return False
    return True
