"""Satterthwaite's and Kenward and Roger's degrees of freedom for the coefficients."""

from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.backends import get_field, require_field
from lmmcheck.oracle import InformationKind, WaldTest
from lmmcheck.validation.checks.reported_values import Convention, ReportedFit
from lmmcheck.validation.comparison import Comparison, FieldPath, NumericValues, SkippedField
from lmmcheck.validation.reference.reference_fit import NEARLY_ZERO, ReferenceFit, UndeterminedError

WaldTestFunction = Callable[[ReferenceFit, FloatArray], WaldTest]
# Each with the name of its convention. The usual one comes first.
WaldTestVariants = list[tuple[str, WaldTestFunction]]

_EXPECTED_DF = "Satterthwaite's df from the expected information"
_NONLINEAR = (
    "Kenward and Roger's adjustment with second derivatives of V depends on the program's own "
    "parameters, and this number is not that of the linear variant."
)


def _test_satterthwaite(
    information: InformationKind, fit: ReferenceFit, rows: FloatArray
) -> WaldTest:
    if information == "expected" and fit.method != "REML":
        raise UndeterminedError("The oracle has the expected information for REML alone.")
    return fit.test_satterthwaite(rows, information)


def _test_kenward_roger(
    information: InformationKind, fit: ReferenceFit, rows: FloatArray
) -> WaldTest:
    return fit.test_kenward_roger(rows, information)


SATTERTHWAITE_VARIANTS: WaldTestVariants = [
    ("", partial(_test_satterthwaite, "observed")),
    (_EXPECTED_DF, partial(_test_satterthwaite, "expected")),
]
_KENWARD_ROGER_VARIANTS: WaldTestVariants = [
    ("Kenward-Roger from the expected information", partial(_test_kenward_roger, "expected")),
    ("Kenward-Roger from the observed information", partial(_test_kenward_roger, "observed")),
]


def get_kenward_roger_variants(reported: ReportedFit) -> WaldTestVariants:
    """The usual one is pbkrtest's for independent residuals, and otherwise mmrm's."""
    if reported.solution.case.method != "REML":
        raise UndeterminedError("Kenward and Roger's adjustment is defined for REML alone.")
    return _KENWARD_ROGER_VARIANTS[:: -1 if reported.model.residual_term.correlation else 1]


def compare_with_variants(
    reported: ReportedFit,
    quantity: str,
    path: FieldPath,
    variants: WaldTestVariants,
    compute_expected: Callable[[WaldTestFunction, ReferenceFit], NumericValues],
    scale: float | None = None,
) -> Comparison | SkippedField:
    """The entry at `path` against the first of `variants` that it meets."""
    (_, usual), *others = variants
    fit, is_satterthwaite = reported.fit, variants is SATTERTHWAITE_VARIANTS
    # On a boundary, even one program is inconsistent in whether a zero variance counts.
    check_name = "satterthwaite_df" if is_satterthwaite and fit.is_interior else None
    compare = partial(
        reported.compare_field,
        quantity,
        path,
        partial(compute_expected, usual),
        scale=scale,
        conventions=[
            Convention(name, partial(compute_expected, test), check_name) for name, test in others
        ],
    )
    try:
        if (exact := compare()).get_max_discrepancy().status == "pass":
            return exact
        is_ml = is_satterthwaite and fit.method == "ML"
        if is_ml and _EXPECTED_DF in (reported.get_conventions("satterthwaite_df", "REML") or ()):
            return SkippedField(path, f"This follows another convention: {_EXPECTED_DF}.")
        # The expected information of a G is the same in any parameters, at a maximum or not.
        is_invariant = (
            variants[0] is _KENWARD_ROGER_VARIANTS[0]
            and exact.convention is None
            and reported.model.residual_term.strata is None
        )
        if not is_invariant and (_has_singular_g(fit) or not fit.is_residual_interior):
            reason = "But on this boundary the df depend on how a program writes its parameters."
            return SkippedField(path, f"{exact.get_max_discrepancy()} {reason}")
        return compare(extra_tolerance=reported.compute_curvature_tolerance())
    except UndeterminedError as error:
        return SkippedField(path, str(error))


def _has_singular_g(fit: ReferenceFit) -> bool:
    """An indefinite G is on no boundary but that of its variances, which are then known."""
    terms = zip(fit.relative_sds, fit.variances.random, strict=True)
    return not fit.is_indefinite and any(sd < 3 * NEARLY_ZERO and len(g) > 1 for sd, g in terms)


def skip_if_nonlinear(
    reported: ReportedFit, result: Comparison | SkippedField, path: FieldPath
) -> Comparison | SkippedField:
    """For an adjusted SE or F. No numbers can identify the variant with second derivatives of V,
    so the record has to say that it may be that one."""
    variant = str(get_field(reported.record, ("kenward_roger", "variant"))).lower().replace("-", "")
    is_nonlinear = "nonlinear" in variant or "second derivatives included" in variant
    if is_nonlinear and (
        isinstance(result, SkippedField) or result.get_max_discrepancy().status != "pass"
    ):
        return SkippedField(path, _NONLINEAR)
    return result


def _test_coefficients(test: WaldTestFunction, fit: ReferenceFit) -> list[WaldTest]:
    return [test(fit, row) for row in np.eye(len(fit.coef))]


def check_satterthwaite_df(reported: ReportedFit) -> Iterator[Comparison | SkippedField]:
    def compute_df(test: WaldTestFunction, fit: ReferenceFit) -> NumericValues:
        return reported.label_coefficients(
            result.den_df for result in _test_coefficients(test, fit)
        )

    path = ("satterthwaite_df",)
    require_field(reported.record, *path)
    yield compare_with_variants(
        reported, "Satterthwaite's df", path, SATTERTHWAITE_VARIANTS, compute_df
    )


def check_kenward_roger(reported: ReportedFit) -> Iterator[Comparison | SkippedField]:
    require_field(reported.record, "kenward_roger")
    variants, test_coefficients = get_kenward_roger_variants(reported), cache(_test_coefficients)

    def compute_column(field: str, test: WaldTestFunction, fit: ReferenceFit) -> NumericValues:
        results = test_coefficients(test, fit)
        return reported.label_coefficients(r.den_df if field == "df" else r.se[0] for r in results)

    for field, quantity in {"df": "Kenward-Roger's df", "se": "Kenward-Roger's SE"}.items():
        if get_field(reported.record, path := ("kenward_roger", field)) is not None:
            compute_expected = partial(compute_column, field)
            result = compare_with_variants(reported, quantity, path, variants, compute_expected)
            yield skip_if_nonlinear(reported, result, path) if field == "se" else result
