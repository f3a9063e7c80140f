"""Claim files of one check, for testing the verdict on that check."""

import lmmcheck


def run_single_check(directory, check, setup=""):
    """Return the verdict on `check`, which is the content of a TOML inline table."""
    path = directory / "claims.toml"
    claim = f'[[claims]]\nid = "A"\nstatement = "So."\nchecks = [{{ {check} }}]'
    path.write_text(f"{setup}\n{claim}", encoding="utf-8")
    return lmmcheck.claims(path).claims[0].checks[0]
