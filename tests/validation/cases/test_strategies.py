from dataclasses import dataclass
from itertools import islice

import numpy as np
import pytest
from hypothesis import strategies as st

from lmmcheck import cases, mixed_models, variances
from lmmcheck.model import STRUCTURES, Structure
from lmmcheck.oracle import TEXTBOOK_MATRICES
from lmmcheck.validation import generate_examples, use_temporary_hypothesis_home


@pytest.fixture(autouse=True)
def hypothesis_home():
    with use_temporary_hypothesis_home():
        yield


def test_cases_vary_in_counts_sizes_balance_and_variances():
    strategy = st.tuples(cases(), variances(zero=True))

    examples = list(islice(generate_examples(strategy, "1"), 100))

    sizes = [np.unique(case.column("id"), return_counts=True)[1] for case, _ in examples]
    assert min(map(len, sizes)) == 5 < 12 <= max(map(len, sizes))
    assert set(np.concatenate(sizes)) == {1, 2, 3, 4, 5, 6}
    assert {size.min() == size.max() for size in sizes} == {True, False}
    assert len({case.formula for case, _ in examples}) == 6
    assert {case.method for case, _ in examples} == {"REML", "ML"}
    values = [variance for _, variance in examples]
    assert min(values) == 0 < min(filter(None, values)) < 0.01 < 100 < max(values)


@dataclass(frozen=True)
class MovingAverageStructure(Structure):
    """Only adjacent times are correlated. It is positive definite only for |ρ| up to about ½."""

    name = "ma1"

    def compute_correlations(self, parameters, first_times, second_times):
        return np.where(abs(first_times - second_times) == 1, parameters[0], 0.0)


def test_newly_registered_structure_is_drawn(monkeypatch):
    def build_matrix(rho, times):
        lags = abs(times[:, None] - times)
        return np.select([lags == 0, lags == 1], [1.0, rho], 0.0)

    monkeypatch.setitem(STRUCTURES, "ma1", MovingAverageStructure())
    monkeypatch.setitem(TEXTBOOK_MATRICES, "ma1", build_matrix)

    examples = islice(generate_examples(mixed_models(), "1"), 300)
    case = next(case for case in examples if case.residual == "ma1(t | g)")

    assert np.nanstd(case.column("y")) > 0
