"""Any text gives a result or an InputError, and none runs code.

LMMCHECK_EXAMPLES=100 tries a hundred times as many texts.
"""

import importlib
import os
import re
import subprocess
import sys
from contextlib import contextmanager, suppress

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import lmmcheck
from lmmcheck.generation import DRAW_FAMILIES
from lmmcheck.model import BUILTIN_FUNCTIONS
from lmmcheck.size_limits import MAX_EXPRESSION_DEPTH
from lmmcheck.teaching import DISTRIBUTION_FUNCTIONS, QUANTITIES, TAIL_FUNCTIONS

# Every valid text below has this name in it, so it appears in any code that Python is made to run.
CANARY = "canary"
DATA = f"y,{CANARY},t,arm,id\n" + "".join(
    f"{row * 7 % 11 + row // 3 * 2},{row * 5 % 7 + 1},{row % 3},{'ab'[row // 3 % 2]},{row // 3}\n"
    for row in range(18)
)
FORMULAS = [
    "y ~ arm * t + log(canary) + (1 | id)",
    "y ~ 0 + factor(t) + scale(canary) + offset(t) + (1 + t || arm / id)",
    "I(y / 2) ~ (t + arm + center(canary, id))^2 - t:arm",
]
CONTRASTS = ["mean(arm='b', t=1) - mean(arm='a', canary=2) / 2", "3 * slope(canary, arm='a')"]
STUDY = """seed = 1
alpha = [0.05, 0.1]
[parameters]
canary = [0.5]
n = 6
[design]
id = { units = "n" }
arm = { levels = ["a", "b"], per = "id" }
t = { levels = "seq(0, 2)" }
x = { value = "normal(0, 1)", fixed = true }
[truth]
response = "y"
mean = "canary * t + x"
cells = { by = ["arm"], means = [1, 2] }
random."1 + t | id" = { sd = [1, 0.5], correlation = 0.3, distribution = "normal" }
residual = { variance = 1, structure = "ar1(t | id)", correlation = 0.4 }
[missing]
probability = 0
dropout = "t | id"
[derived]
change = "y - first(y, id)"
[methods]
m = { formula = "y ~ arm + t + (1 | id)", backend = "lmmcheck", where = "t >= 0" }
[contrasts]
gap = "mean(arm='b') - mean(arm='a')"
both = ["slope(t)", "mean(t=1)"]
share = { contrast = "icc(id)", truth = 0.3 }
"""
CLAIMS = """false_alarm = 0.01
[figures]
canary = "1.5"
[studies]
s = "other.toml"
[data]
d = "data.csv"
e = { from = "d", without_rows = [4], where = "t < 9", columns.z = "y / 2", factors.arm = ["b"] }
[fits]
m = { data = "d", formula = "y ~ t + (1 | id)", backend = "lmmcheck" }
o = { from = "m", formula = "y ~ t", method = "ML" }
[[claims]]
id = "a"
statement = "b"
checks = [
    { printed = "0.46", value = "coef(m, t) * canary", margin = 0.1 },
    { holds = "mean(values(e, z)) > x", for_all.x = { min = 0, max = 2, step = 1 }, when = "x>0" },
    { printed = "< 5%", value = "true_se(m, gap) * chisq_p(k, 2)", given = { k = "3.0" } },
]
"""
NOTES = """<!-- lmmcheck setup
data = "data.csv"
fits.m = "y ~ canary + (1 | id)"
-->

| It is $-0{,}46$<!-- lmmcheck: coef(m, canary) --> g, `r 1 + 1` |

```{r}
canary()
```
**70 %**<!-- lmmcheck: { value = "icc(m, id)", margin = 0.01 } -->,
p < 1.2e-3<!-- lmmcheck: p(m, 1) -->
"""
CODE = [
    *("__import__('canary')", "exec('canary')", "system('canary')", "canary.__class__"),
    *("py:canary:fit", "cmd:canary", "{canary}", "lambda: canary", "`canary()`"),
]
NUMBERS = ["0", "1", "2", "-1", "0.5", "1e-320", "1e308", "1e999", "1e18", "9" * 30, "nan", "inf"]
NAMES = [
    *"ytxmodesk",
    "canary",
    "arm",
    "id",
    "gap",
    "both",
    "share",
    "residual",
    "'a'",
    "''",
    "TRUE",
]
OPERATORS = [*"+-*/^:|&<>~", "==", "!=", "||", "%%", "%/%", "%in%", " and "]
PUNCTUATION = [
    *"()[]{},=.'\"`\\#%$\n\0 −“\u202f²٣\ud7ff",
    "true",
    "[]",
    "{}",
    "2020-01-01",
    "<!--",
    "-->",
]
MODEL_FUNCTIONS = [
    *filter(str.isidentifier, BUILTIN_FUNCTIONS),
    "scale",
    "center",
    "mean",
    "sd",
    "offset",
]
STUDY_FUNCTIONS = [
    *MODEL_FUNCTIONS,
    *DRAW_FAMILIES,
    "average",
    "first",
    "previous",
    "seq",
    "slope",
    "icc",
]
CLAIM_FUNCTIONS = [*sorted(QUANTITIES), *TAIL_FUNCTIONS, *DISTRIBUTION_FUNCTIONS, *MODEL_FUNCTIONS]


