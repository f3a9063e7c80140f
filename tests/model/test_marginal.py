import numpy as np
import pandas as pd
import pytest

from lmmcheck.data import Table, from_frame
from lmmcheck.errors import InputError
from lmmcheck.language import list_names, parse_expression
from lmmcheck.model import (
    ReferenceGrid,
    apply_contrast,
    build_coding,
    compute_coefficient_weights,
    compute_contrast_offset,
    evaluate_expression,
    parse_contrast,
    parse_model_spec,
)

DATA = pd.DataFrame(
    {
        "y": [1.0, 2, 3, 4, 5, 7],
        "arm": ["a", "a", "a", "a", "b", "b"],
        "site": ["p", "q", "r", "p", "q", "r"],
        "t": [1.0, 2, 3, 1, 2, 9],
        "week": [1, 2, 4, 1, 2, 4],
        "id": [1, 1, 2, 2, 3, 3],
    }
)
TABLE = from_frame(DATA)
GRID = ReferenceGrid(TABLE, {"week": (1.0, 2.0, 4.0)})


def compute_weights(formula, contrast, table=TABLE, grid=GRID):
    coding = build_coding(parse_model_spec(formula), table)
    return compute_coefficient_weights(parse_contrast(contrast), coding, grid)


@pytest.mark.parametrize(
    ("formula", "contrast", "expected"),
    [
        ("y ~ arm + t", "mean()", [1, 1 / 2, 3]),
        ("y ~ arm * site", "mean(arm='b') - mean(arm='a')", [0, 1, 0, 0, 1 / 3, 1 / 3]),
        ("y ~ 0 + site", "(mean(site='p') + mean(site='q')) / 2 - mean(site='r')", [0.5, 0.5, -1]),
        ("y ~ arm * t", "slope(t, arm='b') - slope(t, arm='a')", [0, 0, 0, 1]),
        ("y ~ arm * t", "-2 * slope(t)", [0, 0, -2, -1]),
        ("y ~ week + I(week^2)", "mean()", [1, 7 / 3, 7]),
        ("y ~ factor(week)", "mean(week=4) - mean(week=2)", [0, -1, 1]),
        ("y ~ t + I(t^2) + log(t)", "slope(t)", [0, 1, 6, 1 / 3]),
        ("y ~ t + I(t^2) + I(t^3)", "slope(t, t=2001)", [0, 1, 4002, 3 * 2001**2]),
        ("y ~ I(t^3)", "slope(t, t=-2)", [0, 12]),
        ("y ~ abs(t - 5) + pmax(t - 2, 0)", "slope(t)", [0, -1, 1]),
        ("y ~ scale(t)", "mean(t=10)", [1, 7 / DATA.t.std()]),
        ("y ~ scale(t)", "slope(t)", [0, 1 / DATA.t.std()]),
        ("y ~ center(t, id) + average(t, id)", "slope(t)", [0, 1, 0]),
        ("y ~ center(t, id) + average(t, id)", "mean(t=4)", [1, 1, 3]),
        ("y ~ arm + center(t, arm)", "mean(arm='b')", [1, 1, 3 - 5.5]),
        ("y ~ I(t > 2)", "mean(t=3) - mean(t=2)", [0, 1]),
        ("y ~ t + offset(log(week))", "slope(t)", [0, 1]),
    ],
)
def test_contrast_vector_equals_the_independently_computed_weights(formula, contrast, expected):
    assert compute_weights(formula, contrast)[0] == pytest.approx(expected, rel=1e-14, abs=1e-15)


def test_a_contrast_that_the_model_cannot_express_is_exactly_zero():
    contrast = "mean() - (mean(site='p') + mean(site='q') + mean(site='r')) / 3"
    assert not compute_weights("y ~ site * t", contrast).any()
    assert not compute_weights("y ~ site + t", "mean(arm='b') - mean(arm='a')").any()


def test_an_unobserved_level_affects_only_the_contrasts_that_need_it():
    without_r = Table(TABLE.columns, (DATA.site != "r").to_numpy()[None])

    assert not compute_weights("y ~ arm + site", "mean(arm='b')", without_r).any()
    difference = compute_weights("y ~ arm + site", "mean(arm='b') - mean(arm='a')", without_r)
    assert difference.tolist() == [[0, 1, 0]]


def test_each_replicate_has_a_separate_covariate_mean():
    t = np.array([DATA.t, 2 * DATA.t])
    batch = Table({**TABLE.columns, "t": t}, TABLE.row_mask, replicate_count=2)

    assert compute_weights("y ~ t", "mean()", batch, ReferenceGrid(batch)).tolist() == [
        [1, 3],
        [1, 6],
    ]
    assert compute_weights("y ~ arm", "mean()", batch, ReferenceGrid(batch)).shape == (1, 2)


def test_any_function_of_the_columns_follows_the_same_rules():
    mean = parse_expression("exp(0.1 * t) * (arm == 'b') + week^2")

    def compute_true_value(text):
        return apply_contrast(
            parse_contrast(text),
            GRID,
            lambda columns: evaluate_expression(mean, columns),
            list_names(mean),
        )

    assert compute_true_value("mean()") == pytest.approx([np.exp(0.3) / 2 + 7], rel=1e-14)
    assert compute_true_value("slope(t, arm='b')") == pytest.approx([0.1 * np.exp(0.3)], rel=1e-14)
    assert compute_true_value("slope(week)") == pytest.approx([14 / 3], rel=1e-14)


def test_an_offset_that_does_not_cancel_is_reported():
    coding = build_coding(parse_model_spec("y ~ arm + offset(2 * t)"), TABLE)

    assert compute_contrast_offset(parse_contrast("mean(t=5)"), coding, GRID).tolist() == [10]
    assert compute_contrast_offset(parse_contrast("slope(t)"), coding, GRID).tolist() == [2]


@pytest.mark.parametrize(
    ("formula", "contrast", "message"),
    [
        ("y ~ arm", "mean(arms='a')", "Did you mean 'arm'"),
        ("y ~ arm", "mean(arm='B')", "Did you mean 'b'"),
        ("y ~ arm", "mean(arm=b)", "Write arm='b'"),
        ("y ~ arm", "maen(arm='a')", "Did you mean 'mean'"),
        ("y ~ arm", "mean(arm='a') * mean(arm='b')", "not a linear combination"),
        ("y ~ arm", "mean(arm='a') - 3", "not a linear combination"),
        ("y ~ arm", "mean() / 0", "not a linear combination"),
        ("y ~ arm", "slope(arm)", "has no slope"),
        ("y ~ t", "mean(t='a')", "is numeric"),
        ("y ~ factor(week)", "slope(week)", "has no slope"),
        ("y ~ factor(week)", "mean(week=3)", "has no level 3"),
        ("y ~ factor(t)", "mean()", "no levels to average over"),
        ("y ~ log(t)", "mean(t=0)", "infinite or undefined"),
        ("y ~ log(t)", "slope(t, t=-1)", "no slope"),
        ("y ~ sqrt(t)", "slope(t, t=0)", "no slope"),
        ("y ~ pmax(t - 2, 0)", "slope(t, t=2)", "kink"),
    ],
)
def test_an_invalid_contrast_is_rejected(formula, contrast, message):
    with pytest.raises(InputError, match=message):
        compute_weights(formula, contrast)
