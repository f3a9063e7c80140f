"""Sums of products of two arrays, as in `np.einsum`, by whichever loop suits their layout."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from math import prod

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.engine.kernels.lane_loops import sum_products
from lmmcheck.engine.kernels.layout import FEWEST_LANES, innermost

# Up to this many multiplications a matrix, lanes beat BLAS even if the operands must be moved.
_SMALL_PRODUCT = 200
_ITEM = 8  # bytes

_Shape = tuple[int, ...]
_Routine = Callable[[FloatArray, FloatArray], FloatArray]


def contract(
    subscripts: str, left: FloatArray, right: FloatArray, *, symmetric: bool = False
) -> FloatArray:
    """`np.einsum`, where an axis that is summed is in both operands, and others may broadcast.

    With `symmetric`, the result is known to be so in its last two axes.
    """
    routine = _routine(subscripts, left.shape, left.strides, right.shape, right.strides, symmetric)
    return routine(left, right)


@dataclass(frozen=True)
class _Operand:
    labels: str
    sizes: dict[str, int]  # of the axes that are not of length 1
    steps: dict[str, int]  # likewise, in items

    @classmethod
    def of(cls, labels: str, shape: _Shape, strides: _Shape) -> "_Operand":
        real = [axis for axis in zip(labels, shape, strides, strict=True) if axis[1] != 1]
        return cls(labels, {a: size for a, size, _ in real}, {a: by // _ITEM for a, _, by in real})

    def arranged(self, *groups: str) -> Callable[[FloatArray], FloatArray]:
        """A function that gives the array one axis for each group of subscripts."""
        wanted = "".join(groups)
        order = sorted(range(len(self.labels)), key=lambda axis: wanted.find(self.labels[axis]))
        shape = [prod(self.sizes.get(label, 1) for label in group) for group in groups]
        return lambda array: array.transpose(order).reshape(shape)

    def sizes_without(self, labels: str) -> dict[str, int]:
        return {label: size for label, size in self.sizes.items() if label not in labels}

    def by_step(self, labels: str) -> str:
        return "".join(sorted(labels, key=lambda label: -self.steps[label]))

    def merged(self, labels: str) -> str:
        """The last of these axes, as far as they make one axis without a copy."""
        for at in range(len(labels) - 1, 0, -1):
            if self.steps[labels[at - 1]] != self.steps[labels[at]] * self.sizes[labels[at]]:
                return labels[at:]
        return labels


@dataclass(frozen=True)
class _Job:
    left: _Operand
    right: _Operand
    out: str
    sizes: dict[str, int]
    shared: str  # by both operands and the result
    rows: str  # in the result, from the left operand alone
    columns: str
    summed: str

    def count(self, labels: str) -> int:
        return prod(self.sizes[label] for label in labels)

    def unpacked(self, order: str) -> Callable[[FloatArray], FloatArray]:
        """A function that takes entries, which are in this order, to the result's own axes."""
        order += "".join(label for label in self.out if label not in order)
        shape, axes = [self.sizes.get(label, 1) for label in order], [*map(order.index, self.out)]
        return lambda array: array.reshape(shape).transpose(axes)


@lru_cache(maxsize=4096)
def _routine(
    subscripts: str,
    left_shape: _Shape,
    left_strides: _Shape,
    right_shape: _Shape,
    right_strides: _Shape,
    symmetric: bool,
) -> _Routine:
    first, second, out = subscripts.replace("->", ",").split(",")
    left = _Operand.of(first, left_shape, left_strides)
    right = _Operand.of(second, right_shape, right_strides)
    shared, rows, columns = (
        "".join(label for label in out if (label in left.sizes, label in right.sizes) == presence)
        for presence in [(True, True), (True, False), (False, True)]
    )
    summed = left.by_step("".join(label for label in left.sizes if label not in out))
    # The compiled loop would read outside the operands.
    if left.sizes_without(rows) != right.sizes_without(columns):
        raise ValueError(f"The shapes {left_shape} and {right_shape} do not fit {subscripts}.")
    job = _Job(left, right, out, left.sizes | right.sizes, shared, rows, columns, summed)
    if not summed:
        one, other = left.arranged(*out), right.arranged(*out)
        return lambda a, b: one(a) * other(b)
    if (lane := _lane(job)) is None:
        return _by_blas(job)
    if all(operand.steps.get(lane, 1) == 1 for operand in (left, right)):
        return _along_lanes(job, lane, symmetric)

    def moved(array: FloatArray, labels: str) -> FloatArray:
        return innermost(array, labels.index(lane)) if lane in labels else array

    return lambda a, b: contract(subscripts, moved(a, first), moved(b, second), symmetric=symmetric)


