"""The arguments of a quantity: labels, such as the name of a fit, and numbers."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from lmmcheck.data import format_number_label
from lmmcheck.errors import InputError, suggest_name
from lmmcheck.language import (
    INTERCEPT,
    Call,
    Name,
    Node,
    Number,
    Text,
    bind_arguments,
    format_expression,
)
from lmmcheck.model import Evaluator, as_numbers


def get_label(node: Node) -> str:
    """Quotes are optional for a name, and for a coefficient such as a:b or (Intercept)."""
    if isinstance(node, Name | Text):
        return node.value
    return format_number_label(node.value) if isinstance(node, Number) else format_expression(node)


def resolve_name(kind: str, node: Node, choices: Collection[str]) -> str:
    """Return the label of `node`, which must be in `choices`. `kind` is for the error message."""
    if (name := get_label(node)) not in choices:
        raise InputError(f"There is no {kind} {name!r}. {suggest_name(name, choices)}")
    return name


def resolve_term(kind: str, node: Node, names: Collection[str]) -> str:
    """Like `resolve_name`, but `intercept` and `1` also denote (Intercept)."""
    label = get_label(node)
    if label.lower() in ("intercept", "1") and label not in names and INTERCEPT in names:
        return INTERCEPT
    return resolve_name(kind, node, names)


def split_keyword(call: Call, keyword: str) -> tuple[Call, Node | None]:
    """Return `call` without the argument `keyword`, and that argument."""
    keywords = dict(call.keywords)
    node = keywords.pop(keyword, None)
    return replace(call, keywords=tuple(keywords.items())), node


@dataclass(frozen=True)
class CallArguments:
    """A call of a quantity, and the evaluator of its numeric arguments."""

    call: Call
    evaluator: Evaluator

    @property
    def call_text(self) -> str:
        return format_expression(self.call)

    def bind_parameters(self, *parameters: str, required_count: int | None = None) -> list[Node]:
        return bind_arguments(self.call, *parameters, required_count=required_count)

    def evaluate_number(self, node: Node) -> float:
        values = as_numbers(self.evaluator(node), node)
        if values.size != 1:
            raise InputError(
                f"{format_expression(node)} has {values.size} values. Give one number."
            )
        return float(values.item())

    def evaluate_index(self, node: Node, length: int) -> int:
        """Convert the one-based index `node` to a zero-based index below `length`."""
        number = self.evaluate_number(node)
        if not number.is_integer() or not 1 <= number <= length:
            raise InputError(
                f"{self.call_text} has the invalid index {number:g}. Give 1 to {length}."
            )
        return int(number) - 1

    def split_keyword(self, keyword: str) -> tuple["CallArguments", Node | None]:
        call, node = split_keyword(self.call, keyword)
        return replace(self, call=call), node
