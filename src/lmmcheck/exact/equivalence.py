"""Testing whether a mixed model's estimate equals least squares for all variance parameters.

The least-squares estimate a′y is the GLS estimate under V exactly if Va lies in the span of X
(Zyskind 1967). That condition is analytic in the parameters of V. So if it holds at values chosen
at random it holds at all, and each term of V can be tested separately, since its scale is free.
"""

from collections.abc import Iterator

import numpy as np

from lmmcheck.array_types import BoolArray, FloatArray
from lmmcheck.exact.covariance_factor import CovarianceFactor
from lmmcheck.generation import (
    DenseComponent,
    ExchangeableComponent,
    IndependentComponent,
    LoadingsComponent,
    RandomComponent,
    SerialComponent,
    UnitIndex,
)
from lmmcheck.model import Grouping, ModelMatrices, Projection

_SPAN_TOLERANCE = 1e-11


def equals_least_squares(model: ModelMatrices, projection: Projection) -> BoolArray:
    """Test each contrast. `projection` must be of the rows multiplied by their root weights."""
    a = projection.basis @ projection.weights
    row_indices = np.arange(len(a))
    is_equal = np.ones(a.shape[1], dtype=bool)
    for component in _build_generic_components(model):
        factor = CovarianceFactor.from_components([component], row_indices, np.ones(len(a)))
        magnitudes = CovarianceFactor(
            factor.diagonal_variances, abs(factor.loadings)
        ).multiply_vectors(np.abs(a))
        residuals = projection.compute_residuals(factor.multiply_vectors(a))
        is_equal &= np.linalg.norm(residuals, axis=0) <= _SPAN_TOLERANCE * np.linalg.norm(
            magnitudes, axis=0
        )
    return is_equal


def _to_unit_index(group: Grouping) -> UnitIndex:
    return UnitIndex(group.name, group.codes[None], len(group.levels))


def _build_generic_components(model: ModelMatrices) -> Iterator[RandomComponent]:
    generator = np.random.default_rng(0)
    row_count = model.y.shape[1]

    def draw_generic_values(*shape: int) -> FloatArray:
        return generator.uniform(0.4, 0.8, shape)

    for term in model.random_terms:
        z = term.z * np.sqrt(model.weights)[:, None]
        z = z / np.maximum(np.abs(z).max(axis=2, keepdims=True), np.finfo(float).tiny)
        effect_count = z.shape[1]
        yield LoadingsComponent(
            _to_unit_index(term.group),
            (draw_generic_values(effect_count, effect_count) + np.eye(effect_count)) @ z,
        )
    residual, strata = model.residual_term, model.residual_term.strata
    sd = draw_generic_values(1, len(strata.levels))[:, strata.codes] if strata else np.ones((1, 1))
    if residual.group is None:
        yield IndependentComponent.from_sd(sd, row_count)
    elif residual.structure.is_unstructured and strata:
        time_count = len(strata.levels)
        root = draw_generic_values(1, time_count, time_count) + np.eye(time_count)
        yield LoadingsComponent(_to_unit_index(residual.group), root[:, :, strata.codes])
    elif not (residual.structure.is_exchangeable or residual.structure.is_markov):
        parameters = residual.structure.draw_parameters(generator, 0.2, 0.3)[None]
        time = np.zeros((1, row_count)) if residual.time is None else residual.time
        units = _to_unit_index(residual.group)
        yield DenseComponent(units, sd, residual.structure, parameters, time, model.weights > 0)
    elif residual.time is None:
        yield ExchangeableComponent(
            _to_unit_index(residual.group),
            sd,
            draw_generic_values(1, 1),
            np.ones((1, row_count), bool),
        )
    else:
        # With times scaled to a range of 1, no correlation is numerically zero.
        scaled_time = residual.time / (np.ptp(residual.time) or 1)
        yield SerialComponent(
            _to_unit_index(residual.group), sd, draw_generic_values(1, 1), scaled_time
        )
