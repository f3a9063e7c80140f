"""Properties as parametrized tests in a package's pytest suite."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from lmmcheck.validation.check_counts import CheckKey
from lmmcheck.validation.known_failures import read_known_failures
from lmmcheck.validation.property import Property
from lmmcheck.validation.results import CheckOutcome
from lmmcheck.validation.suite import list_check_keys


def build_pytest_function(
    properties: Sequence[Property],
    tier: str,
    known_failures_path: str | Path | None,
    run_checks: Callable[[set[str], str], Iterable[CheckOutcome]],
) -> Callable[..., None]:
    """`run_checks` takes property names and a tier. It is called once, for all selected tests."""
    import pytest

    known_failures = read_known_failures(known_failures_path, properties)
    outcomes: dict[CheckKey, CheckOutcome] = {}

    def run_selected_checks(session: pytest.Session) -> None:
        keys = [
            item.callspec.params["check"]
            for item in session.items
            if isinstance(item, pytest.Function) and item.function is test_check
        ]
        names, tiers = (set(column) for column in zip(*keys, strict=True))
        for outcome in run_checks(names, tiers.pop() if len(tiers) == 1 else "all"):
            outcomes[outcome.property, outcome.tier] = outcome

    def is_failure_fixed(name: str) -> bool:
        """An entry that names no tier remains valid while either tier fails."""
        keys = known_failures & outcomes.keys()
        return all(outcomes[key].status == "pass" for key in keys if key[0] == name)

    @pytest.mark.parametrize("check", list_check_keys(properties, tier), ids=".".join)
    def test_check(check: CheckKey, request: pytest.FixtureRequest) -> None:
        if not outcomes:
            run_selected_checks(request.session)
        outcome = outcomes[check]
        message = " ".join(filter(None, [outcome.diagnosis, outcome.counterexample]))
        request.node.user_properties.append(("lmmcheck", f"{outcome.status} {message}".strip()))
        if not any(other.examples for other in outcomes.values()):
            pytest.fail(f"Nothing could be checked. {message}", pytrace=False)
        if outcome.status == "fail":
            if check in known_failures:
                pytest.xfail(message)
            pytest.fail(f"{outcome.statement}\n{message}", pytrace=False)
        if not outcome.examples:
            pytest.skip(message)
        if check in known_failures and is_failure_fixed(outcome.property):
            pytest.fail(f"This passes now. Remove it from {known_failures_path}.", pytrace=False)

    return test_check
