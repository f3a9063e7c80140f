"""CPU time and peak memory of large single fits, beside lme4's time if R has it.

Each fit runs in a process of its own, from a data frame to the fit with its printed summary.
"""

import resource
import shutil
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import lmmcheck

SLOPES = "y ~ x + (1 + x | g)"
CROSSED = "y ~ x + (1 | g) + (1 | h)"
# The formula, the rows, and the levels of g and of h.
CASES = [
    (SLOPES, 100_000, 10_000, 1),
    (SLOPES, 1_000_000, 100_000, 1),
    (CROSSED, 75_000, 3_000, 1_100),
]
LME4 = """
given <- commandArgs(TRUE)
data <- read.csv(given[1])
lmer <- lme4::lmer
time <- system.time(fit <- lmer(as.formula(given[2]), data))
cat(time[[1]] + time[[2]], format(as.numeric(logLik(fit)), digits = 15))
"""


def make_data(formula, rows, groups, others):
    rng = np.random.default_rng(1)
    g, h, x = (
        rng.integers(groups, size=rows),
        rng.integers(others, size=rows),
        rng.normal(size=rows),
    )
    y = x + rng.normal(size=groups)[g] + 0.5 * rng.normal(size=others)[h] + rng.normal(size=rows)
    if formula == SLOPES:
        y += 0.5 * x * rng.normal(size=groups)[g]
    return pd.DataFrame({"y": y, "x": x, "g": g, "h": h})


def time_lmmcheck(case):
    data, fit = make_data(*case), lmmcheck.fit
    with threadpool_limits(1):
        start = time.process_time()
        str(result := fit(case[0], data))
        seconds = time.process_time() - start
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6, result.loglik


def run_lme4(case):
    if not shutil.which("Rscript"):
        return np.nan, np.nan
    with tempfile.TemporaryDirectory() as directory:
        make_data(*case).to_csv(path := Path(directory, "data.csv"), index=False)
        reply = subprocess.run(
            ["Rscript", "-e", LME4, path, case[0]], capture_output=True, text=True
        )
    return map(float, reply.stdout.split()) if reply.returncode == 0 else (np.nan, np.nan)


def main():
    print(f"{'model':28}{'rows':>10}{'seconds':>9}{'GB':>6}{'lme4':>8}{'logLik - lme4':>15}")
    for case in CASES:
        with ProcessPoolExecutor(1, get_context("spawn")) as worker:
            seconds, memory, loglik = worker.submit(time_lmmcheck, case).result()
        their_seconds, their_loglik = run_lme4(case)
        print(
            f"{case[0]:28}{case[1]:10,}{seconds:9.2f}{memory:6.2f}{their_seconds:8.2f}"
            f"{loglik - their_loglik:15.1e}"
        )


if __name__ == "__main__":
    main()
