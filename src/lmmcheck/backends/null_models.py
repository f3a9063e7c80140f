"""The model that a likelihood-ratio test of fixed effects refits."""

from dataclasses import replace

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.engine import EngineFit, project_contrasts
from lmmcheck.model import ModelMatrices

# Constraints of unit length are dependent if a singular value is below this.
_MIN_SINGULAR_VALUE = 1e-10


def constrain_contrast_to_zero(
    fit: EngineFit, contrasts: FloatArray, offsets: FloatArray
) -> ModelMatrices:
    """Return `fit.model` constrained to contrasts · β + offsets = 0.

    On an orthonormal basis Q of X the constraints are Aγ + offsets = 0. The new X is Q times a
    basis of the null space of A, and one solution γ₀ is subtracted from the response as an offset.
    """
    model, scaling = fit.model, fit.optimum.scaling
    is_shared = len(model.x) == len(model.weights) == 1
    replicate_slice = slice(1 if is_shared else None)
    is_aliased = scaling.aliased[replicate_slice]
    axes = np.nan_to_num(scaling.x_axes[replicate_slice], posinf=0, neginf=0)
    rows, _ = project_contrasts(contrasts, axes, scaling.x_lengths[replicate_slice], is_aliased)
    basis = (axes * ~is_aliased[:, None]).mT @ model.x
    norms = np.linalg.norm(rows, axis=2, keepdims=True)
    norms[norms == 0] = 1
    rows = rows / norms
    batch_size, _, column_count = rows.shape
    aliased_constraints = np.broadcast_to(
        np.eye(column_count) * is_aliased[:, None], (batch_size, column_count, column_count)
    )
    _, singular_values, right_vectors = np.linalg.svd(
        np.concatenate([rows, aliased_constraints], axis=1), full_matrices=False
    )
    is_free = singular_values < _MIN_SINGULAR_VALUE
    x = (right_vectors * is_free[..., None])[:, is_free.any(axis=0)] @ basis
    y = model.y
    if offsets.any():  # Only a contrast of one row can have an offset.
        y = y + ((rows * offsets[..., None] / norms) @ basis)[:, 0]
    return replace(model, y=y, x=x, names=tuple(map(str, range(x.shape[1]))))
