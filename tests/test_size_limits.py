"""Without its size limit, each of these inputs would run for hours or exhaust memory."""

from dataclasses import replace

import numpy as np
import pandas as pd
import psutil
import pytest

import lmmcheck
from lmmcheck.size_limits import require_memory
from lmmcheck.study import load_study
from study_tables import ARM_DIFFERENCE, DESIGN, OLS, build_study_table


def join_variables(count, operator="+"):
    return f"({operator.join(f'x{index}' for index in range(count))})"


def build_entries(count, value):
    return {f"v{index}": value for index in range(count)}


def build_study_with_units(count, **changes):
    return build_study_table(design=DESIGN | {"id": {"units": count}}, **changes)


@pytest.mark.parametrize(
    ("right_side", "limit"),
    [
        ("(" * 5_000 + "x1" + ")" * 5_000, "250 nested operations"),
        (f"{join_variables(40)}^40", "1,000 terms"),
        (f"({join_variables(9)}^9)^999", "500,000 products"),
        (
            "+".join([f"({join_variables(9)}^9 | x{index})" for index in range(100)]),
            "500,000 products",
        ),
        (f"({join_variables(9)}^9 || {join_variables(100, '/')})", "51,200 random terms"),
        (f"({join_variables(100)} | g)", "5,152 variances and covariances"),
    ],
    ids=lambda text: text[:20],
)
def test_formula_over_a_limit_is_rejected(right_side, limit):
    values = np.random.default_rng(0).normal(size=(20, 100))
    data = pd.DataFrame(values).add_prefix("x").assign(y=1.0, g=np.arange(20) % 4)

    with pytest.raises(lmmcheck.InputError, match=limit):
        lmmcheck.fit(f"y ~ {right_side}", data)


@pytest.mark.parametrize(
    ("table", "limit"),
    [
        (
            build_study_with_units("n", parameters={"n": [*range(10, 5_000), 1e7]}),
            "with n = .*10,000,000 rows",
        ),
        (build_study_with_units("2 * m", parameters={"n": [1, 1e7], "m": "n"}), "20,000,000 rows"),
        (build_study_with_units(10**6, derived=build_entries(100, "y")), "limit is 50,000,000"),
        (build_study_table(parameters=build_entries(200, [1, 2])), "over 1e15 scenarios"),
        (build_study_table(parameters=build_entries(201, 1)), "201 parameters"),
        (build_study_table(parameters={"n": range(10**30)}), "300,000 items"),
        (build_study_table(methods=build_entries(101, OLS)), r"101 lines in \[methods\]"),
        (
            build_study_table(contrasts={"all": [f"mean(t={index})" for index in range(1_001)]}),
            "1,001 lines",
        ),
        (
            build_study_table(
                parameters={"n": range(1_000)}, contrasts=build_entries(300, ARM_DIFFERENCE)
            ),
            "limit is 200,000",
        ),
    ],
)
def test_study_over_a_limit_is_rejected_before_drawing(table, limit):
    with pytest.raises(lmmcheck.InputError, match=limit):
        load_study(table)


def test_the_rows_of_all_scenarios_and_replicates_are_bounded():
    loaded = load_study(build_study_with_units(10_000, parameters={"k": range(100)}))

    replace(loaded, replicates=10_000).check_total_row_count()
    with pytest.raises(lmmcheck.InputError, match="rows to draw in all"):
        lmmcheck.simulate(
            build_study_with_units(10_000, parameters={"k": range(100)}), 10**8, jobs=1
        )


def test_an_unstructured_truth_is_bounded_in_its_times():
    design = DESIGN | {"t": {"levels": "seq(1, 50000)"}}
    residual = {"sd": 1, "structure": "un(t | id)"}

    with pytest.raises(lmmcheck.InputError, match="50,000 effects or times"):
        lmmcheck.theory(build_study_table(design=design, truth={"residual": residual}))


def run_claim_file(directory, check, setup=""):
    text = f'{setup}\n[[claims]]\nid = "a"\nstatement = ""\nchecks = [{{ {check} }}]'
    (directory / "c.toml").write_text(text)
    return lmmcheck.claims(directory / "c.toml")


RANGES = ", ".join(f"x{index} = {{ min = 0, max = 9, step = 1 }}" for index in range(51))
COUNT = 'holds = "count(values(d, x)) > 0"'
SEARCHED = "columns.x = { min = 0, max = 9 }"


@pytest.mark.parametrize(
    ("check", "setup", "limit"),
    [
        (f'holds = "{join_variables(51)} >= 0", for_all = {{ {RANGES} }}', "", "51 ranges"),
        (COUNT, f"data.d = {{ {SEARCHED}, columns.z = {[1] * 1_001} }}", "1,001 rows"),
        (
            f"{COUNT}, examples = 10000",
            f"data.d = {{ {SEARCHED}, columns.z = {[1] * 201} }}",
            "2,010,000 values",
        ),
        (f'holds = "{"+".join("a" * 201)} > 0"', 'figures.a = "1.5"', "201 repeated uses"),
        (
            COUNT,
            "\n".join(f"data.d{index} = {{ rows = 1 }}" for index in range(201)),
            "201 entries",
        ),
        (COUNT, "#" * 300_000, "limit is 300,000"),
    ],
    ids=lambda text: text[:20],
)
def test_claim_file_over_a_limit_is_rejected(tmp_path, check, setup, limit):
    with pytest.raises(lmmcheck.InputError, match=limit):
        run_claim_file(tmp_path, check, setup)


def test_used_file_is_read_only_once(tmp_path):
    for index in range(40):
        (tmp_path / f"{index}.toml").write_text(f'use = ["{index + 1}.toml", "./{index + 1}.toml"]')
    (tmp_path / "40.toml").write_text("figures.a = 2")

    assert run_claim_file(tmp_path, 'holds = "a > 1"', 'use = "0.toml"').ok


def test_nested_comparisons_do_not_take_exponential_time(tmp_path):
    assert run_claim_file(tmp_path, f'holds = "{"(" * 40}a{" > 0)" * 40}"', "figures.a = 2").ok


def test_a_limit_on_the_address_space_counts_as_one_on_memory(monkeypatch):
    if not hasattr(psutil, "RLIMIT_AS"):
        pytest.skip("This system does not report such a limit")
    address_limit = psutil.Process().memory_info().vms + 10**8
    monkeypatch.setattr(psutil.Process, "rlimit", lambda *_: (address_limit, address_limit))

    with pytest.raises(lmmcheck.InputError, match=r"0\.4 GB of memory and 0\.1 GB are free"):
        require_memory(5e7, "Use less.")
