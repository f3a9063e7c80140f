"""Best linear unbiased predictions of the random effects, G Z'V⁻¹(y − Xβ̂)."""

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.engine.fitting import compute_data_axes, map_sub_batches, to_model_order
from lmmcheck.engine.kernels.linalg import product
from lmmcheck.engine.objectives.gaussian import sweep
from lmmcheck.engine.parameters.residual_structures import with_residual_term
from lmmcheck.engine.preprocessing.problem import Problem
from lmmcheck.engine.preprocessing.stacks import Blockwise
from lmmcheck.engine.result import EngineFit, FitStatus, Optimum


def compute_blups(fit: EngineFit) -> tuple[FloatArray, ...]:
    """(batch, levels, effects) for each random term. A level with no rows gets zero."""
    model = with_residual_term(fit.model)

    def predict_sub_batch(
        problem: Problem, optimum: Optimum, replicate_slice: slice
    ) -> tuple[FloatArray, ...]:
        plan, forward = problem.plan, sweep(problem, optimum.point)
        # Back-substitution: `residual` is the combination of the columns of W that is y − Xβ̂ − Zb̂.
        residual = np.pad(-optimum.coef, [(0, 0), (0, 1)], constant_values=1)[:, None, :, None]
        rotated_effects: dict[int, FloatArray] = {}
        for step in reversed(forward.stages):
            residual = step.common.extended(step.stage.parents.spread(residual, axis=1))
            for placement in step.stage.placements:
                columns = (
                    placement.start
                    + placement.slots * np.arange(placement.effects)
                    + placement.slot[:, None]
                )
                rotated_effects[placement.term] = -residual[:, placement.unit[:, None], columns, 0]
            residual = step.turn_back(residual)

        start = 0
        for term_index, term in enumerate(plan.block_terms):
            group, variances = (
                model.random_terms[term].group,
                optimum.point.terms[term_index].variances,
            )
            effect_slice = slice(start, start := start + variances.shape[1])
            level_of_block = np.empty(len(group.levels), dtype=np.intp)
            level_of_block[plan.blocks] = group.codes[plan.order]
            effects = rotated_effects[term] = np.zeros(
                (len(residual), len(group.levels), variances.shape[1])
            )
            for whitened in forward.stacks:
                if isinstance(data := whitened.stack.data, Blockwise) and whitened.z is not None:
                    rows = product(whitened.root, data.times(residual))
                    sums = (whitened.z[..., effect_slice] * rows).sum(axis=2)
                    effects[:, level_of_block[data.blocks[0]]] = sums * variances[:, None]

        nan_mask = np.where(fit.status[replicate_slice] < FitStatus.UNIDENTIFIED, 1, np.nan)[
            :, None, None
        ]
        pairs = zip(plan.terms, compute_data_axes(problem, optimum.point), strict=True)
        return to_model_order(
            problem, [rotated_effects[term] @ axes.mT * nan_mask for term, axes in pairs]
        )

    term_count = len(fit.model.random_terms)
    return (
        map_sub_batches(fit, predict_sub_batch, merge=not fit.plan.block_terms)[:term_count]
        if term_count
        else ()
    )
