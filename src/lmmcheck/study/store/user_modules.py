"""Finding the source of the user's modules that some code can import."""

import dis
import os
import shlex
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import resolve_name
from pathlib import Path
from types import CodeType, ModuleType

_DYNAMIC_IMPORT_FUNCTIONS = {"import_module", "__import__"}


def is_user_module(module: ModuleType) -> bool:
    """Whether `module` is a script, or is outside Python, its installed packages and lmmcheck."""
    if module.__name__ == "__main__":
        return True
    locations = [vars(module).get("__file__"), *vars(module).get("__path__", ())]
    return any(_is_user_location(module.__name__, location) for location in locations)


def _is_user_location(module_name: str, location: str | None) -> bool:
    if not location or module_name.partition(".")[0] == "lmmcheck":
        return False
    return not _is_library_path(location)


def _has_user_source(spec: ModuleSpec) -> bool:
    return os.path.isfile(spec.origin or "") and _is_user_location(spec.name, spec.origin)


@cache
def _is_library_path(location: str) -> bool:
    directories = [
        sysconfig.get_path("stdlib"),
        *site.getsitepackages(),
        site.getusersitepackages(),
    ]
    path = Path(location).resolve()
    return "site-packages" in path.parts or any(
        path.is_relative_to(Path(directory).resolve()) for directory in directories
    )


def walk_code(code: CodeType) -> Iterator[CodeType]:
    """Yield `code` and that of the functions, classes and comprehensions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from walk_code(constant)


def list_global_names(code: CodeType) -> list[str]:
    """Unlike `co_names`, this omits attribute names, such as the `t` of `data.t`."""
    return sorted(
        {
            instruction.argval
            for nested_code in walk_code(code)
            for instruction in dis.get_instructions(nested_code)
            if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME")
        }
    )


def load_imported_modules(code: CodeType, package: str | None) -> list[ModuleType]:
    """Import the user's modules that the import statements in `code` name.

    A module that is already loaded may differ from its file, which a source digest does not show.
    """
    modules = []
    for nested_code in walk_code(code):
        for name in _iterate_statement_imports(nested_code):
            # If the import fails, the user's function gets the same error when it is called.
            with suppress(Exception, SystemExit):
                for spec in _find_module_specs(resolve_name(name, package), sys.path):
                    if _has_user_source(spec):
                        modules.append(import_module(spec.name))
    return modules


def find_imported_modules(code: CodeType, package: str | None) -> Iterator[ModuleSpec]:
    """Yield the modules that `code` names in an import, whether or not that line has run."""
    for nested_code in walk_code(code):
        for name in _iterate_imported_names(nested_code):
            with suppress(ImportError, ValueError):
                yield from _find_module_specs(resolve_name(name, package), sys.path)


def _iterate_imported_names(code: CodeType) -> Iterator[str]:
    if _DYNAMIC_IMPORT_FUNCTIONS.intersection(code.co_names):
        yield from (constant for constant in code.co_consts if isinstance(constant, str))
    yield from _iterate_statement_imports(code)


def _iterate_statement_imports(code: CodeType) -> Iterator[str]:
    instructions = [item for item in dis.get_instructions(code) if item.opname != "EXTENDED_ARG"]
    for index, instruction in enumerate(instructions):
        if instruction.opname == "IMPORT_NAME":
            level, member_names = (item.argval for item in instructions[index - 2 : index])
            yield "." * level + instruction.argval
            for member_name in member_names or ():  # A member may be a submodule.
                yield "." * level + f"{instruction.argval}.{member_name}".lstrip(".")


def _find_module_specs(name: str, search_path: list[str]) -> Iterator[ModuleSpec]:
    """Yield each package on the way to the module `name`, and then the module."""
    package, *submodules = name.split(".")
    if not package.isidentifier() or package == "__main__":
        return
    spec = getattr(sys.modules.get(package), "__spec__", None)
    for finder in sys.meta_path:  # An editable installation has a finder of its own.
        spec = spec or finder.find_spec(package, search_path if finder is PathFinder else None)
    while spec:
        yield spec
        if not (submodules and spec.submodule_search_locations):
            return
        # Searched by its last name alone: a namespace package would look for its imported parent.
        submodule = submodules.pop(0)
        qualified_name = f"{spec.name}.{submodule}"
        if spec := PathFinder.find_spec(submodule, list(spec.submodule_search_locations)):
            locations = spec.submodule_search_locations
            spec = ModuleSpec(qualified_name, None, origin=spec.origin)
            spec.submodule_search_locations = None if locations is None else list(locations)


def read_module_sources(specs: Iterable[ModuleSpec | None]) -> list[tuple[str, bytes]]:
    """Return the name and content of each user module in `specs`, and of those that it imports."""
    sources: dict[str, bytes] = {}
    pending_specs = list(specs)
    while pending_specs:
        spec = pending_specs.pop()
        if spec and spec.name not in sources and _has_user_source(spec):
            sources[spec.name] = source = Path(str(spec.origin)).read_bytes()
            with suppress(SyntaxError, ValueError):  # An extension module has no source code.
                code = compile(source, spec.name, "exec", dont_inherit=True)
                pending_specs += find_imported_modules(code, spec.parent)
    return sorted(sources.items())


def read_backend_sources(backend_name: str) -> list[tuple[str, bytes]]:
    """Return the modules of a `py:` backend, or the files among the arguments of a `cmd:` one."""
    kind, _, target = backend_name.partition(":")
    if kind == "py":
        module_name = target.partition(":")[0]
        return read_module_sources(_find_module_specs(module_name, [os.getcwd(), *sys.path]))
    if kind == "cmd":
        arguments = shlex.split(target, posix=os.name != "nt")
        return [(name, Path(name).read_bytes()) for name in arguments if os.path.isfile(name)]
    return []
