"""One parser for formulas, expressions and contrasts. It builds a tree and runs nothing.

Precedence is R's, from lowest to highest:  ~   | || or   & and   ! not   comparisons   + -   * /
%in% %% %/%   :   unary + -   ^.  The consumer of the tree defines what each operator means.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NoReturn

import numpy as np

from lmmcheck.errors import InputError
from lmmcheck.language.syntax_hints import get_syntax_hint
from lmmcheck.language.tree import Call, Name, Node, Number, Text, get_children
from lmmcheck.size_limits import MAX_EXPRESSION_DEPTH, MAX_EXPRESSION_LENGTH, check_size_limit

COMPARISONS = ("<", "<=", "==", "!=", ">=", ">")
_INFIX_PRECEDENCE = {
    "~": 1,
    **dict.fromkeys(["|", "||", "or"], 2),
    **dict.fromkeys(["&", "and"], 3),
    **dict.fromkeys(COMPARISONS, 5),
    **dict.fromkeys(["+", "-"], 6),
    **dict.fromkeys(["*", "/"], 7),
    **dict.fromkeys(["%in%", "%%", "%/%"], 8),
    ":": 9,
    "^": 11,
}
_PREFIX_PRECEDENCE = {"!": 4, "not": 4, "+": 10, "-": 10}
_WORD_OPERATORS = {"and", "or", "not"}

# \w excludes combining marks, which names in Indic, Thai and decomposed Latin text need, so a
# name may contain any non-ASCII character that is not a space, a dash or a quotation mark.
_NAME = r"(?![0-9])(?:[\w.]|[^\x00-\x7f\s\u2010-\u201f\u2212\u00d7])+"
_TOKEN = re.compile(
    rf"""\s*(?:(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)
    |(?P<name>{_NAME})|`(?P<quoted>[^`]+)`|(?P<text>'[^']*'|"[^"]*")
    |(?P<operator>%in%|%/%|%%|\|\||\*\*|[=!<>]=|[-+*/^:~|&!<>=(),])|(?P<invalid>\S))""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class _Token:
    kind: str
    value: str
    position: int


def _tokenize_source(source: str) -> Iterator[_Token]:
    for match in _TOKEN.finditer(source.rstrip()):
        kind = str(match.lastgroup)
        value, position = match[kind], match.start(kind)
        if kind == "name" and value in _WORD_OPERATORS:
            kind = "operator"
        if kind == "operator" and value == "**":
            value = "^"
        yield _Token("name" if kind == "quoted" else kind, value, position)
    yield _Token("end", "", len(source))


class _ExpressionParser:
    """A precedence-climbing parser. `tokens` is a stack, with the next token on top."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.tokens = list(_tokenize_source(source))[::-1]

    def is_next_operator(self, operator: str, lookahead: int = 0) -> bool:
        token = self.tokens[-1 - lookahead]
        return token.kind == "operator" and token.value == operator

    def raise_syntax_error(self, expected: str) -> NoReturn:
        token = self.tokens[-1]
        before, after = self.source[: token.position], self.source[token.position :]
        excerpt = before if len(before) <= 80 else "..." + before[-80:]
        excerpt += after if len(after) <= 40 else after[:40] + "..."
        if token.kind == "end":
            raise InputError(f"{excerpt!r} ends too soon. Add {expected}.")
        if token.kind in ("text", "name") and after[0] in "'\"`":  # This quotation is closed.
            hint = f"Write {expected} there."
        elif token.value == ")" and before.count(")") >= before.count("("):
            hint = "Remove it, or add its '('."
        else:
            suffix = (
                ", or put a name that has spaces in `backticks`" if token.kind == "name" else ""
            )
            hint = get_syntax_hint(before, after) or f"Write {expected} there{suffix}."
        raise InputError(
            f"Unexpected {token.value[:40]!r} at character {token.position + 1} of {excerpt!r}. "
            f"{hint}"
        )

    def consume_operator(self, operator: str) -> None:
        if not self.is_next_operator(operator):
            self.raise_syntax_error(repr(operator))
        self.tokens.pop()

    def parse_operations(self, outer_precedence: int, depth: int) -> Node:
        """Parse operands joined by operators whose precedence exceeds `outer_precedence`."""
        _check_depth(depth)
        left = self.parse_operand(depth)
        while self.tokens[-1].kind == "operator":
            operator = self.tokens[-1].value
            precedence = _INFIX_PRECEDENCE.get(operator, 0)
            if precedence <= outer_precedence:
                break
            self.tokens.pop()
            # Only ^ is right-associative.
            right = self.parse_operations(
                precedence - 1 if operator == "^" else precedence, depth + 1
            )
            # R rejects a chain too, and Python gives it another meaning.
            if operator in COMPARISONS and isinstance(left, Call) and left.function in COMPARISONS:
                raise InputError(
                    "This chains two comparisons. Join them with 'and', as in 0 < x and x < 2."
                )
            left = Call(operator, (left, right))
        return left

    def parse_operand(self, depth: int) -> Node:
        token = self.tokens[-1]
        if token.kind == "operator" and token.value in _PREFIX_PRECEDENCE:
            self.tokens.pop()
            operand = self.parse_operations(_PREFIX_PRECEDENCE[token.value], depth + 1)
            return Call(token.value, (operand,))
        if self.is_next_operator("("):
            self.tokens.pop()
            inner = self.parse_operations(0, depth + 2)
            self.consume_operator(")")
            return Call("(", (inner,))
        if token.kind not in {"number", "text", "name"}:
            self.raise_syntax_error("a name or a number")
        self.tokens.pop()
        if token.kind == "number":
            return Number(float(token.value))
        if token.kind == "text":
            return Text(token.value[1:-1])
        if not self.is_next_operator("("):
            return Name(token.value)
        if not token.value.replace(".", "_").isidentifier() or token.value in _WORD_OPERATORS:
            self.raise_syntax_error("an operator")
        return self.parse_call(token.value, depth)

    def parse_call(self, function: str, depth: int) -> Call:
        self.consume_operator("(")
        arguments: list[Node] = []
        keywords: dict[str, Node] = {}
        while not self.is_next_operator(")"):
            if arguments or keywords:
                if not self.is_next_operator(","):
                    self.raise_syntax_error("',' or ')'")
                self.tokens.pop()
            if self.tokens[-1].kind == "name" and self.is_next_operator("=", lookahead=1):
                keyword = self.tokens.pop().value
                self.tokens.pop()
                if keyword in keywords:
                    raise InputError(f"{function}() is given {keyword!r} twice. Keep one.")
                keywords[keyword] = self.parse_operations(0, depth + 2)
            else:
                arguments.append(self.parse_operations(0, depth + 2))
        self.tokens.pop()
        return Call(function, tuple(arguments), tuple(keywords.items()))


