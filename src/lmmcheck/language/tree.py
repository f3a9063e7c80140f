"""The nodes of a syntax tree, and functions that traverse or rebuild one."""

from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Number:
    value: float


@dataclass(frozen=True)
class Text:
    value: str


@dataclass(frozen=True)
class Name:
    value: str


@dataclass(frozen=True)
class Call:
    """A function call or an operation. Brackets are the operator "(", as in R."""

    function: str
    arguments: tuple["Node", ...]
    keywords: tuple[tuple[str, "Node"], ...] = ()


Node = Number | Text | Name | Call


def get_children(node: Node) -> tuple[Node, ...]:
    if isinstance(node, Call):
        return (*node.arguments, *(value for _, value in node.keywords))
    return ()


def walk_tree(node: Node) -> Iterator[Node]:
    """Yield `node` and its descendants in pre-order."""
    stack = [node]
    while stack:
        current = stack.pop()
        yield current
        stack.extend(reversed(get_children(current)))


def list_names(node: Node) -> tuple[str, ...]:
    return tuple(dict.fromkeys(part.value for part in walk_tree(node) if isinstance(part, Name)))


def is_call(node: Node, *functions: str) -> bool:
    return isinstance(node, Call) and node.function in functions


def calls_any(node: Node, functions: Container[str]) -> bool:
    return any(isinstance(part, Call) and part.function in functions for part in walk_tree(node))


def replace_nodes(node: Node, get_replacement: Callable[[Node], Node | None]) -> Node:
    """Rebuild `node` from the root down. A replacement is not searched further."""
    if (replacement := get_replacement(node)) is not None:
        return replacement
    if not isinstance(node, Call):
        return node
    arguments = tuple(replace_nodes(argument, get_replacement) for argument in node.arguments)
    keywords = tuple((key, replace_nodes(value, get_replacement)) for key, value in node.keywords)
    return Call(node.function, arguments, keywords)


def rename_columns(node: Node, new_names: Mapping[str, str]) -> Node:
    """Replace each name that is a key of `new_names`. Functions and keywords are unchanged."""

    def get_replacement(part: Node) -> Node | None:
        return Name(new_names.get(part.value, part.value)) if isinstance(part, Name) else None

    return replace_nodes(node, get_replacement)
