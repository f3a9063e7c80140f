"""The relation that a sentence states between a quantity and a number, in symbols or in English.

Each phrase is either read or rejected. Wording that resembles a bound or a negation and is not in
the tables is rejected too, so that it never counts as an equality.
"""

import re
import unicodedata
from typing import NoReturn

from lmmcheck.errors import InputError
from lmmcheck.teaching.printed_number import DIGITS_PATTERN, SUFFIX_PATTERN

_NEGATED = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "=": "≠"}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "≠": "≠"}

_SMALLER = "less|fewer|smaller|lower"
_LARGER = "more|greater|larger|higher|bigger"
_COPULA = "is|are|was|were|be|been|being"
_BELOW = rf"(?:{_SMALLER}) than|below|under|beneath"
_ABOVE = rf"(?:{_LARGER}) than|above|over|exceed(?:s|ed|ing)?|in excess of"
_NEGATION = r"(?:\b(?:not|never|cannot)|n't)"
_APPROXIMATION_WORDS = (
    r"about|approximately|approx\.|around|roughly|nearly|almost|circa|ca\.|close to"
)
# The first that matches is read, so longer phrases come first.
_PHRASES_BEFORE = [
    (re.compile(rf"\b(?:{pattern}) $"), relation)
    for pattern, relation in [
        (rf"(?:equal to|at) or (?:{_BELOW})|(?:{_SMALLER})(?: than)? or equal(?: to)?", "<="),
        (rf"(?:equal to|at) or (?:{_ABOVE})|(?:{_LARGER})(?: than)? or equal(?: to)?", ">="),
        (r"at (?:the )?(?:very )?most", "<="),
        (r"at (?:the )?(?:very )?least", ">="),
        (_BELOW, "<"),
        (_ABOVE, ">"),
        (r"unequal to", "≠"),
        (r"equals?|equal to|exactly", "="),
        (_APPROXIMATION_WORDS, "≈"),
    ]
]
_ADJACENT_NEGATION = re.compile(rf"(?:{_NEGATION}(?: be)?|\bno) $")
_ANY_NEGATION = re.compile(
    rf"{_NEGATION}\b|\b(?:no|none|nothing|neither|nor|without|fail(?:s|ed)?|hardly|rarely|seldom)\b"
)
_DENIAL = re.compile(rf"(?:{_NEGATION} (?:true|the case)|\b(?:false|untrue)) that\b[^.;]*$")
_CLAUSE_START = re.compile(
    r"[.,;:!?] |[|—]| [(\[]|\b(?:and|but|with|because|since|so|while|whereas|although|though)\b"
)
# "Over" and "under" are also prepositions: "averaged over 18 subjects", "under 3 conditions".
_BEFORE_A_BOUND = re.compile(
    rf"(?:\b(?:{_COPULA}|well|far|not|never|stays?|stayed|remains?|remained|p|"
    r"p[ -]values?|ha(?:s|ve|d)|explain(?:s|ed)?|account(?:s|ed)? for)|n't) $"
)
# "Just below" also claims closeness, "the table below" is no bound, and "0.2 less than" subtracts.
_BEFORE_AMBIGUOUS_BOUND = re.compile(
    r"\b(?:just|slightly|little|bit|barely|marginally|narrowly|significantly|times|or|"
    r"shown|seen?|table|figure|given|noted|described|output|[0-9]*\.[0-9]+) $"
)
_UNREADABLE_BEFORE = re.compile(
    r"\b(?:than|(?<!add )(?<!adds )(?<!sum )(?<!sums )up to|within|beyond|outside|past|except|"
    r"anything but|(?:short|shy|upwards?|north|south) of|a (?:max|min)imum of|at (?:best|worst)|"
    r"at (?:a )?(?:max|min)imum|(?:bounded|capped|limited)(?: above| below)? (?:by|at|to)|"
    r"(?:differ(?:s|ed|ent)?|far|distinct|away)(?: \w+ly)? from|(?:sur)?pass(?:es|ed|ing)|"
    r"tops|instead of|(?:max|min)(?:imally|\.)|nowhere near|unlike|(?:less|more|fewer) then|"
    r"no longer|(?:non-?|in)?significant(?: \w+)? at(?: the| an?)?(?: \S+ =| level| level of)?) $"
)
# Bounds in German, Dutch, French, Spanish, Portuguese and Italian are not read.
_NON_ENGLISH_BOUND = re.compile(
    r"\b(?:(?:kleiner|größer|grösser|weniger|mehr|höher|niedriger|geringer) als|unter|über|"
    r"höchstens|mindestens|ungleich|(?:kleiner|groter|minder|meer|hoger|lager) dan|"
    r"(?:inf|sup)[ée]rie?[ou]r(?:e?s?|i) [àa]|(?:moins|plus) (?:de|que)|au (?:moins|plus)|"
    r"(?:me?nor|ma[yi]or|menos|más|mais)(?:es)? (?:do que|que|de|a)|por (?:debajo|encima) de|"
    r"(?:al|pelo) menos|(?:minore|maggiore|meno|più) di|almeno) $"
)
# The comment may name the quantity or the threshold: "p is below the usual level of .05".
_DISTANT_BOUND = re.compile(
    rf"(?:\b(?:than|(?<!\bthe )(?:below|above)|exceed(?:s|ed|ing)?|at (?:least|most)|"
    rf"(?:{_COPULA}) (?:over|under|within)) |(?<![-=])[<>≠]=? ?)"
    rf"(?:(?!(?:{_COPULA}|has|have|had|gives?|gave|by|at)\b)[^\s0-9=]++ ?){{1,5}}(?:= ?)?$"
)
# "Less than ±2" bounds the absolute value, which the comment may or may not take.
_BOUND_ON_SIZE = re.compile(rf"(?:[<>]=?|\b(?:{_BELOW}|{_ABOVE}|at (?:least|most))) ?± ?$")
_BETWEEN = re.compile(rf"\bbetween (?:[-−–+]?{DIGITS_PATTERN}{SUFFIX_PATTERN}(?: \w+)? and )?$")
_SYMBOL_BEFORE = re.compile(
    r"(?P<left>.*?) ?(?P<symbol><<|>>|[<>]=?|≠) ?(?P<bracket>[(\[{]?)\+?", re.DOTALL
)
# The digits of R^2, tau_0 and p1 belong to a name.
_ENDS_IN_NUMBER = re.compile(
    rf"(?P<equals>= ?[-−]?)?(?<![A-Za-zΑ-ω0-9^_~.,]){DIGITS_PATTERN}{SUFFIX_PATTERN}$"
)
_NEUTRAL_SYMBOLS = "=+±×⋅∗÷|→⇒≡−"
_APPROXIMATION_SYMBOLS = ("≈", "~", "∼", "≃", "≅")

