"""The registry of the quantities of a fit, with those of its coefficients and its likelihood.

Without its optional arguments, a quantity returns all of its values.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np

from lmmcheck.errors import InputError
from lmmcheck.language import Node, calls_any, format_expression
from lmmcheck.model import ContrastWeights, build_contrast_weights, get_unit_groupings
from lmmcheck.teaching.claim_files.fits import ClaimFit
from lmmcheck.teaching.errors import NoEstimateError, UndecidedError
from lmmcheck.teaching.quantities.arguments import (
    CallArguments,
    get_label,
    resolve_name,
    resolve_term,
)
from lmmcheck.teaching.quantities.covariance_quantities import (
    compute_icc,
    get_blups,
    get_g_entries,
    get_rho,
    get_sigma,
    get_variance,
)
from lmmcheck.teaching.quantities.named_values import ZERO_TOLERANCE, NamedValues, QuantityValues
from lmmcheck.teaching.quantities.row_quantities import (
    compute_matrix_entries,
    compute_r_squared,
    compute_row_values,
)


def _get_test_values(fit: ClaimFit, arguments: CallArguments, field: str) -> QuantityValues:
    _, *nodes = arguments.bind_parameters("fit", "coefficient", required_count=1)
    targets = [_resolve_target(fit, nodes[0])] if nodes else list(fit.get_field("coef"))
    values = np.array([fit.get_test_field(target, field) for target in targets])
    if field == "t":
        values[np.abs(values) < ZERO_TOLERANCE] = 0
    elif field == "estimate":
        with suppress(UndecidedError):  # A backend need not report an SE.
            ses = np.array([fit.get_test_field(target, "se") for target in targets])
            values[np.abs(values) < ZERO_TOLERANCE * ses] = 0
    return values if nodes else NamedValues(values, list(fit.get_field("coef")))


def _resolve_target(fit: ClaimFit, node: Node) -> str | ContrastWeights:
    """Return the name of a coefficient, or the weights of a contrast."""
    if get_label(node) not in fit.model.names and calls_any(node, ("mean", "slope")):
        return build_contrast_weights(format_expression(node), fit.coding)
    name = resolve_term("coefficient", node, fit.model.names)
    if name not in fit.get_field("coef"):
        raise NoEstimateError(f"{name} is a combination of earlier columns, so it has no estimate.")
    return name


def _get_criterion(fit: ClaimFit, arguments: CallArguments, field: str, factor: int = 1) -> float:
    arguments.bind_parameters("fit")
    if not fit.entry.spec.groups and "method" not in fit.entry.model_fields_set:
        raise InputError(
            f'{arguments.call_text} depends on the fit\'s method. Set method = "ML" to match lm(), '
            'or method = "REML" to match gls().'
        )
    return factor * float(fit.with_method(fit.entry.method).get_field(field))


def _get_record_field(fit: ClaimFit, arguments: CallArguments, field: str) -> float:
    arguments.bind_parameters("fit")
    return float(fit.get_field(field))


def _count_rows(fit: ClaimFit, arguments: CallArguments) -> int:
    arguments.bind_parameters("fit")
    return len(fit.coding.row_indices)


def _count_units(fit: ClaimFit, arguments: CallArguments) -> int:
    _, group = arguments.bind_parameters("fit", "group")
    groupings = get_unit_groupings(fit.model)
    return len(groupings[resolve_name("grouping factor", group, groupings)].levels)


COEFFICIENT_QUANTITIES = ("coef", "se", "df", "t", "p", "lower", "upper")
FIT_QUANTITIES: dict[str, Callable[[ClaimFit, CallArguments], QuantityValues]] = {
    "coef": partial(_get_test_values, field="estimate"),
    **{name: partial(_get_test_values, field=name) for name in COEFFICIENT_QUANTITIES[1:]},
    "variance": get_variance,
    "sd": lambda fit, arguments: np.sqrt(get_variance(fit, arguments)),
    "sigma": get_sigma,
    "rho": get_rho,
    "icc": compute_icc,
    "G": get_g_entries,
    "correlation": partial(get_g_entries, as_correlation=True),
    "blup": get_blups,
    "R": partial(compute_matrix_entries, name="R"),
    "V": partial(compute_matrix_entries, name="V"),
    "residual_covariance": partial(compute_matrix_entries, name="residual_covariance"),
    "residual": partial(compute_row_values, name="residual"),
    "fitted": partial(compute_row_values, name="fitted"),
    "predicted": partial(compute_row_values, name="predicted"),
    "r_squared": compute_r_squared,
    **{name: partial(_get_criterion, field=name) for name in ("loglik", "aic", "bic")},
    "deviance": partial(_get_criterion, field="loglik", factor=-2),
    "singular": partial(_get_record_field, field="singular"),
    "parameters": partial(_get_record_field, field="n_params"),
    "rows": _count_rows,
    "units": _count_units,
}


def get_quantity_accuracy(function: str, fit: ClaimFit) -> float:
    """Return the relative error. A likelihood is flat at its maximum, so its error is smaller."""
    if function in ("parameters", "rows", "units", "singular", "lrt_df"):
        return 0.0
    return fit.accuracy * (1e-3 if function in ("loglik", "deviance", "aic", "bic") else 1)
