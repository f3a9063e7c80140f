"""The oracle against established software, and on data where such software fails."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

from lmmcheck.data import ReadOptions, read_table
from lmmcheck.language import Name
from lmmcheck.model import (
    Variances,
    build_blup_record,
    build_coding,
    build_random_record,
    parse_model_spec,
)
from lmmcheck.oracle import (
    compute_cr2_test,
    compute_kenward_roger_test,
    compute_satterthwaite_test,
    find_best_fit,
    fit_at_variances,
)

MAX_ROW_COUNT, MAX_SEARCHED_ROW_COUNT = 540, 110
_REFERENCE_DIRECTORY = Path(os.environ.get("LMMCHECK_REFERENCE") or "/no/such/directory")


def load_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


def list_reference_names(max_row_count):
    cases = map(load_json, sorted(_REFERENCE_DIRECTORY.glob("*.json")))
    return [case["name"] for case in cases if case["n_obs"] <= max_row_count] or ["all"]


def build_case_coding(case, data, factors):
    residual = {"correlation": None, "variance_by": None} | (case["residual"] or {})
    kind = residual["correlation"]
    spec = parse_model_spec(
        case["formula"],
        weights=case["weights"],
        residual=kind and f"{kind}({residual['time'] or 1} | {residual['group']})",
        variance_by=residual["variance_by"],
    )
    return build_coding(spec, read_table(data, spec.names, read_options=ReadOptions(factors)))


def get_published_variances(case, model):
    random = []
    for term in model.random_terms:
        entry = case["random"][term.group.name]
        indices = [entry["terms"].index(name) for name in term.names]
        random.append(np.array(entry["cov"])[np.ix_(indices, indices)])
    parameters = case["residual_params"]
    residual = np.array([*parameters.get("variances", {"": case["sigma2"]}).values()])
    if "cov" in parameters:
        return Variances(
            tuple(random), residual, parameters["cov"] / np.sqrt(np.outer(residual, residual))
        )
    return Variances(tuple(random), residual, parameters.get("rho"))


def approximate_values(expected, tolerance=1e-4):
    values = list(expected.values()) if isinstance(expected, dict) else expected
    return pytest.approx(values, rel=tolerance, abs=0)


@pytest.mark.parametrize("name", list_reference_names(MAX_ROW_COUNT))
def test_published_variances_give_the_published_results(reference_directory, name):
    case = load_json(reference_directory / f"{name}.json")
    coding = build_case_coding(case, reference_directory / case["data"], case["factors"])
    model, identity = coding.model, np.eye(len(case["coef"]))

    fit = fit_at_variances(model, get_published_variances(case, model), case["method"])

    se = np.sqrt(np.diag(fit.vcov))
    assert fit.loglik == pytest.approx(case["loglik"], abs=1e-7, rel=0)
    assert fit.is_singular == case["singular"]
    assert se == approximate_values(case["se"], 1e-7)
    assert fit.coef / se == pytest.approx([*case["coef"].values()] / se, abs=1e-7)
    for group, levels in (case["blups"] or {}).items():
        for level, effects in levels.items():
            assert build_blup_record(model, fit.blups)[group][level] == pytest.approx(
                effects, abs=1e-7
            )

    information = "observed" if model.residual_term.correlation else "expected"
    tests = {
        "satterthwaite": lambda rows: compute_satterthwaite_test(fit, rows),
        "kenward_roger": lambda rows: compute_kenward_roger_test(fit, rows, information),
    }
    if case["satterthwaite_df"]:
        assert [
            compute_satterthwaite_test(fit, row).den_df for row in identity
        ] == approximate_values(case["satterthwaite_df"])
    if adjusted := case["kenward_roger"]:
        results = list(map(tests["kenward_roger"], identity))
        assert [result.se.item() for result in results] == approximate_values(adjusted["se"], 1e-5)
        assert [result.den_df for result in results] == approximate_values(adjusted["df"])
    for expected in (case["f_tests"] or {}).values():
        for method in filter(expected.get, tests):
            result, (f, df, p) = tests[method](expected["L"]), expected[method].values()
            assert [result.statistic, result.den_df] == approximate_values([f, df])
            assert np.log(result.p) == approximate_values(np.log(p))
    if robust := case["cr2"]:
        cluster = coding.variables.get_grouping((Name(robust["cluster"]),))
        results = [compute_cr2_test(model, cluster, row) for row in identity]
        assert [result.estimate.item() for result in results] == approximate_values(
            robust["coef"], 1e-8
        )
        assert [result.se.item() for result in results] == approximate_values(robust["se"], 1e-8)
        assert [result.den_df for result in results] == approximate_values(robust["df"], 1e-8)


@pytest.mark.parametrize("name", list_reference_names(MAX_SEARCHED_ROW_COUNT))
def test_search_finds_the_published_optimum(reference_directory, name):
    case = load_json(reference_directory / f"{name}.json")
    model = build_case_coding(case, reference_directory / case["data"], case["factors"]).model

    fit = find_best_fit(model, case["method"])

    assert fit.loglik == pytest.approx(case["loglik"], abs=1e-7, rel=0)
    assert fit.variances.residual == approximate_values(
        get_published_variances(case, model).residual
    )
    for group, term in build_random_record(model, fit.variances).items():
        assert term["cov"] == approximate_values(np.array(case["random"][group]["cov"]))


def compute_sequential_df(fit):
    """Of a lone factor, with the rows that lmerTest takes: those of Doolittle's factor of X'X."""
    rows = np.linalg.cholesky(fit.data.x.T @ fit.data.x).T
    return compute_satterthwaite_test(fit, (rows / np.diag(rows)[:, None])[1:]).den_df


@pytest.mark.parametrize(
    "name", sorted(path.name for path in _REFERENCE_DIRECTORY.parent.glob("faults/*")) or ["all"]
)
def test_oracle_is_correct_where_other_software_is_not(reference_directory, name):
    case_directory = reference_directory.parent / "faults" / name
    case = load_json(case_directory / "case.json")
    labels = {column: () for column in ("g", "h") if column in case["formula"] or column == "g"}

    def fit_case(**factors):
        model = build_case_coding(case, case_directory / "data.csv", labels | factors).model
        return find_best_fit(model, case["method"])

    fit = fit_case()

    identity, se = np.eye(len(fit.coef)), np.sqrt(np.diag(fit.vcov))
    results = {
        "n_obs": lambda: len(fit.data.y),
        "coef": lambda: fit.coef,
        "se": lambda: se,
        "se_slope": lambda: se[1],
        "sigma2": lambda: fit.variances.residual[0],
        "var_g": lambda: fit.variances.random[0][0, 0],
        "var_slope": lambda: fit.variances.random[0][1, 1],
        "satterthwaite_df": lambda: [
            compute_satterthwaite_test(fit, row).den_df for row in identity
        ],
        "se_trt": lambda: compute_kenward_roger_test(fit, identity[1], "expected").se[0],
        "df_trt": lambda: compute_kenward_roger_test(fit, identity[1], "expected").den_df,
        "ddf_ref_a": lambda: compute_sequential_df(fit),
        "ddf_ref_b": lambda: compute_sequential_df(fit_case(f=["b"])),
    }
    for field, expected in case["right"].items():
        if field == "loglik":
            assert fit.loglik == pytest.approx(expected, abs=1e-6, rel=0)
        else:
            assert results[field]() == approximate_values(expected, 1e-5), field
