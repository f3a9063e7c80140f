"""Reading stores of format 1, which lmmcheck 0.1.0 and 0.2.0 wrote.

`estimates.csv` holds the replicates. After its first line, `index.jsonl` lists each range of that
file as [scenario key, first replicate, replicate count, is truncated, offset, length, checksum].
The header has the scenario key "".
"""

import json
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from zlib import crc32

from lmmcheck.study.store.csv_layout import TABLE_NAME, CsvLayout, parse_first_row
from lmmcheck.study.store.wide_table import RowBlock

INDEX_NAME = "index.jsonl"
_TEMPORARY_INDEX_NAME, _TEMPORARY_TABLE_NAME = f"{INDEX_NAME}.draft", f"{TABLE_NAME}.draft"


def read_legacy_store(directory: Path) -> tuple[CsvLayout, list[RowBlock], bool] | None:
    """Return the layout, the intact replicates and whether any are damaged; or None."""
    index_path = directory / _TEMPORARY_INDEX_NAME
    # A run that was killed between its two renames has replaced the table and not the index.
    if not index_path.exists() or (directory / _TEMPORARY_TABLE_NAME).exists():
        index_path = directory / INDEX_NAME
    index_lines = index_path.read_bytes().splitlines()[1:]
    table = (directory / TABLE_NAME).read_bytes()
    if table.partition(b"\n")[0].endswith(b"\r"):  # An editor or Git converted the line endings.
        table = table.replace(b"\r\n", b"\n")

    contents: dict[str, dict[int, bytes]] = defaultdict(dict)
    for line in index_lines:
        with suppress(ValueError, TypeError):
            scenario_key, start, count, is_truncated, offset, length, checksum = json.loads(line)
            content = table[offset : offset + length]
            label = f"{scenario_key} {start} {count} {is_truncated}"
            if crc32(content, crc32(label.encode())) == checksum:
                contents[scenario_key][start] = content
    if "" not in contents:
        return None
    is_damaged = sum(map(len, contents.values())) < len(index_lines)
    layout = CsvLayout.from_header(contents.pop("")[0])
    axis_count = len(layout.axis_names)
    blocks = [
        RowBlock(parse_first_row(content)[:axis_count], start, layout.parse_rows(content))
        for contents_by_start in contents.values()
        for start, content in sorted(contents_by_start.items())
    ]
    return layout, blocks, is_damaged
