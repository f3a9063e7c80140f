"""Segments and metadata in an SQLite file. Each write is one transaction.

SQLite does not notice a changed byte inside a value, so each row has a checksum.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from lmmcheck.study.chunks import MAX_CHUNK_SIZE
from lmmcheck.study.segment import Segment

FORMAT_VERSION = 2
DATABASE_NAME = "store.sqlite3"

_SCHEMA = f"""
BEGIN;
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE metadata (name TEXT PRIMARY KEY, value BLOB, checksum INTEGER);
CREATE TABLE segments (
    key TEXT, scenario_key TEXT, start INTEGER, stop INTEGER, truncated_at INTEGER,
    software TEXT, checksum INTEGER, header BLOB, content BLOB,
    UNIQUE (key, scenario_key, start, truncated_at)
);
COMMIT;
"""
_INSERT_SEGMENT = "INSERT OR REPLACE INTO segments VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
# A reader and the writer wait for each other's transactions, which are short.
_BUSY_TIMEOUT_SECONDS = 60
_DAMAGE_CODES = (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class SegmentRow(NamedTuple):
    key: str
    scenario_key: str
    start: int
    stop: int
    truncated_at: int
    software: str  # the versions that computed it, or last reproduced it
    checksum: int
    header: bytes  # JSON: the names of the columns, and the text that is not empty
    content: bytes  # 8 bytes a value: the data digests, and then each numeric or Boolean column

    @classmethod
    def from_segment(
        cls, key: str, scenario_key: str, software: str, segment: Segment
    ) -> "SegmentRow":
        arrays = [segment.data_digests.astype("<u8").tobytes()]
        header: dict[str, object] = {}
        for name, values in segment.columns.items():
            if values.dtype.hasobject:
                header[name] = {index: text for index, text in enumerate(values.tolist()) if text}
            else:
                header[name] = values.dtype.name
                arrays.append(values.astype("<f8").tobytes())
        position = key, scenario_key, segment.start, segment.stop, segment.truncated_at
        row = cls(*position, software, 0, json.dumps(header).encode(), b"".join(arrays))
        return row._replace(checksum=row.compute_checksum())

    def to_segment(self) -> Segment:
        replicate_count = self.stop - self.start
        arrays = iter(np.frombuffer(self.content, "<f8").reshape(-1, replicate_count))
        data_digests, columns = next(arrays).view("<u8"), {}
        for name, description in json.loads(self.header).items():
            if isinstance(description, str):
                columns[name] = next(arrays).astype(description, copy=False)
            else:
                columns[name] = np.full(replicate_count, "", dtype=object)
                columns[name][list(map(int, description))] = list(description.values())
        return Segment(self.start, self.stop, self.truncated_at, columns, data_digests)

    def compute_checksum(self) -> int:
        return crc32(self.content, crc32(self.header, crc32(repr(self[:5]).encode())))

    @property
    def is_intact(self) -> bool:
        has_blobs = isinstance(self.header, bytes) and isinstance(self.content, bytes)
        return has_blobs and self.checksum == self.compute_checksum()


_COLUMN_LIST = ", ".join(SegmentRow._fields)


class SegmentDatabase:
    """Reads skip what is damaged, and then set `is_damaged`."""

    def __init__(self, path: Path, *, create: bool = False) -> None:
        self.path, self.is_damaged = path, False
        uri = f"{path.resolve().as_uri()}?mode={'rwc' if create else 'rw'}"
        self._connection = sqlite3.connect(uri, _BUSY_TIMEOUT_SECONDS, uri=True)
        self._connection.text_factory = lambda text: text.decode(errors="replace")
        # This lets SQLite read what remains of a truncated file.
        self._connection.execute("PRAGMA writable_schema = ON")
        with self._detect_damage():
            # A killed process loses no transaction. After a power failure the checksums decide.
            self._connection.execute("PRAGMA synchronous = OFF")
        if create:
            self._connection.executescript(_SCHEMA)
        self._has_known_format = list(self._execute_query("PRAGMA user_version")) == [
            (FORMAT_VERSION,)
        ]

    def close(self) -> None:
        self._connection.close()

    def check_integrity(self) -> bool:
        """Read the entire file, and return whether it is undamaged."""
        for _ in self.iterate_rows():
            pass
        self.read_metadata()
        is_consistent = list(self._execute_query("PRAGMA integrity_check")) == [("ok",)]
        return is_consistent and self._has_known_format and not self.is_damaged

    def read_metadata(self) -> dict[str, Any]:
        metadata = {}
        rows = self._execute_query("SELECT name, value, checksum FROM metadata")
        for name, value, checksum in rows if self._has_known_format else ():
            if isinstance(value, bytes) and checksum == crc32(value, crc32(str(name).encode())):
                metadata[name] = json.loads(value)
            else:
                self.is_damaged = True
        return metadata

    def write_metadata(self, **metadata: object) -> None:
        with self._connection:
            for name, value in metadata.items():
                encoded = json.dumps(value).encode()
                row = name, encoded, crc32(encoded, crc32(name.encode()))
                self._connection.execute("INSERT OR REPLACE INTO metadata VALUES (?, ?, ?)", row)

    def iterate_rows(self) -> Iterator[SegmentRow]:
        return self._select_rows("NOT INDEXED")

    def write_rows(self, rows: Iterable[SegmentRow]) -> None:
        with self._connection:
            self._connection.executemany(_INSERT_SEGMENT, rows)

    def read_segments(self, key: str, scenario_key: str, start: int, stop: int) -> list[Segment]:
        """Return those that overlap the replicates from `start` to `stop`, sorted by start."""
        rows = self._select_rows(
            "WHERE key = ? AND scenario_key = ? AND start > ? AND start < ? AND stop > ? "
            "ORDER BY start",
            *(key, scenario_key, start - MAX_CHUNK_SIZE, stop, start),
        )
        return [row.to_segment() for row in rows]

    def list_ranges(self, key: str, scenario_key: str) -> list[tuple[int, int, int]]:
        """Return the `start`, `stop` and `truncated_at` of each segment."""
        query = "SELECT start, stop, truncated_at FROM segments WHERE key = ? AND scenario_key = ?"
        return list(self._execute_query(query, key, scenario_key))

    def select_first_rows(self, key: str, scenario_key: str) -> list[SegmentRow]:
        """Return the first segment with results from each version of the software."""
        clause = (
            "WHERE rowid IN (SELECT id FROM (SELECT rowid AS id, min(start) FROM segments "
            "WHERE key = ? AND scenario_key = ? AND header != ? GROUP BY software))"
        )
        return list(self._select_rows(clause, key, scenario_key, b"{}"))

    def list_keys(self) -> set[str]:
        return {key for (key,) in self._execute_query("SELECT DISTINCT key FROM segments")}

    def replace_software(self, key: str, old_software: str, new_software: str) -> None:
        with self._connection:
            self._connection.execute(
                "UPDATE segments SET software = ? WHERE key = ? AND software = ?",
                (new_software, key, old_software),
            )

    def _select_rows(self, clause: str, *parameters: object) -> Iterator[SegmentRow]:
        for values in self._execute_query(
            f"SELECT {_COLUMN_LIST} FROM segments {clause}", *parameters
        ):
            row = SegmentRow(*values)
            if row.is_intact:
                yield row
            else:
                self.is_damaged = True

    def _execute_query(self, query: str, *parameters: object) -> Iterator[Any]:
        with self._detect_damage():
            yield from self._connection.execute(query, parameters)

    @contextmanager
    def _detect_damage(self) -> Iterator[None]:
        try:
            yield
        except UnicodeDecodeError:  # SQLite's message quotes the damaged schema.
            self.is_damaged = True
        except sqlite3.DatabaseError as error:
            # The low byte is the primary code. The others mean, say, a full or read-only disk.
            if error.sqlite_errorcode & 0xFF not in _DAMAGE_CODES:
                raise
            self.is_damaged = True
