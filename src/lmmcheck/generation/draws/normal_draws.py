"""Normal draws, which are most of the cost of drawing."""

from typing import Any

import numpy as np
from numba import types

from lmmcheck.array_types import FloatArray
from lmmcheck.jit import compile_kernel, make_output_array_type


@compile_kernel(types.npy_rng, make_output_array_type(1))
def _fill_standard_normal(generator: Any, draws: Any) -> None:
    for index in range(len(draws)):
        draws[index] = generator.standard_normal()


def draw_standard_normal(generator: np.random.Generator, shape: tuple[int, ...]) -> FloatArray:
    """Draw NumPy's standard normal stream through Numba, which is three times as fast."""
    draws = np.empty(shape)
    _fill_standard_normal(generator, draws.reshape(-1))
    return draws
