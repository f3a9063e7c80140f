"""Fit all eleven multilevel models, and test each against the previous one.

A ladder is a sequence of nested models. Each is fitted to one data set, drawn from the built-in
study of its largest model. Run it with `python examples/multilevel_ladder.py`.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import lmmcheck


class Ladder(NamedTuple):
    title: str
    study: str
    formulas: dict[int, str]


class Step(NamedTuple):
    model: int
    fit: lmmcheck.Fit
    test: Any  # `lmmcheck.compare` with the previous model, or None for the first


LADDERS = [
    Ladder(
        "Pupils within teachers",
        "model5",
        {
            0: "y ~ 1",
            1: "y ~ 1 + (1 | teacher)",
            2: "y ~ x + (1 | teacher)",
            3: "y ~ x + w + xbar + (1 | teacher)",
            4: "y ~ x + w + xbar + (x || teacher)",
            5: "y ~ x * (w + xbar) + (x || teacher)",
        },
    ),
    Ladder(
        "Pupils within teachers within principals",
        "model9",
        {
            6: "y ~ 1 + (1 | principal) + (1 | teacher)",
            7: "y ~ z + w + x + (1 | principal) + (1 | teacher)",
            8: "y ~ z + w + x + (w || principal) + (1 | teacher)",
            9: "y ~ z * w + x + (w || principal) + (1 | teacher)",
        },
    ),
    Ladder(
        "Visits within patients",
        "model11",
        {
            10: "dep ~ t + I(t^2) + (t || patient)",
            11: "dep ~ t * (treat + sex) + I(t^2) + (t || patient)",
        },
    ),
]


def fit_ladder(ladder: Ladder) -> Iterator[Step]:
    data, previous_fit = lmmcheck.replicate(ladder.study, 1).to_frame(), None
    for model, formula in ladder.formulas.items():
        fit = lmmcheck.fit(formula, data, method="ML")
        test = None if previous_fit is None else lmmcheck.compare(previous_fit, fit)
        yield Step(model, fit, test)
        previous_fit = fit


def describe_test(step: Step) -> str:
    """Format the test, and each variance that both models have, before and after."""
    test = step.test
    if test is None:
        return ""
    changes = []
    for component in test.variance_explained:
        name = component["group"] or "residual"
        if component["term"] not in (None, "(Intercept)"):
            name += " slope"
        changes.append(f"{name} {component['smaller']:.3g} to {component['larger']:.3g}")
    p = f"{test.p:.2g}" if test.p > 1e-16 else "<1e-16"
    return f"{test.statistic:8.1f}  {test.df:2}  {p:>7}  {', '.join(changes)}"


if __name__ == "__main__":
    for ladder in LADDERS:
        print(f"{ladder.title}\nModel  Deviance      Fall  df        p  Variances")
        for step in fit_ladder(ladder):
            print(f"{step.model:5}  {-2 * step.fit.loglik:8.1f}  {describe_test(step)}".rstrip())
        print()
