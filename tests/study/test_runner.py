import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm

from lmmcheck import simulate
from lmmcheck.data import to_frame
from lmmcheck.generation import DataProcess
from lmmcheck.parallel import executor
from lmmcheck.study import find_builtin_studies, load_study, work_units
from study_tables import ARM_DIFFERENCE, DESIGN, MIXED, OLS, build_study_table

OLS_AND_MIXED = {"ols": OLS, "mixed": MIXED}
RANDOM_DESIGN = DESIGN | {
    "k": {"units": "integers(1, 3)", "within": "id"},
    "x": {"value": "normal()"},
}


def simulate_performance_rows(table, replicates=600, **options):
    return simulate(table, replicates, **{"jobs": 1, **options}).outcome.performance


@pytest.mark.parametrize("name", find_builtin_studies())
def test_every_shipped_study_runs_and_recovers_its_truth(name):
    outcome = simulate(name, replicates=40, jobs=1).outcome
    biases = [row for row in outcome.performance if row.measure == "bias"]

    assert outcome.ok
    assert biases
    assert all(abs(row.value) < 4.5 * row.mcse for row in biases if row.exact == 0)


def test_the_numbers_are_identical_for_any_number_of_jobs(monkeypatch):
    table = build_study_table(
        design=RANDOM_DESIGN, methods=OLS_AND_MIXED, parameters={"unused": [1, 2]}
    )
    serial_rows = simulate_performance_rows(table, 2_100)

    assert simulate_performance_rows(table, 2_100, jobs=2) == serial_rows
    monkeypatch.setattr(executor, "MIN_PARALLEL_SECONDS", 0)
    assert simulate_performance_rows(table, 2_100, jobs=None) == serial_rows
    assert simulate_performance_rows(table, 2_100, seed=2) != serial_rows


def test_other_methods_and_scenarios_change_nothing():
    truth = {"residual": {"variance": "v"}}
    small = simulate_performance_rows(build_study_table(truth=truth, parameters={"v": 2, "k": 0}))
    large = simulate_performance_rows(
        build_study_table(
            truth=truth, parameters={"k": 0, "v": [1, 2.0]}, methods={"mixed": MIXED, "ols": OLS}
        )
    )

    matching_rows = [
        replace(row, scenario={})
        for row in large
        if row.scenario == {"v": 2} and row.method == "ols"
    ]
    assert matching_rows == list(small)


def test_measures_are_those_of_statsmodels_on_the_first_replicates_of_an_entire_chunk():
    table = build_study_table(
        design=RANDOM_DESIGN,
        missing={"probability": 0.2},
        methods={"ols": {"formula": "y ~ arm + t + x"}},
        contrasts={"gap": ARM_DIFFERENCE, "joint": ["slope(t)", "slope(x)"]},
        alpha=[0.05, 0.3],
    )
    study = load_study(table)
    scenario = study.scenarios[0]
    data = DataProcess(study, scenario).draw_batch(2_000, scenario.create_stream(1, 0)).table
    fits = []
    for frame in (to_frame(data, index) for index in range(30)):
        x = np.column_stack([np.ones(len(frame)), frame.arm == "b", frame.t, frame.x])
        fits.append(sm.OLS(frame.y.to_numpy(), x).fit())
    result = simulate(table, 30)

    def get_value(contrast, measure, alpha=None):
        return result.entry("ols", contrast, measure, alpha=alpha).value

    assert get_value("gap", "bias") == pytest.approx(np.mean([fit.params[1] - 1 for fit in fits]))
    for alpha in (0.05, 0.3):
        low, high = np.transpose([fit.conf_int(alpha)[1] for fit in fits])
        joint = [fit.f_test(np.eye(4)[2:]).pvalue < alpha for fit in fits]
        assert get_value("gap", "coverage", alpha) == np.mean((low <= 1) & (high >= 1))
        assert get_value("gap", "interval_width", alpha) == pytest.approx(np.mean(high - low))
        assert get_value("joint", "rejection", alpha) == np.mean(joint)


def test_simulation_agrees_with_theory_for_every_kind_of_ols():
    methods = {
        "plain": OLS,
        "ml": OLS | {"method": "ML"},
        "ml_residual": OLS | {"method": "ML", "df": "residual"},
        "normal": OLS | {"df": "normal"},
        "kenward_roger": OLS | {"df": "kenward-roger"},
        "weighted": OLS | {"weights": "w"},
        "offset": {"formula": "y ~ arm + offset(t)"},
        "robust": OLS | {"cluster": "id"},
    }
    table = build_study_table(
        design=DESIGN | {"w": {"value": "integers(0, 3)", "fixed": True}},
        truth={"mean": "(arm == 'b') * t^2"},
        missing={"probability": "id == '2' and t > 0"},
        methods=methods,
        contrasts={"gap": ARM_DIFFERENCE, "level": "mean(arm='a', t=2)"},
    )
    compared = [row for row in simulate_performance_rows(table, 20_000) if row.exact is not None]

    assert len(compared) == 2 * (7 * 9 + 3)
    assert max(abs(row.value - row.exact) / row.mcse for row in compared) < 4
    assert not any(row.disagrees for row in compared)


