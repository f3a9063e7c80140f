"""Invariance: writing the same model another way changes each output only as theory says.

The variant's log-likelihood, coefficients, SEs, df, variances and BLUPs are compared with those
carried over from the original fit, and every field is worked out again by the oracle. A case that
the program gets wrong before the change is skipped.
"""

from collections.abc import Iterator

import numpy as np

from lmmcheck import Case, Comparison, Fitter, pool_property, right_fit, same_fit

EXAMPLE_COUNT = 16
_CONFUSABLE_LABELS = (
    *("a", "A", "a ", "NA", "é", "e\u0301", "1"),
    *("01", "1.0", "None", "体", "a b", "a_b", "a.b"),
)
_NESTED_TERM = "(1 | g/h)"


def _is_nested(case: Case) -> bool:
    return _NESTED_TERM in case.random_terms


def _replace_random_term(case: Case, old_term: str, new_term: str) -> Case:
    terms = [new_term if term == old_term else term for term in case.random_terms]
    return case.with_terms(random=terms)


def _generate_confusable_labels(start_index: int, count: int) -> Iterator[str]:
    for index in range(start_index, start_index + count):
        cycle, position = divmod(index, len(_CONFUSABLE_LABELS))
        yield _CONFUSABLE_LABELS[position] + "'" * cycle


@pool_property(examples=EXAMPLE_COUNT)
def row_order_is_free(fitter: Fitter, case: Case) -> Iterator[Comparison]:
    """Shuffling the rows changes nothing."""
    row_indices = case.create_rng().permutation(case.row_count)
    return same_fit(fitter, case, case.take_rows(row_indices), rows=row_indices)


@pool_property(examples=EXAMPLE_COUNT, when=lambda case: case.grouping_columns)
def group_labels_are_free(fitter: Fitter, case: Case) -> Iterator[Comparison]:
    """Other labels for the groups, in another order, change nothing.

    They include some that become equal if case, accents or spaces are folded, or if they are read
    as numbers or as missing. One more level has no row.
    """
    variant = case
    for name in case.grouping_columns:
        labels = list(_generate_confusable_labels(case.row_count % 9, len(case.factors[name])))
        variant = variant.with_labels(name, labels).with_factors({name: ("nobody", *labels[::-1])})
    return same_fit(fitter, case, variant)


@pool_property(examples=EXAMPLE_COUNT, when=_is_nested)
def joined_labels_do_not_collide(fitter: Fitter, case: Case) -> Iterator[Comparison]:
    """Nested groups stay apart even if their labels are equal once joined.

    With labels a, a:a, a:a:a and so on, the cells (a, a:a) and (a:a, a) both join to a:a:a. The
    cases take turns with the joints ":", "/", "_", "." and none.
    """
    separators = (":", ":", ":", ":", "/", "_", ".", "")
    separator, variant = separators[len(case.factors["g"]) % len(separators)], case
    for name in ("g", "h"):
        lengths = range(1, len(case.factors[name]) + 1)
        variant = variant.with_labels(name, (separator.join("a" * length) for length in lengths))
    return same_fit(fitter, case, variant)


@pool_property(examples=EXAMPLE_COUNT)
def column_names_are_free(fitter: Fitter, case: Case) -> Iterator[Comparison]:
    """Other names for the columns, and a column that the model does not use, change nothing.

    The unused column has missing values.
    """
    names = {
        "y": "Sepal.Length",
        "g": "class",
        "x": "体重",
        "t": "lambda",
        "f": "C",
        "w": "weights",
    }
    unused = np.where(np.arange(case.row_count) % 3, 1.0, np.nan)
    return same_fit(fitter, case, case.rename_columns(names).with_column("unused", unused))


def _has_terms_to_reorder(case: Case) -> bool:
    term_count = len(case.fixed_terms) + len(case.random_terms)
    return case.has_intercept and (term_count > 2 or bool(case.random_slope_columns))


@pool_property(examples=EXAMPLE_COUNT, when=_has_terms_to_reorder)
def term_order_is_free(fitter: Fitter, case: Case) -> Iterator[Comparison]:
    """Writing the terms in reverse order changes nothing but the order of the results.

    For a model with an intercept. Without one, the first factor is coded differently.
    """
    variant = case.with_terms(fixed=case.fixed_terms[::-1], random=case.random_terms[::-1])
    variant = _replace_random_term(variant, "(1 + t + x | g)", "(1 + x + t | g)")
    return same_fit(fitter, case, variant)


def _list_predictor_factors(case: Case) -> list[str]:
    return [name for name in ("f", "trt", "side") if name in case.factors]


