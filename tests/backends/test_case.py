import json
from dataclasses import replace

import numpy as np
import pytest

import lmmcheck
from backend_cases import build_test_case, with_missing
from lmmcheck.backends import Case, open_backend
from lmmcheck.data import Factor, Table
from lmmcheck.errors import InputError
from lmmcheck.report import to_json_value


@pytest.mark.parametrize(
    ("model", "expected_residual"),
    [
        ({"weights": "w", "hypotheses": {"x": ((0.0, 1.0),)}, "alpha": 0.1}, None),
        ({"residual": "cs(1 | h:g)", "variance_by": "k"}, ["cs", "h:g", None, "k"]),
        ({"residual": "un(visit | unit)"}, ["un", "unit", "visit", "visit"]),
        ({"residual": "ar1(`the day` | unit)"}, ["ar1", "unit", "the day", None]),
        ({"variance_by": "k", "method": "ML"}, [None, None, None, "k"]),
    ],
)
def test_case_round_trips_through_the_json_request(model, expected_residual):
    case = with_missing(with_missing(build_test_case("y ~ x", **model), "y", {1}), "g", {2})
    case = case.with_column("the day", case.column("t"))

    request = json.loads(json.dumps(case.to_request(), allow_nan=False))

    keys = "correlation", "group", "time", "variance_by"
    assert request["residual"] == (
        expected_residual and dict(zip(keys, expected_residual, strict=True))
    )
    assert Case.from_request(request) == case


def test_case_of_a_replicate_has_its_rows_and_missing_values():
    columns = {
        "y": np.array([[1.0, 2.0, 3.0], [4.0, np.nan, 6.0]]),
        "g": Factor(np.array([[-1, 1, 0]]), ("b", "a")),
    }
    table = Table(columns, np.array([[True] * 3, [True, True, False]]), 2)

    case = Case.from_table("y ~ g", table, 1)

    assert case == Case("y ~ g", {"y": (4.0, None), "g": (None, "a")}, {"g": ("b", "a")})


def test_the_engine_as_a_backend_gives_the_record_of_fit():
    case = with_missing(build_test_case("y ~ x + f + (x | g)"), "x", {4})

    record = to_json_value(open_backend("lmmcheck").fit(case))

    fit_result = lmmcheck.fit(case.formula, case.to_frame()).to_dict()
    assert record == {key: value for key, value in fit_result.items() if key in record}
    assert {key for key, value in fit_result.items() if value and key not in record} == {
        "format_version"
    }


def test_model_that_the_engine_rejects_is_an_error_response():
    case = replace(build_test_case("y ~ x"), formula="y ~ (1 | x)")

    assert "has one row" in open_backend("lmmcheck").fit(case)["error"]


DATA = {
    "y": (1.0, 2.0, 4.0, 8.0),
    "x": (0.0, 1.0, None, 3.0),
    "z": (5.0, 6.0, 7.0, 9.0),
    "t": (1.0, 2.0, 1.0, 2.0),
    "f": ("lo", "hi", "lo", "hi"),
    "g": ("a", "a", "b", "b"),
}
FACTORS = {"f": ("lo", "hi"), "g": ("a", "b", "unused")}


def build_case(formula, **options):
    return Case(formula, DATA, FACTORS, **options)


@pytest.mark.parametrize(
    ("formula", "attribute", "expected"),
    [
        ("y ~ x - 1", "has_intercept", False),
        ("y ~ 0 + x + 1", "has_intercept", True),
        ("y ~ x*f", "has_interaction", True),
        ("y ~ x + (1 | f:g)", "has_interaction", False),
        ("y ~ x + (1|f)", "has_only_random_intercept", True),
        ("y ~ x + (1 | g/f)", "has_only_random_intercept", False),
        ("y ~ (x | g)", "has_random_intercept", True),
        ("y ~ (x - 1 | g)", "has_random_intercept", False),
        ("y~log(x+1)+(z||g)-1+f", "fixed_terms", ("log(x + 1)", "-1", "f")),
        ("y~log(x+1)+(z||g)-1+f", "random_terms", ("(z || g)",)),
        ("log(y) ~ f + I(pi * x) + offset(t) + (z | g)", "covariates", ("x", "z")),
        ("y ~ x + z + (z || g)", "shiftable_covariates", ("x",)),
        ("y ~ x + z - 1", "shiftable_covariates", ()),
        ("y ~ x + (f + z | g)", "random_slope_columns", ("f", "z")),
        ("y ~ x + (1 | g/f)", "grouping_columns", ("g", "f")),
    ],
)
def test_model_attributes_do_not_depend_on_the_spelling(formula, attribute, expected):
    assert getattr(build_case(formula), attribute) == expected


def test_model_transforms_preserve_the_other_terms_as_written():
    case = build_case("y~x*f-x:f+(z||g)")

    assert case.with_term("t + (1|f)").formula == "y ~ x * f - x:f + (z || g) + t + (1 | f)"
    assert case.add_fixed_terms("t").formula == "y ~ x * f - x:f + t + (z || g)"
    assert case.with_terms(fixed=[]).formula == "y ~ (z || g)"
    assert case.with_terms(fixed=[], random=[]).formula == "y ~ 1"
    assert case.with_response("log(y)").formula == "log(y) ~ x * f - x:f + (z || g)"
    with pytest.raises(InputError, match="list of strings"):
        case.with_terms(fixed="x + z")


def test_renaming_changes_columns_but_not_functions_or_strings():
    case = build_case(
        "y ~ log(z) + I(f == 'z')", residual="ar1(t | g)", weights="z", ordered=("f",)
    )

    renamed = case.rename_columns({"z": "log", "log": "z", "t": "the day", "f": "F2"})

    assert renamed.formula == 'y ~ log(log) + I(F2 == "z")'
    assert (renamed.residual, renamed.weights) == ("ar1(`the day` | g)", "log")
    assert (renamed.data["log"], renamed.ordered) == (DATA["z"], ("F2",))


def test_relabeling_a_factor_preserves_its_stored_contrasts():
    case = build_case("y ~ f", contrasts={"f": {"1": {"lo": -1.0, "hi": 1.0}}})

    relabeled = case.with_labels("f", ["hi", "lo"])

    assert relabeled.data["f"] == ("hi", "lo", "hi", "lo")
    assert relabeled.build_design_matrix().tolist() == [[1, -1], [1, 1], [1, -1], [1, 1]]


def test_design_matrix_has_the_used_rows():
    case = build_case("y ~ x")

    assert case.coefficient_names == ("(Intercept)", "x")
    assert case.used_row_indices.tolist() == [0, 1, 3]
    assert case.build_design_matrix().tolist() == [[1, 0], [1, 1], [1, 3]]


def test_unused_columns_and_levels_are_dropped():
    case = build_case("y ~ (1 | g)", ordered=("f",)).take_rows([3, 0]).drop_unused_data()

    assert case == Case("y ~ (1 | g)", {"y": (8.0, 1.0), "g": ("b", "a")}, {"g": ("a", "b")})


def test_inserted_outliers_have_new_times_and_leave_the_other_rows_unchanged():
    case = build_case("y ~ 1", residual="ar1(t | g)")

    larger, new_indices = case.insert_outlier_rows(2)

    assert larger.take_rows(sorted(set(range(6)) - set(new_indices))) == case
    assert larger.column("t")[new_indices].tolist() == [3, 4]
    assert larger.column("y")[new_indices].tolist() == [28, 28]
