"""Self-consistency: the oracle rebuilds V from the reported variances and works the rest out again.

These hold wherever the search stopped, in any design. Their hard tier has the cases whose optimum
is on a boundary.
"""

from lmmcheck import Case, Comparison, Fitter, pool_property


@pool_property(tier="all")
def legal_data_are_fitted(fitter: Fitter, case: Case) -> list[Comparison]:
    """Data that identify the model get a converged fit, with every coefficient and no other.

    A refusal, a crash or a warning of non-convergence on a case of the pool is reported here, and
    the other properties skip that case.
    """
    fitter.require_fit(case)
    return fitter.compare_with_oracle(case, "names")


@pool_property(tier="all")
def n_obs_counts_the_rows_used(fitter: Fitter, case: Case) -> list[Comparison]:
    """n_obs is the number of complete rows with a positive weight."""
    return fitter.compare_with_oracle(case, "n_obs")


@pool_property(tier="all")
def variances_make_a_covariance(fitter: Fitter, case: Case) -> list[Comparison]:
    """The variances have the model's own groups and terms, and make a covariance matrix.

    Each G is symmetric with no negative eigenvalue, and is diagonal under `||`. A residual
    variance that is given twice, as `sigma2` and by level or ratio, is the same each time.
    """
    return fitter.compare_with_oracle(case, "variances")


@pool_property(tier="all")
def loglik_follows_from_the_variances(fitter: Fitter, case: Case) -> list[Comparison]:
    """The log-likelihood is that of the data at the reported variances.

    −2ℓ = n log 2π + log|V| + r'V⁻¹r. REML has n − p for n, and adds log|X'V⁻¹X|.
    """
    return fitter.compare_with_oracle(case, "loglik")


@pool_property(tier="all")
def coefficients_are_gls(fitter: Fitter, case: Case) -> list[Comparison]:
    """The coefficients are (X'V⁻¹X)⁻¹X'V⁻¹y at the reported variances."""
    return fitter.compare_with_oracle(case, "coef")


@pool_property(tier="all")
def standard_errors_follow_from_the_variances(fitter: Fitter, case: Case) -> list[Comparison]:
    """The SEs are the roots of the diagonal of (X'V⁻¹X)⁻¹ at the reported variances.

    Conventions: the joint observed information of β and the variances, and a factor √(n/(n − p))
    under ML.
    """
    return fitter.compare_with_oracle(case, "se")


@pool_property(tier="all")
def vcov_follows_from_the_variances(fitter: Fitter, case: Case) -> list[Comparison]:
    """Every entry of vcov is that of (X'V⁻¹X)⁻¹, in the order of the coefficients.

    The conventions are those of the SEs.
    """
    return fitter.compare_with_oracle(case, "vcov")


@pool_property(tier="all")
def blups_belong_to_their_labels(fitter: Fitter, case: Case) -> list[Comparison]:
    """The prediction under each label is that level's GZ'V⁻¹(y − Xβ̂)."""
    return fitter.compare_with_oracle(case, "blups")


@pool_property(tier="all")
def parameters_are_counted(fitter: Fitter, case: Case) -> list[Comparison]:
    """n_params is the number of coefficients and covariance parameters, on a boundary too.

    Convention: only the covariance parameters.
    """
    return fitter.compare_with_oracle(case, "n_params")


@pool_property(tier="all")
def criteria_follow_from_the_loglik(fitter: Fitter, case: Case) -> list[Comparison]:
    """AIC is −2ℓ + 2k and BIC is −2ℓ + k log n, for the fit's own ℓ and its k parameters.

    Conventions: k as for n_params; n is the rows, n − p or the subjects.
    """
    return fitter.compare_with_oracle(case, "aic")


@pool_property(tier="all")
def singular_means_on_the_boundary(fitter: Fitter, case: Case) -> list[Comparison]:
    """A fit is called singular if and only if a G has less than full rank.

    Programs draw the line differently, so a least SD between 1e-6 and 0.002 residual SDs is not
    judged, nor is a residual parameter at its limit.
    """
    return fitter.compare_with_oracle(case, "singular")
