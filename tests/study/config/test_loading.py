import pytest

import lmmcheck
from lmmcheck.errors import InputError
from lmmcheck.study import find_builtin_studies, load_study
from study_tables import ARM_DIFFERENCE, DESIGN, MIXED, OLS, UNIT_VARIANCE, build_study_table


def with_design_entry(**entry):
    return build_study_table(design=DESIGN | {"x": entry})


def with_term(term, **variance_entry):
    return build_study_table(truth={"random": {term: variance_entry}})


def with_residual(**residual):
    return build_study_table(truth={"residual": UNIT_VARIANCE | residual})


def with_method(**method):
    return build_study_table(methods={"m": OLS | method})


RANDOM_ROWS = DESIGN | {"k": {"units": "integers(1, 3)", "within": "id"}}
INVALID_STUDIES = [
    (build_study_table(replicate=5), "Unknown key 'replicate'. Did you mean 'replicates'?"),
    (build_study_table(replicates=0), "replicates: Found 0. Write a whole number from 1"),
    (build_study_table(replicates=True), "replicates: Found true"),
    (build_study_table(seed=-1), "seed: Found -1"),
    (build_study_table(alpha=5), "alpha: Found 5. Write a number between 0 and 1"),
    (build_study_table(alpha=1e-300), "alpha: Found 1e-300. Write at least"),
    (with_residual(variance=1e300), "The value is 1e+300. Its magnitude must be at most"),
    (build_study_table(title=3), "title: Found 3. Write text in quotes."),
    (build_study_table(methods=3), "methods: Found 3. Write a table"),
    (build_study_table(methods={}), "[methods] is empty"),
    (build_study_table(methods={"m": "y ~ t"}), "methods.m: Found 'y ~ t'. Write a table"),
    (build_study_table(methods={"m": {}}), "methods.m: The key 'formula' is missing"),
    ({"design": DESIGN}, "The key 'truth' is missing"),
    (build_study_table(design="nowhere.csv"), "design: nowhere.csv"),
    (build_study_table(parameters={"t": 1}), "design.t: The name 't' is taken by parameters.t"),
    (build_study_table(parameters={"k": [1, 1.0]}), "parameters.k: 1.0 is listed twice"),
    (build_study_table(parameters={"k": []}), "parameters.k: The list is empty"),
    (build_study_table(parameters={"k": [{"a": 1}, {"b": 2}]}), "do not set the same parameters"),
    (build_study_table(parameters={"k": "low"}), "parameters.k: A string is an expression"),
    (build_study_table(parameters={"k": float("nan")}), "Write a finite number"),
    (
        build_study_table(parameters={name: list(range(100)) for name in "uvw"}),
        "1,000,000 scenarios",
    ),
    (with_design_entry(unit=3), "design.x: Unknown key 'unit'. Did you mean 'units'?"),
    (with_design_entry(units=3, levels=[1]), "exactly one of"),
    (with_design_entry(units=2.5), "design.x: The number of units is 2.5"),
    (with_design_entry(units=1e6), "24,000,000 rows"),
    (with_design_entry(units=1e30), "a design can have from 1 to"),
    (with_design_entry(units="1 + t", within="id"), "'t' varies within each id"),
    (with_design_entry(units=2, per="id"), "write 'within'"),
    (with_design_entry(levels=["a", "a"]), "design.x.levels: 'a' is listed twice"),
    (with_design_entry(levels="seq(3, 1)"), "never reaches 1"),
    (with_design_entry(levels=[0, "uniform(1, 2)"]), "levels cannot be"),
    (with_design_entry(levels=[0, 1], per="idd"), "no column 'idd'. Did you mean 'id'?"),
    (with_design_entry(value="normal(t, 1)", per="id"), "'t' varies within each id"),
    (with_design_entry(value="normal(0, -1)"), "an sd of 0 or more"),
    (with_design_entry(value="normel(0, 1)"), "Did you mean 'normal'?"),
    (with_design_entry(value="__import__('os')"), "design.x"),
    (
        build_study_table(design=RANDOM_ROWS | {"x": {"value": "normal()", "fixed": True}}),
        "cannot be fixed",
    ),
    (
        build_study_table(truth={"mean": "2 * tt"}),
        "truth.mean: There is no column 'tt'. Did you mean 't'?",
    ),
    (build_study_table(truth={"mean": "log(t)"}), "truth.mean: log(t) is -inf"),
    (build_study_table(truth={"mean": "normal(0, 1)"}), "cannot make draws"),
    (build_study_table(truth={"cells": {"by": "arm", "means": [1, 2, 3]}}), "List 2 for arm"),
    (with_term("1 | id", variance=-2), 'truth.random."1 | id": variance: The value is -2.'),
    (with_term("1 | id", varience=1), "Did you mean 'variance'?"),
    (with_term("1 | id", variance=1, sd=1), "exactly one of"),
    (with_term("1 | id", variance="1 + t"), "differs within"),
    (with_term("1 | id", sd=1, correlation=0.3), "nothing to be correlated with"),
    (with_term("1 | id", sd=1, distribution="t(2)"), "df above 2"),
    (with_term("1 | id", sd=1, distribution="gama(2)"), "Did you mean 'gamma'?"),
    (with_term("1 | di", sd=1), "no column 'di'"),
    (with_term("id", sd=1), "not a random term"),
    (with_term("1 | arm/id", sd=1), "more than one term"),
    (with_term("t | id", sd=1), "a list of 2 values, for (Intercept), t"),
    (with_term("t | id", sd=[1, 1], correlation=1.2), "correlation: The value is 1.2"),
    (with_term("t || id", sd=[1, 1], correlation=0.2), "means no correlation"),
    (with_term("t | id", sd=[1, 1], correlation=[[1, 0.2], [0.3, 1]]), "symmetric"),
    (with_term("t + I(t^2) | id", sd=[1, 1, 1], correlation=-0.9), "No variables can have"),
    (with_residual(correlation=0.2), "needs a structure"),
    (with_residual(structure="cs(1 | id)", correlation=-0.6), "at least -1/2"),
    (with_residual(structure="ar1(t | arm)", correlation=0.5), "have the same t"),
    (with_residual(structure="ar1(I(t / 2) | id)"), "use car1()"),
    (with_residual(structure="car1(t | id)", correlation=-0.5), "from 0 to 1"),
    (
        build_study_table(parameters={"v": [1, -1]}, truth={"residual": {"variance": "v"}}),
        "study, with v = -1: truth.residual: variance: v is -1.",
    ),
    (build_study_table(missing={"probability": 20}), "missing.probability: The value is 20"),
    (build_study_table(missing={"probability": "sqrt(t - 1)"}), "undefined"),
    (build_study_table(missing={"probability": 0.1, "dropout": "id"}), "as in 'visit | id'"),
    (with_method(formula="y ~ armm"), "methods.m: There is no column 'armm'. Did you mean 'arm'?"),
    (with_method(formula="y ~ (1 | id"), "methods.m: formula:"),
    (with_method(df="satterthwait"), "Did you mean 'satterthwaite'?"),
    (with_method(df="kenward-roger", method="ML"), "needs REML"),
    (with_method(**MIXED, cluster="id"), "CR2 errors are for OLS"),
    (with_method(cluster="di"), "cluster: There is no column 'di'"),
    (with_method(contrasts=["gaps"]), "Did you mean 'gap'?"),
    (build_study_table(contrasts={"c": "mean(arm='c')"}), "contrasts.c: 'arm' has no level 'c'"),
    (build_study_table(contrasts={"c": "slope(arm)"}), "contrasts.c: 'arm' is a factor"),
    (
        build_study_table(contrasts={"c": {"contrast": ARM_DIFFERENCE, "truht": 1}}),
        "Did you mean 'truth'?",
    ),
    (
        build_study_table(contrasts={"c": {"contrast": ARM_DIFFERENCE, "truth": [1, 2]}}),
        "one value for each line",
    ),
]


