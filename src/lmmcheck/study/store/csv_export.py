"""Exporting a store as `estimates.csv`."""

from functools import partial
from hashlib import file_digest, sha256
from itertools import chain

from lmmcheck.parallel import Executor, Task
from lmmcheck.study.store.csv_layout import TABLE_NAME
from lmmcheck.study.store.database import SegmentDatabase
from lmmcheck.study.store.wide_table import StoreContents, WideTable


def export_table(database: SegmentDatabase, contents: StoreContents, executor: Executor) -> None:
    """Replace the file atomically. Workers format the rows, which can cost as much as a fit."""
    table, layout = WideTable(database, contents), contents.layout
    tasks = (
        Task(TABLE_NAME, partial(layout.format_rows, block.axis_values, block.start, block.columns))
        for block in table.iterate_blocks()
    )
    path, digest = database.path.with_name(TABLE_NAME), sha256()
    temporary_path = path.with_name(f".{TABLE_NAME}.tmp")
    try:
        with temporary_path.open("wb") as file:
            formatted_blocks = executor.run_tasks(tasks, table.block_count)
            for content in chain([layout.format_header()], formatted_blocks):
                file.write(content)
                digest.update(content)
        # The old digests remain valid, in case the process is killed before the rename.
        digests = {*database.read_metadata().get("export_digests", ()), digest.hexdigest()}
        database.write_metadata(export_digests=sorted(digests))
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def is_export_edited(database: SegmentDatabase) -> bool:
    path = database.path.with_name(TABLE_NAME)
    if not path.exists():
        return False
    with path.open("rb") as file:
        digest = file_digest(file, "sha256").hexdigest()
    return digest not in database.read_metadata().get("export_digests", ())
