"""The dependency graph of computed columns, which determines what a contrast recomputes."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from lmmcheck.data import Column
from lmmcheck.errors import InputError
from lmmcheck.generation.design.scope import WITHIN_UNIT_FUNCTIONS, DrawScope
from lmmcheck.generation.design.units import broadcast_column
from lmmcheck.generation.draws.distributions import DRAW_FAMILIES
from lmmcheck.generation.simulation_spec import SimulationSpec
from lmmcheck.language import (
    Call,
    Name,
    Node,
    Number,
    bind_arguments,
    calls_any,
    format_expression,
    get_children,
    list_names,
    parse_expression,
    replace_nodes,
    walk_tree,
)

# Expressions by column name, in topological order.
Definitions = Mapping[str, Node]


@dataclass(frozen=True)
class ColumnGraph:
    expressions: Definitions  # the `value` entries of [design], and then [derived]
    unit_names: frozenset[str]
    recorded_names: frozenset[str]  # columns whose draws are stored, so that they can be recomputed

    @classmethod
    def from_study(cls, study: SimulationSpec) -> "ColumnGraph":
        expressions = {name: entry.value for name, entry in study.design.items() if entry.value}
        expressions |= study.derived
        rows = (row for estimand in study.contrasts.values() for row in estimand.contrast_rows)
        descendants = find_descendants(expressions, {name for row in rows for name in row.names})
        unit_names = frozenset(name for name, entry in study.design.items() if entry.units)
        return cls(expressions, unit_names, frozenset(descendants))

    @cached_property
    def deterministic_definitions(self) -> Definitions:
        """The expressions that contain no draw."""
        return {
            name: node
            for name, node in self.expressions.items()
            if not calls_any(node, DRAW_FAMILIES)
        }

    def select_definitions(self, set_names: Collection[str]) -> Definitions:
        """Select the columns that are recomputed under a contrast that sets `set_names`.

        A function of one row always is, so that it equals the same expression written inline. A
        column that draws or reads other rows is if it depends on a set column. It keeps its draws.
        """
        descendants = find_descendants(self.expressions, set_names)
        changed_names = {*set_names, *descendants}
        return {
            name: _fix_draws(name, node, changed_names)
            for name, node in self.expressions.items()
            if name in descendants or not calls_any(node, {*DRAW_FAMILIES, *WITHIN_UNIT_FUNCTIONS})
        }

    def name_draws(self, name: str, scope: DrawScope) -> dict[str, Column]:
        """Key the draws that `scope` recorded for a column as `select_definitions` reads them."""
        columns: dict[str, Column] = {}
        for draw in scope.recorded_draws or ():
            draw_name = _get_draw_name(name, self.expressions[name], draw.call)
            columns[draw_name] = draw.values
            if draw.standard_values is not None:
                columns[_get_standard_name(draw_name)] = draw.standard_values
        return {
            key: broadcast_column(column, scope.table.row_count) for key, column in columns.items()
        }

    def record_draws(self, name: str, scope: DrawScope) -> DrawScope:
        """Return the scope in which to evaluate the column `name`."""
        return replace(scope, recorded_draws=[]) if name in self.recorded_names else scope


def find_descendants(definitions: Definitions, names: Iterable[str]) -> set[str]:
    sources, descendants = set(names), set()
    for name, node in definitions.items():
        if sources.intersection(list_inputs(node)):
            sources.add(name)
            descendants.add(name)
    return descendants


def find_ancestors(definitions: Definitions, names: Iterable[str]) -> set[str]:
    """Find `names` and their transitive inputs."""
    ancestors = set(names)
    for name in reversed(list(definitions)):
        if name in ancestors:
            ancestors.update(list_inputs(definitions[name]))
    return ancestors


def list_inputs(node: Node) -> list[str]:
    """List the names in `node`, apart from the unit of a function such as first(x, unit)."""
    if isinstance(node, Call) and node.function in WITHIN_UNIT_FUNCTIONS:
        return list_inputs(bind_arguments(node, "x", "unit")[0])
    if isinstance(node, Name):
        return [node.value]
    return [name for child in get_children(node) for name in list_inputs(child)]


def fill_template(template: str, call: Call, **nodes: Node) -> Node:
    """Substitute the arguments of the draw `call`, and `nodes`, into the expression `template`."""
    family = DRAW_FAMILIES[call.function]
    if get_children(call):
        nodes |= dict(zip(family.parameters, bind_arguments(call, *family.parameters), strict=True))
    else:
        nodes |= {key: Number(x) for key, x in zip(family.parameters, family.defaults, strict=True)}
    return replace_nodes(
        parse_expression(template),
        lambda part: nodes.get(part.value) if isinstance(part, Name) else None,
    )


def require_recomputable(name: str, node: Node) -> None:
    for part in walk_tree(node):
        if isinstance(part, Call) and part.function in DRAW_FAMILIES:
            raise InputError(
                f"{name!r} depends on a column that this contrast sets, and "
                f"{format_expression(part)} cannot be recomputed with the same draw. Set {name} in "
                "the contrast too, or draw it with normal(), lognormal(), uniform(), "
                "exponential() or bernoulli()."
            )


def _fix_draws(name: str, expression: Node, changed_names: Collection[str]) -> Node:
    def get_replacement(node: Node) -> Node | None:
        if not isinstance(node, Call) or node.function not in DRAW_FAMILIES:
            return None
        draw_name = _get_draw_name(name, expression, node)
        if not any(argument in changed_names for argument in list_names(node)):
            return Name(draw_name)
        if (standard := DRAW_FAMILIES[node.function].standard) is None:
            return node
        formula = fill_template(standard[1], node, u=Name(_get_standard_name(draw_name)))
        # The arguments may draw too.
        return replace_nodes(formula, get_replacement)

    return replace_nodes(expression, get_replacement)


def _get_standard_name(draw_name: str) -> str:
    return f"{draw_name}, standardized"


def _get_draw_name(name: str, expression: Node, call: Call) -> str:
    """Equal calls are separate draws, so a call is identified by its position in the tree."""
    return f"<{name}, draw {[id(node) for node in walk_tree(expression)].index(id(call))}>"
