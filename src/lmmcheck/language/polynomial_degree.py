"""An upper bound on the polynomial degree of an expression."""

import math
from collections.abc import Callable, Mapping

from lmmcheck.language.calls import AVERAGING_FUNCTIONS, CENTERING_FUNCTIONS, bind_arguments
from lmmcheck.language.tree import Call, Name, Node, Number, get_children

# The table of cells in [truth]: its means are the arguments, and its columns the keywords.
CELLS = "<cells>"
_LINEAR_FUNCTIONS = ("(", "I", "+", "-")


def compute_degree(
    node: Node, degree_by_name: Mapping[str, float], get_degree: Callable[[Call], float | None]
) -> float:
    """Bound the degree of `node` as a polynomial; infinity if it may not be one.

    Names that `degree_by_name` lacks are constants. `get_degree` overrides the degree of a call.
    """

    def compute_node_degree(part: Node) -> float:
        if not isinstance(part, Call):
            return degree_by_name.get(part.value, 0) if isinstance(part, Name) else 0
        if (degree := get_degree(part)) is not None:
            return degree
        if part.function == "ifelse":
            test, *branches = map(compute_node_degree, bind_arguments(part, "test", "yes", "no"))
            return math.inf if test else max(branches)
        degrees = list(map(compute_node_degree, get_children(part)))
        if not any(degrees):
            return 0
        match part:
            case Call(function) if function in (
                *_LINEAR_FUNCTIONS,
                *CENTERING_FUNCTIONS,
                *AVERAGING_FUNCTIONS,
            ):
                return max(degrees)
            case Call("*"):
                return sum(degrees)
            case Call("/" | "scale" | "first" | "previous") if not any(degrees[1:]):
                return degrees[0]
            case Call("^", (_, Number(power))) if power >= 1 and power % 1 == 0:
                return degrees[0] * power
            case Call(function, means) if function == CELLS and not any(degrees[len(means) :]):
                return max(degrees)
        return math.inf

    return compute_node_degree(node)
