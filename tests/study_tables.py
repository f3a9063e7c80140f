"""Small studies for tests, as parsed TOML tables."""

import numpy as np

from lmmcheck.data import to_frame
from lmmcheck.generation import DataProcess
from lmmcheck.study import build_pipeline, load_study, run_method

UNIT_VARIANCE = {"variance": 1}
DESIGN = {
    "id": {"units": 8},
    "arm": {"levels": ["a", "b"], "per": "id"},
    "t": {"levels": [0, 1, 2]},
}
MIXED = {"formula": "y ~ arm + t + (1 | id)"}
OLS = {"formula": "y ~ arm + t"}
ARM_DIFFERENCE = "mean(arm='b') - mean(arm='a')"


def build_study_table(*, truth=None, **changes):
    """Build a study of 8 people in 2 arms at 3 times. `truth` overrides individual keys."""
    return {
        "design": DESIGN,
        "truth": {
            "response": "y",
            "mean": "1 + 0.5 * t + (arm == 'b')",
            "random": {"1 | id": UNIT_VARIANCE},
            "residual": UNIT_VARIANCE,
            **(truth or {}),
        },
        "methods": {"ols": OLS},
        "contrasts": {"gap": ARM_DIFFERENCE},
        **changes,
    }


def build_zero_mean_study(design, *, residual=UNIT_VARIANCE, random=None, **changes):
    truth = {"response": "y", "mean": 0, "random": random or {}, "residual": residual}
    return {"design": design, "truth": truth, **changes}


def draw_study_batch(table, replicate_count=2):
    study = load_study(table)
    return DataProcess(study, study.scenarios[0]).draw_batch(
        replicate_count, np.random.default_rng(5)
    )


def draw_frames(table, replicate_count=2):
    data = draw_study_batch(table, replicate_count).table
    return [to_frame(data, index) for index in range(replicate_count)]


def fit_first_replicates(table, replicate_count=4):
    """Return the data frames, and each method's estimates of each contrast on them."""
    study = load_study(table)
    process = DataProcess(study, study.scenarios[0])
    data = process.draw_batch(replicate_count, np.random.default_rng(5))
    estimates = {
        name: run_method(build_pipeline(process, name), data).estimates for name in study.methods
    }
    return [to_frame(data.table, index) for index in range(replicate_count)], estimates
