import json
import shlex
import shutil
import subprocess
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lmmcheck
from lmmcheck import InputError
from lmmcheck.cli import main
from lmmcheck.data import to_frame
from lmmcheck.generation import DataProcess
from lmmcheck.study import load_study


@pytest.fixture(autouse=True)
def empty_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def build_pilot_frame():
    """24 people in 6 clinics, with unequal arms, at up to 4 visits that 5 raters share."""
    generator = np.random.default_rng(3)
    person, t = np.repeat(np.arange(24), 4), np.tile(np.arange(4), 24)
    rater = generator.integers(0, 5, 96)
    arm = np.array(["placebo"] * 12 + ["low"] * 6 + ["it's high"] * 6)[generator.permutation(24)]
    frame = pd.DataFrame(
        {
            "id": [f"p{index}" for index in person],
            "clinic": person // 4,
            "rater": rater,
            "t": t,
            "arm": pd.Categorical(arm[person], ["placebo", "low", "it's high", "unused"]),
            "body weight": generator.normal(70, 9, 24)[person],
            "x": generator.normal(size=96),
            "w": generator.uniform(0.5, 3, 96),
        }
    )
    effects = generator.normal(size=(2, 24))[:, person] * [[2], [0.7]]
    shared = 2 * generator.normal(size=6)[person // 4] + generator.normal(size=5)[rater]
    frame["y"] = 30 + t + effects[0] + effects[1] * t + shared + generator.normal(size=96)
    frame.loc[[5, 18, 47, 70], "y"] = np.nan
    return frame


def assert_truth_matches_pilot_fit(path, fitted):
    """With V known, the SE under the study's truth is the one that the fit reports."""
    exact = lmmcheck.theory(path)
    singles = [entry for entry in exact.outcome.contrasts if not entry.joint]
    truths = {truth.contrast: truth.values[0] for truth in exact.outcome.truths}
    assert singles
    for contrast in singles:
        test = fitted.contrast(contrast.text[0])
        assert truths[contrast.name] == pytest.approx(test.estimate, abs=1e-8 * test.se)
        assert exact.entry("fitted", contrast.name, "gls_se").value == pytest.approx(test.se)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ arm * t + (1 + t | id)", {}),
        ("y ~ 0 + arm + arm:t + (1 + t || id)", {"method": "ML"}),
        ("y ~ arm * factor(t) + (1 | clinic/id)", {}),
        ("y ~ x * `body weight` + (1 | id) + (1 | rater)", {"weights": "w"}),
        ("log(y) ~ scale(`body weight`) + center(t) + I(t^2) + (center(t) | id)", {}),
        ("y ~ center(x, id) + mean(x, id) + I(t > 1) + offset(2 * x) + (1 | id)", {}),
        ("y ~ ifelse(x > 0, 'up', 'down') + factor(t %/% 2) * arm + (1 | id)", {}),
        ("y ~ factor(t) + (1 | clinic)", {"residual": "ar1(t | id)", "variance_by": "arm"}),
        ("y ~ arm + t", {"residual": "un(t | id)", "weights": "w"}),
        ("y ~ arm + t", {"residual": "cs(1 | id)", "factors": {"t": [3, 0]}}),
        ("y ~ 1", {"residual": "car1(x | id)"}),
        ("y ~ x + arm", {}),
        ("y ~ t + I(x / max(x)) + (scale(t) || id)", {}),
    ],
)
def test_the_truth_is_the_fit_and_the_study_runs_at_other_sizes(formula, options):
    lmmcheck.new(build_pilot_frame(), formula, out="next.toml", **options)
    assert_truth_matches_pilot_fit(
        "next.toml", lmmcheck.fit(formula, build_pilot_frame(), **options)
    )
    table = tomllib.loads(Path("next.toml").read_text(encoding="utf-8"))
    table["parameters"]["n"] *= 2
    table["design"] = "next-design.csv"

    assert lmmcheck.simulate(table, 3, jobs=1).ok


def test_every_reference_model_is_reproduced(reference_directory):
    for file in sorted(reference_directory.glob("*.json")):
        case = json.loads(file.read_text(encoding="utf-8"))
        if case["n_obs"] > 1_000:
            continue
        structure = case["residual"] or {}
        options = {
            "method": case["method"],
            "weights": case["weights"],
            "factors": case["factors"],
            "variance_by": structure.get("variance_by"),
            "residual": structure.get("correlation")
            and f"{structure['correlation']}({structure.get('time') or 1} | {structure['group']})",
        }
        data = reference_directory / "data" / Path(case["data"]).name
        lmmcheck.new(data, case["formula"], out=f"{file.stem}.toml", **options)
        fitted = lmmcheck.fit(case["formula"], data, **options)
        assert_truth_matches_pilot_fit(f"{file.stem}.toml", fitted)


def draw_resized_design(formula, **sizes):
    lmmcheck.new(build_pilot_frame(), formula, out="next.toml", force=True)
    table = tomllib.loads(Path("next.toml").read_text(encoding="utf-8"))
    study = load_study(table | {"parameters": table["parameters"] | sizes})
    return to_frame(DataProcess(study, study.scenarios[0]).probe_batch.table)


