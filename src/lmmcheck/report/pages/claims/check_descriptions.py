"""The expression of a check and its result, as report text."""

from collections.abc import Mapping, Sequence
from decimal import Decimal

from lmmcheck.report.formatting import format_count, join_with_and
from lmmcheck.study import format_parameter_value
from lmmcheck.teaching import CheckVerdict, EventCount

_DEFAULT_DIGIT_COUNT = 10
_MAX_VALUE_COUNT = 6
_MAX_COLUMN_LENGTH = 30


def format_decimal(value: Decimal, digit_count: int = _DEFAULT_DIGIT_COUNT) -> str:
    if not value or not value.is_finite() or abs(value.adjusted()) < 300:
        return f"{float(value):z.{digit_count}g}"
    return f"{value:.{digit_count - 1}e}"


def _format_values(values: Sequence[Decimal]) -> str:
    if len(values) == 1:
        return format_decimal(values[0])
    if len(values) > _MAX_VALUE_COUNT:
        low, high = format_decimal(min(values), 6), format_decimal(max(values), 6)
        return f"{len(values):,} values from {low} to {high}"
    return f"({', '.join(format_decimal(value, 6) for value in values)})"


def _format_variable_value(value: float | str | tuple[float, ...]) -> str:
    if not isinstance(value, tuple):
        return format_parameter_value(value)
    cells = list(map(format_parameter_value, value[:_MAX_COLUMN_LENGTH]))
    if len(value) > _MAX_COLUMN_LENGTH:
        cells.append("...")
    return f"({', '.join(cells)})"


def _format_variables(variables: Mapping[str, float | str | tuple[float, ...]]) -> str:
    pairs = (f"{name} = {_format_variable_value(value)}" for name, value in variables.items())
    return ", ".join(pairs)


def describe_check(check: CheckVerdict) -> str:
    """Describe the expression, its variables and its search, without the printed number."""
    parts = [check.expression]
    if check.given:
        parts.append(f"given {_format_variables(check.given)}")
    domains = [f"{name} from {low:g} to {high:g}" for name, (low, high) in check.for_all.items()]
    domains += [f"generated data {name!r}" for name in check.for_any_data]
    if domains:
        parts.append(f"for {join_with_and(domains)}")
    if check.when:
        parts.append(f"when {check.when}")
    return ", ".join(parts)


def format_printed_number(check: CheckVerdict) -> str:
    return (check.printed or "") + (f" ± {check.margin:g}" if check.margin else "")


def format_relation(check: CheckVerdict) -> str:
    """Return the tested relation with its number, such as "= 0.43" or "< .05"."""
    text = format_printed_number(check)
    return f"= {text}" if check.relation == "=" else text


def _format_event_count(count: EventCount) -> str:
    failures = f", and {format_count(count.unknown, 'failed fit')}" if count.unknown else ""
    return f"{count.hits:,} of {format_count(count.replicates, 'replicate')}{failures}"


def describe_result(check: CheckVerdict) -> str:
    if (check.for_all or check.for_any_data) and check.verdict == "holds":
        cases = format_count(check.examples, "case")
        text = f"true in all {cases}" if check.exhaustive else f"no counterexample in {cases}"
        return f"{text} ({check.passed_over:,} more did not apply)" if check.passed_over else text
    sentences = ["; ".join(_list_computed_values(check)), check.reason, check.remark]
    text = ". ".join(sentence.removesuffix(".") for sentence in sentences if sentence)
    if not check.counterexample:
        return text
    location = f"at {_format_variables(check.counterexample)}"
    return f"{location}: {text}" if text else location


def _list_computed_values(check: CheckVerdict) -> list[str]:
    if check.value is None:
        quantities = (
            f"{call} = {_format_values(values)}"
            for call, values in check.quantities.items()
            if values
        )
        rates = (f"{call}: {_format_event_count(count)}" for call, count in check.rates.items())
        return [*quantities, *rates]
    text = format_decimal(check.value, 4 if check.rates else _DEFAULT_DIGIT_COUNT)
    if interval := check.possible:
        cause, digit_count = ("simulation", 3) if check.rates else ("rounding", 7)
        low, high = (format_decimal(end, digit_count) for end in (interval.low, interval.high))
        text += f" ({cause} allows {low} to {high})"
    return [text, *map(_format_event_count, check.rates.values())]
