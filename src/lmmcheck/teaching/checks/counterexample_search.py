"""The search for the smallest case in which a check is false."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from math import ceil

from lmmcheck.teaching.checks.check_verdict import CheckVerdict
from lmmcheck.teaching.checks.search_space import SearchCase, SearchSpace
from lmmcheck.teaching.checks.shrinking import CaseShrinker
from lmmcheck.teaching.context.claim_context import EvaluationPoint

# The number of cases that a search draws to find enough that satisfy `when`.
_ATTEMPTS_PER_EXAMPLE, _MIN_ATTEMPT_COUNT = 20, 1_000
# Shrinking is bounded by a count and not by time, so that every machine gives the same result.
_MAX_SHRINK_COUNT = 300


@dataclass(frozen=True)
class SkippedCase:
    """The result for a case that does not satisfy `when`, or whose data cannot be fitted."""

    reason: str


class CounterexampleSearch:
    def __init__(
        self,
        space: SearchSpace,
        example_count: int,
        evaluate_point: Callable[[EvaluationPoint], CheckVerdict | SkippedCase],
    ) -> None:
        self._space = space
        self._example_count = example_count
        self._evaluate_point = evaluate_point
        self._results: dict[SearchCase, CheckVerdict | SkippedCase] = {}

    def run_search(self) -> list[tuple[EvaluationPoint, CheckVerdict | SkippedCase]]:
        """Return every evaluated point with its result, the smallest first."""
        space = self._space
        if not space.data and space.case_count <= 2 * self._example_count:
            self._has_counterexample(space.iter_grid())
        elif (
            self._has_counterexample(self._iter_source_cases())
            or self._search_with_hypothesis()
            or self._has_counterexample(space.iter_corners())
            or self._search_latin_hypercubes()
        ):
            smallest_case = next(filter(self._is_counterexample, self._list_evaluated_cases()))
            shrinker = CaseShrinker(smallest_case, self._is_counterexample, _MAX_SHRINK_COUNT)
            shrinker.shrink_case(space, self._example_count)
        cases = self._list_evaluated_cases()
        return [(space.decode_case(case), self._results[case]) for case in cases]

    def _list_evaluated_cases(self) -> list[SearchCase]:
        return sorted(self._results, key=lambda case: case.sort_key)

    def _is_counterexample(self, case: SearchCase) -> bool:
        if case not in self._results:
            self._results[case] = self._evaluate_point(self._space.decode_case(case))
        result = self._results[case]
        return isinstance(result, CheckVerdict) and result.verdict == "false"

    def _has_counterexample(self, cases: Iterable[SearchCase]) -> bool:
        """Evaluate `cases` up to the first counterexample."""
        return any(map(self._is_counterexample, cases))

    def _iter_source_cases(self) -> Iterator[SearchCase]:
        """Yield the source data, at the corners of the ranges and at some interior points."""
        space = self._space
        if not any(data.source_values for data in space.data.values()):
            return
        interior_count = ceil(self._example_count / 4) if space.ranges else 1
        interior_cases = islice(space.iter_latin_hypercubes(self._example_count), interior_count)
        for case in chain(space.iter_corners(), interior_cases):
            yield SearchCase(case.variables)

    def _search_latin_hypercubes(self) -> bool:
        """Hypothesis favours small values, and leaves large parts of a range untested."""
        attempt_count = max(_ATTEMPTS_PER_EXAMPLE * self._example_count, _MIN_ATTEMPT_COUNT)
        remaining_count = self._example_count
        for case in islice(self._space.iter_latin_hypercubes(self._example_count), attempt_count):
            if self._is_counterexample(case):
                return True
            if not isinstance(self._results[case], SkippedCase):
                remaining_count -= 1
            if not remaining_count:
                break
        return False

    def _search_with_hypothesis(self) -> bool:
        # Hypothesis is slow to import, and most claim files have no search.
        from lmmcheck.teaching.checks.hypothesis_search import search_with_hypothesis

        example_count = ceil(self._example_count / 2)
        return search_with_hypothesis(
            self._space, self._is_counterexample, example_count, _MAX_SHRINK_COUNT
        )
