"""Optimality: no other variances, and no smaller model, have a higher likelihood.

A fit on a lower peak of a likelihood that has several is `imprecise`, since climbing to the
nearest peak is all that most programs promise.
"""

from dataclasses import replace

from lmmcheck import Case, Comparison, Fitter, Tolerance, pool_property


@pool_property(tier="all")
def fit_is_at_the_maximum(fitter: Fitter, case: Case) -> list[Comparison]:
    """No variances have a higher likelihood than the reported ones.

    The rivals are the engine's optimum and the end of Newton's method from the fit itself. The
    oracle evaluates each, so a failure comes with its proof.
    """
    return fitter.compare_with_oracle(case, "optimum")


@pool_property(tier="all", examples=16)
def oracle_finds_no_higher_peak(fitter: Fitter, case: Case) -> list[Comparison]:
    """The oracle's own search, from many starts, finds no higher likelihood.

    It shares no numerical code with the engine, and so is the check on the engine itself.
    """
    return fitter.compare_with_oracle(case, "searched_optimum")


@pool_property(tier="all")
def estimates_are_those_of_the_maximum(fitter: Fitter, case: Case) -> list[Comparison]:
    """The coefficients, SEs and variances are those at the maximum.

    They fail only if the likelihood does too, since it may be flat. For a program that reports no
    variances, this compares all that it does report.
    """
    return fitter.compare_with_oracle(case, "estimates")


def _has_intercept_and_other_effects(case: Case) -> bool:
    return case.has_random_intercept and case.random_terms != ("(1 | g)",)


@pool_property(examples=16, when=_has_intercept_and_other_effects)
def fewer_random_effects_never_fit_better(fitter: Fitter, case: Case) -> Comparison:
    """A model with the random intercept alone fits no better than one with more random effects.

    The smaller model is the larger with some variances at zero. The fixed parts are equal, so
    this holds for REML too.
    """
    return _compare_nested_logliks(fitter, case.with_terms(random=["(1 | g)"]), case)


@pool_property(examples=16)
def fewer_coefficients_never_fit_better(fitter: Fitter, case: Case) -> Comparison:
    """By ML, a model fits no better than the same with one more covariate.

    The covariate is noise, so that it gains little. Restricted likelihoods of different fixed
    parts are densities of different data, so REML says nothing here.
    """
    case, noise = replace(case, method="ML"), case.create_rng().normal(size=case.row_count)
    larger = case.with_column("noise", noise.round(2)).add_fixed_terms("noise")
    return _compare_nested_logliks(fitter, case, larger)


def _compare_nested_logliks(fitter: Fitter, smaller: Case, larger: Case) -> Comparison:
    fitter.require_interior(smaller, larger)
    larger_loglik = fitter.fit(larger, wanted=())["loglik"]
    smaller_loglik = fitter.fit(smaller, wanted=())["loglik"]
    return Comparison(
        "The smaller model's log-likelihood, where it is above the larger's,",
        observed=max(smaller_loglik, larger_loglik),
        expected=larger_loglik,
        tolerance=Tolerance.BOUNDARY_LOGLIK,
    )
