"""Perturbing the variance fields of a fit record within their rounding."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any

import numpy as np

from lmmcheck.model import RecordFields

VARIANCE_FIELDS = ("sigma2", "random", "residual_params")


def perturb_variances(
    record: RecordFields, rounding: RecordFields, sign: int
) -> Iterator[RecordFields]:
    """The variance fields, with each number in turn moved by its rounding."""

    def iter_steps(node: Any, path: tuple[Any, ...]) -> Iterator[tuple[tuple[Any, ...], float]]:
        if isinstance(node, Mapping | list | tuple | np.ndarray):
            for key, value in node.items() if isinstance(node, Mapping) else enumerate(node):
                yield from iter_steps(value, (*path, key))
        elif isinstance(node, int | float) and node > 0:
            yield path, sign * node

    variances = {field: rounding.get(field) for field in VARIANCE_FIELDS}
    for path, step in iter_steps(variances, ()):
        perturbed_fields = {field: deepcopy(record.get(field)) for field in VARIANCE_FIELDS}
        parent: Any = perturbed_fields
        if "cov" in path:
            for key in path[: path.index("cov")]:
                parent = parent[key]
            cov = parent["cov"] = np.array(parent["cov"], dtype=float, ndmin=2)
            row, column = path[path.index("cov") + 1 :] or (0, 0)
            if row < column:
                continue
            cov[row, column] = cov[column, row] = cov[row, column] + step
        else:
            for key in path[:-1]:
                parent = parent[key]
            parent[path[-1]] += step
        yield perturbed_fields
