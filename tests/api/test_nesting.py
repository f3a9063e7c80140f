import numpy as np
import pandas as pd
import pytest
from scipy import stats

import lmmcheck
from lmmcheck import InputError
from lmmcheck.data import from_frame
from lmmcheck.model import build_coding, check_nesting, parse_model_spec


def build_data(subject_count=40):
    """Four visits, with `arm` constant in a subject and `cond` varying in it."""
    rng = np.random.default_rng(1)
    subject, t = np.repeat(np.arange(subject_count), 4), np.tile(np.arange(4), subject_count)
    effects = (rng.normal(size=subject_count) * np.tile([1, 3], subject_count // 2))[subject]
    return pd.DataFrame(
        {
            "id": subject,
            "site": subject // 4,
            "arm": np.array(["a", "b"])[subject % 2],
            "cond": np.array(["A", "B"])[t % 2],
            "item": rng.integers(0, 9, len(t)),
            "row": np.arange(len(t)),
            "t": t,
            "year": 2000.0 + t,
            "seconds": 1.7e9 + 86400.0 * t,
            "clock": t + rng.uniform(0, 0.9, len(t)),
            "x": rng.normal(size=len(t)),
            "w": rng.uniform(0.5, 2, len(t)),
            "y": effects + rng.normal(size=len(t)),
        }
    )


BALANCED = build_data()
DATA = BALANCED[np.random.default_rng(2).random(len(BALANCED)) > 0.1]
A, B = "(0 + dummy(arm, 'a') | id)", "(0 + dummy(arm, 'b') | id)"
BY_COND = "(0 + dummy(cond, 'A') | id) + (0 + dummy(cond, 'B') | id)"
SLOPES_BY_ARM = " + ".join(f"(0 + dummy(arm, '{a}') + dummy(arm, '{a}'):t | id)" for a in "ab")


def find_nesting(smaller, larger, data=DATA, weights=None):
    """Each model is written "random terms; residual; variance_by"."""
    codings = []
    for text in (smaller, larger):
        terms, residual, variance_by = (part.strip() or None for part in f"{text};;".split(";")[:3])
        formula = f"y ~ {terms or 1}"
        spec = parse_model_spec(
            formula, weights=weights, residual=residual, variance_by=variance_by
        )
        codings.append(build_coding(spec, from_frame(data)))
    return check_nesting(*codings)


@pytest.mark.parametrize(
    ("smaller", "larger", "zero_variance_count"),
    [
        ("(1 | id)", f"{A} + {B}", 0),
        (A, f"{A} + {B}", 1),
        ("(1 | id)", f"(1 | id) + {B}", 1),
        ("(1 | id)", "(0 + cond | id)", 1),
        ("(1 | site)", "(0 + factor(t) | site)", 3),
        ("(1 | id:cond)", BY_COND, 0),
        ("(1 | id/cond)", "(cond | id)", 0),
        ("(1 | site/arm)", "(0 + arm | site)", 0),
        ("(1 | id)", "(1 | site:id) + (1 | site)", 1),
        ("(1 | item)", "(1 | item) + (1 | id)", 1),
        ("(t | id)", SLOPES_BY_ARM, 0),
        ("(1 | id)", "(year | id)", 1),
        ("(1 | id)", "(seconds || id)", 1),
        ("(year || id)", "(year | id)", 0),
        ("(seconds || id)", "(t | id)", 0),
        ("(t | id)", "(year + I(year^2) | id)", 1),
        ("", "(0 + dummy(arm, 'a') | row)", 1),
        ("", "; un(t | id)", 0),
        ("(t | id)", "; un(t | id)", 0),
        ("(1 | id:cond)", "; un(t | id)", 0),
        ("(1 | id); ; t", "; un(t | id)", 0),
        ("(1 | id); ar1(t | id)", "; un(t | id)", 0),
        ("; ar1(t | id:cond)", "; un(t | id)", 0),
        ("; cs(1 | id); t", "; un(t | id)", 0),
        ("; un(t | id)", "(1 | site); un(t | id)", 1),
        ("(1 | id)", "; cs(1 | id); arm", 0),
        ("(1 | site/id)", "(1 | site); cs(1 | id); t", 0),
        ("; cs(1 | id)", "(1 | site); cs(1 | id)", 1),
        ("; ar1(t | id)", "; ar1(year | id); arm", 0),
        ("; ar1(t | id)", "(1 | id); ar1(t | id)", 1),
        ("; car1(seconds | id)", "; ar1(t | id); t", 0),
        ("; car1(t | id)", "; car1(seconds | id); arm", 0),
        ("; car1(clock | id)", "(1 | id); car1(clock | id)", 1),
        ("; ; cond", "; ; t", 0),
    ],
)
def test_nested_covariances_are_found_with_their_boundary(smaller, larger, zero_variance_count):
    nesting = find_nesting(smaller, larger)

    assert (nesting.added_effect_count, nesting.added_decay) == (zero_variance_count, False)


@pytest.mark.parametrize(
    ("smaller", "larger"),
    [
        ("(1 | id)", BY_COND),  # The larger has no covariance between the conditions.
        (f"{A} + {B}", f"(1 | id) + {B} + (1 | site)"),  # Arm b's variance cannot be the lower.
        ("(t || id)", "(year || id) + (1 | site)"),
        ("(t | id)", "(t + x || id) + (1 | site)"),
        ("(1 | site)", "(t | id)"),
        ("(1 | item)", "(1 | site) + (1 | id)"),
        ("(x | id)", "; un(t | id)"),
        ("(1 | id); ; arm", "; cs(1 | id); arm"),
        ("(1 | id)", "; ar1(t | id); t"),
        ("; cs(1 | id)", "(t | id)"),
        ("; ar1(t | id)", "; car1(t | id); t"),
        ("; car1(clock | id)", "; un(t | id)"),
        ("; ; arm", "; un(t | id)"),
        ("; ; arm", "(0 + dummy(arm, 'a') | row) + (1 | id)"),
    ],
)
def test_a_covariance_that_the_larger_model_cannot_give_is_not_nested(smaller, larger):
    with pytest.raises(InputError, match="not nested"):
        find_nesting(smaller, larger)


def test_car1_is_on_its_boundary_at_independence():
    assert find_nesting("(1 | id)", "(1 | id); car1(clock | id)").added_decay


def test_weights_scale_the_residual_and_not_a_random_intercept():
    assert find_nesting("(1 | id)", f"{A} + {B}", weights="w").added_effect_count == 0
    with pytest.raises(InputError, match="not nested"):
        find_nesting("(1 | id)", "; cs(1 | id); t", weights="w")


@pytest.mark.parametrize("smaller", ["(1 | id)", "; cs(1 | id)"])
def test_ar1_is_compound_symmetry_with_two_visits(smaller):
    assert find_nesting(smaller, "; ar1(t | id); t", DATA[DATA.t < 2]).added_effect_count == 0


def test_one_row_among_many_that_crosses_the_groups_prevents_nesting():
    data = build_data(30_000)
    data["moved"] = data.id.mask(data.index == 77_777, 0)

    with pytest.raises(InputError, match="not nested"):
        find_nesting("(1 | moved)", f"{A} + {B}", data)


def test_equal_variances_in_the_arms_are_tested_by_unmixed_chi_squared():
    # In balanced data each restricted likelihood is a function of the mean squares.
    means = BALANCED.groupby(["arm", "id"]).y.mean()
    mean_squares = means.groupby("arm").var()
    statistic = 19 * (2 * np.log(mean_squares.mean()) - np.log(mean_squares).sum())

    test = lmmcheck.fit(f"y ~ arm + {A} + {B}", BALANCED, against="y ~ arm + (1 | id)").comparison

    assert (test.df, test.distribution, test.conservative) == (1, "chi-squared", False)
    assert (test.statistic, test.p) == pytest.approx((statistic, stats.chi2.sf(statistic, 1)))


@pytest.mark.parametrize("structure", ["un(t", "ar1(t", "cs(t"])
def test_a_slash_in_a_residual_group_offers_both_readings(structure):
    with pytest.raises(InputError, match=r"ambiguous.*nlme.*\| arm:id\).*mmrm.*its own matrix"):
        lmmcheck.fit("y ~ arm", DATA, residual=f"{structure} | arm/id)")


@pytest.mark.parametrize("structure", ["car1(t", "cs(1"])
def test_a_slash_means_nesting_in_a_structure_that_mmrm_lacks(structure):
    nested, unnested = (
        lmmcheck.fit("y ~ arm", DATA, residual=f"{structure} | {group})")
        for group in ("site/id", "id")
    )

    assert nested.loglik == pytest.approx(unnested.loglik)


def test_a_random_term_for_the_outer_group_makes_a_slash_mean_nesting():
    nested, unnested = (
        lmmcheck.fit("y ~ (1 | site)", DATA, residual=f"ar1(t | {group})")
        for group in ("site/id", "id")
    )

    assert nested.loglik == pytest.approx(unnested.loglik)
