"""Fit generated hard cases with the engine and with the oracle, and count the disagreements.

python benchmarks/hard_cases.py                      cases 0 to 4,999
python benchmarks/hard_cases.py 100 200              cases 100 to 199
python benchmarks/hard_cases.py --cache optima.jsonl keep the oracle's optima for the next run
"""

import argparse
import hashlib
import json
import math
import sys
from collections import defaultdict
from pathlib import Path

from threadpoolctl import threadpool_limits

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from hard_cases import DEVIANCE_TOLERANCE, build_hard_case
from lmmcheck.engine import FitStatus, fit_batch
from lmmcheck.oracle import find_best_fit

ABOVE = f"converged, but more than {DEVIANCE_TOLERANCE:g} in deviance above the oracle"
BELOW = f"converged, and more than {DEVIANCE_TOLERANCE:g} in deviance below the oracle"
MAX_UNCONVERGED_FRACTION = 0.001


class Optima:
    """The oracle's deviances, infinite where it finds no peak.

    They are stored under a digest of the data, so that a changed case is fitted again.
    """

    def __init__(self, path, effort):
        self.path, self.effort = path, effort
        lines = path.read_text(encoding="utf-8").splitlines() if path and path.exists() else []
        self.known = {entry["digest"]: entry["deviance"] for entry in map(json.loads, lines)}

    def get_deviance(self, number, case):
        content = case.model.y.tobytes() + f"{case.description} {self.effort}".encode()
        digest = hashlib.sha256(content).hexdigest()[:16]
        if digest not in self.known:
            fit = find_best_fit(case.model, case.method, effort=self.effort)
            self.known[digest] = -2 * fit.loglik if fit else math.inf
            if self.path:
                entry = {"case": number, "digest": digest, "deviance": self.known[digest]}
                with self.path.open("a", encoding="utf-8") as file:
                    print(json.dumps(entry), file=file)
        return self.known[digest]


def compare_with_oracle(case, optimum):
    """The kind of disagreement, or None; and the engine's deviance less the oracle's."""
    try:
        fit = fit_batch(case.model, case.method)
    except Exception as error:
        return f"not converged: raised {type(error).__name__}", math.nan
    excess = -2 * float(fit.loglik[0]) - optimum
    if not fit.converged[0]:
        nor_oracle = ", and the oracle finds no peak" * math.isinf(optimum)
        return f"not converged: {FitStatus(fit.status[0]).name}{nor_oracle}", excess
    if abs(excess) <= DEVIANCE_TOLERANCE:
        return None, excess
    return BELOW if excess < 0 else ABOVE, excess


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("start", type=int, nargs="?", default=0)
    parser.add_argument("stop", type=int, nargs="?", default=5000)
    parser.add_argument("--cache", type=Path, help="file of the oracle's optima")
    parser.add_argument("--effort", type=int, default=1, help="multiplies the oracle's restarts")
    parser.add_argument("--oracle-only", action="store_true", help="only fill the cache")
    options = parser.parse_args()
    numbers = range(options.start, options.stop)
    if not numbers or options.start < 0:
        parser.error("give a range such as 0 5000")
    if options.oracle_only and not options.cache:
        parser.error("--oracle-only needs --cache")

    optima = Optima(options.cache, options.effort)
    lines_by_kind = defaultdict(list, {ABOVE: [], BELOW: []})
    largest = 0.0
    with threadpool_limits(1):
        for number in numbers:
            case = build_hard_case(number)
            optimum = optima.get_deviance(number, case)
            if options.oracle_only:
                continue
            kind, excess = compare_with_oracle(case, optimum)
            if kind:
                lines_by_kind[kind].append(f"{number:6}  {excess:+9.2e}  {case.description}")
            else:
                largest = max(largest, abs(excess))
    if options.oracle_only:
        return 0

    unconverged = sum(
        len(lines) for kind, lines in lines_by_kind.items() if kind not in (ABOVE, BELOW)
    )
    agreed = len(numbers) - sum(map(len, lines_by_kind.values()))
    print(f"{agreed} of {len(numbers)} cases agree, within {largest:.1e} in deviance")
    print(f"{unconverged} did not converge")
    for kind, lines in lines_by_kind.items():
        print(f"{len(lines)} {kind}", *lines, sep="\n")
    disagreed = lines_by_kind[ABOVE] or lines_by_kind[BELOW]
    return int(bool(disagreed) or unconverged >= MAX_UNCONVERGED_FRACTION * len(numbers))


if __name__ == "__main__":
    sys.exit(main())
