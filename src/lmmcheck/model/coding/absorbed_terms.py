"""Random terms that add nothing to another term of the same group.

lme4 expands `(f || g)`, for a factor f, to `(1 | g) + (0 + f | g)`. The intercept is the sum of the
indicators, Z₁ = A Z₂, so only G₂ + A′G₁A is identified. That is again a free covariance matrix, so
the model is fitted without the first term, and has the same likelihood.
"""

from collections.abc import Sequence
from dataclasses import replace

from lmmcheck.language import ModelSpec, RandomEffects, format_term
from lmmcheck.model.coding.term_columns import CodedTerm, ColumnLayout


def find_absorbed_terms(
    terms: Sequence[RandomEffects], layouts: Sequence[ColumnLayout]
) -> dict[int, int]:
    """Map the index of each absorbed term to the index of a term that spans its columns.

    Terms that share an effect are a mistake in the formula, which identification reports.
    """
    hosts: dict[int, int] = {}
    for index, layout in enumerate(layouts):
        for host_index, host in enumerate(layouts):
            if (
                terms[host_index].group == terms[index].group
                and host_index not in hosts
                and set(host.names).isdisjoint(layout.names)
                and all(
                    any(_contains_column_space(outer, inner) for outer in host.terms)
                    for inner in layout.terms
                )
            ):
                hosts = {
                    key: host_index if value == index else value for key, value in hosts.items()
                }
                hosts[index] = host_index
                break
    return hosts


def remove_absorbed_terms(spec: ModelSpec, hosts: dict[int, int]) -> ModelSpec:
    """Remove the keys of `hosts` from the random terms of `spec`, and add a note on them."""
    formula, terms = spec.formula, spec.formula.random
    notes = []
    for host_index in dict.fromkeys(hosts.values()):
        absorbed = [
            _format_random_term(terms[index]) for index in hosts if hosts[index] == host_index
        ]
        notes.append(
            f"The covariances reported for {_format_random_term(terms[host_index])} include "
            f"{' + '.join(absorbed)}, which is not identifiable separately. lme4 reaches the same "
            "likelihood with an arbitrary split between them. As in lme4, AIC and BIC count every "
            "term."
        )
    retained = tuple(term for index, term in enumerate(terms) if index not in hosts)
    return replace(spec, formula=replace(formula, random=retained, notes=(*formula.notes, *notes)))


def _contains_column_space(outer: CodedTerm, inner: CodedTerm) -> bool:
    """Whether `outer` is `inner` times more factors, with an indicator for every level of each."""
    added = [variable for variable in outer.variables if variable.node not in inner.term]
    return (
        set(inner.term) <= set(outer.term)
        and all(variable.levels is not None for variable in added)
        and not any(variable.first_level_index for variable in outer.variables)
    )


def _format_random_term(term: RandomEffects) -> str:
    intercept = "1" if term.effects.has_intercept else "0"
    effects = " + ".join([intercept, *map(format_term, term.effects.terms)])
    return f"({effects} | {format_term(term.group)})"
