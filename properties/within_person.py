"""The person's offset cancels in a within-person contrast.

The contrast is site b less site a among the n controls, which is the coefficient `siteb`. Everyone
has the same sites, and no row-level covariate differs.
"""

from collections.abc import Iterator

import numpy as np
from hypothesis import strategies as st

from lmmcheck import (
    Case,
    Comparison,
    Fitter,
    Tolerance,
    cases,
    generated_covariance,
    model_property,
    oracle_fit,
    variances,
)

MAX_PERSON_COUNT = 14
complete_cases = cases(
    complete=True, fixed=["site * arm", "site * arm + age"], people=(5, MAX_PERSON_COUNT)
)
offset_lists = st.lists(st.integers(-99, 99), min_size=MAX_PERSON_COUNT, max_size=MAX_PERSON_COUNT)


@model_property(case=complete_cases, offsets=offset_lists)
def offsets_leave_the_estimate_unchanged(
    fitter: Fitter, case: Case, offsets: list[int]
) -> Iterator[Comparison]:
    """Adding any constant to each person's rows leaves a within-person estimate unchanged.

    At any τ² and σ² the estimate is the mean of each person's own difference, in which the
    constant cancels. The offsets are in tenths of the SD of the response.
    """
    case, y = case.with_term("(1 | id)"), case.column("y")
    person = [case.factors["id"].index(label) for label in case.column("id")]
    shifted = case.with_column("y", y + np.array(offsets)[person] * y.std() / 10)
    for name, data in {"The estimate": case, "The estimate with offsets": shifted}.items():
        yield Comparison(
            name,
            observed=fitter.fit(data, wanted=())["coef"]["siteb"],
            expected=_build_difference_weights(case) @ y,
            scale=y.std(),
            tolerance=Tolerance.RECOMPUTED,
        )


@model_property(case=complete_cases, tau2=variances(zero=True), sigma2=variances(), examples=100)
def within_person_variance_ignores_tau2(
    case: Case, tau2: float, sigma2: float
) -> Iterator[Comparison]:
    """The true variance of a within-person estimate is 2σ²/n, whatever τ² is.

    A person's difference has variance 2(τ² + σ²) − 2τ², and the estimate is the mean of n of them.
    """
    n = len(set(case.column("id")[case.column("arm") == "control"]))
    weights = _build_difference_weights(case)
    v = generated_covariance(
        case, random={"1 | id": {"variance": tau2}}, residual={"variance": sigma2}
    )
    gls = oracle_fit(case.with_term("(1 | id)"), random=[tau2], sigma2=sigma2)
    routes = {"the generator": weights @ v @ weights, "the oracle": gls["se"]["siteb"] ** 2}
    for route, variance in routes.items():
        yield Comparison(
            f"The variance of the estimate in {route}",
            observed=variance,
            expected=2 * sigma2 / n,
            # V holds τ² + σ², so it is rounded at that size.
            scale=(sigma2 + 1e-3 * tau2) / n,
            tolerance=Tolerance.ROUNDING,
        )


def _build_difference_weights(case: Case) -> np.ndarray:
    """Return the weight of each row in the controls' mean of site b less site a."""
    is_control, site = case.column("arm") == "control", case.column("site")
    first, second = is_control & (site == "a"), is_control & (site == "b")
    return np.asarray(second / second.sum() - first / first.sum())
