import json
from pathlib import Path

import pytest

from lmmcheck import StudyResult, estimates, simulate
from lmmcheck.study import RESULTS_VERSION, compute_study_key, load_study
from study_tables import ARM_DIFFERENCE, DESIGN, MIXED, OLS, build_study_table

RECORD_PATH = Path(__file__).with_name("recorded_results.json")
RECORDED_STUDIES = {
    "methods": build_study_table(
        replicates=3,
        methods={
            "cr2": OLS | {"cluster": "id", "contrasts": ["gap", "joint"]},
            "kenward_roger": MIXED | {"df": "kenward-roger"},
            "lrt": MIXED | {"method": "ML", "test": "lrt", "contrasts": ["gap"]},
            "ar1": OLS | {"residual": "ar1(t | id)", "contrasts": ["gap"]},
            "function": {
                "function": lambda data, generator: {"gap": data.y.mean() + generator.normal()},
                "contrasts": ["gap"],
            },
        },
        contrasts={"gap": ARM_DIFFERENCE, "joint": [ARM_DIFFERENCE, "slope(t)"], "icc": "icc(id)"},
    ),
    # The last replicate of each of these is in its second chunk.
    "fixed_design": build_study_table(replicates=251, design=DESIGN | {"id": {"units": 850}}),
    "drawn_design": build_study_table(
        replicates=2_001,
        parameters={"b": "uniform(0, 2)"},
        design=DESIGN | {"x": {"value": "normal()"}},
        truth={"mean": "x + b * (arm == 'b')"},
        missing={"probability": 0.2},
    ),
}


def compute_last_replicate(name, output_directory):
    simulate(RECORDED_STUDIES[name], jobs=1, out=output_directory)
    rows = estimates(output_directory).query("replicate == replicate.max()")
    numbers = rows.set_index(["method", "contrast"]).loc[:, "truth":"upper"].stack().dropna()
    return {".".join(key): value for key, value in numbers.items()}


@pytest.mark.parametrize("name", RECORDED_STUDIES)
def test_a_change_to_stored_numbers_raises_the_results_version(name, tmp_path, monkeypatch):
    """After a deliberate change, raise `RESULTS_VERSION` and record `actual` under that version."""
    monkeypatch.setattr(StudyResult, "write", lambda *_: None)
    recorded = json.loads(RECORD_PATH.read_text()).get(str(RESULTS_VERSION), {})

    actual = compute_last_replicate(name, tmp_path)

    # The optimiser stops at slightly different points on different processors.
    assert actual == pytest.approx(recorded.get(name, {}), rel=1e-5), json.dumps(actual)


def test_the_study_key_ignores_wording_replicates_and_the_values_on_an_axis():
    def compute_key(**changes):
        table = build_study_table(truth={"residual": {"sd": "v"}}, parameters={"v": [1, 2]})
        return compute_study_key(load_study(table | changes))

    key = compute_key()

    assert compute_key(title="Other", aim="Other", replicates=7, parameters={"v": [3]}) == key
    assert compute_key(parameters={"v": 1}) != key
    assert compute_key(contrasts={"gap": {"contrast": ARM_DIFFERENCE, "truth": 2}}) != key
