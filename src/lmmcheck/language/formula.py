"""An lme4 formula: its response, offsets, fixed terms and random terms."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from lmmcheck.errors import InputError
from lmmcheck.language.calls import bind_arguments
from lmmcheck.language.syntax import format_expression, parse_expression, wrap_operand
from lmmcheck.language.syntax_hints import get_character_hint
from lmmcheck.language.terms import (
    BAR_OPERATORS,
    TERM_OPERATORS,
    RandomEffects,
    TermExpander,
    Terms,
    check_random_term_count,
    list_variables,
    split_summands,
    walk_operators,
)
from lmmcheck.language.tree import Call, Node, is_call, list_names, rename_columns, walk_tree


@dataclass(frozen=True)
class Formula:
    """`fixed` and `random` are expanded, and `summands` is the right side as written.

    The methods change the summands and regenerate `text`, so `||` and `a/b` are preserved.
    """

    text: str
    response: Node
    offsets: tuple[Node, ...]
    fixed: Terms
    random: tuple[RandomEffects, ...]
    notes: tuple[str, ...]  # warnings on syntax that is valid but probably unintended
    # Variables that occur only in subtracted terms. R still drops the rows where they are missing.
    removed_variables: tuple[Node, ...] = ()
    # A random term is a call of "|" or "||", and a subtracted term a call of unary "-".
    summands: tuple[Node, ...] = field(default=(), compare=False)

    @property
    def fixed_summands(self) -> tuple[Node, ...]:
        """All but the random terms, so including any 0, 1 and offset()."""
        return tuple(node for node in self.summands if not is_call(node, *BAR_OPERATORS))

    @property
    def random_summands(self) -> tuple[Node, ...]:
        return tuple(node for node in self.summands if is_call(node, *BAR_OPERATORS))

    def with_summands(self, summands: Iterable[Node]) -> "Formula":
        return _build_formula(self.response, summands)

    def with_response(self, response: Node) -> "Formula":
        return _build_formula(response, self.summands)

    def rename_columns(self, new_names: Mapping[str, str]) -> "Formula":
        summands = (rename_columns(node, new_names) for node in self.summands)
        return _build_formula(rename_columns(self.response, new_names), summands)


def parse_summands(text: str) -> tuple[Node, ...]:
    """Parse the right side of a formula, such as "x + (1 | g)", without expanding it."""
    return split_summands(parse_expression(text))


def format_summands(summands: Iterable[Node]) -> str:
    """Invert `parse_summands`. The empty sum is "1"."""
    text, has_fixed_part = "", False
    for summand in summands:
        separator = " + " if text else ""
        match summand:
            case Call("-", (operand,)) if has_fixed_part:
                text += f" - {format_expression(wrap_operand(operand, '-'))}"
            # lme4 misreads a binary minus after only bars. Unary minus binds tighter than ':'.
            case Call("-", (operand,)):
                text += f"{separator}-{format_expression(wrap_operand(operand, ':'))}"
            case _:
                text += separator + format_expression(wrap_operand(summand, "+"))
        has_fixed_part = has_fixed_part or not is_call(summand, *BAR_OPERATORS)
    return text or "1"


def _build_formula(response: Node, summands: Iterable[Node]) -> Formula:
    return parse_formula(f"{format_expression(response)} ~ {format_summands(summands)}")


@lru_cache(maxsize=256)
def parse_formula(text: str) -> Formula:
    response, right_side = _parse_sides(text)
    summands = split_summands(right_side)
    bars, offsets, term_summands = [], [], []
    for summand in summands:
        if is_call(summand, *BAR_OPERATORS):
            bars.append(summand)
        elif isinstance(summand, Call) and summand.function == "offset":
            offsets += bind_arguments(summand, "x")
        else:
            term_summands.append(summand)
    expander = TermExpander()
    fixed = expander.expand_summands(term_summands)
    written_variables = list(expander.variable_indices)
    random: list[RandomEffects] = []
    for bar in bars:
        random += expander.expand_random_term(bar)
        if is_call(bar, "|"):  # lme4 rewrites '||' from its remaining terms.
            written_variables += expander.variable_indices
        check_random_term_count(len(random))
    blocks = (fixed, *(term.effects for term in random))
    retained_variables = {node for terms in blocks for node in list_variables(terms)}
    if response in retained_variables:
        raise InputError(
            f"{format_expression(response)} is on both sides of '~'. Remove it from one."
        )
    retained_variables.add(response)
    return Formula(
        text,
        response,
        offsets=tuple(dict.fromkeys(offsets)),
        fixed=fixed,
        random=tuple(random),
        notes=_build_power_notes(right_side),
        removed_variables=tuple(
            node for node in dict.fromkeys(written_variables) if node not in retained_variables
        ),
        summands=summands,
    )


def _parse_sides(text: str) -> tuple[Node, Node]:
    tree = parse_expression(text) if "~" in text and not text.lstrip().startswith("~") else None
    if not isinstance(tree, Call) or sum(is_call(part, "~") for part in walk_tree(tree)) != 1:
        hint = get_character_hint(text[:1_000]) or "Write it like y ~ x + (1 | g)."
        raise InputError(f"A formula needs a response and one '~'. {hint}")
    if tree.function != "~":
        raise InputError(
            "The '~' of a formula cannot be in brackets. Write the formula alone: y ~ x + (1 | g)."
        )
    response, right_side = tree.arguments
    if not list_names(response):
        raise InputError(
            f"The response {format_expression(response)} reads no column. Name a column."
        )
    if is_call(right_side, *BAR_OPERATORS):
        raise InputError("A random term needs brackets, as in 'y ~ x + (1 | g)'.")
    _reject_subtraction_after_bars(right_side)
    return response, right_side


def _reject_subtraction_after_bars(node: Node) -> None:
    """lme4's nobars() turns `(1 | g) - 1` into `1`, which reverses its meaning."""
    for part in walk_operators(node):
        match part:
            case Call("-", (left, right)) if all(
                is_call(summand, *BAR_OPERATORS) for summand in split_summands(left)
            ):
                text = format_expression(right)
                raise InputError(
                    f"lme4 reads '- {text}' as '+ {text}' when only random terms precede it. "
                    "Write the fixed part first, as in y ~ 0 + (1 | g)."
                )


def _build_power_notes(node: Node) -> tuple[str, ...]:
    notes: list[str] = []
    for part in walk_operators(node):
        match part:
            case Call("|" | "||", (left, _)):
                notes += _build_power_notes(left)
            case Call("^", (base, _)) if not is_call(base, *TERM_OPERATORS):
                text = format_expression(part)
                notes.append(
                    f"In a formula {text} means {format_expression(base)}. The power is I({text})."
                )
    return tuple(dict.fromkeys(notes))
