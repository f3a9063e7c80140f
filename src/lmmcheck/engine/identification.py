"""Checks that a data set identifies a model, with errors that name the term responsible."""

from itertools import combinations

import numpy as np

from lmmcheck.array_types import BoolArray
from lmmcheck.engine.batch import take
from lmmcheck.engine.objectives.gaussian import evaluate
from lmmcheck.engine.optimizer.global_search import (
    IDENTIFIED_SHARE,
    is_identified,
    relative_information,
)
from lmmcheck.engine.optimizer.initial_values import first_start
from lmmcheck.engine.parameters.effect_pairs import entries
from lmmcheck.engine.preprocessing.problem import Problem, pieces
from lmmcheck.errors import InputError
from lmmcheck.language import EstimationMethod
from lmmcheck.model import (
    Grouping,
    ModelMatrices,
    RandomTerm,
    is_constant_within,
    is_same_partition,
)


def require_valid_layout(model: ModelMatrices) -> None:
    """Run the checks of `require_identified` that need no evaluation of the likelihood."""
    is_present = model.weights[0] > 0
    if not is_present.any():
        raise InputError("No row is complete and has a positive weight. Check the data.")
    if np.ptp(model.y[0, is_present]) == 0:
        raise InputError(
            f"The response is constant, {model.y[0, is_present][0]:g} in every row, so there is no "
            "variance to estimate. Check that it is the right column."
        )
    for term in model.random_terms:
        _require_replication(model, term, is_present)
    _require_distinct_terms(model)
    _require_distinct_times(model, is_present)


@np.errstate(all="ignore")
def require_identified(model: ModelMatrices, method: EstimationMethod = "REML") -> None:
    """Raise an InputError that names the cause if the first replicate cannot be fitted."""
    require_valid_layout(model)
    problem = take(next(pieces(model, method))[1], slice(1))
    if problem.scaling.exact_fit[0]:
        rank, row_count = np.count_nonzero(~problem.scaling.aliased[0]), problem.scaling.n_obs[0]
        raise InputError(
            f"The {rank} fixed effects fit the {row_count:,} rows exactly, so there is no "
            "variance to estimate. Drop some terms, or add rows."
        )
    _require_information(model, problem)


def _count_group_rows(group: Grouping, is_present: BoolArray) -> np.ndarray:
    sizes = np.bincount(group.codes[is_present])
    return sizes[sizes > 0]


def _require_replication(model: ModelMatrices, term: RandomTerm, is_present: BoolArray) -> None:
    name, sizes = term.group.name, _count_group_rows(term.group, is_present)
    if len(sizes) == 1:
        raise InputError(
            f"There is only one group in {name!r}, and a variance between groups needs at least "
            "two. Drop this random term, or add groups."
        )
    # Unequal weights scale the residual and not the intercept, which can identify both.
    if "(Intercept)" not in term.names or np.ptp(model.weights[0, is_present]) > 0:
        return
    residual = model.residual_term
    if sizes.max() == 1 and residual.time is None:
        raise InputError(
            f"Each of the {len(sizes):,} groups in {name!r} has one row, so the variance "
            "between groups is not identifiable separately from the residual variance. Group by a "
            "column whose values repeat, or drop this random term."
        )
    structure = residual.structure
    has_common_covariance = structure.is_unstructured or (
        structure.is_exchangeable and not residual.strata
    )
    if (
        has_common_covariance
        and residual.group
        and is_same_partition(term.group.codes[is_present], residual.group.codes[is_present])
    ):
        raise InputError(
            f"A random intercept for {name!r} and the residual {structure.name}() on the "
            "same groups both give a group's rows a common covariance, so they are not "
            "separately identifiable. Keep one of them."
        )


def _require_distinct_terms(model: ModelMatrices) -> None:
    for first, second in combinations(model.random_terms, 2):
        if first.group.name == second.group.name and (
            shared := set(first.names) & set(second.names)
        ):
            raise InputError(
                f"{_format_term(first)} and {_format_term(second)} both give {first.group.name!r} "
                f"a random {min(shared)}, so their variances are not separately identifiable. "
                "Keep it in one of them."
            )


def _format_term(term: RandomTerm) -> str:
    effects = " + ".join(name.replace("(Intercept)", "1") for name in term.names)
    return f"({effects if '(Intercept)' in term.names else f'0 + {effects}'} | {term.group.name})"


