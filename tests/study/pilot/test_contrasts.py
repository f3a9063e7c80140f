"""The contrasts that `new` writes for an interaction without one of its main effects."""

import numpy as np
import pandas as pd
import pytest

import lmmcheck


@pytest.mark.parametrize("fixed_part", ["0 + arm + arm:t", "arm / t"])
def test_each_level_gets_its_own_slope(fixed_part, tmp_path):
    frame = pd.DataFrame({"arm": np.repeat(["a", "b", "c"], 8), "t": np.tile(np.arange(4), 6)})
    frame["y"] = frame.t + np.random.default_rng(1).normal(size=24)
    lmmcheck.new(frame, f"y ~ {fixed_part}", out=tmp_path / "study.toml")
    truths = lmmcheck.theory(tmp_path / "study.toml").outcome.truths
    slopes = [np.polyfit(rows.t, rows.y, 1)[0] for _, rows in frame.groupby("arm")]

    assert {t.contrast: t.values for t in truths}["any_arm_by_t"] == pytest.approx(slopes)
