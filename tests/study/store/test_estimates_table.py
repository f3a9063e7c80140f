import numpy as np
import pytest
from scipy import stats

from lmmcheck import InputError, StudyResult, estimates, replicate, simulate
from study_tables import ARM_DIFFERENCE, MIXED, build_study_table


def estimate_mean_or_fail(data, generator):
    if data.y[0] > 2:
        raise ValueError('Too "high", sadly')
    middle = data.y.mean()
    return {"a.p": {"estimate": middle, "lower": [middle - 1] * 2, "upper": [middle + 0.5] * 2}}


TABLE = build_study_table(
    alpha=[0.05, 0.2],
    parameters={"v": [0.5, 2], "kind": ["'one, two'"]},
    truth={"residual": {"variance": "v"}},
    methods={
        "a": {"formula": "y ~ arm"},
        "a.p": MIXED | {"method": "ML", "test": "lrt"},
        "function": {"function": estimate_mean_or_fail, "contrasts": ["a.p"]},
    },
    contrasts={"a.p": ARM_DIFFERENCE, "a": [ARM_DIFFERENCE, "slope(t)"], "spread": "variance(id)"},
)
TABLE["methods"]["a"]["contrasts"] = ["a.p"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("stored")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(StudyResult, "write", lambda *_: None)
        simulate(TABLE, 30, jobs=1, out=output_directory)
        return output_directory, simulate(TABLE, 50, jobs=1, out=output_directory)


@pytest.mark.parametrize("alpha", TABLE["alpha"])
def test_the_long_table_gives_the_measures_of_the_report(run, alpha):
    output_directory, result = run
    frame = estimates(output_directory, alpha)
    checked = set()

    for row in (row for row in result.outcome.performance if row.alpha in (None, alpha)):
        keys = {"scenario.v": row.scenario["v"], "method": row.method, "contrast": row.contrast}
        rows = frame[(frame[list(keys)] == list(keys.values())).all(axis=1)]
        assert list(rows.replicate) == list(range(1, 51))
        rows = rows[rows.failure == ""]
        scores = {
            "bias": rows.estimate - rows.truth,
            "coverage": rows.truth.between(rows.lower, rows.upper),
            "rejection": rows.p < alpha,
        }
        if row.measure in scores:
            assert (len(rows), scores[row.measure].mean()) == (row.n_used, pytest.approx(row.value))
            checked.add((row.method, row.contrast))

    assert len(checked) == 5
    assert set(frame.failure) == {"", 'ValueError: Too "high", sadly'}


def test_a_row_is_the_t_test_of_that_replicates_data(run):
    data = replicate(TABLE, 47, {"v": 2}).to_frame()
    test = stats.ttest_ind(data.y[data.arm == "b"], data.y[data.arm == "a"])
    rows = estimates(run[0]).query("`scenario.v` == 2 and method == 'a' and replicate == 47")

    expected = [[test.pvalue, *test.confidence_interval()]]
    np.testing.assert_allclose(rows[["p", "lower", "upper"]], expected, rtol=1e-9)


def test_a_damaged_segment_is_omitted_with_a_warning(run, tmp_path, caplog):
    content = bytearray((run[0] / "replicates" / "store.sqlite3").read_bytes())
    last_estimate = estimates(run[0]).query("method == 'function'").estimate.dropna().iloc[-1]
    content[content.rindex(last_estimate.tobytes())] ^= 1
    (tmp_path / "store.sqlite3").write_bytes(content)

    assert len(estimates(tmp_path)) == 5 * 100 - 10
    assert "damaged" in caplog.text


def test_an_invalid_argument_is_named(run, tmp_path):
    output_directory, result = run
    for arguments, message in [
        ([tmp_path], "no stored replicates"),
        ([output_directory / "replicates" / "estimates.csv"], "no stored replicates"),
        ([result], "Give the output directory"),
        ([output_directory, 0.1], "only at 0.05, 0.2"),
        ([output_directory, 95], "between 0 and 1"),
    ]:
        with pytest.raises(InputError, match=message):
            estimates(*arguments)