_SYMBOL_AFTER = re.compile(r" ?(?P<symbol>[<>]=?|≠)(?![<>=]| ?[-−–+(]?[.,]?[0-9])(?P<right>.*)")
_WORDS_AFTER = re.compile(
    rf"(?P<unit>(?: [^\W0-9]+){{0,3}}?),? \(?(?P<phrase>(?P<conjunction>or|and|at) (?:even |the )?"
    rf"(?:(?P<smaller>{_SMALLER}|below|under|(?<!and )most)|"
    rf"(?P<larger>{_LARGER}|above|over|up(?:wards?)?|least)|"
    r"better|worse|best|worst|beyond|longer|shorter|older|younger|(?:max|min)(?:imum)?))\b"
    r"(?P<end> ?(?:[.,;:!?)|]|$))?(?P<operand> (?:than|[0-9]))?"
)
_UNREADABLE_AFTER = re.compile(
    r",? \(?(?:if not \w+|(?:max|min)(?:imum)?|tops|plus|(?:below|under) zero) ?(?:[.,;)|]|$)"
)
_PLUS_AFTER = re.compile(r"\+(?: [^\W0-9]|[.,;:)]| ?$| \|)")


def read_relation(number: str, before: str, after: str, *, is_interval_limit: bool) -> str:
    """Return the relation of the quantity to `number`: =, ≈, ≠, <, <=, > or >=.

    Parameters
    ----------
    number : str
        The number with its sign, for error messages.
    before, after : str
        The rendered text on each side, without delimiters.
    is_interval_limit : bool
        Whether the quantity is an end of an interval, so that "between" states its value.
    """
    before, after = before.lower(), after.lower()
    if denial := _DENIAL.search(before):
        _reject_wording(denial[0], number)
    if wording := _NON_ENGLISH_BOUND.search(before) or _BOUND_ON_SIZE.search(before):
        _reject_wording(wording[0], number)
    if not is_interval_limit and _BETWEEN.search(before):
        raise InputError(
            f"After 'between', {number} may be a bound on the quantity or its value. Write "
            "'above ... and below ...' for bounds, or 'from ... to ...' for values."
        )
    leading = _read_symbol_before(number, before) or _read_words_before(number, before)
    trailing = _read_symbol_after(number, before, after) or _read_words_after(number, after)
    if trailing and leading != "=":
        _reject_wording(f"{before[-20:]}{number}{after[:20]}", number)
    if trailing:
        _reject_negation(_get_clause(before), number)
    return trailing or leading


def _reject_wording(wording: str, number: str) -> NoReturn:
    raise InputError(
        f"{wording.strip()!r} may or may not make {number} a bound or negate it. Put =, ≠, <, ≤, > "
        f"or ≥ between the quantity's name and the number, or put a value in brackets: ({number})."
    )


def _get_clause(before: str) -> str:
    return _CLAUSE_START.split(before)[-1]


def _reject_negation(text: str, number: str) -> None:
    if negation := _ANY_NEGATION.search(text):
        _reject_wording(text[text.rfind(" ", 0, negation.start() + 1) + 1 :], number)