def _check_depth(depth: int) -> None:
    if depth > MAX_EXPRESSION_DEPTH:
        raise InputError(
            f"The expression has over {MAX_EXPRESSION_DEPTH} nested operations. Shorten it, or "
            "group the parts of a long sum in brackets."
        )


@lru_cache(maxsize=1024)
def parse_expression(source: str) -> Node:
    check_size_limit(len(source), MAX_EXPRESSION_LENGTH, "characters", "Shorten it.")
    parser = _ExpressionParser(source)
    tree = parser.parse_operations(0, depth=0)
    if parser.tokens[-1].kind != "end":
        parser.raise_syntax_error("an operator")
    # A left-associative chain deepens the tree without recursion in the parser.
    layer, depth = [tree], 0
    while layer := [child for node in layer for child in get_children(node)]:
        depth += 1
        _check_depth(depth)
    return tree


def format_expression(node: Node) -> str:
    """Return the text of R's deparse() for `node`, from which R names a coefficient."""
    match node:
        case Number(value):
            return _format_number(value)
        case Text(value):
            return f"'{value}'" if '"' in value else f'"{value}"'
        case Name(value):
            is_syntactic = re.fullmatch(_NAME, value) and not re.match(r"_|\.[0-9]", value)
            return value if is_syntactic and value not in _WORD_OPERATORS else f"`{value}`"
        case Call("(", (inner,)):
            return f"({format_expression(inner)})"
        case Call(operator, (operand,)) if operator in _PREFIX_PRECEDENCE:
            separator = " " if operator in _WORD_OPERATORS else ""
            return f"{operator}{separator}{format_expression(operand)}"
        case Call(operator, (left, right)) if operator in _INFIX_PRECEDENCE:
            separator = "" if operator in {"^", ":", "/", "%%", "%/%"} else " "
            return separator.join([format_expression(left), operator, format_expression(right)])
    parts = [format_expression(argument) for argument in node.arguments]
    parts += [
        f"{format_expression(Name(key))} = {format_expression(value)}"
        for key, value in node.keywords
    ]
    return f"{node.function}({', '.join(parts)})"


def wrap_operand(node: Node, operator: str) -> Node:
    """Add the brackets that `node` needs to be parsed back as an operand of infix `operator`."""
    if not isinstance(node, Call):
        return node
    precedences = _PREFIX_PRECEDENCE if len(node.arguments) == 1 else _INFIX_PRECEDENCE
    if node.function in precedences and precedences[node.function] <= _INFIX_PRECEDENCE[operator]:
        return Call("(", (node,))
    return node


def _format_number(value: float) -> str:
    """Use 15 significant digits, in scientific notation only if that is shorter."""
    fixed = np.format_float_positional(value, 15, fractional=False, trim="-")
    scientific = np.format_float_scientific(value, 14, trim="-")
    return scientific if len(scientific) < len(fixed) else fixed
