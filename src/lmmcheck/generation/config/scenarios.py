"""The grid of scenarios that [parameters] describes, and the random streams of a scenario."""

import hashlib
import itertools
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lmmcheck.data import format_key_path
from lmmcheck.errors import InputError, locate_errors, require_distinct
from lmmcheck.generation.config.value_types import parse_quantity, to_items
from lmmcheck.language import Text
from lmmcheck.size_limits import MAX_SCENARIO_COUNT, MAX_STUDY_PARAMETER_COUNT, check_size_limit

Settings = Mapping[str, float | str]


@dataclass(frozen=True)
class Scenario:
    settings: Settings  # all parameters in source order; a string is an expression
    values: Settings  # the subset of `settings` on the axes of the grid

    @property
    def label(self) -> str:
        return ", ".join(f"{name} = {value}" for name, value in self.values.items())

    def create_stream(self, seed: int, name: int | str) -> np.random.Generator:
        """Create the generator keyed by `seed`, the settings (in any order) and `name`."""
        return create_stream(seed, [normalize_settings(self.settings), name])


def normalize_settings(settings: Settings) -> Settings:
    """Convert numbers to floats, so that 0, 0.0 and -0.0 give the same key."""
    return {
        key: value if isinstance(value, str) else float(value) + 0.0
        for key, value in settings.items()
    }


def create_stream(seed: int, key: object) -> np.random.Generator:
    """Create a generator that depends only on `seed` and the JSON-serializable `key`."""
    digest = hashlib.sha256(json.dumps([seed, key], sort_keys=True).encode()).digest()
    return np.random.Generator(np.random.SFC64(int.from_bytes(digest)))


def build_scenario_grid(parameters: Mapping[str, object]) -> tuple[Scenario, ...]:
    """Build the Cartesian product of the axes, with the first axis varying slowest."""
    axes: list[list[Settings]] = []
    names: set[str] = set()
    axis_names: set[str] = set()
    for name, entry in parameters.items():
        with locate_errors(format_key_path("parameters", name)):
            axis = _build_axis(name, entry)
            axes.append(axis)
            if repeated := sorted(names & set(axis[0])):
                raise InputError(f"The parameter {repeated[0]!r} is already set. Keep one.")
            names.update(axis[0])
            check_size_limit(len(names), MAX_STUDY_PARAMETER_COUNT, "parameters", "Use fewer.")
        if isinstance(entry, list | tuple):
            axis_names.update(axis[0])
    with locate_errors("parameters"):
        _limit_scenarios(math.prod(map(len, axes)))
    combinations = (
        {name: value for point in points for name, value in point.items()}
        for points in itertools.product(*axes)
    )
    return tuple(
        Scenario(settings, {name: value for name, value in settings.items() if name in axis_names})
        for settings in combinations
    )


def collect_text_levels(scenarios: Sequence[Scenario]) -> dict[str, tuple[str, ...]]:
    """Collect each text parameter's values over all scenarios, as the levels of its factor."""
    levels: dict[str, dict[str, None]] = {}
    for scenario in scenarios:
        for name, value in scenario.values.items():
            if isinstance(node := parse_quantity(value), Text):
                levels.setdefault(name, {})[node.value] = None
    return {name: tuple(texts) for name, texts in levels.items()}


def _limit_scenarios(scenario_count: int) -> None:
    hint = "Shorten the lists, or pair values in a list of tables."
    check_size_limit(scenario_count, MAX_SCENARIO_COUNT, "scenarios", hint)


def _build_axis(name: str, entry: object) -> list[Settings]:
    _limit_scenarios(len(to_items(entry)))
    points: list[dict[str, Any]] = [
        item if isinstance(item, dict) else {name: item} for item in to_items(entry)
    ]
    if not points[0] or any(point.keys() != points[0].keys() for point in points):
        raise InputError(
            "The tables in the list do not set the same parameters. Give each the same keys."
        )
    for point in points:
        for value in point.values():
            parse_quantity(value)
    names = list(points[0])
    rows = (tuple(point[key] for key in names) for point in points)
    require_distinct(row if len(row) > 1 else row[0] for row in rows)
    return [{key: point[key] for key in names} for point in points]
