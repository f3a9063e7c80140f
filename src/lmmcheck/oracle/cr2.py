"""Cluster-robust errors for least squares: CR2 (Bell and McCaffrey 2002)."""

import numpy as np

from lmmcheck.array_types import FloatArray
from lmmcheck.model import Grouping, ModelMatrices
from lmmcheck.oracle.dataset import select_dataset
from lmmcheck.oracle.inference import WaldTest
from lmmcheck.oracle.regression import standardize_regression

_FULL_LEVERAGE = 1e-10  # an eigenvalue of I − H in a cluster; they lie between 0 and 1


def compute_cr2_test(
    model: ModelMatrices, cluster: Grouping, contrast: FloatArray, replicate: int = 0
) -> WaldTest:
    """The t test of one contrast of the fixed part's OLS fit. Rows are first scaled by √weight.

    Let the estimate be a'y and N = I − H. Cluster g adds (p'y)² to the variance, where
    p = N[:, g] N[g, g]^(−1/2) a[g], with a generalised inverse. For B[g, h] = p_g'p_h, the df that
    match its first two moments under independence are tr(B)² / tr(B²).
    """
    data = select_dataset(model, replicate)
    regression = standardize_regression(data)
    y = regression.y * np.sqrt(data.weights)
    q, r = np.linalg.qr(regression.x * np.sqrt(data.weights)[:, None])
    a = (regression.transform_contrasts(np.atleast_2d(contrast)) @ np.linalg.solve(r, q.T))[0]
    annihilator = np.eye(len(y)) - q @ q.T

    codes = cluster.codes[data.rows]
    columns = []
    for level in np.unique(codes):
        is_in_cluster = codes == level
        values, vectors = np.linalg.eigh(annihilator[is_in_cluster][:, is_in_cluster])
        values, vectors = values[values > _FULL_LEVERAGE], vectors[:, values > _FULL_LEVERAGE]
        columns.append(
            annihilator[:, is_in_cluster]
            @ (vectors / np.sqrt(values))
            @ vectors.T
            @ a[is_in_cluster]
        )
    p = np.array(columns)

    estimate, se = contrast @ regression.origin + a @ y, np.linalg.norm(p @ y)
    df = np.trace(p @ p.T) ** 2 / np.sum((p @ p.T) ** 2)
    return WaldTest(np.array([estimate]), np.array([se]), float((estimate / se) ** 2), 1, float(df))
