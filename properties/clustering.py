"""What a random intercept says about the rows of one person."""

from collections.abc import Iterator

import numpy as np

from lmmcheck import (
    Case,
    Comparison,
    Tolerance,
    cases,
    generated_covariance,
    model_property,
    oracle_fit,
    variances,
)


@model_property(
    case=cases(fixed=["1"], people=(2, 20)),
    tau2=variances(zero=True),
    sigma2=variances(),
    examples=100,
)
def rows_of_one_person_covary(case: Case, tau2: float, sigma2: float) -> Iterator[Comparison]:
    """Two rows of one person have covariance τ², and each row has variance τ² + σ².

    A row is its mean + b + e. All of a person's rows share b, with variance τ², and each has its
    own e, with variance σ². Rows of different people share nothing. This holds in any design.
    """
    person = case.column("id")
    is_same_row = np.eye(len(person), dtype=bool)
    is_same_person = person[:, None] == person
    routes = {
        "the generator": generated_covariance(
            case, random={"1 | id": {"variance": tau2}}, residual={"variance": sigma2}
        ),
        "the oracle": oracle_fit(case.with_term("(1 | id)"), random=[tau2], sigma2=sigma2)["V"],
    }
    clauses = {
        "The variance of a row": (is_same_row, tau2 + sigma2),
        "The covariance within a person": (is_same_person & ~is_same_row, tau2),
        "The covariance between people": (~is_same_person, 0.0),
    }
    for route, v in routes.items():
        for clause, (entries, expected) in clauses.items():
            yield Comparison(
                f"{clause} in {route}",
                observed=v[entries],
                expected=expected,
                scale=tau2 + sigma2,
                tolerance=Tolerance.ROUNDING,
            )
