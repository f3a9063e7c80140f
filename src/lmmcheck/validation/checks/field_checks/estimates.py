"""A fit's variances, likelihood, coefficients and predictions, recomputed."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.backends import MalformedValueError, MissingFieldError, get_field, require_field
from lmmcheck.errors import InputError
from lmmcheck.model import (
    build_blup_record,
    build_random_record,
    build_residual_record,
    find_unestimated_pairs,
    group_term_indices,
)
from lmmcheck.validation.checks.reported_values import Convention, ReportedFit
from lmmcheck.validation.comparison import Comparison, NumericValues, SkippedField, Tolerance
from lmmcheck.validation.reference.reference_fit import ReferenceFit

FREQUENCY_WEIGHTS = "weights are frequencies"
_EXCERPT_LEVEL_COUNT = 5
# With `Tolerance.ESTIMATE`, a variance passes within 0.1 SE of the optimum and fails beyond 0.5.
_SCALE_IN_SES = 10


def _compute_max_scales(reported: ReportedFit) -> list[FloatArray]:
    """Limits on the scale of each typed variance: an array for each term, then the residual's.

    The total variance alone would hide any error in a small variance that is well estimated.
    """
    fit = reported.fit
    if reported.optimum and reported.rounding is not None and not fit.is_indefinite:
        with suppress(InputError):  # The information of a long series exceeds the memory.
            ses = reported.solution.compute_variance_ses(fit.variances)
            return [np.where(se > 0, _SCALE_IN_SES * se, np.inf) for se in ses]
    return [np.full(len(part), np.inf) for part in (*fit.variances.random, fit.variances.residual)]


def check_variances(reported: ReportedFit) -> Iterator[Comparison | SkippedField]:
    """The variances form a covariance of the model's shape, and redundant fields agree."""
    fit, model, record = reported.fit, reported.model, reported.record

    def get_g_matrix(group: str, order: list[int], fit: ReferenceFit) -> FloatArray:
        return np.asarray(
            build_random_record(model, fit.variances)[group]["cov"][np.ix_(order, order)]
        )

    def get_residual_parameter(key: str, fit: ReferenceFit) -> NumericValues:
        numbers: NumericValues = build_residual_record(model, fit.variances)[key]
        return numbers

    if not model.random_terms and record.get("random"):
        raise MalformedValueError("`random` is not empty, and the model has no random effects.")
    *term_limits, residual_limits = _compute_max_scales(reported)
    for group, entry in build_random_record(model, fit.variances).items():
        if get_field(record, ("random", group, "cov")) is None:
            continue
        reported_terms = get_field(record, ("random", group, "terms")) or entry["terms"]
        order = [entry["terms"].index(name) for name in np.atleast_1d(reported_terms).tolist()]
        sds = np.sqrt(np.abs(entry["cov"].diagonal()))
        limits = np.concatenate([term_limits[index] for index in group_term_indices(model)[group]])
        effect_scales = np.maximum(fit.compute_effect_scales(group), sds)
        effect_scales = np.minimum(effect_scales, np.sqrt(limits))[order]
        yield reported.compare_field(
            f"G of {group}",
            ("random", group, "cov"),
            partial(get_g_matrix, group, order),
            scale=np.outer(effect_scales, effect_scales),
        )
    max_residual_variance = float(fit.variances.residual.max())
    residual_scale = (
        max(max_residual_variance, fit.total_variance)
        if reported.optimum
        else max_residual_variance
    )
    residual_scale = min(residual_scale, float(residual_limits.max()))
    if record.get("sigma2") is not None:
        yield reported.compare_field(
            "σ²", ("sigma2",), lambda fit: fit.variances.residual[0], scale=residual_scale
        )
    structure = model.residual_term.structure
    scales = dict.fromkeys(structure.parameter_names, 1.0)
    for key, scale in {**scales, "variances": residual_scale, "sd_ratio": None}.items():
        path = ("residual_params", key)
        if (
            key in build_residual_record(model, fit.variances)
            and get_field(record, path) is not None
        ):
            yield reported.compare_field(
                f"The residuals' {key}", path, partial(get_residual_parameter, key), scale=scale
            )
    if structure.is_unstructured and get_field(record, ("residual_params", "cov")) is not None:
        yield from _compare_residual_covariance(reported, residual_scale)


