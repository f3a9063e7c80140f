"""The order in which the random effects are eliminated.

The rows fall into *blocks*: the levels of the residual's group, or else of the factor with the
most random effects. Terms on that factor are handled inside the blocks. Each other term belongs
to a *stage*, whose *units* are sets of blocks that share no effect with other units, so that each
unit is a small dense problem. Nested factors give a chain of narrow stages, and crossed factors
one wide stage.

A long serial group is *cut* into pairs of neighbouring rows, and its terms become the first stage.
"""

from dataclasses import dataclass

import numpy as np

from lmmcheck.array_types import FloatArray, IntArray
from lmmcheck.engine.kernels.segments import Segments, rank_within_runs
from lmmcheck.model import ModelMatrices, is_constant_within, is_same_partition

# A serial group of up to this many rows is cheaper to factorise whole.
_LONGEST_UNCUT = 16


@dataclass(frozen=True)
class Placement:
    """Effect `e` of a level is column `start + e * slots + slot[level]` of the level's unit."""

    term: int
    effects: int
    start: int
    slots: int
    unit: IntArray  # (levels,)
    slot: IntArray  # (levels,)

    @property
    def columns(self) -> slice:
        return slice(self.start, self.start + self.effects * self.slots)


@dataclass(frozen=True)
class Stage:
    placements: tuple[Placement, ...]
    parents: Segments  # this stage's units, by their unit in the next stage

    @property
    def width(self) -> int:
        return int(self.placements[-1].columns.stop)


@dataclass(frozen=True)
class Plan:
    """`units`, `strata` and `blocks` label the rows after they are put in `order`."""

    order: IntArray | slice
    units: IntArray  # of the first stage
    strata: IntArray
    blocks: IntArray
    block_terms: tuple[int, ...]
    stages: tuple[Stage, ...]
    residual_term: int | None  # the term that stands for an unstructured residual
    is_cut: bool

    def in_order(self, values: FloatArray) -> FloatArray:
        """With its last axis, the rows, put in `order`."""
        return values if isinstance(self.order, slice) else values.take(self.order, axis=-1)

    @property
    def terms(self) -> tuple[int, ...]:
        """The model's terms in the order of their elimination."""
        staged = (place.term for stage in self.stages for place in stage.placements)
        return (*self.block_terms, *staged)

    @property
    def residual_index(self) -> int:
        """The position of `residual_term` in `terms`."""
        return self.terms.index(self.residual_term)

    @property
    def width(self) -> int:
        return sum(stage.width for stage in self.stages)

    @property
    def is_wide(self) -> bool:
        """Whether the stages' columns are better held sparse, though that takes a loop."""
        return self.width > 32 and self.width * len(self.blocks) > 1e6

    @property
    def unit_count(self) -> int:
        return int(self.units[-1]) + 1


def make_plan(model: ModelMatrices, *, may_cut: bool) -> Plan:
    residual = model.residual_term
    nothing = np.zeros(model.y.shape[-1], dtype=np.intp)
    codes = [term.group.codes for term in model.random_terms]
    if residual.group:
        blocks = residual.group.codes
    else:
        blocks = max(codes, key=lambda own: _effects_on(model, own), default=nothing)
    block_terms = tuple(i for i, own in enumerate(codes) if is_same_partition(own, blocks))
    chain = _cheapest(model, _chain(model, blocks, block_terms))

    is_cut = may_cut and residual.structure.is_markov and np.bincount(blocks).max() > _LONGEST_UNCUT
    if is_cut and block_terms:
        chain, block_terms = [(blocks, block_terms), *chain], ()

    strata = residual.strata.codes if residual.strata else nothing
    # Rows are rotated within a block and stratum, but serial blocks keep their rows in time order.
    within = [strata, blocks] if residual.time is None else [blocks, residual.time[0]]
    keys = [*within[::-1], *(units for units, _ in chain)]
    order = np.lexsort([key for key in keys if key is not nothing] or keys)
    numbered = [*(_renumber(units, order) for units, _ in chain), nothing]
    stages = tuple(
        Stage(_place(model, terms, units), Segments(_value_by_level(parents, units)))
        for (_, terms), units, parents in zip(chain, numbered, numbered[1:], strict=False)
    )
    rows = slice(None) if (np.diff(order) == 1).all() else order
    residual_term = len(codes) - 1 if residual.structure.is_unstructured else None
    labels = numbered[0][rows], strata[rows], blocks[rows]
    plan = Plan(rows, *labels, block_terms, stages, residual_term, bool(is_cut))
    return make_plan(model, may_cut=False) if is_cut and plan.is_wide else plan


