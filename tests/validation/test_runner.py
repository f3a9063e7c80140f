import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import assume
from hypothesis import strategies as st

from broken_backends import StubBackend, fit_with_engine
from lmmcheck import (
    Case,
    Comparison,
    InputError,
    cases,
    check_properties,
    model_property,
    shipped_properties,
)
from lmmcheck.backends import fit_model_matrices
from lmmcheck.validation import IDENTITY_MODULES, Fitter, is_successful


def check_function(function, strategy=None, **options):
    def check_number(n):
        """A statement
        on two lines.

        Its reasons.
        """
        return function(n)

    prop = model_property(n=st.integers(0, 99) if strategy is None else strategy, examples=30)(
        check_number
    )
    return check_properties([prop], **options)[0]


def compare_with_zero(observed, **options):
    return Comparison("The number", observed=observed, **{"expected": 0, "tolerance": 1} | options)


def test_pass_counts_the_examples_that_met_the_conditions_and_keeps_the_largest_discrepancy():
    seen = []

    def check_odd_number(n):
        assume(n % 2)
        seen.append(n)
        return compare_with_zero(n, scale=100)

    outcome = check_function(check_odd_number)

    assert (outcome.status, outcome.examples, outcome.case) == ("pass", len(seen), None)
    assert outcome.statement == "A statement on two lines."
    assert outcome.largest.error == max(seen) / 100
    assert is_successful([outcome])


def test_example_count_is_the_number_of_distinct_examples():
    assert check_function(lambda n: compare_with_zero(0), st.booleans()).examples == 2


def test_failure_is_shrunk_and_shrinking_adds_no_examples():
    seen = []
    outcome = check_function(lambda n: seen.append(n) or compare_with_zero(n, tolerance=41.5))

    assert (outcome.status, outcome.case) == ("fail", {"n": 42})
    assert outcome.diagnosis == "The number is 42, and should be 0."
    assert outcome.examples == 1 + np.argmax(np.array(seen) >= 42) < len(seen)
    assert not is_successful([outcome])


def test_shrinking_stops_at_its_timeout():
    seen = []
    outcome = check_function(
        lambda n: seen.append(n) or compare_with_zero(n, tolerance=41.5), shrink_seconds=0
    )

    # Once to find it, and once to confirm it.
    assert [n for n in seen if n >= 42] == [outcome.case["n"]] * 2 == seen[-2:]


def test_failure_that_does_not_recur_is_still_a_failure():
    numbers = iter([0, 0, 5])

    outcome = check_function(lambda n: compare_with_zero(next(numbers, 0)))

    assert (outcome.status, outcome.confirmed) == ("fail", False)


@pytest.mark.parametrize(
    "check",
    [
        lambda n: compare_with_zero(np.nan),
        lambda n: compare_with_zero([0, np.nan, 0]),
        lambda n: compare_with_zero(np.inf, expected=np.inf),
        lambda n: compare_with_zero(5, scale=np.inf),
        lambda n: compare_with_zero(5, scale=-1),
        lambda n: compare_with_zero(5, tolerance=np.inf),
        lambda n: compare_with_zero(5, tolerance=np.nan),
        lambda n: compare_with_zero(1e-300, tolerance=0),
        lambda n: compare_with_zero([]),
        lambda n: compare_with_zero([0, 0], expected=[[0], [0]]),
        lambda n: compare_with_zero({"a": 0}, expected={"a": 0, "b": 0}),
        lambda n: compare_with_zero({"a": 0, "b": 0}, expected={"a": 0}),
        lambda n: [compare_with_zero(0), compare_with_zero(np.nan), compare_with_zero(0)],
        lambda n: 1 / 0,
        lambda n: None,
        lambda n: True,
        lambda n: iter(()),
    ],
)
def test_invalid_or_missing_comparison_fails(check):
    outcome = check_function(check)

    assert outcome.status == "fail"
    assert json.loads(json.dumps(outcome.to_dict(), allow_nan=False))["case"] == {"n": 0}


def test_names_are_matched_in_any_order():
    comparison = compare_with_zero(
        {"b": 5, "a": 1}, expected={"a": 1, "b": 2}, scale={"b": 2, "a": 1}
    )

    assert (comparison.get_max_discrepancy().quantity, comparison.get_max_discrepancy().error) == (
        "The number [b]",
        1.5,
    )


