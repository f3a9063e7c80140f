import numpy as np
import pandas as pd
import pytest
from scipy import stats

from lmmcheck.generation import DataProcess
from lmmcheck.study import load_study
from study_tables import (
    DESIGN,
    build_study_table,
    build_zero_mean_study,
    draw_frames,
    draw_study_batch,
)

SCHOOLS = {"school": {"units": 6}, "pupil": {"units": "integers(2, 7)", "within": "school"}}


def test_entries_cross_in_order_and_unit_labels_are_unique():
    design = {
        "site": {"levels": ["hand", "back"]},
        "id": {"units": 2, "within": "site"},
        "t": {"levels": "seq(0, 0.3, 0.1)"},
    }
    frame = draw_frames(build_zero_mean_study(design))[0]

    assert list(frame.site.cat.categories) == ["hand", "back"]
    assert frame.site.tolist() == ["hand"] * 8 + ["back"] * 8
    assert frame.id.tolist() == [label for label in "1234" for _ in range(4)]
    assert frame.t.tolist() == [0, 0.1, 0.2, 0.3] * 4


def test_a_count_can_read_its_parent():
    design = {
        "arm": {"levels": [0, 1]},
        "half": {"levels": ["x", "z"]},
        "id": {"units": "1 + 2 * arm + (half == 'z')", "within": ["arm", "half"]},
    }
    frame = draw_frames(build_zero_mean_study(design))[0]

    assert frame.groupby(["arm", "half"]).id.nunique().tolist() == [1, 2, 3, 4]


def test_allocated_factors_are_crossed_and_not_confounded():
    allocated_factors = {name: {"levels": [0, 1], "per": "id"} for name in "ab"}
    frame = draw_frames(
        build_zero_mean_study(
            {"id": {"units": 24}, **allocated_factors, "c": {"levels": [0, 1, 2], "per": "id"}}
        )
    )[0]

    assert frame.groupby(["a", "b", "c"]).size().tolist() == [2] * 12


def test_two_latin_squares_balance_subjects_items_and_each_other():
    squares = {name: {"levels": [0, 1], "per": ["subject", "item"]} for name in "ab"}
    frame = draw_frames(
        build_zero_mean_study({"subject": {"units": 4}, "item": {"units": 8}, **squares})
    )[0]

    assert frame.groupby(["subject", "a", "b"]).size().tolist() == [2] * 16
    assert frame.groupby(["item", "a", "b"]).size().tolist() == [1] * 32


def test_random_sizes_share_their_codes_and_follow_their_distribution():
    table = draw_study_batch(build_zero_mean_study(SCHOOLS), 500).table
    school = table.columns["school"].codes
    sizes = np.array([table.row_mask[:, school[0] == code].sum(axis=1) for code in range(6)])

    assert len(school) == len(table.columns["pupil"].codes) == 1
    assert set(sizes.ravel()) == {2, 3, 4, 5, 6, 7}
    assert stats.chisquare(np.bincount(sizes.ravel())[2:]).pvalue > 1e-3


def test_levels_are_allocated_to_the_unmasked_units_of_a_replicate():
    for frame in draw_frames(
        build_zero_mean_study({**SCHOOLS, "sex": {"levels": [0, 1], "per": "pupil"}}), 20
    ):
        assert frame.sex.tolist() == [row % 2 for row in range(len(frame))]


def test_within_unit_functions_skip_masked_rows():
    columns = {
        "x": {"value": "normal(0, 1)"},
        "mean": {"value": "average(x, school)", "per": "school"},
        "first": {"value": "first(x, school)"},
        "before": {"value": "previous(x, school)"},
    }
    for frame in draw_frames(
        build_zero_mean_study({"wave": {"levels": [1, 2]}, **SCHOOLS, **columns}), 5
    ):
        by_school = frame.groupby("school").x
        np.testing.assert_allclose(frame["mean"], by_school.transform("mean"))
        np.testing.assert_array_equal(frame["first"], by_school.transform("first"))
        np.testing.assert_array_equal(frame.before, by_school.shift())


