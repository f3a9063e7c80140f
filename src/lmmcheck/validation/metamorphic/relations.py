"""What theory says of the fit of a changed case, given the fit of the original.

Only checks that pass on the original are applied to the variant, so a failure here is caused by
the transformation.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from lmmcheck.array_types import IntArray
from lmmcheck.backends import Case, MissingFieldError
from lmmcheck.validation.checks.field_checks.estimates import FREQUENCY_WEIGHTS
from lmmcheck.validation.checks.fit_checker import (
    CHECK_DEPENDENCIES,
    CHECK_NAMES,
    RECOMPUTED_CHECKS,
    FitChecker,
)
from lmmcheck.validation.comparison import Comparison
from lmmcheck.validation.fitter import Fitter, build_skip_error
from lmmcheck.validation.metamorphic.reparameterization import Reparameterization
from lmmcheck.validation.reference.reference_fit import UndeterminedError

_PREREQUISITE_CHECKS = ("names", "variances", "loglik", "coef", "optimum")


def right_fit(
    fitter: Fitter, case: Case, variant: Case, *, only: Sequence[str] = CHECK_NAMES
) -> Iterator[Comparison]:
    """Compare the fit of a variant that is a different model with the oracle.

    Parameters
    ----------
    fitter : Fitter
        The backend under test.
    case, variant : Case
        The original case and its transformation. Checks that fail on `case` are not repeated.
    only : sequence of str, optional
        The names of the checks to run. By default, all.

    Yields
    ------
    Comparison
        Each checked field of the variant's fit against the oracle's value.
    """
    solution = fitter.get_reference_solution(variant)
    if not (solution.proposed_maximum or solution.searched_maximum):
        raise build_skip_error("The likelihood of the changed case has no maximum.")
    _, changed = _fit_case_pair(fitter, case, variant)
    yield from _compare_with_oracle(fitter, changed, only)


def same_fit(
    fitter: Fitter,
    case: Case,
    variant: Case,
    *,
    scale: float = 1.0,
    rows: Sequence[int] | IntArray | None = None,
) -> Iterator[Comparison]:
    """Compare the fits of two parameterisations of one model.

    The variant has y' = scale·y + Xb, X' = XT, Z' = ZS and w' = c·w. The values of b, T, S and c
    and the matching of groups are inferred from the two cases.

    Parameters
    ----------
    fitter : Fitter
        The backend under test.
    case, variant : Case
        The original case and its transformation. Checks that fail on `case` are not repeated.
    scale : float, default 1
        The factor by which the response was multiplied.
    rows : sequence of int, optional
        For each row of `variant`, its index in `case`, if the order differs.

    Yields
    ------
    Comparison
        Each field of the variant's fit against the transformed original, then against the oracle.
    """
    original, changed = _fit_case_pair(fitter, case, variant)
    order = np.arange(len(original.submitted.model.y[0]))
    if rows is not None:
        order = np.searchsorted(
            case.build_coding().row_indices, np.asarray(rows)[variant.build_coding().row_indices]
        )
    if changed.get_verdict("names").status == "pass":
        for check_name, compare_check in (
            Reparameterization(original, changed, scale, order).get_comparisons_by_check().items()
        ):
            is_undetermined = original.is_undetermined(check_name) or changed.is_undetermined(
                check_name
            )
            if check_name not in fitter.excluded_field_checks and not is_undetermined:
                with suppress(MissingFieldError):
                    yield from list(compare_check())
    yield from _compare_with_oracle(fitter, changed, ("names", *RECOMPUTED_CHECKS))


def _fit_case_pair(fitter: Fitter, case: Case, variant: Case) -> tuple[FitChecker, FitChecker]:
    original = fitter.get_baseline_checker(case)
    if original.has_frequency_weights:
        raise build_skip_error(f"Another convention: {FREQUENCY_WEIGHTS}.", (FREQUENCY_WEIGHTS,))
    has_variances = original.get_verdict("variances").status != "skip"
    prerequisites = _PREREQUISITE_CHECKS if has_variances else ("names", "estimates")
    if any(original.get_verdict(check_name).status == "fail" for check_name in prerequisites):
        raise build_skip_error("The fit is wrong before the case is changed.")
    fitter.excluded_field_checks |= {
        a for a in RECOMPUTED_CHECKS if original.get_verdict(a).status in ("imprecise", "fail")
    }
    fitter.excluded_field_checks |= {
        a
        for a, sources in CHECK_DEPENDENCIES.items()
        if fitter.excluded_field_checks.intersection(sources)
    }
    changed = fitter.get_fit_checker(variant)
    if changed.has_frequency_weights:
        raise build_skip_error(f"Another convention: {FREQUENCY_WEIGHTS}.", (FREQUENCY_WEIGHTS,))
    return original, changed


def _compare_with_oracle(
    fitter: Fitter, checker: FitChecker, check_names: Sequence[str]
) -> Iterator[Comparison]:
    comparisons: list[Comparison] = []
    for check_name in check_names:
        if check_name not in fitter.excluded_field_checks:
            with suppress(MissingFieldError, UndeterminedError):
                comparisons += fitter.run_field_check(checker, check_name)
    if not comparisons:
        raise build_skip_error(
            f"The program reports no {', '.join(check_names)} that can be judged."
        )
    yield from comparisons
