"""The covariance matrices of one unit of a fit, and the predicted random effects of all units."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.report.document import Block, Paragraph, ReportTable
from lmmcheck.report.pages.fit.number_format import format_aligned

_MAX_MATRIX_SIZE = 10


def build_matrix_blocks(unit: Mapping[str, Any]) -> list[Block]:
    rows = [str(row) for row in unit["rows"]]
    effects = [
        term if (group, level) == (unit["group"], unit["level"]) else f"{term} of {group} {level}"
        for group, level, term in unit["effects"]
    ]
    blocks: list[Block] = []
    if effects:
        numbers = [str(index + 1) for index in range(len(effects))]
        labels = [f"{number} {effect}" for number, effect in zip(numbers, effects, strict=True)]
        header = ["", *numbers]
        blocks.append(_build_matrix_table("G, of the random effects", header, labels, unit["G"]))
    for name, caption in {
        "R": "R, of the residuals",
        "V": "V = ZGZ' + R, of the responses",
    }.items():
        blocks.append(_build_matrix_table(caption, ["Row", *rows], rows, unit[name]))
    if max(len(rows), len(effects)) > _MAX_MATRIX_SIZE:
        note = f"At most {_MAX_MATRIX_SIZE} rows of each matrix are shown. The JSON has them all."
        blocks.append(Paragraph(note, "note"))
    return blocks


def _build_matrix_table(
    caption: str, header: Sequence[str], row_labels: Sequence[str], matrix: FloatArray
) -> ReportTable:
    size = min(len(row_labels), _MAX_MATRIX_SIZE)
    cells = format_aligned(matrix[:size, :size].ravel().tolist(), np.diag(matrix)[:size].tolist())
    rows = [(row_labels[i], *cells[i * size : (i + 1) * size]) for i in range(size)]
    return ReportTable(header[: size + 1], rows, caption=caption)


def build_blup_blocks(blups: Mapping[str, Mapping[str, Mapping[str, float]]]) -> list[Block]:
    blocks: list[Block] = []
    for group, levels in blups.items():
        terms = list(next(iter(levels.values())))
        columns = [[effects[term] for effects in levels.values()] for term in terms]
        cells = [format_aligned(column, [max(map(abs, column))]) for column in columns]
        blocks.append(ReportTable((group, *terms), list(zip(levels, *cells, strict=True))))
    return blocks
