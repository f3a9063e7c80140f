"""A model made ready for the likelihood, a piece of its batch at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from math import ceil, comb

import numpy as np

from lmmcheck.array_types import BoolArray, FloatArray, IntArray
from lmmcheck.engine.batch import Batched, take
from lmmcheck.engine.kernels.segments import Segments
from lmmcheck.engine.parameters.correlations import (
    CorrelationFamily,
    DenseCorrelation,
    ExchangeableCorrelation,
    SerialCorrelation,
)
from lmmcheck.engine.parameters.residual_structures import (
    CorrelatedCovariance,
    DiagonalCovariance,
    ResidualCovariance,
    with_residual_term,
)
from lmmcheck.engine.preprocessing.elimination_plan import Plan, make_plan
from lmmcheck.engine.preprocessing.lag_index import Succession
from lmmcheck.engine.preprocessing.reduction import reduce_rows
from lmmcheck.engine.preprocessing.scaling import ScaledRows, Scaling, standardise
from lmmcheck.engine.preprocessing.stacks import Shared, Stack
from lmmcheck.language import EstimationMethod, TimeScale
from lmmcheck.model import ModelMatrices, Structure
from lmmcheck.size_limits import require_memory

# To stay near the cache, the rows that are reduced at once hold about this many numbers,
_ROW_NUMBERS = 4_000_000
# and a working array of the likelihood this many.
_PIECE_NUMBERS = 2_000_000
# The peak is about this many such arrays.
_WORKING_COPIES = 6


@dataclass(frozen=True)
class Problem(Batched):
    plan: Plan
    method: EstimationMethod
    scaling: Scaling
    stacks: tuple[Stack, ...]
    structure: ResidualCovariance
    duplicate_times: BoolArray
    capacity: int  # how many replicates, or starts, to take at once
    unobserved_pairs: BoolArray | None  # of the visits of an unstructured residual

    @property
    def dimension(self) -> FloatArray:
        """How many numbers the likelihood is a density of."""
        rank = (~self.scaling.aliased).sum(axis=1) if self.method == "REML" else 0
        return np.asarray(self.scaling.n_obs - rank, dtype=float)


def pieces(
    model: ModelMatrices, method: EstimationMethod, *, merge: bool = True
) -> Iterator[tuple[slice, Problem]]:
    """Consecutive runs of replicates, each with its problem.

    Without `merge` every block stays whole and apart, which is slower and loses nothing.
    """
    _recycle_memory()
    model = with_residual_term(model)
    plan = make_plan(model, may_cut=merge)
    stage_numbers = _stage_numbers(model, plan)
    if plan.stages:
        widest = max(plan.stages, key=lambda stage: stage.width)
        names = ", ".join(repr(model.random_terms[p.term].group.name) for p in widest.placements)
        require_memory(
            _WORKING_COPIES * stage_numbers,
            f"{widest.width:,} random effects of {names} are crossed with another factor, and "
            "have to be solved together. Use fewer levels, or drop a term.",
        )
    at_once = _ROW_NUMBERS / (stage_numbers + _row_numbers(model, plan))
    for outer in spans(len(model.y), at_once):
        problem = _prepare(select_replicates(model, outer), plan, method, merge)
        for inner in spans(outer.stop - outer.start, problem.capacity):
            span = slice(outer.start + inner.start, outer.start + inner.stop)
            yield span, problem if span == outer else take(problem, inner)


def spans(replicates: int, at_once: float) -> Iterator[slice]:
    """Consecutive runs of about one length."""
    count = max(round(replicates / ceil(at_once)), 1)
    for piece in range(count):
        yield slice(piece * replicates // count, (piece + 1) * replicates // count)


@cache
def _recycle_memory() -> None:
    """Freeing one large block, never touched, makes glibc keep freed memory from then on.

    Otherwise each working array is mapped afresh, and page faults take a fifth of the time.
    """
    np.empty(31 * 2**20, dtype=np.uint8)


def _count_parameters(model: ModelMatrices) -> int:
    residual = model.residual_term
    in_terms = sum(comb(len(term.names) + 1, 2) for term in model.random_terms)
    # An unstructured R is among the terms by now.
    return in_terms if residual.structure.is_unstructured else in_terms + residual.parameter_count


def _stage_numbers(model: ModelMatrices, plan: Plan) -> float:
    columns = plan.width + len(model.names) + 1.0
    return (_count_parameters(model) + 1) * plan.unit_count * columns**2


def _row_numbers(model: ModelMatrices, plan: Plan) -> float:
    """About how many numbers one replicate adds, before the stages."""
    varies = len(model.weights) > 1
    columns = 1 + len(model.names) * (varies or len(model.x) > 1)
    z_varies = varies or any(len(term.z) > 1 for term in model.random_terms)
    columns += z_varies * (3 + plan.width * (not plan.is_wide))
    return float(len(plan.blocks) * columns)


def select_replicates(model: ModelMatrices, span: slice | IntArray) -> ModelMatrices:
    def cut(array: FloatArray) -> FloatArray:
        return array if len(array) == 1 else array[span]

    time = model.residual_term.time
    return replace(
        model,
        y=cut(model.y),
        x=cut(model.x),
        weights=cut(model.weights),
        random_terms=tuple(replace(term, z=cut(term.z)) for term in model.random_terms),
        residual_term=replace(model.residual_term, time=None if time is None else cut(time)),
    )


def _prepare(model: ModelMatrices, plan: Plan, method: EstimationMethod, merge: bool) -> Problem:
    rows, scaling = standardise(model, plan, method)
    structure = model.residual_term.structure
    succession = None if structure.time_scale is TimeScale.NONE else Succession.of(plan, rows)
    stacks = reduce_rows(model, plan, rows, scaling, succession, merge=merge)
    longest = max(stack.shapes.z.shape[2] for stack in stacks)
    require_memory(
        _WORKING_COPIES * (_count_parameters(model) + 1.0) * max(map(_block_numbers, stacks)),
        f"it has {_count_parameters(model):,} covariance parameters, and groups of up to "
        f"{longest:,} rows that need a full matrix. Use a simpler residual, or smaller groups.",
    )
    numbers = 2 * (_count_parameters(model) + 1) * sum(map(_block_numbers, stacks))
    capacity = ceil(_PIECE_NUMBERS / (numbers + _stage_numbers(model, plan)))
    strata = int(plan.strata.max()) + 1
    covariance: ResidualCovariance = DiagonalCovariance(0 if structure.is_unstructured else strata)
    if structure.parameter_names:
        covariance = CorrelatedCovariance(strata, _build_family(structure, plan, rows, succession))
    duplicates = succession.repeats if succession else np.zeros(1, dtype=bool)
    unobserved = _find_unobserved_pairs(stacks, strata) if structure.is_unstructured else None
    return Problem(plan, method, scaling, stacks, covariance, duplicates, capacity, unobserved)


def _block_numbers(stack: Stack) -> float:
    _, shapes, rows, _ = stack.shapes.z.shape
    held = stack.data.shape_of.shape[1] if isinstance(stack.data, Shared) else shapes
    return float(held * rows**2)


def _build_family(
    structure: Structure, plan: Plan, rows: ScaledRows, succession: Succession | None
) -> CorrelationFamily:
    if structure.is_exchangeable:
        by_block = np.argsort(plan.blocks, kind="stable")
        sizes = Segments(plan.blocks[by_block]).total(rows.present[:, by_block].astype(float))
        return ExchangeableCorrelation(sizes.max(axis=1, keepdims=True))
    if not structure.is_markov or succession is None:
        return DenseCorrelation(structure)
    gaps = succession.gaps
    real = gaps > 0
    shortest = np.where(real.any(axis=1), gaps.min(axis=1, where=real, initial=np.inf), 1)
    typical = np.exp(np.log(gaps).sum(axis=1, where=real) / np.maximum(real.sum(axis=1), 1))
    signed = (structure.time_scale is TimeScale.DISCRETE) & (gaps % 2 == 1).any(axis=1)
    return SerialCorrelation(shortest[:, None], typical[:, None], signed[:, None])


def _find_unobserved_pairs(stacks: tuple[Stack, ...], visit_count: int) -> BoolArray | None:
    """(batch, visits, visits), true below the diagonal if no group has both visits, or None."""
    group_counts = np.zeros(1)
    for stack in stacks:
        has_visit = stack.shapes.z[..., -visit_count:].any(axis=2).astype(float)
        group_counts = group_counts + (has_visit * stack.counts[..., None]).mT @ has_visit
    is_unobserved: BoolArray = np.tril(group_counts == 0, -1)
    # With no pair observed there is no covariance to estimate, and the model is not identified.
    is_unobserved = is_unobserved & np.tril(group_counts, -1).any(axis=(1, 2), keepdims=True)
    return is_unobserved if is_unobserved.any() else None
