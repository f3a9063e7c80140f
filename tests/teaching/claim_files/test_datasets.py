"""Derived data sets and missing values."""

from claim_checks import run_single_check


def test_variants_change_columns_and_then_drop_rows(tmp_path):
    setup = """
    [data]
    a = { columns = { x = [1, 2, "NA", 4, 5], g = ["v", "u", "u", "v", "u"] } }
    b = { from = "a", columns.x = "k * x", without_rows = [1], where = "x != 4 * k" }
    """

    verdict = run_single_check(
        tmp_path, "holds = \"values(b, x + (g == 'u')) > 0\", given.k = 10", setup
    )

    assert list(verdict.quantities.values()) == [[21, 51]]


def test_missing_values_never_shift_one_column_against_another(tmp_path):
    setup = 'data.d.columns = { x = [1, "NA", 2], y = [1, 2, "NA"] }'

    paired = run_single_check(tmp_path, 'holds = "values(d, x) == values(d, y)"', setup)
    summed = run_single_check(tmp_path, 'holds = "sum(values(d, x) * values(d, y)) == 1"', setup)

    assert (paired.verdict, summed.verdict) == ("undecided", "holds")