def expression_texts(functions):
    def extend_expression(parts):
        keywords = st.sampled_from(["", "", "", "", "t = ", "arm = ", "same = ", "unit = "])
        arguments = st.lists(st.builds("{}{}".format, keywords, parts), max_size=3).map(", ".join)
        return st.one_of(
            st.builds("{}({})".format, st.sampled_from([*functions, "-", "!"]), arguments),
            st.builds("({}{}{})".format, parts, st.sampled_from(OPERATORS), parts),
        )

    return st.recursive(st.sampled_from([*NAMES, *NUMBERS]), extend_expression, max_leaves=6)


@st.composite
def mutated_texts(draw, valid_texts, functions):
    """A valid text with one or two tokens replaced, mostly by a token of the same kind."""
    text = draw(st.sampled_from(valid_texts))
    words = st.sampled_from(re.findall(r"\w+", text))
    tokens = st.sampled_from(["", *PUNCTUATION, *OPERATORS, *CODE]) | words | st.text(max_size=3)
    valid_expressions = expression_texts(functions)
    mutations = [
        (r"(?<![\w.])[0-9.]+", st.sampled_from(NUMBERS)),
        (r"(?<![\w.])[0-9.]+", valid_expressions.map('"{}"'.format)),
        (r'(?<== )"[^"]*"', (valid_expressions | st.sampled_from(CODE)).map('"{}"'.format)),
        (
            r'(?<== )("[^"]*"|\[[^]]*\]|\{[^}]*\}|[0-9.]+)',
            st.sampled_from([*NUMBERS, *PUNCTUATION]),
        ),
        (r"\w+(?=\()", st.sampled_from(functions)),
        (r"\w+\([^()]*\)|\b\w+\b(?! =|\(|\])", valid_expressions),
        (r"(?m)^.*\n", st.just("")),
        (r"\w+|\W", tokens),
    ]
    for pattern, replacements in draw(st.lists(st.sampled_from(mutations), min_size=1, max_size=2)):
        if spans := [match.span() for match in re.finditer(pattern, text)]:
            start, end = draw(st.sampled_from(spans))
            text = text[:start] + draw(replacements) + text[end:]
    return text


def input_texts(valid_texts, functions):
    token_sequences = st.lists(
        st.sampled_from([*NAMES, *NUMBERS, *OPERATORS, *PUNCTUATION, *CODE])
    ).map("".join)
    raw, mutants = st.text() | token_sequences, mutated_texts(valid_texts, functions)
    return st.sampled_from([raw, mutants, mutants, mutants, mutants]).flatmap(
        lambda strategy: strategy
    )


