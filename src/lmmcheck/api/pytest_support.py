"""`lmmcheck.catalogue_tests`: the properties as tests in a package's pytest suite."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from lmmcheck.api.validating import validate
from lmmcheck.backends import BackendSpec
from lmmcheck.validation import (
    CheckOutcome,
    UserProperties,
    build_pytest_function,
    collect_properties,
)


def catalogue_tests(
    backend: BackendSpec,
    *,
    known_failures: str | Path | None = None,
    properties: UserProperties = (),
    tier: str = "all",
    **options: Any,
) -> Callable[..., None]:
    """Build a pytest test for each tier of each property.

    The first test to run checks all the selected properties, so that they share their fits.

    Parameters
    ----------
    backend : str, callable or Backend
        The program under test: anything that `open_backend` accepts.
    known_failures : str or Path, optional
        A file with one check a line. Each is an xfail, and fails once the check passes.
    properties : iterable of Property, str or Path
        Additional properties, or Python files that define them.
    tier : {"all", "ordinary", "hard"}
        The tiers to test.
    **options
        Passed to `validate`.

    Returns
    -------
    callable
        A parametrized test function. Assign it to a name that starts with ``test_``.
    """
    all_properties = collect_properties(properties)

    def run_checks(names: set[str], tier: str) -> Sequence[CheckOutcome]:
        return validate(backend, tier=tier, only=names, properties=all_properties, **options).checks

    return build_pytest_function(all_properties, tier, known_failures, run_checks)
