"""The call that each R package's manual teaches for a model, as R code on the data frame `d`.

The server runs these lines and the script prints them, so the two cannot differ. The columns that
they add have a dot in their names, which no column of a TranslatedCase has.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from lmmcheck.backends.adapters.translated_case import TranslatedCase
from lmmcheck.backends.base import UnsupportedError
from lmmcheck.data import Factor
from lmmcheck.language import ResidualSpec, Term
from lmmcheck.model import Grouping, is_constant_within, is_same_partition
from lmmcheck.size_limits import MAX_VISIT_LEVEL_COUNT

_SUPPORTED_STRUCTURES = {"cs", "ar1", "car1", "un"}


@dataclass(frozen=True)
class RCall:
    """`lines` assign the model to `fit`. `groups` maps the package's group names to terms."""

    lines: tuple[str, ...]
    groups: Mapping[str, Term] = field(default_factory=dict)


def format_r_string(text: str) -> str:
    """Return a string literal in printable ASCII, which means the same in every locale."""

    def escape_character(character: str) -> str:
        if character in '"\\':
            return "\\" + character
        return character if " " <= character <= "~" else f"\\U{ord(character):08x}"

    return '"' + "".join(map(escape_character, text)) + '"'


def format_r_vector(entries: Iterable[str | float | None]) -> str:
    return f"c({', '.join(map(_format_r_scalar, entries))})"


def _format_r_scalar(value: str | float | None) -> str:
    if value is None:
        return "NA"
    return format_r_string(value) if isinstance(value, str) else repr(float(value))


def build_lme4_call(translation: TranslatedCase) -> RCall:
    if not translation.spec.formula.random:
        raise UnsupportedError("lmer() needs a random term.")
    if translation.spec.residual_text:
        raise UnsupportedError("lmer() has independent residuals with one variance.")
    weights = f", weights = {name}" if (name := translation.add_weights_column()) else ""
    formula = translation.translate_formula(random=True)
    return RCall(
        (f"fit <- lmer({formula}, data = d, REML = {_format_reml_flag(translation)}{weights})",)
    )


def build_nlme_call(translation: TranslatedCase) -> RCall:
    spec = translation.spec
    _reject_offsets(translation, "nlme")
    if not translation.model.names:
        raise UnsupportedError("nlme needs a fixed effect.")
    groups = [term.group for term in spec.formula.random]
    levels = _order_nested_groups(
        translation, groups + ([spec.residual.group] if spec.residual else [])
    )
    random = {name: group for name, group in levels.items() if group in groups}
    lines, arguments = [], [translation.translate_formula(random=False), "data = d"]
    if random:
        terms = (
            f"{name} = {_format_pd_matrix(translation, group)}" for name, group in random.items()
        )
        arguments.append(f"random = list({', '.join(terms)})")
    if residual := spec.residual:
        innermost = translation.get_grouping(list(levels.values())[-1])
        if not is_same_partition(innermost.codes, translation.get_grouping(residual.group).codes):
            raise UnsupportedError("nlme correlates residuals only within its innermost groups.")
        time = "1"
        if residual.time and residual.correlation == "car1":
            time = translation.add_numeric_column(residual.time)
        elif residual.time and residual.correlation == "ar1":
            time = translation.add_variable(residual.time)
            if isinstance(translation.columns[time], Factor):
                lines.append(f"d$time.step <- as.integer(d${time})")
                time = "time.step"
        elif residual.time:
            used_levels = format_r_vector(translation.get_grouping((residual.time,)).levels)
            time_column = translation.add_factor_column(residual.time)
            lines.append(f"d$time.step <- match(d${time_column}, {used_levels})")
            time = "time.step"
        structure = {"cs": "corCompSymm", "ar1": "corAR1", "car1": "corCAR1", "un": "corSymm"}
        form = f"~ {time} | {'/'.join(levels)}"
        arguments.append(f"correlation = {structure[residual.correlation]}(form = {form})")
    variance_functions = (
        [f"varIdent(form = ~ 1 | {translation.add_factor_column(spec.strata)})"]
        if spec.strata
        else []
    )
    if weights := translation.add_weights_column():
        if 0 in translation.get_values(weights):
            raise UnsupportedError("nlme takes variances, so it has no weight of zero.")
        lines.append(f"d$inverse.weight <- 1 / d${weights}")
        variance_functions.append("varFixed(~ inverse.weight)")
    if variance_functions:
        combined = (
            f"varComb({', '.join(variance_functions)})"
            if len(variance_functions) > 1
            else variance_functions[0]
        )
        arguments.append(f"weights = {combined}")
    arguments += [f"method = {format_r_string(translation.case.method)}", "na.action = na.omit"]
    lines.append(f"fit <- {'lme' if random else 'gls'}({', '.join(arguments)})")
    return RCall(tuple(lines), random)


