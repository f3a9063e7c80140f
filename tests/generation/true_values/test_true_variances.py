"""True variances and ICCs under a method's own coding, against closed forms."""

import numpy as np
import pytest

import lmmcheck
from lmmcheck import InputError
from lmmcheck.generation import DataProcess
from lmmcheck.study import PerformanceGrid, classify_calibration, load_study

DESIGN = {
    "id": {"units": 100},
    "arm": {"levels": [0, 1], "per": "id"},
    "t": {"levels": [0, 1, 2, 3, 4]},
    "w": {"value": "1 + t"},
    "b": {"value": "normal(0, 2)", "per": "id"},
}
INTERCEPTS = {"random": {"1 | id": {"variance": 3}}}
SLOPES = {"random": {"1 + t | id": {"sd": [1, 1], "correlation": 0.3}}}
EXCHANGEABLE = {"residual": {"variance": 4, "structure": "cs(1 | id)", "correlation": 0.25}}
SERIAL = {"residual": {"variance": 2, "structure": "ar1(t | id)", "correlation": -0.5}}
PARTIAL = {"random": {"0 + arm | id": {"variance": 2}}, "residual": {"variance": "1 + 2 * arm"}}
MIXED = {"formula": "y ~ t + (1 | id)"}
CENTERED = {"formula": "y ~ t + (1 + center(t) | id)"}
BY_ARM = {"formula": "y ~ t + (0 + arm | id)", "variance_by": "arm"}
CS = {"formula": "y ~ t", "residual": "cs(1 | id)"}


def build_study(truth, methods, contrast, **sections):
    return {
        "design": DESIGN,
        "truth": {"response": "y", "mean": "t", "residual": {"sd": 1}} | truth,
        "derived": {"base": "first(y, id)"},
        "methods": {f"m{index}": method for index, method in enumerate(methods)},
        "contrasts": {"c": contrast},
    } | sections


def draw_replicates(table):
    study = load_study(table)
    process = DataProcess(study, study.scenarios[0])
    batch = process.draw_batch(3, np.random.default_rng(1))
    return batch, process.compute_true_values(batch)["c"][:, 0]


@pytest.mark.parametrize(
    ("truth", "method", "contrast", "expected"),
    [
        (SLOPES, CENTERED, "variance(id)", 1 + 2 * 2 * 0.3 + 4),
        (SLOPES, CENTERED, "variance(id, 'center(t)')", 1),
        (SLOPES, CENTERED, "icc(id)", 6.2 / 7.2),
        (SLOPES, {"formula": "y ~ (1 + I(t / 10) | id)"}, "variance(id, 'I(t/10)')", 100),
        (SLOPES, {"formula": "y ~ t", "residual": "un(t | id)"}, "variance(residual, t=2)", 7.2),
        (SLOPES | SERIAL, CENTERED | {"residual": "ar1(t | id)"}, "icc(id)", 6.2 / 8.2),
        (SLOPES, MIXED, "variance(id)", 1),
        (INTERCEPTS, CENTERED, "variance(id, 'center(t)')", 0),
        (INTERCEPTS, CS, "variance(residual)", 4),
        (INTERCEPTS, {"formula": "y ~ 1", "where": "t == 0"}, "variance(residual)", 4),
        (INTERCEPTS, {"formula": "I(10 * y + t) ~ t + (1 | id)"}, "variance(id)", 300),
        (INTERCEPTS, {"formula": "y ~ (0 + factor(arm) | id)"}, "variance(id, 'factor(arm)1')", 3),
        (EXCHANGEABLE, MIXED, "variance(id)", 1),
        (EXCHANGEABLE, MIXED, "variance(residual)", 3),
        (EXCHANGEABLE, MIXED, "icc(id)", 0.25),
        ({"residual": {"variance": "2 / w"}}, MIXED | {"weights": "w"}, "variance(residual)", 2),
        (PARTIAL, BY_ARM, "icc(id, arm=1)", 0.4),
    ],
)
def test_a_true_variance_is_in_the_methods_parameters(truth, method, contrast, expected):
    _, values = draw_replicates(build_study(truth, [method], contrast))

    assert values == pytest.approx([expected], rel=1e-9, abs=0)


def test_a_center_that_varies_gives_each_replicate_its_own_true_variance():
    table = build_study(SLOPES, [CENTERED], "variance(id)", missing={"probability": "0.1 * t"})
    batch, values = draw_replicates(table)

    present = batch.table.row_mask
    centers = (batch.table.columns["t"] * present).sum(axis=1) / present.sum(axis=1)
    np.testing.assert_allclose(values, 1 + 2 * centers * 0.3 + centers**2)


@pytest.mark.parametrize(
    ("truth", "method", "contrast"),
    [(SLOPES, CENTERED, "icc(id)"), (PARTIAL, BY_ARM, "icc(id, arm=1)")],
)
def test_an_icc_is_estimated_as_it_is_defined(truth, method, contrast):
    result = lmmcheck.simulate(build_study(truth, [method], contrast), replicates=200, jobs=1)

    assert abs(result.entry("m0", "c", "bias").value) < 0.015
    assert result.entry("m0", "c", "coverage").value > 0.9


@pytest.mark.parametrize(
    ("truth", "methods", "contrast", "cause"),
    [
        (SLOPES, [CENTERED, {"formula": "y ~ (t | id)"}], "variance(id)", "6.2 for method 'm0'"),
        (INTERCEPTS, [MIXED, CS], "variance(residual)", "4 for method 'm1'"),
        (SLOPES | SERIAL, [CENTERED], "variance(id)", "ambiguous"),
        (INTERCEPTS, [{"formula": "I(y > 0) ~ (1 | id)"}], "icc(id)", "models I"),
        (INTERCEPTS, [{"formula": "I(y - base) ~ (1 | id)"}], "variance(id)", "models I"),
        (INTERCEPTS, [{"formula": "y ~ base + (1 | id)"}], "variance(id)", "conditions on base"),
        (INTERCEPTS, [{"formula": "y ~ 1", "average": "id"}], "variance(residual)", "averages"),
        ({"mean": "t + b"}, [MIXED], "variance(id)", "drawn column b"),
        (PARTIAL, [BY_ARM], "icc(id)", "Name the level"),
    ],
)
def test_a_variance_without_a_unique_true_value_is_rejected(truth, methods, contrast, cause):
    with pytest.raises(InputError, match=f"{cause}.*truth = "):
        draw_replicates(build_study(truth, methods, contrast))


def test_the_small_bias_of_a_correct_icc_is_not_called_biased():
    """It is about 0.1 SEs, and these 400 replicates show 0.22."""
    table = build_study(SLOPES, [CENTERED], "icc(id)", replicates=400, derived={})
    table["design"] = {name: DESIGN[name] for name in ("id", "t")}
    result = lmmcheck.simulate(table, jobs=1)
    bias, se = (result.entry("m0", "c", measure).value for measure in ("bias", "empirical_se"))

    assert abs(bias) > 0.2 * se
    assert [
        judgement.verdict for judgement in classify_calibration(PerformanceGrid(result.outcome))
    ] == ["undecided"]
