import os
import signal
from dataclasses import replace

from hypothesis import strategies as st

from lmmcheck import Comparison, check_properties, model_property


def test_outcomes_are_unchanged_when_a_worker_is_killed(tmp_path):
    marker_path, parent_pid = tmp_path / "killed", os.getpid()

    @model_property(n=st.integers(0, 99), examples=20)
    def number_is_small(n):
        """The number is below 100."""
        if os.getpid() != parent_pid and not marker_path.exists():
            marker_path.touch()
            os.kill(os.getpid(), signal.SIGTERM)
        return Comparison("The number", observed=n, expected=0, tolerance=100)

    properties = [number_is_small, replace(number_is_small, name="number_is_small_again")]

    outcomes = check_properties(properties, jobs=2)

    assert marker_path.exists()
    assert outcomes == check_properties(properties, jobs=1)
    assert [(outcome.status, outcome.examples) for outcome in outcomes] == [("pass", 20)] * 2
