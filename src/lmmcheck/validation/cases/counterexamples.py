"""The saved counterexamples of one backend: `counterexamples/BACKEND/PROPERTY.TIER[-N]/`.

A saved case is removed only after it has passed a replay, and is never replaced. A different
failing case of the same check gets the next numbered directory.
"""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from hashlib import sha256
from itertools import count
from pathlib import Path

from lmmcheck.backends import BUILTIN_BACKENDS, Backend
from lmmcheck.errors import InputError
from lmmcheck.output import remove_owned_files, reserve_file_names, write_owned_files
from lmmcheck.validation.cases.counterexample_files import (
    DIAGNOSIS_FILE_NAME,
    build_reproduction_files,
    get_data_file_name,
)
from lmmcheck.validation.cases.serialization import (
    decode_arguments,
    encode_arguments,
    is_serializable,
)
from lmmcheck.validation.check_counts import CheckKey
from lmmcheck.validation.check_execution import CheckResult, PropertyArguments
from lmmcheck.validation.property import Property
from lmmcheck.validation.results import CheckOutcome

FORMAT_VERSION = 1
CASE_FILE_NAME = "case.json"
_PORTABLE_NAME = re.compile(r"[a-z0-9_][a-z0-9_-]{0,79}")
# Windows device names, with any suffix, and the one built-in backend whose name has capitals.
_RESERVED_NAME = re.compile(r"con|prn|aux|nul|(com|lpt)\d|glmmtmb")
_COUNTEREXAMPLE_FILE_NAME = re.compile(
    r"case\.json|diagnosis\.txt|(data|script)(-\d+)?\.(csv|R|py)"
)


@dataclass(frozen=True)
class SavedCase:
    key: CheckKey
    prop: Property
    directory: Path
    arguments: PropertyArguments


@dataclass(frozen=True)
class CounterexampleStore:
    output_directory: Path
    backend: Backend

    def load_cases(self, checks: Mapping[CheckKey, Property]) -> list[SavedCase]:
        """Return the saved cases to replay, omitting those whose property has changed signature."""
        reserve_counterexample_files(self.output_directory, self.backend.name, checks)
        return [
            SavedCase(key, prop, directory, arguments)
            for key, prop in checks.items()
            for directory in _list_directories(self._get_first_directory(key))
            if (arguments := _load_arguments(directory)) and prop.accepts_arguments(arguments)
        ]

    def update_counterexamples(
        self,
        outcomes: Iterable[CheckOutcome],
        failures: Mapping[CheckKey, CheckResult],
        replay_results: Iterable[CheckResult],
    ) -> tuple[CheckOutcome, ...]:
        """Remove the cases that passed and save `failures`. Add the directories to `outcomes`."""
        for result in replay_results:
            if result.saved_directory and result.verdict.status == "pass":
                remove_counterexample(result.saved_directory)
        updated_outcomes = []
        for outcome in outcomes:
            key = outcome.property, outcome.tier
            for directory in _list_directories(self._get_first_directory(key)):
                if _list_file_names(directory) == [DIAGNOSIS_FILE_NAME]:  # It contains no case.
                    remove_counterexample(directory)
            if key in failures and failures[key].is_counterexample:
                directory = self._save_failure(outcome, failures[key])
                outcome = replace(outcome, counterexample=directory.as_posix())
            updated_outcomes.append(outcome)
        return tuple(updated_outcomes)

    def _save_failure(self, outcome: CheckOutcome, failure: CheckResult) -> Path:
        if failure.saved_directory and failure.verdict.status != "fail":
            # A crash must not overwrite the evidence of the wrong result that was saved.
            return failure.saved_directory
        first_directory = self._get_first_directory((outcome.property, outcome.tier))
        directory = failure.saved_directory or _select_directory(first_directory, failure)
        save_counterexample(directory, self.backend, outcome, failure)
        return directory

    def _get_first_directory(self, key: CheckKey) -> Path:
        return get_counterexample_directory(self.output_directory, self.backend.name, *key)


