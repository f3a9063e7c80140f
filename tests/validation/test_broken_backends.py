"""Each broken backend fails its expected properties, with the expected cause."""

from itertools import tee

import pytest

from broken_backends import FAULTS, StubBackend, fit_with_engine, fit_with_normal_intervals
from lmmcheck import check_properties, shipped_properties
from lmmcheck.validation import fitter
from lmmcheck.validation.cases import shared_cases

PROPERTIES = {prop.name: prop for prop in shipped_properties() if prop.uses_fitter}


@pytest.fixture(scope="module", autouse=True)
def case_cache():
    """The tests draw the same cases, so each case is generated and solved only once."""
    streams, solutions = {}, {}
    generate_examples, build_solution = shared_cases.generate_examples, fitter.ReferenceSolution

    def get_cached_examples(strategy, seed):
        streams[seed], examples = tee(streams.get(seed) or generate_examples(strategy, seed))
        return examples

    def get_cached_solution(case):
        key = repr(case)
        if key not in solutions:
            solutions[key] = build_solution(case)
        return solutions[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shared_cases, "generate_examples", get_cached_examples)
        patch.setattr(fitter, "ReferenceSolution", get_cached_solution)
        yield


def find_first_failure(prop, backend):
    """Check ever longer prefixes of the cases of a default run, to stop at the first failure."""
    for examples in [*(n for n in (2, 8, 24, 80) if n < prop.examples), None]:
        outcomes = check_properties([prop], backend, examples=examples, shrink_seconds=0)
        if failures := [outcome for outcome in outcomes if outcome.status == "fail"]:
            return failures[0]
    return None


@pytest.mark.parametrize(
    ("fault", "name"),
    [(key, name) for key, fault in FAULTS.items() for name in fault.expected_properties],
)
def test_broken_backend_fails_with_the_expected_cause(fault, name):
    failure = find_first_failure(PROPERTIES[name], FAULTS[fault].backend)

    assert failure is not None
    assert FAULTS[fault].cause in failure.cause
    assert failure.confirmed


def test_every_property_fails_some_broken_backend():
    covered_names = {name for fault in FAULTS.values() for name in fault.expected_properties}

    assert covered_names == set(PROPERTIES)


def test_normal_intervals_are_named_with_their_coverage_and_do_not_fail():
    prop = PROPERTIES["interval_for_a_balanced_mean_covers"]

    (outcome,) = check_properties(
        [prop],
        StubBackend(
            lambda case: (
                fit_with_normal_intervals(case) | {"satterthwaite_df": None, "t_tests": None}
            )
        ),
        examples=4,
    )

    assert (outcome.status, outcome.conventions) == (
        "imprecise",
        ("intervals from the normal quantile",),
    )
    assert outcome.largest.observed < outcome.largest.expected


def test_defect_in_the_original_case_is_not_attributed_to_a_transform():
    backend = StubBackend(lambda case: fit_with_engine(case) | {"aic": 0.0})
    names = "criteria_follow_from_the_loglik", "row_order_is_free"

    outcomes = check_properties(
        [PROPERTIES[name] for name in names], backend, examples=3, tier="ordinary", shrink_seconds=0
    )

    assert [outcome.status for outcome in outcomes] == ["fail", "pass"]


def test_hard_property_reports_the_mildest_setting_that_fails():
    backend = FAULTS["collapse_df_in_small_units"].backend

    (outcome,) = check_properties(
        [PROPERTIES["response_in_small_units"]], backend, examples=8, shrink_seconds=0
    )

    # σ² is between 0.01 and 1,000 before the transform, and the fault is injected below 1e-9.
    assert outcome.setting == outcome.case["setting"] in (1e-4, 1e-6)
