"""Tables as LaTeX."""

from lmmcheck.report import ReportTable, render_latex


def test_latex_is_escaped_and_has_real_minus_signs():
    table = ReportTable(["a_b", "95%"], [[r"[1] \input{x} & $5 #~^", "-0.5 (0.1)"]], (0,), "x_1")
    lines = render_latex([table]).splitlines()

    assert r"a\_b & 95\% \\" in lines
    assert r"\caption{x\_1} \\" in lines
    assert (
        r"{[}1{]} \textbackslash{}input\{x\} \& \$5 \#\textasciitilde{}\textasciicircum{}"
        r" & $-$0.5 (0.1) \\"
    ) in lines
