import numpy as np
import pytest
from scipy import stats

from lmmcheck import InputError
from lmmcheck.generation import DataProcess
from lmmcheck.study import load_study
from study_tables import (
    ARM_DIFFERENCE,
    DESIGN,
    UNIT_VARIANCE,
    build_study_table,
    build_zero_mean_study,
    draw_frames,
    draw_study_batch,
)

# Times are out of order and have gaps, and a person's rows are not together.
TIMES = [3, 0, 1, 7, 4]
PANEL = {"t": {"levels": TIMES}, "id": {"units": 3}}
T, ID = np.repeat(TIMES, 3).astype(float), np.tile(np.arange(3), 5)
IS_SAME_UNIT, LAG = ID[:, None] == ID, np.abs(T[:, None] - T)
RANK = np.searchsorted(sorted(TIMES), T)
UNSTRUCTURED = np.corrcoef(np.random.default_rng(0).normal(size=(5, 9)))
UNSTRUCTURED = np.triu(UNSTRUCTURED, 1) + np.triu(UNSTRUCTURED, 1).T + np.eye(5)
LABELS = list(map(str, sorted(TIMES)))
UNSTRUCTURED_BY_NAME = {
    LABELS[i]: {LABELS[j]: UNSTRUCTURED[i, j] for j in range(i)} for i in range(1, 5)
}


@pytest.mark.parametrize(
    ("structure", "correlation_entry", "correlation"),
    [
        ("cs(1 | id)", 0.4, np.where(LAG > 0, 0.4, 1)),
        ("cs(1 | id)", -0.25, np.where(LAG > 0, -0.25, 1)),
        ("ar1(t | id)", -0.6, (-0.6) ** LAG),
        ("ar1(t | id)", 1, 1),
        ("car1(I(t / 2) | id)", 0.5, 0.5 ** (LAG / 2)),
        ("un(t | id)", UNSTRUCTURED_BY_NAME, UNSTRUCTURED[RANK][:, RANK]),
    ],
)
def test_the_residual_has_its_structure_and_marginal_variance(
    structure, correlation_entry, correlation
):
    residual = {"sd": "1 + t", "structure": structure, "correlation": correlation_entry}
    random_part = draw_study_batch(build_zero_mean_study(PANEL, residual=residual)).random_part

    expected = IS_SAME_UNIT * correlation * np.outer(1 + T, 1 + T)
    np.testing.assert_allclose(random_part.compute_covariance(), expected, atol=1e-12)


def test_an_unstructured_residual_takes_a_variance_for_each_time():
    residual = {"variance": dict(zip(LABELS, range(1, 6), strict=True)), "structure": "un(t | id)"}

    covariance = draw_study_batch(
        build_zero_mean_study(PANEL, residual=residual)
    ).random_part.compute_covariance()
    np.testing.assert_allclose(covariance, np.diag(RANK + 1))


@pytest.mark.parametrize("rho", [0.3, -1])
def test_crossed_random_slopes_have_the_textbook_covariance(rho):
    random = {"1 + t | id": {"sd": [2, 0.5], "correlation": rho}, "1 | t": {"variance": 3}}
    z, g = np.column_stack([np.ones(15), T]), np.array([[4, rho], [rho, 0.25]])

    expected = IS_SAME_UNIT * (z @ g @ z.T) + 3 * (LAG == 0) + np.eye(15)
    covariance = draw_study_batch(
        build_zero_mean_study(PANEL, random=random)
    ).random_part.compute_covariance()
    np.testing.assert_allclose(covariance, expected, atol=1e-12)


def test_responses_have_the_covariance_of_the_random_part():
    residual = {"sd": 1, "structure": "ar1(t | id)", "correlation": 0.7, "distribution": "gamma(3)"}
    result = draw_study_batch(
        build_zero_mean_study(PANEL, residual=residual, random={"1 | id": UNIT_VARIANCE}), 40_000
    )

    np.testing.assert_allclose(
        np.cov(result.table.columns["y"].T), IS_SAME_UNIT * (1 + 0.7**LAG), atol=0.07
    )


def test_serial_errors_follow_times_that_are_drawn_again():
    design = {"id": {"units": 1}, "k": {"units": 3}, "t": {"value": "uniform(0, 3)"}}
    residual = {"sd": 1, "structure": "car1(t | id)", "correlation": 0.5}
    columns = draw_study_batch(
        build_zero_mean_study(design, residual=residual), 30_000
    ).table.columns
    y, t = columns["y"], columns["t"]
    rho = 0.5 ** np.abs(t[:, 0] - t[:, 2])

    innovations = (y[:, 2] - rho * y[:, 0]) / np.sqrt(1 - rho**2)
    assert stats.kstest(innovations, "norm").pvalue > 1e-3


def test_effects_follow_memberships_that_are_drawn_again():
    design = {"id": {"units": 30}, "area": {"value": "integers(1, 4)"}}
    for frame in draw_frames(
        build_zero_mean_study(design, residual={"sd": 0}, random={"1 | area": UNIT_VARIANCE}), 3
    ):
        assert frame.groupby("area").y.nunique().tolist() == [1] * 4
        assert frame.y.nunique() == 4


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("normal", stats.norm()),
        ("t(5)", stats.t(5)),
        ("uniform", stats.uniform()),
        ("laplace", stats.laplace()),
        ("exponential", stats.expon()),
        ("gamma(2)", stats.gamma(2)),
        ("chisq(3)", stats.chi2(3)),
        ("lognormal(0.7)", stats.lognorm(0.7)),
    ],
)
def test_distributions_are_standardised(name, shape):
    table = build_zero_mean_study(
        {"id": {"units": 20_000}}, residual={"sd": 2, "distribution": name}
    )
    y = draw_study_batch(table).table.columns["y"].ravel()

    assert stats.kstest(shape.mean() + shape.std() * y / 2, shape.cdf).pvalue > 1e-3


