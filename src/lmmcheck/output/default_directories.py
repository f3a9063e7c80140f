"""The output directory of a command that is run without --out.

No two commands, studies or `--solve` parameters have the same directory, even on a
case-insensitive file system. A name that could collide gets a hash as a suffix.
"""

import os
import re
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path

RESULTS_DIRECTORY = Path("results")
CLAIMS_DIRECTORY_NAME = "claims"  # within the directory of `run`
VALIDATION_DIRECTORY = RESULTS_DIRECTORY / "validation"

_RESERVED_NAMES = (CLAIMS_DIRECTORY_NAME, VALIDATION_DIRECTORY.name)
_PORTABLE_NAME = "[a-z0-9_-]+"
_MAX_STEM_LENGTH = 40


def get_study_directory(study: str, builtin_paths: Mapping[str, Path]) -> Path:
    """`study` is a path, or a key of `builtin_paths`.

    A file in the working directory whose name is portable and not otherwise in use has no suffix.
    """
    path = Path(os.path.expanduser(study))
    if not os.path.isfile(path):
        return RESULTS_DIRECTORY / study
    path, working_directory = path.resolve(), Path.cwd().resolve()
    if path.is_relative_to(working_directory):
        path = path.relative_to(working_directory)
    if path.stem in builtin_paths:
        is_unique = path.samefile(builtin_paths[path.stem])
    else:
        is_portable = bool(re.fullmatch(rf"{_PORTABLE_NAME}\.toml", path.as_posix()))
        is_unique = is_portable and path.stem not in _RESERVED_NAMES
    name = path.stem if is_unique else _append_hash(path.stem, path.as_posix())
    return RESULTS_DIRECTORY / name


def get_power_directory(study_directory: Path, parameter: str) -> Path:
    is_portable = re.fullmatch(_PORTABLE_NAME, parameter)
    name = parameter if is_portable else _append_hash(parameter, parameter)
    return study_directory / "power" / name


def _append_hash(stem: str, key: str) -> str:
    safe_stem = re.sub(r"[^\w-]+", "_", stem)[:_MAX_STEM_LENGTH]
    return f"{safe_stem}+{sha256(os.fsencode(key)).hexdigest()[:6]}"
