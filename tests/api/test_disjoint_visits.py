from pathlib import Path

import numpy as np
import pytest

import lmmcheck

PATH = Path(__file__).parent / "data" / "disjoint_visits.csv"
DISJOINT_PAIRS = [("v1", "v4"), ("v1", "v5"), ("v2", "v5")]


@pytest.fixture(scope="module")
def fitted():
    return lmmcheck.fit("y ~ visit", PATH, residual="un(visit | id)")


def test_the_fit_is_that_of_nlme(fitted):
    assert fitted.loglik == pytest.approx(-298.5369049544)
    assert fitted.se["visitv5"] == pytest.approx(0.37440082395, rel=1e-4)


def test_covariances_that_no_subject_shows_are_not_reported(fitted):
    record = fitted.to_dict()
    levels = record["residual_params"]["levels"]
    is_missing = np.isnan(np.array(record["residual_params"]["cov"], dtype=float))
    intervals = record["intervals"]["residual_params"]["correlations"]

    assert np.array_equal(is_missing, is_missing.T)
    assert [(levels[j], levels[k]) for j, k in np.argwhere(np.triu(is_missing))] == DISJOINT_PAIRS
    assert [
        (first, second)
        for first, row in intervals.items()
        for second, limits in row.items()
        if limits == ["nan", "nan"]
    ] == DISJOINT_PAIRS
    assert "v1 and v4; v1 and v5; v2 and v5" in record["warnings"][0]
    last_row = next(line for line in str(fitted).splitlines() if line.split()[:1] == ["v5"])
    assert last_row.split()[-4:-2] == ["-", "-"]


def test_they_count_in_neither_the_parameters_nor_the_df_of_a_test(fitted):
    smaller = lmmcheck.fit("y ~ visit", PATH, residual="ar1(visit | id)")

    # Five means, five variances, and seven of the ten covariances.
    assert fitted.to_dict()["n_params"] == 17
    assert lmmcheck.compare(smaller, fitted).df == 12 - 2
