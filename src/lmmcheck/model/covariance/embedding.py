"""The parameters at which one model has the same covariance matrix V as another."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from lmmcheck.array_types import FloatArray
from lmmcheck.language import TimeScale
from lmmcheck.model.covariance.row_pairs import PairCovariance, select_row_pairs
from lmmcheck.model.model_matrices import ModelMatrices, Variances
from lmmcheck.model.rank import RANK_TOLERANCE, compute_row_norms

# Relative to an entry of V. A column that was saved to eight digits still passes.
_MISFIT_TOLERANCE = 1e-7
# An eigenvalue of G is zero below this, if V is matched to rounding error. Variances are near 1.
_MIN_EIGENVALUE = 1e-10
_ROUNDING_ERROR = 1e-13
# Gauss-Newton converges quadratically where an exact solution exists.
_MAX_STEP_COUNT = 25


@dataclass(frozen=True)
class Embedding:
    """Where a point of the smaller model lies in the parameter space of the larger."""

    rank_deficiency: int  # the number of zero eigenvalues in all G
    has_zero_correlation: bool


@dataclass(frozen=True)
class ModelPair:
    """Two models of the same rows, each in units in which its parameters are near 1."""

    smaller: PairCovariance
    larger: PairCovariance

    def find_embedding(self, point: Variances) -> Embedding | None:
        """Solve for the larger model's parameters, given the smaller's. None if none are valid."""
        target = self.smaller.compute_covariances(point)
        scales = 1 / (1 + np.abs(target))
        current, previous_misfit = self._get_initial_parameters(point), np.inf
        for _ in range(_MAX_STEP_COUNT):
            errors = (target - self.larger.compute_covariances(current)) * scales
            misfit = np.abs(errors).max()
            if misfit < _ROUNDING_ERROR or np.isclose(misfit, previous_misfit, rtol=1e-3, atol=0):
                break
            blocks = [self.larger.random_jacobian, self.larger.compute_residual_jacobian(current)]
            jacobian = sparse.diags_array(scales) @ sparse.hstack(blocks, format="csr")
            current = self._apply_step(current, _solve_least_squares(jacobian, errors))
            previous_misfit = misfit
        eigenvalues = np.concatenate([[], *map(np.linalg.eigvalsh, current.random)])
        tolerance = max(_MIN_EIGENVALUE, 100 * misfit) * max(1, eigenvalues.max(initial=0))
        if misfit > _MISFIT_TOLERANCE or (eigenvalues < -tolerance).any():
            return None
        correlations = self.larger.compute_correlations(current)[self.larger.is_correlated]
        return Embedding(
            rank_deficiency=int((eigenvalues < tolerance).sum()),
            has_zero_correlation=bool((np.abs(correlations) < tolerance).all()),
        )

    def _get_initial_parameters(self, point: Variances) -> Variances:
        """Start at G = 0, with the larger model's R near the smaller's."""
        smaller, larger = self.smaller, self.larger
        strata = larger.strata[0]
        residual = np.bincount(strata, point.residual[smaller.strata[0]]) / np.bincount(strata)
        correlation = None
        structure = larger.model.residual_term.structure
        if structure.is_unstructured:
            correlation = np.eye(len(residual))
        elif larger.is_correlated.any():
            index = np.argmin(np.where(larger.is_correlated, larger.lags, np.inf))
            rho = smaller.compute_correlations(point)[index]
            adjacent = np.sign(rho) * abs(rho) ** (1 / larger.lags[index])
            parameters = structure.get_initial_parameters(np.atleast_1d(adjacent))[0]
            correlation = structure.to_correlation(parameters)
        random = tuple(np.zeros((len(term.names),) * 2) for term in larger.model.random_terms)
        return Variances(random, residual, correlation)

    def _apply_step(self, current: Variances, step: FloatArray) -> Variances:
        sizes = [len(g) * (len(g) + 1) // 2 for g in current.random] + [len(current.residual)]
        *random_steps, residual_step, correlation_step = np.split(step, np.cumsum(sizes))
        random = []
        for g, entries in zip(current.random, random_steps, strict=True):
            lower = np.zeros_like(g)
            lower[np.tril_indices(len(g))] = entries
            random.append(g + lower + np.tril(lower, -1).T)
        residual = np.maximum(current.residual + residual_step, current.residual / 10)
        if (correlation := current.correlation) is not None:
            change = correlation_step.reshape(correlation.shape)
            # The step is that of a covariance, which stays valid however far the variances move.
            ratios = np.sqrt(current.residual / residual)
            if correlation.ndim == 2:
                relative = residual_step / current.residual / 2
                change = change + change.T + correlation * (relative[:, None] + relative)
                correlation = (correlation + change) * np.outer(ratios, ratios)
            else:
                correlation = correlation + change
            correlation = self._clip_correlation(correlation)
        return Variances(tuple(random), residual, correlation)

    def _clip_correlation(self, correlation: FloatArray) -> FloatArray:
        structure = self.larger.model.residual_term.structure
        bounds = (-1, 1) if structure.is_unstructured else structure.get_bounds()
        return np.asarray(np.clip(correlation, *bounds)).reshape(np.shape(correlation))


def build_model_pair(
    smaller: ModelMatrices, larger: ModelMatrices, rng: np.random.Generator
) -> ModelPair:
    """Select the pairs of rows at which the two covariance matrices are compared."""
    partitions = {
        group.codes.tobytes(): group.codes
        for model in (smaller, larger)
        for group in (*(term.group for term in model.random_terms), model.residual_term.group)
        if group
    }
    pairs = select_row_pairs(partitions.values(), smaller.y.shape[1], rng)
    models = [_standardize_model(PairCovariance(model, pairs)) for model in (smaller, larger)]
    # Pairs that agree in both models at random parameters give the same equation.
    first, second = (
        PairCovariance(model, pairs).compute_covariances(draw_parameters(model, rng))
        for model in models
    )
    pairs = pairs[:, np.unique(first + 1j * second, return_index=True)[1]]
    return ModelPair(*(PairCovariance(model, pairs) for model in models))


def draw_parameters(model: ModelMatrices, rng: np.random.Generator) -> Variances:
    """Draw a point in the interior of the parameter space, with variances near 1."""

    def draw_correlation_matrix(size: int) -> FloatArray:
        root = rng.normal(size=(size, size + 2))
        root /= compute_row_norms(root)
        return np.asarray((root @ root.T + np.eye(size)) / 2)

    def draw_covariance_matrix(size: int) -> FloatArray:
        sd = rng.uniform(0.7, 1.4, size)
        return draw_correlation_matrix(size) * np.outer(sd, sd)

    structure, stratum_count = model.residual_term.structure, model.residual_term.stratum_count
    correlation = None
    if structure.is_unstructured:
        correlation = draw_correlation_matrix(stratum_count)
    elif structure.parameter_names:
        correlation = structure.to_correlation(structure.draw_parameters(rng, 0.6, 0.8))
    random = tuple(draw_covariance_matrix(len(term.names)) for term in model.random_terms)
    return Variances(random, rng.uniform(0.5, 2, stratum_count), correlation)


def _standardize_model(covariance: PairCovariance) -> ModelMatrices:
    """The same set of matrices V, with orthonormal Z, a median weight of 1, and lags from 1."""
    model, terms = covariance.model, []
    for term in model.random_terms:
        z = term.z[0] / compute_row_norms(term.z[0])
        triangle = np.asarray(np.linalg.qr(z.T, mode="r"))
        basis = np.linalg.pinv(triangle.T, rcond=RANK_TOLERANCE) * np.sqrt(z.shape[1] / len(z))
        terms.append(replace(term, z=(basis @ z)[None]))
    residual = model.residual_term
    is_continuous = residual.structure.time_scale is TimeScale.CONTINUOUS
    if residual.structure.is_markov and is_continuous and residual.time is not None:
        unit = covariance.lags[covariance.is_correlated].min()
        residual = replace(residual, time=(residual.time - residual.time.min()) / unit)
    weights = model.weights / np.median(model.weights)
    return replace(model, weights=weights, random_terms=tuple(terms), residual_term=residual)


def _solve_least_squares(matrix: sparse.csr_array, target: FloatArray) -> FloatArray:
    gram = (matrix.T @ matrix).toarray()
    is_used = np.diag(gram) > 0
    norms = np.sqrt(np.diag(gram)[is_used])
    scaled_gram = gram[np.ix_(is_used, is_used)] / np.outer(norms, norms)
    solution = np.zeros(len(gram))
    solution[is_used] = (
        np.linalg.lstsq(scaled_gram, (matrix.T @ target)[is_used] / norms)[0] / norms
    )
    return solution
