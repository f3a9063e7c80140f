from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lmmcheck
from lmmcheck import InputError
from lmmcheck.analysis import build_unit_profiles
from lmmcheck.backends import Case
from lmmcheck.data import from_frame, parse_visit_times

PATH = Path(__file__).parent / "data" / "text_visits.csv"
DATA = pd.read_csv(PATH)
WEEKS = ["Baseline", *(f"Week {week}" for week in range(2, 13, 2))]
WORDS = ["pre", "start", "early", "mid", "late", "end", "after"]
WORD_DATA = DATA.assign(visit=DATA.visit.map(dict(zip(WEEKS, WORDS, strict=True))))
FORMULA, AR1 = "y ~ arm * visit", "ar1(visit | id)"
# nlme's gls with corAR1 on each visit's position.
LOGLIK, RHO = -303.5563374627, 0.78741914927


def fit_record(data, residual=AR1, **options):
    return lmmcheck.fit(FORMULA, data, residual=residual, **options).to_dict()


@pytest.mark.parametrize(
    "text",
    [
        "Screening; Baseline; Week 2; Week 10",
        "Screening; Week 0; Week 4",
        "Day -14; Day -7; Baseline; Day 7; Day 14",
        "Day −14; Day −7; Day 0",
        "D-14; D-7; D1; D14",
        "BL; V-1; V-2; V-3",
        "baseline; visit_2; visit_3",
        "Day 7; Week 2; Month 1; Week 12; Month 6; Year 1",
        "1 week; 2 weeks; 3 months",
        "30 min; 1 h; 1.5 h; 12 h",
        "t0.25; t0.5; t2; t10",
        "-1; 1e-05; 2; 10",
        "Visit 1 (Week 0); Visit 2 (Week 4); Visit 10 (Week 52)",
        "Woche 2; Woche 4; Woche 10",
        "2020-11-30; 2020-12-01; 2021-01-15",
    ],
)
def test_labels_are_ordered_by_their_numbers(text):
    expected = text.split("; ")

    times = parse_visit_times(sorted(expected))

    assert sorted(times, key=times.get) == expected


@pytest.mark.parametrize(
    "text",
    [
        "pre; mid; post",
        "A; B; C",
        "12 pm; 1 pm; 2 pm",
        "Baseline; Week 4; Follow-up",
        "Baseline; Week 0; Week 4",
        "Visit 1; Baseline; Visit 3",
        "Baseline; Pre 1; Pre 2",
        "Screening; Day -7; Day 1",
        "Week 2; Week 4; Month 1",
        "Day 1; Day 7; Week 1",
        "Day 1; Hour 4; Day 2",
        "Week 4 pre; Week 4 post; Week 8",
        "Treatment 1; Treatment 2; Follow-up 1",
        "V1.1; V1.2; V1.10",
        "V1.2; V1.3; V1.10",
        "0,25 h; 0,5 h; 1,0 h",
        "Week-2; Week 4; Week 6",
        "Week 1; Week 01; Week 2",
        "15/01/2020; 01/02/2020; 01/03/2020",
    ],
)
def test_ambiguous_labels_have_no_order(text):
    assert parse_visit_times(text.split("; ")) is None


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (PATH, {}),
        (DATA, {"residual": "ar1(factor(visit) | id)"}),
        (DATA.astype({"visit": "category"}), {}),
        (DATA.astype({"visit": pd.CategoricalDtype(sorted(WEEKS), ordered=True)}), {}),
        (PATH, {"factors": ["visit"]}),
    ],
)
def test_text_visits_are_in_time_order_and_keep_their_coefficients(data, options):
    record = fit_record(data, **options)

    assert (record["time_levels"], record["warnings"]) == (WEEKS, [])
    assert (record["loglik"], record["residual_params"]["rho"]) == pytest.approx((LOGLIK, RHO))
    assert list(record["se"])[2] == "visitWeek 10"
    assert record["se"]["visitWeek 10"] == pytest.approx(0.47715384937, rel=1e-5)


def test_the_choice_of_a_reference_level_does_not_change_the_time_order():
    releveled = pd.CategoricalDtype(["Week 8", *sorted(WEEKS)[:-1]])

    for record in (
        fit_record(PATH, factors={"visit": ["Week 8"]}),
        fit_record(DATA.astype({"visit": releveled})),
    ):
        assert record["time_levels"] == WEEKS
        assert "visitBaseline" in record["coef"]


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (WORD_DATA, {}),
        (WORD_DATA, {"factors": {"visit": ["pre"]}}),
        (WORD_DATA.astype({"visit": "category"}), {}),
    ],
)
def test_words_without_a_declared_order_are_rejected(data, options):
    with pytest.raises(InputError, match=r"order in time of the levels of visit.*--factor visit="):
        fit_record(data, **options)


def test_a_declared_order_is_used_even_if_it_is_alphabetical():
    letters = DATA.assign(visit=DATA.visit.map(dict(zip(WEEKS, "ABCDEFG", strict=True))))
    ordered = pd.CategoricalDtype(list("ABCDEFG"), ordered=True)

    for record in (
        fit_record(WORD_DATA, factors={"visit": WORDS}),
        fit_record(WORD_DATA.astype({"visit": pd.CategoricalDtype(WORDS)})),
        fit_record(letters, factors={"visit": list("ABCDEFG")}),
        fit_record(letters.astype({"visit": ordered})),
    ):
        assert record["residual_params"]["rho"] == pytest.approx(RHO)


def test_a_visit_with_no_response_is_a_gap():
    data = DATA.assign(y=DATA.y.mask(DATA.visit == "Week 6"), step=DATA.visit.map(WEEKS.index))
    expected = fit_record(data, "ar1(step | id)")["loglik"]

    assert fit_record(data)["loglik"] == pytest.approx(expected)
    assert fit_record(data.dropna(), factors={"visit": WEEKS})["loglik"] == pytest.approx(expected)
    assert "not evenly spaced" in fit_record(data.dropna())["warnings"][0]


def test_a_case_keeps_the_time_order_whatever_the_order_of_its_levels():
    expected = DATA.visit.map(WEEKS.index)
    in_order = from_frame(DATA.astype({"visit": pd.CategoricalDtype(WEEKS)}))
    declared = Case.from_table(FORMULA, in_order, residual=AR1)

    for case in (
        Case.from_table(FORMULA, from_frame(DATA), residual=AR1),
        declared,
        declared.with_factors({"visit": tuple(sorted(WEEKS))}),
    ):
        # What a program gets: numbers, or else the positions of the levels.
        request = case.to_request()
        name = request["residual"]["time"]
        times, levels = request["data"][name], request["factors"].get(name)
        assert np.array_equal(list(map(levels.index, times)) if levels else times, expected)


def test_profiles_are_plotted_in_time_order():
    fitted = lmmcheck.fit(FORMULA, DATA, residual=AR1)

    plotted = build_unit_profiles(fitted.estimation, None, None)

    assert list(plotted.ticks) == WEEKS
    assert np.array_equal(plotted.position, DATA.visit.map(WEEKS.index))
