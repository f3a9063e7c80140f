"""A saved case is removed only after it passes, and is never replaced."""

import json
import re
import shutil
from pathlib import Path, PureWindowsPath

import pytest
from hypothesis import strategies as st

from broken_backends import StubBackend, fit_with_engine
from lmmcheck import Case, Comparison, check_properties, model_property, shipped_properties
from lmmcheck.validation import get_counterexample_directory

# Written by `validate` of version 0.2.0, for a backend that counts rows of weight zero in n_obs.
RELEASED_DIRECTORY = Path(__file__).parent / "saved_by_0.2.0"


def build_case(value):
    return Case("y ~ 1", {"y": (value - 1.0, value + 0.0, value + 1.0)}, {})


def check_means(directory, values, fit_function, wrap=int):
    """Check, on the cases with the means `values`, that the intercept is the mean."""

    @model_property(value=st.sampled_from(values).map(wrap))
    def intercept_is_the_mean(fitter, value):
        """The intercept is the mean."""
        observed = fitter.fit(build_case(int(value.real)))["coef"]["(Intercept)"]
        return Comparison("The mean", observed=observed, expected=value.real, tolerance=1e-6)

    (outcome,) = check_properties([intercept_is_the_mean], StubBackend(fit_function), out=directory)
    return outcome


def build_fit_function(responses):
    """Return a correct backend, except for the cases whose mean is a key of `responses`."""

    def fit_case(case):
        mean = case.column("y").mean()
        return responses.get(mean, {"coef": {"(Intercept)": mean}})

    return fit_case


def read_saved_values(directory):
    paths = directory.glob("counterexamples/*/*/case.json")
    return {
        path.parent.suffix: json.loads(path.read_text())["arguments"]["value"] for path in paths
    }


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


INCORRECT = {"coef": {"(Intercept)": -50.0}}
ERROR, UNSUPPORTED = {"error": "The extension is not built."}, {"unsupported": "No."}


@pytest.mark.parametrize(
    "responses",
    [{11: ERROR, 1: ERROR}, {11: UNSUPPORTED, 1: UNSUPPORTED}, {11: UNSUPPORTED}, {11: ERROR}],
)
def test_saved_case_survives_a_run_that_cannot_check_it(tmp_path, responses):
    defective = build_fit_function({11: INCORRECT})
    check_means(tmp_path, [11], defective)
    saved_files = read_files(tmp_path)

    check_means(tmp_path, [1], build_fit_function(responses))
    assert read_files(tmp_path) == saved_files

    outcome = check_means(tmp_path, [1], defective)
    assert (outcome.status, outcome.case) == ("fail", {"value": 11})
    assert read_files(tmp_path) == saved_files


def test_second_case_is_saved_beside_the_first_and_each_is_removed_when_it_passes(tmp_path):
    check_means(tmp_path, [11], build_fit_function({11: INCORRECT}))

    outcome = check_means(tmp_path, [5], build_fit_function({11: UNSUPPORTED, 5: INCORRECT}))
    assert Path(outcome.counterexample).name == "intercept_is_the_mean.ordinary-2"
    assert read_saved_values(tmp_path) == {".ordinary": 11, ".ordinary-2": 5}

    outcome = check_means(tmp_path, [1], build_fit_function({5: INCORRECT}))
    assert (outcome.status, read_saved_values(tmp_path)) == ("fail", {".ordinary-2": 5})

    outcome = check_means(tmp_path, [1], build_fit_function({}))
    assert (outcome.status, read_files(tmp_path)) == ("pass", {})


def test_new_case_with_the_same_defect_does_not_replace_the_saved_one(tmp_path):
    defective = build_fit_function({11: INCORRECT, 5: INCORRECT})
    check_means(tmp_path, [11], defective)

    outcome = check_means(tmp_path, [5], defective)

    assert outcome.counts == {"fail": 2}
    assert read_saved_values(tmp_path) == {".ordinary": 11}


def test_case_that_cannot_be_replayed_is_kept_and_not_duplicated(tmp_path):
    defective = build_fit_function({11: INCORRECT})
    check_means(tmp_path, [11], defective, wrap=complex)  # JSON has no complex numbers.
    saved_files = read_files(tmp_path)

    check_means(tmp_path, [11], defective, wrap=complex)
    check_means(tmp_path, [1], defective, wrap=complex)

    assert {path.name for path in saved_files} >= {"data.csv", "diagnosis.txt"}
    assert (read_saved_values(tmp_path), read_files(tmp_path)) == ({}, saved_files)


def test_case_saved_by_version_0_2_0_is_replayed_and_then_removed(tmp_path):
    name = "zero_weight_rows_are_deleted_rows"
    properties = [prop for prop in shipped_properties(["extremes"]) if prop.name == name]
    directory = tmp_path / "counterexamples" / "stub" / f"{name}.hard"
    shutil.copytree(RELEASED_DIRECTORY, directory)
    saved_case = json.loads((directory / "case.json").read_text())["arguments"]["case"]

    def count_all_rows(case):
        """Only the saved case is this small."""
        record = fit_with_engine(case)
        return record | {"n_obs": case.row_count} if case.row_count <= 11 else record

    (outcome,) = check_properties(properties, StubBackend(count_all_rows), examples=1, out=tmp_path)
    assert (outcome.status, outcome.largest.observed, outcome.largest.expected) == ("fail", 11, 10)
    assert outcome.case["case"] == saved_case | {"ordered": [], "contrasts": {}}
    for file_name in ("data.csv", "data-2.csv"):
        assert (directory / file_name).read_text() == (RELEASED_DIRECTORY / file_name).read_text()

    check_properties(properties, StubBackend(fit_with_engine), examples=1, out=tmp_path)
    assert not directory.exists()


def test_directory_names_are_valid_on_windows_and_unique_ignoring_case():
    names = ["con", "NUL", "com1", "aux.txt", "..", "../up", "C:\\x", 'a<>:"|?*', "end.", "end "]
    names += ["fit", "Fit", "glmmTMB", "glmmtmb", "体" * 99, "é", "e\u0301", "a\nb", "-rf", ""]

    directories = [get_counterexample_directory(Path("out"), name, name, "hard") for name in names]

    assert len({PureWindowsPath(directory.parent) for directory in directories}) == len(names)
    for directory in directories:
        assert directory.parent.parent == Path("out", "counterexamples")
        for part in directory.parts:
            assert re.fullmatch(r"\w[\w-]{0,90}(\.hard)?", part, re.ASCII)
            assert part.partition(".")[0].upper() not in {"CON", "NUL", "COM1", "AUX"}
