"""A fit record as a summary in the layout of lme4."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from lmmcheck.report.document import Block, Document, Heading, KeyValueList, Paragraph, ReportTable
from lmmcheck.report.formatting import format_count
from lmmcheck.report.pages.fit.hypothesis_tests import (
    build_comparison_blocks,
    build_contrast_blocks,
    build_cr2_blocks,
    build_f_test_blocks,
)
from lmmcheck.report.pages.fit.number_format import DF_NAMES, T_HEADER, format_t_rows
from lmmcheck.report.pages.fit.units import build_blup_blocks, build_matrix_blocks
from lmmcheck.report.pages.fit.variance_components import build_variance_blocks

_Record = Mapping[str, Any]


def build_fit_document(record: _Record, structure: str | None) -> Document:
    """`structure` is the description of the residual structure, if the model has one."""
    kind = "Generalised least squares" if record["residual"] else "Linear model"
    title = f"{'Linear mixed model' if record['random'] else kind} fit by {record['method']}"
    blocks: list[Block] = [KeyValueList(list(_describe_model(record, structure)))]
    blocks += [Paragraph(warning, "warning") for warning in record["warnings"]]
    if math.isfinite(record["loglik"]):
        for heading, content in _iter_sections(record):
            if content:
                blocks += [Heading(heading), *content]
    return Document(title, blocks)


def _iter_sections(record: _Record) -> Iterator[tuple[str, list[Block]]]:
    df_method = record["df_method"]
    df_name = DF_NAMES[df_method] + (" and errors" if df_method == "kenward-roger" else "")
    yield "Random effects" if record["random"] else "Residuals", build_variance_blocks(record)
    yield f"Fixed effects, with {df_name}", _build_fixed_effect_blocks(record["t_tests"])
    f_test_blocks = build_f_test_blocks(record["f_tests"], df_method)
    yield "Type III tests of terms with several df", f_test_blocks
    if record["cr2"]:
        yield "Least squares with CR2 errors", build_cr2_blocks(record["cr2"])
    if record["contrasts"]:
        yield "Contrasts", build_contrast_blocks(record["contrasts"])
    if record["comparison"]:
        yield "Likelihood-ratio test", build_comparison_blocks(record["comparison"])
    if unit := record["unit"]:
        yield f"Matrices of {unit['group']} {unit['level']}", build_matrix_blocks(unit)
    if record["blups"]:
        yield "Predicted random effects (BLUPs)", build_blup_blocks(record["blups"])


def _describe_model(record: _Record, structure: str | None) -> Iterator[tuple[str, str]]:
    yield "Formula", record["formula"]
    if structure:
        yield "Residuals", structure
    if levels := record["time_levels"]:
        yield "Times", f"{', '.join(levels)}: one step apart, in this order"
    if record["weights"]:
        yield "Weights", record["weights"]
    row_counts = [f"{record['n_obs']:,} used"]
    if incomplete_count := record["dropped"]["incomplete"]:
        row_counts.append(f"{incomplete_count:,} dropped as incomplete")
    if zero_weight_count := record["dropped"]["zero_weight"]:
        row_counts.append(f"{zero_weight_count:,} dropped for weight zero")
    yield "Rows", ", ".join(row_counts)
    if group_counts := record["n_groups"]:
        yield "Groups", "; ".join(f"{name}, {count:,}" for name, count in group_counts.items())
    if math.isfinite(loglik := record["loglik"]):
        criterion = "REML criterion" if record["method"] == "REML" else "deviance"
        yield "logLik", f"{loglik:.3f} ({criterion} {-2 * loglik:.3f})"
        parameters = format_count(record["n_params"], "parameter")
        yield "AIC, BIC", f"{record['aic']:.1f}, {record['bic']:.1f} ({parameters})"


def _build_fixed_effect_blocks(tests: _Record) -> list[Block]:
    cells = format_t_rows(list(tests.values()))
    rows = [(name, *row) for name, row in zip(tests, cells, strict=True)]
    return [ReportTable(("", *T_HEADER), rows)] if rows else []
