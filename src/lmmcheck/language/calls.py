"""What the tree alone says about a call to a built-in function: its arguments, type and inputs."""

from collections.abc import Iterable

from lmmcheck.errors import InputError
from lmmcheck.language.syntax import COMPARISONS, format_expression
from lmmcheck.language.tree import Call, Name, Node, get_children, is_call, walk_tree

# Each takes a column and, optionally, a group.
CENTERING_FUNCTIONS: tuple[str, ...] = ("center", "centre")
AVERAGING_FUNCTIONS: tuple[str, ...] = ("average", "mean")
# R's reductions of a column to one number.
SUMMARY_FUNCTIONS = ("mean", "sd", "min", "max")
_LOGICAL_FUNCTIONS = {*COMPARISONS, "&", "and", "|", "||", "or", "!", "not", "is.na"}


def bind_arguments(call: Call, *parameters: str, required_count: int | None = None) -> list[Node]:
    """Return the positional and keyword arguments of `call` in the order of `parameters`.

    Trailing parameters after the first `required_count` are optional.
    """
    arguments = dict(zip(parameters, call.arguments, strict=False)) | dict(call.keywords)
    argument_count = len(call.arguments) + len(call.keywords)
    min_count = len(parameters) if required_count is None else required_count
    bound_parameters = parameters[:argument_count]
    if not min_count <= argument_count <= len(arguments) or set(arguments) != set(bound_parameters):
        usage = f"{call.function}({', '.join(parameters)})"
        raise InputError(f"{format_expression(call)} has the wrong arguments. Write {usage}.")
    return [arguments[name] for name in bound_parameters]


def is_logical(node: Node) -> bool:
    """Whether the value of `node` has the type logical in R."""
    match node:
        case Call("(" | "I", (inner,)):
            return is_logical(inner)
        case Call(function):
            return function in _LOGICAL_FUNCTIONS
    return False


def is_summary(node: Node) -> bool:
    """Whether `node` reduces a column. mean(x, group), an error in R, is a group mean instead."""
    if not isinstance(node, Call) or node.function not in SUMMARY_FUNCTIONS:
        return False
    has_group = len(node.arguments) > 1 or "group" in dict(node.keywords)
    return not (node.function == "mean" and has_group)


def is_centering(node: Node) -> bool:
    """Whether `node` computes a mean over the rows that the model uses."""
    return is_call(node, *CENTERING_FUNCTIONS, *AVERAGING_FUNCTIONS) and not is_summary(node)


def get_factor_name(node: Node) -> str | None:
    """Return the column in `factor(column)`."""
    match node:
        case Call("factor" | "as.factor", (Name(name),)):
            return name
    return None


def get_column_name(node: Node) -> str | None:
    """Return the column in `column` or `factor(column)`."""
    return node.value if isinstance(node, Name) else get_factor_name(node)


def list_predictor_names(node: Node) -> tuple[str, ...]:
    """List the names in `node`, except those that only identify the group of a mean."""
    if isinstance(node, Call) and is_centering(node):
        return list_predictor_names(bind_arguments(node, "x", "group", required_count=1)[0])
    if isinstance(node, Name):
        return (node.value,)
    names = (name for child in get_children(node) for name in list_predictor_names(child))
    return tuple(dict.fromkeys(names))


def find_group_means(nodes: Iterable[Node]) -> list[Call]:
    """Find the group means that `nodes` compute, each normalised to `average(x, g)`."""
    calls = (part for node in nodes for part in walk_tree(node) if isinstance(part, Call))
    return [
        Call("average", tuple(bind_arguments(call, "x", "group")))
        for call in calls
        if is_centering(call) and len(get_children(call)) == 2
    ]
