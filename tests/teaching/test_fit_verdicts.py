"""Claims about fits get the verdict that R's output implies."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import lmmcheck
from claim_checks import run_single_check

NEEDS_R = pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
GROUP_COUNT, VISIT_COUNT = 12, 5
SETUP = """
data.d = "d.csv"
fits.ols = { data = "d", formula = "y ~ t + x", method = "ML" }
fits.intercepts = { data = "d", formula = "y ~ t + (1 | id)" }
fits.slopes = { data = "d", formula = "y ~ t + (t | id)" }
fits.by_arm = { from = "intercepts", variance_by = "arm" }
"""
SEARCH_SETUP = """
data.any = { from = "d", columns.y = { min = -100, max = 100 } }
fits.any = { from = "intercepts", data = "any" }
fits.any_slopes = { from = "slopes", data = "any" }
fits.any_ar1 = { data = "any", formula = "y ~ t", residual = "ar1(t | id)" }
"""


@pytest.fixture
def frame(tmp_path):
    rng = np.random.default_rng(5)
    group, t = np.divmod(np.arange(GROUP_COUNT * VISIT_COUNT), VISIT_COUNT)
    intercepts, slopes = rng.normal(0, [[6], [2]], (2, GROUP_COUNT))
    residuals = rng.normal(0, np.where(group % 2, 5, 2))
    data = pd.DataFrame({"id": group, "t": t, "x": rng.normal(size=len(t)).round(2)})
    data["y"] = (intercepts[group] + (1 + slopes[group]) * t + residuals).round(2)
    data["arm"] = np.where(group % 2, "treated", "control")
    data["site"] = np.array(["east", "North", "west"])[group % 3]
    data.to_csv(tmp_path / "d.csv", index=False)
    return data


def compute_value(directory, expression, setup=SETUP):
    return float(
        run_single_check(directory, f'printed = "> 0", value = "{expression}"', setup).value
    )


def run_r(directory, script):
    command = [
        "Rscript",
        "-e",
        f"suppressMessages(library(lme4)); d <- read.csv('d.csv'); {script}",
    ]
    completed_process = subprocess.run(command, cwd=directory, capture_output=True, check=True)
    return list(map(float, completed_process.stdout.split()))


def test_ml_changes_only_the_likelihood_of_an_ols_fit(tmp_path, frame):
    x = np.column_stack([np.ones(len(frame)), frame.t, frame.x])
    coef, (rss,), *_ = np.linalg.lstsq(x, frame.y)
    row_count, df = len(frame), len(frame) - 3
    se = np.sqrt(rss / df * np.linalg.inv(x.T @ x)[2, 2])
    expected = {
        "sigma(ols)": np.sqrt(rss / df),
        "se(ols, x)": se,
        "df(ols, x)": df,
        "p(ols, x)": 2 * stats.t.sf(abs(coef[2]) / se, df),
        "aic(ols)": row_count * (np.log(2 * np.pi * rss / row_count) + 1) + 2 * 4,
    }

    assert {name: compute_value(tmp_path, name) for name in expected} == pytest.approx(expected)


@NEEDS_R
@pytest.mark.usefixtures("frame")
def test_lrt_icc_and_sigma_match_r(tmp_path):
    script = """
    a <- lmer(y ~ t + (1 | id), d); b <- lmer(y ~ t + (t | id), d)
    ml <- suppressMessages(anova(a, b))
    v <- nlme::lme(y ~ t, d, ~ 1 | id, weights = nlme::varIdent(form = ~ 1 | arm))
    sds <- v$sigma * c(1, coef(v$modelStruct$varStruct, unconstrained = FALSE))
    tau2 <- nlme::getVarCov(v)[1]
    cat(ml$Chisq[2], ml$`Pr(>Chisq)`[2], REMLcrit(a) - REMLcrit(b), sds, tau2 / (tau2 + sds^2))
    """
    expressions = [
        "lrt(intercepts, slopes)",
        "lrt_p(slopes, intercepts)",
        "lrt(intercepts, slopes, method = 'REML')",
        "sigma(by_arm, control)",
        "sigma(by_arm, level = 'treated')",
        "icc(by_arm, control)",
        "icc(by_arm, id, level = 'treated')",
    ]

    values = [compute_value(tmp_path, expression) for expression in expressions]

    assert values == pytest.approx(run_r(tmp_path, script), rel=1e-4)


@pytest.mark.usefixtures("frame")
def test_lrt_names_its_method_and_distribution(tmp_path):
    verdict = run_single_check(tmp_path, 'holds = "lrt_p(intercepts, slopes) < 1"', SETUP)

    assert "ML fits, as lme4's anova() does" in verdict.remark
    assert verdict.remark.endswith("on chi-squared(2).")


@pytest.mark.usefixtures("frame")
@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("sigma(by_arm)", r'differs by arm.*sigma\(by_arm, "control"\)'),
        ("icc(by_arm)", r'differs by arm.*icc\(by_arm, "control"\)'),
        ("icc(by_arm, id)", "differs by arm"),
        ("sigma(intercepts, control)", "Remove 'control'"),
        ("lrt(ols, other, method = 'REML')", "different fixed parts"),
        ("lrt_p(ols, other, mixture = TRUE)", "one added random effect"),
    ],
)
def test_ambiguous_quantity_is_rejected(tmp_path, expression, message):
    setup = SETUP + 'fits.other = { from = "ols", formula = "y ~ t" }'

    with pytest.raises(lmmcheck.InputError, match=message):
        compute_value(tmp_path, expression, setup)


def test_optimizer_tolerance_is_a_ten_thousandth_of_the_se(tmp_path, frame):
    # With balanced data, the variance is a difference of two independent mean squares.
    means = frame.groupby("id").y.transform("mean")
    between_df, within_df = GROUP_COUNT - 1, GROUP_COUNT * (VISIT_COUNT - 1)
    between = ((means - frame.y.mean()) ** 2).sum() / between_df
    within = ((frame.y - means) ** 2).sum() / within_df
    variance = (between - within) / VISIT_COUNT
    se = np.sqrt(2 * between**2 / between_df + 2 * within**2 / within_df) / VISIT_COUNT
    setup = 'data = "d.csv"\nfits.m = "y ~ 1 + (1 | id)"'
    checks = [
        'printed = "{:.8f}", value = "variance(m, id)"',
        'holds = "variance(m, id) == reported", given.reported = "{:.8f}"',
    ]

    for check in checks:
        verdicts = [
            run_single_check(tmp_path, check.format(variance + offset * 1e-4 * se), setup)
            for offset in (-0.9, 0.9, -1.1, 2.9, -3.1, 3.1)
        ]

        expected = ["holds", "holds", "undecided", "undecided", "false", "false"]
        assert [verdict.verdict for verdict in verdicts] == expected
        assert "--backend lme4" in verdicts[3].reason
    bound = f'printed = "< {variance - 0.5e-4 * se:.8f}", value = "variance(m, id)"'
    assert run_single_check(tmp_path, bound, setup).verdict == "false"


@NEEDS_R
@pytest.mark.usefixtures("frame")
def test_lmer_sleepstudy_numbers_hold_and_perturbed_numbers_fail(tmp_path):
    run_r(tmp_path, "write.csv(sleepstudy, 'sleep.csv', row.names = FALSE)")
    setup = 'data = "sleep.csv"\nfits.m = "Reaction ~ Days + (Days | Subject)"'
    # What two versions of lmer print, and then a wrong number.
    numbers_by_expression = {
        "variance(m, Subject)": ("612.10", "611.90", "613.1"),
        "sd(m, Subject)": ("24.741", "24.737", "24.77"),
        "variance(m, Subject, Days)": ("35.07", "35.08", "35.17"),
        "coef(m, intercept)": ("251.405", "251.405", "251.406"),
        "se(m, intercept)": ("6.825", "6.824", "6.835"),
        "t(m, intercept)": ("36.838", "36.843", "36.94"),
    }

    for expression, numbers in numbers_by_expression.items():
        checks = (f'printed = "{number}", value = "{expression}"' for number in numbers)
        verdicts = [run_single_check(tmp_path, check, setup).verdict for check in checks]
        assert verdicts == ["holds", "holds", "false"]


@NEEDS_R
@pytest.mark.usefixtures("frame")
def test_default_lmer_output_for_random_slopes_holds_and_is_false_when_moved(tmp_path):
    script = """set.seed(1); for (i in 1:8) {
        e <- expand.grid(t = 0:5, id = 1:40)
        e$y <- with(e, rnorm(40, 0, 2)[id] + rnorm(40, 1, 0.7)[id] * t + rnorm(240))
        write.csv(e, paste0(i, '.csv')); m <- lmer(y ~ t + (t | id), e)
        cat(sprintf('%.10g', c(diag(VarCorr(m)$id), sigma(m), sqrt(vcov(m)[2, 2]))), '')}"""
    expressions = ["variance(m, id)", "variance(m, id, t)", "sigma(m)", "se(m, t)"]

    for index, values in enumerate(np.reshape(run_r(tmp_path, script), (8, 4)), start=1):
        setup = f'data = "{index}.csv"\nfits.m = "y ~ t + (t | id)"'
        for expression, value in zip(expressions, values, strict=True):
            checks = (f'printed = "{value * k:.5e}", value = "{expression}"' for k in (1, 1.002))
            verdicts = [run_single_check(tmp_path, check, setup).verdict for check in checks]
            assert verdicts == ["holds", "false"]


@pytest.mark.usefixtures("frame")
@pytest.mark.parametrize(
    "rule",
    [
        "coef(a) == coef(b) and se(a) == se(b) and p(b) == p(a)",
        "largest(abs(coef(a) - coef(b))) < 1e-5",
        "blup(a, site) == blup(b, site)",
        "largest(abs(G(c, id) - G(e, id))) < 1e-3",
    ],
)
def test_lists_are_paired_by_name(tmp_path, rule):
    setup = """
    data.d = "d.csv"
    data.reordered = { from = "d", factors.site = ["west"] }
    fits.a = { data = "d", formula = "y ~ t * x + (1 | site)" }
    fits.b = { data = "reordered", formula = "y ~ x * t + (1 | site)" }
    fits.c = { data = "d", formula = "y ~ t + (1 | id) + (0 + t | id)" }
    fits.e = { data = "d", formula = "y ~ t + (0 + t | id) + (1 | id)" }
    """

    assert run_single_check(tmp_path, f'holds = "{rule}"', setup).verdict == "holds"


@pytest.mark.parametrize(
    "rule", ["coef(a) != coef(b)", "sum(se(a) / se(b)) > 0", "residual(a) == residual(b)"]
)
def test_lists_with_different_names_are_rejected(tmp_path, rule):
    setup = """
    data.d.columns = { y = [1, 3, 2, 5, 4], x = ["NA", 1, 2, 3, 5], z = [1, 2, 3, 5, "NA"] }
    fits = { a = "y ~ x", b = "y ~ z" }
    """

    with pytest.raises(lmmcheck.InputError, match="paired by name"):
        run_single_check(tmp_path, f'holds = "{rule}"', setup)


@pytest.mark.parametrize(
    ("names", "reference"),
    [
        (["sitewest"], "east"),
        (["siteeast"], "North"),  # the first in the C locale
        (["siteeast", "sitewest"], "North"),
        (["siteeast", "siteNorth"], "west"),
    ],
)
def test_reference_level_follows_the_coefficient_names(tmp_path, frame, names, reference):
    means = frame.groupby("site").y.mean()
    values = {name: means[name.removeprefix("site")] - means[reference] for name in names}
    lines = [
        f"{value:.4f}<!-- lmmcheck: coef(m, {name}) -->"
        for name, value in {"intercept": means[reference], **values}.items()
    ]
    setup = '<!-- lmmcheck setup\ndata = "d.csv"\nfits.m = "y ~ site + (1 | id)"\n-->'
    (tmp_path / "notes.md").write_text("\n\n".join([setup, *lines]))

    assert lmmcheck.claims(tmp_path / "notes.md").ok
    assert lmmcheck.each_claim(tmp_path / "notes.md")[0].check().ok


@pytest.mark.usefixtures("frame")
@pytest.mark.parametrize(
    ("data", "message"),
    [
        ('"d.csv"', "do not identify one"),
        ('{ file = "d.csv", factors.arm = ["control"] }', "no coefficient 'armcontrol'"),
    ],
)
def test_conflicting_reference_levels_are_rejected(tmp_path, data, message):
    setup = f'data.d = {data}\nfits.m = "y ~ arm"'

    with pytest.raises(lmmcheck.InputError, match=message):
        run_single_check(tmp_path, 'holds = "coef(m, armcontrol) < coef(m, armtreated)"', setup)


def test_search_tries_the_source_data_first(tmp_path, frame):
    rule = 'holds = "abs(icc(any) - icc(intercepts)) > 1e-6"'

    verdict = run_single_check(tmp_path, rule, SETUP + SEARCH_SETUP)

    assert (verdict.verdict, verdict.examples) == ("false", 1)
    assert verdict.counterexample == {"any.y": tuple(frame.y)}


@pytest.mark.usefixtures("frame")
@pytest.mark.parametrize(
    "rule",
    [
        "icc(any) < 0.95",
        "se(any_slopes, t) < 1.9 * se(any, t)",
        "t(any, t) > -30",
        "rho(any_ar1) > -0.7",
    ],
)
def test_search_finds_counterexamples_that_need_clustered_responses(tmp_path, rule, monkeypatch):
    monkeypatch.setattr("lmmcheck.teaching.checks.counterexample_search._MAX_SHRINK_COUNT", 0)

    verdict = run_single_check(tmp_path, f'holds = "{rule}", examples = 40', SETUP + SEARCH_SETUP)

    assert verdict.verdict == "false"
    assert verdict.remark is None  # The source data satisfy the rule.
