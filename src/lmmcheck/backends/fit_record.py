"""The engine's fit record, in groups of fields that can be computed separately."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import asdict

import numpy as np

from lmmcheck import __version__
from lmmcheck.array_types import FloatArray
from lmmcheck.backends.estimation import Estimation, TTestResult
from lmmcheck.data import Factor, build_label_warnings, build_spacing_warning, order_visits
from lmmcheck.engine import compute_variance_intervals
from lmmcheck.language import TimeScale, format_expression
from lmmcheck.model import (
    DfMethod,
    Grouping,
    RecordFields,
    build_blup_record,
    build_icc_record,
    build_interval_record,
    build_missing_id_warnings,
    build_random_record,
    build_residual_record,
    build_type3_hypotheses,
    get_replicate_variances,
    is_constant_within,
    list_unestimated_pairs,
)
from lmmcheck.size_limits import MAX_KENWARD_ROGER_SERIES_LENGTH

_MAX_WARNING_PAIR_COUNT = 10


def build_model_fields(estimation: Estimation) -> RecordFields:
    """Return the fields that describe the model, the rows used and the status of the fit."""
    spec, variables = estimation.coding.spec, estimation.coding.variables
    residual = estimation.model.residual_term
    groups = [term.group for term in estimation.model.random_terms] + [residual.group]
    structure = {
        "correlation": residual.correlation,
        "group": residual.group and residual.group.name,
        "time": spec.residual and spec.residual.time and format_expression(spec.residual.time),
        "variance_by": residual.strata and residual.strata.name,
    }
    complete_row_count = int(variables.is_complete.sum())
    return {
        "version": f"lmmcheck {__version__}",
        "formula": spec.formula.text,
        "method": estimation.method,
        "weights": spec.weights,
        "residual": structure if any(structure.values()) else None,
        "time_levels": _get_time_levels(estimation),
        "converged": estimation.converged,
        "singular": estimation.is_singular,
        "warnings": list(generate_fit_warnings(estimation)),
        "n_obs": estimation.n_obs,
        "dropped": {
            "incomplete": variables.source.row_count - complete_row_count,
            "zero_weight": complete_row_count - estimation.n_obs,
        },
        "n_groups": {group.name: len(group.levels) for group in groups if group},
        "aliased": _list_aliased_names(estimation),
        **estimation.compute_information_criteria(),
    }


def build_estimate_fields(estimation: Estimation) -> RecordFields:
    model, batch, variances = estimation.model, estimation.batch, estimation.variances
    return {
        "coef": dict(zip(model.names, batch.coef[0].tolist(), strict=True)),
        "se": dict(zip(model.names, np.sqrt(np.diag(batch.vcov[0])).tolist(), strict=True)),
        "vcov": batch.vcov[0],
        "sigma2": float(variances.residual[0]),
        "random": build_random_record(model, variances),
        "residual_params": build_residual_record(model, variances),
        "icc": build_icc_record(estimation.coding, variances),
    }


def build_t_test_fields(estimation: Estimation, df_method: DfMethod, alpha: float) -> RecordFields:
    tests = estimation.test_coefficients(df_method, alpha)
    lower, upper = (
        get_replicate_variances(limits, 0)
        for limits in compute_variance_intervals(estimation.batch, alpha)
    )
    return {
        "df_method": df_method,
        "t_tests": {name: asdict(test) for name, test in tests.items()},
        "intervals": {
            "alpha": alpha,
            "coef": {name: [test.lower, test.upper] for name, test in tests.items()},
            **build_interval_record(estimation.model, lower, upper),
        },
    }


def build_optional_fields(
    estimation: Estimation,
    df_method: DfMethod,
    alpha: float,
    requested_fields: Collection[str],
    hypotheses: Mapping[str, FloatArray] | None = None,
) -> RecordFields:
    """Return `requested_fields`, except `intervals`, which `build_t_test_fields` builds."""
    includes_kenward_roger = estimation.method == "REML" and "kenward_roger" in requested_fields
    df_methods: list[DfMethod] = [
        "satterthwaite",
        df_method,
        "kenward-roger" if includes_kenward_roger else df_method,
    ]
    builders: dict[str, Callable[[], RecordFields | None]] = {
        "satterthwaite_df": lambda: _extract_field(
            estimation.test_coefficients("satterthwaite", alpha), "df"
        ),
        "kenward_roger": lambda: (
            _build_kenward_roger_record(estimation, alpha) if includes_kenward_roger else None
        ),
        "f_tests": lambda: build_f_test_record(
            estimation, list(dict.fromkeys(df_methods)), hypotheses
        ),
        "blups": lambda: build_prediction_record(estimation) or None,
    }
    return {field: compute() for field, compute in builders.items() if field in requested_fields}


def build_f_test_record(
    estimation: Estimation,
    df_methods: Sequence[DfMethod],
    hypotheses: Mapping[str, FloatArray] | None = None,
) -> RecordFields:
    """The default `hypotheses` are type III, for each term with more than one df."""
    if hypotheses is None:
        terms = build_type3_hypotheses(estimation.coding, estimation.is_retained)
        hypotheses = {term: rows for term, rows in terms.items() if len(rows) > 1}
    return {
        name: {
            "num_df": len(hypothesis),
            "L": hypothesis,
            "satterthwaite": None,
            "kenward_roger": None,
            **{
                df_method.replace("-", "_"): asdict(
                    estimation.compute_f_test(hypothesis, df_method)
                )
                for df_method in df_methods
            },
        }
        for name, hypothesis in hypotheses.items()
    }


def build_prediction_record(estimation: Estimation) -> RecordFields:
    return build_blup_record(estimation.model, estimation.predict_random_effects())


def _build_kenward_roger_record(estimation: Estimation, alpha: float) -> RecordFields:
    residual = estimation.model.residual_term
    information = "observed" if residual.correlation else "expected"
    tests = estimation.test_coefficients("kenward-roger", alpha)
    return {
        "variant": f"{information} information, second derivatives of the covariance left out",
        "se": _extract_field(tests, "se"),
        "df": _extract_field(tests, "df"),
    }


def get_kenward_roger_skip_reason(estimation: Estimation) -> str | None:
    """Return a warning if Kenward-Roger is too slow to compute unless it is requested."""
    residual = estimation.model.residual_term
    if estimation.method != "REML" or not residual.structure.is_markov or residual.group is None:
        return None
    if (
        row_count := int(np.bincount(residual.group.codes).max())
    ) <= MAX_KENWARD_ROGER_SERIES_LENGTH:
        return None
    return (
        f"Kenward-Roger is left out: it is slow for a series of {row_count:,} rows. To have it, "
        "ask with --df kenward-roger."
    )


def build_cr2_record(estimation: Estimation, cluster: Grouping, alpha: float) -> RecordFields:
    names = estimation.model.names
    results = estimation.compute_cr2_tests(cluster, np.eye(len(names)), alpha)
    tests = dict(zip(names, results, strict=True))
    fields = {field: _extract_field(tests, field) for field in ("se", "df", "t", "p")}
    return {"cluster": cluster.name, "coef": _extract_field(tests, "estimate"), **fields}


def _extract_field(tests: Mapping[str, TTestResult], field: str) -> dict[str, float]:
    return {name: getattr(test, field) for name, test in tests.items()}


def generate_fit_warnings(estimation: Estimation) -> Iterator[str]:
    if not estimation.converged:
        yield f"Not converged: do not use this fit. {estimation.status_message}"
    elif estimation.is_singular:
        yield (
            "The fit is singular: the likelihood is highest on a boundary, such as a variance of "
            "zero or a correlation of -1 or 1."
        )
    if aliased_names := _list_aliased_names(estimation):
        yield f"Dropped as combinations of earlier columns (aliased): {', '.join(aliased_names)}."
    yield from estimation.coding.spec.formula.notes
    yield from _generate_serial_warnings(estimation)
    yield from build_label_warnings(estimation.coding.variables.table.columns)
    if spacing_warning := build_spacing_warning(_get_time_levels(estimation) or ()):
        yield spacing_warning
    yield from build_missing_id_warnings(estimation.coding.spec, estimation.coding.variables)
    if pairs := list_unestimated_pairs(estimation.model.residual_term):
        names = "; ".join(
            f"{first} and {second}" for first, second in pairs[:_MAX_WARNING_PAIR_COUNT]
        )
        remainder = "; and others" if len(pairs) > _MAX_WARNING_PAIR_COUNT else ""
        yield (
            "Not estimated, and not counted as parameters: the covariances of times that no group "
            f"has both of ({names}{remainder})."
        )


def _generate_serial_warnings(estimation: Estimation) -> Iterator[str]:
    residual = estimation.model.residual_term
    if not (residual.structure.is_markov and estimation.converged):
        return
    assert residual.time is not None
    assert residual.group is not None
    is_discrete = residual.structure.time_scale is TimeScale.DISCRETE
    if is_discrete and is_constant_within(residual.time % 2, residual.group.codes):
        yield "Every lag is even, so the sign of the correlation is not known: -rho fits as well."
    if estimation.variances.correlation == 0 and not estimation.is_singular:
        yield "The correlation one unit of time apart is too small to hold. Use a smaller unit."


def _list_aliased_names(estimation: Estimation) -> list[str]:
    return [
        estimation.coding.model.names[index] for index in np.flatnonzero(~estimation.is_retained)
    ]


def _get_time_levels(estimation: Estimation) -> tuple[str, ...] | None:
    """Return the time steps of a residual structure in discrete time, if its time is a factor."""
    residual, variables = estimation.coding.spec.residual, estimation.coding.variables
    if not residual or not residual.time or residual.time_scale is not TimeScale.DISCRETE:
        return None
    time = variables.evaluate_on_all_rows(residual.time)
    if not isinstance(time, Factor):
        return None
    return order_visits(time, format_expression(residual.time)).levels
