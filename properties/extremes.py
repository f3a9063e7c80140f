"""Extremes: legal data in awkward units, far from their origin, or at a limit.

Each property has settings from mild to harsh, and reports the mildest that fails. It starts from
a case that the program gets right.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lmmcheck import Case, Comparison, Fitter, pool_property, right_fit, same_fit

EXAMPLE_COUNT = 24


@pool_property(tier="hard", examples=EXAMPLE_COUNT + 8, settings=(1e2, 1e4, 1e6, 1e9))
def response_in_large_units(fitter: Fitter, case: Case, setting: float) -> Iterator[Comparison]:
    """Multiplying y by a large number scales the fit, and leaves the df."""
    return same_fit(fitter, case, case.with_column("y", setting * case.column("y")), scale=setting)


@pool_property(tier="hard", examples=EXAMPLE_COUNT, settings=(1e-2, 1e-4, 1e-6, 1e-9))
def response_in_small_units(fitter: Fitter, case: Case, setting: float) -> Iterator[Comparison]:
    """Multiplying y by a small number scales the fit, and leaves the df."""
    return same_fit(fitter, case, case.with_column("y", setting * case.column("y")), scale=setting)


@pool_property(
    tier="hard",
    examples=EXAMPLE_COUNT,
    settings=(1e2, 1e4, 1e6, 1e8),
    when=lambda case: case.has_intercept,
)
def response_far_from_zero(fitter: Fitter, case: Case, setting: float) -> Iterator[Comparison]:
    """Adding a large constant to y moves the intercept and nothing else."""
    return same_fit(fitter, case, case.with_column("y", setting + case.column("y")))


@pool_property(
    tier="hard", examples=EXAMPLE_COUNT, settings=(1e2, 1e4, 1e7), when=lambda case: case.covariates
)
def covariate_in_large_units(fitter: Fitter, case: Case, setting: float) -> Iterator[Comparison]:
    """Multiplying a covariate by a large number only rescales what belongs to it."""
    return _compare_rescaled(fitter, case, case.covariates[-1], setting)


@pool_property(
    tier="hard",
    examples=EXAMPLE_COUNT,
    settings=(1e-2, 1e-4, 1e-7),
    when=lambda case: case.covariates,
)
def covariate_in_small_units(fitter: Fitter, case: Case, setting: float) -> Iterator[Comparison]:
    """Multiplying a covariate by a small number only rescales what belongs to it."""
    return _compare_rescaled(fitter, case, case.covariates[-1], setting)


def _compare_rescaled(fitter: Fitter, case: Case, name: str, factor: float) -> Iterator[Comparison]:
    return same_fit(fitter, case, case.with_column(name, factor * case.column(name)))


def _list_shiftable_fixed_slopes(case: Case) -> list[str]:
    return [name for name in case.shiftable_covariates if name not in case.random_slope_columns]


@pool_property(
    tier="hard", examples=16, settings=(1e2, 2e3, 1e5), when=_list_shiftable_fixed_slopes
)
def covariate_far_from_zero(fitter: Fitter, case: Case, setting: float) -> Iterator[Comparison]:
    """Adding a large constant to a covariate moves the intercept, and leaves its slope."""
    name = _list_shiftable_fixed_slopes(case)[-1]
    return same_fit(fitter, case, case.with_column(name, setting + case.column(name)))


def _list_shiftable_random_slopes(case: Case) -> list[str]:
    return [name for name in case.shiftable_covariates if name in case.random_slope_columns]


@pool_property(
    tier="hard",
    examples=EXAMPLE_COUNT,
    settings=(10, 100, 2000),
    when=_list_shiftable_random_slopes,
)
def random_slope_on_a_calendar_year(
    fitter: Fitter, case: Case, setting: float
) -> Iterator[Comparison]:
    """Moving the origin of a random slope's covariate gives G' = S⁻¹GS⁻ᵀ and the same likelihood.

    For a slope that may be correlated with the intercept. Far from the origin that correlation is
    nearly −1.
    """
    name = _list_shiftable_random_slopes(case)[0]
    return same_fit(fitter, case, case.with_column(name, setting + case.column(name)))


@pool_property(tier="hard", examples=8, settings=(1e3, 1e6), when=lambda case: case.weights)
def large_weights(fitter: Fitter, case: Case, setting: float) -> Iterator[Comparison]:
    """Multiplying the weights by a large number only rescales σ²."""
    return _compare_rescaled(fitter, case, "w", setting)


@pool_property(tier="hard", examples=8, settings=(1e-3, 1e-6), when=lambda case: case.weights)
def small_weights(fitter: Fitter, case: Case, setting: float) -> Iterator[Comparison]:
    """Multiplying the weights by a small number only rescales σ²."""
    return _compare_rescaled(fitter, case, "w", setting)


@pool_property(tier="hard", examples=16, settings=(1, 8))
def zero_weight_rows_are_deleted_rows(
    fitter: Fitter, case: Case, setting: float
) -> Iterator[Comparison]:
    """Rows of weight zero have an infinite variance, so they change nothing and are not counted.

    The setting is the number of such rows.
    """
    weighted = case if case.weights else case.with_column("w", np.ones(case.row_count))
    variant, new_indices = replace(weighted, weights="w").insert_outlier_rows(int(setting))
    return same_fit(fitter, case, variant.with_cells("w", dict.fromkeys(new_indices, 0.0)))


@pool_property(
    tier="hard",
    examples=EXAMPLE_COUNT + 8,
    settings=(1e1, 1e2, 1e3, 1e4),
    when=lambda case: case.has_only_random_intercept,
)
def groups_far_apart(fitter: Fitter, case: Case, setting: float) -> Iterator[Comparison]:
    """The fit is right when the SD between groups is many times that within them.

    The setting is the SD of the offsets that are added to the groups, in residual SDs.
    """
    sd, levels = setting * fitter.estimate_residual_sd(case), case.factors["g"]
    offsets = dict(zip(levels, case.create_rng().normal(0, sd, len(levels)), strict=True))
    y = case.column("y") + np.round([offsets[label] for label in case.column("g")], 1)
    return right_fit(fitter, case, case.with_column("y", y))


@pool_property(
    tier="hard",
    examples=8,
    settings=(7, 365),
    when=lambda case: case.has_continuous_time,
)
def continuous_time_in_other_units(
    fitter: Fitter, case: Case, setting: float
) -> Iterator[Comparison]:
    """With time in days and not in weeks or years, ρ is a root of what it was, and nearly 1."""
    return right_fit(fitter, case, case.with_column("t", setting * case.column("t")))


@pool_property(tier="hard", examples=8, when=lambda case: "x" in case.fixed_terms)
def aliased_column_is_dropped(fitter: Fitter, case: Case) -> Iterator[Comparison]:
    """A column that is a multiple of another is left out, and is not counted as a parameter.

    The program may drop either of the two, or refuse.
    """
    variant = case.with_column("x2", 2 * case.column("x"))
    return right_fit(fitter, case, variant.add_fixed_terms("x2"))


@pool_property(
    tier="hard",
    examples=4,
    settings=(280, 520),
    when=lambda case: case.has_only_random_intercept and not case.has_interaction,
)
def many_groups(fitter: Fitter, case: Case, setting: float) -> Iterator[Comparison]:
    """The fit is right with hundreds of rows, and more groups than the pool's cases have.

    The setting is the number of rows, which are noisy copies of the case with new groups.
    """
    copy_indices, row_indices = np.divmod(np.arange(int(setting)), case.row_count)
    variant = case.take_rows(row_indices)
    labels = [f"{copy}-{g}" for copy, g in zip(copy_indices, variant.data["g"], strict=True)]
    noise = case.create_rng().normal(0, np.nanstd(case.column("y")) / 4, variant.row_count)
    variant = variant.with_column("y", variant.column("y") + noise.round(3))
    return right_fit(fitter, case, variant.with_column("g", labels, dict.fromkeys(labels)))
