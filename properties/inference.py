"""Small-sample inference, worked out again at the reported variances.

Away from a peak, and on the boundary of a matrix G, the observed information depends on how a
program writes its parameters. A difference there is not judged.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lmmcheck import Case, Comparison, Fitter, pool_property, right_fit


@pool_property(tier="all")
def satterthwaite_df_follow_from_the_variances(fitter: Fitter, case: Case) -> list[Comparison]:
    """A coefficient of variance v has 2v²/var(v̂) df, by the observed information.

    A variance of zero counts as known. Convention: the expected information.
    """
    return fitter.compare_with_oracle(case, "satterthwaite_df")


@pool_property(tier="all")
def kenward_roger_follows_from_the_variances(fitter: Fitter, case: Case) -> list[Comparison]:
    """The adjusted SEs and df are Kenward and Roger's, for the V that the weights give.

    For REML. Conventions: expected or observed information. If the record's `variant` says
    "nonlinear", only the df are judged.
    """
    return fitter.compare_with_oracle(case, "kenward_roger")


@pool_property(tier="all")
def t_tests_follow_from_the_estimates(fitter: Fitter, case: Case) -> list[Comparison]:
    """Each t test has the fit's own estimate, SE and df, t = estimate/SE, and a two-sided p."""
    return fitter.compare_with_oracle(case, "t_tests")


@pool_property(tier="all")
def f_tests_follow_from_their_hypotheses(fitter: Fitter, case: Case) -> list[Comparison]:
    """Each F test has the statistic, the df and the p of its own matrix L.

    Satterthwaite's df depend on the rows of L and not only on their span, so they may change with
    the reference level. A test with fewer than 2.5 df is not judged.
    """
    return fitter.compare_with_oracle(case, "f_tests")


@pool_property(
    examples=24,
    when=lambda case: len(case.fixed_terms) > 1 and case.has_intercept,
)
def requested_hypotheses_are_tested(fitter: Fitter, case: Case) -> Iterator[Comparison]:
    """A program that takes a matrix L in its request gives the F test of that L.

    Here L has two rows, each of which mixes several coefficients.
    """
    shape = 2, len(case.coefficient_names)
    contrast_matrix = np.eye(*shape) + np.triu(case.create_rng().integers(1, 4, shape), 1)
    variant = replace(case, hypotheses={"mixture": tuple(map(tuple, contrast_matrix.tolist()))})
    return right_fit(fitter, case, variant, only=["f_tests"])


@pool_property(tier="all")
def intervals_follow_from_the_estimates(fitter: Fitter, case: Case) -> list[Comparison]:
    """An interval is the estimate ± a t quantile × the SE, at the level that it states.

    Conventions: the normal quantile; residual, whole or Kenward-Roger df; the profile likelihood.
    An interval for a variance holds its estimate.
    """
    return fitter.compare_with_oracle(case, "intervals")
