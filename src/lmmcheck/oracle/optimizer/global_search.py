"""The global maximum of the likelihood, from many starts.

A likelihood has several local maxima when the same variation has several explanations: a random
effect or the residual, one axis of G or another, a fast or a slow decay of the correlation. So the
search starts from each extreme explanation, and then from random perturbations of the best maximum
so far. A single variance ratio is scanned on a grid instead.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, compress, product

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.language import EstimationMethod
from lmmcheck.oracle.components import Component, EffectsComponent, ResidualComponent
from lmmcheck.oracle.correlations import Autoregressive, TextbookCorrelation
from lmmcheck.oracle.likelihood import GlsSolution, expand_deviance, solve_gls
from lmmcheck.oracle.optimizer.local_optimization import maximize_likelihood
from lmmcheck.oracle.optimizer.ratio_scan import has_one_ratio, scan_ratio
from lmmcheck.oracle.regression import Regression

_RESTARTS_PER_PARAMETER = 7
_MAX_RESTART_COUNT = 28
# Correlations of adjacent rows. A negative one is a fraction of the lower bound.
_CORRELATIONS = (0.5, 0.95, 0.1, -0.5, 0.8, 0.999, -0.9)
_DEVIANCE_TOLERANCE = 1e-9
_DOMINANT_SD_RATIO = 1e3
_ANGLES = np.radians(np.arange(0, 180, 5))
_NEAR_LIMIT = 0.9999  # a fraction of a correlation's limit


def find_global_maximum(
    regression: Regression, initial: tuple[Component, ...], method: EstimationMethod, effort: int
) -> GlsSolution | None:
    start = solve_gls(regression, initial, method)
    if start is None:
        return None
    best = maximize_likelihood(start)
    if has_one_ratio(initial):
        for components in scan_ratio(start):
            best = _try_restart(best, start, components)
        return best and _snap_to_boundary(best)
    for components in [*_list_corners(initial), *_scan_directions(start)]:
        best = _try_restart(best, start, components)
    rng = np.random.default_rng(0)
    for restart_index in range(effort * _count_restarts(start)):
        reference = best or start
        residual_sd = float(np.median(np.abs(reference.lower.diagonal())))
        *random, residual = reference.components
        restart_components = [
            _draw_restart_component(component, residual_sd, restart_index, rng)
            for component in random
        ]
        restart_components.append(
            _draw_restart_component(residual, residual_sd, restart_index, rng, allow_zero=False)
        )
        best = _try_restart(best, start, tuple(restart_components))
    return best and _snap_to_boundary(best)


def _try_restart(
    best: GlsSolution | None, start: GlsSolution, components: tuple[Component, ...]
) -> GlsSolution | None:
    """Maximize from `components`, and return the result if it is better than `best`."""
    restart = solve_gls(start.regression, components, start.method)
    maximum = restart and maximize_likelihood(restart)
    is_higher = maximum and (best is None or maximum.deviance < best.deviance - _DEVIANCE_TOLERANCE)
    return maximum if is_higher else best


def _list_corners(initial: tuple[Component, ...]) -> list[tuple[Component, ...]]:
    """Starts at which one stratum of the data decides β, since the others' variances dominate."""
    *random, residual = initial
    effect_count = sum(len(term.sds) for term in random)
    masks = [np.zeros(effect_count), np.ones(effect_count), *(1 - np.eye(effect_count))]
    ends = np.cumsum([len(term.sds) for term in random])
    terms = [
        [
            replace(term, sds=_DOMINANT_SD_RATIO * sds)
            for term, sds in zip(random, np.split(mask, ends), strict=False)
        ]
        for mask in np.unique(masks, axis=0)
    ]
    # Each residual SD in turn is the small one.
    size = len(residual.sds)
    patterns = 1 - np.eye(size) if size > 1 else np.zeros((0, 1))
    residuals = [
        replace(residual, sds=residual.sds * _DOMINANT_SD_RATIO**pattern) for pattern in patterns
    ]
    corners = [(*effects, residual) for effects in terms]
    corners += [
        (*effects, other) for effects in [terms[0], terms[-1]][: len(terms)] for other in residuals
    ]
    if not isinstance(residual, ResidualComponent):
        mean = residual.with_factor(np.eye(size) + _DOMINANT_SD_RATIO)
        return [*corners, (*terms[0], mean)]
    if residual.correlation is not None:
        for pattern, rho in product([np.zeros(size), *patterns], _list_extreme_rhos(residual)):
            corners.append((*terms[0], replace(residual, sds=residual.sds * 3**pattern, rho=rho)))
    return corners


def _list_extreme_rhos(residual: ResidualComponent) -> list[FloatArray]:
    assert residual.correlation is not None
    if isinstance(residual.correlation, TextbookCorrelation):
        structure = residual.correlation.data.structure
        return list(structure.get_initial_parameters(np.array([_NEAR_LIMIT, -_NEAR_LIMIT])))
    bounds = residual.correlation.upper, residual.correlation.search_lower
    return [_NEAR_LIMIT * bound for bound in bounds]


