"""The variances, correlations and ICCs of a fit record, with their confidence intervals."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from lmmcheck.model import get_correlation_parameters, get_structure
from lmmcheck.report.document import Block, Paragraph, ReportTable
from lmmcheck.report.formatting import MISSING_TEXT
from lmmcheck.report.pages.fit.number_format import (
    format_aligned,
    format_confidence_level,
    format_fixed,
)

_Record = Mapping[str, Any]


class _VarianceRow(NamedTuple):
    group: str  # empty after the first row of a group
    name: str
    variance: float
    limits: Sequence[float]
    correlations: str = ""  # with the preceding rows of the group


def build_variance_blocks(record: _Record) -> list[Block]:
    parameters, intervals = record["residual_params"], record["intervals"]
    level = format_confidence_level(intervals["alpha"])
    blocks: list[Block] = [_build_variance_table(record, level)]
    for name, estimate in get_correlation_parameters(parameters).items():
        low, high = map(_format_rho, intervals["residual_params"][name])
        structure = get_structure(record["residual"]["correlation"])
        text = structure.describe_parameter(name, record["residual"]["group"])
        interval = "" if MISSING_TEXT in (low, high) else f" ({level} interval {low} to {high})"
        blocks.append(Paragraph(f"{text} {_format_rho(estimate)}{interval}."))
    return blocks + _build_icc_blocks(record)


def _format_rho(rho: float) -> str:
    """Use enough digits to distinguish `rho` from 0 and 1, its limits for extreme time units."""
    if 0 < abs(rho) < 1e-4:
        return f"{rho:.2e}"
    decimals = max(4, 2 - math.floor(math.log10(1 - abs(rho)))) if abs(rho) < 1 else 4
    return format_fixed(rho, decimals)


def _build_variance_table(record: _Record, level: str) -> ReportTable:
    groups, names, variances, limits, correlations = zip(*_iter_variance_rows(record), strict=True)
    sds = [math.sqrt(variance) for variance in variances]
    lower_limits = format_aligned((math.sqrt(low) for low, _ in limits), sds)
    upper_limits = format_aligned((math.sqrt(high) for _, high in limits), sds)
    columns = {
        "Groups": groups,
        "Name": names,
        "Variance": format_aligned(variances),
        "Std.Dev.": format_aligned(sds),
        f"{level} for Std.Dev.": [
            MISSING_TEXT if low == MISSING_TEXT else f"{low} to {high}"
            for low, high in zip(lower_limits, upper_limits, strict=True)
        ],
    }
    if any(correlations):
        columns["Corr"] = correlations
    return ReportTable(list(columns), list(zip(*columns.values(), strict=True)), (0, 1, 5))


def _iter_variance_rows(record: _Record) -> Iterator[_VarianceRow]:
    intervals, parameters = record["intervals"], record["residual_params"]
    for group, term in record["random"].items():
        yield from _iter_matrix_rows(group, term["terms"], term["cov"], intervals["random"][group])
    if "cov" in parameters:
        limits = intervals["residual_params"]
        yield from _iter_matrix_rows("Residual", parameters["levels"], parameters["cov"], limits)
    elif "variances" in parameters:
        limits = intervals["residual_params"]["variances"]
        for index, (name, variance) in enumerate(parameters["variances"].items()):
            yield _VarianceRow("" if index else "Residual", name, variance, limits[name])
    else:
        yield _VarianceRow("Residual", "", record["sigma2"], intervals["sigma2"])


def _iter_matrix_rows(
    group: str, names: Sequence[str], cov: Any, limits: _Record
) -> Iterator[_VarianceRow]:
    def format_correlation(i: int, j: int) -> str:
        if names[i] not in limits.get("correlations", {}).get(names[j], {}):
            return "."
        scale = math.sqrt(cov[i][i]) * math.sqrt(cov[j][j])
        return format_fixed(cov[i][j] / scale if scale else math.nan, 2)

    for i, name in enumerate(names):
        cells = " ".join(format_correlation(i, j) for j in range(i)).rstrip(". ")
        yield _VarianceRow("" if i else group, name, cov[i][i], limits["variances"][name], cells)


def _build_icc_blocks(record: _Record) -> list[Block]:
    if not (iccs := record["icc"]):
        return []
    label = "ICC"
    if record["icc_has_slopes"]:
        label += ", where the numeric variables of the random slopes are zero"
    if record["weights"]:
        label += ", at weight 1"
    first_icc = next(iter(iccs.values()))
    if "levels" not in first_icc:
        parts = [f"{group} {_format_icc(icc)}" for group, icc in iccs.items()]
        return [Paragraph(f"{label}: {'; '.join(parts)}.")]
    rows = [
        (level, *(_format_icc(icc["levels"][level]) for icc in iccs.values()))
        for level in first_icc["levels"]
    ]
    factor = first_icc["by"]
    return [Paragraph(f"{label}, for each {factor}:"), ReportTable((factor, *iccs), rows)]


def _format_icc(icc: _Record) -> str:
    text = f"{icc['share']:.3f}"
    if icc["share"] and icc["correlation"] != icc["share"]:
        text += f" ({icc['correlation']:.3f} with the levels above it)"
    return text