@pool_property(examples=EXAMPLE_COUNT, when=_list_predictor_factors)
def reference_level_is_free(fitter: Fitter, case: Case) -> Iterator[Comparison]:
    """Another reference level gives X' = XT, and so the coefficients T⁻¹β and the same variances.

    The df of a test of several coefficients may change, and are not compared.
    """
    rotated_levels = {
        name: tuple(np.roll(case.factors[name], 1).tolist())
        for name in _list_predictor_factors(case)
    }
    return same_fit(fitter, case, case.with_factors(rotated_levels))


@pool_property(examples=EXAMPLE_COUNT)
def response_is_equivariant(fitter: Fitter, case: Case) -> Iterator[Comparison]:
    """y → a·y + Xb gives the coefficients a·β + b and the variances a² times, with the same df.

    The log-likelihood falls by n log|a|, or under REML by (n − p) log|a|.
    """
    rng, x = case.create_rng(), case.build_design_matrix()
    a = float(rng.choice([-3, -1, 0.25, 5]))
    y = a * case.column("y")
    y[case.used_row_indices] += x @ rng.integers(-9, 10, x.shape[1])
    return same_fit(fitter, case, case.with_column("y", y), scale=a)


@pool_property(examples=EXAMPLE_COUNT, when=lambda case: case.covariates)
def covariate_units_are_free(fitter: Fitter, case: Case) -> Iterator[Comparison]:
    """x → c·x divides its coefficient, its SE and the SD of its random slope by c.

    The REML log-likelihood falls by log|c| for each column of X that has x in it.
    """
    name, c = case.covariates[-1], case.create_rng().choice([-2, 0.5, 3])
    return same_fit(fitter, case, case.with_column(name, c * case.column(name)))


@pool_property(examples=EXAMPLE_COUNT, when=lambda case: case.shiftable_covariates)
def covariate_origin_is_free(fitter: Fitter, case: Case) -> Iterator[Comparison]:
    """x → x + c moves the intercepts by c slopes, and leaves the slopes and the likelihood.

    Only beside an intercept, and not under `||`: there the origin is part of the model.
    """
    name = case.shiftable_covariates[-1]
    return same_fit(fitter, case, case.with_column(name, case.column(name) - 2))


@pool_property(examples=EXAMPLE_COUNT, when=lambda case: case.weights)
def scale_of_weights_is_free(fitter: Fitter, case: Case) -> Iterator[Comparison]:
    """w → c·w multiplies σ² by c and changes nothing else, since a row has the variance σ²/w."""
    return same_fit(fitter, case, case.with_column("w", 4 * case.column("w")))


@pool_property(examples=EXAMPLE_COUNT)
def incomplete_rows_are_deleted_rows(fitter: Fitter, case: Case) -> Iterator[Comparison]:
    """Rows with a missing value, in any column that the model uses, change nothing."""
    variant, new_indices = case.insert_outlier_rows(len(case.data))
    for name, row_index in zip(case.data, new_indices, strict=True):
        variant = variant.with_cells(name, {row_index: None})
    return same_fit(fitter, case, variant)


@pool_property(examples=EXAMPLE_COUNT, when=_is_nested)
def nesting_is_unique_ids(fitter: Fitter, case: Case) -> Iterator[Comparison]:
    """(1 | g/h) is (1 | g) + (1 | id), where id names each pair of g and h."""
    pairs = list(zip(case.data["g"], case.data["h"], strict=True))
    ids = {pair: f"id{number}" for number, pair in enumerate(dict.fromkeys(pairs))}
    variant = case.with_column("id", [ids[pair] for pair in pairs], ids.values())
    return same_fit(fitter, case, _replace_random_term(variant, _NESTED_TERM, "(1 | g) + (1 | id)"))


@pool_property(examples=EXAMPLE_COUNT, when=lambda case: case.has_autoregressive_residuals)
def gaps_in_time_count(fitter: Fitter, case: Case) -> Iterator[Comparison]:
    """Residuals that are k steps apart have the correlation ρᵏ, even if nobody was seen between.

    The variant has a pause of three steps before the last time but one.
    """
    t = case.column("t")
    variant = case.with_column("t", np.where(t >= np.floor(np.nanmax(t)) - 1, t + 3, t))
    fitter.require_interior(variant)
    return right_fit(fitter, case, variant)


@pool_property(
    examples=EXAMPLE_COUNT,
    when=lambda case: case.has_autoregressive_residuals and case.has_intercept,
)
def direction_of_time_is_free(fitter: Fitter, case: Case) -> Iterator[Comparison]:
    """t → 20 − t keeps every lag, and so ρ and the likelihood."""
    return same_fit(fitter, case, case.with_column("t", 20 - case.column("t")))