def get_counterexample_directory(
    output_directory: Path, backend_name: str, property_name: str, tier: str
) -> Path:
    backend_directory = output_directory / "counterexamples" / _to_portable_name(backend_name)
    return backend_directory / f"{_to_portable_name(property_name)}.{tier}"


def reserve_counterexample_files(
    output_directory: Path, backend_name: str, keys: Iterable[CheckKey]
) -> None:
    """Raise InputError if a counterexample to one of `keys` could replace a user's file."""
    for key in keys:
        first_directory = get_counterexample_directory(output_directory, backend_name, *key)
        for directory in _list_directories(first_directory):
            reserve_file_names(directory, _list_file_names(directory))


def save_counterexample(
    directory: Path, backend: Backend, outcome: CheckOutcome, failure: CheckResult
) -> None:
    files = build_reproduction_files(backend, outcome, failure.fitted_cases)
    if failure.arguments and is_serializable(failure.arguments):
        arguments = encode_arguments(failure.arguments)
        content = {"format_version": FORMAT_VERSION, "arguments": arguments}
        files[CASE_FILE_NAME] = json.dumps(content) + "\n"
    write_owned_files(directory, files)
    remove_owned_files(directory, set(_list_file_names(directory)) - {*files, CASE_FILE_NAME})


def remove_counterexample(directory: Path) -> None:
    """Remove the files that lmmcheck wrote, and `directory` if it is then empty."""
    remove_owned_files(directory, _list_file_names(directory))


def _to_portable_name(name: str) -> str:
    """Return a file name that is valid on every platform and unique even if case is ignored."""
    is_portable = _PORTABLE_NAME.fullmatch(name) and not _RESERVED_NAME.fullmatch(name)
    if is_portable or name in BUILTIN_BACKENDS:
        return name
    digest = sha256(name.encode(errors="replace")).hexdigest()[:6]
    return f"{re.sub(r'[^A-Za-z0-9_]+', '-', name)[-40:].strip('-')}-{digest}".lstrip("-")


def _list_directories(first_directory: Path) -> list[Path]:
    """Return the existing directories of the check whose unnumbered one is `first_directory`."""
    name_pattern = re.compile(rf"{re.escape(first_directory.name)}(-\d+)?")
    paths = first_directory.parent.glob(f"{first_directory.name}*")
    return sorted(path for path in paths if name_pattern.fullmatch(path.name))


def _list_file_names(directory: Path) -> list[str]:
    names = (path.name for path in directory.glob("*"))
    return sorted(name for name in names if _COUNTEREXAMPLE_FILE_NAME.fullmatch(name))


def _select_directory(first_directory: Path, failure: CheckResult) -> Path:
    """Return the first directory in which saving `failure` loses no other case."""
    directory, numbers = first_directory, count(2)
    while _list_file_names(directory) and not _contains_only_data_of(directory, failure):
        directory = first_directory.with_name(f"{first_directory.name}-{next(numbers)}")
    return directory


def _contains_only_data_of(directory: Path, failure: CheckResult) -> bool:
    """Recognize a case that has no `case.json`, and so was not replayed, by its data files."""
    saved_data = {
        name: (directory / name).read_bytes()
        for name in _list_file_names(directory)
        if name.endswith((".csv", ".json"))
    }
    return saved_data == {
        get_data_file_name(index): case.to_csv().encode(errors="replace")
        for index, case in enumerate(failure.fitted_cases)
    }


def _load_arguments(directory: Path) -> PropertyArguments | None:
    path = directory / CASE_FILE_NAME
    if not path.is_file():
        return None
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
        version = content["format_version"]
        if version == FORMAT_VERSION:
            return decode_arguments(content["arguments"])
        reason = f"It has format {version!r}, and this lmmcheck reads format {FORMAT_VERSION}"
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        reason = "It is not a saved case"
    raise InputError(f"{path}: {reason}. Delete it, or pass another directory to --out.")
