"""Each sentence is parsed with its ordinary meaning, or rejected. "@" represents a comment."""

import pytest

import lmmcheck
from lmmcheck.teaching import load_claims


def write_notes(directory, text, quantity="3 / 7"):
    path = directory / "notes.md"
    path.write_text(text.replace("@", f"<!-- lmmcheck: {quantity} -->"), encoding="utf-8")
    return path


READINGS = {
    # Symbols
    "*t*(17) = −2.31@, *p* < .05@, *d* = 0.40@": "-2.31; < .05; 0.40",
    "p <\n.10@": "< .10",
    "p\n< .10@": "< .10",
    "p <  \n.10@": "< .10",
    "p <\\\n.10@": "< .10",
    "p <<br>.10@": "< .10",
    "> so p <\n> .10@": "< .10",
    "> so p\n> is 0.43@": "0.43",
    "> the value is\n> 0.43@": "0.43",
    "- an item with p <\n  .10@": "< .10",
    "- see below\n- 0.43@": "0.43",
    "## More than\n0.43@": "0.43",
    "| p | < .001@ | ≥ 0.2@ |": "< .001; >= 0.2",
    "| below | 0.43@ | % |": "0.43",
    "p&nbsp;&lt;&nbsp;.05@, n &ne; 8@, r &ge; .3@": "< .05; ≠ 8; >= .3",
    r"$n \neq 8$@, $n \ne 8$@, $n \not= 8$@, n != 8@, n ≠ 8@": "≠ 8; ≠ 8; ≠ 8; ≠ 8; ≠ 8",
    "n =\u0338 8@": "≠ 8",
    r"$p~<~.05$@ and $p \leq\! .05$@ and $p {<} .05$@": "< .05; <= .05; < .05",
    r"p \textless{} .05@ and p \< .05@ and p $<$ .05@": "< .05; < .05; < .05",
    "$$\np &< .05\n$$@": "< .05",
    "**p <** .05@ and p < **.05**@ and _p_ < _.05_@": "< .05; < .05; < .05",
    "p < (.05@)": "< .05",
    "p < = .05@": "<= .05",
    "p ≮ .05@": ">= .05",
    "p is not < .05@": ">= .05",
    "b < −0.2@ and b <-0.2@ and b > +0.2@": "< -0.2; < -0.2; > 0.2",
    ".01@ < p < .05@": "> .01; < .05",
    r"so $.01$@ $\le p < .05$@": ">= .01; < .05",
    "SE = 0.35@ < SD": "0.35",
    "It is not significant, *p* > .05@": "> .05",
    "It is not significant (*p* > .05@)": "> .05",
    "There was no effect of age, p = .43@": ".43",
    # Words
    "with p below .05@": "< .05",
    "below[^1] 0.5@": "< 0.5",
    "greater than ($0.5$)@ and at most: 0.7@": "> 0.5; <= 0.7",
    "it explains over 80%@": "> 80%",
    "fewer than 8@ rows": "< 8",
    "p is less\nthan\n.10@": "< .10",
    "p is *less than* **.10**@": "< .10",
    "More than 50%@ of it": "> 50%",
    "At least 8@ and at most 12@": ">= 8; <= 12",
    "no more than 8@, no fewer than 3@": "<= 8; >= 3",
    "it does not exceed 0.5@": "<= 0.5",
    "it doesn’t exceed 0.5@": "<= 0.5",
    "it never exceeds 0.5@": "<= 0.5",
    "it cannot be below 0@": ">= 0",
    "it exceeds 0.5@": "> 0.5",
    "less than or equal to 0.5@": "<= 0.5",
    "equal to or greater than 0.5@": ">= 0.5",
    "at or above 0.5@": ">= 0.5",
    "it is over 0.5@ and is well under 0.9@": "> 0.5; < 0.9",
    "above 0.2@ and below 0.5@": "> 0.2; < 0.5",
    "less than −0.2@": "< -0.2",
    "more than €5@ and less than \\$3@": "> 5; < 3",
    "it is not 0.5@": "≠ 0.5",
    "it isn't 0.5@": "≠ 0.5",
    "it is not equal to 0.5@": "≠ 0.5",
    "it does not equal 0.5@": "≠ 0.5",
    "8@ or more rows": ">= 8",
    "8@ or\nfewer rows": "<= 8",
    "8@ rows or more.": ">= 8",
    "it is 0.5@ at most.": "<= 0.5",
    "aged 65@ and over.": ">= 65",
    "50@% or less": "<= 50%",
    "**8**@ (or more)": ">= 8",
    "8@+ rows": ">= 8",
    "about 0.4@, ~0.4@, ≈ 0.4@": "≈ 0.4; ≈ 0.4; ≈ 0.4",
    # Words that state no bound
    "Under REML the variance is 0.43@": "0.43",
    r"Under REML $\sigma = 0.43$@": "0.43",
    "As shown above, 18@ people took part": "18",
    "In the table below the slope is 0.43@": "0.43",
    "It is larger than that of OLS (0.43@)": "0.43",
    "It is larger than that of OLS by 0.43@": "0.43",
    "The shares add up to 1@": "1",
    "Without covariates the SD is 0.43@": "0.43",
    "With no covariates the SD equals 0.43@": "0.43",
    "It is 0.43@ higher than before": "0.43",
    "It is 0.43@ and more than 20 people left": "0.43",
    "The variance between subjects is 0.43@": "0.43",
    "It rose by 5@ percentage points": "5",
    "The least squares slope is 0.43@": "0.43",
    # Signs
    "distance = 15.39 − 2.32@ × Male": "-2.32",
    "distance = 15.39 - 2.32@ * Male": "-2.32",
    "distance = 15.39-2.32@×Male": "-2.32",
    "y = 15.39 + 0.66@ age − 2.32@ Male": "0.66; -2.32",
    r"$y = 15.39 - 2.32$@ $\cdot x$": "-2.32",
    "y = 15.39 −\n2.32@ × Male": "-2.32",
    "b = −\n2.32@": "-2.32",
    "a loss of −€2.32@": "-2.32",
    "1 − (0.43@)": "0.43",
    "95% CI [−0.52@, −0.13@]": "-0.52; -0.13",
    "95% CI 0.2@ – 0.43@ kg": "0.2; 0.43",
    "from −0.5–0.43@": "0.43",
    "3–5@ days": "5",
    "the slope—0.43@—is small": "0.43",
    "0.43@ ± 0.12@": "0.43; 0.12",
    # Percentages
    "The ICC is 0.61@%.": "0.61%",
    "61@ %, 61@&nbsp;%, **61**@%, 61@&#37;": "61%; 61%; 61%; 61%",
    "61@\n% and 61\n%@": "61%; 61 %",
    r"$61$@$\,\%$": "61%",
    "61@ percent, 61@ per\ncent": "61%; 61%",
    "> 61@\n> percent": "61%",
    "61@\n\n% a new paragraph": "61",
    # Degrees of freedom
    "F(3,51@) = 4.2@": "51; 4.2",
    "*F*(3@,51@) = 4.2@": "3; 51; 4.2",
    "F(3,51)@": "51",
    "*F*~(3,51)~@": "51",
    "F(1,234@)": "234",
    "F(1,17.5@)": "17.5",
    "$F_{3,51}$@ and F<sub>3,51</sub>@ and F~3,51~@": "51; 51; 51",
    "t(17,3@) = 2,5@": "17,3; 2,5",
    # Maths
    "$t(6$@$) = 2.22$@": "6; 2.22",
    "It costs $5@ or $6@.": "5; 6",
    r"CI \[0.2@, 0.4@\]": "0.2; 0.4",
}