def draw_with_true_values(table):
    study = load_study(table)
    process = DataProcess(study, study.scenarios[0])
    result = process.draw_batch(3, np.random.default_rng(1))
    return result, process.compute_true_values(result)


def test_cells_follow_the_order_written_and_add_to_the_mean():
    cells = {"by": ["t", "arm"], "means": [[1, 2], [3, "4 * k"], [5, 6]]}
    table = build_study_table(
        design=DESIGN | {"t": {"levels": [2, 0, 1]}},
        parameters={"k": 10},
        truth={"mean": "100 * t", "cells": cells},
        contrasts={"cell": "mean(arm='b', t=0)", "both": [ARM_DIFFERENCE, "mean(t=2)"]},
    )
    _, values = draw_with_true_values(table)

    assert values["cell"].tolist() == [[40]]
    assert values["both"][0] == pytest.approx([(1 + 37 + 1) / 3, 201.5])


def test_unset_numeric_columns_are_averaged_before_missingness():
    table = build_study_table(
        design=DESIGN | {"x": {"value": "normal(2, 1)"}},
        truth={"mean": "x * t + 5 * average(x, id)"},
        missing={"probability": "0.9 * (x > 2)"},
        contrasts={"time": "slope(t)", "within": "slope(x)"},
    )
    _, values = draw_with_true_values(table)

    np.testing.assert_allclose(values["time"], 2)
    np.testing.assert_allclose(values["within"], 1)


def test_a_null_contrast_is_exactly_zero_despite_rounding():
    cells = {"by": ["arm", "t"], "means": [[0.1, 0.2, 0.3], [0.3, 0.1, 0.2]]}

    assert draw_with_true_values(build_study_table(truth={"mean": 7.7, "cells": cells}))[1][
        "gap"
    ].tolist() == [[0]]


def test_dropout_is_a_hazard_that_removes_later_visits_in_any_row_order():
    design = {"visit": {"levels": [3, 1, 2]}, "id": {"units": 100}}
    missing = {"probability": "0.3 * (visit > 1)", "dropout": "visit | id"}
    present = draw_study_batch(
        build_zero_mean_study(design, missing=missing), 300
    ).table.row_mask.reshape(300, 3, 100)

    assert present.mean(axis=(0, 2)) == pytest.approx([0.49, 1, 0.7], abs=0.01)
    assert (present[:, 0] <= present[:, 2]).all()


def test_missingness_can_read_the_previous_response_and_keeps_first_rows():
    table = draw_study_batch(
        build_zero_mean_study(DESIGN, missing={"probability": "previous(y, id) > 0"}), 5
    ).table
    y, present = table.columns["y"].reshape(5, 8, 3), table.row_mask.reshape(5, 8, 3)

    assert present[:, :, 0].all()
    np.testing.assert_array_equal(present[:, :, 1:], y[:, :, :-1] <= 0)


def test_derived_columns_read_only_observed_rows():
    derived = {"pre": "first(y, id)", "change": "y - pre"}
    for frame in draw_frames(build_study_table(missing={"probability": 0.4}, derived=derived), 4):
        np.testing.assert_allclose(frame.change, frame.y - frame.groupby("id").y.transform("first"))


@pytest.mark.parametrize(
    ("mean", "contrast"),
    [
        ("(arm == 'b') * (0.3 - 0.1 * t)", "mean(arm='b', t=3) - mean(arm='a', t=3)"),
        ("(0.3 - 3 * 0.1) * t", "slope(t)"),
        ("b * (t - 1)^2 + 0.7 * b * t - b * t * 0.7", "slope(t)"),
        ("b + 0.1 * b * t", "(mean(t=0) + mean(t=2)) / 2 - mean(t=1)"),
    ],
)
def test_a_null_contrast_is_exactly_zero_and_a_tiny_one_is_not(mean, contrast):
    contrasts = {"null": contrast, "small": "mean(arm='b', t=0) - mean(arm='a', t=0)"}
    table = build_study_table(
        parameters={"b": "uniform(-3, 3)"}, truth={"mean": mean}, contrasts=contrasts
    )
    small_effect_table = table | {"truth": table["truth"] | {"mean": "b + 1e-11 * (arm == 'b')"}}

    def compute_truths(table):
        study = load_study(table)
        process = DataProcess(study, study.scenarios[0])
        return process.compute_true_values(process.draw_batch(500, np.random.default_rng(1)))

    assert not compute_truths(table)["null"].any()
    np.testing.assert_allclose(compute_truths(small_effect_table)["small"], 1e-11, rtol=1e-3)


def test_an_undefined_probability_is_valid_only_without_a_predecessor():
    with pytest.raises(InputError, match="missing or undefined"):
        draw_study_batch(
            build_study_table(missing={"probability": "logistic(log(previous(y, id)))"}), 20
        )
    frame = draw_frames(
        build_study_table(missing={"probability": "1 + 0 * previous(previous(y, id), id)"})
    )[0]

    assert frame.t.tolist() == [0, 1] * 8
