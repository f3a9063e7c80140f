"""The built-in study files. Finding them imports no numerical library."""

from importlib.resources import files
from pathlib import Path


def find_builtin_studies() -> dict[str, Path]:
    """Find the built-in study files, by file stem, in all subdirectories."""
    root = Path(str(files("lmmcheck.simulations")))
    return {
        path.stem: path for path in [*sorted(root.glob("*.toml")), *sorted(root.glob("*/*.toml"))]
    }
