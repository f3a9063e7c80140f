"""Selecting properties, and checking them on several backends."""

from collections.abc import Iterable, Iterator, Sequence, Set
from contextlib import ExitStack, contextmanager
from pathlib import Path

from lmmcheck.backends import Backend, BackendSpec, CallableBackend, Rscripts, open_backend
from lmmcheck.errors import InputError, locate_errors, parse_integer, suggest_name
from lmmcheck.parallel import count_cores
from lmmcheck.size_limits import MAX_JOB_COUNT
from lmmcheck.validation.cases.shared_cases import SHARD_COUNT
from lmmcheck.validation.check_counts import CheckKey
from lmmcheck.validation.property import (
    Property,
    load_properties,
    resolve_tiers,
    shipped_properties,
)
from lmmcheck.validation.results import CheckOutcome

UserProperties = Iterable[Property | str | Path]


def collect_properties(user_properties: UserProperties = ()) -> tuple[Property, ...]:
    """The built-in properties that test a backend, followed by `user_properties`."""
    if isinstance(user_properties, Property | str | Path):
        user_properties = [user_properties]
    properties = [prop for prop in shipped_properties() if prop.uses_fitter]
    for entry in user_properties:
        for prop in [entry] if isinstance(entry, Property) else load_properties(entry):
            if not prop.uses_fitter:
                raise InputError(
                    f"{prop.name}: This property tests no backend. Add the parameter `fitter`."
                )
            if prop not in properties:
                properties.append(prop)
    return tuple(properties)


def select_properties(properties: Sequence[Property], only: Iterable[str]) -> tuple[Property, ...]:
    """The properties that `only` names, or all of them if it is empty."""
    selected_names = [only] if isinstance(only, str) else list(only)
    valid_names = [prop.name for prop in properties]
    for name in selected_names:
        if name not in valid_names:
            hint = suggest_name(name, valid_names)
            raise InputError(f"only: There is no property {name!r}. {hint}")
    return tuple(prop for prop in properties if prop.name in selected_names or not selected_names)


def list_check_keys(properties: Iterable[Property], tier: str) -> list[CheckKey]:
    tiers = resolve_tiers(tier)
    return [(prop.name, name) for prop in properties for name in prop.tiers if name in tiers]


@contextmanager
def open_distinct_backends(
    specs: Iterable[BackendSpec | list[BackendSpec]], rscript: Rscripts, timeout: float
) -> Iterator[list[Backend]]:
    """Open each spec once, and close every backend on exit. Nested lists are flattened."""
    distinct_specs = dict.fromkeys(
        spec for entry in specs for spec in (entry if isinstance(entry, list) else [entry])
    )
    if not distinct_specs:
        raise InputError("backend: Name at least one, such as lmmcheck or lme4.")
    with ExitStack() as stack:
        backends = [
            stack.enter_context(open_backend(spec, rscript=rscript, timeout=timeout))
            for spec in distinct_specs
        ]
        names = [backend.name for backend in backends]
        for name in names:
            if names.count(name) > 1:
                raise InputError(f"backend: Two have the same name, {name!r}. Rename one.")
        yield backends


def resolve_job_count(jobs: int | None, backend: Backend) -> int:
    """By default one for each core, except that a Python function runs in the calling process."""
    if jobs is None:
        return 1 if isinstance(backend, CallableBackend) else min(count_cores(), SHARD_COUNT)
    with locate_errors("jobs"):
        return parse_integer(jobs, 1, MAX_JOB_COUNT)


def collect_unread_fields(backends: Iterable[Backend]) -> dict[str, list[str]]:
    """By backend, the fields of its records that no check reads."""
    return {
        backend.name: sorted(backend.unrecognized_fields)
        for backend in backends
        if backend.unrecognized_fields
    }


def is_validation_successful(
    checks: Sequence[CheckOutcome], backend_names: Iterable[str], known_failures: Set[CheckKey]
) -> bool:
    """Whether every failure is known, and at least one case was checked on each backend."""
    failures = {(check.property, check.tier) for check in checks if check.status == "fail"}
    checked_backends = {check.backend for check in checks if check.examples}
    return failures <= known_failures and checked_backends >= set(backend_names)
