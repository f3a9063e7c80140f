"""lrt(), lrt_df() and lrt_p(). By default they are what lme4's anova() prints."""

from dataclasses import dataclass
from decimal import Decimal
from typing import cast, get_args

from lmmcheck.analysis import LikelihoodRatioTest, align_fixed_columns, compare_nested_fits
from lmmcheck.errors import BackendError, InputError
from lmmcheck.language import EstimationMethod
from lmmcheck.teaching.claim_files.fits import ClaimFit
from lmmcheck.teaching.errors import NoEstimateError, UndecidedError
from lmmcheck.teaching.quantities.arguments import CallArguments, resolve_name
from lmmcheck.teaching.quantities.tail_probabilities import compute_chisq_p_value

LIKELIHOOD_RATIOS: tuple[str, ...] = ("lrt", "lrt_df", "lrt_p")


@dataclass(frozen=True)
class LikelihoodRatioValue:
    value: Decimal
    description: str  # which test it is


def evaluate_likelihood_ratio(
    first: ClaimFit, second: ClaimFit, arguments: CallArguments
) -> LikelihoodRatioValue:
    """Test two nested fits, in either order, with the call's `method` and `mixture`."""
    arguments, method_node = arguments.split_keyword("method")
    arguments, mixture_node = arguments.split_keyword("mixture")
    arguments.bind_parameters("smaller", "larger")
    method = cast(
        EstimationMethod,
        resolve_name("method", method_node, get_args(EstimationMethod)) if method_node else "ML",
    )
    uses_mixture = mixture_node is not None and bool(arguments.evaluate_number(mixture_node))
    fits = [fit.with_method(method) for fit in (first, second)]
    smaller, larger = sorted(fits, key=lambda fit: fit.estimation.n_params)
    comparison = compare_nested_fits(smaller.estimation, larger.estimation)
    if comparison.method != method:
        raise InputError("REML cannot compare fits with different fixed parts. Remove 'method'.")
    if uses_mixture and comparison.distribution != "mixture":
        raise InputError("The 50:50 mixture is for one added random effect. Remove 'mixture'.")
    if comparison.problem:
        raise NoEstimateError(comparison.problem)
    if arguments.call.function == "lrt_df":
        return LikelihoodRatioValue(Decimal(comparison.df), "")
    test = LikelihoodRatioTest.from_logliks(
        _get_null_loglik(smaller, larger), larger.get_field("loglik"), comparison.df, uses_mixture
    )
    # anova() prints zero where a package's larger fit has stopped below its smaller one.
    statistic = Decimal(max(float(test.statistic), 0.0))
    description = f"The test compares {method} fits"
    if method_node is None and "REML" in (first.method, second.method):
        description += ", as lme4's anova() does (for nlme's, add method = 'REML')"
    if arguments.call.function == "lrt":
        return LikelihoodRatioValue(statistic, f"{description}.")
    dfs = [int(df) for df in test.component_dfs]
    distribution = " and ".join(f"chi-squared({df})" for df in dfs)
    if uses_mixture:
        distribution = f"the 50:50 mixture of {distribution}"
    # `test.p_value` in decimal arithmetic, since a printed p value can be below 1e-308.
    tail_probabilities = [compute_chisq_p_value(statistic, Decimal(df)) for df in dfs]
    p_value = sum(tail_probabilities, Decimal(0)) / len(dfs)
    return LikelihoodRatioValue(p_value, f"{description}, on {distribution}.")


def _get_null_loglik(smaller: ClaimFit, larger: ClaimFit) -> float:
    model = align_fixed_columns(smaller.model, larger.model) if smaller.method == "REML" else None
    if model is None:
        return float(smaller.get_field("loglik"))
    try:
        return float(smaller.batch.refit_model(model).loglik[0])
    except BackendError:
        raise UndecidedError(
            "The fixed parts are coded differently, so REML cannot compare them."
        ) from None
