"""The oracle against the textbook formulas worked in 60 digits, on hard data."""

from dataclasses import replace
from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np
import pytest

from hard_cases import STRUCTURES, build_hard_case
from lmmcheck.model import Grouping, ModelMatrices, RandomTerm, Variances
from lmmcheck.oracle import (
    OracleFit,
    build_components,
    build_dense_matrices,
    expand_deviance,
    extract_variances,
    fit_at_variances,
    maximize_likelihood,
    multiply_exactly,
    select_dataset,
    solve_gls,
    standardize_regression,
)

to_decimals = np.vectorize(lambda value: Decimal(float(value)), otypes=[object])


def fit_in_decimals(model, method, gs, residual, correlation):
    """Deviance, coefficients and SEs by Gauss-Jordan elimination. Each G is given in decimals."""
    structure, n = model.residual_term, model.y.shape[1]
    strata = structure.strata.codes if structure.strata else np.zeros(n, dtype=int)
    sd = np.sqrt(residual[strata] / to_decimals(model.weights[0]))
    v = np.diag(sd * sd)
    for j, k in np.ndindex(n, n):
        if j != k and structure.group and structure.group.codes[j] == structure.group.codes[k]:
            if structure.correlation == "un":
                rho = correlation[strata[j], strata[k]]
            elif structure.correlation == "cs":
                rho = correlation
            else:
                rho = correlation ** abs(np.subtract(*to_decimals(structure.time[0, [j, k]])))
            v[j, k] = sd[j] * sd[k] * rho
    for term, g in zip(model.random_terms, gs, strict=True):
        z = to_decimals(term.z[0])
        v += np.where(term.group.codes[:, None] == term.group.codes, z.T @ g @ z, 0)

    # Sweeping V out of [[V, X, y], [X', 0, 0], [y', 0, 0]] leaves −[X y]'V⁻¹[X y].
    xy = to_decimals(np.vstack([model.x[0], model.y]))
    p = len(xy) - 1
    remainder = np.block([[v, xy.T], [xy, to_decimals(np.zeros((p + 1, p + 1)))]])
    deviance = Decimal(0)
    for _ in range(n):
        deviance += remainder[0, 0].ln()
        remainder = remainder[1:, 1:] - np.outer(
            remainder[1:, 0], remainder[0, 1:] / remainder[0, 0]
        )
    remainder = np.hstack([-remainder, to_decimals(np.eye(p + 1))])
    for j in range(p):
        deviance += remainder[j, j].ln() * (method == "REML")
        row = remainder[j] / remainder[j, j]
        remainder = remainder - np.outer(remainder[:, j], row)
        remainder[j] = row
    deviance = float(deviance + remainder[p, p]) + (n - p * (method == "REML")) * np.log(2 * np.pi)
    return (
        deviance,
        remainder[:p, p].astype(float),
        np.sqrt(np.diag(remainder[:p, p + 1 :]).astype(float)),
    )


def assert_agrees(fit, model, gs, residual, correlation):
    with localcontext(prec=60):
        deviance, coef, se = fit_in_decimals(model, fit.solution.method, gs, residual, correlation)
    assert -2 * fit.loglik == pytest.approx(deviance, abs=1e-7, rel=0)
    assert np.sqrt(np.diag(fit.vcov)) == pytest.approx(se, rel=1e-8, abs=0)
    # An intercept of 1e8 SDs is itself rounded at 1e-8 SDs, which can be 1e-7 SEs.
    assert (np.abs(fit.coef - coef) <= 1e-8 * se + 4e-16 * np.abs(coef)).all()


def find_first_maximum(case):
    data = select_dataset(case.model)
    return OracleFit(
        data,
        maximize_likelihood(
            solve_gls(standardize_regression(data), build_components(data), case.method)
        ),
    )