def _explain_missing_information(model: ModelMatrices, index: int | None) -> str:
    """Explain it for the random term `index`, or for a residual parameter if `index` is None."""
    ml_problem = take(next(pieces(model, "ML"))[1], slice(1))
    if is_identified(evaluate(ml_problem, first_start(ml_problem)))[0]:
        return "the fixed effects already account for it. Drop it, or those fixed effects."
    term = None if index is None else model.random_terms[index]
    if term and len(term.names) > 1:
        pairs = zip(term.names, term.z[0], strict=True)
        constant_effects = [name for name, z in pairs if is_constant_within(z, term.group.codes)]
        if set(constant_effects) - {"(Intercept)"}:
            return (
                f"{constant_effects[-1]} never varies within a level of {term.group.name!r}, so "
                "not all covariances are identifiable. For a variance in each arm, write a term "
                "for each, such as "
                f"(0 + dummy(arm, 'a') | {term.group.name})."
            )
    return "too few rows carry information on it. Simplify that part of the model."


def _require_distinct_times(model: ModelMatrices, is_present: BoolArray) -> None:
    residual = model.residual_term
    if not residual.group:
        return
    group = residual.group
    if _count_group_rows(group, is_present).max() == 1:
        raise InputError(
            f"Each group in {group.name!r} has one row, so there is no correlation for "
            f"{residual.structure.name}() to estimate. Group by a column whose values repeat."
        )
    if residual.time is not None:
        times = residual.time[0]
    elif residual.structure.is_unstructured and residual.strata:
        times = residual.strata.codes
    else:
        return
    distinct_times, ranks = np.unique(times, return_inverse=True)
    cells, counts = np.unique(
        (group.codes * len(distinct_times) + ranks)[is_present], return_counts=True
    )
    if counts.max() > 1:
        level, rank = divmod(cells[counts.argmax()], len(distinct_times))
        time = distinct_times[rank]
        time_label = f"{time:g}"
        if residual.time is None and residual.strata:
            time_label = repr(residual.strata.levels[time])
        raise InputError(
            f"{group.name!r} has duplicate times: {counts.max()} rows of "
            f"{group.levels[level]!r} are at time {time_label}, which {residual.structure.name}() "
            "would make identical. Average or renumber them, or group more finely."
        )


def _list_parameter_names(model: ModelMatrices, problem: Problem) -> list[str]:
    """List the term or residual parameter that each coordinate belongs to."""
    residual = model.residual_term
    levels = residual.strata.levels if residual.strata else ()
    variances = [f"the residual variance at {level!r}" for level in levels]
    structure = residual.structure
    correlations = [f"the {structure.name}() correlation"] * len(structure.parameter_names)
    names = variances or ["the residual variance"]
    names = [*names, *correlations][: problem.structure.size]
    for index in problem.plan.terms:
        if index == problem.plan.residual_term:
            pairs = list(zip(*entries(len(levels)), strict=True))[len(levels) :]
            names += variances + [
                f"the covariance of {levels[k]!r} and {levels[j]!r}" for j, k in pairs
            ]
            continue
        term = model.random_terms[index]
        names += [_format_term(term)] * len(entries(len(term.names))[0])
    return names


def _require_information(model: ModelMatrices, problem: Problem) -> None:
    evaluation = evaluate(problem, first_start(problem))
    if not np.isfinite(evaluation.deviance + problem.scaling.deviance_constant)[0]:
        raise InputError("The data hold numbers too large to square. Rescale the columns.")
    if is_identified(evaluation)[0]:
        return
    values, vectors = np.linalg.eigh(relative_information(evaluation)[0])
    is_involved = abs(vectors[:, values <= max(values[0], IDENTIFIED_SHARE)]).max(axis=1) > 1e-4
    names = list(
        dict.fromkeys(np.array(_list_parameter_names(model, problem))[is_involved].tolist())
    )
    if len(names) > 4:
        names = [*names[:2], f"{len(names) - 3} more", names[-1]]
    if len(names) == 1:
        term_indices = [
            i for i, term in enumerate(model.random_terms) if _format_term(term) == names[0]
        ]
        cause = _explain_missing_information(model, term_indices[0] if term_indices else None)
        raise InputError(f"These data cannot identify {names[0]}: {cause}")
    raise InputError(
        f"These data cannot identify {', '.join(names[:-1])} and {names[-1]} separately: different "
        "values give the same likelihood. Drop or simplify one of them."
    )
