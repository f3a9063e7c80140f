"""The verdict on a check at one point, from the interval of its expression."""

import re
from collections.abc import Mapping
from dataclasses import replace
from decimal import Decimal

from lmmcheck.errors import InputError
from lmmcheck.language import Call, list_names, walk_tree
from lmmcheck.teaching.checks.check_verdict import CheckVerdict
from lmmcheck.teaching.checks.evaluation import IntervalEvaluator, IntervalResult
from lmmcheck.teaching.claim_files.claim_set import ResolvedCheck
from lmmcheck.teaching.errors import NotConstantError, UndecidedError
from lmmcheck.teaching.interval import DecimalInterval
from lmmcheck.teaching.printed_number import PrintedNumber

# Poorly converged fits are off by up to this many optimiser tolerances, so the check is undecided.
_POOR_CONVERGENCE_FACTOR = 3
_TOO_FEW_REPLICATES = "The replicates cannot tell. Raise 'replicates'"
# By the factor that makes the computed value match the printed number.
_SCALE_HINTS = {
    "100": "For a percentage, put % after the figure, or multiply the quantity by 100.",
    "0.01": "A figure with % is a share of 1. Divide the quantity by 100 if it is in percent.",
    "-1": "Only the sign differs.",
}


def compute_verdict(
    base: CheckVerdict, check: ResolvedCheck, result: IntervalResult
) -> CheckVerdict:
    """Return a copy of the undecided verdict `base`, updated with the outcome for `result`."""
    if not check.printed:
        return _check_rule(base, check, result)
    verdict = check_printed_number(base, check.printed, result)
    is_reversed = check.is_negated and result.interval.high < 0
    if not is_reversed or (verdict.verdict == "holds" and not check.printed.is_bound):
        return verdict
    # "Girls are 2.3 lower" is true of the coefficient +2.3 for boys, and "it falls by 2.3" is not.
    if not check.printed.is_consistent_with(-result.interval, result.tolerance):
        return replace(verdict, verdict="false")
    reason = (
        "The size agrees, but the sentence states a decrease and the effect is positive. Correct "
        "the sentence, or write abs(...) if it describes the opposite comparison."
    )
    return replace(verdict, verdict="undecided", reason=reason, hint=None)


def is_rounded_equality(check: ResolvedCheck, inputs: Mapping[str, DecimalInterval]) -> bool:
    """Return whether `check` equates a quantity with a number that a program may have printed."""
    if check.entry.rate_calls:
        return False
    if check.printed:
        return not check.printed.is_bound
    node = check.entry.nodes[0]
    is_rounded = any(name in inputs and not inputs[name].is_point for name in list_names(node))
    return is_rounded and isinstance(node, Call) and node.function == "=="


def allow_optimizer_error(
    failure: CheckVerdict, check: ResolvedCheck, evaluator: IntervalEvaluator
) -> CheckVerdict:
    """Re-evaluate `failure` with the error of an optimiser that stops before the optimum."""
    node, base = check.entry.nodes[0], replace(failure, verdict="undecided", hint=None)
    try:
        converged, poorly_converged = (
            compute_verdict(base, check, evaluator.widen_by_optimizer_error(node, factor))
            for factor in (1, _POOR_CONVERGENCE_FACTOR)
        )
    except (InputError, UndecidedError, NotConstantError):  # as for a non-monotone function
        return failure
    if converged.verdict == "holds":
        reason = "The difference is within an optimiser's tolerance."
        return replace(base, verdict="holds", accepted=converged.accepted, reason=reason)
    accepted = converged.accepted or failure.accepted
    if poorly_converged.verdict == "holds":
        reason = (
            "The difference is beyond an optimiser's tolerance, but a fit that stopped early may "
            "explain it. For lmer's output, use --backend lme4."
        )
        return replace(base, accepted=accepted, reason=reason)
    return replace(failure, accepted=accepted)


def _check_rule(base: CheckVerdict, check: ResolvedCheck, result: IntervalResult) -> CheckVerdict:
    if result.interval.is_point:
        return replace(base, verdict="holds" if result.interval.low else "false")
    if base.rates:
        return replace(base, reason=f"{_TOO_FEW_REPLICATES}.")
    nominal, opposite = ("true", "false") if result.value else ("false", "true")
    reason = f"It is {nominal} of the figures as printed, and their rounding allows it to be"
    base = replace(base, reason=f"{reason} {opposite}.")
    # Rounded inputs rarely satisfy an equation exactly. An inequality has to be true as printed.
    nodes = walk_tree(check.entry.nodes[0])
    is_equation = any(isinstance(node, Call) and node.function == "==" for node in nodes)
    return replace(base, verdict="holds") if result.value or is_equation else base


def check_printed_number(
    base: CheckVerdict, printed: PrintedNumber, result: IntervalResult
) -> CheckVerdict:
    interval = result.interval
    if not (interval.is_finite or interval.is_point):
        return replace(base, reason="The rounding of its figures leaves it without a limit.")
    margin = DecimalInterval.from_literal(base.margin or 0.0).low
    total_tolerance = result.tolerance + margin
    accepted = interval.widen_by(total_tolerance)
    possible = None if interval.is_point else interval
    base = replace(base, value=result.value, possible=possible, accepted=accepted)
    if printed.relation == "≠":
        return _check_inequality(base, printed, result)
    if not printed.is_consistent_with(interval.widen_by(margin), result.tolerance):
        is_approximate = printed.relation == "≈" and not margin
        if is_approximate and _get_coarsest_rounding(printed).overlaps(interval):
            reason = (
                "An approximate number with final zeros has no stated precision. Add a 'margin'."
            )
            return replace(base, reason=reason)
        return replace(base, verdict="false", hint=_suggest_cause(printed, accepted))
    if base.rates and not printed.interval.widen_by(total_tolerance).contains(interval):
        suffix = " or the margin" if base.margin else ""
        return replace(base, reason=f"{_TOO_FEW_REPLICATES}{suffix}.")
    return replace(base, verdict="holds")


def _check_inequality(
    base: CheckVerdict, printed: PrintedNumber, result: IntervalResult
) -> CheckVerdict:
    """For ≠. A value that differs from the printed number but rounds to it is undecided."""
    if not printed.is_consistent_with(result.interval, result.tolerance):
        return replace(base, verdict="false")
    excluded = printed.interval if printed.interval.midpoint else DecimalInterval.from_values(0)
    if base.accepted and excluded.overlaps(base.accepted):
        return replace(base, reason="It may differ from the figure, but rounds to it. Add digits.")
    return replace(base, verdict="holds")


def _get_coarsest_rounding(printed: PrintedNumber) -> DecimalInterval:
    """In "about 600" the zeros may be insignificant, so the interval is [550, 650]."""
    value = printed.interval.midpoint.normalize()
    if not value or re.search("[.,][0-9]{1,2}(?![0-9])|0[.,]", printed.text):
        return printed.interval
    half_unit = Decimal(5).scaleb(int(value.as_tuple().exponent) - 1)
    return DecimalInterval.from_values(value).widen_by(half_unit)


def _suggest_cause(printed: PrintedNumber, accepted: DecimalInterval) -> str | None:
    if printed.is_bound:
        return None
    for factor in ("0.01" if "%" in printed.text else "100", "-1"):
        endpoints = (endpoint * Decimal(factor) for endpoint in accepted.endpoints)
        if printed.interval.overlaps(DecimalInterval.from_values(*endpoints)):
            return _SCALE_HINTS[factor]
    return None
