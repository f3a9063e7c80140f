"""Fitting a batch of replicates, and converting the estimates to the units of the data."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from lmmcheck.array_types import BoolArray, FloatArray, IntArray
from lmmcheck.engine.batch import Batched, expand, join, substitute, take
from lmmcheck.engine.kernels.linalg import as_correlation, diagonal, whitener
from lmmcheck.engine.optimizer.global_search import search
from lmmcheck.engine.parameters.point import Point
from lmmcheck.engine.preprocessing.pooling import Pooled
from lmmcheck.engine.preprocessing.problem import Problem, pieces, select_replicates
from lmmcheck.engine.result import EngineFit, FitStatus, Optimum
from lmmcheck.language import EstimationMethod
from lmmcheck.model import ModelMatrices, Variances

Result = TypeVar("Result")

# A replicate whose deviance has a larger rounding error is refitted without pooling its blocks.
_MAX_ROUNDING_ERROR_PER_ROW = 1e-9


@dataclass(frozen=True)
class _SubBatchFit(Batched):
    status: IntArray
    is_singular: BoolArray
    has_precision_loss: BoolArray  # by the rounding of pooled cross-products
    loglik: FloatArray
    coef: FloatArray
    variances: tuple[tuple[FloatArray, ...], FloatArray, FloatArray | None]
    optimum: Optimum


def fit_batch(model: ModelMatrices, method: EstimationMethod = "REML") -> EngineFit:
    """Fit each replicate of `model`. One that fails gets a `FitStatus`, and affects no other."""
    # An invalid replicate or step gives NaN, for which the optimizer checks explicitly.
    with np.errstate(all="ignore"):
        sub_batch_fits = [
            (sub_batch, _fit_sub_batch(sub_batch[1])) for sub_batch in pieces(model, method)
        ]
        full_fit = join([result for _, result in sub_batch_fits])
        if len(imprecise_indices := np.flatnonzero(full_fit.has_precision_loss)):
            unpooled = pieces(select_replicates(model, imprecise_indices), method, merge=False)
            full_fit = substitute(
                full_fit,
                imprecise_indices,
                join([_fit_sub_batch(problem) for _, problem in unpooled]),
            )
    scaling = full_fit.optimum.scaling
    return EngineFit(
        model,
        method,
        full_fit.status,
        full_fit.is_singular,
        scaling.n_obs,
        scaling.aliased,
        full_fit.loglik,
        full_fit.coef,
        Variances(*full_fit.variances),
        full_fit.optimum,
        tuple(sub_batch for sub_batch, _ in sub_batch_fits),
    )


def map_sub_batches(
    fit: EngineFit, function: Callable[[Problem, Optimum, slice], Result], *, merge: bool = True
) -> Result:
    """Apply `function` to each sub-batch at its optimum, and concatenate the results.

    Without `merge`, the rows are reduced again so that no blocks are pooled.
    """
    with np.errstate(all="ignore"):
        sub_batches = fit.sub_batches if merge else pieces(fit.model, fit.method, merge=False)
        return join(
            [
                function(problem, take(fit.optimum, index_slice), index_slice)
                for index_slice, problem in sub_batches
            ]
        )


def compute_data_axes(problem: Problem, point: Point) -> list[FloatArray]:
    """Compute, for each term, A such that G = A diag(variances) A' in the units of the data."""
    scale = problem.scaling.scale[:, None, None]
    pairs = zip(problem.scaling.z_axes, point.terms, strict=True)
    return [scale * z_axes @ term.axes for z_axes, term in pairs]


def to_model_order(problem: Problem, values: list[Result]) -> tuple[Result, ...]:
    return tuple(values[index] for index in np.argsort(problem.plan.terms))


def to_variance_fields(
    problem: Problem, point: Point, values: FloatArray
) -> tuple[tuple[FloatArray, ...], FloatArray, FloatArray | None]:
    """Convert the coordinates `values`, in the axes of `point`, to the fields of `Variances`."""
    matrices = []
    for axes, index_slice in zip(compute_data_axes(problem, point), point.spans(), strict=True):
        factor = axes * np.sqrt(values[:, None, index_slice][..., : axes.shape[1]])
        matrices.append(factor @ factor.mT)
    random = to_model_order(problem, matrices)
    if problem.plan.residual_term is not None:
        return random[:-1], diagonal(random[-1]), as_correlation(random[-1])
    structure = problem.structure
    residual = problem.scaling.scale[:, None] ** 2 * values[:, : structure.strata]
    return random, residual, structure.correlation(values[:, : structure.size])


def _fit_sub_batch(problem: Problem) -> _SubBatchFit:
    descent, observed_covariance = search(problem)
    point, evaluation = descent.point, descent.evaluation
    scaling = expand(problem.scaling, len(descent.status))
    nan_mask = np.where(descent.status < FitStatus.UNIDENTIFIED, 1, np.nan)[:, None]

    # A converged parameter at an active bound, which can only be zero, is zero to rounding error.
    is_at_zero = descent.pinned & (descent.status == FitStatus.CONVERGED)[:, None]
    values = np.where(is_at_zero, 0, point.coordinates()) * nan_mask
    is_singular = (is_at_zero | (point.is_variance(problem.structure.strata) & (values == 0))).any(
        axis=1
    )

    basis_coef = (
        (scaling.shift + scaling.scale[:, None] * evaluation.coef) * ~scaling.aliased * nan_mask
    )
    is_pooled = any(isinstance(s.data, Pooled) and s.shapes.z.shape[2] > 1 for s in problem.stacks)
    is_pooled |= problem.plan.is_cut
    expected_root = whitener(evaluation.expected)
    return _SubBatchFit(
        descent.status,
        is_singular,
        is_pooled
        & (evaluation.noise * nan_mask[:, 0] > _MAX_ROUNDING_ERROR_PER_ROW * scaling.n_obs),
        -(evaluation.deviance + scaling.deviance_constant) / 2 * nan_mask[:, 0],
        (scaling.x_axes @ basis_coef[..., None])[..., 0],
        to_variance_fields(problem, point, values),
        Optimum(
            point,
            scaling,
            evaluation.coef,
            evaluation.root * nan_mask[..., None],
            evaluation.sensitivity,
            observed_covariance,
            2 * expected_root.mT @ expected_root,
        ),
    )
