"""The oracle against results that are known in closed form."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from lmmcheck import InputError
from lmmcheck.model import (
    Grouping,
    ModelMatrices,
    RandomTerm,
    ResidualTerm,
    Variances,
    get_structure,
)
from lmmcheck.oracle import (
    build_dense_matrices,
    compute_cr2_test,
    compute_kenward_roger_test,
    compute_satterthwaite_test,
    find_best_fit,
    fit_at_variances,
)

TESTS = {
    "satterthwaite": compute_satterthwaite_test,
    "expected": lambda fit, rows: compute_kenward_roger_test(fit, rows, "expected"),
    "observed": lambda fit, rows: compute_kenward_roger_test(fit, rows, "observed"),
}


def make_grouping(codes):
    return Grouping("g", tuple(f"g{code}" for code in range(max(codes) + 1)), np.asarray(codes))


def make_model(y, x=None, groups=None, z=None, weights=None, residual=None):
    ones = np.ones((1, len(y)))
    x, z = (ones if rows is None else np.array(rows, dtype=float) for rows in (x, z))
    term = (
        ()
        if groups is None
        else (RandomTerm(make_grouping(groups), tuple("zts"[: len(z)]), z[None]),)
    )
    names = tuple(f"x{j}" for j in range(len(x)))
    weights = ones if weights is None else weights[None]
    return ModelMatrices(
        np.ravel(y)[None], x[None], names, weights, term, residual or ResidualTerm()
    )


def draw_one_way_data(n, m, tau, seed=0):
    """The response, its groups, and the mean squares between and within them."""
    rng = np.random.default_rng(seed)
    y = rng.normal(size=(n, m))
    y += tau * rng.normal(size=(n, 1)) - 0.9 * y.mean(axis=1, keepdims=True)
    between, within = m * y.mean(axis=1).var(ddof=1), y.var(axis=1, ddof=1).mean()
    return y.ravel(), np.repeat(np.arange(n), m), between, within


@pytest.mark.parametrize("method", ["REML", "ML"])
@pytest.mark.parametrize(("tau", "units"), [(2, 1), (1e4, 1e-6), (30, 1e6)])
def test_balanced_fit_is_the_analysis_of_variance(method, tau, units):
    y, groups, between, within = draw_one_way_data(6, 4, tau)
    between *= 5 / 6 if method == "ML" else 1

    fit = find_best_fit(make_model(units * y, groups=groups), method)

    assert fit.variances.random[0].item() / units**2 == pytest.approx((between - within) / 4)
    assert fit.variances.residual.item() / units**2 == pytest.approx(within)
    assert fit.vcov.item() / units**2 == pytest.approx(between / 24)
    shrunk = (1 - within / between) * (y.reshape(6, 4).mean(axis=1) - y.mean())
    assert fit.blups[0][:, 0] / units == pytest.approx(shrunk)
    assert not fit.is_singular


def test_small_mean_square_between_gives_zero_variance_or_negative_correlation():
    y, groups, between, within = draw_one_way_data(6, 4, tau=0)

    intercept = find_best_fit(make_model(y, groups=groups))
    symmetry = find_best_fit(
        make_model(y, residual=ResidualTerm(get_structure("cs"), make_grouping(groups)))
    )

    assert intercept.is_singular
    assert intercept.variances.random[0].item() == 0
    assert intercept.variances.residual.item() == pytest.approx(y.var(ddof=1))
    assert symmetry.variances.correlation == pytest.approx(
        (between - within) / (between + 3 * within)
    )
    # Satterthwaite takes the zero as known; with the expected information it is still estimated.
    assert compute_satterthwaite_test(intercept, [1]).den_df == pytest.approx(23)
    assert compute_kenward_roger_test(intercept, [1], "expected").den_df == pytest.approx(5)


def test_lines_through_one_point_give_a_correlation_of_exactly_minus_one():
    rng = np.random.default_rng(0)
    groups, t = np.divmod(np.arange(30), 5)
    x = np.array([np.ones(30), t])
    # The noise has no line in any group, so the lines are exactly b × (t − 3).
    noise = rng.normal(size=(6, 5)) @ (np.eye(5) - np.linalg.pinv(x[:, :5]) @ x[:, :5])

    fit = find_best_fit(
        make_model(5 * rng.normal(size=6)[groups] * (t - 3) + noise.ravel(), x, groups, x)
    )

    g = fit.variances.random[0]
    assert fit.is_singular
    assert g[0, 1] / np.sqrt(g[0, 0] * g[1, 1]) == pytest.approx(-1, abs=1e-14)
    assert g[0, 1] / g[1, 1] == pytest.approx(-3)


@pytest.mark.parametrize(("distance", "higher"), [(2.6, "zero"), (3.2, "positive")])
def test_higher_of_two_local_maxima_is_found(distance, higher):
    # Two large groups that agree support τ² = 0, and a distant singleton contradicts it.
    groups = np.repeat([0, 1, 2], [20, 20, 1])
    y = np.append(np.resize([1.0, -1.0], 40), 1.3 * distance)
    same = groups[:, None] == groups

    def compute_profile_loglik(ratio):
        v = np.eye(41) + ratio * same
        residual = y - np.linalg.solve(v, y).sum() / np.linalg.inv(v).sum()
        sigma2 = residual @ np.linalg.solve(v, residual) / 41
        return stats.multivariate_normal.logpdf(residual, cov=sigma2 * v)

    logliks = np.array(
        [compute_profile_loglik(ratio) for ratio in [0, *np.geomspace(0.01, 30, 80)]]
    )
    rises = np.diff(logliks) > 0
    assert not rises[0] and rises.any() and not rises[-1]  # noqa: PT018
    assert (logliks.argmax() == 0) == (higher == "zero")

    fit = find_best_fit(make_model(y, groups=groups), "ML")

    assert fit.is_singular == (higher == "zero")
    assert logliks.max() - 1e-9 <= fit.loglik <= logliks.max() + 1e-2


def test_unbounded_limit_of_compound_symmetry_is_not_an_optimum():
    # The intercept can fit the mean of the one largest group, whose variance goes to zero.
    groups = np.repeat(np.arange(9), [5] + [3] * 8)
    rng = np.random.default_rng(4)
    noise = rng.normal(size=29)
    structure = ResidualTerm(get_structure("cs"), make_grouping(groups))
    clustered = make_model(noise + 0.7 * rng.normal(size=9)[groups], residual=structure)
    means = np.bincount(groups, noise) / np.bincount(groups)
    repelled = make_model(noise - 0.9 * means[groups], residual=structure)

    maximum = find_best_fit(clustered, "ML")
    boundary = Variances((), 3 * maximum.variances.residual, np.array(-0.25 + 1e-16))

    assert maximum.variances.correlation > 0
    assert fit_at_variances(clustered, boundary, "ML").loglik > maximum.loglik
    assert find_best_fit(repelled, "ML") is None
    assert find_best_fit(repelled, "REML") is None


def test_response_that_the_fixed_effects_fit_has_no_optimum():
    t = np.arange(12.0)

    assert find_best_fit(make_model(0.1 * t + 0.3, [np.ones(12), t], t.astype(int) % 3)) is None


@pytest.mark.parametrize("test", TESTS.values(), ids=TESTS)
@pytest.mark.parametrize("n", [3, 8])
def test_randomised_blocks_give_the_exact_t_and_f_tests(test, n):
    y, groups, between, _ = draw_one_way_data(n, 3, tau=4)
    table = y.reshape(n, 3)
    residuals = table - table.mean(axis=0) - table.mean(axis=1, keepdims=True) + y.mean()
    error = (residuals**2).sum() / (2 * (n - 1))
    fit = find_best_fit(make_model(y, np.tile(np.eye(3), n), groups))

    mean, treatments = test(fit, np.full(3, 1 / 3)), test(fit, [[1, -1, 0], [1, 0, -1], [0, 1, -1]])

    assert (mean.den_df, mean.se.item() ** 2) == pytest.approx((n - 1, between / (3 * n)))
    assert (treatments.num_df, treatments.den_df) == pytest.approx((2, 2 * (n - 1)))
    assert treatments.statistic == pytest.approx(n * table.mean(axis=0).var(ddof=1) / error)
    assert treatments.p == pytest.approx(stats.f.sf(treatments.statistic, 2, 2 * (n - 1)))


@pytest.mark.parametrize("test", TESTS.values(), ids=TESTS)
def test_variance_per_arm_gives_welchs_test(test):
    arm = np.repeat([0, 1], [5, 11])
    y = np.random.default_rng(5).normal(size=16) * (1 + 3 * arm)
    welch = stats.ttest_ind(y[5:], y[:5], equal_var=False)

    fit = find_best_fit(
        make_model(y, [np.ones(16), arm], residual=ResidualTerm(strata=make_grouping(arm)))
    )

    result = test(fit, [0, 1])
    assert (result.den_df, result.p) == pytest.approx((welch.df, welch.pvalue))


@pytest.mark.parametrize("information", ["expected", "observed"])
def test_unstructured_kenward_roger_is_hotellings_test(information):
    table = np.random.default_rng(6).normal(size=(9, 3)) @ np.tri(3) + 0.5
    unit, visit = np.divmod(np.arange(27), 3)
    structure = ResidualTerm(get_structure("un"), make_grouping(unit), strata=make_grouping(visit))
    t2 = 9 * table.mean(axis=0) @ np.linalg.solve(np.cov(table.T), table.mean(axis=0))

    fit = find_best_fit(make_model(table.ravel(), np.eye(3)[:, visit], residual=structure))

    result = compute_kenward_roger_test(fit, np.eye(3), information)
    assert fit.variances.correlation == pytest.approx(np.corrcoef(table.T))
    assert (result.statistic, result.den_df) == pytest.approx((t2 * 6 / (3 * 8), 6))


def test_cr2_of_a_mean_of_equal_clusters_is_the_t_test_of_their_means():
    y, groups, *_ = draw_one_way_data(7, 3, tau=1)

    result = compute_cr2_test(make_model(y), make_grouping(groups), np.ones(1))

    assert result.den_df == pytest.approx(6)
    assert result.p == pytest.approx(stats.ttest_1samp(y.reshape(7, 3).mean(axis=1), 0).pvalue)


def test_weights_are_precisions_and_zero_deletes_a_row():
    rng = np.random.default_rng(7)
    groups, t = np.divmod(np.arange(28), 4)
    y, w = rng.normal(size=28) + 2 * rng.normal(size=7)[groups], rng.uniform(0.2, 5, 28)
    w[:5] = 0
    x, root = np.array([np.ones(28), t]), np.sqrt(w[5:])
    weighted = make_model(y, x, groups, weights=w)
    whitened = make_model(root * y[5:], root * x[:, 5:], groups[5:], root[None])

    fit, expected = find_best_fit(weighted), find_best_fit(whitened)

    assert fit.loglik == pytest.approx(expected.loglik + np.log(root).sum(), abs=1e-9)
    assert fit.blups[0] == pytest.approx(expected.blups[0])
    assert fit.blups[0][0] == 0
    pairs = [(test(fit, [1, 0]), test(expected, [1, 0])) for test in TESTS.values()]
    slope = np.array([0.0, 1.0])
    pairs += [
        (
            compute_cr2_test(weighted, make_grouping(groups), slope),
            compute_cr2_test(whitened, make_grouping(groups[5:]), slope),
        )
    ]
    for actual_test, expected_test in pairs:
        assert (actual_test.se.item(), actual_test.den_df) == pytest.approx(
            (expected_test.se.item(), expected_test.den_df)
        )


def test_aliased_column_is_dropped_and_only_estimable_contrasts_are_tested():
    y, groups, *_ = draw_one_way_data(6, 4, tau=2)
    t = np.resize(np.arange(4.0), 24)
    x = np.array([np.ones(24), t + 2000, t, t**2])

    fit, expected = (
        find_best_fit(make_model(y, x, groups)),
        find_best_fit(make_model(y, x[[0, 1, 3]], groups)),
    )

    assert fit.aliased.tolist() == [False, False, True, False]
    assert fit.loglik == pytest.approx(expected.loglik, abs=1e-9)
    assert fit.coef == pytest.approx(np.insert(expected.coef, 2, 0))
    assert compute_satterthwaite_test(fit, [0, 1, 1, 0]).p == pytest.approx(
        compute_satterthwaite_test(expected, [0, 1, 0]).p
    )
    with pytest.raises(InputError, match="cannot estimate"):
        compute_satterthwaite_test(fit, [0, 1, 0, 0])


def test_no_fixed_effects_make_reml_the_same_as_ml():
    y, groups, *_ = draw_one_way_data(5, 3, tau=2)
    model = make_model(y, np.zeros((0, 15)), groups)

    fit = find_best_fit(model, "REML")

    density = stats.multivariate_normal.logpdf(y, cov=build_dense_matrices(model, fit.variances).v)
    assert [fit.loglik, find_best_fit(model, "ML").loglik] == pytest.approx([density] * 2, abs=1e-9)


def test_units_of_continuous_time_change_only_rho():
    rng = np.random.default_rng(8)
    groups, t = np.repeat(np.arange(5), 6), rng.uniform(0.5, 2, 30).cumsum()
    y = rng.normal(size=30).cumsum()

    days, seconds = (
        find_best_fit(
            make_model(
                y,
                residual=ResidualTerm(
                    get_structure("car1"), make_grouping(groups), scale * t[None]
                ),
            )
        )
        for scale in (1, 86_400)
    )

    assert seconds.loglik == pytest.approx(days.loglik, abs=1e-9)
    assert seconds.variances.correlation**86_400 == pytest.approx(days.variances.correlation)


def test_matrices_of_one_unit_of_one_replicate_count_gaps_and_weights():
    groups, t = [0, 1, 1, 1, 1], np.array([0.0, 3, 0, 1, 2])
    structure = ResidualTerm(get_structure("ar1"), make_grouping(groups), t[None])
    model = make_model(np.zeros(5), groups=groups, z=[np.ones(5), t], residual=structure)
    model = replace(model, y=np.zeros((2, 5)), weights=np.array([[1.0] * 5, [1, 4, 1, 1, 0]]))
    g = np.array([[2.0, 0.5], [0.5, 1.0]])

    unit = build_dense_matrices(
        model, Variances((g,), np.array([16.0]), np.array(-0.5)), 1, np.arange(1, 5)
    )

    assert unit.rows.tolist() == [1, 2, 3]
    assert unit.effects == (("g", "g1", "z"), ("g", "g1", "t"))
    assert unit.z.tolist() == [[1, 3], [1, 0], [1, 1]]
    assert unit.g.tolist() == g.tolist()
    assert unit.r.tolist() == [[4, -1, 2], [-1, 16, -8], [2, -8, 16]]
    assert unit.v.tolist() == [[18, 2.5, 9], [2.5, 18, -5.5], [9, -5.5, 20]]


@pytest.mark.parametrize(
    ("random", "residual", "rho", "message"),
    [
        ([[1.0]], 0.0, 0.0, "V is singular"),
        ([[1.0]], -1.0, 0.0, "negative"),
        ([[-1.0]], 1.0, 0.0, "negative"),
        ([[np.nan]], 1.0, 0.0, "finite"),
        ([[1.0]], 1.0, -0.6, "between -0.5 and 1"),
        ([[1.0]], 1.0, None, "finite"),
        ([[1.0, 0.0], [0.0, 1.0]], 1.0, 0.0, "1 × 1"),
    ],
)
def test_invalid_variances_are_rejected(random, residual, rho, message):
    y, groups, *_ = draw_one_way_data(4, 3, tau=1)
    model = make_model(
        y, groups=groups, residual=ResidualTerm(get_structure("cs"), make_grouping(groups))
    )
    variances = Variances((np.array(random),), np.array([residual]), rho and np.array(rho))

    with pytest.raises(InputError, match=message):
        fit_at_variances(model, variances)
