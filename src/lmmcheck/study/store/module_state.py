"""Checking that a worker imports the user's modules in the state that the parent has.

The two differ after a script assigns to a module's attribute, after an edit to a module that is not
reloaded, and on a cluster whose workers imported an earlier version. Results would then depend on
the process that computed them, and be stored under a key that describes only the parent's state.
"""

from collections.abc import Mapping
from functools import partial
from importlib import import_module

from lmmcheck.parallel import Executor
from lmmcheck.study.config.study import Study
from lmmcheck.study.store.fingerprint import (
    ModuleAttribute,
    compute_fingerprint,
    find_module_attributes,
)


def require_equal_modules(study: Study, executor: Executor) -> None:
    """Call this before any function of `study`, which may update a cache in its module."""
    attributes = find_module_attributes([study.generate, list(study.methods.values())])
    if attributes:
        fingerprints = {
            attribute: compute_fingerprint(attribute.get_value()) for attribute in attributes
        }
        executor.set_worker_check(partial(_describe_module_difference, fingerprints))


def _describe_module_difference(expected_fingerprints: Mapping[ModuleAttribute, str]) -> str | None:
    for attribute, expected_fingerprint in expected_fingerprints.items():
        module_name = attribute.module_name
        try:
            import_module(module_name)
        except Exception as error:
            return f"A worker cannot import module {module_name!r}: {error!r}."
        if compute_fingerprint(attribute.get_value()) != expected_fingerprint:
            return (
                f"{module_name}.{attribute.name}, or a value that it reads, differs between this "
                "process and a worker that imports it. Pass settings as arguments instead of "
                "assigning to a module, and restart Python or the cluster after editing a module."
            )
    return None
