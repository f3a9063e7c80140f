"""Formulas and data beyond the pool: each property adds one thing that real analyses have.

It starts from a case that the program gets right. A program that cannot state the new model
answers `unsupported`, and is skipped.
"""

from collections.abc import Iterator

import numpy as np
from hypothesis import assume

from lmmcheck import Case, Comparison, Fitter, pool_property, right_fit, same_fit

EXAMPLE_COUNT = 8
_FIXED_PART_SPELLINGS: dict[tuple[str, ...], str] = {
    ("trt", "t", "trt:t"): "trt * t",
    ("trt", "f", "trt:f"): "(trt + f)^2",
    ("0", "f"): "f - 1",
    ("0", "x"): "-1 + x",
}
_RANDOM_TERM_SPELLINGS = {
    "(1 + x || g)": "(1 | g) + (0 + x | g)",
    "(1 + x | g)": "(x | g)",
    "(1 + t | g)": "(t | g)",
    "(1 + side | g)": "(side | g)",
    "(1 + t + x | g)": "(t + x | g)",
}


def _compare_if_interior(fitter: Fitter, case: Case, variant: Case) -> Iterator[Comparison]:
    assume(fitter.is_well_posed(variant))
    fitter.require_interior(variant)
    return right_fit(fitter, case, variant)


@pool_property(examples=EXAMPLE_COUNT)
def offset_is_subtracted(fitter: Fitter, case: Case) -> Iterator[Comparison]:
    """The fit of y + o with `offset(o)` is that of y."""
    y = case.column("y")
    offset = case.create_rng().normal(1, np.nanstd(y), case.row_count).round(2)
    variant = case.with_column("o", offset).with_column("y", y + offset)
    return same_fit(fitter, case, variant.add_fixed_terms("offset(o)"))


@pool_property(examples=EXAMPLE_COUNT, when=lambda case: "x" in case.fixed_terms)
def computed_terms_are_columns(fitter: Fitter, case: Case) -> Iterator[Comparison]:
    """`I(x^2)` and `log(u)` are the columns of those numbers, under those names."""
    u = case.create_rng().uniform(0.5, 9, case.row_count).round(1)
    variant = case.with_column("u", u).add_fixed_terms("I(x^2)", "log(u)")
    return _compare_if_interior(fitter, case, variant)


@pool_property(examples=EXAMPLE_COUNT)
def computed_response_is_a_column(fitter: Fitter, case: Case) -> Iterator[Comparison]:
    """The fit of `sqrt(u)`, where u = y², is that of y. The likelihood has no Jacobian.

    For a positive y, so the case is first moved to have none below 1.
    """
    y = case.column("y")
    y += np.ceil(1 - np.nanmin(y))
    case = case.with_column("y", y)
    fitter.require_interior(case)
    variant = case.with_response("sqrt(u)").with_column("u", y**2).drop_unused_data()
    return same_fit(fitter, case, variant)


def _has_other_spelling(case: Case) -> bool:
    return case.fixed_terms in _FIXED_PART_SPELLINGS or any(
        term in _RANDOM_TERM_SPELLINGS for term in case.random_terms
    )


@pool_property(examples=2 * EXAMPLE_COUNT, when=_has_other_spelling)
def spelling_is_free(fitter: Fitter, case: Case) -> Iterator[Comparison]:
    """Another spelling of a formula is the same model.

    `(x | g)` has an intercept, `(1 + x || g)` is `(1 | g) + (0 + x | g)`, `a * b` and `(a + b)^2`
    are `a + b + a:b`, and `- 1` is `0 +`.
    """
    fixed_part = _FIXED_PART_SPELLINGS.get(case.fixed_terms)
    variant = case.with_terms(
        fixed=[fixed_part] if fixed_part else case.fixed_terms,
        random=[_RANDOM_TERM_SPELLINGS.get(term, term) for term in case.random_terms],
    )
    return same_fit(fitter, case, variant)


@pool_property(examples=EXAMPLE_COUNT, when=lambda case: case.row_count >= 60)
def factor_of_many_levels(fitter: Fitter, case: Case) -> Iterator[Comparison]:
    """The fit is right with a further factor of 12 to 21 levels, whose labels are numbers."""
    rng = case.create_rng()
    levels = [str(level + 1) for level in range(min(case.row_count // 5, 21))]
    variant = case.with_column("centre", rng.permutation(np.resize(levels, case.row_count)), levels)
    return _compare_if_interior(fitter, case, variant.add_fixed_terms("centre"))


@pool_property(
    examples=EXAMPLE_COUNT, when=lambda case: case.row_count >= 40 and case.has_intercept
)
def interaction_of_three(fitter: Fitter, case: Case) -> Iterator[Comparison]:
    """The fit is right with the interactions of a further factor and two further covariates."""
    rng, levels = case.create_rng(), ["a", "b"]
    variant = case.with_column("sex", rng.permutation(np.resize(levels, case.row_count)), levels)
    for name in ("u", "v"):
        variant = variant.with_column(name, rng.normal(size=case.row_count).round(2))
    terms = "sex", "u", "v", "sex:u", "sex:v", "u:v", "sex:u:v"
    return _compare_if_interior(fitter, case, variant.add_fixed_terms(*terms))


@pool_property(
    examples=EXAMPLE_COUNT,
    when=lambda case: case.random_terms == ("(1 + x | g)",) and case.row_count >= 50,
)
def slopes_on_crossed_factors(fitter: Fitter, case: Case) -> Iterator[Comparison]:
    """The fit is right if ten items, crossed with the groups, have intercepts and slopes too."""
    rng, y = case.create_rng(), case.column("y")
    levels, item = list("abcdefghij"), rng.permutation(case.row_count) % 10
    intercepts, slopes = rng.normal(0, np.nanstd(y) / 2, (2, 10))[:, item]
    variant = case.with_column("y", (y + intercepts + slopes * case.column("x")).round(4))
    variant = variant.with_column("item", np.array(levels)[item], levels)
    return _compare_if_interior(fitter, case, variant.with_term("(1 + x | item)"))


@pool_property(
    examples=EXAMPLE_COUNT,
    when=lambda case: case.has_only_random_intercept and case.row_count <= 60,
)
def one_large_group(fitter: Fitter, case: Case) -> Iterator[Comparison]:
    """The fit is right if one group has 130 more rows, which are noisy copies of its own."""
    rng, g = case.create_rng(), case.column("g")
    copies = np.resize(np.flatnonzero(g == g[0]), 130)
    variant = case.take_rows([*range(case.row_count), *copies])
    y = variant.column("y")
    y[case.row_count :] += rng.normal(0, fitter.estimate_residual_sd(case), len(copies))
    return _compare_if_interior(fitter, case, variant.with_column("y", y.round(4)))


@pool_property(examples=EXAMPLE_COUNT)
def whole_number_response(fitter: Fitter, case: Case) -> Iterator[Comparison]:
    """The fit is right for a score in whole numbers, which has ties and a zero.

    The score is y in tenths of its SD, counted from its least value if the model has an intercept.
    """
    y = case.column("y")
    origin = np.nanmin(y) if case.has_intercept else 0
    score = np.round((y - origin) * 10 / np.nanstd(y))
    return _compare_if_interior(fitter, case, case.with_column("y", score + 0.0))
