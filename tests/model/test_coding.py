from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lmmcheck.data import Factor, Table, from_frame, to_frame
from lmmcheck.errors import InputError
from lmmcheck.model import build_coding, has_shared_layout, parse_model_spec

X = np.arange(1.0, 13)
DATA = pd.DataFrame(
    {
        "a": list("pqr") * 4,
        "b": list("uuuvvv") * 2,
        "k": np.repeat([1, 2], 6),
        "x": X,
        "z": X**2,
        "y": np.sin(X),
        "body weight": X,
    }
)

# The column names of model.matrix() in R 4.2.2, with 1 for "(Intercept)".
R_NAMES = {
    "a * b": "1; aq; ar; bv; aq:bv; ar:bv",
    "b:a + a": "1; aq; ar; bv:ap; bv:aq; bv:ar",
    "a:b": "1; ap:bu; aq:bu; ar:bu; ap:bv; aq:bv; ar:bv",
    "0 + a + b": "ap; aq; ar; bv",
    "0 + x + a:x + b": "x; bu; bv; x:aq; x:ar",
    "a / b": "1; aq; ar; ap:bv; aq:bv; ar:bv",
    "a + b %in% a": "1; aq; ar; ap:bv; aq:bv; ar:bv",
    "(a + b + x)^2 - a:x": "1; aq; ar; bv; x; aq:bv; ar:bv; bv:x",
    "x * a - 1": "x; ap; aq; ar; x:aq; x:ar",
    "x:a + x:b": "1; x:ap; x:aq; x:ar; x:bv",
    "a * b - a": "1; bv; aq:bu; ar:bu; aq:bv; ar:bv",
    "(1 + x):b": "1; x:bu; x:bv",
    "-1 + x + 1": "1; x",
    "factor(k) * I(x^2)": "1; factor(k)2; I(x^2); factor(k)2:I(x^2)",
    "b + I(x>3) + `body weight`": "1; bv; I(x > 3)TRUE; `body weight`",
    "scale(x) + log(z):b + offset(x)": "1; scale(x); log(z):bu; log(z):bv",
    "x / (a + b)": "1; x; x:aq; x:ar; x:bv",
    "(x + z) / b": "1; x; z; x:z:bu; x:z:bv",
    "a:b:x + a:x": "1; ap:x; aq:x; ar:x; ap:bv:x; aq:bv:x; ar:bv:x",
}


def build_matrices(formula, data=DATA, **options):
    return build_coding(parse_model_spec(formula, **options), from_frame(data)).model


@pytest.mark.parametrize(("right_side", "names"), R_NAMES.items())
def test_columns_have_the_names_and_order_of_r(right_side, names):
    assert "; ".join(build_matrices(f"y ~ {right_side}").names).replace("(Intercept)", "1") == names


def test_each_column_is_the_product_of_the_parts_of_its_name():
    parts = {"(Intercept)": 1.0, "x": DATA.x, "log(z)": np.log(DATA.z)}
    parts |= {f"{name}{level}": DATA[name] == level for name in "ab" for level in set(DATA[name])}

    model = build_matrices("y ~ a * b * x + log(z):a:b")

    for name, column in zip(model.names, model.x[0], strict=True):
        factors = [np.broadcast_to(parts[part], 12) for part in name.split(":")]
        assert column == pytest.approx(np.prod(factors, axis=0)), name


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("scale(x)", (X - 6.5) / np.sqrt(13)),
        ("scale(x, scale = FALSE)", X - 6.5),
        ("scale(x, center = FALSE)", X / np.sqrt(650 / 11)),
        ("scale(x, 2, 4)", (X - 2) / 4),
        ("centre(x)", X - 6.5),
        ("I((x - mean(x)) / sd(x))", (X - 6.5) / np.sqrt(13)),
        ("average(x, k)", np.repeat([3.5, 9.5], 6)),
        ("center(x, b:k)", np.tile([-1, 0, 1], 4)),
    ],
)
def test_centring_and_scaling(term, expected):
    assert build_matrices(f"y ~ 0 + {term}").x[0, 0] == pytest.approx(expected)


def test_the_response_is_transformed_and_offsets_are_subtracted():
    assert build_matrices("log(z) ~ offset(x) + offset(-k)").y[0] == pytest.approx(
        np.log(X**2) - X + DATA.k
    )


