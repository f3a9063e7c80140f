"""Hypothesis strategies for designs and variances.

Every choice is an integer below 100. Such choices shrink to round numbers, and Hypothesis does not
mix constants from the imported modules into them, so a seed gives the same cases in any program.
"""

from collections.abc import Sequence
from string import ascii_lowercase

import numpy as np
from hypothesis import strategies as st

from lmmcheck.backends import Case
from lmmcheck.language import EstimationMethod
from lmmcheck.validation.reference.reference_values import build_random_component

_FIXED_PARTS = ("1", "site", "site * arm", "arm + x", "site + x", "site * arm + age")
_METHODS: tuple[EstimationMethod, ...] = ("REML", "ML")
_ARMS = ("control", "treated")
_MAX_SITE_COUNT = 6
# With two complete people in each arm, every cell of site × arm has residual df.
_COMPLETE_PERSON_COUNT = 4


def variances(*, zero: bool = False) -> st.SearchStrategy[float]:
    """A strategy for variances from 0.001 to 1,000, uniform on the log scale.

    Parameters
    ----------
    zero : bool
        Whether to draw 0 too, with a probability of 1/7.

    Returns
    -------
    SearchStrategy of float
    """
    tenths = st.integers(-40 if zero else -30, 30)
    return tenths.map(lambda power: float(f"{10 ** (power / 10):.2g}") if power >= -30 else 0.0)


def correlations(low: float = 0.0, high: float = 0.99) -> st.SearchStrategy[float]:
    """A strategy for correlations that are multiples of 0.01.

    Parameters
    ----------
    low, high : float
        The inclusive bounds.

    Returns
    -------
    SearchStrategy of float
    """
    return st.integers(round(100 * low), round(100 * high)).map(lambda percent: percent / 100)


@st.composite
def cases(
    draw: st.DrawFn,
    *,
    fixed: Sequence[str] = _FIXED_PARTS,
    complete: bool = False,
    people: tuple[int, int] = (5, 14),
    correlation: tuple[float, float] = (0.0, 0.99),
) -> Case:
    """People measured at 2 to 6 sites, in shuffled rows, with a formula for the fixed part only.

    The columns are `y`; the factors `id`, `site` (a, b, ...) and `arm` (control, treated); the
    person-level covariate `age`; and the row-level covariate `x`.

    Parameters
    ----------
    fixed : sequence of str
        The right sides from which the formula is drawn.
    complete : bool
        Whether every person has every site. Otherwise a person may lack all but one.
    people : tuple of int
        The inclusive range of the number of people.
    correlation : tuple of float
        The range of the true correlation within a person. A negative value is a fraction of the
        lower limit, −1/(sites − 1).

    Returns
    -------
    SearchStrategy of Case
    """
    person_count, site_count = draw(st.integers(*people)), draw(st.integers(2, _MAX_SITE_COUNT))
    sizes = [site_count] * person_count
    if not complete:
        for person_index in range(_COMPLETE_PERSON_COUNT, person_count):
            sizes[person_index] -= draw(st.integers(0, site_count - 1))
    formula, method = f"y ~ {draw(st.sampled_from(fixed))}", draw(st.sampled_from(_METHODS))
    variance, rho = draw(variances()), draw(correlations(*correlation))
    # The design is in the seed too, so that two designs do not share their random draws.
    rng = np.random.default_rng([draw(st.integers(0, 99)), draw(st.integers(0, 99)), *sizes])

    person = np.repeat(np.arange(person_count), sizes)
    site = np.concatenate([rng.permutation(site_count)[:size] for size in sizes])
    order = rng.permutation(len(person))
    person, site = person[order], site[order]
    factors = {
        "id": tuple(f"p{number + 1}" for number in range(person_count)),
        "site": tuple(ascii_lowercase[:site_count]),
        "arm": _ARMS,
    }
    age, x = rng.uniform(20, 70, person_count)[person], rng.normal(size=len(person))
    data = {
        "id": tuple(factors["id"][code] for code in person),
        "site": tuple(factors["site"][code] for code in site),
        "arm": tuple(_ARMS[code] for code in person % 2),
    }
    case = Case(formula, data, factors, method).with_column("age", age).with_column("x", x)

    residual = {
        "structure": "cs(1 | id)",
        "variance": variance,
        "correlation": rho if rho >= 0 else rho / (site_count - 1),
    }
    mean = rng.normal(0, 10)
    residuals = build_random_component(case, residual, {}).draw_values(rng, 1)[0]
    return case.with_column("y", mean + residuals)
