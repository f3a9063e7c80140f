"""The comments that lmmcheck reads in Markdown, Quarto and R Markdown, and their context."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from lmmcheck.data import parse_toml, read_text
from lmmcheck.errors import InputError, locate_errors
from lmmcheck.size_limits import MAX_CLAIM_COUNT, MAX_NOTES_LINE_COUNT, check_size_limit

NOTES_SUFFIXES = (".md", ".markdown", ".qmd", ".rmd")

_IN_PARAGRAPH = r"(?:[^\n]|\n(?![ \t]*\n)){1,2000}?"
# The first delimiter takes precedence: a comment in code is text, and so is code in a comment.
_CODE_OR_COMMENT = re.compile(
    r"\\[\\`$]|(?<!`)(`+)(?!`)(?:[^\n]|\n(?![ \t]*(?:[\n|]|(?:[-+*]|#+|[0-9]+[.)]) ))){1,2000}?"
    r"(?<!`)\1(?!`)"
    r"|<!--(?P<comment>.*?)(?P<end>-->|\Z)"
    # Maths as Pandoc delimits it. An escaped bracket inside a line is only a bracket.
    rf"|(?P<maths>\$\${_IN_PARAGRAPH}\$\$|\\\({_IN_PARAGRAPH}\\\)"
    r"|\$(?![\s$])(?:[^$\\\n]|\\.|\n(?![ \t]*[\n|])){1,2000}(?<!\s)\$(?![0-9])"
    rf"|(?<![^\n])[ \t]*\\\[{_IN_PARAGRAPH}\\\][ \t]*(?![^\n])"
    rf"|\\begin\{{(?P<environment>[a-z*]+)\}}{_IN_PARAGRAPH}\\end\{{(?P=environment)\}})"
    # Editors escape a comment that is typed as text, or change its dashes.
    r"|(?P<malformed>(?:\\<|&lt;|<)\\?[!！]? ?[-–—]+\s*lmmcheck\b)",
    re.DOTALL | re.IGNORECASE,
)
# How Pandoc, and so the visual editor of RStudio, writes a comment.
_RAW_HTML = re.compile(r"(?<!`)`(<!--[^`]*-->)`\{=html\}")
# Indented text below these is prose in Pandoc and MkDocs, although CommonMark parses it as code:
# a footnote, a definition, an admonition, HTML, an item such as (a), or the rule of a table.
_PROSE_CONTAINER = re.compile(
    r"^ {0,3}(?:\[\^[^]]+\]:|[:~] |!!!|\?\?\?|===|<(?!!--)|\(?(?:@\w*|#|[0-9]+|[a-z]|[ivx]+)[.)] "
    r"|-{2,} +-{2,})",
    re.MULTILINE | re.IGNORECASE,
)
_FIRST_WORD = re.compile(r"[-\s]*+([\w -]{6,10}?)(?:\s*[:：]|\s+setup\b)")
_OPENING = re.compile(r"<!--[-\s]*lmmcheck\b", re.IGNORECASE)
_DIRECTIVE = re.compile(
    r"lmmcheck(?:(?P<setup>[-\s]+setup\b:?)|\s*[:：])(?P<body>.*)", re.DOTALL | re.I
)
# Long enough for a number with all its markup.
_CONTEXT_LENGTH = 300


@dataclass(frozen=True)
class Annotation:
    line: int  # of the number
    before: str  # the text that ends with the number
    after: str
    check: dict[str, Any]


@dataclass(frozen=True)
class Notes:
    setup: dict[str, Any]
    annotations: tuple[Annotation, ...]
    code_comment_lines: tuple[int, ...]  # of the comments inside code, which are ignored


def read_notes(path: Path) -> Notes:
    source = _RAW_HTML.sub(r"\1", read_text(path))
    check_size_limit(source.count("\n"), MAX_NOTES_LINE_COUNT, "lines", "Split the file.")
    comment_offsets = [match.start() for match in _OPENING.finditer(source)]
    check_size_limit(len(comment_offsets) - 1, MAX_CLAIM_COUNT, "comments", "Split the file.")
    text = _mask_code_blocks(source)
    line_offsets = [0, *(match.end() for match in re.finditer("\n", text))]
    setup: dict[str, Any] | None = None
    annotations, parsed_offsets = [], set()
    for match, before, before_end in _iter_comments(text):
        if not (match["malformed"] or _OPENING.match(match[0]) or _is_misspelled(match["comment"])):
            continue
        parsed_offsets.add(match.start())
        line = bisect_right(line_offsets, match.start())
        with locate_errors(f"line {line}"):
            directive = _DIRECTIVE.fullmatch((match["comment"] or "").strip("-").strip())
            if not directive or not match["end"] or "<!--" in match["comment"]:
                raise InputError(
                    "The comment is malformed. Write <!-- lmmcheck: quantity --> after a number, "
                    "or <!-- lmmcheck setup ... --> once in the file."
                )
            body = directive["body"]
            if not directive["setup"]:
                after = text[match.end() : match.end() + _CONTEXT_LENGTH]
                number_line = bisect_right(line_offsets, before_end)
                annotations.append(Annotation(number_line, before, after, _parse_check(body)))
            elif setup is None:
                # The padding makes a TOML error report the line number in the notes.
                preceding_line_count = line - 1 + match[0].partition(body or ">")[0].count("\n")
                setup = parse_toml("\n" * preceding_line_count + body)
            else:
                raise InputError("This is a second setup. Move its lines into the first.")
    code_offsets = (offset for offset in comment_offsets if offset not in parsed_offsets)
    code_comment_lines = tuple(bisect_right(line_offsets, offset) for offset in code_offsets)
    return Notes(setup or {}, tuple(annotations), code_comment_lines)


def _is_misspelled(comment: str) -> bool:
    word = _FIRST_WORD.match(comment)
    return bool(word and get_close_matches(word[1].lower(), ["lmmcheck"], cutoff=0.85))


def _mask_code_blocks(text: str) -> str:
    """Replace each code block by spaces, which preserves all offsets."""
    from markdown_it import MarkdownIt

    lines = text.split("\n")
    previous_start = 0
    for token in MarkdownIt("commonmark").enable("table").disable("inline").parse(text):
        if not token.map:
            continue
        first, last = token.map
        above, block = "\n".join(lines[previous_start:first]), "\n".join(lines[first:last])
        is_fence, masked_indices = token.type == "fence", range(0)
        if is_fence and token.markup not in lines[last - 1] and _OPENING.search(block):
            raise InputError(f"line {first + 1}: The code block has no closing fence. Add one.")
        if is_fence and token.info.strip() == "{=html}":
            masked_indices = range(first, last, max(last - first - 1, 1))
        elif is_fence or (token.type == "code_block" and not _PROSE_CONTAINER.search(above)):
            masked_indices = range(first, last)
        for index in masked_indices:
            lines[index] = " " * len(lines[index])
        previous_start = first
    return "\n".join(lines)


def _iter_comments(text: str) -> Iterator[tuple[re.Match[str], str, int]]:
    """Yield each comment, the preceding visible text of its paragraph, and its end offset."""
    visible_text, position, end = "", 0, 0
    for match in _CODE_OR_COMMENT.finditer(text):
        if opening := _OPENING.search(match["maths"] or ""):
            line = text.count("\n", 0, match.start() + opening.start()) + 1
            raise InputError(
                f"line {line}: A comment inside maths is rendered as part of the formula. Close "
                "the maths after the number and put the comment there, as in "
                "$t(6$<!-- lmmcheck: df(m, x) -->$) = 2.22$<!-- lmmcheck: t(m, x) -->."
            )
        if match["comment"] is None and not match["malformed"]:
            continue
        segment = text[position : match.start()]
        if segment.strip():
            end = position + len(segment.rstrip()) - 1
        visible_text, position = (visible_text + segment)[-_CONTEXT_LENGTH:], match.end()
        yield match, re.split(r"\n[ \t]*\n", visible_text)[-1], end


def _parse_check(text: str) -> dict[str, Any]:
    """Parse an expression or an inline table. A cell of a Markdown table escapes | as \\|."""
    text = " ".join(text.replace("\\|", "|").split())
    if not text.startswith("{"):
        return {"value": text}
    with locate_errors("the comment"):
        check: dict[str, Any] = parse_toml(f"check = {text}")["check"]
    if "holds" in check:
        raise InputError("A comment checks the number before it. Move 'holds' to a claim file.")
    if "printed" in check:
        raise InputError("The number before the comment is the printed value. Remove 'printed'.")
    return check
