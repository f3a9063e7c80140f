"""An unstructured residual with pairs of visits that share no subject."""

import numpy as np
import pandas as pd
import pytest

from batches import build_frame_model
from lmmcheck.engine import compute_t_tests, fit_batch
from lmmcheck.oracle import compute_kenward_roger_test, compute_satterthwaite_test, find_best_fit


def make_staggered_frame(visit_count, window_size, rho):
    """Each subject attends `window_size` consecutive visits."""
    rng = np.random.default_rng([visit_count, window_size])
    visits = np.arange(visit_count)
    root = np.linalg.cholesky(rho ** abs(visits[:, None] - visits))
    start_count = visit_count - window_size + 1
    rows = []
    for subject in range(12 * start_count):
        errors = (1 + visits) * (root @ rng.normal(size=visit_count))
        attended = visits[subject % start_count :][:window_size]
        rows += [(subject, f"v{visit}", errors[visit], rng.normal()) for visit in attended]
    return pd.DataFrame(rows, columns=["id", "visit", "y", "x"])


@pytest.mark.parametrize(
    ("visit_count", "window_size", "rho"), [(3, 2, 0.3), (5, 2, -0.8), (4, 3, 0.99), (5, 3, 0.9)]
)
def test_fit_and_tests_equal_the_oracles(visit_count, window_size, rho):
    frame = make_staggered_frame(visit_count, window_size, rho)
    model = build_frame_model("y ~ visit + x", frame, residual="un(visit | id)")
    last_visit = np.eye(visit_count + 1)[[visit_count - 1]]

    fit, expected_fit = fit_batch(model), find_best_fit(model)

    assert fit.converged[0]
    assert fit.loglik[0] == pytest.approx(expected_fit.loglik, abs=1e-8)
    expected_df = compute_satterthwaite_test(expected_fit, last_visit).den_df
    assert compute_t_tests(fit, last_visit[None]).df[0, 0] == pytest.approx(expected_df, rel=1e-5)
    expected_se = compute_kenward_roger_test(expected_fit, last_visit, "observed").se
    assert compute_t_tests(fit, last_visit[None], "kenward-roger").se[0] == pytest.approx(
        expected_se
    )
