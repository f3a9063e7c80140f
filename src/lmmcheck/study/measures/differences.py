"""Each method against each earlier one, on the same data sets."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

from lmmcheck.study.measures.accumulators import PairAccumulator
from lmmcheck.study.measures.performance import compute_paired_measures
from lmmcheck.study.measures.scores import ScoreKey, list_score_keys
from lmmcheck.study.outcome import Difference, Performance

_PRECISION_MEASURE, _EMPIRICAL_SE_KEY = "relative_precision", ("empirical_se", None)


def compute_simulated_differences(
    pairs: Mapping[tuple[str, str, str], PairAccumulator],
    rows: Sequence[Performance],
    alphas: Sequence[float],
) -> Iterator[Difference]:
    """`rows` are those of the same scenario."""
    rows_by_key = _index_rows(rows)
    for (method, versus, contrast), accumulator in pairs.items():
        for estimate in compute_paired_measures(accumulator, alphas):
            key = (
                _EMPIRICAL_SE_KEY
                if estimate.measure == _PRECISION_MEASURE
                else (estimate.measure, estimate.alpha)
            )
            method_row, versus_row = (
                rows_by_key[name, contrast].get(key) for name in (method, versus)
            )
            if (
                method_row
                and versus_row
                and (key != _EMPIRICAL_SE_KEY or (method_row.value and versus_row.value))
            ):
                mcse = None if math.isnan(estimate.mcse) else estimate.mcse
                identifiers = method_row.scenario, method, versus, contrast, estimate.measure
                exact = _compute_exact_difference(method_row, versus_row)
                yield Difference(
                    *identifiers, estimate.value, mcse, estimate.n_used, exact, estimate.alpha
                )


def compute_exact_differences(rows: Sequence[Performance]) -> Iterator[Difference]:
    """Within one scenario."""
    rows_by_key = _index_rows(rows)
    alphas = list(dict.fromkeys(row.alpha for row in rows if row.alpha))
    for (versus, contrast), (method, method_contrast) in combinations(rows_by_key, 2):
        for key in (
            (*list_score_keys(alphas, paired=True), _EMPIRICAL_SE_KEY)
            if method_contrast == contrast
            else ()
        ):
            method_row, versus_row = (
                rows_by_key[name, contrast].get(key) for name in (method, versus)
            )
            if (
                method_row
                and versus_row
                and (value := _compute_exact_difference(method_row, versus_row)) is not None
            ):
                measure = _PRECISION_MEASURE if key == _EMPIRICAL_SE_KEY else method_row.measure
                identifiers = method_row.scenario, method, versus, contrast, measure
                yield Difference(*identifiers, value, None, None, value, method_row.alpha)


def _index_rows(rows: Sequence[Performance]) -> dict[tuple[str, str], dict[ScoreKey, Performance]]:
    rows_by_key: dict[tuple[str, str], dict[ScoreKey, Performance]] = defaultdict(dict)
    for row in rows:
        rows_by_key[row.method, row.contrast][row.measure, row.alpha] = row
    return rows_by_key


def _compute_exact_difference(method_row: Performance, versus_row: Performance) -> float | None:
    if method_row.exact is None or versus_row.exact is None:
        return None
    if method_row.measure == _EMPIRICAL_SE_KEY[0]:
        return (
            (versus_row.exact / method_row.exact) ** 2
            if method_row.exact and versus_row.exact
            else None
        )
    return (
        0.0
        if math.isclose(method_row.exact, versus_row.exact, rel_tol=1e-12)
        else method_row.exact - versus_row.exact
    )
