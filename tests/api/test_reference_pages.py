"""The manual's two reference pages list exactly the public interface."""

import inspect
import re
from importlib import import_module
from pathlib import Path
from pkgutil import walk_packages

import pytest

import lmmcheck
import lmmcheck.api
from lmmcheck.api import Result
from lmmcheck.cli import main

DOCS = Path(__file__).parents[2] / "docs"
COMMANDS, API = ((DOCS / name).read_text(encoding="utf-8") for name in ("commands.md", "api.md"))
SECTIONS = dict(re.findall(r"^### ([^\n]+)\n(.*?)(?=^#)", COMMANDS, re.MULTILINE | re.DOTALL))
SHARED = SECTIONS.pop("Model and data options")
OPTION = r"--[a-z][a-z-]*"


def find_help_entries(arguments, pattern, capsys):
    assert main([*arguments, "--help"]) == 0
    return set(re.findall(rf"^[│|] [* ]{{0,3}}({pattern})", capsys.readouterr().out, re.MULTILINE))


def test_every_command_has_a_section_and_a_row(capsys):
    commands = find_help_entries([], "[a-z]+", capsys)

    assert commands == set(SECTIONS) == set(re.findall(r"^\| \[`(\w+)", COMMANDS, re.MULTILINE))


@pytest.mark.parametrize("command", SECTIONS)
def test_a_commands_section_has_exactly_its_options(command, capsys):
    text = SECTIONS[command] + SHARED * ("#model-and-data-options" in SECTIONS[command])

    assert {"--json", *re.findall(OPTION, text.replace("|---", ""))} == find_help_entries(
        [command], OPTION, capsys
    )


def test_every_function_is_documented_with_its_arguments_and_every_class_is_named():
    signatures = dict(re.findall(r"^\| `(\w+)\(([^)]*)\)` \|", API, re.MULTILINE))
    public = {name: getattr(lmmcheck, name) for name in lmmcheck.__all__}

    assert {name: re.findall(r"\w+", arguments) for name, arguments in signatures.items()} == {
        name: list(inspect.signature(member).parameters)
        for name, member in public.items()
        if not inspect.isclass(member)
    }
    assert [name for name in public if name not in signatures and f"`{name}`" not in API] == []


def test_every_result_has_a_row_with_its_own_methods_and_only_real_fields():
    for module in walk_packages(lmmcheck.api.__path__, "lmmcheck.api."):
        import_module(module.name)
    table = API[API.index("## Results") : API.index("## Writing a backend")]
    rows = dict(re.findall(r"^\| `(\w+)`[^|]*\|(.*)\|$", table, re.MULTILINE))
    classes = [
        result_class
        for result_class in Result.__subclasses__()
        if result_class.__module__.startswith("lmmcheck.")
    ]

    assert set(rows) == {result_class.__name__ for result_class in classes}
    for result_class in classes:
        added_names = {
            name for name in vars(result_class) if name[0] != "_" and not hasattr(Result, name)
        }
        documented_names = set(
            re.findall(r"`(\w+)", rows[result_class.__name__].split("each with")[0])
        )
        fields = set(result_class.__dataclass_fields__)
        assert added_names - fields <= documented_names <= added_names | fields | {"performance"}, (
            result_class.__name__
        )


def test_every_public_function_of_the_api_documents_each_parameter():
    for name in lmmcheck.__all__:
        function = getattr(lmmcheck, name)
        if inspect.isfunction(function) and function.__module__.startswith("lmmcheck.api."):
            section = inspect.getdoc(function).partition("Parameters\n----------\n")[2]
            entries = re.findall(
                r"^[*\w][*\w, ]*", section.partition("\nReturns\n")[0], re.MULTILINE
            )
            documented_names = set(re.findall(r"\w+", " ".join(entries)))

            assert set(inspect.signature(function).parameters) <= documented_names, name
