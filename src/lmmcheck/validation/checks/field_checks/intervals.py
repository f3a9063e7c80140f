"""Confidence intervals, under each construction in use."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import ndtri, stdtrit

from lmmcheck.array_types import FloatArray
from lmmcheck.backends import MissingFieldError, fit_model_matrices, get_field, to_float_array
from lmmcheck.oracle import InformationKind
from lmmcheck.validation.checks.containment_df import compute_containment_df
from lmmcheck.validation.checks.field_checks.counts import count_dimensions
from lmmcheck.validation.checks.reported_values import Convention, ReportedFit
from lmmcheck.validation.comparison import Comparison, NumericValues, Tolerance
from lmmcheck.validation.reference.reference_fit import ReferenceFit, UndeterminedError

_NORMAL_QUANTILE = "intervals from the normal quantile"
_CONTAINMENT_DF = "intervals with whole df, as by containment"
_ANY_INTEGER_DF = "intervals with whole df, by a rule other than nlme's containment"
_DEFAULT_ALPHA = 0.05
_MIN_DF = 0.05  # at which the 97.5% quantile is 1e25
_SIDES = np.array([-1.0, 1.0])
# Integer df from 30 up give quantiles only 0.001 apart, so a looser match would accept any width.
_INTEGER_DF_TOLERANCE = Tolerance(1e-6, 1e-6)
_PROFILE_TOLERANCE = Tolerance(2e-3, 2e-3)  # programs interpolate a profile


def _get_coefficient_limits(record: object) -> Any:
    return get_field(record, ("intervals", "coef"))


def _get_alpha(reported: ReportedFit) -> float:
    """A program may ignore the requested alpha. It then reports its own, or uses 0.05."""
    return float(get_field(reported.record, ("intervals", "alpha")) or _DEFAULT_ALPHA)


def check_intervals(reported: ReportedFit) -> Iterator[Comparison]:
    yield from _check_variance_intervals(reported)
    if _get_coefficient_limits(reported.record) and reported.model.names:
        yield _compare_coefficient_intervals(reported)


def _compare_coefficient_intervals(reported: ReportedFit) -> Comparison:
    record, names = reported.record, reported.model.names
    limits = _get_coefficient_limits(record)
    degrees = to_float_array(
        "satterthwaite_df", list((record.get("satterthwaite_df") or {}).values())
    )
    if ((degrees > 0) & (degrees < _MIN_DF)).any():
        raise UndeterminedError("With so few df, a t quantile is beyond what libraries agree on.")
    has_alpha = get_field(record, ("intervals", "alpha")) is not None
    alphas = [_get_alpha(reported)] + [reported.solution.case.alpha] * (not has_alpha)

    observed_limits = to_float_array(
        "An interval", [limits.get(name, [np.nan] * 2) for name in names]
    )
    widths = np.ptp(observed_limits, axis=-1)

    def read_reported_values(*path: str) -> FloatArray:
        values = get_field(record, path)
        if not isinstance(values, Mapping) or any(values.get(name) is None for name in names):
            raise MissingFieldError(".".join(path))
        return to_float_array(".".join(path), [values[name] for name in names])

    def compute_wald_limits(
        alpha: float,
        se: Callable[[ReferenceFit], Any],
        df: Callable[[ReferenceFit], Any],
        fit: ReferenceFit,
    ) -> NumericValues:
        half_width = se(fit) * stdtrit(df(fit), 1 - alpha / 2)
        return reported.label_coefficients(fit.coef[:, None] + half_width[:, None] * _SIDES)

    def compute_model_se(fit: ReferenceFit) -> FloatArray:
        return np.sqrt(fit.vcov.diagonal())

    def compute_satterthwaite_df(fit: ReferenceFit) -> list[float]:
        return [fit.test_satterthwaite(row, "observed").den_df for row in np.eye(len(names))]

    def find_nearest_integer_df(
        alpha: float, se: Callable[[ReferenceFit], Any], fit: ReferenceFit
    ) -> FloatArray:
        quantiles = widths / 2 / se(fit)
        table = stdtrit(np.arange(1, len(fit.data.y) + 1), 1 - alpha / 2)
        return np.asarray(1.0 + np.abs(table - quantiles[:, None]).argmin(axis=1))

    conventions = []
    for alpha in dict.fromkeys(alphas):
        for se in (compute_model_se, lambda _: read_reported_values("se")):
            with_df = partial(compute_wald_limits, alpha, se)
            conventions += [
                # The program's own df have a separate check, so that one defect is reported once.
                Convention(
                    "", partial(with_df, lambda _: read_reported_values("satterthwaite_df"))
                ),
                Convention(_NORMAL_QUANTILE, partial(with_df, lambda _: np.inf)),
                Convention(
                    "intervals with the residual df",
                    partial(
                        with_df, lambda fit: count_dimensions(fit)[0] - count_dimensions(fit)[1]
                    ),
                ),
                Convention(
                    _CONTAINMENT_DF,
                    partial(with_df, lambda fit: compute_containment_df(fit.data)),
                    tolerance=_INTEGER_DF_TOLERANCE,
                ),
                Convention(
                    _ANY_INTEGER_DF,
                    partial(with_df, partial(find_nearest_integer_df, alpha, se)),
                    tolerance=_INTEGER_DF_TOLERANCE,
                ),
            ]
        adjusted = (
            lambda _: read_reported_values("kenward_roger", "se"),
            lambda _: read_reported_values("kenward_roger", "df"),
        )
        conventions.append(
            Convention("Kenward-Roger intervals", partial(compute_wald_limits, alpha, *adjusted))
        )
    if reported.solution.case.method == "REML":
        conventions.append(
            Convention("Kenward-Roger intervals", partial(_compute_kenward_roger_limits, reported))
        )
    conventions.append(
        Convention(
            "profile-likelihood intervals",
            partial(_compute_profile_limits, reported),
            tolerance=_PROFILE_TOLERANCE,
        )
    )
    if reported.fit.is_interior:
        conventions = [replace(c, check_name="intervals") if c.name else c for c in conventions]
    # With very few df an interval is far wider than the normal one, and is rounded at that size.
    half_widths = np.fmax(compute_model_se(reported.fit) * ndtri(1 - alphas[0] / 2), widths / 2)
    compare = partial(
        reported.compare_field,
        "The confidence limit",
        ("intervals", "coef"),
        partial(compute_wald_limits, alphas[0], compute_model_se, compute_satterthwaite_df),
        scale=reported.label_coefficients(
            np.outer(half_widths + 1e-10 * abs(reported.fit.coef), [1, 1])
        ),
        conventions=conventions,
    )
    exact = compare()
    if exact.convention == _ANY_INTEGER_DF and reported.rounding is not None:
        raise UndeterminedError("Some whole df give these rounded limits, but no known rule does.")
    if exact.get_max_discrepancy().status == "pass" or record.get("satterthwaite_df"):
        return exact
    if not reported.solution.has_interior_maximum:
        raise UndeterminedError("On a boundary, the df behind an interval depend on the program.")
    return compare(extra_tolerance=reported.compute_curvature_tolerance())


def _compute_kenward_roger_limits(reported: ReportedFit, fit: ReferenceFit) -> NumericValues:
    information: InformationKind = "observed" if reported.model.residual_term.group else "expected"
    limits = {}
    for name, row in zip(reported.model.names, np.eye(len(fit.coef)), strict=True):
        test = fit.test_kenward_roger(row, information)
        half_width = test.se * stdtrit(test.den_df, 1 - _get_alpha(reported) / 2)
        limits[name] = test.estimate + half_width * _SIDES
    return limits


def _compute_profile_limits(reported: ReportedFit, _: ReferenceFit) -> NumericValues:
    """The reported limits, each moved to where the ML deviance would be z² above its least.

    The root of that rise is nearly linear in the coefficient, so one secant step is enough.
    """
    model, reported_limits = reported.model, _get_coefficient_limits(reported.record)
    best, z = fit_model_matrices(model, "ML"), ndtri(1 - _get_alpha(reported) / 2)
    limits = {}
    for j, name in enumerate(model.names):
        observed_limits = to_float_array("An interval", reported_limits.get(name, [np.nan] * 2))
        if observed_limits.shape != (2,) or not np.isfinite(observed_limits).all():
            raise MissingFieldError("intervals")
        restricted_model = replace(
            model,
            y=model.y - observed_limits[:, None] * model.x[0, j],
            x=np.delete(model.x, j, axis=1),
            names=model.names[:j] + model.names[j + 1 :],
        )
        roots = np.sqrt(
            np.abs(2 * (best.loglik - fit_model_matrices(restricted_model, "ML").loglik))
        )
        limits[name] = (
            best.coef[0, j] + _SIDES * np.abs(observed_limits - best.coef[0, j]) * z / roots
        )
    return limits


def _check_variance_intervals(reported: ReportedFit) -> Iterator[Comparison]:
    """Constructions vary between programs, but every interval contains its estimate."""
    if reported.optimum or reported.rounding is not None:
        return
    record, variances = reported.record, reported.fit.variances
    estimates: dict[tuple[str, ...], float] = {("sigma2",): variances.residual[0]}
    structure = reported.model.residual_term.structure
    for name, value in structure.get_named_parameters(variances.correlation).items():
        estimates["residual_params", name] = value
    for term, g in zip(reported.model.random_terms, variances.random, strict=True):
        for name, variance in zip(term.names, g.diagonal(), strict=True):
            estimates["random", term.group.name, "variances", name] = variance
    for path, estimate in estimates.items():
        if (reported_limits := get_field(record, ("intervals", *path))) is None:
            continue
        ends = to_float_array("An interval", reported_limits)
        if ends.shape == (2,) and not np.isnan(ends).any():
            is_correlation = path[0] == "residual_params"
            yield Comparison(
                f"The point of the interval for {' '.join(path)} that is nearest its estimate",
                observed=min(max(estimate, ends[0]), ends[1]),
                expected=estimate,
                scale=1.0 if is_correlation else estimate + 1e-3 * variances.residual.max(),
                tolerance=Tolerance.RECOMPUTED,
            )
