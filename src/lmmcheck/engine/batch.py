"""Selecting and joining replicates in nested records of arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import numpy as np

from lmmcheck.array_types import BoolArray, IntArray

Record = TypeVar("Record")


@dataclass(frozen=True)
class Batched:
    """A record whose arrays have the replicate axis first, of length 1 if all share the array."""


def _map(function: Callable[..., Any], *records: Any) -> Any:
    first = records[0]
    if isinstance(first, np.ndarray):
        return function(*records)
    if isinstance(first, tuple):
        return tuple(_map(function, *parts) for parts in zip(*records, strict=True))
    if isinstance(first, Batched):
        fields = zip(*(vars(record).values() for record in records), strict=True)
        return type(first)(*(_map(function, *parts) for parts in fields))
    return first


def take(record: Record, replicates: IntArray | BoolArray | slice) -> Record:
    """These replicates of a record. What is shared stays shared."""
    if isinstance(replicates, np.ndarray) and replicates.dtype == bool:
        replicates = np.flatnonzero(replicates)

    def chosen(array: Any) -> Any:
        if len(array) == 1:
            return array
        if array.ndim == 1 or array.strides[0] != array.itemsize or isinstance(replicates, slice):
            return array[replicates]
        last = array.ndim - 1  # the replicates stay innermost in memory
        return (
            array.transpose(*range(1, last + 1), 0)
            .take(replicates, last)
            .transpose(last, *range(last))
        )

    return cast(Record, _map(chosen, record))


def _stretched(array: Any, replicates: int) -> Any:
    if len(array) == replicates:
        return array
    return np.broadcast_to(array, (replicates, *array.shape[1:]))


def expand(record: Record, replicates: int) -> Record:
    """The record with every array at full length, as views."""
    return cast(Record, _map(lambda array: _stretched(array, replicates), record))


def join(records: Sequence[Record], axis: int = 0) -> Record:
    """Records one after another. To be joined by replicate, their arrays must be at full length."""

    def concatenate(*arrays: Any) -> Any:
        if axis:
            arrays = tuple(_stretched(array, max(map(len, arrays))) for array in arrays)
        return np.concatenate(arrays, axis=axis)

    return records[0] if len(records) == 1 else cast(Record, _map(concatenate, *records))


def substitute(record: Record, replicates: IntArray, others: Record) -> Record:
    """A copy of a full-length record with `others` in the place of these replicates."""

    def overwrite(array: Any, other: Any) -> Any:
        copy = array.copy(order="K")
        copy[replicates] = other
        return copy

    return cast(Record, _map(overwrite, record, others)) if len(replicates) else record
