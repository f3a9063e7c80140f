"""A fitted model, written as the [truth] of a study."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.backends import Estimation
from lmmcheck.data import Factor, format_number_label
from lmmcheck.errors import InputError
from lmmcheck.language import (
    AVERAGING_FUNCTIONS,
    CENTERING_FUNCTIONS,
    INTERCEPT,
    Call,
    Name,
    Node,
    Number,
    Text,
    format_expression,
    format_term,
    get_children,
    is_logical,
    is_summary,
    walk_tree,
)
from lmmcheck.model import (
    CodedTerm,
    CodedVariable,
    ColumnLayout,
    ModelVariables,
    build_column_layout,
)

# The parser limits the depth of a tree, and each term of a plain sum is one level of it.
_MAX_SUMMAND_COUNT = 100


def make_unique_name(label: str, used_names: Collection[str]) -> str:
    """Make an identifier from `label` that needs no backticks and is not in `used_names`."""
    name = re.sub(r"\W+", "_", label).strip("_")
    while name in used_names:
        name += "_"
    return name


def quote_level(label: str) -> str:
    """Format a level as a string literal of an expression."""
    if "'" in label and '"' in label:
        raise InputError(
            f"The level {label!r} has both kinds of quotation mark, which no expression can "
            "hold. Rename it."
        )
    return format_expression(Text(label)) if "'" in label else f"'{label}'"


def format_true_mean(
    estimation: Estimation, used_names: Collection[str]
) -> tuple[dict[str, float], str]:
    """Return one parameter per non-aliased coefficient, and the mean as an expression in them."""
    coding, variables = estimation.coding, estimation.coding.variables
    estimates = dict(zip(estimation.model.names, estimation.batch.coef[0].tolist(), strict=True))
    parameters: dict[str, float] = {}
    summands = []
    for term in coding.fixed.terms:
        codings = [_write_columns(variable, variables) for variable in term.variables]
        columns = zip(coding.fixed.names[term.columns], product(*codings[::-1]), strict=True)
        for label, parts in columns:
            if label in estimates:
                name = make_unique_name(
                    "b0" if label == INTERCEPT else f"b_{label}", {*used_names, *parameters}
                )
                parameters[name] = estimates[label]
                summands.append(" * ".join([name, *parts[::-1]]))
    summands += [
        _format_operand(_with_constants(x, variables)) for x in coding.spec.formula.offsets
    ]
    sums = [
        " + ".join(summands[start : start + _MAX_SUMMAND_COUNT])
        for start in range(0, len(summands), _MAX_SUMMAND_COUNT)
    ]
    return parameters, " + ".join(f"({part})" if sums[1:] else part for part in sums) or "0"


def _write_columns(variable: CodedVariable, variables: ModelVariables) -> list[str]:
    """Format an expression for each of the variable's columns in the model matrix."""
    if variable.levels is None:
        return [_format_operand(_with_constants(variable.node, variables))]
    indicators = [_format_indicator(variable.node, level, variables) for level in variable.levels]
    if variable.contrasts is None:
        return indicators[variable.first_level_index :]
    return [
        "({})".format(" + ".join(f"{w!r} * {x}" for w, x in zip(weights, indicators, strict=True)))
        for weights in zip(*variable.contrasts.rows, strict=True)
    ]


def iter_true_random_terms(estimation: Estimation) -> Iterator[tuple[str, dict[str, object]]]:
    variables = estimation.coding.variables
    for term, g in zip(
        estimation.coding.spec.formula.random, estimation.variances.random, strict=True
    ):
        layout = build_column_layout(term.effects, variables)
        terms = [_to_study_coding(coded_term, variables) for coded_term in layout.terms]
        effects = [
            str(int(term.effects.has_intercept)),
            *(format_term(t.term) for t in terms if t.term),
        ]
        names = [name for coded_term in terms for name in _list_column_names(coded_term)]
        g = _to_treatment_coding(g, layout, variables)
        sd = np.sqrt(np.diag(g))
        variance_entry: dict[str, object] = {"sd": sd[0].item()}
        if len(sd) > 1:
            scale = np.where(sd > 0, sd, 1)
            variance_entry = {
                "sd": dict(zip(names, sd.tolist(), strict=True)),
                "correlation": _to_correlation_entry(g / np.outer(scale, scale), names),
            }
        yield f"{' + '.join(effects)} | {format_term(term.group)}", variance_entry


def _to_study_coding(term: CodedTerm, variables: ModelVariables) -> CodedTerm:
    """Use treatment contrasts, and the pilot's constants in functions such as scale().

    Those functions also count the rows that the fit dropped, which the design lacks.
    """
    study_variables = []
    for variable in term.variables:
        node = variable.node
        calls = (part for part in walk_tree(node) if isinstance(part, Call))
        if any(call.function == "scale" or is_summary(call) for call in calls):
            node = _with_constants(node, variables)
            node = node if variable.levels else Call("I", (node,))
        study_variables.append(replace(variable, node=node, contrasts=None))
    return replace(term, variables=tuple(study_variables))


def _list_column_names(term: CodedTerm) -> list[str]:
    name_sets = product(*(variable.names for variable in reversed(term.variables)))
    return [":".join(reversed(names)) or INTERCEPT for names in name_sets]


