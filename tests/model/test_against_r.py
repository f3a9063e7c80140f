"""Generated formulas and data give the matrices of R's model.matrix() and lme4's lFormula().

The engine and the oracle share the coding of a formula, so only R can check it. To run other seeds
than CI does, set LMMCHECK_FORMULA_SEEDS to START:STOP.
"""

import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from backend_cases import require_backend
from formula_cases import draw_case
from lmmcheck.data import read_table
from lmmcheck.errors import InputError
from lmmcheck.model import NO_GROUP, build_coding, is_same_partition, parse_model_spec

SEEDS = range(*map(int, os.environ.get("LMMCHECK_FORMULA_SEEDS", "0:16").split(":")))
FORMULA_COUNT = 24
# The documented reasons to reject a formula for which R builds matrices.
REJECTIONS = re.compile(
    "has only the level|returns a factor's integer codes|has missing values, so in R"
    "|is constant, so it cannot be scaled|Two coefficients would be called|No row has a value"
    "|variances and covariances to estimate|has no effects|needs a column on each side"
)


@pytest.fixture(scope="module")
def r_directory(tmp_path_factory):
    """Contains each seed's data frame and matrices, from one R process."""
    rscript = require_backend("lme4").program.command[0]
    directory = tmp_path_factory.mktemp("formulas")
    cases = [draw_case(seed, FORMULA_COUNT) for seed in SEEDS]
    (directory / "cases.json").write_text(json.dumps(cases))
    script = Path(__file__).with_name("model_matrices.R")
    subprocess.run([rscript, "--no-init-file", script, directory], check=True)
    return directory


def is_equal_matrix(names, columns, expected):
    """R writes 15 significant digits, and sums of terms of size 1e5 lose five more."""
    values = np.array(expected["values"], dtype=float)
    return list(names) == expected["names"] and np.allclose(
        columns.ravel(), values, rtol=1e-9, atol=1e-9 * np.abs(values).max(initial=1)
    )


def find_difference(coding, expected):
    if "error" in expected:
        # R fails on (1 || g), and on a constant variable even if '-' removes it. Neither matters.
        is_harmless = "unexpected '|'" in expected["error"] or (
            coding.spec.formula.removed_variables
            and re.search("2 or more levels|non-NA", expected["error"])
        )
        return None if is_harmless else f"R fails: {expected['error']}"
    model = coding.model
    if any(NO_GROUP in level for term in model.random_terms for level in term.group.levels):
        return None  # Partial nesting keeps rows that lme4 drops.
    if coding.row_indices.tolist() != expected["rows"]:
        return f"The rows are {coding.row_indices.tolist()}, and in R {expected['rows']}"
    if not is_equal_matrix([], model.y[0], {"names": [], "values": expected["y"]}):
        return "The response differs"
    if not is_equal_matrix(model.names, model.x[0], expected["x"]):
        return f"X differs. It has {model.names}, and in R {expected['x']['names']}"
    unmatched_terms = list(expected["random"])  # lme4 orders terms by their number of levels.
    for term in (*model.random_terms, *model.absorbed_terms):
        matches = [
            r_term
            for r_term in unmatched_terms
            if is_same_partition(term.group.codes, np.array(r_term["group"]))
            and is_equal_matrix(term.names, term.z[0], r_term)
        ]
        if not matches:
            r_names = [r_term["names"] for r_term in unmatched_terms]
            return f"Z of {term.group.name} differs. It has {term.names}, and in R {r_names}"
        unmatched_terms.remove(matches[0])
    return f"R has {len(unmatched_terms)} more random terms" if unmatched_terms else None


@pytest.mark.parametrize("seed", SEEDS)
def test_generated_formulas_have_the_model_matrices_of_r(seed, r_directory):
    stem = r_directory / str(SEEDS.index(seed))
    table = read_table(stem.with_suffix(".rds"))
    expected_models = json.loads(stem.with_suffix(".json").read_text(encoding="utf-8"))
    formulas = draw_case(seed, FORMULA_COUNT)["formulas"]

    differences, compared_count = {}, 0
    for formula, expected in zip(formulas, expected_models, strict=True):
        try:
            coding = build_coding(parse_model_spec(formula), table)
        except InputError as error:
            if "error" not in expected and not REJECTIONS.search(str(error)):
                differences[formula] = f"Rejected: {error}"
            continue
        compared_count += 1
        if difference := find_difference(coding, expected):
            differences[formula] = difference

    assert not differences, "\n".join(f"{key}\n  {text}" for key, text in differences.items())
    assert compared_count >= FORMULA_COUNT // 3
