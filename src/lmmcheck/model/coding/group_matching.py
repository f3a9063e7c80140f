"""Matching the group that an estimand names to random terms."""

from collections.abc import Sequence

from lmmcheck.array_types import IntArray
from lmmcheck.language import Term
from lmmcheck.model.rank import is_same_partition


def find_terms_with_group(
    group: Term, codes: IntArray, terms: Sequence[tuple[Term, IntArray]]
) -> list[int]:
    """Return the indices of the `terms` that match `group` by name, or else by partition.

    So `class` finds the `class:school` of `(1 | school/class)`, if class labels are unique.
    """
    name_matches = [index for index, (other, _) in enumerate(terms) if set(other) == set(group)]
    if name_matches:
        return name_matches
    matches = [index for index, (_, other) in enumerate(terms) if is_same_partition(codes, other)]
    return [index for index in matches if set(terms[index][0]) & set(group)] or matches