@pytest.mark.parametrize(
    ("random", "expected"),
    [
        ("(x | k)", [("k", "(Intercept) x")]),
        ("(x + z || k)", [("k", "(Intercept)"), ("k", "x"), ("k", "z")]),
        ("(a || k)", [("k", "ap aq ar")]),
        ("(0 + b:x | k) + (1 | k)", [("k", "bu:x bv:x"), ("k", "(Intercept)")]),
        ("(b * x - 1 | k:a)", [("k:a", "bu bv x bv:x")]),
        ("(1 | k/b/a)", [("k", "(Intercept)"), ("b:k", "(Intercept)"), ("a:b:k", "(Intercept)")]),
    ],
)
def test_random_terms_expand_as_in_lme4(random, expected):
    terms = build_matrices(f"y ~ {random}").random_terms

    assert [(term.group.name, " ".join(term.names)) for term in terms] == expected


def test_labels_with_colons_never_merge_cells():
    data = pd.DataFrame({"g": ["a:b", "a", "a\\", "a"], "h": ["c", "b:c", "c", ":c"], "y": X[:4]})

    group = build_matrices("y ~ (1 | g:h)", data).random_terms[0].group

    assert [group.levels[c] for c in group.codes] == [r"a\:b:c", r"a:b\:c", r"a\\:c", r"a:\:c"]


@pytest.mark.parametrize("overrides", [{"w": 0.0}, {"w": np.nan}, {"y": np.nan}, {"k": np.nan}])
def test_a_zero_weight_or_incomplete_row_is_a_deleted_row(overrides):
    formula = "y ~ a + center(x) + center(z, b) + log(x) + (1 | k) + (1 | x)"
    data, is_dropped = DATA.assign(w=X, k=DATA.k * 1.0), (DATA.a == "p") | (X == 5)
    corrupted = data.copy()
    corrupted.loc[is_dropped, [*overrides, "x"]] = [*overrides.values(), -1.0]

    actual, deleted = (
        build_matrices(formula, corrupted, weights="w"),
        build_matrices(formula, data[~is_dropped], weights="w"),
    )

    assert actual.names == deleted.names
    assert "ar" in actual.names
    assert "aq" not in actual.names
    for field in ("x", "y", "weights"):
        assert np.array_equal(getattr(actual, field), getattr(deleted, field))
    assert actual.random_terms[1].group.levels == deleted.random_terms[1].group.levels


def build_batch(row_mask, **columns):
    return Table({**from_frame(DATA).columns, **columns}, row_mask, replicate_count=len(row_mask))


def test_missing_rows_go_into_the_weights_and_leave_the_design_shared():
    y = np.where(np.eye(3, 12), np.nan, np.sin(X))

    model = build_coding(
        parse_model_spec("y ~ a * x + (x | k)"), build_batch(np.ones((3, 12), bool), y=y)
    ).model

    assert (len(model.x), len(model.random_terms[0].z)) == (1, 1)
    assert np.array_equal(model.weights, 1 - np.eye(3, 12))
    assert np.isfinite(model.y).all()


def test_a_batch_is_coded_as_each_replicate_would_be():
    generator = np.random.default_rng(1)
    row_mask = ~np.eye(4, 12, dtype=bool)
    x = np.where(row_mask, generator.uniform(1, 2, (4, 12)), [[np.nan], [-1], [np.inf], [0]])
    a = Factor(
        np.where(row_mask, generator.permuted([[0, 1, 2] * 4] * 4, axis=1), -1), tuple("pqr")
    )
    table = build_batch(row_mask, x=x, a=a)
    spec = parse_model_spec("y ~ a * log(x) + scale(z) + center(x, k) + (x | k)")

    model = build_coding(spec, table).model

    assert np.isfinite(model.x).all()
    assert np.isfinite(model.random_terms[0].z).all()
    for replicate, rows in enumerate(row_mask):
        single_model = build_coding(spec, from_frame(to_frame(table, replicate))).model
        assert model.x[replicate][:, rows] == pytest.approx(single_model.x[0], abs=1e-14)


def test_replicates_share_a_layout_unless_their_groups_differ():
    spec, row_mask = parse_model_spec("y ~ (1 | k)"), ~np.eye(2, 12, dtype=bool)
    shared_groups = np.where(row_mask, DATA.k, np.nan)
    table = build_batch(row_mask, k=shared_groups)

    assert has_shared_layout(spec, table)
    assert build_coding(spec, table).model.random_terms[0].group.codes.tolist() == [0] * 6 + [1] * 6
    assert not has_shared_layout(
        spec, build_batch(row_mask, k=np.array([shared_groups[0], 3 - shared_groups[1]]))
    )
    assert not has_shared_layout(
        replace(spec, variance_by="x"), build_batch(row_mask, x=np.array([X, -X]))
    )


