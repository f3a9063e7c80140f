"""Covariances of an unstructured residual that no group observes.

If two visits share no group, V does not contain their covariance, and the likelihood is flat in
it. The deviance then gains the penalty atanh(ω)², where ω is the partial correlation of the two
visits given all others. Any V can be reached with every ω = 0, by the completion of maximum
determinant (Dempster 1972), so the penalty leaves the optimum and all inference on V unchanged.
"""

from dataclasses import dataclass

import numpy as np

from lmmcheck.array_types import BoolArray, FloatArray
from lmmcheck.engine.kernels.linalg import diagonal
from lmmcheck.engine.parameters.effect_pairs import entries
from lmmcheck.engine.parameters.point import Spectrum, as_matrix

# One step removes at most this fraction of the variance in any direction.
_MAX_SHRINKAGE = 0.7


@dataclass(frozen=True)
class Penalty:
    value: FloatArray  # (batch,)
    gradient: FloatArray  # (batch, coordinates of the term)
    hessian: FloatArray  # by Gauss-Newton, which is exact at ω = 0


def compute_completion_penalty(term: Spectrum, is_unobserved: BoolArray) -> Penalty:
    """With K = G⁻¹ and ω = K[j, k] / √(K[j, j] K[k, k]), from dK = −K dG K."""
    first, second = np.nonzero(is_unobserved.any(axis=0))
    mask = is_unobserved[:, first, second]
    loadings = term.axes / term.variances[:, None]
    precision = loadings @ term.axes.mT
    scales = np.sqrt(diagonal(precision))
    partial = mask * precision[:, first, second] / (scales[:, first] * scales[:, second])

    loadings = loadings / scales[..., None]
    left, right = loadings[:, first], loadings[:, second]
    row, column = entries(term.effects)

    def differentiate_product(one: FloatArray, other: FloatArray) -> FloatArray:
        both = one[..., row] * other[..., column] + one[..., column] * other[..., row]
        return np.asarray(both * np.where(row == column, -0.5, -1))

    rescaling = differentiate_product(left, left) + differentiate_product(right, right)
    slopes = mask[..., None] * differentiate_product(left, right)
    slopes = (slopes - partial[..., None] / 2 * rescaling) / (1 - partial[..., None] ** 2)
    fisher_z = np.arctanh(partial)
    gradient = 2 * (fisher_z[:, None] @ slopes)[:, 0]
    return Penalty(np.vecdot(fisher_z, fisher_z), gradient, 2 * slopes.mT @ slopes)


def limit_step_length(term: Spectrum, change: FloatArray) -> FloatArray:
    """The fraction of a step in the term's coordinates over which ω stays nearly linear.

    A full step sets the observed covariances, and can leave G indefinite until the others follow.
    """
    scales = 1 / np.sqrt(term.variances[:, None])
    relative = np.nan_to_num(as_matrix(change, term.effects) * scales * scales.mT)
    shrinkage = -np.linalg.eigvalsh(relative)[:, 0]
    return np.asarray(_MAX_SHRINKAGE / np.maximum(shrinkage, _MAX_SHRINKAGE))