def test_only_redrawn_columns_have_a_replicate_axis():
    extra = {
        "age": {"value": "normal(45, 12)", "per": "id"},
        "fixed_x": {"value": "normal(0, 1)", "fixed": True},
        "square": {"value": "t^2"},
    }
    study = load_study(build_study_table(design=DESIGN | extra, parameters={"k": [1, 2]}))
    one, other = (
        DataProcess(study, scenario).draw_batch(3, np.random.default_rng(seed)).table.columns
        for seed, scenario in enumerate(study.scenarios)
    )

    assert [len(one[name]) for name in ("t", "age", "fixed_x", "square", "y")] == [1, 3, 1, 1, 3]
    assert len(np.unique(one["age"])) == 3 * 8
    assert len(np.unique(one["fixed_x"])) == 24
    np.testing.assert_array_equal(one["fixed_x"], other["fixed_x"])


def test_a_batch_of_one_is_not_mistaken_for_a_shared_design():
    study = load_study(build_zero_mean_study({"id": {"units": 3}, "x": {"value": "normal(0, 1)"}}))
    process, generator = DataProcess(study, study.scenarios[0]), np.random.default_rng(0)
    first, second = (process.draw_batch(1, generator).table.columns["x"] for _ in range(2))

    assert (first != second).all()


@pytest.mark.parametrize(
    ("expression", "distribution"),
    [
        ("normal(sd=2, mean=1)", stats.norm(1, 2)),
        ("uniform(-1, 3)", stats.uniform(-1, 4)),
        ("lognormal(1, 0.5)", stats.lognorm(0.5, scale=np.e)),
        ("exponential(4)", stats.expon(scale=0.25)),
        ("gamma(3, 2)", stats.gamma(3, scale=0.5)),
        ("beta(2, 5)", stats.beta(2, 5)),
        ("chisq(3)", stats.chi2(3)),
        ("t(4)", stats.t(4)),
        ("integers(2, 5)", stats.randint(2, 6)),
        ("bernoulli(0.3)", stats.bernoulli(0.3)),
        ("binomial(6, 0.3)", stats.binom(6, 0.3)),
        ("poisson(2.5)", stats.poisson(2.5)),
    ],
)
def test_draws_follow_their_distribution(expression, distribution):
    x = draw_study_batch(
        build_zero_mean_study({"id": {"units": 20_000}, "x": {"value": expression}})
    ).table.columns["x"]
    points = distribution.ppf([0.1, 0.5, 0.9])

    assert [(x <= point).mean() for point in points] == pytest.approx(
        distribution.cdf(points), abs=0.01
    )


def test_a_parameter_that_draws_has_one_value_a_replicate():
    parameters = {"low": "uniform(0, 1)", "high": "low + 1"}
    design = {"id": {"units": 4}, "x": {"value": "high"}}
    x = draw_study_batch(build_zero_mean_study(design, parameters=parameters), 50).table.columns[
        "x"
    ]

    assert (x == x[:, :1]).all()
    assert len(np.unique(x)) == 50
    assert 1 < x.min() < x.max() < 2


def test_a_pilot_file_beside_the_study_gives_the_rows(tmp_path):
    pilot = pd.DataFrame({"id": ["01", "01", "1", "1"], "x": [1.5, 2, 3, 4], "y": ["?"] * 4})
    pilot.to_csv(tmp_path / "pilot.csv", index=False)
    path = tmp_path / "s.toml"
    path.write_text(
        'design = "pilot.csv"\n[truth]\nresponse = "y"\nmean = "2 * x"\n'
        'random."1 | id" = { variance = 0 }\nresidual = { sd = 0 }\n'
    )
    frame = draw_frames(path)[0]

    assert frame.id.tolist() == ["01", "01", "1", "1"]
    assert frame.y.tolist() == [3, 4, 6, 8]


def test_the_units_taken_from_a_pilot_do_not_depend_on_the_methods(tmp_path):
    rng = np.random.default_rng(0)
    pilot = {"id": range(20), "x": rng.normal(size=20), "arm": ["a", "b"] * 10, "note": "12 kg"}
    pd.DataFrame(pilot | {"z": rng.integers(3, size=20)}).to_csv(tmp_path / "p.csv", index=False)
    table = build_zero_mean_study(str(tmp_path / "p.csv"), pilot={"units": {"id": 10}})
    few, many = (
        draw_frames(table | {"methods": {"ols": {"formula": formula}}})[0]
        for formula in ("y ~ x", "y ~ x + arm + z")
    )

    assert few.equals(many[few.columns])
    assert many.arm.value_counts().tolist() == [5, 5]
