"""Backends that may not be installed, and cases to fit with them."""

import csv
import json
import os

import numpy as np
import pytest

from lmmcheck.backends import Case, get_shared_backend
from lmmcheck.errors import InputError


def require_backend(name):
    """Skips the test if the backend is missing, or fails it under LMMCHECK_REQUIRE_R."""
    try:
        return get_shared_backend(name)
    except InputError as error:
        if os.environ.get("LMMCHECK_REQUIRE_R"):
            raise
        pytest.skip(str(error))


def read_case(model, data_file):
    """From the model fields of a reference fit. Without `factors`, text columns are sorted."""
    with data_file.open(newline="", encoding="utf-8") as file:
        columns = {name: cells for name, *cells in zip(*csv.reader(file), strict=True)}
    model_text = json.dumps([model["formula"], model["weights"], model["residual"]])
    data, factors = {}, dict(model.get("factors", {}))
    for name in filter(model_text.__contains__, columns):
        if name not in factors:
            try:
                data[name] = [float(cell) if cell else None for cell in columns[name]]
                continue
            except ValueError:
                factors[name] = sorted(set(columns[name]) - {""})
        data[name] = [cell or None for cell in columns[name]]
    return Case.from_request({**model, "data": data, "factors": factors})


def build_test_case(formula, **model):
    """12 groups g of 3 subgroups h of 4 rows, crossed with k. No levels are in sorted order."""
    rng = np.random.default_rng(1)
    g, h, k, t = (index.ravel() for index in np.indices((12, 3, 2, 2)))
    visit, f, c = 2 * k + t, rng.integers(3, size=144), rng.integers(8, size=144)
    unit, x = 3 * g + h, rng.normal(size=144)
    y = x + f + rng.normal(size=144) * (1 + visit / 4)
    y += sum(1.5 * rng.normal(size=144)[codes] for codes in (g, unit, c, 2 * unit + k))
    y += x * rng.normal(size=12)[g] + x * rng.normal(size=36)[unit]
    labels = {
        "g": (g, [f"g{12 - i}" for i in range(12)]),
        "h": (h, ["z", "B", "a"]),
        "k": (k, ["2", "10"]),
        "f": (f, ["low", "High", "mid"]),
        "c": (c, list("hgfedcba")),
        "unit": (unit, [f"u{36 - i}" for i in range(36)]),
        "visit": (visit, ["start", "early", "late", "end"]),
    }
    numbers = {"y": y, "x": x, "t": 1.0 * visit, "w": rng.uniform(0.5, 2, 144), "n": 1.0 * g}
    order = rng.permutation(144)[:132]
    data = {name: tuple(values[order].tolist()) for name, values in numbers.items()}
    data |= {
        name: tuple(levels[code] for code in codes[order])
        for name, (codes, levels) in labels.items()
    }
    factors = {name: tuple(levels) for name, (_, levels) in labels.items()}
    return Case(formula, data, factors, **model)


def rename_levels(case, name, levels):
    new = dict(zip(case.factors[name], levels, strict=True))
    return case.with_column(name, [new[label] for label in case.data[name]], levels)


def with_missing(case, name, rows):
    values = [None if row in rows else value for row, value in enumerate(case.data[name])]
    return case.with_column(name, values)


def fit_request_with_engine(request):
    """The engine as a user's function, whose results lmmcheck reads only from the fit record."""
    return get_shared_backend("lmmcheck").fit(Case.from_request(request), request["wanted"])
