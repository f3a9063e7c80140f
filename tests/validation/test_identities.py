"""Each clause of each identity fails when one of its routes is broken."""

import re
from dataclasses import replace

import numpy as np
import pytest

from broken_backends import StubBackend, fit_with_engine
from lmmcheck import check_properties, shipped_properties
from lmmcheck.generation import (
    ExchangeableComponent,
    IndependentComponent,
    LoadingsComponent,
    RandomPart,
)
from lmmcheck.oracle import CompoundSymmetry, EffectsComponent, ResidualComponent, covariance
from lmmcheck.validation import IDENTITY_MODULES

PROPERTIES = {prop.name: prop for prop in shipped_properties(IDENTITY_MODULES)}
INTERCEPT = "(1 | id)"


def transform_field(field, change, *, symmetry=False):
    """Return the engine, with `change` applied to `field` in one of the two models."""

    def fit_case(case):
        record = fit_with_engine(case)
        if "id" in case.data and bool(case.residual) == symmetry:
            record[field] = change(record[field])
        return record

    return fit_case


def map_values(change):
    return lambda values: {name: change(value) for name, value in values.items()}


def map_tau2(change):
    return lambda random: {"id": random["id"] | {"cov": change(np.array(random["id"]["cov"]))}}


def fit_without_negative_correlation(case):
    """Compound symmetry fitted as a random intercept, which is correct only for ρ ≥ 0."""
    if not case.residual or "id" not in case.data:
        return fit_with_engine(case)
    record = fit_with_engine(replace(case.with_term(INTERCEPT), residual=None))
    total = record["sigma2"] + record["random"]["id"]["cov"][0][0]
    return record | {"sigma2": total, "residual_params": {"rho": 1 - record["sigma2"] / total}}


def fit_with_negative_variance(case):
    """A random intercept fitted as compound symmetry, which is correct only for ρ ≥ 0."""
    if "id" not in case.data:
        return fit_with_engine(case)
    symmetry = case.with_terms(random=[]).with_residual("cs(1 | id)")
    record = fit_with_engine(symmetry)
    if case.residual:
        return record
    rho, total = record["residual_params"]["rho"], record["sigma2"]
    return record | {
        "sigma2": (1 - rho) * total,
        "random": {"id": {"terms": ["(Intercept)"], "cov": [[rho * total]]}},
    }


def fit_without_first_row(case):
    return fit_with_engine(case.take_rows(range(1, case.row_count)))


def fit_with_offset_leakage(case):
    """Add 0.005 τ to the estimate, which is within tolerance unless offsets inflate τ."""
    record = fit_with_engine(case)
    record["coef"]["siteb"] += 5e-3 * np.sqrt(record["random"]["id"]["cov"][0][0])
    return record


def get_failure_diagnosis(name, backend="lmmcheck"):
    (outcome,) = check_properties([PROPERTIES[name]], backend, shrink_seconds=0)
    assert outcome.status == "fail"
    return outcome.diagnosis


REBUILT = "fitted_intercept_is_compound_symmetry"
COINCIDE = "fits_coincide_unless_correlation_is_negative"
NEGATIVE, OFFSETS = "negative_correlation_fits_better", "offsets_leave_the_estimate_unchanged"
BROKEN_FITS = [
    (REBUILT, transform_field("loglik", lambda value: value + 0.1), "log-likelihood"),
    (REBUILT, transform_field("coef", map_values(lambda value: 1.1 * value)), "coefficient"),
    (REBUILT, transform_field("se", map_values(lambda value: 1.02 * value)), "SE"),
    (REBUILT, transform_field("random", map_tau2(np.sqrt)), "random intercept's"),
    (
        COINCIDE,
        transform_field("loglik", lambda value: value - 0.1, symmetry=True),
        "log-likelihood",
    ),
    (
        COINCIDE,
        transform_field("coef", map_values(lambda value: 1.1 * value), symmetry=True),
        "coefficient",
    ),
    (COINCIDE, transform_field("se", map_values(lambda value: 1.1 * value), symmetry=True), "SE"),
    (COINCIDE, transform_field("residual_params", map_values(np.sqrt), symmetry=True), "τ², σ²"),
    (
        COINCIDE,
        transform_field("residual_params", map_values(lambda _: np.nan), symmetry=True),
        "τ², σ²",
    ),
    (NEGATIVE, fit_without_negative_correlation, "gain|fitted ρ"),
    (NEGATIVE, fit_with_negative_variance, "gain|fitted τ²"),
    (NEGATIVE, transform_field("residual_params", map_values(abs), symmetry=True), "fitted ρ"),
    (NEGATIVE, transform_field("loglik", lambda value: value + 0.1), "gain"),
    (NEGATIVE, transform_field("random", map_tau2(lambda cov: cov + 0.2)), "fitted τ²"),
    (OFFSETS, fit_without_first_row, "The estimate"),
    (OFFSETS, fit_with_offset_leakage, "with offsets"),
]


