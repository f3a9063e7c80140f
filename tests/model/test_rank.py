"""The rule for linear dependence, against constructed cases, the engine and the oracle."""

import numpy as np
import pytest

from lmmcheck.engine import fit_batch
from lmmcheck.model import ModelMatrices, compute_rank, find_independent_rows
from lmmcheck.oracle import mark_unaliased_columns

ROW_COUNT = 40
ONES, YEARS = np.ones(ROW_COUNT), 2000.0 + np.arange(ROW_COUNT) % 10
A, B, Y = np.random.default_rng(0).normal(size=(3, ROW_COUNT))
SAVED_SUM = np.round(A + B, 8)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ([ONES, A, 3 * A - 1, B], [True, True, False, True]),
        ([0 * A, 1e-9 * A, 1e9 * B], [False, True, True]),
        ([ONES, YEARS, YEARS**2, YEARS**3], [True] * 4),
        ([ONES, YEARS, YEARS**2, (YEARS - 2000) ** 2], [True, True, True, False]),
        ([ONES, A, B, SAVED_SUM], [True, True, True, False]),
        ([ONES, A, B, np.round(A + B, 5)], [True] * 4),
    ],
)
def test_model_engine_and_oracle_drop_the_same_columns(columns, expected):
    x = np.array(columns)
    model = ModelMatrices(Y[None], x[None], tuple("abcd"[: len(x)]), ONES[None])

    assert find_independent_rows(x, is_data=True).tolist() == expected
    assert (~fit_batch(model).aliased[0]).tolist() == expected
    assert mark_unaliased_columns(x.T).tolist() == expected


def test_only_data_are_allowed_the_rounding_of_a_saved_file():
    vectors = np.array([A, B, SAVED_SUM])

    assert compute_rank(vectors) == 3
    assert compute_rank(vectors, is_data=True) == 2


@pytest.mark.parametrize(("shape", "expected_rank"), [((0, 3), 0), ((5, 3), 3), ((2, 3), 2)])
def test_random_rows_have_full_rank(shape, expected_rank):
    assert compute_rank(np.random.default_rng(1).normal(size=shape)) == expected_rank