def test_an_unobserved_visit_is_a_gap_for_ar1_and_no_level_for_un():
    data = DATA.assign(a=pd.Categorical(DATA.a, ["p", "unattended", "q", "r"]))

    assert build_matrices("y ~ 1", data, residual="ar1(a | b:k)").residual_term.time[
        0, :3
    ].tolist() == [
        0,
        2,
        3,
    ]
    assert build_matrices("y ~ 1", data, residual="un(a | k:b)").residual_term.strata.levels == (
        "p",
        "q",
        "r",
    )
    assert build_matrices("y ~ 1", residual="un(z | k)").residual_term.strata.levels[2:4] == (
        "9",
        "16",
    )


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("x + z", {}, "needs a response"),
        ("~ x", {}, "needs a response"),
        ("y ~ x | k", {}, "needs brackets"),
        ("y ~ x * (1 | k)", {}, "cannot be part of another term"),
        ("y ~ x:offset(z)", {}, "cannot be part of another term"),
        ("y ~ (0 | k)", {}, "has no effects"),
        ("y ~ (1 | a + b)", {}, "not a group"),
        ("y ~ 2 * x", {}, r"use I\(\)"),
        ("y ~ 1 / x", {}, r"put it in I\(\)"),
        ("y ~ .", {}, "Name the columns"),
        ("y ~ x + y", {}, "both sides"),
        ("y ~ body_weight", {}, "Did you mean 'body weight'"),
        ("y ~ system('ls', x)", {}, "no function system"),
        ("a ~ x", {}, "response: a is a factor"),
        ("y ~ log(x - 3)", {}, r"undefined in row 1 \(x = 1\)"),
        ("I(1 / (x - 3)) ~ 1", {}, "infinite or undefined in row 3"),
        ("y ~ I(x > 0)", {}, "only the level 'TRUE'"),
        ("y ~ scale(0 * x + 0.1)", {}, "is constant"),
        ("y ~ I(z * 1e200):I(x * 1e200)", {}, "overflows"),
        ("y ~ " + "*".join(f"v{i}" for i in range(40)), {}, "over 1,000 terms"),
        ("y ~ factor(x):factor(z):factor(y):a", {}, "over 5,000 columns"),
        ("z ~ x", {"weights": "y"}, "negative in row 4"),
        ("z ~ x", {"residual": "ar1(y | k)"}, "not a whole number in row 1.*car1"),
        ("y ~ x", {"residual": "car1(a | k)"}, "needs numeric times"),
        ("y ~ x", {"residual": "ar(x | k)"}, "Did you mean 'ar1'"),
        ("y ~ x", {"residual": "cs(x | k)"}, r"Write cs\(1 \| k\)"),
        ("y ~ x", {"residual": "ar1(1 | k)"}, "needs one column of times"),
        ("y ~ x", {"residual": "un(a | k)", "variance_by": "b"}, "Leave variance_by out"),
    ],
)
def test_a_model_that_cannot_be_coded_is_rejected_with_the_cause(formula, options, message):
    with pytest.raises(InputError, match=message):
        build_matrices(formula, **options)


_FUNCTIONS = ["", "I", "log", "scale", "factor", "center", "average", "offset", "ifelse", "sd"]
_OPERATORS = ["+", "-", "*", ":", "/", "^", "|", "||", "%in%", "==", ">", "&", "%%", ",", "~"]
_EXPRESSIONS = st.recursive(
    st.sampled_from(["a", "b", "k", "x", "0", "1", "2", "'p'", "pi", "1e999"]),
    lambda inner: (
        st.builds("{} {} {}".format, inner, st.sampled_from(_OPERATORS), inner)
        | st.builds("{}({})".format, st.sampled_from([*_FUNCTIONS, "-", "!"]), inner)
    ),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(_EXPRESSIONS)
def test_any_formula_gives_finite_columns_or_one_line_of_error(right_side):
    try:
        model = build_matrices(f"y ~ {right_side}")
    except InputError as error:
        lines = str(error).splitlines()
    else:
        lines = [""]
        assert model.x.shape == (1, len(model.names), 12)
        assert all(np.isfinite(part).all() for part in (model.x, model.y))
    assert len(lines) == 1
