"""The maxima of a likelihood, from a grid over all its parameters. It uses neither fitter.

The scale of V is profiled out. The coordinates are log SD ratios and Fisher's z of correlations.
"""

from collections import defaultdict
from itertools import product

import numpy as np
from scipy.ndimage import minimum_filter
from scipy.optimize import minimize
from scipy.sparse.csgraph import connected_components

# Points along each axis, by the number of axes.
AXIS_LENGTHS = {1: 400, 2: 36, 3: 13, 4: 7, 5: 5}
MAX_POLISHED_COUNT = 8
LOG_SD_RANGE = (-4.0, 7.0)
SYMMETRIC_RANGE = (-5.0, 5.0)
# Polishing may go this far beyond the grid.
MARGIN = 3.0


class ProfileDeviance:
    """Of an unweighted model. Blocks of V with one design share their inverse."""

    def __init__(self, model, method):
        self.model, self.is_reml = model, method == "REML"
        residual, row_count = model.residual_term, model.y.shape[1]
        groups = [term.group for term in model.random_terms]
        groups += [residual.group] if residual.group else []
        links = [group.codes[:, None] == group.codes for group in groups]
        labels = connected_components(sum(links, np.eye(row_count)))[1]
        x = model.x[0].T
        y = model.y[0] - x @ np.linalg.lstsq(x, model.y[0])[0]
        columns = np.column_stack([x, y])
        self.strata = residual.strata.codes if residual.strata else np.zeros(row_count, dtype=int)
        self.time = np.zeros(row_count) if residual.time is None else residual.time[0]
        self.z = [
            term.z[0].T / np.sqrt(np.mean(term.z[0].T ** 2, axis=0)) for term in model.random_terms
        ]
        self.largest_block = np.bincount(labels).max()
        blocks = defaultdict(list)
        for label in range(labels.max() + 1):
            rows = np.flatnonzero(labels == label)
            design = [a[rows] for a in (self.strata, self.time, *self.z)]
            design += [link[np.ix_(rows, rows)] for link in links]
            blocks[b"".join(a.tobytes() for a in design)].append(rows)
        self.blocks = [
            (
                rows[0],
                len(rows),
                [link[np.ix_(rows[0], rows[0])] for link in links],
                np.einsum("bic,bjd->ijcd", columns[rows], columns[rows]),
            )
            for rows in blocks.values()
        ]

        self.ranges = []
        for term in model.random_terms:
            size = len(term.names)
            self.ranges += [LOG_SD_RANGE] * size + [SYMMETRIC_RANGE] * (size * (size - 1) // 2)
        self.random_parameter_count = len(self.ranges)
        size = self.strata.max() + 1
        pair_count = {None: 0, "un": size * (size - 1) // 2}.get(residual.correlation, 1)
        self.ranges += [SYMMETRIC_RANGE] * (size - 1 + pair_count)

    @np.errstate(invalid="ignore")
    def compute_deviances(self, points):
        coordinates = iter(points.T)
        roots = []
        for z in self.z:
            sds = np.exp([next(coordinates) for _ in z.T]).T
            roots.append(sds[:, :, None] * _build_correlation_root(coordinates, sds.shape))
        log_sds = [np.zeros(len(points)), *(next(coordinates) for _ in range(self.strata.max()))]
        sds, structure = np.exp(log_sds).T, self.model.residual_term.correlation
        if structure == "un":
            root = _build_correlation_root(coordinates, sds.shape)
        elif structure:
            rho = np.tanh(next(coordinates))[:, None, None]

        log_determinant, products = 0, 0
        for rows, count, links, sums in self.blocks:
            lags, strata = abs(self.time[rows, None] - self.time[rows]), self.strata[rows]
            identity = correlation = np.eye(len(rows))
            if structure == "un":
                correlation = root[:, strata] @ root[:, strata].mT
            elif structure == "cs":
                lowest = -1 / (self.largest_block - 1)
                correlation = identity + (1 - identity) * (lowest + (1 - lowest) * (1 + rho) / 2)
            elif structure:
                correlation = (rho if structure == "ar1" else ((1 + rho) / 2) ** 2) ** lags
            v = sds[:, strata, None] * correlation * sds[:, None, strata]
            for z, factor, link in zip(self.z, roots, links, strict=False):
                loadings = z[rows] @ factor
                v = v + link * (loadings @ loadings.mT)
            log_determinant += count * np.linalg.slogdet(v)[1]
            products += np.tensordot(np.linalg.inv(v), sums, 2)
        sign, full_log_determinant = np.linalg.slogdet(products)
        fixed = np.linalg.slogdet(products[:, :-1, :-1])[1]
        dimension = len(self.time) - self.is_reml * (products.shape[1] - 1)
        deviances = log_determinant + self.is_reml * fixed
        deviances += dimension * (full_log_determinant - fixed + 1 + np.log(2 * np.pi / dimension))
        return np.where(sign > 0, deviances, 1e10)

    def compute_deviance_and_gradient(self, point):
        steps = 1e-4 * np.eye(len(point))
        deviances = self.compute_deviances(np.vstack([point, point + steps, point - steps]))
        above, below = deviances[1:].reshape(2, -1)
        return deviances[0], (above - below) / 2e-4


def _build_correlation_root(coordinates, shape):
    """The Cholesky factor of a correlation matrix, from partial correlations."""
    point_count, size = shape
    root = np.zeros((point_count, size, size))
    for row in range(size):
        remainder = np.ones(point_count)
        for column in range(row):
            fisher_z = next(coordinates)
            root[:, row, column] = remainder * np.tanh(fisher_z)
            remainder = remainder / np.cosh(fisher_z)
        root[:, row, row] = remainder
    return root


def find_local_minima(model, method):
    """The distinct local minima of the deviance, lowest first.

    One is left out if the deviance keeps falling towards a singular residual covariance.
    """
    profile = ProfileDeviance(model, method)
    axes = [np.linspace(*ends, AXIS_LENGTHS[len(profile.ranges)]) for ends in profile.ranges]
    points = np.array(list(product(*axes)))
    deviances = profile.compute_deviances(points)
    grid = deviances.reshape([len(axis) for axis in axes])
    cross = np.abs(np.indices([3] * grid.ndim) - 1).sum(axis=0) <= 1
    candidates = np.flatnonzero(grid <= minimum_filter(grid, footprint=cross, mode="nearest"))
    bounds = np.array(profile.ranges) + np.array([-MARGIN, MARGIN])
    residual = slice(profile.random_parameter_count, None)
    minima = []
    for index in candidates[np.argsort(deviances[candidates])][:MAX_POLISHED_COUNT]:
        result = minimize(
            profile.compute_deviance_and_gradient,
            points[index],
            jac=True,
            method="L-BFGS-B",
            bounds=bounds,
            options={"ftol": 1e-11, "gtol": 1e-5, "maxfun": 150},
        )
        is_singular = np.isclose(abs(result.x[residual]), bounds[residual, 1])
        if model.residual_term.correlation == "car1":  # whose lower limit is independence
            is_singular[-1] &= result.x[-1] > 0
        if not is_singular.any():
            # After a failed line search, result.fun can belong to a point where V is singular.
            minima.append(profile.compute_deviances(result.x[None])[0])
    minima = np.sort(minima)
    return minima[np.diff(minima, prepend=-np.inf) > 0.1]
