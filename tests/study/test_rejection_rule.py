import pytest

from lmmcheck import simulate
from study_tables import build_study_table


@pytest.mark.parametrize(
    ("p_value", "expected_rate"), [(1 / 20, 1), (1 - 190 / 200, 1), (0.0500001, 0), (0.049, 1)]
)
def test_a_p_value_equal_to_alpha_rejects_in_new_and_stored_replicates(
    p_value, expected_rate, tmp_path
):
    table = build_study_table(methods={"permutation": lambda *_: {"gap": {"p": p_value}}})

    for _ in range(2):
        result = simulate(table, 25, jobs=1, out=tmp_path)
        assert result.entry("permutation", "gap", "rejection").value == expected_rate
