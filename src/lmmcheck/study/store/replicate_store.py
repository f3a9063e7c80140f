"""The stored replicates of one run. Only the parent process reads or writes them.

A run that only adds replicates, scenarios, methods or contrasts extends the existing store. Any
other run fills a staging database with the segments that it can reuse. That replaces the store at
the first result, so a study that is invalid in its first scenario moves nothing.
"""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import asdict, replace
from pathlib import Path

from lmmcheck.errors import InputError
from lmmcheck.output import REPORT_FILE_NAMES, lock_output_directory, require_owned_files
from lmmcheck.parallel import Executor, get_software_versions
from lmmcheck.study.chunks import select_slow_methods
from lmmcheck.study.config.study import Study
from lmmcheck.study.outcome import StudyOutcome
from lmmcheck.study.segment import MethodSegments, Segment, merge_ranges
from lmmcheck.study.store.archive import (
    STORE_DIRECTORY_NAME,
    archive_run,
    compute_outcome_digest,
    is_store_directory,
    list_archived_databases,
    translate_storage_errors,
)
from lmmcheck.study.store.csv_export import export_table, is_export_edited
from lmmcheck.study.store.csv_layout import TABLE_NAME, CsvLayout
from lmmcheck.study.store.database import DATABASE_NAME, SegmentDatabase, SegmentRow
from lmmcheck.study.store.keys import StudyKeys, compute_scenario_key
from lmmcheck.study.store.legacy_store import INDEX_NAME
from lmmcheck.study.store.wide_table import StoreContents

_STAGING_NAME = ".replicates.staging"


@contextmanager
def open_store(
    output_directory: Path | None, study: Study, report_file_names: Sequence[str], *, enabled: bool
) -> Iterator["ReplicateStore | None"]:
    """Lock `output_directory`, and yield its store if there is to be one."""
    if output_directory is None:
        yield None
    elif not enabled:
        has_store = is_store_directory(output_directory / STORE_DIRECTORY_NAME)
        with lock_output_directory(output_directory) if has_store else nullcontext():
            yield None
    else:
        store = ReplicateStore(output_directory, study, report_file_names)
        with lock_output_directory(output_directory), closing(store):
            store.open_database()
            yield store


