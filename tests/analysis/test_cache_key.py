"""A pipeline's cache key changes exactly when its results can."""

import pytest

from lmmcheck.study import build_method_pipeline, load_study
from study_tables import ARM_DIFFERENCE, MIXED, OLS, build_study_table


def get_cache_key(method=MIXED, other_methods=None, **changes):
    table = build_study_table(methods={"m": method, **(other_methods or {})}, **changes)
    return build_method_pipeline(load_study(table), "m").get_cache_key()


@pytest.mark.parametrize(
    "option",
    [
        {"formula": "y ~ arm + (1 | id)"},
        {"method": "ML"},
        {"residual": "ar1(t | id)"},
        {"variance_by": "arm"},
        {"weights": "t"},
        {"df": "normal"},
        {"where": "t > 0"},
        {"backend": print},
    ],
    ids=lambda option: next(iter(option)),
)
def test_each_model_option_changes_the_key(option):
    assert get_cache_key(MIXED | option) != get_cache_key()


@pytest.mark.parametrize("option", [{"cluster": "id"}, {"average": "id"}, {"test": "lrt"}])
def test_each_inference_option_changes_the_key(option):
    method = OLS | {"method": "ML"}

    assert get_cache_key(method | option) != get_cache_key(method)


@pytest.mark.parametrize(
    "contrast",
    ["slope(t)", [ARM_DIFFERENCE], {"contrast": ARM_DIFFERENCE, "average_over": "id"}],
)
def test_the_definition_of_an_estimand_changes_the_key(contrast):
    assert get_cache_key(contrasts={"gap": contrast}) != get_cache_key()


def test_the_key_ignores_the_truth_other_methods_and_their_contrasts():
    method = MIXED | {"contrasts": ["gap"]}
    contrasts = {"gap": {"contrast": ARM_DIFFERENCE, "truth": 3}, "trend": "slope(t)"}

    key = get_cache_key(method, {"ols": OLS}, contrasts=contrasts, truth={"mean": 0})

    assert key == get_cache_key()


@pytest.mark.parametrize(
    ("method", "contrast", "stores_limits"),
    [(MIXED, ARM_DIFFERENCE, False), (MIXED, "icc(id)", True), (print, ARM_DIFFERENCE, True)],
)
def test_alpha_changes_the_key_only_if_limits_are_stored(method, contrast, stores_limits):
    first, second = (
        get_cache_key(method, contrasts={"c": contrast}, alpha=alpha) for alpha in (0.05, 0.1)
    )

    assert (first != second) == stores_limits
