"""Detecting a `generate` function whose replicates repeat instead of being independent.

A function that draws from a seeded generator of its own restarts that generator in every worker
and in every run. Equal data sets alone prove nothing, since discrete data coincide by chance. But
independent replicates are exchangeable, so a window of them equals another window, in order, with
a probability of at most 1 / (the number of distinct orderings of that window).
"""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from uuid import UUID, uuid4
from zlib import crc32

import numpy as np

from lmmcheck.data import Table
from lmmcheck.errors import InputError
from lmmcheck.generation import DataProcess, Scenario, get_column_array
from lmmcheck.study.config.study import Study
from lmmcheck.study.replicates import Columns

_WINDOW_SIZE = 32
# With a million replicates, the probability of a false alarm is then below 1e-7.
_MIN_LOG_ORDERING_COUNT = math.log(1e18)


class RepeatedDrawsError(InputError):
    def __init__(self, location: str, cause: str) -> None:
        super().__init__(
            f"{location}: `generate` {cause}, so the replicates are not independent. Draw only "
            "from the generator that is its first argument, and do not seed or keep another."
        )


@dataclass(frozen=True)
class GeneratorProbe:
    """Digests of the data from consecutive calls of `generate` with identical arguments."""

    digests: tuple[int, ...]
    is_generator_used: bool
    identity: UUID = field(default_factory=uuid4)

    @property
    def has_external_draws(self) -> bool:
        return len(set(self.digests)) > 1


def probe_generator(study: Study, scenario: Scenario) -> GeneratorProbe:
    """Isolate the draws that `generate` makes from any source but its argument.

    The results alone would not show them repeat if some draws do come from the argument.
    """
    generate, is_generator_used = study.generate, False

    def call_generate(generator: np.random.Generator, /, **parameters: object) -> object:
        nonlocal is_generator_used
        assert generate is not None
        initial_state = repr(generator.bit_generator.state)
        frame = generate(generator, **parameters)
        is_generator_used |= repr(generator.bit_generator.state) != initial_state
        return frame

    process = DataProcess(replace(study, generate=call_generate), scenario)
    digests: list[int] = []
    for _ in range(_WINDOW_SIZE):
        digests.append(
            _compute_data_digest(
                study, process.draw_batch(1, scenario.create_stream(0, "probe")).table
            )
        )
        if is_generator_used and digests == [digests[0]] * 2:
            break
    return GeneratorProbe(tuple(digests), is_generator_used)


def _compute_data_digest(study: Study, table: Table) -> int:
    """Of the columns that a method can read. A constant one, such as a counter, is skipped."""
    digest = crc32(table.row_mask.tobytes())
    for name, column in table.columns.items():
        values = get_column_array(column)
        is_read = any(method.function or name in method.names for method in study.methods.values())
        if is_read and (values != values.flat[0]).any():
            digest = crc32(values.tobytes(), digest)
    return digest


def compute_result_digests(columns: Columns) -> list[int]:
    """One digest for each replicate, of numbers rounded so that their last bits do not matter."""
    numbers = [columns[name] for name in sorted(columns) if columns[name].dtype.kind == "f"]
    mantissas, exponents = np.frexp(np.nan_to_num(np.column_stack(numbers)))
    return [crc32(row.tobytes()) for row in np.hstack([mantissas.round(8), exponents])]


class DigestSequence:
    """A growing sequence, in which every window is compared with the earlier disjoint windows."""

    def __init__(self) -> None:
        self._window: deque[int] = deque(maxlen=_WINDOW_SIZE)
        self._length = 0
        self._start_by_hash: dict[int, int] = {}

    def extend(self, digests: Iterable[int]) -> tuple[int, int] | None:
        """Return the start indices of the first two windows that are equal beyond chance."""
        for digest in digests:
            self._window.append(digest)
            self._length += 1
            start, window_hash = self._length - _WINDOW_SIZE, hash(tuple(self._window))
            if window_hash in self._start_by_hash:
                return self._start_by_hash[window_hash], start
            if start % _WINDOW_SIZE == 0 and _has_many_orderings(self._window):
                self._start_by_hash[window_hash] = start
        return None


def _has_many_orderings(window: Sequence[int]) -> bool:
    log_tie_count = sum(math.lgamma(count + 1) for count in Counter(window).values())
    return math.lgamma(len(window) + 1) - log_tie_count >= _MIN_LOG_ORDERING_COUNT


class DrawHistory:
    """What one run of a study has seen of `generate`. Each check raises `RepeatedDrawsError`."""

    def __init__(self) -> None:
        self._results_by_location: dict[str, DigestSequence] = defaultdict(DigestSequence)
        self._identity_by_digests: dict[tuple[int, ...], UUID] = {}
        self._has_stored_results = self._has_external_draws = False

    def check_results(
        self, location: str, digests: Sequence[int], probe: GeneratorProbe | None
    ) -> None:
        """Add the next replicates of the scenario at `location`. Stored ones have no `probe`."""
        if probe is None:
            self._has_stored_results = True
        elif probe.has_external_draws:
            self._has_external_draws = True
            identity = self._identity_by_digests.setdefault(probe.digests, probe.identity)
            if identity != probe.identity and _has_many_orderings(probe.digests):
                raise RepeatedDrawsError(location, "repeats its draws across workers")
        # Stored results are reused only if they are reproduced, so the external source is seeded.
        if self._has_stored_results and self._has_external_draws:
            raise RepeatedDrawsError(location, "repeats the draws of the stored replicates")
        if starts := self._results_by_location[location].extend(digests):
            first, second = (f"{start + 1:,} to {start + _WINDOW_SIZE:,}" for start in starts)
            raise RepeatedDrawsError(
                location, f"repeats its draws: replicates {second} equal replicates {first}"
            )


def reject_constant_results(location: str, digests: Sequence[int], probe: GeneratorProbe) -> None:
    """A fixed data set is valid if [missing], [derived] or a method adds draws of its own."""
    is_fixed = not (probe.is_generator_used or probe.has_external_draws)
    if is_fixed and len(digests) > 1 and len(set(digests)) == 1:
        raise RepeatedDrawsError(location, "repeats its draws in every replicate")