def build_glmmtmb_call(translation: TranslatedCase) -> RCall:
    spec, formula = translation.spec, translation.translate_formula(random=True)
    if spec.weights is not None:
        raise UnsupportedError("glmmTMB's weights are frequencies, not precisions.")
    if "||" in formula:  # Its || would also make the effects of a factor's levels independent.
        formula = translation.translate_formula(random=False)
        for term in spec.formula.random:
            effects = translation.translate_terms(term.effects)
            formula += (
                f" + ({effects} | {':'.join(map(translation.add_factor_column, term.group))})"
            )
    lines, dispersion = [], ""
    if residual := spec.residual:
        if bool(spec.strata) != (residual.correlation in {"cs", "un"}):
            raise UnsupportedError(
                "glmmTMB's cs() has a variance for each visit, and its ar1() and ou() have one."
            )
        if residual.time and residual.correlation == "car1":
            visits = f"numFactor(d${translation.add_numeric_column(residual.time)})"
        else:
            visits = _format_visit_factor(translation, residual)
        lines.append(f"d$visit. <- {visits}")
        structure = {"cs": "cs", "ar1": "ar1", "car1": "ou", "un": "us"}[residual.correlation]
        formula += f" + {structure}(0 + visit. | {translation.add_factor_column(*residual.group)})"
        dispersion = ", dispformula = ~ 0"
    elif spec.strata:
        dispersion = f", dispformula = ~ {translation.add_factor_column(spec.strata)}"
    lines.append(
        f"fit <- glmmTMB({formula}, data = d{dispersion}, REML = {_format_reml_flag(translation)})"
    )
    return RCall(tuple(lines))


def build_mmrm_call(translation: TranslatedCase) -> RCall:
    spec, residual = translation.spec, translation.spec.residual
    if spec.formula.random or not residual:
        raise UnsupportedError("mmrm has no random terms, and needs a residual structure.")
    _reject_offsets(translation, "mmrm")
    if not translation.model.names:
        raise UnsupportedError("mmrm needs a fixed effect.")
    lines, options = [], ""
    if residual.time and residual.correlation == "car1":
        if spec.strata:
            raise UnsupportedError("mmrm's sp_exp() has one variance.")
        structure, time = "sp_exp", translation.add_numeric_column(residual.time)
    else:
        structure = f"{residual.correlation}h" if spec.strata else residual.correlation
        structure, time = "us" if residual.correlation == "un" else structure, "visit."
        lines.append(f"d$visit. <- {_format_visit_factor(translation, residual)}")
    if residual.correlation == "ar1":
        options = ", drop_visit_levels = FALSE"  # As ?mmrm_control advises for gaps in time.
    if weights := translation.add_weights_column():
        options += f", weights = d${weights}"
    fixed_formula = translation.translate_formula(random=False)
    group = translation.add_factor_column(*residual.group)
    formula = f"{fixed_formula} + {structure}({time} | {group})"
    # Unlike R's other fitters, mmrm retains a level that has no rows, even as the reference.
    lines += [
        f"d${name} <- factor(d${name}, levels = {format_r_vector(levels)})"
        for name, levels in translation.get_used_levels().items()
        if isinstance(column := translation.columns[name], Factor) and column.levels != levels
    ]
    lines.append(
        f"fit <- mmrm({formula}, data = d, reml = {_format_reml_flag(translation)}{options})"
    )
    return RCall(tuple(lines))


CALL_BUILDERS: dict[str, Callable[[TranslatedCase], RCall]] = {
    "lme4": build_lme4_call,
    "nlme": build_nlme_call,
    "glmmTMB": build_glmmtmb_call,
    "mmrm": build_mmrm_call,
}


