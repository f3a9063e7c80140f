"""Selecting one scenario of a grid by a subset of its values."""

from collections.abc import Mapping, Sequence

from lmmcheck.errors import InputError, format_value, locate_errors, suggest_name
from lmmcheck.study.outcome import ScenarioValues
from lmmcheck.study.scenario_labels import format_parameter_value


@locate_errors("scenario")
def find_scenario_index(grid: Sequence[ScenarioValues], selection: object) -> int:
    """Find the index of the only scenario in `grid` that matches the mapping `selection`."""
    if not isinstance(selection, Mapping | None):
        raise InputError(
            f"Found {format_value(selection)}. Give a dictionary such as {dict(grid[0])}."
        )
    matching_indices: Sequence[int] = range(len(grid))
    for name, value in (selection or {}).items():
        if name not in grid[0]:
            raise InputError(f"{name!r} is not on the grid. {suggest_name(str(name), grid[0])}")
        valid_values = dict.fromkeys(grid[index][name] for index in matching_indices)
        matching_indices = [
            index for index in matching_indices if _matches_value(grid[index][name], value)
        ]
        if not matching_indices:
            choices = ", ".join(map(format_parameter_value, valid_values))
            raise InputError(f"No scenario has {name} = {value}. Choose from {choices}.")
    if len(matching_indices) > 1:
        example = dict(grid[matching_indices[0]])
        options = " ".join(f"--scenario {name}={value}" for name, value in example.items())
        raise InputError(
            f"{len(matching_indices):,} scenarios match. Select one, as with {options}, or in "
            f"Python scenario={example}."
        )
    return matching_indices[0]


def _matches_value(grid_value: float | str, requested_value: object) -> bool:
    """Compare as text or as numbers: a command line gives strings, and a shell strips quotes."""
    if isinstance(grid_value, str):
        return grid_value.strip("'\"") == str(requested_value).strip("'\"")
    try:
        return grid_value == float(str(requested_value))
    except ValueError:
        return False
