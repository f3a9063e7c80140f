import tomllib

import numpy as np
import pandas as pd
import pytest

import lmmcheck
from lmmcheck import InputError

ARM = "mean(arm='b') - mean(arm='a')"
RNG = np.random.default_rng(3)
DATA = pd.DataFrame({"id": np.repeat(range(12), 5), "week": np.tile([0, 1, 2, 4, 8], 12)})
DATA["arm"] = np.where(DATA.id % 2, "b", "a")
DATA["x"], DATA["z"] = RNG.normal(size=(2, len(DATA)))
DATA["score"] = DATA.x.where(DATA.z < 0.5)
DATA["y"] = RNG.normal(2 * (DATA.arm == "b") * (DATA.week > 2) + DATA.id % 3)
CELL_MEANS = DATA.groupby(["arm", DATA.week > 2]).y.mean()
EARLY_EFFECT, LATE_EFFECT = CELL_MEANS["b"] - CELL_MEANS["a"]


@pytest.mark.parametrize("late", ["I(week > 2)", "(week > 2)", "ifelse(week > 2, 'late', 'early')"])
def test_the_levels_of_a_computed_factor_have_equal_weights(late):
    test = lmmcheck.fit(f"y ~ arm * {late}", DATA).contrast(ARM)

    assert test.estimate == pytest.approx((EARLY_EFFECT + LATE_EFFECT) / 2)
    assert test.note is None


def test_a_column_inside_factor_is_averaged_over_its_values_with_a_note():
    test = lmmcheck.fit("y ~ arm * factor(week > 2)", DATA).contrast(ARM)

    assert test.estimate == pytest.approx((3 * EARLY_EFFECT + 2 * LATE_EFFECT) / 5)
    assert "Each distinct value of week" in str(test)


@pytest.mark.parametrize("step", ["ifelse(week > 2, 1, 0)", "I(1 * (week <= 2))"])
def test_a_numeric_step_is_read_at_the_mean_with_a_note(step):
    test = lmmcheck.fit(f"y ~ arm * {step}", DATA).contrast(ARM)

    assert test.estimate == pytest.approx(LATE_EFFECT)
    assert "at the mean of week" in test.note


def test_an_indicator_of_a_numeric_value_is_read_at_the_mean_with_a_note():
    assert (
        "at the mean of week" in lmmcheck.fit("y ~ arm * dummy(week, 4)", DATA).contrast(ARM).note
    )


@pytest.mark.parametrize(
    ("terms", "contrast"),
    [
        ("arm + factor(week > 2)", ARM),
        ("arm * factor(week)", ARM),
        ("arm + ifelse(week > 2, 1, 0)", ARM),
        ("arm * ifelse(week > 2, 1, 0)", "mean(arm='b', week=4) - mean(arm='a', week=4)"),
        ("arm * factor(week > 2)", "mean(week=4) - mean(week=0)"),
    ],
)
def test_weights_that_do_not_matter_get_no_note(terms, contrast):
    assert lmmcheck.fit(f"y ~ {terms}", DATA).contrast(contrast).note is None


@pytest.mark.parametrize("contrast", [ARM, "mean()", "slope(x)"])
@pytest.mark.parametrize(
    ("variable", "column"),
    [
        ("I(x > 0.3)", DATA.x > 0.3),
        ("I(x > 0 & z < 1)", (DATA.x > 0) & (DATA.z < 1)),
        ("is.na(score)", DATA.score.isna()),
        ("I(center(x, id) > 0)", DATA.x > DATA.groupby("id").x.transform("mean")),
    ],
)
def test_a_computed_factor_acts_as_the_same_column_of_the_data(variable, column, contrast):
    computed, stored = (
        lmmcheck.fit(f"y ~ (arm + x) * {name} + (1 | id)", DATA.assign(stored=column))
        for name in (variable, "stored")
    )

    assert computed.contrast(contrast).estimate == pytest.approx(stored.contrast(contrast).estimate)


def test_settings_restrict_the_levels_of_a_computed_factor():
    fit = lmmcheck.fit("y ~ I(week > 2 & x > 0)", DATA)
    intercept, step = fit.coef.values()

    assert fit.contrast("mean(week=0)").estimate == pytest.approx(intercept)
    assert fit.contrast("mean(week=4)").estimate == pytest.approx(intercept + step / 2)
    assert fit.contrast("mean(week=4, x=1)").estimate == pytest.approx(intercept + step)


def test_new_averages_a_main_effect_over_both_periods():
    study = tomllib.loads(lmmcheck.new(DATA, "y ~ arm * I(week > 2) + (1 | id)").text)

    test = lmmcheck.fit("y ~ arm * I(week > 2)", DATA).contrast(study["contrasts"]["arm"])
    assert test.estimate == pytest.approx((EARLY_EFFECT + LATE_EFFECT) / 2)


@pytest.mark.parametrize(
    "terms", ["x * week > 2 + (1 | id)", "!x + (week | id)", "log(week + 1 + (1 | id))"]
)
def test_a_random_term_inside_a_variable_is_not_read_as_or(terms):
    with pytest.raises(InputError, match="random term is inside"):
        lmmcheck.fit(f"y ~ {terms}", DATA)


def test_an_abbreviated_flag_is_named():
    with pytest.raises(InputError, match="TRUE or FALSE in full for scale"):
        lmmcheck.fit("y ~ scale(x, scale = F)", DATA)
