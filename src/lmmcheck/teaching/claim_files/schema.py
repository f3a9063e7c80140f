"""The tables of a claim file, and their static validation."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

from pydantic import BeforeValidator, model_validator

from lmmcheck.data import Section, validate_with
from lmmcheck.errors import InputError, format_value, parse_integer
from lmmcheck.generation import Names, restrict_to_choices
from lmmcheck.language import (
    COMPARISONS,
    Call,
    Node,
    Number,
    format_expression,
    is_logical,
    parse_expression,
    walk_tree,
)
from lmmcheck.size_limits import (
    MAX_CLAIM_COUNT,
    MAX_CLAIM_REPLICATE_COUNT,
    MAX_EXAMPLE_COUNT,
    check_size_limit,
)
from lmmcheck.teaching.claim_files.entries import (
    ExactOrRoundedNumber,
    FiniteNumber,
    Proportion,
    SearchRange,
)

# The parser would underflow 1e-1300 to zero, so it is rewritten as a power, which uses decimals.
_EXTREME_LITERAL = re.compile(r"(?<![\w.'\"`])([0-9]+\.?[0-9]*|\.[0-9]+)[eE]([-+]?[0-9]{3,})\b")

ClaimVerdictName = Literal["holds", "conditional", "false", "undecided", "no-data"]
# A claim's main checks, those that state it without its condition, and its invariants.
CheckRole = Literal["checks", "without", "facts"]


def _parse_count(maximum: int, value: object) -> int:
    return parse_integer(value, 1, maximum)


_ExampleCount = Annotated[int, validate_with(partial(_parse_count, MAX_EXAMPLE_COUNT))]
_ReplicateCount = Annotated[int, validate_with(partial(_parse_count, MAX_CLAIM_REPLICATE_COUNT))]


class CheckEntry(Section):
    """A `printed` number and its `value`, or a comparison that `holds`, optionally `for_all`."""

    example: ClassVar = '{ printed = "0.46", value = "sigma(m)" } or { holds = "sigma(m) < 1" }'

    printed: Annotated[object, validate_with(lambda value: value)] = None
    value: str | None = None
    holds: str | None = None
    study: str | None = None
    given: Mapping[str, ExactOrRoundedNumber] = {}
    for_all: Mapping[str, SearchRange] = {}
    when: str | None = None
    examples: _ExampleCount = 100
    margin: FiniteNumber | None = None
    replicates: _ReplicateCount | None = None
    tolerance: Proportion | None = None

    @property
    def expression(self) -> str:
        return self.holds or self.value or ""

    @cached_property
    def nodes(self) -> tuple[Node, ...]:
        """The tree of `expression`, and then that of `when` if it is set."""
        texts = (text for text in (self.expression, self.when) if text is not None)
        return tuple(
            parse_expression(_EXTREME_LITERAL.sub(r"(\1 * 10^\2)", text)) for text in texts
        )

    @cached_property
    def rate_calls(self) -> set[Node]:
        nodes = (node for root in self.nodes for node in walk_tree(root))
        return {node for node in nodes if isinstance(node, Call) and node.function == "rate"}

    @model_validator(mode="after")
    def _validate_expressions(self) -> Self:
        is_set = [value is not None for value in (self.printed, self.value, self.holds)]
        if is_set not in ([True, True, False], [False, False, True]):
            raise InputError("Set both 'printed' and 'value', or else only 'holds'.")
        for text in (self.holds, self.when):
            if text is not None and not is_logical(parse_expression(text)):
                raise InputError(
                    f"{format_value(text)} is not a comparison. Use <, <=, ==, !=, >= or >."
                )
        root = parse_expression(self.expression)
        if self.holds is None and (_is_literal(root) or is_logical(root)):
            raise InputError(
                f"'value' must compute a number, got {format_value(self.value)}. Write an "
                "expression such as coef(model, x)."
            )
        for root in self.nodes:
            for node in walk_tree(root):
                _reject_trivial_comparison(node)
        return self

    @model_validator(mode="after")
    def _validate_options(self) -> Self:
        if duplicates := self.given.keys() & self.for_all.keys():
            raise InputError(f"{min(duplicates)!r} is in both 'given' and 'for_all'. Remove one.")
        for name, bounds in self.for_all.items():
            # With the default step, the range from 0 to 1 would have only two values.
            if "step" not in bounds.model_fields_set:
                raise InputError(f"for_all.{name}: Add a 'step', such as 0.01, or 1 for a count.")
        if self.margin is not None and (self.holds is not None or self.margin <= 0):
            raise InputError("'margin' must be positive, and requires 'printed'.")
        if self.replicates is not None and not self.rate_calls:
            raise InputError("'replicates' requires rate(). Remove it.")
        return self


def _is_literal(node: Node) -> bool:
    if isinstance(node, Call) and node.function in ("(", "+", "-") and len(node.arguments) == 1:
        return _is_literal(node.arguments[0])
    return isinstance(node, Number)


def _reject_trivial_comparison(node: Node) -> None:
    if not isinstance(node, Call) or node.function not in COMPARISONS:
        return
    left, right = node.arguments
    if left == right or (_is_literal(left) and _is_literal(right)):
        raise InputError(f"{format_expression(node)} computes nothing. Put a quantity on one side.")


def _validate_check_list(value: object) -> object:
    if not isinstance(value, list):
        raise InputError(
            f"Expected a list of checks, got {format_value(value)}. Write [{{ ... }}, {{ ... }}]."
        )
    return value


def _validate_claim_list(value: object) -> object:
    if not (isinstance(value, list) and all(isinstance(table, dict) for table in value)):
        raise InputError(
            f"Expected an array of tables, got {format_value(value)}. Start each claim with "
            "[[claims]], in two brackets."
        )
    check_size_limit(len(value), MAX_CLAIM_COUNT, "claims", "Split the file.")
    return value


# The items are validated as CheckEntry later, so that an error can include the claim's id.
_RawChecks = Annotated[Sequence[Any], validate_with(_validate_check_list)]


class ClaimEntry(Section):
    key_hints: ClassVar = {
        "id": 'Name the claim, as in id = "spread".',
        "statement": "Add the claim in words.",
        **dict.fromkeys(["printed", "value", "holds"], "Put it in a check: checks = [{ ... }]."),
    }

    id: str
    statement: str
    study: str | None = None
    expected: Annotated[ClaimVerdictName, restrict_to_choices(*get_args(ClaimVerdictName))] = (
        "holds"
    )
    condition: str | None = None
    reason: str | None = None
    checks: _RawChecks = ()
    without: _RawChecks = ()
    facts: _RawChecks = ()

    @model_validator(mode="after")
    def _validate_expected_verdict(self) -> Self:
        conditional_parts = self.expected == "conditional", bool(self.condition), bool(self.without)
        if any(conditional_parts) and not all(conditional_parts):
            raise InputError(
                "A conditional claim has expected = \"conditional\", its 'condition' in words, and "
                "in 'without' the checks that are false without it. Add the missing key."
            )
        if self.expected == "no-data" and self.checks:
            raise InputError("A \"no-data\" claim has no 'checks'. Move them to 'facts'.")
        if not self.checks and not (self.expected in ("no-data", "undecided") and self.reason):
            raise InputError(
                "The claim has no 'checks'. Add a printed number or a comparison, or else set "
                '\'reason\', with expected = "no-data" or "undecided".'
            )
        return self


def _expand_data_shorthand(value: object) -> object:
    """data = "file.csv" defines a data set with the name "data"."""
    return {"data": value} if isinstance(value, str) else value


class ClaimSetup(Section):
    """The top-level keys of a claim file, and the setup comment of notes."""

    title: str = ""
    use: Names = ()
    study: str | None = None
    decimal: Annotated[str, restrict_to_choices(".", ",")] | None = None
    false_alarm: Proportion = 0.001
    figures: Mapping[str, ExactOrRoundedNumber] = {}
    studies: Mapping[str, object] = {}
    data: Annotated[Mapping[str, object], BeforeValidator(_expand_data_shorthand)] = {}
    fits: Mapping[str, object] = {}


class NotesSetup(ClaimSetup):
    thousands: Annotated[str, restrict_to_choices(" ")] | None = None


class ClaimFile(ClaimSetup):
    key_hints: ClassVar = dict.fromkeys(
        ["aim", "seed", "replicates", "parameters", "design", "truth"],
        "This key belongs to a study. Put it under [studies], or use `lmmcheck simulate`.",
    )

    claims: Annotated[Sequence[dict[str, Any]], validate_with(_validate_claim_list)] = ()
