"""Parsing a model's options into a ModelSpec, which needs the registry of structures."""

from lmmcheck.errors import InputError, locate_errors
from lmmcheck.language import (
    Call,
    EstimationMethod,
    Formula,
    ModelSpec,
    Number,
    ResidualSpec,
    Term,
    TimeScale,
    format_expression,
    format_term,
    is_call,
    list_names,
    parse_expression,
    parse_formula,
    parse_groups,
)
from lmmcheck.model.structures.registry import format_structure_list, get_structure


def parse_model_spec(
    formula: str,
    *,
    method: EstimationMethod = "REML",
    weights: str | None = None,
    residual: str | None = None,
    variance_by: str | None = None,
) -> ModelSpec:
    """`weights` and `variance_by` are column names, and `residual` is like "ar1(t | id)"."""
    if not isinstance(formula, str):
        raise InputError("formula: Give it as text, such as 'y ~ x + (1 | g)'.")
    for key, column in {"weights": weights, "variance_by": variance_by}.items():
        if not isinstance(column, str | None):
            raise InputError(f"{key}: Give the name of a column.")
    with locate_errors("formula"):
        parsed_formula = parse_formula(formula)
    with locate_errors("residual"):
        residual_spec = None if residual is None else parse_residual(residual)
        if residual_spec:
            _reject_ambiguous_groups(residual_spec, parsed_formula)
    strata = residual_spec.strata if residual_spec else None
    if (
        residual_spec
        and strata
        and variance_by is not None
        and list_names(strata) != (variance_by,)
    ):
        raise InputError(
            f"variance_by: {residual_spec.correlation}() already has a variance for each level of "
            f"{format_expression(strata)}, and cannot have one for each level of {variance_by!r} "
            "too. Leave variance_by out."
        )
    return ModelSpec(parsed_formula, method, weights, residual_spec, variance_by)


def parse_residual(text: str) -> ResidualSpec:
    """Parse `structure(time | group)`."""
    match parse_expression(text) if isinstance(text, str) and "~" not in text else None:
        case Call(name, (Call("|", (time, group)),), ()) if name != "(":
            time_scale = get_structure(name).time_scale
        case _:
            raise InputError(
                f"{text!r} is not a structure. Write {format_structure_list()}, "
                "for a time t and a group g."
            )
    *outer_groups, innermost_group = parse_groups(group)
    group_text = format_expression(group)
    has_time = time_scale is not TimeScale.NONE
    if not has_time and time != Number(1):
        if outer_groups:  # This is mmrm's notation.
            raise _build_ambiguity_error(f"{name}(1", outer_groups[0], innermost_group)
        raise InputError(f"Compound symmetry has no time. Write {name}(1 | {group_text}).")
    # In other packages' notation, `t + 0` only removes an intercept.
    if has_time and (not list_names(time) or is_call(time, "+")):
        raise InputError(f"{name}() needs one column of times. Write {name}(t | {group_text}).")
    return ResidualSpec(
        name, innermost_group, time if has_time else None, time_scale, tuple(outer_groups), text
    )


def _reject_ambiguous_groups(residual: ResidualSpec, formula: Formula) -> None:
    """In nlme `a/b` nests b in a. In mmrm it gives each level of a its own covariance matrix.

    mmrm has no random terms, no `cs(1 | g)` and no car1(), so each of those implies nlme's meaning.
    """
    if not residual.outer_groups or residual.time_scale in (TimeScale.NONE, TimeScale.CONTINUOUS):
        return
    outer_group = residual.outer_groups[0]
    if not any(set(term.group) == set(outer_group) for term in formula.random):
        prefix = f"{residual.correlation}({format_expression(residual.time or Number(1))}"
        raise _build_ambiguity_error(prefix, outer_group, residual.group)


def _build_ambiguity_error(prefix: str, outer_group: Term, group: Term) -> InputError:
    outer, structure = format_term(outer_group), f"{prefix} | {format_term(group[::-1])})"
    return InputError(
        f"The '/' after {outer} is ambiguous. As in nlme, it may only nest the groups in {outer}, "
        f"with one covariance matrix for all: for that write {structure}. As in mmrm, it may give "
        f"each level of {outer} its own matrix: for that fit the rows of each level separately."
    )
