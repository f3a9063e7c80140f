"""Digests of Python values, functions included, that are equal in every process.

A pickle will not do: it holds identifiers of classes and the hash order of sets, which differ
between processes, and it names an importable function without its code.
"""

import inspect
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, fields, is_dataclass
from functools import cached_property, partial
from hashlib import sha256
from types import CodeType, FunctionType, ModuleType
from typing import Any
from uuid import uuid4

import numpy as np
from pydantic import BaseModel

from lmmcheck.backends import Backend
from lmmcheck.study.store.user_modules import (
    find_imported_modules,
    is_user_module,
    list_global_names,
    load_imported_modules,
    read_backend_sources,
    read_module_sources,
    walk_code,
)

_FINGERPRINT_LENGTH = 16
_PICKLE_PROTOCOL = 4


def compute_fingerprint(value: object) -> str:
    """Digest `value` and all that it refers to.

    A user's function contributes its code, the values that it reads and the source of every user
    module that it can import. A library's function contributes its name and version.
    """
    try:
        digest = _Hasher().compute_digest(value)
    except RecursionError:
        digest = uuid4().bytes  # Results that cannot be identified are never reused.
    return digest.hex()[:_FINGERPRINT_LENGTH]


@dataclass(frozen=True, order=True)
class ModuleAttribute:
    module_name: str
    name: str

    def get_value(self) -> object:
        return vars(sys.modules[self.module_name]).get(self.name)


def find_module_attributes(value: object) -> list[ModuleAttribute]:
    """Return the attributes of the user's importable modules that `value` refers to."""
    hasher = _Hasher()
    with suppress(RecursionError):
        hasher.compute_digest(value)
    return sorted(hasher.module_attributes)