def _to_treatment_coding(
    g: FloatArray, layout: ColumnLayout, variables: ModelVariables
) -> FloatArray:
    """A design file stores no contrasts. If Z = Z₀A, then ZGZ′ = Z₀(AGA′)Z₀′."""
    if not any(variable.contrasts for term in layout.terms for variable in term.variables):
        return g
    terms = (
        replace(
            term,
            variables=tuple(replace(variable_, contrasts=None) for variable_ in term.variables),
        )
        for term in layout.terms
    )
    row_count = variables.table.row_count
    blocks = (term.build_columns(variables.get_value)[0] for term in terms)
    z = np.vstack([np.broadcast_to(block, (len(block), row_count)) for block in blocks])
    a = np.linalg.lstsq(z.T, layout.build_matrix(variables)[0].T)[0]
    return np.asarray(a @ g @ a.T)


def build_true_residual(estimation: Estimation) -> dict[str, object]:
    spec, variances = estimation.coding.spec, estimation.variances
    sds = np.sqrt(variances.residual).tolist()
    sd: str | float = sds[0]
    if spec.strata and (strata := estimation.model.residual_term.strata):
        tests = (
            _format_indicator(spec.strata, level, estimation.coding.variables)
            for level in strata.levels
        )
        sd = " + ".join(f"{value!r} * {test}" for value, test in zip(sds, tests, strict=True))
    if spec.weights is not None:
        sd = f"({sd}) / sqrt({format_expression(Name(spec.weights))})"
    variance_entry: dict[str, object] = {"sd": sd}
    if spec.residual:
        time, group = (
            format_expression(spec.residual.time or Number(1)),
            format_term(spec.residual.group),
        )
        rho = np.asarray(variances.correlation)
        variance_entry["structure"] = f"{spec.residual.correlation}({time} | {group})"
        times = strata.levels if (strata := estimation.model.residual_term.strata) else ()
        variance_entry["correlation"] = (
            _to_correlation_entry(rho, times) if rho.ndim == 2 else rho.tolist()
        )
    return variance_entry


def _to_correlation_entry(matrix: FloatArray, names: Sequence[str]) -> object:
    """Return one number for a single pair, or else the upper triangle by name."""
    rows = np.clip((matrix + matrix.T) / 2, -1, 1).tolist()
    if len(rows) == 2:
        return rows[0][1]
    return {
        name: dict(zip(names[index + 1 :], rows[index][index + 1 :], strict=True))
        for index, name in enumerate(names[:-1])
    }


def _format_indicator(node: Node, level: str, variables: ModelVariables) -> str:
    """Format an expression that is 1 where `node` equals `level`, and 0 elsewhere."""
    while isinstance(node, Call) and node.function in ("factor", "as.factor"):
        node = get_children(node)[0]
    text = _format_operand(_with_constants(node, variables))
    if is_logical(node):
        return text if level == "TRUE" else f"(not {text})"
    values = variables.get_value(node)
    if isinstance(values, Factor):
        return f"({text} == {quote_level(level)})"
    # A level matches all numbers with the same label, such as 0.3 and 0.1 + 0.2.
    matching_values = [
        value for value in np.unique(values).tolist() if format_number_label(value) == level
    ]
    numbers = (level if float(level) == value else repr(value) for value in matching_values)
    return "({})".format(" or ".join(f"{text} == {number}" for number in numbers))


def _format_operand(node: Node) -> str:
    match node:
        case Call("I" | "(", (inner,)):
            return _format_operand(inner)
        case Call(function) if not function.isidentifier() or is_logical(node):
            return f"({format_expression(node)})"
    return format_expression(node)


def _with_constants(node: Node, variables: ModelVariables) -> Node:
    """Substitute the pilot's means and SDs, so that the truth is independent of the sample size."""
    if not isinstance(node, Call):
        return node
    if is_summary(node):
        return Call("(", (Number(variables.get_numbers(node)[0, 0].item()),))
    keywords = tuple((key, _with_constants(part, variables)) for key, part in node.keywords)
    arguments = tuple(_with_constants(part, variables) for part in node.arguments)
    if node.function not in (*CENTERING_FUNCTIONS, *AVERAGING_FUNCTIONS, "scale"):
        return Call(node.function, arguments, keywords)
    arguments_by_name = dict(zip(("x", "group"), arguments, strict=False)) | dict(keywords)
    x, value = Call("(", (arguments_by_name["x"],)), variables.get_numbers(node)
    raw = variables.get_numbers(dict(node.keywords).get("x") or node.arguments[0])
    if node.function != "scale" and "group" in arguments_by_name:
        average = Call("average", (arguments_by_name["x"], arguments_by_name["group"]))
        return (
            average
            if node.function in AVERAGING_FUNCTIONS
            else Call("(", (Call("-", (x, average)),))
        )
    if node.function in AVERAGING_FUNCTIONS:
        return Call("(", (Number(value[0, 0].item()),))
    unit = float(np.ptp(raw) / np.ptp(value)) if node.function == "scale" else 1.0
    operand = arguments_by_name["x"] if isinstance(arguments_by_name["x"], Name) else x
    centered = Call("(", (Call("-", (operand, Number(float(np.mean(raw - unit * value))))),))
    return centered if unit == 1 else Call("(", (Call("/", (centered, Number(unit))),))
