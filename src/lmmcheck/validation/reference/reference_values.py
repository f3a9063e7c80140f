"""Reference values that a property can compare with a fit: from the generator and the oracle."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from lmmcheck.array_types import FloatArray
from lmmcheck.backends import Case
from lmmcheck.data import validate_section
from lmmcheck.generation import DrawScope, RandomPart, Truth, build_random_part
from lmmcheck.model import RecordFields, Variances
from lmmcheck.oracle import build_dense_matrices, fit_at_variances

VarianceOptions = Mapping[str, object]


def generated_covariance(
    case: Case, *, residual: VarianceOptions, random: Mapping[str, VarianceOptions] | None = None
) -> FloatArray:
    """Compute the covariance that a study's generator gives the response on a case's rows.

    Unit vectors pass through the code that transforms standard draws, so there is no Monte Carlo
    error.

    Parameters
    ----------
    case : Case
        Supplies the rows and the grouping columns.
    residual : mapping
        As `residual` in a study's [truth].
    random : mapping of str to mapping, optional
        As `random` in a study's [truth].

    Returns
    -------
    ndarray of shape (rows, rows)
    """
    return build_random_component(case, residual, random or {}).compute_covariance()


def build_random_component(
    case: Case, residual: VarianceOptions, random: Mapping[str, VarianceOptions]
) -> RandomPart:
    truth = validate_section(
        Truth, {"response": "y", "mean": 0, "random": random, "residual": residual}
    )
    return build_random_part(truth, DrawScope({}, case.to_table(), np.random.default_rng(0)))


def oracle_fit(
    case: Case, *, sigma2: ArrayLike, random: Sequence[ArrayLike] = (), rho: ArrayLike | None = None
) -> RecordFields:
    """Evaluate a case's model with the oracle at given variances.

    Parameters
    ----------
    case : Case
        The model and its data.
    sigma2 : array_like
        The residual variance, or one for each stratum.
    random : sequence of array_like, optional
        The variance, or the matrix G, of each random term.
    rho : array_like, optional
        The residual correlation, or a matrix for un().

    Returns
    -------
    dict
        `loglik`, `coef`, `se` and `V`.
    """
    model = case.build_model_matrices()
    variances = Variances(
        tuple(np.array(g, dtype=float, ndmin=2) for g in random),
        np.array(sigma2, dtype=float, ndmin=1),
        None if rho is None else np.array(rho, dtype=float),
    )
    fit = fit_at_variances(model, variances, case.method)
    retained_indices = np.flatnonzero(~fit.aliased)
    return {
        "loglik": fit.loglik,
        "coef": {model.names[j]: float(fit.coef[j]) for j in retained_indices},
        "se": {model.names[j]: float(np.sqrt(fit.vcov[j, j])) for j in retained_indices},
        "V": build_dense_matrices(model, variances).v,
    }