def test_resizing_preserves_the_proportions_of_the_arms():
    for n in (8, 24, 100):
        people = draw_resized_design("y ~ arm + t + (1 | id)", n=n).drop_duplicates("id")
        assert people.arm.value_counts(sort=False).tolist() == [n / 2, n / 4, n / 4]


def test_inner_units_are_new_in_each_copy_and_crossed_ones_are_shared():
    rows = draw_resized_design("y ~ t + (1 | clinic) + (1 | id) + (1 | rater)", n=18, n_rater=10)

    assert rows[["clinic", "id", "rater"]].nunique().tolist() == [18, 72, 10]
    assert len(rows) == 92 * 3 * 2
    assert rows.groupby("id", observed=True).clinic.nunique().max() == 1


def read_design(result, **sizes):
    table = tomllib.loads(result.text)
    study = load_study(table | {"parameters": table["parameters"] | sizes})
    return to_frame(DataProcess(study, study.scenarios[0]).probe_batch.table)


def count_patients(design):
    return design.groupby("clinic", observed=True).id.nunique().tolist()


@pytest.mark.parametrize(
    ("restarts", "groups"),
    [
        (True, "(1 | clinic/id)"),
        (True, "(1 | clinic) + (1 | id:clinic)"),
        (False, "(1 | clinic/id)"),
    ],
)
def test_nested_ids_are_sized_as_nested_however_they_are_numbered(restarts, groups):
    frame = build_pilot_frame().query("id not in ['p0', 'p1', 'p9']")
    if restarts:
        frame = frame.assign(id=frame.id.str[1:].astype(int) % 4)
    result = lmmcheck.new(frame, f"y ~ arm + t + {groups}", out="next.toml")
    parameters = tomllib.loads(result.text)["parameters"]

    assert (parameters["n"], parameters["n_id"]) == (6, 21 / 6)
    assert count_patients(read_design(result)) == [2, 4, 3, 4, 4, 4]
    assert read_design(result, n=12).id.nunique() == 42
    assert count_patients(read_design(result, n=9, n_id=20)) == [20] * 9


def test_power_is_solved_for_the_units_in_each_cluster():
    frame = build_pilot_frame().query("id != 'p0'")
    table = tomllib.loads(lmmcheck.new(frame, "y ~ t + (1 | clinic/id)", out="a.toml").text)
    table["parameters"]["b_t"] = 0.4

    (solution,) = lmmcheck.power(table, "n_id", method="ols", jobs=1).solutions
    powers = {point.value: point.power for point in solution.curve}

    assert powers[solution.best_point.value - 1] < 0.8 <= solution.best_point.power


def test_an_id_that_restarts_in_each_arm_counts_every_person():
    frame = build_pilot_frame()
    frame["id"] = frame.groupby("arm", observed=True).id.transform(lambda ids: ids.factorize()[0])
    result = lmmcheck.new(frame, "y ~ arm + (1 | arm:id)", out="next.toml")

    assert tomllib.loads(result.text)["parameters"]["n"] == 24
    assert read_design(result, n=8).id.nunique() == 8


def build_two_factor_pilot():
    """`strain` is nested in `arm`, and the first cell of `arm` by `site` is empty."""
    frame = build_pilot_frame().assign(site=lambda rows: np.where(rows.rater > 2, "u", "v"))
    frame["strain"] = frame.arm.astype(str).str[:2] + (frame.t % 2).astype(str)
    return frame.query("not (arm == 'placebo' and site == 'u')")


@pytest.mark.parametrize(
    "fixed_part",
    [
        "site * center(x, id) * average(x, id)",
        "x * w * t",
        "x + mean(x, id) * arm",
        "x + I(x^2) + I(x^3)",
        "arm * (t + I(t^2))",
        "I(t == 2) + I(abs(x) > 1) + log(w)",
        "arm / strain",
        "arm * site",
    ],
)
def test_the_contrasts_span_every_coefficient_but_the_intercept(fixed_part):
    frame, formula = build_two_factor_pilot(), f"y ~ {fixed_part} + (1 | id)"
    contrasts = tomllib.loads(lmmcheck.new(frame, formula, out="next.toml").text)["contrasts"]
    fitted = lmmcheck.fit(formula, frame)
    tests = [fitted.contrast(text) for text in contrasts.values() if isinstance(text, str)]
    weights = [[test.vector[name] for name in fitted.coef] for test in tests]

    assert np.linalg.matrix_rank(weights) == len(fitted.coef) - 1
    assert_truth_matches_pilot_fit("next.toml", fitted)


def test_the_between_effect_is_that_of_the_means_as_a_column():
    frame = build_pilot_frame().dropna()
    means = frame.groupby("id").x.transform("mean")
    explicit_frame = frame.assign(between=means, within=frame.x - means)
    expected = lmmcheck.fit("y ~ within + between + (1 | id)", explicit_frame).coef
    lmmcheck.new(frame, "y ~ center(x, id) + average(x, id) + (1 | id)", out="next.toml")

    truths = [truth.values[0] for truth in lmmcheck.theory("next.toml").outcome.truths]

    assert truths == pytest.approx([expected["within"], expected["between"]])