def _compare_residual_covariance(
    reported: ReportedFit, scale: float
) -> Iterator[Comparison | SkippedField]:
    """In the record's order of levels, less any that have no rows."""
    levels = list(build_residual_record(reported.model, reported.fit.variances)["levels"])
    reported_levels = list(get_field(reported.record, ("residual_params", "levels")) or levels)
    if not set(levels) <= set(reported_levels):
        raise MalformedValueError(
            f"The residual covariance is for {reported_levels}, not {levels}."
        )
    indices = [reported_levels.index(level) for level in levels]

    path, is_unestimated = (
        ("residual_params", "cov"),
        find_unestimated_pairs(reported.model.residual_term),
    )

    def pick_entries(record: object) -> FloatArray | None:
        if (cov := get_field(record, path)) is None:
            return None
        return np.where(is_unestimated, 0, np.asarray(cov, dtype=float)[np.ix_(indices, indices)])

    yield reported.compare_field(
        "The residual covariance",
        path,
        lambda fit: np.where(
            is_unestimated, 0, build_residual_record(reported.model, fit.variances)["cov"]
        ),
        select_values=pick_entries,
        scale=scale,
    )
    for row, column in np.argwhere(is_unestimated):
        entry = (*path, str(indices[row]), str(indices[column]))
        yield SkippedField(
            entry, "No group has both times, so the likelihood does not depend on it."
        )


def check_loglik(reported: ReportedFit) -> Iterator[Comparison]:
    def with_frequencies(fit: ReferenceFit) -> float:
        """Each row's density is raised to the power w, instead of having the variance σ²/w."""
        w, sigma2 = fit.data.weights, fit.variances.residual[fit.data.stratum]
        return fit.loglik + float(np.sum((1 - w) * np.log(2 * np.pi * sigma2) - np.log(w)) / 2)

    yield reported.compare_field(
        "The log-likelihood",
        ("loglik",),
        lambda fit: fit.loglik,
        scale=1.0,
        conventions=[Convention(FREQUENCY_WEIGHTS, with_frequencies)],
        tolerance=Tolerance.LOGLIK,
    )


def check_coefficients(reported: ReportedFit) -> Iterator[Comparison]:
    yield reported.compare_field(
        "The coefficient",
        ("coef",),
        lambda fit: reported.label_coefficients(fit.coef),
        # A coefficient that is huge beside its SE has only so many digits.
        scale=reported.label_coefficients(
            np.sqrt(reported.fit.vcov.diagonal()) + 1e-10 * np.abs(reported.fit.coef)
        ),
        tolerance=Tolerance.COEFFICIENT,
    )


def check_blups(reported: ReportedFit) -> Iterator[Comparison]:
    """By label. A level that has no row may be listed, and is then predicted by zero."""
    reported_blups, model = require_field(reported.record, "blups"), reported.model
    if not reported_blups:
        raise MissingFieldError("blups")
    is_typed = reported.rounding is not None

    def predict_effects(
        group: str, name: str, labels: list[str], fit: ReferenceFit
    ) -> NumericValues:
        levels = build_blup_record(model, fit.blups)[group]
        return {label: levels[label][name] if label in levels else 0.0 for label in labels}

    def read_effects(group: str, name: str, record: object) -> NumericValues:
        levels = get_field(record, ("blups", group)) or {}
        values = {label: get_field(levels, (label, name)) for label in levels}
        return {label: value for label, value in values.items() if value is not None}

    for group, levels in build_blup_record(model, reported.fit.blups).items():
        if (reported_levels := get_field(reported_blups, (group,))) is None:
            if is_typed:
                continue
            raise MalformedValueError(
                f"`blups` has the groups {list(reported_blups)}, and lacks {group!r}."
            )
        is_excerpt = is_typed or set(reported_levels) == set(list(levels)[:_EXCERPT_LEVEL_COUNT])
        labels = list(reported_levels if is_excerpt else dict.fromkeys([*levels, *reported_levels]))
        floors = reported.fit.compute_effect_scales(group) * (1 if reported.optimum else 1e-3)
        for name, floor in zip(next(iter(levels.values())), floors, strict=True):
            if is_typed and not read_effects(group, name, reported.record):
                continue
            comparison = reported.compare_field(
                f"The BLUP of {name} in {group}",
                ("blups", group),
                partial(predict_effects, group, name, labels),
                select_values=partial(read_effects, group, name),
                scale=floor + max(abs(effects[name]) for effects in levels.values()),
            )
            yield replace(comparison, fields=tuple((*path, name) for path in comparison.fields))