class ReplicateStore:
    """Where a method is None, it stands for the true values."""

    def __init__(
        self, output_directory: Path, study: Study, report_file_names: Sequence[str]
    ) -> None:
        self._output_directory, self._study = output_directory, study
        self._report_file_names = report_file_names
        self._database_path = output_directory / STORE_DIRECTORY_NAME / DATABASE_NAME
        self._staging_path = output_directory / _STAGING_NAME
        self._keys = keys = StudyKeys.from_study(study)
        self._slow_methods = select_slow_methods(study)
        self._software = json.dumps(get_software_versions())
        scenarios = {
            compute_scenario_key(scenario): scenario.values for scenario in study.scenarios
        }
        layout = CsvLayout.from_study(study)
        self._contents = StoreContents(
            keys.method_keys, keys.contrast_keys, [keys.truth_key], scenarios, layout
        )
        self._stale_keys: set[str] = set()
        self._rechecked_versions: set[tuple[str, str]] = set()  # pairs of a key and a software
        self._archive_reason = "belong to another study, seed or version"
        self._has_written = False
        self._open_database: SegmentDatabase | None = None

    @property
    def _database(self) -> SegmentDatabase:
        assert self._open_database is not None
        return self._open_database

    def open_database(self) -> None:
        with translate_storage_errors(self._output_directory):
            _require_owned_directory(self._database_path.parent)
            if self._database_path.exists():
                self._open_database = SegmentDatabase(self._database_path)
                if self._extend_contents():
                    self._import_segments(list_archived_databases(self._output_directory))
                    return
            self._create_staging_database()

    def close(self) -> None:
        """A staging database holds only copies, and is deleted."""
        if self._open_database:
            self._open_database.close()
        with translate_storage_errors(self._output_directory):
            self._staging_path.unlink(missing_ok=True)
            self._staging_path.with_name(f"{_STAGING_NAME}-journal").unlink(missing_ok=True)

    def _extend_contents(self) -> bool:
        """Add the existing store's contents to this run's, and return whether that is possible."""
        if not self._database.check_integrity() or is_export_edited(self._database):
            self._archive_reason = "were damaged or edited, and only the intact ones are reused"
            return False
        old, new = StoreContents.from_metadata(self._database.read_metadata()), self._contents
        if not (
            old
            and old.method_keys.items() <= new.method_keys.items()
            and set(old.contrast_keys) <= set(new.contrast_keys)
        ):
            return False
        older_truth_keys = [key for key in old.truth_keys if key != self._keys.truth_key]
        self._contents = replace(
            new,
            truth_keys=[*older_truth_keys, self._keys.truth_key],
            scenarios={**old.scenarios, **new.scenarios},
        )
        return True

    def _create_staging_database(self) -> None:
        self.close()
        self._open_database = SegmentDatabase(self._staging_path, create=True)
        self._has_written = False
        self._contents = replace(self._contents, truth_keys=[self._keys.truth_key])
        paths = [self._database_path, *list_archived_databases(self._output_directory)]
        self._import_segments(filter(Path.exists, paths))

    def _import_segments(self, source_paths: Iterable[Path]) -> None:
        """Copy each missing key from the first source that has it.

        A recheck covers one segment of a key, so a key must not mix several sources.
        """
        for path in source_paths:
            keys = self._contents.segment_keys - self._stale_keys - self._database.list_keys()
            if not keys:
                return
            with closing(SegmentDatabase(path)) as source:
                contents = StoreContents.from_metadata(source.read_metadata())
                if contents and keys & contents.segment_keys:
                    self._database.write_rows(r for r in source.iterate_rows() if r.key in keys)
                    scenarios = {**contents.scenarios, **self._contents.scenarios}
                    self._contents = replace(self._contents, scenarios=scenarios)

    def discard_methods(self, methods: Collection[str | None]) -> None:
        """Continue without the stored segments of `methods`, which go to an archive."""
        self._stale_keys.update(map(self._keys.get_key, methods))
        self._archive_reason = "are not all reproduced by the current code"
        with translate_storage_errors(self._output_directory):
            self._create_staging_database()

    def _prepare_for_writing(self) -> None:
        if self._has_written:
            return
        self._database.write_metadata(contents=asdict(self._contents))
        if self._database.path == self._staging_path:
            self._database.close()
            archive_run(self._output_directory, self._report_file_names, self._archive_reason)
            self._database_path.parent.mkdir(exist_ok=True)
            self._staging_path.rename(self._database_path)
            self._open_database = SegmentDatabase(self._database_path)
        self._has_written = True

    def select_recheck_segments(self) -> dict[int, list[tuple[str | None, Segment]]]:
        """Select the segments to reproduce before any is reused, by the index of their scenario.

        Each method has one for each other version of the software. No key covers all that foreign
        code depends on, so a function or a backend has one in every scenario.
        """
        selected: dict[int, list[tuple[str | None, Segment]]] = {}
        with translate_storage_errors(self._output_directory):
            for index, scenario in enumerate(self._study.scenarios):
                scenario_key = compute_scenario_key(scenario)
                for method in [None, *self._study.methods]:
                    key = self._keys.get_key(method)
                    is_foreign = bool(self._study.generate) or method in self._slow_methods
                    for row in self._database.select_first_rows(key, scenario_key):
                        is_current = row.software == self._software
                        is_covered = is_current or (key, row.software) in self._rechecked_versions
                        if is_foreign or not is_covered:
                            selected.setdefault(index, []).append((method, row.to_segment()))
                        if not is_current:
                            self._rechecked_versions.add((key, row.software))
        return selected

    def confirm_recheck(self) -> None:
        """Record that this software reproduces the selected segments that were not discarded."""
        with translate_storage_errors(self._output_directory):
            for key, software in self._rechecked_versions:
                self._database.replace_software(key, software, self._software)

    def count_stored_replicates(self, scenario_key: str) -> int:
        """Count those of the study for which no method has to be fitted, or no slow one."""
        replicate_count, counts = self._study.replicates, []
        with translate_storage_errors(self._output_directory):
            for key in self._keys.method_keys.values():
                ranges = merge_ranges(
                    (min(start, replicate_count), min(stop, replicate_count))
                    for start, stop, truncated_at in self._database.list_ranges(key, scenario_key)
                    if self._slow_methods
                    or (truncated_at in (0, replicate_count) and stop <= replicate_count)
                )
                counts.append(sum(stop - start for start, stop in ranges))
        return min(counts)

    def read_segments(self, scenario_key: str, start: int, stop: int) -> MethodSegments:
        """Return the part of every segment that overlaps the replicates from `start` to `stop`."""
        with translate_storage_errors(self._output_directory):
            return [
                (method, segment.slice_replicates(start, stop))
                for method in [None, *self._study.methods]
                for segment in self._database.read_segments(
                    self._keys.get_key(method), scenario_key, start, stop
                )
            ]

    def write_segments(self, scenario_key: str, segments: MethodSegments) -> None:
        rows = (
            SegmentRow.from_segment(
                self._keys.get_key(method), scenario_key, self._software, segment
            )
            for method, segment in segments
        )
        with translate_storage_errors(self._output_directory):
            self._prepare_for_writing()
            self._database.write_rows(rows)

    def finish_run(self, outcome: StudyOutcome, executor: Executor) -> None:
        """Export the table, and record which report belongs to the store."""
        with translate_storage_errors(self._output_directory):
            self._prepare_for_writing()
            export_table(self._database, self._contents, executor)
            self._database.write_metadata(outcome_digest=compute_outcome_digest(outcome))


def _require_owned_directory(store_directory: Path) -> None:
    if not store_directory.exists():
        return
    file_names = TABLE_NAME, INDEX_NAME, *REPORT_FILE_NAMES
    require_owned_files(store_directory / name for name in file_names)
    paths = sorted(store_directory.iterdir())
    if paths and not is_store_directory(store_directory):
        raise InputError(
            f"{str(store_directory)!r} is no store, or lmmcheck did not write {paths[0].name!r} in "
            "it. Move that directory, or give --out another."
        )
