"""Small batches of data for every kind of model, with all that may differ between replicates."""

from dataclasses import replace

import numpy as np

from lmmcheck.data import Factor, Table, from_frame
from lmmcheck.model import (
    STRUCTURES,
    Variances,
    build_coding,
    parse_model_spec,
)
from lmmcheck.oracle import build_dense_matrices

MODELS = {
    "ols": ("y ~ x + f", {}),
    "no fixed effects": ("y ~ 0 + (1 | g)", {}),
    "intercept": ("y ~ x + f + (1 | g)", {}),
    "weights": ("y ~ x + f + (1 + t | g)", {"weights": "w"}),
    "slope": ("y ~ t + f + (1 + t | g)", {}),
    "uncorrelated": ("y ~ t + f + (1 + x || g)", {}),
    "three effects": ("y ~ t + x + (1 + t + x | g)", {}),
    "nested": ("y ~ x + f + (1 | school/g)", {}),
    "nested slopes": ("y ~ x + (1 + x | school/g)", {}),
    "three deep": ("y ~ x + (1 | region/school/g)", {}),
    "crossed": ("y ~ x + (1 + x | g) + (1 | item)", {}),
    "crossed slopes": ("y ~ x + (1 | g) + (1 + x | item)", {}),
    "crossed and nested": ("y ~ x + (1 | school/g) + (1 | item)", {}),
    "crossed within": ("y ~ x + (1 | g) + (1 | school:item) + (1 | school)", {}),
    "variances": ("y ~ x + f", {"variance_by": "f"}),
    "variances, slope": ("y ~ x + (1 + t | g) + (1 | school)", {"variance_by": "f"}),
    "cs": ("y ~ x + f", {"residual": "cs(1 | g)"}),
    "cs, variances": ("y ~ x", {"residual": "cs(1 | g)", "variance_by": "f", "weights": "w"}),
    "cs, slope": ("y ~ x + (0 + x | g)", {"residual": "cs(1 | g)"}),
    "cs over a finer term": ("y ~ x + (1 | g)", {"residual": "cs(1 | school)"}),
    "ar1": ("y ~ x + f", {"residual": "ar1(t | g)"}),
    "ar1, intercept": ("y ~ x + (1 | g)", {"residual": "ar1(t | g)", "weights": "w"}),
    "ar1, variances": ("y ~ x + (1 | school)", {"residual": "ar1(t | g)", "variance_by": "f"}),
    "car1, crossed": ("y ~ x + (1 | item)", {"residual": "car1(when | g)"}),
    "un": ("y ~ x + f", {"residual": "un(t | g)"}),
    "un, nested": ("y ~ x + (1 | school)", {"residual": "un(t | g)"}),
}
_FIXED_MODEL_NAMES = frozenset(MODELS)


def list_structure_models(structure):
    """Models of `make_table`'s columns that suit any residual structure."""
    residual = {"residual": structure.syntax}
    return {
        structure.name: ("y ~ x + f", residual),
        f"{structure.name}, all options": (
            "y ~ x + (1 | school) + (1 | item)",
            {**residual, "variance_by": "f", "weights": "w"},
        ),
    }


for registered_structure in STRUCTURES.values():
    if not any(name.split(",")[0] == registered_structure.name for name in _FIXED_MODEL_NAMES):
        MODELS |= list_structure_models(registered_structure)


def make_table(seed, *, replicates=3, groups=24, vary=True):
    """Shuffled rows of `groups` people at uneven times. With `vary`, replicates differ in all."""
    rng = np.random.default_rng(seed)
    times = np.array([0, 1, 2, 4, 5])
    g, visit = np.divmod(rng.permutation(groups * len(times)), len(times))
    shape = (replicates if vary else 1, len(g))
    school = np.minimum(g // 3, groups // 3 - 2)
    item, t, x = (visit + g) % 7, times[visit].astype(float), rng.normal(size=shape)

    def draw_effects(codes, sd):
        return sd * rng.normal(size=(replicates, codes.max() + 1))[:, codes]

    errors = rng.normal(size=(replicates, groups, len(times)))
    errors[..., 1:] += 0.6 * errors[..., :-1]
    y = (
        3
        + x
        + errors[:, g, visit]
        + draw_effects(g, 1.5)
        + draw_effects(g, 0.4) * t
        + draw_effects(g, 0.7) * x
    )
    y += draw_effects(school, 1.5) + draw_effects(school, 0.7) * x + draw_effects(school // 2, 2)
    y += draw_effects(item, 1) + draw_effects(item, 0.6) * x + draw_effects(school * 7 + item, 0.7)
    codes = {"g": g, "school": school, "region": school // 2, "item": item, "f": (g + visit) % 3}
    columns = {
        name: Factor(values[None], tuple(f"{name}{i}" for i in range(values.max() + 1)))
        for name, values in codes.items()
    }
    columns |= {"y": y, "x": x, "t": t[None], "w": rng.uniform(0.3, 3, shape)}
    columns["when"] = t + rng.uniform(-0.4, 0.4, shape)
    return Table(columns, rng.random(shape) > 0.12 * vary, replicates)


def build_model(name, table):
    formula, options = MODELS[name]
    model = build_coding(parse_model_spec(formula, **options), table).model
    return model if name in _FIXED_MODEL_NAMES else draw_model_response(model)


def draw_model_response(model):
    """Draw y from the model itself, so that the maximum is interior whatever the structure."""
    rng, residual = np.random.default_rng(0), model.residual_term
    parameters = residual.structure.draw_parameters(rng, 0.2, 0.3)
    variances = Variances(
        tuple(np.eye(len(term.names)) for term in model.random_terms),
        np.ones(residual.stratum_count),
        residual.structure.to_correlation(parameters),
    )
    y = np.zeros(model.y.shape)
    for index, response in enumerate(y):
        dense = build_dense_matrices(model, variances, index)
        response[dense.rows] = np.linalg.cholesky(dense.v) @ rng.normal(size=len(dense.rows))
    return replace(model, y=y)


def build_frame_model(formula, frame, **options):
    return build_coding(parse_model_spec(formula, **options), from_frame(frame)).model
