"""Running Hypothesis: generating examples, and searching for a failure of one property."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from tempfile import TemporaryDirectory
from typing import Any

import hypothesis
from hypothesis.configuration import set_hypothesis_home_dir
from hypothesis.errors import Unsatisfiable
from hypothesis.strategies import SearchStrategy, fixed_dictionaries

from lmmcheck.validation.cases.serialization import serialize_arguments
from lmmcheck.validation.check_counts import CheckCounts
from lmmcheck.validation.check_execution import CheckResult, PropertyArguments, run_check
from lmmcheck.validation.fitter import Fitter
from lmmcheck.validation.property import Property, format_exception_line
from lmmcheck.validation.results import SkipReason, Verdict

# After ten examples, five in six of Hypothesis's draws are mutations of the previous one. Short
# rounds give more distinct designs for the same number of fits.
_EXAMPLES_PER_ROUND = 10
_TRIVIAL_EXAMPLE_COUNT = 2  # Every round begins with these minimal examples.


@contextmanager
def use_temporary_hypothesis_home() -> Iterator[None]:
    """Even without a database, Hypothesis writes caches to `./.hypothesis`."""
    with TemporaryDirectory() as directory:
        set_hypothesis_home_dir(directory)
        try:
            yield
        finally:
            set_hypothesis_home_dir(None)


def _run_round(strategy: SearchStrategy[Any], seed: str, test: Callable[[Any], None]) -> None:
    # Every relevant setting is explicit, because the default profile differs in CI.
    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=_EXAMPLES_PER_ROUND,
        database=None,
        deadline=None,
        derandomize=False,
        phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    @hypothesis.given(strategy)
    def run_test(example: Any) -> None:
        test(example)

    run_test()


def generate_examples(strategy: SearchStrategy[Any], seed: str) -> Iterator[Any]:
    """Yield an infinite sequence of non-trivial examples."""
    for round_index in count():
        examples: list[Any] = []
        _run_round(strategy, f"{seed} {round_index}", examples.append)
        yield from examples[_TRIVIAL_EXAMPLE_COUNT:]


class _Falsified(Exception):
    """Makes Hypothesis shrink the current example."""


class _ShrinkTimeout(BaseException):
    """Not an Exception, so that Hypothesis stops instead of shrinking it."""


class PropertySearch:
    """One run of a property that has strategies. Hypothesis shrinks its first failure."""

    def __init__(
        self, prop: Property, fitter: Fitter, example_count: int, shrink_seconds: float
    ) -> None:
        self._prop, self._fitter = prop, fitter
        self._example_count, self._shrink_seconds = example_count, shrink_seconds
        self._seen_keys: set[str] = set()
        self._counts = CheckCounts()
        self._first_failure_time: float | None = None

    def run_search(self, seed: int) -> CheckCounts:
        try:
            with suppress(_ShrinkTimeout, Unsatisfiable):
                self._run_rounds(seed)
        except Exception as error:
            if self._first_failure_time is None:
                diagnosis = f"Generating a case raised {format_exception_line(error)}"
                verdict = Verdict("fail", diagnosis, cause=self._prop.name)
                self._counts.add_result(CheckResult(verdict, {}))
        return self._counts

    @property
    def elapsed_shrink_seconds(self) -> float:
        if self._first_failure_time is None:
            return 0.0
        return time.monotonic() - self._first_failure_time

    def _run_rounds(self, seed: int) -> None:
        """Stop when there are enough examples, or when a round adds no new one."""
        strategy = fixed_dictionaries(dict(self._prop.strategies))
        for round_index in count():
            previous_count = len(self._seen_keys)
            _run_round(strategy, f"{seed} {round_index}", self._check_example)
            if len(self._seen_keys) in (previous_count, self._example_count):
                break

    def _check_example(self, arguments: PropertyArguments) -> None:
        is_shrinking, key = self._first_failure_time is not None, serialize_arguments(arguments)
        if is_shrinking:
            if self.elapsed_shrink_seconds >= self._shrink_seconds:
                raise _ShrinkTimeout
        elif key in self._seen_keys or len(self._seen_keys) == self._example_count:
            return
        result = run_check(self._prop, self._fitter, arguments)
        hypothesis.assume(result.verdict.skip_reason is not SkipReason.UNMET_ASSUMPTION)
        if not is_shrinking:
            self._seen_keys.add(key)
            self._counts.add_result(result)
        if result.verdict.status == "fail":
            # Hypothesis ends on the smallest failure, so the latest one is retained.
            self._counts.failures = [result]
            self._first_failure_time = self._first_failure_time or time.monotonic()
            raise _Falsified
