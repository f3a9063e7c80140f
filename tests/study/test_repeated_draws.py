"""A `generate` function may draw from any source, provided that its replicates do not repeat."""

from itertools import count

import numpy as np
import pandas as pd
import pytest

from lmmcheck import InputError, estimates, simulate
from lmmcheck.study import DigestSequence

ARM = np.arange(8) % 2


def build_study(draw_response, **changes):
    return {
        "generate": lambda generator, **_: pd.DataFrame(
            {"arm": ARM, "y": draw_response(generator)}
        ),
        "methods": {"ols": {"formula": "y ~ arm"}},
        "contrasts": {"gap": {"contrast": "slope(arm)", "truth": 0}},
        **changes,
    }


def build_seeded_study(argument_weight=0, **changes):
    """As a script that has just started: its own generator is in the initial state."""
    shared = np.random.default_rng(2024)
    return build_study(
        lambda generator: shared.normal(size=8) + argument_weight * generator.normal(size=8),
        **changes,
    )


@pytest.mark.parametrize("argument_weight", [0, 1])
def test_a_generator_copied_to_workers_is_rejected(argument_weight):
    with pytest.raises(InputError, match="`generate` repeats its draws across workers"):
        simulate(build_seeded_study(argument_weight), 400, jobs=2)


def test_a_shared_generator_is_valid_in_one_process(tmp_path):
    simulate(build_seeded_study(parameters={"unused": [1, 2]}), 200, jobs=1, out=tmp_path)

    assert estimates(tmp_path).estimate.nunique() == 400


def test_an_unseeded_generator_is_valid_on_workers():
    table = build_study(lambda _: np.random.default_rng().binomial(1, 0.3, 8))

    assert simulate(table, 400, jobs=2).ok


@pytest.mark.parametrize("argument_weight", [0, 1])
def test_a_generator_that_restarts_in_a_resumed_run_is_rejected(argument_weight, tmp_path):
    shared = {}
    table = build_study(
        lambda generator: (
            shared["generator"].normal(size=8) + argument_weight * generator.normal(size=8)
        )
    )

    def restart_script(replicate_count):
        shared["generator"] = np.random.default_rng(2024)
        return simulate(table, replicate_count, jobs=1, out=tmp_path)

    assert restart_script(200).to_dict() == restart_script(200).to_dict()
    with pytest.raises(InputError, match="repeats the draws of the stored replicates"):
        restart_script(300)


def test_a_cycle_of_seeds_is_rejected():
    call_indices = count()
    table = build_study(lambda _: np.random.default_rng(next(call_indices) % 70).normal(size=8))

    with pytest.raises(InputError, match="replicates 71 to 102 equal replicates 1 to 32"):
        simulate(table, 200, jobs=1)


def test_one_fixed_data_set_is_rejected_unless_the_study_adds_draws():
    table = build_study(lambda _: np.random.default_rng(1).normal(size=8))

    with pytest.raises(InputError, match="repeats its draws in every replicate"):
        simulate(table, 50, jobs=1)
    assert simulate(table | {"missing": {"probability": 0.2}}, 50, jobs=1).ok


@pytest.mark.parametrize("probability", [1e-9, 0.02, 0.5])
def test_discrete_data_may_coincide(probability):
    table = build_study(lambda generator: np.arange(8) + generator.binomial(1, probability, 8))

    assert simulate(table, 300, jobs=1).ok


@pytest.mark.parametrize("outcome_count", [1, 2, 5, 1_000])
def test_independent_discrete_sequences_have_no_repeat(outcome_count):
    digests = np.random.default_rng(1).integers(outcome_count, size=50_000).tolist()

    assert DigestSequence().extend(digests) is None
