"""From a package's names for coefficients, groups and levels to those of the fit record."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lmmcheck.backends.adapters.translated_case import TranslatedCase
from lmmcheck.language import Term
from lmmcheck.model import RecordFields, format_group_name


@dataclass(frozen=True)
class RandomEffectBlock:
    """Random effects that a package reports together.

    `effects` identifies a level by the index of one of its rows, since packages differ in how they
    join labels.
    """

    group: Term
    terms: Sequence[str]
    cov: Sequence[Sequence[float]]
    effects: Mapping[int, Sequence[float]] | None


def rename_coefficients(record: RecordFields, names: Mapping[str, str]) -> RecordFields:
    """A name that is not in `names` is unchanged, so that the checks report it."""

    def rename_keys(part: RecordFields, *fields: str) -> RecordFields:
        return part | {
            field: {names.get(name, name): value for name, value in dict(part[field]).items()}
            for field in fields
            if field in part
        }

    record = rename_keys(record, "coef", "se", "satterthwaite_df", "t_tests")
    for field, subfields in {"kenward_roger": ("se", "df"), "intervals": ("coef",)}.items():
        if field in record:
            record[field] = rename_keys(record[field], *subfields)
    return record


def build_random_fields(
    translation: TranslatedCase, blocks: Sequence[RandomEffectBlock]
) -> RecordFields:
    """Return `random` in the model's order, and `blups` if every block has them."""
    random: RecordFields = {}
    blups: RecordFields = {}
    for group in dict.fromkeys(term.group for term in translation.spec.formula.random):
        name = format_group_name(group)
        group_blocks = [block for block in blocks if block.group == group]
        model_terms = [
            effect
            for term in translation.model.random_terms
            if term.group.name == name
            for effect in term.names
        ]
        reported_terms = [term for block in group_blocks for term in block.terms]
        terms = model_terms if sorted(model_terms) == sorted(reported_terms) else reported_terms
        cov, labels = np.zeros((len(terms), len(terms))), translation.get_group_labels(group)
        levels: RecordFields = defaultdict(dict)
        for block in group_blocks:
            indices = [terms.index(term) for term in block.terms]
            cov[np.ix_(indices, indices)] = np.array(block.cov, dtype=float)
            for row, effects in (block.effects or {}).items():
                levels[str(labels[row])] |= zip(block.terms, effects, strict=True)
        random[name], blups[name] = {"terms": terms, "cov": cov}, levels
    has_blups = blocks and all(block.effects is not None for block in blocks)
    return {"random": random, "blups": blups if has_blups else None}
