"""Compiling kernels with Numba, with a cache on disk.

A kernel never validates its arguments. Its innermost index is unsigned, because the check for a
negative index would prevent vectorization.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba import types

# A long axis is processed in tiles of this length, so that reused values stay in the CPU cache.
TILE_LENGTH = 512

# Sums may be reordered and fused, but NaN and infinity keep their meaning. Kernels allocate
# nothing, so they need no reference counting (`_nrt`).
_OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,
}


def make_input_array_type(dimensions: int, layout: str = "C", number: Any = types.float64) -> Any:
    """The Numba type of a read-only array with elements of type `number`."""
    return types.Array(number, dimensions, layout, readonly=True)


def make_output_array_type(dimensions: int, number: Any = types.float64) -> Any:
    """The Numba type of a writable, contiguous array with elements of type `number`."""
    return types.Array(number, dimensions, "C")


def compile_kernel(*argument_types: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """A decorator that compiles a function for `argument_types`, or loads it from the cache.

    A corrupt cache is rebuilt, and one that cannot be written is bypassed.
    """

    def compile_function(function: Callable[..., Any]) -> Any:
        # Unpickling a corrupt file can raise any exception. The last attempt suppresses none, so
        # an error in `function` itself is still reported.
        with suppress(Exception):
            return numba.njit(argument_types, cache=True, **_OPTIONS)(function)
        with suppress(Exception):
            numba.njit(cache=True, **_OPTIONS)(function).recompile()  # This clears the index.
            return numba.njit(argument_types, cache=True, **_OPTIONS)(function)
        return numba.njit(argument_types, **_OPTIONS)(function)

    return compile_function
