"""Where to start, and where to start again because the likelihood may have a second peak."""

import numpy as np

from lmmcheck.array_types import BoolArray, FloatArray, IntArray
from lmmcheck.engine.batch import expand, substitute, take
from lmmcheck.engine.kernels.linalg import diagonal, whitener
from lmmcheck.engine.kernels.segments import rank_within_runs
from lmmcheck.engine.optimizer.local_optimization import Descent
from lmmcheck.engine.parameters.point import Point, Spectrum
from lmmcheck.engine.preprocessing.problem import Problem
from lmmcheck.engine.result import FitStatus

# The likelihood is too near a quadratic for a second peak if each variance is known to this
# relative standard error, as it is from about 14 groups of equal weight.
_WELL_DETERMINED = 0.39
_STARTS_PER_COORDINATE = 4
_MOST_STARTS = 24
_FAR = 100.0  # times the variance of the OLS residuals
_CORRELATIONS = [0.9, 0, -0.6, 0.02, 0.99, 0.5, -0.9]


def first_start(problem: Problem) -> Point:
    """The variance of 1 split equally between the residual and the terms."""
    structure, plan = problem.structure, problem.plan
    share = 1 / (bool(structure.size) + len(plan.terms))
    residual = structure.start(np.full((1, structure.strata), share), np.full(1, 0.3))
    terms = []
    for term, axes in zip(plan.terms, problem.scaling.z_axes, strict=True):
        q = axes.shape[1]
        variances = np.full((1, q), share / q)
        terms.append(Spectrum(np.eye(q)[None], variances, term == plan.residual_term))
    return expand(Point(residual, tuple(terms)), len(residual))


def vagueness(problem: Problem, found: Descent, covariance: FloatArray) -> FloatArray:
    """Each coordinate's standard error, over the change in it that would double its part of V."""
    here, structure = found.evaluation, problem.structure
    root = whitener(here.expected)
    errors = np.sqrt(np.maximum(2 * (root * root).sum(axis=1), diagonal(covariance)))
    is_variance = found.point.is_variance(structure.strata)
    sizes = np.where(is_variance, here.traces / diagonal(here.expected), np.inf)
    if not structure.is_linear:
        correlations = slice(structure.strata, structure.size)
        sizes[:, correlations] = 1 - abs(found.point.residual[:, correlations])
    ratios: FloatArray = errors / sizes
    return ratios


def find_uncertain_coordinates(
    problem: Problem, found: Descent, covariance: FloatArray
) -> BoolArray:
    """(batch, k): the coordinates that another peak may have elsewhere, in whole terms."""
    doubtful = ~(vagueness(problem, found, covariance) < _WELL_DETERMINED)
    doubtful[found.status != FitStatus.CONVERGED] = True
    for span in [slice(problem.structure.size), *found.point.spans()]:
        doubtful[:, span] = doubtful[:, span].any(axis=1, keepdims=True)
    return doubtful


def other_starts(problem: Problem, found: Descent, doubtful: BoolArray) -> tuple[IntArray, Point]:
    """The replicate that each start is for, and the starts.

    A long first step can jump back to the peak that is known, so each start keeps much of it. What
    looks random is a fixed table, indexed by the start's number.
    """
    structure = problem.structure
    free = np.minimum(doubtful.sum(axis=1), doubtful.shape[1] - 1)  # a common scale has one peak
    if not structure.is_linear:  # a correlation rivals each term in explaining a shared part
        free += doubtful[:, structure.strata] * 2 * len(found.point.terms)
    counts = np.minimum(_STARTS_PER_COORDINATE * free, _MOST_STARTS)
    replicates = np.arange(len(counts)).repeat(counts)
    if not len(replicates):
        return replicates, found.point
    number, doubtful = rank_within_runs(replicates), doubtful[replicates]
    point = expand(take(found.point, replicates), len(replicates))
    generator = np.random.default_rng(0)

    variances = point.residual[:, : structure.strata]
    typical = np.ones((1, 1))
    if structure.strata:  # those that went to zero come back
        least = np.maximum(1e-6 * variances.max(axis=1, keepdims=True), 1e-10)
        typical = np.median(variances := np.maximum(variances, least), axis=1, keepdims=True)
    terms = []
    for term, span in zip(point.terms, point.spans(), strict=True):
        rival = _rival(term, typical, number, generator)
        kept = np.flatnonzero(~doubtful[:, span.start])
        terms.append(substitute(rival, kept, take(term, kept)))
    scattered = typical * 10 ** generator.uniform(-2, 2, (_MOST_STARTS, structure.strata))[number]
    variances = np.where(number[:, None] % 3 == 2, scattered, variances)
    correlations = np.resize(_CORRELATIONS, _MOST_STARTS)[number]
    residual = take(structure, replicates).start(variances, correlations)
    residual = np.where(doubtful[:, : structure.size], residual, point.residual)
    return replicates, Point(residual, tuple(terms))


def _rival(
    term: Spectrum, residual: FloatArray, number: IntArray, generator: np.random.Generator
) -> Spectrum:
    """Each variance is zero, or near the term's largest, or near the residual, or anywhere."""
    shape = (_MOST_STARTS, term.effects)
    share = generator.random(shape)[number]
    near = 10 ** (2 * share - 1)
    choices = [
        1e-3 * residual * term.is_residual,
        near * np.maximum(term.variances[:, :1], 0.1 * residual),
        near * residual,
        _FAR**share * residual ** (1 - share),
    ]
    variances = np.choose(generator.integers(4, size=shape)[number], choices)
    turns = np.linalg.qr(generator.normal(size=(*shape, term.effects)))[0]
    turns[::3] = np.eye(term.effects)
    return Spectrum(term.axes @ turns[number], -np.sort(-variances), term.is_residual)