@pytest.mark.parametrize(
    ("table", "message"), INVALID_STUDIES, ids=[text for _, text in INVALID_STUDIES]
)
@pytest.mark.parametrize("command", ["simulate", "theory"])
def test_invalid_input_gives_one_line_with_its_location_and_hint(command, table, message):
    with pytest.raises(InputError) as error:
        getattr(lmmcheck, command)(table)

    assert message in str(error.value)
    assert str(error.value).startswith("study")
    assert "\n" not in str(error.value)


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    text = find_builtin_studies()["skin"].read_text(encoding="utf-8")
    path = tmp_path / "skin.toml"
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")

    assert vars(load_study(path)) | {"source": "skin"} == vars(load_study("skin"))


@pytest.mark.parametrize(
    ("contents", "message"),
    [(b"seed = = 1", "not valid TOML.*line 1"), (b"title = '\xe9'", "Save it as UTF-8")],
)
def test_an_unreadable_file_is_named(tmp_path, contents, message):
    path = tmp_path / "mine.toml"
    path.write_bytes(contents)

    with pytest.raises(InputError, match=f"mine.toml: .*{message}"):
        load_study(path)


def test_a_misspelled_study_name_suggests_the_nearest(tmp_path):
    (tmp_path / "power.toml").touch()

    with pytest.raises(InputError, match="Did you mean 'skin'"):
        load_study("skn")
    with pytest.raises(InputError, match=r"Did you mean .*power\.toml"):
        load_study(tmp_path / "pover.toml")


def test_lists_are_axes_and_a_list_of_tables_is_one():
    parameters = {"k": 3, "icc": [0.1, 0.2], "size": [{"n": 5, "m": 2}, {"m": 1, "n": 9}]}

    assert [s.values for s in load_study(build_study_table(parameters=parameters)).scenarios] == [
        {"icc": icc, "n": n, "m": m} for icc in (0.1, 0.2) for n, m in ((5, 2), (9, 1))
    ]
