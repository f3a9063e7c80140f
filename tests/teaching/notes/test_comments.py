"""Comments in notes, and the numbers before them. "@" represents a comment."""

import json
import re
from decimal import Decimal
from pathlib import Path

import pytest

import lmmcheck
from lmmcheck.cli import main
from lmmcheck.teaching import load_claims

ROOT = Path(__file__).parents[3]
COMMENT = "<!-- lmmcheck: 3 / 7 -->"


@pytest.fixture
def write_notes(tmp_path):
    def write_file(text, name="notes.md"):
        (tmp_path / name).write_bytes(text.replace("@", COMMENT).encode())
        return tmp_path / name

    return write_file


@pytest.mark.parametrize(
    ("text", "low", "high"),
    [
        ("The SE is 0.43@.", 0.425, 0.435),
        ("Der Fehler ist 0,43 @ groß", 0.425, 0.435),
        ("標準誤差は-0.43@です", -0.435, -0.425),
        ("标准误为０．４３。@", 0.425, 0.435),
        ("الخطأ ١٫٢٣٤@", 1.2335, 1.2345),
        ("त्रुटि ०.४३@", 0.425, 0.435),
        ("risk 1·234@", 1.2335, 1.2345),
        ("oran %43@", 0.425, 0.435),
        ("soit 43,0\u00a0%@", 0.4295, 0.4305),
        ("**43**%@", 0.425, 0.435),
        ("p = .43@", 0.425, 0.435),
        ("a slope of −0.43@", -0.435, -0.425),
        ("a slope of &minus;0.43@", -0.435, -0.425),
        ("a slope of –**0.43**@", -0.435, -0.425),
        ("from 0.2–0.43@", 0.425, 0.435),
        ("79.12 - 0.43@ × t", -0.435, -0.425),
        ("- 0.43@ in a list", 0.425, 0.435),
        ("> 0.43@ in a quotation", 0.425, 0.435),
        ("-0.43@", -0.435, -0.425),
        ("| a | b |\n|---|---|\n| 12 | _0.43_@ |", 0.425, 0.435),
        ("<td><b>0.43</b>@</td>", 0.425, 0.435),
        ("[0.43](tables.md#t1)@", 0.425, 0.435),
        ("`0.43`@", 0.425, 0.435),
        ("(SE 0.43)@", 0.425, 0.435),
        ("0.43\n@", 0.425, 0.435),
        (r"$\hat\beta_1 = - 0{,}43$@", -0.435, -0.425),
        (r"\(\sigma^2 \approx \mathbf{0.43}\)@", 0.425, 0.435),
        ("$$\nx = 43\\,\\%\n$$@", 0.425, 0.435),
        (r"$4.3 \times 10^{-5}$@", 4.25e-5, 4.35e-5),
        ("4,3·10⁻⁵@", 4.25e-5, 4.35e-5),
        ("4.3 × 10<sup>−5</sup>@", 4.25e-5, 4.35e-5),
        ("4.3 x 10^-5^@", 4.25e-5, 4.35e-5),
        ("4.3E−05@", 4.25e-5, 4.35e-5),
        ("65,955.4@", 65955.35, 65955.45),
        ("65.955,4@", 65955.35, 65955.45),
        ("65’955@", 65954.5, 65955.5),
        ("65\u202f955@", 65954.5, 65955.5),
        ("1,234,567@", 1234566.5, 1234567.5),
        ("12,34,567@", 1234566.5, 1234567.5),
        ('<!-- lmmcheck setup thousands = " " -->\n\n65 955@', 65954.5, 65955.5),
        ('<!-- lmmcheck setup decimal = "," -->\n\n1.234@', 1233.5, 1234.5),
        ("0,5@ und 1,234@", 1.2335, 1.2345),
        ("0.5@ and 1,234@", 1233.5, 1234.5),
        ("*p* < .001@", "-inf", 0.001),
        (r"$p \le 10^{-5}$@", "-inf", 1e-5),
        ("p &gt; 0,05@", 0.05, "inf"),
        ("**0.35**@ < **0.43**@", 0.425, 0.435),
        ("so -> 0.43@", 0.425, 0.435),
        ("_0.35_ < 0.43@", 0.425, 0.435),
        ("35 % < 43 %@", 0.425, 0.435),
        ("$R^2 > 0{,}4$@", 0.4, "inf"),
        (r"$\tau_0 \ll 0.5$@", "-inf", 0.5),
        ("p1 ≪ 0.5@", "-inf", 0.5),
        (r"$\textminus 0.43$@", -0.435, -0.425),
        ("${-}0.43$@", -0.435, -0.425),
        ("vaut ‒0,43@", -0.435, -0.425),
        ("「0.43」@", 0.425, 0.435),
        ("0.43@, 0.43@ and 0.43@. 5 more", 0.425, 0.435),
        ("0.43`@`{=html}", 0.425, 0.435),
        ("```{=html}\n<td>0.43@</td>\n```", 0.425, 0.435),
        ("[^1]: A footnote\n\n    0.43@", 0.425, 0.435),
        ("Term\n\n:   Meaning\n\n    0.43@", 0.425, 0.435),
        ("!!! note\n\n    0.43@", 0.425, 0.435),
        ("(a) An item\n\n    0.43@", 0.425, 0.435),
        ("<div>\n\n    <b>0.43</b>@\n\n</div>", 0.425, 0.435),
        ("- a stray `\n- 0.43@ and `x`", 0.425, 0.435),
        ("<!-- check: later --> 0.43@", 0.425, 0.435),
    ],
)
def test_number_is_parsed_as_it_is_rendered(write_notes, text, low, high):
    interval = load_claims(write_notes(text)).claims[-1].checks[0].printed.interval

    assert (interval.low, interval.high) == (Decimal(str(low)), Decimal(str(high)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,234@", "decimals or thousands"),
        ("1.234@", "decimals or thousands"),
        ("0.5@ 0,5@ 1.234@", "decimals or thousands"),
        ("in model 3 105@", "one number or two"),
        ("1,2,3@", "not one number"),
        ("(0.2,0.4)@", "not one number"),
        ("lag-1@", "may or may not be its sign"),
        ("a − 0.43@", "may or may not be its sign"),
        ("vaut -\u00a00,43@", "may or may not be its sign"),
        ("moins 0,43@", "may or may not be the sign"),
        ("斜率为负0.43@", "may or may not be the sign"),
        ("0.4@3", "continues after"),
        ("0@,43", "continues after"),
        ("4.3@ × 10⁻¹", "continues after"),
        (r"$4.3$@$\times 10^{-1}$", "continues after"),
        ("0.43<!-- lmcheck: 3 / 7 -->", "is malformed"),
        ("0.43<!-- lmm-check: 3 / 7 -->", "is malformed"),
        ("0.43<!— lmmcheck: 3 / 7 —>", "is malformed"),
        ("0.43<-- lmmcheck: 3 / 7 -->", "is malformed"),
        ("0.43&lt;!-- lmmcheck: 3 / 7 --&gt;", "is malformed"),
        (r"0.43\<!-- lmmcheck: 3 / 7 --\>", "is malformed"),
        ("```r\nx\n\n0.43@", "no closing fence"),
        ("3/7@", "only a part"),
        (r"$\frac{3}{7}$@", "only a part"),
        ("0.43[^1]@", "only a part"),
        ("10⁻⁵@", "only a part"),
        ("S01@", "only a part"),
        ("0.43 kg@", "No number"),
        ("| 0.43 | @ |", "No number"),
        ("`r round(x, 2)`@", "inline code"),
        ("0.43<!-- lmmcheck 3 / 7 -->", "is malformed"),
        ("0.43<!-- lmmcheck: 3 / 7", "is malformed"),
        ("0.43<!-- lmmcheck: 0.43 -->", "must compute a number"),
        ("0.43<!-- lmmcheck: sigma(fit) -->", "needs a fit"),
        ("0.43<!-- lmmcheck: { valeu = '1 / 2' } -->", "Did you mean 'value'"),
        ("<!-- lmmcheck setup --><!-- lmmcheck setup -->", "second setup"),
    ],
)
def test_ambiguous_number_raises_with_its_line(write_notes, text, message):
    with pytest.raises(lmmcheck.InputError, match=message) as error_info:
        lmmcheck.claims(write_notes(f"# Title\n\n{text}\n"))

    assert "notes.md: line 3: " in str(error_info.value)
    assert "\n" not in str(error_info.value)