def test_a_value_far_from_the_exact_one_is_flagged(monkeypatch):
    compute_exact_measures = work_units.compute_exact_measures

    def distort_exact_measures(*arguments, **options):
        exact_measures = compute_exact_measures(*arguments, **options)
        exact_measures.values["gap", "coverage", 0.05] -= 0.06
        exact_measures.values["gap", "empirical_se", None] *= 1.1
        return exact_measures

    monkeypatch.setattr(work_units, "compute_exact_measures", distort_exact_measures)

    assert {
        row.measure
        for row in simulate_performance_rows(build_study_table(), 3_000)
        if row.disagrees
    } == {
        "coverage",
        "empirical_se",
    }


def test_a_truth_that_varies_is_taken_replicate_by_replicate():
    table = build_study_table(
        parameters={"b": "uniform(0, 100)"}, truth={"mean": "b * (arm == 'b')"}
    )
    result = simulate(table, 2_000)
    empirical_se = result.entry("ols", "gap", "empirical_se")

    assert result.outcome.truths[0].varies
    assert result.outcome.truths[0].values[0] == pytest.approx(50, abs=3)
    assert empirical_se.value == pytest.approx(np.sqrt((1 + 1 / 3) / 2), abs=4 * empirical_se.mcse)


def test_a_declared_truth_replaces_the_derived_one():
    result = simulate(
        build_study_table(contrasts={"gap": {"contrast": ARM_DIFFERENCE, "truth": 0.25}}), 200
    )

    assert result.outcome.truths[0].stated
    assert result.entry("ols", "gap", "bias").exact == pytest.approx(0.75)


def test_a_method_that_always_fails_stops_the_study_with_its_cause():
    methods = {"ols": OLS, "broken": MIXED | {"residual": "cs(1 | id)"}}
    result = simulate(build_study_table(methods=methods), 10_000_000)
    outcome = result.outcome
    (message,) = outcome.fits[1].messages

    assert not result.ok
    assert outcome.replicates == outcome.fits[1].failed <= 2_000
    assert "not separately identifiable" in message
    assert {row.method for row in outcome.performance} == {"ols"}
    assert "stopped early" in repr(result)


def test_a_method_that_fails_in_one_scenario_goes_on_in_the_others():
    design = DESIGN | {"t": {"levels": "seq(0, last)"}}
    table = build_study_table(design=design, parameters={"last": [0, 2]}, methods=OLS_AND_MIXED)
    outcome = simulate(table, 2_100).outcome

    counts = [(count.attempted, count.failed) for count in outcome.fits]
    assert counts == [(2_100, 0), (2_000, 2_000), (2_100, 0), (2_100, 0)]


def test_an_error_in_some_replicates_fails_only_those_and_bounds_the_rates():
    table = build_study_table(truth={"mean": 4}, methods={"log": {"formula": "log(y) ~ arm"}})
    study = load_study(table)
    scenario = study.scenarios[0]
    y = (
        DataProcess(study, scenario)
        .draw_batch(2_000, scenario.create_stream(1, 0))
        .table.columns["y"][:100]
    )
    result = simulate(table, 100)
    row, failed = result.entry("log", "gap", "rejection"), (y.min(axis=1) <= 0).sum()

    assert result.outcome.fits[0].failed == 100 - row.n_used == failed > 0
    success_count = row.value * row.n_used
    assert row.bounds == pytest.approx((success_count / 100, (success_count + failed) / 100))


def test_groups_that_differ_between_replicates_are_fitted():
    design = DESIGN | {"area": {"value": "integers(1, 5)"}}
    methods = {"mixed": {"formula": "y ~ arm + t + (1 | area)"}, "cr2": OLS | {"cluster": "area"}}

    assert {
        row.n_used
        for row in simulate_performance_rows(build_study_table(design=design, methods=methods), 12)
    } == {12}


@pytest.mark.parametrize("formula", ["y ~ t", "y ~ id + arm"])
def test_a_contrast_that_cannot_be_estimated_says_so_and_has_no_rate(formula):
    contrasts = {"gap": ARM_DIFFERENCE, "joint": [ARM_DIFFERENCE]}
    outcome = simulate(
        build_study_table(methods={"m": {"formula": formula}}, contrasts=contrasts), 20
    ).outcome

    assert outcome.performance == ()
    assert [(n.contrast, "not estimable" in n.text) for n in outcome.notes] == [
        ("gap", True),
        ("joint", True),
    ]


def test_a_method_can_take_some_contrasts_only():
    methods = {"all": OLS, "some": OLS | {"contrasts": ["joint"]}}
    performance_rows = simulate_performance_rows(
        build_study_table(
            methods=methods, contrasts={"joint": [ARM_DIFFERENCE], "gap": ARM_DIFFERENCE}
        ),
        200,
    )
    rejections = {
        (row.method, row.contrast): row.value
        for row in performance_rows
        if row.measure == "rejection"
    }

    assert list(rejections) == [("all", "joint"), ("all", "gap"), ("some", "joint")]
    assert len(set(rejections.values())) == 1  # F is t² for one line.


def test_memory_does_not_grow_with_the_replicates():
    def measure_peak_memory(replicates):
        tracemalloc.start()
        simulate_performance_rows(build_study_table(), replicates)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    simulate_performance_rows(build_study_table(), 500)
    # Keeping one number for each replicate would take 400,000 bytes more.
    assert measure_peak_memory(52_000) - measure_peak_memory(2_000) < 200_000
