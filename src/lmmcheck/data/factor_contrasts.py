"""R's contrast functions: the columns that code a factor whose constant is in the model."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.data.table import ContrastMatrix, Factor
from lmmcheck.errors import InputError
from lmmcheck.size_limits import MAX_POLYNOMIAL_LEVEL_COUNT


def build_contrast_matrix(
    values: FloatArray, column_names: Sequence[str] | None = None
) -> ContrastMatrix:
    """Wrap `values` (levels, columns). Unnamed columns are numbered from 1, as in R."""
    if not np.isfinite(values).all():
        raise InputError("Its contrast matrix has a missing or infinite entry. Correct it in R.")
    names = column_names or [str(index + 1) for index in range(values.shape[1])]
    return ContrastMatrix(tuple(map(tuple, values.astype(np.float64).tolist())), tuple(names))


def build_named_contrasts(function_name: str, levels: tuple[str, ...]) -> ContrastMatrix:
    """Build the matrix of the R function `function_name`, such as "contr.sum", for `levels`."""
    if function_name not in _CONTRAST_FUNCTIONS:
        raise InputError(
            f"Its contrast function {function_name!r} is not one of "
            f"{', '.join(_CONTRAST_FUNCTIONS)}. In R, store the matrix: "
            "contrasts(f) <- contrasts(f)."
        )
    return _CONTRAST_FUNCTIONS[function_name](levels)


def get_contrasts(factor: Factor) -> ContrastMatrix | None:
    """Return R's default contrasts for `factor`, or None for treatment contrasts."""
    if factor.contrasts is None and factor.is_ordered and len(factor.levels) > 1:
        return _build_polynomial_contrasts(factor.levels)
    return factor.contrasts


@lru_cache(maxsize=64)
def _build_polynomial_contrasts(levels: tuple[str, ...]) -> ContrastMatrix:
    """Build orthonormal polynomials in 1, 2, ..., k with positive leading coefficients.

    Each is the previous one times x, orthogonalised against all before it (Stieltjes' procedure).
    """
    level_count = len(levels)
    if level_count > MAX_POLYNOMIAL_LEVEL_COUNT:
        raise InputError(
            f"An ordered factor with {level_count} levels exceeds the {MAX_POLYNOMIAL_LEVEL_COUNT} "
            "that R allows for polynomial contrasts. Make it an unordered factor."
        )
    x = np.arange(level_count) - (level_count - 1) / 2
    basis = np.full((level_count, 1), level_count**-0.5)
    for _ in range(level_count - 1):
        column = x * basis[:, -1]
        for _ in range(2):  # The second pass removes the rounding error of the first.
            column = column - basis @ (basis.T @ column)
        basis = np.column_stack([basis, column / np.linalg.norm(column)])
    names = [".L", ".Q", ".C", *(f"^{degree}" for degree in range(4, level_count))]
    return build_contrast_matrix(basis[:, 1:], names[: level_count - 1])


def _build_sum_contrasts(levels: tuple[str, ...]) -> ContrastMatrix:
    identity = np.eye(len(levels))
    return build_contrast_matrix(identity[:, :-1] - identity[:, -1:])


def _build_helmert_contrasts(levels: tuple[str, ...]) -> ContrastMatrix:
    level_count = len(levels)
    square = np.diag(np.arange(level_count)) - np.triu(np.ones((level_count, level_count)), 1)
    return build_contrast_matrix(square[:, 1:])


_CONTRAST_FUNCTIONS: dict[str, Callable[[tuple[str, ...]], ContrastMatrix]] = {
    "contr.treatment": lambda levels: build_contrast_matrix(np.eye(len(levels))[:, 1:], levels[1:]),
    "contr.SAS": lambda levels: build_contrast_matrix(np.eye(len(levels))[:, :-1], levels[:-1]),
    "contr.sum": _build_sum_contrasts,
    "contr.helmert": _build_helmert_contrasts,
    "contr.poly": _build_polynomial_contrasts,
}
