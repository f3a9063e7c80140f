"""The true values of variances and ICCs: the true covariance in a method's own parameters."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from lmmcheck.array_types import BoolArray, FloatArray
from lmmcheck.data import Factor
from lmmcheck.errors import InputError, suggest_name
from lmmcheck.generation.config.analyses import MethodEntry
from lmmcheck.generation.config.schema import Truth
from lmmcheck.generation.design.scope import DrawScope
from lmmcheck.generation.drawn_data import GeneratedBatch
from lmmcheck.generation.estimands.coded_variances import code_variance
from lmmcheck.generation.estimands.column_graph import find_ancestors, find_descendants, list_inputs
from lmmcheck.generation.estimands.row_selection import select_method_rows
from lmmcheck.generation.random_part.components import RandomPart
from lmmcheck.generation.random_part.terms import has_categorical_effects, parse_truth_term
from lmmcheck.generation.simulation_spec import SimulationSpec
from lmmcheck.generation.true_values.covariance_projection import solve_variance
from lmmcheck.generation.true_values.exact_solution import (
    EXPLICIT_TRUTH_HINT,
    are_equal,
    get_common_value,
)
from lmmcheck.generation.true_values.responses import ModeledResponse
from lmmcheck.language import (
    INTERCEPT,
    Name,
    Term,
    VarianceEstimand,
    format_expression,
    format_term,
)
from lmmcheck.model import (
    CodedVariance,
    Coding,
    build_coding,
    find_terms_with_group,
    is_same_partition,
)


@dataclass(frozen=True)
class _CodedMethod:
    """A method that has the variance as a parameter."""

    entry: MethodEntry
    coding: Coding
    coded: CodedVariance
    scale: FloatArray  # the derivative of its response in the true one


class TrueVariance:
    """The true value of one variance() or icc() in one scenario.

    The methods that can reproduce the true covariance determine it, and must agree. If there are
    none, it is the parameter of [truth] with that name, provided that the codings are compatible.
    """

    def __init__(
        self,
        study: SimulationSpec,
        name: str,
        contrast: VarianceEstimand,
        probe_batch: GeneratedBatch,
    ) -> None:
        self._study, self._contrast = study, contrast
        self._solving_method: str | None = None
        candidates = {
            m: self._code_method(m, probe_batch) for m in study.select_formula_methods(name)
        }
        methods = {method: coded for method, coded in candidates.items() if coded}
        solutions = {
            method: value
            for method, candidate in methods.items()
            if (
                value := solve_variance(
                    candidate.coded, candidate.coding, probe_batch.random_part, candidate.scale
                )
            )
            is not None
        }
        if not solutions:
            for method, coded in methods.items():
                self._require_coding_of_truth(method, coded, probe_batch)
            return
        value = get_common_value({f"method {m!r}": value for m, value in solutions.items()})
        # The parameter of [truth], where it is the same, is exact and costs nothing per replicate.
        with suppress(InputError):
            if are_equal(value, self.compute_value(probe_batch)):
                return
        self._solving_method = next(iter(solutions))

    def compute_value(self, batch: GeneratedBatch) -> FloatArray:
        """Compute the true value in `batch`, as (replicates or 1,)."""
        study = self._study
        if self._solving_method is None:
            methods = study.methods.values()
            return _get_named_variance(
                self._contrast, study.truth, batch.random_part, batch.scope, methods
            )
        method = self._code_method(self._solving_method, batch)
        value = None
        if method is not None:
            value = solve_variance(method.coded, method.coding, batch.random_part, method.scale)
        if value is None:
            raise InputError(
                f"Method {self._solving_method!r} reproduces the true covariance in some "
                f"replicates only. {EXPLICIT_TRUTH_HINT}"
            )
        return value

    def _code_method(self, method: str, batch: GeneratedBatch) -> _CodedMethod | None:
        study, contrast, method_entry = self._study, self._contrast, self._study.methods[method]
        try:
            table = select_method_rows(
                method_entry.model_copy(update={"average": ()}), batch.observed_scope
            ).table
            # Only the rows matter: a response such as log(y) may be undefined in a replicate.
            formula = replace(method_entry.spec.formula, response=Name(study.truth.response))
            coding = build_coding(replace(method_entry.spec, formula=formula), table)
            coded = code_variance(contrast, coding, replace(batch.observed_scope, table=table))
        except InputError:  # The method reports its own errors when it is coded.
            return None
        if coded is None:
            return None
        response_names = {
            study.truth.response,
            *find_descendants(study.derived, [study.truth.response]),
        }
        scale = ModeledResponse(study, method_entry.spec.formula.response).compute_scale(batch)
        if scale is None:
            cause = f"models {format_expression(method_entry.spec.formula.response)}"
        elif covariates := sorted(response_names.intersection(method_entry.predictor_names)):
            cause = f"conditions on {covariates[0]}, which is computed from the response"
        elif omitted_names := _find_omitted_draws(method_entry, batch):
            cause = f"takes the drawn column {min(omitted_names)} of the mean for noise"
        elif method_entry.average and (contrast.is_icc or not contrast.groups):
            cause = "fits averages of rows"
        else:
            return _CodedMethod(method_entry, coding, coded, scale)
        raise InputError(
            f"Method {method!r} {cause}, so [truth] does not give its variances. "
            f"{EXPLICIT_TRUTH_HINT}"
        )

    def _require_coding_of_truth(
        self, method: str, coded: _CodedMethod, probe_batch: GeneratedBatch
    ) -> None:
        """Require the method's effects to be a subset or a superset of the true effects.

        Under any other coding, equal names denote different quantities.
        """
        contrast, coding, random_part = self._contrast, coded.coding, probe_batch.random_part
        has_residual = contrast.is_icc or not contrast.groups
        has_same_coding = bool((coded.scale == 1).all()) and not (
            has_residual and coded.entry.weights
        )
        for term in coding.model.random_terms:
            if contrast.is_icc or any(
                term is coding.model.random_terms[i] for i, _ in coded.coded.effects
            ):
                codes = term.group.codes
                fitted_names = {
                    n
                    for t in coding.model.random_terms
                    if is_same_partition(codes, t.group.codes)
                    for n in t.names
                }
                true_names = {
                    name
                    for component, names in zip(
                        random_part.components[:-1], random_part.effect_names, strict=False
                    )
                    if is_same_partition(codes, component.units.codes[0, coding.row_indices])
                    for name in names
                }
                has_same_coding &= fitted_names <= true_names or true_names <= fitted_names
        if not has_same_coding:
            raise InputError(
                f"Method {method!r} codes its variances unlike [truth] and cannot reproduce the "
                f"true covariance, so the true value is ambiguous. {EXPLICIT_TRUTH_HINT}"
            )


def _find_omitted_draws(method_entry: MethodEntry, batch: GeneratedBatch) -> set[str]:
    """Find the drawn columns of the true mean that the method's fixed part does not read."""
    graph = batch.grid.graph
    true_names = find_ancestors(graph.deterministic_definitions, list_inputs(batch.mean.node))
    fitted_names = find_ancestors(graph.deterministic_definitions, method_entry.predictor_names)
    return (true_names - fitted_names) & (
        graph.expressions.keys() - graph.deterministic_definitions.keys()
    )


