"""An unusable compile cache costs a recompilation, and never an exception."""

import sys
from importlib import import_module

import numba
import pytest

from lmmcheck.jit import compile_kernel

KERNEL_SOURCE = """
from numba import types
from lmmcheck.jit import compile_kernel

@compile_kernel(types.float64)
def compute_square(x):
    return x * x
"""


@pytest.fixture
def load_kernel(tmp_path, monkeypatch):
    """Each call imports the kernel again, with `tmp_path / "__pycache__"` as its cache."""
    (tmp_path / "square_kernel.py").write_text(KERNEL_SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")

    def import_kernel():
        sys.modules.pop("square_kernel", None)
        return import_module("square_kernel").compute_square

    yield import_kernel
    sys.modules.pop("square_kernel", None)


@pytest.mark.parametrize(("pattern", "content"), [("*.nbi", b""), ("*.nbc", b"not a pickle")])
def test_corrupt_cache_is_rebuilt(pattern, content, load_kernel, tmp_path):
    load_kernel()
    (path,) = tmp_path.rglob(pattern)
    path.write_bytes(content)

    assert load_kernel()(3.0) == 9.0
    assert sum(load_kernel().stats.cache_hits.values()) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME sets the fallback directory.")
def test_kernel_compiles_when_no_cache_directory_can_be_created(load_kernel, tmp_path, monkeypatch):
    (tmp_path / "__pycache__").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "__pycache__"))

    kernel = load_kernel()

    assert kernel(3.0) == 9.0
    assert kernel.stats.cache_path is None


def test_error_in_a_kernel_is_not_suppressed():
    with pytest.raises(numba.TypingError):
        compile_kernel(numba.float64)(lambda x: x.no_such_attribute)
