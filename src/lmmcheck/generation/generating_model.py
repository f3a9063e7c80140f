"""The part of a study that determines its data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from lmmcheck.generation.config.scenarios import Scenario
from lmmcheck.generation.config.schema import DesignEntry, MissingnessSpec, Truth
from lmmcheck.generation.design.pilot_design import FileDesign
from lmmcheck.language import Node, list_names


@dataclass(frozen=True)
class GeneratingModel:
    """A design and a truth. With a scenario and a generator, they determine a batch of data."""

    source: str  # the location that prefixes error messages
    seed: int
    text_levels: Mapping[str, tuple[str, ...]]  # by text parameter, over all scenarios
    pilot: FileDesign | None
    design: Mapping[str, DesignEntry]
    truth: Truth
    missing: MissingnessSpec | None
    derived: Mapping[str, Node]
    generate: Callable[..., object] | None  # replaces `design` and `truth`

    def format_location(self, scenario: Scenario) -> str:
        return f"{self.source}, with {scenario.label}" if scenario.values else self.source

    @property
    def column_count(self) -> int:
        """The number of row-length arrays that one data set needs."""
        return len(self.design) + 1 + len(self.truth.random) + len(self.derived)

    def find_derived_names(self, is_source: Callable[[Node], bool]) -> set[str]:
        """Find the derived columns whose expression satisfies `is_source`, and their dependents."""
        names: set[str] = set()
        for name, node in self.derived.items():
            if is_source(node) or names.intersection(list_names(node)):
                names.add(name)
        return names