@pytest.mark.parametrize("name", ["notes.md", "notes.qmd", "notes.Rmd"])
def test_a_failure_gives_file_line_printed_and_true_value(write_notes, capsys, name):
    lines = [
        "\ufeff---\ntitle: Notes\n---\n",
        "```{r}\n9@\n```\n",
        "~~~\n9@\n~~~\n",
        "    9@\n",
        "Write `9@` and <!-- a remark with ` -->",
        "so 0.43@ is right, and 0.45@ is not.",
    ]
    path = write_notes("\n".join(lines).replace("\n", "\r\n"), name)

    assert main(["claims", str(path)]) == 1
    output = "".join(capsys.readouterr().out.split())
    assert f"{name}:16:printed0.45,but3/7is0.4285714286." in output
    assert "commentsinsidecodearenotread(lines6,10,13and15)" in output
    main(["claims", str(path), "--json"])
    entries = json.loads(capsys.readouterr().out)["claims"]
    assert [(entry["line"], entry["ok"]) for entry in entries] == [(16, True), (16, False)]


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("43@", "put % after the figure"),
        ("43%<!-- lmmcheck: 300 / 7 -->", "Divide the quantity by 100"),
        ("1 - (0.43)<!-- lmmcheck: -3 / 7 -->", "Only the sign differs"),
    ],
)
def test_percent_or_sign_mismatch_fails_with_a_hint(write_notes, text, hint):
    result = lmmcheck.claims(write_notes(text))

    assert not result.ok
    assert hint in " ".join(repr(result).split())


