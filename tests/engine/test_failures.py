"""What the engine does when a replicate or a model cannot be fitted."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from batches import build_frame_model, build_model, make_table
from lmmcheck.data import Factor, Table, to_frame
from lmmcheck.engine import (
    FitStatus,
    compute_blups,
    compute_f_tests,
    compute_t_tests,
    compute_variance_intervals,
    fit_batch,
    require_identified,
    select_replicates,
)
from lmmcheck.errors import InputError
from lmmcheck.model import build_coding, parse_model_spec


@pytest.mark.parametrize("name", ["intercept", "slope", "nested slopes", "crossed", "ar1", "un"])
def test_replicates_that_fail_do_not_affect_the_others(name):
    model = build_model(name, make_table(1, replicates=7))
    y, weights, x = model.y.copy(), model.weights.copy(), model.x.copy()
    x = np.broadcast_to(x, (7, *x.shape[1:])).copy()
    y[1] = 4.2
    y[2, np.argmax(weights[2])] = np.inf
    weights[3] = 0
    group = model.random_terms[0].group if model.random_terms else model.residual_term.group
    weights[4] = np.isin(np.arange(len(group.codes)), np.unique(group.codes, return_index=True)[1])
    x[5, -1] = 0
    damaged, intact = fit_batch(replace(model, y=y, weights=weights, x=x)), fit_batch(model)

    assert damaged.status.tolist() == [
        FitStatus.CONVERGED,
        FitStatus.EXACT_FIT,
        FitStatus.NOT_FINITE,
        FitStatus.EXACT_FIT,
        FitStatus.UNIDENTIFIED,
        FitStatus.CONVERGED,
        FitStatus.CONVERGED,
    ]
    assert damaged.rank[5] == len(model.names) - 1
    contrasts = np.eye(len(model.names))[None]

    def list_outputs(fit):
        t, f = (
            compute_t_tests(fit, contrasts, "kenward-roger"),
            compute_f_tests(fit, contrasts, "kenward-roger"),
        )
        return [
            fit.loglik,
            t.se,
            t.df,
            f.p,
            compute_variance_intervals(fit)[0].residual,
            *compute_blups(fit),
        ]

    for actual, expected in zip(list_outputs(damaged), list_outputs(intact), strict=True):
        assert_allclose(actual[[0, 6]], expected[[0, 6]], rtol=1e-8, atol=1e-12)
        assert np.isnan(actual[1:5]).all()


def test_a_perfect_fit_within_groups_has_the_edge_status():
    frame = pd.DataFrame({"g": list("aabbccdd"), "y": [1.0, 1, 2, 2, 5, 5, 3, 3]})
    for formula, residual in [("y ~ 1 + (1 | g)", None), ("y ~ 1", "cs(1 | g)")]:
        assert (
            fit_batch(build_frame_model(formula, frame, residual=residual)).status == FitStatus.EDGE
        )


def test_a_residual_variance_of_zero_is_reached_where_v_stays_regular():
    # The first visit has no error, and the covariance of two others exceeds its variance.
    rng = np.random.default_rng(0)
    y = rng.normal(size=(40, 1)) * [1, 1.5, 1.5] + rng.normal(size=(40, 3)) * [0, 1, 1]
    frame = pd.DataFrame({"g": np.arange(40).repeat(3), "t": list("abc") * 40, "y": y.ravel()})
    fit = fit_batch(build_frame_model("y ~ t + (1 | g)", frame, variance_by="t"))
    assert (fit.status, fit.is_singular, fit.variances.residual[0, 0]) == (
        FitStatus.CONVERGED,
        True,
        0,
    )
    assert_allclose(fit.variances.random[0], y[:, 0].var(ddof=1), rtol=1e-6)
    assert_allclose(fit.variances.residual[0, 1:], (y[:, 1:] - y[:, :1]).var(0, ddof=1), rtol=1e-6)


@pytest.mark.parametrize(
    ("formula", "residual", "cause"),
    [
        ("y ~ x + (1 | row)", None, "groups in 'row' has one row"),
        ("y ~ x", "cs(1 | row)", "group in 'row' has one row"),
        ("y ~ x + (1 | same)", None, "only one group in 'same'"),
        ("same ~ x + (1 | g)", None, "response is constant"),
        ("I(2 * x + 1) ~ x + (1 | g)", None, "exactly"),
        ("y ~ x", "ar1(t | school)", "'school' has duplicate times"),
        ("y ~ x", "un(t | school)", "'school' has duplicate times"),
        ("y ~ x + (1 | g)", "cs(1 | g)", r"intercept for 'g' and the residual cs\(\)"),
        ("y ~ x + (1 | g)", "un(t | g)", r"intercept for 'g' and the residual un\(\)"),
        ("y ~ g + (1 | g)", None, r"cannot identify \(1 \| g\)"),
        ("y ~ x + (1 | g) + (1 | school:g)", None, r"\(1 \| g\) and \(1 \| school:g\) separately"),
        ("y ~ x + (0 + t | g)", "un(t | g)", r"\(0 \+ t \| g\), the residual.* separately"),
        ("y ~ x + (1 + same | g)", None, r"cannot identify \(1 \+ same \| g\)"),
    ],
)
def test_a_model_that_cannot_be_identified_raises_an_error_with_the_cause(formula, residual, cause):
    frame = to_frame(make_table(1))
    model = build_frame_model(formula, frame.assign(row=frame.index, same=1.0), residual=residual)
    with pytest.raises(InputError, match=cause):
        require_identified(model)


@pytest.mark.parametrize(
    ("formula", "residual", "cause"),
    [
        ("y ~ 1 + (1 | a) + (1 | b)", None, "crossed"),
        ("y ~ 1 + (1 | few)", "ar1(t | half)", "groups of up to 200,000 rows"),
    ],
)
def test_a_model_too_large_for_memory_is_rejected(formula, residual, cause):
    rng, row_count = np.random.default_rng(0), 400_000
    a, b = rng.integers(100_000, size=(2, row_count))
    t = np.arange(row_count)
    frame = pd.DataFrame({"y": rng.normal(size=row_count), "a": a, "b": b, "t": t, "half": t % 2})
    frame["few"] = a % 50
    with pytest.raises(InputError, match=f"GB of memory.*{cause}"):
        fit_batch(build_frame_model(formula, frame, residual=residual))


def test_a_batch_in_which_no_row_is_missing_is_fitted_as_complete():
    model = build_model("intercept", make_table(1, vary=False))
    with_replicate_weights = replace(model, weights=np.ones(model.y.shape))
    assert_allclose(fit_batch(with_replicate_weights).loglik, fit_batch(model).loglik)


@pytest.mark.parametrize("name", ["ols", "intercept", "nested slopes", "crossed", "ar1"])
def test_a_first_replicate_that_fails_does_not_corrupt_the_shared_design(name):
    model = build_model(name, make_table(1, vary=False))
    y = model.y.copy()
    y[0] = np.inf
    assert_allclose(fit_batch(replace(model, y=y)).loglik[1:], fit_batch(model).loglik[1:])


def _build_four_replicates(residual, visits, times, present):
    rng, group = np.random.default_rng(0), np.arange(40).repeat(visits)
    errors = rng.normal(size=(4, 40, visits))
    errors[..., 1] -= 0.75 * errors[..., 0]
    g = Factor(group[None], tuple(map(str, range(40))))
    table = Table({"y": errors.reshape(4, -1), "t": times, "g": g}, present, 4)
    return build_coding(parse_model_spec("y ~ 1", residual=residual), table).model


def assert_first_replicate_affects_no_other(model):
    together, others = fit_batch(model), fit_batch(select_replicates(model, slice(1, 4)))
    assert others.converged.all()
    assert together.converged[1:].all()
    assert together.loglik[1:] == pytest.approx(others.loglik, abs=1e-8)


@pytest.mark.parametrize("visits", [5, 20])
def test_a_duplicate_time_fails_only_its_own_replicate(visits):
    times = np.tile(np.arange(float(visits)), (4, 40))
    times[0, 1] = 0
    model = _build_four_replicates(
        "ar1(t | g)", visits, times, np.ones((1, 40 * visits), dtype=bool)
    )
    assert fit_batch(model).status[0] == FitStatus.DUPLICATE_TIMES
    assert_first_replicate_affects_no_other(model)


def test_a_larger_group_limits_the_correlation_of_its_own_replicate_alone():
    times = np.tile(np.arange(5.0), (1, 40))
    present = np.tile(times < 2, (4, 1))
    present[0, :5] = True
    assert_first_replicate_affects_no_other(_build_four_replicates("cs(1 | g)", 5, times, present))