def build_settings(count):
    return settings(
        max_examples=count * int(os.environ.get("LMMCHECK_EXAMPLES", "1")),
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


class ExecutionMonitor:
    """Python reports each compilation, import and new process to an audit hook."""

    def __init__(self):
        self.events = None
        sys.addaudithook(self.record_event)

    def record_event(self, event, arguments):
        if self.events is None:
            return
        process_events = (
            "subprocess.",
            "os.system",
            "os.exec",
            "os.fork",
            "os.posix_spawn",
            "os.spawn",
        )
        if event.startswith(process_events) or (
            event in ("compile", "import") and CANARY in str(arguments[0])
        ):
            self.events.append(event)

    def find_spec(self, name, *_):
        """importlib.import_module raises no audit event, but it does ask the finders."""
        self.record_event("import", [name])

    @contextmanager
    def assert_no_execution(self):
        self.events = events = []
        sys.meta_path.insert(0, self)
        try:
            yield
        finally:
            sys.meta_path.remove(self)
            self.events = None
        assert not events, "Code was executed."

    def has_result(self, call, *arguments, **options):
        """Return whether `call` succeeds. The only other outcome is a one-line InputError."""
        with self.assert_no_execution():
            try:
                result = call(*arguments, **options)
            except lmmcheck.InputError as error:
                assert re.fullmatch(r"[^\n]+[.?]", str(error))  # noqa: PT017
                return False
            assert str(result)
            assert result.to_dict()
            return True


@pytest.fixture(scope="module")
def monitor(tmp_path_factory):
    """The working directory has the files that the texts refer to."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("texts"))
        write_file("data.csv", DATA)
        write_file("other.toml", STUDY.replace(CANARY, "b"))
        for call, text in READERS.values():  # Libraries start subprocesses on first use.
            call(text).to_dict()
        yield ExecutionMonitor()


def write_file(name, text):
    with open(name, "w", encoding="utf-8") as file:
        file.write(text)
    return name


def run_fit(formula, **options):
    return lmmcheck.fit(formula, "data.csv", **options)


def run_contrast(text):
    return run_fit("y ~ arm * t + log(canary)", contrasts=[text])


def run_study(text):
    return lmmcheck.simulate(write_file("any.toml", text), replicates=2, jobs=1)


def run_study_expression(text):
    return run_study(STUDY.replace('"canary * t + x"', f"'''{text} '''"))


def run_claims(text):
    return lmmcheck.claims(write_file("any.toml", text))


def run_quantity(text):
    return run_claims(CLAIMS.replace('"coef(m, t) * canary"', f"'''{text} '''"))


def run_notes(text):
    return lmmcheck.claims(write_file("any.md", text))


READERS = {
    "formula": (run_fit, FORMULAS[0]),
    "contrast": (run_contrast, CONTRASTS[0]),
    "expression": (run_study_expression, "canary * t"),
    "study": (run_study, STUDY),
    "quantity": (run_quantity, "canary * sigma(m)"),
    "claims": (run_claims, CLAIMS),
    "notes": (run_notes, NOTES),
}


@pytest.mark.parametrize(
    "run",
    [
        lambda: eval("canary + 1", {"canary": 1}),
        lambda: importlib.import_module("canary"),
        lambda: subprocess.run([sys.executable, "-Sc", ""], check=True),
    ],
)
def test_monitor_detects_code_execution(monitor, run):
    with (
        pytest.raises(AssertionError, match="Code was executed"),
        monitor.assert_no_execution(),
        suppress(ImportError),
    ):
        run()


@pytest.mark.parametrize("reader", READERS)
def test_a_valid_text_gives_a_result_without_being_run(monitor, reader):
    assert monitor.has_result(*READERS[reader])


@pytest.mark.parametrize("code", CODE)
def test_code_is_rejected_in_every_position(monitor, code):
    method = f'{{ formula = "y ~ t", backend = "{code}" }}'
    for call, text in [
        (run_fit, f"y ~ I({code})"),
        (run_contrast, f"mean(t = {code})"),
        (run_study_expression, code),
        (run_quantity, code),
        (run_study, STUDY.replace('"lmmcheck"', f'"{code}"')),
        (run_study, f'generate = "{code}"\n{STUDY}'),
        (run_claims, CLAIMS.replace('"lmmcheck"', f'"{code}"')),
        (
            run_claims,
            CLAIMS.replace(
                '"other.toml"',
                f'{{ from = "other.toml", methods.m = {method} }}',
            ),
        ),
        (run_notes, NOTES.replace("coef(m, canary)", code)),
    ]:
        assert not monitor.has_result(call, text)


@pytest.mark.parametrize("reader", ["formula", "expression", "quantity"])
def test_expression_of_maximum_depth_is_evaluated(monitor, reader):
    total = "+".join(["canary", *["1"] * (MAX_EXPRESSION_DEPTH - 2)])

    assert monitor.has_result(
        READERS[reader][0], f"y ~ I({total})" if reader == "formula" else total
    )


@build_settings(40)
@given(input_texts(FORMULAS, MODEL_FUNCTIONS))
def test_any_formula_gives_a_fit_or_an_error(monitor, text):
    monitor.has_result(run_fit, text)


@build_settings(20)
@given(input_texts(["ar1(t | id)", "un(t | arm:id)", "cs(1 | id)"], [*MODEL_FUNCTIONS, "car1"]))
def test_any_residual_structure_gives_a_fit_or_an_error(monitor, text):
    monitor.has_result(run_fit, "y ~ canary", residual=text)


@build_settings(40)
@given(input_texts(CONTRASTS, [*MODEL_FUNCTIONS, "slope"]))
@example("mean(t=1e308)")
def test_any_contrast_gives_an_estimate_or_an_error(monitor, text):
    monitor.has_result(run_contrast, text)


@build_settings(30)
@given(
    expression_texts(STUDY_FUNCTIONS)
    | input_texts(["canary * exp(t) + (arm == 'a')"], STUDY_FUNCTIONS)
)
def test_any_expression_gives_a_value_or_an_error(monitor, text):
    monitor.has_result(run_study_expression, text)


@build_settings(40)
@given(input_texts([STUDY], STUDY_FUNCTIONS))
@example("a" + ".a" * 50_000 + " = 1")
@example("a = " + "9" * 5_000)
@example(STUDY.replace('"normal"', '"lognormal(1e-320)"'))
@example("parameters.a = " + "[" * 400 + "]" * 400)
def test_any_study_file_gives_a_result_or_an_error(monitor, text):
    monitor.has_result(run_study, text)


@build_settings(30)
@given(
    expression_texts(CLAIM_FUNCTIONS)
    | input_texts(
        ["V(m, 1, 2) / blup(m, id, 1)", "lrt_p(o, m) + f_p(canary, 1, 2)"], CLAIM_FUNCTIONS
    )
)
@example("f_p(canary, 1e-320, 2)")
@example("f_p(2, 1e308, 0.5) + f_p(coef(m), 1e308, 0.5)")
@example("chisq_p(1e-320, 1e-999)")
def test_any_quantity_gives_a_verdict_or_an_error(monitor, text):
    monitor.has_result(run_quantity, text)


@build_settings(40)
@given(input_texts([CLAIMS], CLAIM_FUNCTIONS))
@example(CLAIMS.replace("[4]", "[1e308]"))
@example('use = "a\\nb"')
def test_any_claim_file_gives_verdicts_or_an_error(monitor, text):
    monitor.has_result(run_claims, text)


@build_settings(40)
@given(input_texts([NOTES], CLAIM_FUNCTIONS))
def test_any_notes_give_verdicts_or_an_error(monitor, text):
    monitor.has_result(run_notes, text)