def _value_by_level(values: IntArray, levels: IntArray) -> IntArray:
    table = np.zeros(levels.max() + 1, dtype=np.intp)
    table[levels] = values
    return table


def _effects_on(model: ModelMatrices, codes: IntArray) -> int:
    return sum(
        len(term.group.levels) * len(term.names)
        for term in model.random_terms
        if is_same_partition(term.group.codes, codes)
    )


def _connected(first: IntArray, second: IntArray) -> IntArray:
    """The finest partition in which both of these are nested."""
    if is_constant_within(second, first):
        return second
    if is_constant_within(first, second):
        return first
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    offset = int(first.max()) + 1
    size = offset + int(second.max()) + 1
    links = coo_array((np.ones(len(first)), (first, second + offset)), shape=(size, size))
    return connected_components(links, directed=False)[1][first].astype(np.intp)


# Each link is the unit of every row, and the terms that are eliminated in those units.
_Chain = list[tuple[IntArray, tuple[int, ...]]]


def _chain(model: ModelMatrices, blocks: IntArray, block_terms: tuple[int, ...]) -> _Chain:
    left = {
        i: term.group.codes for i, term in enumerate(model.random_terms) if i not in block_terms
    }
    chain: _Chain = []
    units = blocks
    while left:
        units = max([_connected(units, codes) for codes in left.values()], key=np.max)
        terms = tuple(i for i, codes in left.items() if is_constant_within(units, codes))
        left = {i: codes for i, codes in left.items() if i not in terms}
        chain.append((units, terms))
    return chain


def _cheapest(model: ModelMatrices, chain: _Chain) -> _Chain:
    """Merge the first stages if their many units would each carry a wide later stage along."""
    if len(chain) < 2:
        return chain

    def work(candidate: _Chain) -> float:
        total, columns = 0.0, len(model.names) + 1
        for units, terms in reversed(candidate):
            width = _place(model, terms, units)[-1].columns.stop
            columns += width
            # Beside the products, moving a unit's matrices costs as much as about 50 more columns.
            total += (units.max() + 1.0) * columns**2 * (width + 50)
        return total

    def merged(count: int) -> _Chain:
        terms = tuple(term for _, own in chain[:count] for term in own)
        return [(chain[count - 1][0], terms), *chain[count:]]

    return min(map(merged, range(1, len(chain) + 1)), key=work)


def _renumber(codes: IntArray, order: IntArray) -> IntArray:
    """The same partition, numbered as its levels appear among the ordered rows."""
    ordered = codes[order]
    numbers = np.cumsum(np.diff(ordered, prepend=ordered[0]) != 0)
    return _value_by_level(numbers, ordered)[codes]


def _place(model: ModelMatrices, terms: tuple[int, ...], units: IntArray) -> tuple[Placement, ...]:
    placements: list[Placement] = []
    for index in terms:
        term = model.random_terms[index]
        unit = _value_by_level(units, term.group.codes)
        by_unit = np.argsort(unit, kind="stable")
        slot = _value_by_level(rank_within_runs(unit[by_unit]), by_unit)
        start = placements[-1].columns.stop if placements else 0
        placements.append(Placement(index, len(term.names), start, int(slot.max()) + 1, unit, slot))
    return tuple(placements)
