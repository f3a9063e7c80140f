"""Hard but identifiable models with their data, each made from its case number alone."""

from dataclasses import dataclass

import numpy as np

from lmmcheck.language import EstimationMethod
from lmmcheck.model import (
    Grouping,
    IndependentStructure,
    ModelMatrices,
    RandomTerm,
    ResidualTerm,
    get_structure,
)

DEVIANCE_TOLERANCE = 1e-4

# Random terms as (factor, effects). Units `id` lie within `site` and are crossed with `item`.
INTERCEPT = [("id", "1")]
SLOPE = [("id", "1 t")]
UNCORRELATED = [("id", "1"), ("id", "t")]
SITE = [("site", "1")]

# Random terms, residual correlation, and whether the residual variance differs by stratum.
STRUCTURES = [
    (INTERCEPT, None, False),
    (SLOPE, None, False),
    (UNCORRELATED, None, False),
    ([("id", "1 t x")], None, False),
    (SITE + INTERCEPT, None, False),
    (SITE + SLOPE, None, False),
    ([*INTERCEPT, ("item", "1")], None, False),
    ([*SLOPE, ("item", "1")], None, False),
    ([], "cs", False),
    (SITE, "cs", False),
    ([], "cs", True),
    ([], "ar1", False),
    (INTERCEPT, "ar1", False),
    (SLOPE, "ar1", False),
    ([], "ar1", True),
    ([], "car1", False),
    (INTERCEPT, "car1", False),
    ([], "un", True),
    (SITE, "un", True),
    ([], None, True),
    (INTERCEPT, None, True),
    (SLOPE, None, True),
    # The commonest models, again.
    (INTERCEPT, None, False),
    (SLOPE, None, False),
    (UNCORRELATED, None, False),
]


@dataclass(frozen=True)
class HardCase:
    model: ModelMatrices
    method: EstimationMethod
    description: str


