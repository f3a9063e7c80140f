"""Trust-region Newton's method, from one start to the nearest local maximum of the likelihood."""

from dataclasses import replace

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.oracle.components import ResidualComponent
from lmmcheck.oracle.correlations import CompoundSymmetry
from lmmcheck.oracle.likelihood import DevianceExpansion, GlsSolution, expand_deviance, solve_gls

_CONVERGENCE_TOLERANCE = 1e-10  # for the decrease in deviance that a full step predicts
_ROUNDING_ERROR = 1e-6  # a smaller predicted decrease may be rounding error in the deviance
_MIN_CURVATURE = 1e-10  # a smaller curvature is rounding error
_RIDGE_CURVATURE = 0.1  # less curvature than this is along a ridge, and more is across it
_MAX_STEP_COUNT = 200


def maximize_likelihood(start: GlsSolution, fix_active_bounds: bool = False) -> GlsSolution | None:
    """Find a local maximum, or None if the likelihood keeps increasing towards a singular V."""
    current, radius = start.optimize_scale(), 2.0
    for _ in range(_MAX_STEP_COUNT):
        expansion = expand_deviance(current)
        is_at_bound = expansion.lower > -_ROUNDING_ERROR
        if fix_active_bounds:
            expansion = replace(expansion, upper=np.where(is_at_bound, 0.0, expansion.upper))
        full_step = _compute_step(expansion, 1.0)
        predicted_decrease = abs(_predict_decrease(expansion, full_step))
        if predicted_decrease < _CONVERGENCE_TOLERANCE:
            last = _apply_step(current, expansion, full_step)
            if last and last.deviance < current.deviance + _CONVERGENCE_TOLERANCE:
                current = last
            break
        if improved := _find_acceptable_step(current, expansion, radius):
            current, radius = improved
        elif is_at_bound.any() and not fix_active_bounds:
            # At ρ = 0, ρ^lag has unbounded curvature for a lag just above 1, so no quadratic fits.
            return maximize_likelihood(current, fix_active_bounds=True)
        else:
            break
    return _reject_singular_limit(current) if predicted_decrease < _ROUNDING_ERROR else None


def _find_acceptable_step(
    current: GlsSolution, expansion: DevianceExpansion, radius: float
) -> tuple[GlsSolution, float] | None:
    """Shorten the step until it achieves 10% of its predicted decrease. Return the next radius."""
    while radius > 1e-7:
        step = _compute_step(expansion, radius)
        predicted_decrease = _predict_decrease(expansion, step)
        candidate = _apply_step(current, expansion, step)
        if candidate and current.deviance - candidate.deviance < 0.5 * predicted_decrease < 0.01:
            candidate = _return_to_ridge(candidate)
        decrease_ratio = (
            (current.deviance - candidate.deviance) / predicted_decrease
            if candidate and predicted_decrease > 0
            else 0.0
        )
        length = min(radius, float(np.linalg.norm(step)))
        if candidate and decrease_ratio > 0.1:
            return candidate, max(radius, 3 * length) if decrease_ratio > 0.5 else radius
        radius = length / 3
    return None


def _predict_decrease(expansion: DevianceExpansion, step: FloatArray) -> float:
    return -float(step @ (expansion.gradient + expansion.hessian @ step / 2))


def _compute_step(expansion: DevianceExpansion, radius: float) -> FloatArray:
    """Minimise the quadratic, going at most `radius` along each eigenvector of the Hessian.

    Where the curvature is negative that is the full radius, so a zero variance that is a saddle
    is left. A parameter that would cross a bound is fixed there, and the others are recomputed.
    """
    step = np.zeros(len(expansion.gradient))
    is_free = np.ones(len(step), dtype=bool)
    while True:
        step[is_free] = 0
        curvature, axes = np.linalg.eigh(expansion.hessian[is_free][:, is_free])
        slope = axes.T @ (expansion.gradient + expansion.hessian @ step)[is_free]
        newton = np.clip(slope / np.maximum(curvature, _MIN_CURVATURE), -radius, radius)
        step[is_free] = -axes @ np.where(
            curvature < -_MIN_CURVATURE, np.copysign(radius, slope), newton
        )
        is_out_of_bounds = (step < expansion.lower) | (step > expansion.upper)
        if not is_out_of_bounds.any():
            return step
        step = np.clip(step, expansion.lower, expansion.upper)
        is_free &= ~is_out_of_bounds


def _apply_step(
    current: GlsSolution, expansion: DevianceExpansion, step: FloatArray
) -> GlsSolution | None:
    thetas = np.split(step * expansion.unit, expansion.splits)
    moved = tuple(
        component.apply_step(theta)
        for component, theta in zip(current.components, thetas, strict=True)
    )
    solution = solve_gls(current.regression, moved, current.method)
    return solution and solution.optimize_scale()


def _return_to_ridge(candidate: GlsSolution) -> GlsSolution:
    """Correct a straight step that left a curved, nearly flat ridge, by damped Newton steps."""
    for _ in range(2):
        expansion = expand_deviance(candidate)
        damped = replace(
            expansion, hessian=expansion.hessian + _RIDGE_CURVATURE * np.eye(len(expansion.hessian))
        )
        candidate = _apply_step(candidate, expansion, _compute_step(damped, 1.0)) or candidate
    return candidate


def _reject_singular_limit(solution: GlsSolution) -> GlsSolution | None:
    """Return None if compound symmetry stopped at its lower bound, which is not a maximum."""
    *random, residual = solution.components
    if isinstance(residual, ResidualComponent) and isinstance(
        residual.correlation, CompoundSymmetry
    ):
        lower_bound = residual.correlation.search_lower
        if residual.rho[0] < (1 - 1e-5) * lower_bound[0]:
            boundary_solution = solve_gls(
                solution.regression, (*random, replace(residual, rho=lower_bound)), solution.method
            )
            if (
                boundary_solution is None
                or boundary_solution.deviance < solution.deviance + _ROUNDING_ERROR
            ):
                return None
    return solution