def build_call(package: str, translation: TranslatedCase) -> RCall:
    """Return the call of `package`, preceded by the lines that set each factor's contrasts."""
    residual = translation.spec.residual
    if residual and residual.correlation not in _SUPPORTED_STRUCTURES:
        raise UnsupportedError(f"{package} has no call for {residual.correlation}().")
    call, lines = CALL_BUILDERS[package](translation), []
    for name, factor in translation.get_coded_factors().items():
        if contrasts := factor.contrasts:
            values = format_r_vector(value for row in contrasts.rows for value in row)
            lines.append(
                f"contrasts(d${name}, {len(contrasts.column_names)}) <- matrix({values}, "
                f"{len(contrasts.rows)}, byrow = TRUE, "
                f"dimnames = list(NULL, {format_r_vector(contrasts.column_names)}))"
            )
        elif factor.is_ordered:
            lines.append(f'class(d${name}) <- c("ordered", "factor")')
    return RCall((*lines, *call.lines), call.groups)


def _format_reml_flag(translation: TranslatedCase) -> str:
    return "TRUE" if translation.case.method == "REML" else "FALSE"


def _reject_offsets(translation: TranslatedCase, package: str) -> None:
    if translation.spec.formula.offsets:
        raise UnsupportedError(f"{package} has no offset().")


def _order_nested_groups(translation: TranslatedCase, groups: list[Term]) -> dict[str, Term]:
    """Outermost first. nlme nests each level in the earlier ones, so `b:a` after `a` is `b`."""
    distinct = sorted(
        dict.fromkeys(groups), key=lambda group: len(translation.get_grouping(group).levels)
    )
    levels = {translation.add_factor_column(*group): group for group in distinct[:1]}
    for outer, inner in pairwise(distinct):
        outer_codes, inner_codes = (
            translation.get_grouping(outer).codes,
            translation.get_grouping(inner).codes,
        )
        if not is_constant_within(outer_codes, inner_codes):
            raise UnsupportedError("nlme's groups are nested, and these are crossed.")
        is_random = any(inner == term.group for term in translation.spec.formula.random)
        if is_random or not is_same_partition(outer_codes, inner_codes):
            inner_variables = [node for node in inner if node not in outer]
            levels[translation.add_factor_column(*(inner_variables or inner))] = inner
    return levels


def _format_pd_matrix(translation: TranslatedCase, group: Term) -> str:
    terms = translation.spec.formula.random
    blocks = [
        f"~ {translation.translate_terms(term.effects)}" for term in terms if term.group == group
    ]
    return blocks[0] if len(blocks) == 1 else f"pdBlocked(list({', '.join(blocks)}))"


def _format_visit_factor(translation: TranslatedCase, residual: ResidualSpec) -> str:
    """Return R code for the factor that indexes a group's covariance matrix."""
    residual_term, strata = translation.model.residual_term, translation.spec.strata
    assert residual_term.group is not None
    if strata and residual_term.strata:
        levels = _order_strata_as_visits(
            residual_term.strata, residual_term.group, residual_term.time
        )
        return (
            f"factor(d${translation.add_factor_column(strata)}, levels = {format_r_vector(levels)})"
        )
    if residual.time is None or residual_term.time is None:
        # Compound symmetry is the same in any order. Complete rows get the first numbers.
        rank_argument = 'FUN = function(x) rank(x, ties.method = "first")'
        group = translation.add_factor_column(*residual.group)
        return f"factor(ave(1 - complete.cases(d), d${group}, {rank_argument}))"
    time = translation.add_variable(residual.time)
    if isinstance(translation.columns[time], Factor):
        return f"d${time}"
    first, last = int(residual_term.time.min()), int(residual_term.time.max())
    if last - first >= MAX_VISIT_LEVEL_COUNT:
        raise UnsupportedError(
            f"The times span over {MAX_VISIT_LEVEL_COUNT:,} steps, each a factor level."
        )
    return f"factor(d${time}, levels = as.numeric(seq({first}, {last})))"


def _order_strata_as_visits(
    strata: Grouping, group: Grouping, time: np.ndarray | None
) -> list[str]:
    """Return the strata's levels in time order. Each must be one visit, a step after the last."""
    cells = group.codes * len(strata.levels) + strata.codes
    steps = strata.codes if time is None else time[0] - time.min()
    is_consecutive = np.array_equal(np.unique(steps), np.arange(len(strata.levels)))
    is_visit = is_consecutive and is_same_partition(steps.astype(np.intp), strata.codes)
    if len(np.unique(cells)) < len(cells) or not is_visit:
        raise UnsupportedError("With correlated residuals, its variances can differ only by visit.")
    return [strata.levels[code] for code in strata.codes[np.unique(steps, return_index=True)[1]]]
