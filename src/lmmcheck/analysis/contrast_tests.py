"""The test of a contrast on the marginal means of one fit."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass

from lmmcheck.backends import Estimation, TTestResult
from lmmcheck.model import (
    ComparisonKind,
    ContrastWeights,
    DfMethod,
    Grouping,
    classify_comparison,
    get_unit_groupings,
)

_NAN_TEST = TTestResult(*[math.nan] * 7)


@dataclass(frozen=True)
class ContrastEstimate(TTestResult):
    """The fields are those of the JSON output."""

    contrast: str
    vector: Mapping[str, float]  # the weight of each coded column, aliased ones included
    df_method: DfMethod
    alpha: float
    compares: Mapping[str, ComparisonKind]  # for each grouping factor
    problem: str | None  # why there is no estimate
    cr2: TTestResult | None
    note: str | None  # on averaging that the reader may not expect


def estimate_contrast(
    weights: ContrastWeights,
    estimation: Estimation,
    df_method: DfMethod,
    alpha: float,
    cluster: Grouping | None,
) -> ContrastEstimate:
    vector, coding = weights.vector, estimation.coding
    test, cr2_test, problem, comparison_kinds = None, None, None, {}
    if not estimation.converged:
        problem = "The fit did not converge."
    elif not vector.any():
        problem = "It is not estimable: it does not depend on this model's coefficients."
    elif not (test := estimation.test_contrast(vector, weights.shift, df_method, alpha)):
        problem = (
            "It is not estimable: it depends on an aliased column, as when it averages over a "
            "combination of levels that has no rows."
        )
    else:
        if cluster:
            rows = vector[None, estimation.is_retained]
            (cr2_test,) = estimation.compute_cr2_tests(cluster, rows, alpha, weights.shift)
        comparison_kinds = {
            name: classify_comparison(weights.contrast, vector, coding, units.codes)
            for name, units in get_unit_groupings(coding.model, cluster).items()
        }
    return ContrastEstimate(
        **asdict(test or _NAN_TEST),
        contrast=weights.contrast.text,
        vector=dict(zip(coding.model.names, vector.tolist(), strict=True)),
        df_method=df_method,
        alpha=alpha,
        compares=comparison_kinds,
        problem=problem,
        cr2=cr2_test,
        note=weights.note,
    )
