"""Likelihoods with several maxima. The reference is a dense grid, or another program's fit."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import lmmcheck
from dense_grid import find_local_minima
from hard_cases import DEVIANCE_TOLERANCE
from lmmcheck.engine import fit_batch
from lmmcheck.oracle import find_best_fit
from multimodal_cases import build_multimodal_case

DATA_DIRECTORY = Path(__file__).parent / "data"
# A single descent ends on a lower maximum in each of these.
SEVERAL_MAXIMA = [380, 1221, 142, 683, 5, 346, 167, 428, 9, 70, 11, 112, 233, 174, 1015, 1016, 1177]
NARROW_DIRECTION_OF_G = [2441, 10021, 19501, 24321, 47381]
CORRELATION_WITH_UNEQUAL_VARIANCES = [1073, 1330, 1333, 403013]
CORRELATIONS_NEAR_ZERO = [100432, 303655]
SMALL_ENOUGH_FOR_THE_ORACLE = [389, 488, 1767, 2256, 2441, 2594, 3033, 3226]


@pytest.mark.parametrize(
    "number",
    [
        *SEVERAL_MAXIMA,
        *NARROW_DIRECTION_OF_G,
        *CORRELATION_WITH_UNEQUAL_VARIANCES,
        *CORRELATIONS_NEAR_ZERO,
    ],
)
def test_engine_reaches_the_highest_maximum_of_the_grid(number):
    case = build_multimodal_case(number)

    fit, minima = fit_batch(case.model, case.method), find_local_minima(case.model, case.method)

    assert fit.converged[0]
    assert minima[0] - 0.01 < -2 * fit.loglik[0] < minima[0] + DEVIANCE_TOLERANCE


@pytest.mark.parametrize("number", SMALL_ENOUGH_FOR_THE_ORACLE)
def test_oracle_reaches_the_highest_maximum_of_the_grid(number):
    case = build_multimodal_case(number)

    fit, minima = find_best_fit(case.model, case.method), find_local_minima(case.model, case.method)

    assert len(minima) > 1
    assert minima[0] - 0.01 < -2 * fit.loglik < minima[0] + DEVIANCE_TOLERANCE


@pytest.mark.parametrize("number", [380, 346, 9, 142, 11])
def test_each_replicate_of_a_batch_reaches_its_own_highest_maximum(number):
    """Added noise weakens the conflict, so that the highest maximum changes along the batch."""
    case = build_multimodal_case(number)
    y = case.model.y
    noise = np.random.default_rng(number).normal(size=y.shape[1]) * y.std()
    responses = y + np.geomspace(0.003, 1, 8)[:, None] * noise

    fit = fit_batch(replace(case.model, y=responses), case.method)

    for response, loglik in zip(responses, fit.loglik, strict=True):
        minima = find_local_minima(replace(case.model, y=response[None]), case.method)
        assert minima[0] - 0.01 < -2 * loglik < minima[0] + DEVIANCE_TOLERANCE


def test_between_slope_that_differs_from_the_within_slope_gives_lme4s_fit():
    record = lmmcheck.fit("y ~ x + (1 | g)", DATA_DIRECTORY / "two_slopes.csv").to_dict()

    assert record["loglik"] == pytest.approx(-171.890, abs=5e-4)
    assert record["coef"]["x"] == pytest.approx(0.407, abs=5e-4)
    assert record["se"]["x"] == pytest.approx(0.322, abs=5e-4)


def test_variance_by_with_an_omitted_mean_gives_the_dense_likelihoods_maximum():
    path = DATA_DIRECTORY / "omitted_mean.csv"

    record = lmmcheck.fit("y ~ x", path, variance_by="a", method="ML").to_dict()

    assert -2 * record["loglik"] == pytest.approx(179.73, abs=5e-3)


def test_negative_serial_correlation_with_gaps_gives_nlmes_fit():
    path = DATA_DIRECTORY / "negative_ar1.csv"

    record = lmmcheck.fit("y ~ t", path, residual="ar1(t | g)").to_dict()

    assert -2 * record["loglik"] == pytest.approx(275.05, abs=5e-3)
