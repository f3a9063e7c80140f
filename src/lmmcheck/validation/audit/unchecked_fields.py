"""Which numbers of a fit record no check has verified, and why."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

import numpy as np
from scipy.special import fdtrc

from lmmcheck.array_types import BoolArray
from lmmcheck.backends import RECORD_FIELDS, MalformedValueError, MissingFieldError, get_field
from lmmcheck.model import RecordFields, compute_rank
from lmmcheck.validation.checks.containment_df import compute_containment_df
from lmmcheck.validation.checks.field_checks.counts import count_dimensions
from lmmcheck.validation.checks.fit_checker import FitChecker
from lmmcheck.validation.checks.variance_rounding import VARIANCE_FIELDS
from lmmcheck.validation.comparison import FieldPath, SkippedField
from lmmcheck.validation.reference.reference_fit import UndeterminedError
from lmmcheck.validation.results import Verdict

_NO_DEFINITION = "It follows no definition that lmmcheck implements."
_MATCH_TOLERANCE = 1e-3  # relative; programs take the Hessian behind an interval numerically


def find_unchecked_fields(
    checker: FitChecker, verdicts: Mapping[str, Verdict], optimum: RecordFields
) -> dict[str, str]:
    """The reason for each, by its dotted path. `optimum` is the engine's record, with intervals."""
    verified_paths = set(_list_verified_paths(checker, verdicts))
    skipped_paths = {skipped.field for skipped in checker.skipped}

    def is_verified(path: FieldPath, value: float) -> bool:
        for length in range(len(path), 0, -1):
            if path[:length] in verified_paths:
                return True
            if path[:length] in skipped_paths:
                return False
        return _matches_definition(checker, optimum, path, value)

    # A group of numbers of which none was verified is named as a whole.
    unchecked_paths = []
    partly_verified_paths: set[FieldPath] = set()
    fields = {key: value for key, value in checker.record.items() if key in RECORD_FIELDS}
    if (
        checker.submitted.rounding is None
    ):  # Near a threshold either value is right. It is no number.
        fields.pop("singular", None)
    for path, value in _list_numbers(fields, ()):
        if is_verified(path, value):
            partly_verified_paths.update(path[:length] for length in range(1, len(path)))
        else:
            unchecked_paths.append(path)
    reasons: dict[str, str] = {}
    for path in unchecked_paths:
        length = next(n for n in range(1, len(path) + 1) if path[:n] not in partly_verified_paths)
        reasons.setdefault(
            ".".join(path[:length]), _explain_unchecked_field(checker.skipped, verdicts, path)
        )
    return reasons


def _list_verified_paths(
    checker: FitChecker, verdicts: Mapping[str, Verdict]
) -> Iterator[FieldPath]:
    for check_name, verdict in verdicts.items():
        # `variances` finds only whether they are possible. They are right if they are the optimum.
        is_inconclusive = check_name == "variances" and verdicts["optimum"].status == "skip"
        if verdict.status == "skip" or (is_inconclusive and verdict.status == "pass"):
            continue
        try:
            comparisons = checker.get_comparisons(check_name)
        except (MalformedValueError, MissingFieldError, UndeterminedError):
            yield from (
                (field,)
                for field in (VARIANCE_FIELDS if check_name == "variances" else [check_name])
            )
        else:
            yield from (path for comparison in comparisons for path in comparison.fields)


def _list_numbers(node: object, path: FieldPath) -> Iterator[tuple[FieldPath, float]]:
    """Less NaN, and what states the question instead of answering it."""
    is_input = path in [("converged",), ("intervals", "alpha")] or path[::2] == ("f_tests", "L")
    if is_input:
        return
    if isinstance(node, Mapping | list | tuple | np.ndarray):
        for key, item in node.items() if isinstance(node, Mapping) else enumerate(node):
            yield from _list_numbers(item, (*path, str(key)))
    elif isinstance(node, int | float) and not np.isnan(node):
        yield path, node


def _explain_unchecked_field(
    skipped: list[SkippedField], verdicts: Mapping[str, Verdict], path: FieldPath
) -> str:
    for entry in skipped:
        if path[: len(entry.field)] == entry.field:
            return entry.reason
    field = path[0]
    check_name = "optimum" if field in VARIANCE_FIELDS else {"bic": "aic"}.get(field, field)
    if verdicts[check_name].status != "skip":
        return _NO_DEFINITION
    is_at_optimum = verdicts["variances"].status == verdicts["estimates"].status == "skip"
    return verdicts["estimates" if is_at_optimum else check_name].diagnosis or _NO_DEFINITION


def _matches_definition(
    checker: FitChecker, optimum: RecordFields, path: FieldPath, value: float
) -> bool:
    """For numbers with too many constructions in use for a mismatch to be a failure."""
    with suppress(MalformedValueError, MissingFieldError, UndeterminedError):
        rounding = _get_entry(checker.submitted.rounding, path) or 0.0
        return any(
            value == expected or abs(value - expected) <= _MATCH_TOLERANCE * abs(value) + rounding
            for expected in _list_definitions(checker, optimum, path)
            if expected is not None
        )
    return False


def _get_entry(record: object, path: FieldPath) -> float | None:
    """As `find`, where the last key may be an index into a list."""
    parent = get_field(record, path[:-1])
    if isinstance(parent, list):
        return float(parent[int(path[-1])]) if int(path[-1]) < len(parent) else None
    value = get_field(parent, path[-1:])
    return value if isinstance(value, int | float) else None


def _list_definitions(
    checker: FitChecker, optimum: RecordFields, path: FieldPath
) -> Iterator[float | None]:
    record = checker.record
    match path:
        case ("intervals", "random" | "sigma2" | "residual_params", *_):
            yield _get_entry(optimum, path)
        case ("t_tests", name, "lower" | "upper" as side):
            yield _get_entry(record, ("intervals", "coef", name, str(int(side == "upper"))))
        case ("t_tests", name, "df"):
            yield get_field(record, ("satterthwaite_df", name))
            yield get_field(record, ("kenward_roger", "df", name))
            yield from _list_integer_df(checker, np.equal(checker.reported.model.names, name))
        case ("f_tests", term, "containment" | "residual", field):
            yield from _list_wald_test_definitions(checker, record["f_tests"][term], path[2], field)


def _list_integer_df(checker: FitChecker, is_tested: BoolArray) -> Iterator[float]:
    """Of a normal test, of least squares, and by nlme's rule for the columns that are tested."""
    row_count, rank, _ = count_dimensions(checker.at_optimum.fit)
    yield from (np.inf, row_count - rank)
    yield from compute_containment_df(checker.reported.solution.data)[is_tested]


def _list_wald_test_definitions(
    checker: FitChecker, test: RecordFields, method: str, field: str
) -> Iterator[float | None]:
    """From the record's own coefficients and their covariance, which are checked apart."""
    record, names = checker.record, checker.reported.model.names
    if not ({"L", method} <= test.keys() and "vcov" in record and tuple(record["coef"]) == names):
        return
    rows, entry = np.array(test["L"]), test[method]
    estimates, rank = rows @ list(record["coef"].values()), compute_rank(rows)
    if field == "F":
        statistic = estimates @ np.linalg.pinv(rows @ record["vcov"] @ rows.T) @ estimates / rank
        yield from (statistic, statistic * (1 - len(names) / len(checker.reported.solution.data.y)))
    elif field == "den_df":
        yield from _list_integer_df(checker, np.asarray(rows.any(axis=0)))
    elif field == "p" and {"F", "den_df"} <= entry.keys():
        yield fdtrc(rank, entry["den_df"], entry["F"])
    elif field == "num_df":
        yield rank
