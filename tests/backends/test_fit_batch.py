"""Both implementations of FitBatch, against the analysis of variance of a balanced design."""

import numpy as np
import pytest
from scipy import stats

from backend_cases import fit_request_with_engine
from lmmcheck.backends import InferencePlan, open_backend
from lmmcheck.data import Factor, Table
from lmmcheck.errors import BackendError
from lmmcheck.model import FitOutcome, parse_model_spec

GROUP_COUNT, GROUP_SIZE = 6, 4
GROUP_CODES = np.repeat(np.arange(GROUP_COUNT), GROUP_SIZE)
GROUPS = Factor(GROUP_CODES[None], tuple("abcdef"))
SPEC = parse_model_spec("y ~ 1 + (1 | g)")
INTERCEPT_CONTRAST = np.ones((1, 1, 1))


def draw_responses(replicate_count):
    rng = np.random.default_rng(3)
    group_effects = 3 * rng.normal(size=(replicate_count, GROUP_COUNT))
    return group_effects[:, GROUP_CODES] + rng.normal(size=(replicate_count, len(GROUP_CODES)))


def build_table(y, row_mask=None, **columns):
    row_mask = np.ones((1, y.shape[1]), dtype=bool) if row_mask is None else row_mask
    return Table({"y": y, "g": GROUPS, **columns}, row_mask, len(y))


@pytest.mark.parametrize("backend_spec", ["lmmcheck", fit_request_with_engine])
def test_a_batch_of_one_way_designs_has_the_anova_estimates(backend_spec):
    y = draw_responses(3)
    plan = InferencePlan({"mean": INTERCEPT_CONTRAST}, "satterthwaite", optional_fields=["blups"])

    batch = open_backend(backend_spec).fit_batch(SPEC, build_table(y), plan=plan)

    cells = y.reshape(3, GROUP_COUNT, GROUP_SIZE)
    group_means = cells.mean(axis=2)
    within = cells.var(axis=2, ddof=1).mean(axis=1)
    between = GROUP_SIZE * group_means.var(axis=1, ddof=1)
    expected_variances = np.column_stack([(between - within) / GROUP_SIZE, within])
    deviations = group_means - y.mean(axis=1, keepdims=True)
    mean = batch.estimate_contrast(INTERCEPT_CONTRAST, "satterthwaite")
    assert batch.is_converged.all()
    assert batch.parameter_count.tolist() == [3] * 3
    assert batch.estimate_variances()[0].estimate == pytest.approx(expected_variances)
    assert batch.parameters.random[0].ravel() == pytest.approx(expected_variances[:, 0])
    assert mean.se.ravel() == pytest.approx(np.sqrt(between / y.shape[1]))
    assert mean.df.ravel() == pytest.approx([GROUP_COUNT - 1] * 3)
    assert batch.test_hypothesis(INTERCEPT_CONTRAST, "satterthwaite").p_value == pytest.approx(
        stats.ttest_1samp(group_means, 0, axis=1).pvalue
    )
    assert batch.predict_random_effects()[0][..., 0] == pytest.approx(
        (1 - within / between)[:, None] * deviations
    )


@pytest.mark.parametrize("backend_spec", ["lmmcheck", fit_request_with_engine])
def test_a_failed_replicate_has_a_status_and_does_not_affect_the_others(backend_spec):
    y = draw_responses(2)
    y[0] = 1

    batch = open_backend(backend_spec).fit_batch(SPEC, build_table(y))

    assert batch.status.tolist() == [FitOutcome.FAILED, FitOutcome.CONVERGED]
    assert [bool(reason) for reason in batch.failure_reason] == [True, False]
    estimates = batch.estimate_contrast(INTERCEPT_CONTRAST, "normal").estimate.ravel()
    assert estimates == pytest.approx([np.nan, y[1].mean()], nan_ok=True)


def test_a_record_is_not_used_if_its_replicate_lacks_the_reference_level():
    arm = Factor(np.arange(len(GROUP_CODES))[None] % 3, ("x", "y", "z"))
    table = build_table(draw_responses(2), np.vstack([arm.codes > 0, arm.codes >= 0]), arm=arm)

    batch = open_backend(fit_request_with_engine).fit_batch(parse_model_spec("y ~ arm"), table)

    assert batch.is_converged.tolist() == [False, True]


def test_a_batch_of_records_raises_backend_error_for_a_refit():
    batch = open_backend(fit_request_with_engine).fit_batch(SPEC, build_table(draw_responses(1)))

    with pytest.raises(BackendError, match="not model matrices"):
        batch.refit_model(batch.model)
