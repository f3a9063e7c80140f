"""Study outcomes with specified measures, for testing verdicts and reports."""

import math
from itertools import product

from scipy import stats

from lmmcheck.study import (
    ContrastSummary,
    FitCount,
    MethodSummary,
    Performance,
    StudyOutcome,
    TrueValue,
)


def compute_normal_theory_measures(ratio, bias=0.0, truth=1.0):
    """Return the measures of an estimate with SE 0.5 whose reported SE is `ratio` times that."""
    half_width, estimate = 1.959964 * ratio * 0.5, stats.norm(bias, 0.5)
    return {
        "bias": bias,
        "empirical_se": 0.5,
        "model_se": 0.5 * ratio,
        "se_ratio": ratio,
        "coverage": float(estimate.cdf(half_width) - estimate.cdf(-half_width)),
        "rejection": float(estimate.sf(half_width - truth) + estimate.cdf(-half_width - truth)),
    }


def build_synthetic_outcome(
    get_measures,
    *,
    methods=("ols",),
    contrasts=("gap",),
    scenarios=({},),
    replicates=20_000,
    exact_methods=(),
    truth=1.0,
    title="A study",
):
    """`get_measures(scenario, method, contrast)` returns the measures by name."""
    rows = []
    for scenario, method, contrast in product(scenarios, methods, contrasts):
        for measure, value in get_measures(scenario, method, contrast).items():
            is_rate = measure in ("coverage", "rejection")
            sd = math.sqrt(value * (1 - value)) if is_rate else max(abs(value), 0.5) * 0.7
            rows.append(
                Performance(
                    *(scenario, method, contrast, measure, value),
                    mcse=sd / math.sqrt(replicates) if replicates else None,
                    n_used=replicates or None,
                    exact=value if method in exact_methods else None,
                    alpha=0.05 if is_rate else None,
                )
            )
    return StudyOutcome(
        name="study",
        title=title,
        aim="",
        seed=7,
        replicates=replicates,
        alphas=(0.05,),
        scenarios=tuple(scenarios),
        methods=tuple(MethodSummary(name, "y ~ x", True, {}) for name in methods),
        contrasts=tuple(ContrastSummary(name, ("slope(x)",), False) for name in contrasts),
        truths=tuple(
            TrueValue(scenario_values, name, (truth,), False, False)
            for scenario_values, name in product(scenarios, contrasts)
        ),
        performance=tuple(rows),
        fits=tuple(
            FitCount(scenario_values, method, replicates, 0, 0, {})
            for scenario_values, method in product(scenarios, methods)
            if replicates
        ),
        notes=(),
    )
