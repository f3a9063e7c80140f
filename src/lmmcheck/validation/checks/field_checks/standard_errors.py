"""Standard errors and the covariance of the coefficients, under each definition in use."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.backends import MissingFieldError, require_field, to_float_array
from lmmcheck.validation.checks.field_checks.counts import count_dimensions
from lmmcheck.validation.checks.reported_values import Convention, ReportedFit
from lmmcheck.validation.comparison import Comparison, NumericValues, Tolerance
from lmmcheck.validation.reference.reference_fit import ReferenceFit, UndeterminedError

JOINT_INFORMATION_SES = "SEs from the joint observed information"
_MAX_PREDICTED_DECREASE = 1e-6  # the fall in deviance that a Newton step promises
INFLATED_ML_SES = "ML SEs multiplied by √(n/(n − p))"


def check_standard_errors(reported: ReportedFit) -> Iterator[Comparison]:
    yield _compare_with_definitions(reported, "se")


def check_vcov(reported: ReportedFit) -> Iterator[Comparison]:
    yield _compare_with_definitions(reported, "vcov")


def _compute_inflated_vcov(fit: ReferenceFit) -> FloatArray:
    n, p, _ = count_dimensions(fit)
    return fit.vcov * n / (n - p)


def _compare_with_definitions(reported: ReportedFit, field: str) -> Comparison:
    names, observed = reported.model.names, require_field(reported.record, field)
    order = [names.index(name) for name in reported.record["coef"] if name in names]
    errors, reported_indices = np.sqrt(reported.fit.vcov.diagonal()), np.ix_(order, order)
    # Where some coefficients are aliased or not typed, nothing says which rows `vcov` has.
    is_partial = not len(order) == len(names) == len(reported.record["coef"])
    if not names or (
        field == "vcov" and is_partial and len(to_float_array(field, observed)) != len(order)
    ):
        raise MissingFieldError(field)

    def select_field_values(matrix: FloatArray) -> NumericValues:
        return (
            reported.label_coefficients(np.sqrt(matrix.diagonal()))
            if field == "se"
            else matrix[reported_indices]
        )

    quantity = "The SE" if field == "se" else "vcov"
    # The relative error of a variance is twice that of its SE.
    scale = (
        reported.label_coefficients(errors)
        if field == "se"
        else 2 * np.outer(errors, errors)[reported_indices]
    )
    inflated = Convention(
        INFLATED_ML_SES, lambda fit: select_field_values(_compute_inflated_vcov(fit))
    )
    compare = partial(reported.compare_field, quantity, (field,), scale=scale)
    standard = compare(lambda fit: select_field_values(fit.vcov))
    is_ml = reported.solution.case.method == "ML"
    if (
        standard.get_max_discrepancy().status != "pass"
        and is_ml
        and reported.can_follow(field, INFLATED_ML_SES)
    ):
        standard = compare(lambda fit: select_field_values(fit.vcov), conventions=[inflated])
    if standard.get_max_discrepancy().status == "pass" or not reported.can_follow(
        field, JOINT_INFORMATION_SES
    ):
        return standard
    fit = reported.fit
    joint = compare(lambda fit: select_field_values(fit.compute_joint_vcov()))
    if min(fit.relative_sds, default=1) < 0.03 or not fit.is_residual_interior:
        if joint.get_max_discrepancy().status == "pass":
            return replace(joint, convention=JOINT_INFORMATION_SES)
        raise UndeterminedError(
            f"{standard.get_max_discrepancy()} That may be a convention, {JOINT_INFORMATION_SES}, "
            "which beside a boundary depends on how the program writes its parameters."
        )
    if joint.get_max_discrepancy().status != "pass":
        # Only what the joint information adds to Φ depends on the parameters.
        relative_increase = float(
            np.max(np.abs(fit.compute_joint_vcov().diagonal() / errors**2 - 1))
        )
        extra_tolerance = reported.compute_curvature_tolerance() * (relative_increase + 0.01)
        joint = compare(
            lambda fit: select_field_values(fit.compute_joint_vcov()),
            extra_tolerance=extra_tolerance,
        )
    if reported.get_conventions(field, reported.solution.case.method):
        is_at_maximum = (
            fit.predicted_decrease < _MAX_PREDICTED_DECREASE
            and reported.solution.has_interior_maximum
        )
        if joint.get_max_discrepancy().status != "pass" and not is_at_maximum:
            raise UndeterminedError(
                f"Short of a peak, {JOINT_INFORMATION_SES} depend on the program's parameters."
            )
        # A program that is known to invert a Hessian may have taken it numerically.
        joint = replace(joint, tolerance=replace(joint.limits, fails=Tolerance.ESTIMATE.fails))
    is_nearer = joint.get_max_discrepancy().error < standard.get_max_discrepancy().error
    return replace(joint, convention=JOINT_INFORMATION_SES) if is_nearer else standard
