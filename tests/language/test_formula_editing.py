"""Editing the tree of a formula or a specification, and writing it back as text."""

import pytest

from formula_cases import draw_case
from lmmcheck.errors import InputError
from lmmcheck.language import Name, format_summands, parse_expression, parse_formula, parse_summands
from lmmcheck.model import parse_model_spec


def test_summands_are_split_as_written():
    formula = parse_formula("y ~ a*b + (1 + x || g/h) - a:b + offset(z) - 1")

    assert format_summands(formula.fixed_summands) == "a * b - a:b + offset(z) - 1"
    assert format_summands(formula.random_summands) == "(1 + x || g/h)"


@pytest.mark.parametrize(
    "text", ["-1", "-(a:b)", "-(a + b)", "-x^2", "(x > 0)", "(!x)", "(a - b)", "(0 + x | g)"]
)
def test_a_summand_has_the_brackets_that_its_precedence_needs(text):
    (summand,) = parse_summands(text)

    assert format_summands([summand]) == text
    assert parse_summands(format_summands([Name("z"), summand])) == (Name("z"), summand)


def test_edits_regenerate_the_text_and_the_expanded_terms():
    formula = parse_formula("y~x+(1+x||g)")

    without_random_terms = formula.with_summands([*formula.fixed_summands, *parse_summands("-1")])

    assert without_random_terms.text == "y ~ x - 1"
    assert (without_random_terms.fixed.has_intercept, without_random_terms.random) == (False, ())
    assert formula.with_summands([]).text == "y ~ 1"
    assert formula.with_response(parse_expression("log(y)")).text == "log(y) ~ x + (1 + x || g)"


def test_deleting_the_last_fixed_term_does_not_restore_the_intercept():
    formula = parse_formula("y ~ x + (1 | g) - 1")

    edited = formula.with_summands(formula.summands[1:])

    assert (edited.text, edited.fixed.has_intercept) == ("y ~ (1 | g) + -1", False)


def test_an_edit_that_gives_an_invalid_formula_is_rejected():
    with pytest.raises(InputError, match="both sides"):
        parse_formula("y ~ x").with_response(Name("x"))


@pytest.mark.parametrize("seed", range(4))
def test_writing_back_a_generated_formula_preserves_its_terms(seed):
    compared_count = 0
    for text in draw_case(seed, 24)["formulas"]:
        try:
            formula = parse_formula(text)
        except InputError:
            continue
        rebuilt = formula.with_summands(formula.summands)
        for field in ("response", "offsets", "fixed", "random", "removed_variables"):
            assert getattr(rebuilt, field) == getattr(formula, field), text
        compared_count += 1
    assert compared_count >= 12


def test_renaming_changes_columns_but_not_functions_keywords_or_levels():
    spec = parse_model_spec(
        "y ~ log(log, base = 2) + I(arm == 'arm') + (1 | g)",
        method="ML",
        weights="base",
        residual="ar1(t | g/id)",
        variance_by="arm",
    )

    renamed = spec.rename_columns({"log": "x", "base": "w", "arm": "the arm", "g": "t", "t": "g"})

    assert renamed.to_options() == {
        "formula": 'y ~ log(x, base = 2) + I(`the arm` == "arm") + (1 | t)',
        "method": "ML",
        "weights": "w",
        "residual": "ar1(g | t/id)",
        "variance_by": "the arm",
    }
    assert parse_model_spec(**renamed.to_options()) == renamed