def test_no_example_is_not_a_pass():
    outcome = check_function(lambda n: assume(False))

    assert (outcome.status, outcome.examples) == ("skip", 0)
    assert not is_successful([outcome])


def test_broken_strategy_is_a_failure():
    outcome = check_function(
        lambda n: compare_with_zero(0), st.integers(0, 9).map(lambda n: 1 // (n - 3))
    )

    assert outcome.status == "fail"
    assert "ZeroDivisionError" in outcome.diagnosis


@model_property(case=cases(fixed=["1"]), examples=20)
def mean_is_the_intercept(fitter, case):
    """OLS estimates a mean by the mean."""
    expected = case.column("y").mean()
    return compare_with_zero(
        fitter.fit(case)["coef"]["(Intercept)"], expected=expected, tolerance=1e-9
    )


def build_unreliable_backend(bias):
    """ML fits are declared unconverged, and REML fits of 8 or more people are off by `bias`."""

    def fit_case(case):
        shift = bias if len(case.factors["id"]) >= 8 else 0
        record = fit_with_engine(case.with_column("y", case.column("y") + shift))
        return record | {"converged": case.method != "ML", "warnings": ["Too hard."]}

    return StubBackend(fit_case, "unreliable")


def test_fit_declared_unconverged_is_flagged_and_is_no_example():
    (outcome,) = check_properties([mean_is_the_intercept], build_unreliable_backend(bias=0))

    assert (outcome.backend, outcome.status) == ("unreliable", "flagged")
    assert outcome.diagnosis.startswith("Declared unconverged. Too hard.")
    assert 0 < outcome.examples < 20


def test_flag_does_not_hide_a_failure_and_the_stored_case_replays():
    (outcome,) = check_properties(
        [mean_is_the_intercept], build_unreliable_backend(bias=1), shrink_seconds=600
    )

    case = Case(**json.loads(json.dumps(outcome.to_dict()))["case"]["case"])
    assert outcome.status == "fail"
    assert len(case.factors["id"]) == 8
    assert (
        mean_is_the_intercept.check(
            Fitter(build_unreliable_backend(bias=1)), case
        ).get_max_discrepancy()
        == outcome.largest
    )


def test_seed_determines_the_result_in_any_process_with_any_jobs_and_no_file_is_written(tmp_path):
    modules = (*IDENTITY_MODULES[:1], "consistency")
    properties = f"lmmcheck.shipped_properties({modules})"
    call = f"lmmcheck.check_properties({properties}, seed=5, examples=6, jobs=2)"
    script = f"import lmmcheck; print(ascii({call}))"

    process = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )

    assert (process.stderr, list(tmp_path.iterdir())) == ("", [])
    assert process.stdout.strip() == ascii(
        check_properties(shipped_properties(modules), seed=5, examples=6)
    )
    assert process.stdout.strip() != ascii(
        check_properties(shipped_properties(modules), seed=6, examples=6)
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: model_property(m=st.none())(lambda n: None), "'m' is not both"),
        (lambda: model_property(n=st.none())(lambda n: None), "needs a statement"),
        (lambda: model_property(n=3)(lambda n: None), "not a Hypothesis strategy"),
        (lambda: check_properties(examples=0), "check nothing"),
        (
            lambda: check_properties([compare_with_zero]),
            r"\[0\] .*compare_with_zero.*model_property",
        ),
        (lambda: check_properties([mean_is_the_intercept] * 2), "listed twice"),
        (lambda: check_properties(jobs=0), "jobs"),
        (lambda: check_properties(mean_is_the_intercept), "list"),
    ],
)
def test_invalid_call_raises_input_error(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_optimum_is_not_computed_for_a_repeatedly_unsupported_model(monkeypatch):
    fitted_models, requests = [], []

    def fit_and_record(model, method):
        fitted_models.append(model)
        return fit_model_matrices(model, method)

    def reject_request(request):
        requests.append(request)
        return {"unsupported": "No models yet."}

    monkeypatch.setattr("lmmcheck.validation.reference.solution.fit_model_matrices", fit_and_record)
    (outcome,) = check_properties(
        shipped_properties()[:1], reject_request, tier="ordinary", examples=1
    )

    assert (outcome.status, outcome.diagnosis.endswith("No models yet.")) == ("skip", True)
    assert len(fitted_models) < len(requests)
