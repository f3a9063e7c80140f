"""The engine against closed forms, invariances and statsmodels."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from batches import build_frame_model, build_model, make_table
from lmmcheck.data import to_frame
from lmmcheck.engine import compute_f_tests, compute_t_tests, compute_variance_intervals, fit_batch
from lmmcheck.errors import InputError
from lmmcheck.model import Variances, get_replicate_variances
from lmmcheck.oracle import find_best_fit, fit_at_variances


def draw_one_way_data(between_sd, groups=8, size=4, seed=0):
    rng = np.random.default_rng(seed)
    errors = rng.normal(size=(groups, size))
    y = between_sd * rng.normal(size=(groups, 1)) + errors - 0.9 * errors.mean(1, keepdims=True)
    frame = pd.DataFrame({"g": np.arange(groups).repeat(size), "y": y.ravel()})
    return frame, size * y.mean(1).var(ddof=1), y.var(1, ddof=1).mean()


@pytest.mark.parametrize("between_sd", [2, 1e4, 1e7])
def test_balanced_reml_gives_the_anova_estimates(between_sd):
    frame, between, within = draw_one_way_data(between_sd)
    fit = fit_batch(build_frame_model("y ~ 1 + (1 | g)", frame))
    test = compute_t_tests(fit, np.ones((1, 1, 1)))
    assert_allclose(fit.variances.residual, within, rtol=1e-7)
    assert_allclose(fit.variances.random[0], (between - within) / 4, rtol=1e-7)
    assert_allclose([test.se.item(), test.df.item()], [np.sqrt(between / 32), 7], rtol=1e-7)


def test_a_negative_anova_estimate_gives_exactly_zero_and_a_negative_correlation():
    frame, between, within = draw_one_way_data(0)
    intercept = fit_batch(build_frame_model("y ~ 1 + (1 | g)", frame))
    assert (intercept.variances.random[0].item(), intercept.is_singular.item()) == (0, True)
    assert_allclose(intercept.variances.residual, frame.y.var(), rtol=1e-11)
    symmetric = fit_batch(build_frame_model("y ~ 1", frame, residual="cs(1 | g)"))
    assert_allclose(symmetric.variances.correlation, (between - within) / (between + 3 * within))


@pytest.mark.parametrize("df", ["satterthwaite", "kenward-roger"])
@pytest.mark.parametrize("people", [2, 3, 10])
def test_repeated_measures_f_is_the_exact_anova_test(df, people):
    rng = np.random.default_rng(3)
    y = 5 * np.arange(people)[:, None] + rng.normal(size=(people, 3))
    frame = pd.DataFrame({"g": np.arange(people).repeat(3), "f": list("abc") * people})
    fit = fit_batch(build_frame_model("y ~ f + (1 | g)", frame.assign(y=y.ravel())))
    # The third row repeats the first two, and must not count.
    test = compute_f_tests(fit, np.array([[[0, 1, 0], [0, 0, 1], [0, 1, -1.0]]]), df)
    error_df = 2 * (people - 1)
    error = np.square(y - y.mean(0) - y.mean(1, keepdims=True) + y.mean()).sum() / error_df
    f = people * y.mean(0).var(ddof=1) / error
    assert_allclose(
        np.ravel([test.statistic, test.num_df, test.den_df, test.p]),
        [f, 2, error_df, stats.f.sf(f, 2, error_df)],
        rtol=1e-7,
    )


@pytest.mark.parametrize("reml", [True, False])
@pytest.mark.parametrize(("name", "effects"), [("intercept", "~ 1"), ("slope", "~ t")])
def test_statsmodels_agrees(name, effects, reml):
    from statsmodels.regression.mixed_linear_model import MixedLM

    table = make_table(7, groups=40)
    fit = fit_batch(build_model(name, table), "REML" if reml else "ML")
    fixed = "y ~ x + f" if name == "intercept" else "y ~ t + f"
    model = MixedLM.from_formula(fixed, to_frame(table, 1), groups="g", re_formula=effects)
    expected = model.fit(reml=reml, method="bfgs", gtol=1e-7)
    assert fit.loglik[1] == pytest.approx(expected.llf, abs=1e-7)
    assert_allclose(fit.coef[1], expected.fe_params.iloc[[0, 3, 1, 2]], atol=1e-5)
    assert_allclose(fit.variances.random[0][1], expected.cov_re, rtol=1e-4, atol=1e-5)
    assert_allclose(fit.variances.residual[1], expected.scale, rtol=1e-5)


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_units_offsets_and_calendar_years_change_only_what_they_must(unit):
    frame = to_frame(make_table(8))
    formula = "y ~ t + I(t^2) + (1 + t | g) + (1 + t | school)"
    original = fit_batch(build_frame_model(formula, frame))
    rescaled = fit_batch(
        build_frame_model(formula, frame.assign(y=unit * (frame.y + 1e8), t=frame.t + 2000))
    )
    shift = (original.n_obs - 3) * np.log(unit)
    assert_allclose(rescaled.loglik + shift, original.loglik, atol=1e-6, rtol=0)
    actual, expected = (compute_t_tests(fit, np.eye(3)[None, 2:]) for fit in (rescaled, original))
    assert_allclose([actual.se / unit, actual.df], [expected.se, expected.df], rtol=1e-5)
    assert_allclose(actual.estimate / unit, expected.estimate, atol=1e-5 * expected.se.item())


def test_an_aliased_column_is_dropped_and_only_contrasts_that_need_it_are_not_estimable():
    frame = to_frame(make_table(9))
    frame["total"] = 1e6 * frame.x + frame.t
    full = fit_batch(build_frame_model("y ~ x + t + total + (1 | g)", frame))
    reduced = fit_batch(build_frame_model("y ~ x + t + (1 | g)", frame))
    assert full.aliased.tolist() == [[False, False, False, True]]
    assert_allclose(full.loglik, reduced.loglik)
    tests = compute_t_tests(
        full, np.array([[[0, 1, 0, 1e6], [0, 0, 1, 1], [0, 0, 1, 0], [0, 0, 0, 0]]])
    )
    assert tests.estimable.tolist() == [[True, True, False, False]]
    assert_allclose(tests.se[:, :2], compute_t_tests(reduced, np.eye(3)[None, 1:]).se)
    assert np.isnan(tests.estimate[0, 2:]).all()


def test_kenward_roger_rejects_ml():
    fit = fit_batch(build_model("intercept", make_table(1)), "ML")
    with pytest.raises(InputError, match="REML"):
        compute_t_tests(fit, np.eye(4)[None], "kenward-roger")


def compute_numerical_ses(compute_deviance, point, step=1e-3):
    moves = step * np.eye(len(point))
    hessian = [
        [
            compute_deviance(point + a + b)
            - compute_deviance(point + a - b)
            - compute_deviance(point - a + b)
            + compute_deviance(point - a - b)
            for a in moves
        ]
        for b in moves
    ]
    return np.sqrt(np.diag(2 * np.linalg.inv(np.array(hessian) / (4 * step**2))))


def test_intervals_are_wald_intervals_of_log_variances_and_fisher_correlations():
    frame = to_frame(make_table(10, groups=30))
    model = build_frame_model("y ~ x + (1 + x | g)", frame, residual="ar1(t | g)")
    fit = fit_batch(model)

    def transform_variances(variances):
        g = variances.random[0]
        logs = np.log([g[0, 0], g[1, 1], variances.residual[0]])
        return np.array([*logs, np.arctanh(g[0, 1]), np.arctanh(variances.correlation)])

    def compute_deviance(point):
        sds = np.exp(point[:2] / 2)
        g = np.outer(sds, sds) * [[1, np.tanh(point[3])], [np.tanh(point[3]), 1]]
        return (
            -2
            * fit_at_variances(model, Variances((g,), np.exp(point[2:3]), np.tanh(point[4]))).loglik
        )

    estimates = get_replicate_variances(fit.variances, 0)
    estimates.random[0][0, 1] /= np.sqrt(np.diag(estimates.random[0]).prod())
    centre = transform_variances(estimates)
    half = stats.norm.ppf(0.95) * compute_numerical_ses(compute_deviance, centre)
    lower, upper = (
        transform_variances(get_replicate_variances(end, 0))
        for end in compute_variance_intervals(fit, alpha=0.1)
    )
    assert_allclose([lower, upper], [centre - half, centre + half], atol=1e-4)


def test_intervals_of_an_unstructured_matrix_have_the_classical_errors():
    y = np.random.default_rng(0).normal(size=(50, 3)) @ [[1, 1, 0], [0, 2, 1], [0, 0, 3]]
    frame = pd.DataFrame({"g": np.arange(50).repeat(3), "t": list("abc") * 50, "y": y.ravel()})
    _, upper = compute_variance_intervals(
        fit_batch(build_frame_model("y ~ t", frame, residual="un(t | g)"))
    )
    z = stats.norm.ppf(0.975)
    assert_allclose(upper.residual[0], y.var(0, ddof=1) * np.exp(z * np.sqrt(2 / 49)), rtol=1e-6)
    fisher = np.arctanh(np.corrcoef(y.T)[0, 2])
    assert_allclose(upper.correlation[0, 0, 2], np.tanh(fisher + z / 7), rtol=1e-6)


@pytest.mark.parametrize("groups", [3, 12])
def test_identical_groups_with_a_huge_singular_g_keep_the_digits_of_the_likelihood(groups):
    rng = np.random.default_rng(4)
    g, t = np.divmod(np.arange(groups * 6), 6)
    y = 1e4 * rng.normal(size=groups)[g] * (1 + t) + rng.normal(size=len(g))
    model = build_frame_model("y ~ t + (1 + t | g)", pd.DataFrame({"g": g, "t": t, "y": y}))
    fit = fit_batch(model)
    assert fit.converged
    assert fit.loglik[0] == pytest.approx(find_best_fit(model).loglik, abs=1e-5)
