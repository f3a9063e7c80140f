"""Writes docs/properties.md from the docstrings in properties/.

python benchmarks/catalogue_page.py
"""

import inspect
from pathlib import Path

from lmmcheck.validation import SHARED_CASE_COUNT, load_builtin_modules

PAGE = Path(__file__).resolve().parents[1] / "docs" / "properties.md"
INTRODUCTION = """\
# The catalogue of properties

A property is a statement that is true of correct software, checked on cases that
[Hypothesis](https://hypothesis.readthedocs.io) generates. [`lmmcheck validate`](validating.md)
checks the {tested} that ask something of a program, and each of those fails at least one
[broken backend](broken-backends.md). The other {internal}, marked †, test lmmcheck's generator and
oracle in `lmmcheck run`. `python benchmarks/catalogue_page.py` writes this page from `properties/`.

Most properties share one pool of cases, each fitted once. A default run takes {pool} with an
interior optimum that the program can state, and a quarter as many on a boundary.

| The pool varies | Over |
|---|---|
| Random effects | Intercepts; slopes, correlated or not, alone or on a factor; nested; crossed |
| Residuals | Independent, `cs`, `ar1`, `car1`, `un` or by level; some with an intercept |
| Fixed effects | None to 12 coefficients: covariates, factors, interactions, no intercept |
| Groups | 4 to 60, equal, unequal or with single rows, in about 200 rows at most |
| Variances | SDs from 0 to 4 residual SDs; correlations of either sign |
| Rows | Sorted or shuffled; tied, duplicated, incomplete; whole or fractional weights |
| Labels | Letters, numbers, unsorted, and some that collide if folded or read as numbers |
| The request | REML or ML; 90%, 95% or 99% intervals |
"""


def join_lines(text):
    return " ".join(text.split()).replace("|", "\\|")


def build_page():
    modules = load_builtin_modules()
    uses = [prop.uses_fitter for members in modules.values() for prop in members]
    parts = [
        INTRODUCTION.format(tested=sum(uses), internal=uses.count(False), pool=SHARED_CASE_COUNT)
    ]
    for docstring, members in modules.items():
        first, *remainder = docstring.split("\n\n")
        title, _, summary = join_lines(first).partition(": ")
        summary = summary[:1].upper() + summary[1:]
        lines = [f"## {title.rstrip('.')}", ""]
        if text := " ".join(filter(None, [summary, *map(join_lines, remainder)])):
            lines += [text, ""]
        lines += ["| Property | Statement and conditions | Tier | Cases |", "|---|---|---|--:|"]
        for prop in members:
            tier = ", ".join(prop.tiers)
            if prop.settings:
                tier += ": " + ", ".join(f"{setting:g}" for setting in prop.settings)
            name = f"`{prop.name}`" if prop.uses_fitter else f"`{prop.name}` †"
            lines.append(
                f"| {name} | {join_lines(inspect.getdoc(prop.check))} | {tier} | {prop.examples} |"
            )
        parts.append("\n".join(lines) + "\n")
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(build_page(), encoding="utf-8")
