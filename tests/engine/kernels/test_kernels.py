"""The compiled loops against NumPy, in every layout that selects another code path."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lmmcheck.engine.kernels.contraction import contract
from lmmcheck.engine.kernels.layout import innermost
from lmmcheck.engine.kernels.linalg import whitener
from lmmcheck.engine.kernels.segments import Segments, class_products, orthonormalise
from lmmcheck.generation import draw_standard_normal

SUBSCRIPTS = [
    "kbsij,bsjc->kbsic",
    "iburc,wjburc->wbij",
    "bij,bj->bi",
    "bs,bs->b",
    "kbsr,bsruc->kbuc",
    "wbsac,bsde->wbacde",
    "bsij,bcjs->bcis",
]


def draw_strided_array(rng, labels, sizes, summed):
    """Random numbers with the axes in any order in memory, some reversed, strided or shared."""
    shape = [sizes[a] if a in summed or rng.random() < 0.85 else 1 for a in labels]
    order = rng.permutation(len(shape))
    steps = rng.choice([1, 1, 1, 1, 1, 1, 2, -1], len(shape))
    buffer = rng.normal(size=[shape[axis] * abs(steps[axis]) for axis in order])
    return buffer.transpose(np.argsort(order))[tuple(slice(None, None, step) for step in steps)]


@pytest.mark.parametrize("subscripts", SUBSCRIPTS)
def test_contract_is_einsum_whatever_the_layout(subscripts):
    rng = np.random.default_rng(0)
    left, right, out = subscripts.replace("->", ",").split(",")
    labels = sorted(set(left + right))
    for _ in range(150):
        sizes = {label: rng.choice([1, 2, 2, 3]) for label in labels}
        sizes[rng.choice(labels)] = rng.choice([0, 5, 17, 17, 40, 530])
        sizes["b"] = rng.choice([sizes["b"], 17])
        a, b = (
            draw_strided_array(rng, operand_labels, sizes, set(labels) - set(out))
            for operand_labels in (left, right)
        )
        assert_allclose(contract(subscripts, a, b), np.einsum(subscripts, a, b), atol=1e-11)


@pytest.mark.parametrize("lanes", [0, 1, 2, 3])
@pytest.mark.parametrize("out", ["bsij", "bij"])
def test_a_symmetric_result_is_mirrored(lanes, out):
    a = innermost(np.random.default_rng(1).normal(size=(20, 530, 3, 3)), lanes)
    subscripts = f"bsik,bsjk->{out}"
    assert_allclose(
        contract(subscripts, a, a, symmetric=True), np.einsum(subscripts, a, a), 0, 1e-9
    )


@pytest.mark.parametrize(("stack", "size"), [((), 3), ((600,), 1), ((3, 600), 4), ((2,), 70)])
def test_the_whitener_inverts_the_cholesky_factor(stack, size):
    half = np.random.default_rng(2).normal(size=(*stack, size, 2 * size + 3))
    matrices = half @ half.mT
    assert_allclose(whitener(matrices), np.linalg.inv(np.linalg.cholesky(matrices)), atol=1e-11)


def test_a_matrix_that_is_not_positive_definite_affects_no_other():
    matrices = np.tile([[4.0, 0], [0, 4]], (20, 1, 1))
    matrices[7, 1, 1] = -1
    roots = whitener(matrices)
    assert np.isnan(roots[7, 1, 1])
    assert_array_equal(np.delete(roots, 7, axis=0), np.tile(np.eye(2) / 2, (19, 1, 1)))


@pytest.mark.parametrize("batches", [(1, 1, 4, 1), (4, 1, 4, 1), (1, 4, 4, 1), (1, 1, 4, 4)])
def test_the_remainder_is_what_least_squares_leaves_in_each_cell(batches):
    rng = np.random.default_rng(3)
    cell = np.repeat(np.arange(4), [3, 700, 9, 4])
    *groups, z = (rng.normal(size=(batch, 2, len(cell))) for batch in batches)
    cells, units = Segments(cell), Segments(cell // 2 * 2, 3)
    products = units.remainder(groups, orthonormalise(z, cells).vectors, cells).products

    w = np.concatenate([group[-1] for group in groups]).T
    expected = np.zeros((3, 6, 6))
    for level in range(4):
        cell_columns, span = w[cell == level], z[-1].T[cell == level]
        residuals = cell_columns - span @ np.linalg.lstsq(span, cell_columns)[0]
        expected[level // 2 * 2] += residuals.T @ residuals
    assert_allclose(products[-1], expected, atol=1e-10)


@pytest.mark.parametrize("batch", [1, 3])
def test_class_products_sum_the_rows_of_each_label(batch):
    rng = np.random.default_rng(4)
    shared, varying = rng.normal(size=(1, 2, 900)), rng.normal(size=(3, 1, 900))
    labels = rng.integers(300, size=(batch, 900))
    w = np.concatenate([shared[0], varying[-1]])
    expected = np.einsum("ir,jr,rl->lij", w, w, labels[-1, :, None] == np.arange(301))
    assert_allclose(class_products([shared, varying], labels, 301)[-1], expected, atol=1e-12)


def test_normal_draws_equal_numpys():
    actual_rng, expected_rng = (np.random.Generator(np.random.SFC64(5)) for _ in range(2))
    # In the tails a logarithm may round differently.
    assert_allclose(
        draw_standard_normal(actual_rng, (300, 700)),
        expected_rng.standard_normal((300, 700)),
        1e-14,
    )
    assert actual_rng.random() == expected_rng.random()


@pytest.mark.parametrize("shape", [(20, 3), (20, 1), (19, 2)])
def test_operands_that_do_not_fit_are_rejected(shape):
    with pytest.raises(ValueError, match="do not fit"):
        contract("bij,bj->bi", np.ones((20, 2, 2)), np.ones(shape))
