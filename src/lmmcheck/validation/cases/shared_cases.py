"""Checking many properties on each shared case, so that the case is fitted only once.

The cases are divided into a fixed number of shards, each with its own seed and its fraction of the
examples. The results of a run therefore do not depend on the number of workers.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import islice
from zlib import crc32

from lmmcheck.backends import Case
from lmmcheck.validation.cases.drawing import generate_examples
from lmmcheck.validation.cases.shared_strategy import mixed_models
from lmmcheck.validation.check_counts import CheckCounts, CheckKey
from lmmcheck.validation.check_execution import CheckResult, run_check
from lmmcheck.validation.checks.fit_checker import classify_error_response
from lmmcheck.validation.fitter import Fitter
from lmmcheck.validation.property import SHARED_CASE_COUNT, Property
from lmmcheck.validation.results import TIERS, Tier

SHARD_COUNT = 8
# For a property in both tiers: the number of boundary cases over the number of interior ones.
_BOUNDARY_FRACTION = 0.25
# Enough for a property whose condition is met by one case in ten.
_DRAWS_PER_EXAMPLE = 12
_START_INDEX_COUNT = 16
_MAX_SKIPS_PER_CHECK = 40  # while the backend has supported no case at all
_MAX_FAILURES_PER_SHARD = 2  # of one check


def assign_tier(prop: Property, fitter: Fitter, case: Case) -> Tier | None:
    """Return the tier in which `prop` is checked on `case`, or None if the case is ineligible."""
    if not (prop.applies_to(case) and fitter.is_well_posed(case)):
        return None
    if fitter.get_reference_solution(case).has_interior_maximum:
        return prop.tiers[0]
    return "hard" if prop.tiers == TIERS else None


def run_shard(
    properties: Sequence[Property],
    fitter: Fitter,
    tiers: Sequence[Tier],
    seed: int,
    shard_index: int,
    examples: int | None,
) -> dict[CheckKey, CheckCounts]:
    quotas = _ShardQuotas(properties, tiers, shard_index, examples)
    support = _ModelSupport(fitter)
    cases = generate_examples(mixed_models(), f"{seed} {shard_index}")
    for case_index, case in enumerate(islice(cases, quotas.max_case_count)):
        for prop in properties:
            tier = support.select_tier(prop, case, quotas.get_pending_tiers(prop, case_index))
            if tier is None:
                continue
            key = prop.name, tier
            if unsupported_result := support.probe_case(case):
                quotas.counts[key].add_result(unsupported_result)
            else:
                rotation_index = quotas.get_rotation_index(key)
                _check_with_settings(prop, fitter, case, quotas.counts[key], rotation_index)
                quotas.consume_example(prop, key)
        if quotas.are_filled or quotas.is_every_case_unsupported:
            break
    return dict(quotas.counts)


class _ShardQuotas:
    """The number of cases that each check still needs in one shard, and its results so far."""

    def __init__(
        self,
        properties: Sequence[Property],
        tiers: Sequence[Tier],
        shard_index: int,
        examples: int | None,
    ) -> None:
        self.counts: dict[CheckKey, CheckCounts] = defaultdict(CheckCounts)
        self._shard_index = shard_index
        self._consumed_counts: Counter[CheckKey] = Counter()
        self._remaining_counts = {
            (prop.name, tier): quota
            for prop in properties
            for tier in prop.tiers
            if tier in tiers and (quota := _compute_quota(prop, tier, shard_index, examples))
        }
        self._max_skip_count = _MAX_SKIPS_PER_CHECK * len(self._remaining_counts)
        max_quota = max([SHARED_CASE_COUNT // SHARD_COUNT // 2, *self._remaining_counts.values()])
        self.max_case_count = 0 if self.are_filled else _DRAWS_PER_EXAMPLE * max_quota

    @property
    def are_filled(self) -> bool:
        return not any(self._remaining_counts.values())

    @property
    def is_every_case_unsupported(self) -> bool:
        skip_count = sum(counts.status_counts["skip"] for counts in self.counts.values())
        return not self._consumed_counts and skip_count > self._max_skip_count

    def get_pending_tiers(self, prop: Property, case_index: int) -> list[Tier]:
        if case_index < _get_start_index(prop):
            return []
        return [tier for tier in prop.tiers if self._remaining_counts.get((prop.name, tier))]

    def get_rotation_index(self, key: CheckKey) -> int:
        return self._shard_index + self._consumed_counts[key]

    def consume_example(self, prop: Property, key: CheckKey) -> None:
        """A check without settings stops early after `_MAX_FAILURES_PER_SHARD` failures."""
        self._consumed_counts[key] += 1
        self._remaining_counts[key] -= 1
        if self.counts[key].status_counts["fail"] >= _MAX_FAILURES_PER_SHARD and not prop.settings:
            self._remaining_counts[key] = 0


class _ModelSupport:
    """Tracks the covariance models for which the backend has replied only `unsupported`."""

    def __init__(self, fitter: Fitter) -> None:
        self._fitter = fitter
        self._is_supported: dict[object, bool] = {}

    def select_tier(self, prop: Property, case: Case, pending_tiers: Sequence[Tier]) -> Tier | None:
        if not (pending_tiers and prop.applies_to(case)):
            return None
        # Assigning a tier needs the optimum, which would be wasted on an unsupported model.
        is_likely_unsupported = self._is_supported.get(_get_covariance_key(case)) is False
        if is_likely_unsupported and _get_unsupported_result(self._fitter, case):
            return pending_tiers[0]
        tier = assign_tier(prop, self._fitter, case)
        return tier if tier in pending_tiers else None

    def probe_case(self, case: Case) -> CheckResult | None:
        """Fit `case`, and return a skip if the backend does not support it."""
        result, key = _get_unsupported_result(self._fitter, case), _get_covariance_key(case)
        self._is_supported[key] = result is None or self._is_supported.get(key, False)
        return result


def _get_covariance_key(case: Case) -> object:
    return case.spec.formula.random_summands, case.residual, case.variance_by


def _get_unsupported_result(fitter: Fitter, case: Case) -> CheckResult | None:
    verdict = classify_error_response(fitter.get_response_checker(case).record)
    return CheckResult(verdict, {}) if verdict and verdict.status == "skip" else None


def _get_start_index(prop: Property) -> int:
    """Properties with few examples start at different indices, so that they get different cases."""
    if prop.examples >= SHARED_CASE_COUNT:
        return 0
    return crc32(prop.name.encode()) % _START_INDEX_COUNT


def _compute_quota(prop: Property, tier: Tier, shard_index: int, examples: int | None) -> int:
    total_count = examples or prop.examples
    if tier == "hard" and prop.tiers == TIERS:
        total_count = max(1, round(total_count * _BOUNDARY_FRACTION))
    return len(range(shard_index, total_count, SHARD_COUNT))


def _check_with_settings(
    prop: Property, fitter: Fitter, case: Case, counts: CheckCounts, rotation_index: int
) -> None:
    """Run `prop` on `case` with one of `prop.settings`, selected round-robin by `rotation_index`.

    If the status is `fail` or `flagged`, retry with each lower setting. Settings at or above the
    lowest one that has already failed are excluded.
    """
    if not prop.settings:
        counts.add_result(run_check(prop, fitter, {"case": case}))
        return
    failed_indices = [
        failure.setting_index for failure in counts.failures if failure.verdict.status == "fail"
    ]
    setting_count = max(min(failed_indices, default=len(prop.settings)), 1)
    for setting in prop.settings[rotation_index % setting_count :: -1]:
        result = run_check(prop, fitter, {"case": case, "setting": setting})
        counts.add_result(result)
        if not result.is_counterexample:
            break
