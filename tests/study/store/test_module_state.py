"""Workers are used only if they import the user's modules in the parent's state."""

import importlib
import os
import sys

import pytest

from lmmcheck import estimates, simulate

SOURCE = """
import os
OFFSET = 0
def estimate(data, generator):
    return {"level": {"estimate": OFFSET, "se": os.getpid()}}
"""


@pytest.fixture
def helper_module(tmp_path, monkeypatch):
    (tmp_path / "state_helper.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("state_helper")
    del sys.modules["state_helper"]


@pytest.mark.parametrize("offset", [0, 5], ids=["as imported", "assigned"])
def test_every_replicate_uses_the_module_state_of_the_parent(
    helper_module, tmp_path, caplog, offset
):
    helper_module.OFFSET = offset
    study = {
        "design": {"id": {"units": 3}},
        "truth": {"response": "y", "mean": "0", "residual": {"sd": 1}},
        "methods": {"constant": helper_module.estimate},
        "contrasts": {"level": "mean()"},
    }

    simulate(study, replicates=60, jobs=2, out=tmp_path / "out")

    table = estimates(tmp_path / "out")
    assert table.estimate.tolist() == [offset] * 60
    has_used_workers = (table.se != os.getpid()).any()
    assert has_used_workers == (offset == 0)
    assert ("state_helper.estimate" in caplog.text) == (offset != 0)