class _Hasher:
    def __init__(self) -> None:
        # By `id`. Each entry references its object, so that the `id` is not reused.
        self._digests: dict[int, tuple[object, bytes]] = {}
        self.module_attributes: set[ModuleAttribute] = set()

    def compute_digest(self, value: object) -> bytes:
        if value is None or type(value) in (bool, int, float, complex, str):
            return sha256(ascii(value).encode()).digest()
        if type(value) is bytes:
            return sha256(b"bytes" + value).digest()
        if id(value) not in self._digests:
            self._digests[id(value)] = value, b"reference cycle"
            digest = sha256(type(value).__name__.encode())
            for component in self._list_components(value):
                digest.update(self.compute_digest(component))
            self._digests[id(value)] = value, digest.digest()
        return self._digests[id(value)][1]

    def _list_components(self, value: Any) -> Sequence[object]:
        if type(value) in (list, tuple):
            return list(value)
        if type(value) in (set, frozenset):
            return sorted(map(self.compute_digest, value))
        if isinstance(value, Mapping) and type(value).__module__ == "builtins":
            return list(value.items())
        if type(value) is np.ndarray:
            content = value.tolist() if value.dtype.hasobject else value.tobytes()
            return [str(value.dtype), value.shape, content]
        if isinstance(value, CodeType):
            # Without its file name and line numbers, which an edit elsewhere in a script changes.
            bytecode = value.co_code, value.co_exceptiontable
            return [*bytecode, value.co_consts, value.co_names, value.co_varnames]
        if isinstance(value, FunctionType):
            self._record_definition(value)
            return list(self._iterate_function_components(value))
        if isinstance(value, ModuleType):
            return [value.__name__, _identify_source(value)]
        if isinstance(value, type):
            self._record_definition(value)
            return _list_class_components(value)
        return _list_instance_components(value)

    def _record_definition(self, definition: FunctionType | type) -> None:
        module = sys.modules.get(definition.__module__)
        if module is not None and "<locals>" not in definition.__qualname__:
            self._record_attribute(module, definition.__qualname__.partition(".")[0])

    def _record_attribute(self, module: ModuleType, name: str) -> None:
        is_importable = module.__name__ != "__main__" and sys.modules.get(module.__name__) is module
        if is_importable and name in vars(module) and is_user_module(module):
            self.module_attributes.add(ModuleAttribute(module.__name__, name))

    def _iterate_function_components(self, function: FunctionType) -> Iterator[object]:
        namespace = function.__globals__
        module = sys.modules.get(namespace.get("__name__", ""))
        references = []
        for cell in function.__closure__ or ():
            try:
                references.append(cell.cell_contents)
            except ValueError:  # The variable is not assigned yet.
                continue
        yield function.__qualname__, _identify_source(module)
        if module is not None and not is_user_module(module):
            yield references  # A library's decorator holds the user's function in its closure.
            return
        code, package = function.__code__, namespace.get("__package__")
        references += [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        references += [namespace[name] for name in list_global_names(code) if name in namespace]
        references += load_imported_modules(code, package)
        yield code, vars(function), references
        yield read_module_sources(find_imported_modules(code, package))
        yield from self._iterate_module_values(code, references)

    def _iterate_module_values(
        self, code: CodeType, references: Iterable[object]
    ) -> Iterator[object]:
        """A script may assign to an attribute of a module, which its source does not show."""
        names = sorted({name for nested_code in walk_code(code) for name in nested_code.co_names})
        modules = [value for value in references if isinstance(value, ModuleType)]
        for module in filter(is_user_module, modules):
            for name in names:
                value = vars(module).get(name)
                if not isinstance(value, ModuleType):
                    self._record_attribute(module, name)
                    yield value
                elif value not in modules:
                    modules.append(value)
                    yield value


def _identify_source(module: ModuleType | None) -> object:
    """Return the sources of a user's module, or the version of a library.

    A script has neither, since it also holds the study and its number of replicates. Nor has
    lmmcheck, whose stored results are rechecked after a change of version.
    """
    if module is None or (package := module.__name__.partition(".")[0]) in ("__main__", "lmmcheck"):
        return None
    if is_user_module(module):
        return read_module_sources([module.__spec__])
    return str(getattr(sys.modules.get(package), "__version__", ""))


def _list_class_components(class_: type) -> list[object]:
    module = sys.modules.get(class_.__module__)
    components = [class_.__qualname__, _identify_source(module)]
    if module is not None and not is_user_module(module):
        return [class_.__module__, *components]
    # Special attributes other than methods are metadata and caches, some with memory addresses.
    attributes = {
        name: value
        for name, value in vars(class_).items()
        if not name.startswith(("__", "_abc_")) or isinstance(value, FunctionType | staticmethod)
    }
    return [*components, class_.__bases__, attributes]


def _list_instance_components(value: Any) -> list[object]:
    class_ = type(value)
    module = sys.modules.get(class_.__module__)
    if class_.__module__.startswith("lmmcheck."):
        if isinstance(value, BaseModel):
            return [(name, getattr(value, name)) for name in sorted(value.model_fields_set)]
        if is_dataclass(value):
            return [getattr(value, field.name) for field in fields(value)]
    if isinstance(value, property):
        return [value.fget, value.fset]
    if isinstance(value, cached_property):
        return [value.func]
    if isinstance(value, staticmethod | classmethod) or inspect.ismethod(value):
        return [value.__func__, getattr(value, "__self__", None)]
    if module is not None and not is_user_module(module):
        # A library's singleton, such as `scipy.stats.t` or the global generator that it holds.
        if names := [name for name, member in vars(module).items() if member is value]:
            return [class_, min(names)]
        # A cached or compiled function, whose state does not change its results.
        if "__wrapped__" in getattr(value, "__dict__", ()) and not isinstance(value, partial):
            return [class_, value.__wrapped__]
    components: list[object] = [class_]
    if isinstance(value, Backend):
        components.append(read_backend_sources(value.name))
    if isinstance(value, Set):
        return [*components, frozenset(value)]
    return [*components, *_reduce_instance(value)]


def _reduce_instance(value: object) -> list[object]:
    """Return what `pickle` would store, or else the attributes, as of a lock or a connection."""
    try:
        reduction = value.__reduce_ex__(_PICKLE_PROTOCOL)
    except Exception:
        return [getattr(value, "__name__", None), getattr(value, "__dict__", None)]
    if isinstance(reduction, str):
        return [reduction]
    return [list(item) if isinstance(item, Iterator) else item for item in reduction]
