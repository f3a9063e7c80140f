import importlib
import os
import subprocess
import sys
import threading
from functools import lru_cache, partial, update_wrapper

import numpy as np
import pandas as pd
import pytest

from lmmcheck.backends import open_backend
from lmmcheck.study import compute_fingerprint

SCRIPT = """
import enum, logging, threading
from dataclasses import dataclass, field
from typing import NamedTuple
from scipy.stats import t
from lmmcheck.study import compute_fingerprint

@dataclass
class Options:
    trim: float = 0.0
    names: set = field(default_factory=lambda: {"a", "b", "c", "d"})

class Side(enum.Enum):
    LOWER = 1

class Limits(NamedTuple):
    lower: float

STATE = Options(), Side.LOWER, Limits(0.5), t(5), threading.Lock(), logging.getLogger("study")

def method(data, generator):
    return data.name in {"a", "b", "c", "d"}, STATE, t.cdf

print(compute_fingerprint(method))
"""
MODULES = {
    "fingerprint_package/__init__.py": "",
    "fingerprint_package/direct.py": "from . import relative\nTRIM = 0\ndef run(): return TRIM\n",
    "fingerprint_package/relative.py": "def run():\n    import fingerprint_namespace.inner.lazy\n",
    "fingerprint_namespace/inner/lazy.py": "from fingerprint_indirect import SCALE\n",
    "fingerprint_indirect.py": "SCALE = 1\n",
    "fingerprint_package/unused.py": "",
}


def test_an_unchanged_function_has_one_fingerprint_in_every_process():
    fingerprints = [
        subprocess.check_output(
            [sys.executable, "-c", prefix + SCRIPT], env=os.environ | {"PYTHONHASHSEED": hash_seed}
        )
        for hash_seed, prefix in [("1", ""), ("2", "replicates = 100\n")]
    ]

    assert fingerprints[0] == fingerprints[1]


@pytest.fixture
def module_directory(tmp_path, monkeypatch):
    for name, source in MODULES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    for name in [name for name in sys.modules if name.startswith("fingerprint_")]:
        del sys.modules[name]


def define_script_function(source):
    namespace = {"__name__": "__main__"}
    exec(source, namespace)
    return namespace["method"]


@pytest.mark.parametrize(
    "source",
    [
        "import fingerprint_package.direct\ndef method(): return fingerprint_package.direct.run()",
        "from fingerprint_package.direct import run\ndef method(): return run()",
        "def method():\n    from fingerprint_package import direct\n    return direct.run()",
        "import importlib\ndef method(): importlib.import_module('fingerprint_package.direct')",
    ],
    ids=["attribute", "function", "local import", "dynamic import"],
)
def test_an_edit_changes_the_fingerprint_only_in_a_module_that_is_used(module_directory, source):
    method = define_script_function(source)
    fingerprint = compute_fingerprint(method)
    method()
    importlib.import_module("fingerprint_namespace.inner.lazy")
    assert compute_fingerprint(method) == fingerprint

    for name, module_source in MODULES.items():
        (module_directory / name).write_text(f"{module_source}LIMIT = 2\n")
        assert (compute_fingerprint(method) == fingerprint) == name.endswith("unused.py"), name
        (module_directory / name).write_text(module_source)


def test_a_value_that_a_script_assigns_to_a_module_changes_the_fingerprint(module_directory):
    source = "from fingerprint_package import direct\ndef method(): return direct.run()"
    method = define_script_function(source)
    fingerprint = compute_fingerprint(method)

    sys.modules["fingerprint_package.direct"].TRIM = 0.1

    assert compute_fingerprint(method) != fingerprint


def test_the_script_of_a_command_backend_is_part_of_its_fingerprint(tmp_path):
    (path := tmp_path / "adapter.py").write_text("scale = 1")
    backend = open_backend(f'cmd:"{sys.executable}" "{path}"')
    fingerprint = compute_fingerprint(backend)

    path.write_text("scale = 2")

    assert compute_fingerprint(backend) != fingerprint


def create_callable_instance(limit):
    class Estimator:
        lock = threading.Lock()

        @property
        def scale(self):
            return limit

    return Estimator()


@pytest.mark.parametrize(
    "build_value",
    [
        lambda limit: lambda: limit,
        lambda limit: lambda *, value=limit: value,
        lambda limit: lru_cache(lambda: limit),
        lambda limit: np.errstate(all="ignore")(lambda: limit),
        lambda limit: update_wrapper(partial(min, limit), min),
        lambda limit: np.random.default_rng(limit).normal,
        lambda limit: pd.DataFrame({"x": [0.5, limit], "arm": pd.Categorical(["a", "b"])}),
        create_callable_instance,
    ],
    ids=["closure", "default", "cache", "decorator", "partial", "generator", "frame", "instance"],
)
def test_a_captured_value_determines_the_fingerprint(build_value):
    first, second, other = (compute_fingerprint(build_value(limit)) for limit in (1, 1, 2))

    assert first == second != other


def test_a_global_that_only_shares_its_name_with_an_attribute_is_not_part_of_the_fingerprint():
    first, second = (
        compute_fingerprint(define_script_function(f"t = {start}\ndef method(data): return data.t"))
        for start in (1, 2)
    )

    assert first == second


def test_reloading_a_module_that_a_function_imports_changes_the_fingerprint(module_directory):
    method = define_script_function(
        "def method():\n    import fingerprint_indirect\n    return fingerprint_indirect.SCALE"
    )
    method()
    (module_directory / "fingerprint_indirect.py").write_text("SCALE = 20\n")
    outdated_fingerprint = compute_fingerprint(method)
    assert method() == 1

    del sys.modules["fingerprint_indirect"]

    assert compute_fingerprint(method) != outdated_fingerprint
    assert method() == 20