def _lane(job: _Job) -> str | None:
    """The axis to put in the lanes, or None if the matrices are better left to BLAS."""
    if not job.shared or 0 in job.sizes.values():
        return None
    each = job.rows + job.columns + job.summed
    larger = max(job.left, job.right, key=lambda operand: prod(operand.sizes.values()))
    for label, step in larger.steps.items():
        is_cheap = label in job.shared or job.count(each.replace(label, "")) <= _SMALL_PRODUCT
        if step == 1 and job.sizes[label] >= FEWEST_LANES and is_cheap:
            return label
    longest = max(job.shared, key=job.sizes.__getitem__)
    is_small = job.count(each) <= _SMALL_PRODUCT
    return longest if is_small and job.sizes[longest] >= FEWEST_LANES else None


def _along_lanes(job: _Job, lane: str, symmetric: bool) -> _Routine:
    matrix = job.out[-2:] if symmetric and lane not in job.out[-2:] else ""
    side = job.sizes.get(matrix[-1:], 1)
    kept = [label for label in job.out if label in job.sizes and label != lane]
    # So that what one matrix needs is used up before the next is fetched.
    kept.sort(key=lambda label: (label in matrix, label not in job.shared))
    # A sum runs on through further axes that follow the lanes in memory.
    run = min(job.left.merged(job.summed), job.right.merged(job.summed), key=len)
    run = run if run.endswith(lane) else lane
    summed, lanes = "".join(label for label in job.summed if label not in run), job.count(run)
    is_swapped = lane not in job.right.sizes
    operands = (job.right, job.left) if is_swapped else (job.left, job.right)
    axes = [
        [job.sizes[label], *(operand.steps.get(label, 0) for operand in operands)]
        for label in [*reversed(kept), *reversed(summed)]
    ]
    table = np.array(axes, dtype=np.intp).reshape(-1, 3)
    one, other = (_first_number(len(operand.labels)) for operand in operands)
    settings = len(kept), lanes, side, lane not in operands[0].sizes
    shape = job.count("".join(kept)), 1 if lane in job.summed else job.sizes[lane]
    places = shape[0] + job.count(summed), 2
    unpacked = job.unpacked("".join(kept) + lane * (lane in job.out))

    def routine(left: FloatArray, right: FloatArray) -> FloatArray:
        if is_swapped:
            left, right = right, left
        out = np.empty(shape)
        sum_products(left[one], right[other], out, table, np.empty(places, np.intp), settings)
        return unpacked(out)

    return routine


def _first_number(dimensions: int) -> tuple[int | slice, ...]:
    return (0,) * (dimensions - 1) + (slice(1),)


def _by_blas(job: _Job) -> _Routine:
    stack, sides = job.shared, []
    is_small = job.count(job.rows[-1:] + job.columns[-1:] + job.summed) <= _SMALL_PRODUCT
    for operand, labels in ((job.left, job.rows), (job.right, job.columns)):
        sides.append(labels if is_small else operand.merged(labels))
        stack += labels.removesuffix(sides[-1])
    rows, columns = sides
    one = job.left.arranged(*stack, rows, job.summed)
    other = job.right.arranged(*stack, job.summed, columns)
    unpacked = job.unpacked(stack + rows + columns)

    def dense(matrices: FloatArray) -> FloatArray:
        """As BLAS needs them: with contiguous rows or columns."""
        return matrices if _ITEM in matrices.strides[-2:] else np.ascontiguousarray(matrices)

    return lambda left, right: unpacked(dense(one(left)) @ dense(other(right)))
