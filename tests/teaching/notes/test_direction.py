"""Words of direction give the sign of an effect. "@" represents a comment."""

import pytest

import lmmcheck

# The least squares slopes are exactly 0.4 and -0.4.
SETUP = """<!-- lmmcheck setup
data.d.columns = { t = [-1, 0, 1], y = [0, 1, 0.8], z = [0.8, 1, 0] }
fits.rising = "y ~ t"
fits.falling = "z ~ t"
-->
"""


def check_sentence(directory, sentence, quantity):
    path = directory / "notes.md"
    text = sentence.replace("@", f"<!-- lmmcheck: {quantity} -->")
    path.write_text(f"{SETUP}\n{text}", encoding="utf-8")
    return lmmcheck.claims(path).claims[0].checks[0]


@pytest.mark.parametrize(
    "sentence",
    [
        "It falls by 0.4@ a year.",
        "It *fell*\nby about **0.4**@.",
        "It decreases by 40%@.",
        "Each year reduces the mean score by 0.4@.",
        "The higher dose lowers it by 0.4@.",
        "It is lower in later years by 0.4@.",
        "It goes down 0.4@ a year.",
        "Children lose 0.4@ kg.",
        "A decline in score of 0.4@.",
        "It decreases with age, by 0.4@.",
        "It declines at a rate of 0.4@.",
        "The annual decline is 0.4@.",
        "It is 0.4@ lower.",
        "It is 0.4@ grams (SE 0.1) lower in boys.",
        "They have 0.4@ points lower scores.",
        "It is 0.4@ mm per year smaller than before.",
        "A 0.4@-point drop.",
        "It falls by more than 0.3@.",
        "It falls by less than 0.5@.",
        "It is at least 0.3@ lower.",
    ],
)
def test_decrease_holds_only_for_a_negative_effect(tmp_path, sentence):
    quantities = ["coef(falling, t)", "-coef(falling, t)", "coef(rising, t)", "2 * coef(rising, t)"]

    verdicts = [check_sentence(tmp_path, sentence, quantity).verdict for quantity in quantities]

    assert verdicts[:3] == ["holds", "holds", "undecided"]
    assert verdicts[3] != "holds"


@pytest.mark.parametrize(
    "sentence",
    [
        "It rises by 0.4@.",
        "Weight loss increases by 0.4@.",
        "Lower doses raise it by 0.4@.",
        "It is 0.4@ higher.",
        "The slope falls to 0.4@.",
        "The slope falls from 0.4@ to nothing.",
        "The slope is 0.4@ in younger children.",
        "The slope is 0.4@, lower than before.",
        "A slope of 0.4@ is lower than expected.",
        "A slope of 0.4@ implies lower values at birth.",
        "After dropping outliers it changes by 0.4@.",
        "It has a lower limit of 0.4@.",
        "The slope is 0.4@\nLower values are better.",
        "estimate 0.4@ lower 0.1 upper 0.7",
        "It drops. Then it changes by 0.4@.",
    ],
)
def test_other_wording_does_not_negate_the_number(tmp_path, sentence):
    assert check_sentence(tmp_path, sentence, "coef(rising, t)").verdict == "holds"
    assert check_sentence(tmp_path, sentence, "coef(falling, t)").verdict == "false"


@pytest.mark.parametrize(
    ("sentence", "quantity", "verdict"),
    [
        ("It falls by 0.5@.", "coef(falling, t)", "false"),
        ("It falls by 0.5@.", "coef(rising, t)", "false"),
        ("It falls by 0.4@.", "-coef(rising, t)", "false"),
        ("A decrease of −0.4@.", "coef(falling, t)", "holds"),
        ("It falls by 33%@.", "exp(coef(falling, t)) - 1", "holds"),
        ("It falls by 33%@.", "1 - exp(coef(falling, t))", "holds"),
        ("It falls by 49%@.", "exp(coef(rising, t)) - 1", "undecided"),
        ("It falls by 4@.", "-10 * coef(falling, t)", "holds"),
        ("It falls by 4@.", "{ value = 'k * coef(falling, t)', given.k = 10 }", "holds"),
    ],
)
def test_direction_propagates_through_arithmetic(tmp_path, sentence, quantity, verdict):
    assert check_sentence(tmp_path, sentence, quantity).verdict == verdict


@pytest.mark.parametrize(
    ("sentence", "quantity"),
    [
        ("It falls by 0.4@.", "abs(coef(rising, t))"),
        ("It falls by 0.8@.", "coef(rising, t) - coef(falling, t)"),
        ("It rises by 0.4@.", "-coef(falling, t)"),
        ("It decreases with age (0.4@ a year).", "coef(rising, t)"),
        ("It is 0.4@ points worse.", "coef(rising, t)"),
        ("It falls by 0.4@ more in boys.", "coef(rising, t)"),
    ],
)
def test_report_says_when_the_direction_is_not_checked(tmp_path, sentence, quantity):
    check = check_sentence(tmp_path, sentence, quantity)

    assert check.verdict == "holds"
    assert "is not checked" in check.remark
