"""Shrinking a failing shared case by deleting parts of its model and of its data.

Hypothesis would redraw the response for each smaller design, and so lose a defect that appears in
one data set in fifty. Deletion leaves the remaining data unchanged.
"""

import math
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace

from lmmcheck.backends import Case
from lmmcheck.errors import InputError
from lmmcheck.validation.cases.shared_cases import assign_tier
from lmmcheck.validation.cases.shared_strategy import format_letter_label
from lmmcheck.validation.check_execution import CheckResult, run_check
from lmmcheck.validation.fitter import Fitter
from lmmcheck.validation.property import Property
from lmmcheck.validation.results import Tier, Verdict

# A smaller case whose error barely exceeds the limit would make a poor bug report.
_MIN_FAILURE_MARGIN = 5.0


def shrink_failure(
    prop: Property, tier: Tier, fitter: Fitter, failure: CheckResult, timeout_seconds: float
) -> CheckResult:
    """Return a smaller failure with the same status, cause and tier, or else `failure`."""
    deadline = time.monotonic() + timeout_seconds
    original = failure.verdict
    min_margin = min(_compute_failure_margin(original), _MIN_FAILURE_MARGIN)
    seen_keys = {repr(failure.arguments["case"])}

    def find_failure(candidates: Iterable[Case]) -> CheckResult | None:
        for candidate in map(Case.drop_unused_data, candidates):
            if time.monotonic() >= deadline:
                break
            key = repr(candidate)
            if key in seen_keys:
                continue
            seen_keys.add(key)
            if not _is_in_tier(prop, fitter, candidate, tier):
                continue
            result = run_check(prop, fitter, {**failure.arguments, "case": candidate})
            verdict = result.verdict
            is_same_defect = (verdict.status, verdict.cause) == (original.status, original.cause)
            if is_same_defect and _compute_failure_margin(verdict) >= min_margin:
                return result
        return None

    passes = _simplify_model, _remove_groups, _simplify_data, _remove_rows, _simplify_model
    for generate_candidates in passes:
        while smaller_failure := find_failure(generate_candidates(failure.arguments["case"])):
            failure = smaller_failure
    return failure


def _is_in_tier(prop: Property, fitter: Fitter, case: Case, tier: Tier) -> bool:
    try:
        return assign_tier(prop, fitter, case) == tier
    except InputError:  # For example, a factor has only one remaining level.
        return False


def _compute_failure_margin(verdict: Verdict) -> float:
    """Return the error as a multiple of the limit above which it fails."""
    discrepancy = verdict.discrepancy
    if discrepancy and discrepancy.fails_above:
        return discrepancy.error / discrepancy.fails_above
    return math.inf


def _simplify_model(case: Case) -> Iterator[Case]:
    yield case.with_terms(fixed=["1"])
    yield case.with_terms(fixed=case.fixed_terms[:-1] or ["1"])
    if case.random_terms:
        yield case.with_terms(random=["(1 | g)"])
    if case.random_terms and case.residual:
        yield case.with_terms(random=[])
    yield replace(case, weights=None)
    if case.random_terms or case.residual:
        yield replace(case, variance_by=None)
    if case.random_terms:
        yield replace(case, residual=None)
    yield replace(case, alpha=Case.alpha)


def _remove_groups(case: Case) -> Iterator[Case]:
    for name in case.grouping_columns[:1]:
        for level_slice in _generate_slices(len(case.factors[name])):
            removed_labels = case.factors[name][level_slice]
            yield case.take_rows(
                index for index, label in enumerate(case.data[name]) if label not in removed_labels
            )


def _remove_rows(case: Case) -> Iterator[Case]:
    row_indices = range(case.row_count)
    for row_slice in _generate_slices(case.row_count):
        yield case.take_rows(index for index in row_indices if index not in row_indices[row_slice])


def _generate_slices(item_count: int) -> Iterator[slice]:
    """Yield halves, then quarters, and so on down to single items."""
    length = item_count // 2
    while length:
        yield from (slice(start, start + length) for start in range(0, item_count, length))
        length //= 2


def _simplify_data(case: Case) -> Iterator[Case]:
    """Drop incomplete rows, relabel with letters, sort by group, and round."""
    rows = zip(*case.data.values(), strict=True)
    yield case.take_rows(index for index, row in enumerate(rows) if None not in row)
    relabeled = case
    for name, levels in case.factors.items():
        relabeled = relabeled.with_labels(name, map(format_letter_label, range(len(levels))))
    yield relabeled
    for name in case.grouping_columns[:1]:
        labels = [str(label) for label in case.data[name]]
        yield case.take_rows(sorted(range(case.row_count), key=labels.__getitem__))
    for digit_count in (1, 2):
        rounded = case
        for name in [case.response, *case.covariates]:
            rounded = rounded.with_column(name, case.column(name).round(digit_count) + 0.0)
        yield rounded
