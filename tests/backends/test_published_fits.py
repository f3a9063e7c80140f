"""The adapters on published fits, and on the data where each package has a known defect."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

from backend_cases import read_case, require_backend

_REFERENCE_DIRECTORY = Path(os.environ.get("LMMCHECK_REFERENCE") or "/no/such/directory")
REFERENCES = sorted(path.stem for path in _REFERENCE_DIRECTORY.glob("*.json")) or ["all"]
# Each takes some package seconds, and has nothing that the others lack.
SLOW = {"egsingle_nested_slopes_ml", "hsb82_slope_reml", "ovary_ar1_reml"}
# Here default settings do not reach the optimum, and the package reports that.
NONCONVERGED = {
    "lme4": {"sleepstudy_3x3_reml"},
    "nlme": {"early_singular_slope_reml"},
    "statsmodels": {"sleepstudy_3x3_reml"},
    "glmmTMB": {"pixel_nested_slope_reml"},
}


def iterate_numbers(value, path=()):
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from iterate_numbers(item, (*path, key))
    elif isinstance(value, float | int):
        yield path, value


@pytest.mark.parametrize("title", [title for title in REFERENCES if title not in SLOW])
@pytest.mark.parametrize("name", ["statsmodels", "lme4", "nlme", "glmmTMB", "mmrm"])
def test_a_package_gives_the_published_fit_under_the_published_names(
    name, title, reference_directory
):
    published = json.loads((reference_directory / f"{title}.json").read_text())
    case = read_case(published, reference_directory / published["data"])
    fields = ["n_obs", "sigma2", "coef", "random", "residual_params", "blups"]
    if name in ("lme4", "mmrm"):  # The others have their own conventions for these.
        fields += ["se", "satterthwaite_df", "kenward_roger", "f_tests"]
    fields = [field for field in fields if published[field]]

    record = require_backend(name).fit(case, wanted=fields)

    if "unsupported" in record:
        assert name != "nlme" or "crossed" in title
        assert name not in ("lme4", "statsmodels") or published["residual"] or case.weights
        return
    if title in NONCONVERGED.get(name, ()) and not record.get("converged"):
        return
    assert record["loglik"] == pytest.approx(published["loglik"], abs=5e-3)
    for field in fields:
        actual, expected = (
            dict(iterate_numbers(record[field])),
            dict(iterate_numbers(published[field])),
        )
        magnitude = max(*map(abs, expected.values()), 1e-3 * np.sqrt(published["sigma2"]))
        singular_tolerance = (
            1e-3 * published["sigma2"] if published["singular"] and field == "random" else 0
        )
        assert {path: actual[path] for path in expected} == pytest.approx(
            expected, abs=5e-3 * magnitude + singular_tolerance
        ), field


READERS = {
    "coef": lambda fit: list(fit["coef"].values()),
    "se": lambda fit: list(fit["se"].values()),
    "satterthwaite_df": lambda fit: list(fit["satterthwaite_df"].values()),
    "var_g": lambda fit: fit["random"]["g"]["cov"][0][0],
    "var_slope": lambda fit: fit["random"]["g"]["cov"][1][1],
    "se_slope": lambda fit: fit["se"]["t"],
    "se_trt": lambda fit: list(fit["kenward_roger"]["se"].values())[1],
    "df_trt": lambda fit: list(fit["kenward_roger"]["df"].values())[1],
    "ddf_ref_a": lambda fit: fit["f_tests"]["f"]["satterthwaite"]["den_df"],
    "converged": lambda fit: float(fit["converged"]),
}


def load_defect_case(reference_directory, title):
    directory = reference_directory.parent / "faults" / title
    description = json.loads((directory / "case.json").read_text())
    return description, read_case(description, directory / "data.csv")


# `affected_version` has the defect, if later ones do not.
@pytest.mark.parametrize(
    ("title", "name", "affected_version"),
    [
        ("glmmtmb-large-units", "glmmTMB", "glmmTMB 1.1.5"),
        ("lme4-colon-in-nested-ids", "lme4", ""),
        ("lme4-zero-weights", "lme4", ""),
        ("lmertest-df-small-units", "lme4", ""),
        ("nlme-slope-on-year", "nlme", ""),
        ("not-a-fault-f-test-df", "lme4", ""),
        ("pbkrtest-ignores-weights", "lme4", ""),
        ("statsmodels-large-variance-ratio", "statsmodels", "statsmodels 0.15"),
        ("statsmodels-stops-short", "statsmodels", "statsmodels 0.15"),
    ],
)
def test_the_adapter_does_not_repair_a_known_defect(
    title, name, affected_version, reference_directory
):
    backend, (description, case) = (
        require_backend(name),
        load_defect_case(reference_directory, title),
    )
    if not backend.version.startswith(affected_version):
        pytest.skip(f"This was seen in {affected_version}, and {backend.version} is installed.")

    record = backend.fit(case)

    description["returned"].pop("ddf_ref_b", None)
    for field, value in description["returned"].items():
        actual = READERS[field](record) if field in READERS else record[field]
        assert actual == pytest.approx(float(value) if value == "-inf" else value, rel=1e-3), field


def test_glmmtmb_closes_a_gap_although_it_is_given_a_level_for_it(reference_directory):
    description, case = load_defect_case(reference_directory, "glmmtmb-ar1-closes-gaps")
    closed = case.with_column("t", np.unique(case.column("t"), return_inverse=True)[1])

    loglik = require_backend("glmmTMB").fit(case)["loglik"]

    assert loglik == pytest.approx(require_backend("lmmcheck").fit(closed)["loglik"], abs=1e-3)
    assert loglik < description["right"]["loglik"] - 1
