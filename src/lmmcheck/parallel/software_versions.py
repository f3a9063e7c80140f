"""The versions that must be equal for two processes to compute the same numbers."""

from functools import cache
from hashlib import sha256
from importlib import import_module
from pathlib import Path

import lmmcheck

_LIBRARIES = ("Numba", "NumPy", "SciPy")
# These are outside the package directory in an editable installation, and inside it otherwise.
_EXTERNAL_PACKAGES = ("properties", "simulations")


@cache
def get_software_versions() -> dict[str, str]:
    """lmmcheck's includes a digest of its source, since a checkout changes within a version."""
    root, digest = Path(lmmcheck.__file__).parent, sha256()
    for parts in sorted(path.relative_to(root).parts for path in root.rglob("*.py")):
        if parts[0] not in _EXTERNAL_PACKAGES:
            digest.update(root.joinpath(*parts).read_text(encoding="utf-8").encode())
    return {
        "lmmcheck": f"{lmmcheck.__version__}+{digest.hexdigest()[:16]}",
        **{name: import_module(name.lower()).__version__ for name in _LIBRARIES},
    }