def _get_named_variance(
    contrast: VarianceEstimand,
    truth: Truth,
    random_part: RandomPart,
    scope: DrawScope,
    method_entries: Iterable[MethodEntry],
) -> FloatArray:
    """Get the variance from [truth], as (replicates or 1,); 0 for an effect that it lacks."""
    *effects, residual = random_part.variances
    row_mask = scope.table.row_mask & (scope.evaluate_numbers(contrast.row_condition) != 0)
    if not contrast.groups:
        return _get_constant_variance(residual[""], row_mask)
    if contrast.is_icc and any(has_categorical_effects(text, scope) for text in truth.random):
        raise InputError(
            "The true ICC depends on the level of a random slope's variable. Name the level, as in "
            "icc(id, arm=1), and add a method that has the true random terms. "
            f"{EXPLICIT_TRUTH_HINT}"
        )
    terms = [
        (parse_truth_term(text).group, component.units.codes[0])
        for text, component in zip(truth.random, random_part.components, strict=False)
    ]
    total = np.zeros(1)
    for group in contrast.groups:
        codes = scope.evaluate_units(group).codes[0]
        structure = truth.residual.structure
        within = [(structure.group, random_part.components[-1].units.codes[0])] if structure else []
        if (
            structure
            and structure.time_values is None
            and find_terms_with_group(group, codes, within)
        ):
            raise InputError(
                f"The residual's {structure.correlation}() contains a part of this variance. "
                f"{EXPLICIT_TRUTH_HINT}"
            )
        effect_variances = [
            pair
            for term_index in find_terms_with_group(group, codes, terms)
            for pair in effects[term_index].items()
        ]
        values = [
            (name, _get_constant_variance(variance, row_mask))
            for name, variance in effect_variances
        ]
        if contrast.effect not in dict(values):
            _require_modeled_effect(group, contrast.effect, dict(values), scope, method_entries)
        total = total + sum(value for name, value in values if name == contrast.effect)
    if not contrast.is_icc:
        return total
    parts = [residual[""], *(term[INTERCEPT] for term in effects if INTERCEPT in term)]
    total_variance = sum((_get_constant_variance(part, row_mask) for part in parts), np.zeros(1))
    if not total_variance.all():
        raise InputError(f"The variances are all zero, so there is no ICC. {EXPLICIT_TRUTH_HINT}")
    return total / total_variance


def _get_constant_variance(variance: FloatArray, row_mask: BoolArray) -> FloatArray:
    if not row_mask.any():
        raise InputError("No row has these settings. Give values that the design has.")
    if variance.shape[1] == 1:
        return variance[:, 0]
    variance, row_mask = np.broadcast_arrays(variance, row_mask)
    maximum = variance.max(axis=1, where=row_mask, initial=0)
    if (variance.min(axis=1, where=row_mask, initial=np.inf) < maximum * (1 - 1e-12)).any():
        raise InputError(
            "A true variance that this reads differs between rows. Name the rows, as in "
            f"variance(residual, arm='a') or icc(id, arm='a'). {EXPLICIT_TRUTH_HINT}"
        )
    return np.asarray(maximum)


def _require_modeled_effect(
    group: Term,
    effect: str,
    true_names: Iterable[str],
    scope: DrawScope,
    method_entries: Iterable[MethodEntry],
) -> None:
    """Reject an `effect` that no method has, so that a misspelling does not get variance 0."""
    names = list(true_names)
    for method_entry in (entry for entry in method_entries if not entry.function):
        for term in method_entry.spec.formula.random:
            if set(term.group) & set(group):
                if term.effects.has_intercept:
                    names.append(INTERCEPT)
                for variables in term.effects.terms:
                    label = format_term(variables)
                    column = scope.table.columns.get(label)
                    levels = column.levels if isinstance(column, Factor) else ("",)
                    names += [label + level for level in levels]
                    # The names of other coded columns are known only once a method is coded.
                    if column is None and effect.startswith(format_term(variables[:1])):
                        return
    if effect not in names:
        hint = suggest_name(effect, dict.fromkeys(names)) if names else EXPLICIT_TRUTH_HINT
        raise InputError(
            f"Neither the truth nor a method has a random {effect!r} for {format_term(group)}. "
            f"{hint}"
        )