def build_hard_case(number):
    rng = np.random.default_rng([20_240, number])
    terms, correlation, stratified = STRUCTURES[number % len(STRUCTURES)]
    unit, visit = _draw_layout(rng, terms, correlation, stratified)
    n, n_units = len(unit), unit.max() + 1
    factors = {
        "id": build_grouping("id", unit),
        "site": build_grouping("site", unit % rng.integers(3, max(4, n_units // 2))),
        "item": build_grouping("item", (visit + unit * rng.integers(2)) % rng.integers(3, 7)),
    }

    time = visit.astype(float)
    if correlation == "car1":
        time += rng.uniform(-0.45, 0.45, n)
    calendar = rng.random() < 0.35
    columns = {
        "1": np.ones(n),
        "t": time + 2000 * calendar,
        "x": rng.normal(size=n) * 10 ** rng.choice([0, 0, rng.uniform(-3, 3)]),
        "arm": (unit % 2).astype(float),
    }
    fixed = list(columns)[: rng.integers(1, 5)]
    x = np.array([columns[name] for name in fixed])

    weighted = rng.random() < 0.25
    weights = 10 ** (rng.uniform(-1, 1, n) + rng.uniform(-3, 3)) if weighted else np.ones(n)
    strata = None
    if stratified:
        by_visit = correlation == "un" or rng.random() < 0.5
        strata = build_grouping("stratum", visit if by_visit else unit % 2)
    residual = ResidualTerm(
        get_structure(correlation) if correlation else IndependentStructure(),
        factors["id"] if correlation else None,
        columns["t"][None] if correlation in ("ar1", "car1") else None,
        strata,
    )
    random = tuple(
        RandomTerm(factors[f], tuple(e.split()), np.array([[columns[c] for c in e.split()]]))
        for f, e in terms
    )

    # The smallest residual SD is about 1 until the response is given its units.
    y = _draw_errors(rng, residual, unit, time) / np.sqrt(weights / np.median(weights))
    y += sum(_draw_effects(rng, term) for term in random) + rng.normal(
        size=len(x)
    ) @ _standardize_columns(x)
    offset = rng.choice([0, 10 ** rng.uniform(0, 8), 1e8], p=[0.5, 0.4, 0.1])
    units = rng.choice([1, 10 ** rng.uniform(-6, 6), 1e-6, 1e6], p=[0.3, 0.5, 0.1, 0.1])
    if terms and not correlation and rng.random() < 0.4:
        # A small unit that lies far out supports a variance that the large ones contradict.
        y += (unit == np.bincount(unit).argmin()) * rng.uniform(2, 6)
    model = ModelMatrices(
        units * (y + offset)[None], x[None], tuple(fixed), weights[None], random, residual
    )
    method = "REML" if rng.random() < 0.6 else "ML"
    formula = " + ".join(fixed + [f"({e.replace(' ', ' + ')} | {f})" for f, e in terms])
    notes = [
        f"y ~ {formula}",
        correlation,
        stratified and f"{len(strata.levels)} variances",
        method,
        f"{n} rows in {n_units} units",
        calendar and "calendar years",
        weighted and "weights",
        f"units {units:.0e}, offset {offset:.0e}",
    ]
    return HardCase(model, method, ", ".join(filter(None, notes)))


def build_grouping(name, labels):
    levels, codes = np.unique(labels, return_inverse=True)
    return Grouping(name, tuple(map(str, levels)), codes)


def _draw_layout(rng, terms, correlation, stratified):
    """The unit and the visit of each row, in random order.

    Enough units are complete for the likelihood to be bounded: the fixed and random effects can
    fit neither a stratum, nor the means of the largest units, nor all the rows, exactly.
    """
    nested = SITE[0] in terms
    if correlation == "un":
        visits, complete = rng.integers(2, 5), rng.integers(14, 18)
    elif correlation == "cs" or stratified:
        visits, complete = rng.integers(3, 5), rng.integers(11, 15)
    elif nested:
        visits, complete = rng.integers(4, 6), rng.integers(6, 11)
    elif rng.random() < 0.4:
        visits, complete = rng.integers(8, 14), 3
    else:
        visits, complete = rng.integers(5, 7), rng.integers(5, 10)

    sizes = [visits] * complete
    if complete == 3 and correlation is None and rng.random() < 0.7:
        # Few groups of very different sizes are what gives a likelihood two local maxima.
        sizes = [visits + 8, rng.integers(4, visits + 8), rng.choice([1, 1, 2, 4])]
    if rng.random() < (0.3 if complete == 3 else 0.7):
        sizes += [rng.choice([1, rng.integers(1, visits)]) for _ in range(rng.integers(1, 5))]
    span = max(sizes) + (
        rng.integers(4) if correlation in ("ar1", "car1") and not stratified else 0
    )
    unit = np.repeat(np.arange(len(sizes)), sizes)
    visit = np.concatenate([rng.choice(span, size, replace=False) for size in sizes])
    order = rng.permutation(len(unit))
    return unit[order], visit[order]


def _standardize_columns(columns):
    """Each column that varies, centred and scaled."""
    sd = columns.std(axis=1, keepdims=True)
    return np.where(sd > 0, (columns - columns.mean(axis=1, keepdims=True)) / (sd + (sd == 0)), 1)


def _draw_sd_ratio(rng):
    ratios = [0, 10 ** rng.uniform(-1, 0.5), 10 ** rng.uniform(0.5, 4), 1e4]
    return rng.choice(ratios, p=[0.2, 0.5, 0.25, 0.05])


def _draw_effects(rng, term):
    z, k = term.z[0], len(term.names)
    # Alone, a slope on calendar years turns about the year 0, not about the mean.
    z = z / np.sqrt(np.mean(z**2)) if k == 1 else _standardize_columns(z)
    # Rank 1 makes every correlation ±1.
    directions = rng.normal(size=(k, rng.choice([1, k, k + 2])))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    sds = np.array([_draw_sd_ratio(rng) for _ in range(k)])
    draws = rng.normal(size=(directions.shape[1], len(term.group.levels)))
    return (z * (sds[:, None] * directions @ draws)[:, term.group.codes]).sum(axis=0)


def _draw_errors(rng, residual, unit, time):
    same_unit = unit[:, None] == unit
    lag = np.abs(time[:, None] - time)
    near_one = 1 - 10 ** rng.uniform(-8, -1)
    match residual.correlation:
        case None:
            within = 0.0
        case "cs":
            lowest = -1 / (np.bincount(unit).max() - 1)
            within = rng.choice([0, rng.uniform(lowest, 1), 0.99 * lowest, near_one])
        case "ar1":
            within = rng.choice([0, rng.uniform(-1, 1), rng.uniform(0, 1), near_one, -0.99]) ** lag
        case "car1":
            within = rng.choice([0, rng.uniform(0, 1), rng.uniform(0, 1), near_one]) ** lag
        case "un":
            k = len(residual.strata.levels)
            root = rng.normal(size=(k, k + 2)) + _draw_sd_ratio(rng) * rng.choice([-1, 1], (k, 1))
            root /= np.linalg.norm(root, axis=1, keepdims=True)
            within = (root @ root.T)[np.ix_(residual.strata.codes, residual.strata.codes)]
    correlation = np.where(np.eye(len(unit), dtype=bool), 1.0, same_unit * within)
    root = np.linalg.cholesky(correlation)
    errors = root @ rng.normal(size=len(unit)) / root.diagonal().min()
    if residual.strata is None:
        return errors
    # The largest SD stays within about 1e4 of the smallest.
    decades = min(rng.choice([0.5, 0.5, 2, 4]), max(4 + np.log10(root.diagonal().min()), 0))
    sds = 10 ** rng.uniform(0, decades, len(residual.strata.levels))
    return errors * (sds / sds.min())[residual.strata.codes]