@pytest.mark.parametrize(("sentence", "expected"), READINGS.items())
def test_sentence_is_read_with_its_relation_sign_and_unit(tmp_path, sentence, expected):
    claims = load_claims(write_notes(tmp_path, sentence)).claims

    assert "; ".join(claim.checks[0].printed.text for claim in claims) == expected


AMBIGUOUS_RELATIONS = [
    "averaged over 18@ subjects",
    "under 3@ conditions",
    "up to 0.5@",
    "within 0.5@",
    "within ±0.5@",
    "significant at the .05@ level",
    "nonsignificant at α = .05@",
    "nowhere near 8@",
    "8@, if not more.",
    "0.4@ below zero.",
    "just under 0.5@",
    "slightly more than 0.5@",
    "less than about 0.5@",
    "better than 0.5@",
    "0.5 rather than 0.4@",
    "0.5, not 0.4@",
    "it does not reach 0.5@",
    "it is not as high as 0.5@",
    "it is not about 0.5@",
    "it did not fall below 0.5@",
    "none of them is above 0.5@",
    "no p value is .05@ or less",
    "not significant at p < .05@",
    "It is not true that p < .05@",
    "It is false that the slope is 0.4@",
    "significantly different from 0@",
    "significantly greater than 0@",
    "below the 5%@ level",
    "p < α = .05@",
    "less than the usual level of .05@",
    "at least as large as 0.5@",
    "a maximum of 8@",
    "p for model 2 < .05@",
    "p = .03 < .05@",
    "p ≲ .05@",
    r"$p \lesssim .05$@",
    r"$p \not< .05$@",
    r"$p \nleq .05$@",
    "p => .05@",
    ".05@ or better",
    "0.5@ at least in this sample",
    "0.4@ or less than half",
    "at least 8@ or fewer",
    "the SE 0.35@ < that of OLS",
    "it is no longer 0.5@",
    "the bias is less than ±2@",
    "|t| > ±2@",
    "p ist kleiner als 0,05@",
    "p est inférieure à 0,05@",
    "p es menor que 0,05@",
]


