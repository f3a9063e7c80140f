"""Words of direction beside a number, as in "falls by 0.4", and the quantities that have a sign.

A sentence gives the size of a change and says its direction in words, while a coefficient holds
both. Other quantities, such as a difference of deviances, do not show which way they point.
"""

import re
from dataclasses import dataclass

from lmmcheck.language import Call, Node
from lmmcheck.teaching.claim_files.schema import CheckEntry

_SIGNED_QUANTITIES = {"coef", "lower", "upper", "blup", "residual", "true_value", "bias"}

_DECREASE_NOUN = r"(?:decrease|decline|drop|fall|loss|reduction|decrement|deficit|penalty)"
_INCREASE_NOUN = r"(?:increase|rise|gain|growth|increment|excess)"
_DECREASE_VERB = (
    r"(?:(?:decreas|declin|reduc|los|subtract)(?:es?|ed|ing|s)?|fall(?:s|en|ing)?|fell|lost|"
    r"drop(?:s|ped|ping)?|(?:lower|shorten|diminish|slow)(?:e?s|ed|ing)|shr[iau]nk(?:s|ing)?|"
    r"s[iau]nks?|cuts?|down)"
)
_INCREASE_VERB = (
    r"(?:(?:increas|rais|ris)(?:e[sdn]?|ing)|rose|gr[eo]w(?:s|n|ing)?|"
    r"(?:gain|add|climb)(?:s|ed|ing)?|up)"
)
_SMALLER = r"(?:lower|less|fewer|smaller|shorter|lighter|thinner|cheaper|younger|below|behind)"
_LARGER = r"(?:higher|more|greater|larger|bigger|longer|taller|heavier|older|above|ahead)"
# Whether these mean more or less depends on the response.
_UNORDERED = r"(?:better|worse(?:n\w*)?|improve\w*|faster|slower|earlier|later|trails?|lags?)"
_ANY_DIRECTION = re.compile(
    rf"\b(?:{_DECREASE_VERB}|{_DECREASE_NOUN}|{_SMALLER}|{_UNORDERED})\b", re.IGNORECASE
)
_SENTENCE_END = re.compile(r"[.;!?] |\|")
# The object of the verb, or what the change is in: "reduces *the mean score* by".
_OBJECT = (
    rf"(?:(?!(?:{_INCREASE_VERB}|{_DECREASE_VERB}|change[sd]?|differs?|and|but|or|by|is|are)\b)"
    r"[^\s;:|]+(?<!\.) )"
)
_QUALIFIER = (
    r"(?:(?:about|approximately|around|roughly|nearly|almost|only|just|exactly|some|another|"
    r"a further|an? (?:average|estimated|extra|additional)(?: of)?|on average|at (?:least|most)|"
    r"(?:no )?(?:more|less) than|over|under|[~≈]|[<>]=?),? ?)*"
)
_UNCERTAINTY = r"(?: ?± ?[0-9.,]+| \([^()]{1,40}\))?"
_WORD = (
    r"(?!(?:and|or|but|is|are|was|has|had|in|for|at|of|to|on|with|the|times|fold|no|not|so|as|if|"
    r"far|yet|by)\b)[^\W0-9][\w/°]*"
)
_COMMON_UNIT = r"(?=\w{1,3}\b|\w+/|mmHg|(?:point|unit|year|month|week|day|hour|minute|second)s?\b)"
_COMPARISON_END = r"(?= ?(?:[.,;:!?()|]|$)| (?:than|in|for|on|at|per|with|when|among|after|and)\b)"


def _compile_leading_phrase(verb: str, noun: str, comparative: str) -> re.Pattern[str]:
    return re.compile(
        rf"\b(?P<words>(?:{verb}|{comparative}),? {_OBJECT}{{0,6}}(?:by|at (?:a|the) rate of)|"
        rf"{noun}s? (?:(?:in|per) {_OBJECT}{{1,4}})?(?:of|is|was)|{verb}(?: at)?),? {_QUALIFIER}$",
        re.IGNORECASE,
    )


