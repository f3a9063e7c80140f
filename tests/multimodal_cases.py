"""Misspecified models whose likelihood often has several maxima, each made from its number.

A covariate is a sum of parts, one for each source of variance, and the response has another slope
on each part. The fitted model has one slope, so each source can claim it.
"""

import numpy as np

from hard_cases import HardCase, build_grouping
from lmmcheck.model import (
    IndependentStructure,
    ModelMatrices,
    RandomTerm,
    ResidualTerm,
    get_structure,
)

INTERCEPT = [("id", "1")]
SLOPE = [("id", "1 t")]
SITE = [("site", "1")]

# Random terms as (factor, effects), the residual correlation, and the number of strata.
MODELS = [
    (INTERCEPT, None, 1),
    (SLOPE, None, 1),
    ([("id", "1"), ("id", "t")], None, 1),
    (SITE + INTERCEPT, None, 1),
    ([*INTERCEPT, ("item", "1")], None, 1),
    ([("id", "t")], None, 1),
    ([], None, 2),
    ([], None, 3),
    (INTERCEPT, None, 2),
    ([], "cs", 1),
    ([], "cs", 2),
    ([], "ar1", 1),
    (INTERCEPT, "ar1", 1),
    ([], "ar1", 2),
    ([], "car1", 1),
    (INTERCEPT, "car1", 1),
    ([], "un", 3),
    (SITE + SLOPE, None, 1),
    (INTERCEPT, None, 1),
    ([], "ar1", 1),
]
VISIT_SCHEDULES = [
    [0, 1, 3, 5, 7],
    [0, 2, 4, 6, 7],
    [0, 2, 4, 7, 9, 11],
    [0, 1, 2, 4, 8, 12],
    [0, 3, 6, 8],
    [0, 1, 2, 3, 4],
]


def build_multimodal_case(number):
    rng = np.random.default_rng([20_270, number])
    terms, correlation, stratum_count = MODELS[number % len(MODELS)]
    unit, visit, time = _draw_layout(rng, terms, correlation)
    row_count, unit_count = len(unit), unit.max() + 1
    factors = {
        "id": build_grouping("id", unit),
        "site": build_grouping("site", unit % rng.integers(4, max(6, unit_count // 2))),
        "item": build_grouping("item", visit),
    }
    columns = {"1": np.ones(row_count), "t": time}
    random = tuple(
        RandomTerm(factors[name], tuple(e.split()), np.array([[columns[c] for c in e.split()]]))
        for name, e in terms
    )
    by_visit = correlation == "un" or rng.random() < 0.4
    stratum = (visit if by_visit else unit) % stratum_count
    residual = ResidualTerm(
        get_structure(correlation) if correlation else IndependentStructure(),
        factors["id"] if correlation else None,
        time[None] if correlation in ("ar1", "car1") else None,
        build_grouping("stratum", stratum) if stratum_count > 1 else None,
    )

    # Each source is a column with the group whose levels multiply it.
    sources = [(z, term.group.codes) for term in random for z in term.z[0]]
    if correlation:
        sources.append((np.ones(row_count), unit))
    if correlation == "ar1" and rng.random() < 0.3:
        sources.append(((-1.0) ** time, unit))
    if SLOPE[0] in terms and rng.random() < 0.5:
        sources[-1] = (time - rng.uniform(-1, time.max()), unit)
    sources += [(1.0 * (stratum == k), np.arange(row_count)) for k in range(stratum_count)]

    def draw_parts():
        parts = [z * rng.normal(size=codes.max() + 1)[codes] for z, codes in sources]
        return np.array([part / np.sqrt(np.mean(part**2)) for part in parts])

    y = _draw_errors(rng, correlation, unit, time)
    y *= 10 ** rng.uniform(-0.4, 0.4, stratum_count)[stratum]
    # A random effect that is not zero, for about half of the sources.
    sds = 10 ** rng.uniform(-1, 0.7, len(sources)) * rng.integers(2, size=len(sources))
    y += (sds @ draw_parts()) * (rng.random() < 0.7)
    y += rng.normal(0, 10 ** rng.uniform(0, 1.2), stratum_count)[stratum] * rng.integers(2)
    fixed = {"1": columns["1"]} | ({"t": time} if rng.random() < 0.5 else {})
    for index in range(rng.choice([0, 1, 1, 1, 2, 3])):
        sizes = 10 ** rng.uniform(-1.5, 0, len(sources)) * (rng.random(len(sources)) < 0.85)
        sizes[rng.integers(len(sources))] = 1
        sizes[-stratum_count:] *= 10 ** rng.uniform(-1, 0)
        parts = sizes[:, None] * draw_parts()
        slopes = rng.normal(0, 10 ** rng.uniform(0.3, 1.8), len(sources))
        slopes *= rng.random(len(sources)) < 0.7
        fixed[f"x{index}"] = parts.sum(axis=0)
        y += slopes @ parts
    if rng.random() < 0.3:
        # Outlying small groups support a variance that the large groups contradict.
        smallest = np.argsort(np.bincount(unit), kind="stable")[: rng.integers(1, 5)]
        y += np.isin(unit, smallest) * rng.normal(0, 6, unit_count)[unit]

    x = np.array([list(fixed.values())])
    model = ModelMatrices(y[None], x, tuple(fixed), np.ones((1, row_count)), random, residual)
    method = "REML" if rng.random() < 0.6 else "ML"
    formula = " + ".join([*fixed, *(f"({e.replace(' ', ' + ')} | {f})" for f, e in terms)])
    description = (
        f"y ~ {formula}, {correlation or 'independent'}, {stratum_count} residual variances, "
        f"{method}, {row_count} rows in {unit_count} units"
    )
    return HardCase(model, method, description)


def _draw_layout(rng, terms, correlation):
    """The unit, visit and time of each row. At least 12 units are complete."""
    if correlation in ("ar1", "car1"):
        schedule = np.array(VISIT_SCHEDULES[rng.integers(len(VISIT_SCHEDULES))], dtype=float)
        if correlation == "car1":
            schedule += rng.uniform(0, 0.95, len(schedule))
    else:
        schedule = np.arange(3 if correlation == "un" else rng.integers(3, 9), dtype=float)
    is_crossed = ("item", "1") in terms
    max_unit_count = 16 if is_crossed else 40 if SITE[0] in terms else 120
    unit_count = int(np.exp(rng.uniform(np.log(14), np.log(max_unit_count))))
    sizes = rng.integers(1, len(schedule) + 1, unit_count)
    sizes[: rng.choice([12, rng.integers(12, unit_count + 1), unit_count])] = len(schedule)
    unit = np.repeat(np.arange(unit_count), sizes)
    visit = np.concatenate([np.arange(size) for size in sizes])
    return unit, visit, schedule[visit]


def _draw_errors(rng, correlation, unit, time):
    """A first-order autoregression of variance 1, which is white noise for the other models."""
    rho = {"ar1": rng.uniform(-0.95, 0.5), "car1": rng.uniform(0, 0.9)}.get(correlation, 0.0)
    errors = rng.normal(size=len(unit))
    for row in np.flatnonzero(np.diff(unit) == 0) + 1:
        decay = rho ** (time[row] - time[row - 1])
        errors[row] = decay * errors[row - 1] + np.sqrt(1 - decay**2) * errors[row]
    return errors
