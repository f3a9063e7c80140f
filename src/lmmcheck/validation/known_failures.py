"""The file that lists the checks that a backend is expected to fail."""

from collections.abc import Iterable
from pathlib import Path

from lmmcheck.errors import InputError, suggest_name
from lmmcheck.validation.check_counts import CheckKey
from lmmcheck.validation.property import Property


def read_known_failures(
    path: str | Path | None, properties: Iterable[Property]
) -> frozenset[CheckKey]:
    """Each line is `property` or `property.tier`, and # starts a comment."""
    if path is None:
        return frozenset()
    try:
        lines = Path(path).read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeDecodeError) as error:
        reason = getattr(error, "strerror", "It is not UTF-8 text")
        raise InputError(f"{path}: {reason}. Pass a file with one property per line.") from None
    valid_keys = [(prop.name, tier) for prop in properties for tier in prop.tiers]
    failing_keys: set[CheckKey] = set()
    for line_number, line in enumerate(lines, 1):
        entry = line.partition("#")[0].strip()
        matching_keys = {key for key in valid_keys if entry in (key[0], ".".join(key))}
        if entry and not matching_keys:
            hint = suggest_name(entry, map(".".join, valid_keys))
            raise InputError(f"{path}, line {line_number}: There is no check {entry!r}. {hint}")
        failing_keys |= matching_keys
    return frozenset(failing_keys)
