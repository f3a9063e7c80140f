"""Checking properties on one backend: replay, search, shrink, confirm and save."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from lmmcheck.backends import Backend, BackendSpec, open_backend
from lmmcheck.errors import InputError, locate_errors, parse_integer, require_distinct
from lmmcheck.parallel import create_executor
from lmmcheck.validation.cases.counterexamples import CounterexampleStore, SavedCase
from lmmcheck.validation.cases.drawing import PropertySearch
from lmmcheck.validation.cases.serialization import encode_arguments
from lmmcheck.validation.cases.shared_cases import SHARD_COUNT, run_shard
from lmmcheck.validation.cases.shrinking import shrink_failure
from lmmcheck.validation.check_counts import CheckCounts, CheckKey, assign_causes
from lmmcheck.validation.check_execution import CheckResult, run_check
from lmmcheck.validation.fitter import Fitter
from lmmcheck.validation.property import Property, resolve_tiers, shipped_properties
from lmmcheck.validation.results import CheckOutcome, Tier
from lmmcheck.validation.workers import WorkDistributor, WorkerContext, WorkItem

SHRINK_SECONDS = 8.0
# A worker shrinks failures on shared cases for at most this many times `shrink_seconds`. Hypothesis
# has `shrink_seconds` once more, during the search.
_SHRINKABLE_FAILURE_COUNT = 2

_CountsByCheck = dict[CheckKey, CheckCounts]


def check_properties(
    properties: Iterable[Property] | None = None,
    backend: BackendSpec = "lmmcheck",
    *,
    tier: str = "all",
    seed: int = 1,
    examples: int | None = None,
    shrink_seconds: float = SHRINK_SECONDS,
    jobs: int = 1,
    out: str | Path | None = None,
) -> tuple[CheckOutcome, ...]:
    """Check properties on one backend, without building a report.

    Parameters
    ----------
    properties : iterable of Property, optional
        By default, `shipped_properties()`.
    backend : str, callable or Backend
        Anything that `open_backend` accepts.
    tier : {"all", "ordinary", "hard"}
        The tiers to check.
    seed : int
        Determines the cases, for any value of `jobs`.
    examples : int, optional
        Overrides the number of cases of every property.
    shrink_seconds : float
        The time limit for shrinking one failure. A worker spends at most three times this in total.
    jobs : int
        The number of worker processes. With 1, everything runs in the calling process.
    out : str or Path, optional
        The directory whose saved counterexamples are replayed first, and in which new ones are
        saved. Without it, no file is written.

    Returns
    -------
    tuple of CheckOutcome
        One for each selected tier of each property, in the order of `properties`.
    """
    tiers = resolve_tiers(tier)
    checks = {
        (prop.name, check_tier): prop
        for prop in _validate_properties(properties)
        for check_tier in prop.tiers
        if check_tier in tiers
    }
    _validate_options(examples, shrink_seconds)
    with locate_errors("jobs"):
        jobs = parse_integer(jobs, 1)
    opened_backend = open_backend(backend)
    store = None if out is None else CounterexampleStore(Path(out), opened_backend)
    saved_cases = store.load_cases(checks) if store else []
    search_items = _build_search_items(checks, tiers, seed, examples)
    worker_count = min(jobs, max(len(search_items), 1))

    counts = {key: CheckCounts() for key in checks}
    with create_executor(worker_count) as executor:
        distributor = WorkDistributor(executor, worker_count, opened_backend, shrink_seconds)
        replay_results = distributor.run_items([partial(_replay_case, s) for s in saved_cases])
        for saved_case, result in zip(saved_cases, replay_results, strict=True):
            counts[saved_case.key].add_result(result)
        for item_counts in distributor.run_items(search_items):
            for key, check_counts in item_counts.items():
                counts[key].merge_counts(check_counts)
        failures = {key: failure for key in checks if (failure := counts[key].get_worst_failure())}
        causes = assign_causes(failures)
        failures |= _finalize_failures(distributor, checks, failures, causes)

    outcomes = [
        _build_outcome(opened_backend, prop, key, counts[key], failures.get(key), causes.get(key))
        for key, prop in checks.items()
    ]
    if store:
        return store.update_counterexamples(outcomes, failures, replay_results)
    return tuple(outcomes)


def _validate_properties(properties: Iterable[Property] | None) -> tuple[Property, ...]:
    if properties is None:
        return shipped_properties()
    if not isinstance(properties, Iterable):
        raise InputError(
            f"properties must be a list, got {type(properties).__name__}. Put a single property "
            "in a list too."
        )
    properties = tuple(properties)
    for index, prop in enumerate(properties):
        if not isinstance(prop, Property):
            raise InputError(
                f"properties[{index}] must be a Property, got {type(prop).__name__} "
                f"{getattr(prop, '__name__', prop)!r:.60}. Decorate it with @model_property(...) "
                "or @pool_property(...)."
            )
    with locate_errors("properties"):
        require_distinct(prop.name for prop in properties)
    return properties


def _validate_options(examples: int | None, shrink_seconds: float) -> None:
    if examples is not None and examples < 1:
        raise InputError(f"examples must be at least 1, got {examples}, which would check nothing.")
    if not shrink_seconds >= 0:
        raise InputError(f"shrink_seconds must be at least 0, got {shrink_seconds}.")


def _replay_case(saved_case: SavedCase, context: WorkerContext) -> CheckResult:
    result = run_check(saved_case.prop, context.fitter, saved_case.arguments)
    return replace(result, saved_directory=saved_case.directory)


def _build_search_items(
    checks: Mapping[CheckKey, Property], tiers: Sequence[Tier], seed: int, examples: int | None
) -> list[WorkItem[_CountsByCheck]]:
    """One item for each shard of the shared cases, and for each property with strategies."""
    shared = list({prop.name: prop for prop in checks.values() if prop.uses_shared_cases}.values())

    def search_shard(shard_index: int, context: WorkerContext) -> _CountsByCheck:
        return run_shard(shared, context.fitter, tiers, seed, shard_index, examples)

    def search_strategies(key: CheckKey, prop: Property, context: WorkerContext) -> _CountsByCheck:
        example_count = examples or prop.examples
        search = PropertySearch(prop, context.fitter, example_count, context.shrink_seconds)
        counts = search.run_search(seed)
        context.remaining_shrink_seconds -= search.elapsed_shrink_seconds
        return {key: counts}

    items: list[WorkItem[_CountsByCheck]] = []
    if shared:
        items += [partial(search_shard, shard_index) for shard_index in range(SHARD_COUNT)]
    for key, prop in checks.items():
        if not prop.uses_shared_cases:
            items.append(partial(search_strategies, key, prop))
    return items


def _finalize_failures(
    distributor: WorkDistributor,
    checks: Mapping[CheckKey, Property],
    failures: Mapping[CheckKey, CheckResult],
    causes: Mapping[CheckKey, str],
) -> dict[CheckKey, CheckResult]:
    """Shrink and confirm the `fail` and `flagged` results.

    The first check of each cause has priority, so that it is shrunk within the time limit.
    """
    first_key_by_cause = {cause: key for key, cause in reversed(list(causes.items()))}
    keys = [key for key in failures if failures[key].is_counterexample]
    keys.sort(key=lambda key: first_key_by_cause[causes[key]] != key)
    items = [partial(_finalize_failure, checks[key], key[1], failures[key]) for key in keys]
    return dict(zip(keys, distributor.run_items(items, _SHRINKABLE_FAILURE_COUNT), strict=True))


def _finalize_failure(
    prop: Property, tier: Tier, failure: CheckResult, context: WorkerContext
) -> CheckResult:
    """Shrink `failure`, unless it is saved already, and rerun it with an empty cache of fits."""
    if not failure.arguments:
        return replace(failure, is_confirmed=False)
    candidates = [failure]
    if prop.uses_shared_cases and failure.verdict.status == "fail" and not failure.saved_directory:
        start_time = time.monotonic()
        shrunk_failure = shrink_failure(prop, tier, context.fitter, failure, context.shrink_seconds)
        context.remaining_shrink_seconds -= time.monotonic() - start_time
        candidates.insert(0, shrunk_failure)
    for candidate in candidates:
        rerun = run_check(prop, Fitter(context.fitter.backend), candidate.arguments)
        if rerun.verdict.status == failure.verdict.status:
            return replace(candidate, is_confirmed=True)
    return replace(failure, is_confirmed=False)


def _build_outcome(
    backend: Backend,
    prop: Property,
    key: CheckKey,
    counts: CheckCounts,
    failure: CheckResult | None,
    cause: str | None,
) -> CheckOutcome:
    verdict = failure.verdict if failure else counts.get_pass_or_skip_verdict()
    outcome = CheckOutcome(
        backend=backend.name if prop.uses_fitter else "lmmcheck",
        property=prop.name,
        statement=prop.statement,
        tier=key[1],
        status=verdict.status,
        examples=counts.example_count,
        diagnosis=verdict.diagnosis,
        largest=verdict.discrepancy,
        counts=dict(counts.status_counts),
        cause=cause,
        conventions=tuple(counts.conventions),
        confirmed=failure.is_confirmed if failure else None,
    )
    if not (failure and failure.arguments):
        return outcome
    if failure.is_confirmed is False:
        remark = "A rerun did not repeat this, so the answers vary between calls."
        outcome = replace(outcome, diagnosis=f"{outcome.diagnosis} {remark}")
    setting = failure.arguments["setting"] if prop.settings else None
    return replace(outcome, case=encode_arguments(failure.arguments), setting=setting)
