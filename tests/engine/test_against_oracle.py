"""The engine against the dense oracle, for every kind of model."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from batches import MODELS, build_model, list_structure_models, make_table
from lmmcheck.engine import (
    compute_blups,
    compute_cr2_tests,
    compute_f_tests,
    compute_t_tests,
    fit_batch,
)
from lmmcheck.engine.preprocessing import elimination_plan as plan
from lmmcheck.engine.preprocessing import problem
from lmmcheck.model import get_replicate_variances
from lmmcheck.oracle import TEXTBOOK_MATRICES, compute_cr2_test, find_best_fit, fit_at_variances
from lmmcheck.oracle import inference as textbook
from trial_structures import (
    MovingAverageStructure,
    ToeplitzStructure,
    register_structure,
    register_trial_structures,
)


def assert_matches_oracle(model, method):
    fit = fit_batch(model, method)
    assert fit.converged.all()
    last = len(model.y) - 1
    dense = fit_at_variances(model, get_replicate_variances(fit.variances, last), method, last)
    assert fit.loglik[last] == pytest.approx(dense.loglik, abs=1e-9)
    assert_allclose(fit.coef[last], dense.coef, atol=1e-9)
    assert_allclose(fit.vcov[last], dense.vcov, atol=1e-9)
    for actual, expected in zip(compute_blups(fit), dense.blups, strict=True):
        assert_allclose(actual[last], expected, atol=1e-8)
    if not model.names:
        return
    rows = np.random.default_rng(1).normal(size=(2, len(model.names)))
    information = "observed" if model.residual_term.correlation else "expected"
    oracle_tests = {"satterthwaite": lambda rows: textbook.compute_satterthwaite_test(dense, rows)}
    if method == "REML":
        oracle_tests["kenward-roger"] = lambda rows: textbook.compute_kenward_roger_test(
            dense, rows, information
        )
    for df, compute_oracle_test in oracle_tests.items():
        t, f = compute_t_tests(fit, rows[None], df), compute_f_tests(fit, rows[None], df)
        one, both = compute_oracle_test(rows[1]), compute_oracle_test(rows)
        assert_allclose(
            [t.estimate[last, 1], t.se[last, 1], t.df[last, 1]],
            [one.estimate[0], one.se[0], one.den_df],
            rtol=1e-5,
        )
        assert_allclose([f.statistic[last], f.den_df[last]], [both.statistic, both.den_df], 1e-5)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(("method", "vary"), [("REML", True), ("ML", True), ("REML", False)])
def test_everything_at_the_fitted_variances_is_the_textbook_value(name, method, vary):
    assert_matches_oracle(build_model(name, make_table(1, groups=33, vary=vary)), method)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("vary", [True, False])
def test_a_batch_long_enough_for_lanes_gives_the_textbook_values(name, vary):
    assert_matches_oracle(
        build_model(name, make_table(7, replicates=17, groups=33, vary=vary)), "REML"
    )


@pytest.mark.parametrize("name", MODELS)
def test_the_oracle_finds_no_higher_maximum(name):
    model = build_model(name, make_table(2, replicates=2, groups=15))
    assert fit_batch(model).loglik[1] == pytest.approx(
        find_best_fit(model, "REML", 1).loglik, abs=1e-7
    )


@pytest.mark.parametrize("structure", [MovingAverageStructure(), ToeplitzStructure()], ids=repr)
def test_a_new_structure_gives_the_textbook_values_and_maximum(structure, monkeypatch):
    register_trial_structures(monkeypatch)
    for name, entry in list_structure_models(structure).items():
        monkeypatch.setitem(MODELS, name, entry)
        assert_matches_oracle(build_model(name, make_table(1, groups=33)), "REML")
        assert_matches_oracle(
            build_model(name, make_table(7, replicates=17, groups=33, vary=False)), "ML"
        )
    model = build_model(structure.name, make_table(2, replicates=1, groups=15))
    assert fit_batch(model).loglik[0] == pytest.approx(
        find_best_fit(model, effort=0).loglik, abs=1e-7
    )


@pytest.mark.parametrize("name", ["cs, variances", "ar1, intercept", "car1, crossed"])
def test_traits_change_no_result(name, monkeypatch):
    table = make_table(1, groups=33)
    expected = fit_batch(build_model(name, table))
    structure = expected.model.residual_term.structure
    no_traits = {"is_exchangeable": False, "is_markov": False}
    dense_structure = type("DenseStructure", (type(structure),), no_traits)()
    register_structure(monkeypatch, dense_structure, TEXTBOOK_MATRICES[structure.name])

    fit = fit_batch(build_model(name, table))

    assert_allclose(fit.loglik, expected.loglik, atol=1e-9)
    assert_allclose(fit.variances.correlation, expected.variances.correlation, atol=1e-5)
    assert_allclose(fit.vcov, expected.vcov, atol=1e-6)


@pytest.mark.parametrize("vary", [True, False])
@pytest.mark.parametrize(
    "name", ["crossed", "crossed slopes", "crossed within", "variances, slope", "car1, crossed"]
)
def test_sparse_columns_give_the_textbook_values(name, vary, monkeypatch):
    monkeypatch.setattr(plan.Plan, "is_wide", True)
    assert_matches_oracle(build_model(name, make_table(3, vary=vary)), "REML")


@pytest.mark.parametrize(("method", "vary"), [("REML", True), ("ML", True), ("REML", False)])
@pytest.mark.parametrize("name", [name for name in MODELS if "ar1" in name])
def test_serial_groups_cut_into_pairs_give_the_textbook_values(name, method, vary, monkeypatch):
    model = build_model(name, make_table(6, vary=vary))
    uncut = fit_batch(model, method)
    monkeypatch.setattr(plan, "_LONGEST_UNCUT", 1)
    cut = fit_batch(model, method)
    assert cut.plan.is_cut
    assert not uncut.plan.is_cut
    assert_allclose(cut.loglik, uncut.loglik, atol=1e-9)
    assert_matches_oracle(model, method)


@pytest.mark.parametrize("name", ["slope", "nested", "ar1, intercept"])
def test_a_batch_split_into_sub_batches_gives_the_textbook_values(name, monkeypatch):
    monkeypatch.setattr(problem, "_PIECE_NUMBERS", 1)
    assert_matches_oracle(build_model(name, make_table(4)), "REML")


@pytest.mark.parametrize("name", ["intercept", "weights"])
@pytest.mark.parametrize("groups", [6, 12, 24])  # all, some or none of them have a high leverage
@pytest.mark.parametrize("vary", [True, False])
def test_cr2_is_the_textbook_value(name, groups, vary):
    model = build_model(name, make_table(5, groups=groups, vary=vary))
    cluster, contrasts = model.random_terms[0].group, np.eye(len(model.names))
    tests = compute_cr2_tests(model, cluster, contrasts[None])
    for j, contrast in enumerate(contrasts):
        dense = compute_cr2_test(model, cluster, contrast, replicate=2)
        assert_allclose(
            [tests.estimate[2, j], tests.se[2, j], tests.df[2, j]],
            [dense.estimate[0], dense.se[0], dense.den_df],
            rtol=1e-9,
        )
