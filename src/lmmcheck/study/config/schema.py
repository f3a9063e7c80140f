"""The top-level keys of a study file."""

from collections.abc import Iterator, Mapping
from typing import Annotated, ClassVar

from pydantic import BeforeValidator

from lmmcheck.data import FileOptions, Section, format_key_path, validate_with
from lmmcheck.errors import InputError, format_value, require_distinct
from lmmcheck.generation import (
    Alphas,
    DesignEntry,
    EstimandEntry,
    MethodEntry,
    MissingnessSpec,
    Quantity,
    Scenario,
    Truth,
    UserFunction,
    parse_estimand_entry,
    parse_replicate_count,
    parse_seed,
    to_items,
    to_method_table,
)


def _parse_pilot_levels(value: object) -> tuple[str, ...] | tuple[float, ...]:
    items = to_items(value)
    require_distinct(items)
    if all(isinstance(item, str) for item in items):
        return tuple(map(str, items))
    numbers = tuple(float(item) for item in items if isinstance(item, int | float))
    if len(numbers) < len(items):
        raise InputError(f"Found {format_value(value)}. Write a list of labels, or one of numbers.")
    return numbers


class PilotOptions(FileOptions):
    """The [pilot] table, for a design that is read from a file."""

    units: Mapping[str, Quantity] = {}
    units_within: Mapping[str, Mapping[str, Quantity]] = {}  # by outer column, then inner column
    levels: Mapping[
        str, Annotated[tuple[str, ...] | tuple[float, ...], validate_with(_parse_pilot_levels)]
    ] = {}


class StudyFile(Section):
    key_hints: ClassVar = {
        "design": "Add a section [design], with a line such as id = { units = 20 }.",
        "truth": "Add a section [truth], with the response, its mean and its residual.",
        "claims": "This is a claim file. Give it to `lmmcheck claims`.",
        **dict.fromkeys(["nsim", "n_sim", "iterations"], "Did you mean 'replicates'?"),
    }

    title: str = ""
    aim: str = ""
    seed: Annotated[int, validate_with(parse_seed)] = 1
    replicates: Annotated[int, validate_with(parse_replicate_count)] = 1_000
    alpha: Alphas = (0.05,)
    parameters: Mapping[str, object] = {}
    generate: UserFunction | None = None
    design: Mapping[str, DesignEntry]
    pilot: PilotOptions = PilotOptions()
    truth: Truth
    missing: MissingnessSpec | None = None
    derived: Mapping[str, Quantity] = {}
    methods: Mapping[str, Annotated[MethodEntry, BeforeValidator(to_method_table)]] = {}
    contrasts: Mapping[str, Annotated[EstimandEntry, validate_with(parse_estimand_entry)]] = {}

    def iter_defined_names(self, scenario: Scenario) -> Iterator[tuple[str, str]]:
        """Yield each name that the file defines, with the path of the key that defines it."""
        yield from ((name, format_key_path("parameters", name)) for name in scenario.settings)
        yield from ((name, format_key_path("design", name)) for name in self.design)
        yield self.truth.response, "truth.response"
        yield from ((name, format_key_path("derived", name)) for name in self.derived)
