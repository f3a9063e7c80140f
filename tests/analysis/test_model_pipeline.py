"""Each kind of method, replicate by replicate, against another route to the same number."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import lmmcheck
from lmmcheck import InputError, simulate, theory
from study_tables import ARM_DIFFERENCE, DESIGN, MIXED, OLS, build_study_table, fit_first_replicates

UNBALANCED_DESIGN = DESIGN | {"x": {"value": "normal(2000, 1)"}, "id": {"units": 12}}
MISSINGNESS = {"probability": 0.15}
SLOPES = {"1 + t | id": {"variance": [1, 0.5], "correlation": 0.3}}


def test_where_and_average_give_the_t_test_of_the_means():
    table = build_study_table(
        design=UNBALANCED_DESIGN,
        missing=MISSINGNESS,
        parameters={"start": 1},
        methods={"m": {"formula": "y ~ arm + x", "where": "t >= start", "average": "id"}},
    )
    frames, results = fit_first_replicates(table)

    for index, frame in enumerate(frames):
        means = frame[frame.t >= 1].groupby(["id", "arm"], observed=True)[["y", "x"]].mean()
        fit = smf.ols("y ~ arm + x", means.reset_index()).fit()
        gap = results["m"]["gap"]
        expected = fit.params.iloc[1], fit.bse.iloc[1], fit.df_resid
        assert (gap.estimate[index], gap.se[index], gap.df[index]) == pytest.approx(expected)


def test_cluster_means_of_a_balanced_design_are_exactly_calibrated():
    methods = {
        "means": {"formula": "y ~ arm", "average": "id"},
        "last": {"formula": "y ~ arm", "where": "t == 2"},
    }
    result = theory(build_study_table(methods=methods))

    for method, variance in {"means": 1 + 1 / 3, "last": 2}.items():
        se, critical_value = np.sqrt(variance / 2), stats.t.isf(0.025, 6)
        power = stats.nct.sf(critical_value, 6, 1 / se) + stats.nct.cdf(-critical_value, 6, 1 / se)
        expected = {"empirical_se": se, "coverage": 0.95, "rejection": power}
        for measure, value in (expected | {"noncoverage_above": 0.025}).items():
            assert result.entry(method, "gap", measure).value == pytest.approx(value, abs=1e-8)
    precision = [d for d in result.outcome.differences if d.measure == "relative_precision"]
    assert [(d.method, d.versus, d.value) for d in precision] == [
        ("last", "means", pytest.approx(2 / 3))
    ]


def test_rows_selected_by_the_response_have_no_exact_values():
    assert (
        theory(build_study_table(methods={"m": OLS | {"where": "y > 0"}})).outcome.performance == ()
    )


@pytest.mark.parametrize("missing", [{"probability": 0}, MISSINGNESS])
def test_likelihood_ratio_tests_of_contrasts_are_those_of_the_reduced_formulas(missing):
    full = "y ~ arm + I(arm == 'b') + factor(t) + x + offset(2 * t) + (1 | id)"
    table = build_study_table(
        design=UNBALANCED_DESIGN | {"x": {"value": "normal(2000, 1)", "fixed": True}},
        missing=missing,
        methods={"m": {"formula": full, "method": "ML", "test": "lrt"}},
        contrasts={
            "gap": ARM_DIFFERENCE,
            "step": "mean(t=2) - mean(t=1)",
            "both": [ARM_DIFFERENCE, "slope(x)", f"2 * ({ARM_DIFFERENCE})"],
        },
    )
    reduced = {
        "gap": ("y ~ factor(t) + x + (1 | id)", 1),
        "step": ("y ~ arm + I(t > 0) + x + (1 | id)", 1),
        "both": ("y ~ factor(t) + (1 | id)", 2),
    }
    frames, results = fit_first_replicates(table, 3)

    for index, frame in enumerate(frames):
        full_loglik = lmmcheck.fit(full, frame, method="ML").to_dict()["loglik"]
        for name, (formula, df) in reduced.items():
            statistic = 2 * (
                full_loglik - lmmcheck.fit(formula, frame, method="ML").to_dict()["loglik"]
            )
            assert results["m"][name].p_value[index] == pytest.approx(
                stats.chi2.sf(statistic, df), rel=1e-4
            )


def test_the_only_coefficient_can_be_constrained_to_zero():
    method = {"formula": "y ~ 1", "method": "ML", "test": "lrt"}
    frames, results = fit_first_replicates(
        build_study_table(methods={"m": method}, contrasts={"mu": "mean()"}), 2
    )

    statistic = [24 * np.log((f.y**2).mean() / f.y.var(ddof=0)) for f in frames]
    assert results["m"]["mu"].p_value == pytest.approx(stats.chi2.sf(statistic, 1))


def test_the_null_model_of_a_slope_variance_lacks_its_covariance():
    full = "y ~ arm + t + (1 + t | id)"
    tests = {name: {"formula": full, "test": name} for name in ("lrt", "lrt-mixture")}
    table = build_study_table(
        truth={"random": SLOPES}, methods=tests, contrasts={"v": "variance(id, 't')"}
    )
    frames, results = fit_first_replicates(table, 3)

    for index, frame in enumerate(frames):
        full_loglik, null_loglik = (
            lmmcheck.fit(f, frame).to_dict()["loglik"] for f in (full, MIXED["formula"])
        )
        one, two = stats.chi2.sf(2 * (full_loglik - null_loglik), [1, 2])
        assert results["lrt"]["v"].p_value[index] == pytest.approx(two, rel=1e-5)
        assert results["lrt-mixture"]["v"].p_value[index] == pytest.approx(
            (one + two) / 2, rel=1e-5
        )


def test_variances_and_their_intervals_are_those_of_the_analysis_of_variance():
    scales = {name: MIXED | {"variance_scale": name} for name in ("log", "sd", "variance")}
    contrasts = {"tau": "variance(id)", "sigma": "variance(residual)", "icc": "icc(id)"}
    table = build_study_table(
        truth={"random": {"1 | id": {"variance": 0.3}}}, methods=scales, contrasts=contrasts
    )
    frames, results = fit_first_replicates(table, 20)
    z, zero_count = np.array([-1, 1]) * stats.norm.isf(0.025), 0

    for index, frame in enumerate(frames):
        within = smf.ols("y ~ id + t", frame).fit().mse_resid
        between = (smf.ols("y ~ arm + t", frame).fit().ssr - 15 * within) / 6

        def get_limits(scale, name, index=index):
            return [results[scale][name].lower[index, 0], results[scale][name].upper[index, 0]]

        if between < within:
            zero_count += 1
            assert get_limits("log", "tau") == get_limits("variance", "icc") == [0, 0]
            continue
        tau, se = (between - within) / 3, np.sqrt(2 * between**2 / 6 + 2 * within**2 / 15) / 3
        icc = tau / (tau + within)
        # The ICC is (F − 1) / (F + 2), and log F has the variance 2/6 + 2/15.
        f = between / within
        icc_se = 3 * f / (f + 2) ** 2 * np.sqrt(2 / 6 + 2 / 15)
        odds = icc / (1 - icc) * np.exp(z * icc_se / (icc * (1 - icc)))
        expected = {
            ("variance", "tau"): tau + z * se,
            ("log", "tau"): tau * np.exp(z * se / tau),
            ("sd", "tau"): np.maximum(tau**0.5 + z * se / (2 * tau**0.5), 0) ** 2,
            ("log", "sigma"): within * np.exp(z * np.sqrt(2 / 15)),
            ("variance", "icc"): icc + z * icc_se,
            ("log", "icc"): odds / (1 + odds),
        }
        for key, value in expected.items():
            assert get_limits(*key) == pytest.approx(value, rel=1e-3), key
    assert 0 < zero_count < 10


@pytest.mark.parametrize("residual", [None, "ar1(t | id)"])
def test_intervals_of_several_terms_are_those_of_a_single_fit(residual):
    formula = "y ~ t + (1 | site) + (1 + t | id)"
    table = build_study_table(
        design={"id": {"units": 30}, "site": {"levels": list("abcdef"), "per": "id"}}
        | {"t": {"levels": "seq(0, 5)"}},
        truth={"mean": 0, "random": SLOPES | {"1 | site": {"variance": 4}}},
        methods={"m": {"formula": formula, "residual": residual}},
        contrasts={"site": "variance(site)", "t": "variance(id, t)", "e": "variance(residual)"},
    )
    (frame,), results = fit_first_replicates(table, 1)
    single = lmmcheck.fit(formula, frame, residual=residual).to_dict()["intervals"]

    expected = {
        "site": single["random"]["site"]["variances"]["(Intercept)"],
        "t": single["random"]["id"]["variances"]["t"],
        "e": single["sigma2"],
    }
    for name, estimates in results["m"].items():
        assert [estimates.lower.item(), estimates.upper.item()] == pytest.approx(
            expected[name], rel=1e-5
        )


def test_true_variances_follow_the_truth_however_a_method_names_the_groups():
    table = build_study_table(
        design={
            "school": {"units": 10},
            "class": {"units": 3, "within": "school"},
            "t": {"levels": [0, 1, 2]},
        },
        parameters={"v": "uniform(1, 3)"},
        truth={"mean": 0, "random": {"1 | school": {"sd": 2}, "1 | class": {"variance": 3}}},
        methods={
            "m": {"formula": "y ~ (1 | school/class) + (0 + t | school)"},
            "ols": {"formula": "y ~ 1"},
        },
        contrasts={
            "class": "variance(class)",
            "slope": "variance(school, 't')",
            "both": "icc(school, class)",
            "inner": "icc(class)",
        },
    )
    outcome = simulate(table, 20).outcome

    assert [t.values[0] for t in outcome.truths] == pytest.approx([3, 0, 7 / 8, 3 / 8])
    assert {(r.method, r.n_used) for r in outcome.performance} == {("m", 20)}
    assert sum("no such parameter" in note.text for note in outcome.notes) == 4


def test_a_partially_nested_design_recovers_its_variances():
    table = build_study_table(
        design={
            "arm": {"levels": [0, 1]},
            "group": {"units": "ifelse(arm == 1, 10, 50)", "within": "arm"},
            "id": {"units": "ifelse(arm == 1, 5, 1)", "within": "group"},
        },
        truth={
            "mean": "0.5 * arm",
            "random": {"0 + arm | group": {"variance": 2}},
            "residual": {"variance": "1 + 2 * arm"},
        },
        methods={"m": {"formula": "y ~ arm + (0 + arm | group)", "variance_by": "arm"}},
        contrasts={
            "gap": "slope(arm)",
            "group": "variance(group, 'arm')",
            "treated": "variance(residual, arm=1)",
            "control": "variance(residual, arm=0)",
        },
    )
    result = simulate(table, 300)

    assert [t.values[0] for t in result.outcome.truths] == pytest.approx([0.5, 2, 3, 1])
    assert result.entry("m", "gap", "empirical_se").exact == pytest.approx((0.2 + 4 / 50) ** 0.5)
    biases = [row for row in result.outcome.performance if row.measure == "bias"]
    assert [abs(row.value) < 4 * row.mcse for row in biases] == [True] * 4


def test_the_joint_cr2_test_of_identical_clusters_is_hotellings():
    table = build_study_table(
        methods={"m": {"formula": "y ~ factor(t)", "cluster": "id"}},
        contrasts={"time": [f"mean(t={a}) - mean(t={b})" for a, b in ("10", "20", "21")]},
    )
    frames, results = fit_first_replicates(table, 3)

    for index, frame in enumerate(frames):
        changes = np.diff(frame.y.to_numpy().reshape(8, 3))
        mean = changes.mean(axis=0)
        squared = 8 * mean @ np.linalg.solve(np.cov(changes.T), mean)
        assert results["m"]["time"].p_value[index] == pytest.approx(
            stats.f.sf(squared * 6 / 14, 2, 6)
        )


def test_the_joint_cr2_test_of_unbalanced_clusters_follows_the_dense_formulas():
    table = build_study_table(
        design=UNBALANCED_DESIGN | {"x": {"value": "exponential()"}},
        missing=MISSINGNESS,
        methods={"m": {"formula": "y ~ arm + t + x", "cluster": "id"}},
        contrasts={"both": [ARM_DIFFERENCE, "slope(x)"]},
    )
    (frame,), results = fit_first_replicates(table, 1)
    x = np.column_stack([np.ones(len(frame)), frame.arm == "b", frame.t, frame.x])
    weights, y = np.linalg.pinv(x)[[1, 3]], frame.y.to_numpy()
    residual_projector, parts = np.eye(len(x)) - x @ np.linalg.pinv(x), []
    for rows in frame.groupby("id", observed=True).indices.values():
        values, axes = np.linalg.eigh(residual_projector[np.ix_(rows, rows)])
        parts.append(weights[:, rows] @ (axes / values**0.5) @ axes.T @ residual_projector[rows])
    whitened = np.linalg.inv(np.linalg.cholesky(weights @ weights.T)) @ np.array(parts)
    forms = np.einsum("gsi,gtj->stij", whitened, whitened)
    eta = 6 / (2 * ((forms + forms.mT) / 2) ** 2).sum()
    scores = np.array(parts) @ y
    wald = weights @ y @ np.linalg.solve(scores.T @ scores, weights @ y)

    expected = stats.f.sf(wald * (eta - 1) / (2 * eta), 2, eta - 1)
    assert results["m"]["both"].p_value[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("method", "contrast", "message"),
    [
        (MIXED | {"test": "lrt"}, ARM_DIFFERENCE, 'Add method = "ML"'),
        (MIXED | {"test": "lrt-mixture"}, ARM_DIFFERENCE, "for one variance"),
        (MIXED | {"variance_scale": "sd"}, ARM_DIFFERENCE, "needs a variance"),
        (MIXED | {"backend": "cmd:true"}, ARM_DIFFERENCE, "would run code"),
        (MIXED | {"backend": "lmer4"}, ARM_DIFFERENCE, "Did you mean 'lme4'"),
        (MIXED | {"backend": "lme4", "test": "lrt"}, "icc(id)", "own fitter has 'test'"),
        (OLS | {"where": "t"}, ARM_DIFFERENCE, "not a test"),
        (OLS | {"where": "t > 5"}, ARM_DIFFERENCE, "No row matches"),
        (OLS | {"where": "uniform() < 0.5"}, ARM_DIFFERENCE, "cannot make draws"),
        (OLS | {"average": "t"}, ARM_DIFFERENCE, "'arm' varies within each t"),
        ({"function": "os.system"}, ARM_DIFFERENCE, "cannot run code"),
        (MIXED, "variance(di)", "Did you mean 'id'|no column|'di'"),
        (MIXED, "variance(id, 'tt')", "Neither the truth nor a method"),
        (MIXED, "2 * variance(id)", "not one variance"),
        (MIXED, ["variance(id)"], "joint test is of means"),
    ],
)
@pytest.mark.parametrize("command", [simulate, theory])
def test_invalid_method_options_are_rejected(command, method, contrast, message):
    with pytest.raises(InputError, match=message):
        command(build_study_table(methods={"m": method}, contrasts={"c": contrast}))


@pytest.mark.parametrize(
    "residual", [{"sd": "1 + t"}, {"sd": 1, "structure": "cs(1 | id)", "correlation": 0.5}]
)
def test_a_true_icc_that_is_not_one_number_must_be_declared(residual):
    with pytest.raises(InputError, match="State its true value"):
        theory(build_study_table(truth={"residual": residual}, contrasts={"c": "icc(id)"}))


def test_a_cr2_error_that_cancels_to_rounding_is_no_estimate():
    table = build_study_table(
        truth={"residual": {"variance": 0}},
        methods={"m": OLS | {"cluster": "id"}},
        contrasts={"t": "slope(t)"},
    )

    assert simulate(table, 20).outcome.performance == ()


def test_a_text_parameter_can_be_tested_against_its_values_in_other_scenarios():
    table = build_study_table(
        parameters={"kind": ["'flat'", "'steep'"]},
        truth={"mean": "(kind == 'steep') * (arm == 'b')"},
    )

    assert [truth.values for truth in theory(table).outcome.truths] == [(0,), (1,)]


def test_an_incorrect_true_value_leaves_bias_eliminated_coverage_exactly_at_its_level():
    table = build_study_table(
        truth={"random": {}}, contrasts={"gap": {"contrast": ARM_DIFFERENCE, "truth": 0.2}}
    )
    values = {row.measure: row.value for row in theory(table).outcome.performance}
    critical_value, shift = stats.t.isf(0.025, 21), 0.8 / np.sqrt(2 / 12)

    assert values["bias_eliminated_coverage"] == pytest.approx(0.95, abs=1e-8)
    assert values["coverage"] == pytest.approx(
        np.diff(stats.nct.cdf([-critical_value, critical_value], 21, shift))[0]
    )
    assert "noncoverage_above" not in values
