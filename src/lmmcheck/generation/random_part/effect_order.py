"""Pairing the SDs and correlations of [truth] with effects, by name or by position."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from lmmcheck.errors import InputError, locate_errors, suggest_name
from lmmcheck.generation.config.value_types import NestedNodes, NodesByName, has_shape, iter_leaves
from lmmcheck.language import Node, Number


@dataclass(frozen=True)
class EffectOrder:
    """The effects of one covariance matrix, in the order of its rows."""

    names: tuple[str, ...]
    # The same effects as indices, in the order in which the study file writes them.
    written_indices: tuple[int, ...]

    def order_scales(self, values: NestedNodes | NodesByName) -> list[Node]:
        """Return the SD or the variance of each effect."""
        effect_count = len(self.names)
        if isinstance(values, Mapping):
            by_index = self._index_by_name(values)
            if missing := [name for index, name in enumerate(self.names) if index not in by_index]:
                raise InputError(f"The effect {missing[0]!r} has no value. Add it; 0 is legal.")
            return [_get_scalar(by_index[index]) for index in range(effect_count)]
        if not has_shape(values, (effect_count,)) and not (
            effect_count == 1 and has_shape(values, ())
        ):
            expected = "one value" if effect_count == 1 else f"a list of {effect_count} values"
            raise InputError(f"Give {expected}, for {', '.join(self.names)}.")
        nodes = list(iter_leaves(values))
        if nodes != [nodes[index] for index in self.written_indices]:
            raise self._build_order_error(", ".join(f'"{name}" = ...' for name in self.names))
        return nodes

    def order_correlations(self, values: NestedNodes | NodesByName) -> list[Node]:
        """Return the entries of the correlation matrix, row by row."""
        effect_count = len(self.names)
        cells = list(product(range(effect_count), repeat=2))
        if isinstance(values, Mapping):
            by_pair = self._index_by_pair(values)
            return [
                by_pair.get(frozenset(cell), Number(float(cell[0] == cell[1]))) for cell in cells
            ]
        if not isinstance(values, tuple):
            return [Number(1) if row == column else values for row, column in cells]
        if not has_shape(values, (effect_count, effect_count)):
            raise InputError(
                f"Give one number, or {effect_count} lists of {effect_count}, for "
                f"{', '.join(self.names)}."
            )
        nodes = list(iter_leaves(values))
        if nodes != [
            values[row][column] for row, column in product(self.written_indices, repeat=2)
        ]:
            raise self._build_order_error(f'"{self.names[0]}" = {{ "{self.names[1]}" = ... }}')
        return nodes

    def _index_by_name(self, values: NodesByName) -> dict[int, NestedNodes | NodesByName]:
        """`b:a` names the effect `a:b` too."""
        index_by_name = {_sort_parts(name): index for index, name in enumerate(self.names)}
        index_by_name |= {name: index for index, name in enumerate(self.names)}
        by_index = {}
        for name, value in values.items():
            if (index := index_by_name.get(name, index_by_name.get(_sort_parts(name)))) is None:
                raise InputError(f"There is no effect {name!r}. {suggest_name(name, self.names)}")
            if index in by_index:
                raise InputError(f"The effect {self.names[index]!r} is named twice. Keep one.")
            by_index[index] = value
        return by_index

    def _index_by_pair(self, values: NodesByName) -> dict[frozenset[int], Node]:
        by_pair: dict[frozenset[int], Node] = {}
        for row, entries in self._index_by_name(values).items():
            with locate_errors(self.names[row]):
                if not isinstance(entries, Mapping):
                    raise InputError(
                        'A correlation needs two effects. Write it like { "(Intercept)" = '
                        "{ t = 0.3 } }."
                    )
                for column, entry in self._index_by_name(entries).items():
                    node = _get_scalar(entry)
                    if by_pair.setdefault(frozenset((row, column)), node) != node:
                        raise InputError(
                            f"Its correlation with {self.names[column]!r} has two different "
                            "values. Keep one."
                        )
        return by_pair

    def _build_order_error(self, example: str) -> InputError:
        written_names = (self.names[index] for index in self.written_indices)
        return InputError(
            f"A list is ambiguous here: the study writes the order {', '.join(written_names)}, and "
            f"the model has {', '.join(self.names)}. Give the values by name: {{ {example} }}."
        )


def sort_indices(keys: Sequence[tuple[int, ...]]) -> tuple[int, ...]:
    return tuple(sorted(range(len(keys)), key=keys.__getitem__))


def _sort_parts(name: str) -> str:
    return ":".join(sorted(name.split(":")))


def _get_scalar(value: NestedNodes | NodesByName) -> Node:
    if isinstance(value, tuple | Mapping):
        raise InputError("A name takes one number or expression. Remove the list or table.")
    return value
