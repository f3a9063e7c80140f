"""Tables as LaTeX, for the packages booktabs and longtable."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from lmmcheck.output import sanitize_line
from lmmcheck.report.document import ReportTable
from lmmcheck.report.renderers.table_layout import Panel, split_into_panels, wrap_row

# The number of \scriptsize characters per line of the article class, at any base font size.
_PAGE_WIDTH = 86
# The text fonts of LaTeX lack these: pdfLaTeX raises an error, and XeLaTeX omits them.
_SYMBOLS = (
    "α alpha β beta γ gamma δ delta ε varepsilon ζ zeta η eta θ theta ι iota κ kappa λ lambda μ mu "
    "ν nu ξ xi π pi ρ rho σ sigma τ tau υ upsilon φ phi χ chi ψ psi ω omega Γ Gamma Δ Delta "
    "Θ Theta Λ Lambda Ξ Xi Π Pi Σ Sigma Φ Phi Ψ Psi Ω Omega ≤ leq ≥ geq ≠ neq ≈ approx ∞ infty"
)
_ESCAPES = str.maketrans(
    {
        **{character: f"\\{character}" for character in "#$%&_{}"},
        # At the start of a row these would be parsed as options of the preceding \\.
        **{character: f"{{{character}}}" for character in "[]*"},
        **{symbol: f"$\\{name}$" for symbol, name in re.findall(r"(\S) (\w+)", _SYMBOLS)},
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        "−": "$-$",
    }
)


def render_latex(tables: Sequence[ReportTable]) -> str:
    """Render `tables` for \\input. Non-Latin scripts need XeLaTeX or LuaLaTeX, and a font."""
    parts = (part for table in tables for part in _render_table(table))
    return "\n\n".join([r"% Needs \usepackage{booktabs,longtable}.", *parts]) + "\n"


def _escape_text(text: str) -> str:
    return re.sub(r"-(?=-)", "-{}", sanitize_line(text).translate(_ESCAPES))  # -- would be a dash


def _escape_number(text: str) -> str:
    return re.sub(r"-(?=\d)", "$-$", _escape_text(text))


def _render_table(table: ReportTable) -> Iterator[str]:
    """A wide table has its Monte Carlo SEs below their values, and is then split if necessary."""
    if len(split_into_panels(table, _PAGE_WIDTH)) > 1:
        rows = [line for row in table.rows for line in _move_mcse_below(row, table)]
        table = replace(table, rows=rows)
    for index, panel in enumerate(split_into_panels(table, _PAGE_WIDTH)):
        caption = f"{table.caption} (continued)" if index else table.caption
        yield _render_longtable(table, panel, caption)


def _move_mcse_below(row: Sequence[str], table: ReportTable) -> list[Sequence[str]]:
    pairs = (
        (cell, "") if index in table.text_columns else cell.partition(" ")[::2]
        for index, cell in enumerate(row)
    )
    return [line for line in zip(*pairs, strict=True) if any(line)]


def _render_longtable(table: ReportTable, panel: Panel, caption: str) -> str:
    def render_lines(row: Sequence[str]) -> Iterator[str]:
        for line in wrap_row(row, panel):
            yield " & ".join(
                _escape_text(cell) if index in table.text_columns else _escape_number(cell)
                for index, cell in zip(panel, line, strict=True)
            )

    body = [line for row in table.rows for line in render_lines(row)]
    # \\* forbids a page break before a continuation line, whose label cell is empty.
    line_ends = [r" \\*" if line.startswith(" &") else r" \\" for line in [*body[1:], ""]]
    head = [r"\toprule", *(rf"{line} \\" for line in render_lines(table.header)), r"\midrule"]
    alignment = "".join("l" if index in table.text_columns else "r" for index in panel)
    return "\n".join(
        [
            r"{\scriptsize\setlength{\tabcolsep}{3pt}",
            rf"\begin{{longtable}}{{{alignment}}}",
            rf"\caption{{{_escape_text(caption)}}} \\",
            *(*head, r"\endfirsthead", *head, r"\endhead"),
            *(line + line_end for line, line_end in zip(body, line_ends, strict=False)),
            r"\bottomrule",
            r"\end{longtable}}",
        ]
    )
