"""The manifest of an output directory: its command, and the digest of every file written there.

Lines are only appended, so an interrupted or concurrent run removes no entry.
"""

from collections.abc import Mapping, Sequence
from hashlib import sha256
from pathlib import Path

from lmmcheck.errors import InputError

MANIFEST_NAME = "lmmcheck-files.txt"
_HEADER = "# SHA-256 of the files that lmmcheck wrote here. It replaces no others."
_COMMAND_PREFIX = "# Command: "


def compute_file_digest(content: bytes) -> str:
    """Line endings are normalized, since Git may convert them on checkout."""
    return sha256(content.replace(b"\r\n", b"\n")).hexdigest()


def read_file_entries(directory: Path) -> set[tuple[str, str]]:
    """Pairs of a file name and a digest."""
    fields = (line.partition("  ") for line in _read_lines(directory) if not line.startswith("#"))
    return {(name, digest) for digest, _, name in fields}


def record_files(directory: Path, contents: Mapping[str, bytes]) -> None:
    entries = {(name, compute_file_digest(content)) for name, content in contents.items()}
    new_entries = sorted(entries - read_file_entries(directory))
    _append_lines(directory, [f"{digest}  {name}" for name, digest in new_entries])


def format_power_command(parameter: str) -> str:
    """Each solved parameter counts as a separate command."""
    return f"power --solve {parameter}"


def read_command(directory: Path) -> str | None:
    """The command that was recorded last, if any."""
    for line in reversed(_read_lines(directory)):
        if line.startswith(_COMMAND_PREFIX):
            return line.removeprefix(_COMMAND_PREFIX)
    return None


def record_command(directory: Path, command: str) -> None:
    if read_command(directory) != command:
        _append_lines(directory, [_COMMAND_PREFIX + command])


def _read_lines(directory: Path) -> list[str]:
    path = directory / MANIFEST_NAME
    if not path.exists():
        return []
    lines = path.read_text(encoding="utf-8", errors="replace").splitlines()
    if lines and lines[0] != _HEADER:
        raise InputError(f"lmmcheck did not write {str(path)!r}, and needs that name. Rename it.")
    return lines[1:]


def _append_lines(directory: Path, lines: Sequence[str]) -> None:
    if not lines:
        return
    with (directory / MANIFEST_NAME).open("a", encoding="utf-8", newline="\n") as manifest:
        if manifest.tell() == 0:
            lines = [_HEADER, *lines]
        manifest.write("".join(f"{line}\n" for line in lines))
