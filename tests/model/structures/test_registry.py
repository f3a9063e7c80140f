"""Each registered structure, and the rule that other code does not test a structure's name."""

import ast
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lmmcheck
from lmmcheck.model import STRUCTURES
from lmmcheck.oracle import TEXTBOOK_MATRICES

SOURCE_DIRECTORY = Path(lmmcheck.__file__).parent
REGISTRY_PATHS = ("model/structures/", "oracle/structures.py", "backends/adapters/")
# Here "un" is the label of SAS's UN(i,j), for a G as well as for R.
LABEL_PARSER_NAME = "variance_labels.py"
TIMES = np.array([1.0, 2.0, 3.0, 6.0])
PARAMETRIC_NAMES = [name for name, structure in STRUCTURES.items() if structure.parameter_names]


def test_the_oracle_has_a_matrix_for_each_structure():
    assert TEXTBOOK_MATRICES.keys() == STRUCTURES.keys()


@pytest.mark.parametrize("name", PARAMETRIC_NAMES)
def test_matrices_and_derivatives_are_those_of_the_textbook_matrix(name):
    structure, step = STRUCTURES[name].with_times(TIMES), 1e-4
    rng = np.random.default_rng(0)
    parameters = structure.draw_parameters(rng, 0.3, 0.6)
    direction = rng.normal(size=len(parameters))
    below, center, above = (
        TEXTBOOK_MATRICES[name](parameters + sign * step * direction, TIMES) for sign in (-1, 0, 1)
    )

    arguments = parameters[None], TIMES[None, None], np.ones((1, 1, len(TIMES)), dtype=bool)
    value, first, second = (
        structure.build_matrices(*arguments, order)[..., 0, 0, :, :] for order in range(3)
    )

    assert_allclose(value, center, atol=1e-14)
    assert_allclose(first.T @ direction, (above - below) / (2 * step), atol=1e-6)
    curvature = (above - 2 * center + below) / step**2
    assert_allclose(second.T @ direction @ direction, curvature, atol=1e-5)


def list_compared_constants(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Compare | ast.MatchValue):
            yield from (child for child in ast.walk(node) if isinstance(child, ast.Constant))


def test_only_registries_and_adapters_compare_a_structures_name():
    locations = []
    for path in SOURCE_DIRECTORY.rglob("*.py"):
        relative_path = path.relative_to(SOURCE_DIRECTORY).as_posix()
        source = path.read_text(encoding="utf-8")
        names = {name for name in STRUCTURES if f'"{name}"' in source}
        if path.name == LABEL_PARSER_NAME:
            names.discard("un")
        if names and not relative_path.startswith(REGISTRY_PATHS):
            constants = list_compared_constants(ast.parse(source))
            locations += [f"{relative_path}:{c.lineno}" for c in constants if c.value in names]

    assert locations == []