def _compile_trailing_phrase(noun: str, comparative: str) -> re.Pattern[str]:
    """Only a unit may precede the word: "0.4 mm lower", but not "0.4 implies lower values"."""
    words = rf"(?:{comparative}|{noun})\b"
    rate = r"(?: (?:per|a|each) \w+)?"
    common_unit = rf"(?:[ -]{_COMMON_UNIT}{_WORD})?{rate}"
    other_unit = rf"(?: {_WORD}){{1,2}}{rate}(?={_UNCERTAINTY} \w+{_COMPARISON_END})"
    return re.compile(
        rf"{_UNCERTAINTY}(?:{common_unit}|{other_unit}){_UNCERTAINTY} (?P<words>{words})"
        r"(?! ?(?:limit|bound|end|quartile|CI\b|[-−=:]|\.?[0-9]))"
    )


_PHRASES = {
    sign: (
        _compile_leading_phrase(verb, noun, adjective),
        _compile_trailing_phrase(noun, adjective),
    )
    for sign, verb, noun, adjective in [
        (-1, _DECREASE_VERB, _DECREASE_NOUN, _SMALLER),
        (1, _INCREASE_VERB, _INCREASE_NOUN, _LARGER),
    ]
}


@dataclass(frozen=True)
class Direction:
    words: str
    sign: int | None  # None if the words may or may not describe the number


@dataclass(frozen=True)
class OrientedCheck:
    check: CheckEntry
    remark: str | None = None  # how the words of direction were read
    is_negated: bool = False


def read_direction(before: str, after: str) -> Direction | None:
    """Return the direction of the change whose size is the number between the two texts."""
    if before.rstrip().endswith("="):
        return None
    directions = [
        Direction(match["words"], sign)
        for sign, (leading, trailing) in _PHRASES.items()
        for match in (leading.search(before), trailing.match(after))
        if match
    ]
    if len({direction.sign for direction in directions}) == 1:
        return directions[0]
    sentence = f"{_SENTENCE_END.split(before)[-1]} {_SENTENCE_END.split(after)[0]}"
    # "Less than" and "below" before the number are a bound, which the relation covers.
    word = _ANY_DIRECTION.search(re.sub(rf"\b{_SMALLER}(?: than)?  ", "", sentence))
    return Direction(word[0], None) if word else None


def orient_check(check: CheckEntry, direction: Direction | None) -> OrientedCheck:
    """Negate the expression of `check` if it is a signed effect and the sentence has a decrease."""
    node = check.nodes[0]
    signs = _collect_effect_signs(node)
    if direction is None or signs == {direction.sign} or not (signs or direction.sign):
        return OrientedCheck(check)
    if signs != {1} or direction.sign is None:
        return OrientedCheck(check, f"The direction in {direction.words!r} is not checked.")
    is_single = isinstance(node, Call) and node.function in _SIGNED_QUANTITIES
    fields = {name: getattr(check, name) for name in check.model_fields_set}
    fields["value"] = f"-{check.value}" if is_single else f"-({check.value})"
    remark = f"{direction.words!r} is read as a minus sign."
    return OrientedCheck(CheckEntry.model_construct(**fields), remark, is_negated=True)


def _collect_effect_signs(node: Node) -> set[int]:
    """Return 1 for each effect that raises `node` and -1 for each that lowers it."""
    if not isinstance(node, Call):
        return set()
    if node.function in _SIGNED_QUANTITIES:
        return {1}
    if node.function not in ("+", "-", "*", "/", "(", "exp", "expm1"):
        return set()
    signs = [_collect_effect_signs(argument) for argument in node.arguments]
    if node.function == "-":
        signs[-1] = {-sign for sign in signs[-1]}
    if node.function in ("*", "/") and (all(signs) or any(map(_is_negation, node.arguments))):
        return {1, -1}
    return set().union(*signs)


def _is_negation(node: Node) -> bool:
    if not isinstance(node, Call):
        return False
    return node.function == "-" or (node.function == "(" and _is_negation(node.arguments[0]))
