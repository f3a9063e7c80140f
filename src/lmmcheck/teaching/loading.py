"""Loading a `ClaimSet` from a claim file or from annotated notes."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import get_args

from lmmcheck.backends import get_shared_backend
from lmmcheck.data import read_toml, validate_section
from lmmcheck.errors import InputError, format_value, locate_errors
from lmmcheck.teaching.claim_files.claim_set import (
    ClaimSet,
    ResolvedCheck,
    ResolvedClaim,
    select_claims,
)
from lmmcheck.teaching.claim_files.definitions import (
    Definitions,
    build_definitions,
    list_builtin_claim_files,
    parse_number_interval,
    require_defined,
    resolve_file,
)
from lmmcheck.teaching.claim_files.schema import (
    CheckEntry,
    CheckRole,
    ClaimEntry,
    ClaimFile,
    ClaimSetup,
    NotesSetup,
)
from lmmcheck.teaching.context.reference_levels import collect_coefficient_names
from lmmcheck.teaching.notes.comments import NOTES_SUFFIXES, Annotation, read_notes
from lmmcheck.teaching.notes.direction import orient_check
from lmmcheck.teaching.notes.sentence import SentenceNumber, read_sentence_number
from lmmcheck.teaching.printed_number import (
    PrintedNumber,
    detect_decimal_mark,
    parse_printed_number,
    parse_toml_number,
)

_UNSUPPORTED_SUFFIXES = {
    *(".tex", ".rnw", ".docx", ".pptx", ".pdf"),
    *(".html", ".ipynb", ".rst", ".r", ".csv"),
}


def load_claim_sets(
    files: Sequence[object], claim_ids: Sequence[str] = (), backend: str | None = None
) -> tuple[ClaimSet, ...]:
    """Load each distinct path or built-in name in `files`, or all built-in files if it is empty.

    `claim_ids` and `backend` are `only` and `backend` of `lmmcheck.claims`.
    """
    names = []
    for file in files:
        if not isinstance(file, str | os.PathLike):
            raise InputError(
                f"claims: Expected a path, got {format_value(file)}. Give each path as its own "
                "argument."
            )
        names.append(os.fspath(file))
    claim_sets = list(map(load_claims, dict.fromkeys(names))) or load_builtin_claims()
    claim_ids = [claim_ids] if isinstance(claim_ids, str) else claim_ids
    if claim_ids:
        claim_sets = select_claims(claim_sets, claim_ids)
    if backend is not None:
        with locate_errors("backend"):
            get_shared_backend(backend)
        claim_sets = [claim_set.with_backend(backend) for claim_set in claim_sets]
    return tuple(claim_sets)


def load_claims(source: str | os.PathLike[str]) -> ClaimSet:
    name = os.fspath(source)
    with locate_errors(name):
        path = resolve_file(name, Path(), list_builtin_claim_files())
        suffix = path.suffix.lower()
        if suffix in _UNSUPPORTED_SUFFIXES:
            raise InputError(
                f"Notes have to be .md, .qmd or .Rmd, got {suffix}. List the numbers of any other "
                "document in a .toml claim file."
            )
        return _load_notes(path, name) if suffix in NOTES_SUFFIXES else _load_claim_file(path, name)


def load_builtin_claims() -> list[ClaimSet]:
    return [_load_claim_file(path, name) for name, path in list_builtin_claim_files().items()]


class _ClaimSetBuilder:
    """Resolves the claims of one file against its setup."""

    def __init__(self, setup: ClaimSetup, path: Path) -> None:
        self.setup, self.path = setup, path
        self.definitions: Definitions = build_definitions(setup, path)
        studies = self.definitions.studies
        only_study = next(iter(studies)) if len(studies) == 1 else None
        self.default_study = self.resolve_study(setup.study, only_study)

    def resolve_study(self, name: str | None, default: str | None) -> str | None:
        if name is None:
            return default
        return require_defined("studies", name, self.definitions.studies)

    def resolve_check(
        self,
        role: CheckRole,
        location: str,
        check: CheckEntry,
        printed: PrintedNumber | None,
        default_study: str | None,
    ) -> ResolvedCheck:
        if check.rate_calls and printed and not printed.is_bound and check.margin is None:
            raise InputError(
                "rate() has Monte Carlo error, so 'printed' needs a tolerance. Add one, as in "
                "margin = 0.02."
            )
        with locate_errors("given"):
            rounded_inputs = {
                name: parse_number_interval(value, self.setup.decimal)
                for name, value in check.given.items()
                if isinstance(value, str)
            }
        study = self.resolve_study(check.study, default_study)
        return ResolvedCheck(role, location, check, study, printed, rounded_inputs)

    def build_claim_set(self, source: str, claims: Sequence[ResolvedClaim]) -> ClaimSet:
        checks = [check.entry for claim in claims for check in claim.checks]
        names = collect_coefficient_names(node for check in checks for node in check.nodes)
        return ClaimSet(
            source=source,
            title=self.setup.title or self.path.name,
            definitions=replace(self.definitions, coefficient_names=names),
            claims=tuple(claims),
            false_alarm=self.setup.false_alarm,
            rate_count=sum(len(check.rate_calls) for check in checks),
        )


def _load_claim_file(path: Path, source: str) -> ClaimSet:
    file = validate_section(ClaimFile, read_toml(path))
    builder = _ClaimSetBuilder(file, path)
    claims: dict[str, ResolvedClaim] = {}
    for number, table in enumerate(file.claims, start=1):
        location = f"claim {table.get('id', f'number {number}')}"
        with locate_errors(location):
            claim = validate_section(ClaimEntry, table)
            if claim.id in claims:
                raise InputError(f"An earlier claim has the id {claim.id!r}. Rename one.")
            study = builder.resolve_study(claim.study, builder.default_study)
        checks = tuple(_parse_checks(builder, claim, location, study))
        claims[claim.id] = ResolvedClaim(claim, checks)
    if not claims:
        raise InputError("There is no claim to check. Add a [[claims]] table.")
    return builder.build_claim_set(source, list(claims.values()))


def _parse_checks(
    builder: _ClaimSetBuilder, claim: ClaimEntry, claim_location: str, study: str | None
) -> Iterator[ResolvedCheck]:
    for role in get_args(CheckRole):
        for number, table in enumerate(getattr(claim, role), start=1):
            location = f"{claim_location}: {role.removesuffix('s')} {number}"
            with locate_errors(location):
                if not isinstance(table, dict):
                    raise InputError(
                        f"Expected a table, got {format_value(table)}. Write {CheckEntry.example}."
                    )
                check, printed = validate_section(CheckEntry, table), None
                if check.printed is not None:
                    with locate_errors("printed"):
                        printed = parse_toml_number(check.printed, builder.setup.decimal)
                yield builder.resolve_check(role, location, check, printed, study)


def _load_notes(path: Path, source: str) -> ClaimSet:
    notes = read_notes(path)
    if not notes.annotations:
        raise InputError(
            "There is no number to check. Outside code, put a comment after one, as in "
            "0.46<!-- lmmcheck: sigma(m) -->, and define the fit m in <!-- lmmcheck setup ... -->."
        )
    with locate_errors("setup"):
        setup = validate_section(NotesSetup, notes.setup)
        builder = _ClaimSetBuilder(setup, path)
    numbers = []
    for index, annotation in enumerate(notes.annotations):
        with locate_errors(f"line {annotation.line}"):
            number = read_sentence_number(
                annotation.before,
                annotation.after,
                has_spaced_thousands=bool(setup.thousands),
                is_interval_limit=_is_interval_limit(notes.annotations, index),
            )
        numbers.append(number)
    marks = {detect_decimal_mark(number.text) for number in numbers if not number.may_be_pair}
    marks.discard(None)
    decimal_mark = setup.decimal or (marks.pop() if len(marks) == 1 else None)
    claims = []
    counts_by_line: Counter[int] = Counter()
    for annotation, number in zip(notes.annotations, numbers, strict=True):
        check = _resolve_annotation(builder, annotation, number, decimal_mark)
        counts_by_line[annotation.line] += 1
        claim_id = check.location
        if counts_by_line[annotation.line] > 1:
            claim_id += f", figure {counts_by_line[annotation.line]}"
        statement = f"{check.entry.expression} is {number.text}."
        claim = ClaimEntry(id=claim_id, statement=statement, checks=[annotation.check])
        claims.append(ResolvedClaim(claim, (check,), annotation.line))
    claim_set = builder.build_claim_set(source, claims)
    return replace(claim_set, code_comment_lines=notes.code_comment_lines)


def _resolve_annotation(
    builder: _ClaimSetBuilder,
    annotation: Annotation,
    number: SentenceNumber,
    decimal_mark: str | None,
) -> ResolvedCheck:
    location = f"line {annotation.line}"
    with locate_errors(location):
        if number.may_be_pair and decimal_mark != "," and detect_decimal_mark(number.text) == ",":
            raise InputError(
                f"{number.text!r} could be one number or two. For two, put a space after the "
                'comma. For one, add decimal = "," to the setup.'
            )
        printed = parse_printed_number(number.text, decimal_mark)
        entry = validate_section(CheckEntry, {**annotation.check, "printed": number.text})
        oriented = orient_check(entry, number.direction)
        study = builder.default_study
        check = builder.resolve_check("checks", location, oriented.check, printed, study)
    return replace(check, remark=oriented.remark, is_negated=oriented.is_negated)


def _is_interval_limit(annotations: Sequence[Annotation], index: int) -> bool:
    """Whether an annotation names a limit, or is in "A and B" with two different quantities."""
    expression = str(annotations[index].check.get("value"))
    if re.search(r"\b(?:lower|upper|smallest|largest)\(", expression):
        return True
    return any(
        first.check != second.check and re.match(r"[^<]{0,20}\band\s+[^\s<]+ ?<!--", first.after)
        for first, second in pairwise(annotations[max(index - 1, 0) : index + 2])
    )