@pytest.mark.parametrize(
    ("sentence", "message"),
    [
        *((sentence, "a bound or negate it") for sentence in AMBIGUOUS_RELATIONS),
        ("it lies between 0.2 and 0.5@", "After 'between'"),
        ("it lies between 0.2@ and 0.5@", "After 'between'"),
        ("so p\n> .05@", "open a quotation"),
        ("> so p\n> > .05@", "open a quotation"),
        ("y = 15.39\n- 2.32@ x", "open a list"),
        ("1 − 0.43@ is the rest", "its sign"),
        ("79.12 - 0.43@ t", "its sign"),
        ("y = 15.39-2.32@x", "its sign"),
        ("the slope is - 0.43@", "its sign"),
        ("the slope is −\n0.43@", "its sign"),
        ("b = —0.43@", "its sign"),
        ("b = −(0.43@)", "its sign"),
        ("minus\n0.43@", "the sign"),
        ("a negative slope of 0.43@", "the sign"),
        ("on 3,51@ degrees of freedom", "one number or two"),
        ("CI [-3,51@]", "one number or two"),
        ("F(3 ,51@)", "Add a space"),
        ("5@–10%", "change the scale"),
        ("1.2@ million", "change the scale"),
        ("3@k", "change the scale"),
        ("2@½", "change the scale"),
        ("the slope is negative, 0.43@", "the sign"),
        ("df = 3,51@", "one number or two"),
        ("N(0,1)@ with SD 0.5@", "one number or two"),
        ("F(2,1,234)@", "two df"),
        ("We find $t(6@) = 2.22$.", "inside maths"),
        ("$$\nx = 0.43@\n$$", "inside maths"),
        (r"\(x = 0.43@\)", "inside maths"),
        ("\\[\nx = 0.43@\n\\]", "inside maths"),
        ("\\begin{align}\nx = 0.43@\n\\end{align}", "inside maths"),
    ],
)
def test_ambiguous_sentence_stops_the_check(tmp_path, sentence, message):
    with pytest.raises(lmmcheck.InputError, match=f"line [0-9]: .*{message}"):
        load_claims(write_notes(tmp_path, sentence))


def test_between_states_values_when_the_comments_name_two_quantities(tmp_path):
    text = "between 0.14<!-- lmmcheck: 1 / 7 --> and 0.43@"

    assert lmmcheck.claims(write_notes(tmp_path, text)).ok


@pytest.mark.parametrize(
    ("sentence", "quantity", "relation", "verdict"),
    [
        ("p below .05@", "0.0513 * 1", "<", "false"),
        ("p is less than .10@", "0.0513 * 1", "<", "holds"),
        ("fewer than 8@", "2 * 4", "<", "false"),
        ("8@ or fewer", "2 * 4", "<=", "holds"),
        ("n ≠ 8@", "2 * 4", "≠", "false"),
        ("n ≠ 9@", "2 * 4", "≠", "holds"),
        ("b ≠ 0@", "3 / 7", "≠", "holds"),
        ("b ≠ 0.43@", "3 / 7", "≠", "undecided"),
        ("0.43@%", "3 / 7", "=", "false"),
        ("43@%", "3 / 7", "=", "holds"),
        ("about 0.4@", "3 / 7", "≈", "holds"),
        ("about 0.40@", "3 / 7", "≈", "false"),
        ("about 400@", "3000 / 7", "≈", "undecided"),
        ("about 500@", "3000 / 7", "≈", "false"),
    ],
)
def test_report_shows_the_relation_that_was_tested(tmp_path, sentence, quantity, relation, verdict):
    result = lmmcheck.claims(write_notes(tmp_path, sentence, quantity))

    check = result.to_dict()["claims"][0]["checks"][0]
    assert (check["relation"], check["verdict"]) == (relation, verdict)
    assert f"{relation} {check['printed'].split()[-1]}" in str(result)
