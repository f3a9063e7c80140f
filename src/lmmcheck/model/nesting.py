"""Whether one model is a special case of another, decided from the means and covariance
matrices that each can represent, and not from the names of their terms."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from lmmcheck.errors import InputError
from lmmcheck.model.coding.builder import Coding
from lmmcheck.model.covariance.embedding import build_model_pair, draw_parameters
from lmmcheck.model.model_matrices import ModelMatrices, Variances
from lmmcheck.model.rank import solve_in_basis

# The variance of a dominant random term, where the residual variances are near 1.
_DOMINANCE = 10
_NOT_NESTED = "The models are not nested: {}. Compare their AIC under ML instead."


@dataclass(frozen=True)
class Nesting:
    has_same_mean: bool
    # The larger model becomes the smaller with this many parameters on the boundary.
    added_effect_count: int
    added_decay: bool  # one correlation parameter that cannot be negative, such as car1's ρ


def check_nesting(smaller: Coding, larger: Coding) -> Nesting:
    """For two single data sets. Raises InputError unless they are nested on the same rows."""
    small, large = smaller.model, larger.model
    if small.y.shape != large.y.shape:
        raise InputError(
            f"The models use different rows: {small.y.size:,} and {large.y.size:,}. Drop the rows "
            "that are incomplete for either before fitting both."
        )
    if not np.array_equal(small.weights, large.weights):
        raise InputError("The models have different weights. Fit both with the same.")
    # An offset is a coefficient fixed at 1, so it may correspond to a column of the larger model.
    if solve_in_basis(small.y - large.y, large.x[0]) is None:
        raise InputError(
            "The models differ in their response, offset or rows, so their likelihoods cannot be "
            "compared. Fit both to the same data."
        )
    for name, column in zip(small.names, small.x[0], strict=True):
        if solve_in_basis(column[None], large.x[0]) is None:
            raise InputError(_NOT_NESTED.format(f"only the smaller has the fixed effect {name}"))
    # Almost every draw gives the same result. The seed makes it reproducible.
    rng = np.random.default_rng(0)
    models = build_model_pair(small, large, rng)
    interior_point = draw_parameters(small, rng)
    for point, cause in _generate_extreme_points(small, interior_point, rng):
        if models.find_embedding(point) is None:
            raise InputError(_NOT_NESTED.format(cause))
    if (embedding := models.find_embedding(interior_point)) is None:
        raise InputError(_NOT_NESTED.format("the smaller's covariance is no case of the larger's"))
    has_zero_bound = large.residual_term.structure.get_bounds()[0].tolist() == [0]
    return Nesting(
        has_same_mean=solve_in_basis(large.x[0], small.x[0]) is not None,
        added_effect_count=embedding.rank_deficiency,
        added_decay=has_zero_bound and embedding.has_zero_correlation,
    )


def _generate_extreme_points(
    model: ModelMatrices, interior_point: Variances, rng: np.random.Generator
) -> Iterator[tuple[Variances, str]]:
    """Yield points at which one part of V dominates, each with the cause if it has no embedding.

    The larger model must reach these too. It may reach the interior point and still bound a
    variance from below by another, as `(1 | g) + (0 + dummy(arm, 'b') | g)` does.
    """
    base = replace(interior_point, random=tuple(map(np.zeros_like, interior_point.random)))
    cause = "the smaller's residuals are no case of the larger's"
    ratios = np.geomspace(0.1, 10, len(base.residual)) if model.residual_term.strata else np.ones(1)
    for scales in (ratios, ratios[::-1]):
        yield replace(base, residual=base.residual * scales), cause
    structure = model.residual_term.structure
    if (structure.get_bounds()[0] < 0).any():
        alternative = structure.nonnegative_counterpart
        cause = f"only the smaller allows a negative correlation, which {alternative} would not"
        parameters = structure.get_initial_parameters(np.array([-0.1]))[0]
        yield replace(base, correlation=structure.to_correlation(parameters)), cause
    for index, term in enumerate(model.random_terms):
        cause = f"only the smaller has the term ({' + '.join(term.names)} | {term.group.name})"
        for direction in rng.normal(size=(2 * len(term.names) - 1, len(term.names))):
            random = list(base.random)
            random[index] = _DOMINANCE * np.outer(direction, direction) / (direction @ direction)
            yield replace(base, random=tuple(random)), cause