@pytest.mark.parametrize("number", range(2 * len(STRUCTURES)))
def test_fit_of_hard_data_is_that_of_sixty_digit_arithmetic(number):
    case = build_hard_case(number)
    fit = find_first_maximum(case)

    # G in 64 bits would not be the G that was fitted, so its factor is multiplied out here.
    with localcontext(prec=60):
        gs = []
        for part in fit.solution.components[: len(case.model.random_terms) + 1]:
            if hasattr(part, "basis"):
                factor = to_decimals(part.basis) @ to_decimals(part.axes * part.sds)
                gs.append(factor @ factor.T)
        residual = to_decimals(fit.variances.residual)
        correlation = None
        if case.model.residual_term.correlation == "un":
            residual = np.diag(covariance := gs.pop())
            correlation = covariance / np.outer(np.sqrt(residual), np.sqrt(residual))
        elif case.model.residual_term.correlation:
            errors = fit.solution.components[-1]
            step = Decimal(errors.correlation.time_step)
            correlation = Decimal(errors.rho[0]) ** (1 / step)

    assert_agrees(fit, case.model, gs, residual, correlation)


@pytest.mark.parametrize("method", ["REML", "ML"])
@pytest.mark.parametrize("units", [1e-6, 1e6])
def test_given_variances_lose_nothing_to_a_quadratic_in_calendar_years(method, units):
    rng = np.random.default_rng(1)
    person, year = np.divmod(np.arange(30), 5)
    x = (year + 2000.0) ** np.arange(3)[:, None]
    term = RandomTerm(Grouping("id", tuple("abcdef"), person), ("1", "t"), x[None, :2])
    y = units * (1e8 + 1e4 * (rng.normal(size=6)[person] * (year - 2)) + rng.normal(size=30))
    model = ModelMatrices(y[None], x[None], ("1", "t", "t²"), np.ones((1, 30)), (term,))
    g = units**2 * (1e8 * np.outer([-2002, 1], [-2002, 1]) + np.diag([1.0, 0.0]))
    variances = Variances((g,), np.array([units**2]))

    fit = fit_at_variances(model, variances, method)

    assert_agrees(fit, model, [to_decimals(g)], to_decimals(variances.residual), None)


def test_product_is_the_rational_product_rounded_once():
    rng = np.random.default_rng(2)
    a = np.column_stack([rng.normal(size=9) + 1e12, np.ones(9), rng.normal(size=9)])
    b = np.array([[0.1, 3.0], [-1e11, -3e12], [1e-3, 7.0]])
    fractions = np.vectorize(Fraction, otypes=[object])

    assert (multiply_exactly(a, b) == (fractions(a) @ fractions(b)).astype(float)).all()


def build_generic_solution(number):
    """Solve a hard case's model at generic variances, with a standard normal response."""
    case, rng = build_hard_case(number), np.random.default_rng(number)
    data = select_dataset(replace(case.model, y=rng.normal(size=case.model.y.shape)))
    solution = solve_gls(standardize_regression(data), build_components(data), case.method)
    expansion = expand_deviance(solution)
    return case.model, apply_step(solution, expansion, rng.uniform(0.1, 0.25, len(expansion.unit)))


def apply_step(solution, expansion, step):
    thetas = np.split(step * expansion.unit, expansion.splits)
    parts = (
        part.apply_step(theta) for part, theta in zip(solution.components, thetas, strict=True)
    )
    return solve_gls(solution.regression, tuple(parts), solution.method)


@pytest.mark.parametrize("number", range(len(STRUCTURES)))
def test_square_root_multiplies_out_to_the_dense_v(number):
    model, solution = build_generic_solution(number)

    v = build_dense_matrices(model, extract_variances(solution.components)).v

    # G for calendar years is rounded at 1e-16 × 2000².
    assert solution.lower @ solution.lower.T == pytest.approx(v, abs=1e-8 * v.max())


@pytest.mark.parametrize("number", range(len(STRUCTURES)))
def test_gradient_and_hessian_are_those_of_the_deviance(number):
    _, solution = build_generic_solution(number)
    expansion = expand_deviance(solution)

    for direction in np.random.default_rng(3).normal(size=(3, len(expansion.unit))):
        h = 1e-4 / np.linalg.norm(direction)
        ahead, behind = (
            apply_step(solution, expansion, s * h * direction).deviance for s in (1, -1)
        )
        slope, curvature = (
            (ahead - behind) / (2 * h),
            (ahead - 2 * solution.deviance + behind) / h**2,
        )
        size = np.abs(expansion.hessian).max() * direction @ direction
        assert expansion.gradient @ direction == pytest.approx(slope, abs=1e-6 * size)
        assert direction @ expansion.hessian @ direction == pytest.approx(
            curvature, abs=1e-5 * size
        )