def test_notes_without_annotations_are_rejected(write_notes):
    with pytest.raises(lmmcheck.InputError, match="no number to check"):
        lmmcheck.claims(write_notes("Only `0.43@` in code."))


def test_setup_error_reports_its_line_in_the_notes(write_notes):
    with pytest.raises(lmmcheck.InputError, match="at line 5"):
        lmmcheck.claims(write_notes('One\n\n<!-- lmmcheck setup\ntitle = "a"\nuse = skin\n-->\n1@'))


PAGES = [
    path.relative_to(ROOT).as_posix()
    for path in sorted([*ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.md")])
    if "<!-- lmmcheck" in re.sub(r"(?s)```.*?```|`[^`]*`", "", path.read_text(encoding="utf-8"))
]


@pytest.mark.parametrize("page", ["README.md", *PAGES])
def test_annotated_numbers_in_the_documentation_hold(page):
    result = lmmcheck.claims(ROOT / page)

    assert result.ok, result


def test_manual_example_has_the_documented_verdicts(tmp_path):
    page = (ROOT / "docs/claim-files.md").read_text(encoding="utf-8")
    (tmp_path / "week3.toml").write_text(page.split("```toml file=week3.toml")[1].split("```")[0])
    (tmp_path / "larvae.csv").write_bytes((ROOT / "properties/claims/larvae.csv").read_bytes())

    result = lmmcheck.claims(tmp_path / "week3.toml")

    assert result.ok
    assert [claim.verdict for claim in result.claims] == ["holds", "conditional", "false", "holds"]
    assert result.claims[2].checks[0].counterexample == {"tau2": 0.1}