def _scan_directions(initial: GlsSolution) -> Iterator[tuple[Component, ...]]:
    """Let a G dominate except along one direction, and rotate that in the plane of two effects.

    Yields the start at each local minimum of the deviance over the angle.
    """
    components = initial.components
    for index, component in enumerate(components):
        if not isinstance(component, EffectsComponent):
            continue
        identity = np.eye(len(component.sds))
        for first, second in combinations(identity, 2):
            starts, deviances = [], []
            for angle in _ANGLES:
                direction = np.cos(angle) * first + np.sin(angle) * second
                factor = identity + _DOMINANT_SD_RATIO * (identity - np.outer(direction, direction))
                starts.append(
                    (*components[:index], component.with_factor(factor), *components[index + 1 :])
                )
                solution = solve_gls(initial.regression, starts[-1], initial.method)
                deviances.append(solution.optimize_scale().deviance if solution else np.inf)
            is_minimum = deviances < np.minimum(np.roll(deviances, 1), np.roll(deviances, -1))
            yield from compress(starts, is_minimum)


def _count_restarts(start: GlsSolution) -> int:
    """The scale of V needs no search. Each distinct gap in time can add a local maximum in ρ."""
    residual = start.components[-1]
    dimension = len(expand_deviance(start).gradient) - 1
    if isinstance(residual, ResidualComponent) and isinstance(
        residual.correlation, Autoregressive | TextbookCorrelation
    ):
        dimension += len(start.components)
    return min(_RESTARTS_PER_PARAMETER * dimension, _MAX_RESTART_COUNT)


def _draw_restart_component(
    component: Component,
    residual_sd: float,
    restart_index: int,
    rng: np.random.Generator,
    allow_zero: bool = True,
) -> Component:
    """Draw each SD as negligible, dominant, unchanged, or near `residual_sd`."""
    k = len(component.sds)
    moderate_sds = residual_sd * 10 ** rng.uniform(-1, 1, k)
    if isinstance(component, ResidualComponent):
        level = residual_sd / np.median(component.z.sum(axis=1))
        sds = [np.full(k, level), component.sds, level * 10 ** rng.uniform(-1.5, 1.5, k)][
            restart_index % 3
        ]
        return replace(
            component, sds=sds, rho=_draw_restart_correlation(component, restart_index, rng)
        )
    min_sds = np.full(k, 0.0 if allow_zero else 0.03 * residual_sd)
    choices = [
        min_sds,
        10 * np.maximum(component.sds, 3 * residual_sd),
        component.sds,
        moderate_sds,
    ]
    # The first two restarts approach the maxima from below and from above.
    sds = np.choose(rng.integers(4, size=k) if restart_index > 1 else restart_index, choices)
    axes = rng.normal(size=(k, k)) if rng.random() < 0.5 else component.axes
    return component.with_factor(axes * sds)


def _draw_restart_correlation(
    residual: ResidualComponent, restart_index: int, rng: np.random.Generator
) -> FloatArray:
    matrix, rho = residual.correlation, _CORRELATIONS[restart_index % len(_CORRELATIONS)]
    if matrix is None:
        return residual.rho
    if restart_index >= len(_CORRELATIONS):
        if isinstance(matrix, TextbookCorrelation):
            return matrix.data.structure.draw_parameters(rng, -abs(rho), abs(rho))
        rho = np.sign(rho) * abs(rho) ** (2 ** rng.uniform(-1.5, 1.5))
    if isinstance(matrix, TextbookCorrelation):
        return np.asarray(matrix.data.structure.get_initial_parameters(np.array([rho]))[0])
    if isinstance(matrix, Autoregressive):
        gaps = matrix.gap[np.isfinite(matrix.gap)]
        if rho < 0 and matrix.lower[0] == 0:
            # Continuous time has no negative ρ. The alternative is a decay within the shortest gap.
            return np.array([(1 + rho) / 2])
        rho = np.sign(rho) * abs(rho) ** (1 / np.median(gaps) if len(gaps) else 1)
    return rho * matrix.upper if rho > 0 else -rho * matrix.search_lower


def _snap_to_boundary(maximum: GlsSolution) -> GlsSolution:
    """Set to zero each SD for which that raises the deviance by less than the tolerance."""
    limit = maximum.deviance + _DEVIANCE_TOLERANCE
    for index, component in enumerate(maximum.components):
        for smallest in np.argsort(component.sds):
            components = list(maximum.components)
            sds = components[index].sds.copy()
            sds[smallest] = 0
            components[index] = replace(components[index], sds=sds)
            candidate = solve_gls(maximum.regression, tuple(components), maximum.method)
            if candidate is None or candidate.deviance > limit:
                break
            maximum = candidate
    return maximum
