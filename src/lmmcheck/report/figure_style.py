"""The style that all plots share, and their conversion to SVG."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import StringIO
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# In inches. The labels of a wider figure are illegible when it is scaled to a phone's width.
FIGURE_WIDTH = 5.0

_STYLE = {
    "axes.edgecolor": "#555555",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10.5,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "font.size": 10,
    "legend.frameon": False,
    # Text is not converted to paths, so the viewer's fonts supply any script.
    "svg.fonttype": "none",
    # A $ in a user's label is literal. Log axes therefore need explicit tick labels.
    "text.parse_math": False,
}


@contextmanager
def create_figure(name: str) -> Iterator["Figure"]:
    """Yield an empty figure whose saved bytes are deterministic and independent of rcParams."""
    from matplotlib import style
    from matplotlib.figure import Figure

    with style.context(["default", _STYLE, {"svg.hashsalt": name}]):
        yield Figure(figsize=(FIGURE_WIDTH, 4), layout="constrained")


def draw_svg(draw: Callable[["Figure"], None], name: str) -> str:
    with create_figure(name) as figure, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        warnings.filterwarnings("ignore", "Matplotlib currently does not support .* natively")
        draw(figure)
        metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        buffer = StringIO()
        figure.savefig(buffer, format="svg", metadata=metadata)
    # Truncate the vertices of paths to a hundredth of a point, to reduce the file size.
    svg = re.sub(r"(?m)^([ML] \d+\.\d\d)\d*( \d+\.\d\d)\d* $", r"\1\2", buffer.getvalue())
    return svg[svg.index("<svg") :]
