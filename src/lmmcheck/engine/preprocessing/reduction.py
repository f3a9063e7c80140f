"""From rows to stacks of blocks, which is all that the likelihood looks at.

Within a block and stratum (a *cell*), independent or exchangeable residuals look the same after
any rotation of the rows. So rotate until Z is confined to the first few: the others are then
independent of everything, and are pooled at once. Other blocks stay as they are, unless they
are cut.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from lmmcheck.array_types import FloatArray, IntArray
from lmmcheck.engine.batch import join
from lmmcheck.engine.kernels.segments import Segments, count_labels, orthonormalise
from lmmcheck.engine.parameters.shapes import Distinct, Traits, distinct_shapes
from lmmcheck.engine.preprocessing.elimination_plan import Plan
from lmmcheck.engine.preprocessing.lag_index import Succession
from lmmcheck.engine.preprocessing.pooling import Pooled, consolidate, packed, pool, worth_pooling
from lmmcheck.engine.preprocessing.scaling import ScaledRows, Scaling
from lmmcheck.engine.preprocessing.stacks import BlockData, Listed, Shared, Stack, Subtracted
from lmmcheck.model import ModelMatrices

if TYPE_CHECKING:
    from lmmcheck.engine.preprocessing.sparse_blocks import SparseColumns

# Factorising a block of up to this many rows costs less than looking up its shape.
_TINY = 3


@dataclass(frozen=True)
class _Rows:
    traits: Traits
    dense: list[FloatArray]  # groups of the columns of W, each (batch, columns, rows)
    sparse: "SparseColumns | None"  # the columns before them
    units: IntArray
    blocks: IntArray


def reduce_rows(
    model: ModelMatrices,
    plan: Plan,
    scaled: ScaledRows,
    scaling: Scaling,
    succession: Succession | None,
    *,
    merge: bool,
) -> tuple[Stack, ...]:
    """The stacks. With `merge`, blocks of one shape may lose their identity."""
    residual = model.residual_term
    has_shared_residual = residual.structure.is_exchangeable and residual.group is not None
    present = scaled.present[:, None].astype(float)
    position = has_shared_residual if scaled.time is None else scaled.time[:, None]
    z = join(scaled.z[: len(plan.block_terms)] or [present[:1, :0]], axis=1)
    traits = Traits(z, present, _masked(position, present), _masked(plan.strata, present))
    dense = [scaled.x, scaled.y]
    sparse = None
    if plan.stages:
        values, columns = _stage_columns(model, plan, scaled, scaling)
        if plan.is_wide:
            from lmmcheck.engine.preprocessing.sparse_blocks import SparseColumns

            sparse = SparseColumns.of(values, columns, plan.width)
        else:
            dense.insert(0, np.zeros((len(values), plan.width, columns.shape[1])))
            dense[0][:, columns, np.arange(columns.shape[1])] = values
    rows = _Rows(traits, dense, sparse, plan.units, plan.blocks)
    if plan.is_cut and succession:
        return _cut(rows, plan, succession.before)
    if not residual.structure.is_exchangeable:  # Rotating the rows would change R.
        return consolidate(_gather(rows, plan, merge))
    rotated, leftover = _rotate(rows, plan, exchangeable=has_shared_residual)
    return consolidate((*_gather(rotated, plan, merge), leftover))


def _masked(values: FloatArray | IntArray | bool, present: FloatArray) -> FloatArray:
    """Zero in the rows that are absent. If it is zero anyway, all replicates share it."""
    return np.asarray(values * (present if np.any(values) else present[:1]))


def _stage_columns(
    model: ModelMatrices, plan: Plan, scaled: ScaledRows, scaling: Scaling
) -> tuple[FloatArray, IntArray]:
    """Each row's (batch, effects, rows) values of the stages' Z, and the columns of W for them."""
    inner = len(plan.block_terms)
    values = [axes.mT @ z for axes, z in zip(scaling.z_axes[inner:], scaled.z[inner:], strict=True)]
    columns = []
    start = 0
    for stage in plan.stages:
        for place in stage.placements:
            slot = place.slot[model.random_terms[place.term].group.codes[plan.order]]
            columns += [start + place.start + e * place.slots + slot for e in range(place.effects)]
        start += stage.width
    return join(values, axis=1), np.array(columns)


def _rotate(rows: _Rows, plan: Plan, *, exchangeable: bool) -> tuple[_Rows, Stack]:
    """The rows that Z reaches after the rotation, and the stack of all the others."""
    starts = (np.diff(plan.blocks, prepend=-1) != 0) | (np.diff(plan.strata, prepend=-1) != 0)
    cells = Segments(np.cumsum(starts) - 1)
    z, row_present, row_position, _ = rows.traits
    span = join([z, row_position], axis=1) if exchangeable else z
    basis = orthonormalise(span, cells)
    count = span.shape[1]

    levels = int(plan.strata.max()) + 1
    segments = Segments(plan.units * levels + plan.strata, plan.unit_count * levels)
    left = segments.remainder(rows.dense, basis.vectors, cells, whole=rows.sparse is not None)
    loadings = [own.reshape(*own.shape[:2], count * cells.count) for own in left.loadings]

    units, strata, blocks = (
        np.tile(a[starts], count) for a in (plan.units, plan.strata, plan.blocks)
    )
    kept = basis.kept[:1] if basis.kept.all() else basis.kept
    present = kept.reshape(len(kept), 1, len(units)).astype(float)
    on_span = basis.loadings.reshape(len(span), count, len(units))
    z, position = (on_span[:, :-1], on_span[:, -1:]) if exchangeable else (on_span, 0 * present[:1])
    rotated_traits = Traits(z, present, position, _masked(strata, present))

    products = left.products
    sparse = rows.sparse and rows.sparse.rotate(basis.vectors, cells)
    if rows.sparse and sparse:
        top = rows.sparse.leftover_products(sparse, units * levels + strata, [left.rest], segments)
        bottom = np.concatenate([top[..., plan.width :].mT, products], axis=-1)
        products = np.concatenate([top, bottom], axis=-2)
    products = products.reshape(len(products), -1, levels, *products.shape[-2:])

    spare = cells.total(row_present[:, 0]) - kept.sum(axis=1)
    counts = spare @ (plan.strata[starts, None] == np.arange(levels))
    one = np.ones((1, 1, 1, levels))
    lone_rows = Traits(np.zeros((1, z.shape[1], 1, levels)), one, 0 * one, one * np.arange(levels))
    # With no row left over, the products are rounding, which a variance near zero would magnify.
    if not counts.all():
        products *= (counts > 0).reshape(-1, 1, levels, 1, 1)
    pooled = Pooled.of(products.swapaxes(1, 2), 1)
    return (
        _Rows(rotated_traits, loadings, sparse, units, blocks),
        Stack(lone_rows.as_shapes(), counts, pooled),
    )


def _cut(rows: _Rows, plan: Plan, before: IntArray) -> tuple[Stack, ...]:
    """Serial residuals are a Markov chain, so their density is a product over rows of the density
    of the row and the one before, over that of the one before.

    The likelihood and its derivatives are then exact, at a cost linear in the rows. The expected
    information is not, since it links rows that are further apart, so it only guides the search.
    """
    count = before.shape[1]
    follows = (before >= 0)[:, None].astype(float)

    def paired(values: FloatArray) -> FloatArray:
        earlier = np.take_along_axis(values, before[:, None], axis=-1) * follows
        return join([earlier, values], axis=2)

    z, present, time, stratum = rows.traits.each(paired)
    lag = (time[..., count:] - time[..., :count]) * follows
    traits = Traits(z, present, np.concatenate([0 * lag, lag], axis=2), stratum)
    both = _Rows(traits, [*map(paired, rows.dense)], None, *np.tile([rows.units, rows.blocks], 2))
    index, units = np.arange(2 * count).reshape(2, count), Segments(plan.units, plan.unit_count)
    pairs, singles = (
        packed(_stack(both, own, np.ones(1), units, merge=True)) for own in (index, index[:1])
    )
    return pairs, Stack(singles.shapes, -singles.counts, Subtracted(singles.data))


def _gather(rows: _Rows, plan: Plan, merge: bool) -> tuple[Stack, ...]:
    """Sort the blocks by size into stacks, so that padding to a common size wastes little."""
    used = np.flatnonzero(rows.traits.present[:, 0].any(axis=0))
    used = used[np.lexsort([rows.blocks[used], rows.units[used]])]
    starts = np.flatnonzero(np.diff(rows.blocks[used], prepend=-1))
    sizes = np.diff(starts, append=len(used))
    classes = np.ceil(2 * np.log2(np.maximum(sizes, 4)))
    result = []
    for size_class in np.unique(classes):
        chosen = classes == size_class
        offsets = np.arange(sizes[chosen].max())[:, None]
        real = offsets < sizes[chosen]
        index = used[starts[chosen] + offsets * real]
        units = Segments(rows.units[index[0]], plan.unit_count)
        result.append(_stack(rows, index, real.astype(float), units, merge))
    return tuple(result)


def _stack(rows: _Rows, index: IntArray, mask: FloatArray, units: Segments, merge: bool) -> Stack:
    is_in_order = index.size == len(rows.units) and (np.diff(index.ravel()) == 1).all()

    def gathered(group: FloatArray) -> FloatArray:
        if is_in_order:
            return group.reshape(*group.shape[:2], *index.shape)
        chosen = group.take(index, axis=-1)
        return chosen if mask.all() else chosen * mask

    size, blocks = index.shape
    traits = rows.traits.each(gathered)
    distinct = distinct_shapes(traits) if merge else None
    levels = rows.blocks[index[:1]]
    data: BlockData
    if rows.sparse:
        data = rows.sparse.blocks(rows.dense, index, mask, levels, units)
    else:
        groups = [gathered(group) for group in rows.dense]
        columns = sum(group.shape[1] for group in groups)
        if distinct and worth_pooling(distinct.count, size, columns, units):
            return _merged(distinct, pool(groups, units, distinct.shape_of, distinct.count))
        data = Listed(levels, units, join(groups, axis=1))
    if distinct and size > _TINY:
        return _merged(distinct, Shared(data, distinct.shape_of, distinct.count))
    return Stack(traits.as_shapes(), np.ones((1, blocks)), data)


def _merged(distinct: Distinct, data: BlockData) -> Stack:
    counts = count_labels(distinct.shape_of, distinct.count)
    return Stack(distinct.traits.as_shapes(), counts.astype(float), data)
