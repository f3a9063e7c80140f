"""The colours, labels and legends of all plots."""

import math
from collections.abc import Sequence
from textwrap import indent
from typing import TYPE_CHECKING

from rich.cells import cell_len

from lmmcheck.output import sanitize_line
from lmmcheck.report.renderers.table_layout import wrap_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas
    from matplotlib.lines import Line2D

# The Okabe-Ito palette is distinguishable under colour blindness, and the markers in greyscale.
COLOURS = ("#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = ("o", "s", "D", "^", "v", "P")
_CHARACTERS_PER_INCH, _LINES_PER_INCH = 12, 4.8
_HANDLE_WIDTH = 6  # in characters, margins included


def get_series_style(index: int) -> tuple[str, str]:
    """Return the colour and the marker of series `index`."""
    return COLOURS[index % len(COLOURS)], _MARKERS[index % len(_MARKERS)]


def wrap_label(label: str, width: int) -> str:
    """Wrap `label`. Beyond three lines its middle is elided, since names may differ at the end."""
    label = sanitize_line(label)
    if (label_width := cell_len(label)) > 3 * width:
        end_length = max(2, 3 * width * len(label) // (2 * label_width))
        label = f"{label[:end_length]}…{label[1 - end_length :]}"
    return "\n".join(wrap_text(label, width))


def add_legend(canvas: "Canvas", entries: Sequence[tuple["Line2D", str]]) -> None:
    """Add a legend below the plot, in as many columns as fit, and increase the figure's height."""
    width = int(_CHARACTERS_PER_INCH * canvas.get_figwidth())
    # Without the indent, matplotlib would hide a label that starts with an underscore.
    labels = [
        indent(wrap_label(label, 3 * width // 4 - _HANDLE_WIDTH), " ") for _, label in entries
    ]
    lines = [line for label in labels for line in label.splitlines()]
    column_count = max(1, width // (max(map(cell_len, lines)) + _HANDLE_WIDTH))
    legend_height = math.ceil(len(lines) / column_count) / _LINES_PER_INCH
    canvas.set_figheight(canvas.get_figheight() + legend_height)
    handles = [handle for handle, _ in entries]
    spacing = {"handletextpad": 0.2, "columnspacing": 1}
    canvas.legend(handles, labels, loc="outside lower center", ncols=column_count, **spacing)
