"""The comparison of two nested fits: the likelihood-ratio test, and the variance explained."""

import math
from dataclasses import dataclass, replace

import numpy as np

from lmmcheck.analysis.likelihood_ratio import MISSED_MAXIMUM_REASON, LikelihoodRatioTest
from lmmcheck.backends import Estimation, fit_data_set
from lmmcheck.errors import InputError
from lmmcheck.language import EstimationMethod
from lmmcheck.model import (
    ModelMatrices,
    RecordFields,
    check_nesting,
    get_variance_components,
    is_same_partition,
)


@dataclass(frozen=True)
class NestedComparison:
    """The fields are those of the JSON output."""

    method: EstimationMethod
    refitted: bool  # whether either model had been fitted by the other method
    smaller: RecordFields
    larger: RecordFields
    statistic: float
    df: int
    distribution: str  # "chi-squared" or "mixture": half χ²(df − 1) and half χ²(df)
    conservative: bool
    p: float
    problem: str | None  # why there is no p value
    explained_by: EstimationMethod  # the fits that `variance_explained` compares
    variance_explained: tuple[RecordFields, ...]


def compare_nested_fits(first: Estimation, second: Estimation) -> NestedComparison:
    """Test the fit with fewer parameters against the other, by ML unless REML is valid."""
    original_fits = sorted([first, second], key=lambda fit: fit.n_params)
    nesting = check_nesting(original_fits[0].coding, original_fits[1].coding)
    df = original_fits[1].n_params - original_fits[0].n_params
    if not df:
        raise InputError(
            f"Both models have {first.n_params} parameters, so there is nothing to test. Compare "
            "their AIC instead."
        )
    uses_reml = nesting.has_same_mean and first.method == second.method == "REML"
    method: EstimationMethod = "REML" if uses_reml else "ML"
    smaller, larger = (
        fit if fit.method == method else fit_data_set(fit.coding, method) for fit in original_fits
    )
    if uses_reml and (model := align_fixed_columns(smaller.model, larger.model)):
        smaller = fit_data_set(replace(smaller.coding, model=model), method)

    is_mixture = nesting.added_effect_count == 1 and not nesting.added_decay
    is_on_boundary = nesting.added_effect_count > 0 or nesting.added_decay
    test = LikelihoodRatioTest.from_logliks(smaller.loglik, larger.loglik, df, is_mixture)
    problem = MISSED_MAXIMUM_REASON if np.isnan(test.p_value) else None
    if not (smaller.converged and larger.converged):
        problem = f"The {'larger' if smaller.converged else 'smaller'} model did not converge."
    explained_fits = original_fits if first.method == second.method else [smaller, larger]
    return NestedComparison(
        method=method,
        refitted=(first.method, second.method) != (method, method),
        smaller=_summarize_fit(smaller),
        larger=_summarize_fit(larger),
        statistic=float(test.statistic),
        df=df,
        distribution="mixture" if is_mixture else "chi-squared",
        conservative=is_on_boundary and not is_mixture,
        p=math.nan if problem else float(test.p_value),
        problem=problem,
        explained_by=explained_fits[1].method,
        variance_explained=_compute_variance_explained(*explained_fits),
    )


def align_fixed_columns(smaller: ModelMatrices, larger: ModelMatrices) -> ModelMatrices | None:
    """Return `smaller` with the X of `larger`, or None if it already has it.

    The restricted likelihood depends on how the columns are coded, not only on their span.
    """
    if np.array_equal(smaller.x, larger.x):
        return None
    return replace(smaller, x=larger.x, names=larger.names)


def _summarize_fit(fit: Estimation) -> RecordFields:
    spec = fit.coding.spec
    criteria = fit.compute_information_criteria()
    return {"formula": spec.formula.text, "residual": spec.residual_text, **criteria}


def _compute_variance_explained(
    smaller: Estimation, larger: Estimation
) -> tuple[RecordFields, ...]:
    """Return the proportional decrease in each variance that both have. It can be negative."""
    # One partition can have two names, as `id` and `id:school` do.
    smaller_group_names = {
        larger_term.group.name: smaller_term.group.name
        for smaller_term in smaller.model.random_terms
        for larger_term in larger.model.random_terms
        if is_same_partition(smaller_term.group.codes, larger_term.group.codes)
    }
    larger_components = get_variance_components(larger.model, larger.variances)
    larger_variances = {
        (smaller_group_names.get(group or "", group), term): variance
        for (group, term), variance in larger_components.items()
    }
    smaller_variances = get_variance_components(smaller.model, smaller.variances)
    return tuple(
        {
            "group": group,
            "term": term,
            "smaller": variance,
            "larger": larger_variances[group, term],
            "explained": 1 - larger_variances[group, term] / variance if variance > 0 else math.nan,
        }
        for (group, term), variance in smaller_variances.items()
        if (group, term) in larger_variances
    )
