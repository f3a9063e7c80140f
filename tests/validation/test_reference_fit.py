"""At the same variances, the engine gives every number of an audit as the oracle does."""

from dataclasses import replace

import numpy as np
import pytest

from backend_cases import build_test_case
from lmmcheck import InputError
from lmmcheck.validation import ReferenceSolution

MODELS = [
    ("y ~ x * k + (x | g)", {}),
    ("y ~ x + f + (1 | g) + (1 | h)", {"method": "ML", "weights": "w"}),
    ("y ~ x + (x | g) + (1 | g:k)", {"variance_by": "k"}),
    ("y ~ x + f + (1 | g)", {"residual": "ar1(t | unit)"}),
    ("y ~ x", {"residual": "car1(t | unit)"}),
    ("y ~ x + f", {"residual": "cs(1 | unit)", "variance_by": "visit"}),
    ("y ~ x + visit", {"residual": "un(visit | unit)", "weights": "w"}),
]


def assert_same_numbers(engine, oracle):
    assert engine.loglik == pytest.approx(oracle.loglik, abs=1e-8)
    assert engine.total_variance == pytest.approx(oracle.total_variance)
    np.testing.assert_allclose(engine.coef, oracle.coef, rtol=1e-7)
    np.testing.assert_allclose(engine.vcov, oracle.vcov, rtol=1e-7, atol=1e-12)
    for actual, expected in zip(engine.blups, oracle.blups, strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-8)


def assert_same_tests(engine, oracle):
    rows = np.eye(len(oracle.coef))[-2:]
    tests = [("test_satterthwaite", "observed")]
    if oracle.method == "REML":
        tests += [("test_satterthwaite", "expected")]
        tests += [("test_kenward_roger", information) for information in ("expected", "observed")]
    for name, information in tests:
        actual, expected = (getattr(fit, name)(rows, information) for fit in (engine, oracle))
        assert (actual.statistic, actual.den_df, *actual.se) == pytest.approx(
            (expected.statistic, expected.den_df, *expected.se), rel=1e-4
        ), (name, information)


@pytest.mark.parametrize(("formula", "options"), MODELS)
def test_engine_equals_oracle_at_and_away_from_the_maximum(formula, options):
    case = build_test_case(formula, **options)
    engine, oracle = ReferenceSolution(case, uses_oracle=False), ReferenceSolution(case)
    best = oracle.proposed_maximum
    variances = best.variances
    displaced = replace(variances, residual=1.3 * variances.residual)

    assert_same_numbers(engine.evaluate_at(displaced), oracle.evaluate_at(displaced))
    assert_same_tests(engine.evaluate_at(variances), best)
    np.testing.assert_allclose(
        engine.evaluate_at(variances).compute_joint_vcov(),
        best.compute_joint_vcov(),
        rtol=1e-4,
        atol=1e-9,
    )
    assert engine.evaluate_at(displaced).nearest_maximum.loglik == pytest.approx(
        best.loglik, abs=1e-6
    )


@pytest.mark.parametrize("other_terms", ["", "+ (1 | g:k)", "+ (1 | unit) + (1 | h)"])
def test_engine_equals_oracle_at_an_indefinite_g(other_terms):
    case = build_test_case(f"y ~ x + f + (x | g) {other_terms}")
    variances = ReferenceSolution(case).proposed_maximum.variances
    sds = np.sqrt(variances.random[0].diagonal())
    g = np.outer(sds, sds) * [[1, 1.02], [1.02, 1]]
    indefinite = replace(variances, random=(g, *variances.random[1:]))

    engine, oracle = (
        ReferenceSolution(case, uses_oracle=flag).evaluate_at(indefinite, allows_indefinite_g=True)
        for flag in (False, True)
    )

    assert_same_numbers(engine, oracle)
    # Away from a maximum it matters a little that one takes σ as a parameter, and the other σ².
    assert engine.predicted_decrease == pytest.approx(oracle.predicted_decrease, rel=1e-3)


@pytest.mark.parametrize("uses_oracle", [True, False])
def test_negative_outer_variance_is_rejected_if_v_is_indefinite(uses_oracle):
    target = ReferenceSolution(
        build_test_case("y ~ x + (1 | g) + (1 | g:k)"), uses_oracle=uses_oracle
    )
    variances = replace(target.proposed_maximum.variances, random=(np.array([[-50.0]]), np.eye(1)))

    with pytest.raises(InputError):
        target.evaluate_at(variances, allows_indefinite_g=True)


@pytest.mark.parametrize("uses_oracle", [True, False])
@pytest.mark.parametrize(
    "change",
    [
        {"residual": np.array([-1.0])},
        {"correlation": np.array(1.2)},
        {"random": (np.array([[-50.0]]),)},
        {"random": (np.array([[np.nan]]),)},
    ],
)
def test_impossible_variances_are_rejected(change, uses_oracle):
    target = ReferenceSolution(
        build_test_case("y ~ x + (1 | g)", residual="cs(1 | unit)"), uses_oracle=uses_oracle
    )

    with pytest.raises(InputError):
        target.evaluate_at(replace(target.proposed_maximum.variances, **change))