def _apply_negation(relation: str, left: str, number: str) -> str:
    """`left` is the text before the relation. Only an adjacent negation has a certain scope."""
    clause = _get_clause(left)
    if (negation := _ADJACENT_NEGATION.search(clause)) and relation in _NEGATED:
        relation, clause = _NEGATED[relation], clause[: negation.start()]
    if relation in ("=", "≈"):  # "Without covariates the SD equals 0.4" negates nothing.
        clause = " ".join(clause.split()[-2:])
    _reject_negation(clause, number)
    return relation


def _read_symbol_before(number: str, before: str) -> str | None:
    if unknown := re.search(r"(?:\\[a-z]+|=>|\\not ?[<>]=?)(?= ?$)", before):
        _reject_wording(unknown[0], number)
    if not (match := _SYMBOL_BEFORE.fullmatch(before)):
        last = before.rstrip()[-1:]
        if last in _APPROXIMATION_SYMBOLS:
            if before.rstrip()[:-1].rstrip().endswith(("<", ">")):
                _reject_wording(before[-4:], number)
            return "≈"
        if last and unicodedata.category(last) == "Sm" and last not in _NEUTRAL_SYMBOLS:
            _reject_wording(last, number)
        return None
    if operand := _ENDS_IN_NUMBER.search(match["left"]):
        # In 0.35 < 0.60 both are values, but not in "model 2 < 0.60" or "p = 0.03 < 0.05".
        if not match["bracket"] and (operand["equals"] or operand[0].isdigit()):
            _reject_wording(before[operand.start() :], number)
        return "="
    symbol = match["symbol"].replace("<<", "<").replace(">>", ">")
    return _apply_negation(symbol, match["left"] + " ", number)


def _read_words_before(number: str, before: str) -> str:
    before = re.sub(r"(?<= )(?:\+|± ?)$", "", before)
    # Neither a colon nor a bracket ends a phrase that needs an operand.
    before = re.sub(r"\b(than|at least|at most|exceeds?):? [(\[]?$", r"\1 ", before)
    clause = _get_clause(before)
    for pattern, relation in _PHRASES_BEFORE:
        if not (match := pattern.search(before)):
            continue
        left = before[: match.start()]
        if relation in ("=", "≈"):  # as in "less than about 0.5"
            affirmed = _ADJACENT_NEGATION.sub("", left)
            is_ambiguous = _read_words_before(number, affirmed) not in ("=", "≈")
            is_ambiguous |= left.rstrip().endswith(("<", ">", "<=", ">="))
        else:
            is_preposition = match[0] in ("over ", "under ") and not _BEFORE_A_BOUND.search(left)
            is_ambiguous = is_preposition or _BEFORE_AMBIGUOUS_BOUND.search(left) is not None
        if is_ambiguous:
            _reject_wording(" ".join([*left.split()[-2:], match[0]]), number)
        return _apply_negation(relation, left, number)
    if wording := _UNREADABLE_BEFORE.search(before) or _DISTANT_BOUND.search(clause):
        _reject_wording(wording[0], number)
    if clause.rstrip().endswith("="):
        return "="
    # "Is not 0.4" is about the quantity. In "0.5, not 0.4" the comment may name either.
    if re.search(rf"\b(?:{_COPULA})(?: not|n't) $", clause):
        return _apply_negation("=", before, number)
    if re.search(
        rf"{_NEGATION}(?: (?!(?:{_COPULA}|of|at)\b)\S+){{0,3}} $|{_NEGATION} be $", clause
    ):
        _reject_negation(clause, number)
    return "="


def _read_symbol_after(number: str, before: str, after: str) -> str | None:
    """In .01 < p < .05 the first number is a lower bound. In SE = 0.3 < SD it is a value."""
    match = _SYMBOL_AFTER.match(after)
    if not match or before.rstrip().endswith(("=", "≈")):
        return None
    if re.match(r"[^=]{1,20}= ?[-−]?[.0-9]", re.sub("[<>]=", "<", match["right"])):
        _reject_wording(after[:20], number)
    is_chain = re.match(r"[^<>,;]{1,30}[<>]", match["right"])
    if not is_chain and _get_clause(before).strip(" ("):
        _reject_wording(after[:20], number)
    return _MIRRORED[match["symbol"]]


def _read_words_after(number: str, after: str) -> str | None:
    if wording := _UNREADABLE_AFTER.match(after):
        _reject_wording(wording[0].strip(".,;()|"), number)
    if _PLUS_AFTER.match(after):
        return ">="
    if not (match := _WORDS_AFTER.match(after)):
        return None
    ends_clause = match["end"] is not None
    # "0.4 and more pupils ..." starts another clause, and "0.4 at most sites" is no bound.
    if not ends_clause and match["conjunction"] != "or" and (match["unit"] or match["operand"]):
        return None
    is_certain = ends_clause or (
        match["conjunction"] == "or" and not match["unit"] and not match["operand"]
    )
    if not is_certain or not (match["smaller"] or match["larger"]) or match["unit"].count(" ") > 1:
        _reject_wording(match["phrase"], number)
    return "<=" if match["smaller"] else ">="