@pytest.mark.parametrize(("name", "fit", "clause"), BROKEN_FITS)
def test_broken_fitter_fails_the_expected_clause(name, fit, clause):
    assert re.search(clause, get_failure_diagnosis(name, StubBackend(fit)))


@pytest.mark.parametrize("fit", [fit_without_negative_correlation, fit_with_negative_variance])
def test_defect_for_negative_correlations_passes_where_they_are_excluded(fit):
    (outcome,) = check_properties([PROPERTIES[COINCIDE]], StubBackend(fit), examples=15)

    assert outcome.status == "pass"


def scale_result(factor):
    return lambda original: lambda *arguments: factor * original(*arguments)


def drop_covariances(original):
    """Keep the variance of every row, and make the rows independent."""

    def compute_covariance(self):
        return np.diag(np.diag(original(self)))

    return compute_covariance


def pair_draws(original):
    """Keep the covariance within each person, and give pairs of people the same draw."""

    def transform_draws(self, draws):
        return original(self, draws[:, np.arange(draws.shape[1]) // 2])

    return transform_draws


def drop_correlation(original):
    return lambda data, variances: np.eye(len(data.y))


COVARY, SAME_V = "rows_of_one_person_covary", "compound_symmetry_is_a_random_intercept"
VARIANCE = "within_person_variance_ignores_tau2"
BROKEN_ROUTES = [
    (
        COVARY,
        IndependentComponent,
        "transform_draws",
        scale_result(1.001),
        "variance of a row in the generator",
    ),
    (
        COVARY,
        RandomPart,
        "compute_covariance",
        drop_covariances,
        "within a person in the generator",
    ),
    (
        COVARY,
        LoadingsComponent,
        "transform_draws",
        pair_draws,
        "between people in the generator",
    ),
    (COVARY, covariance, "_build_residual_correlation", scale_result(1.001), "row in the oracle"),
    (
        SAME_V,
        ExchangeableComponent,
        "transform_draws",
        scale_result(1.001),
        "V of .* the generator",
    ),
    (SAME_V, covariance, "_build_residual_correlation", drop_correlation, "V of .* the oracle"),
    (SAME_V, CompoundSymmetry, "compute_root", scale_result(1.001), "log-likelihood"),
    (SAME_V, EffectsComponent, "compute_root", scale_result(1.001), "log-likelihood"),
    (
        VARIANCE,
        IndependentComponent,
        "transform_draws",
        scale_result(1.001),
        "generator",
    ),
    (VARIANCE, RandomPart, "compute_covariance", drop_covariances, "generator"),
    (VARIANCE, ResidualComponent, "compute_root", scale_result(1.001), "oracle"),
]


@pytest.mark.parametrize(("name", "owner", "attribute", "fault", "clause"), BROKEN_ROUTES)
def test_broken_generator_or_oracle_fails_the_expected_clause(
    monkeypatch, name, owner, attribute, fault, clause
):
    monkeypatch.setattr(owner, attribute, fault(getattr(owner, attribute)))

    assert re.search(clause, get_failure_diagnosis(name))


def test_every_identity_detects_some_injected_fault():
    assert {name for name, *_ in BROKEN_FITS + BROKEN_ROUTES} == set(PROPERTIES)
