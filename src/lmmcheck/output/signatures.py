"""Recognising lmmcheck's output by its content, for files that no manifest lists.

These are single plots, the store of replicates, and directories written by lmmcheck 0.2.0.
A table or JSON object that a user exported can have the same signature, so those file types are
recognised only beside a report.
"""

import json
import re
from collections.abc import Mapping
from html import unescape
from pathlib import Path

from lmmcheck.output.manifest import format_power_command

_HEAD_SIZE = 2**24  # bytes; the store of replicates can be far larger
_SCENARIO_COLUMNS = r'(?:scenario\.[^,\n]*,|"scenario\.[^\n]*?",)*'
# The first keys after "format_version", for each class of result.
_RESULT_KEYS = (
    ("name", "title", "aim"),
    ("formula", "method", "weights"),
    ("version", "formula", "method"),
    ("ok", "seed", "backends"),
    ("ok", "claim_files"),
    ("solve", "target", "method"),
    ("replicate", "scenario"),
    ("estimate", "se", "df"),
    ("group", "level", "rows"),
    ("method", "refitted", "smaller"),
    ("backends",),
)
_RESULT_PATTERNS = [r".*\n".join(f'  "{key}": ' for key in keys) for keys in _RESULT_KEYS]

# A pattern for the file's name, and one that the start of its content matches.
_REPORT_DATA_SIGNATURES = {
    r"result\.json": r'\{\n  "format_version": 1,\n(?:' + "|".join(_RESULT_PATTERNS) + ")",
    r"performance\.csv": _SCENARIO_COLUMNS + "method,contrast,measure,alpha,value,mcse,n_used,",
    r"differences\.csv": _SCENARIO_COLUMNS + "method,versus,contrast,measure,alpha,value,mcse,",
    r"truths\.csv": _SCENARIO_COLUMNS + r"contrast,value,varies\n",
    r"fits\.csv": _SCENARIO_COLUMNS + r"method,attempted,failed,singular\n",
    r"power\.csv": rf"\n\Z|{_SCENARIO_COLUMNS}value,power,replicates,(?:n_used,)?mcse\n",
    r"checks\.csv": r"backend,(?:property,statement|version,property),tier,status,examples,",
    r"claims\.csv": r"file,line,id,statement,verdict,expected,ok\b",
    r"tables\.csv": (
        rf"contrast,{_SCENARIO_COLUMNS}method(?:,(?:bias|empirical_se|se_ratio"
        r"|(?:coverage|rejection)_[-.e\d]+)(?:_mcse)?)+[,\n]"
    ),
    r"tables\.md": (
        r"# .*\n\n\*\*.*: (?:exact values|[\d,]+ replicates, with Monte Carlo SEs in brackets)"
    ),
    r"tables\.tex": r"% Needs \\usepackage\{booktabs,longtable\}\.\n\n",
    r"junit\.xml": r'<testsuites name="lmmcheck"',
}
_STANDALONE_SIGNATURES = {
    r"report\.html": r'(?s:<!DOCTYPE html>\n.*\n<body class="lmmcheck-page">\n)',
    r"estimates\.csv": r'\Z|.*\.failure"?\n',
    r"index\.jsonl": r'\Z|\{"format_version": \d+, "study": ',
    r"case\.json": r'\{"format_version": \d+, "arguments": ',
    r"diagnosis\.txt": r"Program:    .*\n(?: {12}.*\n)*Property:   ",
    # Matplotlib's own files begin with an XML declaration, and have metadata before <defs>.
    r"(?i).*\.svg": r'<svg xmlns:xlink=.* version="1.1">\n <defs>\n  <style type="text/css">\*',
    r"(?i).*\.png": r"(?s:.{,99}tEXtSoftware\0lmmcheck)",
    r"(?i).*\.pdf": r"(?s:%PDF.*/Creator \(lmmcheck\))",
}


def has_signature(path: Path) -> bool:
    if path.name == "report.md":
        return _is_markdown_report(path)
    if match := re.fullmatch(r"data(-\d+)?\.csv|script(-\d+)?\.(?:R|py)", path.name):
        return _is_counterexample_file(path, f"data{match[1] or match[2] or ''}.csv")
    return _matches_signature(path, _STANDALONE_SIGNATURES)


def find_report_data_files(directory: Path) -> list[Path]:
    """The tables and the JSON of the report in `directory`, if it has one."""
    report_paths = (directory / "report.html", directory / "report.md")
    if not any(path.is_file() and has_signature(path) for path in report_paths):
        return []
    return [
        path for path in directory.iterdir() if _matches_signature(path, _REPORT_DATA_SIGNATURES)
    ]


def infer_command(result_path: Path) -> str | None:
    """The command that wrote a result.json, for a directory whose manifest does not record it."""
    try:
        record = json.loads(result_path.read_bytes())
    except ValueError:
        return None
    match record:
        case {"solve": parameter}:
            return format_power_command(parameter)
        case {"performance": _, "claims": _}:
            return "run"
        case {"performance": _, "replicates": replicate_count}:
            return "simulate" if replicate_count else "theory"
        case {"claims": _}:
            return "claims"
        case {"checks": _, "optimum": _}:
            return "audit"
        case {"checks": _}:
            return "validate"
    return None


def _matches_signature(path: Path, signatures: Mapping[str, str]) -> bool:
    return any(
        re.fullmatch(name_pattern, path.name)
        and path.is_file()
        and re.match(content_pattern, _read_head(path))
        for name_pattern, content_pattern in signatures.items()
    )


def _is_markdown_report(path: Path) -> bool:
    """It has the title of the report.html beside it and no other words, or ends in a protocol."""
    markdown = _read_head(path)
    html_path = path.with_name("report.html")
    if not (html_path.is_file() and has_signature(html_path)):
        return bool(re.search(r"\n- Seed: .*\n- Versions: lmmcheck .*\n\Z", markdown))
    html = _read_head(html_path)
    html_title = html.partition("<h1>")[2].partition("</h1>")[0]
    if _split_words(markdown.partition("\n")[0]) != _split_words(unescape(html_title)):
        return False
    text_without_images = re.sub(r"(?m)^!\[.*\]\(.*\.svg\)$", "", markdown)
    html_text = unescape(re.sub(r"<[^>]*>", " ", html))
    return set(_split_words(text_without_images)) <= set(_split_words(html_text))


def _is_counterexample_file(path: Path, data_file_name: str) -> bool:
    """The diagnosis beside it lists the data file, and a script reads that file."""
    diagnosis_path = path.with_name("diagnosis.txt")
    if not (diagnosis_path.is_file() and has_signature(diagnosis_path)):
        return False
    if f"\n{data_file_name}:" not in _read_head(diagnosis_path):
        return False
    quoted_name = f"['\"]{re.escape(data_file_name)}['\"]"
    read_call = rf"(?m){quoted_name}, (?:colClasses =|dtype=str,)|^path = .* / {quoted_name}$"
    return path.name == data_file_name or bool(re.search(read_call, _read_head(path)))


def _read_head(path: Path) -> str:
    with path.open("rb") as file:
        return file.read(_HEAD_SIZE).decode("utf-8", errors="replace").replace("\r\n", "\n")


def _split_words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text)
