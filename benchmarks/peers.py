"""CPU time for a replicate on one core, beside the fastest peer and R's usual tool.

pip install mcpower lme-python
python benchmarks/peers.py [STUDY...]

R is found as for the backends. The status is 1 if a target is missed, or a peer is not installed.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import lmmcheck
from lmmcheck.data import to_frame
from lmmcheck.generation import DataProcess, draw_standard_normal
from lmmcheck.study import load_study

os.environ.update(RAYON_NUM_THREADS="1", POLARS_MAX_THREADS="1", OMP_NUM_THREADS="1")
ROUNDS = 5
FITS = 20  # in a round, by a peer that takes one data set at a time
R_TARGET = 200


def measure_seconds(work, count=1):
    start = time.process_time()
    work()
    return (time.process_time() - start) / count


def draw_frames(name):
    study = load_study(name)
    table = DataProcess(study, study.scenarios[-1]).draw_batch(FITS, np.random.default_rng(0)).table
    return [to_frame(table, replicate) for replicate in range(FITS)]


def time_lmmcheck(name):
    study = load_study(name)
    return measure_seconds(
        lambda: lmmcheck.simulate(name, jobs=1), study.replicates * len(study.scenarios)
    )


def time_drawing(name):
    """As many normal draws as a replicate takes numbers from its generator."""
    study, count = load_study(name), 100
    generator = study.scenarios[-1].create_stream(0, 0)
    before = generator.bit_generator.state["state"]["state"][3]  # SFC64 counts its numbers
    DataProcess(study, study.scenarios[-1]).draw_batch(count, generator)
    used = int(generator.bit_generator.state["state"]["state"][3] - before)
    return measure_seconds(
        lambda: [draw_standard_normal(generator, (used,)) for _ in range(20)], 20 * count
    )


def time_mcpower(name, *, formula, effects, clusters, test, binary=None):
    from mcpower import MCPower

    model = MCPower(formula, family="lme")
    if binary:
        model.set_variable_type(f"{binary}=binary")
    model.set_effects(effects)
    for group, settings in clusters.items():
        model.set_cluster(group, **settings)
    count, rows = load_study(name).replicates, len(draw_frames(name)[0])
    options = {"target_test": test, "n_sims": count, "verbose": False, "progress_callback": False}
    return measure_seconds(lambda: model.find_power(rows, **options), count)


SKIN = "tewl ~ site * group + (1 | id)"


def _convert_to_polars(frame):
    import polars

    return polars.DataFrame({column: frame[column].tolist() for column in frame})


def time_bootstrap(name):
    import lme_python

    data, count = _convert_to_polars(draw_frames(name)[0]), 5000
    fit = lme_python.lmer(SKIN, data)
    return measure_seconds(
        lambda: lme_python.boot_lmer(SKIN, data, fit, count, seed=1, n_jobs=1), count
    )


def time_satterthwaite(name):
    import lme_python

    sets = [_convert_to_polars(frame) for frame in draw_frames(name)]
    return measure_seconds(
        lambda: [lme_python.lmer(SKIN, d).with_satterthwaite(d) for d in sets], FITS
    )


def time_statsmodels(name):
    from statsmodels.regression.mixed_linear_model import MixedLM

    models = [
        MixedLM.from_formula("tewl ~ site * group", d, groups="id") for d in draw_frames(name)
    ]
    return measure_seconds(lambda: [model.fit() for model in models], FITS)


def time_in_r(name, *, code, package="lme4"):
    rscript = os.environ.get("LMMCHECK_RSCRIPT", "Rscript")
    rscript = os.environ.get(f"LMMCHECK_RSCRIPT_{package.upper()}", rscript)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "replicates.csv")
        pd.concat(draw_frames(name), keys=range(FITS), names=["replicate", "row"]).to_csv(path)
        command = [rscript, Path(__file__).with_suffix(".R"), path, code]
        return float(subprocess.run(command, capture_output=True, check=True).stdout)


def build_lmer_test_peer(formula):
    return "lmerTest", partial(time_in_r, code=f"coef(summary(lmerTest::lmer({formula}, d)))")


@dataclass(frozen=True)
class Race:
    study: str
    target: float
    peer: tuple[str, Callable[[str], float]]
    usual: tuple[str, Callable[[str], float]] | None = None


def build_mcpower_peer(**model):
    return "MCPower", partial(time_mcpower, **model)


# MCPower's effects and variances are relative to the residual's, and it draws every predictor.
RACES = [
    Race("skin", 3, ("lme-python, `boot_lmer`", time_bootstrap), build_lmer_test_peer(SKIN)),
    Race("skin", 2000, ("statsmodels", time_statsmodels)),
    Race(
        "skin_missing",
        20,
        ("lme-python, with Satterthwaite", time_satterthwaite),
        build_lmer_test_peer(SKIN),
    ),
    Race(
        "covariates",
        1,
        build_mcpower_peer(
            formula="y = x1 + x2 + x3 + (1|id)",
            effects="x1=0.1, x2=0.1, x3=0.1",
            clusters={"id": {"ICC": 0.6, "n_clusters": 64}},
            test="x1",
        ),
        build_lmer_test_peer("y ~ x1 + x2 + x3 + (1 | id)"),
    ),
    Race(
        "growth",
        2,
        build_mcpower_peer(
            formula="y = t + arm + t:arm + (1 + t|id)",
            effects="t=1.1, arm=0, t:arm=0.34",
            binary="arm",
            clusters={
                "id": {
                    "ICC": 0.64,
                    "n_clusters": 100,
                    "random_slopes": ["t"],
                    "slope_variance": 0.33,
                    "slope_intercept_corr": 0.3,
                    "cluster_level_vars": ["arm"],
                }
            },
            test="t:arm",
        ),
        build_lmer_test_peer("y ~ t * arm + (1 + t | id)"),
    ),
    Race(
        "three_level",
        2,
        build_mcpower_peer(
            formula="y = tenure + hours + (1|school/class)",
            effects="tenure=0.083, hours=0.05",
            clusters={
                "school": {"ICC": 0.1, "n_clusters": 20, "cluster_level_vars": ["tenure"]},
                "school:class": {"ICC": 0.1, "n_per_parent": 5},
            },
            test="tenure",
        ),
        build_lmer_test_peer("score ~ tenure + hours + (1 | school/class)"),
    ),
    Race(
        "crossed",
        2,
        build_mcpower_peer(
            formula="y = x + (1 + x|subject) + (1|item)",
            effects="x=0.2",
            clusters={
                "subject": {
                    "ICC": 0.5,
                    "n_clusters": 30,
                    "random_slopes": ["x"],
                    "slope_variance": 0.25,
                },
                "item": {"ICC": 0.33, "n_clusters": 20},
            },
            test="x",
        ),
        build_lmer_test_peer("y ~ x + (1 + x | subject) + (1 | item)"),
    ),
    Race(
        "serial",
        300,
        (
            "nlme",
            partial(
                time_in_r,
                package="nlme",
                code="summary(nlme::lme(y ~ t * arm, d, ~ 1 | id, nlme::corAR1(form = ~ t | id)))",
            ),
        ),
    ),
    Race(
        "trial",
        200,
        (
            "mmrm, Kenward-Roger",
            partial(
                time_in_r,
                package="mmrm",
                code="fit <- mmrm::mmrm(y ~ week * arm + us(week | id), "
                "transform(d, week = factor(week), id = factor(id)), "
                "method = 'Kenward-Roger', vcov = 'Kenward-Roger-Linear'); "
                "mmrm::df_1d(fit, c(0, 0, 0, 0, 1, 0, 0, 1))",
            ),
        ),
    ),
]


def try_timing(runner, study):
    try:
        return runner(study)
    except (ImportError, FileNotFoundError, subprocess.CalledProcessError) as error:
        print(f"{study}: left out: {getattr(error, 'stderr', error)}", file=sys.stderr)
        return np.nan


def format_figure(value):
    return "" if np.isnan(value) else f"{float(f'{value:.3g}'):,g}"


def main():
    warnings.simplefilter("ignore")
    print("| Study | Drawing | lmmcheck | Peer | Its cost | Ratio | Target | lmerTest | Ratio |")
    print("|---|--:|--:|---|--:|--:|--:|--:|--:|")
    missed = False
    for race in (race for race in RACES if race.study in (sys.argv[1:] or [race.study])):
        runners = [
            time_drawing,
            time_lmmcheck,
            race.peer[1],
            race.usual[1] if race.usual else lambda _: np.nan,
        ]
        lmmcheck.simulate(race.study, replicates=100, jobs=1)
        # They take turns, so that a change in the machine's speed reaches all.
        with threadpool_limits(1):
            rounds = [[try_timing(runner, race.study) for runner in runners] for _ in range(ROUNDS)]
        floor, lmmcheck_cost, peer, usual = (
            1e6 * statistics.median(t) for t in zip(*rounds, strict=True)
        )
        missed |= not (
            peer / lmmcheck_cost >= race.target
            and (not race.usual or usual / lmmcheck_cost >= R_TARGET)
        )
        numbers = map(
            format_figure, (peer, peer / lmmcheck_cost, race.target, usual, usual / lmmcheck_cost)
        )
        cells = (
            race.study,
            format_figure(floor),
            format_figure(lmmcheck_cost),
            race.peer[0],
            *numbers,
        )
        print("|", " | ".join(cells), "|", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
