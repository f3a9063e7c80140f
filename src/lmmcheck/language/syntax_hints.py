"""Hints for syntax carried over from R, Python or a word processor."""

import re
import unicodedata
from collections.abc import Collection

from lmmcheck.errors import suggest_name

# Typographic characters and their ASCII forms. NFKC normalisation covers full-width ones.
_ASCII_EQUIVALENTS = {
    **dict.fromkeys("−–—‐‑‒", "-"),
    **dict.fromkeys("‘’‚“”„´", "'"),
    **dict.fromkeys("×∗·⋅", "*"),
    **dict.fromkeys("∼˜", "~"),
    **dict.fromkeys("¦∣│", "|"),
    "÷": "/",
    "≤": "<=",
    "≥": ">=",
    "≠": "!=",
    "²": "^2",
    "³": "^3",
}
_MEMBERSHIP_HINT = "Test each value, as in x == 1 or x == 2."
_NLME_HINT = (
    "Write a random term in the formula, as in y ~ x + (1 | g), and give the rest as options."
)
# Patterns are searched in the text, with ‸ inserted at the position of the error.
_SYNTAX_HINTS = {
    r"‸=(?![=<>])": "To compare, write ==.",
    r"‸=[<>]": "Write <= or >=.",
    r"‸['\"`]": "Close the quotation.",
    r"‸\$": "Write the column's name alone.",
    r"‸\[": "There is no indexing. Use round brackets to group, and name what you want.",
    r"&‸&": "Write & or 'and'.",
    r"/‸/": "For whole-number division, write %/%.",
    r"‸%": "Write a share as 0.05, and a remainder as x %% 2.",
    r"‸if\b|\bif\b.*‸": "Write ifelse(test, yes, no).",
    r"‸in\b": _MEMBERSHIP_HINT,
    r"‸#": "Put a comment outside the quotes.",
    r"\(1\s*‸(,|[lI]\b)": "A random term has a bar, as in (1 | g).",
    r"\d‸,\d": "Write a number without commas, as in 0.5 or 10000.",
    r"‸,\s*(random|data|groups|re_formula)\b": _NLME_HINT,
    r"\)‸\d": "Put a coefficient's name in quotes, as in 'factor(x)2'.",
    r"(?<![\w.])[\d.]+\s*‸[^\W_\d]|\d\s*‸\(": (
        "To multiply, write *. Put a name that starts with a digit in `backticks`."
    ),
}
_STRUCTURE_HINT = "Give a structure apart from the formula, as in residual = 'ar1(t | id)'."
# Keyed by a function that must be defined in the current context for the hints to apply.
_FUNCTION_HINTS = {
    "factor": {
        "C as.character ordered": "Write factor(x).",
        "as.numeric as.integer float int": "Remove it if the column holds numbers, or recode it.",
        "ln": "Write log(x).",
        "pow power": "Write x^2, and in a formula I(x^2).",
        "plogis expit invlogit": "Write logistic(x).",
        "qlogis": "Write logit(x).",
        "where if if_else": "Write ifelse(test, yes, no).",
        "%in%": _MEMBERSHIP_HINT,
        ":": "For a product, write *.",
        "~": "This is arithmetic and not a formula. Write it like 10 + 0.5 * x.",
    },
    "scale": {
        "poly": "Write the powers out, as in x + I(x^2).",
        "s bs ns cr rcs": "There are no splines. Add their basis to the data as columns.",
        "relevel": "Give the order of the levels with the data. The first is the reference.",
        "Error": "Write a random term, as in (1 | id).",
        "ar1 car1 cs un us corAR1 corCompSymm": _STRUCTURE_HINT,
        "diag": "For uncorrelated effects, write (1 + t || id).",
        "cbind": "A model has one Gaussian response. Name one column.",
    },
    "normal": {
        "rnorm N randn gauss": "Write normal(mean, sd), without the number of draws.",
        "runif U rand": "Write uniform(low, high), without the number of draws.",
        "rbinom": "Write bernoulli(p) or binomial(size, p), without the number of draws.",
        "rpois": "Write poisson(mean), without the number of draws.",
        "sample choice randint": "Write integers(low, high), or deal levels with 'per'.",
        "mean ave": "Write average(x, id) for the mean of each unit.",
        "lag shift": "Write previous(x, id).",
    },
    "coef": {
        "fixef params estimate": "Write coef(fit, name).",
        "ranef": "Write blup(fit, group, level).",
        "VarCorr": "Write variance(fit, group) or sd(fit, group).",
        "pvalue pval p_value p.value": "Write p(fit, name).",
        "confint ci": "Write lower(fit, name) or upper(fit, name).",
        "nobs nrow n": "Write rows(fit).",
        "anova": "Write lrt(a, b) or lrt_p(a, b).",
        "pchisq pf pt pnorm": "Write chisq_p(), f_p(), t_p() or z_p(), which give p values.",
        "qchisq qt qnorm": "Write chisq_quantile(), t_quantile() or z_quantile().",
    },
}


def get_character_hint(text: str) -> str | None:
    """Return the hint for the first character that is a lookalike of an ASCII operator."""
    for character in text:
        equivalent = _ASCII_EQUIVALENTS.get(character) or unicodedata.normalize("NFKC", character)
        if character in _ASCII_EQUIVALENTS or (
            equivalent != character and equivalent in "()|~+-*/,:=<>"
        ):
            return f"Type {equivalent} for the {character} that a document shows."
    return None


def get_syntax_hint(before: str, after: str) -> str | None:
    """Return the hint for a syntax error between `before` and `after`."""
    marked = f"{before[-40:]}‸{after[:40]}"
    hints = (hint for pattern, hint in _SYNTAX_HINTS.items() if re.search(pattern, marked))
    return get_character_hint(after[:1]) or next(hints, None)


def get_function_hint(name: str, valid_names: Collection[str]) -> str:
    unqualified_name = re.sub(r"^(?:np|numpy|math|stats|rng|random)\.(?:random\.)?", "", name)
    for marker, hints_by_names in reversed(_FUNCTION_HINTS.items()):
        for names, hint in hints_by_names.items():
            if marker in valid_names and unqualified_name in names.split():
                return hint
    return (
        suggest_name(unqualified_name, valid_names)
        if unqualified_name.replace(".", "_").isidentifier()
        else "Rewrite it."
    )
