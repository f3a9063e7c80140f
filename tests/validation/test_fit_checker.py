"""The verdict on one record: each cause is told from the others, and a convention is no fault."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq, minimize_scalar
from scipy.stats import norm, t

from broken_backends import (
    build_suboptimal_record,
    fit_with_engine,
    fit_with_normal_intervals,
    scale_values,
)
from lmmcheck import Case, audit
from lmmcheck.validation import (
    HIGHER_MAXIMUM,
    JOINT_INFORMATION_SES,
    FitChecker,
    ReferenceSolution,
    ReportedFit,
    check_fit,
)


def build_clustered_case(**model):
    rng = np.random.default_rng(5)
    g = np.repeat(np.arange(9), [2, 3, 4] * 3)
    x = rng.normal(size=9)[g] + 0.4 * rng.normal(size=len(g))
    y = 3 + x + rng.normal(size=9)[g] + rng.normal(size=len(g))
    case = Case("y ~ x + (1 | g)", {}, {}, **model).with_column("x", x).with_column("y", y)
    case = case.with_column("w", rng.integers(1, 4, len(g)) * 1.0)
    return case.with_column("g", g.astype(str), map(str, range(9)))


CASE = build_clustered_case()
ML = replace(CASE, method="ML")


def get_failed_checks(case, record, **options):
    verdicts = check_fit(ReferenceSolution(case), record, search=False, **options)
    return {
        check_name: verdict.cause
        for check_name, verdict in verdicts.items()
        if verdict.status in ("imprecise", "fail")
    }


def get_conventions(case, record):
    verdicts = check_fit(ReferenceSolution(case), record, search=False).values()
    assert {verdict.status for verdict in verdicts} <= {"pass", "skip"}
    return " ".join(name for verdict in verdicts for name in verdict.conventions)


def select_fields(record, *fields):
    return {field: record[field] for field in ("coef", "random", "sigma2", *fields)}


def test_right_fit_passes_every_check_of_its_fields():
    get_check_statuses = {
        check_name: v.status
        for check_name, v in check_fit(ReferenceSolution(CASE), fit_with_engine(CASE)).items()
    }

    assert get_check_statuses.pop("f_tests") == "skip"
    assert set(get_check_statuses.values()) == {"pass"}


def test_missing_field_is_skipped_and_never_passed():
    verdicts = check_fit(
        ReferenceSolution(CASE), {"coef": fit_with_engine(CASE)["coef"]}, search=False
    )

    assert {a for a, v in verdicts.items() if v.status != "skip"} == {"names", "estimates"}


def test_causes_are_told_apart():
    record = fit_with_engine(CASE)
    misreported = record | {"sigma2": np.sqrt(record["sigma2"]) + 1}

    assert set(get_failed_checks(CASE, build_suboptimal_record(CASE, record, 0.3)).values()) == {
        "stopped early"
    }
    assert set(get_failed_checks(CASE, fit_with_engine(ML)).values()) == {"fitted another model"}
    assert set(get_failed_checks(CASE, misreported).values()) == {"misreported variances"}
    assert get_failed_checks(CASE, record | {"loglik": 0.0, "aic": 8.0, "bic": None}) == {
        "loglik": "wrong formula for loglik"
    }
    assert get_failed_checks(CASE, record | {"sigma2": -1.0}) == {
        "variances": "impossible variances"
    }


@pytest.mark.parametrize(
    ("factor", "status"), [(1.00005, "pass"), (1.005, "imprecise"), (1.02, "fail")]
)
def test_error_between_the_two_tolerances_is_imprecise(factor, status):
    record = fit_with_engine(ML)
    scale_values(
        record["blups"]["g"][
            max(record["blups"]["g"], key=lambda k: abs(record["blups"]["g"][k]["(Intercept)"]))
        ],
        factor,
    )

    assert check_fit(ReferenceSolution(ML), record, search=False)["blups"].status == status


def test_wrong_fit_that_says_so_is_flagged_and_a_malformed_reply_fails():
    early = build_suboptimal_record(CASE, fit_with_engine(CASE), 0.3) | {"converged": False}

    def get_check_statuses(record):
        return {
            verdict.status
            for verdict in check_fit(ReferenceSolution(CASE), record, search=False).values()
        }

    assert get_check_statuses(early) == {"pass", "flagged", "skip"}
    assert get_check_statuses({"error": "No.", "trouble": "crash"}) == {"flagged"}
    assert get_check_statuses({"error": "No.", "trouble": "malformed reply"}) == {"fail"}
    assert get_check_statuses({"unsupported": "No."}) == {"skip"}


def test_program_that_beats_the_oracle_is_not_blamed():
    target = ReferenceSolution(CASE)
    best = target.proposed_maximum.variances
    target._engine_maximum = target.searched_maximum = target.evaluate_at(
        replace(best, residual=3 * best.residual)
    )

    verdicts = check_fit(target, fit_with_engine(CASE))

    assert {verdict.status for verdict in verdicts.values()} == {"pass", "skip"}
    assert verdicts["optimum"].conventions == (HIGHER_MAXIMUM,)
    assert verdicts["estimates"].status == "pass"


def compute_ml_deviance(parameters):
    """Written out again, with nothing profiled."""
    *beta, tau2, sigma2 = parameters
    g, r = CASE.column("g"), CASE.column("y") - beta[0] - beta[1] * CASE.column("x")
    v = tau2 * (g[:, None] == g) + sigma2 * np.eye(len(g))
    return np.linalg.slogdet(v)[1] + r @ np.linalg.solve(v, r)


def test_joint_information_is_named():
    record = fit_with_engine(ML)
    index = np.array(
        [*record["coef"].values(), record["random"]["g"]["cov"][0][0], record["sigma2"]]
    )
    steps = 1e-3 * np.eye(4)
    hessian = [
        [
            sum(
                s * u * compute_ml_deviance(index + s * a + u * b) for s in (1, -1) for u in (1, -1)
            )
            for a in steps
        ]
        for b in steps
    ]
    se = np.sqrt(np.diag(np.linalg.inv(np.array(hessian) / 8e-6)))[:2]

    assert "joint" in get_conventions(
        ML, select_fields(record) | {"se": dict(zip(record["coef"], se, strict=True))}
    )


def test_inflated_errors_are_a_convention_of_ml_alone():
    records = [select_fields(fit_with_engine(case), "se") for case in (ML, CASE)]
    for record in records:
        scale_values(record["se"], np.sqrt(27 / 25))

    assert "n/(n − p)" in get_conventions(ML, records[0])
    assert "se" in get_failed_checks(CASE, records[1])


def test_ways_of_counting_are_named():
    record = select_fields(fit_with_engine(CASE), "loglik")
    deviance = -2 * record["loglik"]
    record |= {"n_params": 2, "aic": deviance + 4, "bic": deviance + 2 * np.log(9)}

    assert {"covariance", "subjects"} <= set(get_conventions(CASE, record).split())


def test_frequency_weights_are_named():
    case = build_clustered_case(weights="w", method="ML")
    rows = np.repeat(np.arange(case.row_count), case.column("w").astype(int))
    repeated = fit_with_engine(replace(case.take_rows(rows), weights=None))

    assert "frequencies" in get_conventions(case, repeated)


def test_intervals_of_other_constructions_are_named():
    record = fit_with_engine(ML)

    def with_limits(limits):
        return record | {
            "intervals": {"alpha": 0.05, "coef": dict(zip(record["coef"], limits, strict=True))}
        }

    def profile_limit(name, side):
        other = "1" if name == "x" else "0 + x"
        column = ML.column("x") if name == "x" else 1

        def compute_excess(b):
            restricted_case = ML.with_terms(fixed=[other], random=["(1 | g)"]).with_column(
                "y", ML.column("y") - b * column
            )
            return (
                2 * (record["loglik"] - fit_with_engine(restricted_case)["loglik"])
                - norm.ppf(0.975) ** 2
            )

        return brentq(
            compute_excess, record["coef"][name], record["coef"][name] + 3 * side, xtol=1e-5
        )

    contained = [t.interval(0.95, 17, record["coef"][k], record["se"][k]) for k in record["coef"]]
    profiled = [[profile_limit(name, side) for side in (-1, 1)] for name in record["coef"]]

    assert "normal" in get_conventions(ML, fit_with_normal_intervals(ML))
    assert "containment" in get_conventions(ML, with_limits(contained))
    assert "profile" in get_conventions(ML, with_limits(profiled))
    assert "intervals" in get_failed_checks(ML, with_limits(1.1 * np.array(contained)))


def test_printed_rounding_is_allowed_for_and_no_more():
    def round_as_printed(value, convert):
        if isinstance(value, dict):
            return {
                key: item if key == "terms" else round_as_printed(item, convert)
                for key, item in value.items()
            }
        return (
            [round_as_printed(item, convert) for item in value]
            if isinstance(value, list)
            else convert(value)
        )

    record = select_fields(fit_with_engine(CASE), "se", "loglik", "satterthwaite_df")
    typed, rounding = (
        round_as_printed(record, lambda v: round(v, 2)),
        round_as_printed(record, lambda v: 0.005),
    )

    assert get_failed_checks(CASE, typed) != {} == get_failed_checks(CASE, typed, rounding=rounding)
    typed["coef"]["x"] += 0.03
    assert "coef" in get_failed_checks(CASE, typed, rounding=rounding)


def load_recorded_defect(directory):
    described = json.loads((directory / "case.json").read_text())
    frame = pd.read_csv(directory / "data.csv", dtype=dict.fromkeys("ghf", str))
    factors = {name: sorted(set(frame[name])) for name in "ghf" if name in frame}
    case = Case.from_request(described | {"data": frame.to_dict("list"), "factors": factors})
    return case, described["returned"]


def test_recorded_early_stop_of_statsmodels_is_called_that(reference_directory):
    case, returned = load_recorded_defect(
        reference_directory.parent / "faults" / "statsmodels-stops-short"
    )
    record = {
        "coef": dict(zip(case.build_model_matrices().names, returned["coef"], strict=True)),
        "random": {"g": {"terms": ["(Intercept)"], "cov": [[returned["var_g"]]]}},
        **{field: returned[field] for field in ("loglik", "sigma2")},
    }

    assert set(get_failed_checks(case, record).values()) == {"stopped early"}


def test_order_of_the_parts_of_an_interaction_is_no_fault():
    case = CASE.with_terms(fixed=["x", "w", "x:w"], random=["(1 | g)"])
    record = json.loads(json.dumps(fit_with_engine(case)).replace("x:w", "w:x"))

    assert "w:x" in record["coef"]
    assert get_failed_checks(case, record) == {}


def test_search_that_stops_short_in_the_coefficients_is_called_that():
    record = select_fields(fit_with_engine(ML))
    record["coef"]["x"] += 0.2
    index = [*record["coef"].values(), record["random"]["g"]["cov"][0][0], record["sigma2"]]
    record["loglik"] = -(compute_ml_deviance(index) + ML.row_count * np.log(2 * np.pi)) / 2

    assert set(get_failed_checks(ML, record).values()) == {"stopped early"}


def test_joint_information_short_of_a_peak_is_not_judged_in_a_program_known_to_use_it():
    record = build_suboptimal_record(CASE, fit_with_engine(CASE), 1.03)
    scale_values(record["se"], 1.5)

    def status(get_program_conventions):
        reported = ReportedFit(
            ReferenceSolution(CASE),
            record,
            get_conventions=lambda check_name, method: frozenset(get_program_conventions),
        )
        return FitChecker(reported).get_verdict("se").status

    assert (status([JOINT_INFORMATION_SES]), status([])) == ("skip", "fail")


def test_an_interval_whose_quantile_overflows_is_not_judged():
    record = fit_with_engine(case := build_clustered_case())
    record["satterthwaite_df"]["x"] = 0.002
    record["intervals"]["coef"]["x"] = [-np.inf, np.inf]

    assert check_fit(ReferenceSolution(case), record, search=False)["intervals"].status == "skip"


def with_singletons(last):
    """Twelve groups of one row and four of two. If `last` is 0.8, y rises by 2 in every pair."""
    y = [0.5, -0.6, 0.3, -0.2, 0.7, -0.5, 0.1, -0.4, 0.6, -0.7, 0.2, 0.0]
    y += [-1, 1, -0.9, 1.1, -1.1, 0.9, -1.2, last]
    labels = [str(g) for g in [*range(12), *np.repeat(range(12, 16), 2)]]
    x = [*np.linspace(-2, 2, 12), *[0, 1] * 4]
    case = Case("y ~ x + (1 | g)", {}, {}, "ML").with_column("x", x).with_column("y", y)
    return case.with_column("g", labels, dict.fromkeys(labels))


def test_data_whose_likelihood_has_no_limit_are_not_used():
    exact, noisy = with_singletons(0.8), with_singletons(0.5)

    assert (ReferenceSolution(exact).is_well_posed, ReferenceSolution(noisy).is_well_posed) == (
        False,
        True,
    )


def test_coefficients_alone_on_a_lower_peak_do_not_fail():
    case = with_singletons(0.5)
    x, y, g = case.build_model_matrices().x[0].T, case.column("y"), case.column("g")

    def fit_gls(log_ratio):
        v = np.eye(len(y)) + np.exp(log_ratio) * (g[:, None] == g)
        coef = np.linalg.solve(x.T @ np.linalg.solve(v, x), x.T @ np.linalg.solve(v, y))
        r = y - x @ coef
        return np.linalg.slogdet(v)[1] + len(y) * np.log(r @ np.linalg.solve(v, r)), coef

    def verdict(log_ratio):
        coef = dict(zip(["(Intercept)", "x"], fit_gls(log_ratio)[1], strict=True))
        result = check_fit(ReferenceSolution(case), {"coef": coef}, search=False)["estimates"]
        return result.status, result.cause

    lower = minimize_scalar(lambda ratio: fit_gls(ratio)[0], bounds=(5, 9), method="bounded").x

    assert 5.1 < lower < 8.9
    assert verdict(-30) == ("pass", None)
    assert verdict(lower) == ("imprecise", "another peak")
    assert verdict(2) == ("fail", "not the optimum")


def test_an_infinite_likelihood_away_from_the_maximum_is_not_called_an_early_stop():
    record = fit_with_engine(CASE) | {"loglik": np.inf}
    record["random"]["g"]["cov"] = [[0.0]]

    assert set(get_failed_checks(CASE, record).values()) == {"search broke down"}


def test_coefficients_under_other_names_are_not_called_another_model():
    intercept, slope = fit_with_engine(CASE)["coef"].values()

    assert get_failed_checks(CASE, {"coef": {"Intercept": intercept, "x": slope}}) == {
        "names": "misnamed coefficients"
    }
    assert get_failed_checks(CASE, {"coef": {"x": slope}}) == {"names": "fitted another model"}


def test_an_audit_searches_for_the_optimum_once_for_all_backends(monkeypatch):
    searches = []
    monkeypatch.setattr(
        "lmmcheck.validation.reference.solution.find_best_fit", lambda *model: searches.append(1)
    )

    audit(CASE.to_frame(), CASE.formula, ["lmmcheck", "lmmcheck"])

    assert searches == [1]
