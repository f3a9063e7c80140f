"""Wilkinson and Rogers' algebra, which expands the operators of a formula into terms.

The order of terms and of the variables in them is R's, because coefficient names follow it.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product

from lmmcheck.errors import InputError
from lmmcheck.language.calls import is_logical
from lmmcheck.language.syntax import format_expression
from lmmcheck.language.tree import (
    Call,
    Name,
    Node,
    Number,
    Text,
    get_children,
    is_call,
    list_names,
    walk_tree,
)
from lmmcheck.size_limits import (
    MAX_RANDOM_TERM_COUNT,
    MAX_TERM_COUNT,
    MAX_TERM_PRODUCT_COUNT,
    check_size_limit,
)

INTERCEPT = "(Intercept)"
TERM_OPERATORS = ("+", "-", "*", "/", ":", "^", "%in%", "(")
BAR_OPERATORS = ("|", "||")
_FLAG_KEYWORDS = {"na.rm", "center", "scale"}

# Variables that are multiplied together or, in a group, crossed.
Term = tuple[Node, ...]
_Product = frozenset[int]  # indices of variables, in order of first appearance


@dataclass(frozen=True)
class Terms:
    """The terms of one model matrix."""

    has_intercept: bool
    terms: tuple[Term, ...]


@dataclass(frozen=True)
class RandomEffects:
    """Effects with a free covariance matrix, for each combination of the variables in `group`."""

    effects: Terms
    group: Term


def format_term(term: Term) -> str:
    return ":".join(map(format_expression, term))


def list_variables(terms: Terms) -> tuple[Node, ...]:
    return tuple(dict.fromkeys(variable for term in terms.terms for variable in term))


def check_random_term_count(count: int) -> None:
    check_size_limit(count, MAX_RANDOM_TERM_COUNT, "random terms", "Use fewer.")


def parse_random_term(bar: Node) -> tuple[RandomEffects, ...]:
    """Expand `effects | group` or `effects || group`."""
    return TermExpander().expand_random_term(bar)


def parse_groups(node: Node) -> tuple[Term, ...]:
    """Expand a grouping expression, from outer to inner: `a/b` gives `a` and `b:a`."""
    match node:
        case Call("(", (inner,)):
            return parse_groups(inner)
        case Call("/", (left, right)):
            outer = parse_groups(left)
            groups = (*outer, *((*inner, *outer[-1]) for inner in parse_groups(right)))
        case Call(":", (left, right)):
            groups = tuple((*a, *b) for a, b in product(parse_groups(left), parse_groups(right)))
        case _ if is_call(node, *TERM_OPERATORS, *BAR_OPERATORS) or not list_names(node):
            raise InputError(
                f"{format_expression(node)} is not a group. Write a column, 'a/b' or 'a:b' after "
                "the bar, and give each crossed factor its own term: (1 | a) + (1 | b)."
            )
        case _:
            return ((node,),)
    check_random_term_count(len(groups))
    return tuple(tuple(dict.fromkeys(group)) for group in groups)


def split_summands(node: Node) -> tuple[Node, ...]:
    """Split a sum, dropping redundant brackets. A subtracted part `x` becomes the unary `-x`."""
    match node:
        case Call("+" | "-" as sign, (*left, right)):
            preceding = split_summands(left[0]) if left else ()
            if sign == "+":
                return (*preceding, *split_summands(right))
            return (*preceding, Call("-", (_strip_brackets(right),)))
        case Call("(", (inner,)) if not any(is_call(part, "-") for part in walk_operators(inner)):
            return split_summands(inner)
    return (node,)


def _strip_brackets(node: Node) -> Node:
    return (
        _strip_brackets(node.arguments[0])
        if isinstance(node, Call) and node.function == "("
        else node
    )


def walk_operators(node: Node) -> Iterator[Node]:
    """Yield the term operators in `node` and their operands, in pre-order."""
    yield node
    if isinstance(node, Call) and node.function in TERM_OPERATORS:
        for argument in node.arguments:
            yield from walk_operators(argument)


class TermExpander:
    """Expands the parts of one formula in turn, with one shared limit on the work done."""

    def __init__(self) -> None:
        # The variables of the last expansion, including those whose terms were subtracted.
        self.variable_indices: dict[Node, int] = {}
        self._has_intercept = True
        self._is_subtracting = False
        self._product_count = 0

    def expand_summands(self, summands: Iterable[Node]) -> Terms:
        self._has_intercept, self.variable_indices = True, {}
        products: list[_Product] = []
        for summand in summands:
            match summand:
                case Call("-", (operand,)):
                    products = self._apply_sign(products, "-", operand)
                case _:
                    products = self._apply_sign(products, "+", summand)
        variables = list(self.variable_indices)
        terms = tuple(
            tuple(variables[index] for index in sorted(indices))
            for indices in sorted(products, key=len)
        )
        return Terms(self._has_intercept, terms)

    def expand_random_term(self, bar: Node) -> tuple[RandomEffects, ...]:
        if not isinstance(bar, Call) or bar.function not in BAR_OPERATORS:
            raise InputError(
                f"{format_expression(bar)!r} is not a random term. Write it like '1 + t | id'."
            )
        left, right = bar.arguments
        effects = self.expand_summands(split_summands(left))
        if not effects.has_intercept and not effects.terms:
            raise InputError(
                f"({format_expression(bar)}) has no effects. Add one, or drop the term."
            )
        blocks = [effects]
        if bar.function == "||":
            # As in lme4, the split is by term: a factor's effects stay correlated among themselves.
            blocks = [Terms(True, ())] if effects.has_intercept else []
            blocks += [Terms(False, (term,)) for term in effects.terms]
        groups = parse_groups(right)
        check_random_term_count(len(groups) * len(blocks))
        return tuple(RandomEffects(block, group) for group in groups for block in blocks)

    def _apply_sign(self, products: list[_Product], sign: str, node: Node) -> list[_Product]:
        if sign == "+":
            return _deduplicate_products([*products, *self._expand_node(node)])
        self._is_subtracting = not self._is_subtracting
        subtracted = set(self._expand_node(node))
        self._is_subtracting = not self._is_subtracting
        return [indices for indices in products if indices not in subtracted]

    def _multiply_products(self, left: list[_Product], right: list[_Product]) -> list[_Product]:
        self._product_count += len(left) * len(right)
        if self._product_count > MAX_TERM_PRODUCT_COUNT:
            raise InputError(
                f"Expanding the formula takes over {MAX_TERM_PRODUCT_COUNT:,} products of terms. "
                "Use fewer interactions."
            )
        return _deduplicate_products(a | b for a in left for b in right)

    def _expand_node(self, node: Node) -> list[_Product]:
        match node:
            case Number(0 | 1 as number):
                self._has_intercept = bool(number) != self._is_subtracting
                return []
            case Call("(", (inner,)):
                return self._expand_node(inner)
            case Call("+" | "-" as sign, (*left, right)):
                return self._apply_sign(self._expand_node(left[0]) if left else [], sign, right)
            case Call("^", (base, Number(power))) if power >= 1 and power.is_integer():
                products = factors = self._expand_node(base)
                for _ in range(min(int(power), len(factors)) - 1):
                    products = self._multiply_products(factors, products)
                return products
            case Call("*" | ":" | "/" | "%in%", (left, right)):
                return self._apply_operator(node, self._expand_node(left), self._expand_node(right))
        _validate_variable(node)
        return [frozenset([self.variable_indices.setdefault(node, len(self.variable_indices))])]

    def _apply_operator(
        self, call: Call, left: list[_Product], right: list[_Product]
    ) -> list[_Product]:
        if not left or not right:
            raise InputError(
                f"{format_expression(call)} needs a column on each side. For arithmetic, put it "
                "in I()."
            )
        if call.function == "%in%":
            return self._multiply_products(left, [frozenset().union(*right)])
        if call.function == "/":
            nested = self._multiply_products([frozenset().union(*left)], right)
            return _deduplicate_products([*left, *nested])
        interactions = self._multiply_products(left, right)
        if call.function == ":":
            return interactions
        return _deduplicate_products([*left, *right, *interactions])


def _validate_variable(node: Node) -> None:
    text = format_expression(node)
    if node == Name("."):
        raise InputError("'.' for all other columns is not supported. Name the columns.")
    if isinstance(node, Text):
        raise InputError(
            f"{text} is text, not a column. Write {format_expression(Name(node.value))}."
        )
    if is_call(node, "Q"):
        raise InputError(f"{text} is not a term. Put the column's name in `backticks`.")
    if is_call(node, "offset", *BAR_OPERATORS):
        term_text = text if is_call(node, "offset") else f"({text})"
        raise InputError(
            f"{term_text} cannot be part of another term. Add it to the formula with '+'."
        )
    for part in walk_tree(node):
        if is_call(part, "+") and any(map(_is_random_term, split_summands(part))):
            raise InputError(
                f"A random term is inside the variable {text}. Close each test or function before "
                "it, as in y ~ I(x > 0) + (1 | g)."
            )
        for keyword, value in part.keywords if isinstance(part, Call) else ():
            if keyword in _FLAG_KEYWORDS and value in (Name("T"), Name("F")):
                raise InputError(
                    f"Write TRUE or FALSE in full for {keyword} in {format_expression(part)}."
                )
    if is_call(node, "^") or not list_names(node):
        raise InputError(f"{text} is not a term. For arithmetic on a column, use I().")


def _is_random_term(node: Node) -> bool:
    """Whether `node` is a bar with no logical operand, and so unlikely to mean 'or'."""
    return is_call(node, *BAR_OPERATORS) and not any(map(is_logical, get_children(node)))


def _deduplicate_products(products: Iterable[_Product]) -> list[_Product]:
    distinct_products: dict[_Product, None] = {}
    for indices in products:
        distinct_products[indices] = None
        if len(distinct_products) > MAX_TERM_COUNT:
            raise InputError(
                f"The formula has over {MAX_TERM_COUNT:,} terms. Use fewer interactions."
            )
    return list(distinct_products)
