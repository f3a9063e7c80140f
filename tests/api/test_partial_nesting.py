from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lmmcheck
from lmmcheck import InputError

PATH = Path(__file__).parent / "data" / "partial_nesting.csv"
DATA = pd.read_csv(PATH)
DATA["treated"] = 1 * (DATA.arm == "therapy")
DATA["site"] = np.where(DATA.group.isna(), DATA.index, pd.factorize(DATA.group)[0]) % 4
TERM = "(0 + dummy(arm, 'therapy') | group)"


def test_controls_without_an_id_are_fitted():
    record = lmmcheck.fit(f"y ~ arm + x + {TERM}", PATH).to_dict()

    # lmer, with the controls' ids set to 0.
    assert (record["n_obs"], record["n_groups"]) == (80, {"group": 9})
    assert record["loglik"] == pytest.approx(-122.033588552)
    assert record["se"]["armtherapy"] == pytest.approx(0.25172261653, rel=1e-5)
    assert "are kept (40)" in record["warnings"][0]


@pytest.mark.parametrize(
    ("terms", "options"),
    [
        ("(0 + treated | group)", {}),
        ("(0 + treated | factor(group))", {}),
        ("(0 + dummy(treated, 1) | group)", {"variance_by": "arm"}),
        ("(0 + treated | group) + (0 + treated:x | group)", {}),
        ("(1 | site) + (0 + treated | site:group)", {}),
    ],
)
def test_the_fit_is_that_with_an_id_for_each_control(terms, options):
    unique_ids = DATA.group.astype(object).fillna(DATA.index.to_series().map("c{}".format)).map(str)
    formula = f"y ~ arm + x + {terms}"
    expected = lmmcheck.fit(formula, DATA.assign(group=unique_ids), **options)

    actual = lmmcheck.fit(formula, DATA, **options)

    assert actual.loglik == pytest.approx(expected.loglik)
    assert actual.se == pytest.approx(expected.se, rel=1e-5)


def test_a_treated_row_without_an_id_is_dropped():
    data = DATA.assign(group=DATA.group.mask(DATA.index == DATA.treated.idxmax()))

    record = lmmcheck.fit(f"y ~ arm + {TERM}", data).to_dict()

    assert (record["n_obs"], record["dropped"]["incomplete"]) == (79, 1)


def test_the_group_variance_is_tested_on_all_rows():
    test = lmmcheck.fit(f"y ~ arm + x + {TERM}", DATA, against="y ~ arm + x").comparison

    assert (test.df, test.distribution) == (1, "mixture")
    assert test.smaller["loglik"] == pytest.approx(lmmcheck.fit("y ~ arm + x", DATA).loglik)


@pytest.mark.parametrize(
    ("right_side", "options"),
    [
        ("arm + (1 | group)", {}),
        ("treated + (1 | group)", {}),
        ("arm + (0 + arm | group)", {}),
        ("arm", {"residual": "cs(1 | group)"}),
    ],
)
def test_an_error_names_the_missing_ids_and_a_term_that_can_be_fitted(right_side, options):
    with pytest.raises(InputError, match="'group' is missing in every row where") as error:
        lmmcheck.fit(f"y ~ {right_side}", DATA, **options)

    term = str(error.value).partition("random term ")[2].partition(". ")[0]
    assert lmmcheck.fit(f"y ~ arm + x + {term}", DATA).loglik == pytest.approx(-122.033588552)


def test_a_warning_names_an_arm_that_is_dropped_for_its_missing_ids():
    data = DATA.assign(arm=DATA.arm.mask((DATA.treated == 1) & (DATA.site < 2), "other"))

    warnings = lmmcheck.fit("y ~ arm + (1 | group)", data).to_dict()["warnings"]

    assert any("arm = 'control' is dropped, because it has no group" in text for text in warnings)


def test_a_slope_that_is_centred_on_an_incomplete_id_drops_the_incomplete_rows():
    data = DATA.assign(site=DATA.site.mask(DATA.index % 20 == 0))
    formula = "y ~ (1 | site) + (0 + center(x, site) | group)"

    expected = lmmcheck.fit(formula, data.dropna())

    assert lmmcheck.fit(formula, data).loglik == pytest.approx(expected.loglik)


def test_rows_in_no_group_do_not_become_one_cluster_for_robust_errors():
    with pytest.raises(InputError, match="cluster: 'group' is missing in row"):
        lmmcheck.fit(f"y ~ arm + x + {TERM}", PATH, cluster="group")
