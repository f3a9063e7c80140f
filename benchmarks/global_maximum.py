"""Count the fits that end below the highest maximum on a dense grid, on data with several maxima.

python benchmarks/global_maximum.py 100000 105000                 the engine
python benchmarks/global_maximum.py 100000 105000 --fitter oracle the oracle, on the small cases
"""

import argparse
import math
import sys
from collections import Counter
from pathlib import Path

from threadpoolctl import threadpool_limits

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from dense_grid import find_local_minima
from hard_cases import DEVIANCE_TOLERANCE
from lmmcheck.engine import fit_batch
from lmmcheck.model import get_replicate_variances
from lmmcheck.oracle import find_best_fit, fit_at_variances
from multimodal_cases import build_multimodal_case

MAX_ORACLE_ROW_COUNT = 80


def fit_with_engine(case, grid_deviance):
    """The deviance, or NaN for a failed fit. One far below the grid's is recomputed densely."""
    fit = fit_batch(case.model, case.method)
    if not fit.converged[0]:
        return math.nan
    if -2 * fit.loglik[0] < grid_deviance - 0.01:
        return (
            -2
            * fit_at_variances(
                case.model, get_replicate_variances(fit.variances, 0), case.method
            ).loglik
        )
    return -2 * fit.loglik[0]


def fit_with_oracle(case, _):
    fit = find_best_fit(case.model, case.method)
    return -2 * fit.loglik if fit else math.nan


def main():
    fitters = {"engine": fit_with_engine, "oracle": fit_with_oracle}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("start", type=int)
    parser.add_argument("stop", type=int)
    parser.add_argument("--fitter", choices=fitters, default="engine")
    options = parser.parse_args()

    counts = Counter({"missed": 0, "not converged": 0})
    with threadpool_limits(1):
        for number in range(options.start, options.stop):
            case = build_multimodal_case(number)
            if options.fitter == "oracle" and case.model.y.size > MAX_ORACLE_ROW_COUNT:
                continue
            minima = find_local_minima(case.model, case.method)
            grid_deviance = min(minima, default=math.inf)
            excess = fitters[options.fitter](case, grid_deviance) - grid_deviance
            counts.update({"cases": 1, "with several maxima": len(minima) > 1})
            counts["higher than the grid"] += excess < -0.01
            if not excess <= DEVIANCE_TOLERANCE:
                outcome = "not converged" if math.isnan(excess) else "missed"
                counts[outcome] += 1
                print(f"{number:8} {outcome} {excess:+.2e} {case.description}", flush=True)
    print(*(f"{count:6} {name}" for name, count in counts.items()), sep="\n")
    return int(counts["missed"] > 0)


if __name__ == "__main__":
    sys.exit(main())