def test_every_warning_of_the_fit_reaches_the_result_the_file_and_the_terminal(capsys):
    frame = build_pilot_frame().assign(visit=lambda rows: "Week " + (rows.t**2).astype(str))
    frame.to_csv("pilot.csv")
    formula, residual = "y ~ x + I(2 * x)", "ar1(visit | id)"
    expected = lmmcheck.fit(formula, frame, residual=residual).to_dict()["warnings"]

    result = lmmcheck.new(frame, formula, residual=residual)
    assert main(["new", "--from", "pilot.csv", formula, "--residual", residual]) == 0

    assert len(expected) == 2
    assert list(result.warnings[:2]) == expected
    assert "No contrast was written for I(2 * x)" in result.warnings[2]
    for text in (capsys.readouterr().out, result.text.replace("#", "")):
        assert all(warning in " ".join(text.split()) for warning in expected)


def test_text_visits_keep_their_order_in_time():
    frame = build_pilot_frame().assign(visit=lambda rows: "Week " + (4 * rows.t + 4).astype(str))
    lmmcheck.new(frame, "y ~ visit", residual="ar1(visit | id)", out="next.toml")
    numeric_fit = lmmcheck.fit("y ~ visit", frame, residual="ar1(t | id)")

    assert_truth_matches_pilot_fit("next.toml", numeric_fit)


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
def test_an_ordered_factor_keeps_its_mean_and_covariance():
    build_pilot_frame().to_csv("pilot.csv")
    script = "saveRDS(transform(read.csv('pilot.csv'), dose = ordered(pmax(t, 1))), 'pilot.rds')"
    subprocess.run(["Rscript", "-e", script], check=True)
    formula = "y ~ dose + (dose | id)"
    fitted = lmmcheck.fit(formula, "pilot.rds")
    lmmcheck.new("pilot.rds", formula, out="next.toml")

    assert "dose.L" in fitted.coef
    assert_truth_matches_pilot_fit("next.toml", fitted)


def test_names_and_labels_stay_text():
    labels = ['a"\n[x]\\', "=1+1 # é\x7f", "NA"]
    frame = build_pilot_frame().rename(columns={"arm": "组 #", "t": "n", "x": "b0"})
    frame["组 #"] = frame["组 #"].cat.remove_unused_categories().cat.rename_categories(labels)
    formula = "y ~ `组 #` + n + b0 + (1 | id)"

    result = lmmcheck.new(frame, formula, out="a b.toml")

    assert tomllib.loads(result.text)["pilot"]["levels"] == {"组 #": labels}
    assert_truth_matches_pilot_fit("a b.toml", lmmcheck.fit(formula, frame))


def test_a_label_with_both_quotation_marks_is_rejected():
    frame = build_pilot_frame().assign(
        arm=lambda rows: rows.arm.cat.rename_categories({"low": "5'2\""})
    )

    with pytest.raises(InputError, match="both kinds of quotation mark"):
        lmmcheck.new(frame, "y ~ arm + (1 | id)")


def test_the_command_writes_a_runnable_study_and_overwrites_only_with_force(capsys):
    lmmcheck.new(build_pilot_frame(), "y ~ t + (1 | id)")
    assert not list(Path().iterdir())
    build_pilot_frame().to_csv("pilot.csv")
    call = ["new", "--from", "pilot.csv", "y ~ t + (1 | id)", "--json"]

    assert main(call) == 0
    for command in json.loads(capsys.readouterr().out)["commands"]:
        assert main([*shlex.split(command)[1:], "--replicates", "100"]) == 0
    Path("pilot.toml").write_text("mine")
    assert main(call) == 2
    assert "'pilot.toml' exists already" in capsys.readouterr().err
    assert Path("pilot.toml").read_text() == "mine"
    assert main([*call, "--force"]) == 0


def test_the_design_never_replaces_the_pilot_data():
    build_pilot_frame().to_csv("a-design.csv")

    with pytest.raises(InputError, match="would replace the pilot data"):
        lmmcheck.new("a-design.csv", "y ~ t", out="a.toml", force=True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"pilot": {"units": {"id": 2.5}}}, r"pilot\.units\.id: The number of units is 2\.5"),
        ({"pilot": {"units": {"id": "integers(5, 9)"}}}, "drawn again"),
        ({"pilot": {"units": {"idd": 5}}}, "Did you mean 'id'"),
        ({"pilot": {"levels": {"t": [0, "a"]}}}, "list of labels, or one of numbers"),
        ({"pilot": {"levels": {"arm": [0, 1]}}}, "is a factor"),
        ({"design": {"id": {"units": 5}}}, r"\[pilot\] goes with"),
    ],
)
def test_an_invalid_pilot_table_is_rejected(change, message):
    table = tomllib.loads(
        lmmcheck.new(build_pilot_frame(), "y ~ arm + t + (1 | id)", out="a.toml").text
    )

    with pytest.raises(InputError, match=message):
        lmmcheck.theory(table | change)
