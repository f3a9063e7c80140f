"""The verdicts on claims as JSON records and as a CSV table."""

import sys
from collections.abc import Sequence
from decimal import Decimal

from lmmcheck.report.pages.claims.check_descriptions import describe_check, format_decimal
from lmmcheck.report.renderers.json_csv import CsvTable
from lmmcheck.teaching import CheckVerdict, ClaimSet, ClaimVerdict, DecimalInterval

_MAX_VALUE_COUNT = 100


def _serialize_decimal(value: Decimal | None) -> float | str | None:
    """Return a float, or a string if `value` is outside the range of doubles."""
    if value is None:
        return None
    is_representable = not value or sys.float_info.min < abs(float(value)) < sys.float_info.max
    return float(value) if is_representable else format_decimal(value, 12)


def _serialize_interval(interval: DecimalInterval | None) -> list[float | str | None] | None:
    if interval is None:
        return None
    return [_serialize_decimal(interval.low), _serialize_decimal(interval.high)]


def _build_check_record(check: CheckVerdict) -> dict[str, object]:
    quantities: dict[str, object] = {}
    for call, values in check.quantities.items():
        if len(values) <= _MAX_VALUE_COUNT:
            numbers = list(map(_serialize_decimal, values))
            quantities[call] = numbers[0] if len(numbers) == 1 else numbers
    return {
        **vars(check),
        "value": _serialize_decimal(check.value),
        "possible": _serialize_interval(check.possible),
        "accepted": _serialize_interval(check.accepted),
        "quantities": quantities,
        "rates": {call: vars(count) for call, count in check.rates.items()},
    }


def build_claim_record(claim: ClaimVerdict) -> dict[str, object]:
    checks = list(map(_build_check_record, claim.checks))
    return {**vars(claim), "checks": checks, "verdict": claim.verdict, "ok": claim.ok}


def build_claim_file_record(file: ClaimSet) -> dict[str, object]:
    return {
        "file": file.source,
        "title": file.title,
        "backend": file.backend,
        "simulated_rates": file.rate_count,
        "false_alarm": file.false_alarm if file.rate_count else 0.0,
        "comments_in_code": file.code_comment_lines,
    }


def build_claims_csv_table(claims: Sequence[ClaimVerdict]) -> CsvTable:
    """Return one row per check, and one row for a claim without checks."""
    keys = "file", "line", "id", "statement", "verdict", "expected", "ok"
    return [
        {**{key: getattr(claim, key) for key in keys}, **cells}
        for claim in claims
        for cells in list(map(_build_check_cells, claim.checks)) or [{}]
    ]


def _build_check_cells(check: CheckVerdict) -> dict[str, object]:
    return {
        "role": check.role,
        "check": describe_check(check),
        "check_verdict": check.verdict,
        "printed": check.printed,
        "value": _serialize_decimal(check.value),
        "relation": check.relation,
    }
