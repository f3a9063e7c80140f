"""Conversion between components and `Variances`, the parameters in the units of the data."""

from dataclasses import replace

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.errors import InputError
from lmmcheck.model import Variances
from lmmcheck.oracle.components import Component, EffectsComponent
from lmmcheck.oracle.conditioning import compute_exact_root

# The tolerance for a correlation matrix that is indefinite from being printed to six digits.
_PRINTED_PRECISION = 1e-5


def set_variances(components: tuple[Component, ...], variances: Variances) -> tuple[Component, ...]:
    *terms, residual = components
    if len(terms) != len(variances.random):
        raise InputError(
            f"Give one G for each random term. The model has {len(terms)}, "
            f"and `random` has {len(variances.random)}."
        )
    random = [
        term.with_g_factor(_compute_checked_root("G", g, len(term.sds)))
        for term, g in zip(terms, variances.random, strict=True)
        if isinstance(term, EffectsComponent)
    ]
    k = len(residual.sds)
    _compute_checked_root("The diagonal of residual variances", np.diag(variances.residual), k)
    sds, rho = np.sqrt(variances.residual), np.asarray(variances.correlation, dtype=float)
    if isinstance(residual, EffectsComponent):
        factor = sds[:, None] * _compute_checked_root("The residual correlation", rho, k)
        return (*random, residual.with_g_factor(factor))
    if residual.correlation is None:
        return (*random, replace(residual, sds=sds))
    lower, upper = residual.correlation.lower, residual.correlation.upper
    if rho.shape != lower.squeeze().shape or not ((lower <= rho) & (rho <= upper)).all():
        ranges = (f"{low:g} and {high:g}" for low, high in zip(lower, upper, strict=True))
        raise InputError(
            f"ρ is {rho}. Give one finite number between {', and one between '.join(ranges)}."
        )
    rho = np.atleast_1d(rho) ** residual.correlation.time_step
    return (*random, replace(residual, sds=sds, rho=rho))


def _compute_checked_root(name: str, covariance: FloatArray, size: int) -> FloatArray:
    if covariance.shape != (size, size) or not np.isfinite(covariance).all():
        raise InputError(
            f"{name} must be {size} × {size} finite numbers, and has shape {covariance.shape}."
        )
    root, sds = compute_exact_root(covariance), np.sqrt(np.abs(covariance.diagonal()))
    if (np.abs(root @ root.T - covariance) > _PRINTED_PRECISION * np.outer(sds, sds)).any():
        raise InputError(
            f"{name} is not a covariance. Make it symmetric, with no negative eigenvalue."
        )
    return root


def extract_variances(components: tuple[Component, ...]) -> Variances:
    factors = [
        component.compute_g_factor()
        for component in components
        if isinstance(component, EffectsComponent)
    ]
    gs = tuple(factor @ factor.T for factor in factors)
    residual = components[-1]
    if isinstance(residual, EffectsComponent):
        variances = gs[-1].diagonal()
        sds = np.sqrt(np.where(variances > 0, variances, 1.0))
        correlation = gs[-1] / np.outer(sds, sds)
        np.fill_diagonal(correlation, 1.0)
        return Variances(gs[:-1], variances, correlation)
    if residual.correlation is None:
        return Variances(gs, residual.sds**2)
    rho = residual.rho ** (1 / residual.correlation.time_step)
    return Variances(gs, residual.sds**2, rho.squeeze())
