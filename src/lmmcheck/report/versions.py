"""The versions on which a result's numbers depend."""

import platform

import numba
import numpy
import scipy

from lmmcheck import __version__


def get_versions() -> dict[str, str]:
    return {
        "lmmcheck": __version__,
        "Python": platform.python_version(),
        "Numba": numba.__version__,
        "NumPy": numpy.__version__,
        "SciPy": scipy.__version__,
    }


def format_versions() -> str:
    return ", ".join(f"{name} {version}" for name, version in get_versions().items())
