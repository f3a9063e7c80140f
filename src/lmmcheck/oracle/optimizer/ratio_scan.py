"""The complete profile of the likelihood, where V = A + eᵘB has only the log ratio u to search.

Whiten by A + B, and let B then have the eigenvalues b. With λ = 1 − b + eᵘb, the deviance is
Σ log λ + ν log Σ e²/λ plus a constant. Its second derivative in u is at most ν/2, so a grid of
spacing h comes within νh²/16 of the minimum deviance.
"""

from dataclasses import replace

import numpy as np

from lmmcheck.oracle.components import Component, ResidualComponent
from lmmcheck.oracle.correlations import CompoundSymmetry
from lmmcheck.oracle.likelihood import GlsSolution, solve_gls

_GRID_ERROR = 1e-4
_MAX_LOG_RATIO = np.log(1e12)


def has_one_ratio(components: tuple[Component, ...]) -> bool:
    """True for one random effect, two residual variances, or compound symmetry."""
    residual, sd_count = components[-1], sum(len(component.sds) for component in components)
    if not isinstance(residual, ResidualComponent):
        return False
    if isinstance(residual.correlation, CompoundSymmetry):
        return sd_count == 1
    return residual.correlation is None and sd_count == 2


def scan_ratio(initial: GlsSolution) -> list[tuple[Component, ...]]:
    """The components at each local minimum of the deviance on the grid."""
    middle = solve_gls(
        initial.regression, _combine_components(initial.components, 1, 1), initial.method
    )
    if middle is None:
        return []
    root = middle.whiten_matrix(
        np.hstack(
            [
                component.compute_root()
                for component in _combine_components(initial.components, 0, 1)
            ]
        )
    )
    projected = root - middle.h @ (middle.h.T @ root)
    in_residuals, axes = np.linalg.eigh(projected @ projected.T)
    in_determinant = in_residuals if middle.method == "REML" else np.linalg.eigvalsh(root @ root.T)
    squares = (middle.e @ axes) ** 2

    spacing = 4 * np.sqrt(_GRID_ERROR / middle.dimension)
    ratios = np.exp(np.arange(-_MAX_LOG_RATIO, _MAX_LOG_RATIO, spacing))
    log_determinant = sum(np.log(1 - b + ratios * b) for b in in_determinant.clip(0, 1))
    pairs = zip(squares, in_residuals.clip(0, 1), strict=True)
    total = sum(square / (1 - b + ratios * b) for square, b in pairs)
    # Rounded, so that a tail that is constant to rounding error counts as one minimum.
    deviances = np.round(log_determinant + middle.dimension * np.log(total), 7)
    changes = np.flatnonzero(np.diff(deviances, prepend=np.inf))
    levels = np.pad(deviances[changes], 1, constant_values=np.inf)
    minima = changes[(levels[1:-1] < levels[:-2]) & (levels[1:-1] < levels[2:])]
    return [_combine_components(initial.components, 1, ratio) for ratio in ratios[minima]]


def _combine_components(
    components: tuple[Component, ...], a: float, b: float
) -> tuple[Component, ...]:
    """The components of aA + bB. For compound symmetry, A and B have ρ at its two limits."""
    *random, residual = components
    assert isinstance(residual, ResidualComponent)
    if residual.correlation is not None:
        rho = (a * residual.correlation.search_lower + b) / (a + b)
        return (replace(residual, sds=residual.sds * np.sqrt(a + b), rho=rho),)
    terms = [replace(term, sds=term.sds * np.sqrt(b)) for term in random]
    return (*terms, replace(residual, sds=residual.sds * np.sqrt([a, b][: len(residual.sds)])))
