"""Lists whose entries have names, so that two lists are paired by name and not by position."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from lmmcheck.array_types import FloatArray
from lmmcheck.errors import InputError
from lmmcheck.language import Call, Node, format_expression, get_children

# A value below this, relative to its natural scale such as its SE, is rounding error.
ZERO_TOLERANCE = 1e-11


@dataclass(frozen=True)
class NamedValues:
    """A vector, or a square matrix whose two axes have the same names."""

    values: ArrayLike
    names: Sequence[str]


QuantityValues = ArrayLike | NamedValues


class ListAligner:
    """Within one check, lists with the same names all take the order of the first of them."""

    def __init__(self) -> None:
        self._orders: dict[Hashable, list[str]] = {}
        self._names: dict[Node, Sequence[str]] = {}

    def align_values(self, call: Call, named_values: NamedValues) -> FloatArray:
        """Record the names of `call`, and return its values in the common order."""
        self._names[call] = named_values.names
        keys = list(map(_normalize_name, named_values.names))
        values = np.asarray(named_values.values)
        if len(set(keys)) < len(keys):  # as for the levels 1:2 and 2:1 of crossed groups
            keys = list(named_values.names)
        indices = {key: index for index, key in enumerate(keys)}
        order = [indices[key] for key in self._orders.setdefault(frozenset(keys), keys)]
        return np.asarray(values[np.ix_(*[order] * values.ndim)])

    def require_same_names(self, node: Node, reductions: set[str]) -> Node | None:
        """Raise InputError if `node` pairs lists with different names. Return one of its lists.

        `reductions` are the functions that turn a list into one value.
        """
        if node in self._names:
            return node
        operands = [self.require_same_names(child, reductions) for child in get_children(node)]
        lists = [operand for operand in operands if operand and len(self._names[operand]) > 1]
        for other in lists[1:]:
            first_keys, other_keys = (
                set(map(_normalize_name, self._names[operand])) for operand in (lists[0], other)
            )
            if unmatched := sorted(first_keys ^ other_keys):
                raise InputError(
                    f"{format_expression(lists[0])} and {format_expression(other)} are paired by "
                    f"name, and only one has {unmatched[0]!r}. Compare single entries, as in "
                    "coef(a, x) == coef(b, z)."
                )
        is_reduced = isinstance(node, Call) and node.function in reductions
        return lists[0] if lists and not is_reduced else None


def _normalize_name(name: str) -> str:
    """The interactions a:b and b:a are the same."""
    return ":".join(sorted(name.split(":")))
