"""The content of a report, independent of its output format.

Every string here is unescaped text. Each renderer (`terminal`, `markdown`, `html`, `latex`)
escapes it for its own format, so the code that builds a document never does.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from lmmcheck.report.figure_style import draw_svg

if TYPE_CHECKING:
    import matplotlib.figure

# Also the CSS class of a paragraph.
Tone = Literal["plain", "finding", "warning", "note"]


@dataclass(frozen=True)
class Heading:
    """Level 1 is a section under the document's title, and level 2 is a subsection."""

    text: str
    level: int = 1
    is_appendix: bool = False  # a notebook shows the section collapsed


@dataclass(frozen=True)
class Paragraph:
    text: str
    tone: Tone = "plain"


@dataclass(frozen=True)
class KeyValueList:
    """(label, value) pairs, one per line."""

    items: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class ReportTable:
    """A table of formatted cells.

    The columns whose indices are in `text_columns` are left-aligned and may wrap. The others are
    numeric: they are right-aligned and never truncated. A table wider than its page is split into
    panels, each of which repeats the leading text columns.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: Sequence[int] = (0,)
    caption: str = ""
    highlighted_cells: Collection[str] = ()  # the texts of the cells that report a defect


@dataclass(frozen=True)
class Figure:
    """A lazily drawn plot. `name` is its file name without the suffix.

    `draw` fills an empty matplotlib figure, and may resize it.
    """

    name: str
    caption: str
    draw: Callable[["matplotlib.figure.Figure"], None]

    @cached_property
    def svg(self) -> str:
        return draw_svg(self.draw, self.name)

    @property
    def file_name(self) -> str:
        return f"{self.name}.svg"


Block = Heading | Paragraph | KeyValueList | ReportTable | Figure


@dataclass(frozen=True)
class Document:
    title: str
    blocks: Sequence[Block]
    attachments: Mapping[str, str] = field(default_factory=dict)  # other files' contents, by name
    # Files that only some runs write. A stale copy from an earlier run has to be removed.
    optional_file_names: Collection[str] = ()

    @property
    def figures(self) -> list[Figure]:
        return [block for block in self.blocks if isinstance(block, Figure)]

    def to_section(self) -> list[Block]:
        """Return the blocks that embed this document in another, with headings one level down."""
        blocks = (
            replace(block, level=block.level + 1) if isinstance(block, Heading) else block
            for block in self.blocks
        )
        return [Heading(self.title), *blocks]
