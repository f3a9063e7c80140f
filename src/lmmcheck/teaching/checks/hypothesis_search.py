"""Generating and shrinking the cases of a search with Hypothesis."""

from collections.abc import Callable
from contextlib import suppress
from itertools import count
from tempfile import TemporaryDirectory

import hypothesis
from hypothesis.configuration import set_hypothesis_home_dir
from hypothesis.strategies import SearchStrategy, builds, integers, lists, tuples

from lmmcheck.teaching.checks.search_space import SearchCase, SearchSpace, StepIndices
from lmmcheck.teaching.claim_files.entries import SearchRange

# After ten examples Hypothesis mostly mutates earlier ones. Such similar cases would let a search
# hold without covering its ranges, so each run is short and has its own seed.
_EXAMPLES_PER_RUN = 10
# The settings are explicit because Hypothesis loads another profile in CI.
_SETTINGS = hypothesis.settings(
    max_examples=_EXAMPLES_PER_RUN,
    database=None,
    deadline=None,
    derandomize=False,
    phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
    report_multiple_bugs=False,
    suppress_health_check=list(hypothesis.HealthCheck),
    verbosity=hypothesis.Verbosity.quiet,
)


class _CounterexampleError(Exception):
    """Makes Hypothesis shrink the current case."""


def search_with_hypothesis(
    space: SearchSpace,
    is_counterexample: Callable[[SearchCase], bool],
    example_count: int,
    max_shrink_count: int,
) -> bool:
    """Test `example_count` distinct cases, and return whether one is a counterexample.

    Shrinking the first counterexample tests at most `max_shrink_count` further cases.
    """
    results: dict[SearchCase, bool] = {}
    errors: list[Exception] = []

    def check_case(case: SearchCase) -> None:
        max_case_count = example_count + (max_shrink_count if any(results.values()) else 0)
        # After an error or at the limit, new cases pass without being evaluated.
        if case not in results and not errors and len(results) < max_case_count:
            try:
                results[case] = is_counterexample(case)
            except Exception as error:  # Hypothesis would shrink it as a failure.
                errors.append(error)
        if results.get(case):
            raise _CounterexampleError

    strategy = _build_case_strategy(space)
    # Even without a database, Hypothesis writes caches under the working directory.
    with TemporaryDirectory() as directory, suppress(_CounterexampleError):
        set_hypothesis_home_dir(directory)
        try:
            for run_index in count():
                previous_count = len(results)
                test = _SETTINGS(hypothesis.given(strategy)(check_case))
                hypothesis.seed(f"1 {run_index}")(test)()
                if len(results) in (previous_count, example_count):
                    break
        finally:
            set_hypothesis_home_dir(None)
    if errors:
        raise errors[0]
    return any(results.values())


def _build_case_strategy(space: SearchSpace) -> SearchStrategy[SearchCase]:
    tables = []
    for data in space.data.values():
        rows = _build_index_strategy(*data.columns.values())
        tables.append(
            lists(rows, min_size=data.min_row_count, max_size=data.max_row_count).map(tuple)
        )
    return builds(SearchCase, _build_index_strategy(*space.ranges.values()), tuples(*tables))


def _build_index_strategy(*ranges: SearchRange) -> SearchStrategy[StepIndices]:
    return tuples(*(integers(0, bounds.step_count) for bounds in ranges))
